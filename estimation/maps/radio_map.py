"""A finished map, and its conversions."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import distance_transform_edt
from scipy.special import ndtr

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.heights import Layer
from radiosurvey.estimation.maps.hidden_passes import HeldOut
from radiosurvey.estimation.maps.holes import HOLE_COLOUR, hole_label
from radiosurvey.estimation.maps.overlays import Overlays, inside
from radiosurvey.estimation.maps.scale import Scale, beyond
from radiosurvey.processing.sets.columns import loss_column
from radiosurvey.processing.sets.measurement_set import MeasurementSet

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage
    from matplotlib.patches import Patch

_MIXED_HEIGHTS_M = 5.0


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

    measurements: MeasurementSet
    height_m: float
    spacing_m: float
    x_m: Array
    y_m: Array
    value_db: Array
    std_db: Array | None
    too_weak: Array
    threshold_db: float
    scale: Scale
    clip_xy: Array | None = None
    held_out: HeldOut | None = None
    model: Any = None
    dropout_share: float = 0.0
    raised_db: float = 0.0

    def __repr__(self) -> str:
        size = f"{len(self.x_m)} by {len(self.y_m)} pixels of {self.pixel_m:.2g} m"
        title = self.measurements.info.title
        return f"<{type(self).__name__} {title!r} at {self.height_m:.1f} m: {size}>"

    @property
    def exceedance(self) -> Array | None:
        """A raster of the probability that the field is above `threshold_db`, or None."""
        if self.std_db is None:
            return None
        above, column = self.value_db - self.threshold_db, self.measurements.info.column
        if column and column.is_lognormal:
            above = self.value_db * np.log(self.value_db / max(self.threshold_db, 1e-30))
        chance: Array = ndtr(above / np.maximum(self.std_db, 1e-9))
        return chance

    @cached_property
    def overlays(self) -> Overlays:
        """What pictures show over the map: its route, outline and transmitter, and north."""
        return Overlays.of(self.measurements, self.clip_xy)

    @property
    def label(self) -> str:
        """The quantity and its unit, such as "RSRP (dBm)"."""
        quantity, unit = self.measurements.info.quantity or "level", self.measurements.unit
        return f"{quantity[0].upper()}{quantity[1:]} ({unit})".removesuffix(" ()")

    @property
    def spread_unit(self) -> str:
        """The unit of `std_db` and of differences: dB for any level, else the set's own."""
        return "dB" if self.measurements.unit.startswith("dB") else self.measurements.unit

    @property
    def height_label(self) -> str:
        """Its height or range of heights, such as "at 7.0 m". Empty if unknown."""
        z_m = self.measurements.rows["z_m"]
        if not np.isfinite(self.height_m):
            return ""
        if np.ptp(z_m) > _MIXED_HEIGHTS_M:
            return f"at {round(z_m.min())} to {round(z_m.max())} m"
        return f"at {self.height_m:.1f} m"

    @property
    def pixel_m(self) -> float:
        """The side of a pixel."""
        return float(self.x_m[1] - self.x_m[0])

    @property
    def points(self) -> Array:
        """The pixels' centres, (pixels, 2) in metres, in the order of a flattened raster."""
        return pixel_centres(self.x_m, self.y_m)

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
            NaN outside the map, and outside its polygon.
        """
        steps = np.rint((np.asarray(xy) - [self.x_m[0], self.y_m[0]]) / self.pixel_m).astype(int)
        column, row = np.moveaxis(steps.clip(-1, [len(self.x_m), len(self.y_m)]) + 1, -1, 0)
        values = np.pad(self.to_the_edge(raster), 1, constant_values=np.nan)[row, column]
        return np.where(inside(self.clip_xy, np.asarray(xy)), values, np.nan)

    def to_the_edge(self, raster: Array) -> Array:
        """Continue a raster across the polygon's edge, so that cutting along it leaves no steps.

        Parameters
        ----------
        raster : array, (len(y_m), len(x_m))

        Returns
        -------
        array, (len(y_m), len(x_m))
            Each pixel outside the polygon has the value of the nearest one inside.
        """
        if self.clip_xy is None:
            return raster
        outside = ~inside(self.clip_xy, self.points).reshape(raster.shape)
        nearest = distance_transform_edt(outside, return_distances=False, return_indices=True)
        continued: Array = raster[tuple(nearest)]
        return continued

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

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        colour_range: tuple[float, float] | None = None,
        colour_map: str | None = None,
        title: str | None = None,
    ) -> "Axes":
        """Draw the estimate as `map` does, with its route, outline, transmitter, north and scale.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new pyplot figure.
        colour_range : (low, high), optional
            The ends of the colour scale, in the set's unit. By default, those of `scale`.
        colour_map : str, optional
            One of matplotlib's. By default, that of `scale`.
        title : str, optional
            By default, the source and the height.

        Returns
        -------
        matplotlib.axes.Axes
        """
        scale = self.scale.changed(colour_range, colour_map)
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        image = self.draw(ax, self.value_db, **scale.colours)
        ends = beyond([self.value_db], scale.low, scale.high)
        ax.figure.colorbar(image, ax=ax, label=self.label, extend=ends)
        below: dict[str, Any] = {"bbox_to_anchor": (0.5, 0), "borderaxespad": 4.5}
        ax.legend(loc="upper center", ncols=2, fontsize=8, frameon=False, **below)
        own = ", ".join(filter(None, [self.measurements.info.title, self.height_label]))
        ax.set_title(textwrap.fill(own, 45) if title is None else title, parse_math=False)
        return ax

    def draw(
        self,
        ax: "Axes",
        raster: Array,
        limits: tuple[float, float, float, float] | None = None,
        **colours: Any,
    ) -> "AxesImage":
        """Draw any raster of the map with its holes and overlays, and no colour bar or legend.

        Parameters
        ----------
        ax : matplotlib.axes.Axes
        raster : array, (len(y_m), len(x_m))
            Such as `std_db`.
        limits : (left, right, near, far), optional
            Of the axes, in metres. By default they show the map, its outline and its transmitter.
        **colours
            For `imshow`, such as `cmap`, `vmin` and `vmax`.

        Returns
        -------
        matplotlib.image.AxesImage
        """
        from radiosurvey.estimation.maps import drawing

        image = self._show(ax, raster, **colours)
        if self.too_weak.any():
            ax.add_artist(self.draw_holes(ax))
        limits = limits or drawing.view(self.extent_m, self.overlays)
        drawing.draw_overlays(ax, self.overlays, self.extent_m, limits)
        ax.set(**drawing.axis_labels(self.measurements.info.frame))
        return image

    def draw_holes(self, ax: "Axes") -> "Patch":
        """Paint the holes grey on some axes, and return their entry for a legend."""
        from matplotlib.colors import ListedColormap
        from matplotlib.patches import Rectangle

        self._show(ax, np.where(self.too_weak, 1.0, np.nan), cmap=ListedColormap([HOLE_COLOUR]))
        label = hole_label(self.measurements)
        return Rectangle(self.points[0], 0, 0, color=HOLE_COLOUR, linewidth=0, label=label)

    def _show(self, ax: "Axes", raster: Array, **colours: Any) -> "AxesImage":
        from matplotlib.patches import Polygon

        # Without interpolation, a PDF or SVG holds the pixels as they are, and stays small.
        place: dict[str, Any] = {"origin": "lower", "extent": self.extent_m}
        image = ax.imshow(self.to_the_edge(raster), interpolation="none", **place, **colours)
        if self.clip_xy is not None:
            image.set_clip_path(Polygon(self.clip_xy, transform=ax.transData))
        return image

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
        columns = {"x_m": xy[:, 0], "y_m": xy[:, 1], "z_m": np.full(len(xy), self.height_m)}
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

    def _rasters(self) -> dict[str, tuple[Array | None, str, str]]:
        """Each raster of the tables, with its unit and its description."""
        unit, level = self.measurements.unit, self.measurements.info.quantity or "level"
        above = f"probability that the {level} is above {self.threshold_db:g} {unit}"
        column = self.measurements.info.column
        value = column.heading if column else "value_db"
        std = "std_db" if self.spread_unit == "dB" else f"std_{value}"
        return {
            value: (self.value_db, unit, f"estimated {level}"),
            std: (self.std_db, self.spread_unit, "standard deviation of the estimate"),
            "probability": (self.exceedance, "1", above),
        }


def pixel_centres(x_m: Array, y_m: Array) -> Array:
    """Return every pair of x and y, (pixels, 2), row by row."""
    return np.stack(np.meshgrid(x_m, y_m), axis=-1).reshape(-1, 2)
