"""Cuts samples into OFDM symbols and gives each one's view of the channel."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import Carrier, Reference, phasors

_SLIDE_STEP = 0.02  # Samples in the block. Clock errors this close share their correction.
_MIN_KEPT = 0.7  # A symbol with fewer samples left than this tells nothing.


@dataclass(frozen=True)
class Symbols:
    """The channel's frequency response, as each OFDM symbol measures it."""

    responses: Array  # (symbols, subcarriers): the channel, plus noise
    starts: Array  # (symbols,): the sample at which each one's prefix begins
    intact: Array  # (symbols,) bool: not mostly blanked
    ends: Array  # (2, subcarriers): the same, roughly, from the parts of symbols at both ends
    noise_gain: float  # A response's variance for white noise of unit power


def demodulate(
    samples: Array,
    blanked: Array,
    reference: Reference,
    carrier: Carrier,
    start: int,
    with_prefix: bool,
) -> Symbols | None:
    """Cut complex64 samples into symbols and divide out the pilots. None if no symbol is whole.

    `start` is where a frame begins, as seen from the middle of the samples. `with_prefix` adds each
    prefix to the tail that it repeats. That gains 1 dB against noise, but lets the subcarriers
    disturb each other, so it pays only for a weak signal.
    """
    size, prefix, length = reference.fft_size, reference.prefix, reference.symbol
    step = round(reference.clock_error(carrier) * len(samples) / _SLIDE_STEP)
    before, first = divmod(start, length)
    count = (len(samples) - first) // length
    if count < 1:
        return None
    shifts, slide = _slide(reference, step * _SLIDE_STEP / len(samples), count + 2)
    starts = first + length * np.arange(-1, count + 1) + shifts
    # The slide may push the outermost symbols a few samples over the ends.
    skipped = int(starts[1] < 0)
    rows = slice(skipped, count + 2 - int(starts[-2] + length > len(samples)))
    if len(starts := starts[rows]) < 3:
        return None

    cycles, itemsize = reference.cycles(carrier.offset_hz), samples.itemsize
    shape = len(samples) - length + 1, length
    windows = np.ndarray(shape, samples.dtype, samples, 0, (itemsize, itemsize))
    whole = starts[1:-1]
    symbols = windows[whole] if shifts.any() else windows[whole[0] : whole[-1] + 1 : length]
    turn = phasors(-cycles * np.arange(length))
    bodies = np.empty((len(starts), size), np.complex64)
    np.multiply(symbols[:, prefix:], turn[prefix:], out=bodies[1:-1])
    if with_prefix:
        bodies[1:-1, -prefix:] += symbols[:, :prefix] * turn[:prefix]
    used = length if with_prefix else size
    kept = (
        1
        - np.diff(np.searchsorted(blanked, [starts + length - used, starts + length]).T)[:, 0]
        / used
    )
    intact = kept >= _MIN_KEPT
    gains = intact / np.maximum(kept, _MIN_KEPT)
    for row in (0, -1):
        at = int(starts[row]) + prefix
        part, before_start = samples[max(at, 0) : max(at + size, 0)], max(-at, 0)
        bodies[row] = 0
        bodies[row, before_start : before_start + len(part)] = part
        bodies[row] *= turn[prefix:]
        gains[row] *= (reference.prefix_gain if with_prefix else 1) * size / max(len(part), 1)
    spectra = fft.fft(bodies, overwrite_x=True)

    gains = phasors(-cycles * starts) * gains.astype(np.float32)
    half = len(reference.subcarriers) // 2
    responses = np.empty((len(starts), 2 * half), np.complex64)
    np.multiply(spectra[:, -half:], gains[:, None], out=responses[:, :half])
    np.multiply(spectra[:, 1 : half + 1], gains[:, None], out=responses[:, half:])
    responses *= slide[rows]
    phase = (skipped - before - 1) % len(reference.pilots_conj)
    responses *= _pilots(reference, count + 2)[phase : phase + len(starts)]
    noise_gain = used / max(float(kept.mean()), _MIN_KEPT)
    return Symbols(responses[1:-1], whole, intact[1:-1], responses[[0, -1]], noise_gain)


@lru_cache(maxsize=4)
def _slide(reference: Reference, clock_error: float, count: int) -> tuple[Array, Array]:
    """Undo the slide of the timing that a clock error causes, with the middle symbol at rest.

    Returns whole samples (symbols,) by which to move the FFT windows, and the phasors
    (symbols, subcarriers) for the rest.
    """
    late = -clock_error * reference.symbol * (np.arange(count) - (count - 1) / 2)
    shifts = np.trunc(late).astype(int)
    slide = phasors(np.outer((late - shifts) / reference.fft_size, reference.subcarriers))
    # It also moves each subcarrier a little off its bin.
    slide /= np.sinc(clock_error * reference.subcarriers).astype(np.float32)
    return shifts, slide


@lru_cache(maxsize=4)
def _pilots(reference: Reference, count: int) -> Array:
    """Enough frames of conjugate pilots for `count` symbols from any phase."""
    return np.tile(reference.pilots_conj, (count // len(reference.pilots_conj) + 2, 1))


def residual_cycles(amplitudes: Array) -> float:
    """The frequency, in cycles a symbol, at which the symbols' complex amplitudes turn."""
    spectrum = np.abs(fft.fft(amplitudes, 8 << len(amplitudes).bit_length()))
    peak = int(spectrum.argmax())
    left, top, right = spectrum.take([peak - 1, peak, peak + 1], mode="wrap").tolist()
    between = 0.5 * (left - right) / min(left - 2 * top + right, -1e-30)
    return float(((peak + between) / len(spectrum) + 0.5) % 1 - 0.5)


def turned_back(cycles: float, count: int) -> Array:
    """Return the phasors that undo a rotation of `cycles` a symbol, for `count` symbols."""
    return phasors(-cycles * np.arange(count))
