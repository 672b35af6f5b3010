"""A further sortie over a measured area, along the legs or to the stops that were chosen for it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.routes.hover_grid import MIN_SPACING_M, HoverGrid
from radiosurvey.acquisition.routes.lawnmower import CORNER_RADIUS_M, RUN_IN_RADIUS_M, Lawnmower
from radiosurvey.acquisition.routes.route import (
    MAX_HEIGHT_ERROR_M,
    Line,
    Motion,
    Waypoint,
    count_near,
    shared_fields,
)
from radiosurvey.acquisition.survey.settings import Leg, Survey

_MAX_OFFSET_M, _USUAL_OFFSET_M, _WAVER_M = 2.5, 1.5, 0.5
_MAX_SLANT = 0.1  # A run that leaves its leg more steeply only crosses it.
_BRAKING_M_S2, _LEAST_OVERRUN_M = 2.0, 3.0
_POINTS_APART_M = 2.0  # Along a leg, where its coverage is counted.


class _Run(NamedTuple):
    """Successive readings that follow a leg."""

    number: int
    is_back: bool
    score: float  # High for one that is long and near, and has all of the leg.
    rows: Array
    y_m: Array


class ChosenLegs(Lawnmower):
    """A route of straight legs in any direction, flown at a steady speed and heading.

    Each leg is a lawnmower's line in a frame of its own, with y from the end of its first overrun.
    """

    is_chosen = True

    kind: str = "chosen_legs"
    legs_m: tuple[Leg, ...]  # With their overruns.

    @property
    def usual_offset_m(self) -> float:
        return _USUAL_OFFSET_M

    @classmethod
    def is_asked_for(cls, survey: Survey) -> bool:
        return bool(survey.flight.legs_m)

    @classmethod
    def lay_out(cls, survey: Survey) -> Self:
        legs_m, overrun_m, lines = survey.flight.legs_m, leg_overrun_m(survey), list[Line]()
        for number, leg in enumerate(legs_m, 1):
            if (length_m := round(math.dist(leg[:2], leg[2:4]) - 2 * overrun_m, 6)) <= 0:
                raise ValueError(f"leg {number} is too short for flight.speed_m_s; plan it again")
            lines.append(Line(number, 0.0, 0.0, length_m, leg[4]))
        return cls(lines=tuple(lines), legs_m=legs_m, overrun_m=overrun_m, **shared_fields(survey))

    def place(self, line: Line) -> tuple[float, ...]:
        return self.legs_m[line.number - 1]

    def waypoints(self, line: Line, from_y_m: float) -> list[Waypoint]:
        return self._flying(*self.legs_m[line.number - 1])

    def check_passes(
        self, line: Line, first: list[Waypoint], last: Waypoint
    ) -> list[list[Waypoint]]:
        return [self._flying(*first[-1][:2], *first[0][:3])]

    def describe(self) -> str:
        return f"{len(self.lines)} chosen leg{'s' if len(self.lines) > 1 else ''}"

    def line_numbers(self, motion: Motion) -> Array:
        """Give each leg the runs that follow it best. Legs may cross, and lie side by side.

        Any stretch of a leg is taken once in each direction. Only a check line is flown backwards.
        """
        numbers, taken = np.zeros(len(motion.time_s), np.int32), dict[tuple[int, bool], Array]()
        runs = [run for line in self.lines for run in self._runs_along(line, motion)]
        for run in sorted(runs, key=lambda run: (run.is_back, -run.score)):
            spans_m = taken.get(key := (run.number, run.is_back), np.empty((0, 2)))
            is_new = ((run.y_m[:, None] < spans_m[:, 0]) | (run.y_m[:, None] > spans_m[:, 1])).all(
                1
            )
            if (is_new := is_new & (numbers[run.rows] == 0)).mean() > 0.5:
                numbers[run.rows[is_new]] = run.number
                taken[key] = np.vstack([spans_m, np.sort(run.y_m[is_new])[[0, -1]]])
        return numbers

    def _runs_along(self, line: Line, motion: Motion) -> Iterator[_Run]:
        own = self.unrolled(motion, same := np.full(len(motion.time_s), line.number))
        index = self._steady(own)
        x_m, y_m, z_m = own.xyz[index].T
        near = (np.abs(x_m) < _MAX_OFFSET_M + motion.arm_m) & (y_m >= 0) & (y_m <= line.far_m)
        near &= np.abs(z_m - line.height_m) < MAX_HEIGHT_ERROR_M
        for rows in self._runs(own, index[near], same):
            x_m, y_m, _ = own.xyz[rows].T
            length_m, is_back = np.ptp(y_m) + self.step_m, own.velocity_m_s[rows[0], 1] < 0
            is_beside = np.median(np.abs(x_m)) > _USUAL_OFFSET_M + motion.arm_m
            if is_beside or np.ptp(x_m) > _USUAL_OFFSET_M + _MAX_SLANT * length_m:
                continue
            if not is_back or (self.has_check_line and length_m > line.far_m / 2):
                share = min(length_m / line.far_m, 1)
                score = share * math.sqrt(length_m) / (np.mean(x_m**2) + _WAVER_M**2)
                yield _Run(line.number, is_back, score, rows, y_m)

    def surplus(self, motion: Motion, numbers: Array, has_value: Array) -> Array:
        return super().surplus(self.unrolled(motion, numbers), numbers, has_value)

    def unrolled(self, motion: Motion, numbers: Array) -> Motion:
        x0_m, y0_m, x1_m, y1_m, _ = np.array(self.legs_m)[numbers - 1].T
        turn = np.exp(1j * np.arctan2(x1_m - x0_m, y1_m - y0_m))
        at = (motion.xyz[:, :2] @ [1, 1j] - (x0_m + 1j * y0_m)) * turn
        velocity = motion.velocity_m_s @ [1, 1j] * turn
        return motion._replace(
            xyz=np.column_stack([at.real, at.imag - self.overrun_m, motion.xyz[:, 2]]),
            velocity_m_s=np.column_stack([velocity.real, velocity.imag]),
        )

    def covered(self, line: Line, y_m: Array) -> Array:
        count = math.ceil(line.far_m / _POINTS_APART_M)
        points_m = (np.arange(count) + 0.5) * line.far_m / count
        return count_near(points_m, y_m, max(_POINTS_APART_M / 2, 0.75 * self.step_m)) > 0

    def split_passes(self, line: Line, motion: Motion) -> tuple[Array, Array]:
        own = self.unrolled(motion, np.full(len(motion.time_s), line.number))
        is_back = own.velocity_m_s[:, 1] < 0
        return is_back, is_back

    def _flying(
        self, x0_m: float, y0_m: float, x1_m: float, y1_m: float, height_m: float
    ) -> list[Waypoint]:
        share = self.overrun_m / math.hypot(x1_m - x0_m, y1_m - y0_m)
        run_in = x0_m + share * (x1_m - x0_m), y0_m + share * (y1_m - y0_m)
        return [
            Waypoint(x0_m, y0_m, height_m, CORNER_RADIUS_M),
            Waypoint(*run_in, height_m, RUN_IN_RADIUS_M),
            Waypoint(x1_m, y1_m, height_m, CORNER_RADIUS_M),
        ]


class ChosenStops(HoverGrid):
    """Chosen legs of no length, for a survey that hovers. They lie on a grid finer than its own."""

    is_chosen = True

    kind: str = "chosen_stops"

    @classmethod
    def is_asked_for(cls, survey: Survey) -> bool:
        return bool(survey.flight.legs_m) and survey.flight.readings_per_point > 0

    @classmethod
    def lay_out(cls, survey: Survey) -> Self:
        spacing_m, lines = stop_spacing_m(survey), list[Line]()
        for number, (x_m, y_m, *end_m, height_m) in enumerate(survey.flight.legs_m, 1):
            if [x_m, y_m] != end_m or abs(math.remainder(y_m, spacing_m)) > 1e-7:
                raise ValueError(f"leg {number} is no stop of this hover grid; plan it again")
            lines.append(Line(number, x_m, y_m, y_m, height_m))
        fields: dict[str, Any] = shared_fields(survey) | {"spacing_m": spacing_m}
        readings = survey.flight.readings_per_point
        return cls(lines=tuple(lines), readings_per_point=readings, **fields)

    def describe(self) -> str:
        return f"{len(self.lines)} chosen stop{'s' if len(self.lines) > 1 else ''}"

    def pass_numbers(self, x_m: Array, numbers: Array) -> Array:
        return numbers


def leg_overrun_m(survey: Survey) -> float:
    """The part at each end of a leg in which the vehicle brakes, turns and gathers speed.

    It is shorter than a line's overrun, in which the vehicle must also settle onto its line.
    """
    braking_m = survey.flight.speed_m_s**2 / (2 * _BRAKING_M_S2)
    return min(max(braking_m, _LEAST_OVERRUN_M), survey.flight.overrun_m)


def stop_spacing_m(survey: Survey) -> float:
    """The finest division of a hover grid's spacing whose stops can still be told apart."""
    spacing_m = survey.area.line_spacing_m
    return spacing_m / max(spacing_m // MIN_SPACING_M, 1)
