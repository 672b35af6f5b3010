"""The settings that all software-defined radios share."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.survey.settings import MeasureSettings, ReceiverSettings, Survey

FULL_SCALE = 32767  # Of a 16-bit sample: 0 dBFS.
_LIGHT_M_S = 299_792_458.0
MAX_BLOCK_SAMPLES = 1_000_000
# An 8-bit converter passes a weak signal in proportion only if I and Q each vary by 0.3 counts².
MIN_8_BIT_DBFS = 10 * math.log10(2 * 0.3 / 128**2)


class Band(NamedTuple):
    """What a radio is tuned to.

    With several centre frequencies it steps through them in turn, and moves on after each whole
    block. It stays on one for a linearity test and the two blocks around it, and while blocks are
    lost. So take each block's frequency from the block, and never from its number.
    """

    frequencies_hz: tuple[float, ...]
    sample_rate_hz: float
    used_share: float = 0.0  # Of the rate: the middle that the radio's filters must pass flat.

    @property
    def used_hz(self) -> float:
        """The width of that middle."""
        return self.used_share * self.sample_rate_hz


@dataclass(frozen=True)
class Rates:
    """The sample rates that a radio takes."""

    lowest_hz: float
    highest_hz: float
    only_hz: tuple[float, ...] = ()  # If it does not take every rate between.

    def __contains__(self, rate_hz: float) -> bool:
        return self.lowest_hz <= rate_hz <= self.highest_hz and rate_hz in (
            self.only_hz or [rate_hz]
        )

    def __str__(self) -> str:
        if self.only_hz:
            return f"{' or '.join(f'{hz / 1e6:g}' for hz in self.only_hz)} MS/s"
        return f"{self.lowest_hz / 1e6:g} to {self.highest_hz / 1e6:g} MS/s"


class SampledMeasure(MeasureSettings, ABC):
    """A measure that works on blocks of samples, whichever radio takes them."""

    signal: ClassVar[str]  # What is listened for, as checks and alarms name it.
    remedy: ClassVar[str]  # If it is not heard.
    may_be_silent: ClassVar[bool] = False  # Whether noise alone is a valid reading.

    @property
    @abstractmethod
    def band(self) -> Band:
        """The centre frequencies and the sample rate that the radio must be tuned to."""

    @property
    def wavelength_m(self) -> float | None:
        return _LIGHT_M_S / max(self.band.frequencies_hz)

    def require_radio(self, radio: "RadioSettings") -> None:
        """Raise ValueError if that radio's settings do not suit the measure."""

    @classmethod
    def example_for(cls, radio: "RadioSettings", rate_hz: float) -> dict[str, Any]:
        """The sections that `init --radio` writes, given the rate that suits that radio best."""
        return cls.example

    @abstractmethod
    def require_blocks_of(self, samples: int) -> None:
        """Raise ValueError if blocks of that length are too short."""

    @abstractmethod
    def sigmf_fields(self) -> dict[str, Any]:
        """Return the fields that describe the measure in a SigMF file's global object."""

    def findings(self, radio: "RadioSettings") -> list[Finding]:
        """What `check` and `inspect` should say of measuring it with that radio."""
        return []

    def require_stops_of(self, readings: int) -> None:
        tunings = len(self.band.frequencies_hz)
        # A linearity test takes two blocks more at one tuning.
        if tunings > 1 and 0 < readings < tunings + 2:
            raise ValueError(
                f"flight.readings_per_point counts blocks; to read {tunings} tunings at each "
                f"point it must be at least {tunings + 2}"
            )


class RadioSettings(ReceiverSettings):
    """A radio that records evenly spaced blocks at a fixed gain."""

    section = "receiver"
    ignorable = ("headroom", "linearity")
    tests_linearity: ClassVar[bool] = True
    max_dbfs: ClassVar[float]  # Above this mean power, its converter may have clipped unseen.

    gain_db: float
    antenna: str
    blocks_per_s: float = Field(default=15.0, ge=1, le=100)
    block_samples: int = Field(default=100_000, le=MAX_BLOCK_SAMPLES)
    settle_s: float = Field(
        default=0.01,
        ge=0,
        le=0.9,
        description="Dropped after each change of frequency, where the measure needs several.",
    )

    @property
    @abstractmethod
    def rates(self) -> Rates:
        """The sample rates that it takes."""

    @property
    @abstractmethod
    def usable_share(self) -> float:
        """The middle part of the sample rate over which its filters are flat within 0.5 dB."""

    @property
    @abstractmethod
    def gains_db(self) -> range:
        """The gains to choose from."""

    @property
    def min_dbfs(self) -> float:
        """Below this mean power, without DC, its converter is too coarse to give a level."""
        return -math.inf

    @property
    def burst_samples(self) -> int:
        """The samples that it takes for one block, with any that it drops at the start."""
        return self.block_samples

    def retune_s(self, rate_hz: float) -> float:
        """The pause that it needs between two blocks at different frequencies."""
        return self.settle_s

    @property
    def slots_per_s(self) -> float:
        return self.blocks_per_s

    @property
    def bytes_per_s(self) -> float:
        return self.blocks_per_s * self.block_samples * 4

    @property
    def corrected_ppm(self) -> float:
        """The oscillator error that its tunings are corrected for."""
        return 0.0

    @property
    def tolerance_ppm(self) -> float:
        """How far its frequencies may be off, after any correction."""
        return 2.0

    @property
    def oscillator_offset_hz(self) -> float:
        """Where the radio's own oscillator, and so its leakage, lies from the centre frequency."""
        return 0.0

    @property
    def scale(self) -> object:
        return self.name, self.gain_db, self.antenna

    def require_fit(self, measure: MeasureSettings) -> None:
        assert isinstance(measure, SampledMeasure)
        measure.require_blocks_of(self.block_samples)
        measure.require_radio(self)
        burst = self.burst_samples
        if burst * self.blocks_per_s > 0.9 * measure.band.sample_rate_hz:
            raise ValueError(
                "receiver.blocks_per_s times receiver.block_samples (with any lead-in) "
                "must stay under 90 % of the sample rate"
            )
        if self.blocks_per_s > (most := self.most_steps_per_s(measure.band)):
            raise ValueError(
                f"a block, retuning and receiver.settle_s take {1e3 / most:.0f} ms; "
                f"receiver.blocks_per_s must be under {most:.3g}"
            )

    def most_steps_per_s(self, band: Band) -> float:
        """The most blocks a second that leave it time to retune; infinite if it need not."""
        if len(band.frequencies_hz) == 1:
            return math.inf
        return 1 / (self.burst_samples / band.sample_rate_hz + self.retune_s(band.sample_rate_hz))


def sampled_measure(survey: Survey) -> SampledMeasure:
    """The measure of a survey whose receiver is a radio."""
    assert isinstance(survey.measure, SampledMeasure)
    return survey.measure


def radio_settings(survey: Survey) -> RadioSettings:
    """The settings of a survey's receiver, which is a radio."""
    assert isinstance(survey.receiver, RadioSettings)
    return survey.receiver
