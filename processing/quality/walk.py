"""The checks of where a walk's or a drive's readings were taken."""

from collections.abc import Iterator

import numpy as np

from radiosurvey.acquisition.core.findings import Finding, finding, grade
from radiosurvey.processing.positions.placing import flown
from radiosurvey.processing.quality.anomalies import runs
from radiosurvey.processing.quality.logs import length_text
from radiosurvey.processing.quality.movement import of_movement
from radiosurvey.processing.quality.readings import share_of
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_LAST_FIX_S = 2.0  # A recording ends before the fix that would place its last readings has come.
_GOOD_ERROR_M = 10.0
_GAP_SPACINGS = 5.0  # A map reaches half as far from each end of a gap.


def of_track(measurements: MeasurementSet) -> Iterator[Finding]:
    """Check the share of fixes, their error, the extent of the track and its gaps."""
    rows, route = measurements.rows, flown(measurements)[1]
    time_s, unplaced = rows["time_s"], measurements.flagged(Flag.NO_POSE)
    ends = np.flatnonzero(np.diff(rows.get("sortie", 0 * time_s), append=np.inf))
    judged = time_s < np.repeat(time_s[ends], np.diff(ends, prepend=-1)) - _LAST_FIX_S
    lacking = share_of(unplaced[judged]) if not unplaced.all() else 1.0
    yield finding(
        "fixes",
        grade(lacking, 0.1, 0.5),
        1 - lacking,
        f"{1 - lacking:.1%} of the time had a position",
        "Give the GNSS antenna open sky, away from the radio and its USB cable. A fix worse than "
        "walk.max_error_m counts as none.",
    )
    if unplaced.all():
        return
    placed = measurements.select(~unplaced)
    yield _error(placed, route.spacing_m)
    yield _extent(placed, route.spacing_m)
    yield _gaps(measurements, route.spacing_m)
    yield from of_movement(measurements)


def _error(placed: MeasurementSet, spacing_m: float) -> Finding:
    rows = placed.rows
    median_m, high_m = np.percentile(rows["accuracy_m"], [50, 95])
    timing_m = np.percentile(rows["clock_error_s"] * np.hypot(rows["vx_m_s"], rows["vy_m_s"]), 95)
    assumed = "the assumed" if rows["one_way_clock"].any() else "the"
    return finding(
        "position_error",
        grade(median_m, max(spacing_m, _GOOD_ERROR_M), np.inf),
        median_m,
        f"{median_m:.1f} m RMS in the median, 95 % under {high_m:.1f} m; {assumed} delay of the "
        f"fixes accounts for up to {timing_m:.1f} m",
        "The map shows no finer detail than that. Use an outside GNSS antenna, go slower, or set "
        "walk.delay_s.",
    )


def _extent(placed: MeasurementSet, spacing_m: float) -> Finding:
    rows, sides_m = placed.rows, np.ptp(placed.all_xy, axis=0)
    points = len(np.unique(np.rint(placed.all_xy / spacing_m), axis=0))
    step_s = np.diff(rows["time_s"]).clip(0, _LAST_FIX_S + flown(placed)[1].reading_interval_s)
    length_m = float(step_s @ np.hypot(rows["vx_m_s"], rows["vy_m_s"])[1:])
    return finding(
        "extent",
        "warn" if points < 3 else "pass",
        sides_m.max(),
        f"{length_text(length_m)} of track within {' by '.join(map(length_text, sides_m))}, at "
        f"{points:,} grid points {spacing_m:g} m apart",
        "That is too little for a map: go farther, or lower walk.spacing_m.",
    )


def _gaps(measurements: MeasurementSet, spacing_m: float) -> Finding:
    """The stretches that were passed with no position, or with nothing recorded."""
    xy, sortie = measurements.all_xy, measurements.rows.get("sortie")
    lengths_m = [
        float(np.linalg.norm(xy[stop] - xy[start - 1]))
        for start, stop in runs(measurements.flagged(Flag.NO_POSE | Flag.LOST))
        if start > 0 and stop < len(xy) and (sortie is None or sortie[start - 1] == sortie[stop])
    ]
    gaps_m = [length_m for length_m in lengths_m if length_m > spacing_m]
    longest_m = max(gaps_m, default=0.0)
    return finding(
        "gaps",
        grade(longest_m, _GAP_SPACINGS * spacing_m, np.inf),
        longest_m,
        f"{len(gaps_m):,} without a position or a reading, the longest {length_text(longest_m)}"
        if gaps_m
        else f"none longer than {spacing_m:g} m",
        "The map has no readings there. Go there again, and process the walks together.",
    )
