"""The settings that all software-defined radios share."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from radiosurvey.acquisition.survey.settings import MeasureSettings, ReceiverSettings, Survey

FULL_SCALE = 32767  # Of a 16-bit sample: 0 dBFS.
MAX_BLOCK_SAMPLES = 1_000_000


class Band(NamedTuple):
    """What a radio is tuned to.

    With several centre frequencies it steps through them in turn, and moves on after each whole
    block. It stays on one for a linearity test and the two blocks around it, and while blocks are
    lost. So take each block's frequency from the block, and never from its number.
    """

    frequencies_hz: tuple[float, ...]
    sample_rate_hz: float


class SampledMeasure(MeasureSettings, ABC):
    """A measure that works on blocks of samples, whichever radio takes them."""

    signal: ClassVar[str]  # What is listened for, as checks and alarms name it.
    remedy: ClassVar[str]  # If it is not heard.

    @property
    @abstractmethod
    def band(self) -> Band:
        """The centre frequencies and the sample rate that the radio must be tuned to."""

    @abstractmethod
    def require_blocks_of(self, samples: int) -> None:
        """Raise ValueError if blocks of that length are too short."""

    @abstractmethod
    def sigmf_fields(self) -> dict[str, Any]:
        """Return the fields that describe the measure in a SigMF file's global object."""


class RadioSettings(ReceiverSettings):
    """A radio that records evenly spaced blocks at a fixed gain."""

    section = "receiver"
    ignorable = ("headroom", "linearity")
    max_gain_db: ClassVar[float]
    max_dbfs: ClassVar[float]  # Above this mean power, its converter may have clipped unseen.

    gain_db: float
    antenna: str
    blocks_per_s: float = Field(default=15.0, ge=1, le=100)
    block_samples: int = Field(default=100_000, le=MAX_BLOCK_SAMPLES)
    lead_in_samples: int = Field(
        default=2000,
        ge=0,
        le=100_000,
        description="Dropped before each block while the radio settles.",
    )
    settle_s: float = Field(
        default=0.01,
        ge=0,
        le=0.9,
        description="Dropped after each change of frequency, where the measure needs several.",
    )

    @property
    def slots_per_s(self) -> float:
        return self.blocks_per_s

    @property
    def bytes_per_s(self) -> float:
        return self.blocks_per_s * self.block_samples * 4

    @property
    def scale(self) -> object:
        return self.name, self.gain_db, self.antenna

    def require_fit(self, measure: MeasureSettings) -> None:
        assert isinstance(measure, SampledMeasure)
        measure.require_blocks_of(self.block_samples)
        burst = self.block_samples + self.lead_in_samples
        if burst * self.blocks_per_s > 0.9 * measure.band.sample_rate_hz:
            raise ValueError(
                "receiver.blocks_per_s times receiver.block_samples (with the lead-in) "
                "must stay under 90 % of the sample rate"
            )
        step_s = burst / measure.band.sample_rate_hz + self.settle_s
        if len(measure.band.frequencies_hz) > 1 and step_s * self.blocks_per_s > 1:
            raise ValueError(
                f"a block and receiver.settle_s take {step_s * 1e3:.0f} ms at each frequency; "
                f"receiver.blocks_per_s must be under {1 / step_s:.3g}"
            )


def sampled_measure(survey: Survey) -> SampledMeasure:
    """The measure of a survey whose receiver is a radio."""
    assert isinstance(survey.measure, SampledMeasure)
    return survey.measure


def radio_settings(survey: Survey) -> RadioSettings:
    """The settings of a survey's receiver, which is a radio."""
    assert isinstance(survey.receiver, RadioSettings)
    return survey.receiver
