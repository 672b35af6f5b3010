"""Splits the readings of one height into a trend, local means about it, and fast fading."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.propagation.censoring import censored_means
from radiosurvey.estimation.propagation.field import Field, Tile, fit_field
from radiosurvey.estimation.propagation.patches import (
    Patches,
    joined_within,
    means_by,
    patch_numbers,
    side_for,
    tiles,
)
from radiosurvey.estimation.propagation.readings import Readings
from radiosurvey.estimation.propagation.rice import Fades

_PATCHES, _TILE, _TILES = 400, 200, 8
_RESOLVED = 2  # Patches resolve a decorrelation distance of this many sides.
_LONGEST_M = 30.0  # Whatever varies more slowly than this is no fast fading.
_EVIDENT = 8.0
_MOSTLY_UNHEARD = 0.9


@dataclass(frozen=True)
class Scale:
    """A field that was fitted to patches of one size."""

    side_m: float
    field: Field
    within_db2: float  # The variance of the readings about their patches' means.

    def scatter_db2(self) -> Array:
        """Draw the readings' variance about the trend: that within the patches, and between."""
        field, patches = self.field, [tile.patches for tile in self.field.tiles]
        share = _shares(np.concatenate([p.count for p in patches]))
        knots_m = np.quantile(field.distance_m, np.linspace(0, 1, 30))
        left = [share @ np.concatenate([p.variance(knot_m) for p in patches]) for knot_m in knots_m]
        rest = field.ratio * (share @ np.concatenate([1 / p.weight for p in patches]))
        between = np.interp(field.distance_m, knots_m, left) + rest
        return np.asarray(self.within_db2 + field.deviation_db**2 * between)

    @property
    def is_correlated(self) -> bool:
        """Whether neighbouring local means are more alike than chance would make them."""
        return self.field.evidence > _EVIDENT


@dataclass(frozen=True)
class Split:
    """N readings, with the field about their trend."""

    readings: Readings
    whole: Scale  # One tile of at most some hundred patches covers all the readings.
    fine: Scale  # The largest patches that resolve the shadowing. It may be `whole`.
    trend_db: Array  # (N,)
    level_db: Array  # (N,): with a draw in the place of each limit.
    base_db: Array  # (N,): the first guess at the trend, which `whole` has had taken off.

    @property
    def patches(self) -> Patches:
        """The patches of `whole`."""
        return self.whole.field.tiles[0].patches

    @property
    def residual_db(self) -> Array:
        """Shadowing, fast fading and noise together: (N,)."""
        return np.asarray(self.level_db - self.trend_db)

    @property
    def weight(self) -> Array:
        """Each patch's share in a fit: that of its readings, but standing still adds nothing."""
        return _shares(self.patches.count)

    def sums_db(self, weights: Array, rng: np.random.Generator) -> Array:
        """Draw the expected values (S, DRAWS) of sums of the patches' levels, weighted (S, P)."""
        base_db = weights @ means_by(self.patches.number, self.base_db)
        return np.asarray(self.whole.field.sums_db(weights, rng) + base_db[:, None])


