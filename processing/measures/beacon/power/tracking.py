"""Reads a run of blocks, carrying the carrier from one to the next.

Every timing is tried in every block. Trying the carriers near the last one costs as much as 12
blocks, and trying all of them 120. So that is done at the start, when the beacon is lost, and ever
more rarely while it stays away.
"""

import math
from collections.abc import Callable

import numpy as np

from radiosurvey.acquisition.beacon.settings import MIN_BLOCK_SYMBOLS, Waveform
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.block import Reading, read_block
from radiosurvey.processing.measures.beacon.power.conditioning import Conditioned, condition
from radiosurvey.processing.measures.beacon.power.limits import noise_under_pilots, upper_limit
from radiosurvey.processing.measures.beacon.power.reference import Carrier, Reference, reference_for
from radiosurvey.processing.measures.beacon.power.repetition import Repetition, repetition
from radiosurvey.processing.measures.beacon.power.search import (
    SUDDEN_DROP,
    find_carrier,
    is_ghost,
    with_likelier_clock,
)
from radiosurvey.processing.sets.flags import NO_POWER, Flag

_TRUSTED_MISSES = 31  # After these, the carrier may have drifted out of reach.
_SEARCH_EVERYWHERE = (0, 1, 15, 127)  # At these misses, if the beacon has never been heard.
_CHECK_CLOCK = 16  # Blocks
_FADING_HZ = 200.0  # A smaller change of the carrier may be one path's Doppler shift.
COLUMNS = ("power_dbfs", "std_error_db", "snr_db", "noise_dbfs", "offset_hz", "limit_dbfs")


def empty_table(count: int, subbands: int) -> Array:
    """A structured array with one row a block, all lost."""
    columns = [(name, "f8") for name in COLUMNS]
    table = np.zeros(count, [*columns, ("subband_dbfs", "f4", (subbands,)), ("flags", "u4")])
    for name in (*COLUMNS, "subband_dbfs"):
        table[name] = np.nan
    table["flags"] = Flag.LOST
    return table


def read_blocks(
    fetch: Callable[[int], Array | None],
    count: int,
    waveform: Waveform,
    subbands: int = 0,
    on_reading: Callable[[int, Reading], None] = lambda *_: None,
) -> Array:
    """Estimate blocks 0 to count - 1 from a cold start. `fetch` gives complex64, or None if lost.

    A block may be fetched twice: one that came before the carrier was found is read again.
    `on_reading` gets each reading with its block's number.
    """
    tracker = _Tracker(fetch, count, reference_for(waveform), subbands, on_reading)
    for index in range(count):
        tracker.advance(index)
    return tracker.table


