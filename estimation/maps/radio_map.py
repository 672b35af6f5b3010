"""Turns a measurement set into maps: one for each height, blank where the data says nothing."""

import textwrap
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.special import ndtr

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.grid import group_by_grid_point
from radiosurvey.estimation.estimators.heights import Layer
from radiosurvey.estimation.maps.fitting import HeldOut, MapOptions, fit_set, held_out, predict
from radiosurvey.processing.importers.origins import ROAD_REACH_M
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes

_MAX_PIXELS_A_SIDE = 200
_REACH = 2.5  # In distances between neighbouring grid points that have data.
_LAYER_GAP_M, _LAYER_DEPTH_M, _LAYER_SHARE = 1.5, 2.5, 0.05


class TooFewPlacesError(InputError):
    """Readings at one or two grid points make no map."""


@dataclass(frozen=True, repr=False)
class RadioMap:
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
        Where the map is blank because the beacon was below the detection limit.
    threshold_db : float
        The level that `exceedance` refers to.
    held_out : HeldOut or None
        The error on lines hidden from the estimator: `rmse_db`, and `clean_rmse_db` without
        dropouts. None if there are too few lines.
    model : estimator
        The fitted estimator.
    """

    measurements: MeasurementSet
    height_m: float
    spacing_m: float
    x_m: Array
    y_m: Array
    value_db: Array
    std_db: Array | None
    too_weak: Array
    threshold_db: float
    held_out: HeldOut | None = None
    model: Any = None

    def __repr__(self) -> str:
        size = f"{len(self.x_m)} by {len(self.y_m)} pixels of {self.pixel_m:.2g} m"
        title = self.measurements.info.title
        return f"<{type(self).__name__} {title!r} at {self.height_m:.1f} m: {size}>"

    @property
    def exceedance(self) -> Array | None:
        """A raster of the probability that the field is above `threshold_db`, or None."""
        if self.std_db is None:
            return None
        chance: Array = ndtr((self.value_db - self.threshold_db) / np.maximum(self.std_db, 1e-9))
        return chance

    @property
    def pixel_m(self) -> float:
        """The side of a pixel."""
        return float(self.x_m[1] - self.x_m[0])

    @property
    def points(self) -> Array:
        """The pixels' centres, (pixels, 2) in metres, in the order of a flattened raster."""
        return _points(self.x_m, self.y_m)

    @property
    def extent_m(self) -> tuple[float, float, float, float]:
        """The map's edges: least and greatest x, then least and greatest y."""
        half_m = self.pixel_m / 2
        x_m, y_m = self.x_m, self.y_m
        return x_m[0] - half_m, x_m[-1] + half_m, y_m[0] - half_m, y_m[-1] + half_m

    def sample(self, raster: Array, xy: ArrayLike) -> Array:
        """Read a raster's pixels at some positions, without estimating anew.

        Parameters
        ----------
        raster : array, (len(y_m), len(x_m))
            Such as `value_db` or `std_db`.
        xy : array, (..., 2)
            Positions in metres.

        Returns
        -------
        array, (...)
            NaN outside the map.
        """
        steps = np.rint((np.asarray(xy) - [self.x_m[0], self.y_m[0]]) / self.pixel_m).astype(int)
        column, row = np.moveaxis(steps.clip(-1, [len(self.x_m), len(self.y_m)]) + 1, -1, 0)
        values: Array = np.pad(raster, 1, constant_values=np.nan)[row, column]
        return values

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

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the estimate, with labelled axes and a colour bar.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new pyplot figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        info = self.measurements.info
        image = ax.imshow(self.value_db, origin="lower", extent=self.extent_m)
        ax.figure.colorbar(
            image, ax=ax, label=f"{(info.metric or '').upper() or 'Level'} ({info.unit})"
        )
        height = f", at {self.height_m:.1f} m" if np.isfinite(self.height_m) else ""
        ax.set_title(textwrap.fill(info.title + height, 45), parse_math=False)
        ax.set(xlabel="x (m)", ylabel="y (m)")
        return ax

    def to_dataframe(self) -> "pd.DataFrame":
        """Convert the map to a table, with a row for each pixel that is not blank.

        Returns
        -------
        pandas.DataFrame
            The columns of map.csv, unrounded: `x_m`, `y_m`, `z_m`, `value_db` and `unit`; `std_db`
            and `probability_above_THRESHOLD` if the estimator gives an uncertainty; `latitude_deg`
            and `longitude_deg` if georeferenced; `margin_db` and `cell` for a best-server map.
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
            map. The height is the coordinate `z`. A georeferenced map also has `latitude` and
            `longitude` at each pixel, and its coordinate system as `spatial_ref`.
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
        return with_crs(xr.Dataset(variables, coords, {"source": info.title}), info.frame)

    def columns(self) -> dict[str, Array]:
        """Return the columns of `to_dataframe` as plain arrays."""
        shown, info = np.isfinite(self.value_db), self.measurements.info
        xy = self.points[shown.ravel()]
        columns = {"x_m": xy[:, 0], "y_m": xy[:, 1], "z_m": np.full(len(xy), self.height_m)}
        rasters = {name: r[shown] for name, (r, *_) in self._rasters().items() if r is not None}
        renamed = {"probability": f"probability_above_{self.threshold_db:g}"}
        texts = {name: column for name, column in rasters.items() if column.dtype.kind == "U"}
        columns |= {renamed.get(name, name): rasters[name] for name in rasters if name not in texts}
        if info.frame:
            columns["latitude_deg"], columns["longitude_deg"] = info.frame.to_wgs84(xy)
        return columns | texts | {"unit": np.full(len(xy), info.unit)}

    def _rasters(self) -> dict[str, tuple[Array | None, str, str]]:
        """Each raster of the tables, with its unit and its description."""
        unit = self.measurements.unit
        above = f"probability of a level above {self.threshold_db:g} {unit}"
        return {
            "value_db": (self.value_db, unit, "estimated level"),
            "std_db": (self.std_db, "dB", "standard deviation of the estimate"),
            "probability": (self.exceedance, "1", above),
        }


@dataclass(frozen=True)
class Canvas:
    """The pixels of a map, and which of them the rows say something about."""

    spacing_m: float
    x_m: Array
    y_m: Array
    near: Array  # bool, row by row: within reach of a row
    shown: Array  # Near, and not among readings that were mostly below the limit.

    @classmethod
    def around(cls, measurements: MeasurementSet, options: MapOptions) -> Self:
        """Lay pixels over a set's rows, and mark those near enough to be estimated."""
        xy, info = measurements.xy, measurements.info
        spacing_m = options.spacing_m or info.grid_spacing_m or _natural_spacing_m(xy)
        if (occupied := len(group_by_grid_point(xy, spacing_m)[0])) < 3:
            where = f"only {occupied} grid point(s) {spacing_m:g} m apart"
            raise TooFewPlacesError(
                f"The {len(xy):,} readings of {info.source} lie at "
                f"{where if np.ptp(xy, axis=0).any() else 'a single position'}; "
                "a map needs at least 3."
            )
        visited, index = group_by_grid_point(measurements.all_xy, spacing_m)
        low, high = visited.min(axis=0) - spacing_m / 2, visited.max(axis=0) + spacing_m / 2
        pixel_m = max(spacing_m / 3, float((high - low).max()) / _MAX_PIXELS_A_SIDE)
        x_m, y_m = (
            start + (np.arange(max(2, np.ceil((stop - start) / pixel_m - 1e-6))) + 0.5) * pixel_m
            for start, stop in zip(low, high, strict=True)
        )
        # Between weak readings that happened to be measurable, an estimate would be too high.
        weak = np.bincount(index, measurements.below_limit) >= np.bincount(index) / 2
        tree = KDTree(visited)
        reach_m = _REACH * np.percentile(tree.query(visited, k=2)[0][:, 1], 90)
        reach_m = origin_of(measurements).reach_m(info, spacing_m, reach_m)
        distance_m, nearest = tree.query(_points(x_m, y_m))
        near = distance_m <= max(reach_m, pixel_m)
        return cls(spacing_m, x_m, y_m, near, near & ~weak[nearest])

    @property
    def points(self) -> Array:
        """The pixels' centres, (pixels, 2) in metres, row by row."""
        return _points(self.x_m, self.y_m)

    def raster(self, values: Array) -> Array:
        """Spread one value for each shown pixel into a raster, with NaN elsewhere."""
        full = np.full(len(self.shown), np.nan)
        full[self.shown] = values
        return full.reshape(len(self.y_m), len(self.x_m))

    def radio_map(
        self, layer: MeasurementSet, value_db: Array, std_db: Array | None, options: MapOptions
    ) -> RadioMap:
        """Make the map of a layer, from the estimates at the shown pixels."""
        threshold_db = options.threshold_db
        return RadioMap(
            measurements=layer,
            height_m=float(np.median(layer.rows["z_m"])),
            spacing_m=self.spacing_m,
            x_m=self.x_m,
            y_m=self.y_m,
            value_db=self.raster(value_db),
            std_db=None if std_db is None else self.raster(std_db),
            too_weak=(self.near & ~self.shown).reshape(len(self.y_m), len(self.x_m)),
            threshold_db=round(np.median(value_db)) if threshold_db is None else threshold_db,
        )


