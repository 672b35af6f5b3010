"""A grid of points, with a stop at each for several readings."""

import math
from collections import Counter
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.routes.route import (
    MAX_HEIGHT_ERROR_M,
    Line,
    Motion,
    PlannedRoute,
    Waypoint,
    count_near,
    parallel_lines,
    shared_fields,
)
from radiosurvey.acquisition.survey.settings import Survey

MIN_SPACING_M, _MAX_POINTS = 2.0, 100_000
_MAX_POINTS_A_LINE = 12  # Under two minutes, so that sorties fill the battery.
_RADIUS_M = 0.5  # PX4 brakes for a waypoint with a hold, and starts the hold inside this.
_STOP_S = 3.8  # What starting from rest and creeping into a point add to a leg.
_REACH_M, _MAX_SPEED_M_S = 0.9, 0.7


class HoverGrid(PlannedRoute):
    """A route that stops at each grid point for several readings.

    A column of points could outlast a battery, so each is cut into short lines.
    """

    kind: str = "hover_grid"
    readings_per_point: int

    @property
    def step_m(self) -> float:
        return 0.0

    @classmethod
    def is_asked_for(cls, survey: Survey) -> bool:
        return survey.flight.readings_per_point > 0

    @classmethod
    def lay_out(cls, survey: Survey) -> Self:
        area, spacing_m = survey.area, survey.area.line_spacing_m
        points = len(survey.flight.height_m) * area.lines * (area.line_length_m // spacing_m + 1)
        if spacing_m < MIN_SPACING_M or points > _MAX_POINTS:
            raise ValueError(
                f"a hover grid needs an area.line_spacing_m of {MIN_SPACING_M:g} or more, and at "
                f"most {_MAX_POINTS:,} points; or set readings_per_point = 0"
            )
        lines: list[Line] = []
        for column in parallel_lines(survey):
            descending = column.number % 2 == 0
            points_m = column.grid_points_m(spacing_m).round(9)[:: -1 if descending else 1]
            for part in np.array_split(points_m, math.ceil(len(points_m) / _MAX_POINTS_A_LINE)):
                span = column.x_m, float(part.min()), float(part.max())
                lines.append(Line(len(lines) + 1, *span, column.height_m, descending))
        readings = survey.flight.readings_per_point
        return cls(lines=tuple(lines), readings_per_point=readings, **shared_fields(survey))

    def waypoints(self, line: Line, from_y_m: float) -> list[Waypoint]:
        # The readings run freely, so the hold has room for one more.
        hold_s = (self.readings_per_point + 1) * self.reading_interval_s
        stops_m = line.grid_points_m(self.spacing_m).tolist()[:: -1 if line.descending else 1]
        return [Waypoint(line.x_m, y_m, line.height_m, _RADIUS_M, hold_s) for y_m in stops_m]

    def check_passes(
        self, line: Line, first: list[Waypoint], last: Waypoint
    ) -> list[list[Waypoint]]:
        return [first[::-1]]

    def delay_s(self, flown: list[Waypoint]) -> float:
        return sum(_STOP_S + stop.hold_s for stop in flown)

    def line_numbers(self, motion: Motion) -> Array:
        stops = np.array([(*s[:3], n.number) for n in self.lines for s in self.waypoints(n, 0)])
        slow = np.hypot(*motion.velocity_m_s.T) < _MAX_SPEED_M_S
        index = np.flatnonzero(slow & np.isfinite(motion.xyz).all(axis=1))
        nearest = stops[KDTree(stops[:, :3]).query(motion.xyz[index])[1]]
        offset_m = motion.xyz[index] - nearest[:, :3]
        there = np.hypot(*offset_m.T[:2]) < _REACH_M + motion.arm_m
        there &= np.abs(offset_m[:, 2]) < MAX_HEIGHT_ERROR_M
        numbers = np.zeros(len(slow), np.int32)
        numbers[index[there]] = nearest[there, 3]
        return numbers

    def surplus(self, motion: Motion, numbers: Array, has_value: Array) -> Array:
        """Mark all but the last readings at each point, when vehicle and receiver have settled."""
        surplus, counts = np.zeros(len(numbers), bool), Counter[tuple[int, int]]()
        for row in np.flatnonzero((numbers > 0) & has_value)[::-1]:
            point = numbers[row], round(motion.xyz[row, 1] / self.spacing_m)
            counts[point] += 1
            surplus[row] = counts[point] > self.readings_per_point
        return surplus

    def covered(self, line: Line, y_m: Array) -> Array:
        """Mark the grid points that have over half of their readings."""
        counts = count_near(line.grid_points_m(self.spacing_m), y_m, self.spacing_m / 2)
        return counts > self.readings_per_point / 2

    def split_passes(self, line: Line, motion: Motion) -> tuple[Array, Array]:
        """Split a line's readings halfway through its last stop, where the check line begins."""
        end_m = line.near_m if line.descending else line.far_m
        at_end_s = motion.time_s[np.abs(motion.xyz[:, 1] - end_m) < self.spacing_m / 2]
        is_late = motion.time_s > (at_end_s[[0, -1]].mean() if len(at_end_s) else np.inf)
        return is_late, is_late

    def pass_numbers(self, x_m: Array, numbers: Array) -> Array:
        """Number the columns of points from 1, since single lines are too short to hold out."""
        columns: Array = np.rint(x_m / self.spacing_m) + 1
        return columns

    def scatter_db(self, xy: Array, value_db: Array) -> float:
        keys = np.rint(xy / self.spacing_m) @ [1, 1j]
        _, point, count = np.unique(keys, return_inverse=True, return_counts=True)
        residual_db = value_db - (np.bincount(point, value_db) / count)[point]
        return math.sqrt(residual_db @ residual_db / max(len(value_db) - len(count), 1))
