"""Finds the faults that make stored readings wrong, from the readings in flight order."""

import numpy as np
from scipy.ndimage import median_filter

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.sets.flags import Flag

DROPOUT_DB, _DROPOUT_WINDOW = 3.0, 9
_STEP_DB = 12.0  # No shadow has an edge this sharp between neighbouring readings.
_EDGE = 7
_MIN_DEAD_READINGS, _DEAD_RANGE_DB, _DEAD_FLATNESS_DB = 150, 8.0, 4.0
_MIN_SILENT_BLOCKS = 3


def dips_and_peaks(value_db: Array) -> tuple[Array, Array]:
    """Readings far below, and far above, their neighbours in time. Noise makes as many of each."""
    excess_db = value_db - median_filter(value_db, _DROPOUT_WINDOW, mode="mirror")
    return excess_db < -DROPOUT_DB, excess_db > DROPOUT_DB


def repeated_positions(xy: Array) -> Array:
    """Readings tagged with exactly the position of the one before."""
    return np.concatenate([np.zeros(min(len(xy), 1), bool), (np.diff(xy, axis=0) == 0).all(axis=1)])


def dead_stretches(value_db: Array) -> Array:
    """Mark noise stored as signal: long, flat runs at the lowest level, with sharp edges."""
    dead = np.zeros(len(value_db), bool)
    if len(value_db) < _MIN_DEAD_READINGS:
        return dead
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
    return dead


def runs(mask: Array) -> list[list[int]]:
    """The [start, stop) of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    spans: list[list[int]] = edges.reshape(-1, 2).tolist()
    return spans


def sudden_silences(value_db: Array, limit_db: Array, flags: Array) -> Array:
    """The rows below the limit because the beacon stopped, and not because of a shadow.

    A shadow is entered and left through weak readings.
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
