"""How much of each survey line has been measured."""

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.quality.anomalies import beacon_lost
from radiosurvey.processing.sets.flags import LEFT_OUT, Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_ENOUGH = 0.9  # A line with a smaller share of its grid points is to be flown again.


def line_coverage(measurements: MeasurementSet, survey: Survey) -> dict[int, Array]:
    """For each line's number, which of its grid points have been measured.

    A valid limit counts, and so does a modem's word that there is no cell. A hover point needs
    over half of its readings.
    """
    rows, spacing_m = measurements.rows, survey.area.line_spacing_m
    # Where blocks lie farther apart than the grid points, each speaks for those up to the next.
    step_m = 0 if survey.hold_s else survey.flight.speed_m_s / survey.slots_per_s
    reach_m = max(spacing_m / 2, 0.75 * step_m)
    usable = measurements.kept | measurements.below_limit | measurements.no_service
    usable &= ~beacon_lost(measurements)
    # A linearity test leaves a gap, which is as good as the blocks beside it.
    is_test = rows["flags"] & LEFT_OUT == Flag.GAIN_TEST
    usable |= is_test & np.roll(usable, 1) & np.roll(usable, -1)
    coverage = {}
    for line in survey_lines(survey):
        points_m = line.grid_points_m(spacing_m)
        y_m = np.sort(rows["y_m"][usable & (rows["line"] == line.number)])
        nearby = np.searchsorted(y_m, points_m + reach_m) - np.searchsorted(y_m, points_m - reach_m)
        coverage[line.number] = nearby > survey.readings_per_point / 2
    return coverage


def lacking_lines(coverage: dict[int, Array]) -> list[int]:
    """The one rule for which lines are not done."""
    return [number for number, points in coverage.items() if points.mean() < _ENOUGH]


def complete_lines(measurements: MeasurementSet) -> set[int]:
    survey = measurements.info.survey
    coverage = line_coverage(measurements, survey) if survey else {}
    return coverage.keys() - lacking_lines(coverage)
