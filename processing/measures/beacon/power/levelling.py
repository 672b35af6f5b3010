"""Turns down the loud parts of a block, so that interference does not hide or mimic the beacon.

The result serves to find the beacon and its echoes. It is never measured, for a loud part may be
the beacon itself.
"""

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import energy_of, quantile

STRETCH = 250  # The level is followed in stretches of this many samples.
LOUD = 2.5  # Times the power of a quiet stretch.
_HOP, _BINS = 512, 32


def quiet_level(levels: Array) -> float:
    """The power of a quiet stretch, from that of each."""
    return max(quantile(levels, 0.25), 1e-6 * float(levels.max()))


def levelled_in_time(samples: Array, levels: Array) -> tuple[Array, float]:
    """Turn loud stretches down to about the quiet ones' level, and return the mean gain too."""
    quiet = quiet_level(levels)
    if levels.max() < LOUD * quiet:
        return samples, 1.0
    gains = np.sqrt(1.5 * quiet / np.maximum(levels, 1.5 * quiet)).astype(np.float32)
    levelled, whole = np.zeros_like(samples), len(gains) * STRETCH
    rows, out = (v[:whole].view(np.float32).reshape(len(gains), -1) for v in (samples, levelled))
    np.multiply(rows, gains[:, None], out=out)
    return levelled, float(gains.mean())


def levelled_in_time_and_frequency(samples: Array) -> Array:
    """Suppress whatever is loud for a while in a part of the band, as a frequency hopper is."""
    rows = np.zeros((len(samples) // _HOP + 3, _HOP), np.complex64)
    rows.ravel()[_HOP : _HOP + len(samples)] = samples
    window = np.sin(np.pi * (np.arange(2 * _HOP) + 0.5) / (2 * _HOP)).astype(np.float32)
    spectra = fft.fft(np.hstack([rows[:-1], rows[1:]]) * window, overwrite_x=True)
    tiles = spectra.reshape(len(spectra), -1, _BINS)
    levels = energy_of(tiles)
    # What is loud across the band may be the beacon, so it is only levelled.
    broad = np.maximum(np.median(levels, axis=1, keepdims=True), 1e-30)
    heard = broad[:, 0] > 1e-30
    quiet = 1.5 * quantile(broad[heard], 0.25) if heard.any() else 1.0
    levels = np.maximum(levels / broad, 1e-6)
    most = 2.4 * np.quantile(levels[heard] if heard.any() else levels, 0.3, axis=0)
    gains = np.minimum(most / levels, 1) * np.sqrt(quiet / np.maximum(broad, quiet))
    tiles.view(np.float32)[...] *= gains.astype(np.float32)[:, :, None]
    frames = fft.ifft(spectra, overwrite_x=True) * window
    levelled: Array = (frames[:-1, _HOP:] + frames[1:, :_HOP]).ravel()[: len(samples)]
    return levelled
