"""Measures repeatability, drift and lag on a sortie's check line, and corrects the lag."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.routes.route import Line, PlannedRoute
from radiosurvey.processing.positions.placing import lines_of, motion_of, sorted_onto_lines
from radiosurvey.processing.positions.two_passes import Series, fit_passes
from radiosurvey.processing.sets.flags import LEFT_OUT, Flag
from radiosurvey.processing.sets.info import CheckLine
from radiosurvey.processing.sets.measurement_set import MeasurementSet

SIGNIFICANT = 3.0  # Standard errors.
_MIN_LAG_LINE_M = 10.0  # A shorter line has too few features to match.
_POSITIONS = ("x_m", "y_m", "z_m", "height_amsl_m", "height_ellipsoid_m", "vx_m_s", "vy_m_s")


def with_check_line(
    flight: MeasurementSet, levels_db: Array | None = None, delays_s: Array | None = None
) -> MeasurementSet:
    """Add the results of a sortie's check line, and correct its lag if that is significant.

    `levels_db` is (rows, transmitters), NaN where one was not heard, and `delays_s` says how long
    after its row's time each was read. By default the set's own values serve.
    """
    route, rows = lines_of(flight), flight.rows
    if route is None or not route.has_check_line:
        return flight
    levels_db = rows["value_db"][:, None] if levels_db is None else levels_db
    delays_s = np.broadcast_to(0.0, levels_db.shape) if delays_s is None else delays_s
    for line, index, is_late in _candidates(flight, route):
        motion = route.unrolled(motion_of(flight.select(index)), rows["line"][index])
        xyz, velocity = motion.xyz, np.column_stack([motion.velocity_m_s, 0 * index])
        on_line_db = levels_db[index].astype(float)
        series = [
            Series(xyz + delay_s[:, None] * velocity, velocity, level_db, is_late)[
                ~np.isnan(level_db)
            ]
            for level_db, delay_s in zip(on_line_db.T, delays_s[index].T, strict=True)
        ]
        find_lag = route.measures_lag and np.ptp(xyz[:, 1]) >= _MIN_LAG_LINE_M
        if fit := fit_passes(series, find_lag):
            result = CheckLine(
                source=flight.info.source,
                line=line.number,
                repeatability_db=fit.repeatability_db,
                repeatability_error_db=fit.repeatability_error_db,
                drift_db=fit.drift_db,
                drift_error_db=fit.drift_error_db,
                lag_s=fit.lag_s if find_lag else None,
                lag_error_s=fit.lag_error_s if find_lag else None,
            )
            return without_lag(flight.with_info(check_lines=(result,)), [result])
    return flight


def mean_lag_s(checks: Sequence[CheckLine]) -> tuple[float, float] | None:
    """The weighted mean of the lags that some check lines give, and its standard error."""
    known = [(c.lag_s, c.lag_error_s) for c in checks if c.lag_s is not None and c.lag_error_s]
    if not known:
        return None
    lag_s, error_s = np.transpose(known)
    return float(np.average(lag_s, weights=error_s**-2)), float(np.sum(error_s**-2)) ** -0.5


def without_lag(flight: MeasurementSet, checks: Sequence[CheckLine]) -> MeasurementSet:
    """Move each reading of a sortie to where the antenna was a lag earlier.

    The lag is that of `checks`, which may be of other sorties. Nothing moves if it is not
    significant, if the sortie has been corrected, or if its own check line speaks against it.
    """
    lag_s, error_s = mean_lag_s(checks) or (0.0, math.inf)
    own_s, own_error_s = mean_lag_s(flight.info.check_lines or ()) or (lag_s, math.inf)
    if (
        abs(lag_s) <= SIGNIFICANT * error_s
        or abs(lag_s - own_s) > SIGNIFICANT * own_error_s
        or flight.rows["lag_s"].any()
    ):
        return flight
    rows, info = dict(flight.rows), flight.info
    assert info.frame
    order, then_s = np.argsort(rows["time_s"]), rows["time_s"] - lag_s
    for name in _POSITIONS:
        rows[name] = np.interp(then_s, rows["time_s"][order], rows[name][order], np.nan, np.nan)
    xy = np.column_stack([rows["x_m"], rows["y_m"]])
    wgs84 = np.where(np.isfinite(rows["x_m"]), info.frame.to_wgs84(xy), np.nan)
    rows["latitude_deg"], rows["longitude_deg"] = wgs84
    rows["lag_s"] = np.full(len(then_s), lag_s)
    return sorted_onto_lines(MeasurementSet(rows, info))


def _candidates(flight: MeasurementSet, route: PlannedRoute) -> Iterator[tuple[Line, Array, Array]]:
    """Lines flown both ways, likeliest first, with their rows and which of those are late."""
    rows = flight.rows
    sound = rows["flags"] & (LEFT_OUT & ~Flag.FLOWN_TWICE.value) == 0
    lines = [(line, np.flatnonzero(sound & (rows["line"] == line.number))) for line in route.lines]
    lines = [(line, index) for line, index in lines if len(index) > 1]
    for line, index in sorted(lines, key=lambda pair: -np.ptp(rows["time_s"][pair[1]])):
        motion = motion_of(flight.select(index))
        is_late, is_back = route.split_passes(line, motion)
        y_m = route.along_m(motion, rows["line"][index])
        least_m = (line.far_m - line.near_m) / 2
        if min(_overlap_m(y_m, is_late), _overlap_m(y_m, is_back)) >= least_m:
            yield line, index, is_late


def _overlap_m(y_m: Array, is_one: Array) -> float:
    """The length that two groups of rows have in common."""
    one, other = y_m[is_one], y_m[~is_one]
    start_m = max(one.min(initial=np.inf), other.min(initial=np.inf))
    return float(min(one.max(initial=-np.inf), other.max(initial=-np.inf)) - start_m)
