"""Lays out a map's pixels, and decides which are estimated, which are holes and which blank."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.grid import group_by_grid_point
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.layers import median_height_m
from radiosurvey.estimation.maps.overlays import inside, survey_polygon
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.rasters import pixel_centres
from radiosurvey.estimation.maps.scale import DEFAULT_COLOUR_MAP, Scale, value_range
from radiosurvey.processing.importers.origins import ROAD_REACH_M
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.positions.placing import lines_of
from radiosurvey.processing.quality.movement import of_movement
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

USUAL_PIXELS, MAX_PIXELS = 200, 2000  # A side: at most by default, and at most on request.
PIXELS_A_SPACING, _NEAREST_ROWS = 3, 5
_REACH = 2.5  # In distances between neighbouring grid points that have data.
Map = TypeVar("Map", bound=RadioMap)


class TooFewPlacesError(InputError):
    """The readings were taken at too few places to make a map."""


@dataclass(frozen=True)
class Canvas:
    """The pixels of a map, and which of them the rows say something about.

    The masks are bool, row by row. `known_area` redraws them by an estimator's uncertainty.
    """

    spacing_m: float
    x_m: Array
    y_m: Array
    near: Array  # Within reach of a row, and inside any polygon.
    holes: Array  # Among rows that were mostly below the limit, however far from them.
    clip_xy: Array | None
    distance_m: Array | None = None  # To the nearest grid point that has a row.

    @classmethod
    def around(
        cls, measurements: MeasurementSet, options: MapOptions, least_places: int = 3
    ) -> Self:
        """Lay pixels over a set's rows, and mark those as near as its grid points are apart."""
        xy, info = measurements.xy, measurements.info
        if (route := lines_of(measurements)) and not route.holds_heading:
            raise InputError(
                f"{info.source} turned on the spot, so its levels show the antenna and not the "
                "area. Give it to `radiosurvey pattern`."
            )
        for still in () if options.spacing_m else of_movement(measurements):
            raise TooFewPlacesError(f"{info.source}: {still.detail}. {still.remedy}")
        spacing_m = options.spacing_m or info.grid_spacing_m or _natural_spacing_m(xy)
        visited, index = group_by_grid_point(measurements.all_xy, spacing_m)
        if (occupied := np.count_nonzero(np.bincount(index[measurements.kept]))) < least_places:
            where = f"only {occupied} grid point(s) {spacing_m:g} m apart"
            raise TooFewPlacesError(
                f"The {len(xy):,} readings of {info.source} lie at "
                f"{where if np.ptp(xy, axis=0).any() else 'a single position'}; "
                "a map needs at least 3."
            )
        low, high = visited.min(axis=0) - spacing_m / 2, visited.max(axis=0) + spacing_m / 2
        if (clip_xy := _polygon(info, options)) is not None:
            low = np.maximum(low, clip_xy.min(axis=0))
            high = np.minimum(high, clip_xy.max(axis=0))
        if (low < high).all() and (options.resolution_m or 0) > (length_m := max(high - low)) / 2:
            raise TooFewPlacesError(
                f"The map of {info.title} is only {length_m:.3g} m long, so it has no room for two "
                f"pixels of {options.resolution_m:g} m; pass a smaller --resolution."
            )
        x_m, y_m, pixel_m = pixel_axes(
            low, high, spacing_m / PIXELS_A_SPACING, options.resolution_m
        )
        tree, points = KDTree(visited), pixel_centres(x_m, y_m)
        apart_m = tree.query(visited[:: len(visited) // 20_000 + 1], k=2)[0][:, 1]
        reach_m = _REACH * np.percentile(apart_m, 90) if least_places > 1 else spacing_m
        reach_m = origin_of(measurements).reach_m(info, spacing_m, reach_m)
        distance_m, nearest = tree.query(points)
        near = (distance_m <= max(reach_m, pixel_m)) & inside(clip_xy, points)
        if clip_xy is not None and not (near.any() and (low < high).all()):
            raise TooFewPlacesError(
                f"The polygon holds no part of the map of {info.title}; check where it lies, and "
                "that its corners give longitude before latitude."
            )
        holes = _holes(measurements, index, nearest, points)
        return cls(spacing_m, x_m, y_m, near, holes, clip_xy, distance_m)

    @cached_property
    def shown(self) -> Array:
        """The pixels that get an estimate: near, and in no hole."""
        shown: Array = self.near & ~self.holes
        return shown

    def require_shown(self, measurements: MeasurementSet) -> None:
        """Refuse a map of these rows that would be nothing but a hole."""
        if not self.shown.any():
            info, why = measurements.info, "the signal was mostly below the detection limit"
            why = "most readings give only a limit" if info.column else why
            raise TooFewPlacesError(f"{info.title} makes no map: at every place, {why}.")

    @cached_property
    def points(self) -> Array:
        """The pixels' centres, (pixels, 2) in metres, row by row."""
        return pixel_centres(self.x_m, self.y_m)

    def raster(self, values: Array) -> Array:
        """Spread one value for each shown pixel into a raster, with NaN elsewhere."""
        full = np.full(len(self.shown), np.nan)
        full[self.shown] = values
        return full.reshape(len(self.y_m), len(self.x_m))

    def radio_map(
        self, layer: MeasurementSet, value_db: Array, std_db: Array | None, options: MapOptions
    ) -> RadioMap:
        """Make the map of a layer, from the estimates at the shown pixels."""
        return RadioMap(
            measurements=layer,
            height_m=median_height_m(layer.rows["z_m"]),
            spacing_m=self.spacing_m,
            x_m=self.x_m,
            y_m=self.y_m,
            value_db=self.raster(value_db),
            std_db=None if std_db is None else self.raster(std_db),
            too_weak=(self.near & ~self.shown).reshape(len(self.y_m), len(self.x_m)),
            threshold_db=_threshold([value_db], options),
            scale=_scale([value_db], [std_db], options),
            clip_xy=self.clip_xy,
        )


def pixel_axes(
    low: Array, high: Array, least_pixel_m: float, resolution_m: float | None = None
) -> tuple[Array, Array, float]:
    """Cover the box between two corners with pixels. Return their x and y, and their side.

    That is the user's `resolution_m`, or else the least that gives at most `USUAL_PIXELS` a side.
    """
    length_m = float((high - low).max())
    pixel_m = resolution_m or max(least_pixel_m, length_m / USUAL_PIXELS)
    if length_m / pixel_m > MAX_PIXELS + 1e-6:
        step_m = 10.0 ** (math.floor(math.log10(length_m / MAX_PIXELS)) - 1)
        raise InputError(
            f"Pixels of {pixel_m:g} m would make {length_m / pixel_m:,.0f} along this map's "
            f"{length_m:,.0f} m, and the limit is {MAX_PIXELS:,}. Pass a --resolution of "
            f"{math.ceil(length_m / MAX_PIXELS / step_m) * step_m:g} or more, or --clip the map."
        )
    x_m, y_m = (
        start + (np.arange(max(2, np.ceil((stop - start) / pixel_m - 1e-6))) + 0.5) * pixel_m
        for start, stop in zip(low, high, strict=True)
    )
    return x_m, y_m, pixel_m


def on_one_scale(maps: Sequence[Map], options: MapOptions) -> list[Map]:
    """Give the maps of several heights one threshold and one colour scale."""
    values = [radio_map.value_db for radio_map in maps]
    scale = _scale(values, [radio_map.std_db for radio_map in maps], options)
    threshold_db = _threshold(values, options)
    return [replace(radio_map, threshold_db=threshold_db, scale=scale) for radio_map in maps]


def _threshold(values: Sequence[Array], options: MapOptions) -> float:
    if options.threshold_db is not None:
        return options.threshold_db
    every = np.concatenate([raster.ravel() for raster in values])
    median, span = float(np.nanmedian(every)), float(np.nanmax(every) - np.nanmin(every))
    return round(median, -math.floor(math.log10(span / 2)) if 0 < span < 2 else None)


def _scale(values: Sequence[Array], stds: Sequence[Array | None], options: MapOptions) -> Scale:
    low, high = options.colour_range or value_range(values)
    std_high = value_range(stds)[1]
    if len(every := np.concatenate([[], *(s[s > 0] for s in stds if s is not None)])):
        std_high = min(std_high, 1.5 * float(np.percentile(every, 99)))  # Specks set no scale.
    return Scale(low, high, options.colour_map or DEFAULT_COLOUR_MAP, std_high)


def _polygon(info: Info, options: MapOptions) -> Array | None:
    """The corners (K, 2) that a map is clipped to: the user's, or else the survey's."""
    if not options.clip:
        return survey_polygon(info) if getattr(info.route, "maps_area", True) else None
    if not info.frame:
        raise InputError(f"{info.source} is not georeferenced, so no polygon can be laid on it.")
    longitude_deg, latitude_deg = np.transpose(options.clip)
    return info.frame.to_xy(latitude_deg, longitude_deg)


def _holes(measurements: MeasurementSet, of_row: Array, of_pixel: Array, points: Array) -> Array:
    """Mark the pixels around which mostly nothing was heard. Rows and pixels have grid points.

    Between weak readings that happened to be measurable, an estimate would be too high. Two of
    three must agree: most rows at its grid point, most of its nearest rows, and the very nearest.
    """
    if not (below := measurements.below_limit).any():
        return np.zeros(len(points), bool)
    at_point = np.bincount(of_row, below) >= np.bincount(of_row) / 2
    ranks = range(1, min(_NEAREST_ROWS, len(below)) + 1)
    near = below[KDTree(measurements.all_xy).query(points, ranks)[1]]
    holes: Array = np.sum([at_point[of_pixel], near.mean(axis=1) >= 0.5, near[:, 0]], axis=0) >= 2
    return holes


def _natural_spacing_m(xy: Array) -> float:
    """About one position for each grid point, and no finer than the raster can show."""
    width_m, length_m = np.ptp(xy, axis=0)
    places = np.unique(xy @ [1, 1j]).view(float).reshape(-1, 2)
    spacing_m = np.sqrt(width_m * length_m / len(places))
    if len(places) > 2:  # A single road fills little of its bounding box.
        some = places[:: len(places) // 20_000 + 1]
        step_m = np.percentile(KDTree(places).query(some, k=2)[0][:, 1], 75)
        spacing_m = min(spacing_m, max(step_m, ROAD_REACH_M))
    return float(f"{max(spacing_m, max(width_m, length_m) / USUAL_PIXELS, 0.1):.2g}")
