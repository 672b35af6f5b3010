"""What is drawn over a map: the route, the area's outline, the transmitter and north."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_DETAIL = 1000  # The route is kept to this fraction of its extent.
_GAP_STEPS, _SHUFFLED = 3.0, 0.2


@dataclass(frozen=True)
class Overlays:
    """A map's overlays as plain data, in metres in its frame. None where the set does not say."""

    route: list[Array]  # Each unbroken stretch of the readings' track: (N, 2).
    spots_xy: Array  # (M, 2): places with readings that lie on no stretch, as in a hover.
    outline_xy: Array | None  # (K, 2): the corners of the area, or of the polygon clipped to.
    transmitter_xy: Array | None  # (2,). It may lie far outside the map.
    north_xy: Array | None  # (2,): a unit vector towards true north.

    @classmethod
    def of(cls, measurements: MeasurementSet, clip_xy: Array | None = None) -> Self:
        """Find the overlays of a layer's rows. `clip_xy` is the map's polygon, if it has one."""
        info = measurements.info
        return cls(
            *_route(measurements),
            outline_xy=_rectangle(info) if clip_xy is None else clip_xy,
            transmitter_xy=np.array(info.transmitter_xyz_m[:2]) if info.transmitter_xyz_m else None,
            north_xy=info.frame.rotate([0.0, 1.0]) if info.frame else None,
        )


def survey_polygon(info: Info) -> Array | None:
    """Return the corners (K, 2) of the polygon that a set's survey maps, in the set's frame."""
    if info.survey and info.survey.platform.frame and info.survey.area.outline_m:
        return _from_survey(info, np.array(info.survey.area.outline_m))
    return None


def inside(corners_xy: Array | None, xy: Array) -> Array:
    """Mark the positions (..., 2) in a polygon or on its edge. Without a polygon, all are."""
    if corners_xy is None:
        return np.ones(xy.shape[:-1], bool)
    shapely.prepare(polygon := shapely.Polygon(corners_xy))
    return np.asarray(shapely.intersects_xy(polygon, xy[..., 0], xy[..., 1]))


def _rectangle(info: Info) -> Array | None:
    """A rectangular survey's area. Each line stands for half a spacing around it."""
    if not (info.survey and info.survey.platform.frame):
        return None
    area = info.survey.area
    low = -area.line_spacing_m / 2
    right, far = area.width_m - low, area.line_length_m - low
    return _from_survey(info, np.array([(low, low), (low, far), (right, far), (right, low)]))


def _from_survey(info: Info, xy: Array) -> Array:
    assert info.survey
    own = info.survey.area.frame
    return info.frame.to_xy(*own.to_wgs84(xy)) if info.frame and info.frame != own else xy


def _route(measurements: MeasurementSet) -> tuple[list[Array], Array]:
    """Join the rows in the order measured, but never across a gap or through a shuffled table."""
    known = np.isfinite(measurements.all_xy).all(axis=1)
    xy = measurements.all_xy[known]
    if "time_s" in measurements.rows:  # A table may be sorted otherwise; sorties share their times.
        by_time = xy[np.argsort(measurements.rows["time_s"][known], kind="stable")]
        xy = min(xy, by_time, key=lambda track: float(np.abs(np.diff(track, axis=0)).sum()))
    xy = xy[np.r_[True, np.diff(xy, axis=0).any(axis=1)]]
    if len(xy) < 2:
        return [], xy
    steps_m, fine_m = np.hypot(*np.diff(xy, axis=0).T), np.ptp(xy, axis=0).max() / _DETAIL
    is_track = np.median(steps_m) <= _SHUFFLED * np.hypot(*xy.std(axis=0))
    if "rival" in measurements.rows and "time_s" not in measurements.rows:
        is_track = False  # A best server's rows come cell by cell, so only times give their order.
    joined = is_track & (steps_m <= max(_GAP_STEPS * np.percentile(steps_m, 90), 10 * fine_m))
    piece, starts = np.r_[0, np.cumsum(~joined)], np.flatnonzero(np.r_[True, ~joined])
    spans_m = np.maximum.reduceat(xy, starts) - np.minimum.reduceat(xy, starts)
    least_m = max(10 * fine_m, (measurements.info.grid_spacing_m or 0) / 2)
    is_long = spans_m.max(axis=1) > least_m
    spots = xy[starts[~is_long]]
    spots = spots[np.unique(np.round(spots / (least_m / 2)), axis=0, return_index=True)[1]]
    if not is_long.any():
        return [], spots
    numbers = np.cumsum(is_long) - 1
    lines = shapely.linestrings(xy[is_long[piece]], indices=numbers[piece[is_long[piece]]])
    lines = shapely.simplify(lines, fine_m, preserve_topology=False)
    return [shapely.get_coordinates(line) for line in lines], spots
