"""Finds the heights at which a log was flown, apart from its take-offs, climbs and landings."""

import numpy as np

from radiosurvey.acquisition.core.arrays import Array

_HALF_DEPTHS_M = (0.5, 1.0, 2.0, 4.0)
_LEAST_SHARE, _LEVEL_SHARE, _BESIDE = 0.03, 0.8, 0.15
_CROSSING = 0.05  # A visit to a height that covers less than this share of the area's length.


def height_numbers(xyz: Array) -> Array:
    """Number the heights of positions (N, 3) from 0, lowest first. Those between them get -1.

    A height is a thin layer in which much ground was covered, and little just above and below.
    Where such layers do not hold most of the track, as on a hilly drive, all of it is number 0.
    """
    steps_m = np.linalg.norm(np.diff(xyz[:, :2], axis=0, prepend=xyz[:1, :2]), axis=1)
    if steps_m.any():
        travel = np.minimum(steps_m, np.quantile(steps_m[steps_m > 0], 0.9))
        order = np.argsort(xyz[:, 2])
        for half_m in _HALF_DEPTHS_M:
            if len(heights_m := _layers(xyz[order, 2], travel[order] / travel.sum(), half_m)):
                nearest = np.searchsorted((heights_m[1:] + heights_m[:-1]) / 2, xyz[:, 2])
                is_near = np.abs(xyz[:, 2] - heights_m[nearest]) <= 2 * half_m
                return _without_crossings(np.where(is_near, nearest, -1), xyz)
    return np.zeros(len(xyz), int)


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


def _layers(z_m: Array, share: Array, half_m: float) -> Array:
    """The layers' heights among sorted ones, or none if they hold too little of the track."""
    below = np.concatenate([[0], np.cumsum(share)])

    def within(centre_m: Array, reach_m: float) -> Array:
        top = np.searchsorted(z_m, centre_m + reach_m, side="right")
        return np.asarray(below[top] - below[np.searchsorted(z_m, centre_m - reach_m)])

    tried_m = z_m[np.searchsorted(below[1:], np.linspace(0.001, 0.999, 500))]
    inside = within(tried_m, half_m)
    is_layer = (inside >= _LEAST_SHARE) & (within(tried_m, 2 * half_m) <= (1 + _BESIDE) * inside)
    heights_m = []
    while is_layer.any():
        near = np.abs(tried_m - tried_m[np.argmax(inside * is_layer)]) <= half_m
        heights_m.append(np.median(tried_m[near]))
        is_layer &= ~near & (np.abs(tried_m - heights_m[-1]) > 2 * half_m)
    found_m = np.sort(heights_m)
    return found_m if within(found_m, half_m).sum() >= _LEVEL_SHARE else found_m[:0]
