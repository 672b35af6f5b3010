"""Full turns on the spot, which show the receiving antenna's pattern on its airframe."""

from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.routes.line_numbers import format_lines
from radiosurvey.acquisition.routes.route import (
    MAX_HEIGHT_ERROR_M,
    Line,
    Motion,
    PlannedRoute,
    Waypoint,
    shared_fields,
)
from radiosurvey.acquisition.routes.spots import spots_xy
from radiosurvey.acquisition.survey.settings import Survey

# PX4 flies no turn from a mission, only waypoints that have a heading. It leaves one when its hold
# is over and the heading is within 12 degrees, so small steps with a short hold set the pace.
STEPS = 24
STEEPEST_DEG = 80.0  # Of the line of sight. Beyond it, a gust's tilt moves the azimuth too far.
_STEP_DEG = 360 / STEPS
_LEAST_HOLD_S, _READINGS_A_STEP = 0.75, 5
_SETTLE_S, _ARRIVAL_S = 2.0, 3.8
_FIRST_RADIUS_M, _RADIUS_M = 0.5, 2.0  # The wider one keeps a gust from stopping the turn.
_REACH_M, _MAX_SPEED_M_S = 1.5, 0.7
_SPACING_M = 2.0  # What a step counts for, where a turn is treated as a line.
_ENOUGH = 0.6  # Of the planned readings at a heading. One turn of two is too little.


class Turns(PlannedRoute):
    """A route that hovers at some spots, and turns clockwise through all headings at each.

    Each spot at each height is a line of no length.
    """

    maps_area, holds_heading, points_noun = False, False, "headings"

    kind: str = "turns"
    turns: int
    hold_s: float  # At each heading.

    @property
    def step_m(self) -> float:
        return 0.0

    @classmethod
    def is_asked_for(cls, survey: Survey) -> bool:
        return survey.flight.turns > 0

    @classmethod
    def lay_out(cls, survey: Survey) -> Self:
        if (mast := survey.measure.mast) is None or mast.section != "beacon":
            raise ValueError("flight.turns needs the beacon, and its place as beacon.position")
        flight, lines = survey.flight, list[Line]()
        for n, (x_m, y_m) in enumerate(spots_xy(survey, "turn_spots")):
            for height_m in flight.height_m[:: -1 if n % 2 else 1]:
                lines.append(Line(len(lines) + 1, x_m, y_m, y_m, height_m))
        fields: dict[str, Any] = shared_fields(survey) | {"spacing_m": _SPACING_M}
        hold_s = max(_LEAST_HOLD_S, _READINGS_A_STEP * fields["reading_interval_s"])
        return cls(lines=tuple(lines), turns=flight.turns, hold_s=round(hold_s, 2), **fields)

    def waypoints(self, line: Line, from_y_m: float) -> list[Waypoint]:
        spot = line.x_m, line.near_m, line.height_m
        steps = range(1, self.turns * STEPS + 1)
        turning = (Waypoint(*spot, _RADIUS_M, self.hold_s, n % STEPS * _STEP_DEG) for n in steps)
        return [Waypoint(*spot, _FIRST_RADIUS_M, _SETTLE_S), *turning]

    def check_passes(
        self, line: Line, first: list[Waypoint], last: Waypoint
    ) -> list[list[Waypoint]]:
        """One more turn."""
        return [first[: STEPS + 1]]

    def delay_s(self, flown: list[Waypoint]) -> float:
        return _ARRIVAL_S + sum(step.hold_s for step in flown)

    def describe(self) -> str:
        spots = len({(line.x_m, line.near_m) for line in self.lines})
        return f"{self.turns} turns at {'one spot' if spots == 1 else f'each of {spots} spots'}"

    def advice(self, survey: Survey) -> list[str]:
        sight_m = survey.mast_xyz - self._spots
        elevations_deg = np.degrees(np.arctan2(sight_m[:, 2], np.hypot(*sight_m.T[:2])))
        seen = ", ".join(map(str, np.unique(np.rint(elevations_deg).astype(int))[::-1]))
        notes = [f"{self.describe()}, and not the area's lines. Elevations seen: {seen} degrees."]
        if len(steep := np.flatnonzero(np.abs(elevations_deg) > STEEPEST_DEG) + 1):
            notes.append(
                f"Lines {format_lines(steep)} are nearly above the mast, so give no pattern."
            )
        return notes

    def line_numbers(self, motion: Motion) -> Array:
        slow = np.hypot(*motion.velocity_m_s.T) < _MAX_SPEED_M_S
        index = np.flatnonzero(slow & np.isfinite(motion.xyz).all(axis=1))
        nearest = KDTree(self._spots).query(motion.xyz[index])[1]
        offset_m = motion.xyz[index] - self._spots[nearest]
        there = np.hypot(*offset_m.T[:2]) < _REACH_M + motion.arm_m
        there &= np.abs(offset_m[:, 2]) < MAX_HEIGHT_ERROR_M
        numbers = np.zeros(len(slow), np.int32)
        numbers[index[there]] = nearest[there] + 1
        return numbers

    def surplus(self, motion: Motion, numbers: Array, has_value: Array) -> Array:
        """Mark none: each further turn makes the pattern better."""
        return np.zeros(len(numbers), bool)

    def yaw_error_deg(self, yaw_deg: Array) -> Array:
        return np.zeros(len(yaw_deg))

    def offset_m(self, motion: Motion, numbers: Array) -> Array:
        away_m = motion.xyz[:, :2] - self._spots[numbers - 1, :2]
        offset_m: Array = np.hypot(*away_m.T) - motion.arm_m
        return offset_m

    def unrolled(self, motion: Motion, numbers: Array) -> Motion:
        """Unroll the turn: each step of heading counts for one spacing."""
        steps = ((motion.yaw_deg - self.yaw_deg) / _STEP_DEG + 0.5) % STEPS - 0.5
        x_m, _, z_m = motion.xyz.T
        return motion._replace(xyz=np.column_stack([x_m, steps * self.spacing_m, z_m]))

    def covered(self, line: Line, y_m: Array) -> Array:
        """Mark the headings that have most of their readings."""
        counts = np.histogram(y_m / self.spacing_m, np.arange(STEPS + 1) - 0.5)[0]
        enough: Array = counts > _ENOUGH * self.turns * self.hold_s / self.reading_interval_s
        return enough

    def split_passes(self, line: Line, motion: Motion) -> tuple[Array, Array]:
        """The check is what is turned beyond the line's own turns, if that is most of a turn."""
        turned = np.unwrap(motion.yaw_deg, period=360) / 360
        to_come = turned[-1] - np.maximum.accumulate(turned)
        is_late = (to_come < 1) & (turned[-1] - turned.min() > self.turns + 0.75)
        return is_late, is_late

    @property
    def _spots(self) -> Array:
        return np.array([(line.x_m, line.near_m, line.height_m) for line in self.lines])
