"""Rician fading of unit mean power, as it shows in levels in dB."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.special import i0e

from radiosurvey.acquisition.core.arrays import Array

_DB = 10 / math.log(10)
MAX_K = 1e4  # Beyond it, fading is under 0.06 dB.
K_FACTORS = np.concatenate([[0], np.geomspace(0.1, MAX_K, 51)])


@dataclass(frozen=True)
class Fades:
    """A distribution of levels, as the probabilities of evenly spaced values in dB."""

    level_db: Array
    probability: Array

    @classmethod
    def rician(cls, k_factor: float) -> Self:
        """Make that of a K-factor, as a ratio of powers. 0 is Rayleigh fading."""
        scale_db = _DB * math.sqrt(1 + 2 * k_factor) / (1 + k_factor)
        level_db = scale_db * np.linspace(-14, 6, 401)
        power = (1 + k_factor) * 10 ** (level_db / 10)
        density = power * np.exp(-((np.sqrt(power) - math.sqrt(k_factor)) ** 2))
        density *= i0e(2 * np.sqrt(k_factor * power))
        return cls(level_db, density / density.sum())

    @classmethod
    def of_deviation(cls, deviation_db: float) -> Self:
        """Make one of mean 0 dB and this deviation, with the nearest Rician shape."""
        shape = cls.rician(float(np.interp(-deviation_db, -_deviations_db(), K_FACTORS)))
        scale = max(deviation_db, 1e-6) / shape.deviation_db
        return cls((shape.level_db - shape.mean_db) * scale, shape.probability)

    @property
    def mean_db(self) -> float:
        """The mean of the levels, which lies below the level of the mean power."""
        return float(self.probability @ self.level_db)

    @property
    def deviation_db(self) -> float:
        """The standard deviation of the levels."""
        return math.sqrt(self.probability @ (self.level_db - self.mean_db) ** 2)

    def share_below(self, level_db: Array) -> Array:
        """Return the cumulative distribution at some levels."""
        return np.asarray(np.interp(level_db, self.level_db, self._cumulative))

    def quantile_db(self, share: Array) -> Array:
        """Return the levels below which some shares lie."""
        return np.asarray(np.interp(share, self._cumulative, self.level_db))

    def mean_below(self, limit_db: Array, order: int = 1) -> Array:
        """Return the mean of a power of the levels that lie below each of some limits."""
        weight = self.probability + 1e-300
        moments = np.cumsum(weight * self.level_db**order) / np.cumsum(weight)
        edges_db = self.level_db + (self.level_db[1] - self.level_db[0]) / 2
        inside = np.interp(limit_db, edges_db, moments)
        return np.where(limit_db < edges_db[0], limit_db**order, inside)

    @property
    def _cumulative(self) -> Array:
        return np.asarray(np.cumsum(self.probability) - self.probability / 2)


def contrast(difference_db: Array) -> Array:
    """Return ((P1 - P2) / (P1 + P2)) squared, for two powers that differ by some decibels.

    It does not depend on their local mean, and no single deep fade or glitch can dominate it.
    """
    return np.asarray(np.tanh(difference_db / (2 * _DB)) ** 2)


def expected_contrast(variance_db2: float) -> Array:
    """Return the mean `contrast` of two independent fades, for each of `K_FACTORS`.

    Shadowing and noise add a normal term of `variance_db2` to their difference.
    """
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    difference_db, probability = _differences()
    blurred = contrast(difference_db[..., None] + math.sqrt(variance_db2) * nodes)
    return np.asarray(np.sum(probability * (blurred @ weights), axis=1) / weights.sum())


def mean_level_db(k_factor: Array) -> Array:
    """Return the mean level under each of some K-factors: -2.51 dB for 0, rising to 0 dB."""
    return np.asarray(np.interp(k_factor, K_FACTORS, [fades.mean_db for fades in _family()]))


@cache
def _family() -> list[Fades]:
    return [Fades.rician(k_factor) for k_factor in K_FACTORS]


@cache
def _deviations_db() -> Array:
    return np.array([fades.deviation_db for fades in _family()])


@cache
def _differences() -> tuple[Array, Array]:
    """The values and probabilities of the size of a difference of two fades, for each K-factor."""
    sizes_db = np.array([fades.level_db - fades.level_db[0] for fades in _family()])
    both = np.array([np.correlate(f.probability, f.probability, "full") for f in _family()])
    probability = 2 * both[:, sizes_db.shape[1] - 1 :]
    probability[:, 0] /= 2
    return sizes_db, probability
