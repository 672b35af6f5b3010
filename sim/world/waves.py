"""Random fields in three dimensions with a known covariance, as sums of plane waves."""

from typing import Self

import numpy as np
from scipy.special import fdtri

from radiosurvey.acquisition.core.arrays import Array

_WAVES = 1024
_ROWS = 128  # So many positions at a time fit the processor's cache.


class Waves:
    """A field of unit power that has a value at any point, the same on every visit."""

    def __init__(self, rng: np.random.Generator, cycles_per_m: Array) -> None:
        self._vectors = (directions(rng, len(cycles_per_m)) * cycles_per_m[:, None]).T
        self._starts = rng.uniform(size=len(cycles_per_m))

    @classmethod
    def exponential(cls, rng: np.random.Generator, distance_m: float) -> Self:
        """A field whose correlation at a distance d is exp(-d / `distance_m`).

        Its spectrum is a Cauchy density in three dimensions, so a third of the squared wavenumber
        has the F(3, 1) distribution. One wave is drawn from each equal share of that.
        """
        shares = (np.arange(_WAVES) + rng.uniform(size=_WAVES)) / _WAVES
        return cls(rng, np.sqrt(3 * fdtri(3, 1, shares)) / (2 * np.pi * distance_m))

    @classmethod
    def diffuse(cls, rng: np.random.Generator, wavelength_m: float) -> Self:
        """Radio waves from all directions. The correlation is sinc(2 d / `wavelength_m`)."""
        return cls(rng, np.full(_WAVES, 1 / wavelength_m))

    def real_at(self, positions: Array) -> Array:
        """Return Gaussian values (...) of unit variance at positions (..., 3), in metres."""
        values: Array = np.sqrt(2) * self._sum(np.cos, positions)
        return values

    def complex_at(self, positions: Array) -> Array:
        """Return circular Gaussian values (...) of unit power at positions (..., 3), in metres."""
        return self._sum(np.cos, positions) + 1j * self._sum(np.sin, positions)

    def _sum(self, wave: np.ufunc, positions: Array) -> Array:
        points = positions.reshape(-1, 3)
        sums = np.empty(len(points))
        for first in range(0, len(points), _ROWS):
            turns = points[first : first + _ROWS] @ self._vectors + self._starts
            turns -= np.rint(turns)  # What is left needs only single precision, which is quicker.
            sums[first : first + _ROWS] = wave(turns.astype(np.float32) * (2 * np.pi)).sum(axis=1)
        values: Array = sums.reshape(positions.shape[:-1]) / np.sqrt(len(self._starts))
        return values


def directions(rng: np.random.Generator, count: int) -> Array:
    """Draw unit vectors (count, 3), evenly over the sphere."""
    vectors = rng.standard_normal((count, 3))
    units: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return units