class _Tracker:
    def __init__(
        self,
        fetch: Callable[[int], Array | None],
        count: int,
        reference: Reference,
        subbands: int,
        on_reading: Callable[[int, Reading], None],
    ) -> None:
        self.table = empty_table(count, subbands)
        self._fetch, self._reference, self._subbands = fetch, reference, subbands
        self._on_reading = on_reading
        self._carrier: Carrier | None = None
        self._last_power = 0.0
        self._missed: list[int] = []  # Since the last reading.
        self._repeating_misses = 0  # Of those, the ones in which something repeated.

    def advance(self, index: int) -> None:
        block, reference = self._conditioned(index), self._reference
        if block is None:
            return
        carrier, misses = self._carrier, len(self._missed)
        if carrier and not misses and (index % _CHECK_CLOCK == 0 or not carrier.drives_clock):
            carrier = with_likelier_clock(block.levelled, reference, carrier)
        outcome = self._read(block, carrier) if carrier else Flag.BELOW_LIMIT
        if carrier and isinstance(outcome, Reading):
            has_dropped = outcome.power < SUDDEN_DROP * self._last_power
            if (has_dropped or misses) and is_ghost(block.levelled, reference, carrier):
                outcome = Flag.BELOW_LIMIT
        at_carrier, repeating = carrier is not None and misses <= _TRUSTED_MISSES, None
        if outcome is Flag.BELOW_LIMIT:
            repeating = repetition(block.levelled, reference)
            is_due = _is_due(misses) or (repeating.share > 0 and _is_due(self._repeating_misses))
            self._repeating_misses += repeating.share > 0
            if is_due:
                near_hz = carrier.offset_hz if carrier else 0.0
                everywhere = carrier is None and misses in _SEARCH_EVERYWHERE
                at_carrier = carrier is not None
                if found := find_carrier(block.levelled, reference, repeating, near_hz, everywhere):
                    outcome = self._read(block, found)
                    carrier = found
                    if isinstance(outcome, Reading):
                        carrier = found._replace(offset_hz=outcome.offset_hz)
                        self._read_missed(carrier)
        self._store(index, block, outcome, repeating, at_carrier)
        if carrier and isinstance(outcome, Reading):
            self._carrier = _followed(carrier, outcome)
            self._last_power, self._missed, self._repeating_misses = outcome.power, [], 0
        else:
            self._missed.append(index)

    def _read(self, block: Conditioned, carrier: Carrier) -> Reading | Flag:
        step_hz = self._reference.waveform.sample_rate_hz / (4 * len(block.samples))
        # A carrier that stays the same reuses its rotations.
        carrier = carrier._replace(offset_hz=round(carrier.offset_hz / step_hz) * step_hz)
        return read_block(block, self._reference, carrier, self._subbands)

    def _conditioned(self, index: int) -> Conditioned | None:
        samples = self._fetch(index)
        if samples is None:
            return None
        if len(samples) < MIN_BLOCK_SYMBOLS * self._reference.symbol:
            self.table["flags"][index] = Flag.CORRUPT
            return None
        block = condition(samples)
        self.table["flags"][index] = block.flags
        return None if block.flags & NO_POWER else block

    def _read_missed(self, carrier: Carrier) -> None:
        """Follow a newly found carrier backwards, for as long as it can be trusted."""
        misses, before = 0, self._carrier
        # If it has moved, the beacon may have been at either carrier, or at a ghost of this one.
        has_moved = before is not None and abs(before.offset_hz - carrier.offset_hz) > _FADING_HZ
        for index in reversed(self._missed):
            if block := self._conditioned(index):
                outcome, misses = self._read(block, carrier), misses + 1
                if isinstance(outcome, Reading):
                    if has_moved and is_ghost(block.levelled, self._reference, carrier):
                        return
                    carrier, misses = _followed(carrier, outcome), 0
                elif misses > _TRUSTED_MISSES:
                    return
                self._store(index, block, outcome, None, at_carrier=True)

    def _store(
        self,
        index: int,
        block: Conditioned,
        outcome: Reading | Flag,
        repeating: Repetition | None,
        at_carrier: bool,
    ) -> None:
        row = self.table[index]
        row["limit_dbfs"] = np.nan
        if isinstance(outcome, Reading):
            row["power_dbfs"], row["noise_dbfs"] = _db(outcome.power), _db(outcome.noise)
            row["snr_db"] = row["power_dbfs"] - row["noise_dbfs"]
            row["std_error_db"] = 10 / math.log(10) * outcome.relative_error
            row["offset_hz"], row["flags"] = outcome.offset_hz, outcome.flags
            row["subband_dbfs"] = 10 * np.log10(outcome.subbands)
            self._on_reading(index, outcome)
            return
        noise = noise_under_pilots(block, self._reference)
        row["noise_dbfs"], row["flags"] = _db(noise), block.flags | outcome
        if outcome is Flag.BELOW_LIMIT:
            repeating = repeating or repetition(block.levelled, self._reference)
            row["limit_dbfs"] = _db(upper_limit(block, noise, repeating, at_carrier))


def _is_due(misses: int) -> bool:
    """The first two misses are searched; then one in 2, 4, 8 and so on, and at least one in 32."""
    return misses & (misses + 1) == 0 or misses % (_TRUSTED_MISSES + 1) == _TRUSTED_MISSES


def _followed(carrier: Carrier, reading: Reading) -> Carrier:
    """Move a carrier toward a reading's, slowly enough to stay in the middle of fading paths."""
    change_hz = reading.offset_hz - carrier.offset_hz
    gain = 0.3 if abs(change_hz) < _FADING_HZ else 1.0
    return carrier._replace(offset_hz=carrier.offset_hz + gain * change_hz)


def _db(power: float) -> float:
    return 10 * math.log10(max(power, 1e-30))
