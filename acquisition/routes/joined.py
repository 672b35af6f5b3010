"""The route of a set that joins a survey's own lines and sorties of chosen legs."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from pydantic import InstanceOf, SerializeAsAny

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.routes.route import Line, Motion, PlannedRoute, Waypoint
from radiosurvey.acquisition.survey.settings import Survey


class Joined(PlannedRoute):
    """Several routes, with their lines numbered on from one to the next. Each keeps its rules."""

    kind: str = "joined"
    parts: tuple[SerializeAsAny[InstanceOf[PlannedRoute]], ...]

    @classmethod
    def of(cls, parts: Sequence[PlannedRoute]) -> Self:
        """Join some routes. The first keeps its numbers, and gives its spacing and speed."""
        lines = [line for part in parts for line in part.lines]
        fields = {name: getattr(parts[0], name) for name in PlannedRoute.model_fields}
        fields["lines"] = tuple(line._replace(number=n) for n, line in enumerate(lines, 1))
        return cls.model_validate(fields | {"kind": "joined", "parts": tuple(parts)})

    @property
    def step_m(self) -> float:
        return self.parts[0].step_m

    @property
    def usual_offset_m(self) -> float:
        return max(part.usual_offset_m for part in self.parts)

    @classmethod
    def is_asked_for(cls, survey: Survey) -> bool:
        return False

    @classmethod
    def lay_out(cls, survey: Survey) -> Self:
        raise ValueError("a joined route is made from flights, and not from a survey")

    def part_with(self, line: Line) -> tuple[PlannedRoute, Line]:
        part, before = [(p, before) for p, before in self._counted() if before < line.number][-1]
        return part, part.lines[line.number - before - 1]

    def place(self, line: Line) -> tuple[float, ...]:
        part, own = self.part_with(line)
        return part.place(own)

    def waypoints(self, line: Line, from_y_m: float) -> list[Waypoint]:
        part, own = self.part_with(line)
        return part.waypoints(own, from_y_m)

    def check_passes(
        self, line: Line, first: list[Waypoint], last: Waypoint
    ) -> list[list[Waypoint]]:
        part, own = self.part_with(line)
        return part.check_passes(own, first, last)

    def delay_s(self, flown: list[Waypoint]) -> float:
        return self.parts[0].delay_s(flown)

    def line_numbers(self, motion: Motion) -> Array:
        """A reading is of the first part that takes it."""
        numbers = np.zeros(len(motion.time_s), np.int32)
        for part, before in self._counted():
            own = part.line_numbers(motion)
            numbers = np.where((numbers == 0) & (own > 0), own + before, numbers)
        return numbers

    def surplus(self, motion: Motion, numbers: Array, has_value: Array) -> Array:
        surplus = np.zeros(len(numbers), bool)
        for part, rows, own in self._shares(numbers):
            surplus[rows] = part.surplus(motion.at(rows), own, has_value[rows])
        return surplus

    def unrolled(self, motion: Motion, numbers: Array) -> Motion:
        xyz, velocity_m_s = motion.xyz.copy(), motion.velocity_m_s.copy()
        for part, rows, own in self._shares(numbers):
            flat = part.unrolled(motion.at(rows), own)
            xyz[rows], velocity_m_s[rows] = flat.xyz, flat.velocity_m_s
        return motion._replace(xyz=xyz, velocity_m_s=velocity_m_s)

    def covered(self, line: Line, y_m: Array) -> Array:
        part, own = self.part_with(line)
        return part.covered(own, y_m)

    def split_passes(self, line: Line, motion: Motion) -> tuple[Array, Array]:
        part, own = self.part_with(line)
        return part.split_passes(own, motion)

    def pass_numbers(self, x_m: Array, numbers: Array) -> Array:
        passes = np.zeros(len(numbers))
        for part, rows, own in self._shares(numbers):
            passes[rows] = part.pass_numbers(x_m[rows], own) + numbers[rows] - own
        return passes

    def scatter_db(self, xy: Array, value_db: Array) -> float:
        return min(self.parts, key=lambda part: part.spacing_m).scatter_db(xy, value_db)

    def _counted(self) -> Iterator[tuple[PlannedRoute, int]]:
        """Each part, and the number of lines before its first."""
        before = 0
        for part in self.parts:
            yield part, before
            before += len(part.lines)

    def _shares(self, numbers: Array) -> Iterator[tuple[PlannedRoute, Array, Array]]:
        """Each part that has readings, with their rows and their line numbers in it."""
        for part, before in self._counted():
            if len(
                rows := np.flatnonzero((numbers > before) & (numbers <= before + len(part.lines)))
            ):
                yield part, rows, numbers[rows] - before
