"""No plan at all: wherever someone walks or drives."""

from typing import Self

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.routes.route import Line, Motion, Route
from radiosurvey.acquisition.survey.on_foot import OnFoot
from radiosurvey.acquisition.survey.settings import Survey

_STILL_M_S, _STILL_S = 0.3, 10.0


class Free(Route):
    """A route without lines. Every reading with a position is on it, as line 1."""

    height_datum = "above the ground"

    kind: str = "free"
    lines: tuple[Line, ...] = ()
    height_m: float

    @property
    def heights_m(self) -> Array:
        return np.array([self.height_m])

    @property
    def step_m(self) -> float:
        return 0.0

    @classmethod
    def is_asked_for(cls, survey: Survey) -> bool:
        return isinstance(survey.platform, OnFoot)

    @classmethod
    def lay_out(cls, survey: Survey) -> Self:
        walk, interval_s = survey.part(OnFoot).walk, 1 / survey.receiver.slots_per_s
        return cls(spacing_m=walk.spacing_m, height_m=walk.height_m, reading_interval_s=interval_s)

    def line_numbers(self, motion: Motion) -> Array:
        numbers: Array = np.isfinite(motion.xyz[:, 0]).astype(np.int32)
        return numbers

    def surplus(self, motion: Motion, numbers: Array, has_value: Array) -> Array:
        """Mark what is read standing still at a grid point, after the first 10 s there.

        A long wait would otherwise outweigh the rest of the walk.
        """
        is_still = np.hypot(*motion.velocity_m_s.T) < _STILL_M_S
        rows = np.flatnonzero(is_still & (numbers > 0))
        points = np.rint(motion.xyz[rows, :2] / self.spacing_m) @ [1, 1j]
        surplus, order = np.zeros(len(numbers), bool), np.argsort(points, kind="stable")
        for here in np.split(rows[order], np.flatnonzero(np.diff(points[order])) + 1):
            slots = np.cumsum(np.diff(motion.time_s[here], prepend=np.inf) != 0)
            surplus[here] = slots * self.reading_interval_s > _STILL_S
        return surplus
