"""The places at which a route turns or climbs on the spot."""

import math
from itertools import combinations

import numpy as np

from radiosurvey.acquisition.survey.settings import Survey

_LEAST_APART_M, _MAX_DISTANCE_M = 5.0, 5000.0


def spots_xy(survey: Survey, key: str) -> list[list[float]]:
    """The spots of a key of [flight], in the area's frame. Without any, its origin is the one."""
    if not (given := getattr(survey.flight, key)):
        return [[0.0, 0.0]]
    spots: list[list[float]] = survey.area.frame.to_xy(*np.transpose(given)).round(6).tolist()
    if not (distance_m := np.hypot(*np.transpose(spots)).max()) <= _MAX_DISTANCE_M:
        raise ValueError(
            f"one of flight.{key} lies {distance_m / 1e3:,.0f} km from the area; the limit "
            f"is {_MAX_DISTANCE_M / 1e3:g} km. Each is [latitude, longitude]"
        )
    if any(math.dist(*pair) < _LEAST_APART_M for pair in combinations(spots, 2)):
        raise ValueError(f"flight.{key} must be at least {_LEAST_APART_M:g} m apart")
    return spots
