"""Measures the known cells in a block whose timing is unknown.

The strongest is located by its synchronisation signals. The others keep their timing relative to
it, so they are measured even where they are too weak to be located.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from radiosurvey.processing.measures.lte.air import sync
from radiosurvey.processing.measures.lte.air.cell import Cell, Reading
from radiosurvey.processing.measures.lte.air.conditioning import SHORTEST_S, Block
from radiosurvey.processing.measures.lte.air.group import Group, Port, grouped
from radiosurvey.processing.measures.lte.air.sequences import FRAME, RATE_HZ, SLOT

_QUICK_LOOK = FRAME + 768  # In samples. It is enough to locate a cell above the noise.
_QUICK_SINR, _QUICK_PEAK, _PEAK = 0.5, 20.0, 10.0
_LOCATABLE_SINR = 0.05
_JUMP_SIGMAS, _JUMP_PAIRS = 7.0, 6


@dataclass(frozen=True)
class Followed:
    """The known cells in one block."""

    block: Block  # Or its longer part, if samples were lost within it
    cells: list[Cell]  # Their new state
    groups: list[Group]  # Empty if none was heard, for then the timing is unknown
    readings: dict[int, Reading]  # By PCI, for the cells in the groups

    def port_of(self, pci: int) -> Port:
        """Return the clearest port of a cell that has a reading."""
        return next(group for group in self.groups if pci in group.readings).clearest_port(pci)

    @property
    def heard(self) -> list[Cell]:
        """The cells that were heard, strongest first."""
        return [cell for cell in self.cells if not cell.missed]


def measure(block: Block, cells: list[Cell]) -> Followed:
    """Measure cells at the timings that they state."""
    groups = [Group(block, members) for members in grouped(cells)]
    readings = {pci: reading for group in groups for pci, reading in group.readings.items()}
    updated = [cell for group in groups for cell in group.cells]
    return Followed(block, sorted(updated, key=_rank), groups, readings)


def follow(block: Block, cells: list[Cell], whole: bool = True) -> Followed:
    """Locate and measure cells, given their state in another block."""
    cells = sorted(cells, key=_rank)
    for anchor in cells:
        quick = anchor is cells[0] and anchor.sinr > _QUICK_SINR and not anchor.missed
        looks = [(_QUICK_LOOK, _QUICK_PEAK)] if quick else []
        for length, least in [*looks, (len(block.samples), _PEAK)]:
            start, peak = sync.locate(block.samples[:length], anchor)
            if peak < least:
                continue
            placed = [_placed(block, cell, anchor, start) for cell in cells]
            followed = measure(block, placed)
            if not followed.readings[anchor.pci].heard:
                continue
            if whole and (part := before_or_after_jump(followed, anchor.pci)) is not None:
                return follow(part, cells, whole=False)
            return _retuned(_with_strays(followed, placed), anchor)
    return Followed(block, [replace(cell, missed=cell.missed + 1) for cell in cells], [], {})


def _rank(cell: Cell) -> tuple[int, float]:
    return cell.missed, -cell.power


def _placed(block: Block, cell: Cell, anchor: Cell, start: float) -> Cell:
    """The cell in a block where a frame of the anchor begins at `start`."""
    middle, frame = len(block.samples) / 2, FRAME * (1 + anchor.clock)
    start = middle + math.remainder(start - middle, frame)
    return replace(cell, start=start + math.remainder(cell.start - anchor.start, frame))


def _with_strays(followed: Followed, placed: list[Cell]) -> Followed:
    """Locate by itself each cell that has just gone missing, in case its timing has moved."""
    block, cells = followed.block, list(placed)
    for n, cell in enumerate(placed):
        if followed.readings[cell.pci].heard or cell.missed > 1 or cell.sinr < _LOCATABLE_SINR:
            continue
        start, peak = sync.locate(block.samples, cell)
        stray = _placed(block, cell, cell, start)
        moved = peak >= _PEAK and abs(math.remainder(stray.start - cell.start, FRAME)) > 3
        if moved and Group(block, [stray]).readings[cell.pci].heard:
            cells[n] = stray
    return followed if cells == placed else measure(block, cells)


def _retuned(followed: Followed, anchor: Cell) -> Followed:
    """Let the cells that were not heard follow the receiver's drift, as the anchor shows it."""
    drift_hz = next(c.offset_hz for c in followed.cells if c.pci == anchor.pci) - anchor.offset_hz
    cells = [
        replace(cell, offset_hz=cell.offset_hz + drift_hz) if cell.missed else cell
        for cell in followed.cells
    ]
    return replace(followed, cells=cells)


def before_or_after_jump(followed: Followed, pci: int) -> Block | None:
    """Return the longer part of a block in which samples were lost, or None if none were.

    A cell's reference signals then end, or begin, from one slot to the next. A fade takes longer.
    """
    group = next(group for group in followed.groups if pci in group.readings)
    port = group.clearest_port(pci)
    slot, comb = np.nonzero((port.rows[:, 1:] & port.rows[:, :-1]).T)
    coherence = port.coherence[comb, slot]
    if len(slot) < 3 * _JUMP_PAIRS:
        return None
    before = np.arange(_JUMP_PAIRS, len(slot) - _JUMP_PAIRS + 1)
    sums = coherence.cumsum()
    early, late = sums[before - 1] / before, (sums[-1] - sums[before - 1]) / (len(slot) - before)
    sigmas = np.abs(early - late) * np.sqrt(24 * before * (len(slot) - before) / len(slot))
    best = int(sigmas.argmax())
    split = int(before[best])
    low, high = sorted((early[best], late[best]))
    near = coherence[split - _JUMP_PAIRS : split + _JUMP_PAIRS].reshape(2, -1).mean(axis=1)
    if sigmas[best] < _JUMP_SIGMAS or low > 0.2 * high or near.max() < 0.75 * high:
        return None
    cell, length = group.grid.cell, len(followed.block.samples)
    around = group.grid.slots[slot[split - 1 : split + 1]]
    first, last = cell.start + SLOT * (1 + cell.clock) * around
    start, stop = (0, int(first)) if first > length - last else (int(last) + 2 * SLOT, length)
    return followed.block.part(start, stop) if stop - start >= SHORTEST_S * RATE_HZ else None
