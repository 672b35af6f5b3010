"""A whole survey's readings straight from a world, without the vehicle or the radio."""

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.kinds import build_survey
from radiosurvey.sim.world.beacon import World

LINES, SPACING_M, LENGTH_M, HEIGHT_M = 45, 1.2, 52.8, 7.0
_STEP_M, _NOISE_DB = 0.253, 0.02


class QuickFlight:
    """Readings `value_db` (N,) at `xy` (N, 2) along a slightly wavering lawnmower route."""

    def __init__(self, seed: int) -> None:
        area = {"latitude_deg": 0, "longitude_deg": 0, "lines": LINES, "line_length_m": LENGTH_M}
        self._world = World(build_survey({"area": area}), seed)
        rng, lines = np.random.default_rng(seed), []
        for line in range(LINES):
            y_m = np.arange(rng.uniform(0, 0.25), LENGTH_M, _STEP_M)[:: -1 if line % 2 else 1]
            off_m = rng.normal(0, 0.1) + 0.1 * np.sin(y_m / rng.uniform(2, 6) + rng.uniform(0, 6))
            lines.append(np.column_stack([SPACING_M * line + off_m, y_m]))
        self.xy = np.vstack(lines)
        self.value_db = self.field_db(self.xy) + rng.normal(0, _NOISE_DB, len(self.xy))

    def field_db(self, xy: Array) -> Array:
        """Return the true path gain at positions (N, 2), at the flight's height."""
        return self._world.gain_db(np.column_stack([xy, np.full(len(xy), HEIGHT_M)]))
