"""Level, spread and delay spread in bands of elevation."""

import math
from dataclasses import dataclass

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.propagation.intervals import DRAWS, Estimate, mean_draws
from radiosurvey.estimation.propagation.local_means import Split
from radiosurvey.estimation.propagation.patches import means_by

_WIDTHS_DEG, _BANDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15), 12
_MIN_PATCHES, _MIN_READINGS, _STRETCHES = 4, 20, 8


@dataclass(frozen=True)
class ElevationBand:
    """The readings of one height between two elevations, as seen from the transmitter."""

    elevation_deg: float  # Their mean.
    distance_m: float  # Their geometric mean.
    readings: int
    level_db: Estimate  # The mean of the levels in dB.
    level_at_1m_db: Estimate  # The same, with the spreading of free space taken out.
    spread_db: Estimate  # The standard deviation that is left without the trend with distance.
    delay_spread_s: Estimate


def elevation_bands(split: Split, lag: int, rng: np.random.Generator) -> list[ElevationBand]:
    """Describe each band that has enough readings, most of them heard.

    Readings `lag` apart are taken to fade independently.
    """
    readings, number = split.readings, split.patches.number
    if readings.elevation_deg is None:
        return []
    elevation_deg = means_by(number, readings.elevation_deg)
    distance_db, unheard = means_by(number, readings.distance_db), means_by(number, readings.below)
    width_deg = next(w for w in _WIDTHS_DEG if np.ptp(elevation_deg) <= _BANDS * w)
    band, found = np.floor(elevation_deg / width_deg), []
    shared = split.patches.correlation(split.whole.field.typical[0])
    shared *= split.whole.field.typical[1] ** 2
    for inside in (band == each for each in np.unique(band)):
        rows, weight = inside[number], split.weight * inside / split.weight[inside].sum()
        if inside.sum() < _MIN_PATCHES or rows.sum() < _MIN_READINGS or weight @ unheard > 0.5:
            continue
        level_db = split.sums_db(weight[None], rng)[0]
        spread_db = _spread_db(
            split.residual_db[rows], shared[np.ix_(inside, inside)], weight[inside], lag, rng
        )
        delays = readings.select(rows)
        found.append(
            ElevationBand(
                float(weight @ elevation_deg),
                float(10 ** (weight @ distance_db / 10)),
                int(rows.sum()),
                Estimate.of(level_db),
                Estimate.of(level_db + 2 * weight @ distance_db),
                Estimate.of(spread_db),
                median_delay_spread(delays.delay_spread_s, delays.delay_is_limit, rng),
            )
        )
    return found


def median_delay_spread(
    spread_s: Array | None, is_limit: Array | None, rng: np.random.Generator
) -> Estimate:
    """Estimate the median of delay spreads (N,) along a track, of which some are upper limits.

    The interval reaches from where the limits all count as zero to where they count in full.
    """
    if spread_s is None or is_limit is None or np.isfinite(spread_s).sum() < _MIN_READINGS:
        return Estimate(note="The set has too few delay spreads, or none; the beacon gives them.")
    spread_s, is_limit = (column[np.isfinite(spread_s)] for column in (spread_s, is_limit))
    least, most = (_median(values, rng) for values in (spread_s * ~is_limit, spread_s))
    if not (least.value and most.value):
        return Estimate(
            high=most.high,
            note="Most delay spreads are below what the bandwidth resolves, so their median has "
            "only an upper limit. Use a wider waveform.",
        )
    return Estimate((least.value + most.value) / 2, least.low, most.high)


def _median(values: Array, rng: np.random.Generator) -> Estimate:
    """The share below the median varies between stretches of the track, and so would the median."""
    below = (values < np.median(values)).astype(float)
    shares = np.clip(0.5 + mean_draws(below, _STRETCHES, rng) - below.mean(), 0, 1)
    low, high = np.quantile(values, np.quantile(shares, [0.05, 0.95])).tolist()
    return Estimate(float(np.median(values)), low, high)


def _spread_db(
    residual_db: Array, covariance_db2: Array, weight: Array, lag: int, rng: np.random.Generator
) -> Array:
    """Draw a standard deviation, with the degrees of freedom that the correlation leaves it."""
    squares_db2 = (residual_db - residual_db.mean()) ** 2
    centring = np.eye(len(weight)) - weight
    of_shadowing = 2 * weight @ (centring @ covariance_db2 @ centring.T) ** 2 @ weight
    error_db4 = of_shadowing + squares_db2.var() * lag / len(squares_db2)
    freedom = max(2 * squares_db2.mean() ** 2 / error_db4, 1)
    ratio = rng.chisquare(freedom, DRAWS)
    return np.asarray(math.sqrt(squares_db2.mean()) * np.sqrt(np.median(ratio) / ratio))
