"""The PX4 parameters that a survey wants, and how a vehicle's differ from them."""

import math
import re
from collections.abc import Callable
from pathlib import Path

from radiosurvey import firmware_configs
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.platforms.base import Difference
from radiosurvey.acquisition.survey.settings import Survey

CONFIGS = Path(firmware_configs.__file__).resolve().parent
Values = dict[str, float]  # An int is an INT32 on the vehicle, and a float a REAL32.

# Without these the vehicle is unsafe or the survey is spoiled. The others are advice.
_ESSENTIAL = frozenset(
    {
        "COM_LOW_BAT_ACT",
        "COM_RC_OVERRIDE",
        "COM_RCL_EXCEPT",
        "GF_ACTION",
        "GF_MAX_VER_DIST",
        "MAN_OVERRIDE_SPD",
        "MPC_XY_CRUISE",
        "NAV_RCL_ACT",
        "RTL_RETURN_ALT",
        "RTL_TYPE",
    }
)
# Where more values than the shipped one will do.
_SUFFICES: dict[str, Callable[[float], bool]] = {
    "COM_RC_OVERRIDE": lambda bits: int(bits) & 1 == 1,  # The sticks end automatic modes.
    "COM_RCL_EXCEPT": lambda bits: int(bits) & 3 == 0,  # Neither Mission nor Hold is exempt.
    "MAN_OVERRIDE_SPD": lambda speed: speed > 0,
}
_GNSS_PREFIXES = ("EKF2_GPS_POS_", "SENS_GPS0_OFF", "SENS_GNSS0_OFF")
# One setting under the names of different PX4 versions. A vehicle has one of each group.
_RENAMED = (
    ("COM_RC_OVERRIDE", "MAN_OVERRIDE_SPD"),
    *(tuple(prefix + axis for prefix in _GNSS_PREFIXES) for axis in "XYZ"),
)
_CEILING_MARGIN_M = 10.0
_MAX_BYTES = 2_000_000
_ROW = re.compile(r"\d+[\s;,]+(\d+)[\s;,]+([A-Za-z0-9_]{1,16})[\s;,]+(\S+?)[\s;,]+(\d+)[\s;,]*")


def read_params(path: Path) -> Values:
    """The autopilot's rows of a QGroundControl .params file."""
    require_file(path, "a QGroundControl .params file", _MAX_BYTES)
    values: Values = {}
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace('"', "")
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if not line[:1].isdigit():  # A comment, a heading or an empty row.
            continue
        row = _ROW.fullmatch(line) if len(line) < 200 else None
        try:
            value = float(row[3].replace(",", ".")) if row else math.nan
        except ValueError:
            row = None
        if row is None or (row[4] == "6" and not value.is_integer()):
            raise InputError(
                f"{path}, line {number}: expected vehicle, component, name, value and type; "
                f"got {line[:80]!r}."
            )
        if row[1] == "1":
            values[row[2].upper()] = int(value) if row[4] == "6" else value
    if not values:
        raise InputError(f"{path} holds no parameters; expected a QGroundControl .params file.")
    return values


def wanted_parameters(survey: Survey) -> Values:
    """The shipped files of all versions, with the survey's own speed, heights and antenna."""
    wanted: Values = {}
    for path in sorted((CONFIGS / "px4").glob("*.params")):
        wanted |= read_params(path)
    wanted["MPC_XY_CRUISE"] = survey.flight.speed_m_s
    wanted["RTL_RETURN_ALT"] = survey.return_height_m
    wanted["GF_MAX_VER_DIST"] = survey.return_height_m + _CEILING_MARGIN_M
    for axis, offset_m in zip("XYZ", survey.vehicle.gnss_offset_m or (), strict=False):
        wanted |= {prefix + axis: offset_m for prefix in _GNSS_PREFIXES}
    return wanted


def differences(wanted: Values, actual: Values) -> list[Difference]:
    """Compare a vehicle's parameters with the wanted ones, under the names that it has."""
    found = []
    for name, value in wanted.items():
        names = next((group for group in _RENAMED if name in group), (name,))
        if name in actual:
            same = math.isclose(actual[name], value, rel_tol=1e-6, abs_tol=1e-6)  # float32
            if not same and not (name in _SUFFICES and _SUFFICES[name](actual[name])):
                found.append(Difference(name, value, actual[name], name in _ESSENTIAL))
        elif name == names[0] and not actual.keys() & set(names):
            found.append(Difference(name, value, None, name in _ESSENTIAL))
    return found
