"""Holds the local means against the model of shadowing: normal in dB, correlated exponentially."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.propagation.field import Field

_WORLDS, _BINS, _MIN_PAIRS = 199, 14, 20


@dataclass(frozen=True)
class Distribution:
    """What the local means show of the shadowing."""

    local_db: Array  # The local means about the trend, sorted.
    log_normal_p: float | None  # None if too much of them is fast fading for a test.
    separation_m: Array
    correlation: Array  # Of the local means, as measured at those separations,
    expected: Array  # and as the fitted field would show it on average.


def normal_scores(count: int) -> Array:
    """Return where so many sorted values of a standard normal distribution are expected."""
    return np.asarray(ndtri((np.arange(count) + 0.625) / (count + 0.25)))


def distribution_of(field: Field, rng: np.random.Generator) -> Distribution:
    """Test the local means for a normal distribution, and measure their correlation.

    Usual tests need independent values, and reject almost any track. Here the p-value is the share
    of normal fields, with the fitted correlation and at the same places, that look less normal.
    """
    distance_m, _, ratio = field.typical
    local_db, worlds = np.sort(np.concatenate(field.residuals_db)), []
    for tile in field.tiles:
        root = np.linalg.cholesky(tile.covariance(distance_m, ratio))
        drawn = root @ rng.standard_normal((len(root), _WORLDS))
        worlds.append(drawn - tile.free @ (tile.free.T @ drawn))
    ordered = np.column_stack([local_db, np.sort(np.vstack(worlds), axis=0)])
    straightness = normal_scores(len(ordered)) @ ordered / ordered.std(axis=0)
    p_value = float(np.mean(straightness <= straightness[0])) if ratio < 1 else None
    return Distribution(local_db, p_value, *_correlations(field))


def _correlations(field: Field) -> list[Array]:
    """The mean separation, and the measured and expected correlation, of bands of pairs."""
    distance_m, _, ratio = field.typical
    pairs, variances = [], []
    for tile, local_db in zip(field.tiles, field.residuals_db, strict=True):
        detrend = np.eye(len(local_db)) - tile.free @ tile.free.T
        expected = detrend @ tile.covariance(distance_m, ratio) @ detrend
        apart_m = cdist(tile.patches.centre, tile.patches.centre)
        tables = np.array([apart_m, np.outer(local_db, local_db), expected])
        pairs.append(tables[:, *np.triu_indices(len(local_db), 1)])
        variances.append(np.diagonal(tables, axis1=1, axis2=2))
    columns, (_, *variance) = np.hstack(pairs), np.hstack(variances).mean(axis=1)
    reach_m = min(4 * distance_m, np.quantile(columns[0], 0.7))
    band = np.minimum(columns[0] / reach_m * _BINS, _BINS).astype(int)
    count = np.bincount(band)
    full = np.flatnonzero(count[:_BINS] >= _MIN_PAIRS)
    return [
        np.bincount(band, column)[full] / count[full] / unit
        for column, unit in zip(columns, [1, *variance], strict=True)
    ]
