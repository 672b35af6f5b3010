"""Where a port's reference signals lie in delay and Doppler shift, and which of them are jammed.

`responses` are always the received reference signals over the sent ones: (2 combs, slots, 12).
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air.numerics import (
    TINY,
    median,
    phasors,
    power_of,
    row_products,
)
from radiosurvey.processing.measures.lte.air.sequences import BODY, RATE_HZ, SLOT, comb_subcarriers

SLOT_RATE_HZ = RATE_HZ / SLOT
_DELAYS = np.arange(-10.0, 11.0)  # In samples. One comb repeats after 21.3.
_CLEAR_PATH = 12.0  # Times the noise
_LOUD, _LOUD_SUBCARRIER = 5.0, 2.5  # Times the median power
_LOBE_HZ, _GAPPY = 50.0, 0.7
_COHERENT = 0.6


@dataclass(frozen=True)
class Paths:
    """The centre of a channel's paths, and the strongest one. The centre is 0 if none is clear."""

    delay: float  # In samples
    doppler_hz: float
    energy: float  # Of the strongest path
    total: float  # Of the responses, which is what noise alone would give a path
    amplitudes: Array  # (2, slots): the strongest path in each symbol, turned to a common phase


def turns(shift: int, times_s: Array, delay: float, doppler_hz: float) -> Array:
    """Return the responses that a single path of amplitude 1 would give."""
    across = phasors(-delay / BODY * comb_subcarriers(shift))
    result: Array = phasors(doppler_hz * times_s)[:, :, None] * across[:, None, :]
    return result


def delay_doppler(responses: Array, shift: int, times_s: Array) -> tuple[Array, Array, Array]:
    """Return the energy by Doppler shift and delay, those shifts in Hz, and each symbol's taps."""
    taps = responses @ _steering(shift)
    size = fft.next_fast_len(int(1.6 * responses.shape[1]))
    doppler_hz, stagger = _doppler_axis(size, round(float(times_s[1, 0] - times_s[0, 0]), 7))
    first, second = fft.fft(taps, size, axis=1)
    return power_of(first + second * stagger), doppler_hz, taps


def find_paths(responses: Array, shift: int, times_s: Array) -> Paths:
    """Search 10 samples and 1 kHz each way. Responses that are not to count must be zero."""
    energy, doppler_hz, taps = delay_doppler(responses, shift, times_s)
    row, column = divmod(int(energy.argmax()), energy.shape[1])
    peak, noise = float(energy[row, column]), float(np.vdot(responses, responses).real) + TINY
    amplitudes = taps[:, :, column] * phasors(-doppler_hz[row] * times_s) / np.float32(12)
    if peak < _CLEAR_PATH * noise:
        return Paths(0.0, 0.0, peak, noise, amplitudes)
    weights = np.maximum(energy - np.float32(max(0.15 * peak, min(9 * noise, 0.6 * peak))), 0)
    by_doppler = weights.sum(axis=1)
    total = float(by_doppler.sum())
    apart_hz = (doppler_hz - doppler_hz[row] + SLOT_RATE_HZ / 2) % SLOT_RATE_HZ - SLOT_RATE_HZ / 2
    centre_hz = float(by_doppler @ apart_hz) / total
    if abs(centre_hz) < _LOBE_HZ and np.count_nonzero(taps[:, :, 0]) < _GAPPY * times_s.size:
        # Gaps in the frame repeat a path every 100 or 200 Hz, and those copies pull at the centre.
        by_doppler[np.abs(apart_hz) > _LOBE_HZ] = 0
        centre_hz = float(by_doppler @ apart_hz / by_doppler.sum())
    return Paths(
        delay=float(weights.sum(axis=0) @ _DELAYS) / total,
        doppler_hz=float(doppler_hz[row]) + centre_hz,
        energy=peak,
        total=noise,
        amplitudes=amplitudes,
    )


def unjammed(responses: Array, rows: Array) -> tuple[Array, Array]:
    """Return which of the symbols `rows` (2, slots), and which subcarriers (2, 12), can be used.

    A jammed one is far louder than the others, and unlike itself a slot earlier or later. The
    peak of a fading cell is loud too, but it lasts.
    """
    power = power_of(responses)
    by_row = power @ np.ones(12, np.float32)
    loud = rows & (by_row > _LOUD * median(by_row[rows]))
    if loud.any():
        products = np.abs((responses[:, 1:] * responses[:, :-1].conj()).sum(axis=2))
        alike = products > _COHERENT * np.maximum(by_row[:, 1:], by_row[:, :-1])
        loud[:, 1:] &= ~alike
        loud[:, :-1] &= ~alike
        rows = rows & ~loud
    counts = np.maximum(rows.sum(axis=1, keepdims=True), 1)
    by_column, chance = (rows.astype(np.float32)[:, None, :] @ power)[:, 0] / counts, 20 / counts
    loud = by_column > (_LOUD_SUBCARRIER + chance) * np.sort(by_column)[:, 6:7]
    if loud.any():
        pairs = (rows[:, 1:] & rows[:, :-1])[:, :, None]
        products = np.abs((responses[:, 1:] * responses[:, :-1].conj() * pairs).sum(axis=1))
        count = pairs.sum(axis=1)
        loud &= products < by_column * np.maximum(_COHERENT * count, 2 * np.sqrt(count))
    return rows, ~loud


def slot_coherence(responses: Array) -> tuple[Array, Array]:
    """Return each symbol's correlation with that a slot later, from -1 to 1, and its power.

    The shapes are (2, slots - 1) and (2, slots). The Doppler shift must have been taken out.
    """
    energy = row_products(responses, responses).astype(float) + TINY
    products = row_products(responses[:, 1:], responses[:, :-1])
    return products / np.sqrt(energy[:, 1:] * energy[:, :-1]), energy / 12


@cache
def _steering(shift: int) -> Array:
    return phasors(comb_subcarriers(shift)[:, :, None] * _DELAYS / BODY)


@lru_cache(32)
def _doppler_axis(size: int, stagger_s: float) -> tuple[Array, Array]:
    doppler_hz = fft.fftfreq(size, 1 / SLOT_RATE_HZ)
    return doppler_hz, phasors(-doppler_hz * stagger_s)[:, None]
