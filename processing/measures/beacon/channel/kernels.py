"""What the delay estimator works out once about a waveform's band. Delays are in samples."""

from functools import lru_cache

import numpy as np
from scipy import fft, special

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import Reference

DYNAMIC_RANGE_DB = 30.0  # Paths this far below the strongest are counted.
RANGE = 10 ** (-DYNAMIC_RANGE_DB / 10)
FINE = 8  # Steps in a sample, where whole delays are too coarse.
_PROFILE_BETA = 6.0  # A Kaiser window whose sidelobes are 44 dB down.
_MOMENT_BETAS = 2.5, 4.0
_SMOOTH_TERMS = 4


def window(usable: Array) -> Array:
    """Weights that sum to 1 and taper each run of usable frequencies, so that no gap leaks."""
    edges = np.flatnonzero(np.diff(usable, prepend=False, append=False)).reshape(-1, 2)
    weights = np.zeros(len(usable), np.float32)
    for first, end in edges.tolist():
        weights[first:end] = np.kaiser(end - first, _PROFILE_BETA) * (end - first)
    return weights / np.float32(weights.sum())


class Kernels:
    """How a unit path shows at each lag, under several weightings of the band.

    Each table is circular, and is indexed by the lag in samples, or in `FINE` steps where it says.
    """

    def __init__(self, reference: Reference, usable: Array) -> None:
        self.size, subcarriers = reference.fft_size, reference.subcarriers
        half = int(subcarriers[-1])
        band = np.arange(-half, half + 1)  # With the unused centre subcarrier.
        self.resolution = self.size / len(subcarriers)
        self.window = window(usable)  # (subcarriers,)
        self.count = int(np.count_nonzero(usable))
        self.window_loss = self.count * float(self.window @ self.window)  # How it raises the noise
        self.skirt = round(1.5 * self.resolution)
        self.overlap = self._table(usable / usable.sum(), subcarriers)
        tapers = np.array([np.kaiser(len(band), beta) for beta in _MOMENT_BETAS])
        # Under each taper, and under none.
        weights = np.vstack([tapers, np.ones(len(band))]) * np.insert(usable, half, True)
        weights /= weights.sum(axis=1, keepdims=True)
        self.tapered = self._table(weights, band)
        # In fine steps: a path's coordinates along the first Legendre polynomials over the band.
        terms = special.eval_legendre(np.arange(_SMOOTH_TERMS)[:, None], band / (half + 0.5))
        terms = np.linalg.qr((terms * weights[-1] ** 0.5).T)[0].T * weights[-1] ** 0.5
        self.smooth = self._table(terms, band, FINE).T.copy()
        self.lobe = self._table(window(np.ones(len(band), bool)), band, FINE).astype(np.complex64)
        # At each of `before` fine steps ahead of a path, its profile rises by `rises` in one step.
        self.before = np.arange(1, round(2 * self.resolution * FINE))
        self.rises = np.abs(self.lobe[self.before - 1] / self.lobe[self.before]) ** 2

    def _table(self, weights: Array, subcarriers: Array, steps: int = 1) -> Array:
        padded = np.zeros((*weights.shape[:-1], self.size * steps), complex)
        padded[..., subcarriers] = weights
        table: Array = fft.ifft(padded, norm="forward")
        return table


@lru_cache(maxsize=16)
def kernels_for(reference: Reference, usable: bytes) -> Kernels:
    """Return the `Kernels` for a waveform and the bytes of a mask of its usable subcarriers."""
    return Kernels(reference, np.frombuffer(usable, bool))
