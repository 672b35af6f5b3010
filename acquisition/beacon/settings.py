"""The beacon's settings: the sections [waveform] and [beacon]."""

from typing import Any, Self

from pydantic import Field, model_validator

from radiosurvey.acquisition.link.settings import Link
from radiosurvey.acquisition.receivers.radio.settings import Band, RadioSettings, SampledMeasure
from radiosurvey.acquisition.receivers.usrp.settings import UsrpOptions
from radiosurvey.acquisition.survey.settings import (
    USERS_CHOICE,
    Mast,
    MastClearance,
    MastPosition,
    Section,
)

MIN_BLOCK_SYMBOLS = 12
MAX_FRAME_SAMPLES = 200_000


class Waveform(Section):
    """The OFDM beacon. Transmitter, recorder and processing must agree on all of it."""

    frequency_hz: float = Field(
        default=918e6,
        ge=70e6,
        le=6e9,
        description="Nothing is transmitted until you set this. 918 MHz is not free everywhere.",
        json_schema_extra=USERS_CHOICE,
    )
    sample_rate_hz: float = Field(default=5e6, ge=100e3, le=56e6)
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
        """The length of one OFDM symbol, with its cyclic prefix."""
        return self.subcarriers + self.prefix_samples

    @property
    def frame_samples(self) -> int:
        """The length of the frame that the beacon repeats."""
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


class Beacon(UsrpOptions):
    """The transmitter on the ground."""

    correctable = ("position",)

    gain_db: float | None = Field(
        default=None,
        ge=0,
        le=89.75,
        description="Nothing is transmitted until you set this. The top gain gives up to +20 dBm.",
        examples=[60.0],
    )
    position: MastPosition = None
    clearance_m: MastClearance = 5.0
    peak_amplitude: float = Field(
        default=0.7,
        gt=0,
        le=0.8,
        description="The frame's largest sample. Full scale causes spurs.",
    )


class BeaconMeasure(SampledMeasure):
    """The received power of our own OFDM transmitter."""

    name = signal = "beacon"
    ignorable = (signal,)
    remedy = "Start the beacon with the same [waveform], and check both antennas and gains."

    waveform: Waveform = Waveform()
    beacon: Beacon = Beacon()
    link: Link = Link()

    @property
    def band(self) -> Band:
        waveform = self.waveform
        used_share = waveform.used_subcarriers / waveform.subcarriers
        return Band((waveform.frequency_hz,), waveform.sample_rate_hz, used_share)

    @property
    def scale(self) -> object:
        return self.waveform, self.beacon.gain_db, self.beacon.peak_amplitude

    @property
    def mast(self) -> Mast | None:
        position = self.beacon.position
        return Mast(*position, self.beacon.clearance_m) if position else None

    @classmethod
    def example_for(cls, radio: RadioSettings, rate_hz: float) -> dict[str, Any]:
        return {"waveform": {"sample_rate_hz": rate_hz}}

    def advice(self) -> list[str]:
        text = "Set beacon.position, so that the route's clearance from its mast is checked."
        return [] if self.mast else [text]

    def require_blocks_of(self, samples: int) -> None:
        if samples < (least := MIN_BLOCK_SYMBOLS * self.waveform.symbol_samples):
            raise ValueError(
                f"receiver.block_samples must be at least {least:,} ({MIN_BLOCK_SYMBOLS} symbols)"
            )

    def sigmf_fields(self) -> dict[str, Any]:
        return {"radiosurvey:waveform": self.waveform.model_dump()}
