"""The settings of the measure `band`: the section [band_power]."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Self

from pydantic import AliasChoices, Field, ValidationError, field_validator, model_validator

from radiosurvey.acquisition.band.tunings import Span, plan_tunings
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.findings import Finding, finding, grade
from radiosurvey.acquisition.link.settings import Link, Transmitter
from radiosurvey.acquisition.receivers.radio.settings import Band, RadioSettings, SampledMeasure
from radiosurvey.acquisition.survey.settings import Mast, Section

MAX_CHANNELS = MAX_TUNINGS = 64
MIN_SAMPLES = 1000
USABLE_SHARE = 0.6  # Of the sample rate: where the filters of common radios are flat within 0.5 dB.
_MIN_VALUES = 16  # A channel's width times a block's duration.
_MAX_SHIFT = 0.045  # Of a channel's width. A signal that fills it then loses 0.2 dB.
_FREQUENCY = re.compile(r"(?i)\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*([kmg]?)(?:hz)?\s*")


class Channel(Section):
    """A named range of frequencies."""

    name: str
    centre_hz: float = Field(
        ge=-1e11, le=1e11, validation_alias=AliasChoices("centre_hz", "center_hz")
    )
    width_hz: float = Field(gt=0, le=4e9)

    @field_validator("name", mode="before")
    @classmethod
    def _fits_a_folder(cls, name: Any) -> str:
        if not re.fullmatch(r"[^\W_]([\w .-]{0,38}[^\W_])?", str(name)):
            raise ValueError("must be 1 to 40 letters and digits, with . - _ or spaces between")
        return str(name)

    @property
    def span(self) -> Span:
        """Its lowest and highest frequency."""
        return Span(self.centre_hz - self.width_hz / 2, self.centre_hz + self.width_hz / 2)


class BandPower(Section):
    """The channels in which the power is measured, whatever transmits there."""

    correctable = ("channels",)

    channels: tuple[Channel, ...] = Field(
        min_length=1,
        description="Set your own. Where they do not fit one tuning, the radio steps through them.",
    )
    sample_rate_hz: float = Field(default=2.4e6, ge=100e3, le=61.44e6)
    usable_share: float = Field(
        default=0.45,
        ge=0.2,
        le=1,
        description="Of the rate. At its edge filters lose 0.2 dB with 0.45, and 0.5 dB with 0.6.",
    )

    @model_validator(mode="after")
    def _can_be_tuned(self) -> Self:
        require_distinct(self.channels)
        if low := [channel.name for channel in self.channels if channel.span.low_hz < 10e3]:
            raise ValueError(f"channel {low[0]} reaches below 10 kHz; write 433 MHz as 433e6")
        widest_hz = max(channel.width_hz for channel in self.channels)
        if widest_hz > MAX_TUNINGS * self.sample_rate_hz or len(self.tunings_hz) > MAX_TUNINGS:
            raise ValueError(
                f"the channels need over {MAX_TUNINGS} tunings; raise sample_rate_hz, or name fewer"
            )
        return self

    @property
    def tunings_hz(self) -> tuple[float, ...]:
        """The centre frequencies that the radio steps through."""
        return _tunings_hz(self)


class BandMeasure(SampledMeasure):
    """The power in named channels."""

    name, signal = "band", "signal"
    ignorable = (signal,)
    remedy = (
        "If the channels should be in use, check the antenna, receiver.gain_db and the frequencies."
    )
    may_be_silent = True
    example: ClassVar[dict[str, Any]] = {
        "band_power": {
            "channels": [
                {"name": "ism-433", "centre_hz": 433.92e6, "width_hz": 200e3},
                {"name": "lora-868", "centre_hz": 868.1e6, "width_hz": 125e3},
                {"name": "gsm-940", "centre_hz": 940e6, "width_hz": 200e3},
            ]
        }
    }

    band_power: BandPower
    transmitter: Transmitter = Transmitter()
    link: Link = Link()

    @property
    def own_channel(self) -> str | None:
        """The name of the channel in which the user's transmitter sends, if that is known."""
        first, *others = self.band_power.channels
        return self.transmitter.channel or (None if others else first.name)

    @property
    def mast(self) -> Mast | None:
        position = self.transmitter.position
        return Mast(*position, self.transmitter.clearance_m, "transmitter") if position else None

    @property
    def band(self) -> Band:
        own = self.band_power
        return Band(own.tunings_hz, own.sample_rate_hz, own.usable_share)

    @classmethod
    def example_for(cls, radio: RadioSettings, rate_hz: float) -> dict[str, Any]:
        return {"band_power": cls.example["band_power"] | {"sample_rate_hz": rate_hz}}

    @property
    def scale(self) -> object:
        return self.band_power

    def advice(self) -> list[str]:
        tunings_hz = self.band.frequencies_hz
        listed = ", ".join(f"{hz / 1e6:.3f}" for hz in tunings_hz)
        steps = f" in turn, so a channel is read in one block of {len(tunings_hz)}"
        return [f"The radio tunes to {listed} MHz{steps if len(tunings_hz) > 1 else ''}."]

    def findings(self, radio: RadioSettings) -> list[Finding]:
        return [of_tuning(self.band_power.channels, radio.tolerance_ppm)]

    def require_blocks_of(self, samples: int) -> None:
        least = least_samples(self.band_power.channels, self.band_power.sample_rate_hz)
        if samples < least:
            raise ValueError(
                f"receiver.block_samples must be at least {least:,} for the narrowest channel; "
                "its width_hz is in Hz"
            )

    def sigmf_fields(self) -> dict[str, Any]:
        return {"radiosurvey:band_power": self.band_power.model_dump(mode="json")}


