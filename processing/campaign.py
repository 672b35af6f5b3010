"""What the flights in a folder have measured. `fly` and `inspect` both take it from here."""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path

from acquisition.capture import HEADER, read_header
from acquisition.errors import InputError
from acquisition.layout import survey_lines
from acquisition.settings import Survey
from processing.batch import fingerprint_of, measure_one
from processing.coverage import complete_lines
from processing.measurement_set import MeasurementSet, holds, load
from processing.sorties import join, scale_difference

KEPT = ".measured"  # In the folder of flights: their sets, so that each is processed once.


def flights_in(parent: Path) -> list[Path]:
    """In the order flown."""
    folders = (header.parent for header in parent.glob(f"*/{HEADER}"))
    visible = (folder for folder in folders if not folder.name.startswith("."))
    return sorted(visible, key=lambda folder: (len(folder.name), folder.name))


def measured_so_far(
    parent: Path, survey: Survey | None, pool: Executor, progress: Callable[[int, int], None]
) -> MeasurementSet | None:
    """The joined flights of a survey, or of the last one flown. None if there is none.

    Flights that finished no line are left out, unless none did. So are those that cannot be joined
    to the last.
    """
    flights = []
    for folder in reversed(flights_in(parent)):
        with suppress(InputError):  # What cannot be processed has measured nothing.
            flown = read_header(folder).survey
            if flown.measures_like(survey or flown):
                flights.append(_measured(folder, pool, progress))
                survey = survey or flown
    if not flights:
        return None
    flights = [flight for flight in flights if complete_lines(flight)] or flights[:1]
    alike = [flight for flight in flights if not scale_difference(flights[0], flight)]
    return join(alike[::-1]) if len(alike) > 1 else flights[0]


def unfinished_lines(
    parent: Path, survey: Survey, pool: Executor, progress: Callable[[int, int], None]
) -> set[int]:
    """The numbers of the lines that the flights in the folder have not measured."""
    measured = measured_so_far(parent, survey, pool, progress)
    done = complete_lines(measured) if measured else set()
    return {line.number for line in survey_lines(survey)} - done


def _measured(folder: Path, pool: Executor, progress: Callable[[int, int], None]) -> MeasurementSet:
    kept, fingerprint = folder.parent / KEPT / f"{folder.name}.h5", fingerprint_of(folder)
    if holds(kept, fingerprint):
        return load(kept)
    flight = measure_one(folder, pool, progress)
    if fingerprint:
        with suppress(OSError):  # A folder that is full or not ours only costs time.
            flight.save(kept)
    return flight
