"""The sortie that follows earlier flights: `--after`, for `plan` and the field commands."""

import hashlib
import json
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.kinds import read_header
from radiosurvey.acquisition.routes.airspace import Airspace
from radiosurvey.acquisition.survey import legs_file
from radiosurvey.acquisition.survey.legs_file import legs_code, read_legs, with_legs
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.api.common import require_number
from radiosurvey.api.sets import Item, sets_of
from radiosurvey.estimation.maps.making import refuse_loss_threshold
from radiosurvey.estimation.next_flight.gain import Gain
from radiosurvey.estimation.next_flight.layers import needs_of
from radiosurvey.estimation.next_flight.search import best_legs
from radiosurvey.processing.batch.campaign import flights_in
from radiosurvey.processing.positions.placing import in_frame
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_log = logging.getLogger(__name__)
_SLACK_S = 1e-3


class Choice(NamedTuple):
    """A survey whose route is the chosen legs, and what they are expected to gain."""

    survey: Survey
    gain: Gain


def choose(survey: Survey, after: Item, minutes: float | None, threshold: float | None) -> Choice:
    """Choose the legs that most improve the map of a set, or its contour at a level."""
    space, minutes = Airspace(survey), _minutes(survey, minutes)
    measured = _readings(survey, after, threshold)
    outline_xy, heights_m = _outline_xy(survey), survey.flight.height_m
    needs = needs_of(
        measured, outline_xy, heights_m, survey.receiver.antenna_offset_m[2], threshold
    )
    for height_m in sorted(set(heights_m) - {need.height_m for need in needs}):
        _log.warning("Nothing is planned at %g m, where the set has no map.", height_m)
    if not (legs := best_legs(needs, space, 60 * minutes - _SLACK_S)):
        raise InputError(
            "No leg that improves the map fits into the area, clear of the mast. For a small "
            "area, lower flight.speed_m_s; for a hover grid, its points may all be measured."
        )
    if (least_s := space.duration_s(legs)) > 60 * minutes:
        raise InputError(
            f"{minutes:g} minutes are too few: with take-off and landing, the shortest sortie "
            f"takes about {math.ceil(least_s / 6) / 10:g}."
        )
    _warn_unless_joinable(survey, measured)
    request = _request(survey, measured, minutes, threshold)
    gain = Gain.of(needs, [space.measured(leg) for leg in legs], threshold, measured.unit)
    return Choice(with_legs(survey, tuple(legs), request), gain)


def as_previewed(
    survey: Survey,
    path: Path,
    flights: Path,
    after: Item,
    minutes: float | None,
    threshold: float | None,
) -> Survey:
    """Return the survey at `path` with the legs that `plan` chose for the same options.

    Another computer might round differently, and so choose other legs. They are therefore taken
    from the plan's file, or from a flight that began them, and only otherwise chosen afresh.
    """
    measured = _readings(survey, after, threshold)
    request = _request(survey, measured, _minutes(survey, minutes), threshold)
    for where, stored in _stored(survey, [path.parent, Path()], flights):
        if stored.flight.legs_request == request:
            _log.info("Sortie %s, as in %s.", legs_code(stored), where)
            return with_legs(survey, stored.flight.legs_m, request)
    chosen = choose(survey, measured, minutes, threshold).survey
    _log.info("Sortie %s, chosen afresh. Its preview has the same code.", legs_code(chosen))
    return chosen


def _warn_unless_joinable(survey: Survey, measured: MeasurementSet) -> None:
    """Say, before a flight, that its readings will not be joined to a set's."""
    if not (own := measured.info.survey):
        _log.warning(
            "%s is no flight of ours, so `process` will not join the two.", measured.info.source
        )
    elif not own.measures_like(survey):
        _log.warning(
            "%s differs from this survey in area, heights, yaw, receiver, waveform or gains, so "
            "`process` will not join the two.",
            measured.info.source,
        )


def _minutes(survey: Survey, minutes: float | None) -> float:
    battery = survey.flight.battery_minutes
    require_number("minutes", minutes, 0, math.inf)
    if minutes is not None and minutes > battery:
        raise InputError(
            f"--minutes {minutes:g} is more than flight.battery_minutes = {battery:g}. Fly one "
            "sortie, process it, and plan the next from the joined set."
        )
    return float(battery if minutes is None else minutes)


def _readings(survey: Survey, after: Item, threshold: float | None) -> MeasurementSet:
    """The set in the survey's frame. One that is not georeferenced is taken to be in it."""
    require_number("threshold", threshold, -1000, 1000)
    measured, *others = sets_of(after)
    if others:
        raise InputError(f"{after} holds a set for each cell. Name one of them, or the flight's.")
    refuse_loss_threshold([measured], threshold)
    frame, rows = measured.info.frame, measured.rows
    if frame is None or frame == survey.area.frame:
        return measured
    latitude_deg, longitude_deg = frame.to_wgs84(measured.all_xy)
    rows = rows | {"latitude_deg": latitude_deg, "longitude_deg": longitude_deg}
    return in_frame(MeasurementSet(rows, measured.info), survey.area.frame)


def _outline_xy(survey: Survey) -> Array:
    width_m, length_m = survey.area.width_m, survey.area.line_length_m
    rectangle = (0, 0), (0, length_m), (width_m, length_m), (width_m, 0)
    return np.array(survey.area.outline_m or rectangle, float)


def _request(
    survey: Survey, measured: MeasurementSet, minutes: float, threshold: float | None
) -> str:
    """A digest of all that the choice depends on."""
    table = with_legs(survey, ()).table()
    route = table["area"], table["flight"] | {"legs_file": None}, survey.measure.mast
    pace = survey.vehicle.autopilot, survey.receiver.slots_per_s
    options = minutes, threshold if threshold is None else float(threshold)
    digest = hashlib.sha256(json.dumps([route, pace, options]).encode())
    digest.update(measured.value_db.astype("<f4").tobytes())
    return digest.hexdigest()[:16]


def _stored(
    survey: Survey, folders: Sequence[Path], flights: Path
) -> Iterator[tuple[Path, Survey]]:
    """The surveys of the plans in some folders or directly below them, and then of some flights."""
    for pattern in legs_file.NAME, f"*/{legs_file.NAME}":
        for path in sorted(path for folder in folders for path in folder.glob(pattern)):
            with suppress(InputError, OSError):  # It is of another survey.
                yield path, read_legs(path, survey)
    for folder in reversed(flights_in(flights)):
        with suppress(InputError):  # It is damaged, or is a walk.
            if (flown := read_header(folder).survey).flight.legs_m:
                yield folder, flown
