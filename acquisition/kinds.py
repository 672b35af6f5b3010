"""The tables of receivers, measures and platforms, and the readers that choose from them.

A new one is a new folder and one line here.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import create_model

from radiosurvey.acquisition.band.settings import BandMeasure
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
from radiosurvey.acquisition.lte.settings import LteMeasure
from radiosurvey.acquisition.platforms.ardupilot.track import ardupilot_track
from radiosurvey.acquisition.platforms.base import Message, PositionSource
from radiosurvey.acquisition.platforms.gnss.receiver import open_gnss
from radiosurvey.acquisition.platforms.gnss.track import gnss_track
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
from radiosurvey.acquisition.survey.on_foot import OnFoot
from radiosurvey.acquisition.survey.settings import (
    Drone,
    MeasureSettings,
    PlatformSettings,
    ReceiverSettings,
    Section,
    Survey,
)


class ReceiverKind(NamedTuple):
    """One receiver: the classes of its settings, measures and header, and how to open it."""

    settings: type[ReceiverSettings]
    measures: tuple[type[MeasureSettings], ...]
    header: type[Header]
    open: Callable[[Hardware, Survey, Probe | None], Instrument]


# What any radio can measure. The first is the default. Any other is chosen by having its section.
RADIO_MEASURES: tuple[type[SampledMeasure], ...] = (BeaconMeasure, BandMeasure, LteMeasure)
# The first is the default. Any other is chosen where its settings say that it is asked for.
RECEIVERS = {
    "usrp": ReceiverKind(UsrpSettings, RADIO_MEASURES, RadioHeader, open_usrp),
    "soapy": ReceiverKind(SoapySettings, RADIO_MEASURES, RadioHeader, open_soapy),
    "modem": ReceiverKind(ModemSettings, (ModemReplies,), ModemHeader, ModemInstrument),
}


def _open_autopilot(hardware: Hardware, survey: Survey) -> AbstractContextManager[PositionSource]:
    from radiosurvey.acquisition.platforms.connection import connect  # It needs Linux.

    return connect(hardware.vehicle_url(survey.vehicle.url), hardware.clock)


# How to open the position source that some settings describe. The first is the default.
PLATFORMS: dict[
    type[PlatformSettings], Callable[[Hardware, Survey], AbstractContextManager[PositionSource]]
] = {Drone: _open_autopilot, OnFoot: open_gnss}
# How to read a capture's telemetry, by the name of the position source that made it.
TRACKS: dict[str, Callable[[Iterable[Message], Survey], Track]] = {
    "px4": lambda messages, _: px4_track(messages),
    "ardupilot": lambda messages, _: ardupilot_track(messages),
    "gnss": lambda messages, survey: gnss_track(messages, survey.part(OnFoot).walk),
}


def platform_kind(table: dict[str, Any]) -> type[PlatformSettings]:
    """The platform that a survey's table names. Raises ValueError if it names two."""
    first, *others = [kind for kind in PLATFORMS if kind.is_asked_for(table)] or [Drone]
    for other in others:
        own, foreign = (
            "], [".join(n for n in k.model_fields if n in table) for k in (other, first)
        )
        raise ValueError(f"[{own}] replaces [{foreign}]; keep one of them")
    return first


def section_types(
    kind: ReceiverKind, measure: type[MeasureSettings], *platforms: type[PlatformSettings]
) -> dict[str, Any]:
    """The sections of a survey with that receiver and measure, on these platforms or any."""
    parts = *(platforms or PLATFORMS), measure
    shared = {name: item.annotation for part in parts for name, item in part.model_fields.items()}
    return shared | {kind.settings.section: kind.settings}


def receiver_kind(table: dict[str, Any]) -> ReceiverKind:
    """The receiver that a survey's table names."""
    default, *others = RECEIVERS.values()
    return next((kind for kind in others if kind.settings.is_asked_for(table)), default)


def survey_kind(table: dict[str, Any]) -> tuple[ReceiverKind, type[MeasureSettings]]:
    """The receiver and the measure that a survey's table names."""
    default, *others = (kind := receiver_kind(table)).measures
    own = table.keys() - default.model_fields.keys()  # Several measures have a [link].
    return kind, next((other for other in others if other.model_fields.keys() & own), default)


def all_sections() -> list[tuple[str, Any]]:
    """The name and type of each section that some survey may have."""
    kinds = ((kind, measure) for kind in RECEIVERS.values() for measure in kind.measures)
    return list(dict.fromkeys(item for kind in kinds for item in section_types(*kind).items()))


def build_survey(table: dict[str, Any]) -> Survey:
    """A survey from its sections, each a dictionary of keys. Raises ValueError."""
    kind, measured = survey_kind(table)
    platform = platform_kind(table)
    parts = dict(
        _survey_model(kind, measured, platform).model_validate(kind.settings.upgraded(table))
    )
    measure = measured(**{name: parts[name] for name in measured.model_fields})
    receiver = parts[kind.settings.section]
    receiver.require_fit(measure)
    if "flight" in parts:
        measure.require_stops_of(parts["flight"].readings_per_point)
    return Survey(
        platform(**{name: parts[name] for name in platform.model_fields}), measure, receiver
    )


def with_settings(fields: dict[str, Any]) -> dict[str, Any]:
    """The stored fields of a capture or a set, with `survey` and `route` parsed.

    Version 1 stored the sections of every receiver, no route and no `check_line`, and flew none.
    """
    if not isinstance(table := fields.get("survey"), dict):
        return fields
    own = {name: table[name] for name in section_types(*survey_kind(table)) if name in table}
    if "area" in own:
        own["flight"] = {"check_line": False, **own.get("flight", {})}
    survey = build_survey(own)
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


def read_track(folder: Path, header: Header, survey: Survey | None = None) -> Track:
    """The track in a capture's telemetry, by its own survey or another. It may have no poses."""
    if header.platform not in TRACKS:
        raise InputError(f"{folder} was recorded on {header.platform!r}; upgrade to read it.")
    with intact(folder / TELEMETRY):
        return TRACKS[header.platform](read_messages(folder), survey or header.survey)


def open_instrument(hardware: Hardware, survey: Survey, probe: Probe | None) -> Instrument:
    """Open the survey's receiver. A radio needs the probe of the survey's measure."""
    return RECEIVERS[survey.receiver.name].open(hardware, survey, probe)


def open_platform(hardware: Hardware, survey: Survey) -> AbstractContextManager[PositionSource]:
    """Connect to the survey's autopilot or GNSS receiver, for the length of a `with` block."""
    return PLATFORMS[type(survey.platform)](hardware, survey)


@cache
def _survey_model(
    kind: ReceiverKind, measure: type[MeasureSettings], platform: type[PlatformSettings]
) -> type[Section]:
    """A section may be left out unless it has keys without a default."""
    fields: dict[str, Any] = {
        name: (t, ... if any(key.is_required() for key in t.model_fields.values()) else t())
        for name, t in section_types(kind, measure, platform).items()
    }
    return create_model("Survey", __base__=Section, **fields)
