"""Finds what a radio adds to a block: clipping, a DC offset and IQ images."""

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array

_TOP_CODE = 0.985  # Of full scale: between the two highest codes of eight bits.
_DC_MEANS, _DC_GRID = 64, 8192
_SLOWEST_CYCLES = 0.2  # In a block. A carrier nearer the centre looks like a drifting offset.
_IMAGE_BINS = 256
_MAX_IMAGE = 0.02  # In power: 17 dB down. Anything stronger at the mirror frequency is signal.


def power_of(samples: Array) -> Array:
    """Return the squared magnitude of complex values."""
    power: Array = samples.real**2 + samples.imag**2
    return power


def clipped_power(samples: Array, full_scale: float = 1.0) -> float:
    """Return how much of a complex64 block's mean power lies in I and Q values that clipped."""
    parts = np.abs(samples.view(np.float32))
    rail = float(parts.max())
    # A carrier may touch full scale unclipped. Its magnitude then stays there, too.
    if _TOP_CODE <= rail / full_scale <= 1.001 and np.abs(samples).max() > 1.02 * rail:
        return np.count_nonzero(parts >= _TOP_CODE * full_scale) * rail**2 / len(samples)
    # At any other scale, clipping shows as a pile of values on top of a smooth distribution.
    top = parts[parts > 0.99 * rail]
    piled = np.count_nonzero(top > (1 - 1e-5) * rail)
    return piled * rail**2 / len(samples) if piled > 4 * (len(top) - piled) > 4 else 0.0


def dc_offset(samples: Array) -> complex:
    """Return a block's constant part, unbiased by bursts or a carrier close to the centre."""
    step = len(samples) // (_DC_MEANS + 1)
    rows = samples[: step * (_DC_MEANS + 1)].reshape(-1, step)
    rise = (np.sin(np.pi / 2 * (np.arange(step) + 0.5) / step) ** 2 / step).astype(np.float32)
    means = (rows[:-1] @ rise + rows[1:] @ rise[::-1]).astype(complex)

    # Least squares of a constant and one carrier, for each frequency of a fine grid.
    varying = means - means.mean()
    match, of_constant = fft.fft([varying, np.ones(_DC_MEANS)], _DC_GRID)
    norm = np.maximum(_DC_MEANS - power_of(of_constant) / _DC_MEANS, 1e-9)
    best = np.argmax(explained := power_of(match) / norm)
    cycles = abs(fft.fftfreq(_DC_GRID)[best]) * _DC_MEANS
    if cycles >= _SLOWEST_CYCLES and explained[best] > 0.8 * power_of(varying).sum():
        carriers_mean = match[best] / norm[best] * of_constant[best].conjugate() / _DC_MEANS
        return complex(means.mean() - carriers_mean)
    return complex(np.median(means.real), np.median(means.imag))


def iq_images(spectrum: Array) -> Array:
    """Return the part of an FFT that is the weak, conjugate copy of its own mirror image.

    It is fitted for each run of 256 bins, since a radio's imbalance changes with frequency.
    """
    bins = np.arange(1, 1 + (len(spectrum) - 1) // 2 // _IMAGE_BINS * _IMAGE_BINS)
    sides = np.stack([bins, -bins]).reshape(2, -1, _IMAGE_BINS)
    values, images = spectrum[sides], np.zeros_like(spectrum)
    power = power_of(values).sum(axis=2)
    gain = (values[0] * values[1]).sum(axis=1) / np.maximum(power[::-1], 1e-30)
    side, run = np.nonzero((power[::-1] > 4 * power) & (power_of(gain) < _MAX_IMAGE))
    images[sides[side, run]] = gain[side, run, None] * values[1 - side, run].conj()
    return images
