"""The prior of the readings: a trend, and a sum of correlated terms.

The field has three scales in space, each stretched as it likes, and a pattern over the direction
from a transmitter. Two more terms belong to the instrument, and follow its track. A term applies
between two sets of places only if both have its axes, so the points of a map have no such noise.

Settings are rows of an array, so that many models, or many blocks of data, are handled at once.
"""

from dataclasses import dataclass

import numpy as np

from radiosurvey.acquisition.core.arrays import Array

# The terms, and the axis that each needs.
SCALES, PATTERN, DRIFT, PASS = slice(0, 3), 3, 4, 5
_NEEDS = ("x", "x", "x", "elevation", "step", "leg")
_IS_SMOOTH = (False, True, True, True, True, False)  # Matern 3/2, or else exponential.
TERMS = len(_NEEDS)
DIRECTION = ("east", "north", "elevation")  # The axes of the pattern.
# A term's squared distance is a weighted sum of the products of differences along these axes.
_PRODUCTS = (
    ("x", "x"),
    ("y", "y"),
    ("x", "y"),
    *((axis, axis) for axis in ("z", "elevation", "east", "north", "step", "leg")),
)

# The columns of a row of settings. All but the stretches and shears are logarithms.
AMPLITUDE, LENGTH = slice(0, TERMS), slice(TERMS, 2 * TERMS)
STRETCH, SHEAR, VERTICAL = (slice(2 * TERMS + 3 * n, 2 * TERMS + 3 * n + 3) for n in range(3))
AROUND = VERTICAL.stop  # The pattern's length in azimuth. Its LENGTH is in elevation.
SOFTNESS = AROUND + 1  # The share of its length below which the first scale is smooth.
SLOPE = SOFTNESS + 1
COLUMNS = SLOPE + 1

NEVER = -1e12  # The logarithm that switches a term, or a kind of dropout, off.

_LEVEL_DB, _FLIGHT_DB = 50.0, 10.0
_PATH_LOSS_SPREAD = 0.6  # Of the path-loss exponent, relative to free space.
_FARTHEST = 25.0  # In lengths. Beyond, correlations would become denormal numbers, which are slow.
_ROUNDING = 1e-5  # The terms are computed in single precision. This share of noise covers that.


@dataclass(frozen=True)
class Places:
    """Positions along named axes. Arrays are (..., n).

    `x` and `y` are in metres, centred on the data, and so is `z` unless all lies in a plane. A
    transmitter adds `free_space`, the level in dB that distance alone would give, and the direction
    from it: `elevation` in radians, `east` and `north`. Readings may have their `step` along the
    track, their `leg` of it, and their `flight`.
    """

    axes: dict[str, Array]
    kept: Array | None = None  # (..., n, TERMS): the share of each term that a pooled reading keeps

    def __getitem__(self, index: Array | slice) -> "Places":
        kept = None if self.kept is None else self.kept[index]
        return Places({name: along[index] for name, along in self.axes.items()}, kept)

    def __len__(self) -> int:
        return len(self.axes["x"])

    @property
    def xyz(self) -> Array:
        """The positions in metres, (..., n, 3), or (..., n, 2) in a plane."""
        return np.stack([self.axes[name] for name in "xyz" if name in self.axes], axis=-1)

    @property
    def free_space_db(self) -> Array | float:
        """The level that distance alone would give, or 0 without a transmitter."""
        return self.axes.get("free_space", 0.0)

    @property
    def terms(self) -> list[int]:
        """The terms that apply here."""
        return [term for term, axis in enumerate(_NEEDS) if axis in self.axes]


