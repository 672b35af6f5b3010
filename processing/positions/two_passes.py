"""Finds the lag and the drift between passes along one line in opposite directions.

A lag moves every reading along the way it was flown, so it moves the two passes apart. The field
is taken for a Gaussian process, and the lag is the one that makes both passes fit one field.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from radiosurvey.acquisition.core.arrays import Array

_MAX_LAG_S = 3.0
_PART_ROWS, _MAX_PARTS = 160, 16
_MIN_ROWS = 6  # Of each pass, in a part.
_GRID = 41
_CLEAR = 6.0  # In log likelihood.
# Passes that lie apart cross a slanting edge at different places, which looks like a lag. That
# averages out over the line's features, which in simulated worlds are about this long.
_FEATURE_M, _LEAST_APART_M = 6.0, 0.05


@dataclass(frozen=True)
class Series:
    """Readings of one transmitter along the line. The line runs along y."""

    xyz: Array  # (N, 3)
    velocity: Array  # (N, 3)
    value_db: Array
    is_late: Array  # bool: flown at the end of the sortie, not at its start.

    def __getitem__(self, rows: Array) -> "Series":
        return Series(self.xyz[rows], self.velocity[rows], self.value_db[rows], self.is_late[rows])


@dataclass(frozen=True)
class Fit:
    """The lag, drift and repeatability between two passes, each with its standard error."""

    lag_s: float
    lag_error_s: float
    drift_db: float
    drift_error_db: float
    repeatability_db: float
    repeatability_error_db: float


def fit_passes(series: Sequence[Series], find_lag: bool = True) -> Fit | None:
    """Estimate the lag, drift and repeatability from the passes along one line.

    None if the passes have too few readings side by side. Without `find_lag`, the lag is 0.
    """
    guess_s, lags_s = 0.0, np.zeros(1)
    if find_lag:  # First on a thinned copy of the whole line, which allows the longest lags.
        if not (thinned := _thinned(series)):
            return None
        whole = _Field(thinned)
        most_s = min(_MAX_LAG_S, whole.length_m / 4 / whole.speed_m_s)
        lags_s = whole.search(np.linspace(-most_s, most_s, _GRID))
        weight = whole.weigh(lags_s)[0]
        guess_s = float(weight @ lags_s)
        if abs(guess_s) < 3 * math.sqrt(weight @ (lags_s - guess_s) ** 2):  # It may be chance.
            guess_s = 0.0
    if not (parts := _parts(series, guess_s)):
        return None
    field = _Field(parts)
    if find_lag:
        # The parts are cut for that guess, so far from it they say nothing.
        near = np.abs(lags_s - guess_s) <= field.length_m / 4 / field.speed_m_s
        lags_s = field.search(lags_s[near])
    else:
        field.adapt(0.0)
    weight, drifts_db, variances = field.weigh(lags_s)
    lag_s, drift_db = float(weight @ lags_s), float(weight @ drifts_db)
    differences_db, apart_m = map(
        np.concatenate, zip(*(_compare(p, lag_s) for p in parts), strict=True)
    )
    if len(differences_db) < 2:
        return None
    length_m = float(np.ptp(np.concatenate([part.xyz[:, 1] for part in parts])))
    blur_m = max(apart_m.mean(), _LEAST_APART_M) * math.sqrt(_FEATURE_M / (length_m + _FEATURE_M))
    blur_s = blur_m / (2 * field.speed_m_s) if find_lag else 0.0
    slope_db_m = np.mean([part.value_db.std() for part in parts]) / (_FEATURE_M / 2)
    repeatability_db = float(np.sqrt(np.mean((differences_db - drift_db) ** 2) / 2))
    return Fit(
        lag_s,
        math.sqrt(weight @ (lags_s - lag_s) ** 2 + blur_s**2),
        drift_db,
        math.sqrt(weight @ (variances + (drifts_db - drift_db) ** 2) + (slope_db_m * blur_m) ** 2),
        repeatability_db,
        repeatability_db / math.sqrt(len(differences_db)),
    )


def _compare(part: Series, lag_s: float) -> tuple[Array, Array]:
    """Each late reading less the nearest early one, and how far apart their passes lie there."""
    xyz = part.xyz - lag_s * part.velocity
    early, late = np.flatnonzero(~part.is_late), np.flatnonzero(part.is_late)
    late = late[(xyz[late, 1] >= xyz[early, 1].min()) & (xyz[late, 1] <= xyz[early, 1].max())]
    nearest = early[np.abs(xyz[late, 1, None] - xyz[early, 1]).argmin(axis=1)]
    apart_m = np.linalg.norm((xyz[late] - xyz[nearest])[:, ::2], axis=1)
    return part.value_db[late] - part.value_db[nearest], apart_m


def _thinned(series: Sequence[Series]) -> list[Series]:
    return _telling([s[np.arange(0, len(s.xyz), len(s.xyz) // _PART_ROWS + 1)] for s in series])


def _parts(series: Sequence[Series], lag_s: float) -> list[Series]:
    """Stretches short enough to solve exactly."""
    parts = []
    for whole in series:
        order = np.argsort((whole.xyz - lag_s * whole.velocity)[:, 1])
        parts += [whole[rows] for rows in np.array_split(order, len(order) // _PART_ROWS + 1)]
    return _telling(parts)


def _telling(parts: list[Series]) -> list[Series]:
    """Those that have both passes. Of many, those that vary most say most."""
    parts = [p for p in parts if min(p.is_late.sum(), (~p.is_late).sum()) >= _MIN_ROWS]
    return sorted(parts, key=lambda part: -part.value_db.std())[:_MAX_PARTS]


class _Field:
    """A Matern 3/2 process with white noise. Each part has its own mean, and all one drift."""

    def __init__(self, parts: list[Series]) -> None:
        self._parts = parts
        self.length_m = max(float(np.ptp(part.xyz[:, 1])) for part in parts) + 1
        self._step_m = float(np.median([np.ptp(p.xyz[:, 1]) / len(p.xyz) for p in parts])) + 0.01
        self.speed_m_s = float(np.median([abs(p.velocity[:, 1]).mean() for p in parts]))
        self._settings = np.log([self.length_m / 3, 0.1])  # Correlation distance; noise share.

    def search(self, lags_s: Array) -> Array:
        """Adapt to the likeliest of some lags, and return them with more added near that one."""
        self.adapt(self._likeliest(lags_s))
        for _ in range(2):
            best_s = self._likeliest(lags_s)
            near_s = np.sort(np.abs(lags_s - best_s))[2] * 2
            lags_s = np.union1d(lags_s, np.linspace(-near_s, near_s, 17) + best_s)
            self.adapt(self._likeliest(lags_s))
        # Among many lags, one matches even noise a little. Features must be clearer than that.
        best_s, detailed = self._likeliest(lags_s), self._settings
        least_cost = self.evaluate(best_s)[0]
        self.adapt(best_s, shortest_m=10 * self.length_m)
        if self.evaluate(best_s)[0] > least_cost + _CLEAR:
            self._settings = detailed
        return lags_s

    def weigh(self, lags_s: Array) -> tuple[Array, Array, Array]:
        """For each lag: its probability, the drift in dB, and the drift's variance."""
        cost, drifts_db, variances = np.array([self.evaluate(lag_s) for lag_s in lags_s]).T
        weight = np.exp(cost.min() - cost) * (np.gradient(lags_s) if len(lags_s) > 1 else 1)
        return weight / weight.sum(), drifts_db, variances

    def adapt(self, lag_s: float, shortest_m: float = 0.0) -> None:
        """Choose the correlation distance and the noise that suit the readings at a lag."""

        def cost(settings: Array) -> float:
            self._settings = settings
            return self.evaluate(lag_s)[0]

        # A field that changes from one reading to the next could be matched to noise.
        distances_m = np.array([shortest_m, 10 * self.length_m]) + 4 * self._step_m
        bounds = np.log([distances_m, (1e-7, 1e3)])
        start = self._settings.clip(*bounds.T)
        options = {"ftol": 1e-5, "eps": 1e-4}
        self._settings = scipy.optimize.minimize(cost, start, bounds=bounds, options=options).x

    def evaluate(self, lag_s: float) -> tuple[float, float, float]:
        """The negative log likelihood, the drift in dB, and the drift's variance."""
        distance_m, noise = np.exp(self._settings)
        log_det, freedom, sums = 0.0, -1, np.zeros((2, 2))
        for part in self._parts:
            xyz = part.xyz - lag_s * part.velocity
            apart = cdist(xyz, xyz) * (math.sqrt(3) / distance_m)
            factor = cho_factor((1 + apart) * np.exp(-apart) + noise * np.eye(len(xyz)))
            columns = np.column_stack([np.ones(len(xyz)), part.is_late, part.value_db])
            gram = columns.T @ cho_solve(factor, columns)
            sums += gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0]
            log_det += 2 * np.log(np.diag(factor[0])).sum() + math.log(gram[0, 0])
            freedom += len(xyz) - 1
        drift_db = sums[0, 1] / sums[0, 0]
        variance = max(sums[1, 1] - drift_db * sums[0, 1], 1e-9) / freedom
        cost = (freedom * math.log(variance) + log_det + math.log(sums[0, 0])) / 2
        return cost, drift_db, variance / sums[0, 0]

    def _likeliest(self, lags_s: Array) -> float:
        return float(min(lags_s, key=lambda lag_s: self.evaluate(lag_s)[0]))
