"""The checks of where a set's readings were taken."""

from collections.abc import Iterator

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding, finding, grade, required
from radiosurvey.acquisition.platforms.track import RTK_FIXED
from radiosurvey.acquisition.routes.route import PlannedRoute
from radiosurvey.processing.positions.placing import MAX_YAW_ERROR_DEG, flown, lines_of, motion_of
from radiosurvey.processing.quality import logs, self_checks, walk
from radiosurvey.processing.quality.coverage import covered_share, lacking_lines, line_coverage
from radiosurvey.processing.quality.movement import of_movement
from radiosurvey.processing.quality.readings import share_of
from radiosurvey.processing.quality.verdict import Verdict
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet


def judge_flight(measurements: MeasurementSet, findings: list[Finding]) -> Verdict:
    """Add the checks of coverage, track, clocks and check lines to some findings."""
    if measurements.info.route is None:
        checks = (
            logs.of_extent,
            logs.of_strays,
            logs.of_path_loss,
            logs.of_constant_level,
            of_movement,
            _of_grid,
        )
        return Verdict([*findings, *(item for check in checks for item in check(measurements))])
    if (route := lines_of(measurements)) is None:
        return Verdict([*findings, *walk.of_track(measurements)])
    coverage = line_coverage(measurements)
    refly, share = lacking_lines(coverage), covered_share(coverage)
    detail = (
        f"{share:.1%} of the {route.points_noun}; {len(refly)} of {len(coverage)} lines lacking"
    )
    remedy = "Fly the lacking lines, and process the flights together."
    own = [n for n in refly if not route.part_with(route.lines[n - 1])[0].is_chosen]
    if own != refly:
        remedy += " For chosen legs, give `fly` the same --after or flight.legs_file again."
    findings = [*findings, finding("coverage", required(not refly), share, detail, remedy)]
    findings += _of_track(measurements, route)
    findings += self_checks.of_clocks(measurements)
    findings += self_checks.of_check_lines(measurements, route)
    return Verdict(findings, own)


def _of_grid(measurements: MeasurementSet) -> Iterator[Finding]:
    if (spacing_m := measurements.info.grid_spacing_m) and measurements.kept.any():
        cells = np.unique(np.rint(measurements.xy / spacing_m) @ [1, 1j]).view(float).reshape(-1, 2)
        share = float(len(cells) / np.prod(np.ptp(cells, axis=0) + 1))
        detail = f"{share:.1%} of the grid points in the readings' bounding box"
        remedy = "Maps fill small gaps and leave large ones blank. Measure where the gaps matter."
        yield finding("coverage", grade(1 - share, 0.2, 1), share, detail, remedy)


def _of_track(measurements: MeasurementSet, route: PlannedRoute) -> Iterator[Finding]:
    rows, survey = measurements.rows, flown(measurements)[0]
    # The first and last blocks may lie outside the telemetry.
    unposed = share_of(measurements.flagged(Flag.NO_POSE)[3:-3])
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
    offset_m = _p95(route.offset_m(motion_of(measurements.select(on_line)), rows["line"][on_line]))
    yield finding(
        "line_offset",
        grade(offset_m, route.usual_offset_m, np.inf),
        offset_m,
        f"95 % within {offset_m:.2f} m of their line",
        "Fly in less wind, or with a longer flight.overrun_m.",
    )
    if route.holds_heading:
        yaw_deg = _p95(route.yaw_error_deg(rows["yaw_deg"][on_line]))
        yield finding(
            "yaw_error",
            grade(yaw_deg, 5, MAX_YAW_ERROR_DEG),
            yaw_deg,
            f"95 % within {yaw_deg:.1f} degrees",
            "The airframe shadows the antenna differently as it turns. Check the compass.",
        )
    fixed = share_of(rows["fix_type"][on_line] == RTK_FIXED)
    yield finding(
        "rtk",
        grade(1 - fixed, 0.01, 0.1 if survey.vehicle.require_rtk else np.inf),
        fixed,
        f"{fixed:.1%} of the survey's blocks had an RTK fix",
        "Check the base station and its link. vehicle.require_rtk decides whether the rest count.",
    )


def _p95(errors: Array) -> float:
    return float(np.percentile(np.abs(errors), 95))
