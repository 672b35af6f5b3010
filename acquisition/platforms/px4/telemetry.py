"""A MAVLink message as it is kept, and the PX4 codes that we read from one."""

from typing import Any, NamedTuple

ARMED_FLAG = 128
HOLD_MODE, MISSION_MODE = 0x03040000, 0x04040000
MODE_NAMES = {
    MISSION_MODE: "flying the mission",
    HOLD_MODE: "holding",
    0x05040000: "returning",
    0x06040000: "landing",
}
RTK_FIXED = 6


class Message(NamedTuple):
    host_ns: int  # Arrival, on the companion's clock. Poses are timed by their own stamps.
    name: str
    fields: dict[str, Any]
