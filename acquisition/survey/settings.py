"""The survey's settings and their limits. Descriptions become the comments of survey.toml."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    field_validator,
    model_validator,
)

FULL_SCALE = 32767  # Of a 16-bit sample: 0 dBFS.
MAX_BLOCK_SAMPLES = 1_000_000
MIN_BLOCK_SYMBOLS = 12
MAX_FRAME_SAMPLES = 200_000
DERIVED: dict[str, Any] = {"derived": True}  # Marks a field that users do not type.
USRP_SECTIONS = ("waveform", "beacon", "receiver")  # A [modem] replaces these.
_MODEM_BYTES_PER_S = 30e3  # Nearly all of it is telemetry.
_MIN_HOVER_SPACING_M, _MAX_HOVER_POINTS = 2.0, 100_000

_Arm = Annotated[float, Field(ge=-5, le=5)]
_ANTENNA_OFFSET = Field(
    default=(0.0, 0.0, 0.0), description="From the centre of gravity: forward, right, down."
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_no_number(cls, value: Any, info: Any) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name].annotation is not bool:
            raise ValueError("cannot be true or false")
        return value


class Area(Section):
    """The rectangle to map. Further lines lie to the right of the first, seen along it."""

    latitude_deg: float = Field(
        ge=-84, le=84, description="Where the first line enters the area (WGS84). Set your own."
    )
    longitude_deg: float = Field(ge=-180, le=180)
    bearing_deg: float = Field(
        default=0.0,
        ge=-360,
        le=360,
        description="Direction of the first line, clockwise from true north.",
    )
    lines: int = Field(default=45, ge=2, le=1000)
    line_spacing_m: float = Field(
        default=1.2, ge=0.2, le=200, description="Also the spacing of the map's grid."
    )
    line_length_m: float = Field(default=52.8, ge=2, le=5000, description="Without the overrun.")
    polygon_file: str | None = Field(
        default=None,
        description="Map a GeoJSON polygon instead: then keep only bearing_deg and line_spacing_m.",
        examples=["field.geojson"],
    )
    outline_m: tuple[tuple[float, float], ...] = Field(default=(), json_schema_extra=DERIVED)

    @property
    def width_m(self) -> float:
        return (self.lines - 1) * self.line_spacing_m


class Flight(Section):
    """How the area is flown."""

    height_m: tuple[Annotated[float, Field(ge=2, le=500)], ...] = Field(
        default=(7.0,),
        min_length=1,
        max_length=20,
        description="Above the take-off point. A list, such as [7, 12], flies the area at each.",
    )
    speed_m_s: float = Field(default=4.0, ge=0.5, le=12)
    yaw_deg: float | None = Field(
        default=None,
        ge=-360,
        le=360,
        description="Heading held throughout, from true north. Unset: the area's bearing.",
        examples=[90.0],
    )
    overrun_m: float = Field(
        default=7.5,
        ge=3,
        le=100,
        description="Added to both ends of a line, to turn and regain speed.",
    )
    fence_margin_m: float = Field(
        default=15.0, ge=3, le=500, description="Room between the route and the geofence."
    )
    return_height_m: float | None = Field(
        default=None,
        le=600,
        description="Must clear all trees and masts. Unset: 8 m above the highest line.",
        examples=[15.0],
    )
    max_height_m: float = Field(
        default=120.0,
        ge=2,
        le=600,
        description="Nothing is planned above it, nor a return. Raise it only if permitted.",
    )
    check_line: StrictBool = Field(
        default=True,
        description="End each sortie with its first line, backwards, to measure drift and lag.",
    )
    battery_minutes: float = Field(
        default=18.0,
        ge=1,
        le=600,
        description="Longer surveys are split into sorties. Time your own: the paper's had 10.",
    )
    takeoff_latitude_deg: float | None = Field(
        default=None,
        ge=-85,
        le=85,
        description="Where the vehicle will stand. Unset: 5 m left of the route's first point.",
        examples=[58.3399],
    )
    takeoff_longitude_deg: float | None = Field(default=None, ge=-180, le=180, examples=[8.5199])

    @field_validator("height_m", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else (value,)

    @field_validator("height_m")
    @classmethod
    def _heights_differ(cls, heights_m: tuple[float, ...]) -> tuple[float, ...]:
        if any(high - low < 2 for low, high in pairwise(sorted(heights_m))):
            raise ValueError("must be at least 2 m apart")
        return heights_m

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.return_height_m is not None and self.return_height_m < max(self.height_m):
            raise ValueError("return_height_m must not be below height_m")
        if (self.takeoff_latitude_deg is None) != (self.takeoff_longitude_deg is None):
            raise ValueError("set both takeoff_latitude_deg and takeoff_longitude_deg, or neither")
        return self


class Waveform(Section):
    """The OFDM beacon. Transmitter, recorder and processing must agree on all of it."""

    frequency_hz: float = Field(
        default=918e6,
        ge=70e6,
        le=6e9,
        description="Nothing is transmitted until you set this. 918 MHz is not free everywhere.",
    )
    sample_rate_hz: float = Field(default=5e6, ge=100e3, le=20e6)
    subcarriers: int = Field(default=1024, ge=256, le=8192, multiple_of=2)
    used_subcarriers: int = Field(
        default=600,
        ge=128,
        multiple_of=2,
        description="Half on each side of the unused centre one.",
    )
    prefix_samples: int = Field(
        default=256, ge=8, description="Echoes up to this delay are counted."
    )
    symbols_per_frame: int = Field(default=12, ge=4, le=256)
    sequence_seed: int = Field(default=0, ge=0, lt=2**32, description="Selects the pilot sequence.")

    @property
    def symbol_samples(self) -> int:
        return self.subcarriers + self.prefix_samples

    @property
    def frame_samples(self) -> int:
        return self.symbol_samples * self.symbols_per_frame

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.used_subcarriers >= self.subcarriers:
            raise ValueError("used_subcarriers must be less than subcarriers")
        if self.prefix_samples > self.subcarriers // 2:
            raise ValueError("prefix_samples must be at most half of subcarriers")
        if self.frame_samples > MAX_FRAME_SAMPLES:
            raise ValueError(
                f"symbols_per_frame gives a frame of {self.frame_samples:,} samples; "
                f"the limit is {MAX_FRAME_SAMPLES:,}"
            )
        return self


class Radio(Section):
    device_args: str = Field(
        default="type=b200",
        pattern=r"\w+\s*=\s*\w+",
        description="UHD device arguments. Never empty: UHD would search the network.",
    )
    lo_offset_hz: float = Field(
        default=3e6,
        ge=-8e6,
        le=8e6,
        description="Keeps oscillator leakage and IQ images off the pilots.",
    )


class Beacon(Radio):
    """The transmitter on the ground."""

    gain_db: float | None = Field(
        default=None,
        ge=0,
        le=89.75,
        description="Nothing is transmitted until you set this. The top gain gives up to +20 dBm.",
        examples=[60.0],
    )
    position: (
        tuple[
            Annotated[float, Field(ge=-85, le=85)], Annotated[float, Field(ge=-180, le=180)], float
        ]
        | None
    ) = Field(
        default=None,
        description="Its antenna: latitude, longitude, and metres above the take-off point.",
        examples=[(58.3398, 8.5204, 0.5)],
    )
    clearance_m: float = Field(
        default=5.0,
        ge=1,
        le=500,
        description="No route or return may come this near the mast at that position.",
    )
    peak_amplitude: float = Field(
        default=0.7,
        gt=0,
        le=0.8,
        description="The frame's largest sample. Full scale causes spurs.",
    )


class Receiver(Radio):
    """The radio on the vehicle."""

    gain_db: float = Field(default=40.0, ge=0, le=76)
    antenna: Literal["RX2", "TX/RX"] = Field(
        default="RX2", description='The port: "RX2" or "TX/RX".'
    )
    blocks_per_s: float = Field(default=15.0, ge=1, le=100)
    block_samples: int = Field(default=100_000, le=MAX_BLOCK_SAMPLES)
    lead_in_samples: int = Field(
        default=2000,
        ge=0,
        le=100_000,
        description="Dropped before each block while the radio settles.",
    )
    antenna_offset_m: tuple[_Arm, _Arm, _Arm] = _ANTENNA_OFFSET

    @property
    def bytes_per_s(self) -> float:
        return self.blocks_per_s * self.block_samples * 4

    @field_validator("antenna", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.upper() if isinstance(value, str) else value


class Modem(Section):
    """A Quectel RM5xx modem is the receiver, and the base stations are the transmitters."""

    port: str = Field(
        default="/dev/radiosurvey-modem",
        min_length=1,
        description="Its AT port. The Pi set-up makes this name; otherwise often /dev/ttyUSB2.",
    )
    baud: int = Field(default=115_200, ge=9600, le=4_000_000)
    readings_per_point: int = Field(
        default=5,
        ge=0,
        le=100,
        description="Hover at each grid point for this many. 0 reads along the lines, nonstop.",
    )
    readings_per_s: float = Field(
        default=1.5, ge=0.2, le=10, description="A reading may take the modem 0.6 s."
    )
    timeout_s: float = Field(
        default=1.0, ge=0.3, le=5, description="A reply that takes longer is given up."
    )
    lte_sinr_scale: tuple[float, float] | None = Field(
        default=None,
        description="Slope and offset from the modem's SINR to dB. Unset: [2, -20] on an RM5xx.",
        examples=[(2.0, -20.0)],
    )
    antenna_offset_m: tuple[_Arm, _Arm, _Arm] = _ANTENNA_OFFSET


class Vehicle(Section):
    """The link to PX4."""

    url: str = Field(
        default="serial:///dev/serial0:921600",
        pattern=r"^(serial|serial_flowcontrol|udpin|udpout|tcpin|tcpout)://.+",
        description='A MAVSDK address. Behind mavlink-router: "udpin://127.0.0.1:14540".',
    )
    require_rtk: StrictBool = Field(
        default=True,
        description="Take off only with an RTK fix, and leave out readings without one.",
    )
    gnss_offset_m: tuple[_Arm, _Arm, _Arm] | None = Field(
        default=None,
        description="The GNSS antenna, measured like the radio's. Unset: PX4's value is kept.",
        examples=[(0.1, 0.0, -0.15)],
    )


class Survey(Section):
    """Everything in survey.toml."""

    area: Area
    flight: Flight = Flight()
    waveform: Waveform = Waveform()
    beacon: Beacon = Beacon()
    receiver: Receiver = Receiver()
    modem: Modem | None = None
    vehicle: Vehicle = Vehicle()

    @property
    def antenna_offset_m(self) -> tuple[float, float, float]:
        return (self.modem or self.receiver).antenna_offset_m

    @property
    def slots_per_s(self) -> float:
        return self.modem.readings_per_s if self.modem else self.receiver.blocks_per_s

    @property
    def bytes_per_s(self) -> float:
        return _MODEM_BYTES_PER_S if self.modem else self.receiver.bytes_per_s

    @property
    def readings_per_point(self) -> int:
        """0 unless the survey is a hover grid."""
        return self.modem.readings_per_point if self.modem else 0

    @property
    def hold_s(self) -> float:
        """The stay at each grid point. The readings run freely, so it has room for one more."""
        return (self.readings_per_point + 1) / self.slots_per_s if self.readings_per_point else 0.0

    @property
    def yaw_deg(self) -> float:
        yaw_deg = self.flight.yaw_deg
        return (self.area.bearing_deg if yaw_deg is None else yaw_deg) % 360

    @property
    def return_height_m(self) -> float:
        return self.flight.return_height_m or max(self.flight.height_m) + 8

    def measures_like(self, other: "Survey") -> bool:
        """Whether both have the same lines, and give readings on the same scale."""

        def essence(survey: Survey) -> object:
            lines = survey.area, survey.flight.height_m, survey.yaw_deg
            if survey.modem:
                return lines, survey.readings_per_point
            beacon = survey.waveform, survey.beacon.gain_db, survey.beacon.peak_amplitude
            return lines, beacon, survey.receiver.gain_db, survey.receiver.antenna

        return essence(self) == essence(other)

    @model_validator(mode="after")
    def _points_fit(self) -> Self:
        area, heights = self.area, len(self.flight.height_m)
        points = heights * area.lines * (area.line_length_m // area.line_spacing_m + 1)
        if self.hold_s and (
            area.line_spacing_m < _MIN_HOVER_SPACING_M or points > _MAX_HOVER_POINTS
        ):
            raise ValueError(
                f"a hover grid needs an area.line_spacing_m of {_MIN_HOVER_SPACING_M:g} or more, "
                f"and at most {_MAX_HOVER_POINTS:,} points; or set modem.readings_per_point = 0"
            )
        return self

    @model_validator(mode="after")
    def _blocks_fit(self) -> Self:
        receiver, waveform = self.receiver, self.waveform
        least = MIN_BLOCK_SYMBOLS * waveform.symbol_samples
        if receiver.block_samples < least:
            raise ValueError(
                f"receiver.block_samples must be at least {least:,} ({MIN_BLOCK_SYMBOLS} symbols)"
            )
        burst = receiver.block_samples + receiver.lead_in_samples
        if burst * receiver.blocks_per_s > 0.9 * waveform.sample_rate_hz:
            raise ValueError(
                "receiver.blocks_per_s times receiver.block_samples (with the lead-in) "
                "must stay under 90 % of waveform.sample_rate_hz"
            )
        return self


def _as_flown(table: Any) -> Any:
    """A stored survey names every key that its release had. Version 1 flew no check line."""
    if isinstance(table, dict) and isinstance(table.get("flight"), dict):
        return {**table, "flight": {"check_line": False, **table["flight"]}}
    return table


StoredSurvey = Annotated[Survey, BeforeValidator(_as_flown)]  # In a capture or a set.

EXAMPLE = Survey(area=Area(latitude_deg=58.34, longitude_deg=8.52))
# The paper's 4G survey: 252 by 260 m.
CELLULAR_EXAMPLE = Survey(
    area=EXAMPLE.area.model_copy(
        update={"lines": 64, "line_spacing_m": 4.0, "line_length_m": 260.0}
    ),
    flight=Flight(height_m=(20.0,)),
    modem=Modem(),
)
