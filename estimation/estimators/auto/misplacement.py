"""What the error of the readings' positions does to them, and to a map.

A GNSS receiver's error lasts for many readings, so it does not average out: it shifts a whole
stretch of the map. Readings that are placed worse than the others also count for less.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array

_WAYS = np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]]) / np.sqrt(2)
_USUAL = 25  # The percentile of the errors that counts in full.
_WORSE = 1.25  # Stated errors are too rough for a smaller ratio to mean anything.
_NEIGHBOURS = 8
_LEAST_M = 1e-3

Estimate = Callable[[Array], tuple[Array, Array]]  # From positions to mean and deviation, in dB.


class Misplacement:
    """The horizontal RMS errors (N,) of readings at positions (N, 3), in metres."""

    def __init__(self, xy: Array, error_m: Array) -> None:
        self._xy, self._error_m = xy, np.maximum(error_m, _LEAST_M)
        self._usual_m = float(np.percentile(self._error_m, _USUAL))
        # Pooled, so that a point's neighbours take in every pass there, however dense each is.
        _, first, square = np.unique(
            np.rint(xy / self._usual_m), axis=0, return_index=True, return_inverse=True
        )
        self._tree, square = KDTree(xy[first]), square.ravel()
        self._precision = np.bincount(square, self._error_m**-2) / np.bincount(square)

    def extra_variance(self, estimate: Estimate) -> Array:
        """Return how much each reading's error beyond the usual one may change it: (N,) in dB²."""
        variance = np.zeros(len(self._xy))
        if (worse := self._error_m > _WORSE * self._usual_m).any():
            xy, excess_m = self._xy[worse], np.sqrt(self._error_m[worse] ** 2 - self._usual_m**2)
            around_db = _around(estimate, xy, excess_m)[0]
            variance[worse] = np.mean((around_db - estimate(xy)[0]) ** 2, axis=0)
        return variance

    def averaged(self, estimate: Estimate, xy: Array) -> tuple[Array, Array]:
        """Average an estimate at positions (M, 3) over the shifts that the readings there allow."""
        near = self._tree.query(xy, [*range(1, min(_NEIGHBOURS, self._tree.n) + 1)])[1]
        mean_db, std_db = _around(estimate, xy, self._precision[near].mean(axis=1) ** -0.5)
        return mean_db.mean(axis=0), np.sqrt(np.mean(std_db**2, axis=0) + mean_db.var(axis=0))


def _around(estimate: Estimate, xy: Array, radius_m: Array) -> tuple[Array, Array]:
    """The mean and deviation (4, M) at four points around each position."""
    mean_db, std_db = estimate((xy + _WAYS[:, None] * radius_m[:, None]).reshape(-1, 3))
    return mean_db.reshape(len(_WAYS), -1), std_db.reshape(len(_WAYS), -1)
