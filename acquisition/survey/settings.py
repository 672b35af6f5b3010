"""The survey's settings and their limits. Descriptions become the comments of survey.toml."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    InstanceOf,
    PlainSerializer,
    StrictBool,
    field_validator,
    model_validator,
)

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame

DERIVED: dict[str, Any] = {"derived": True}  # Marks a field that users do not type.
USERS_CHOICE: dict[str, Any] = {"users_choice": True}  # Marks a default that `init` comments out.

_Arm = Annotated[float, Field(ge=-5, le=5)]
_Latitude = Annotated[float, Field(ge=-85, le=85)]
_Longitude = Annotated[float, Field(ge=-180, le=180)]
# A chosen leg with its overruns, in the area's frame: from x and y, to x and y, and its height.
Leg = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Legs = Annotated[tuple[Leg, ...], Field(max_length=500)]
MastPosition = Annotated[
    tuple[_Latitude, _Longitude, float] | None,
    Field(
        description="Its antenna: latitude, longitude, metres above the take-off point or ground.",
        examples=[(58.3398, 8.5204, 0.5)],
    ),
]
MastClearance = Annotated[
    float,
    Field(
        ge=1, le=500, description="No route or return may come this near the mast at that position."
    ),
]


class Section(BaseModel):
    """One [section] of survey.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # The keys that `process --survey` may change: those that no device acted on in the recording.
    correctable: ClassVar[tuple[str, ...]] = ()

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_no_number(cls, value: Any, info: Any) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name].annotation is not bool:
            raise ValueError("cannot be true or false")
        return value

    def stated_keys(self) -> set[str]:
        """The keys of which its file says something, and which a correction therefore takes."""
        return self.model_fields_set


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
        description="Map a GeoJSON or KML polygon: then keep only bearing_deg and line_spacing_m.",
        examples=["field.geojson"],
    )
    outline_m: tuple[tuple[float, float], ...] = Field(default=(), json_schema_extra=DERIVED)

    @property
    def frame(self) -> LocalFrame:
        """The local frame: y along the first line, from where that enters the area."""
        return LocalFrame(self.latitude_deg, self.longitude_deg, self.bearing_deg)

    @property
    def width_m(self) -> float:
        """The distance from the first line to the last."""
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
    readings_per_point: int = Field(
        default=0,
        ge=0,
        le=100,
        description="Hover at each grid point for this many. 0 reads along the lines, nonstop.",
    )
    turns: int = Field(
        default=0,
        ge=0,
        le=10,
        description="For `pattern`: fly no lines, but turn on the spot this often at each height.",
    )
    turn_spots: tuple[tuple[_Latitude, _Longitude], ...] | None = Field(
        default=None,
        max_length=50,
        description="Latitude and longitude of each. Unset: one, at the area's own position.",
        examples=[[(58.34, 8.52), (58.3403, 8.52)]],
    )
    profile_spots: tuple[tuple[_Latitude, _Longitude], ...] | None = Field(
        default=None,
        min_length=1,
        max_length=50,
        description="Fly no lines, but climb and descend at each, between two heights of height_m.",
        examples=[[(58.34, 8.52), (58.3403, 8.52)]],
    )
    legs_file: str | None = Field(
        default=None,
        description="Fly no lines, but the legs that `plan --after` has written to this file.",
        examples=["next/legs.json"],
    )
    legs_m: Legs = Field(default=(), json_schema_extra=DERIVED)
    legs_request: str = Field(default="", json_schema_extra=DERIVED)  # A digest of what chose them.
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

    @field_validator("turn_spots", "profile_spots", mode="before")
    @classmethod
    def _one_spot_or_several(cls, value: Any) -> Any:
        is_one = isinstance(value, list | tuple) and value and isinstance(value[0], int | float)
        return (value,) if is_one else value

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
        if self.turns == 1:
            raise ValueError("turns must be 2 or more: their difference gives the pattern's error")
        if self.turns and self.readings_per_point:
            raise ValueError("turns and readings_per_point choose different routes; set one to 0")
        others = {"turns": self.turns, "readings_per_point": self.readings_per_point}
        for key in (key for key, value in others.items() if value and self.profile_spots):
            raise ValueError(f"profile_spots and {key} choose different routes; set {key} = 0")
        if self.legs_file and (self.turns or self.profile_spots):
            raise ValueError("legs_file is for a survey of an area, without turns or profile_spots")
        if self.turn_spots and not self.turns:
            raise ValueError("turn_spots has no effect without turns; set turns = 2")
        return self

    @property
    def layout(self) -> object:
        """The keys that, with the area, say where its lines lie. Chosen legs only add to those."""
        spots = self.turn_spots, self.profile_spots
        return self.height_m, self.readings_per_point, self.turns > 0, spots


