"""Checks on positions, and the heights that an estimator was fitted at."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError

MAX_DEPTH_M = 1.9
_MARGIN_M = 1.0  # How far above or below a layer its estimate still holds.
_REMEDY = "`radiosurvey.make_maps` makes a map for each height"


def as_positions(positions: ArrayLike) -> Array:
    """Return positions (N, 2) or (N, 3) as floats, or refuse them. Only a height may be NaN."""
    array = np.asarray(positions, float)
    if array.ndim != 2 or array.shape[1] not in (2, 3):
        raise InputError(f"Positions must have shape (N, 2) or (N, 3); got {array.shape}.")
    if not np.isfinite(array[:, :2]).all() or np.isinf(array).any():
        raise InputError("Some positions are NaN or infinite.")
    return array


@dataclass(frozen=True)
class Layer:
    """The median height of some readings, and the range of the central 95 %. NaN if unknown."""

    height_m: float = np.nan
    low_m: float = np.nan
    high_m: float = np.nan

    @classmethod
    def around(cls, z_m: Array) -> Self:
        """Summarise heights (N,), however far they spread."""
        return cls(*np.percentile(z_m, [50, 2.5, 97.5]).tolist())

    @classmethod
    def of(cls, positions: Array, any_depth: bool = False) -> Self:
        """Find the layer of positions (N, 2) or (N, 3). It must be thin, unless `any_depth`."""
        z_m = positions[:, 2:].ravel()
        if (unknown := np.isnan(z_m)).all():
            return cls()
        if unknown.any():
            raise InputError(
                f"{unknown.sum():,} of {len(z_m):,} heights are NaN, so they may be of another "
                f"layer; leave those readings out. {_REMEDY}."
            )
        if not ((layer := cls.around(z_m)).is_thin or any_depth):
            raise InputError(
                f"The readings lie from {layer.low_m:.1f} to {layer.high_m:.1f} m high, and this "
                f"estimator takes one layer at most {MAX_DEPTH_M:g} m deep. `auto` and `kriging` "
                f"take any heights, and {_REMEDY}."
            )
        return layer

    @property
    def is_thin(self) -> bool:
        """Whether the heights are known, and close enough to count as one."""
        return self.high_m - self.low_m <= MAX_DEPTH_M + 1e-9

    @property
    def is_deep(self) -> bool:
        """Whether the heights are known, and are several."""
        return not (self.is_thin or np.isnan(self.height_m))

    def project(self, positions: ArrayLike) -> Array:
        """Return x and y (M, 2) of positions, and refuse any whose height is outside the layer."""
        array = as_positions(positions)
        z_m = array[:, 2:][~np.isnan(array[:, 2:])]
        outside_m = z_m[~((z_m >= self.low_m - _MARGIN_M) & (z_m <= self.high_m + _MARGIN_M))]
        if outside_m.size:
            known = f"at {self.height_m:.1f} m" if np.isfinite(self.height_m) else "without heights"
            raise InputError(
                f"Readings {known} give no estimate at a height of {outside_m[0]:.1f} m. Pass "
                f"positions (M, 2) for their own height; {_REMEDY}."
            )
        return array[:, :2]

    def relative(self, positions: ArrayLike) -> Array:
        """Return positions as (M, 3), with z counted from the median height.

        A thin layer is a plane: z is 0 for heights within it, and for positions without a height.
        """
        array = as_positions(positions)
        if np.isnan(self.height_m):
            return np.column_stack([self.project(array), np.zeros(len(array))])
        z_m = array[:, 2] if array.shape[1] == 3 else np.full(len(array), np.nan)
        if self.is_thin:
            outside = (z_m < self.low_m - _MARGIN_M) | (z_m > self.high_m + _MARGIN_M)
            z_m = np.where(outside, z_m, self.height_m)
        elif np.isnan(z_m).any():
            raise InputError(
                f"The readings lie from {self.low_m:.1f} to {self.high_m:.1f} m high, so each "
                "position needs its height; pass positions (M, 3)."
            )
        return np.column_stack([array[:, :2], z_m - self.height_m])
