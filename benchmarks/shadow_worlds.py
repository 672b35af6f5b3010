"""Simulated worlds over a square area, for the study of the next flight."""

import numpy as np
from scipy.special import fresnel

import radiosurvey
from radiosurvey.acquisition.kinds import build_survey
from radiosurvey.sim.world.beacon import World

SIDE_M, HEIGHT_M = 120.0, 10.0
_FREQUENCY_HZ, _THROUGH_WALL_DB = 3.5e9, 20.0


class Walls:
    """A transmitter beside the area, log-normal shadowing, and tall walls that cast sharp shadows.

    The transmitter stands 20 to 60 m beyond the area's circumcircle, in any direction. Each wall
    faces it, is 10 to 30 m wide, and stands anywhere in the area. Both its edges diffract.
    """

    def __init__(self, seed, walls=3, shadowing_db=2.0):
        rng = np.random.default_rng([seed, 15])
        out = (SIDE_M / np.sqrt(2) + rng.uniform(20, 60)) * np.exp(2j * np.pi * rng.uniform())
        self.transmitter = (SIDE_M / 2 + out.real, SIDE_M / 2 + out.imag, 2.0)
        self._walls = rng.uniform(0, SIDE_M, (walls, 2)) @ [1, 1j], rng.uniform(10, 30, walls)
        self._shadowing = {"shadowing_db": shadowing_db, "decorrelation_m": 25.0, "seed": seed}

    def level_db(self, xy):
        xyz = np.column_stack([xy, np.full(len(xy), HEIGHT_M)])
        options = {"frequency_hz": _FREQUENCY_HZ, **self._shadowing}
        level_db = radiosurvey.simulate(xyz, self.transmitter, **options).value_db
        source = complex(*self.transmitter[:2])
        for middle, width_m in zip(*self._walls, strict=True):
            wall_m = abs(middle - source)
            seen = (xy @ [1, 1j] - source) * wall_m / (middle - source)
            behind = seen.real > wall_m
            range_m, beside_m = seen.real[behind], seen.imag[behind]
            zone_m = np.sqrt(3e8 / _FREQUENCY_HZ * wall_m * (range_m - wall_m) / range_m / 2)
            clear = (np.abs(beside_m) * wall_m / range_m - width_m / 2) / zone_m
            # The two edges add in power, as over a wide band. Fringes in the light average out.
            power = _knife_edge(-clear) + _knife_edge(clear + width_m / zone_m)
            level_db[behind] += 10 * np.log10(np.minimum(power + 10 ** (-_THROUGH_WALL_DB / 10), 1))
        return level_db


def _knife_edge(v):
    """The power past an edge, for Fresnel's parameter v (ITU-R P.526)."""
    sine, cosine = fresnel(v)
    return np.where(v < -0.78, 1.0, ((1 - cosine - sine) ** 2 + (cosine - sine) ** 2) / 4)


class Default:
    """The world of `radiosurvey sim`: two shadowed sectors with soft edges, and multipath."""

    def __init__(self, seed):
        area = {"lines": 11, "line_spacing_m": SIDE_M / 10, "line_length_m": SIDE_M}
        self._world = World(
            build_survey({"area": {"latitude_deg": 0, "longitude_deg": 0, **area}}), seed
        )
        self.transmitter = tuple(self._world.beacon.tolist())

    def level_db(self, xy):
        return self._world.gain_db(np.column_stack([xy, np.full(len(xy), HEIGHT_M)]))


WORLDS = {
    "sharp shadows": Walls,
    "the simulator's": Default,
    "no edges": lambda seed: Walls(seed, walls=0, shadowing_db=4.0),
}
