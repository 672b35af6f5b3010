"""Intervals for means and spreads of values whose neighbours are alike."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from radiosurvey.acquisition.core.arrays import Array

CONFIDENCE = 0.9
_HALVINGS = 3  # Eight blocks: more would be smaller, and share more with their neighbours.


class Estimate(NamedTuple):
    """A number with its 90 % interval."""

    value: float
    low: float
    high: float


def mean_of(xy: Array, values: Array, weights: Array) -> Estimate:
    """Return the weighted mean of values (N,) at positions (N, 2)."""
    return _jackknife(xy, lambda used: float(np.average(values[used], weights=weights[used])))


def spread_of(xy: Array, values: Array) -> Estimate:
    """Return the standard deviation of values (N,) at positions (N, 2)."""
    spread, low, high = _jackknife(xy, lambda used: float(values[used].std()))
    return Estimate(spread, max(low, 0.0), high)


def _jackknife(xy: Array, statistic: Callable[[Array], float]) -> Estimate:
    """Leave out each of a few large blocks in turn. Correlation within a block costs nothing."""
    blocks = [np.arange(len(xy))]
    for _ in range(_HALVINGS):
        ordered = (
            b[np.argsort(xy[b, np.ptp(xy[b], axis=0).argmax()], kind="stable")] for b in blocks
        )
        blocks = [half for block in ordered for half in np.array_split(block, 2) if len(half)]
    without = [statistic(np.delete(np.arange(len(xy)), block)) for block in blocks]
    freedom, value = len(blocks) - 1, statistic(np.arange(len(xy)))
    half = float(stdtrit(freedom, 0.5 + CONFIDENCE / 2) * np.sqrt(freedom * np.var(without)))
    return Estimate(value, value - half, value + half)
