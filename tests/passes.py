"""A line flown there and back through a simulated world, without the vehicle or the radio."""

import numpy as np

from radiosurvey.processing.positions.two_passes import Series
from radiosurvey.sim.world.beacon import World
from tests.builders import survey


def two_passes(seed, length_m=52.8, lag_s=0.0, drift_db=0.0, off_m=0.08, noise_db=0.02):
    """Each pass wanders about `off_m` off the line, and its positions are wrong by half that."""
    rng, passes = np.random.default_rng(seed), []
    world = World(survey(area={"lines": 45, "line_length_m": max(length_m, 2)}), seed)
    for way in (1, -1):
        y_m = np.arange(rng.uniform(0, 0.25), length_m, 0.25)[::way]
        x_m, z_m = (
            off_m * (rng.normal() + 0.7 * np.sin(y_m / rng.uniform(2, 6) + rng.uniform(0, 6)))
            for _ in "xz"
        )
        xyz, velocity = (
            np.column_stack([x_m, y_m, 7 + z_m]),
            np.tile([0, 3.75 * way, 0], (len(y_m), 1)),
        )
        is_late = np.full(len(y_m), way < 0)
        level_db = world.gain_db(xyz) + drift_db * is_late + rng.normal(0, noise_db, len(y_m))
        wrong_m = rng.normal(0, off_m / 2, 3) * [1, 0, 1] + rng.normal(0, 0.015, xyz.shape)
        passes.append((xyz + lag_s * velocity + wrong_m, velocity, level_db, is_late))
    return Series(*map(np.concatenate, zip(*passes, strict=True)))
