"""Inference from many readings, at a cost that grows linearly with their number.

The readings are split into small compact tiles. A tile is solved exactly, given the readings near
it, and means of ever larger groups of those farther away.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import covariance
from radiosurvey.estimation.estimators.auto.covariance import Places
from radiosurvey.estimation.estimators.auto.inference import first_sites, infer, next_sites
from radiosurvey.estimation.estimators.auto.learning import is_gaussian, learn
from radiosurvey.estimation.estimators.auto.local import LocalRatio
from radiosurvey.estimation.estimators.auto.noise import Mixture, Readings
from radiosurvey.estimation.estimators.auto.prior import extent_m
from radiosurvey.estimation.estimators.auto.tree import Pooled, Tree

_SITE_TILE, _SITE_READINGS, _SITE_SWEEPS, _SITE_BATCH = 56, 72, 3, 16
_TILE, _OBSERVATIONS, _TILE_BATCH = 128, 192, 64
_POINT_BATCH = 500
_LOSS_GROUPS, _LOSS_REACH, _LOSS_DOUBT = 128, 0.15, 100
_BATCHES_A_THREAD = 32


class Tiled:
    """A Gaussian process whose settings are learned from the readings, solved tile by tile."""

    def __init__(
        self, places: Places, readings: Readings, dropouts: bool, track: list[int]
    ) -> None:
        xyz = places.xyz
        self._nearest, tree = KDTree(xyz, balanced_tree=False), Tree(xyz)
        row, self._roughness = learn(places, readings, tree.order, dropouts, track)
        if covariance.PATTERN not in places.terms:
            row[covariance.PATTERN] = covariance.NEVER
        self.settings, self.shares = row[None], np.ones(1)
        self.field_db = readings.value_db.copy()  # At the readings, if some may be dropouts.
        self.sites = first_sites(self.settings, readings)[0]
        if not is_gaussian(row, readings):
            self._find_sites(tree.tiles(_SITE_TILE), places, readings)
        self._loss = _local_loss(row, places, readings, self.field_db, tree.order)
        self._pooled = Pooled(tree, row, places, self.sites)
        sizes = [len(tile) for tile in tree.tiles(_TILE)]
        self._tile_of = np.empty(len(places), int)
        self._tile_of[tree.order] = np.repeat(np.arange(len(sizes)), sizes)
        ordered, starts = xyz[tree.order], np.cumsum([0, *sizes[:-1]])
        self._low, self._high = (end.reduceat(ordered, starts) for end in (np.minimum, np.maximum))
        self._nodes: dict[int, Array] = {}  # Of each tile that was solved, and their weights.
        self._weights: dict[int, Array] = {}

    def predict(self, places: Places, with_variance: bool) -> tuple[Array, Array]:
        """Return the field's mean (dB) and variance (dB²), each (1, len(places))."""
        xyz = places.xyz[:, : self._nearest.m]
        nearest = self._nearest.query(xyz)[1]
        found = self._from_tiles(self._tile_of[nearest], places, with_variance)
        if self._nearest.m == 3:
            # A tile sees other layers only coarsely, so between two, each has its share.
            rise_m = xyz[:, 2] - self._nearest.data[nearest, 2]
            other = self._nearest.query(xyz + np.outer(rise_m, [0, 0, 1]))[1]
            apart_m = np.abs(self._nearest.data[other, 2] - self._nearest.data[nearest, 2])
            share = np.clip(2 * np.abs(rise_m) / np.maximum(apart_m, 1e-3) - 0.5, 0, 0.5)
            if len(at := np.flatnonzero((share > 0) & (apart_m > np.abs(rise_m)))):
                theirs = self._from_tiles(self._tile_of[other[at]], places[at], with_variance)
                found[..., at] += share[at] * (theirs - found[..., at])
        mean, variance = found
        return mean, variance * self.roughness(places) if with_variance else variance

    def _from_tiles(self, tile_of: Array, places: Places, with_variance: bool) -> Array:
        """The mean and variance (2, 1, len(places)), each as the place's own tile has them."""
        mean, variance = found = np.zeros((2, 1, len(places)))
        order = np.argsort(tile_of, kind="stable")
        tiles, starts = np.unique(tile_of[order], return_index=True)
        groups = np.split(order, starts[1:])

        def solve(batch: slice) -> None:
            if new := [tile for tile in tiles[batch] if tile not in self._nodes]:
                chosen = self._pooled.around(self._low[new], self._high[new], _OBSERVATIONS)
                self._nodes.update(zip(new, chosen, strict=True))
            for tile, group in zip(tiles[batch], groups[batch], strict=True):
                mean[0, group], variance[0, group] = self._solve(tile, places[group], with_variance)

        _in_batches(solve, len(tiles), _TILE_BATCH)
        return found

    def roughness(self, places: Places) -> Array:
        """Return the field's variance at some places, relative to that of the settings."""
        return self._roughness.at(places.xyz)

    def loss_db(self, places: Places) -> Array:
        """Return how far dropouts lower a reading on average, at some places or at any."""
        loss_db = Mixture.of(self.settings).mean_loss_db
        return loss_db * self._loss.at(places.xyz) if self._loss else loss_db

    def _solve(self, tile: int, places: Places, with_variance: bool) -> tuple[Array, Array]:
        known, sites = self._pooled.observations(self._nodes[tile], self.settings[0])
        if with_variance or tile not in self._weights:
            matrix = covariance.covariance(self.settings, known, known)[0]
            matrix[np.diag_indices(len(known))] += sites.variance
            factor = linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
            self._weights[tile] = linalg.cho_solve(
                (factor, True), sites.value_db, check_finite=False
            )
        mean, variance = np.empty(len(places)), covariance.variance(self.settings, places)[0]
        for first in range(0, len(places), _POINT_BATCH):
            part = slice(first, first + _POINT_BATCH)
            cross = covariance.covariance(self.settings, known, places[part])[0].T
            mean[part] = cross @ self._weights[tile]
            if with_variance:
                whitened = linalg.solve_triangular(factor, cross.T, lower=True, check_finite=False)
                variance[part] -= np.einsum("ij,ij->j", whitened, whitened)
        return mean, variance

    def _find_sites(self, tiles: list[Array], places: Places, readings: Readings) -> None:
        """Judge each tile's readings by expectation propagation, among those around them."""
        xyz = self._nearest.data

        def judge(batch: slice) -> None:
            centres = np.array([xyz[tile].mean(axis=0) for tile in tiles[batch]])
            around = self._nearest.query(centres, _SITE_READINGS)[1]
            index = np.array(list(map(_filled_up, tiles[batch], around)))
            settings = np.repeat(self.settings, len(index), axis=0)
            posterior = infer(settings, places[index], readings[index], _SITE_SWEEPS)
            found = next_sites(posterior)
            own = np.arange(_SITE_READINGS) < [[len(tile)] for tile in tiles[batch]]
            self.field_db[index[own]] = posterior.update.mean[own]
            self.sites.value_db[index[own]] = found.value_db[own]
            self.sites.variance[index[own]] = found.variance[own]

        _in_batches(judge, len(tiles), _SITE_BATCH)


