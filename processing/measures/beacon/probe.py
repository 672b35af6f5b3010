"""Listens for the beacon in single blocks, for the pre-flight check and the live monitor."""

import math

from threadpoolctl import ThreadpoolController

from radiosurvey.acquisition.beacon.settings import BeaconMeasure, Waveform
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.radio.probe import Levels
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.measures.beacon.power.block import Reading, read_block
from radiosurvey.processing.measures.beacon.power.conditioning import condition
from radiosurvey.processing.measures.beacon.power.reference import power_of, reference_for
from radiosurvey.processing.measures.beacon.power.search import repeats
from radiosurvey.processing.measures.beacon.power.tracking import search_block
from radiosurvey.processing.sets.flags import NO_POWER

_SEARCH_EVERY = 10  # Misses. A search takes most of a second on a Pi.


class BeaconProbe:
    """Gives a block's beacon power and noise. It remembers the carrier between calls."""

    def __init__(self, waveform: Waveform) -> None:
        self._reference, self._threads = reference_for(waveform), ThreadpoolController()
        self._offset_hz, self._misses = 0.0, 0

    def __call__(self, samples: Array, frequency_hz: float) -> Levels:
        with self._threads.limit(limits=1):  # Idle BLAS threads spin, and starve the recorder.
            block, reference = condition(samples), self._reference
            if block.flags & NO_POWER:
                return Levels(math.nan, math.nan)
            outcome = read_block(block, reference, self._offset_hz, 0)
            due = self._misses % _SEARCH_EVERY == 0
            if not isinstance(outcome, Reading) and (due or repeats(block.samples, reference)):
                outcome = search_block(block, reference, 0)
        if not isinstance(outcome, Reading):
            self._misses += 1
            return Levels(math.nan, 10 * math.log10(power_of(block.samples).mean()))
        self._offset_hz, self._misses = outcome.offset_hz, 0
        return Levels(10 * math.log10(outcome.power), 10 * math.log10(outcome.noise))


def beacon_probe(survey: Survey) -> BeaconProbe:
    """The probe for a survey's waveform."""
    return BeaconProbe(survey.part(BeaconMeasure).waveform)
