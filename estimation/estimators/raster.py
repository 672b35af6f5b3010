"""Readings as a picture on the grid, for the estimators that work on pictures."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.grid import group_means

MAX_POINTS = 4_000_000


@dataclass(frozen=True)
class Raster:
    """The mean reading at each point of a rectangular part of the grid."""

    corner: Array  # The first grid point, in steps along x and y.
    spacing_m: float
    value_db: Array  # (channels, along x, along y): the dB mean, or NaN without readings.

    @classmethod
    def of(
        cls,
        xy: Array,
        value_db: Array,
        spacing_m: float,
        least_side: int = 1,
        also_xy: Array | None = None,
    ) -> Self:
        """Average readings at positions (N, 2) onto the grid. `value_db` is (N,) or (N, channels).

        The raster is widened to cover `also_xy`, and to at least `least_side` grid points a side.
        """
        steps = np.rint(xy / spacing_m).astype(int)
        covered = steps if also_xy is None else np.vstack([steps, np.rint(also_xy / spacing_m)])
        covered = covered.astype(int)
        span = np.ptp(covered, axis=0) + 1
        shape = np.maximum(span, least_side)
        if shape.prod(dtype=float) > MAX_POINTS:
            raise InputError(
                f"The readings span {span[0]:,} by {span[1]:,} grid points {spacing_m:g} m apart; "
                f"the limit is {MAX_POINTS:,} points. Map a smaller area, or use auto."
            )
        corner = covered.min(axis=0) - (shape - span) // 2
        index = np.ravel_multi_index(tuple((steps - corner).T), shape)
        means_db = group_means(index, value_db.reshape(len(xy), -1), shape.prod())
        return cls(corner, spacing_m, means_db.reshape(-1, *shape))

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of grid points along x and along y."""
        return tuple(self.value_db.shape[1:])

    @property
    def measured(self) -> Array:
        """A mask of the grid points that have a reading in every channel."""
        return np.asarray(np.isfinite(self.value_db).all(axis=0))

    def index(self, xy: Array) -> tuple[Array, Array]:
        """Return the x and y indices of the raster's points nearest to positions (M, 2)."""
        steps = (np.rint(xy / self.spacing_m) - self.corner).clip(0, np.array(self.shape) - 1)
        return steps[:, 0].astype(int), steps[:, 1].astype(int)


def grid_points(corner: Array, side: int, spacing_m: float) -> Array:
    """List a square of grid points, (side * side, 2) in metres, in a flattened raster's order.

    `corner` is the first, in steps along x and y.
    """
    points: Array = (np.indices((side, side)).reshape(2, -1).T + corner) * spacing_m
    return points
