"""A finished map: its rasters, and the estimator that made them."""

from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.heights import Layer
from radiosurvey.estimation.maps.hidden_passes import HeldOut
from radiosurvey.estimation.maps.on_axes import OnAxes
from radiosurvey.estimation.maps.tables import Tables


@dataclass(frozen=True, repr=False)
class RadioMap(OnAxes, Tables):
    """The estimated level over an area, at one height.

    Rasters are (len(y_m), len(x_m)), in the set's frame, and NaN where the map is blank.

    Attributes
    ----------
    measurements : MeasurementSet
        The rows at this height, without those where the beacon was off.
    height_m, spacing_m : float
        The median height of those rows, and the spacing of the grid.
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
    held_out : HeldOut or None
        The error on passes hidden from the estimator: `rmse_db`, and `clean_rmse_db` without
        dropouts. `distance_m` is how far they lay from the rest. None if there are too few passes.
    dropout_share, raised_db : float
        The share of the readings that were discounted as dropouts, and by how much that raised the
        map on average. Both are 0 if all dips were taken as real.
    model : estimator
        The fitted estimator.
    """

    held_out: HeldOut | None = None
    model: Any = None
    dropout_share: float = 0.0
    raised_db: float = 0.0

    @overload
    def predict(self, points: ArrayLike, return_std: Literal[False] = False) -> Array: ...

    @overload
    def predict(self, points: ArrayLike, return_std: Literal[True]) -> tuple[Array, Array]: ...

    def predict(self, points: ArrayLike, return_std: bool = False) -> Any:
        """Estimate the level at any points, with the estimator that made the map.

        Parameters
        ----------
        points : array, (M, 2) or (M, 3)
            Positions in metres, in the set's frame. A height must be the map's own, to about 1 m.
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
        layer = Layer.around(self.measurements.rows["z_m"])
        if not layer.is_thin:
            layer = Layer(self.height_m, self.height_m, self.height_m)
        xy = layer.project(points)
        shown = np.isfinite(self.sample(self.value_db, xy))
        found_db = np.full((2, len(xy)), np.nan)
        if shown.any():
            found_db[:, shown] = self.model.predict(xy[shown], return_std=return_std)
        return (found_db[0], found_db[1]) if return_std else found_db[0]
