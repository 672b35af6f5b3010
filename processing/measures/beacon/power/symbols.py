"""Cuts samples into OFDM symbols and gives each one's view of the channel."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import (
    Carrier,
    Reference,
    phasors,
    rotation,
)

_SLIDE_STEP = 0.02  # Samples in the block. Clock errors this close share their correction.
_MIN_KEPT = 0.7  # A symbol with fewer samples left than this tells nothing.


@dataclass(frozen=True)
class Symbols:
    """The channel's frequency response, as each OFDM symbol measures it."""

    # (symbols + 2, subcarriers): the channel, plus noise. The first and last rows are rough, being
    # from the parts of symbols at the ends of the samples.
    rows: Array
    turns: Array  # (symbols + 2,): the phasors that undo the carrier's rotation between rows
    starts: Array  # (symbols,): the sample at which each whole one's prefix begins
    intact: Array  # (symbols,) bool: not mostly blanked
    noise_gain: float  # A response's variance for white noise of unit power

    @property
    def responses(self) -> Array:
        """(symbols, subcarriers), of the whole symbols."""
        return self.rows[1:-1]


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
    turn = rotation(-cycles, length)
    bodies = np.empty((len(starts), size), np.complex64)
    np.multiply(symbols[:, prefix:], turn[prefix:], out=bodies[1:-1])
    if with_prefix:
        bodies[1:-1, -prefix:] += symbols[:, :prefix] * turn[:prefix]
    for row in (0, -1):
        at = int(starts[row]) + prefix
        part, before_start = samples[max(at, 0) : max(at + size, 0)], max(-at, 0)
        gain = (reference.prefix_gain if with_prefix else 1) * size / max(len(part), 1)
        inside, bodies[row] = slice(before_start, before_start + len(part)), 0
        bodies[row, inside] = part * turn[prefix:][inside] * gain
    spectra = fft.fft(bodies, overwrite_x=True)

    half, phase = (
        len(reference.subcarriers) // 2,
        (skipped - before - 1) % len(reference.pilots_conj),
    )
    pilots = _pilots(reference, count + 2)[phase : phase + len(starts)]
    responses = np.concatenate([spectra[:, -half:], spectra[:, 1 : half + 1]], axis=1)
    responses *= pilots
    responses *= slide[rows]
    used, intact = length if with_prefix else size, np.ones(len(starts), bool)
    noise_gain = float(used)
    if len(blanked):
        ends = starts + length
        kept = 1 - (np.searchsorted(blanked, ends) - np.searchsorted(blanked, ends - used)) / used
        intact, noise_gain = kept >= _MIN_KEPT, used / max(float(kept.mean()), _MIN_KEPT)
        gains = intact / np.maximum(kept, _MIN_KEPT)
        responses.view(np.float32)[...] *= gains.astype(np.float32)[:, None]
    return Symbols(responses, phasors(-cycles * starts), whole, intact[1:-1], noise_gain)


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
