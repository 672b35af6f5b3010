"""Finds the point from which shadows fan out, where no transmitter is given.

An obstacle near a transmitter casts a shadow that depends on the direction from it alone, and so
can be followed from one pass to the next however far apart they lie. The search compares a plain
exponential field with one that also has a pattern over the direction from each candidate.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto.covariance import DIRECTION, Places
from radiosurvey.estimation.estimators.auto.many import Tiled
from radiosurvey.estimation.estimators.auto.tree import Tree

# Lengths are in the extent of the readings, and positions are complex numbers.
_GROUPS = 160
_MAX_READINGS = 20_000  # A focus doubles the work of a fit, and tells little among dense passes.
_LENGTHS, _NUGGETS, _LEVEL = (0.1, 0.3, 1.0), (0.003, 0.02, 0.1, 0.5), 100.0
_HARMONICS = np.arange(1, 13, dtype=np.float32)[:, None]
_SIZES = (1 + (_HARMONICS / 4) ** 2) ** -1
_RATIOS = np.array([0.2, 0.45, 1.0, 2.0])[:, None, None]  # Of the pattern to the rest of the field.
_SIDE, _REACH, _REFINED, _ROUNDS = 15, 1.3, 12, 2
_DEPTH = 0.15  # How far below the readings the focus is put. One layer cannot show it.
# A few passes along the rays fit several foci, and a wrong one costs more than the right one gains.
_LEAST_LOG_ODDS, _RIVAL_RAD = 12.0, np.radians(20)


def find_focus(xy: Array, value_db: Array) -> Array | None:
    """Return the focus (x, y, z) of readings at positions (N, 2), with z counted from theirs.

    It is None unless the focus is far likelier than none, and than any whose rays run otherwise.
    """
    if not _GROUPS < len(xy) <= _MAX_READINGS:
        return None
    centre, extent_m = (xy.min(axis=0) + xy.max(axis=0)) / 2, max(np.ptp(xy, axis=0).max(), 0.1)
    groups = Tree(xy).tiles(max(1, round(1.4 * len(xy) / _GROUPS)))
    points = (np.array([xy[group].mean(axis=0) for group in groups]) - centre) / extent_m
    field = _PlainField(points, np.array([value_db[group].mean() for group in groups]))

    step = 2 * _REACH / (_SIDE - 1)
    foci = _square(_SIDE) * step
    odds = field.log_odds(foci)
    if odds.max() < _LEAST_LOG_ODDS:
        return None
    for _ in range(_ROUNDS):
        step /= 3
        closer = (foci[np.argsort(odds)[-_REFINED:], None] + step * _square(3)).ravel()
        foci, odds = np.append(foci, closer), np.append(odds, field.log_odds(closer))
    rays, best = field.points - foci[:, None], odds.argmax()
    turned_rad = np.sqrt(np.mean(np.angle((rays * rays[best].conj()) ** 2) ** 2, axis=1)) / 2
    if odds[best] - odds[turned_rad > _RIVAL_RAD].max(initial=0) < _LEAST_LOG_ODDS:
        return None
    from_centre = extent_m * np.array([foci[best].real, foci[best].imag, -_DEPTH])
    focus: Array = np.append(centre, 0) + from_centre
    return focus


class Hedged:
    """Two fits that count alike: one with the pattern around a focus, and one without it.

    A focus that was found may be false, or hold in a part of the area only. Half of its gain is
    given up for that, and the uncertainty widens where the two fits disagree.
    """

    def __init__(self, fit: Callable[[Places], Tiled], places: Places) -> None:
        plain = Places(
            {name: along for name, along in places.axes.items() if name not in DIRECTION}
        )
        self._fits = focused, _ = fit(places), fit(plain)
        self.settings = np.vstack([each.settings for each in self._fits])
        self.shares, self.field_db, self.sites = np.full(2, 0.5), focused.field_db, focused.sites

    def predict(self, places: Places, with_variance: bool) -> tuple[Array, Array]:
        """Return the field's mean (dB) and variance (dB²), each (2, len(places))."""
        mean, variance = np.hstack([each.predict(places, with_variance) for each in self._fits])
        return mean, variance

    def roughness(self, places: Places) -> Array:
        """Return the field's variance at some places, relative to that of the settings."""
        ratio: Array = np.mean([each.roughness(places) for each in self._fits], axis=0)
        return ratio

    def loss_db(self, places: Places) -> Array:
        """Return how far dropouts lower a reading on average, in each fit."""
        return np.vstack(np.broadcast_arrays(*(each.loss_db(places) for each in self._fits)))


class _PlainField:
    """The likeliest exponential field, of any amplitude, for some levels at points (n, 2)."""

    def __init__(self, points: Array, level_db: Array) -> None:
        self.points, apart, fits = points @ [1, 1j], cdist(points, points), []
        for length, nugget in product(_LENGTHS, _NUGGETS):
            matrix = np.exp(-apart / length) * length / 0.3 + _LEVEL + nugget * np.eye(len(points))
            factor = linalg.cholesky(matrix, lower=True, check_finite=False)
            white = linalg.solve_triangular(factor, level_db - level_db.mean(), lower=True)
            size = np.linalg.norm(white) + 1e-9
            fits.append(
                (len(white) * np.log(size) + np.log(factor.diagonal()).sum(), factor, white / size)
            )
        _, factor, self._white = min(fits, key=lambda fit: fit[0])
        self._whiten = linalg.inv(factor).T.astype(np.float32)

    def log_odds(self, foci: Array) -> Array:
        """How much likelier the levels become with a pattern around each focus."""
        rays = self.points - foci[:, None]
        angle = np.angle(rays * rays.mean(axis=1, keepdims=True).conj())
        # From afar, all readings lie in a narrow sector. The harmonics are fitted into it.
        angle *= np.maximum(1, 4 / (np.ptp(angle, axis=1, keepdims=True) + 1e-9))
        phase = angle.astype(np.float32)[:, None] * _HARMONICS
        waves = np.hstack([_SIZES * np.cos(phase), _SIZES * np.sin(phase)])
        waves = (waves.reshape(-1, len(self.points)) @ self._whiten).reshape(waves.shape)
        waves = waves.astype(float)
        powers, axes = np.linalg.eigh(waves @ waves.swapaxes(1, 2))
        pulls, gains = ((waves @ self._white)[:, None] @ axes)[:, 0], 1 + _RATIOS**2 * powers
        left = np.maximum(1 - ((_RATIOS * pulls) ** 2 / gains).sum(axis=-1), 1e-9)
        logs = -(len(self.points) * np.log(left) + np.log(gains).sum(axis=-1)) / 2
        odds: Array = logsumexp(logs, axis=0, b=1 / len(_RATIOS))
        return odds


def _square(side: int) -> Array:
    """A square of points around 0, one apart."""
    steps = np.arange(side) - (side - 1) / 2
    points: Array = np.add.outer(steps, 1j * steps).ravel()
    return points