def split(readings: Readings, least_side_m: float, rng: np.random.Generator) -> Split:
    """Fit trend and shadowing. Fast fading is taken to decorrelate within `least_side_m`."""
    xyz, extent_m = readings.xyz, readings.extent_m
    flight = np.unique(readings.flight, return_inverse=True)[1]
    same_place_m = least_side_m / 3

    def numbers(side_m: float) -> Array:
        return joined_within(xyz, flight, patch_numbers(xyz, flight, side_m), same_place_m)

    least_side_m = max(least_side_m, readings.step_m / 2, extent_m * 1e-5)
    side_m = side_for(xyz, flight, _PATCHES + 2 * flight.max(), least_side_m)
    patches = Patches(xyz, numbers(side_m))
    number, shape = patches.number, _shape_terms(readings)

    def terms_of(number: Array) -> Array:
        offsets = np.eye(flight.max() + 1, dtype=bool)[means_by(number, flight).round().astype(int)]
        return np.column_stack([offsets, means_by(number, shape)])

    terms = terms_of(number)
    root = np.sqrt(_shares(patches.count))

    def trend_db(mean_db: Array) -> Array:
        factors = np.linalg.lstsq(terms * root[:, None], mean_db * root, rcond=1e-7)[0]
        return np.asarray(factors[flight] + shape @ factors[flight.max() + 1 :])

    base_db = trend_db(means_by(number, readings.level_db))
    mean_db, below, fades = censored_means(number, readings.level_db - base_db, readings.below)
    tile = Tile(patches, mean_db, below, orth(terms, 1e-7), is_alone=True)
    field = fit_field([tile], side_m, extent_m, rng)
    fine = whole = Scale(side_m, field, _within_db2(fades, number))
    fitted_db = base_db + trend_db(whole.field.completed_db.mean(axis=0))
    local_db = base_db + whole.field.completed_db[-1][number]
    level_db = _completed(readings, local_db, fades, rng)
    while finer_m := _finer_side_m(fine, least_side_m):
        number = numbers(finer_m)
        mean_db, below, fades = censored_means(
            number, readings.level_db - fitted_db, readings.below
        )
        if not (some := _tiles_of(xyz, number, mean_db, below, terms_of)):
            break
        fine = Scale(finer_m, fit_field(some, finer_m, extent_m, rng), _within_db2(fades, number))
    return Split(readings, whole, fine, fitted_db, level_db, base_db)


def _shares(count: Array) -> Array:
    capped = np.minimum(count, 2 * np.quantile(count, 0.75))
    return np.asarray(capped / capped.sum())


def _shape_terms(readings: Readings) -> Array:
    """The trend's terms (N, T) beside each flight's offset: log distance, or else a smooth bowl."""
    if readings.distance_m is not None:
        return np.asarray(readings.distance_db - readings.distance_db.mean())[:, None]
    x, y = (readings.xyz - readings.xyz.mean(axis=0))[:, :2].T / readings.extent_m
    return np.column_stack([x, y, x * x, x * y, y * y])


def _finer_side_m(scale: Scale, least_m: float) -> float | None:
    """The side of the patches to try next. None if these will do, or none smaller would help."""
    distance_m = float(np.median(scale.field.distance_m)) if scale.is_correlated else 0.0
    if distance_m >= _RESOLVED * scale.side_m:
        return max(_LONGEST_M, least_m) if scale.side_m > max(_LONGEST_M, 1.5 * least_m) else None
    side_m = max(min(max(distance_m, scale.side_m * 0.8) / 4, _LONGEST_M), least_m)
    return side_m if side_m < scale.side_m / 1.5 else None


def _within_db2(fades: Fades, number: Array) -> float:
    return fades.deviation_db**2 * (1 - (int(number.max()) + 1) / len(number))


def _tiles_of(
    xyz: Array, number: Array, mean_db: Array, below: Array, terms_of: Callable[[Array], Array]
) -> list[Tile]:
    """Tiles of small patches from all over the area, but for those in which little was heard."""
    chosen = [np.sort(own) for own in tiles(means_by(number, xyz), _TILE, _TILES)]
    if not (chosen := [own for own in chosen if below[own].mean() < _MOSTLY_UNHEARD]):
        return []
    trend = orth(terms_of(number)[np.concatenate(chosen)], 1e-7)
    found = []
    for own, terms in zip(chosen, np.split(trend, np.cumsum([*map(len, chosen)])), strict=False):
        inside = np.isin(number, own)
        patches = Patches(xyz[inside], np.searchsorted(own, number[inside]))
        found.append(Tile(patches, mean_db[own], below[own], terms, is_alone=False))
    return found


def _completed(
    readings: Readings, local_db: Array, fades: Fades, rng: np.random.Generator
) -> Array:
    """The levels, with each limit replaced by a fade about its local mean that lies below it."""
    level_db, below = readings.level_db.copy(), readings.below
    share = fades.share_below(level_db[below] - local_db[below]) * rng.random(below.sum())
    level_db[below] = np.minimum(local_db[below] + fades.quantile_db(share), level_db[below])
    return level_db
