"""The route of a capture or set that stores none, as release 0.1 laid it out.

This is a migration. It shares no code with the planner, and must not follow its changes.
"""

import math
from itertools import pairwise, product
from typing import Any

import numpy as np

from radiosurvey.acquisition.survey.settings import Survey


def first_release_route(survey: Survey) -> dict[str, Any]:
    """Lay out a survey's route as release 0.1 did, and return its fields for `parse_route`."""
    area, flight, spacing_m = survey.area, survey.flight, survey.area.line_spacing_m
    corners = area.outline_m
    edges = [(a, b) for a, b in pairwise([*corners, *corners[:1]]) if a[0] != b[0]]
    lines: list[tuple[Any, ...]] = []
    columns = product(enumerate(flight.height_m), range(area.lines))
    for count, ((layer, height_m), place) in enumerate(columns):
        x_m = (area.lines - 1 - place if layer % 2 else place) * spacing_m
        shares = [((x_m - a[0]) / (b[0] - a[0]), a[1], b[1]) for a, b in edges]
        ends_m = [y + s * (to - y) for s, y, to in shares if 0 <= s <= 1] or [0, area.line_length_m]
        parts = [np.array(ends_m)]
        if flight.readings_per_point:
            first = math.ceil(min(ends_m) / spacing_m - 1e-6)
            steps = np.arange(first, max(first, math.floor(max(ends_m) / spacing_m + 1e-6)) + 1)
            parts = np.array_split(steps[:: (-1) ** count] * spacing_m, math.ceil(len(steps) / 12))
        descending = bool(flight.readings_per_point and count % 2)
        for part in parts:
            span_m = np.round([x_m, part.min(), part.max()], 9).tolist()
            lines.append((len(lines) + 1, *span_m, height_m, descending))
    return {
        "kind": "hover_grid" if flight.readings_per_point else "lawnmower",
        "lines": lines,
        "spacing_m": spacing_m,
        "yaw_deg": survey.yaw_deg,
        "speed_m_s": flight.speed_m_s,
        "reading_interval_s": 1 / survey.receiver.slots_per_s,
        "has_check_line": flight.check_line,
        "overrun_m": flight.overrun_m,
        "readings_per_point": flight.readings_per_point,
    }
