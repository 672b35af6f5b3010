"""What every route tells the planner and the processing."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.survey.settings import Area, Survey

MAX_HEIGHT_ERROR_M = 1.0  # A reading farther from its line's height is off the survey.
VERTICAL_M_S = 1.5  # Up and down.


class Line(NamedTuple):
    """One numbered stretch of a route, along y in the survey's frame, without any overrun."""

    number: int  # From 1, in flight order.
    x_m: float
    near_m: float
    far_m: float
    height_m: float  # Above the take-off point.
    descending: bool = False  # Where the order matters: whether it is flown from far to near.

    def grid_points_m(self, spacing_m: float) -> Array:
        """The y of its grid points, which are multiples of the spacing. There is at least one."""
        first = math.ceil(self.near_m / spacing_m - 1e-6)
        last = max(first, math.floor(self.far_m / spacing_m + 1e-6))
        return np.arange(first, last + 1) * spacing_m


class Waypoint(NamedTuple):
    """A point to fly to, in the survey's frame, with its height above the take-off point."""

    x_m: float
    y_m: float
    height_m: float
    radius_m: float  # It counts as reached within this distance.
    hold_s: float = 0.0
    turned_deg: float = 0.0  # Clockwise from the route's heading.


class Motion(NamedTuple):
    """Where each of N readings was taken, in the survey's frame. Unknown values are NaN."""

    time_s: Array
    xyz: Array  # (N, 3): the antenna's x and y, and the vehicle's height.
    velocity_m_s: Array  # (N, 2)
    arm_m: float  # From the vehicle's centre to the antenna, horizontally.
    yaw_deg: Array

    def at(self, rows: Array) -> "Motion":
        """Return the motion at some of the readings."""
        time_s, xyz, velocity_m_s, arm_m, yaw_deg = self
        return Motion(time_s[rows], xyz[rows], velocity_m_s[rows], arm_m, yaw_deg[rows])


class Route(BaseModel, ABC):
    """Where a survey goes, and the rule for which readings belong to it.

    A capture stores its route, so a change to the planner never reinterprets an old flight.
    """

    model_config = ConfigDict(frozen=True)

    height_datum: ClassVar[str]  # What its heights are measured from.

    kind: str
    lines: tuple[Line, ...]
    spacing_m: float
    reading_interval_s: float

    @property
    def heights_m(self) -> Array:
        """Its heights, lowest first."""
        return np.unique([line.height_m for line in self.lines])

    @property
    @abstractmethod
    def step_m(self) -> float:
        """The planned distance from one reading to the next."""

    @classmethod
    def is_asked_for(cls, survey: Survey) -> bool:
        """Whether a survey's keys choose this route."""
        return True

    @classmethod
    @abstractmethod
    def lay_out(cls, survey: Survey) -> Self:
        """The route that a survey asks for. Raises ValueError if there is none."""

    @abstractmethod
    def line_numbers(self, motion: Motion) -> Array:
        """Return each reading's line number, or 0 for one that is off the survey: (N,)."""

    @abstractmethod
    def surplus(self, motion: Motion, numbers: Array, has_value: Array) -> Array:
        """Mark the readings that only repeat others: bool, (N,). Those on line 0 do not count."""

    def yaw_error_deg(self, yaw_deg: Array) -> Array:
        """Return headings less the route's, from -180 to 180; 0 where any heading will do."""
        return np.zeros(len(yaw_deg))

    def scatter_db(self, xy: Array, value_db: Array) -> float:
        """The standard deviation of readings repeated at one place, or 0 if none are."""
        return 0.0


