"""Splits a route into sorties, and says what each will cost in time and disk space."""

import bisect
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Protocol

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.routes.clearance import (
    NEAR_HOME_M,
    require_allowed_height,
    require_clear_of_mast,
)
from radiosurvey.acquisition.routes.kinds import planned_route
from radiosurvey.acquisition.routes.route import VERTICAL_M_S, Line, PlannedRoute, Waypoint
from radiosurvey.acquisition.routes.s_curves import s_curve_time_s
from radiosurvey.acquisition.survey.legs_file import with_legs
from radiosurvey.acquisition.survey.settings import Survey

MAX_WAYPOINTS = 496  # A Pixhawk 4 stores 500 items, and take-off and return take four.
_MAX_ON_ARDUPILOT = 320  # Its boards store 650 items or more, and a waypoint takes two.
MAX_TAKEOFF_DISTANCE_M = 900  # PX4 1.14 and 1.15 refuse a first waypoint farther away.

# Fitted to PX4 1.15.4 and 1.18 in software-in-the-loop, leaning to the slower.
_SPEEDS_M_S, _CRUISE_SHARES = (2.0, 4.0), (1.0, 0.92)  # Against drag, it stays below the set speed.
_TAKEOFF_AND_LANDING_S = 26.0


class ExpectedGain(Protocol):
    """A map's expected error, before and after a sortie."""

    @property
    def before(self) -> float: ...

    @property
    def after(self) -> float: ...


@dataclass(frozen=True)
class Plan:
    """One sortie. Positions are in the area's frame, and heights above the take-off point."""

    survey: Survey
    route: PlannedRoute
    takeoff_xy: Array  # (2,)
    lines: tuple[Line, ...]  # In flight order
    gain: ExpectedGain | None = None  # Of chosen legs, where they have just been chosen.

    @cached_property
    def frame(self) -> LocalFrame:
        """The area's local frame."""
        return self.survey.area.frame

    @cached_property
    def passes(self) -> list[list[Waypoint]]:
        """The waypoints of each line, and then those of the check line.

        That is the first line backwards, unless it is under half as long as the longest.
        """
        passes: list[list[Waypoint]] = []
        for line in self.lines:
            from_y_m = passes[-1][-1].y_m if passes else self.takeoff_xy[1]
            passes.append(self.route.waypoints(line, from_y_m))
        if self.route.has_check_line:
            lengths_m = [line.far_m - line.near_m for line in self.lines]
            n = next(n for n, length_m in enumerate(lengths_m) if length_m >= max(lengths_m) / 2)
            passes += self.route.check_passes(self.lines[n], passes[n], passes[-1][-1])
        for before, flown in pairwise(passes):
            if flown[0] == before[-1] and not flown[0].hold_s:  # Two legs that share a corner.
                del flown[0]
        return passes

    @property
    def waypoints(self) -> list[Waypoint]:
        """All waypoints in flight order, without take-off and return."""
        return list(chain.from_iterable(self.passes))

    @cached_property
    def path_xyz(self) -> Array:
        """The path from the ground at take-off to the last waypoint: metres, (N, 3)."""
        return self._climbing_from(self.takeoff_xy, np.array(self.waypoints)[:, :3])

    @property
    def path_xy(self) -> Array:
        """The horizontal path from take-off to landing: metres, (N, 2)."""
        return np.vstack([self.path_xyz[1:, :2], self.takeoff_xy])

    def path_from(self, home_xy: Array) -> Array:
        """Return `path_xyz` for a vehicle that takes off from `home_xy` (2,) instead."""
        return self._climbing_from(home_xy, self.path_xyz[1:])

    def reach_m(self, home_xy: Array) -> float:
        """Return the path's greatest horizontal distance from `home_xy` (2,)."""
        return float(np.linalg.norm(self.path_xy - home_xy, axis=1).max())

    @property
    def stops(self) -> int:
        """The number of points at which it hovers, without those of the check line."""
        points = chain.from_iterable(self.passes[: len(self.lines)])
        return len({point[:3] for point in points if point.hold_s > 0})

    @cached_property
    def fence_xy(self) -> Array:
        """The geofence's corners (4, 2), clockwise. That of chosen legs is the whole survey's."""
        if self.route.is_chosen:
            route = planned_route(own := with_legs(self.survey, ()))
            return Plan(own, route, self.takeoff_xy, route.lines).fence_xy
        margin_m = self.survey.flight.fence_margin_m
        left, near = self.path_xy.min(axis=0) - margin_m
        right, far = self.path_xy.max(axis=0) + margin_m
        return np.array([[left, near], [left, far], [right, far], [right, near]])

    @property
    def length_m(self) -> float:
        """The horizontal distance flown, from take-off to landing."""
        return float(np.linalg.norm(np.diff(self.path_xy, axis=0), axis=1).sum())

    @property
    def duration_s(self) -> float:
        """The estimated flight time, from arming to landing."""
        delay_s = sum(map(self.route.delay_s, self.passes))
        holds_s = [point.hold_s for point in self.waypoints]
        return sortie_s(self.survey, self.path_xyz.tolist(), holds_s, delay_s)

    @property
    def capture_bytes(self) -> float:
        """The estimated size of its recording."""
        return self.duration_s * self.survey.receiver.bytes_per_s

    @property
    def spacing_note(self) -> str:
        """How far apart its readings lie, in metres and wavelengths. Empty if those are unknown.

        It is also empty for a route that does not fly the area's lines.
        """
        if (wavelength_m := self.survey.measure.wavelength_m) is None or self.route.describe():
            return ""
        across_m = self.route.spacing_m
        along_m = self.route.step_m or across_m
        return (
            f"Readings lie {along_m:.3g} m ({along_m / wavelength_m:.3g} wavelengths) apart along "
            f"a line, and lines {across_m:.3g} m ({across_m / wavelength_m:.3g} wavelengths). Fast "
            "fading is traced below 0.5 wavelengths, and sampled above."
        )

    def encloses(self, xy: Array) -> bool:
        """Whether a point lies inside the geofence."""
        return bool(np.all((xy > self.fence_xy.min(axis=0)) & (xy < self.fence_xy.max(axis=0))))

    def lines_done(self, waypoints_passed: int) -> int:
        """How many lines lie behind a vehicle that has passed so many waypoints."""
        ends = list(accumulate(map(len, self.passes[: len(self.lines)])))
        return bisect.bisect_right(ends, waypoints_passed)

    def _climbing_from(self, xy: Array, onward: Array) -> Array:
        return np.vstack([np.append(xy, 0), np.append(xy, self.lines[0].height_m), onward])


