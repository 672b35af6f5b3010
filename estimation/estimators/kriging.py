"""Simple kriging under the correlated shadowing model."""

from typing import Any, ClassVar

import numpy as np
import scipy
from scipy import linalg
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.base import MapEstimator, Uses

_EXACT_READINGS = 2500
_NEIGHBOURS = 64
_BATCH_VALUES = 4_000_000
_FIT_BLOCKS, _FIT_BLOCK_READINGS = 6, 200


class Kriging(MapEstimator):
    """Simple kriging with the covariance `sigma_db**2 * 2**(-d / half_distance_m)`.

    The mean is that of the readings. Up to 2,500 readings the solution is exact; beyond, each point
    uses its 64 nearest. The uncertainty is the field's, without noise. A setting left as None is
    fitted by maximum likelihood. After `fit`, the values in use are attributes with a trailing
    underscore, and `prior_std_db_` is the uncertainty far from any reading.

    Parameters
    ----------
    sigma_db : float, optional
        The standard deviation of the field.
    half_distance_m : float, optional
        The distance at which the correlation falls to one half.
    nugget_db2 : float, optional
        The variance of the readings' noise, in dB².
    vertical_ratio : float, optional
        How many metres of horizontal distance one metre of height counts as. Readings in one layer
        cannot show it, and it is then 1.
    """

    name, uses = "kriging", Uses(heights=True)
    # Only the ratio of the field's variance to the nugget matters.
    search: ClassVar[Any] = {
        "sigma_db": [0.7, 1, 1.4, 2, 3, 4, 6, 10],
        "half_distance_m": [2, 5, 15, 50, 100, 200],
        "nugget_db2": [1],
    }

    def __init__(
        self,
        sigma_db: float | None = None,
        half_distance_m: float | None = None,
        nugget_db2: float | None = None,
        vertical_ratio: float | None = None,
    ) -> None:
        self.sigma_db, self.half_distance_m, self.nugget_db2 = sigma_db, half_distance_m, nugget_db2
        self.vertical_ratio = vertical_ratio

    def _fit(self, xy: Array, value_db: Array) -> None:
        ratio = 1 if self.vertical_ratio is None and not xy[:, 2].any() else self.vertical_ratio
        given = np.array([self.sigma_db, self.half_distance_m, self.nugget_db2, ratio], float)
        if (given <= 0).any():
            raise InputError(
                "sigma_db, half_distance_m, nugget_db2 and vertical_ratio must be above 0."
            )
        settings = _likeliest(xy, value_db, given) if np.isnan(given).any() else given
        self.sigma_db_, self.half_distance_m_, self.nugget_db2_ = map(float, settings[:3])
        self.vertical_ratio_, self.prior_std_db_ = float(settings[3]), self.sigma_db_
        xy = xy * [1, 1, self.vertical_ratio_]
        self._xy, self._value_db = xy, value_db
        if len(xy) <= _EXACT_READINGS:
            matrix = self._covariance(cdist(xy, xy)) + self.nugget_db2_ * np.eye(len(xy))
            self._factor = linalg.cholesky(matrix, lower=True, check_finite=False)
            self._weights = linalg.cho_solve((self._factor, True), value_db, check_finite=False)
        else:
            self._tree = KDTree(xy)

    def _predict(self, xy: Array, with_std: bool) -> tuple[Array, Array]:
        xy, exact = xy * [1, 1, self.vertical_ratio_], len(self._xy) <= _EXACT_READINGS
        batch = _BATCH_VALUES // (len(self._xy) if exact else _NEIGHBOURS**2)
        mean_db, explained = np.empty(len(xy)), np.zeros(len(xy))
        for first in range(0, len(xy), batch):
            part = slice(first, first + batch)
            if exact:
                cross = self._covariance(cdist(xy[part], self._xy))
                mean_db[part] = cross @ self._weights
                if with_std:
                    whitened = linalg.solve_triangular(self._factor, cross.T, lower=True)
                    explained[part] = np.square(whitened).sum(axis=0)
            else:
                mean_db[part], explained[part] = self._from_neighbours(xy[part])
        return mean_db, np.sqrt(np.maximum(self.sigma_db_**2 - explained, 0))

    def _from_neighbours(self, xy: Array) -> tuple[Array, Array]:
        distance_m, near = self._tree.query(xy, _NEIGHBOURS)
        matrices = self._covariance(np.array([cdist(own, own) for own in self._xy[near]]))
        matrices += self.nugget_db2_ * np.eye(_NEIGHBOURS)
        cross = self._covariance(distance_m)
        weights = np.linalg.solve(matrices, cross[..., None])[..., 0]
        return (weights * self._value_db[near]).sum(axis=1), (weights * cross).sum(axis=1)

    def _covariance(self, distance_m: Array) -> Array:
        covariance: Array = self.sigma_db_**2 * np.exp2(-distance_m / self.half_distance_m_)
        return covariance


def _likeliest(xy: Array, value_db: Array, given: Array) -> Array:
    """Fill in the NaN of `given`, from a few neighbourhoods and a sample of the whole area."""
    blocks = [np.arange(len(xy))]
    if len(xy) > 2 * _FIT_BLOCK_READINGS:
        spread = np.random.default_rng(0).choice(len(xy), _FIT_BLOCK_READINGS, replace=False)
        blocks = [spread, *KDTree(xy).query(xy[spread[:_FIT_BLOCKS]], _FIT_BLOCK_READINGS)[1]]
    parts = [(xy[block, :2], xy[block, 2:], value_db[block]) for block in blocks]
    data = [(cdist(flat, flat) ** 2, (z_m - z_m.T) ** 2, values) for flat, z_m, values in parts]
    spread_db, extent_m = max(value_db.std(), 0.1), max(np.ptp(xy, axis=0).max(), 0.1)
    start, free = np.array([spread_db, extent_m / 4, 0.1 * spread_db**2, 1]), np.isnan(given)

    def settings(logs: Array) -> Array:
        filled = given.copy()
        filled[free] = start[free] * np.exp(logs)
        return filled

    def cost(logs: Array) -> float:
        sigma_db, half_distance_m, nugget_db2, ratio = settings(logs)
        total = 0.0
        for level_m2, upright_m2, values in data:
            distance_m = np.sqrt(level_m2 + ratio**2 * upright_m2)
            matrix = sigma_db**2 * np.exp2(-distance_m / half_distance_m)
            factor = linalg.cholesky(matrix + nugget_db2 * np.eye(len(values)), lower=True)
            whitened = linalg.solve_triangular(factor, values, lower=True)
            total += 0.5 * whitened @ whitened + np.log(factor.diagonal()).sum()
        return total + 0.05 * float(logs @ logs)  # A weak prior, for a handful of readings.

    count = int(free.sum())
    result = scipy.optimize.minimize(cost, np.zeros(count), bounds=[(-7, 4)] * count, tol=1e-6)
    return settings(result.x)
