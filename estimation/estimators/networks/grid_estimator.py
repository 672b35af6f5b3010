"""The convolutional networks behind the common estimator interface, for maps of any size."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.base import Uses, one_thread
from radiosurvey.estimation.estimators.networks.base import NetworkEstimator
from radiosurvey.estimation.estimators.networks.card import Card, Design
from radiosurvey.estimation.estimators.raster import Raster, grid_points

if TYPE_CHECKING:
    from torch import nn

    from radiosurvey.estimation.estimators.networks.network import Network

_OVERLAP = 4  # Tiles that cover a point, along each axis.
_BATCH = 32
Window = tuple[slice, slice]


class GridEstimator(NetworkEstimator):
    """A convolutional network that completes the grid of readings.

    An estimate is that of the nearest grid point. A large area is covered by overlapping tiles,
    which are blended. A tile with more readings than any training patch had is estimated from
    several shares of them.

    Parameters
    ----------
    model : str or Path, optional
        A file from `radiosurvey train`. By default, the weights that come with radiosurvey, if any.
    spacing_m : float, optional
        The spacing of the data's grid; by default, the one that the model was trained on. The
        default weights are stretched to it. A `model` that was trained on another is refused.
    """

    uses, gives_std = Uses(grid=True), False

    def __init__(self, model: str | Path | None = None, spacing_m: float | None = None) -> None:
        self.model, self.spacing_m = model, spacing_m

    @staticmethod
    @abstractmethod
    def layers(inputs: int, design: Design) -> "nn.Module":
        """Make the layers that turn pictures of `inputs` channels into estimates."""

    @classmethod
    def std_layers(cls, inputs: int, design: Design) -> "nn.Module":
        """Make the layers that estimate the uncertainty, if the network `gives_std`."""
        return cls.layers(inputs, design)

    @classmethod
    def build(cls, design: Design) -> "Network":
        """Make the network, with random weights."""
        from radiosurvey.estimation.estimators.networks.grid_network import GridNetwork

        return GridNetwork(design, cls.layers, cls.std_layers if cls.gives_std else None)

    @classmethod
    def helper_maps(cls, design: Design, xy: Array, value_db: Array, corner: Array) -> Array:
        """Map a patch with each helper, from unquantized readings: (helpers, side, side) in dB.

        `corner` is the patch's first grid point, in steps along x and y.
        """
        assert design.spacing_m
        points = grid_points(corner, design.side, design.spacing_m)
        maps = [
            helper(**design.helpers[helper.name]).fit(xy, value_db).predict(points)
            for helper in cls.training.helpers
        ]
        return np.reshape(maps, (-1, design.side, design.side))

    def _fit(self, xy: Array, value_db: Array) -> None:
        card, network = self.load(self.model)
        design = card.recipe.design
        assert design.spacing_m
        step_m = self.spacing_m or design.spacing_m
        if self.model and not math.isclose(step_m, design.spacing_m, rel_tol=0.01):
            raise InputError(
                f"{self.model} was trained on a grid of {design.spacing_m:g} m, and this one has "
                f"{step_m:g} m; train on such data, or use hybrid, which has no grid."
            )
        bands = len(design.bases.frequencies_hz) if design.bases else 1
        if value_db.size != bands * len(xy):
            raise InputError(
                f"{self.model or self.name} maps {bands} frequencies at once, and these readings "
                f"have {value_db.size // len(xy)}."
            )
        walls_xy, reach_m = self._buildings_xy(), design.side * step_m
        is_near = (walls_xy > xy.min(axis=0) - reach_m) & (walls_xy < xy.max(axis=0) + reach_m)
        walls_xy = walls_xy[is_near.all(axis=1)]
        self._raster = raster = Raster.of(xy, value_db, step_m, design.side, walls_xy)
        self._inside = np.zeros(raster.shape, bool)
        self._inside[raster.index(walls_xy)] = True
        taper = np.sin(np.pi * (np.arange(design.side) + 0.5) / design.side) ** 2
        sums, weights = np.zeros((bands + self.gives_std, *raster.shape)), np.zeros(raster.shape)
        tiles = self._tiles(card, xy, value_db)
        with one_thread():
            while batch := list(islice(tiles, _BATCH)):
                windows, shares, *inputs = zip(*batch, strict=True)
                std_count = len(batch) if self.gives_std else 0
                mean_db, std_db = network.evaluate(*map(np.array, inputs), std_count=std_count)
                maps = np.concatenate([mean_db, std_db], 1) if self.gives_std else mean_db
                for window, share, tile in zip(windows, shares, maps, strict=True):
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
        side, inside = design.side, self._inside
        measured, index = raster.measured & ~inside, np.column_stack(raster.index(xy))
        assert design.spacing_m
        tree = KDTree(index)
        xy = xy * design.spacing_m / raster.spacing_m  # As the helpers know it.
        starts = [
            np.linspace(0, n - side, math.ceil((n - side) * _OVERLAP / side) + 1)
            .round()
            .astype(int)
            for n in raster.shape
        ]
        for x, y in product(*starts):
            window, corner = (slice(x, x + side), slice(y, y + side)), np.array([x, y])
            if not (points := rng.permutation(np.flatnonzero(measured[window]))).size:
                continue
            classical = np.empty((0, side, side))
            if design.helpers:
                near = tree.query_ball_point(corner + (side - 1) / 2, side / 2, np.inf)
                near = rng.permutation(near)[: 10 * design.observations[1]]
                classical = self.helper_maps(
                    design, xy[near], value_db[near], raster.corner + corner
                )
            shares = np.array_split(points, math.ceil(len(points) / design.observations[1]))
            for share in shares:
                seen = np.zeros((side, side), bool)
                seen.flat[share] = True
                levels = np.where(seen, raster.value_db[:, *window], np.nan)
                yield window, 1 / len(shares), levels, inside[None, *window], classical

    def _buildings_xy(self) -> Array:
        return np.empty((0, 2))
