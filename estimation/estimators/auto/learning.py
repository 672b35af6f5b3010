"""Fits the settings to many readings, from small blocks of them at every scale."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import covariance, noise, prior
from radiosurvey.estimation.estimators.auto.covariance import Places
from radiosurvey.estimation.estimators.auto.inference import infer
from radiosurvey.estimation.estimators.auto.noise import Mixture, Readings

_BLOCKS, _BLOCK_READINGS = 16, 80
_SCREENING_BLOCKS = 4
_STEPS, _RATE = 80, 0.2
_SWEEPS = 3
_COARSER = 0.75
_PRIOR_PRECISION = 0.3
_ANCHOR_LEVEL, _LOCAL_PRECISION, _LOCAL_RATE, _REACH = 4, 3.0, 0.3, 0.7
_MIN_SCATTER_DB = 0.02
_MIN_LOSS_DB = 0.25  # Dropouts that cost less than this on average are taken for the field's own.


class Adam:
    """Gradient ascent with a step of about `rate` in each setting."""

    def __init__(self) -> None:
        self._mean: Array | float = 0.0
        self._square: Array | float = 0.0
        self._steps = 0

    def step(self, gradient: Array, rate: float) -> Array:
        """Return the change in the settings for this gradient, of the same shape."""
        self._steps += 1
        self._mean = 0.7 * self._mean + 0.3 * gradient
        self._square = 0.95 * self._square + 0.05 * gradient**2
        scale = np.sqrt(self._square / (1 - 0.95**self._steps)) + 1e-9
        change: Array = rate * self._mean / (1 - 0.7**self._steps) / scale
        return change


@dataclass(frozen=True)
class Learned:
    """Settings that change smoothly over the area, as a shadow is rougher than open ground."""

    row: Array
    anchors_xy: Array
    departures: Array  # (anchors, columns): from `row`. The noise's are zero.
    reach_m: float

    def weights(self, xy: Array) -> Array:
        """Return each anchor's weight at positions (M, 2) in metres, as (M, anchors)."""
        weights: Array = softmax(-0.5 * (cdist(xy, self.anchors_xy) / self.reach_m) ** 2, axis=1)
        return weights

    def at(self, xy: Array) -> Array:
        """Return the settings at positions (M, 2) in metres, as a row for each."""
        rows: Array = self.row + self.weights(xy) @ self.departures
        return rows


def learn(
    candidates: Array, places: Places, readings: Readings, nodes: list[list[Array]]
) -> Learned:
    """Fit the settings to the readings by gradient ascent, from the likeliest candidate.

    `nodes` holds compact groups of readings as indices, from the largest groups to the smallest.
    """
    rng = np.random.default_rng(0)
    nodes = [level for level in nodes if min(map(len, level)) >= _BLOCK_READINGS]

    def draw(count: int) -> Array:
        # Small blocks are drawn most often, since there are many more that differ.
        odds = _COARSER ** np.arange(len(nodes))[::-1]
        levels = [nodes[n] for n in rng.choice(len(nodes), count, p=odds / odds.sum())]
        groups = (level[rng.integers(len(level))] for level in levels)
        return np.array([rng.choice(group, _BLOCK_READINGS, replace=False) for group in groups])

    evidence = np.sum(
        [
            infer(candidates, places[b], readings[b], _SWEEPS).log_evidence()
            for b in draw(_SCREENING_BLOCKS)
        ],
        axis=0,
    )
    start = _start(candidates[evidence.argmax()], places, readings, nodes[-1])
    allowed = candidates[:, noise.ODDS].max() > noise.NEVER
    if allowed:  # Let the data speak, even if the likeliest candidate has none.
        start[noise.ODDS] = np.maximum(start[noise.ODDS], -4)
    row, adam, local_adam = start.copy(), Adam(), Adam()
    regions = [places[group].xy for group in nodes[max(0, min(_ANCHOR_LEVEL, len(nodes) - 3))]]
    departures = np.zeros((len(regions), len(row)))
    reach_m = _REACH * np.median([np.ptp(xy, axis=0).max() for xy in regions]) + 1e-3
    learned = Learned(row, np.array([xy.mean(axis=0) for xy in regions]), departures, reach_m)
    for step in range(_STEPS):
        if step == _STEPS // 2 and Mixture.of(row[None]).mean_loss_db < _MIN_LOSS_DB:
            row[noise.ODDS] = start[noise.ODDS] = noise.NEVER
        blocks = draw(_BLOCKS)
        weights = learned.weights(places[blocks.ravel()].xy).reshape(*blocks.shape, -1).mean(axis=1)
        settings = row + weights @ departures
        sweeps = 0 if is_gaussian(row, readings) else _SWEEPS
        posterior = infer(settings, places[blocks], readings[blocks], sweeps)
        gradients = posterior.gradient(settings, places[blocks]) / _BLOCKS
        share, rate = _BLOCK_READINGS / len(places), _RATE * min(1.0, 1.7 * (1 - step / _STEPS))
        change = adam.step(gradients.sum(axis=0) - _PRIOR_PRECISION * share * (row - start), rate)
        if step >= _STEPS // 5:
            local = weights.T @ gradients - _LOCAL_PRECISION * share * departures
            departures[:, : covariance.SLOPE] += local_adam.step(
                local[:, : covariance.SLOPE], _LOCAL_RATE * rate
            )
        row += np.where(row > noise.NEVER, change, 0)
        row[noise.SCATTER] = max(row[noise.SCATTER], np.log(_MIN_SCATTER_DB))
    return learned


def is_gaussian(row: Array, readings: Readings) -> bool:
    """Say whether the noise is plain Gaussian: no dropouts in the settings, and no limits."""
    return bool(row[noise.ODDS].max() <= noise.NEVER and not readings.any_below)


def _start(likeliest: Array, places: Places, readings: Readings, smallest: list[Array]) -> Array:
    """The candidate's noise, and three scales that span the data, so that none is left idle."""
    extent_m = max(np.ptp(places.xy, axis=0).max(), 0.1)
    block_m = np.median([np.ptp(places[group].xy, axis=0).max() for group in smallest[:200]])
    block_m = max(block_m, extent_m / 1e4)
    row, spread_db = likeliest.copy(), max(readings.value_db.std(), 0.05)
    row[covariance.LENGTH] = np.log([block_m / 4, block_m / 2, np.sqrt(block_m * extent_m) / 2])
    row[covariance.AMPLITUDE] = np.log(spread_db * np.array([0.15, 0.25, 0.6]))
    row[covariance.SLOPE] = np.log(prior.likely_slope_db_m(spread_db, extent_m))
    return row