class Pairs:
    """The covariance between two sets of places under each row of settings, and its derivatives.

    The places may have a row for each row of settings.
    """

    def __init__(self, settings: Array, first: Places, second: Places) -> None:
        self._settings, self._first, self._second = settings, first, second
        self._terms = [
            term for term in first.terms if term in second.terms and settings[0, term] > NEVER
        ]
        steps = {}
        for axis in first.axes.keys() & second.axes.keys() & {axis for axis, _ in _PRODUCTS}:
            origin = first.axes[axis][..., :1]  # Near both, so that single precision is enough.
            a, b = ((places.axes[axis] - origin).astype(np.float32) for places in (first, second))
            steps[axis] = a[..., :, None] - b[..., None, :]
        self._used, self._products = _products(steps)
        shape = (len(settings), -1, *steps["x"].shape[-2:])
        weights = _metric(settings)[:, self._terms][..., self._used].astype(np.float32)
        squares = weights @ self._products.reshape(*self._products.shape[:-2], -1)
        self._softness = np.exp(settings[:, SOFTNESS, None]).astype(np.float32)
        squares[:, 0] += self._softness**2
        np.clip(squares, 1e-12, _FARTHEST**2, out=squares)
        self._distance = np.sqrt(squares, out=squares).reshape(shape)
        logs = 2 * settings[:, self._terms, None, None].astype(np.float32)
        logs[:, 0, 0] += self._softness
        self._decay = logs - self._distance
        np.exp(self._decay, out=self._decay)

    def correlated(self) -> Array:
        """Return the sum of the terms in dB², (rows of settings, len(first), len(second))."""
        total = np.zeros(self._decay[:, 0].shape, np.float32)
        for n, term in enumerate(self._terms):
            part = self._term(n)
            if self._first.kept is not None:
                part = part * self._first.kept[..., :, None, term]
            if self._second.kept is not None:
                part = part * self._second.kept[..., None, :, term]
            total += part
        return total

    def total(self) -> Array:
        """Return the covariance of the terms and the trend together."""
        first, second = self._first, self._second
        a, b = (
            _trend(self._settings, places, first.axes.keys() & second.axes.keys())
            for places in (first, second)
        )
        total: Array = a @ b.swapaxes(-1, -2)
        total += self.correlated()
        if "flight" in first.axes and "flight" in second.axes:
            flights = first.axes["flight"][..., :, None], second.axes["flight"][..., None, :]
            total += _FLIGHT_DB**2 * np.equal(*flights)
        return total

    def derivatives(self, weights: Array, inverse: Array) -> tuple[Array, Array]:
        """Differentiate the covariance of places with themselves by each setting.

        Return the derivatives' products with `weights` (rows, n), as (rows, n, COLUMNS), and the
        traces of their products with `inverse` (rows, n, n), as (rows, COLUMNS).
        """
        rows, count = weights.shape
        pulls, traces = np.zeros((rows, count, COLUMNS)), np.zeros((rows, COLUMNS))
        weights32, inverse32 = weights.astype(np.float32), inverse.astype(np.float32)
        falls = self._decay.copy()  # Minus twice each term's derivative by its squared distance.
        for n, term in enumerate(self._terms):
            part = self._term(n)
            pulls[..., term] = 2 * (part @ weights32[..., None])[..., 0]
            traces[:, term] = 2 * np.einsum("bij,bij->b", part, inverse32)
            if not _IS_SMOOTH[term]:
                falls[:, n] /= self._distance[:, n]
        softness = self._softness[..., None]
        part = softness * (self._decay[:, 0] - softness * falls[:, 0])
        pulls[..., SOFTNESS] = (part @ weights32[..., None])[..., 0]
        traces[:, SOFTNESS] = np.einsum("bij,bij->b", part, inverse32)
        products = np.broadcast_to(self._products, (rows, len(self._used), count, count))
        slopes = -0.5 * _metric_slopes(self._settings)[:, self._terms][:, :, self._used]
        slopes = slopes.reshape(rows, -1, COLUMNS)
        moments = (falls * weights32[:, None, None]).swapaxes(1, 2) @ products.transpose(0, 2, 3, 1)
        pulls += moments.reshape(rows, count, -1) @ slopes
        falls *= inverse32[:, None]
        flat = (array.reshape(rows, -1, count**2) for array in (falls, products))
        traces += ((next(flat) @ next(flat).swapaxes(1, 2)).reshape(rows, 1, -1) @ slopes)[:, 0]
        ramp = np.exp(self._settings[:, SLOPE, None, None]) * self._first.xyz
        pulls[..., SLOPE] = 2 * (ramp @ (weights[:, None] @ ramp).swapaxes(1, 2))[..., 0]
        traces[:, SLOPE] = 2 * (inverse @ ramp * ramp).sum(axis=(1, 2))
        return pulls, traces

    def _term(self, n: int) -> Array:
        decay: Array = self._decay[:, n]
        return decay * (1 + self._distance[:, n]) if _IS_SMOOTH[self._terms[n]] else decay


