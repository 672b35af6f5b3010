"""PX4's reasons for refusing to arm or to fly a mission.

PX4 sends its status texts only to a ground station. Its events go to every link, each as a hash
of its name. The names below are those of PX4 1.15 and 1.18.
"""

import struct
from collections.abc import Iterable
from typing import Any

from radiosurvey.acquisition.core.hardware import wait_for
from radiosurvey.acquisition.platforms.mavlink.link import Link

NO_MISSION = "it cannot fly the mission"
_THROTTLE = "the throttle stick is too high"
_REASONS = {
    "check_rc_dl_no_dllink": "no ground station is connected",
    "check_modes_global_pos": "it has no global position",
    "check_modes_home_position": "it has no home position",
    "check_modes_mission": NO_MISSION,
    "commander_arm_denied_calibrating": "it is calibrating",
    "commander_arm_denied_throttle_center": _THROTTLE,
    "commander_arm_denied_throttle_high": _THROTTLE,
    "commander_arm_denied_throttle_unsafe": _THROTTLE,
    "navigator_mis_first_wp_too_far": "the first waypoint is beyond MIS_DIST_1WP",
    "navigator_mis_geofence_violation": "a waypoint is outside the geofence",
    "navigator_mis_land_missing": "MIS_TKO_LAND_REQ demands a landing item",
    "navigator_mis_add_land_or_rm_to": "MIS_TKO_LAND_REQ demands a landing item",
    "navigator_mis_takeoff_or_land_missing": "MIS_TKO_LAND_REQ demands a landing item",
    "navigator_mis_no_home_rel_alt": "it has no home position",
    "navigator_mis_takeoff_too_low": "the take-off height is too low",
}
_SUMMARY = "commander_arming_check_summary"
_RUN_ARMING_CHECKS = 401
_HOLD_BIT = 1 << 4  # Of the modes that PX4 can arm in.


def event_id(name: str) -> int:
    """The low 24 bits of the name's FNV-1a hash, under the autopilot's component number."""
    value = 0x811C9DC5
    for byte in name.encode():
        value = (value ^ byte) * 0x01000193 & 0xFFFFFFFF
    return 1 << 24 | value & 0xFFFFFF


_BY_ID = {event_id(name): reason for name, reason in _REASONS.items()}


def arming_report(link: Link, since_ns: int | None = None) -> list[dict[str, Any]]:
    """Have PX4 run its arming checks. Return the events since then, or since an earlier time."""
    asked_ns = link.clock.monotonic_ns()
    link.command(_RUN_ARMING_CHECKS)
    wait_for(link.clock, lambda: any(map(_is_summary, events_since(link, asked_ns))), 3)
    link.clock.sleep(0.5)  # The problems follow the summary.
    return events_since(link, since_ns or asked_ns)


def events_since(link: Link, host_ns: int) -> list[dict[str, Any]]:
    """The fields of the recent EVENT messages that arrived at or after a time."""
    return [m.fields for m in link.recent() if m.name == "EVENT" and m.host_ns >= host_ns]


def reasons(events: Iterable[dict[str, Any]]) -> list[str]:
    """The reasons for a refusal that some events give, each once."""
    return list(dict.fromkeys(_BY_ID[event["id"]] for event in events if event["id"] in _BY_ID))


def causes(events: Iterable[dict[str, Any]]) -> list[str]:
    """The reasons, without the one that says only that a mission cannot be flown."""
    return [reason for reason in reasons(events) if reason != NO_MISSION]


def _is_summary(event: dict[str, Any]) -> bool:
    """Whether the event opens a report of the arming checks."""
    return bool(event["id"] == event_id(_SUMMARY))


def can_arm_holding(events: Iterable[dict[str, Any]]) -> bool:
    """Whether a report among the events says that PX4 could be armed in Hold mode."""
    summaries = (bytes(event["arguments"]) for event in events if _is_summary(event))
    return any(struct.unpack_from("<I", fields, 9)[0] & _HOLD_BIT for fields in summaries)
