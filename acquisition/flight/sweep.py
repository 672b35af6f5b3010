"""Takes one block of samples at each step through an LTE band, for `scan`."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError, RadioError
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.kinds import open_instrument
from radiosurvey.acquisition.lte.settings import (
    BLOCK_S,
    RATE_HZ,
    Lte,
    LteMeasure,
    earfcn_at,
)
from radiosurvey.acquisition.receivers.lte_bands import LteBand, band_of_earfcn, lte_band
from radiosurvey.acquisition.receivers.radio.instrument import RadioInstrument
from radiosurvey.acquisition.receivers.radio.probe import Levels, as_complex
from radiosurvey.acquisition.receivers.radio.settings import (
    RadioSettings,
    radio_settings,
    sampled_measure,
)
from radiosurvey.acquisition.survey.settings import Survey

CLOCK_KEY = "clock_error_ppm"  # Of the radios whose oscillator can be corrected.
_EDGE_HZ = 700e3  # No carrier's centre is nearer to the edge of its band.
_TUNINGS_AT_ONCE = 64  # Opening a radio tries each, and their samples wait in memory.
_TRIES, _SPARE_SLOTS = 4, 20
_MOST_BLOCKS_PER_S, _NO_TESTS = 10.0, 1_000_000


def bands_to_scan(survey: Survey, numbers: Sequence[int]) -> list[LteBand]:
    """Return the bands with some numbers or, without any, those of the survey's carriers."""
    if not isinstance(survey.receiver, RadioSettings):
        raise InputError("`scan` needs a radio, and this survey has a modem, which finds its own.")
    if not numbers and isinstance(survey.measure, LteMeasure):
        lte = survey.measure.lte
        earfcns = (earfcn_at(hz, None, lte) for hz in lte.carriers_hz)
        numbers = [band_of_earfcn(earfcn).number for earfcn in earfcns if earfcn is not None]
    if not numbers:
        raise InputError("The survey names no LTE band. Give one, as in --band 20.")
    return [lte_band(number) for number in dict.fromkeys(numbers)]


def sweep_rate_hz(survey: Survey) -> float:
    """Return the survey's sample rate, or the lowest that holds an LTE carrier's centre."""
    return max(sampled_measure(survey).band.sample_rate_hz, RATE_HZ)


class Sweep:
    """Tunings at most `step_hz` apart, whose steps hold every channel of a band.

    The oscillator is left uncorrected, so that its whole error shows. InputError is raised if the
    survey's radio cannot be tuned to them.
    """

    def __init__(self, survey: Survey, band: LteBand, step_hz: float) -> None:
        self.band, self.rate_hz, radio = band, sweep_rate_hz(survey), radio_settings(survey)
        changes: dict[str, float] = {"block_samples": round(BLOCK_S * self.rate_hz)}
        if CLOCK_KEY in type(radio).model_fields:
            changes[CLOCK_KEY] = 0.0
        radio = radio.model_copy(update=changes)
        inset_hz = _EDGE_HZ - radio.tolerance_ppm * 1e-6 * band.high_hz
        width_hz = band.high_hz - band.low_hz - 2 * inset_hz
        count = int(np.ceil(width_hz / step_hz))
        centres_hz = band.low_hz + inset_hz + (np.arange(count) + 0.5) * width_hz / count
        self.tunings_hz: list[float] = centres_hz.round(-3).tolist()
        measure = self._measure(self.tunings_hz)
        steps_per_s = min(_MOST_BLOCKS_PER_S, 0.9 * radio.most_steps_per_s(measure.band))
        self.radio = radio.model_copy(update={"blocks_per_s": steps_per_s})
        try:
            self.radio.require_fit(measure)
        except ValueError as error:
            span = f"{band.low_hz / 1e6:g} to {band.high_hz / 1e6:g} MHz"
            raise InputError(f"Band {band.number}, {span}, cannot be scanned: {error}.") from None
        self._survey = replace(survey, receiver=self.radio)

    def blocks(self, hardware: Hardware) -> Iterator[tuple[float, Array]]:
        """Yield each tuning with 40 ms of complex samples, rising. The radio rests meanwhile."""
        for first in range(0, len(self.tunings_hz), _TUNINGS_AT_ONCE):
            tunings_hz = self.tunings_hz[first : first + _TUNINGS_AT_ONCE]
            taken = self._take(hardware, tunings_hz)
            yield from ((hz, as_complex(taken[hz])) for hz in tunings_hz)

    def _measure(self, tunings_hz: Sequence[float]) -> LteMeasure:
        """Tunings lie closer than carriers may, so they are not validated as those."""
        lte = Lte.model_construct(frequencies_hz=tuple(tunings_hz), sample_rate_hz=self.rate_hz)
        return LteMeasure.model_construct(lte=lte)

    def _take(self, hardware: Hardware, tunings_hz: list[float]) -> dict[float, Array]:
        survey = replace(self._survey, measure=self._measure(tunings_hz))
        taken: dict[float, Array] = {}
        with closing(open_instrument(hardware, survey, lambda *_: Levels(0, 0))) as instrument:
            assert isinstance(instrument, RadioInstrument)
            instrument.receiver.start(_NO_TESTS)
            for _ in range(_TRIES * len(tunings_hz) + _SPARE_SLOTS):
                block = instrument.receiver.next_block()
                if block.samples is not None and not block.is_test:
                    off_hz = np.abs(np.subtract(tunings_hz, block.frequency_hz))
                    taken[tunings_hz[off_hz.argmin()]] = block.samples
                if len(taken) == len(tunings_hz):
                    instrument.receiver.finish()
                    return taken
        raise RadioError(
            "The radio loses most of its blocks: close other programs, and check its USB cable."
        )
