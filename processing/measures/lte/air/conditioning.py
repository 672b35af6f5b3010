"""Brings a block to 1.92 MS/s around the carrier, without DC, and notes where it clipped."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.measures.lte.air.numerics import TINY, power_of, row_products
from radiosurvey.processing.measures.lte.air.sequences import BODY, HALF_BAND_HZ, RATE_HZ

SHORTEST_S = 0.006  # Synchronisation signals come every 5 ms.
_STRETCH = 512  # In samples
_PIECE_S = 0.04
_LOWEST_RAIL = 0.05  # Twelve bits, stored unshifted in sixteen, clip at 0.0625.
_LEAST_CLIPPED = 2e-4  # Unclipped samples also reach their largest value a few times.


@dataclass(frozen=True)
class Block:
    """Samples at 1.92 MS/s, with the nominal carrier at about 0 Hz."""

    samples: Array  # complex64
    clipped: Array  # The time of each clipped I or Q value, in these samples, sorted
    rail: float  # The size of such a value
    oversampling: float  # The radio's sample rate over 1.92 MS/s
    centre_hz: float  # What 0 Hz is, from the nominal carrier: a part of an FFT bin

    def part(self, start: int, stop: int) -> "Block":
        """Return the samples from `start` up to `stop` as a block."""
        inside = self.clipped[(self.clipped >= start) & (self.clipped < stop)]
        return replace(self, samples=self.samples[start:stop], clipped=inside - start)

    def clipped_share(self, starts: Array) -> Array:
        """Return the share of clipped values in the symbols that begin at `starts`."""
        counts = self.clipped.searchsorted(starts + BODY) - self.clipped.searchsorted(starts)
        share: Array = counts / (2 * BODY * self.oversampling)
        return share


def check_tuning(sample_rate_hz: float, carrier_offset_hz: float) -> None:
    """Raise InputError unless the samples hold the carrier's central 6 resource blocks."""
    if not 0.9999 * RATE_HZ <= sample_rate_hz < math.inf:
        raise InputError(
            f"LTE needs a sample rate of 1.92 MS/s or more, not {sample_rate_hz / 1e6:g} MS/s."
        )
    reach_hz = sample_rate_hz / 2 - HALF_BAND_HZ
    if not abs(carrier_offset_hz) <= reach_hz:
        raise InputError(
            f"The LTE carrier is {carrier_offset_hz / 1e3:g} kHz from the tuned frequency. At "
            f"{sample_rate_hz / 1e6:g} MS/s, tune within {reach_hz / 1e3:g} kHz of it."
        )


def pieces_of(samples: Array, sample_rate_hz: float) -> list[Array]:
    """Split a block of 80 ms or more into pieces of 40 to 60 ms, which are read one by one."""
    return np.array_split(samples, max(1, int(len(samples) / sample_rate_hz / _PIECE_S + 1e-6)))


def condition(samples: Array, sample_rate_hz: float, carrier_offset_hz: float) -> Block | None:
    """Prepare complex samples. Returns None if they are too few, constant or not finite."""
    if len(samples) < SHORTEST_S * sample_rate_hz:
        return None
    samples = np.ascontiguousarray(samples, np.complex64)
    values = samples.view(np.float32)
    low, high = float(values.min()), float(values.max())
    if not math.isfinite(high - low):
        return None
    if samples[1] == samples[0] and (samples == samples[0]).all():
        return None
    oversampling = sample_rate_hz / RATE_HZ
    clipped = _at_rails(values, low, high) / (2 * oversampling)
    centred, centre_hz = samples - _dc_offset(samples), 0.0
    if sample_rate_hz != RATE_HZ or carrier_offset_hz:
        centred, centre_hz = _resample(centred, sample_rate_hz, carrier_offset_hz)
    return Block(centred, clipped, max(high, -low), oversampling, centre_hz)


def _dc_offset(samples: Array) -> np.complex64:
    """The mean, with loud stretches counting for less: theirs would leave a tone in the others."""
    stretches = samples[: len(samples) // _STRETCH * _STRETCH].reshape(-1, _STRETCH)
    means = stretches @ np.full(_STRETCH, 1 / _STRETCH, np.complex64)
    power = row_products(stretches, stretches).astype(float) / _STRETCH
    variance = np.maximum(power - power_of(means), 1e-5 * power.mean() + TINY)
    weights = (power > 0) / variance + TINY  # Zeros stand for lost samples.
    return np.complex64(means @ weights / weights.sum())


def _at_rails(values: Array, low: float, high: float) -> Array:
    """Clipping shows as a pile of values at the extremes, whatever the recorder's scale."""
    if max(high, -low) >= _LOWEST_RAIL:
        clipped = np.flatnonzero((values == low) | (values == high))
        if len(clipped) > _LEAST_CLIPPED * len(values):
            return clipped
    return np.empty(0)


def _resample(samples: Array, sample_rate_hz: float, offset_hz: float) -> tuple[Array, float]:
    """Cut 1.92 MHz around an offset out of the spectrum. Also returns how far off its centre is."""
    ratio = Fraction(sample_rate_hz / RATE_HZ).limit_denominator(100_000)
    periods = fft.next_fast_len(math.ceil(len(samples) / ratio.numerator))
    size, new_size = periods * ratio.numerator, periods * ratio.denominator
    centre = round(offset_hz / sample_rate_hz * size)
    bins = centre + fft.ifftshift(np.arange(new_size) - new_size // 2)
    spectrum = fft.fft(samples, size, norm="forward").take(bins, mode="wrap")
    spectrum[np.abs(bins) > size // 2] = 0
    resampled = fft.ifft(spectrum, norm="forward", overwrite_x=True)
    return resampled[: int(len(samples) / ratio)], centre * sample_rate_hz / size - offset_hz
