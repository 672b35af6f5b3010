"""A further sortie over a measured area, along the legs or to the stops that were chosen for it."""

import math
from typing import Any, Self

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

_MAX_OFFSET_M, _USUAL_OFFSET_M = 2.5, 1.5
_MAX_SLANT = 0.1  # A run that leaves its leg more steeply only crosses it.
_POINTS_APART_M = 2.0  # Along a leg, where its coverage is counted.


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
        legs_m, overrun_m, lines = survey.flight.legs_m, survey.flight.overrun_m, list[Line]()
        for number, leg in enumerate(legs_m, 1):
            if (length_m := round(math.dist(leg[:2], leg[2:4]) - 2 * overrun_m, 6)) <= 0:
                raise ValueError(f"leg {number} is too short for flight.overrun_m; plan it again")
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
        """Where legs lie side by side, a reading is of the one that its run follows best."""
        numbers, best = np.zeros(len(motion.time_s), np.int32), np.zeros(len(motion.time_s))
        for line in self.lines:
            own = self.unrolled(motion, same := np.full(len(numbers), line.number))
            index = self._steady(own)
            x_m, y_m, z_m = own.xyz[index].T
            near = (np.abs(x_m) < _MAX_OFFSET_M) & (y_m >= 0) & (y_m <= line.far_m)
            near &= np.abs(z_m - line.height_m) < MAX_HEIGHT_ERROR_M
            for run in self._runs(own, index[near], same):
                across_m, along_m = np.abs(own.xyz[run[-1], :2] - own.xyz[run[0], :2])
                if across_m <= _USUAL_OFFSET_M + _MAX_SLANT * along_m:
                    score = (along_m + self.step_m) ** 2 / line.far_m
                    won = run[best[run] < score]
                    numbers[won], best[won] = line.number, score
        return numbers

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


def stop_spacing_m(survey: Survey) -> float:
    """The finest division of a hover grid's spacing whose stops can still be told apart."""
    spacing_m = survey.area.line_spacing_m
    return spacing_m / max(spacing_m // MIN_SPACING_M, 1)
