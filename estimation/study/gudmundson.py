"""Synthetic maps with Gudmundson's shadowing, set as by Teganya and Romero (arXiv 2005.05964)."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.bases import Bases, Shape
from radiosurvey.estimation.estimators.raster import grid_points
from radiosurvey.estimation.study.true_maps import SIDE, SPACING_M, TrueMaps

POINTS = grid_points(np.zeros(2), SIDE, SPACING_M)
_SOURCES, _POWER_DBM, _FLOOR_DBM = 2, (5, 11), (-100, -90)
_GAIN_AT_1_M_DB, _EXPONENT = -35.4, 3
_SHADOWING_DB2, _CORRELATION_AT_1_M = 10.0, 0.95


@dataclass(frozen=True)
class Gudmundson(TrueMaps):
    """A generator of synthetic maps.

    They are of power, or with a `shape` of power spectral density over three channels and noise.
    """

    shape: Shape | None = None
    credit = "Trained on synthetic maps, set as by Teganya and Romero (arXiv 2005.05964)."

    @property
    def name(self) -> str:
        """What a model's card calls these maps."""
        return f"Gudmundson maps{f', {self.shape}' if self.shape else ''}"

    @property
    def observations(self) -> tuple[int, ...]:
        """The counts of observed grid points that a study tries: 5 to 20 % of the grid."""
        return (52, 103, 154, 205)

    @property
    def bases(self) -> Bases | None:
        """The channels' spectral shapes, or None for power maps."""
        return self.shape and Bases(
            shape=self.shape,
            frequencies_hz=tuple(np.linspace(1406e6, 1444e6, 32)),
            centres_hz=(1410e6, 1420e6, 1430e6),
            bandwidth_hz=10e6,
        )

    def draw_many(self, rng: np.random.Generator, count: int) -> Array:
        """Draw true maps in dBm, (count, frequencies, SIDE, SIDE)."""
        sources = count * _SOURCES
        gain_db = path_gain_db(rng.uniform(0, POINTS.max(), (sources, 2)))
        gain = 10 ** ((gain_db + shadowing_db(rng, sources)).astype(np.float32) / 10)
        return received_dbm(gain.reshape(count, _SOURCES, SIDE, SIDE), self.bases, rng)


def received_dbm(gain: Array, bases: Bases | None, rng: np.random.Generator) -> Array:
    """Draw what each source sends in each channel, and any noise floor, and return their sum.

    `gain` is (maps, sources, x, y), as a ratio. The result is (maps, frequencies, x, y).
    """
    (count, sources, *shape), (least_mw, most_mw) = gain.shape, 10 ** (np.array(_POWER_DBM) / 10)
    channels = len(bases.centres_hz) if bases else 1
    sent_mw = rng.uniform(least_mw, most_mw, (count, channels, sources)).astype(np.float32)
    power_mw = sent_mw @ gain.reshape(count, sources, -1)
    if bases:
        floor_mw = 10 ** (rng.uniform(*_FLOOR_DBM, (count, 1, 1)).astype(np.float32) / 10)
        shapes = bases.matrix().T.astype(np.float32)
        power_mw = shapes[:, :-1] @ power_mw + shapes[:, -1:] * floor_mw
    level_dbm: Array = 10 * np.log10(power_mw).reshape(count, -1, *shape)
    return level_dbm


def path_gain_db(sources_xy: Array) -> Array:
    """Compute the gain without shadowing from each source to POINTS, (sources, len(POINTS))."""
    distance_m = cdist(sources_xy, POINTS)
    gain_db: Array = _GAIN_AT_1_M_DB - 10 * _EXPONENT * np.log10(distance_m + SPACING_M)
    return gain_db


def shadowing_db(rng: np.random.Generator, count: int) -> Array:
    """Draw `count` fields of correlated shadowing, (count, len(POINTS)) in dB."""
    fields: Array = rng.standard_normal((count, len(POINTS)), np.float32) @ _shadowing_factor()
    return fields


def random_buildings(rng: np.random.Generator) -> Array:
    """Draw a mask (SIDE, SIDE) of up to four buildings, where nothing is measured or scored."""
    inside = np.zeros((SIDE, SIDE), bool)
    for _ in range(rng.integers(5)):
        (x, y), (width, depth) = rng.integers(SIDE - 2, size=2), rng.integers(2, 9, size=2)
        inside[x : x + width, y : y + depth] = True
    return inside


@cache
def _shadowing_factor() -> Array:
    covariance = _SHADOWING_DB2 * _CORRELATION_AT_1_M ** cdist(POINTS, POINTS)
    return np.linalg.cholesky(covariance).T.astype(np.float32)
