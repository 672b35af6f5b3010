"""How a reading comes from the field: with scatter, as a dropout, or as "below this limit"."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, log_softmax

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import covariance

# The columns of a row of settings, after the covariance's. All are logarithms.
KINDS = 2  # Of dropout: shallow and deep.
SCATTER = covariance.COLUMNS
ODDS, DEPTH, SPREAD = (
    slice(SCATTER + 1 + n * KINDS, SCATTER + 1 + (n + 1) * KINDS) for n in range(3)
)
COLUMNS = SPREAD.stop


@dataclass(frozen=True)
class Readings:
    """Values in dB with their known errors, and which are upper limits. Arrays are (..., n)."""

    value_db: Array  # The limit, where `below` is set.
    variance: Array  # Of each reading's own, known error.
    below: Array
    real: Array | None = None  # Marks readings that are known to be no dropouts.

    @cached_property
    def any_below(self) -> bool:
        """Whether any value is an upper limit."""
        return bool(self.below.any())

    def __getitem__(self, index: Array | slice) -> "Readings":
        real = None if self.real is None else self.real[index]
        return Readings(self.value_db[index], self.variance[index], self.below[index], real)


@dataclass(frozen=True)
class Mixture:
    """The noise as a mixture of Gaussians: a good reading first, then each kind of dropout.

    Arrays are (rows of settings, 1, kinds).
    """

    log_share: Array
    depth_db: Array
    variance: Array

    @classmethod
    def of(cls, settings: Array) -> "Mixture":
        """Read the mixture from rows of settings."""

        def after_good(values: Array) -> Array:
            return np.concatenate([np.zeros((len(values), 1)), values], axis=1)[:, None]

        scatter = np.exp(2 * settings[:, SCATTER, None, None])
        return cls(
            log_softmax(after_good(settings[:, ODDS]), axis=-1),
            after_good(np.exp(settings[:, DEPTH])),
            scatter + after_good(np.exp(2 * settings[:, SPREAD])),
        )

    @property
    def share(self) -> Array:
        """The probability of each kind of reading."""
        share: Array = np.exp(self.log_share)
        return share

    @property
    def mean_loss_db(self) -> Array:
        """How far a reading lies below the field on average, (rows, 1)."""
        loss: Array = (self.share * self.depth_db).sum(axis=-1)
        return loss

    @property
    def total_variance(self) -> Array:
        """The variance of a reading about its mean, over all kinds: (rows, 1) in dB²."""
        second_moment = (self.share * (self.variance + self.depth_db**2)).sum(axis=-1)
        variance: Array = second_moment - self.mean_loss_db**2
        return variance


@dataclass(frozen=True)
class Update:
    """What a reading says about a Gaussian belief in the field at its place. Arrays (rows, n)."""

    log_likelihood: Array
    mean: Array
    variance: Array
    scores: Array  # (rows, n, the noise's columns): the gradient of the log-likelihood.


def update(mixture: Mixture, readings: Readings, mean: Array, variance: Array) -> Update:
    """Update Gaussian beliefs in the field, each with the reading at its place.

    `mean` (dB) and `variance` (dB²) are (rows of settings, readings).
    """
    spread = (variance + readings.variance)[..., None] + mixture.variance
    z = ((readings.value_db - mean)[..., None] + mixture.depth_db) / np.sqrt(spread)
    log_density = -0.5 * (z * z + np.log(2 * np.pi))
    # The log-likelihood of each kind, its slope in the mean, and its curvature.
    logs, slope, curvature = log_density - 0.5 * np.log(spread), z / np.sqrt(spread), -1 / spread
    if readings.any_below:
        below, log_mass = readings.below[..., None], log_ndtr(z)
        hazard = np.exp(log_density - log_mass)
        logs = np.where(below, log_mass, logs)
        slope = np.where(below, -hazard / np.sqrt(spread), slope)
        curvature = np.where(below, -hazard * (z + hazard) / spread, curvature)
    log_share = mixture.log_share
    if readings.real is not None:
        log_share = np.where(readings.real[..., None], [0, *[covariance.NEVER] * KINDS], log_share)
    logs = logs + log_share
    top = logs.max(axis=-1, keepdims=True)
    belief = np.exp(logs - top)
    mass = belief.sum(axis=-1, keepdims=True)
    belief /= mass

    first, second = belief * slope, belief * (curvature + slope * slope)
    shift = first.sum(axis=-1)
    scatter = mixture.variance[..., :1]
    scores = [  # `second` is twice the derivative by each kind's variance.
        scatter * second.sum(axis=-1, keepdims=True),
        (belief - np.exp(log_share))[..., 1:],
        -(first * mixture.depth_db)[..., 1:],
        (second * (mixture.variance - scatter))[..., 1:],
    ]
    return Update(
        (top + np.log(mass))[..., 0],
        mean + variance * shift,
        variance + variance**2 * (second.sum(axis=-1) - shift**2),
        np.concatenate(scores, axis=-1),
    )
