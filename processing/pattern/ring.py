"""Fits the gain against azimuth, at one elevation, to the readings of several turns."""

from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array

STEP_DEG = 5.0
AZIMUTHS_DEG = np.arange(0, 360, STEP_DEG)
# What a bend of 1 dB at an azimuth, and a slope of 1 dB a degree of elevation, cost beside a
# reading that is 1 dB off. They decide only what the readings leave open.
_BEND_WEIGHT, _SLOPE_WEIGHT = 0.3, 3.0


class Ring(NamedTuple):
    """The gain at each of `AZIMUTHS_DEG`, and its standard error."""

    elevation_deg: float
    gain_db: Array
    std_error_db: Array


def fit_ring(azimuth_deg: Array, elevation_deg: Array, gain_db: Array, spot: Array) -> Ring:
    """Fit a curve that is straight between `AZIMUTHS_DEG` to N readings, in the order taken.

    Gusts tilt the vehicle, so a slope with elevation is fitted too, and the curve holds at the
    mean elevation. `spot` numbers the places at which the readings were taken.
    """
    count, place = len(AZIMUTHS_DEG), azimuth_deg / STEP_DEG
    knots = (np.floor(place).astype(int)[:, None] + [0, 1]) % count  # (N, 2)
    weights = np.column_stack([1 - place % 1, place % 1])
    design = np.zeros((len(gain_db), count + 1))
    np.put_along_axis(design, knots, weights, axis=1)
    design[:, -1] = elevation_deg - elevation_deg.mean()
    penalty, same = np.zeros((count + 1, count + 1)), np.eye(count)
    penalty[:-1, :-1] = _BEND_WEIGHT * (np.roll(same, 1, 0) - 2 * same + np.roll(same, -1, 0))
    penalty[-1, -1] = _SLOPE_WEIGHT
    fit = np.linalg.solve(design.T @ design + penalty.T @ penalty, design.T @ gain_db)

    turn = np.rint((np.unwrap(azimuth_deg, period=360)[:, None] - AZIMUTHS_DEG[knots]) / 360)
    visits = np.stack(np.broadcast_arrays(knots, spot[:, None], turn), axis=-1).reshape(-1, 3)
    error_db = _error_db(visits.astype(int), weights.ravel(), (gain_db - design @ fit).repeat(2))
    return Ring(float(elevation_deg.mean()), fit[:-1], error_db)


def mean_gain_db(gain_db: Array) -> Array:
    """Average gains over their last axis, as powers."""
    mean_db: Array = 10 * np.log10(np.mean(10 ** (gain_db / 10), axis=-1))
    return mean_db


def _error_db(visits: Array, weights: Array, residual_db: Array) -> Array:
    """Successive readings share their fading, so each pass of an azimuth counts as one reading.

    `visits` (M, 3) names each residual's azimuth, spot and turn. The scatter is the whole ring's.
    """
    near = weights > 0.25
    named, visit = np.unique(visits[near], axis=0, return_inverse=True)
    visit, knot, count = visit.ravel(), named[:, 0], len(AZIMUTHS_DEG)
    each_db = np.bincount(visit, (weights * residual_db)[near]) / np.bincount(visit, weights[near])
    passes = np.maximum(np.bincount(knot, minlength=count), 1)
    scatter_db = each_db - (np.bincount(knot, each_db, count) / passes)[knot]
    error_db: Array = np.sqrt(scatter_db @ scatter_db / (passes - 1).sum() / passes)
    return error_db
