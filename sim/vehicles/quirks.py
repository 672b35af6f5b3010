"""Two messages as PX4 sends them, which pymavlink's definitions cannot make."""

import struct
from enum import IntEnum
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

_EVENT_ID, _EVENT_CRC_EXTRA = 410, 160
_AUTOPILOT = 1 << 24


class Event(IntEnum):
    """The ids of some PX4 events, from the list that 1.15.4 builds."""

    ARMING_SUMMARY = 11047904
    NO_MISSION = 377561
    NO_GROUND_STATION = 6801787
    LANDING_REQUIRED = 8459921
    UNSUPPORTED_COMMAND = 8775715
    TAKEOFF_NOT_FIRST = 16663074
    TAKEOFF_TOO_LOW = 12208749
    FIRST_WAYPOINT_TOO_FAR = 11675604
    OUTSIDE_GEOFENCE = 2831661


class _Packed(mavlink.MAVLink_message):  # type: ignore[misc]
    def __init__(self, number: int, name: str, crc_extra: int, payload: bytes) -> None:
        super().__init__(number, name)
        self._parts = crc_extra, payload

    def pack(self, codec: Any, force_mavlink1: bool = False) -> Any:
        return self._pack(codec, *self._parts, force_mavlink1=force_mavlink1)


def timesync_reply(boot_ns: int, asked_ns: int, target: tuple[int, int]) -> Any:
    """Make a TIMESYNC reply, addressed to a `target` system and component."""
    plain = mavlink.MAVLink_timesync_message
    payload = struct.pack("<qqBB", boot_ns, asked_ns, *target)
    return _Packed(plain.id, "TIMESYNC", plain.crc_extra, payload)


def event(kind: Event, boot_s: float, arguments: bytes = b"") -> Any:
    """Make an EVENT message."""
    payload = struct.pack("<IIHBBB40s", _AUTOPILOT | kind, int(boot_s * 1e3), 0, 0, 0, 0, arguments)
    return _Packed(_EVENT_ID, "EVENT", _EVENT_CRC_EXTRA, payload)
