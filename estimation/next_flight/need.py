"""Finds where a map is likely to be wrong, and how much of that further readings would mend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from scipy.special import ndtr

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.fitting import MapOptions, fit_set, predict
from radiosurvey.estimation.maps.overlays import inside
from radiosurvey.estimation.maps.rasters import pixel_centres
from radiosurvey.processing.sets.measurement_set import MeasurementSet

# From x and y, to x and y, and the height, in metres. Readings are taken all along it.
Stretch = tuple[float, float, float, float, float]
_PIXELS, _LAGS, _DIRECTIONS = 8000, 32, 6
_NEAR_GAPS, _TREND_GAPS = 1.3, 5.0  # Widths of smoothing, in median distances to a reading.
_LEAST_DB2, _NEAR_READINGS = 1e-9, 4


@dataclass(frozen=True)
class Need:
    """The expected error of one height's map, at the P pixels of a raster that lie in the area.

    Without a threshold a pixel's error is its variance in dB². With one, it is the probability
    that the map has it on the wrong side. Either shrinks as readings are taken nearer to it.
    """

    height_m: float
    x_m: Array
    y_m: Array
    in_area: Array  # bool, (rows, columns)
    level_db: Array  # (P,): the present map.
    error: Array  # (P,)
    gap_m: Array  # (P,): to the nearest reading.
    lags_m: Array  # Gaps from 0 to the widest, and
    growth: Array  # the error that goes with each, but for a factor.

    @classmethod
    def of(
        cls, layer: MeasurementSet, outline_xy: Array, height_m: float, threshold_db: float | None
    ) -> Self:
        """Assess the map of a layer's rows, within a polygon (K, 2) in their frame.

        Half of the variance is the estimator's own. The other half is moved to where the readings
        show the field to be rough.
        """
        low, size_m = outline_xy.min(axis=0), np.ptp(outline_xy, axis=0)
        counts = np.ceil(size_m / np.sqrt(size_m.prod() / _PIXELS)).clip(2).astype(int)
        x_m, y_m = (low[n] + (np.arange(counts[n]) + 0.5) * size_m[n] / counts[n] for n in (0, 1))
        in_area = inside(outline_xy, pixel_centres(x_m, y_m)).reshape(len(y_m), len(x_m))
        xy, pixel_m = pixel_centres(x_m, y_m)[in_area.ravel()], float((size_m / counts).max())
        gap_m, nearest = KDTree(layer.all_xy).query(xy)
        model = fit_set(layer, MapOptions(), pixel_m)
        level_db, std_db = predict(model, xy)
        assert std_db is not None

        def blurred(values: Array, width_m: float) -> Array:
            raster = np.zeros(in_area.shape)
            raster[in_area] = values
            sums, weights = (gaussian_filter(r, width_m / pixel_m) for r in (raster, 1.0 * in_area))
            mean: Array = sums[in_area] / weights[in_area]
            return mean

        lags_m = np.linspace(0, max(gap_m.max(), pixel_m) ** 0.5, _LAGS) ** 2
        growth = _variance_at(model, xy.mean(axis=0), lags_m)
        by_gap, usual_m = np.interp(gap_m, lags_m, growth), max(float(np.median(gap_m)), pixel_m)
        # Where the map has to change on its way from the nearest reading, an edge lies in the gap.
        detail_db = level_db - blurred(level_db, _TREND_GAPS * usual_m)
        change_db = detail_db - detail_db[KDTree(xy).query(layer.all_xy[nearest])[1]]
        near_m = _NEAR_GAPS * usual_m
        rough = by_gap * blurred(change_db**2, near_m) / blurred(by_gap, near_m) + _LEAST_DB2
        own = std_db**2 + _LEAST_DB2
        error = (own + rough * own.mean() / rough.mean()) / 2
        if threshold_db is not None:
            # The band in which a contour may lie narrows with the standard deviation.
            error, growth = ndtr(-np.abs(level_db - threshold_db) / np.sqrt(error)), np.sqrt(growth)
        return cls(height_m, x_m, y_m, in_area, level_db, error, gap_m, lags_m, growth)

    @property
    def xy(self) -> Array:
        """The pixels' centres: metres, (P, 2)."""
        xy: Array = pixel_centres(self.x_m, self.y_m)[self.in_area.ravel()]
        return xy

    def error_after(self, stretches: Sequence[Stretch]) -> Array:
        """Return each pixel's expected error (P,) once some stretches have been measured."""
        gap_m, (x_m, y_m) = self.gap_m, self.xy.T
        for stretch in (stretch for stretch in stretches if stretch[4] == self.height_m):
            gap_m = np.minimum(gap_m, distance_m(x_m, y_m, stretch))
        after, before = (np.interp(gap, self.lags_m, self.growth) for gap in (gap_m, self.gap_m))
        error: Array = self.error * after / before
        return error

    def raster(self, values: Array) -> Array:
        """Spread a value for each pixel (P,) into rows and columns, with NaN outside the area."""
        raster = np.full(self.in_area.shape, np.nan)
        raster[self.in_area] = values
        return raster


def distance_m(x_m: Array, y_m: Array, stretch: Stretch) -> Array:
    """Return the horizontal distance from some points (N,) to a stretch."""
    x0_m, y0_m, x1_m, y1_m, _ = stretch
    east_m, north_m, dx_m, dy_m = x_m - x0_m, y_m - y0_m, x1_m - x0_m, y1_m - y0_m
    if square := dx_m * dx_m + dy_m * dy_m:
        share = np.minimum(np.maximum(east_m * (dx_m / square) + north_m * (dy_m / square), 0), 1)
        east_m, north_m = east_m - share * dx_m, north_m - share * dy_m
    apart_m: Array = np.sqrt(east_m * east_m + north_m * north_m)
    return apart_m


def _variance_at(model: Any, middle: Array, lags_m: Array) -> Array:
    """The share of the field's variance that is left at each distance from a few readings."""
    turns = np.exp(1j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS)
    around = np.outer(lags_m, turns).reshape(-1, 1)
    points = middle + np.hstack([around.real, around.imag])
    covariance = model.covariance(points, points)
    own = np.maximum(np.diag(covariance), _LEAST_DB2)  # It varies with the local roughness.
    squares = (covariance[0] ** 2 / (own[0] * own)).reshape(len(lags_m), -1).mean(axis=1)
    variance = 1 - squares / (1 + model.noise_variance_ / (_NEAR_READINGS * own.mean()))
    growing: Array = np.maximum.accumulate(np.maximum(variance, _LEAST_DB2))
    return growing