class PlannedRoute(Route):
    """A route of lines that an autopilot flies, with the rule for when each is done."""

    height_datum = "above the take-off point"
    holds_heading: ClassVar[bool] = True
    maps_area: ClassVar[bool] = True  # Whether its readings spread over an area, at `heights_m`.
    is_chosen: ClassVar[bool] = False  # Whether it adds to a survey's own lines.
    points_noun: ClassVar[str] = "grid points"  # What `covered` counts.

    yaw_deg: float
    speed_m_s: float
    has_check_line: bool

    @property
    def measures_lag(self) -> bool:
        """Whether readings are taken on the move."""
        return self.step_m > 0

    @property
    def usual_offset_m(self) -> float:
        """How far beside their lines readings may lie without a warning."""
        return max(self.spacing_m / 2, 0.5)

    def place(self, line: Line) -> tuple[float, ...]:
        """Return what tells a line from all others, in any route and under any number."""
        return line[1:5]

    def part_with(self, line: Line) -> tuple["PlannedRoute", Line]:
        """Return the route that a line was flown in, and the line as it is numbered there."""
        return self, line

    # Planning

    @abstractmethod
    def waypoints(self, line: Line, from_y_m: float) -> list[Waypoint]:
        """Return the waypoints that fly a line, for a vehicle that comes from `from_y_m`."""

    @abstractmethod
    def check_passes(
        self, line: Line, first: list[Waypoint], last: Waypoint
    ) -> list[list[Waypoint]]:
        """Return the passes that fly a line backwards, from `last`. It was flown as `first`."""

    @abstractmethod
    def delay_s(self, flown: list[Waypoint]) -> float:
        """Return the time that turning or stopping adds to one pass."""

    def describe(self) -> str:
        """Say what is flown, where that is not the area's lines. Otherwise return nothing."""
        return ""

    def advice(self, survey: Survey) -> list[str]:
        """What `plan` should tell the user about it."""
        return []

    # Processing

    def yaw_error_deg(self, yaw_deg: Array) -> Array:
        error: Array = (yaw_deg - self.yaw_deg + 180) % 360 - 180
        return error

    def offset_m(self, motion: Motion, numbers: Array) -> Array:
        """Return how far readings lie beside their lines, which have these numbers: (N,)."""
        x_m = self.unrolled(motion, numbers).xyz[:, 0]
        offset_m: Array = x_m - np.array([line.x_m for line in self.lines])[numbers - 1]
        return offset_m

    def unrolled(self, motion: Motion, numbers: Array) -> Motion:
        """Return the motion as if each reading's line, which has that number, ran along y."""
        return motion

    def along_m(self, motion: Motion, numbers: Array) -> Array:
        """Return where along their lines readings lie: (N,)."""
        return self.unrolled(motion, numbers).xyz[:, 1]

    @abstractmethod
    def covered(self, line: Line, y_m: Array) -> Array:
        """Mark the grid points of a line that readings have measured. `y_m` is from `along_m`."""

    @abstractmethod
    def split_passes(self, line: Line, motion: Motion) -> tuple[Array, Array]:
        """Return two masks (N,) over a line's readings: its check line, and one direction."""

    def pass_numbers(self, x_m: Array, numbers: Array) -> Array:
        """Number the passes across the area, from 1. A map's error is found by hiding some."""
        return numbers


def shared_fields(survey: Survey) -> dict[str, Any]:
    """The fields that every planned route takes from a survey."""
    return {
        "spacing_m": survey.area.line_spacing_m,
        "yaw_deg": survey.yaw_deg,
        "speed_m_s": survey.flight.speed_m_s,
        "reading_interval_s": 1 / survey.receiver.slots_per_s,
        "has_check_line": survey.flight.check_line,
    }


def parallel_lines(survey: Survey) -> list[Line]:
    """The area's lines at each height. Each height starts where the one before it ended."""
    spans = [_span(survey.area, n * survey.area.line_spacing_m) for n in range(survey.area.lines)]
    lines: list[Line] = []
    for layer, height_m in enumerate(survey.flight.height_m):
        for x_m, near_m, far_m in np.round(spans[::-1] if layer % 2 else spans, 9).tolist():
            lines.append(Line(len(lines) + 1, x_m, near_m, far_m, height_m))
    return lines


def _span(area: Area, x_m: float) -> tuple[float, float, float]:
    """A line runs from where it first enters the outline to where it last leaves it."""
    if not area.outline_m:
        return x_m, 0.0, area.line_length_m
    start = np.array(area.outline_m)
    edge = np.roll(start, -1, axis=0) - start
    slanted = edge[:, 0] != 0
    share = (x_m - start[slanted, 0]) / edge[slanted, 0]
    y_m = (start[slanted, 1] + share * edge[slanted, 1])[(share >= 0) & (share <= 1)]
    return x_m, float(y_m.min()), float(y_m.max())


def count_near(points_m: Array, y_m: Array, reach_m: float) -> Array:
    """For each point, how many of `y_m` lie within reach of it."""
    y_m = np.sort(y_m)
    return np.searchsorted(y_m, points_m + reach_m) - np.searchsorted(y_m, points_m - reach_m)
