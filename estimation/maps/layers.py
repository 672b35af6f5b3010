"""Splits a set into the heights that get a map each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.maps.heights import Heights, Shape, sort_heights
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.positions.placing import lines_of
from radiosurvey.processing.quality.movement import of_movement
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_SAME_M = 1.0  # A height this near a layer is the layer's.
_LEAP_M = 5.0  # No vehicle climbs this far between two rows, again and again.
_STRAY_M, _STRAY_SHARE = 100.0, 0.03  # So few heights, so far from all the others, are not real.


@dataclass(frozen=True, eq=False)
class Layering:
    """Some rows, and how they lie in height."""

    measurements: MeasurementSet
    shape: Shape
    number: Array  # Each row's layer from 0, lowest first. -1 if it is in none.

    @classmethod
    def of(cls, measurements: MeasurementSet) -> Self:
        """Sort the rows of a set, which must all be readings or limits."""
        measurements = _without_placeholders(measurements)
        if (found := _heights(measurements)).shape == "volume":
            mended = _without_strays(measurements)
            if mended is not measurements and (again := _heights(mended)).shape == "surface":
                return cls(mended, *again)
        return cls(measurements, *found)

    def applied_to(self, part: MeasurementSet) -> Self:
        """Sort other rows of the same track, such as one cell's, as these are sorted."""
        if np.isnan(z_m := self.measurements.rows["z_m"]).any() and not (z_m == 0).any():
            part = _without_zeros(part)
        if not self.number.any():
            return type(self)(part, self.shape, np.zeros(len(part.kept), int))
        return type(self)(part, self.shape, self.number[self._tree.query(_xyz(part))[1]])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(_xyz(self.measurements))

    @property
    def has_layers(self) -> bool:
        """Whether maps can be made height by height, in a plane."""
        return self.shape in ("layers", "surface")

    @property
    def left_out(self) -> dict[str, int]:
        """How many readings are in no layer, by reason."""
        out = (self.number < 0) & self.measurements.kept
        unknown = np.isnan(self.measurements.rows["z_m"])
        counts = {"take-off, climb or landing": out & ~unknown, "no height": out & unknown}
        return {reason: int(rows.sum()) for reason, rows in counts.items() if rows.any()}

    @cached_property
    def heights_m(self) -> Array:
        """The height of each layer that has readings. Empty for any other shape."""
        z_m, numbers = (
            self.measurements.rows["z_m"],
            self._numbers() if self.shape == "layers" else (),
        )
        return np.array([median_height_m(z_m[self.number == each]) for each in numbers])

    @cached_property
    def range_m(self) -> tuple[float, float]:
        """The lowest and highest height at which ground was covered. NaN if there are none."""
        z_m = self.measurements.rows["z_m"][self.number >= 0]
        if not (len(self._numbers()) and np.isfinite(z_m).any()):
            return np.nan, np.nan
        if self.shape == "layers":
            return float(self.heights_m[0]), float(self.heights_m[-1])
        low_m, high_m = np.nanpercentile(z_m, [1, 99])
        return float(low_m), float(high_m)

    def beyond_m(self, height_m: float) -> float:
        """Return how far a height lies above those measured, or below them if negative; else 0."""
        beyond_m = height_m - float(np.clip(height_m, *self.range_m))
        return beyond_m if abs(beyond_m) > _SAME_M else 0.0

    def is_beyond(self, height_m: float) -> bool:
        """Whether a map at a height extrapolates, as a level one over a slope always does."""
        return self.shape == "surface" or self.beyond_m(height_m) != 0

    def is_measured(self, height_m: float) -> bool:
        """Whether a height is that of a layer."""
        return bool((np.abs(self.heights_m - height_m) <= _SAME_M).any())

    @property
    def usual_heights_m(self) -> tuple[float, ...]:
        """The heights that stand for a volume: its layers', or else a low, middle and high one."""
        if self.shape == "layers":
            return tuple(self.heights_m.tolist())
        heights_m = np.nanpercentile(self.measurements.rows["z_m"], [15, 50, 85])
        return tuple(np.unique(heights_m.round(0 if np.ptp(heights_m) > 10 else 1)).tolist())

    def layers(self) -> list[MeasurementSet]:
        """Return the layers that have readings, lowest first."""
        whole = self.measurements
        if not self.number.any():
            return [whole]
        return [whole.select(self.number == each) for each in self._numbers()]

    def _numbers(self) -> Array:
        return np.flatnonzero(np.bincount(self.number[self.measurements.kept] + 1)[1:])


def median_height_m(z_m: Array) -> float:
    """Return the median of the heights that are known, or NaN if none is."""
    return float(np.median(known_m)) if len(known_m := z_m[np.isfinite(z_m)]) else np.nan


