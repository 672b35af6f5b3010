"""The checks of the readings themselves, which several origins share."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding, Status, finding, grade
from radiosurvey.processing.positions.passes import track_order
from radiosurvey.processing.positions.placing import lines_of, motion_of
from radiosurvey.processing.quality import anomalies
from radiosurvey.processing.quality.dips import DIP_DB, above_neighbours_db, judge_dips
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_AT_REST_M_S = 0.3


def of_count(measurements: MeasurementSet, had_position_source: bool) -> Finding:
    """Check that there are usable readings."""
    count, rows = int(measurements.kept.sum()), len(measurements.kept)
    measured = int(np.isfinite(measurements.rows["value_db"]).sum())
    if measured and measurements.flagged(Flag.NO_POSE).all():
        detail = f"{measured:,} in {rows:,} rows, but none has a position"
        status: Status = "fail" if had_position_source else "warn"
        remedy = (
            "They cannot be mapped. Check the link to the autopilot or GNSS receiver, and measure "
            "again."
            if had_position_source
            else "They cannot be mapped without positions. Give `process` a --track."
        )
        return Finding("readings", status, measured, detail, remedy)
    detail = f"{count:,} usable in {rows:,} rows"
    remedy = "Mend what the other checks name, or else check the antenna, and measure again."
    return finding("readings", "pass" if count else "fail", count, detail, remedy)


def of_beacon_loss(measurements: MeasurementSet) -> Finding:
    """Check for rows that were taken while the transmitter was off."""
    off = measurements.beacon_off
    share = share_of(off[measurements.kept | measurements.below_limit | off])
    spans = anomalies.runs(measurements.flagged(Flag.BEACON_OFF))
    where = ", ".join(f"{start:,} to {stop - 1:,}" for start, stop in spans[:3])
    more = " and more" if len(spans) > 3 else ""
    return finding(
        "beacon_loss",
        grade(share, 0, 0.02),
        share,
        f"no signal in rows {where}{more}" if spans else "none",
        "Check the transmitter's battery, antenna and log. Maps leave these rows out.",
    )


def of_dropouts(measurements: MeasurementSet, verified: bool) -> Iterator[Finding]:
    """Check for dips that are the instrument's, and neither nulls nor fading."""
    if measurements.kept.sum() < 2:
        return
    readings = measurements.select(measurements.kept)
    xy = readings.xy
    if (route := lines_of(readings)) and not route.maps_area:
        numbers = readings.rows["line"]  # Its neighbours are in heading or in height.
        xy = np.column_stack([numbers, route.along_m(motion_of(readings), numbers)])
    order = track_order(xy, readings.rows.get("time_s"))
    excess_db = above_neighbours_db(readings.value_db[order])
    dips, peaks = share_of(excess_db < -DIP_DB), share_of(excess_db > DIP_DB)
    found = judge_dips(xy[order], readings.value_db[order])
    yield finding(
        "dropouts",
        "pass" if not found.are_dropouts else "warn" if verified else "fail",
        dips,
        f"{dips:.1%} lie {DIP_DB:g} dB below their neighbours, {peaks:.1%} above",
        "The beacon was locked in each block, so these are probably real fades. To be sure, "
        "check the antennas' connectors and measure a line again."
        if verified
        else "One-sided drops point to a fault of the instrument, and pull averages down. Keep "
        "to the default estimator, auto, which discounts them. Check the receiver and its cables.",
    )


def on_survey(measurements: MeasurementSet) -> Array:
    """The rows on a line of the route, or all rows of a set without one."""
    rows = measurements.rows
    return rows["line"] > 0 if measurements.info.route else np.ones(len(rows["flags"]), bool)


def causes(measurements: MeasurementSet, flags: Flag) -> str:
    """Count the rows lost to each cause, and those with each of some flags."""
    lost_to = measurements.rows.get("lost_to", np.empty(0, "S"))
    causes = Counter(lost_to[lost_to != b""].astype(str))
    causes.update({str(flag.name).lower(): measurements.flagged(flag).sum() for flag in flags})
    return "".join(f", {count:,} {cause}" for cause, count in causes.items() if count)


def share_of(mask: Array) -> float:
    """Return the share of a mask that is True, or 0 if it is empty."""
    return float(mask.mean()) if len(mask) else 0.0


def of_repeats(measurements: MeasurementSet, fail_above: float) -> Iterator[Finding]:
    """Check the share of positions that exactly repeat the one before, unless known to be at rest.

    ArduPilot gives positions in steps of 1 cm, so those of a steady hover repeat.
    """
    rows, xy = measurements.rows, measurements.xy
    if len(xy) < 2:
        return
    repeated = anomalies.repeated_positions(xy)
    if {"vx_m_s", "vy_m_s"} <= rows.keys():
        repeated &= ~(np.hypot(rows["vx_m_s"], rows["vy_m_s"]) < _AT_REST_M_S)[measurements.kept]
    repeats = share_of(repeated)
    yield finding(
        "repeated_positions",
        grade(repeats, 0.02, fail_above),
        repeats,
        f"{repeats:.1%} of the readings have the position of the one before",
        "Unless the receiver stood still, their positions are stale by up to one pose interval. "
        "Ignore detail finer than the step between positions; next time log them faster, or go "
        "slower.",
    )
