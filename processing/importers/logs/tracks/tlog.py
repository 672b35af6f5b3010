"""The track in a ground station's log of MAVLink messages (.tlog)."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.importers.logs.times import Times
from radiosurvey.processing.importers.logs.tracks.track import Fixes
from radiosurvey.processing.positions.given_track import ABOVE_HOME

_FRAME_START = re.compile(rb"(?<=\0.{7})[\xfd\xfe]", re.DOTALL)  # A stamp's first byte is 0.
_TLOG_MESSAGES = (
    mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT,
    mavlink.MAVLINK_MSG_ID_SYSTEM_TIME,
    mavlink.MAVLINK_MSG_ID_ATTITUDE,
)


def read_tlog(path: Path) -> Fixes:
    """Read positions, timed by arrival. The vehicle's UTC, if told, corrects the laptop's."""
    positions, angles, errors_s = [], [], []
    for stamp_s, message in _tlog_messages(path.read_bytes()):
        if message.get_type() == "GLOBAL_POSITION_INT":
            place = message.lat / 1e7, message.lon / 1e7, message.relative_alt / 1e3
            positions.append((message.get_srcSystem(), stamp_s, *place))
        elif message.get_type() == "ATTITUDE":
            angles.append((stamp_s, message.roll, message.pitch, message.yaw))
        elif message.time_unix_usec > 1e15:
            errors_s.append(message.time_unix_usec / 1e6 - stamp_s)
    table = np.array(positions).reshape(-1, 5)
    if len(np.unique(table[:, 0])) > 1:
        raise InputError(f"{path} follows several vehicles; use the one vehicle's own .ulg.")
    error_s, turns = np.median(errors_s or 0), np.array(angles).reshape(-1, 4)
    attitudes = np.column_stack([turns[:, 0] + error_s, np.degrees(turns[:, 1:])])
    return Fixes(Times(table[:, 1] + error_s, "1970"), table[:, 2:], ABOVE_HOME, None, attitudes)


def _tlog_messages(raw: bytes) -> Iterator[tuple[float, Any]]:
    """Each frame follows its time of arrival. Only the wanted ones are decoded."""
    codec, at = mavlink.MAVLink(None), 8
    while at + 12 <= len(raw):
        if raw[at] == mavlink.PROTOCOL_MARKER_V2:
            end = at + 12 + raw[at + 1] + 13 * (raw[at + 2] & 1)  # With its signature, if any.
            number, component = int.from_bytes(raw[at + 7 : at + 10], "little"), raw[at + 6]
        elif raw[at] == mavlink.PROTOCOL_MARKER_V1:
            end, number, component = at + 8 + raw[at + 1], raw[at + 5], raw[at + 4]
        else:  # Damage: look for the next frame.
            at = found.start() if (found := _FRAME_START.search(raw, at)) else len(raw)
            continue
        if number in _TLOG_MESSAGES and component == mavlink.MAV_COMP_ID_AUTOPILOT1:
            try:
                message = codec.decode(bytearray(raw[at:end]))
                yield int.from_bytes(raw[at - 8 : at], "big") / 1e6, message
            except mavlink.MAVError:
                pass
        at = end + 8
