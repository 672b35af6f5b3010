"""The beacon's settings: the sections [waveform] and [beacon]."""

import math
from typing import Any, Self

from pydantic import Field, model_validator

from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.link.settings import Link
from radiosurvey.acquisition.receivers.radio.settings import Band, RadioSettings, SampledMeasure
from radiosurvey.acquisition.receivers.usrp.settings import (
    MAX_RATE_HZ,
    UsrpOptions,
    UsrpSettings,
    lo_offset_for,
)
from radiosurvey.acquisition.survey.settings import (
    USERS_CHOICE,
    Mast,
    MastClearance,
    MastPosition,
    Section,
)

MIN_BLOCK_SYMBOLS = 12
MAX_FRAME_SAMPLES = 200_000
_LEAST_PREFIX_S = 8e-6  # 2.4 km of extra path: longer than the echoes of 3GPP's urban channels.


class Waveform(Section):
    """The OFDM beacon. Transmitter, recorder and processing must agree on all of it."""

    frequency_hz: float = Field(
        default=918e6,
        ge=70e6,
        le=6e9,
        description="Nothing is transmitted until you set this. 918 MHz is not free everywhere.",
        json_schema_extra=USERS_CHOICE,
    )
    sample_rate_hz: float = Field(default=5e6, ge=100e3, le=MAX_RATE_HZ)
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

    @property
    def bandwidth_hz(self) -> float:
        """The width of the used subcarriers. Its inverse is the delay resolution."""
        return self.sample_rate_hz * self.used_subcarriers / self.subcarriers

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
        waveform = self.waveform
        delays = (
            f"Delay resolution: {1e9 / waveform.bandwidth_hz:,.0f} ns, from "
            f"{waveform.bandwidth_hz / 1e6:.3g} MHz of bandwidth. Paths closer than that give only "
            "an upper limit of the delay spread. The prefix holds echoes up to "
            f"{1e6 * waveform.prefix_samples / waveform.sample_rate_hz:.3g} µs."
        )
        return [delays] if self.mast else [delays, text]

    @model_validator(mode="after")
    def _beacon_has_room(self) -> Self:
        self.beacon.require_room_for(self.band, "beacon")
        return self

    def require_radio(self, radio: RadioSettings) -> None:
        if isinstance(radio, UsrpOptions):
            radio.require_room_for(self.band, radio.section)

    def findings(self, radio: RadioSettings) -> list[Finding]:
        offsets_hz = {"beacon": self.beacon.lo_offset_hz, "receiver": radio.oscillator_offset_hz}
        inside = [n for n, hz in offsets_hz.items() if 0 < abs(hz) < self.band.used_hz / 2]
        if not inside:
            return []
        keys = " and ".join(f"{section}.lo_offset_hz" for section in inside)
        remedy = f"Set {keys} to {lo_offset_for(self.band) / 1e6:g}e6.".replace(" 0e6", " 0")
        return [Finding("lo_offset", "warn", None, "oscillator leakage lies on the signal", remedy)]

    def require_blocks_of(self, samples: int) -> None:
        if samples < (least := MIN_BLOCK_SYMBOLS * self.waveform.symbol_samples):
            raise ValueError(
                f"receiver.block_samples must be at least {least:,} ({MIN_BLOCK_SYMBOLS} symbols)"
            )

    def sigmf_fields(self) -> dict[str, Any]:
        return {"radiosurvey:waveform": self.waveform.model_dump()}


def sections_at(rate_hz: float) -> dict[str, dict[str, Any]]:
    """The keys that suit a sample rate, for two USRPs.

    Symbols and blocks get more samples where the prefix would be too short, and the lead-in keeps
    its length in time.
    """
    usual, radio = Waveform(), UsrpSettings()
    scale = 2 ** max(0, math.ceil(math.log2(_LEAST_PREFIX_S * rate_hz / usual.prefix_samples)))
    sizes = "subcarriers", "used_subcarriers", "prefix_samples"
    waveform = {"sample_rate_hz": rate_hz} | {key: scale * getattr(usual, key) for key in sizes}
    share = usual.used_subcarriers / usual.subcarriers
    offset = {"lo_offset_hz": lo_offset_for(Band((usual.frequency_hz,), rate_hz, share))}
    pace = rate_hz / usual.sample_rate_hz
    receiver = {
        "block_samples": round(radio.block_samples * min(scale, pace)),
        "lead_in_samples": round(radio.lead_in_samples * pace),
    }
    return {"waveform": waveform, "beacon": offset, "receiver": receiver | offset}
