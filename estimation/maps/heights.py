"""Finds how a track lies in height: in layers, on a surface, through a volume, or up a column.

Rows count by the ground that they cover, so a long wait before take-off is but one place.
"""

from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array

# "surface": each place has one height, as on a slope or a drive. "column": a vertical profile.
Shape = Literal["layers", "surface", "volume", "column"]

THIN_M = 1.5  # Heights no farther apart than this are one.
_HALF_DEPTHS_M = (0.5, 1.0, 2.0, 4.0)
_LEAST_SHARE, _LEVEL_SHARE, _BESIDE = 0.03, 0.8, 0.15
_CROSSING = 0.05  # A visit to a height that covers less than this share of the area's length.
_PLACES_A_SIDE, _MOST_ROWS = 64, 50_000
_SLENDER = 0.1  # A column's radius, over its height.
_CLIMBS = 0.02  # The share of the ground that take-offs and landings may have.
_STEEP = 0.3  # No road has this slope.
_GNSS_M = 10.0  # No receiver's heights at one place scatter by this much.
_MATTERS_DB = 1.5


class Heights(NamedTuple):
    """How some rows lie in height."""

    shape: Shape
    number: Array  # Each row's layer from 0, lowest first, or else 0. Climbs and the like have -1.


def sort_heights(xyz: Array, level_db: Array | None = None) -> Heights:
    """Find the layers of positions (N, 3), or else the shape that their heights have.

    A layer is thin, with much ground covered in it and little just above and below. Where heights
    differ at one place, the levels (N,) tell real ones from the wander of a GNSS receiver. A level
    may be NaN.
    """
    whole = np.zeros(len(xyz), int)
    low_m, high_m = np.percentile(xyz[:, 2], [2.5, 97.5])
    if np.ptp(xyz[:, 2]) <= THIN_M:
        return Heights("layers", whole)
    radius_m = np.percentile(np.hypot(*(xyz[:, :2] - np.median(xyz[:, :2], axis=0)).T), 95)
    if high_m - low_m > THIN_M and radius_m < _SLENDER * (high_m - low_m):
        return Heights("column", whole)
    level_db = np.full(len(xyz), np.nan) if level_db is None else level_db
    extent_m = max(float(np.ptp(xyz[:, :2], axis=0).max()), 1e-3)
    place = _squares(xyz, extent_m / _PLACES_A_SIDE)
    weight = 1 / np.bincount(place)[place] / (place.max() + 1)

    def matter(rows: Array) -> bool:
        some = np.flatnonzero(rows)[:: len(rows) // _MOST_ROWS + 1]
        return _heights_matter(xyz[some], level_db[some], weight[some], extent_m)

    number = _layer_numbers(xyz, weight)
    if number is not None and _are_flown(xyz, number, place, weight, extent_m):
        if not any(matter(number == each) for each in range(number.max() + 1)):
            return Heights("layers", number)
        return Heights("volume", whole)
    climbs = _off_the_surface(xyz, place)
    climbs &= weight[climbs].sum() <= _CLIMBS
    return Heights("volume", whole) if matter(~climbs) else Heights("surface", whole - climbs)


def _squares(xyz: Array, side_m: float) -> Array:
    """Number the squares of the ground that hold positions, and return each position's."""
    steps = ((xyz[:, :2] - xyz[:, :2].min(axis=0)) / (1.001 * side_m)).astype(int)
    square = steps[:, 0] * (steps[:, 1].max() + 1) + steps[:, 1]
    numbers: Array = (np.cumsum(np.bincount(square) > 0) - 1)[square]
    return numbers


def _layer_numbers(xyz: Array, weight: Array) -> Array | None:
    """Each row's layer, or -1. None if layers hold too little of the ground."""
    order = np.argsort(z_m := xyz[:, 2])
    layers = _layers(z_m[order], weight[order])
    if not len(layers):
        return None
    heights_m, reach_m = layers[:, 0], 2 * layers[:, 1]
    nearest = np.searchsorted((heights_m[1:] + heights_m[:-1]) / 2, z_m)
    beyond_m = np.abs(z_m - heights_m[nearest]) - reach_m[nearest]
    starts = np.flatnonzero(np.diff(np.where(beyond_m <= 0, nearest, -1), prepend=-2))
    lengths = np.diff(starts, append=len(z_m))
    # A gust takes a vehicle a little way out of its layer, and back.
    returns = nearest[np.maximum(starts - 1, 0)] == nearest.take(starts + lengths, mode="clip")
    is_gust = np.repeat(returns & (np.maximum.reduceat(beyond_m, starts) <= THIN_M), lengths)
    number = _without_crossings(np.where((beyond_m <= 0) | is_gust, nearest, -1), xyz)
    if number.max() < 0:
        return None
    renumbered: Array = np.cumsum(np.bincount(np.r_[0, number + 1]) > 0)[number + 1] - 2
    return renumbered


def _layers(z_m: Array, share: Array) -> Array:
    """Each layer's height and half depth (K, 2) among sorted heights, lowest first."""
    below = np.concatenate([[0], np.cumsum(share)])

    def within(centre_m: Array, reach_m: Array | float) -> Array:
        top = np.searchsorted(z_m, centre_m + reach_m, side="right")
        return np.asarray(below[top] - below[np.searchsorted(z_m, centre_m - reach_m)])

    tried_m = z_m[np.searchsorted(below[1:], np.linspace(0.001, 0.999, 500))]
    found: list[tuple[float, float]] = []
    for half_m in _HALF_DEPTHS_M:
        inside, beside = within(tried_m, half_m), within(tried_m, 2 * half_m)
        is_layer = (inside >= _LEAST_SHARE) & (beside <= (1 + _BESIDE) * inside)
        while True:
            for height_m, own_m in found:
                is_layer &= np.abs(tried_m - height_m) > half_m + own_m
            if not is_layer.any():
                break
            near = np.abs(tried_m - tried_m[np.argmax(inside * is_layer)]) <= half_m
            found.append((float(np.median(tried_m[near])), half_m))
    layers = np.reshape(sorted(found), (-1, 2))
    return layers if within(*layers.T).sum() >= _LEVEL_SHARE else layers[:0]


def _without_crossings(number: Array, xyz: Array) -> Array:
    """Take off a height the rows that only climb or sink through it, on the way to another."""
    starts = np.flatnonzero(np.diff(number, prepend=-2))
    lengths = np.diff(starts, append=len(number))
    sizes_m = np.maximum.reduceat(xyz, starts) - np.minimum.reduceat(xyz, starts)
    beside = np.pad(number[starts] < 0, 1)
    is_short = sizes_m[:, :2].max(axis=1) < _CROSSING * np.ptp(xyz[:, :2], axis=0).max()
    rise_m = np.pad(np.diff(xyz[:, 2]), 1)
    goes_through = rise_m[starts] * rise_m[starts + lengths] > 0
    is_crossing = beside[:-2] & beside[2:] & is_short & goes_through
    return np.where(np.repeat(is_crossing, lengths), -1, number)


def _are_flown(xyz: Array, number: Array, place: Array, weight: Array, extent_m: float) -> bool:
    """Whether layers lie over one another or are parted by climbs, unlike a road's level parts."""
    square = _squares(xyz, 2 * extent_m / _PLACES_A_SIDE)
    grounds = [np.bincount(square, number == each) > 0 for each in range(number.max() + 1)]
    for one, other in combinations(grounds, 2):
        if (one & other).sum() >= max(4, one.sum() / 2, other.sum() / 2):
            return True
    if len(grounds) == 1 and weight[number < 0].sum() <= _CLIMBS:
        return True
    if len(grounds) > 3 or min(ground.sum() for ground in grounds) < 20:
        return False
    some = np.unique(place * (len(grounds) + 1) + number, return_index=True)[1]
    is_main = number[some] == np.argmax([ground.sum() for ground in grounds])
    main, rest = xyz[some[is_main]], xyz[some[~is_main]]
    distance_m, nearest = KDTree(main[:, :2]).query(rest[:, :2])
    wander_m = 10 * max(xyz[number == each, 2].std() for each in range(len(grounds)))
    steps_m = np.abs(rest[:, 2] - main[nearest, 2])
    return bool(np.mean(steps_m > np.maximum(_STEEP * distance_m, wander_m)) > 0.5)


def _off_the_surface(xyz: Array, place: Array) -> Array:
    """Mark the rows that lie much higher or lower than the places around them."""
    counts = np.bincount(place)
    middles = xyz[np.lexsort((xyz[:, 2], place))[np.cumsum(counts) - counts // 2 - 1]]
    around = KDTree(middles[:, :2]).query(middles[:, :2], range(1, min(9, len(counts)) + 1))[1]
    low_m, own_m, high_m = np.percentile(middles[around, 2], [25, 50, 75], axis=1)
    away_m = np.abs(xyz[:, 2] - own_m[place])
    usual_m = np.median(np.bincount(place, away_m) / counts)
    off: Array = away_m > np.maximum(3 * (high_m - low_m)[place], max(3.0, 6 * usual_m))
    return off


def _heights_matter(xyz: Array, level_db: Array, weight: Array, extent_m: float) -> bool:
    """Whether heights differ at one place, by more than a GNSS receiver errs or with the level.

    Places are squares of several sizes, in which a common slope is allowed for.
    """
    if len(xyz) < 2 or np.ptp(xyz[:, 2]) <= THIN_M:
        return False
    heard = np.isfinite(level_db)
    columns = np.column_stack([xyz, np.where(heard, level_db, level_db[heard].min(initial=0))])
    for side_m in extent_m / _PLACES_A_SIDE * 2.0 ** np.arange(5):
        square = _squares(xyz, side_m)
        if len(xyz) - square.max() < 20:
            continue
        total = np.bincount(square, weight)
        means = np.column_stack([np.bincount(square, weight * c) / total for c in columns.T])
        local = (columns - means[square]) * np.sqrt(weight / weight.sum())[:, None]
        z_m, local_db = (local[:, 2:] - local[:, :2] @ _slopes(local[:, :2], local[:, 2:])).T
        if (depth_m := np.linalg.norm(z_m)) > max(1.0, _STEEP / 2 * side_m):
            explained_db = abs(z_m @ local_db) / depth_m
            if depth_m > _GNSS_M or explained_db > max(_MATTERS_DB, np.linalg.norm(local_db) / 2.5):
                return True
    return False


def _slopes(xy: Array, values: Array) -> Array:
    slopes: Array = np.linalg.lstsq(xy, values, rcond=1e-3)[0]
    return slopes
