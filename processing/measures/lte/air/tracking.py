"""Reads a run of blocks on one carrier, carrying its cells from each block to the next.

Following a cell is cheap, and searching is not. So a search is made at the start, after a sudden
change, and otherwise ever more rarely, down to once in `search_every` blocks.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import replace

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.measures.lte.air.broadcast import Mib, read_mibs
from radiosurvey.processing.measures.lte.air.cell import Cell, Reading
from radiosurvey.processing.measures.lte.air.conditioning import (
    Block,
    check_tuning,
    condition,
    pieces_of,
)
from radiosurvey.processing.measures.lte.air.following import (
    Followed,
    before_or_after_jump,
    follow,
    measure,
)
from radiosurvey.processing.measures.lte.air.limits import sync_level, unheard_limit
from radiosurvey.processing.measures.lte.air.oscillator import fit_carrier, fit_clock
from radiosurvey.processing.measures.lte.air.search import find_cells
from radiosurvey.processing.measures.lte.air.table import Outcome, Readings, joined, tabulate
from radiosurvey.processing.sets.flags import Flag

SEARCH_EVERY = 16
_WIDE_EVERY = 16  # While cells are heard, one search in so many tries every carrier offset.
_RECHECK_EVERY = 4  # And one in so many checks the carrier, once the MIBs have vouched for it.
_FORGET = 32  # After so many blocks unheard, a cell's timing is not trusted. A search must find it.
_LOOK_BACK = 16  # A cell found late is followed backwards until it is missed so many times.
_SUDDEN_RISE = 3.0  # Of the loudest symbol, relative to the strongest cell
_SUDDEN_LOSS_SINR = 1.0
_ODD_PHASE = 0.5  # In radians
_CLEARLY_BETTER = 12.0  # In units of the noise
_CLOCK_EVIDENCE = 100.0


class CellTracker:
    """Finds and follows the cells of one carrier, a block at a time.

    The carrier's nominal frequency is `carrier_offset_hz` above the tuned one. Blocks may have any
    gaps between them. InputError is raised if the samples cannot hold the carrier.
    """

    def __init__(
        self,
        sample_rate_hz: float,
        carrier_offset_hz: float = 0.0,
        search_every: int = SEARCH_EVERY,
    ) -> None:
        check_tuning(sample_rate_hz, carrier_offset_hz)
        if search_every < 1:
            raise InputError(f"search_every must be 1 or more, not {search_every}.")
        self._rate_hz, self._offset_hz = sample_rate_hz, carrier_offset_hz
        self._search_every = search_every
        self._followed: list[Cell] = []
        self._seen: dict[int, Cell] = {}
        self._mibs: dict[int, Mib] = {}
        self._found: set[int] = set()  # By the searches in the last block
        self._blocks = self._searches = self._wait = self._pause = 0
        self._usual_level = math.inf

    def read(self, samples: Array | None) -> Readings:
        """Read the next block: complex with full scale 1, or None if it was lost.

        There is a row for each cell that is being followed: those heard in the last 32 blocks.
        """
        outcome = self._read(samples, may_search=True)
        self._blocks += 1
        return tabulate([outcome], self._blocks - 1, self._followed, self._mibs)

    def _read(self, samples: Array | None, may_search: bool) -> Outcome:
        self._found = set()
        if samples is None:
            return Outcome(Flag.LOST)
        outcomes = []
        for piece in pieces_of(samples, self._rate_hz):
            block = condition(piece, self._rate_hz, self._offset_hz)
            outcomes.append(self._step(block, may_search) if block else Outcome(Flag.CORRUPT))
        return joined(outcomes)

    def _step(self, whole: Block, may_search: bool) -> Outcome:
        followed = _with_combs_in_phase(follow(whole, self._followed))
        level = sync_level(followed.block, followed.heard)
        searched = may_search and self._search_is_due(followed, level)
        if searched:
            followed = self._refined(_with_combs_in_phase(self._search(followed)))
            level = sync_level(followed.block, followed.heard)
            self._usual_level = _relative(level, followed)
        self._followed = [cell for cell in followed.cells if cell.missed <= _FORGET]

        block, readings = followed.block, dict(followed.readings)
        flags = Flag(0) if block is whole else Flag.TIMING_JUMP
        for cell in followed.cells:
            if cell.pci not in readings:  # With no timing to go by, it was searched for.
                limit = unheard_limit(block, level, searched=True)
                readings[cell.pci] = Reading(Flag.BELOW_LIMIT, limit=limit)
        if flags:
            readings = {pci: replace(r, flags=r.flags | flags) for pci, r in readings.items()}
        return Outcome(flags, unheard_limit(block, level, searched), searched, readings)

    def _search_is_due(self, followed: Followed, level: float) -> bool:
        self._wait -= 1
        lost = any(cell.missed == 1 and cell.sinr > _SUDDEN_LOSS_SINR for cell in followed.cells)
        risen = _relative(level, followed) > _SUDDEN_RISE * self._usual_level
        return self._wait <= 0 or lost or risen

    def _search(self, followed: Followed) -> Followed:
        if self._searches % _RECHECK_EVERY == 1 or self._seen.keys() - self._mibs.keys():
            followed = _on_true_carrier(followed)
        block, heard = followed.block, followed.heard
        self._searches += 1
        found = find_cells(block, heard, wide=not heard or self._searches % _WIDE_EVERY == 0)
        pcis = {cell.pci for cell in found}
        self._pause = 1 if pcis - self._seen.keys() else max(1, 2 * self._pause)
        self._wait = self._pause = min(self._pause, self._search_every)
        self._found |= pcis
        self._seen.update((cell.pci, cell) for cell in found)
        if not found:
            return followed
        # The others' timing means something only if it was placed by a cell in this block.
        others = [cell for cell in followed.cells if heard and cell.pci not in pcis]
        followed = measure(block, found + [replace(c, missed=max(c.missed - 1, 0)) for c in others])
        if not heard and (part := before_or_after_jump(followed, found[0].pci)) is not None:
            return follow(part, found, whole=False)
        return followed

    def _refined(self, followed: Followed) -> Followed:
        """Try the MIBs that are still missing, and measure the clock again."""
        block, clocks = followed.block, {}
        for group in followed.groups:
            self._mibs.update(read_mibs(block, group, group.readings.keys() - self._mibs.keys()))
            lead = group.cells[0]
            if group.readings[lead.pci].evidence > _CLOCK_EVIDENCE:
                clock = (lead.clock + fit_clock(block, lead, 2)[0].clock) / 2
                clocks.update(dict.fromkeys(group.readings, clock))
        cells = [replace(cell, clock=clocks.get(cell.pci, cell.clock)) for cell in followed.cells]
        return replace(followed, cells=cells)


def read_blocks(
    fetch: Callable[[int], Array | None],
    count: int,
    sample_rate_hz: float,
    carrier_offset_hz: float = 0.0,
    search_every: int = SEARCH_EVERY,
) -> Readings:
    """Read blocks 0 to count - 1 from a cold start, with a row for every cell in every block.

    `fetch` gives complex samples with full scale 1, or None if the block was lost. A block may be
    fetched again, to measure a cell that was found later. The other arguments are `CellTracker`'s.
    """
    tracker = CellTracker(sample_rate_hz, carrier_offset_hz, search_every)
    outcomes: list[Outcome] = []
    for index in range(count):
        outcomes.append(tracker._read(fetch(index), may_search=True))
        if tracker._found:
            _look_back(copy.copy(tracker), fetch, outcomes)
    return tabulate(outcomes, 0, list(tracker._seen.values()), tracker._mibs)


def _look_back(
    tracker: CellTracker, fetch: Callable[[int], Array | None], outcomes: list[Outcome]
) -> None:
    """Read earlier blocks again, for as long as a newly found cell may be heard in them."""
    misses = dict.fromkeys(tracker._found, 0)
    for index in range(len(outcomes) - 2, -1, -1):
        old = outcomes[index]
        misses = {
            pci: count
            for pci, count in misses.items()
            if count < _LOOK_BACK and not old.reading_of(pci).heard
        }
        if not misses:
            return
        new = tracker._read(fetch(index), may_search=False)
        # A cell that was heard may now be measured better, with the new one cancelled.
        better = {pci: r for pci, r in new.readings.items() if r.heard or pci in misses}
        outcomes[index] = replace(old, readings=old.readings | better)
        misses = {pci: 0 if new.reading_of(pci).heard else n + 1 for pci, n in misses.items()}


def _with_combs_in_phase(followed: Followed) -> Followed:
    """Check the carrier if the strongest cell's reference signals hint that it is wrong."""
    for lead in followed.heard[:1]:
        if abs(followed.port_of(lead.pci).channel.comb_phase) > _ODD_PHASE:
            return _on_true_carrier(followed)
    return followed


def _on_true_carrier(followed: Followed) -> Followed:
    """Move the cells, if they are being followed a multiple of 2 kHz off their carrier."""
    for lead in followed.heard[:1]:
        best, gain = fit_carrier(followed.block, lead, 2)
        if abs(error_hz := best.offset_hz - lead.offset_hz) > 1000 and gain > _CLEARLY_BETTER:
            cells = [replace(cell, offset_hz=cell.offset_hz + error_hz) for cell in followed.cells]
            return measure(followed.block, cells)
    return followed


def _relative(level: float, followed: Followed) -> float:
    """The loudest symbol over the strongest cell. With no cell, it is the level itself."""
    heard = followed.heard
    return level / heard[0].power if heard else level