def of_tuning(channels: Iterable[Channel], within_ppm: float) -> Finding:
    """Hold the doubt about a radio's frequencies against the widths of some channels."""
    worst = max(channels, key=lambda one: one.centre_hz / one.width_hz)
    shift_hz = within_ppm * 1e-6 * worst.centre_hz
    share = shift_hz / worst.width_hz
    return finding(
        "tuning",
        grade(share, _MAX_SHIFT, math.inf),
        share,
        f"an oscillator error of up to {within_ppm:.3g} ppm may shift {worst.name} by "
        f"{shift_hz / 1e3:.3g} kHz, {share:.0%} of its width",
        "`process` corrects what it can measure, and adds the rest to each reading's error. "
        "For less, set receiver.clock_error_ppm or widen the channel.",
    )


def least_samples(channels: Sequence[Channel], sample_rate_hz: float) -> int:
    """Return the length of the shortest block in which some channels can be measured."""
    narrowest_hz = min(channel.width_hz for channel in channels)
    return max(MIN_SAMPLES, round(_MIN_VALUES * sample_rate_hz / narrowest_hz))


def require_distinct(channels: Sequence[Channel]) -> None:
    """Raise ValueError for too many channels, or for names that files and tables would mix up."""
    if len(channels) > MAX_CHANNELS:
        raise ValueError(f"there are {len(channels)} channels; the limit is {MAX_CHANNELS}")
    keys = [re.sub(r"[ _]", "", channel.name.casefold()) for channel in channels]
    key, count = Counter(keys).most_common(1)[0]
    if count > 1:
        raise ValueError(f"two channels are named {channels[keys.index(key)].name}")


def parse_channels(texts: Iterable[str]) -> tuple[Channel, ...]:
    """Parse the values of --channel, such as "ism:433.92e6:200e3" or "ism:433.92MHz:200kHz"."""
    channels = tuple(map(_parse_channel, texts))
    try:
        if channels:
            require_distinct(channels)
    except ValueError as error:
        raise InputError(f"--channel: {error}.") from None
    return channels


def _parse_channel(text: str) -> Channel:
    name, *numbers = str(text).split(":")
    try:
        centre_hz, width_hz = map(_hz, numbers)
        return Channel(name=name.strip(), centre_hz=centre_hz, width_hz=width_hz)
    except ValidationError as error:
        problem = error.errors()[0]
        why = f"{problem['loc'][0]} {problem['msg']}".replace("Value error, ", "")
        raise InputError(f"--channel {text!r}: {why.replace('Input should', 'must')}.") from None
    except ValueError:
        raise InputError(
            f"--channel must be NAME:CENTRE:WIDTH, such as ism:433.92MHz:200kHz; not {text!r}."
        ) from None


def _hz(text: str) -> float:
    if not (match := _FREQUENCY.fullmatch(text)):
        raise ValueError(text)
    return round(float(match[1]) * {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}[match[2].lower()], 3)


@lru_cache(16)
def _tunings_hz(settings: BandPower) -> tuple[float, ...]:
    spans = [channel.span for channel in settings.channels]
    return plan_tunings(spans, settings.sample_rate_hz, settings.usable_share)
