"""The constant-yaw lawnmower or hover grid: its route, its mission items and what it will cost."""

import bisect
import math
from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import accumulate

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.routes.clearance import (
    NEAR_HOME_M,
    require_allowed_height,
    require_clear_of_beacon,
)
from radiosurvey.acquisition.routes.line_numbers import MAX_POINTS_A_LINE, Line, survey_lines
from radiosurvey.acquisition.survey.settings import Survey

MAX_ITEMS = 500  # A Pixhawk 4 stores no more.
MAX_TAKEOFF_DISTANCE_M = 900  # PX4 1.14 and 1.15 refuse a first waypoint farther away.
_ITEMS_BEFORE_LINES = 3
_MAX_WAYPOINTS = MAX_ITEMS - _ITEMS_BEFORE_LINES - 1  # Those of the check line among them.

# Wide corners keep the turns quick, and a tighter waypoint where the line enters the area
# pulls the vehicle onto it. PX4's default radius is 10 m in 1.18, so every item sets its own.
CORNER_RADIUS_M = 2.0
RUN_IN_RADIUS_M = 1.0
_LINE_RADII_M = CORNER_RADIUS_M, RUN_IN_RADIUS_M, CORNER_RADIUS_M
HOVER_RADIUS_M = 0.5  # PX4 brakes for a waypoint with a hold, and starts the hold inside this.

# Fitted to PX4 1.15.4 and 1.18 in software-in-the-loop, leaning to the slower.
_SPEEDS_M_S, _CRUISE_SHARES = (2.0, 4.0), (1.0, 0.92)  # Against drag, it stays below the set speed.
_TURN_S_PER_M_S = 0.7
_STOP_S = 3.8  # What starting from rest and creeping into a hover point add to a leg.
_TAKEOFF_AND_LANDING_S = 26.0
_VERTICAL_M_S = 1.5


class Command(IntEnum):
    WAYPOINT = 16
    RETURN_TO_LAUNCH = 20
    TAKEOFF = 22
    CHANGE_SPEED = 178


@dataclass(frozen=True)
class Item:
    """One MAVLink mission item. `position` is latitude, longitude and height above home."""

    command: Command
    params: tuple[float, float, float, float] = (0, 0, 0, 0)
    position: tuple[float, float, float] | None = None

    @property
    def frame(self) -> int:
        """PX4 takes items without a position in MAV_FRAME_MISSION only."""
        return 2 if self.position is None else 3