def usable_layers(measurements: MeasurementSet) -> list[MeasurementSet]:
    """Split the readings and limits that a map may rest on by height, lowest first."""
    usable = measurements.kept | measurements.below_limit
    if not (usable & measurements.kept).any():
        raise InputError(
            f"{measurements.info.source} has no usable reading; `radiosurvey inspect` says why."
        )
    return height_layers(measurements.select(usable))


def make_maps(measurements: MeasurementSet, options: MapOptions) -> list[RadioMap]:
    """Make a map for each height of a set, lowest first.

    A height with readings at too few places gets none.
    """
    maps, refusals = [], []
    for layer in usable_layers(measurements):
        try:
            maps.append(_make_map(layer, options))
        except TooFewPlacesError as error:
            refusals.append(error)
    if not maps:
        raise refusals[0]
    return maps


def _make_map(measurements: MeasurementSet, options: MapOptions) -> RadioMap:
    canvas, info = Canvas.around(measurements, options), measurements.info
    if not canvas.shown.any():
        raise InputError(f"The beacon is below the detection limit all over {info.source}.")
    model = fit_set(measurements, options, canvas.spacing_m)
    levels = predict(model, canvas.points[canvas.shown])
    error = held_out(measurements, options, canvas.spacing_m)
    return replace(canvas.radio_map(measurements, *levels, options), held_out=error, model=model)


