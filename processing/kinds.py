"""The tables of measures and origins. A new kind is a new module and one line here."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from radiosurvey.acquisition.capture.folder import HEADER, Header
from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.kinds import read_header
from radiosurvey.acquisition.receivers.radio.probe import Probe
from radiosurvey.acquisition.survey.corrections import correct
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.importers.origins import Log, Published
from radiosurvey.processing.measures.band.origin import BandChannel, BandFlight
from radiosurvey.processing.measures.band.probe import BandProbe
from radiosurvey.processing.measures.band.source import BandSource
from radiosurvey.processing.measures.base import Request, Source
from radiosurvey.processing.measures.beacon.origin import BeaconOrigin
from radiosurvey.processing.measures.beacon.probe import beacon_probe
from radiosurvey.processing.measures.beacon.source import BeaconSource
from radiosurvey.processing.measures.lte.origin import LteCellSet, LteFlight
from radiosurvey.processing.measures.lte.probe import LteProbe
from radiosurvey.processing.measures.lte.source import LteSource
from radiosurvey.processing.measures.modem.origin import ModemCell, ModemFlight
from radiosurvey.processing.measures.modem.source import ModemSource
from radiosurvey.processing.origin import Origin
from radiosurvey.processing.quality.verdict import Verdict
from radiosurvey.processing.sets.measurement_set import MeasurementSet


class Measure(NamedTuple):
    """One measure: how it opens a capture, and how it judges single blocks in the field."""

    open: Callable[[Path, Header | None, Request], Source]
    probe: Callable[[Survey], Probe] | None = None  # For the pre-flight check and the monitor.


# By the name of the measure's settings. The first is the default for plain SigMF.
MEASURES = {
    "beacon": Measure(BeaconSource, beacon_probe),
    "band": Measure(BandSource, BandProbe),
    "lte": Measure(LteSource, LteProbe),
    "modem": Measure(ModemSource),
}
ORIGINS: dict[str, Origin] = {
    "beacon": BeaconOrigin(),
    "band": BandFlight(),
    "band_channel": BandChannel(),
    "lte": LteFlight(),
    "lte_cell": LteCellSet(),
    "modem": ModemFlight(),
    "modem_cell": ModemCell(),
    "log": Log(),
    "cellular_log": Log(),  # One with a metric, such as RSRP.
    "published": Published(),
}


def origin_of(measurements: MeasurementSet) -> Origin:
    """The origin that a set states."""
    return ORIGINS[measurements.info.origin]


def judge(measurements: MeasurementSet) -> Verdict:
    """Run the quality checks of a set's origin."""
    return origin_of(measurements).judge(measurements)


def probe_for(survey: Survey) -> Probe | None:
    """What judges single blocks in the field, if the survey's measure works on blocks."""
    make = MEASURES[survey.measure.name].probe
    return make(survey) if make else None


def open_source(path: Path, request: Request) -> Source:
    """Open a flight folder or plain SigMF, for the measure requested or else that of its survey."""
    later, header, correction = request.survey, None, None
    if path.is_dir():
        header = _header(path, later)
        refuse_unused(f"on {path}, which has its own positions", track=request.track)
        refuse_unused("on a walk", survey_route=request.survey_route and not header.route.lines)
        if later:
            correction = correct(header.survey, later, request.survey_route)
    elif request.survey_route:
        raise InputError(f"{path} is no flight folder, so it has no route for --survey-route.")
    survey = correction.survey if correction else header.survey if header else later
    known = {s.measure.name: s.measure for s in (later, survey) if s}
    name = request.measure or next(iter(known or MEASURES))
    source = MEASURES[name].open(
        path, header, replace(request, survey=survey, settings=known.get(name))
    )
    if correction and later and survey and later.measure.name == name != survey.measure.name:
        correction = correction._replace(contradicts=False)  # It has said what to measure.
    source.correction = correction
    return source


def _header(path: Path, later: Survey | None) -> Header:
    if not (path / HEADER).exists():
        raise InputError(f"{path} holds no {HEADER} and no .sigmf-meta file.")
    header = read_header(path)
    if later and (used := header.survey.receiver).name != later.receiver.name:
        raise InputError(
            f"{path} was recorded with a {used.name}, but the survey is for a "
            f"{later.receiver.name}; give the flight's own survey, or none."
        )
    made = header.survey.platform.name
    if later and made != later.platform.name:
        raise InputError(
            f"{path} is a {made}, but the survey is for a {later.platform.name}; give its own "
            "survey, or none."
        )
    return header
