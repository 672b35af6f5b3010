"""What a later survey file may correct in the settings that a capture has recorded."""

import json
from dataclasses import replace
from typing import Any, NamedTuple

from radiosurvey.acquisition.survey.settings import Section, Survey

_OF_ROUTE = ("area", "flight")


class Correction(NamedTuple):
    """A capture's settings after a later file. Keys are named as in "beacon.gain_db"."""

    survey: Survey
    taken: list[str]  # The keys that the file has corrected.
    kept: list[str]  # Those in which it differs to no effect, each with its recorded value.
    contradicts: bool  # Whether these include lines or levels.

    def __str__(self) -> str:
        parts = [f"corrects {_listed(self.taken)}"] if self.taken else []
        if self.kept:
            parts.append(f"cannot change what was recorded: {_listed(self.kept)}")
        return f"--survey {', and '.join(parts)}." if parts else ""


def correct(recorded: Survey, later: Survey, with_route: bool = False) -> Correction:
    """Take from a later survey those keys that it sets and that their section calls `correctable`.

    `with_route` also takes its [area] and [flight], whole. Both must be for one kind of receiver.
    """
    sections, given = recorded.sections(), later.sections()
    for name in sections.keys() & given.keys():
        section = sections[name]
        keys = given[name].stated_keys().intersection(section.correctable)
        values = {key: getattr(given[name], key) for key in keys}
        if with_route and name in _OF_ROUTE:
            values = dict(given[name])
        sections[name] = section.model_copy(update=values)
    survey = _of_sections(recorded, sections)
    stated = {f"{name}.{key}" for name, part in given.items() for key in part.model_fields_set}
    old = differences(survey, later)
    of_levels_first = sorted(old, key=lambda key: key.startswith(_OF_ROUTE))
    kept = [f"{key} = {json.dumps(old[key])}" for key in of_levels_first if key in stated]
    contradicts = bool(kept) and not survey.measures_like(later)
    return Correction(survey, list(differences(recorded, survey)), kept, contradicts)


def differences(one: Survey, other: Survey) -> dict[str, Any]:
    """The keys in which two surveys differ, with the first one's values as JSON would hold them."""
    others = other.table()
    return {
        f"{name}.{key}": value
        for name, values in one.table().items()
        for key, value in values.items()
        if value != others.get(name, {}).get(key, value)
    }


def _of_sections(survey: Survey, sections: dict[str, Section]) -> Survey:
    measure = survey.measure.model_copy(update={n: sections[n] for n, _ in survey.measure})
    platform = survey.platform.model_copy(update={n: sections[n] for n, _ in survey.platform})
    parts: dict[str, Any] = {"platform": platform, "receiver": sections[survey.receiver.section]}
    return replace(survey, measure=measure, **parts)


def _listed(items: list[str], most: int = 5) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(item[:60] for item in items[:most]) + more
