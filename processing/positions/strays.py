"""Finds the positions that a track cannot have reached, such as one with a wrong digit or sign.

The track is cut wherever a step is unusually long. Of the pieces, the chain with the most positions
is kept, where each jump that the track cannot have made costs some positions. So a short excursion
is dropped, and a second site, which has many positions to show for its one jump, is not.
"""

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array

_MIN_ROWS, _WINDOW = 5, 15  # The track's own pace is the median of a window of steps.
_SLACK_M = 100.0  # A poor fix may be this far off.
_ROAD_M_S, _RAIL_M_S, _AIR_M_S, _TOP_M_S = 40.0, 100.0, 300.0, 400.0
_BOARDING_S = 600.0  # No shorter gap holds a flight in an airliner.
_ELSEWHERE_M, _JOURNEY_M, _ABROAD_M = 5e3, 200e3, 500e3
_MAX_PACE_M = 20e3
_MAX_STRAY_SHARE = 0.3  # With more, the rows are not one track in the order of its times.
_MAX_PIECES, _MAX_SKIPPED_PIECES, _MAX_DEVICES = 20_000, 200, 1000
_EARTH_RADIUS_M = 6_371_000.0


def on_globe(wgs84: Array) -> Array:
    """Turn latitudes and longitudes (N, 2) into points (N, 3) in metres, for rough distances."""
    north, east = np.radians(wgs84).T
    unit = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    points_m: Array = _EARTH_RADIUS_M * np.column_stack(unit)
    return points_m


def unreachable(
    points_m: Array, time_s: Array | None = None, devices: Array | None = None
) -> Array:
    """Mark the positions (N, 2) or (N, 3) that the track cannot have reached: bool, (N,).

    Positions and times (N,) are NaN where unknown. Rows without times count as in their order.
    Where rows name their `devices` (N,), a position that fits its own device's track stays.
    """
    found = _of_one_track(points_m, time_s)
    for device in () if devices is None else list(set(devices[found]))[:_MAX_DEVICES]:
        if (own := (devices == device) & np.isfinite(points_m).all(axis=1)).sum() >= _MIN_ROWS:
            found[own] &= _of_one_track(points_m[own], None if time_s is None else time_s[own])
    return found


def _of_one_track(points_m: Array, time_s: Array | None) -> Array:
    rows, found = np.flatnonzero(np.isfinite(points_m).all(axis=1)), np.zeros(len(points_m), bool)
    if len(rows) < _MIN_ROWS:
        return found
    untimed = np.full(len(points_m), np.nan)
    for times in (untimed,) if time_s is None else (time_s, untimed):
        resorted = np.mean(np.diff(times[rows]) < 0) > 0.05
        order = rows[np.argsort(times[rows], kind="stable")] if resorted else rows
        if (strays := _Fixes(points_m[order], times[order]).strays()) is not None:
            found[order[strays]] = True
            if resorted and strays.any():  # On the track, it is rather the time that is wrong.
                apart_m = KDTree(points_m[order[~strays]]).query(points_m[found])[0]
                found[found] = apart_m > _SLACK_M
            break
    return found


