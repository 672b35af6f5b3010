"""Decides from the poses alone which rows belong to the survey, and to which line."""

from collections import Counter

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.platforms.track import RTK_FIXED
from radiosurvey.acquisition.routes.route import Line
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.sets.flags import BAD_POSITION, NO_POWER, Flag

MAX_HEIGHT_ERROR_M = 1.0
MAX_YAW_ERROR_DEG = 15.0
_MAX_COURSE_ERROR_DEG = 25.0
_MIN_SPEED_SHARE = 0.25
_MAX_PAUSE_S = 1.0
_MIN_OFFSET_M = 2.0  # Farther than this, and than a spacing, from any line is off the survey.
_MIN_SLACK_M = 0.6
_HOVER_REACH_M, _HOVER_SPEED_M_S = 0.9, 0.7
_OF_POSE = np.uint32(BAD_POSITION & ~Flag.SLOW_REPLY.value)


def yaw_error_deg(yaw_deg: Array, survey: Survey) -> Array:
    error: Array = (yaw_deg - survey.yaw_deg + 180) % 360 - 180
    return error


def sorted_onto_lines(rows: dict[str, Array], survey: Survey) -> dict[str, Array]:
    """One flight's rows with their `line`, and with the flags about position set afresh."""
    flags, numbers = _place_on_lines(rows, survey)
    rows = {**rows, "line": numbers, "flags": rows["flags"] & ~_OF_POSE | flags}
    rows["flags"][flown_twice(rows, survey)] |= Flag.FLOWN_TWICE.value
    return rows


def _place_on_lines(rows: dict[str, Array], survey: Survey) -> tuple[Array, Array]:
    """Flags about position, and each row's line number (0 for none).

    Climbs, turns, transits and whatever lies beyond a line's ends are off the survey. In a hover
    grid, so is the way from one point to the next.
    """
    numbers = _at_stops(rows, survey) if survey.hold_s else _along_lines(rows, survey)
    posed = np.isfinite(rows["x_m"]) & np.isfinite(rows["z_m"])
    flags = np.where(posed, 0, Flag.NO_POSE.value).astype(np.uint32)
    flags[posed & (numbers == 0)] |= Flag.OFF_SURVEY.value
    askew = np.abs(yaw_error_deg(rows["yaw_deg"], survey)) > MAX_YAW_ERROR_DEG
    flags[askew & (numbers > 0)] |= Flag.OFF_YAW.value
    if survey.vehicle.require_rtk:
        flags[posed & (rows["fix_type"] != RTK_FIXED)] |= Flag.NO_RTK.value
    return flags, numbers


def flown_twice(rows: dict[str, Array], survey: Survey) -> Array:
    """The rows that repeat a stretch of their line or a point, which would give it more weight.

    On each line the run with the most readings stays, and others only where they add to it.
    """
    placed = np.flatnonzero((rows["line"] > 0) & (rows["flags"] & BAD_POSITION == 0))
    if survey.hold_s:
        return _surplus(rows, placed, survey)
    runs = _runs(rows, placed, survey)
    measured = rows["flags"] & NO_POWER == 0
    twice = np.zeros(len(measured), bool)
    covered: dict[int, Array] = {}
    for run in sorted(runs, key=lambda run: (measured[run].sum(), run[0]), reverse=True):
        number, y_m = int(rows["line"][run[0]]), rows["y_m"][run]
        have = covered.get(number, np.array([-np.inf, np.inf]))
        after = np.searchsorted(have, y_m)
        step_m = np.abs(np.diff(y_m)).max(initial=0)
        twice[run] = np.minimum(have[after] - y_m, y_m - have[after - 1]) < max(
            step_m, _MIN_SLACK_M
        )
        twice[run] &= have[after] - have[after - 1] < 4 * max(step_m, _MIN_SLACK_M)
        covered[number] = np.sort(np.concatenate([have, y_m[measured[run] & ~twice[run]]]))
    return twice


