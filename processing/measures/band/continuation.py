"""Continues a block beyond its ends, so that its spectrum needs no window.

A window hides bursts near the ends, and without one a strong signal leaks into its neighbours.
Linear prediction lets each signal fade out at its own frequency, outside the block.
"""

import numpy as np
from scipy import fft, linalg

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.band.artefacts import power_of

_MAX_MARGIN, _MARGIN_PER_ORDER, _FITTED_MARGINS = 2048, 8, 4
_FITS, _WRAPPED = 3, 1e-8
_FLOOR = 1e-10  # Of the power. It keeps the predictor stable without noise.


def continued(samples: Array) -> tuple[Array, int]:
    """Return a block with a margin before and after it that fades to zero, and its length."""
    margin = min(_MAX_MARGIN, len(samples) // _FITTED_MARGINS)
    before, after = _following(samples[::-1], margin)[::-1], _following(samples, margin)
    return np.concatenate([before, samples, after], dtype=np.complex64), margin


def _following(samples: Array, margin: int) -> Array:
    """Predict what follows some samples, and fade it out.

    The first fit must fade the last samples, and so misses a burst there. Later fits see them
    whole, since the previous prediction does the fading.
    """
    fade = np.cos(np.pi / 2 * np.arange(margin) / margin) ** 2
    last = samples[-_FITTED_MARGINS * margin :].astype(complex)
    last[:margin] *= fade[::-1]
    faded = np.append(last[:-margin], last[-margin:] * fade)
    for _ in range(_FITS):
        taps = _predictor(faded, margin // _MARGIN_PER_ORDER)
        faded = np.append(last, _predicted(last, taps, margin) * fade)
    return faded[-margin:]


def _predictor(samples: Array, order: int) -> Array:
    """The taps (order + 1,) of the filter that whitens samples, by the Yule-Walker equations."""
    density = power_of(fft.fft(samples, fft.next_fast_len(len(samples) + order)))
    correlation = fft.ihfft(density)[: order + 1]
    correlation[0] = correlation[0] * (1 + _FLOOR) + 1e-30
    return np.append(1, -linalg.solve_toeplitz(correlation[:-1], correlation[1:]))


def _predicted(samples: Array, taps: Array, count: int) -> Array:
    """Run the predictor on for `count` samples, as a division of spectra.

    A carrier would ring for ever and wrap round, so all is damped first, and undamped after.
    """
    order, size = len(taps) - 1, fft.next_fast_len(3 * count)
    damping = _WRAPPED ** (np.arange(count) / size)
    drive = -np.convolve(samples[-order:], taps)[order:]
    above, below = (fft.fft(part * damping[: len(part)], size) for part in (drive, taps))
    following: Array = fft.ifft(above / below)[:count] / damping
    return following
