"""Refuses a flight that is too high, or that would come near the beacon's mast."""

import math

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.survey.settings import Mast, Survey

MAX_BEACON_DISTANCE_M = 20_000
NEAR_HOME_M = 10.0  # Nearer than this, a return does not climb.
_STEP_M = 0.25


def require_allowed_height(survey: Survey) -> None:
    """Refuse a line or a return above `flight.max_height_m`."""
    flight = survey.flight
    for what, height_m in (("survey", max(flight.height_m)), ("return", survey.return_height_m)):
        if height_m > flight.max_height_m:
            raise InputError(
                f"The {what} flies at {height_m:g} m, above flight.max_height_m = "
                f"{flight.max_height_m:g}. Fly lower, or raise that limit if you are permitted to."
            )


def require_clear_of_mast(survey: Survey, path_xyz: Array) -> None:
    """Refuse a path (N, 3), from the ground at home, that comes too near the transmitter.

    A return may begin anywhere along it, and a resumed sortie may fly out to any of its waypoints.
    """
    top, transmitter = survey.mast_xyz, survey.measure.mast
    if top is None or transmitter is None:
        return
    _require_plausible(survey.area.frame, transmitter, top, path_xyz)
    along_m = np.cumsum(np.linalg.norm(np.diff(path_xyz, axis=0, prepend=0), axis=1))
    steps_m = np.union1d(along_m, np.arange(along_m[0], along_m[-1], _STEP_M))
    points = np.column_stack([np.interp(steps_m, along_m, axis) for axis in path_xyz.T])
    home, mast = path_xyz[0, :2], top[:2]
    ways = {
        "route": points,
        "way out to a line": _nearest_on_way(path_xyz[1:], home, mast, 0.0),
        "return": _nearest_on_way(points, home, mast, survey.return_height_m),
    }
    for what, places in ways.items():
        distance_m = _from_mast_m(places, top).min()
        if distance_m < transmitter.clearance_m:
            own = transmitter.section
            raise InputError(
                f"The {what} passes {math.floor(10 * distance_m + 1e-3) / 10} m from the {own}'s "
                f"mast, within {own}.clearance_m = {transmitter.clearance_m:g}. Move the {own} "
                "or the take-off point, or fly higher."
            )


def clear_of_mast(survey: Survey, home: Array, xyz: Array, margin_m: float) -> Array:
    """Mark the points (N, 3) that a route from `home` (2,) may pass, and all within a margin."""
    top, transmitter = survey.mast_xyz, survey.measure.mast
    if top is None or transmitter is None:
        return np.ones(len(xyz), bool)
    # The way out includes the point, and a return lies above it.
    distance_m = _from_mast_m(_nearest_on_way(xyz, home, top[:2], 0.0), top, margin_m)
    return distance_m >= transmitter.clearance_m


def _from_mast_m(xyz: Array, top: Array, margin_m: float = 0.0) -> Array:
    beside_m = np.maximum(np.linalg.norm(xyz[:, :2] - top[:2], axis=1) - margin_m, 0)
    distance_m: Array = np.hypot(beside_m, np.maximum(xyz[:, 2] - top[2], 0))
    return distance_m


def _require_plausible(frame: LocalFrame, mast: Mast, top: Array, path_xyz: Array) -> None:
    distance_m = np.linalg.norm(path_xyz[:, :2] - top[:2], axis=1).min()
    if distance_m <= MAX_BEACON_DISTANCE_M:
        return
    swapped = frame.to_xy(mast.longitude_deg, mast.latitude_deg)
    is_swapped = math.dist(swapped, path_xyz[0, :2]) <= MAX_BEACON_DISTANCE_M
    raise InputError(
        f"{mast.section}.position lies {distance_m / 1e3:,.0f} km from the route; the limit is "
        f"{MAX_BEACON_DISTANCE_M / 1e3:g} km. "
        + ("Its latitude and longitude are swapped." if is_swapped else "Check its digits.")
    )


def _nearest_on_way(starts: Array, home: Array, mast: Array, return_height_m: float) -> Array:
    """For the straight way home from each point (N, 3), where it comes nearest to the mast."""
    way = home - starts[:, :2]
    length_m = np.linalg.norm(way, axis=1)
    share = ((mast - starts[:, :2]) * way).sum(axis=1) / np.maximum(length_m**2, 1e-9)
    # PX4 climbs no higher than it is far from home.
    climb_m = np.where(length_m > NEAR_HOME_M, np.minimum(length_m, return_height_m), 0)
    xy = starts[:, :2] + share.clip(0, 1)[:, None] * way
    return np.column_stack([xy, np.maximum(starts[:, 2], climb_m)])
