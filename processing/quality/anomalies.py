"""Finds the faults that make stored readings wrong, from the readings in flight order."""

import numpy as np
from scipy.ndimage import median_filter

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.positions.passes import find_passes, on_next_passes
from radiosurvey.processing.sets.flags import Flag

_STEP_DB = 12.0  # Between neighbouring readings: the edge of an outage, or of a sharp shadow.
_EDGE = 7
_MIN_DEAD_READINGS, _DEAD_RANGE_DB, _DEAD_FLATNESS_DB = 150, 8.0, 4.0
_MIN_SILENT_BLOCKS = 3
_BESIDE_SHARE, _NEXT_PASS = 0.25, 1.5


def repeated_positions(xy: Array) -> Array:
    """Readings tagged with exactly the position of the one before."""
    return np.concatenate([np.zeros(min(len(xy), 1), bool), (np.diff(xy, axis=0) == 0).all(axis=1)])


def dead_stretches(value_db: Array) -> tuple[Array, Array]:
    """Mark what looks like noise stored as signal: long, flat, low runs with sharp edges.

    Also mark all readings that are as low, for `without_shadows`.
    """
    dead = np.zeros(len(value_db), bool)
    if len(value_db) < _MIN_DEAD_READINGS:
        return dead, dead
    level_db = median_filter(value_db, 2 * _EDGE + 1, mode="mirror")
    floor_db = np.partition(level_db, _MIN_DEAD_READINGS // 2)[_MIN_DEAD_READINGS // 2]
    for start, stop in runs(level_db < floor_db + _DEAD_RANGE_DB):
        if stop - start < _MIN_DEAD_READINGS:
            continue
        low_db, middle_db, high_db = np.percentile(level_db[start:stop], [10, 50, 90])
        sides = [value_db[max(0, start - _EDGE) : start], value_db[stop : stop + _EDGE]]
        steps_db = [np.median(side) - middle_db for side in sides if len(side)]
        if steps_db and min(steps_db) > _STEP_DB and high_db - low_db < _DEAD_FLATNESS_DB:
            dead[start:stop] = True
    return dead, level_db < floor_db + _DEAD_RANGE_DB


def runs(mask: Array) -> list[list[int]]:
    """The [start, stop) of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    spans: list[list[int]] = edges.reshape(-1, 2).tolist()
    return spans


def sudden_silences(value_db: Array, limit_db: Array, flags: Array) -> Array:
    """Mark the rows below the limit that look as if the beacon had stopped.

    A soft shadow is entered and left through weak readings. `without_shadows` finds the sharp ones.
    """
    silent = flags & Flag.BELOW_LIMIT.value != 0
    heard = np.flatnonzero(silent | np.isfinite(value_db))
    lost = np.zeros(len(flags), bool)
    for start, stop in runs(silent[heard]):
        run = heard[start:stop]
        sides = [heard[max(0, start - 3) : start], heard[stop : stop + 3]]
        levels_db = [np.fmax(value_db[side], limit_db[side]).max() for side in sides if len(side)]
        sudden = not levels_db or max(levels_db) > limit_db[run].min() + _STEP_DB
        lost[run] = sudden and len(run) >= _MIN_SILENT_BLOCKS
    return lost


def without_shadows(suspect: Array, silent: Array, xy: Array) -> Array:
    """Keep the suspected outages that belong to a time, and drop those that belong to a place.

    `suspect` marks runs among the rows `silent`, both (N,) in flight order, at positions (N, 2). A
    run is a shadow if, at each end, the next pass is silent too, with the signal heard in between.
    """
    if not suspect.any() or len(spans := runs(silent)) < 2:
        return suspect
    run = np.where(silent, np.cumsum(np.diff(silent, prepend=False) & silent), 0)
    passes, rows = find_passes(xy), np.flatnonzero(suspect)
    near = on_next_passes(xy, passes, np.arange(len(xy)), rows)
    distance_m = np.where(near < 0, np.inf, np.linalg.norm(xy[near] - xy[rows, None], axis=-1))
    adjacent = (near >= 0) & (distance_m <= _NEXT_PASS * distance_m.min(axis=1, keepdims=True))
    recurs, outage = np.zeros(len(xy), bool), suspect.copy()
    recurs[rows] = (adjacent & silent[near] & (run[near] != run[rows, None])).any(axis=1)
    end = max(len(xy) // (passes.max() + 1), 1)  # The rows of one pass.
    for start, stop in spans:
        own = recurs[start:stop]
        ends = [part for part, inner in ((own[:end], start), (own[-end:], len(xy) - stop)) if inner]
        if all(part.mean() >= _BESIDE_SHARE for part in ends):
            outage[start:stop] = False
    return outage