def _runs(rows: dict[str, Array], placed: Array, survey: Survey) -> list[Array]:
    """Some rows, cut wherever they change line or direction, or pause."""
    line, forward = rows["line"][placed], rows["vy_m_s"][placed] > 0
    elapsed_s = np.diff(rows["time_s"][placed])
    ends = (
        (np.diff(line) != 0) | np.diff(forward) | (elapsed_s < 0) | (elapsed_s > _pause_s(survey))
    )
    return [run for run in np.split(placed, np.flatnonzero(ends) + 1) if len(run)]


def _surplus(rows: dict[str, Array], placed: Array, survey: Survey) -> Array:
    """Each point keeps its last readings, when the vehicle and the modem have settled."""
    surplus, counts = np.zeros(len(rows["flags"]), bool), Counter[tuple[int, int]]()
    for row in placed[rows["flags"][placed] & NO_POWER == 0][::-1]:
        point = rows["line"][row], round(rows["y_m"][row] / survey.area.line_spacing_m)
        counts[point] += 1
        surplus[row] = counts[point] > survey.readings_per_point
    return surplus


def _at_stops(rows: dict[str, Array], survey: Survey) -> Array:
    lines = survey_lines(survey)
    stops = np.array([(n.x_m, y_m, n.height_m, n.number) for n in lines for y_m in n.stops_m])
    xyz = np.column_stack([rows["x_m"], rows["y_m"], rows["z_m"] + survey.antenna_offset_m[2]])
    slow = np.hypot(rows["vx_m_s"], rows["vy_m_s"]) < _HOVER_SPEED_M_S
    index = np.flatnonzero(slow & np.isfinite(xyz).all(axis=1))
    nearest = stops[KDTree(stops[:, :3]).query(xyz[index])[1]]
    offset_m = xyz[index] - nearest[:, :3]
    reach_m = _HOVER_REACH_M + np.hypot(*survey.antenna_offset_m[:2])
    there = (np.hypot(*offset_m.T[:2]) < reach_m) & (abs(offset_m[:, 2]) < MAX_HEIGHT_ERROR_M)
    numbers = np.zeros(len(xyz), np.int32)
    numbers[index[there]] = nearest[there, 3]
    return numbers


def _along_lines(rows: dict[str, Array], survey: Survey) -> Array:
    lines, slack_m = survey_lines(survey), survey.area.line_spacing_m / 2
    numbers = np.zeros(len(rows["x_m"]), np.int32)
    for index in _passes(rows, survey):
        line = _nearest_line(lines, rows["x_m"][index], rows["z_m"][index], survey)
        y_m, offset_m = rows["y_m"][index], np.abs(rows["x_m"][index] - line.x_m)
        inside = (y_m > line.near_m - slack_m) & (y_m < line.far_m + slack_m)
        numbers[index[inside & (offset_m < max(2 * slack_m, _MIN_OFFSET_M))]] = line.number
    return numbers


def _pause_s(survey: Survey) -> float:
    return max(_MAX_PAUSE_S, 2.5 / survey.slots_per_s)


def _passes(rows: dict[str, Array], survey: Survey) -> list[Array]:
    """The stretches flown one way along the lines at a survey height."""
    heights_m = np.array(survey.flight.height_m) - survey.antenna_offset_m[2]
    height_error_m = np.abs(rows["z_m"][:, None] - heights_m).min(axis=1)
    across, along = np.abs(rows["vx_m_s"]), np.abs(rows["vy_m_s"])
    steady = along > _MIN_SPEED_SHARE * survey.flight.speed_m_s
    steady &= across < along * np.tan(np.radians(_MAX_COURSE_ERROR_DEG))
    index = np.flatnonzero(steady & (height_error_m < MAX_HEIGHT_ERROR_M))
    ends = np.diff(rows["vy_m_s"][index] > 0) | (np.diff(rows["time_s"][index]) > _pause_s(survey))
    return [run for run in np.split(index, np.flatnonzero(ends) + 1) if len(run)]


def _nearest_line(lines: list[Line], x_m: Array, z_m: Array, survey: Survey) -> Line:
    x, height = np.median(x_m), np.median(z_m) + survey.antenna_offset_m[2]
    return min(lines, key=lambda line: (abs(line.height_m - height), abs(line.x_m - x)))
