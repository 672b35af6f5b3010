"""Reads a run of blocks, carrying the carrier from one to the next.

Every timing is tried in every block. Trying every carrier costs as much as 25 blocks, so it is
done at the start, when the beacon is lost, and ever more rarely while it stays away.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import fft

from radiosurvey.acquisition.beacon.settings import MIN_BLOCK_SYMBOLS, Waveform
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.block import Reading, read_block
from radiosurvey.processing.measures.beacon.power.conditioning import Conditioned, condition
from radiosurvey.processing.measures.beacon.power.reference import (
    Reference,
    power_of,
    reference_for,
)
from radiosurvey.processing.measures.beacon.power.search import (
    carrier_candidates,
    find_timing,
    remove_carrier,
    repeats,
    repeats_limit,
)
from radiosurvey.processing.sets.flags import NO_POWER, Flag

_ACQUISITION = 44.0  # A search over carriers looks a thousand times more, so it needs more.
_CERTAIN = 300.0
_MAX_SKIPPED = 31
_SUDDEN_DROP = 0.15  # The prefix makes ghosts of the beacon, 12 dB down, at other carriers.
# The beacon energy, in units of the noise, that is found at least 99 times in 100.
_LIMIT_ENERGY = 125.0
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
    fetch: Callable[[int], Array | None], count: int, waveform: Waveform, subbands: int = 0
) -> Array:
    """Estimate blocks 0 to count - 1 from a cold start. `fetch` gives complex64, or None if lost.

    A block may be fetched twice: one that came before the carrier was found is read again.
    """
    tracker = _Tracker(fetch, count, reference_for(waveform), subbands)
    for index in range(count):
        tracker.advance(index)
    return tracker.table


def search_block(block: Conditioned, reference: Reference, subbands: int) -> Reading | Flag:
    """Read a block with no knowledge of the carrier."""

    def score(offset_hz: float) -> float:
        return find_timing(remove_carrier(block.samples, reference, offset_hz), reference).score

    for quick in (True, False) if repeats(block.samples, reference) else (False,):
        candidates = carrier_candidates(block.samples, reference, quick)
        best, offset_hz = max((score(hz), hz) for hz in candidates)
        if best >= (_CERTAIN if quick else _ACQUISITION):
            return read_block(block, reference, offset_hz, subbands, reach=0)
    return Flag.BELOW_LIMIT


class _Tracker:
    def __init__(
        self, fetch: Callable[[int], Array | None], count: int, reference: Reference, subbands: int
    ) -> None:
        self.table = empty_table(count, subbands)
        self._fetch, self._reference, self._subbands = fetch, reference, subbands
        self._last: Reading | None = None
        self._missed: list[int] = []  # Since the last reading.
        self._to_skip = self._skip_length = 0

    def advance(self, index: int) -> None:
        block = self._conditioned(index)
        if block is None:
            return
        outcome: Reading | Flag = Flag.BELOW_LIMIT
        if self._last:
            outcome = read_block(block, self._reference, self._last.offset_hz, self._subbands)
        searched = self._should_search(block, outcome)
        if searched:
            found = search_block(block, self._reference, self._subbands)
            if isinstance(found, Reading):
                if not isinstance(outcome, Reading) or found.power > 1.5 * outcome.power:
                    outcome = found
                    self._read_missed(found.offset_hz)
            elif outcome is Flag.BELOW_LIMIT:
                outcome = found
        tracked = self._last is not None and len(self._missed) <= _MAX_SKIPPED
        self._store(index, block, outcome, searched or tracked)
        if isinstance(outcome, Reading):
            self._last, self._missed, self._to_skip, self._skip_length = outcome, [], 0, 0
        else:
            self._missed.append(index)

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

    def _should_search(self, block: Conditioned, outcome: Reading | Flag) -> bool:
        if isinstance(outcome, Reading):
            return self._last is not None and outcome.power < _SUDDEN_DROP * self._last.power
        if self._to_skip and not repeats(block.samples, self._reference):
            self._to_skip -= 1
            return False
        # The first three misses are all searched; then one in 2, 4, 8 and so on.
        if len(self._missed) >= 2:
            self._to_skip = self._skip_length = min(2 * self._skip_length + 1, _MAX_SKIPPED)
        return True

    def _read_missed(self, offset_hz: float) -> None:
        """Follow a newly found carrier backwards, for as long as it can be trusted."""
        misses = 0
        for index in reversed(self._missed):
            if block := self._conditioned(index):
                outcome = read_block(block, self._reference, offset_hz, self._subbands)
                self._store(index, block, outcome, carrier_covered=True)
                misses += 1
                if isinstance(outcome, Reading):
                    offset_hz, misses = outcome.offset_hz, 0
                elif misses > _MAX_SKIPPED:
                    return

    def _store(
        self, index: int, block: Conditioned, outcome: Reading | Flag, carrier_covered: bool
    ) -> None:
        row = self.table[index]
        if isinstance(outcome, Reading):
            row["power_dbfs"], row["noise_dbfs"] = _db(outcome.power), _db(outcome.noise)
            row["snr_db"] = row["power_dbfs"] - row["noise_dbfs"]
            row["std_error_db"] = 10 / math.log(10) * outcome.relative_error
            row["offset_hz"], row["limit_dbfs"] = outcome.offset_hz, np.nan
            row["subband_dbfs"] = 10 * np.log10(outcome.subbands)
            row["flags"] = outcome.flags
            return
        noise, kept = _noise_under_pilots(block, self._reference)
        row["noise_dbfs"], row["flags"] = _db(noise), block.flags | outcome
        if outcome is Flag.BELOW_LIMIT:
            limit = _LIMIT_ENERGY * noise / len(block.samples)
            if not carrier_covered:  # Only the test that needs no carrier has spoken.
                limit = max(limit, repeats_limit(block.samples, self._reference) / kept)
            row["limit_dbfs"] = _db(limit / kept)


def _noise_under_pilots(block: Conditioned, reference: Reference) -> tuple[float, float]:
    """The noise power, scaled to the whole band, and the share of samples not blanked."""
    size, kept = reference.fft_size, 1 - len(block.blanked) / len(block.samples)
    rows = block.samples[: len(block.samples) // size * size].reshape(-1, size)
    density = power_of(fft.fft(rows)).mean(axis=0)[reference.subcarriers].mean()
    return float(density) / size / kept, kept


def _db(power: float) -> float:
    return 10 * math.log10(max(power, 1e-30))
