"""Restores the edges and narrow nulls that a Gaussian process rounds off.

Such a process expects the same roughness all around. It takes a rare, sharp feature for noise, and
is as sure of itself there as anywhere.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto.track import scatter_along_db
from radiosurvey.processing.quality.dips import Dips, above_neighbours_db

# From positions (M, 3), and whether to give a standard deviation, to the mean and that, in dB.
Estimate = Callable[[Array, bool], tuple[Array, Array]]

_JUMP_DB = 6.0  # The least step between neighbouring readings that counts as sharp.
_LEAST_MISFIT_DB = 1.0
_FADING_DB = 2.0  # Readings that scatter by more than this fade, and a fade may have any depth.
_ERRORS = 4  # How many of its standard errors a reading may be off by chance.
_NEAREST, _DIRECTIONS = 4, 6
_MIN_READINGS = 20
_SAME_PLACE_M = 1e-6


class SharpFeatures:
    """Readings (N,) in dB at positions (N, 3) in metres, which an estimate is held against.

    `error_db` (N,) holds their stated errors, and `order` (N,) sorts them along the track.
    `faults` is given if the instrument has dropouts. Its lone peaks then count for nothing, and a
    reading below the estimate counts only if it recurs.
    """

    def __init__(
        self, xy: Array, value_db: Array, error_db: Array, order: Array, faults: Dips | None
    ) -> None:
        used = ~faults.peaks if faults else np.ones(len(xy), bool)
        self._tree, self._value_db = KDTree(xy[used]), value_db[used]
        self._may_drop = ~faults.recurring[used] if faults else ~used
        self._error_db = error_db[used]
        self._is_few = self._tree.n < _MIN_READINGS
        self._scatter_db, self._has_edges = 0.0, False
        self._in_dip = np.zeros(self._tree.n, bool)
        if not (faults or self._is_few):
            along_db = value_db[order]
            self._in_dip[order] = above_neighbours_db(along_db) < -_JUMP_DB
            self._scatter_db = scatter_along_db(along_db)
            spread_db = np.sqrt(6) * self._scatter_db  # Of a second difference.
            self._has_edges = np.abs(np.diff(along_db, 2)).max() > max(
                _ERRORS * spread_db, _JUMP_DB
            )

    def restore(
        self, estimate: Estimate, fitted_db: float, track_db: float, xy: Array, with_std: bool
    ) -> tuple[Array, Array]:
        """Estimate the mean and standard deviation in dB at positions (M, 3), with sharp features.

        `fitted_db` is the scatter of a reading, as `estimate` has it, and `track_db` its noise that
        lasts along the track. The mean follows the readings that it misses by more than both, where
        a neighbour bears them out. The deviation covers the levels on both sides of a jump, whose
        place between the readings is unknown.
        """
        mean_db, std_db = estimate(xy, with_std)
        if self._is_few or not len(xy):
            return mean_db, std_db
        scatter_db = self._scatter_db or fitted_db
        # Scatter of several dB is fading, whose dips reach far beyond four deviations.
        both_db = float(np.hypot(scatter_db, track_db))
        noise_db = max(_LEAST_MISFIT_DB, both_db * (_ERRORS + both_db / 2))
        near, distance_m = self._around(xy)
        weights = np.maximum(distance_m, _SAME_PLACE_M) ** -2
        weights /= weights.sum(axis=1, keepdims=True)

        least_db = noise_db / 2 if self._has_edges else noise_db  # The least misfit at a jump.
        suspect = np.abs(self._off_db(near, mean_db[:, None])) > least_db
        rows, index = np.unique(near[suspect], return_inverse=True)
        misfit_db, reach_m = self._misfits(estimate, rows, noise_db, least_db)
        shift_db = np.zeros(near.shape)
        reaches = distance_m[suspect] / reach_m[index]
        shift_db[suspect] = misfit_db[index] * np.exp(-(reaches**2))
        mean_db = mean_db + (weights * shift_db).sum(axis=1)
        if not with_std:
            return mean_db, std_db
        if self._has_edges:  # They make a fit so rough that it takes on the noise of each reading.
            std_db = np.sqrt(np.maximum(std_db**2, scatter_db**2 - 2 * fitted_db**2))
        usual_db = np.maximum(_ERRORS * np.hypot(std_db, both_db), max(noise_db, _JUMP_DB))
        left_db = self._off_db(near, mean_db[:, None])
        left_db[np.abs(left_db) < usual_db[:, None]] = 0
        left_db[self._in_dip[near] & (both_db > _FADING_DB)] = 0
        variance = (weights * (left_db**2 + (shift_db != 0) * scatter_db**2)).sum(axis=1)
        return mean_db, np.sqrt(std_db**2 + variance)

    def _off_db(self, rows: Array, level_db: Array) -> Array:
        """How far some readings lie above a level; 0 if their error or a dropout may explain it."""
        off_db = self._value_db[rows] - level_db
        is_explained = np.abs(off_db) < _ERRORS * self._error_db[rows]
        return np.where(is_explained | self._may_drop[rows] & (off_db < 0), 0, off_db)

    def _around(self, xy: Array) -> tuple[Array, Array]:
        """The readings around each position, and their distances: both (M, count).

        The nearest ones may all lie on one line, so others are looked for in every direction.
        """
        distance_m, nearest = self._tree.query(xy, _NEAREST)
        angles = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False)
        ring = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(_DIRECTIONS)])
        aside_m = np.hypot(*(self._tree.data[nearest[:, 0]] - xy).T[:2])
        beyond = self._tree.query(xy[:, None] + 4 * aside_m[:, None, None] * ring)[1]
        near = np.sort(np.hstack([nearest, beyond]), axis=1)
        distance_m = np.linalg.norm(self._tree.data[near] - xy[:, None], axis=-1)
        return near, np.where(np.diff(near, prepend=-1) == 0, np.inf, distance_m)

    def _misfits(
        self, estimate: Estimate, rows: Array, noise_db: float, least_db: float
    ) -> tuple[Array, Array]:
        """What the estimate misses of some readings at a jump, or 0, and how far that reaches."""
        xy, value_db, misfit_db = self._tree.data[rows], self._value_db[rows], np.zeros(len(rows))
        distance_m, near = self._tree.query(xy, _NEAREST + 1)
        steps_db = np.abs(self._value_db[near] - value_db[:, None])
        if (at_jump := steps_db.max(axis=1) > max(noise_db, _JUMP_DB)).any():
            misfit_db[at_jump] = self._off_db(rows[at_jump], estimate(xy[at_jump], False)[0])
        alike = steps_db < np.maximum(np.abs(misfit_db[:, None]) / 2, least_db * self._has_edges)
        alike &= near != rows[:, None]
        misfit_db[~alike.any(axis=1) | (np.abs(misfit_db) < least_db)] = 0
        return misfit_db, distance_m[:, -1] + _SAME_PLACE_M
