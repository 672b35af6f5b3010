"""A finished map: its rasters, and the estimator that made them."""

from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.heights import as_positions
from radiosurvey.estimation.maps.hidden_passes import HeldOut
from radiosurvey.estimation.maps.layers import Layering
from radiosurvey.estimation.maps.offsets import Offset
from radiosurvey.estimation.maps.on_axes import OnAxes
from radiosurvey.estimation.maps.tables import Tables

_MARGIN_M, _ON_SLOPE_M = 1.0, 5.0  # How far above or below a map its estimate still holds.


@dataclass(frozen=True, repr=False)
class RadioMap(OnAxes, Tables):
    """The estimated level over an area, at one height.

    Rasters are (len(y_m), len(x_m)), in the set's frame, and NaN where the map is blank.

    Attributes
    ----------
    measurements : MeasurementSet
        The rows that it rests on: those at this height, or all if `is_from_volume`.
    height_m, spacing_m : float
        The median height of those rows or the height that was asked for, and the grid's spacing.
    x_m, y_m : array
        The pixels' centres.
    value_db : raster
        The estimate, in the set's unit.
    std_db : raster or None
        Its standard deviation in dB, if the estimator gives one.
    too_weak : raster of bool
        The holes: where the map is blank because the receiver listened and mostly heard nothing.
        The beacon was below the detection limit, there was no service, or the cell was not listed.
    threshold_db : float
        The level that `exceedance` refers to. All heights share it.
    scale : Scale
        The colour scale that all heights share: `low`, `high`, `colour_map` and `std_high`.
    clip_xy : array (K, 2), or None
        The corners of the polygon outside which the map is blank.
    is_from_volume : bool
        Whether it was estimated in three dimensions, from the readings at all heights.
    held_out : HeldOut or None
        The error on passes hidden from the estimator: `rmse_db`, and `clean_rmse_db` without
        dropouts. `distance_m` is how far they lay from the rest. None if there are too few passes.
    dropout_share, raised_db : float
        The share of the readings that were discounted as dropouts, and by how much that raised the
        map on average. Both are 0 if all dips were taken as real.
    model : estimator
        The fitted estimator.
    offsets : tuple of (flight, offset_db, error_db, readings)
        By how much each sortie or log read higher than the map, with its standard error. Empty if
        the map rests on one, or if the estimator fits no offsets.
    layering : Layering or None
        How the whole set lies in height: its `shape`, and the readings `left_out` of all layers.
    volume : Volume or None
        The estimate at any height, if the set has several or `at_height` was given.
    """

    held_out: HeldOut | None = None
    model: Any = None
    dropout_share: float = 0.0
    raised_db: float = 0.0
    offsets: tuple[Offset, ...] = ()
    layering: Layering | None = None
    volume: Any = None

    @property
    def is_extrapolated(self) -> bool:
        """Whether its height was asked for, and lies beyond those that were measured."""
        return bool(
            self.is_from_volume and self.layering and self.layering.is_beyond(self.height_m)
        )

    @property
    def height_label(self) -> str:
        """Its height or range of heights, such as "at 7.0 m", and whether that is extrapolated."""
        return super().height_label + (", extrapolated" if self.is_extrapolated else "")

    @overload
    def predict(self, points: ArrayLike, return_std: Literal[False] = False) -> Array: ...

    @overload
    def predict(self, points: ArrayLike, return_std: Literal[True]) -> tuple[Array, Array]: ...

    def predict(self, points: ArrayLike, return_std: bool = False) -> Any:
        """Estimate the level at any points, with the estimator that made the map.

        Parameters
        ----------
        points : array, (M, 2) or (M, 3)
            Positions in metres, in the set's frame. Without a height they lie on the map. Any
            height that is not the map's own, to about 1 m, is estimated by `volume`.
        return_std : bool
            Also return the standard deviation. Only a map that has `std_db` can.

        Returns
        -------
        mean_db : array, (M,)
            In the set's unit. NaN where the map is blank, and outside it.
        std_db : array, (M,)
            In dB; only with `return_std`.
        """
        if self.model is None:
            raise InputError("This map keeps no estimator; `sample` reads its pixels.")
        if return_std and self.std_db is None:
            raise InputError("This map's estimator gives no uncertainty; auto and kriging do.")
        points = as_positions(points)
        xy, found_db = points[:, :2], np.full((2, len(points)), np.nan)
        if (elsewhere := self._elsewhere(points)).any():
            if self.volume is None:
                raise InputError(
                    f"This map says nothing of a height of {points[elsewhere][0, 2]:.1f} m. Pass "
                    "positions (M, 2) for its own; `radiosurvey.make_maps` takes `at_height`."
                )
            found_db[:, elsewhere] = self.volume.predict(points[elsewhere], return_std)
        if (shown := np.isfinite(self.sample(self.value_db, xy)) & ~elsewhere).any():
            found_db[:, shown] = self.model.predict(xy[shown], return_std=return_std)
        return (found_db[0], found_db[1]) if return_std else found_db[0]

    def _elsewhere(self, points: Array) -> Array:
        """Mark the points whose height is given, and is not the map's."""
        if points.shape[1] == 2:
            return np.zeros(len(points), bool)
        margin_m = 0.0
        if not (self.is_from_volume or np.isnan(self.height_m)):
            off_m = np.abs(self.measurements.rows["z_m"] - self.height_m)
            margin_m = _MARGIN_M + np.nanpercentile(off_m, 95) if self.is_level else _ON_SLOPE_M
        is_own = np.abs(points[:, 2] - self.heights_at(points[:, :2])) <= margin_m
        elsewhere: Array = np.isfinite(points[:, 2]) & ~is_own
        return elsewhere
