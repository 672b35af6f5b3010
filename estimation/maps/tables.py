"""Converts a map to tables and labelled arrays."""

from typing import TYPE_CHECKING, Any

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.holes import hole_label
from radiosurvey.estimation.maps.rasters import Rasters
from radiosurvey.processing.sets.columns import loss_column

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Tables(Rasters):
    """The methods of a `RadioMap` that convert it."""

    def to_dataframe(self) -> "pd.DataFrame":
        """Convert the map to a table, with a row for each pixel that is not blank.

        Returns
        -------
        pandas.DataFrame
            The columns of map.csv, unrounded: `x_m`, `y_m`, `z_m`, `value_db` and `unit`; `std_db`
            and `probability_above_THRESHOLD` if the estimator gives an uncertainty; `latitude_deg`
            and `longitude_deg` if georeferenced; `margin_db` and `cell` for a best-server map;
            `path_loss_db` for a map of path gain. A map of a `column` names that in place of
            `value_db`, as in `delay_spread_ns` and `std_delay_spread_ns`.
        """
        import pandas as pd

        return pd.DataFrame(self.columns())

    def to_xarray(self) -> "xr.Dataset":
        """Convert the map to labelled rasters, each with its `units` and `long_name`.

        Returns
        -------
        xarray.Dataset
            Over the dimensions `y` and `x`, in metres: `value_db`; `std_db` and `probability` if
            the estimator gives an uncertainty; `margin_db`, `server` and `cell` for a best-server
            map; `too_weak` if it has holes. The height is the coordinate `z`. A georeferenced map
            also has `latitude` and `longitude` at each pixel, and its coordinate system as
            `spatial_ref`.
        """
        import xarray as xr

        from radiosurvey.processing.sets.labelled import with_crs

        info, dims = self.measurements.info, ("y", "x")
        coords: dict[str, Any] = {
            "x": ("x", self.x_m, {"units": "m", "long_name": "x in the local frame"}),
            "y": ("y", self.y_m, {"units": "m", "long_name": "y in the local frame"}),
            "z": (
                (),
                self.height_m,
                {"units": "m", "long_name": "height", "datum": info.height_datum},
            ),
        }
        if info.frame:
            north, east = info.frame.to_wgs84(self.points.reshape(*self.value_db.shape, 2))
            coords["latitude"] = dims, north, {"units": "degrees_north", "long_name": "latitude"}
            coords["longitude"] = dims, east, {"units": "degrees_east", "long_name": "longitude"}
        variables = {
            name: (dims, raster.copy(), {"units": units, "long_name": long_name})
            for name, (raster, units, long_name) in self._rasters().items()
            if raster is not None
        }
        if self.too_weak.any():
            about = {"units": "1", "long_name": f"hole: {hole_label(self.measurements).lower()}"}
            variables["too_weak"] = dims, self.too_weak.copy(), about
        return with_crs(xr.Dataset(variables, coords, {"source": info.title}), info.frame)

    def columns(self) -> dict[str, Array]:
        """Return the columns of `to_dataframe` as plain arrays."""
        shown, info = self._listed(), self.measurements.info
        xy = self.points[shown.ravel()]
        columns = {"x_m": xy[:, 0], "y_m": xy[:, 1], "z_m": self.heights_at(xy)}
        rasters = {name: r[shown] for name, (r, *_) in self._rasters().items() if r is not None}
        renamed = {"probability": f"probability_above_{self.threshold_db:g}"}
        texts = {name: column for name, column in rasters.items() if column.dtype.kind == "U"}
        columns |= {renamed.get(name, name): rasters[name] for name in rasters if name not in texts}
        columns |= loss_column(self.value_db[shown], info)
        if info.frame:
            columns["latitude_deg"], columns["longitude_deg"] = info.frame.to_wgs84(xy)
        return columns | texts | {"unit": np.full(len(xy), info.unit)}

    def _listed(self) -> Array:
        """Mark the pixels that get a row in the tables."""
        return np.isfinite(self.value_db)

    @property
    def headings(self) -> tuple[str, str]:
        """The names that tables give the estimate and its standard deviation."""
        column = self.measurements.info.column
        value = column.heading if column else "value_db"
        return value, "std_db" if self.spread_unit == "dB" else f"std_{value}"

    def _rasters(self) -> dict[str, tuple[Array | None, str, str]]:
        """Each raster of the tables, with its unit and its description."""
        unit, level = self.measurements.unit, self.measurements.info.quantity or "level"
        above = f"probability that the {level} is above {self.threshold_db:g} {unit}"
        value, std = self.headings
        return {
            value: (self.value_db, unit, f"estimated {level}"),
            std: (self.std_db, self.spread_unit, "standard deviation of the estimate"),
            "probability": (self.exceedance, "1", above),
        }
