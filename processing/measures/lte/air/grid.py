"""OFDM demodulation at a cell's timing, carrier and clock."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air.cell import Cell
from radiosurvey.processing.measures.lte.air.conditioning import Block
from radiosurvey.processing.measures.lte.air.numerics import phasors, windows_of
from radiosurvey.processing.measures.lte.air.sequences import (
    BODY,
    RATE_HZ,
    SLOT,
    SUBCARRIERS,
    body_starts,
    reference_symbols,
)

_LEAST_GAIN = 0.2


@dataclass(frozen=True)
class Grid:
    """The symbols that hold the reference signals of ports 0 and 1, in each whole slot."""

    cell: Cell  # Whose timing, carrier and clock were used
    slots: Array  # Counted from its `start`
    values: Array  # (2, slots, 72). A subcarrier of amplitude 1 gives 1.
    times_s: Array  # (2, slots), from the start of the first slot
    clipped: Array  # (2, slots): the share of the radio's values that clipped

    def combs(self, shift: int) -> Array:
        """Return a copy of the values on one port's two combs: (2, slots, 12)."""
        return np.array([self.values[0, :, shift::6], self.values[1, :, (shift + 3) % 6 :: 6]])


def clean_delays(extended: bool) -> tuple[int, int]:
    """Return the earliest and the latest delay, in samples, that the cyclic prefix absorbs."""
    return (-14, 18) if extended else (-4, 5)


def reference_grid(block: Block, cell: Cell) -> Grid:
    """Demodulate the symbols that hold a cell's reference signals."""
    slot = SLOT * (1 + cell.clock)
    slots = np.arange(
        math.ceil(-cell.start / slot), math.floor((len(block.samples) - 1 - cell.start) / slot)
    )
    symbols = reference_symbols(cell.extended)
    values, clipped = demodulate(block, cell, slots, symbols)
    times = body_starts(cell.extended)[list(symbols), None] + SLOT * (slots - slots[0])
    return Grid(cell, slots, values, times / RATE_HZ, clipped)


def demodulate(
    block: Block, cell: Cell, slots: Array, symbols: tuple[int, ...]
) -> tuple[Array, Array]:
    """Return some symbols of some slots, (symbols, slots, 72), and the share of each that clipped.

    Clipping scales every signal in a symbol by the share of values that did not clip
    (Bussgang's theorem). That is undone here.
    """
    nominal = body_starts(cell.extended)[list(symbols), None] + SLOT * slots
    starts = cell.start + nominal * (1 + cell.clock)
    values = spectra(block.samples, starts, cell.offset_hz, -clean_delays(cell.extended)[0])
    if not len(block.clipped):
        return values, np.zeros(starts.shape)
    clipped = block.clipped_share(starts)
    values *= (1 / np.maximum(1 - clipped, _LEAST_GAIN)).astype(np.float32)[..., None]
    return values, clipped


def spectra(samples: Array, starts: Array, offset_hz: float, lead: int) -> Array:
    """Return the 72 subcarriers of the symbols whose bodies start at fractional `starts`.

    Each FFT begins `lead` samples early, within the prefix. The result is (*starts.shape, 72).
    """
    first = np.rint(starts - lead).astype(int)
    cycles = -offset_hz / RATE_HZ
    windows = windows_of(samples, BODY)[first]
    windows *= phasors(cycles * np.arange(BODY)) / np.float32(BODY)
    values: Array = fft.fft(windows, overwrite_x=True).take(SUBCARRIERS % BODY, axis=-1)
    late = ((starts - first) / BODY).astype(np.float32)[..., None]
    carrier = (cycles * first % 1).astype(np.float32)[..., None]
    values *= phasors(late * SUBCARRIERS.astype(np.float32) + carrier)
    return values
