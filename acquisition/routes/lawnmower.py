"""Parallel lines, flown back and forth at a steady speed and heading."""

from typing import Self

import numpy as np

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

# Wide corners keep the turns quick, and a tighter waypoint where the line enters the area
# pulls the vehicle onto it.
CORNER_RADIUS_M, RUN_IN_RADIUS_M = 2.0, 1.0
_TURN_S_PER_M_S = 0.7
_MAX_COURSE_ERROR_DEG = 25.0
_MIN_SPEED_SHARE = 0.25
_MAX_PAUSE_S = 1.0
_MIN_OFFSET_M = 2.0  # Farther than this, and than a spacing, from any line is off the survey.
_MIN_SLACK_M = 0.6


class Lawnmower(PlannedRoute):
    """A route of parallel lines, flown back and forth without stopping.

    Climbs, turns, transits and whatever lies beyond a line's ends are off the survey.
    """

    kind: str = "lawnmower"
    overrun_m: float

    @property
    def step_m(self) -> float:
        return self.speed_m_s * self.reading_interval_s

    @classmethod
    def lay_out(cls, survey: Survey) -> Self:
        lines = tuple(parallel_lines(survey))
        return cls(lines=lines, overrun_m=survey.flight.overrun_m, **shared_fields(survey))

    def waypoints(self, line: Line, from_y_m: float) -> list[Waypoint]:
        along = [line.near_m - self.overrun_m, line.near_m, line.far_m + self.overrun_m]
        if abs(along[2] - from_y_m) < abs(along[0] - from_y_m):  # Enter at the nearer end.
            along = [along[2], line.far_m, along[0]]
        radii_m = CORNER_RADIUS_M, RUN_IN_RADIUS_M, CORNER_RADIUS_M
        return [
            Waypoint(line.x_m, y, line.height_m, r) for y, r in zip(along, radii_m, strict=True)
        ]

    def check_passes(
        self, line: Line, first: list[Waypoint], last: Waypoint
    ) -> list[list[Waypoint]]:
        """Fly a line backwards; from the wrong side of the area, fly it forwards first.

        A way across the area would be taken for a pass along another line.
        """
        back = self.waypoints(line, first[-1].y_m)
        if self.waypoints(line, last.y_m) != back:
            return [first, back[1:]]
        return [back[1:] if back[0] == last else back]

    def delay_s(self, flown: list[Waypoint]) -> float:
        return _TURN_S_PER_M_S * self.speed_m_s

    def line_numbers(self, motion: Motion) -> Array:
        numbers, slack_m = np.zeros(len(motion.time_s), np.int32), self.spacing_m / 2
        for index in self._runs(motion, self._steady(motion), numbers):
            x_m, y_m, z_m = motion.xyz[index].T
            x, z = np.median(x_m), np.median(z_m)
            line = min(self.lines, key=lambda line: (abs(line.height_m - z), abs(line.x_m - x)))
            inside = (y_m > line.near_m - slack_m) & (y_m < line.far_m + slack_m)
            inside &= np.abs(x_m - line.x_m) < max(2 * slack_m, _MIN_OFFSET_M)
            numbers[index[inside]] = line.number
        return numbers

    def surplus(self, motion: Motion, numbers: Array, has_value: Array) -> Array:
        """Mark repeats. Each line keeps its run with the most readings, and others in its gaps."""
        runs = self._runs(motion, np.flatnonzero(numbers), numbers)
        twice = np.zeros(len(numbers), bool)
        covered: dict[int, Array] = {}
        for run in sorted(runs, key=lambda run: (has_value[run].sum(), run[0]), reverse=True):
            number, y_m = int(numbers[run[0]]), motion.xyz[run, 1]
            have = covered.get(number, np.array([-np.inf, np.inf]))
            after = np.searchsorted(have, y_m)
            slack_m = max(np.abs(np.diff(y_m)).max(initial=0), _MIN_SLACK_M)
            twice[run] = np.minimum(have[after] - y_m, y_m - have[after - 1]) < slack_m
            twice[run] &= have[after] - have[after - 1] < 4 * slack_m
            covered[number] = np.sort(np.concatenate([have, y_m[has_value[run] & ~twice[run]]]))
        return twice

    def covered(self, line: Line, y_m: Array) -> Array:
        # Where readings lie farther apart than grid points, each speaks for those up to the next.
        reach_m = max(self.spacing_m / 2, 0.75 * self.step_m)
        return count_near(line.grid_points_m(self.spacing_m), y_m, reach_m) > 0

    def split_passes(self, line: Line, motion: Motion) -> tuple[Array, Array]:
        time_s = motion.time_s
        return time_s > time_s[np.diff(time_s).argmax()], motion.velocity_m_s[:, 1] > 0

    def _steady(self, motion: Motion) -> Array:
        """The readings taken along the lines' direction, at one of their heights."""
        height_error_m = np.abs(motion.xyz[:, 2, None] - self.heights_m).min(axis=1)
        across, along = np.abs(motion.velocity_m_s).T
        steady = along > _MIN_SPEED_SHARE * self.speed_m_s
        steady &= across < along * np.tan(np.radians(_MAX_COURSE_ERROR_DEG))
        return np.flatnonzero(steady & (height_error_m < MAX_HEIGHT_ERROR_M))

    def _runs(self, motion: Motion, index: Array, numbers: Array) -> list[Array]:
        """Some readings, cut wherever they change line or direction, or pause."""
        elapsed_s = np.diff(motion.time_s[index])
        ends = (np.diff(numbers[index]) != 0) | np.diff(motion.velocity_m_s[index, 1] > 0)
        ends |= (elapsed_s < 0) | (elapsed_s > max(_MAX_PAUSE_S, 2.5 * self.reading_interval_s))
        return [run for run in np.split(index, np.flatnonzero(ends) + 1) if len(run)]