def covariance(settings: Array, first: Places, second: Places) -> Array:
    """Compute the prior covariance in dB², (rows of settings, len(first), len(second))."""
    return Pairs(settings, first, second).total()


def variance(settings: Array, places: Places) -> Array:
    """Compute the diagonal of `covariance` at a map's points, (rows of settings, places) in dB²."""
    trend: Array = np.square(_trend(settings, places, set(places.axes))).sum(axis=-1)
    return trend + power(settings, places.terms)[:, None]


def power(settings: Array, terms: list[int]) -> Array:
    """Return the variance of some terms together, (rows of settings,) in dB²."""
    total: Array = np.exp(2 * settings[:, terms]).sum(axis=1)
    return total


def rounding(settings: Array, places: Places) -> Array:
    """Return the variance (rows, 1) that keeps a covariance matrix positive despite rounding."""
    return _ROUNDING * power(settings, places.terms)[:, None]


def squared_distances(row: Array, steps: dict[str, Array]) -> Array:
    """Measure differences (n,) along some axes in the lengths of each term, giving (n, TERMS)."""
    used, products = _products({axis: step[:, None] for axis, step in steps.items()})
    squares: Array = np.abs(products[..., 0].T @ _metric(row[None])[0][:, used].T)
    return squares


def correlations(row: Array, squares: Array) -> Array:
    """Return each term's correlation at its squared distances, (n, TERMS)."""
    distance, softness = np.sqrt(np.minimum(squares, _FARTHEST**2)), np.exp(row[SOFTNESS])
    distance[:, 0] = np.sqrt(distance[:, 0] ** 2 + softness**2) - softness
    correlation: Array = np.exp(-distance) * (1 + distance * np.array(_IS_SMOOTH))
    return correlation


def _products(steps: dict[str, Array]) -> tuple[list[int], Array]:
    """Which products these differences (..., n, m) allow, and those as (..., products, n, m)."""
    used = [n for n, (axis, _) in enumerate(_PRODUCTS) if axis in steps]
    *rows, count, others = steps["x"].shape
    products = np.empty((*rows, len(used), count, others), np.float32)
    for place, n in enumerate(used):
        first, second = _PRODUCTS[n]
        np.multiply(steps[first], steps[second], out=products[..., place, :, :])
    return used, products


def _metric(settings: Array) -> Array:
    """The weight of each product in each term's squared distance, (..., TERMS, products)."""
    metric = np.zeros((*settings.shape[:-1], TERMS, len(_PRODUCTS)))
    unit, stretch, shear = (
        np.exp(-2 * settings[..., LENGTH]),
        settings[..., STRETCH],
        settings[..., SHEAR],
    )
    # The exponential of [[stretch, shear], [shear, -stretch]], twice: no bearing is special.
    size = np.hypot(stretch, shear) + 1e-12
    even, odd = unit[..., :3] * np.cosh(2 * size), unit[..., :3] * np.sinh(2 * size) / size
    metric[..., :3, 0], metric[..., :3, 1] = even + odd * stretch, even - odd * stretch
    metric[..., :3, 2] = 2 * odd * shear
    metric[..., :3, 3] = unit[..., :3] * np.exp(2 * settings[..., VERTICAL])
    metric[..., PATTERN, 4] = unit[..., PATTERN]
    metric[..., PATTERN, 5:7] = np.exp(-2 * settings[..., AROUND, None])
    metric[..., DRIFT:, 7] = unit[..., DRIFT:]
    metric[..., PASS, 8] = _FARTHEST**2
    return metric


def _metric_slopes(settings: Array) -> Array:
    """The metric's derivatives by the settings, (rows, TERMS, products, COLUMNS)."""
    own, step = settings[:, None, :COLUMNS], 1e-6
    slopes: Array = (_metric(own + step * np.eye(COLUMNS)) - _metric(own)) / step
    return np.moveaxis(slopes, 1, -1)


def _trend(settings: Array, places: Places, axes: set[str]) -> Array:
    """The trend's features along some axes, times their prior deviations: (rows, n, features)."""
    slope = np.exp(settings[:, SLOPE, None])
    columns = [slope * places.axes[axis] for axis in "xyz" if axis in axes]
    if "free_space" in axes:
        columns.append(_PATH_LOSS_SPREAD * places.axes["free_space"])
    return np.stack(np.broadcast_arrays(_LEVEL_DB, *columns), axis=-1)
