"""Estimates the receiver's carrier and clock errors from a cell's reference signals."""

import math
from dataclasses import replace

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air.cell import Cell
from radiosurvey.processing.measures.lte.air.conditioning import Block
from radiosurvey.processing.measures.lte.air.grid import Grid, reference_grid
from radiosurvey.processing.measures.lte.air.numerics import TINY, phasors
from radiosurvey.processing.measures.lte.air.paths import (
    SLOT_RATE_HZ,
    Paths,
    delay_doppler,
    find_paths,
    unjammed,
)
from radiosurvey.processing.measures.lte.air.sequences import (
    BODY,
    RATE_HZ,
    SLOTS,
    comb_subcarriers,
    reference_signals,
    reference_symbols,
)
from radiosurvey.processing.measures.lte.air.subframes import pattern_to_search

MAX_CLOCK = 130e-6
_SPREAD_DRIFT = 1.0  # In samples: how far the paths of a fading channel seem to drift by chance


def _clearer_port(grid: Grid) -> tuple[Paths, Array, int]:
    """The paths, responses (zero where jammed) and shift of port 0 or 1 of the grid's cell."""
    cell, in_frame = grid.cell, grid.slots % SLOTS
    sent = reference_signals(cell.pci, cell.extended, reference_symbols(cell.extended))
    pattern = pattern_to_search(cell.tdd, cell.presence)[:, in_frame]
    ports = []
    for shift in (cell.pci % 6, (cell.pci + 3) % 6):
        responses = grid.combs(shift) * sent.take(in_frame, axis=1).conj()
        rows, columns = unjammed(responses, pattern)
        responses *= rows[:, :, None] & columns[:, None, :]
        ports.append((find_paths(responses, shift, grid.times_s), responses, shift))
    return max(ports, key=lambda port: port[0].energy / port[0].total)


def fit_carrier(block: Block, cell: Cell, reach: int) -> tuple[Cell, float]:
    """Return the cell with the offset and timing at which its strongest path is strongest.

    Reference signals come once a slot, so offsets 2 kHz apart look much alike. `reach` of them are
    tried each way. Also returns the energy gained over the middle one, in units of the noise.
    """
    trials = []
    for offset_hz in cell.offset_hz + SLOT_RATE_HZ * np.arange(-reach, reach + 1):
        grid = reference_grid(block, replace(cell, offset_hz=offset_hz))
        paths = _clearer_port(grid)[0]
        trials.append((paths.energy, float(offset_hz) + paths.doppler_hz, paths.delay, paths.total))
    # Not energy over total: a wrong offset also lowers the total, by leaking to other subcarriers.
    energy, offset_hz, delay, total = max(trials)
    gain = (energy - trials[reach][0]) / total
    return replace(cell, offset_hz=offset_hz, start=cell.start + delay), gain


def fit_clock(block: Block, cell: Cell, steps: int) -> tuple[Cell, float]:
    """Return the cell with the clock error that makes its paths sharpest, and the standard error.

    It tries drifts of up to `steps` samples over the block, each way from the cell's own clock.
    """
    cell = cell.started_near(len(block.samples) / 2)
    grid = reference_grid(block, cell)
    _, responses, shift = _clearer_port(grid)
    responses /= np.float32(math.sqrt(float(np.vdot(responses, responses).real) + TINY))
    span = float(np.ptp(grid.times_s)) * RATE_HZ
    from_middle = (grid.times_s - grid.times_s.mean()) * RATE_HZ / span
    ramp = from_middle[:, :, None] * comb_subcarriers(shift)[:, None, :] / BODY
    drifts = range(-steps, steps + 1)
    maps = [delay_doppler(responses * phasors(d * ramp), shift, grid.times_s)[0] for d in drifts]
    sharpness = np.log([float((energy * energy * energy).sum()) + TINY for energy in maps])
    best = min(max(int(sharpness.argmax()), 1), len(drifts) - 2)
    before, at, after = sharpness[best - 1 : best + 2]
    vertex = (after - before) / 2 / max(2 * at - before - after, 1e-9)
    drift = drifts[best] + min(max(vertex, -1), 1)
    clock = min(max(cell.clock + drift / span, -MAX_CLOCK), MAX_CLOCK)

    # The Cramér-Rao bound for the strongest path, and a share for what lies at other shifts.
    bound = 1 / (2 * math.pi * float(ramp.std()) * math.sqrt(2 * float(maps[best].max()) + TINY))
    by_doppler = np.maximum(maps[best].sum(axis=1) - 2 * maps[best].shape[1], 0)
    still = float(np.sort(by_doppler)[-4:].sum()) / (float(by_doppler.sum()) + TINY)
    error = math.hypot(bound, _SPREAD_DRIFT * (1 - still), 0.1) / span
    return replace(cell, clock=float(clock)), error
