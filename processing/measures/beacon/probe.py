"""Listens for the beacon in single blocks, for the pre-flight check and the live monitor."""

import math

from threadpoolctl import ThreadpoolController

from radiosurvey.acquisition.beacon.settings import BeaconMeasure, Waveform
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.radio.probe import Levels
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.measures.beacon.power.block import Reading, read_block
from radiosurvey.processing.measures.beacon.power.conditioning import Conditioned, condition
from radiosurvey.processing.measures.beacon.power.reference import Carrier, power_of, reference_for
from radiosurvey.processing.measures.beacon.power.repetition import repetition
from radiosurvey.processing.measures.beacon.power.search import SUDDEN_DROP, find_carrier, is_ghost
from radiosurvey.processing.sets.flags import NO_POWER, Flag

_SEARCH_EVERY = 10  # Misses. A search takes most of a second on a Pi.


class BeaconProbe:
    """Gives a block's beacon power and noise. It remembers the carrier between calls."""

    def __init__(self, waveform: Waveform) -> None:
        self._reference, self._threads = reference_for(waveform), ThreadpoolController()
        self._carrier, self._misses, self._last_power = Carrier(0.0), 0, math.inf

    def __call__(self, samples: Array, frequency_hz: float) -> Levels:
        with self._threads.limit(limits=1):  # Idle BLAS threads spin, and starve the recorder.
            block = condition(samples)
            if block.flags & NO_POWER:
                return Levels(math.nan, math.nan)
            outcome = self._read(block)
        if not isinstance(outcome, Reading):
            self._misses += 1
            return Levels(math.nan, 10 * math.log10(power_of(block.samples).mean()))
        self._carrier = self._carrier._replace(offset_hz=outcome.offset_hz)
        self._misses, self._last_power = 0, outcome.power
        return Levels(10 * math.log10(outcome.power), 10 * math.log10(outcome.noise))

    def _read(self, block: Conditioned) -> Reading | Flag:
        reference, carrier = self._reference, self._carrier
        outcome = read_block(block, reference, carrier, 0)
        if isinstance(outcome, Reading):
            has_dropped = outcome.power < SUDDEN_DROP * self._last_power
            if not (has_dropped and is_ghost(block.levelled, reference, carrier)):
                return outcome
        repeating = repetition(block.levelled, reference)
        if repeating.share or self._misses % _SEARCH_EVERY == 0:
            found = find_carrier(block.levelled, reference, repeating, carrier.offset_hz, False)
            if found:
                self._carrier = found
                return read_block(block, reference, found, 0)
        return Flag.BELOW_LIMIT


def beacon_probe(survey: Survey) -> BeaconProbe:
    """The probe for a survey's waveform."""
    return BeaconProbe(survey.part(BeaconMeasure).waveform)
