"""The kinds of radio map that `auto` expects before it has seen any data."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import covariance, noise
from radiosurvey.estimation.estimators.auto.covariance import Places

LEARNED = Path(__file__).with_name("prior.json")  # Made by benchmarks/auto_prior.py.
_GENERIC_SHARE = 0.02
_TREND_M = 15.0  # The steepest learned trends, of 0.2 dB/m, take this far to add 3 dB.
_PATTERN_DB, _ELEVATION_RAD, _AZIMUTH_RAD = 3.0, 0.2, 0.5
_SHARP = 1e-5
_TRACK = slice(covariance.DRIFT, covariance.PASS + 1)
_MIN_SCATTER_DB, _MAX_DRIFT_DB, _MAX_DRIFT_READINGS = 0.02, 2.0, 100
_VERTICAL_RATIOS = (1, 3, 10)


def settings_row(
    amplitude_db: tuple[float, ...],
    length_m: tuple[float, ...],
    slope_db_m: float,
    scatter_db: float,
    dropouts: bool,
) -> Array:
    """Make a row of settings from each scale's amplitude and length, the trend and the noise."""
    row = np.zeros(noise.COLUMNS)
    row[covariance.AMPLITUDE] = np.log([*amplitude_db, _PATTERN_DB, 1, 1])
    row[covariance.LENGTH] = np.log([*length_m, _ELEVATION_RAD, 1, 1])
    row[covariance.AROUND], row[covariance.SOFTNESS] = np.log([_AZIMUTH_RAD, _SHARP])
    row[covariance.SLOPE], row[noise.SCATTER] = np.log(slope_db_m), np.log(scatter_db)
    row[noise.ODDS] = np.log(0.1) if dropouts else covariance.NEVER
    row[noise.DEPTH], row[noise.SPREAD] = np.log([4, 12]), np.log([2.5, 3.5])
    return row


def likely_slope_db_m(spread_db: float, extent_m: float) -> float:
    """The size of the trend to expect of readings that spread so much, over so far.

    A trend goes on without end, so it has a physical scale, unlike correlation. What readings
    close together differ by is noise, drift or fading, and does not grow with distance.
    """
    return spread_db / max(extent_m, _TREND_M)


def candidates(places: Places, spread_db: float) -> tuple[Array, Array]:
    """Return the rows of settings to try, and their prior log probabilities.

    Most come from real and simulated flights. A few are sized by the data at hand, for maps of a
    scale or roughness that those flights do not have.
    """
    learned, shares = _learned()
    spread_db, whole_m = max(spread_db, 0.05), extent_m(places)
    generic = [
        settings_row(
            (rough * spread_db, 0.7 * spread_db, 0.5 * spread_db),
            (2 * size * whole_m, size * whole_m, whole_m),
            likely_slope_db_m(spread_db, whole_m),
            scatter * spread_db,
            dropouts=False,
        )
        for size in (0.06, 0.25)
        for rough, scatter in ((0.03, 0.02), (0.6, 0.1), (0.4, 0.5))
    ]
    shares = np.concatenate([shares, np.full(len(generic), _GENERIC_SHARE / len(generic))])
    ratios = _VERTICAL_RATIOS if "z" in places.axes else (1,)
    rows = np.repeat(np.vstack([learned, generic]), len(ratios), axis=0)
    rows[:, covariance.VERTICAL] = np.resize(np.log(ratios), len(rows))[:, None]
    return rows, np.log(np.repeat(shares, len(ratios)))


@dataclass(frozen=True)
class Expected:
    """The settings to expect of many readings: a row, its deviation, its bounds, and a start.

    Unless the readings show more, the field is plain: one exponential scale, alike in every
    direction, with no slope to follow beyond the readings and no noise along the track.
    """

    row: Array
    deviation: Array
    least: Array
    most: Array
    start: Array

    @classmethod
    def of(
        cls,
        places: Places,
        spread_db: float,
        block_m: float,
        dropouts: bool,
        track: list[int],
    ) -> "Expected":
        """Size the settings by the readings' spread, and by how far a small block of them spans."""
        spread_db, whole_m = max(spread_db, 0.05), extent_m(places)
        block_m, leg = max(block_m, whole_m / 1e4), len(places) / (np.ptp(places.axes["leg"]) + 1)
        lengths_m = (whole_m / 4, block_m / 4, np.sqrt(block_m * whole_m) / 2)
        slope_db_m = 0.15 * likely_slope_db_m(spread_db, whole_m)
        row = settings_row((1, 1, 1), lengths_m, slope_db_m, 0.15 * spread_db, dropouts)
        row[covariance.AMPLITUDE] = np.log(spread_db * np.array([0.8, 0.1, 0.1, 0.3, 0.01, 0.02]))
        row[covariance.LENGTH][_TRACK] = np.log([10, 2 * leg])
        row[covariance.SOFTNESS] = np.log(0.02)

        if dropouts:  # An instrument with such faults is not trusted to hold its level either.
            row[covariance.DRIFT] = np.log(0.15 * spread_db)

        deviation = np.ones(noise.COLUMNS)
        deviation[_TRACK], deviation[covariance.SLOPE], deviation[noise.SCATTER] = 0.4, 0.3, 2
        # In a plane, ripple that the passes alias poses as a stretch, and spoils what lies between.
        stretch = 0.15 if "z" in places.axes else 0.06
        deviation[covariance.STRETCH] = deviation[covariance.SHEAR] = stretch

        least, most = np.full(noise.COLUMNS, -np.inf), np.full(noise.COLUMNS, np.inf)
        least[noise.SCATTER] = np.log(_MIN_SCATTER_DB)
        # Neither noise may pose as the field along one road: drift is slight, and an offset lasts.
        most[covariance.DRIFT] = np.log(_MAX_DRIFT_DB)
        most[covariance.LENGTH][covariance.DRIFT] = np.log(_MAX_DRIFT_READINGS)
        least[covariance.LENGTH][covariance.PASS] = np.log(leg)

        start = row.copy()
        start[_TRACK] = covariance.NEVER
        start[track] = np.log(0.15 * spread_db)  # From lower down, no gradient would lead up.
        return cls(row, deviation, least, most, start.clip(least, most))


def extent_m(places: Places) -> float:
    """Return the longest side of the box around some places."""
    return max(float(np.ptp(places.xyz, axis=0).max()), 0.1)


@cache
def _learned() -> tuple[Array, Array]:
    content = json.loads(LEARNED.read_text(encoding="utf-8"))
    return np.array(content["settings"]), np.array(content["shares"])