def track_heights_m(measurements: MeasurementSet, xy: Array) -> Array:
    """Return the height of the row nearest to each position (M, 2), among those that have one."""
    known = np.isfinite(z_m := measurements.rows["z_m"])
    heights_m: Array = z_m[known][KDTree(measurements.all_xy[known]).query(xy)[1]]
    return heights_m


def usable_rows(measurements: MeasurementSet) -> MeasurementSet:
    """Return the readings and limits that a map may rest on."""
    if not measurements.kept.any():
        raise InputError(
            f"{measurements.info.source} has no usable reading; `radiosurvey inspect` says why."
        )
    marked = measurements.with_limits(origin_of(measurements).unheard(measurements))
    usable = marked.kept | marked.below_limit
    return marked if usable.all() else marked.select(usable)


def usable_layers(measurements: MeasurementSet) -> list[MeasurementSet]:
    """Split the readings and limits that a map may rest on by height, lowest first."""
    return height_layers(usable_rows(measurements))


def height_layers(measurements: MeasurementSet) -> list[MeasurementSet]:
    """Split rows by height, and refuse those that fill a volume, which no plane can stand for."""
    if not (layering := Layering.of(measurements)).has_layers:
        z_m = measurements.rows["z_m"]
        raise InputError(
            f"{measurements.info.source} was measured at all heights from {np.nanmin(z_m):.0f} to "
            f"{np.nanmax(z_m):.0f} m, and not in layers. `map` draws it in three dimensions; for "
            "anything else, import one height of it with --heights."
        )
    return layering.layers()


def _heights(measurements: MeasurementSet) -> Heights:
    z_m, info = measurements.rows["z_m"], measurements.info
    whole = Heights("layers", np.zeros(len(z_m), int))
    known = np.isfinite(z_m)
    if not (known & measurements.kept).any():
        return whole
    if (route := lines_of(measurements)) and route.holds_heading and not route.maps_area:
        return Heights("column", whole.number)
    if info.survey and info.route:
        planned_m = info.route.heights_m - info.survey.receiver.antenna_offset_m[2]
        return Heights("layers", np.searchsorted((planned_m[1:] + planned_m[:-1]) / 2, z_m))
    level_db = np.where(measurements.kept, measurements.rows["value_db"], np.nan)
    found = sort_heights(_xyz(measurements)[known], level_db[known])
    if found.shape in ("volume", "column") and any(of_movement(measurements)):
        return Heights("surface", whole.number)  # Its heights only wander, as its positions do.
    # A row without a height can belong only to a set that has no choice of them.
    is_one = found.shape == "surface" or (found.shape == "layers" and found.number.max() == 0)
    number = whole.number - (not is_one)
    number[known] = found.number
    return Heights(found.shape, number)


def _without_placeholders(measurements: MeasurementSet) -> MeasurementSet:
    """Take off the heights of 0 that a phone writes, now and then, for a fix without one."""
    z_m, time_s = measurements.rows["z_m"], measurements.rows.get("time_s")
    if not (z_m == 0).any() or time_s is None or not measurements.info.frame:
        return measurements
    # Such a fix may lack its time too. Then they all have the same one, wherever they lie.
    is_timeless = not np.ptp(time_s[z_m == 0]) and np.ptp(time_s) > 0
    if is_timeless and np.ptp(measurements.all_xy[z_m == 0], axis=0).max() > _LEAP_M:
        return _without_zeros(measurements)
    z_m = z_m[np.argsort(time_s, kind="stable")]
    leaps = np.diff(z_m == 0) & (np.abs(np.diff(z_m)) > _LEAP_M)
    return _without_zeros(measurements) if leaps.sum() > 2 else measurements


def _without_strays(measurements: MeasurementSet) -> MeasurementSet:
    """Take off the few heights that lie far from all others, as a receiver's first fixes may."""
    z_m = measurements.rows["z_m"]
    ordered_m = np.sort(z_m[np.isfinite(z_m)])
    bulk_m = max(np.split(ordered_m, np.flatnonzero(np.diff(ordered_m) > _STRAY_M) + 1), key=len)
    if not 0 < 1 - len(bulk_m) / len(ordered_m) <= _STRAY_SHARE:
        return measurements
    return _without_heights(measurements, (z_m < bulk_m[0]) | (z_m > bulk_m[-1]))


def _without_zeros(measurements: MeasurementSet) -> MeasurementSet:
    return _without_heights(measurements, measurements.rows["z_m"] == 0)


def _without_heights(measurements: MeasurementSet, rows: Array) -> MeasurementSet:
    z_m = np.where(rows, np.nan, measurements.rows["z_m"])
    return MeasurementSet(measurements.rows | {"z_m": z_m}, measurements.info)


def _xyz(measurements: MeasurementSet) -> Array:
    """The rows' positions, with an unknown height far below all others."""
    return np.column_stack([measurements.all_xy, np.nan_to_num(measurements.rows["z_m"], nan=-1e6)])
