"""Pairs the readings of two surveys in squares, as they are never taken at the same spots."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import map_coordinates

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.rasters import pixel_centres

_SHARED = 0.75  # Squares grow until both surveys have been in this share of the sparser one's.
_GROWTH = (1, 1.25, 1.5, 2, 2.5, 3, 4)
_BORDER = 3  # Empty squares on each side.


@dataclass(frozen=True)
class Squares:
    """The mean of B's readings less that of A's, in each square of a raster (y, x)."""

    side_m: float
    first_xy: Array  # The centre of square [0, 0].
    difference_db: Array  # 0 where the weight is.
    weight: Array  # In inverse proportion to its variance. 0 unless both have readings there.

    @classmethod
    def of(cls, a: Array, b: Array, least_side_m: float) -> Self:
        """Pair two surveys' readings, each (N, 3): x and y in metres, and a level in dB."""
        for growth in _GROWTH:
            side_m = growth * least_side_m
            steps = [np.rint(readings[:, :2] / side_m).astype(int) for readings in (a, b)]
            first = np.vstack(steps).min(axis=0) - _BORDER
            columns, rows = np.vstack(steps).max(axis=0) - first + _BORDER + 1
            index = [(step - first) @ [1, columns] for step in steps]
            counts = np.array([np.bincount(own, minlength=rows * columns) for own in index])
            if (both := counts.all(axis=0)).sum() >= _SHARED * (counts > 0).sum(axis=1).min():
                break
        difference_db, weight = np.zeros((2, rows * columns))
        if both.any():
            sums = [np.bincount(i, r[:, 2], both.size) for i, r in zip(index, (a, b), strict=True)]
            counts = counts[:, both]
            difference_db[both] = sums[1][both] / counts[1] - sums[0][both] / counts[0]
            # More readings than usual, as where a vehicle waited, mostly repeat one another.
            counted = np.minimum(counts, np.median(counts, axis=1, keepdims=True))
            weight[both] = 1 / (1 / counted).sum(axis=0)
        shape = rows, columns
        return cls(side_m, first * side_m, difference_db.reshape(shape), weight.reshape(shape))

    @property
    def xy(self) -> Array:
        """The centres: (y, x, 2) in metres."""
        rows, columns = self.weight.shape
        steps = pixel_centres(np.arange(columns), np.arange(rows)).reshape(rows, columns, 2)
        centres: Array = self.first_xy + self.side_m * steps
        return centres

    def at(self, raster: Array, xy: Array, order: int = 1) -> Array:
        """Interpolate a raster of the squares at positions (..., 2). NaN outside it.

        Order 0 takes the square that a position lies in.
        """
        steps = np.moveaxis((xy - self.first_xy) / self.side_m, -1, 0)[::-1]
        values: Array = map_coordinates(raster, steps, order=order, cval=np.nan)
        return values
