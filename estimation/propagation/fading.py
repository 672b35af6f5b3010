"""Measures fast fading from pairs of nearby readings, whose local means are almost the same."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.propagation import rice
from radiosurvey.estimation.propagation.intervals import DRAWS, mean_draws, normal_draws
from radiosurvey.estimation.propagation.local_means import Split
from radiosurvey.estimation.propagation.readings import Readings

_MIN_PAIRS, _MAX_PAIRS, _STRETCHES = 30, 100_000, 30
_AROUND, _UNHEARD_AROUND = 8, 0.1
_SURE = 2.5  # Standard errors.
# Relative standard errors. The shadowing between two readings is extrapolated from the patches, and
# may differ along the track. Fades keep a swinging correlation, which falls as 1 / separation.
_OF_SHADOWING, _OF_FADES_AT_LEAST_M = 0.1, 0.025


@dataclass(frozen=True)
class Fading:
    """Draws (DRAWS,) of what describes the fast fading."""

    variance_db2: Array  # Of the levels, without the noise of the measurement.
    k_factor: Array  # As a ratio of powers. Infinite where there is no fading to be measured.
    lag: int  # The pairs were this many readings apart,
    separation_m: float  # which is this far.
    noise_db: float  # The RMS noise that was allowed for.
    shared: float  # The share of the error's variance that more pairs would not average out.


@dataclass(frozen=True)
class _Pairs:
    lag: int
    separation_m: Array
    difference_db: Array
    noise_db2: float
    shadowing_db2: Array  # Draws of the shadowing's part in half the mean square difference.
    fading_db2: Array  # Draws of the fading's.
    sampling_db2: float  # Its standard error from the scatter of the pairs alone.


def measure_fading(
    split: Split, least_m: float, most_m: float, rng: np.random.Generator
) -> Fading | None:
    """Measure the fading's variance and its Rician K-factor. None if there are too few pairs.

    The pairs are the closest, from `least_m` to about `most_m` apart, that fade independently:
    beyond them, the differences grow no more than the shadowing explains.
    """
    ladder = _ladder(split, least_m, most_m, rng)
    if not ladder:
        return None
    first = next(
        index
        for index, near in enumerate(ladder)
        if not any(_exceeds(far, near) for far in ladder[index + 1 :])
    )
    # Correlation that was just too slight to be seen is gone one step farther.
    pairs = ladder[min(first + 1, len(ladder) - 1) if first else 0]
    separation_m, noise_db = float(np.median(pairs.separation_m)), pairs.noise_db2**0.5
    shadowing_db2 = pairs.shadowing_db2 * np.exp(_OF_SHADOWING * normal_draws(rng))
    swing = 1 + _OF_FADES_AT_LEAST_M * least_m / separation_m * normal_draws(rng)
    contrast = swing * mean_draws(rice.contrast(pairs.difference_db), _STRETCHES, rng)
    k_factor = _k_factors(contrast, 2 * (shadowing_db2 + pairs.noise_db2))
    variance_db2 = swing * pairs.fading_db2 + pairs.shadowing_db2 - shadowing_db2
    shared = max(1 - pairs.sampling_db2**2 / float(variance_db2.var()), 0)
    return Fading(np.maximum(variance_db2, 0), k_factor, pairs.lag, separation_m, noise_db, shared)


def fades_db(split: Split, lag: int) -> Array:
    """Return the levels about the mean power of the readings around them, where all were heard."""
    window, power = max(21, 4 * lag + 1), 10 ** (split.residual_db / 10)
    around = (window * uniform_filter1d(power, window) - power) / (window - 1)
    heard = uniform_filter1d(split.readings.below.astype(float), window) < _UNHEARD_AROUND
    heard &= around > 0
    return np.asarray(10 * np.log10(power[heard] / around[heard]))


def _ladder(split: Split, least_m: float, most_m: float, rng: np.random.Generator) -> list[_Pairs]:
    """Pairs 1, 2, 4 and more readings apart, up to the first that are `most_m` apart."""
    readings, residual_db, ladder = split.readings, split.residual_db, []
    for lag in 2 ** np.arange(int(np.log2(len(readings)))):
        first, separation_m = _pairs(readings, int(lag))
        if len(first) < _MIN_PAIRS or (usual_m := np.median(separation_m)) < least_m:
            continue
        difference_db = residual_db[first + lag] - residual_db[first]
        noise_db2 = float(np.mean(readings.noise_db[np.r_[first, first + lag]] ** 2))
        shadowing_db2 = split.fine.field.semivariance_db2(separation_m)
        total_db2 = mean_draws(difference_db**2 / 2, _STRETCHES, rng)
        fading_db2 = total_db2 - shadowing_db2 - noise_db2
        parts_db2 = noise_db2, shadowing_db2, fading_db2, float(total_db2.std())
        ladder.append(_Pairs(int(lag), separation_m, difference_db, *parts_db2))
        if usual_m >= most_m:
            break
    return ladder


def _pairs(readings: Readings, lag: int) -> tuple[Array, Array]:
    """The first readings of the pairs that are a usual way apart, and their separations.

    Pairs count where the readings around them were heard. Their own levels have no say in that.
    """
    first = np.arange(0, len(readings) - lag, len(readings) // _MAX_PAIRS + 1)
    missed = np.concatenate([[0], np.cumsum(readings.below)])
    start, stop = (
        np.maximum(first - _AROUND, 0),
        np.minimum(first + lag + _AROUND + 1, len(readings)),
    )
    around = missed[stop] - missed[start] - readings.below[first] - readings.below[first + lag]
    usable = around <= _UNHEARD_AROUND * (stop - start - 2)
    first = first[usable & (readings.flight[first] == readings.flight[first + lag])]
    separation_m = np.linalg.norm(readings.xyz[first + lag] - readings.xyz[first], axis=1)
    if not separation_m.any():
        return first[:0], separation_m[:0]
    usual_m = np.quantile(separation_m[separation_m > 0], 0.75)
    usual = (separation_m > usual_m / 3) & (separation_m < 2 * usual_m)
    return first[usual], separation_m[usual]


def _exceeds(far: _Pairs, near: _Pairs) -> bool:
    more_db2 = far.fading_db2 - near.fading_db2
    return bool(more_db2.mean() > _SURE * more_db2.std())


def _k_factors(contrast: Array, other_db2: Array) -> Array:
    """The K-factor that gives each mean contrast, with so much variance from other causes."""
    knots = np.unique(np.quantile(other_db2, np.linspace(0, 1, 9)))
    tables = np.array([rice.expected_contrast(knot) for knot in knots])
    expected = np.column_stack([np.interp(other_db2, knots, column) for column in tables.T])
    scattered = 1 / (1 + rice.K_FACTORS[::-1])
    share = np.array([np.interp(contrast[n], expected[n, ::-1], scattered) for n in range(DRAWS)])
    return np.where(share > scattered[0], 1 / share - 1, np.inf)
