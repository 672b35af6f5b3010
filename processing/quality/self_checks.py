"""What the instrument's checks of itself say in the verdict: its clocks and its check line."""

from collections.abc import Iterator

import numpy as np

from radiosurvey.acquisition.core.findings import Finding, finding, grade
from radiosurvey.acquisition.routes.route import PlannedRoute
from radiosurvey.processing.positions.check_line import SIGNIFICANT, mean_lag_s
from radiosurvey.processing.sets.info import CheckLine
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_TELLING_M = 0.5  # A lag known less well than this, as a distance flown, is not known.


def of_clocks(measurements: MeasurementSet) -> Iterator[Finding]:
    """Check how far the error of the clocks may have moved readings along the track."""
    rows = measurements.select(measurements.rows["line"] > 0).rows
    if "clock_error_s" not in rows or not len(rows["line"]):
        return
    errors_m = rows["clock_error_s"] * np.hypot(rows["vx_m_s"], rows["vy_m_s"])
    error_s, error_m = np.nanpercentile([rows["clock_error_s"], errors_m], 95, axis=1)
    one_way = rows["one_way_clock"].any()
    yield finding(
        "clock",
        grade(error_m, 0.15, 1.0),
        error_m,
        f"the vehicle's time is known within {error_s * 1e3:.0f} ms, or {error_m:.2f} m along the "
        "track" + (", from arrival times alone and an assumed link delay" if one_way else ""),
        "Use a wired link in both directions.",
    )


def of_check_lines(measurements: MeasurementSet, route: PlannedRoute) -> Iterator[Finding]:
    """Check the repeatability, drift and lag that the check lines show."""
    if not (checks := measurements.info.check_lines):
        if route.has_check_line:
            detail = "no check line with enough readings, so lag and drift are not known"
            remedy = "Process this flight together with a sortie that ended with one."
            yield Finding("check_line", "warn", None, detail, remedy)
        return

    def where(check: CheckLine) -> str:
        return f"on line {check.line}" + (f" of {check.source}" if len(checks) > 1 else "")

    worst = max(checks, key=lambda check: check.repeatability_db)
    yield finding(
        "repeatability",
        grade(worst.repeatability_db, 3, np.inf),
        worst.repeatability_db,
        f"{worst.repeatability_db:.2f} ± {worst.repeatability_error_db:.2f} dB {where(worst)}",
        "The field changes with time or within centimetres. Do not trust the map's fine detail. "
        "Fix the transmitter's antenna firmly, and keep people and vehicles away from it.",
    )
    worst = max(checks, key=_proven_drift_db)
    yield finding(
        "drift",
        grade(_proven_drift_db(worst), 0.5, 3),
        worst.drift_db,
        f"{worst.drift_db:+.2f} ± {worst.drift_error_db:.2f} dB from start to end, {where(worst)}",
        "The level changed in flight, and is not corrected. Let both radios warm up, and check "
        "the transmitter's battery.",
    )
    yield _lag(measurements, route, checks)


def _proven_drift_db(check: CheckLine) -> float:
    return abs(check.drift_db) - SIGNIFICANT * check.drift_error_db


def _lag(
    measurements: MeasurementSet, route: PlannedRoute, checks: tuple[CheckLine, ...]
) -> Finding:
    if (mean := mean_lag_s(checks)) is None:
        if not route.measures_lag:
            return Finding("lag", "pass", None, "it does not matter when hovering")
        detail = "the check line is too short to tell; nothing is corrected"
        return Finding("lag", "warn", None, detail, "Fly lines of 10 m or more, and better 40 m.")
    (lag_s, error_s), speed_m_s = mean, route.step_m / route.reading_interval_s
    detail = f"{lag_s * 1e3:+,.0f} ± {error_s * 1e3:,.0f} ms, or {lag_s * speed_m_s:+.2f} m"
    if (corrected := measurements.rows["lag_s"] != 0).any():
        extent = "" if corrected.all() else f" in {corrected.mean():.0%} of the rows"
        return Finding("lag", "pass", lag_s, f"{detail}; corrected{extent}")
    if error_s * speed_m_s > _TELLING_M:
        return Finding(
            "lag", "untested", None, "the field is too flat to tell; nothing is corrected"
        )
    return Finding("lag", "pass", lag_s, f"{detail}; not significant, so nothing is corrected")
