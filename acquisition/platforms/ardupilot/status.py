"""ArduPilot's flight mode, and its reasons for a refusal."""

import re
from enum import IntEnum
from typing import NamedTuple

from radiosurvey.acquisition.platforms.mavlink.link import Link
from radiosurvey.acquisition.platforms.mavlink.reports import ARMED_FLAG

_CRITICAL = 5  # Of MAV_STATE: the RC, the battery, the ground station or the estimator has failed.
_REFUSAL = re.compile(r"(?:PreArm|Arm|Auto): (.+)|(Mode change .+)")


class Mode(IntEnum):
    """The flight modes of Copter that we order, or name."""

    AUTO = 3
    GUIDED = 4
    RTL = 6
    LAND = 9
    SMART_RTL = 21
    AUTO_RTL = 27


class Status(NamedTuple):
    """What a heartbeat says."""

    mode: int
    armed: bool
    failsafe: bool = False


def status(link: Link) -> Status | None:
    """Read the latest heartbeat. None while the link is down."""
    if (heartbeat := link.latest("HEARTBEAT")) is None:
        return None
    armed = bool(heartbeat["base_mode"] & ARMED_FLAG)
    return Status(heartbeat["custom_mode"], armed, heartbeat["system_status"] == _CRITICAL)


def refusals(link: Link, since_ns: int) -> list[str]:
    """The reasons for not arming or not starting that it has given since a time, each once."""
    texts = (m.fields for m in link.recent() if m.name == "STATUSTEXT" and m.host_ns >= since_ns)
    matches = (_REFUSAL.match(fields["text"]) for fields in texts)
    return list(dict.fromkeys((match[1] or match[2]).strip() for match in matches if match))
