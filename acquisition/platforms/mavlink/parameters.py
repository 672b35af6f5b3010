"""Reads files of parameters, and compares a vehicle's parameters with those that are wanted."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from radiosurvey import firmware_configs
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.platforms.base import Difference
from radiosurvey.acquisition.survey.settings import Survey

CONFIGS = Path(firmware_configs.__file__).resolve().parent
CEILING_MARGIN_M = 10.0  # From the return height up to the fence.
Values = dict[str, float]  # An int is an integer on the vehicle, and a float a REAL32.

_MAX_BYTES, _MAX_ROW = 2_000_000, 200
_NAME = r"([A-Za-z0-9_]{1,16})"
_QGC_ROW = re.compile(rf"\d+[\s;,]+(\d+)[\s;,]+{_NAME}[\s;,]+(\S+?)[\s;,]+(\d+)[\s;,]*")
_PLAIN_ROW = re.compile(rf"{_NAME}[\s;,]+([-+.\d]\S*?)[\s;,]*(#.*)?")
_BEGINS_WITH_NAME = re.compile(r"[A-Z][A-Z0-9]*_[A-Z0-9_]+\b")
_INT32 = "6"


@dataclass(frozen=True)
class Rules:
    """Which parameters a survey wants of one autopilot, and how they are compared."""

    wanted: Callable[[Survey], Values]  # Under the names of all versions.
    essential: Collection[str]  # Without these the vehicle is unsafe or the survey is spoiled.
    renamed: Collection[tuple[str, ...]]  # One setting under several names. A vehicle has one.
    suffices: Mapping[str, Callable[[float], bool]]  # Where more values than one will do.
    masks: Mapping[str, int] = field(default_factory=dict)  # The only bits that matter, or change.
    optional: Collection[str] = ()  # Some versions lack these, and do not need them.

    def differences(self, survey: Survey, actual: Values) -> list[Difference]:
        """Compare a vehicle's parameters with the wanted ones, under the names that it has."""
        found = []
        for name, value in self.wanted(survey).items():
            names = next((group for group in self.renamed if name in group), (name,))
            if name in actual:
                if mask := self.masks.get(name):
                    value = int(value) & mask | int(actual[name]) & ~mask
                same = math.isclose(actual[name], value, rel_tol=1e-6, abs_tol=1e-6)  # float32
                if not same and not (name in self.suffices and self.suffices[name](actual[name])):
                    found.append(Difference(name, value, actual[name], name in self.essential))
            elif name == names[0] and name not in self.optional and not actual.keys() & set(names):
                found.append(Difference(name, value, None, name in self.essential))
        return found


def shipped(autopilot: str) -> Values:
    """The parameters in an autopilot's shipped files, of all versions together."""
    paths = sorted((CONFIGS / autopilot).glob("*.param*"))
    return {name: value for path in paths for name, value in read_params(path).items()}


def read_params(path: Path) -> Values:
    """The autopilot's rows of a file that QGroundControl, Mission Planner or MAVProxy saved."""
    require_file(path, "a file of parameters (.params or .param)", _MAX_BYTES)
    values: Values = {}
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace('"', "")
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        is_qgc = line[:1].isdigit()
        try:
            values |= _qgc_row(line) if is_qgc else _plain_row(line)
        except ValueError:
            if is_qgc or (values and _BEGINS_WITH_NAME.match(line)):  # Else a comment or heading.
                expected = "vehicle, component, name, value and type" if is_qgc else "name, value"
                raise InputError(
                    f"{path}, line {number}: expected {expected}; got {line[:80]!r}."
                ) from None
    if not values:
        raise InputError(
            f"{path} holds no parameters; expected a file of QGroundControl or Mission Planner."
        )
    return values


def _qgc_row(line: str) -> Values:
    component, name, text, kind = _fields(_QGC_ROW, line)
    value = _number(text)
    if kind == _INT32 and not value.is_integer():
        raise ValueError
    return {name.upper(): int(value) if kind == _INT32 else value} if component == "1" else {}


def _plain_row(line: str) -> Values:
    name, text, _ = _fields(_PLAIN_ROW, line)
    return {name.upper(): _number(text)}


def _fields(row: re.Pattern[str], line: str) -> tuple[str, ...]:
    if not (match := row.fullmatch(line[:_MAX_ROW])):
        raise ValueError
    return match.groups()


def _number(text: str) -> float:
    if not math.isfinite(value := float(text.replace(",", "."))):
        raise ValueError
    return value
