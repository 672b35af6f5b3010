"""The time that ArduPilot takes over a path, with its default limits on acceleration and jerk.

It flies each straight stretch as an S-curve from rest to rest. At a corner without a hold, the
next curve begins before the last has ended.
"""

import math
from collections.abc import Sequence

from radiosurvey.acquisition.routes.route import VERTICAL_M_S
from radiosurvey.acquisition.survey.settings import Survey

Point = Sequence[float]  # x, y and height.
HALF_TURN_S = 3  # The hold after take-off, at 60 degrees a second.
_JERK_M_S3, _ACROSS_M_S2, _UP_M_S2 = 1.0, 2.5, 1.0
_CLIMB_M_S, _LANDING_M_S, _LANDING_FROM_M, _CONE_SLOPE = 2.5, 0.5, 10.0, 3.0
_STRAIGHT_M = 1e-6

# Fitted to Copter 4.7.0-dev in software-in-the-loop.
_ROUNDING_S = 0.35  # The jerk itself rises and falls smoothly.
_CORNER_S, _CORNER_SHARE = 3.6, 0.9  # The overlap of two curves: at most, and of a change of speed.
_ON_THE_GROUND_S, _ABOVE_HOME_S = 7.5, 5.0  # Spinning up and disarming; the pause before landing.


def is_on_the_way(last: Point, point: Point, after: Point) -> bool:
    """Whether a point lies on the straight line between two others."""
    around_m = math.dist(last, point) + math.dist(point, after)
    return around_m - math.dist(last, after) < _STRAIGHT_M


def s_curve_time_s(survey: Survey, path_xyz: Sequence[Point], holds_s: Sequence[float]) -> float:
    """The time from arming to landing. The path begins on the ground at home, and above it.

    `holds_s` has the hold at each of the points after those two.
    """
    (home, last, *points), speed_m_s = path_xyz, survey.flight.speed_m_s
    climb_m_s = VERTICAL_M_S if survey.flight.profile_spots else _CLIMB_M_S  # As `params` sets it.
    total_s = _ON_THE_GROUND_S + _curve_s(last[2], climb_m_s, _UP_M_S2)[0] + HALF_TURN_S
    braking_s = 0.0  # Into the last point, if it was only a corner.
    for n, (point, hold_s) in enumerate(zip(points, holds_s, strict=True)):
        if not hold_s and n + 1 < len(points) and is_on_the_way(last, point, points[n + 1]):
            continue
        across_s = _curve_s(math.dist(last[:2], point[:2]), speed_m_s, _ACROSS_M_S2)
        time_s, change_s = max(across_s, _curve_s(abs(point[2] - last[2]), VERTICAL_M_S, _UP_M_S2))
        total_s += time_s - min(_CORNER_SHARE * min(braking_s, change_s), _CORNER_S)
        total_s += math.ceil(round(hold_s, 6)) if time_s else hold_s  # A turn is one long hold.
        last, braking_s = point, 0.0 if hold_s else change_s
    home_m = math.dist(last[:2], home[:2])
    height_m = max(last[2], min(survey.return_height_m, _CONE_SLOPE * home_m))
    total_s += _curve_s(height_m - last[2], climb_m_s, _UP_M_S2)[0]
    total_s += _curve_s(home_m, speed_m_s, _ACROSS_M_S2)[0] + _ABOVE_HOME_S
    slow_m = min(height_m, _LANDING_FROM_M)
    return total_s + (height_m - slow_m) / VERTICAL_M_S + slow_m / _LANDING_M_S


def _curve_s(length_m: float, speed_m_s: float, most_m_s2: float) -> tuple[float, float]:
    """The time over a stretch from rest to rest, and the part of that spent in gaining speed."""
    if length_m < _STRAIGHT_M:
        return 0.0, 0.0
    top_m_s = min(speed_m_s, (_JERK_M_S3 * length_m**2 / 4) ** (1 / 3))
    peak_m_s2 = min(most_m_s2, math.sqrt(top_m_s * _JERK_M_S3))
    change_s = top_m_s / peak_m_s2 + peak_m_s2 / _JERK_M_S3
    return length_m / top_m_s + change_s + _ROUNDING_S, change_s
