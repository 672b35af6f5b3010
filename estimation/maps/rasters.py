"""A map's rasters: where their pixels lie, what they are called, and how to read them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import distance_transform_edt
from scipy.special import ndtr

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.layers import track_heights_m
from radiosurvey.estimation.maps.overlays import Overlays, inside
from radiosurvey.estimation.maps.scale import Scale
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_MIXED_HEIGHTS_M = 5.0


@dataclass(frozen=True, repr=False)
class Rasters:
    """The pixels of a `RadioMap`, which describes these fields."""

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
    is_from_volume: bool = False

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
        if not self.is_level:
            z_m = self.measurements.rows["z_m"]
            return f"at {round(np.nanmin(z_m))} to {round(np.nanmax(z_m))} m"
        return f"at {self.height_m:z.1f} m" if np.isfinite(self.height_m) else ""

    @cached_property
    def is_level(self) -> bool:
        """Whether it holds at one height. If not, it follows the track up and down a slope."""
        if self.is_from_volume or np.isnan(self.height_m):
            return True
        ends_m = np.nanpercentile(self.measurements.rows["z_m"], [5, 95])
        return bool(np.ptp(ends_m) <= _MIXED_HEIGHTS_M)

    def heights_at(self, xy: ArrayLike) -> Array:
        """Return the height at which the map holds, at some positions.

        Parameters
        ----------
        xy : array, (M, 2)

        Returns
        -------
        array, (M,)
            `height_m` if the map is level, and else the height of the track nearby.
        """
        xy = np.asarray(xy, float)
        if self.is_level:
            return np.full(len(xy), self.height_m)
        return track_heights_m(self.measurements, xy)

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


def pixel_centres(x_m: Array, y_m: Array) -> Array:
    """Return every pair of x and y, (pixels, 2), row by row."""
    return np.stack(np.meshgrid(x_m, y_m), axis=-1).reshape(-1, 2)
