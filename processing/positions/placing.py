"""Gives rows their positions, and decides from those alone which line each belongs to."""

import math
from typing import Any

import numpy as np

from radiosurvey.acquisition.capture.folder import Header
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.platforms.track import RTK_FIXED, Poses
from radiosurvey.acquisition.routes.kinds import route_of
from radiosurvey.acquisition.routes.route import Motion, PlannedRoute, Route
from radiosurvey.acquisition.survey.corrections import differences
from radiosurvey.acquisition.survey.legs_file import with_legs
from radiosurvey.acquisition.survey.settings import Mast, Survey
from radiosurvey.processing.sets.flags import BAD_POSITION, NO_POWER, Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

MAX_YAW_ERROR_DEG = 15.0
_WAVER_M = 0.5
NOWHERE = LocalFrame(0, 0)  # Serves for rows of which none has a position.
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

    def lines(s: Survey) -> object:
        return s.area, s.flight.layout, s.flight.legs_m

    route, own = header.route, header.survey
    if not route.lines or (survey.area, survey.flight) != (own.area, own.flight):
        route = route_of(survey)
    if route.lines and lines(survey) == lines(own):
        route = route.model_copy(update={"lines": header.route.lines})
    return route_info(survey, route) | {"as_recorded": differences(own, survey) or None}


def route_info(survey: Survey, route: Route) -> dict[str, Any]:
    """Return the fields of `Info` that follow from a survey and its route."""
    return {
        "height_datum": route.height_datum,
        "grid_spacing_m": route.spacing_m,
        "survey": survey,
        "route": route,
    }


def frame_of(survey: Survey | None, latitude_deg: Array, longitude_deg: Array) -> LocalFrame | None:
    """The survey's frame, or one with north up from the first known position, if there is one."""
    if survey and survey.platform.frame:
        return survey.platform.frame
    known = np.flatnonzero(np.isfinite(latitude_deg + longitude_deg))
    return next((LocalFrame(float(latitude_deg[n]), float(longitude_deg[n])) for n in known), None)


def in_frame(measurements: MeasurementSet, frame: LocalFrame | None) -> MeasurementSet:
    """Express a set's positions and transmitter in a frame, from their latitude and longitude."""
    rows, survey = dict(measurements.rows), measurements.info.survey
    rows["x_m"], rows["y_m"] = (
        (frame or NOWHERE).to_xy(rows["latitude_deg"], rows["longitude_deg"]).T
    )
    mast, info = survey.measure.mast if survey else None, measurements.info
    if not mast and info.frame and (xyz := info.transmitter_xyz_m):
        latitude_deg, longitude_deg = map(float, info.frame.to_wgs84(xyz[:2]))
        mast = Mast(latitude_deg, longitude_deg, xyz[2], clearance_m=0)
    top = tuple(mast.top_xyz(frame).tolist()) if mast and frame else None
    return MeasurementSet(rows, measurements.info).with_info(frame=frame, transmitter_xyz_m=top)


def located(
    flight: MeasurementSet, poses: Poses, time_s: Array, unsure_s: Array | float = 0.0
) -> MeasurementSet:
    """Add each row's pose in the set's frame, its line and its flags about position.

    `unsure_s` is how far a reading's own moment may lie from its time, beside the clocks' error.
    """
    frame = frame_of(flown(flight)[0], poses.latitude_deg, poses.longitude_deg)
    rows = {**flight.rows, "time_s": time_s, "z_m": poses.height_above_home_m}
    rows["vx_m_s"], rows["vy_m_s"] = (frame or NOWHERE).rotate(poses.velocity_ned_m_s[:, [1, 0]]).T
    rows["roll_deg"], rows["pitch_deg"], rows["yaw_deg"] = poses.attitude_deg.T
    rows |= {name: getattr(poses, name) for name in _COPIED}
    rows["one_way_clock"], rows["lag_s"] = poses.one_way, np.zeros(len(time_s))
    if poses.accuracy_m is not None:
        along_m = np.hypot(poses.clock_error_s, unsure_s) * np.hypot(rows["vx_m_s"], rows["vy_m_s"])
        rows["accuracy_m"] = np.hypot(poses.accuracy_m, along_m)
    return on_route_flown(in_frame(MeasurementSet(rows, flight.info), frame))


