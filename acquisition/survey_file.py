"""Reads and writes survey.toml."""

import difflib
import json
import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from radiosurvey.acquisition.beacon.settings import sections_at
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.kinds import (
    RADIO_MEASURES,
    all_sections,
    build_survey,
    section_types,
    survey_kind,
)
from radiosurvey.acquisition.link.antenna import Pattern
from radiosurvey.acquisition.link.pattern_files import read_pattern
from radiosurvey.acquisition.link.settings import ANTENNA_KEYS, Link, with_patterns
from radiosurvey.acquisition.receivers.soapy.models import RADIOS
from radiosurvey.acquisition.receivers.soapy.settings import SoapySettings
from radiosurvey.acquisition.routes.kinds import route_of
from radiosurvey.acquisition.survey.legs_file import read_legs
from radiosurvey.acquisition.survey.on_foot import OnFoot
from radiosurvey.acquisition.survey.polygon import polygon_area
from radiosurvey.acquisition.survey.settings import (
    DERIVED,
    USERS_CHOICE,
    Area,
    Drone,
    Section,
    Survey,
)

MAX_BYTES = 1_000_000
RADIO_NAMES = ("usrp", *RADIOS)
_OF_LINK = {
    "link": "is for a survey of a beacon or of band power",
    "transmitter": "is for a survey of band power, and a beacon has beacon.position",
}
_TITLE = "# One survey, for every radiosurvey command. Units are in the names."


def read_survey(path: Path, with_legs: bool = True) -> Survey:
    """Read and check a survey file, and any `flight.legs_file`. Keys may be in any letter case."""
    table = _read_toml(path)
    kind, measure = survey_kind(table)
    foreign = dict(all_sections()).keys() - section_types(kind, measure).keys()
    if unused := [name for name in table if name in foreign]:
        if all(name in _OF_LINK for name in unused):
            raise InputError(f"{path}: [{unused[0]}] {_OF_LINK[unused[0]]}; remove it.")
        own, what = kind.settings.section, "receiver"
        if measure is not kind.measures[0]:
            own, what = next(iter(measure.model_fields)), "measure"
        raise InputError(f"{path}: [{own}] replaces [{'], ['.join(unused)}]; keep one {what}.")
    if isinstance(area := table.get("area"), dict) and "polygon_file" in area:
        table["area"] = _polygon_area(area, path)
    if "link" in table:
        table["link"] = with_patterns(table["link"], path.parent)
    survey = parse_survey(table, str(path))
    if with_legs and isinstance(survey.platform, Drone) and (name := survey.flight.legs_file):
        survey = read_legs(path.parent / name, survey)
        try:
            route_of(survey)
        except ValueError as error:
            raise InputError(f"{path.parent / name}: {error}.") from None
    return survey


def read_link(path: Path | None, **keys: Any) -> Link:
    """Read the [link] of a TOML file, which needs no other section. `keys` replace its own."""
    own, source = _read_toml(path).get("link") if path else {}, str(path or "The link")
    if not isinstance(own, dict):
        raise InputError(f"{path} has no [link] section.")
    own = with_patterns({k: v for k, v in own.items() if k not in keys}, (path or Path()).parent)
    for key, given in keys.items():  # A set keeps a pattern's name, which needs no folder.
        place = Path(str(given))
        own[key] = read_pattern(place.name, place.parent) if key in ANTENNA_KEYS else given
    try:
        return _OnlyLink.model_validate({"link": own}).link
    except ValidationError as error:
        raise InputError(f"{source}: {'; '.join(_causes(error.errors())[:3])}.") from None


class _OnlyLink(Section):
    link: Link


def parse_survey(table: dict[str, Any], source: str = "The survey") -> Survey:
    """A survey from its sections, each a dictionary of keys. Errors begin with `source`."""
    try:
        survey = build_survey(table)
        route_of(survey)
    except ValidationError as error:
        raise InputError(f"{source}: {'; '.join(_causes(error.errors())[:3])}.") from None
    except ValueError as error:
        raise InputError(f"{source}: {error}.") from None
    return survey


