"""Cuts a block into OFDM symbols and gives each one's view of the channel."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import (
    Reference,
    median,
    phasors,
    power_of,
)

_ERROR_STEP = 0.05e-6  # Clock errors this close share their correction.
_MIN_KEPT = 0.7  # A symbol with fewer samples left than this is dropped.
_JAMMED_SUBCARRIER = 4.0  # Times the median noise ...
_HARMFUL = 0.25  # ... and this share of the signal, whose own distortion is uneven too.


@dataclass(frozen=True)
class Symbols:
    """The channel's frequency response, as each OFDM symbol of a block measures it."""

    responses: Array  # (symbols, subcarriers): the channel, plus noise; zero where erased
    index: Array  # Each symbol's place in the block. Blanked ones are missing.
    usable: Array  # (subcarriers,) bool: not erased
    changes: Array  # (symbols - 1, subcarriers): squared, from each symbol to the next
    noise_gain: Array  # (symbols,): a response's variance for white noise of unit power
    with_prefix: bool

    @cached_property
    def subcarrier_noise(self) -> Array:
        """The variance of a response. The channel itself hardly changes between symbols."""
        noise: Array = self.changes.mean(axis=0) / 2
        return noise

    @cached_property
    def noise(self) -> float:
        """The variance of a response, averaged over the usable subcarriers."""
        return max(float(self.subcarrier_noise[self.usable].mean()), 1e-30)

    def only(self, mask: Array) -> Self:
        """Keep the symbols that a mask (symbols,) selects."""
        return replace(
            self,
            responses=self.responses[mask],
            index=self.index[mask],
            changes=self.changes[mask[1:] & mask[:-1]],
            noise_gain=self.noise_gain[mask],
        )

    def without_jammed_subcarriers(self) -> Self:
        """Erase the subcarriers that are far noisier than the rest."""
        signal = median(power_of(self.responses[:: len(self.index) // 4]).mean(axis=0))
        noise = self.subcarrier_noise
        usable = noise <= max(_JAMMED_SUBCARRIER * median(noise), _HARMFUL * signal)
        if usable.all() or len(self.changes) < 11:  # Too few to tell.
            return self
        return replace(self, responses=self.responses * usable, usable=usable)


def demodulate(
    aligned: Array,
    blanked: Array,
    reference: Reference,
    start: int,
    clock_error: float,
    with_prefix: bool,
) -> Symbols | None:
    """Cut a block into symbols and divide out the pilots. None if fewer than four are left.

    `with_prefix` adds each prefix to the tail that it repeats. That gains 1 dB against noise, but
    lets the subcarriers disturb each other, so it pays only for a weak signal.
    """
    size, prefix, length = reference.fft_size, reference.prefix, reference.symbol
    before, first = divmod(start, length)
    count = (len(aligned) - first) // length
    rows = aligned[first : first + count * length].reshape(count, length)
    bodies = rows[:, prefix:].copy()
    if with_prefix:
        bodies[:, -prefix:] += rows[:, :prefix]
    spectra = fft.fft(bodies, overwrite_x=True)
    half = len(reference.subcarriers) // 2
    responses = np.concatenate([spectra[:, -half:], spectra[:, 1 : half + 1]], axis=1)

    used = length if with_prefix else size
    ends = first + length * np.arange(1, count + 1)
    kept = 1 - (np.searchsorted(blanked, ends) - np.searchsorted(blanked, ends - used)) / used
    index = np.flatnonzero(kept >= _MIN_KEPT)
    if len(index) < 4:
        return None

    # Undo the pilots, the blanking, and the slow slide of the timing that a clock error causes.
    responses *= _slide(reference, round(clock_error / _ERROR_STEP), count)
    phase = -before % len(reference.pilots_conj)
    responses *= _pilots(reference, count)[phase : phase + count]
    if len(index) < count:
        responses = responses[index]
    if len(blanked):
        responses.view(np.float32)[...] *= (1 / kept[index]).astype(np.float32)[:, None]

    changes = power_of(responses[1:] - responses[:-1])
    usable = np.ones(responses.shape[1], bool)
    return Symbols(responses, index, usable, changes, used / kept[index], with_prefix)


@lru_cache(maxsize=4)
def _slide(reference: Reference, error_steps: int, count: int) -> Array:
    """(symbols, subcarriers), with the middle of the block at rest."""
    samples = error_steps * _ERROR_STEP * reference.symbol * (np.arange(count) - count / 2)
    return phasors(np.outer(-samples / reference.fft_size, reference.subcarriers))


@lru_cache(maxsize=4)
def _pilots(reference: Reference, count: int) -> Array:
    """Enough frames of conjugate pilots for `count` symbols from any phase."""
    return np.tile(reference.pilots_conj, (count // len(reference.pilots_conj) + 2, 1))


def residual_cycles(amplitudes: Array, index: Array) -> float:
    """The frequency, in cycles a symbol, at which the symbols' amplitudes turn."""
    series = np.zeros(fft.next_fast_len(16 * int(index[-1] + 1)), np.complex64)
    series[index] = amplitudes
    spectrum = np.abs(fft.fft(series, overwrite_x=True))
    peak = int(spectrum.argmax())
    left, top, right = map(float, spectrum.take([peak - 1, peak, peak + 1], mode="wrap"))
    between = 0.5 * (left - right) / min(left - 2 * top + right, -1e-30)
    return ((peak + between) / len(series) + 0.5) % 1 - 0.5


def turned_back(cycles: float, index: Array) -> Array:
    """Return the phasors that undo a rotation of `cycles` a symbol, at the symbols `index`."""
    return phasors(-cycles * index)
