"""The convolutional networks behind the common estimator interface, for maps of any size."""

import math
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.base import MapEstimator, as_positions, one_thread
from radiosurvey.estimation.estimators.bases import Bases
from radiosurvey.estimation.estimators.networks.card import Card
from radiosurvey.estimation.estimators.networks.grid_examples import guesses
from radiosurvey.estimation.estimators.networks.storage import load_model, predicting
from radiosurvey.estimation.estimators.raster import Raster

_OVERLAP = 4  # Tiles that cover a point, along each axis.
_BATCH = 32
Window = tuple[slice, slice]


class GridEstimator(MapEstimator):
    """`model` is a file from `radiosurvey train`. If given, `spacing_m` must be the model's.

    An estimate is that of the nearest grid point. A large area is covered by overlapping tiles,
    which are blended. A tile with more readings than any training patch had is estimated from
    several shares of them.
    """

    name: ClassVar[str]
    gives_std = False

    def __init__(self, model: str | Path | None = None, spacing_m: float | None = None) -> None:
        self.model, self.spacing_m = model, spacing_m

    @property
    def card(self) -> Card:
        return load_model(self.model, self.name)[0]

    def _fit(self, xy: Array, value_db: Array) -> None:
        card, network = load_model(self.model, self.name)
        design = card.recipe.design
        assert design.spacing_m
        if self.spacing_m and not math.isclose(self.spacing_m, design.spacing_m, rel_tol=0.01):
            raise InputError(
                f"{self.model} was trained on a grid of {design.spacing_m:g} m, and this one has "
                f"{self.spacing_m:g} m; train on such data, or use hybrid, which has no grid."
            )
        bands = len(design.bases.frequencies_hz) if design.bases else 1
        if value_db.size != bands * len(xy):
            raise InputError(
                f"{self.model} maps {bands} frequencies at once, and these readings have "
                f"{value_db.size // len(xy)}."
            )
        self._raster = raster = Raster.of(xy, value_db, design.spacing_m, design.side)
        taper = np.sin(np.pi * (np.arange(design.side) + 0.5) / design.side) ** 2
        sums, weights = np.zeros((bands + self.gives_std, *raster.shape)), np.zeros(raster.shape)
        tiles = self._tiles(card, xy, value_db)
        with one_thread(), predicting():
            while batch := list(islice(tiles, _BATCH)):
                windows, shares, *inputs = zip(*batch, strict=True)
                pictures = (torch.tensor(np.array(part), dtype=torch.float32) for part in inputs)
                mean_db, std_db = network(*pictures, len(batch) * self.gives_std)
                maps = torch.cat([mean_db, std_db], 1) if self.gives_std else mean_db
                for window, share, tile in zip(windows, shares, maps.numpy(), strict=True):
                    weight = share * np.outer(taper, taper)
                    sums[:, *window] += weight * tile
                    weights[window] += weight
        sums[bands:, weights == 0] = value_db.std()  # Far from all readings, their mean will do.
        self._maps = sums / np.where(weights, weights, 1)

    def _predict(self, xy: Array, with_std: bool) -> tuple[Array, Array | None]:
        values = self._maps[:, *self._raster.index(xy)]
        if self.gives_std:
            return values[0], values[1]
        return values.T if len(values) > 1 else values[0], None

    def _tiles(
        self, card: Card, xy: Array, value_db: Array
    ) -> Iterator[tuple[Window, float, Array, Array, Array]]:
        """Where each lies, its weight, and the network's inputs."""
        design, raster, rng = card.recipe.design, self._raster, np.random.default_rng(0)
        side, inside = design.side, self._buildings()
        measured, index = raster.measured & ~inside, np.column_stack(raster.index(xy))
        tree = KDTree(index)
        starts = [
            np.linspace(0, n - side, math.ceil((n - side) * _OVERLAP / side) + 1)
            .round()
            .astype(int)
            for n in raster.shape
        ]
        for x, y in product(*starts):
            window, corner = (slice(x, x + side), slice(y, y + side)), np.array([x, y])
            if not (cells := rng.permutation(np.flatnonzero(measured[window]))).size:
                continue
            classical = np.empty((0, side, side))
            if design.helpers:
                near = tree.query_ball_point(corner + (side - 1) / 2, side / 2, np.inf)
                near = rng.permutation(near)[: 10 * design.observations[1]]
                classical = guesses(design, xy[near], value_db[near], raster.corner + corner)
            shares = np.array_split(cells, math.ceil(len(cells) / design.observations[1]))
            for share in shares:
                seen = np.zeros((side, side), bool)
                seen.flat[share] = True
                levels = np.where(seen, raster.value_db[:, *window], np.nan)
                yield window, 1 / len(shares), levels, inside[None, *window], classical

    def _buildings(self) -> Array:
        return np.zeros(self._raster.shape, bool)


class Cnn1(GridEstimator):
    name, gives_std = "cnn1", True


class Cnn2(GridEstimator):
    name = "cnn2"


class Cnn3(GridEstimator):
    name, gives_std = "cnn3", True


class Cnn4(GridEstimator):
    name = "cnn4"


class Frade(GridEstimator):
    name = "frade"


class Autoencoder(GridEstimator):
    """`buildings_xy` lists grid points inside buildings. The estimate there is NaN."""

    name = "autoencoder"

    def __init__(
        self,
        model: str | Path | None = None,
        spacing_m: float | None = None,
        buildings_xy: ArrayLike | None = None,
    ) -> None:
        super().__init__(model, spacing_m)
        self.buildings_xy = buildings_xy

    @property
    def bases(self) -> Bases | None:
        return self.card.recipe.design.bases

    def fit_spectra(self, xy: Array, levels_db: Array) -> Self:
        """For a model with bases. `predict` then gives a column for each frequency."""
        if not len(xy):
            raise InputError("No position has a reading at every frequency.")
        self.mean_db_ = float(levels_db.mean())
        self._fit(xy, levels_db - self.mean_db_)
        return self

    def _fit(self, xy: Array, value_db: Array) -> None:
        super()._fit(xy, value_db)
        self._maps[:, self._buildings()] = np.nan

    def _buildings(self) -> Array:
        inside, raster = super()._buildings(), self._raster
        if self.buildings_xy is not None:
            if not self.card.recipe.design.buildings:
                raise InputError(f"{self.model} has seen no buildings; train it with --buildings.")
            steps = np.rint(as_positions(self.buildings_xy) / raster.spacing_m) - raster.corner
            within = ((steps >= 0) & (steps < raster.shape)).all(axis=1)
            inside[tuple(steps[within].astype(int).T)] = True
        return inside
