"""Expectation propagation: each reading becomes the Gaussian observation that acts like it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import covariance, noise
from radiosurvey.estimation.estimators.auto.covariance import Pairs, Places
from radiosurvey.estimation.estimators.auto.noise import Mixture, Readings, Update, update

_DAMPING = 0.7
_MAX_VARIANCE = 1e4  # A reading that would widen the belief gets next to no weight instead.
_MIN_VARIANCE = 1e-5


@dataclass(frozen=True)
class Sites:
    """The Gaussian stand-ins of the readings, (rows, n)."""

    value_db: Array
    variance: Array

    def __getitem__(self, index: Array | slice | int) -> "Sites":
        return Sites(self.value_db[index], self.variance[index])


class Slopes(NamedTuple):
    """How the log evidence changes with the settings, for each row of them."""

    gradient: Array  # (rows, settings)
    curvature: Array  # (rows, settings, settings): about minus the second derivative
    found_and_expected: Array  # (rows, 2): the field's variation, in degrees of freedom


@dataclass(frozen=True)
class Posterior:
    """The belief in the field at the readings, under each row of settings."""

    pairs: Pairs
    scatter: Array  # (rows, 1): the variance of a good reading
    sites: Sites
    inverse: Array  # (rows, n, n): of the covariance plus the sites' variances
    weights: Array  # (rows, n)
    left_out_mean: Array  # The field at each reading, as the others predict it.
    left_out_variance: Array
    update: Update

    def log_evidence(self) -> Array:
        """Return the log probability of the readings under each row of settings, (rows,)."""
        sites, spread = self.sites, self.left_out_variance + self.sites.variance
        joint = np.linalg.slogdet(self.inverse)[1] - (sites.value_db * self.weights).sum(axis=1)
        alone = np.log(spread) + (sites.value_db - self.left_out_mean) ** 2 / spread
        evidence: Array = 0.5 * joint + (0.5 * alone + self.update.log_likelihood).sum(axis=1)
        return evidence

    def slopes(self) -> Slopes:
        """Differentiate the log evidence by the settings.

        The curvature is the average information, and for the dropouts' settings the sum of the
        readings' squared gradients.
        """
        pulls, traces = self.pairs.derivatives(self.weights, self.inverse)
        found, scores = (self.weights[:, None] @ pulls)[:, 0], self.update.scores
        variation = np.stack([found, traces], axis=-1)[:, covariance.SCALES].sum(axis=1) / 2
        pulls = np.concatenate([pulls, (2 * self.scatter * self.weights)[..., None]], axis=-1)
        curvature = np.zeros((len(pulls), noise.COLUMNS, noise.COLUMNS))
        first = noise.SCATTER + 1
        curvature[:, :first, :first] = pulls.swapaxes(1, 2) @ (self.inverse @ pulls) / 2
        curvature[:, first:, first:] = scores[..., 1:].swapaxes(1, 2) @ scores[..., 1:]
        return Slopes(np.hstack([(found - traces) / 2, scores.sum(axis=1)]), curvature, variation)


def first_sites(settings: Array, readings: Readings) -> Sites:
    """Make the sites to start from: dropouts as plain noise, a limit as a reading below it."""
    mixture = Mixture.of(settings)
    value_db = readings.value_db + mixture.mean_loss_db - 3 * readings.below
    return Sites(value_db, readings.variance + mixture.total_variance + 25 * readings.below)


def infer(
    settings: Array, places: Places, readings: Readings, sweeps: int, sites: Sites | None = None
) -> Posterior:
    """Run `sweeps` rounds of expectation propagation under each row of settings.

    It starts from `sites`, or else from `first_sites`.
    """
    pairs, mixture = Pairs(settings, places, places), Mixture.of(settings)
    prior, scatter = pairs.total(), mixture.variance[..., 0]
    sites = sites or first_sites(settings, readings)
    diagonal = np.arange(prior.shape[-1])
    prior_variance = prior[:, diagonal, diagonal] + covariance.rounding(settings, places)
    for sweep in range(sweeps + 1):
        prior[:, diagonal, diagonal] = prior_variance + sites.variance
        inverse = np.linalg.inv(prior)
        weights = (inverse @ sites.value_db[..., None])[..., 0]
        precision = inverse[:, diagonal, diagonal]
        mean = sites.value_db - weights / precision
        variance = np.maximum(1 / precision - sites.variance, _MIN_VARIANCE)
        found = update(mixture, readings, mean, variance)
        posterior = Posterior(pairs, scatter, sites, inverse, weights, mean, variance, found)
        if sweep < sweeps:
            sites = next_sites(posterior)
    return posterior


def next_sites(posterior: Posterior) -> Sites:
    """Update every site by one damped step of expectation propagation."""
    old, new = posterior.sites, posterior.update
    outer = 1 / posterior.left_out_variance
    precision = 1 / np.maximum(new.variance, _MIN_VARIANCE / 2) - outer
    precision = np.maximum(precision, 1 / _MAX_VARIANCE)
    pull = new.mean * (precision + outer) - posterior.left_out_mean * outer
    precision = _DAMPING * precision + (1 - _DAMPING) / old.variance
    pull = _DAMPING * pull + (1 - _DAMPING) * old.value_db / old.variance
    return Sites(pull / precision, 1 / precision)