def changed(survey: Survey, **sections: dict[str, Any]) -> Survey:
    """A survey with some keys replaced, such as `area={"lines": 4}`."""
    given = {name: part.model_dump(exclude_unset=True) for name, part in survey.sections().items()}
    return parse_survey({n: given.get(n, {}) | sections.get(n, {}) for n in given | sections})


def on_foot(survey: Survey) -> Survey:
    """A survey with the same receiver and measure, walked or driven instead of flown."""
    return replace(survey, platform=OnFoot())


def survey_text(survey: Survey) -> str:
    """The survey as commented TOML. Unset keys appear as commented-out examples."""
    lines = [_TITLE]
    for name, section in survey.sections().items():
        lines += ["", f"# {type(section).__doc__}", f"[{name}]"]
        for key, field in type(section).model_fields.items():
            if field.json_schema_extra == DERIVED:
                continue
            if field.description:
                lines.append(f"# {field.description}")
            value = getattr(section, key)
            if value is None:
                lines.append(f"# {key} = {_toml((field.examples or [''])[0])}")
            elif field.json_schema_extra == USERS_CHOICE and key not in section.model_fields_set:
                lines.append(f"# {key} = {_toml(value)}")
            else:
                lines.append(f"{key} = {_toml(value)}")
    return "\n".join(lines) + "\n"


def example_with(radio: str, measure: str) -> Survey:
    """What `init` writes for one of `RADIO_NAMES`, and a measure of `EXAMPLES`."""
    if radio not in RADIOS:
        return EXAMPLES[measure]
    (driver, rate_hz), kind = RADIOS[radio], next(k for k in RADIO_MEASURES if k.name == measure)
    receiver: dict[str, Any] = {"device_args": f"driver={driver}"}
    sections = kind.example_for(SoapySettings.model_validate(receiver), rate_hz)
    receiver = sections.get("receiver", {}) | receiver
    settings = SoapySettings.model_validate(receiver)
    band = kind(**{name: sections[name] for name in kind.model_fields.keys() & sections}).band
    receiver["blocks_per_s"] = int(min(settings.blocks_per_s, settings.most_steps_per_s(band)))
    return _example(sections | {"receiver": receiver})


def example_at(rate_hz: float) -> Survey:
    """What `init --sample-rate` writes: the beacon and a USRP, with the keys that suit the rate."""
    return _example(sections_at(rate_hz))


def _example(sections: dict[str, Any]) -> Survey:
    return parse_survey(sections | {"area": _PLACE | sections.get("area", {})})


def is_unchanged(path: Path, *surveys: Survey) -> bool:
    """Whether a file is what `survey_text` wrote for one of some surveys, with no value edited."""
    is_commented = path.read_text("utf-8-sig").startswith(_TITLE)
    return is_commented and survey_text(read_survey(path)) in map(survey_text, surveys)


def _read_toml(path: Path) -> dict[str, Any]:
    require_file(path, "a survey file (`radiosurvey init` writes one)", MAX_BYTES)
    try:
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; expected a survey file in TOML.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}{_quote_line(text, error)}") from None
    return _lower_keys(table, path)


def _polygon_area(keys: dict[str, Any], path: Path) -> Area:
    of_rectangle = {"latitude_deg", "longitude_deg", "lines", "line_length_m"}
    if clashes := sorted(of_rectangle & keys.keys()):
        raise InputError(f"{path}: area.polygon_file replaces {', '.join(clashes)}; remove them.")
    area = parse_survey({"area": {"latitude_deg": 0, "longitude_deg": 0, **keys}}, str(path)).area
    return polygon_area(path.parent / str(area.polygon_file), area)


