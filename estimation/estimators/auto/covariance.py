"""The field's prior: a trend, and correlation at three scales, each stretched as it likes.

Settings are rows of an array, so that many models, or many blocks of data, are handled at once.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from radiosurvey.acquisition.core.arrays import Array

# The columns of a row of settings. Amplitudes and lengths are logarithms.
SCALES = 3  # The first is rough (exponential), and the others are smooth (Matern 3/2).
AMPLITUDE, LENGTH, STRETCH, SHEAR = (slice(n * SCALES, (n + 1) * SCALES) for n in range(4))
SLOPE = 4 * SCALES
COLUMNS = SLOPE + 1
_LEVEL_VARIANCE = 50.0**2
PATH_LOSS_SPREAD = 0.6  # Of the path-loss exponent, relative to free space.


@dataclass(frozen=True)
class Places:
    """Positions, centred on the data, with their free-space levels. Arrays are (..., n)."""

    x_m: Array
    y_m: Array
    free_space_db: Array  # The level that distance from a known transmitter alone would give.
    z_m: Array | None = None

    def __getitem__(self, index: Array | slice) -> "Places":
        return Places(self.x_m[index], self.y_m[index], self.free_space_db[index], self.z[index])

    @property
    def z(self) -> Array:
        """The heights."""
        return np.zeros(self.x_m.shape) if self.z_m is None else self.z_m

    def __len__(self) -> int:
        return len(self.x_m)

    @property
    def xy(self) -> Array:
        """The positions, (..., n, 2) in metres."""
        return np.stack([self.x_m, self.y_m, self.z], axis=-1)


def covariance(settings: Array, first: Places, second: Places) -> Array:
    """Compute the field's prior covariance in dB², (rows of settings, len(first), len(second)).

    The places may have a row for each row of settings.
    """
    total = _trend(settings, first, second)
    for scale in range(SCALES):
        distance = _distances(*_mapped(settings, scale, first), *_mapped(settings, scale, second))
        part = np.subtract(2 * _column(settings, AMPLITUDE, scale)[..., None], distance)
        np.exp(part, out=part)
        total += part
        if scale:
            total += np.multiply(part, distance, out=part)
    return total


def variance(settings: Array, places: Places) -> Array:
    """Compute the diagonal of `covariance`, (rows of settings, len(places)) in dB²."""
    slope = np.exp(2 * settings[:, SLOPE, None]) * (places.x_m**2 + places.y_m**2 + places.z**2)
    scales = np.exp(2 * settings[:, AMPLITUDE]).sum(axis=1, keepdims=True)
    total: Array = _LEVEL_VARIANCE + slope + scales + (PATH_LOSS_SPREAD * places.free_space_db) ** 2
    return total


def gradient(settings: Array, places: Places, weights: Array) -> Array:
    """Differentiate sum(weights * covariance) by each setting, giving (rows, COLUMNS)."""
    result = np.empty((len(settings), COLUMNS))
    for scale in range(SCALES):
        u, v, w = _mapped(settings, scale, places)
        distance = _distances(u, v, w, u, v, w)
        part = np.subtract(2 * _column(settings, AMPLITUDE, scale)[..., None], distance)
        np.exp(part, out=part)
        part *= weights
        total = part.sum(axis=(1, 2))
        if scale:
            total += np.einsum("bij,bij->b", part, distance)
        else:  # Make it -k'(r) / r, as it is already for a smooth scale.
            part /= np.where(distance > 1e-6, distance, np.inf)
        uu, vv, uv = _moment(part, u, u), _moment(part, v, v), _moment(part, u, v)
        result[:, AMPLITUDE.start + scale] = 2 * total
        result[:, LENGTH.start + scale] = uu + vv + _moment(part, w, w)
        result[:, STRETCH.start + scale] = vv - uu + 2 * settings[:, SHEAR.start + scale] * uv
        result[:, SHEAR.start + scale] = -uv
    xy = places.xy
    result[:, SLOPE] = 2 * np.exp(2 * settings[:, SLOPE]) * (weights @ xy * xy).sum(axis=(1, 2))
    return result


def _mapped(settings: Array, scale: int, places: Places) -> tuple[Array, ...]:
    """Positions in units in which this scale is round and has length 1."""
    length, stretch, shear = (_column(settings, kind, scale) for kind in (LENGTH, STRETCH, SHEAR))
    v = places.y_m * np.exp(-length - stretch)
    return places.x_m * np.exp(stretch - length) + shear * v, v, places.z * np.exp(-length)


def _distances(*axes: Array) -> Array:
    first, second = np.stack(axes[:3], axis=-1), np.stack(axes[3:], axis=-1)
    distances = np.empty((len(first), first.shape[1], second.shape[1]))
    for row, out in enumerate(distances):
        cdist(first[row], second[row], out=out)
    return distances


def _moment(weights: Array, a: Array, b: Array) -> Array:
    """The sum of weights[i, j] (a[i] - a[j]) (b[i] - b[j]), for symmetric weights."""
    sums = weights @ np.stack([np.ones_like(b), b], axis=-1)
    moment: Array = 2 * (a * (b * sums[..., 0] - sums[..., 1])).sum(axis=-1)
    return moment


def _trend(settings: Array, first: Places, second: Places) -> Array:
    slope = np.exp(settings[:, SLOPE, None])

    def features(places: Places) -> Array:
        level, path_loss = np.sqrt(_LEVEL_VARIANCE), PATH_LOSS_SPREAD * places.free_space_db
        columns = np.broadcast_arrays(
            slope * places.x_m, slope * places.y_m, slope * places.z, level, path_loss
        )
        return np.stack(columns, axis=-1)

    trend: Array = features(first) @ features(second).swapaxes(-1, -2)
    return trend


def _column(settings: Array, kind: slice, scale: int) -> Array:
    return settings[:, kind.start + scale, None]
