"""What the analysis needs of each reading."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from radiosurvey.acquisition.core.arrays import Array

_LEAPS = 10


@dataclass(frozen=True)
class Readings:
    """N readings in the order travelled. Each field has one entry for each of them."""

    xyz: Array  # (N, 3), in metres.
    level_db: Array  # The upper limit, where `below`.
    below: Array  # Too weak to be heard.
    noise_db: Array  # The standard error of the measurement itself.
    flight: Array  # Readings with the same number share a scale of levels.
    passes: Array  # The line or pass of the track, numbered across the area.
    height_m: Array  # `xyz` leaves it out where it hardly varies.
    distance_m: Array | None = None  # From the transmitter, in three dimensions.
    elevation_deg: Array | None = None  # As seen from the transmitter.
    delay_spread_s: Array | None = None  # NaN where unknown.
    delay_is_limit: Array | None = None  # The delay spread is only known to be less than that.

    def __len__(self) -> int:
        return len(self.level_db)

    def select(self, rows: Array) -> Self:
        """Return some of the readings, chosen by a mask (N,) or by their indices."""
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{n: c[rows] for n, c in columns.items() if c is not None})

    @property
    def distance_db(self) -> Array:
        """10 log10 of the distance over 1 m, which the exponent multiplies: (N,)."""
        assert self.distance_m is not None
        decibels: Array = 10 * np.log10(self.distance_m)
        return decibels

    @property
    def extent_m(self) -> float:
        """The diagonal of the box that holds the readings."""
        return float(np.linalg.norm(np.ptp(self.xyz, axis=0)))

    @property
    def step_m(self) -> float:
        """The length of the step between readings that the track's median metre lies on.

        Standing still does not shorten it, and a few leaps, as between flights, do not count.
        """
        steps_m = np.sort(np.linalg.norm(np.diff(self.xyz, axis=0), axis=1))
        steps_m = steps_m[: len(steps_m) - min(_LEAPS, len(steps_m) // 20)]
        travelled_m = np.cumsum(steps_m)
        return float(steps_m[np.searchsorted(travelled_m, travelled_m[-1] / 2)])