class _Fixes:
    """A track in which rows that repeat a position count as one fix, at the first one's time."""

    def __init__(self, points_m: Array, time_s: Array) -> None:
        first = np.flatnonzero(np.append(True, np.diff(points_m, axis=0).any(axis=1)))
        self._points_m, self._time_s = points_m[first], time_s[first]
        self._rows = np.diff(first, append=len(points_m))
        self._weights = np.sqrt(self._rows / np.median(self._rows))
        self._total = float(self._weights.sum())
        if len(first) < 2:
            return
        self._steps_m = np.linalg.norm(np.diff(self._points_m, axis=0), axis=1)
        steps_s = np.diff(self._time_s)
        self._tick_s = 1.0
        if (tied := np.mean(steps_s == 0)) > 0.2:  # Times in whole minutes, say.
            self._tick_s = float(np.median(steps_s[steps_s > 0])) if any(steps_s > 0) else np.nan
        speeds_m_s = np.nan_to_num(self._steps_m / (np.abs(steps_s) + self._tick_s * (1 - tied)))
        # Where positions are held, one may be older than its first row by as long.
        held_s = np.nan_to_num(time_s[first + self._rows - 1] - self._time_s)
        self._tick_s += float(np.percentile(held_s, 75, method="lower").clip(0))
        # A run of garbage has a pace of its own, but none like a journey's.
        most_m = max(_MAX_PACE_M, 3 * float(np.median(self._steps_m)))
        self._pace_m = np.minimum(_typical(self._steps_m), most_m)
        self._speed_m_s = np.clip(3 * _typical(speeds_m_s), _ROAD_M_S, _TOP_M_S)
        radii_m = np.linalg.norm(self._points_m - np.median(self._points_m, axis=0), axis=1)
        self._nearby_m = 10 * float(np.median(radii_m))
        self._elsewhere_m = max(_ELSEWHERE_M, self._nearby_m)

    def strays(self) -> Array | None:
        """Mark the rows off the best chain. None if that would be too many."""
        count, stray = len(self._rows), np.zeros(len(self._rows), bool)
        if count > 1 and (jumps := self._cost(np.arange(count - 1), np.arange(1, count)) > 0).any():
            cuts = np.flatnonzero(jumps | (self._steps_m > _SLACK_M + 10 * self._pace_m[:-1])) + 1
            if len(cuts) > _MAX_PIECES:
                return None
            starts = np.append(0, cuts)
            stray = np.repeat(~self._best_chain(starts), np.diff(starts, append=count))
        if self._weights[stray].sum() > _MAX_STRAY_SHARE * self._total:
            return None
        return np.repeat(stray, self._rows)

    def _best_chain(self, starts: Array) -> Array:
        """Mark the pieces, given by their first fixes, whose weight less their jumps is most."""
        ends = np.append(starts[1:], len(self._rows)) - 1
        scores, before = np.add.reduceat(self._weights, starts), np.full(len(starts), -1)
        for piece in range(1, len(starts)):
            earlier = np.arange(max(0, piece - _MAX_SKIPPED_PIECES), piece)
            gains = scores[earlier] - self._cost(ends[earlier], starts[piece : piece + 1])
            if gains.max() > 0:
                scores[piece] += gains.max()
                before[piece] = earlier[gains.argmax()]
        kept, piece = np.zeros(len(starts), bool), int(scores.argmax())
        while piece >= 0:
            kept[piece], piece = True, before[piece]
        return kept

    def _cost(self, start: Array, end: Array) -> Array:
        """How many fixes it takes to believe a step from one fix to a later one. 0 if usual."""
        step_m = np.linalg.norm(self._points_m[end] - self._points_m[start], axis=1)
        step_s = self._time_s[end] - self._time_s[start]
        step_s = np.where(step_s >= 0, step_s + self._tick_s, np.nan)
        pace_m = np.maximum(self._pace_m[start], self._pace_m[end])
        speed_m_s = np.maximum(self._speed_m_s[start], self._speed_m_s[end])
        few, several = 2.5, min(max(0.1 * self._total, 1.5), 10)

        usual_m = np.minimum(speed_m_s * step_s, np.maximum(_JOURNEY_M, 10 * pace_m))
        usual_m = _SLACK_M + np.maximum(
            usual_m, np.minimum(3 * pace_m, _ELSEWHERE_M + _AIR_M_S * step_s)
        )
        possible_m = np.where(step_s < _BOARDING_S, _RAIL_M_S, _AIR_M_S) * step_s
        timed = np.select(
            [step_m <= usual_m, step_m <= possible_m, step_m <= self._elsewhere_m],
            [0, min(few, several), several],
            max(several, 0.25 * self._total),
        )
        slower_m = np.minimum(self._pace_m[start], self._pace_m[end])
        paced_m = 10 * (pace_m + slower_m * (end - start - 1))
        untimed = np.select(
            [
                step_m <= np.minimum(3 * _SLACK_M + 5 * paced_m, self._elsewhere_m + paced_m),
                step_m <= self._nearby_m + paced_m,
                step_m <= self._elsewhere_m + paced_m,
                step_m <= _ABROAD_M,
            ],
            # At 0.95, only a single fix out and back is dropped.
            [0, 0.95, min(few, several), several],
            max(several, 0.1 * self._total),
        )
        return np.where(np.isnan(step_s), untimed, timed)


def _typical(of_steps: Array) -> Array:
    """The median around each of N fixes, of a value for each of their N - 1 steps."""
    if len(of_steps) <= _WINDOW:
        return np.full(len(of_steps) + 1, np.median(of_steps))
    half = _WINDOW // 2
    return np.pad(median_filter(of_steps, _WINDOW)[half:-half], (half, half + 1), mode="edge")
