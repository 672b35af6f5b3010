"""Inference from few readings, which cannot pin the settings down: average over likely ones."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import covariance
from radiosurvey.estimation.estimators.auto.covariance import Places
from radiosurvey.estimation.estimators.auto.inference import Sites, infer, next_sites
from radiosurvey.estimation.estimators.auto.noise import Mixture, Readings

MAX_READINGS = 200
_SCREENING_READINGS = 110
_NEGLIGIBLE = 0.002
_BATCH = 500


@dataclass(frozen=True)
class Averaged:
    """A Gaussian process solved under several rows of settings, each with its probability."""

    settings: Array
    shares: Array
    places: Places
    inverse: Array
    weights: Array
    field_db: Array  # At the readings.
    sites: Sites  # Under the likeliest row.

    def predict(self, places: Places, with_variance: bool) -> tuple[Array, Array]:
        """Return the field's mean (dB) and variance (dB²), each (rows of settings, places)."""
        mean = np.empty((len(self.settings), len(places)))
        variance = covariance.variance(self.settings, places)
        for first in range(0, len(places), _BATCH):
            part = slice(first, first + _BATCH)
            cross = covariance.covariance(self.settings, self.places, places[part])
            mean[:, part] = (self.weights[:, None] @ cross)[:, 0]
            if with_variance:
                variance[:, part] -= (self.inverse @ cross * cross).sum(axis=1)
        return mean, variance

    def roughness(self, places: Places) -> Array:
        """Return 1 for each place: few readings cannot show where the field varies more."""
        return np.ones(len(places))

    def loss_db(self, places: Places) -> Array:
        """Return how far dropouts lower a reading on average, anywhere: (rows of settings, 1)."""
        return Mixture.of(self.settings).mean_loss_db


def average(settings: Array, log_shares: Array, places: Places, readings: Readings) -> Averaged:
    """Solve the Gaussian process under the likeliest rows of settings, and weigh them.

    `log_shares` holds their prior log probabilities. Unlikely rows are dropped early, on a part of
    the readings if there are many.
    """
    screened = len(places) > _SCREENING_READINGS
    some = np.random.default_rng(0).permutation(len(places))[:_SCREENING_READINGS]
    some = some if screened else np.arange(len(places))
    rough = infer(settings, places[some], readings[some], sweeps=3)
    shares = softmax(log_shares + rough.log_evidence())
    kept = np.argsort(-shares)[: min(np.sum(shares > _NEGLIGIBLE), 4 if screened else len(shares))]
    sites = None if screened else next_sites(rough)[kept]
    posterior = infer(settings[kept], places, readings, 6 if screened else 3, sites)
    shares = softmax(log_shares[kept] + posterior.log_evidence())
    field_db = shares @ posterior.update.mean
    return Averaged(
        settings[kept],
        shares,
        places,
        posterior.inverse,
        posterior.weights,
        field_db,
        posterior.sites[int(shares.argmax())],
    )
