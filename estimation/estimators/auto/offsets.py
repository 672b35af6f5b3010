"""The offset of each flight: what the instrument read higher or lower then, all over the area."""

import numpy as np
from scipy.special import softmax

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import covariance
from radiosurvey.estimation.estimators.auto.covariance import Places
from radiosurvey.estimation.estimators.auto.inference import Sites
from radiosurvey.estimation.estimators.auto.tree import Pooled, Tree

_OBSERVATIONS, _LEAST_A_FLIGHT = 800, 4
# How far flights may differ, and how likely that is before the readings are seen.
_SPREADS_DB, _SHARES = np.array([0.3, 1, 3, 10, 30]), np.array([0.4, 0.3, 0.2, 0.09, 0.01])
_HEIGHT_DB2_M = 50.0


def fit_offsets(row: Array, places: Places, sites: Sites, flight: Array) -> tuple[Array, Array]:
    """Return the offsets of flights 0, 1, ... and their standard errors, in dB.

    `flight` (N,) numbers each reading's. The offsets' mean over the readings is 0. Each height may
    have any level, so flights at different heights keep their difference, with a large error.
    """
    counts = np.bincount(flight)
    parts = []
    for own in np.split(np.argsort(flight, kind="stable"), counts.cumsum()[:-1]):
        xyz = places[own].xyz
        pooled = Pooled(Tree(xyz), row, places[own], sites[own])
        count = max(_OBSERVATIONS // len(counts), _LEAST_A_FLIGHT)
        nodes = pooled.around(xyz.min(axis=0)[None], xyz.max(axis=0)[None], count)[0]
        parts.append(pooled.observations(nodes, row))
    known = Places(
        {name: np.concatenate([own.axes[name] for own, _ in parts]) for name in places.axes},
        np.concatenate([own.kept for own, _ in parts]),
    )
    value_db, variance = np.hstack([(own.value_db, own.variance) for _, own in parts])
    member = np.repeat(np.eye(len(counts)), [len(own) for own, _ in parts], axis=0)
    matrix = covariance.covariance(row[None], known, known)[0] + np.diag(variance)
    if "z" in known.axes:  # A random walk from the lowest reading up.
        rise_m = known.axes["z"] - known.axes["z"].min()
        matrix += _HEIGHT_DB2_M * np.minimum.outer(rise_m, rise_m)
    solved = np.linalg.solve(matrix, member)
    pull, precision = value_db @ solved, member.T @ solved

    spreads = np.linalg.inv(precision + np.eye(len(counts)) / _SPREADS_DB[:, None, None] ** 2)
    means = spreads @ pull
    occam = np.linalg.slogdet(spreads)[1] / 2 - len(counts) * np.log(_SPREADS_DB)
    shares = softmax(np.log(_SHARES) + means @ pull / 2 + occam)
    centring = np.eye(len(counts)) - counts / counts.sum()
    means, variances = means @ centring.T, (centring @ spreads * centring).sum(axis=-1)
    offsets_db = shares @ means
    return offsets_db, np.sqrt(shares @ (variances + (means - offsets_db) ** 2))
