"""Where a sortie of chosen legs may go, and how long it takes. A search asks this very often."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.routes.chosen import leg_overrun_m, stop_spacing_m
from radiosurvey.acquisition.routes.clearance import (
    clear_of_mast,
    require_allowed_height,
    require_clear_of_mast,
)
from radiosurvey.acquisition.routes.kinds import planned_route
from radiosurvey.acquisition.routes.plan import max_waypoints, sortie_s, takeoff_xy
from radiosurvey.acquisition.routes.route import parallel_lines
from radiosurvey.acquisition.survey.legs_file import with_legs
from radiosurvey.acquisition.survey.settings import Leg, Survey

Point = tuple[float, float, float]
_RASTER = 300  # Points a side.
_LEAST_LEG_M, _LEAST_READINGS = 6.0, 3  # Between the overruns.
_STEP_M = 0.25  # Corners lie at its multiples.


class Airspace:
    """The ground that a survey's own lines and overruns cover, where it is clear of the mast.

    It states the time of a sortie as `Plan.duration_s` does, but without laying the sortie out.
    """

    def __init__(self, survey: Survey) -> None:
        self._survey = survey = with_legs(survey, ())
        if not (route := planned_route(survey)).maps_area:
            raise InputError("--after is for a survey of an area, without turns or profile_spots.")
        require_allowed_height(survey)
        self._home = tuple(takeoff_xy(survey, route).tolist())
        climb = [(*self._home, z_m) for z_m in (0.0, min(survey.flight.height_m))]
        require_clear_of_mast(survey, np.array(climb))
        self._hovers = survey.flight.readings_per_point > 0
        self._overrun_m = 0.0 if self._hovers else leg_overrun_m(survey)
        self._step_m = stop_spacing_m(survey) if self._hovers else _STEP_M
        self._least_m = 2 * self._overrun_m + max(_LEAST_LEG_M, _LEAST_READINGS * route.step_m)
        point = route.waypoints(route.lines[0], 0)[0]
        self._delay_s, self._hold_s = route.delay_s([point]), point.hold_s
        self.low, self.high = survey.drone.ground_m
        self._cell_m = np.subtract(self.high, self.low) / (_RASTER - 1)
        self._open = self._open_ground()
        self._allows = lru_cache(4096)(self._is_open)

    def corner(self, x_m: float, y_m: float, height_m: float) -> Point:
        """Return the nearest point at which a leg may end."""
        step_m, (left, near), (right, far) = self._step_m, self.low, self.high
        x = min(max(round(x_m / step_m), math.ceil(left / step_m)), int(right / step_m + 1e-9))
        y = min(max(round(y_m / step_m), math.ceil(near / step_m)), int(far / step_m + 1e-9))
        return round(x * step_m, 9), round(y * step_m, 9), height_m

    def legs_through(self, corners: Sequence[Point]) -> list[Leg]:
        """Return the legs of a path. What is too short, or climbs, only leads to the next leg."""
        if self._hovers:
            return [(x_m, y_m, x_m, y_m, z_m) for x_m, y_m, z_m in dict.fromkeys(corners)]
        return [
            (a[0], a[1], *b)
            for a, b in pairwise(corners)
            if a[2] == b[2] and math.dist(a, b) >= self._least_m
        ]

    def measured(self, leg: Leg) -> Leg:
        """Return the part of a leg whose readings are kept: all but its overruns."""
        x0_m, y0_m, x1_m, y1_m, z_m = leg
        share = self._overrun_m and self._overrun_m / math.hypot(x1_m - x0_m, y1_m - y0_m)
        dx_m, dy_m = share * (x1_m - x0_m), share * (y1_m - y0_m)
        return x0_m + dx_m, y0_m + dy_m, x1_m - dx_m, y1_m - dy_m, z_m

    def duration_s(self, legs: Sequence[Leg]) -> float:
        """Return a sortie's time from arming to landing; infinite if it may not be flown."""
        if not legs or (len(legs) + 1) * (1 if self._hovers else 3) > max_waypoints(self._survey):
            return math.inf
        if self._survey.flight.check_line:
            kept_m = [math.hypot(n[2] - n[0], n[3] - n[1]) - 2 * self._overrun_m for n in legs]
            half_m = max(kept_m) / 2 - 1e-5
            first = next(leg for leg, own_m in zip(legs, kept_m, strict=True) if own_m >= half_m)
            legs = [*legs, (first[2], first[3], first[0], first[1], first[4])]
        path: list[Point] = []
        for x0_m, y0_m, x1_m, y1_m, z_m in legs:
            if not self._hovers and path[-1:] != [(x0_m, y0_m, z_m)]:
                path.append((x0_m, y0_m, z_m))
            path.append((x1_m, y1_m, z_m))
        if not all(self._allows(a, b) for a, b in pairwise(path[:1] + path)):
            return math.inf
        start = [(*self._home, 0.0), (*self._home, path[0][2])]
        holds_s = [self._hold_s] * len(path)
        return sortie_s(self._survey, start + path, holds_s, len(legs) * self._delay_s)

    def _is_open(self, start: Point, end: Point) -> bool:
        if self._open is None:
            return True
        first, last = (np.array([start[:2], end[:2]]) - self.low) / self._cell_m
        steps = np.linspace(first, last, int(np.abs(last - first).max()) + 2)
        return bool(self._open[*np.rint(steps).astype(int).T].all())

    def _open_ground(self) -> Array | None:
        """Which points of a raster, by x and then y, may be flown over. None if all may."""
        x_m, y_m = np.meshgrid(*np.linspace(self.low, self.high, _RASTER).T, indexing="ij")
        lines = parallel_lines(self._survey)[: self._survey.area.lines]
        _, line_x_m, near_m, far_m = np.array(lines)[:, :4].T
        beyond_m = self.high[1] - self._survey.area.line_length_m + 1e-6
        is_open: Array = y_m >= np.interp(x_m, line_x_m, near_m) - beyond_m
        is_open &= y_m <= np.interp(x_m, line_x_m, far_m) + beyond_m
        lowest_m = np.full(x_m.size, min(self._survey.flight.height_m))
        xyz = np.column_stack([x_m.ravel(), y_m.ravel(), lowest_m])
        margin_m = math.hypot(*self._cell_m)
        clear = clear_of_mast(self._survey, np.array(self._home), xyz, margin_m)
        is_open &= clear.reshape(x_m.shape)
        return None if is_open.all() else is_open
