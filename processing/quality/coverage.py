"""How much of each survey line has been measured."""

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.positions.placing import lines_of, motion_of
from radiosurvey.processing.quality.anomalies import runs
from radiosurvey.processing.sets.flags import LEFT_OUT, Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_ENOUGH = 0.9  # A line with a smaller share of its grid points is to be flown again.


def line_coverage(measurements: MeasurementSet) -> dict[int, Array]:
    """For each line's number, which of its grid points have been measured.

    A valid limit counts, and so does a report that there is no cell. Without lines it is empty.
    """
    rows, route = measurements.rows, lines_of(measurements)
    if route is None:
        return {}
    usable = measurements.kept | measurements.below_limit | measurements.no_service
    # A linearity test leaves a gap, which is as good as the blocks beside it.
    is_test = rows["flags"] & LEFT_OUT == Flag.GAIN_TEST
    for start, stop in runs(is_test):  # One row, unless its block has been cut into several.
        if start and stop < len(usable) and usable[start - 1] and usable[stop]:
            gap_s = rows["time_s"][stop] - rows["time_s"][start - 1]
            usable[start:stop] = gap_s < 2.5 * route.reading_interval_s
    numbers = rows["line"][usable]
    y_m = route.along_m(motion_of(measurements).at(usable), numbers)
    return {line.number: route.covered(line, y_m[numbers == line.number]) for line in route.lines}


def covered_share(coverage: dict[int, Array]) -> float:
    """Return the share of all grid points that are measured, from `line_coverage`."""
    return float(np.concatenate(list(coverage.values())).mean())


def lacking_lines(coverage: dict[int, Array]) -> list[int]:
    """Return the numbers of the lines with under 90 % of their grid points measured."""
    return [number for number, points in coverage.items() if points.mean() < _ENOUGH]


def complete_lines(measurements: MeasurementSet) -> set[int]:
    """Return the numbers of the lines that need not be flown again."""
    coverage = line_coverage(measurements)
    return coverage.keys() - lacking_lines(coverage)


def complete_places(measurements: MeasurementSet) -> set[tuple[float, ...]]:
    """Return the places of those lines, which also tell the lines of different routes apart."""
    route, numbers = lines_of(measurements), complete_lines(measurements)
    return {route.place(line) for line in route.lines if line.number in numbers} if route else set()
