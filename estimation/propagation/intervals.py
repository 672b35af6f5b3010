"""Numbers with 90 % intervals. Uncertainty travels as draws: `DRAWS` values that the data allow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline
from scipy.special import ndtr, ndtri

from radiosurvey.acquisition.core.arrays import Array

DRAWS, CONFIDENCE = 4000, 0.9
_TAIL = (1 - CONFIDENCE) / 2
_SCORES = np.linspace(-2.2, 2.2, 9)


@dataclass(frozen=True)
class Estimate:
    """A number with its 90 % interval.

    Attributes
    ----------
    value : float or None
        None if the data cannot give it.
    low, high : float or None
        The ends of the interval. None where it is open. They may be known where `value` is not.
    note : str
        Why there is no value and what to do, or a caution about it. Otherwise empty.
    """

    value: float | None = None
    low: float | None = None
    high: float | None = None
    note: str = ""

    @classmethod
    def of(cls, draws: Array) -> Self:
        """Summarise draws by their median and their central 90 %."""
        ends = np.quantile(draws, [0.5, _TAIL, 1 - _TAIL], method="nearest").tolist()
        value, low, high = (end if math.isfinite(end) else None for end in ends)
        return cls(value, low, high)

    @property
    def width(self) -> float:
        """The interval's length, which is infinite if it is open."""
        return math.inf if self.low is None or self.high is None else self.high - self.low

    def holds(self, truth: float) -> bool:
        """Return whether a value lies in the interval."""
        return (self.low is None or self.low <= truth) and (self.high is None or truth <= self.high)

    def __format__(self, spec: str) -> str:
        def text(number: float | None, otherwise: str) -> str:
            return otherwise if number is None else format(number, f"z{spec or '.3g'}")

        if self.value is None:
            return "not given"
        return f"{text(self.value, '')} ({text(self.low, '-inf')} to {text(self.high, 'inf')})"

    def __str__(self) -> str:
        return format(self)


def averaged(
    parts: Sequence[Array], weights: ArrayLike, correlation: float, rng: np.random.Generator
) -> Array:
    """Draw the weighted mean of several numbers, given draws (DRAWS,) of each.

    `correlation`, from 0 to 1, is that between the errors of any two of them.
    """
    shared, *own = rng.standard_normal((len(parts) + 1, DRAWS))
    scores = math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * np.array(own)
    paired = np.take_along_axis(np.sort(parts), scores.argsort().argsort(), axis=1)
    mean: Array = np.average(paired, axis=0, weights=np.asarray(weights))
    return mean


def combined(parts: Sequence[Array], weights: ArrayLike, correlation: float) -> Array:
    """Draw a number that several parts each measure, given draws (DRAWS,) from each.

    At every value, the parts' normal scores are added (Stouffer's method). Unlike a mean of the
    draws, that stays centred if they are skewed. `correlation` is as for `averaged`.
    """
    knots = np.quantile(parts, ndtr(_SCORES), axis=1).T + 1e-9 * _SCORES
    reach = np.ptp(knots)
    values = np.unique(np.r_[knots.ravel(), knots.min() - reach, knots.max() + reach])
    scores = [make_interp_spline(own, _SCORES, k=1)(values) for own in knots]
    share = np.sqrt(weights)
    spread = math.sqrt((1 - correlation) * (share @ share) + correlation * share.sum() ** 2)
    wanted = ndtri((np.arange(DRAWS) + 0.5) / DRAWS)
    return np.asarray(np.interp(wanted, share @ scores / spread, values))


def mean_draws(values: Array, stretches: int, rng: np.random.Generator) -> Array:
    """Draw the mean of values (N,) along a track, from its scatter between stretches of them.

    Neighbours may be correlated, if that dies away well within a stretch. N must be at least 2.
    """
    means = [part.mean() for part in np.array_split(values, min(stretches, len(values)))]
    error = np.std(means, ddof=1) / math.sqrt(len(means))
    draws: Array = values.mean() + error * rng.standard_t(len(means) - 1, DRAWS)
    return draws


def normal_draws(rng: np.random.Generator) -> Array:
    """Draw standard normal numbers (DRAWS,) in opposite pairs, so that their median is 0."""
    half = rng.standard_normal(DRAWS // 2)
    return np.concatenate([half, -half])