@dataclass(frozen=True)
class Plan:
    """One sortie. Positions are in `frame`, and heights above the take-off point."""

    survey: Survey
    frame: LocalFrame
    takeoff_xy: Array  # (2,)
    lines: tuple[Line, ...]  # In flight order

    @cached_property
    def waypoints(self) -> list[Array]:
        """For each line, (N, 3): x, y and height of its stops, or of its start, run-in and end."""
        lines: list[Array] = []
        for line in self.lines:
            at_y = lines[-1][-1, 1] if lines else self.takeoff_xy[1]
            lines.append(self._entered_nearest(line, at_y))
        return lines

    @cached_property
    def check_passes(self) -> list[Array]:
        """The waypoints of the check line: the first line backwards, unless it is a short one.

        If the last line ends at the wrong side of the area, the way there is the first line once
        more, forwards. A way across the area would be taken for a pass along another line.
        """
        if not self.survey.flight.check_line:
            return []
        lengths_m = [line.far_m - line.near_m for line in self.lines]
        n = next(n for n, length_m in enumerate(lengths_m) if length_m >= max(lengths_m) / 2)
        line, first = self.lines[n], self.waypoints[n]
        if line.stops_m:
            return [first[::-1]]
        ferry = self._entered_nearest(line, self.waypoints[-1][-1, 1])
        back = self._entered_nearest(line, first[-1, 1])
        return [back] if np.array_equal(ferry, back) else [first, back]

    @cached_property
    def route_xyz(self) -> Array:
        """(N, 3), from the ground at take-off to the last waypoint."""
        climb = [np.append(self.takeoff_xy, z_m) for z_m in (0, self.lines[0].height_m)]
        return np.vstack([*climb, *self.waypoints, *self.check_passes])

    @property
    def route_xy(self) -> Array:
        """(N, 2), from take-off to landing."""
        return np.vstack([self.route_xyz[1:, :2], self.takeoff_xy])

    def route_from(self, home_xy: Array) -> Array:
        """`route_xyz`, for a vehicle that stands somewhere else than planned."""
        climb = [np.append(home_xy, z_m) for z_m in (0, self.lines[0].height_m)]
        return np.vstack([*climb, self.route_xyz[1:]])

    def reach_m(self, home_xy: Array) -> float:
        """The greatest distance from where the vehicle stands."""
        return float(np.linalg.norm(self.route_xy - home_xy, axis=1).max())

    @property
    def stops(self) -> int:
        """The grid points, each counted once."""
        return sum(len(line.stops_m) for line in self.lines)

    @cached_property
    def fence_xy(self) -> Array:
        """(4, 2), clockwise."""
        margin_m = self.survey.flight.fence_margin_m
        left, near = self.route_xy.min(axis=0) - margin_m
        right, far = self.route_xy.max(axis=0) + margin_m
        return np.array([[left, near], [left, far], [right, far], [right, near]])

    @property
    def length_m(self) -> float:
        return float(np.linalg.norm(np.diff(self.route_xy, axis=0), axis=1).sum())

    @property
    def duration_s(self) -> float:
        """From arming to landing."""
        climbs = math.dist(*self.route_xy[-2:]) > NEAR_HOME_M
        heights_m = [*self.route_xyz[:, 2], self.survey.return_height_m if climbs else 0, 0]
        vertical_s = float(np.abs(np.diff(heights_m)).sum()) / _VERTICAL_M_S
        passes = [*self.waypoints, *self.check_passes]
        turns, stops = (0, sum(map(len, passes))) if self.stops else (len(passes), 0)
        flying_s = cruise_time_s(self.length_m, turns, self.survey.flight.speed_m_s)
        flying_s += stops * (_STOP_S + self.survey.hold_s)
        return flying_s + vertical_s + _TAKEOFF_AND_LANDING_S

    @property
    def capture_bytes(self) -> float:
        return self.duration_s * self.survey.bytes_per_s

    def encloses(self, xy: Array) -> bool:
        return bool(np.all((xy > self.fence_xy.min(axis=0)) & (xy < self.fence_xy.max(axis=0))))

    def lines_done(self, pending_item: int) -> int:
        """How many lines lie behind a vehicle that is on its way to a mission item."""
        ends = list(accumulate(map(len, self.waypoints)))
        return bisect.bisect_right(ends, pending_item - _ITEMS_BEFORE_LINES)

    def items(self) -> list[Item]:
        def at(x_m: float, y_m: float, height_m: float) -> tuple[float, float, float]:
            latitude_deg, longitude_deg = self.frame.to_wgs84([x_m, y_m])
            return round(float(latitude_deg), 7), round(float(longitude_deg), 7), float(height_m)

        def waypoint(xyz: Array, radius_m: float, hold_s: float = 0) -> Item:
            return Item(Command.WAYPOINT, (hold_s, radius_m, 0, self.survey.yaw_deg), at(*xyz))

        above_takeoff = np.append(self.takeoff_xy, self.lines[0].height_m)
        items = [
            Item(Command.TAKEOFF, (0, 0, 0, math.nan), at(*above_takeoff)),
            Item(Command.CHANGE_SPEED, (1, self.survey.flight.speed_m_s, -1, 0)),
            waypoint(above_takeoff, RUN_IN_RADIUS_M),  # PX4 discards the take-off item's yaw.
        ]
        for line in (*self.waypoints, *self.check_passes):
            if self.stops:
                items += (waypoint(xyz, HOVER_RADIUS_M, self.survey.hold_s) for xyz in line)
            else:
                start, *rest = map(waypoint, line, _LINE_RADII_M)
                items += rest if start == items[-1] else [start, *rest]  # A turn on the spot.
        return [*items, Item(Command.RETURN_TO_LAUNCH)]

    def _entered_nearest(self, line: Line, at_y: float) -> Array:
        """A line's waypoints, from the end nearer to a y. Hover points keep their order."""
        overrun_m = self.survey.flight.overrun_m
        along = [line.near_m - overrun_m, line.near_m, line.far_m + overrun_m]
        if abs(along[2] - at_y) < abs(along[0] - at_y):
            along = [along[2], line.far_m, along[0]]
        return np.array([(line.x_m, y_m, line.height_m) for y_m in line.stops_m or along])


def cruise_time_s(length_m: float, turns: int, speed_m_s: float) -> float:
    share = float(np.interp(speed_m_s, _SPEEDS_M_S, _CRUISE_SHARES))
    return length_m / (share * speed_m_s) + turns * _TURN_S_PER_M_S * speed_m_s


def takeoff_xy(survey: Survey) -> Array:
    flight, first = survey.flight, survey_lines(survey)[0]
    if flight.takeoff_latitude_deg is None or flight.takeoff_longitude_deg is None:
        return np.array([first.x_m - 5.0, first.near_m - flight.overrun_m])
    frame = LocalFrame.of(survey.area)
    xy = frame.to_xy(flight.takeoff_latitude_deg, flight.takeoff_longitude_deg)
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
    lines = survey_lines(survey)
    if numbers is not None:
        if unknown := sorted(set(numbers) - {line.number for line in lines}):
            raise InputError(f"There is no line {unknown[0]}; the survey has 1 to {len(lines)}.")
        lines = [line for line in lines if line.number in numbers]
    frame, takeoff = LocalFrame.of(survey.area), takeoff_xy(survey)
    battery_s = 60 * survey.flight.battery_minutes
    room = _MAX_WAYPOINTS
    if survey.flight.check_line:
        room -= MAX_POINTS_A_LINE if survey.hold_s else 2 * len(_LINE_RADII_M)

    def first(count: int) -> Plan:
        return Plan(survey, frame, takeoff, tuple(lines[:count]))

    plans = []
    while lines:
        waypoints = accumulate(len(line.stops_m) or 3 for line in lines[:_MAX_WAYPOINTS])
        counts = range(1, bisect.bisect_right(list(waypoints), room) + 1)
        count = bisect.bisect_right(counts, battery_s, key=lambda count: first(count).duration_s)
        if count == 0:
            raise InputError(
                f"Line {lines[0].number} alone takes {first(1).duration_s / 60:.1f} minutes, more "
                f"than flight.battery_minutes = {survey.flight.battery_minutes:g}."
            )
        plans.append(first(count))
        require_clear_of_beacon(survey, plans[-1].route_xyz)
        lines = lines[count:]
    return plans
