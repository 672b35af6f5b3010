"""Climbs and descents on the spot, which show how the level changes with height."""

import math
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.routes.route import (
    MAX_HEIGHT_ERROR_M,
    VERTICAL_M_S,
    Line,
    Motion,
    PlannedRoute,
    Waypoint,
    count_near,
    shared_fields,
)
from radiosurvey.acquisition.routes.spots import spots_xy
from radiosurvey.acquisition.survey.settings import Survey

_LEAST_RISE_M = 4.0
_FIRST_RADIUS_M, _RADIUS_M = 0.5, 2.0  # The wider one keeps a gust from stopping the flight.
_SETTLE_S, _PAUSE_S = 2.0, 1.0  # An autopilot leaves a waypoint without a hold before it is there.
_ARRIVAL_S = 3.8
_REACH_M, _MAX_SPEED_M_S, _MIN_CLIMB_SHARE = 1.5, 0.7, 0.25
_SPACING_M, _POINTS_APART_M = 2.0, 1.0
_CLIMB_WINDOW_S = 1.0


class Profile(PlannedRoute):
    """A route that climbs straight up at some spots and comes down again, at a steady heading.

    Each spot is a line, at the lowest height, at which the vehicle also flies between them.
    """

    maps_area, points_noun = False, "heights"

    kind: str = "profile"
    top_m: float

    @property
    def heights_m(self) -> Array:
        return np.array([self.lines[0].height_m, self.top_m])

    @property
    def step_m(self) -> float:
        return VERTICAL_M_S * self.reading_interval_s

    @classmethod
    def is_asked_for(cls, survey: Survey) -> bool:
        return bool(survey.flight.profile_spots)

    @classmethod
    def lay_out(cls, survey: Survey) -> Self:
        low_m, *others = sorted(survey.flight.height_m)
        if len(others) != 1 or others[0] - low_m < _LEAST_RISE_M:
            raise ValueError(
                "flight.profile_spots needs the lowest and the highest height, at least "
                f"{_LEAST_RISE_M:g} m apart, as in height_m = [5, 60]"
            )
        spots = enumerate(spots_xy(survey, "profile_spots"), 1)
        lines = tuple(Line(number, x_m, y_m, y_m, low_m) for number, (x_m, y_m) in spots)
        fields: dict[str, Any] = shared_fields(survey) | {"spacing_m": _SPACING_M}
        return cls(lines=lines, top_m=others[0], **fields)

    def waypoints(self, line: Line, from_y_m: float) -> list[Waypoint]:
        return [
            Waypoint(line.x_m, line.near_m, line.height_m, _FIRST_RADIUS_M, _SETTLE_S),
            Waypoint(line.x_m, line.near_m, self.top_m, _RADIUS_M, _PAUSE_S),
            Waypoint(line.x_m, line.near_m, line.height_m, _RADIUS_M, _PAUSE_S),
        ]

    def check_passes(
        self, line: Line, first: list[Waypoint], last: Waypoint
    ) -> list[list[Waypoint]]:
        """Up and down once more."""
        return [first]

    def delay_s(self, flown: list[Waypoint]) -> float:
        return _ARRIVAL_S + sum(point.hold_s for point in flown)

    def describe(self) -> str:
        count = len(self.lines)
        return f"{count} vertical profiles" if count > 1 else "A vertical profile"

    def advice(self, survey: Survey) -> list[str]:
        low_m, top_m = self.heights_m
        return [
            f"{self.describe()} from {low_m:g} to {top_m:g} m, and not the area's lines. At "
            f"{VERTICAL_M_S:g} m/s, readings lie {self.step_m:.2g} m apart. The vehicle flies "
            f"between the spots at {low_m:g} m."
        ]

    def line_numbers(self, motion: Motion) -> Array:
        rising = np.abs(_climb_m_s(motion)) > _MIN_CLIMB_SHARE * VERTICAL_M_S
        rising &= np.abs(motion.xyz[:, 2] - self.heights_m.mean()) < self._half_m
        slow = np.hypot(*motion.velocity_m_s.T) < _MAX_SPEED_M_S
        index = np.flatnonzero(rising & slow & np.isfinite(motion.xyz).all(axis=1))
        distance_m, nearest = KDTree(self._spots).query(motion.xyz[index, :2])
        numbers = np.zeros(len(slow), np.int32)
        numbers[index] = np.where(distance_m < _REACH_M + motion.arm_m, nearest + 1, 0)
        return numbers

    def surplus(self, motion: Motion, numbers: Array, has_value: Array) -> Array:
        """Mark none: the way down counts like the way up."""
        return np.zeros(len(numbers), bool)

    def offset_m(self, motion: Motion, numbers: Array) -> Array:
        away_m = motion.xyz[:, :2] - self._spots[numbers - 1]
        offset_m: Array = np.maximum(np.hypot(*away_m.T) - motion.arm_m, 0)
        return offset_m

    def unrolled(self, motion: Motion, numbers: Array) -> Motion:
        """Lay the climb along y."""
        velocity_m_s = np.column_stack([motion.velocity_m_s[:, 0], _climb_m_s(motion)])
        return motion._replace(xyz=motion.xyz[:, [0, 2, 1]], velocity_m_s=velocity_m_s)

    def covered(self, line: Line, y_m: Array) -> Array:
        """Mark the heights that have a reading, without those at which it starts and stops."""
        low_m, top_m = line.height_m + MAX_HEIGHT_ERROR_M, self.top_m - MAX_HEIGHT_ERROR_M
        points_m = np.linspace(low_m, top_m, math.ceil((top_m - low_m) / _POINTS_APART_M) + 1)
        return count_near(points_m, y_m, max(_POINTS_APART_M / 2, 0.75 * self.step_m)) > 0

    def split_passes(self, line: Line, motion: Motion) -> tuple[Array, Array]:
        """The check begins with the second climb."""
        z_m, climb_m_s = motion.xyz[:, 2], _climb_m_s(motion)
        has_descended = np.maximum.accumulate(z_m) - z_m > self._half_m
        is_late = np.logical_or.accumulate(has_descended & (climb_m_s > 0))
        return is_late, climb_m_s < 0

    @property
    def _spots(self) -> Array:
        return np.array([(line.x_m, line.near_m) for line in self.lines])

    @property
    def _half_m(self) -> float:
        """Half the span of the heights that count."""
        return (self.top_m - self.lines[0].height_m + MAX_HEIGHT_ERROR_M) / 2


def _climb_m_s(motion: Motion) -> Array:
    """The rate of climb at each reading of one flight, from the heights around it: (N,)."""
    known = np.isfinite(motion.xyz[:, 2] + motion.time_s)
    time_s, first = np.unique(motion.time_s[known], return_index=True)
    if len(time_s) < 2:
        return np.zeros(len(known))
    before_m, after_m = (
        np.interp(motion.time_s + side * _CLIMB_WINDOW_S / 2, time_s, motion.xyz[known, 2][first])
        for side in (-1, 1)
    )
    climb_m_s: Array = (after_m - before_m) / _CLIMB_WINDOW_S
    return climb_m_s
