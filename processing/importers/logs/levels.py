"""Which entries of a log's reading column are readings, of what, and in which unit."""

from collections.abc import Collection

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.receivers.modem.replies import METRICS, Metric
from radiosurvey.processing.importers.logs.names import ANY_LEVEL, METRIC_OF, Heading
from radiosurvey.processing.sets.info import PATH_GAIN

_OTHER_SCALES = ("dBFS", "dBW", "dBm/Hz", "dBuV", "dBuV/m")  # No metric is in one of these.
_UNITS = {unit.lower(): unit for unit in ("dB", "dBm", *_OTHER_SCALES)}
_METRICS = METRICS | {
    "rsrp": METRICS["rsrp"]._replace(below=-29.5),  # No LTE or NR report is higher than -30.
    "level": METRICS["rssi"]._replace(below=-24.5),  # RSCP or RxLev, of 3G and 2G: at most -25.
    PATH_GAIN: Metric("dB", -250, 200),  # An excess or uncalibrated one can be positive.
}
_ANY_READING = Metric("dB", -200, 200)
_MARKS_DB, _FAR_DB = (0, -1, -24, 99, 127, -99, -127, -128), 25
_APART_DB, _MIN_REPEATS, _MIN_OTHER_LEVELS = 20, 3, 5
_MAX_STRAY_SIGNS = 0.05


def metric_of(
    column: Heading, technologies: Collection[str], is_cellular: bool, unit: str | None
) -> str | None:
    """Return the metric that a column holds, such as "rsrp", or None.

    `unit` is the one that the user gave. A level in another unit than its metric's is not that.
    """
    metric = METRIC_OF.get(column.core)
    if column.core in ANY_LEVEL.split() and (technologies or is_cellular):
        if {"wifi", "bluetooth", "lora"} & set(technologies):
            metric = "rssi"
        else:
            metric = "rsrp" if {"lte", "nr", "nbiot"} & set(technologies) else "level"
    if metric == PATH_GAIN:
        if unit not in (None, "dB"):
            raise InputError(f"{column.text!r} is a path loss, which is in dB; leave out --unit.")
        return metric
    if metric is None or column.unit in _OTHER_SCALES:
        return None
    return metric if unit in (None, _METRICS[metric].unit) else None


def is_loss(column: Heading, value_db: Array) -> bool:
    """Whether the entries (N,) are losses, which must be negated for higher to be stronger.

    The heading says so. Only losses that are nearly all negative have been written as gains.
    """
    if METRIC_OF.get(column.core) != PATH_GAIN or column.core == "pathgain":
        return False
    plausible = value_db[(np.abs(value_db) > 1) & (np.abs(value_db) < 200)]
    return bool(np.count_nonzero(plausible > 0) > _MAX_STRAY_SIGNS * len(plausible))


def impossible(value_db: Array, metric: str | None) -> Array:
    """Mark the entries (N,) that are no number, or none that the metric can be."""
    limits = _METRICS[metric] if metric else _ANY_READING
    inside: Array = (value_db > limits.above) & (value_db < limits.below)
    inside &= value_db != limits.placeholder
    return ~inside


def placeholders(value_db: Array, metric: str | None) -> Array:
    """Mark the numbers (N,) that stand for "no value"."""
    false: Array = impossible(value_db, metric) & np.isfinite(value_db)
    # The usual marks can be readings too, but not far from all the others, or as the only level.
    levels_db, counts = np.unique(value_db[np.isfinite(value_db) & ~false], return_counts=True)
    is_mark = np.isin(levels_db, _MARKS_DB) & (metric != "rsrp")
    if metric == PATH_GAIN:  # They may have been negated with the losses.
        is_mark |= np.isin(-levels_db, _MARKS_DB)
    for level_db in levels_db[is_mark]:
        if is_mark.all():
            false |= (value_db == level_db) & (len(levels_db) == 1 and counts[0] >= _MIN_REPEATS)
        elif np.abs(levels_db[~is_mark] - level_db).min() > _FAR_DB:
            false |= value_db == level_db
    false |= _stuck_above(np.where(false, np.nan, value_db), _APART_DB)
    return false


def at_floor(value_db: Array) -> Array:
    """Mark the entries (N,) with which a logger says "nothing heard": one level, far below all."""
    return _stuck_above(-value_db, _FAR_DB)


def _stuck_above(value_db: Array, gap_db: float) -> Array:
    """Mark the highest level, if it recurs exactly and a gap parts it from others that vary."""
    levels_db, counts = np.unique(value_db[np.isfinite(value_db)], return_counts=True)
    if len(levels_db) > _MIN_OTHER_LEVELS and levels_db[-1] - levels_db[-2] > gap_db:
        stuck: Array = (value_db == levels_db[-1]) & (_MIN_REPEATS <= counts[-1] < counts.sum() / 2)
        return stuck
    return np.zeros(len(value_db), bool)


def unit_of(
    column: Heading, stated: Collection[str], metric: str | None, value_db: Array, source: str
) -> str:
    """Work out the readings' unit. `stated` are the entries of a column of units, if any."""
    if column.unit == "linear":
        raise InputError(f"{source}: {column.text!r} is not in dB or dBm; convert it first.")
    if metric == PATH_GAIN:
        return "dB"
    units = {_UNITS[key] for text in stated if (key := text.strip().lower()) in _UNITS}
    if len(units) > 1:
        raise InputError(f"{source} mixes the units {', '.join(sorted(units))}.")
    if units or column.unit in _UNITS.values():
        return units.pop() if units else column.unit
    if metric:
        return _METRICS[metric].unit
    return "dBm" if column.core in ANY_LEVEL.split() and not (value_db > 0).any() else "dB"
