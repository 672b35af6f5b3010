"""The upper limit on the RSRP of any cell that was not heard in a block, whatever its timing."""

import numpy as np
from scipy import fft

from radiosurvey.processing.measures.lte.air.cell import Cell
from radiosurvey.processing.measures.lte.air.conditioning import Block
from radiosurvey.processing.measures.lte.air.numerics import TINY, row_products
from radiosurvey.processing.measures.lte.air.sequences import (
    BODY,
    FRAME,
    HALF_FRAME,
    RATE_HZ,
    SYNC_SUBCARRIERS,
    sync_starts,
)

_CHUNK = 64
_CHUNKS = HALF_FRAME // _CHUNK
_BOOST = 2.0  # Reference signals are often sent 3 dB above the PSS.
_CAUGHT = 0.8  # The least share of a PSS that two chunks hold
_FOUND = 0.5  # A search of 40 ms finds a cell whose RSRP is this share of `sync_level`.
_TDD_REACH = 4  # In chunks: 40 km


def sync_level(block: Block, heard: list[Cell]) -> float:
    """Return the most power that a subcarrier of a PSS can have: that of the loudest symbol.

    Symbols 5 ms apart are averaged, over the subcarriers around the carrier of the cells heard, or
    around every offset if there are none. On a TDD carrier all cells send the PSS together, so only
    that time counts, and a loud uplink does not.
    """
    count = len(block.samples) // _CHUNK
    spectra = fft.fft(block.samples[: count * _CHUNK].reshape(count, _CHUNK))
    centre = round(heard[0].offset_hz / RATE_HZ * _CHUNK) if heard else 0
    reach = 16 if heard else 21  # In bins of 30 kHz
    upper, lower = spectra[:, : centre + reach + 1], spectra[:, centre - reach :]
    power = row_products(upper, upper) + row_products(lower, lower)
    phase = np.arange(count) % _CHUNKS
    folded = np.bincount(phase, power) / np.bincount(phase)
    symbols = (folded + np.roll(folded, -1)) / 2
    if heard and all(cell.tdd for cell in heard):
        starts = [cell.start + sync_starts(True, cell.extended)[1] for cell in heard]
        chunks = np.rint(np.array(starts) / _CHUNK).astype(int)[:, None]
        symbols = symbols.take(chunks + np.arange(-_TDD_REACH, _TDD_REACH + 1), mode="wrap")
    return float(symbols.max()) / _CHUNK**2 / len(SYNC_SUBCARRIERS) + TINY


def unheard_limit(block: Block, level: float, searched: bool) -> float:
    """Return the limit for a cell that was, or was not, searched for, given the `sync_level`."""
    limit = _BOOST / _CAUGHT * level
    if searched:
        limit = min(limit, _FOUND * level * max(1.0, 4 * FRAME / len(block.samples)))
    if len(block.clipped):
        starts = np.arange(0, len(block.samples), BODY)
        limit /= max(1 - float(np.sort(block.clipped_share(starts))[-4]), 0.1) ** 2
    return limit
