"""The checks of the readings themselves, which several origins share."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding, Status, finding, grade
from radiosurvey.processing.quality import anomalies
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet


def of_count(measurements: MeasurementSet, had_position_source: bool) -> Finding:
    """Check that there are usable readings."""
    count, rows = int(measurements.kept.sum()), len(measurements.kept)
    measured = int(np.isfinite(measurements.rows["value_db"]).sum())
    if measured and measurements.flagged(Flag.NO_POSE).all():
        detail = f"{measured:,} in {rows:,} rows, but none has a position"
        status: Status = "fail" if had_position_source else "warn"
        return Finding("readings", status, measured, detail, "They cannot be mapped.")
    detail = f"{count:,} usable in {rows:,} rows"
    return finding("readings", "pass" if count else "fail", count, detail, "See below.")


def of_transmitter(measurements: MeasurementSet, verified: bool) -> Iterator[Finding]:
    """Check the levels of one steady transmitter for gaps, stale positions and dropouts."""
    off = measurements.beacon_off
    share = share_of(off[measurements.kept | measurements.below_limit | off])
    spans = anomalies.runs(measurements.flagged(Flag.BEACON_OFF))
    where = ", ".join(f"{start:,} to {stop - 1:,}" for start, stop in spans[:3])
    more = " and more" if len(spans) > 3 else ""
    yield finding(
        "beacon_loss",
        grade(share, 0, 0.02),
        share,
        f"no signal in rows {where}{more}" if spans else "none",
        "Check the transmitter's battery, antenna and log. Maps leave these rows out.",
    )
    if measurements.kept.sum() < 2:
        return
    yield from of_repeats(measurements.xy, fail_above=0.2)
    dips, peaks = map(share_of, anomalies.dips_and_peaks(measurements.value_db))
    one_sided = dips > 2 * peaks and dips - peaks > 0.04
    yield finding(
        "dropouts",
        "pass" if not one_sided else "warn" if verified else "fail",
        dips,
        f"{dips:.1%} lie {anomalies.DROPOUT_DB:g} dB below their neighbours, {peaks:.1%} above",
        "The beacon was locked in each block, so these are probably real fades."
        if verified
        else "One-sided drops point to a fault of the instrument, and pull averages down.",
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


def of_repeats(xy: Array, fail_above: float) -> Iterator[Finding]:
    """Check the share of positions (N, 2) that exactly repeat the one before."""
    repeats = share_of(anomalies.repeated_positions(xy))
    yield finding(
        "repeated_positions",
        grade(repeats, 0.02, fail_above),
        repeats,
        f"{repeats:.1%} of the readings have the position of the one before",
        "Unless the receiver stood still, their positions are stale by up to one pose interval.",
    )