def on_route_flown(flight: MeasurementSet) -> MeasurementSet:
    """Sort rows onto their lines. Legs given after the flight count only if it follows them best.

    One survey file can thus correct a folder in which only one of the flights flew its legs.
    """
    corrected, recorded = sorted_onto_lines(flight), dict(flight.info.as_recorded or {})
    if (legs_m := recorded.pop("flight.legs_m", None)) is None:
        return corrected
    own = with_legs(
        flown(flight)[0], tuple(map(tuple, legs_m)), recorded.pop("flight.legs_request", "")
    )
    as_it_was = flight.with_info(**route_info(own, route_of(own)), as_recorded=recorded or None)

    def followed(placed: MeasurementSet) -> float:
        route, on = lines_of(placed), placed.rows["line"] > 0
        assert route
        offset_m = route.offset_m(motion_of(placed).at(on), placed.rows["line"][on])
        return float(np.sum(1 / (offset_m**2 + _WAVER_M**2)))

    return max(corrected, sorted_onto_lines(as_it_was), key=followed)


def flown(flight: MeasurementSet) -> tuple[Survey, Route]:
    """The survey and route of a set that has them."""
    assert flight.info.survey and flight.info.route
    return flight.info.survey, flight.info.route


def lines_of(measurements: MeasurementSet) -> PlannedRoute | None:
    """A set's route, if that was planned as lines."""
    route = measurements.info.route
    return route if isinstance(route, PlannedRoute) else None


def motion_of(flight: MeasurementSet) -> Motion:
    """Where and how fast the vehicle went, at each row."""
    rows, (forward_m, right_m, down_m) = flight.rows, flown(flight)[0].receiver.antenna_offset_m
    xyz = np.column_stack([flight.all_xy, rows["z_m"] + down_m])
    velocity_m_s = np.column_stack([rows["vx_m_s"], rows["vy_m_s"]])
    return Motion(
        rows["time_s"], xyz, velocity_m_s, math.hypot(forward_m, right_m), rows["yaw_deg"]
    )


def sorted_onto_lines(flight: MeasurementSet) -> MeasurementSet:
    """Set each row's `line` and its flags about position afresh."""
    rows, (survey, route) = flight.rows, flown(flight)
    numbers = route.line_numbers(motion_of(flight))
    posed = np.isfinite(rows["x_m"]) & np.isfinite(rows["z_m"])
    flags = rows["flags"] & ~_OF_POSE
    flags[~posed] |= Flag.NO_POSE.value
    flags[posed & (numbers == 0)] |= Flag.OFF_SURVEY.value
    askew = np.abs(route.yaw_error_deg(rows["yaw_deg"])) > MAX_YAW_ERROR_DEG
    flags[askew & (numbers > 0)] |= Flag.OFF_YAW.value
    if survey.platform.require_rtk:
        flags[posed & (rows["fix_type"] != RTK_FIXED)] |= Flag.NO_RTK.value
    return without_repeats(MeasurementSet({**rows, "line": numbers, "flags": flags}, flight.info))


def without_repeats(flight: MeasurementSet) -> MeasurementSet:
    """Flag afresh the rows that repeat a stretch or a point, which would give it more weight."""
    flags = flight.rows["flags"] & ~np.uint32(Flag.FLOWN_TWICE)
    numbers = np.where(flags & BAD_POSITION == 0, flight.rows["line"], 0)
    twice = flown(flight)[1].surplus(motion_of(flight), numbers, flags & NO_POWER == 0)
    flags[twice] |= Flag.FLOWN_TWICE.value
    return MeasurementSet({**flight.rows, "flags": flags}, flight.info)
