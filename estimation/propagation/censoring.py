"""What follows from readings that are only known to lie below a limit."""

import math

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.propagation.rice import Fades

_ROUNDS, _HALVINGS, _MAX_BOUNCES = 12, 24, 2000


def censored_means(group: Array, level_db: Array, below: Array) -> tuple[Array, Array, Fades]:
    """Estimate the mean level of groups of neighbouring readings, some of which are upper limits.

    All arguments are (N,), and `group` numbers G groups from 0. Returns the means (G,); which of
    them are upper limits, as nothing in the group was heard; and the scatter about the means.
    """
    count = np.bincount(group)
    missed = np.bincount(group, below)
    heard, some = count - missed, np.flatnonzero((missed > 0) & (missed < count))
    heard_db = np.bincount(group, level_db * ~below) / np.maximum(heard, 1)
    limit_db = np.bincount(group, level_db * below) / np.maximum(missed, 1)
    squares = np.sum((level_db - heard_db[group])[~below] ** 2)
    freedom = max(np.sum(count[heard > 0] - 1), 1)
    fades, mean_db = Fades.of_deviation(math.sqrt(squares / freedom)), heard_db.copy()
    for _ in range(_ROUNDS if len(some) else 0):
        # The mean is where the heard readings' fades and the expected missed ones sum to zero.
        low_db = np.minimum(limit_db, heard_db)[some] - 5 * fades.deviation_db
        high_db = heard_db[some]
        for _ in range(_HALVINGS):
            middle_db = (low_db + high_db) / 2
            total_db = heard[some] * (heard_db[some] - middle_db)
            total_db += missed[some] * fades.mean_below(limit_db[some] - middle_db)
            low_db = np.where(total_db > 0, middle_db, low_db)
            high_db = np.where(total_db > 0, high_db, middle_db)
        mean_db[some] = low_db
        unseen = missed[some] @ fades.mean_below(limit_db[some] - low_db, 2)
        shifted = heard @ (heard_db - mean_db) ** 2
        fades = Fades.of_deviation(math.sqrt((squares + shifted + unseen) / freedom))
    # At this mean, it is an even chance that the strongest of the group's readings is heard.
    bound_db = limit_db - fades.quantile_db(0.5 ** (1 / count))
    return np.where(heard > 0, mean_db, bound_db), heard == 0, fades


def redrawn_below(
    values: Array, limits: Array, below: Array, precision: Array, rng: np.random.Generator
) -> Array:
    """Draw anew those of some normal values (N,) that are only known to be `below` their limits.

    The values have mean zero and this `precision` (N, N), and start within their limits. The draw
    is one path of exact Hamiltonian Monte Carlo (Pakman and Paninski): all the unknown values
    swing about their mean at once, and bounce off the limits.
    """
    covariance = np.linalg.inv(precision[np.ix_(below, below)])
    covariance = (covariance + covariance.T) / 2
    mean = -covariance @ (precision[np.ix_(below, ~below)] @ values[~below])
    wall, left = limits[below] - mean, math.pi / 2
    place = np.minimum(values[below] - mean, wall - 1e-9)
    speed = np.linalg.cholesky(covariance) @ rng.standard_normal(len(mean))
    for _ in range(_MAX_BOUNCES):
        reach = np.hypot(place, speed)
        rise = np.arccos(np.clip(wall / reach, -1, 1))
        until = np.where(wall < reach, (np.arctan2(speed, place) - rise) % (2 * np.pi), np.inf)
        step = min(float(until[hit := until.argmin()]), left)
        cos, sin = math.cos(step), math.sin(step)
        place, speed = place * cos + speed * sin, speed * cos - place * sin
        if (left := left - step) <= 0:
            break
        speed -= 2 * speed[hit] / covariance[hit, hit] * covariance[hit]
    drawn = values.copy()
    drawn[below] = mean + np.minimum(place, wall)
    return drawn