class Vehicle(Section):
    """The link to the autopilot."""

    correctable = ("require_rtk",)

    autopilot: Literal["px4", "ardupilot"] = Field(
        default="px4",
        description='Or "ardupilot". For the files of `plan`, and for flight times.',
    )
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
        description="The GNSS antenna, measured like the radio's. Unset: the vehicle's is kept.",
        examples=[(0.1, 0.0, -0.15)],
    )

    @field_validator("autopilot", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value


class ReceiverSettings(Section, ABC):
    """What every receiver's section of the survey tells the rest of the program."""

    name: ClassVar[str]  # The receiver's key in each table of kinds.
    section: ClassVar[str]
    ignorable: ClassVar[tuple[str, ...]] = ()  # Its pre-flight checks that a user may overrule.
    correctable: ClassVar[tuple[str, ...]] = ("antenna_offset_m",)

    antenna_offset_m: tuple[_Arm, _Arm, _Arm] = Field(
        default=(0.0, 0.0, 0.0),
        description="Forward, right, down: from the drone's centre, or a walk's GNSS antenna.",
    )

    @property
    @abstractmethod
    def slots_per_s(self) -> float:
        """The number of blocks or replies that it takes each second."""

    @property
    @abstractmethod
    def bytes_per_s(self) -> float:
        """The rate at which its recording fills the disk."""

    @property
    @abstractmethod
    def scale(self) -> object:
        """The settings on which its levels depend. Flights that differ in them are never joined."""

    @classmethod
    def is_asked_for(cls, table: dict[str, Any]) -> bool:
        """Whether a survey's table names this receiver. By default, having its section does."""
        return table.get(cls.section) is not None

    @classmethod
    def upgraded(cls, table: dict[str, Any]) -> dict[str, Any]:
        """A survey's table, with the keys of earlier releases in their present places."""
        return table

    def require_fit(self, measure: "MeasureSettings") -> None:
        """Raise ValueError if it cannot record what the measure needs."""


class Mast(NamedTuple):
    """A transmitter of the user's own."""

    latitude_deg: float
    longitude_deg: float
    height_m: float  # Above the take-off point.
    clearance_m: float
    section: str = "beacon"  # Where the survey states it.

    def top_xyz(self, frame: LocalFrame) -> Array:
        """Return its antenna's position (3,) in a frame."""
        return np.append(frame.to_xy(self.latitude_deg, self.longitude_deg), self.height_m)


class MeasureSettings(Section):
    """What is measured. Each field is a section of survey.toml."""

    name: ClassVar[str]  # The measure's key in each table of kinds.
    ignorable: ClassVar[tuple[str, ...]] = ()  # Its pre-flight checks that a user may overrule.
    example: ClassVar[dict[str, Any]] = {}  # The sections that `init --measure` writes for it.

    @property
    def scale(self) -> object:
        """The settings on which its levels depend. Flights that differ in them are never joined."""
        return self.name

    @property
    def mast(self) -> Mast | None:
        """The transmitter, if it is the user's own and the survey says where it stands."""
        return None

    @property
    def wavelength_m(self) -> float | None:
        """The shortest wavelength that it measures, if the survey says."""
        return None

    def advice(self) -> list[str]:
        """What `plan` should remind the user of."""
        return []

    def require_stops_of(self, readings: int) -> None:
        """Raise ValueError if so many readings at each point of a hover grid are too few."""


class PlatformSettings(Section, ABC):
    """What carries the receiver, and where. Each field is a section of survey.toml."""

    name: ClassVar[str]  # Its key in the table of kinds, and the word for one recording.

    @property
    @abstractmethod
    def frame(self) -> LocalFrame | None:
        """The local frame, if it is fixed before anything is recorded."""

    @property
    @abstractmethod
    def spacing_m(self) -> float:
        """The spacing of the map's grid."""

    @property
    @abstractmethod
    def require_rtk(self) -> bool:
        """Whether only readings with an RTK fix count."""

    @property
    @abstractmethod
    def layout(self) -> object:
        """The settings that say where it measures."""

    @classmethod
    def is_asked_for(cls, table: dict[str, Any]) -> bool:
        """Whether a survey's table has one of its sections."""
        return not cls.model_fields.keys().isdisjoint(table)


class Drone(PlatformSettings):
    """A multicopter with an autopilot, which flies a planned area."""

    name = "flight"

    area: Area
    flight: Flight = Flight()
    vehicle: Vehicle = Vehicle()

    @property
    def frame(self) -> LocalFrame:
        return self.area.frame

    @property
    def spacing_m(self) -> float:
        return self.area.line_spacing_m

    @property
    def require_rtk(self) -> bool:
        return self.vehicle.require_rtk

    @property
    def yaw_deg(self) -> float:
        """The heading held throughout, clockwise from true north, from 0 to 360."""
        yaw_deg = self.flight.yaw_deg
        return (self.area.bearing_deg if yaw_deg is None else yaw_deg) % 360

    @property
    def ground_m(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """Two corners of the rectangle in which chosen legs lie: the area and its lines' overruns.

        A polygon reaches beyond its outer lines. Legs may follow it for part of the fence's margin.
        """
        area, flight = self.area, self.flight
        beside_m = (
            min(area.line_spacing_m, flight.fence_margin_m - 3) / 2 if area.outline_m else 0.0
        )
        beyond_m = 0.0 if flight.readings_per_point else flight.overrun_m
        return (-beside_m, -beyond_m), (area.width_m + beside_m, area.line_length_m + beyond_m)

    @property
    def layout(self) -> object:
        return self.area, self.flight.layout, self.yaw_deg


Settings = TypeVar("Settings", bound=Section)


@dataclass(frozen=True)
class Survey:
    """Everything in survey.toml."""

    platform: PlatformSettings
    measure: MeasureSettings
    receiver: ReceiverSettings

    @property
    def drone(self) -> Drone:
        """Its drone's settings, for code that plans or flies. Any other survey is refused."""
        if not isinstance(self.platform, Drone):
            raise InputError(
                f"This survey is a {self.platform.name}, so there is nothing to plan or fly, and "
                "no autopilot to set up. Use `radiosurvey check`, then `radiosurvey record`."
            )
        return self.platform

    @property
    def area(self) -> Area:
        """The area that its drone flies."""
        return self.drone.area

    @property
    def flight(self) -> Flight:
        """How its drone flies."""
        return self.drone.flight

    @property
    def vehicle(self) -> Vehicle:
        """The link to its drone."""
        return self.drone.vehicle

    @property
    def yaw_deg(self) -> float:
        """The heading held throughout, clockwise from true north, from 0 to 360."""
        return self.drone.yaw_deg

    @property
    def return_height_m(self) -> float:
        """The height of the flight home, above the take-off point."""
        return self.flight.return_height_m or max(self.flight.height_m) + 8

    @property
    def mast_xyz(self) -> Array | None:
        """The top of the transmitter's mast in the survey's frame, if both are known."""
        mast, frame = self.measure.mast, self.platform.frame
        return mast.top_xyz(frame) if mast and frame else None

    def part(self, kind: type[Settings]) -> Settings:
        """Its receiver's, measure's or platform's settings, for code that serves only that kind."""
        for settings in (self.receiver, self.measure, self.platform):
            if isinstance(settings, kind):
                return settings
        own = next(iter(dict(self.measure)), self.receiver.section)
        raise InputError(f"That cannot be done with a survey that has a [{own}].")

    def sections(self) -> dict[str, Section]:
        """Return its sections by name, in the order of survey.toml."""
        of_kinds = {**dict(self.measure), self.receiver.section: self.receiver}
        return {**dict(self.platform), **of_kinds}

    def table(self) -> dict[str, Any]:
        """Every key and value, as captures and sets store them."""
        return {name: section.model_dump(mode="json") for name, section in self.sections().items()}

    def measures_like(self, other: "Survey") -> bool:
        """Whether both ask for the same lines, and give readings on the same scale."""

        def shared(s: Survey) -> object:
            return s.platform.layout, s.measure.scale, s.receiver.scale

        return shared(self) == shared(other)


# For a pydantic model that holds a survey. `kinds.with_settings` parses it beforehand.
StoredSurvey = Annotated[InstanceOf[Survey], PlainSerializer(Survey.table)]