def _toml(value: Any) -> str:
    if isinstance(value, Pattern):
        return _toml(value.name)
    if isinstance(value, Section):
        return f"{{ {', '.join(f'{key} = {_toml(item)}' for key, item in value)} }}"
    if isinstance(value, tuple) and value and isinstance(value[0], Section):
        return "[\n" + "".join(f"    {_toml(item)},\n" for item in value) + "]"
    if isinstance(value, tuple) and len(value) == 1:
        return _toml(value[0])
    if isinstance(value, float) and abs(value) >= 1e6 and value % 1e3 == 0:
        return f"{value / 1e6:.10g}e6"
    return json.dumps(value, ensure_ascii=False)


def _lower_keys(table: dict[str, Any], path: Path) -> dict[str, Any]:
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        if key.lower() in lowered:
            raise InputError(f"{path}: {key} is given twice, in different letter case.")
        if isinstance(value, list):
            value = [_lower_keys(item, path) if isinstance(item, dict) else item for item in value]
        lowered[key.lower()] = _lower_keys(value, path) if isinstance(value, dict) else value
    return lowered


def _quote_line(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The offending line, since tomllib gives only its number and the user needs the key."""
    number = str(error).rpartition("at line ")[2].partition(",")[0]
    return f": {text.split(chr(10))[int(number) - 1].strip()[:80]!r}" if number.isdigit() else ""


def _causes(problems: list[ErrorDetails]) -> list[str]:
    """Describe each mistake once, unknown keys first, without the errors that follow from it."""
    unknown = [_describe(item) for item in problems if item["type"] == "extra_forbidden"]
    meant = {word for text in unknown for word in re.findall(r"[\w.]+", text.partition("(")[2])}
    # A list whose item is refused is then also too short, and a misspelt key is also missing.
    wholes = {item["loc"][:n] for item in problems for n in range(len(item["loc"]))}
    rest = (
        _describe(item)
        for item in problems
        if item["loc"] not in wholes and not (item["type"] == "missing" and _key(item) in meant)
    )
    return list(dict.fromkeys([*unknown, *rest]))


def _key(problem: ErrorDetails) -> str:
    return ".".join(part for part in problem["loc"] if isinstance(part, str))


def _describe(problem: ErrorDetails) -> str:
    key, message = _key(problem), problem["msg"].removeprefix("Value error, ")
    message = re.sub(r"^(Input|Tuple) should", "must", message).replace("valid tuple", "list")
    message = re.sub(r" after validation, not \d+", "", message)
    if problem["type"] == "extra_forbidden":
        return _describe_unknown(key)
    if problem["type"] == "missing":
        is_item = isinstance(problem["loc"][-1], int)
        return f"{key} = {problem['input']}: has too few items" if is_item else f"{key} is missing"
    if isinstance(problem["input"], dict):
        return f"[{key}] {message}" if key else message
    return f"{key} = {repr(problem['input'])[:60]}: {message}"


def _describe_unknown(key: str) -> str:
    sections = [name for name, _ in all_sections()]
    keys = [*dict.fromkeys(f"{n}.{key}" for n, part in all_sections() for key in part.model_fields)]
    if key in keys:  # Radios of several kinds share a section.
        section = key.partition(".")[0]
        return (
            f"unknown key {key} for the radio that {section}.device_args names, which is a USRP "
            "unless it has driver=, as in driver=rtlsdr"
        )
    misplaced = [known for known in keys if known.endswith("." + key.rpartition(".")[2])]
    close = misplaced or difflib.get_close_matches(key, [*sections, *keys], n=1)
    return f"unknown key {key}" + (f" (did you mean {' or '.join(close)}?)" if close else "")


_PLACE = {"latitude_deg": 58.34, "longitude_deg": 8.52}
# What `init --measure` writes, by the measure's name.
EXAMPLES = {kind.name: _example(kind.example) for kind in RADIO_MEASURES}
EXAMPLE = EXAMPLES["beacon"]
# The 4G survey of Shrestha, Ha, Viet and Romero: 252 by 260 m.
CELLULAR_EXAMPLE = parse_survey(
    {
        "area": {**_PLACE, "lines": 64, "line_spacing_m": 4.0, "line_length_m": 260.0},
        "flight": {"height_m": 20.0},
        "modem": {},
    }
)
