"""The kinds of radio map that `auto` expects before it has seen any data."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import covariance, noise

LEARNED = Path(__file__).with_name("prior.json")  # Made by benchmarks/auto_prior.py.
_GENERIC_SHARE = 0.02
_TREND_M = 15.0  # The steepest learned trends, of 0.2 dB/m, take this far to add 3 dB.


def settings_row(
    amplitude_db: tuple[float, ...],
    length_m: tuple[float, ...],
    slope_db_m: float,
    scatter_db: float,
    dropouts: bool,
) -> Array:
    """Make a row of settings from each scale's amplitude and length, the trend and the noise."""
    row = np.zeros(noise.COLUMNS)
    row[covariance.AMPLITUDE], row[covariance.LENGTH] = np.log(amplitude_db), np.log(length_m)
    row[covariance.SLOPE], row[noise.SCATTER] = np.log(slope_db_m), np.log(scatter_db)
    row[noise.ODDS] = np.log(0.1) if dropouts else noise.NEVER
    row[noise.DEPTH], row[noise.SPREAD] = np.log([4, 12]), np.log([2.5, 3.5])
    return row


def likely_slope_db_m(spread_db: float, extent_m: float) -> float:
    """The size of the trend to expect of readings that spread so much, over so far.

    A trend goes on without end, so it has a physical scale, unlike correlation. What readings
    close together differ by is noise, drift or fading, and does not grow with distance.
    """
    return spread_db / max(extent_m, _TREND_M)


def candidates(spread_db: float, extent_m: float) -> tuple[Array, Array]:
    """Return the rows of settings to try, and their prior log probabilities.

    Most come from real and simulated flights. A few are sized by the data at hand, for maps of a
    scale or roughness that those flights do not have.
    """
    learned, shares = _learned()
    spread_db, extent_m = max(spread_db, 0.05), max(extent_m, 0.1)
    generic = [
        settings_row(
            (rough * spread_db, 0.7 * spread_db, 0.5 * spread_db),
            (2 * size * extent_m, size * extent_m, extent_m),
            likely_slope_db_m(spread_db, extent_m),
            scatter * spread_db,
            dropouts=False,
        )
        for size in (0.06, 0.25)
        for rough, scatter in ((0.03, 0.02), (0.6, 0.1), (0.4, 0.5))
    ]
    shares = np.concatenate([shares, np.full(len(generic), _GENERIC_SHARE / len(generic))])
    return np.vstack([learned, generic]), np.log(shares)


@cache
def _learned() -> tuple[Array, Array]:
    content = json.loads(LEARNED.read_text(encoding="utf-8"))
    return np.array(content["settings"]), np.array(content["shares"])
