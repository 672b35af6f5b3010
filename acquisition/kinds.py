"""The tables of receivers, measures and platforms, and the readers that choose from them.

A new one is a new folder and one line here.
"""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import create_model

from radiosurvey.acquisition.beacon.settings import BeaconMeasure
from radiosurvey.acquisition.capture.folder import (
    HEADER,
    TELEMETRY,
    Header,
    intact,
    read_header_fields,
    read_messages,
)
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.platforms.base import Message
from radiosurvey.acquisition.platforms.px4.track import px4_track
from radiosurvey.acquisition.platforms.track import Track
from radiosurvey.acquisition.receivers.instrument import Instrument
from radiosurvey.acquisition.receivers.modem.capture import ModemHeader
from radiosurvey.acquisition.receivers.modem.instrument import ModemInstrument
from radiosurvey.acquisition.receivers.modem.settings import ModemReplies, ModemSettings
from radiosurvey.acquisition.receivers.radio.capture import RadioHeader
from radiosurvey.acquisition.receivers.radio.probe import Probe
from radiosurvey.acquisition.receivers.radio.settings import SampledMeasure
from radiosurvey.acquisition.receivers.soapy.receiver import open_soapy
from radiosurvey.acquisition.receivers.soapy.settings import SoapySettings
from radiosurvey.acquisition.receivers.usrp.receiver import open_usrp
from radiosurvey.acquisition.receivers.usrp.settings import UsrpSettings
from radiosurvey.acquisition.routes.first_release import first_release_route
from radiosurvey.acquisition.routes.kinds import parse_route
from radiosurvey.acquisition.survey.settings import (
    Area,
    Flight,
    MeasureSettings,
    ReceiverSettings,
    Section,
    Survey,
    Vehicle,
)


class ReceiverKind(NamedTuple):
    """One receiver: the classes of its settings, measures and header, and how to open it."""

    settings: type[ReceiverSettings]
    measures: tuple[type[MeasureSettings], ...]
    header: type[Header]
    open: Callable[[Hardware, Survey, Probe | None], Instrument]


# What any radio can measure. The first is the default. Any other is chosen by having its section.
RADIO_MEASURES: tuple[type[SampledMeasure], ...] = (BeaconMeasure,)
# The first is the default. Any other is chosen where its settings say that it is asked for.
RECEIVERS = {
    "usrp": ReceiverKind(UsrpSettings, RADIO_MEASURES, RadioHeader, open_usrp),
    "soapy": ReceiverKind(SoapySettings, RADIO_MEASURES, RadioHeader, open_soapy),
    "modem": ReceiverKind(ModemSettings, (ModemReplies,), ModemHeader, ModemInstrument),
}
PLATFORMS: dict[str, Callable[[Iterable[Message]], Track]] = {"px4": px4_track}


def section_types(kind: ReceiverKind, measure: type[MeasureSettings]) -> dict[str, Any]:
    """The sections of a survey with that receiver and measure, by name."""
    of_measure = {name: item.annotation for name, item in measure.model_fields.items()}
    shared = {"area": Area, "flight": Flight, "vehicle": Vehicle}
    return shared | of_measure | {kind.settings.section: kind.settings}


def receiver_kind(table: dict[str, Any]) -> ReceiverKind:
    """The receiver that a survey's table names."""
    default, *others = RECEIVERS.values()
    return next((kind for kind in others if kind.settings.is_asked_for(table)), default)


def survey_kind(table: dict[str, Any]) -> tuple[ReceiverKind, type[MeasureSettings]]:
    """The receiver and the measure that a survey's table names."""
    default, *others = (kind := receiver_kind(table)).measures
    return kind, next((other for other in others if other.model_fields.keys() & table), default)


def all_sections() -> list[tuple[str, Any]]:
    """The name and type of each section that some survey may have."""
    kinds = ((kind, measure) for kind in RECEIVERS.values() for measure in kind.measures)
    return list(dict.fromkeys(item for kind in kinds for item in section_types(*kind).items()))


def build_survey(table: dict[str, Any]) -> Survey:
    """A survey from its sections, each a dictionary of keys. Raises ValueError."""
    kind, measured = survey_kind(table)
    parts = dict(_survey_model(kind, measured).model_validate(kind.settings.upgraded(table)))
    measure = measured(**{name: parts[name] for name in measured.model_fields})
    receiver = parts[kind.settings.section]
    receiver.require_fit(measure)
    return Survey(parts["area"], parts["flight"], measure, receiver, parts["vehicle"])


def with_settings(fields: dict[str, Any]) -> dict[str, Any]:
    """The stored fields of a capture or a set, with `survey` and `route` parsed.

    Version 1 stored the sections of every receiver, no route and no `check_line`, and flew none.
    """
    if not isinstance(table := fields.get("survey"), dict):
        return fields
    own = {name: table[name] for name in section_types(*survey_kind(table)) if name in table}
    survey = build_survey(own | {"flight": {"check_line": False, **own.get("flight", {})}})
    route = parse_route(fields.get("route") or first_release_route(survey))
    return {**fields, "survey": survey, "route": route}


def read_header(folder: Path) -> Header:
    """The header of a flight folder of any version, as the class that its receiver has."""
    fields = read_header_fields(folder)
    try:
        fields = with_settings(fields)
        return RECEIVERS[fields["survey"].receiver.name].header.model_validate(fields)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{folder / HEADER} is no flight header; copy it again.") from None


def read_track(folder: Path, header: Header) -> Track:
    """The track in a flight folder's telemetry. Without telemetry it has no poses."""
    if header.platform not in PLATFORMS:
        raise InputError(f"{folder} was recorded on {header.platform!r}; upgrade to read it.")
    with intact(folder / TELEMETRY):
        return PLATFORMS[header.platform](read_messages(folder))


def open_instrument(hardware: Hardware, survey: Survey, probe: Probe | None) -> Instrument:
    """Open the survey's receiver. A radio needs the probe of the survey's measure."""
    return RECEIVERS[survey.receiver.name].open(hardware, survey, probe)


@cache
def _survey_model(kind: ReceiverKind, measure: type[MeasureSettings]) -> type[Section]:
    """A section may be left out unless it has keys without a default."""
    fields: dict[str, Any] = {
        name: (t, ... if any(key.is_required() for key in t.model_fields.values()) else t())
        for name, t in section_types(kind, measure).items()
    }
    return create_model("Survey", __base__=Section, **fields)
