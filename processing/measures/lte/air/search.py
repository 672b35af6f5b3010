"""Searches a block for cells that are not known yet.

Synchronisation signals and a trial of every PCI's reference signals only propose cells. A strong
cell makes false proposals, so each must be confirmed by its own reference signals, with those of
the known cells cancelled.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air import sync
from radiosurvey.processing.measures.lte.air.cell import Cell
from radiosurvey.processing.measures.lte.air.conditioning import Block
from radiosurvey.processing.measures.lte.air.group import Group, grouped
from radiosurvey.processing.measures.lte.air.numerics import (
    TINY,
    median,
    phasors,
    power_of,
    row_products,
)
from radiosurvey.processing.measures.lte.air.oscillator import MAX_CLOCK, fit_carrier, fit_clock
from radiosurvey.processing.measures.lte.air.paths import SLOT_RATE_HZ
from radiosurvey.processing.measures.lte.air.sequences import (
    BODY,
    PCIS,
    SLOTS,
    all_reference_signals,
    comb_subcarriers,
)

MAX_OFFSET_HZ = 150e3
_CONFIRMED = 32.0  # The evidence that a new cell needs in white noise
_MAX_CELLS = 16
_WIDE_PEAKS, _NARROW_PEAKS, _TRIALS = 24, 2, 3
_LIKELY_SSS = 11.0  # Noise gives one score like it in a search over all offsets.
_FOLD_DRIFT = 2.4  # In samples over the block, between the clocks that the PSS is folded with
_ALIASES, _CLOCK_STEPS = 4, 5  # How far the PSS and SSS may be wrong: 9 kHz, and 5 samples
_NEAR_DELAYS = np.arange(-7.5, 11, 1.5)
_NEAR_DOPPLER_HZ = 300.0
_LIKELY_PCI = 25.0  # Noise seldom gives one of the 504 PCIs this score.


def find_cells(block: Block, known: list[Cell], wide: bool) -> list[Cell]:
    """Return the further cells in a block, given those heard in it.

    The search is at their carrier, and with `wide` also over 150 kHz each way and all clock errors.
    """
    cells, spent = list(known), set[tuple[int, ...]]()
    while len(cells) < _MAX_CELLS:
        for candidate in _proposals(block, cells, wide, spent):
            if (cell := _confirmed(block, candidate, cells)) is not None:
                cells.append(cell)
                break
        else:
            break
    return cells[len(known) :]


def _proposals(
    block: Block, cells: list[Cell], wide: bool, spent: set[tuple[int, ...]]
) -> Iterator[Cell]:
    """Candidates, the cheapest first. `spent` remembers the groups that had no more to give."""
    pcis = {cell.pci for cell in cells}
    samples = sync.without_sync(block.samples, cells)
    carriers: list[Cell] = []
    for cell in cells:
        if all(abs(cell.offset_hz - other.offset_hz) > SLOT_RATE_HZ / 2 for other in carriers):
            carriers.append(cell)
            offsets_hz, clocks = np.array([cell.offset_hz]), np.array([cell.clock])
            peaks = sync.primary_peaks(samples, offsets_hz, clocks, _NARROW_PEAKS)
            for candidate in _identified(samples, peaks, pcis):
                yield replace(candidate, offset_hz=cell.offset_hz)
    for members in grouped(cells):
        if (key := tuple(cell.pci for cell in members)) not in spent:
            yield from _at_same_timing(Group(block, members), pcis)
            spent.add(key)
    if wide:
        offsets_hz = np.arange(-MAX_OFFSET_HZ, MAX_OFFSET_HZ + 1, sync.OFFSET_STEP_HZ)
        steps = math.floor(MAX_CLOCK * len(samples) / _FOLD_DRIFT)
        clocks = np.arange(-steps, steps + 1) * _FOLD_DRIFT / len(samples)
        peaks = sync.primary_peaks(samples, offsets_hz, clocks, 1)[:_WIDE_PEAKS]
        for candidate in _identified(samples, peaks, pcis):
            yield fit_clock(block, fit_carrier(block, candidate, _ALIASES)[0], _CLOCK_STEPS)[0]


def _identified(samples: Array, peaks: list[sync.Peak], pcis: set[int]) -> list[Cell]:
    scored = filter(None, (sync.identify(samples, peak) for peak in peaks))
    best_first = sorted(scored, key=lambda pair: -pair[0])
    new = [cell for score, cell in best_first if score > _LIKELY_SSS and cell.pci not in pcis]
    return new[:_TRIALS]


def _at_same_timing(group: Group, pcis: set[int]) -> Iterator[Cell]:
    """Try every PCI's reference signals on what a group's cells leave.

    Sectors of one mast, and all the cells of a TDD network, hide each other's PSS and SSS.
    """
    lead, grid = group.cells[0], group.grid
    rows = group.ports[lead.pci, 0].rows
    steps = math.ceil(_NEAR_DOPPLER_HZ * 1.3 * len(grid.slots) / SLOT_RATE_HZ)
    doppler_hz = np.linspace(-_NEAR_DOPPLER_HZ, _NEAR_DOPPLER_HZ, 2 * steps + 1)
    # The four symbols of each millisecond are summed first, which costs 1 dB at the widest shift.
    pairs = len(grid.slots) // 2
    along = phasors(-doppler_hz[:, None] * grid.times_s[0, : 2 * pairs : 2])
    in_frame = (grid.slots[0] + np.arange(SLOTS)) % SLOTS
    by_slot = all_reference_signals(lead.extended).conj()[:, :, in_frame]
    sent = by_slot.reshape(PCIS, 2, SLOTS // 2, 24).transpose(2, 0, 1, 3).reshape(-1, PCIS, 48)
    energy = np.zeros((6, len(doppler_hz), PCIS // 6, len(_NEAR_DELAYS)), np.float32)
    for shift, rest in group.cancel_all().items():
        power = row_products(rest, rest)
        gains = rows / np.maximum(power, median(power[rows]) + TINY)  # Loud symbols count for less.
        rest = rest * gains[:, :, None]
        rest /= np.float32(math.sqrt(float(np.vdot(rest, rest).real) + TINY))
        across = phasors(comb_subcarriers(shift)[:, None, :, None] * _NEAR_DELAYS / BODY)
        by_comb = (rest[:, : 2 * pairs, :, None] * across).reshape(2, pairs, 24, -1)
        weights = by_comb.transpose(1, 0, 2, 3).reshape(pairs, 48, -1)
        for first in (shift, (shift + 3) % 6):  # The PCIs that have port 0, or 1, on these combs
            taps = sent[np.arange(pairs) % len(sent), first::6] @ weights
            energy[first] += power_of(along @ taps.reshape(pairs, -1)).reshape(energy.shape[1:])
    scores = np.maximum(energy - 6, 0).sum(axis=1).sum(axis=2).T.ravel()
    least = _LIKELY_PCI + 3 * median(scores)
    scores[list(pcis)] = 0
    for pci in np.argsort(-scores)[:_TRIALS]:
        if scores[pci] > least:
            row, column = divmod(int(energy[pci % 6, :, pci // 6].argmax()), len(_NEAR_DELAYS))
            yield Cell(
                int(pci),
                lead.tdd,
                lead.extended,
                start=grid.cell.start + float(_NEAR_DELAYS[column]),
                offset_hz=grid.cell.offset_hz + float(doppler_hz[row]),
                clock=lead.clock,
            )


def _confirmed(block: Block, candidate: Cell, cells: list[Cell]) -> Cell | None:
    for other in cells:  # The cells of a TDD network share their uplink subframes.
        if candidate.tdd and other.tdd and candidate.slots_after(other)[0] % SLOTS == 0:
            candidate = replace(candidate, presence=np.clip(other.presence, -2, 2))
            break
    members = next(group for group in grouped([*cells, candidate]) if candidate in group)
    group = Group(block, members)
    # Interference that repeats or gathers in places fools the test more often than it allows for.
    needed = _CONFIRMED * group.clearest_port(candidate.pci).channel.irregularity ** (1 / 3)
    if group.readings[candidate.pci].evidence < needed:
        return None
    return group.cells[members.index(candidate)]
