"""Splits a set into the heights that get a map each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.maps.heights import Heights, Shape, sort_heights
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.quality.movement import of_movement
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_OFF_PLAN_M = 2.5  # Rows farther than this from every planned height were not flown as layers.


@dataclass(frozen=True)
class Layering:
    """Some rows, and how they lie in height."""

    measurements: MeasurementSet
    shape: Shape
    number: Array  # Each row's layer from 0, lowest first. -1 if it is in none.

    @classmethod
    def of(cls, measurements: MeasurementSet) -> Self:
        """Sort the rows of a set, which must all be readings or limits."""
        return cls(measurements, *_heights(measurements))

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

    def layers(self) -> list[MeasurementSet]:
        """Return the layers that have readings, lowest first."""
        whole = self.measurements
        if not self.number.any():
            return [whole]
        numbers = np.flatnonzero(np.bincount(self.number[whole.kept] + 1)[1:])
        return [whole.select(self.number == each) for each in numbers]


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
    known = np.isfinite(z_m) & ~_placeholders(measurements)
    if not (known & measurements.kept).any():
        return whole
    xyz = np.column_stack([measurements.all_xy, z_m])[known]
    found = sort_heights(
        xyz, np.where(measurements.kept, measurements.rows["value_db"], np.nan)[known]
    )
    if info.survey and info.route and found.shape != "column":
        planned_m = info.route.heights_m - info.survey.receiver.antenna_offset_m[2]
        number = np.searchsorted((planned_m[1:] + planned_m[:-1]) / 2, z_m)
        if len(planned_m) and np.median(np.abs(z_m - planned_m[number])[known]) <= _OFF_PLAN_M:
            return Heights("layers", number)
    if found.shape in ("volume", "column") and any(of_movement(measurements)):
        return Heights("surface", whole.number)  # Its heights only wander, as its positions do.
    # A row without a height can belong only to a set that has no choice of them.
    is_one = found.shape == "surface" or (found.shape == "layers" and found.number.max() == 0)
    number = whole.number - (not is_one)
    number[known] = found.number
    return Heights(found.shape, number)


def _placeholders(measurements: MeasurementSet) -> Array:
    """Mark the heights of exactly 0 that a phone writes, now and then, for a fix without one."""
    z_m, time_s = measurements.rows["z_m"], measurements.rows.get("time_s")
    if not (zero := z_m == 0).any() or time_s is None or not measurements.info.frame:
        return np.zeros(len(z_m), bool)
    order = np.argsort(time_s, kind="stable")
    leaps = np.diff(zero[order]) & (np.abs(np.diff(z_m[order])) > _OFF_PLAN_M)
    placeholders: Array = zero & (leaps.sum() > 2)
    return placeholders
