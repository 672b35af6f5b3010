"""The verdict on a flight: whether its readings can be trusted, and what to fly again."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding, Status, finding, grade
from radiosurvey.acquisition.platforms.track import RTK_FIXED
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.positions.placing import MAX_YAW_ERROR_DEG, yaw_error_deg
from radiosurvey.processing.quality import anomalies, self_checks
from radiosurvey.processing.quality.coverage import lacking_lines, line_coverage
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet


@dataclass(frozen=True)
class Verdict:
    findings: list[Finding]
    lines_to_refly: list[int]

    @property
    def word(self) -> str:
        statuses = {item.status for item in self.findings}
        return "bad" if "fail" in statuses else "usable" if "warn" in statuses else "good"

    @property
    def of_sortie(self) -> str:
        """One sortie of many lacks most lines, and is no worse for it."""
        failed = [item.name for item in self.findings if item.status == "fail"]
        return "incomplete" if failed == ["coverage"] else self.word


def judge(measurements: MeasurementSet) -> Verdict:
    """Each check is made where the set has the columns for it."""
    findings, refly = list(_of_readings(measurements)), []
    if "snr_db" in measurements.rows:
        findings += _of_blocks(measurements)
        findings += self_checks.of_linearity(measurements)
    if "role" in measurements.rows:
        findings += _of_modem(measurements)
    if (survey := measurements.info.survey) and measurements.info.cell:
        share = float(np.concatenate(list(line_coverage(measurements, survey).values())).mean())
        detail = f"the cell was heard at {share:.1%} of the grid points"
        findings.append(Finding("coverage", "pass", share, detail))
    elif survey:
        coverage = line_coverage(measurements, survey)
        refly = lacking_lines(coverage)
        share = float(np.concatenate(list(coverage.values())).mean())
        detail = f"{share:.1%} of the grid points; {len(refly)} of {len(coverage)} lines lacking"
        status: Status = "fail" if refly else "pass"
        remedy = "Fly the lacking lines, and process the flights together."
        findings.append(finding("coverage", status, share, detail, remedy))
        findings += _of_track(measurements, survey)
        findings += self_checks.of_clocks(measurements)
        findings += self_checks.of_check_lines(measurements, survey)
    elif (spacing_m := measurements.info.grid_spacing_m) and measurements.kept.any():
        cells = np.unique(np.rint(measurements.xy / spacing_m), axis=0)
        share = float(len(cells) / np.prod(np.ptp(cells, axis=0) + 1))
        detail = f"{share:.1%} of the grid points in the readings' bounding box"
        findings.append(finding("coverage", grade(1 - share, 0.2, 1), share, detail, ""))
    return Verdict(findings, refly)


def _of_readings(measurements: MeasurementSet) -> Iterator[Finding]:
    info, count = measurements.info, int(measurements.kept.sum())
    lost = anomalies.beacon_lost(measurements)
    measured = int(np.isfinite(measurements.rows["value_db"]).sum())
    if measured and measurements.flagged(Flag.NO_POSE).all():
        detail = f"{measured:,} in {len(lost):,} rows, but none has a position"
        status: Status = "fail" if info.tuning or info.modem else "warn"
        yield Finding("readings", status, measured, detail, "They cannot be mapped.")
    else:
        detail = f"{count:,} usable in {len(lost):,} rows"
        yield finding("readings", "pass" if count else "fail", count, detail, "See below.")
    if info.metric:  # Neither the beacon's faults nor the dropouts of its estimator apply.
        yield from _of_repeats(measurements.xy, fail_above=1) if not info.modem else ()
        return
    surveyed = measurements.kept | measurements.below_limit
    spans = anomalies.runs(lost)
    where = ", ".join(f"{start:,} to {stop - 1:,}" for start, stop in spans[:3])
    yield finding(
        "beacon_loss",
        grade(_share(lost[surveyed]), 0, 0.02),
        _share(lost[surveyed]),
        f"no signal in rows {where}{' and more' * (len(spans) > 3)}" if spans else "none",
        "Check the transmitter's battery, antenna and log. Maps leave these rows out.",
    )
    if count < 2:
        return
    yield from _of_repeats(measurements.xy, fail_above=0.2)
    live_db = measurements.rows["value_db"][measurements.kept & ~lost]
    dips, peaks = map(_share, anomalies.dips_and_peaks(live_db))
    one_sided = dips > 2 * peaks and dips - peaks > 0.04
    verified = "snr_db" in measurements.rows
    yield finding(
        "dropouts",
        "pass" if not one_sided else "warn" if verified else "fail",
        dips,
        f"{dips:.1%} lie {anomalies.DROPOUT_DB:g} dB below their neighbours, {peaks:.1%} above",
        "The beacon was locked in each block, so these are probably real fades."
        if verified
        else "One-sided drops point to a fault of the instrument, and pull averages down.",
    )


def _of_repeats(xy: Array, fail_above: float) -> Iterator[Finding]:
    repeats = _share(anomalies.repeated_positions(xy))
    yield finding(
        "repeated_positions",
        grade(repeats, 0.02, fail_above),
        repeats,
        f"{repeats:.1%} of the readings have the position of the one before",
        "Unless the receiver stood still, their positions are stale by up to one pose interval.",
    )


def _of_modem(measurements: MeasurementSet) -> Iterator[Finding]:
    rows, on_line = measurements.rows, measurements.rows["line"] > 0
    spoiled = measurements.flagged(Flag.LOST | Flag.NO_VALUE | Flag.SLOW_REPLY)
    yield finding(
        "reply_loss",
        grade(_share(spoiled), 0.05, 0.3),
        _share(spoiled),
        f"{spoiled.sum():,} of {len(spoiled):,} readings"
        + _causes(measurements, Flag.NO_VALUE | Flag.SLOW_REPLY),
        "See the troubleshooting table in the cellular guide.",
    )
    frozen = _share(measurements.flagged(Flag.FROZEN)[on_line])
    yield finding(
        "frozen",
        grade(frozen, 0.02, 0.3),
        frozen,
        f"{frozen:.1%} of the survey's replies repeat one from elsewhere",
        "They are left out. An idle modem measures seldom: keep data flowing, or fly slower.",
    )
    unserved, cells = _share(measurements.flagged(Flag.NO_SERVICE)[on_line]), rows["cell"]
    changes = np.count_nonzero(cells[cells != b""][1:] != cells[cells != b""][:-1])
    yield finding(
        "service",
        grade(unserved, 0, 1),
        1 - unserved,
        f"{1 - unserved:.1%} of the survey's replies had a cell; "
        f"{rows['role'].shape[1]} cells heard, {changes:,} changes of the serving one",
        "Maps are blank there. If it is no hole in the network, check the antennas.",
    )


def _causes(measurements: MeasurementSet, flags: Flag) -> str:
    lost_to = measurements.rows.get("lost_to", np.empty(0, "S"))
    causes = Counter(lost_to[lost_to != b""].astype(str))
    causes.update({str(flag.name).lower(): measurements.flagged(flag).sum() for flag in flags})
    return "".join(f", {count:,} {cause}" for cause, count in causes.items() if count)


def _of_blocks(measurements: MeasurementSet) -> Iterator[Finding]:
    rows = measurements.rows
    spoiled = measurements.flagged(Flag.LOST | Flag.CORRUPT | Flag.JAMMED)
    yield finding(
        "block_loss",
        grade(_share(spoiled), 0.005, 0.05),
        _share(spoiled),
        f"{spoiled.sum():,} of {len(spoiled):,} blocks"
        + _causes(measurements, Flag.CORRUPT | Flag.JAMMED),
        "See the troubleshooting table in the field guide.",
    )
    # Clipping beside the transmitter at take-off harms nothing.
    surveyed = rows["line"] > 0 if "line" in rows else np.ones(len(spoiled), bool)
    clipped = _share(measurements.flagged(Flag.CLIPPED)[surveyed])
    yield finding(
        "clipping",
        grade(clipped, 0, 0.01),
        clipped,
        f"{clipped:.1%} of the survey's blocks",
        "The strongest readings are missing. Lower receiver.gain_db, and fly all lines again.",
    )
    if len(snr_db := rows["snr_db"][surveyed & np.isfinite(rows["snr_db"])]):
        low_db, median_db = np.percentile(snr_db, [5, 50])
        below = int((measurements.below_limit & ~anomalies.beacon_lost(measurements)).sum())
        yield finding(
            "snr",
            "warn" if low_db < -20 or below else "pass",
            median_db,
            f"median {median_db:.1f} dB, 95 % above {low_db:.1f} dB; {below:,} below the limit",
            "Weak readings are less exact. Raise the gains for the next survey, if you may.",
        )


def _of_track(measurements: MeasurementSet, survey: Survey) -> Iterator[Finding]:
    rows = measurements.rows
    # The first and last blocks may lie outside the telemetry.
    unposed = _share(measurements.flagged(Flag.NO_POSE)[3:-3])
    yield finding(
        "poses",
        grade(unposed, 0.01, 0.1),
        1 - unposed,
        f"{1 - unposed:.1%} of the blocks have one",
        "The link dropped or the estimator reset. Check the cable and the baud rate.",
    )
    on_line = rows["line"] > 0
    if not on_line.any():
        return
    line_x_m = np.array([line.x_m for line in survey_lines(survey)])
    offset_m = _p95(rows["x_m"][on_line] - line_x_m[rows["line"][on_line] - 1])
    yield finding(
        "line_offset",
        grade(offset_m, max(survey.area.line_spacing_m / 2, 0.5), np.inf),
        offset_m,
        f"95 % within {offset_m:.2f} m of their line",
        "Fly in less wind, or with a longer flight.overrun_m.",
    )
    yaw_deg = _p95(yaw_error_deg(rows["yaw_deg"][on_line], survey))
    yield finding(
        "yaw_error",
        grade(yaw_deg, 5, MAX_YAW_ERROR_DEG),
        yaw_deg,
        f"95 % within {yaw_deg:.1f} degrees",
        "The airframe shadows the antenna differently as it turns. Check the compass.",
    )
    fixed = _share(rows["fix_type"][on_line] == RTK_FIXED)
    yield finding(
        "rtk",
        grade(1 - fixed, 0.01, 0.1 if survey.vehicle.require_rtk else np.inf),
        fixed,
        f"{fixed:.1%} of the survey's blocks had an RTK fix",
        "Check the base station and its link. vehicle.require_rtk decides whether the rest count.",
    )


def _share(mask: Array) -> float:
    return float(mask.mean()) if len(mask) else 0.0


def _p95(errors: Array) -> float:
    return float(np.percentile(np.abs(errors), 95))
