"""Inference from many readings, at a cost that grows linearly with their number.

The readings are split into small compact tiles. A tile is solved exactly, given its close
neighbours and ever thinner samples of the readings farther away.
"""

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import covariance
from radiosurvey.estimation.estimators.auto.covariance import Places
from radiosurvey.estimation.estimators.auto.inference import Sites, first_sites, infer, next_sites
from radiosurvey.estimation.estimators.auto.learning import is_gaussian, learn
from radiosurvey.estimation.estimators.auto.noise import Readings

_TILE_READINGS = 40
_SITE_NEIGHBOURS, _SITE_SWEEPS, _SITE_BATCH = 96, 4, 32
_NEIGHBOURS, _FAR_NEIGHBOURS, _THINNING = 200, 40, 8
_BATCH = 2000
_SAME_PLACE_M = 1e-3


class Tiled:
    """A Gaussian process whose settings are learned from the readings, solved tile by tile."""

    def __init__(self, candidates: Array, places: Places, readings: Readings) -> None:
        self._places, self._tree = places, KDTree(places.xy)
        levels = _halvings(self._tree.data)
        learned = learn(candidates, places, readings, levels)
        self.settings, self.shares, self._tiles = learned.row[None], np.ones(1), levels[-1]
        self._local = learned.at(np.array([self._tree.data[t].mean(axis=0) for t in self._tiles]))
        self._tile_of = np.empty(len(places), int)
        for number, tile in enumerate(self._tiles):
            self._tile_of[tile] = number
        self._samples: list[tuple[Array, KDTree]] = []
        sample = np.concatenate(self._tiles)  # In this order, a stride samples evenly.
        while len(sample) > 2 * _FAR_NEIGHBOURS:
            sample = sample[:: min(_THINNING, len(sample) // _FAR_NEIGHBOURS)]
            self._samples.append((sample, KDTree(self._tree.data[sample])))
        self.field_db = readings.value_db.copy()  # At the readings, if some may be dropouts.
        self._first, self._sites = _pooled(self._tree.data, self._find_sites(readings))

    def predict(self, places: Places, with_variance: bool) -> tuple[Array, Array]:
        """Return the field's mean (dB) and variance (dB²), each (1, len(places))."""
        mean, variance = np.empty((2, 1, len(places)))
        tile_of = self._tile_of[self._tree.query(places.xy)[1]]
        order = np.argsort(tile_of, kind="stable")
        for group in np.split(order, np.unique(tile_of[order], return_index=True)[1])[1:]:
            tile = tile_of[group[0]]
            near = np.unique(self._first[self._neighbours(self._tiles[tile])])
            settings = self._local[None, tile]
            variance[:, group] = covariance.variance(settings, places[group])
            known, sites = self._places[near], self._sites[near]
            matrix = covariance.covariance(settings, known, known)[0] + np.diag(sites.variance)
            factor = linalg.cholesky(matrix, lower=True, check_finite=False)
            weights = linalg.cho_solve((factor, True), sites.value_db, check_finite=False)
            for part in np.split(group, range(_BATCH, len(group), _BATCH)):
                cross = covariance.covariance(settings, known, places[part])[0]
                mean[0, part] = weights @ cross
                if with_variance:
                    whitened = linalg.solve_triangular(
                        factor, cross, lower=True, check_finite=False
                    )
                    variance[0, part] -= np.square(whitened).sum(axis=0)
        return mean, variance

    def _find_sites(self, readings: Readings) -> Sites:
        sites = first_sites(self.settings, readings)[0]
        if is_gaussian(self.settings[0], readings):
            return sites
        for first in range(0, len(self._tiles), _SITE_BATCH):
            tiles = self._tiles[first : first + _SITE_BATCH]
            index = np.array([self._around(tile, _SITE_NEIGHBOURS) for tile in tiles])
            settings = self._local[first : first + _SITE_BATCH]
            posterior = infer(settings, self._places[index], readings[index], _SITE_SWEEPS)
            found = next_sites(posterior)
            for row, tile in enumerate(tiles):
                self.field_db[tile] = posterior.update.mean[row, : len(tile)]
                sites.value_db[tile] = found.value_db[row, : len(tile)]
                sites.variance[tile] = found.variance[row, : len(tile)]
        return sites

    def _around(self, tile: Array, count: int) -> Array:
        """The tile's own readings first, then the nearest others."""
        xy = self._tree.data[tile]
        near = self._tree.query(xy.mean(axis=0), 2 * count)[1]
        near = near[~np.isin(near, tile)]
        apart = np.square(self._tree.data[near, None] - xy).sum(axis=-1).min(axis=1)
        return np.concatenate([tile, near[np.argsort(apart, kind="stable")]])[:count]

    def _neighbours(self, tile: Array) -> Array:
        centre = self._tree.data[tile].mean(axis=0)
        far = [sample[tree.query(centre, _FAR_NEIGHBOURS)[1]] for sample, tree in self._samples]
        return np.concatenate([self._around(tile, _NEIGHBOURS), *far])


def _pooled(xy: Array, sites: Sites) -> tuple[Array, Sites]:
    """For each reading, the first at its place, and the one site that acts like all those there.

    A search for neighbours would take only some of them, by their order.
    """
    _, first, place = np.unique(
        np.rint(xy / _SAME_PLACE_M) @ [1, 1j, np.pi], return_index=True, return_inverse=True
    )
    precision = np.bincount(place, 1 / sites.variance)
    value_db = np.bincount(place, sites.value_db / sites.variance) / precision
    return first[place], Sites(value_db, 1 / precision)[place]


def _halvings(xy: Array) -> list[list[Array]]:
    """All readings, their halves along the longer side, and so on down to the tiles."""
    order = np.arange(len(xy))
    levels = [[order]]
    while len(levels[-1][-1]) > _TILE_READINGS:
        for index in levels[-1]:  # Each is a view of `order`.
            points = xy[index]
            along = points[:, np.ptp(points, axis=0).argmax()]
            index[:] = index[np.argpartition(along, len(index) // 2)]
        levels.append([half for index in levels[-1] for half in np.split(index, [len(index) // 2])])
    return levels