def _filled_up(tile: Array, near: Array) -> Array:
    """A tile's own readings, and then the nearest others, as many in all as `near` has."""
    others = near[(near[:, None] != tile).all(axis=1)]
    return np.concatenate([tile, others])[: len(near)]


def _local_loss(
    row: Array, places: Places, readings: Readings, field_db: Array, order: Array
) -> LocalRatio | None:
    """Where dropouts cost more or less than overall, as they do near the noise. None without."""
    if not (loss_db := float(Mixture.of(row[None]).mean_loss_db[0, 0])):
        return None
    xyz, losses = places.xyz, np.where(readings.below, 1, (field_db - readings.value_db) / loss_db)
    groups = np.array_split(order, _LOSS_GROUPS)
    centres_xyz = np.array([xyz[group].mean(axis=0) for group in groups])
    sums = np.array([(losses[group].sum(), len(group)) for group in groups])
    return LocalRatio(centres_xyz, sums, _LOSS_REACH * extent_m(places), _LOSS_DOUBT)


def _in_batches(work: Callable[[slice], None], count: int, size: int) -> None:
    """Work through `count` items in batches, on all cores if there are enough."""
    batches = [slice(first, first + size) for first in range(0, count, size)]
    threads = min(os.cpu_count() or 1, len(batches) // _BATCHES_A_THREAD + 1)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, batches))
