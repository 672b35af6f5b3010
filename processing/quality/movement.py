"""Recognises a receiver that stood still, whose positions are only its GNSS error."""

from collections.abc import Iterator

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_ERROR_M = 7.5  # The radius that holds 95 % of a plain receiver's fixes, near buildings.
_STATED_ERRORS = 2  # A stated accuracy holds about two thirds of them.
_CLIMB = 2.5  # Heights wander over this many such radii.
_STRAIGHT, _LEAST_SPEED_M_S = 0.95, 0.2


def of_movement(measurements: MeasurementSet) -> Iterator[Finding]:
    """Report readings that all lie within their GNSS receiver's error, with their statistics.

    A set in local metres, or on a grid with no stated accuracy, has no such receiver.
    """
    info, level_db = measurements.info, measurements.value_db
    is_exact = info.grid_spacing_m and "accuracy_m" not in measurements.rows
    if not (info.frame and len(level_db) > 1) or is_exact:
        return
    placed = measurements.select(measurements.kept | measurements.below_limit)
    xy, stated_m = placed.all_xy, placed.rows.get("accuracy_m", np.empty(0))
    error_m = _STATED_ERRORS * np.median(stated_m[stated_m > 0]) if any(stated_m > 0) else _ERROR_M
    radius_m = np.percentile(np.linalg.norm(xy - np.median(xy, axis=0), axis=1), 95)
    climbed_m = np.ptp(np.percentile(placed.rows["z_m"], [2.5, 97.5]))  # NaN if unknown.
    if radius_m > error_m or climbed_m > _CLIMB * error_m:
        return
    if _is_steered(xy, placed.rows.get("time_s")):
        return
    width_m, length_m = np.ptp(xy, axis=0)
    where = f"within {width_m:.0f} by {length_m:.0f} m, which is within the GNSS receiver's error"
    low, median, high = np.percentile(level_db, [0, 50, 100])
    detail = (
        f"the {len(level_db):,} readings lie {where if radius_m else 'at a single position'}. "
        f"Their mean is {level_db.mean():.1f} {info.unit}, with a standard deviation of "
        f"{level_db.std(ddof=1):.1f} dB, a median of {median:.1f} and a range of {low:.1f} to "
        f"{high:.1f}"
    )
    remedy = "They make no map. If the positions are more exact than that, give `map` a --spacing."
    yield Finding("movement", "warn", float(radius_m), detail, remedy)


def _is_steered(xy: Array, time_s: Array | None) -> bool:
    """Whether the track runs straight at a vehicle's pace, as drift does not."""
    steps = np.diff(xy @ [1, 1j])
    steps = steps[steps != 0]
    if len(steps) < 10 or np.median(np.cos(np.angle(steps[1:] / steps[:-1]))) < _STRAIGHT:
        return False
    known_s = np.empty(0) if time_s is None else time_s[np.isfinite(time_s)]
    return bool(np.abs(steps).sum() > _LEAST_SPEED_M_S * (np.ptp(known_s) if len(known_s) else 0))
