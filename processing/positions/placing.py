"""Gives rows their positions, and decides from those alone which line each belongs to."""

import math
from typing import Any

import numpy as np

from radiosurvey.acquisition.capture.folder import Header
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.platforms.track import RTK_FIXED, Poses
from radiosurvey.acquisition.routes.kinds import route_of
from radiosurvey.acquisition.routes.route import Motion, Route
from radiosurvey.acquisition.survey.corrections import differences
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.sets.flags import BAD_POSITION, NO_POWER, Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

MAX_YAW_ERROR_DEG = 15.0
_OF_POSE = np.uint32(BAD_POSITION & ~Flag.SLOW_REPLY.value)
_COPIED = (
    "latitude_deg",
    "longitude_deg",
    "height_amsl_m",
    "height_ellipsoid_m",
    "fix_type",
    "clock_error_s",
)


def flight_info(header: Header, survey: Survey) -> dict[str, Any]:
    """Return the fields of `Info` that say where a flight went.

    The lines are the capture's own, unless the user has asked for another survey's route.
    """

    def layout(s: Survey) -> object:
        return s.area, s.flight.height_m, s.flight.readings_per_point

    is_own = (survey.area, survey.flight) == (header.survey.area, header.survey.flight)
    route = header.route if is_own else route_of(survey)
    if layout(survey) == layout(header.survey):
        route = route.model_copy(update={"lines": header.route.lines})
    return {
        "height_datum": "above the take-off point",
        "grid_spacing_m": route.spacing_m,
        "frame": survey.area.frame,
        "survey": survey,
        "route": route,
        "as_recorded": differences(header.survey, survey) or None,
    }


def located(flight: MeasurementSet, poses: Poses, time_s: Array) -> MeasurementSet:
    """Add each row's pose in the set's frame, its line and its flags about position."""
    frame = flown(flight)[0].area.frame
    rows = {**flight.rows, "time_s": time_s, "z_m": poses.height_above_home_m}
    rows["x_m"], rows["y_m"] = frame.to_xy(poses.latitude_deg, poses.longitude_deg).T
    rows["vx_m_s"], rows["vy_m_s"] = frame.rotate(poses.velocity_ned_m_s[:, [1, 0]]).T
    rows["roll_deg"], rows["pitch_deg"], rows["yaw_deg"] = poses.attitude_deg.T
    rows |= {name: getattr(poses, name) for name in _COPIED}
    rows["one_way_clock"], rows["lag_s"] = poses.one_way, np.zeros(len(time_s))
    return sorted_onto_lines(MeasurementSet(rows, flight.info))


def flown(flight: MeasurementSet) -> tuple[Survey, Route]:
    """The survey and route of a set that has them."""
    assert flight.info.survey and flight.info.route
    return flight.info.survey, flight.info.route


def motion_of(flight: MeasurementSet) -> Motion:
    """Where and how fast the vehicle went, at each row."""
    rows, (forward_m, right_m, down_m) = flight.rows, flown(flight)[0].receiver.antenna_offset_m
    xyz = np.column_stack([flight.all_xy, rows["z_m"] + down_m])
    velocity_m_s = np.column_stack([rows["vx_m_s"], rows["vy_m_s"]])
    return Motion(rows["time_s"], xyz, velocity_m_s, math.hypot(forward_m, right_m))


def yaw_error_deg(yaw_deg: Array, route: Route) -> Array:
    """Return headings less the route's, from -180 to 180."""
    error: Array = (yaw_deg - route.yaw_deg + 180) % 360 - 180
    return error


def sorted_onto_lines(flight: MeasurementSet) -> MeasurementSet:
    """Set each row's `line` and its flags about position afresh."""
    rows, (survey, route) = flight.rows, flown(flight)
    numbers = route.line_numbers(motion_of(flight))
    posed = np.isfinite(rows["x_m"]) & np.isfinite(rows["z_m"])
    flags = rows["flags"] & ~_OF_POSE
    flags[~posed] |= Flag.NO_POSE.value
    flags[posed & (numbers == 0)] |= Flag.OFF_SURVEY.value
    askew = np.abs(yaw_error_deg(rows["yaw_deg"], route)) > MAX_YAW_ERROR_DEG
    flags[askew & (numbers > 0)] |= Flag.OFF_YAW.value
    if survey.vehicle.require_rtk:
        flags[posed & (rows["fix_type"] != RTK_FIXED)] |= Flag.NO_RTK.value
    return without_repeats(MeasurementSet({**rows, "line": numbers, "flags": flags}, flight.info))


def without_repeats(flight: MeasurementSet) -> MeasurementSet:
    """Flag afresh the rows that repeat a stretch or a point, which would give it more weight."""
    flags = flight.rows["flags"] & ~np.uint32(Flag.FLOWN_TWICE)
    numbers = np.where(flags & BAD_POSITION == 0, flight.rows["line"], 0)
    twice = flown(flight)[1].surplus(motion_of(flight), numbers, flags & NO_POWER == 0)
    flags[twice] |= Flag.FLOWN_TWICE.value
    return MeasurementSet({**flight.rows, "flags": flags}, flight.info)
