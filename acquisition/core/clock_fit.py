"""Ties a device's clock to the companion's by a fitted offset and drift."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from radiosurvey.acquisition.core.arrays import Array

_CRYSTAL_DRIFT, _ANY_DRIFT = 500e-6, 0.5
_PIECE_S = 120.0  # Over this long, two crystals keep a steady ratio.
_GROUP_S, _MIN_GROUP = 4.0, 4
_TOLERANCE_S = 0.006  # Bounds may cross by this much before a clock counts as unsteady.
_MAX_OUTSIDE_S = 120.0  # 6 ms at 50 ppm.
ASSUMED_DELAY_S = 0.02  # A wired link needs about 5 ms for a pose.


@dataclass(frozen=True)
class ClockFit:
    """The host's clock against the device's, linear between knots. All arrays are (knots,)."""

    device_s: Array
    host_minus_device_s: Array
    error_s: Array  # How far the bounds leave the offset open, to either side.
    one_way: Array  # 1 where only arrivals bound it, so that `error_s` rests on an assumption.

    def to_host_s(self, device_s: Array) -> Array:
        """Convert device times to host times; NaN so far outside the fit that drift matters."""
        host_s = device_s + np.interp(device_s, self.device_s, self.host_minus_device_s)
        outside_s = np.maximum(self.device_s[0] - device_s, device_s - self.device_s[-1])
        return np.where(outside_s > _MAX_OUTSIDE_S, np.nan, host_s)

    def error_at(self, device_s: Array) -> Array:
        """Return the bound on the offset's error at some device times, in seconds."""
        error_s: Array = np.interp(device_s, self.device_s, self.error_s)
        return error_s

    def one_way_at(self, device_s: Array) -> Array:
        """Return whether the fit rests on arrival times alone, at each of some device times."""
        one_way: Array = np.interp(device_s, self.device_s, self.one_way) > 0
        return one_way


def fit_clock(bounds: Array) -> ClockFit:
    """Fit a device's clock to rows of (host time asked, device time, host time arrived).

    All are in seconds. The device read its clock between the two host times, and the first is NaN
    for a message that nobody asked for. The fit runs midway between the quickest trips in each
    direction, so queueing delay has no effect. The very quickest are passed over, so one false
    stamp has none either. With arrivals alone, the fit follows the quickest of them, and its error
    is their unknown delay: `ASSUMED_DELAY_S`, or the link's median queueing delay if that is more.
    """
    asked_s, device_s, arrived_s = bounds[np.argsort(bounds[:, 1])].T
    knots = np.array(list(_knots(device_s, asked_s - device_s, arrived_s - device_s)))
    return ClockFit(*knots.T)


class _Line(NamedTuple):
    offset_s: Array  # Host less device, at each bound.
    error_s: float
    fits: bool


def _knots(device_s: Array, least_s: Array, most_s: Array) -> Iterator[tuple[float, ...]]:
    """One line for the whole stretch if one fits, and otherwise one for each half."""
    halves, asked = (slice(len(device_s) // 2), slice(len(device_s) // 2, None)), ~np.isnan(least_s)
    is_small, one_way = len(device_s) < 2 * _MIN_GROUP, not asked.any()
    if is_small or np.ptp(device_s) <= _PIECE_S:
        line = _under(device_s, most_s) if one_way else _between(device_s, least_s, most_s)
        if line.fits or is_small or not (one_way or all(asked[half].any() for half in halves)):
            for end in (0, -1):
                yield device_s[end], line.offset_s[end], line.error_s, one_way
            return
    for half in halves:
        yield from _knots(device_s[half], least_s[half], most_s[half])


def _between(device_s: Array, least_s: Array, most_s: Array) -> _Line:
    asked = np.isfinite(least_s)
    above, below = _quickest(device_s, most_s), _quickest(device_s[asked], -least_s[asked])
    ceiling_s = _ceiling(device_s, above, _drift([above, below], _CRYSTAL_DRIFT))
    gap_s = float(np.min(below[:, 1] + np.interp(below[:, 0], device_s, ceiling_s)))
    return _Line(ceiling_s - gap_s / 2, max(gap_s / 2, -gap_s), gap_s >= -_TOLERANCE_S)


def _under(device_s: Array, most_s: Array) -> _Line:
    """A crystal is assumed unless arrivals rule one out, as they do for a simulator's clock."""
    above = _quickest(device_s, most_s)
    steady_s, free_s = (
        _ceiling(device_s, above, _drift([above], most)) for most in (_CRYSTAL_DRIFT, _ANY_DRIFT)
    )
    steady_off_s, free_off_s = (
        np.max(above[:, 1] - np.interp(above[:, 0], device_s, line_s))
        for line_s in (steady_s, free_s)
    )
    queueing_s = np.median(most_s - free_s)
    is_crystal = steady_off_s < _TOLERANCE_S + 3 * max(free_off_s, queueing_s)
    offset_s = steady_s if is_crystal else free_s
    fits = is_crystal or free_off_s < _TOLERANCE_S or np.ptp(device_s) < 6 * _GROUP_S
    return _Line(offset_s, max(ASSUMED_DELAY_S, np.median(most_s - offset_s)), bool(fits))


def _ceiling(device_s: Array, above: Array, drift: float) -> Array:
    """The highest line of that slope under some bounds, at each device time."""
    line_s: Array = drift * device_s + np.min(above[:, 1] - drift * above[:, 0])
    return line_s


def _quickest(device_s: Array, bound_s: Array) -> Array:
    """Rows of (device time, bound): the second lowest bound of every few seconds."""
    table = np.column_stack([device_s, bound_s])
    if len(table) < _MIN_GROUP:
        return table
    count = max(1, min(int(np.ptp(device_s) / _GROUP_S), len(table) // _MIN_GROUP))
    return np.array([group[np.argsort(group[:, 1])[1]] for group in np.array_split(table, count)])


def _drift(bounds: list[Array], most: float) -> float:
    """The slope of parallel lines that hug the upper bounds and, if given, the negated lower."""
    if np.ptp(bounds[0][:, 0]) < _GROUP_S / 2:
        return 0.0
    sides = [side - side.mean(axis=0) for side in bounds]
    # Unknowns: the drift, then each line's offset.
    rows = [
        np.column_stack([(-1) ** n * side[:, 0], np.tile(np.eye(len(sides))[n], (len(side), 1))])
        for n, side in enumerate(sides)
    ]
    solution = scipy.optimize.linprog(
        [0, *[-1] * len(sides)],
        A_ub=np.vstack(rows),
        b_ub=np.concatenate([side[:, 1] for side in sides]),
        bounds=[(-most, most), *[(None, None)] * len(sides)],
    )
    return float(solution.x[0])