def max_waypoints(survey: Survey) -> int:
    """The most waypoints that one mission may have, on the survey's autopilot."""
    return _MAX_ON_ARDUPILOT if survey.vehicle.autopilot == "ardupilot" else MAX_WAYPOINTS


def sortie_s(
    survey: Survey, path_xyz: Sequence[Sequence[float]], holds_s: Sequence[float], delay_s: float
) -> float:
    """The time from arming to landing, on the survey's autopilot.

    The path begins on the ground at home, and above it. `holds_s` are those at its other points,
    and `delay_s` is what the route's turns and holds add on PX4.
    """
    if survey.vehicle.autopilot == "ardupilot":
        return s_curve_time_s(survey, path_xyz, holds_s)
    return travel_s(survey, path_xyz) + delay_s


def travel_s(survey: Survey, path_xyz: Sequence[Sequence[float]]) -> float:
    """The time to take off, fly a path from the ground at home, and return, without any turns."""
    home_m = math.dist(path_xyz[-1][:2], path_xyz[0][:2])
    last_m = path_xyz[-1][2]
    length_m = home_m
    climb_m = 2 * survey.return_height_m - last_m if home_m > NEAR_HOME_M else last_m
    for (x0_m, y0_m, z0_m), (x1_m, y1_m, z1_m) in pairwise(path_xyz):
        length_m += math.hypot(x1_m - x0_m, y1_m - y0_m)
        climb_m += abs(z1_m - z0_m)
    speed_m_s = survey.flight.speed_m_s
    speed_m_s *= float(np.interp(speed_m_s, _SPEEDS_M_S, _CRUISE_SHARES))
    return length_m / speed_m_s + climb_m / VERTICAL_M_S + _TAKEOFF_AND_LANDING_S


def takeoff_xy(survey: Survey, route: PlannedRoute) -> Array:
    """The planned take-off point (2,), in the area's frame. Chosen legs start from it too."""
    own = planned_route(with_legs(survey, ())) if route.is_chosen else route
    flight, first = survey.flight, own.lines[0]
    if flight.takeoff_latitude_deg is None or flight.takeoff_longitude_deg is None:
        return np.array([first.x_m - 5.0, first.near_m - flight.overrun_m])
    xy = survey.area.frame.to_xy(flight.takeoff_latitude_deg, flight.takeoff_longitude_deg)
    distance_m = math.dist(xy, (first.x_m, first.near_m))
    if not distance_m <= MAX_TAKEOFF_DISTANCE_M:
        raise InputError(
            f"flight.takeoff_latitude_deg and takeoff_longitude_deg lie {distance_m:,.0f} m from "
            f"the first line; the limit is {MAX_TAKEOFF_DISTANCE_M} m."
        )
    return xy


def make_plans(survey: Survey, numbers: Collection[int] | None = None) -> list[Plan]:
    """The sorties that fly the lines with these numbers, or all of them."""
    require_allowed_height(survey)
    route = planned_route(survey)
    takeoff = takeoff_xy(survey, route)
    if unknown := sorted(set(numbers or ()) - {line.number for line in route.lines}):
        raise InputError(f"There is no line {unknown[0]}; the survey has 1 to {len(route.lines)}.")
    lines = [line for line in route.lines if numbers is None or line.number in numbers]

    def first(count: int) -> Plan:
        return Plan(survey, route, takeoff, tuple(lines[:count]))

    def is_too_much(count: int) -> bool:
        plan = first(count)
        too_long = plan.duration_s > 60 * survey.flight.battery_minutes
        return too_long or len(plan.waypoints) > max_waypoints(survey)

    plans = []
    while lines:
        counts = range(1, min(len(lines), MAX_WAYPOINTS) + 1)
        if not (count := bisect.bisect_left(counts, True, key=is_too_much)):
            raise InputError(
                f"Line {lines[0].number} alone takes {first(1).duration_s / 60:.1f} minutes, more "
                f"than flight.battery_minutes = {survey.flight.battery_minutes:g}."
            )
        plans.append(first(count))
        require_clear_of_mast(survey, plans[-1].path_xyz)
        lines = lines[count:]
    return plans
