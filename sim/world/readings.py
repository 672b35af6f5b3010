"""A whole survey's readings straight from a world, without the vehicle or the radio."""

from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.kinds import build_survey
from radiosurvey.sim.world.beacon import World
from radiosurvey.sim.world.settings import Propagation
from radiosurvey.sim.world.stated import StatedWorld

LINES, SPACING_M, LENGTH_M, HEIGHT_M = 45, 1.2, 52.8, 7.0
_STEP_M, _NOISE_DB = 0.253, 0.02


class QuickFlight:
    """Readings `value_db` (N,) at `xy` (N, 2) along a slightly wavering lawnmower route."""

    def __init__(self, seed: int) -> None:
        self._world = _world(seed)
        self.xy = _route(rng := np.random.default_rng(seed), SPACING_M, _STEP_M)
        self.value_db = self.field_db(self.xy) + rng.normal(0, _NOISE_DB, len(self.xy))

    def field_db(self, xy: Array) -> Array:
        """Return the true path gain at positions (N, 2), at the flight's height."""
        return self._world.gain_db(np.column_stack([xy, np.full(len(xy), HEIGHT_M)]))


class Volume(NamedTuple):
    """Readings (N,) at positions (N, 3)."""

    xyz: Array
    value_db: Array


def quick_volume(seed: int) -> Volume:
    """Fly every second line at three to five heights.

    An even seed gives the default world. An odd one gives shadowing, and perhaps fast fading.
    """
    rng, world = np.random.default_rng([seed, 3]), _world(seed)
    heights_m = 4 + np.cumsum(rng.uniform(2.5, 8, rng.integers(3, 6)))
    layers = [(_route(rng, 2 * SPACING_M, 4 * _STEP_M), height_m) for height_m in heights_m]
    xyz = np.vstack([np.insert(xy, 2, height_m, axis=1) for xy, height_m in layers])
    if seed % 2 == 0:
        return Volume(xyz, rng.normal(world.gain_db(xyz), _NOISE_DB))
    stated = Propagation(
        exponent=rng.uniform(2, 3.5),
        shadowing_db=rng.uniform(2, 8),
        decorrelation_m=rng.uniform(5, 40),
        k_factor_db=rng.uniform(0, 30),
    )
    losses = StatedWorld(stated, world.beacon, 918e6, 0.0, seed).losses(xyz)
    return Volume(xyz, -np.sum(losses, axis=0))


def _world(seed: int) -> World:
    area = {"latitude_deg": 0, "longitude_deg": 0, "lines": LINES, "line_length_m": LENGTH_M}
    return World(build_survey({"area": area}), seed)


def _route(rng: np.random.Generator, spacing_m: float, step_m: float) -> Array:
    lines = []
    for line in range(round((LINES - 1) * SPACING_M / spacing_m) + 1):
        y_m = np.arange(rng.uniform(0, 0.25), LENGTH_M, step_m)[:: -1 if line % 2 else 1]
        off_m = rng.normal(0, 0.1) + 0.1 * np.sin(y_m / rng.uniform(2, 6) + rng.uniform(0, 6))
        lines.append(np.column_stack([spacing_m * line + off_m, y_m]))
    return np.vstack(lines)
