"""The settings of the measure `lte`: the section [lte]."""

import math
from contextlib import suppress
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.findings import Finding, finding, grade
from radiosurvey.acquisition.receivers.lte_bands import bands_at, earfcn_frequency_hz
from radiosurvey.acquisition.receivers.radio.settings import Band, RadioSettings, SampledMeasure
from radiosurvey.acquisition.survey.settings import Section

BLOCK_S, RATE_HZ = 0.04, 1.92e6
MEASURED_HZ = 1.08e6  # The central six resource blocks, which every carrier has.
MAX_CARRIERS = 16
_SEARCHED_HZ = 150e3  # Each way from a carrier.
_BLOCKS_PER_S = 5  # It leaves every radio the time to retune.


class Lte(Section):
    """The LTE carriers whose cells are measured. Nothing is transmitted."""

    earfcns: tuple[Annotated[int, Field(strict=True)], ...] | None = Field(
        default=None,
        description="Downlink channels, such as [6200, 6300]. `radiosurvey scan` finds them.",
        examples=[[6200, 6300]],
    )
    frequencies_hz: tuple[Annotated[float, Field(ge=24e6, le=6e9)], ...] | None = Field(
        default=None,
        description="Further carriers, by their centres. The radio steps through all in turn.",
        examples=[816e6],
    )
    sample_rate_hz: float = Field(default=RATE_HZ, ge=RATE_HZ, le=20e6)

    @field_validator("earfcns", "frequencies_hz", mode="before")
    @classmethod
    def _one_or_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, int | float | str) else value

    @model_validator(mode="after")
    def _names_distinct_carriers(self) -> Self:
        try:
            carriers_hz = sorted(self.carriers_hz)
        except InputError as error:
            raise ValueError(str(error).rstrip(".")) from None
        if len(carriers_hz) > MAX_CARRIERS:
            raise ValueError(f"names {len(carriers_hz)} carriers; the limit is {MAX_CARRIERS}")
        for low_hz, high_hz in pairwise(carriers_hz):
            if high_hz - low_hz < MEASURED_HZ:
                raise ValueError(
                    f"{low_hz / 1e6:g} and {high_hz / 1e6:g} MHz are too close to be two carriers"
                )
        return self

    @property
    def carriers_hz(self) -> tuple[float, ...]:
        """The centres of all its carriers."""
        return (*map(earfcn_frequency_hz, self.earfcns or ()), *(self.frequencies_hz or ()))


class LteMeasure(SampledMeasure):
    """The RSRP, RSRQ and SINR of every LTE cell on some carriers."""

    name, signal = "lte", "lte"
    ignorable = (signal,)
    remedy = "Check the antenna and receiver.gain_db. `radiosurvey scan` lists the carriers here."
    example: ClassVar[dict[str, Any]] = {
        "area": {"lines": 21, "line_spacing_m": 5.0, "line_length_m": 100.0},
        "flight": {"height_m": 20.0},
        "lte": {"earfcns": [6300]},
        "receiver": {"block_samples": round(BLOCK_S * RATE_HZ), "blocks_per_s": _BLOCKS_PER_S},
    }

    lte: Lte

    @model_validator(mode="after")
    def _names_a_carrier(self) -> Self:
        if not self.lte.carriers_hz:
            raise ValueError("[lte] needs earfcns or frequencies_hz, such as earfcns = [6300]")
        return self

    @property
    def band(self) -> Band:
        rate_hz = self.lte.sample_rate_hz
        return Band(self.lte.carriers_hz, rate_hz, MEASURED_HZ / rate_hz)

    @classmethod
    def example_for(cls, radio: RadioSettings, rate_hz: float) -> dict[str, Any]:
        rate_hz = RATE_HZ if RATE_HZ in radio.rates else rate_hz
        return cls.example | {
            "lte": cls.example["lte"] | {"sample_rate_hz": rate_hz},
            "receiver": cls.example["receiver"] | {"block_samples": round(BLOCK_S * rate_hz)},
        }

    @property
    def scale(self) -> object:
        return self.lte

    def advice(self) -> list[str]:
        if (count := len(self.lte.carriers_hz)) == 1:
            return []
        return [f"The radio steps through {count} carriers, so each is read in 1 block of {count}."]

    def findings(self, radio: RadioSettings) -> list[Finding]:
        shift_hz = radio.tolerance_ppm * 1e-6 * max(self.lte.carriers_hz)
        detail = (
            f"the radio's oscillator may shift a carrier by {shift_hz / 1e3:.3g} kHz; "
            f"{_SEARCHED_HZ / 1e3:g} are searched"
        )
        remedy = (
            "Cells may be missed. Set receiver.clock_error_ppm, which `radiosurvey scan` finds."
        )
        return [
            finding("tuning", grade(shift_hz, _SEARCHED_HZ, math.inf), shift_hz, detail, remedy)
        ]

    def require_blocks_of(self, samples: int) -> None:
        if samples < (least := round(BLOCK_S * self.lte.sample_rate_hz)):
            raise ValueError(f"receiver.block_samples must be at least {least}, which is 40 ms")

    def sigmf_fields(self) -> dict[str, Any]:
        return {"radiosurvey:lte": self.lte.model_dump(mode="json", exclude_none=True)}


def earfcn_at(frequency_hz: float, duplex: str | None, settings: Lte | None) -> int | None:
    """Return a carrier's EARFCN: the survey's, or else that in the lowest band of its duplex mode.

    It is None for a frequency that is no channel of any band.
    """
    for earfcn in (settings and settings.earfcns) or ():
        if earfcn_frequency_hz(earfcn) == frequency_hz:
            return earfcn
    for band in sorted(bands_at(frequency_hz), key=lambda band: band.duplex != (duplex or "fdd")):
        with suppress(InputError):
            return band.earfcn(frequency_hz)
    return None


def cell_name(earfcn: int | None, frequency_hz: float, pci: int) -> str:
    """Name a cell as a modem's is, such as lte-6300-188. Without an EARFCN its kHz stand in."""
    unnumbered = f"{frequency_hz / 1e3:.0f}kHz" if frequency_hz > 0 else "unknown"
    return f"lte-{unnumbered if earfcn is None else earfcn}-{pci}"