def height_layers(measurements: MeasurementSet) -> list[MeasurementSet]:
    """Split by height where the rows lie in distinct, thin layers."""
    z_m, info = measurements.rows["z_m"], measurements.info
    masks = [np.ones(len(z_m), bool)]
    if info.survey and info.route:
        heights_m = info.route.heights_m - info.survey.receiver.antenna_offset_m[2]
        layer = np.abs(z_m[:, None] - heights_m).argmin(axis=1)
        masks = [layer == n for n in range(len(heights_m))]
    else:
        ordered = np.sort(z_m)
        groups = np.split(ordered, np.flatnonzero(np.diff(ordered) > _LAYER_GAP_M) + 1)
        if all(np.ptp(g) < _LAYER_DEPTH_M and len(g) > _LAYER_SHARE * len(z_m) for g in groups):
            masks = [(z_m >= g[0]) & (z_m <= g[-1]) for g in groups]
    return [measurements.select(mask) for mask in masks if (mask & measurements.kept).any()]


def _natural_spacing_m(xy: Array) -> float:
    """About one position for each grid point, and no finer than the raster can show."""
    width_m, length_m = np.ptp(xy, axis=0)
    places = np.unique(xy, axis=0)
    spacing_m = np.sqrt(width_m * length_m / len(places))
    if len(places) > 2:  # A single road fills little of its bounding box.
        step_m = np.percentile(KDTree(places).query(places, k=2)[0][:, 1], 75)
        spacing_m = min(spacing_m, max(step_m, ROAD_REACH_M))
    return float(f"{max(spacing_m, max(width_m, length_m) / _MAX_PIXELS_A_SIDE, 0.1):.2g}")


def _points(x_m: Array, y_m: Array) -> Array:
    return np.stack(np.meshgrid(x_m, y_m), axis=-1).reshape(-1, 2)
