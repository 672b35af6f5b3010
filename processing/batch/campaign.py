"""What the flights in a folder have measured. `fly` and `inspect` both take it from here."""

import logging
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path

from radiosurvey.acquisition.capture.folder import HEADER
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.kinds import read_header
from radiosurvey.acquisition.routes.kinds import planned_route
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.batch.processing import measure
from radiosurvey.processing.batch.sorties import difference, join, runs_of_sorties
from radiosurvey.processing.kinds import open_source
from radiosurvey.processing.measures.base import Request
from radiosurvey.processing.quality.coverage import complete_places, lacking_lines, line_coverage
from radiosurvey.processing.sets.measurement_set import MeasurementSet, write_set
from radiosurvey.processing.stored.hdf5 import load_finished

_log = logging.getLogger(__name__)
KEPT = ".measured"  # In the folder of flights: their sets, so that each is processed once.


def flights_in(parent: Path) -> list[Path]:
    """The flight folders in a folder, in the order flown."""
    folders = (header.parent for header in parent.glob(f"*/{HEADER}"))
    visible = (folder for folder in folders if not folder.name.startswith("."))
    return sorted(visible, key=lambda folder: (len(folder.name), folder.name))


def measured_so_far(
    parent: Path, survey: Survey | None, pool: Executor, progress: Callable[[int, int], None]
) -> MeasurementSet | None:
    """The sorties of a survey, or of the last one flown, as `process` would join them.

    That is the last run of sorties, unless an earlier one is complete. None if nothing was flown.
    Given a survey, only the sorties of its own lines or of its chosen legs count.
    """
    flights, legs_m = [], survey and survey.flight.legs_m
    for folder in reversed(flights_in(parent)):
        with suppress(InputError):  # What cannot be processed has measured nothing.
            flown = read_header(folder).survey
            if flown.measures_like(survey or flown) and (
                legs_m is None or flown.flight.legs_m == legs_m
            ):
                flights.append(_measured(folder, pool, progress))
                survey = survey or flown
    if not flights:
        return None
    flights.reverse()
    runs = [[flights[n] for n in run] for run in runs_of_sorties(flights)] or [flights[-1:]]
    wholes = [join(run) if len(run) > 1 else run[0] for run in runs]
    complete = [w for w in wholes if w.info.route and not lacking_lines(line_coverage(w))]
    if not complete and len(runs) > 1:
        why = difference(wholes[-2], wholes[-1]) or "the latter mostly repeats lines"
        _log.warning("%s does not count with %s: %s.", *(w.info.source for w in wholes[-2:]), why)
    return (complete or wholes)[-1]


def unfinished_lines(
    parent: Path, survey: Survey, pool: Executor, progress: Callable[[int, int], None]
) -> set[int]:
    """The numbers of the lines that the flights in the folder have not measured."""
    measured = measured_so_far(parent, survey, pool, progress)
    done, route = complete_places(measured) if measured else set(), planned_route(survey)
    # By place, not by number: another release may have laid the lines out differently.
    return {line.number for line in route.lines if route.place(line) not in done}


def _measured(folder: Path, pool: Executor, progress: Callable[[int, int], None]) -> MeasurementSet:
    kept, source = folder.parent / KEPT / f"{folder.name}.h5", open_source(folder, Request())
    if stored := load_finished(kept, source.fingerprint):
        return stored
    flight = measure(source, pool, progress)
    with suppress(OSError):  # A folder that is full or not ours only costs time.
        write_set(kept, flight)
    return flight
