"""The lines that a survey wants measured, whichever sortie flies them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.survey.settings import Area, Survey

_MAX_LINE_NUMBER = 30_000
MAX_POINTS_A_LINE = 12  # Of a hover grid: under two minutes, so that sorties fill the battery.


@dataclass(frozen=True)
class Line:
    """In the survey's frame, without the overrun."""

    number: int  # From 1, in flight order
    x_m: float
    near_m: float
    far_m: float
    height_m: float
    stops_m: tuple[float, ...] = ()  # In a hover grid: the y of its points, in flight order.

    def grid_points_m(self, spacing_m: float) -> Array:
        """Their y, which are whole multiples of the spacing. There is at least one."""
        first = math.ceil(self.near_m / spacing_m - 1e-6)
        last = max(first, math.floor(self.far_m / spacing_m + 1e-6))
        return np.arange(first, last + 1) * spacing_m


def survey_lines(survey: Survey) -> list[Line]:
    """Every second height is flown from right to left, so that it starts where the last ended."""
    spans = [_span(survey.area, n * survey.area.line_spacing_m) for n in range(survey.area.lines)]
    lines: list[Line] = []
    for layer, height_m in enumerate(survey.flight.height_m):
        for span in reversed(spans) if layer % 2 else spans:
            lines.append(Line(len(lines) + 1, *span, height_m))
    return _hover_lines(lines, survey.area.line_spacing_m) if survey.hold_s else lines


def _hover_lines(columns: list[Line], spacing_m: float) -> list[Line]:
    """A whole column of points could outlast a battery, so each is cut into short lines."""
    lines: list[Line] = []
    for column in columns:
        points_m = column.grid_points_m(spacing_m)[:: 1 if column.number % 2 else -1]
        for part in np.array_split(points_m, math.ceil(len(points_m) / MAX_POINTS_A_LINE)):
            stops_m = tuple(part.tolist())
            span = column.x_m, min(stops_m), max(stops_m)
            lines.append(Line(len(lines) + 1, *span, column.height_m, stops_m))
    return lines


def format_lines(numbers: Iterable[int]) -> str:
    """Such as "3,7-9"."""
    runs = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    ends = ([number for _, number in run] for _, run in runs)
    return ",".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in ends)


def parse_lines(text: str) -> set[int]:
    numbers: set[int] = set()
    for part in re.split(r"[,;\s]+", re.sub(r"\s*-\s*", "-", text).strip(",; ")):
        match = re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= _MAX_LINE_NUMBER:
            raise InputError(f"{part!r} names no lines; write numbers from 1, as in 3,7-9.")
        numbers.update(range(first, last + 1))
    return numbers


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
