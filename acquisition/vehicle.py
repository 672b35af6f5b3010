"""The link to PX4 through MAVSDK: raw telemetry, clock exchanges and plain commands."""

import json
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import mavsdk
import numpy as np
from mavsdk.plugins.mavlink_direct import MavlinkDirect, MavlinkMessage

from acquisition import px4_events
from acquisition.errors import RadioSurveyError
from acquisition.hardware import Clock
from acquisition.telemetry import ARMED_FLAG, MISSION_MODE, MODE_NAMES, Message
from acquisition.track import Track

# Name: (message id, rate to ask for in Hz). MAVSDK's own telemetry plugin is not used, because
# its positions lack the vehicle's time stamp or the estimator's reset counter.
_STREAMS = {
    "ODOMETRY": (331, 30),
    "GLOBAL_POSITION_INT": (33, 5),
    "GPS_RAW_INT": (24, 5),
    "SYS_STATUS": (1, 1),
    "HOME_POSITION": (242, 0.5),
}
_UNASKED = (
    *("HEARTBEAT", "GPS_GLOBAL_ORIGIN", "GPS2_RAW", "MISSION_CURRENT", "EVENT"),
    *("SYSTEM_TIME", "TIMESYNC", "PING"),
)
_AUTOPILOT_COMPONENT = 1
_SET_MESSAGE_INTERVAL, _REQUEST_MESSAGE, _RUN_ARMING_CHECKS = 511, 512, 401
_HEARTBEAT, _GPS_GLOBAL_ORIGIN, _TIMESYNC = 0, 49, 111
_ERROR, _NOTICE = 3, 5  # QGroundControl raises a banner for an error, and only speaks a notice.
_TURNS_PER_S, _TURNS_PER_PING = 10, 2
_RECENT_MESSAGES = 300  # About four seconds of them.
_STALE_S = 3.0


class Vehicle:
    """A connected autopilot. MAVSDK's getters repeat old values for ever; `latest` does not."""

    def __init__(self, system: Any, clock: Clock) -> None:
        self.system, self.clock = system, clock
        self._system_id = system.get_system_id()
        self._target = {"target_system": self._system_id, "target_component": _AUTOPILOT_COMPONENT}
        self._direct = MavlinkDirect(system)  # Subscriptions end when this is collected.
        self._latest: dict[str, Message] = {}
        self._listener: Callable[[Message], None] | None = None
        self._recent: deque[Message] = deque(maxlen=_RECENT_MESSAGES)
        self._events: deque[Message] = deque(maxlen=200)
        self._asked_us: deque[int] = deque(maxlen=5 * _TURNS_PER_S)
        for name in (*_STREAMS, *_UNASKED):
            self._direct.subscribe_message(name, self._on_message)

    def latest(self, name: str, max_age_s: float = _STALE_S) -> dict[str, Any] | None:
        message = self._latest.get(name)
        if message is None or self.clock.monotonic_ns() - message.host_ns > max_age_s * 1e9:
            return None
        return message.fields

    @property
    def armed(self) -> bool | None:
        """None while the link is down."""
        heartbeat = self.latest("HEARTBEAT")
        return None if heartbeat is None else bool(heartbeat["base_mode"] & ARMED_FLAG)

    @property
    def mode(self) -> int | None:
        heartbeat = self.latest("HEARTBEAT")
        return None if heartbeat is None else int(heartbeat["custom_mode"])

    @property
    def in_mission(self) -> bool:
        return self.mode == MISSION_MODE

    def can_place(self) -> bool:
        """Whether a reading of the last second would get a position, by the code that gives it."""
        times_s = self.clock.monotonic_ns() / 1e9 - np.array([0.5, 0.75, 1.0])
        poses = Track(self._recent.copy()).poses(times_s, (0, 0, 0))
        return bool(np.isfinite(poses.latitude_deg).any() and self.latest("HOME_POSITION", 10))

    def events_since(self, host_ns: int) -> list[dict[str, Any]]:
        return [event.fields for event in self._events.copy() if event.host_ns >= host_ns]

    def arming_report(self) -> list[dict[str, Any]]:
        """Have PX4 run its arming checks, and return the events that it then sends."""
        asked_ns = self.clock.monotonic_ns()
        self._command(_RUN_ARMING_CHECKS)
        self.wait_for(lambda: any(map(px4_events.is_summary, self.events_since(asked_ns))), 3)
        self.clock.sleep(0.5)  # The problems follow the summary.
        return self.events_since(asked_ns)

    @property
    def state(self) -> str:
        if (mode := self.mode) is None:
            return "no link"
        return MODE_NAMES.get(mode, "pilot in control") if self.armed else "disarmed"

    def await_heartbeat(self) -> bool:
        """Whether a heartbeat came that is newer than this call."""
        old = self._latest.get("HEARTBEAT")
        self._command(_REQUEST_MESSAGE, _HEARTBEAT)
        return self.wait_for(lambda: self._latest.get("HEARTBEAT") is not old, 1.5)

    def tell_pilot(self, text: str, alarm: bool = True) -> None:
        """PX4 passes this on to the ground station if MAV_1_FORWARD is on."""
        self._send("STATUSTEXT", severity=_ERROR if alarm else _NOTICE, text=text[:50])

    def wait_for(self, condition: Callable[[], object], timeout_s: float) -> bool:
        deadline_ns = self.clock.monotonic_ns() + timeout_s * 1e9
        while not condition():
            if self.clock.monotonic_ns() > deadline_ns:
                return False
            self.clock.sleep(0.05)
        return True

    def listen(self, listener: Callable[[Message], None] | None) -> None:
        """Pass on the last message of each kind, then every new one. It must not block."""
        if listener:
            for message in sorted(self._latest.copy().values(), key=lambda kept: kept.host_ns):
                listener(message)
        self._listener = listener

    def maintain(self, stop: threading.Event) -> None:
        """Exchange clocks, and keep asking for what PX4 sends only on request."""
        turn = 0
        with suppress(RadioSurveyError):  # The clock is gone; the main thread reports that.
            while not stop.is_set():
                if turn % _TURNS_PER_S == 0:
                    self._command(_REQUEST_MESSAGE, _GPS_GLOBAL_ORIGIN)
                    for name, (message_id, rate_hz) in _STREAMS.items():
                        if turn == 0 or self.latest(name) is None:  # A reboot forgets them.
                            self._command(_SET_MESSAGE_INTERVAL, message_id, 1e6 / rate_hz)
                self._exchange_clocks(ping=turn % _TURNS_PER_PING == 0)
                self.clock.sleep(1 / _TURNS_PER_S)
                turn += 1

    def _exchange_clocks(self, ping: bool) -> None:
        """`VehicleClock` says what each answer proves."""
        asked_us = self.clock.monotonic_ns() // 1000
        self._asked_us.append(asked_us)
        # PX4 would pass a message to nobody in particular on to the slow telemetry radio.
        self._send("TIMESYNC", tc1=0, ts1=1000 * asked_us, **self._target)
        if ping:
            self._send("PING", time_usec=asked_us, seq=0, target_system=0, target_component=0)
            self._command(_REQUEST_MESSAGE, _TIMESYNC)

    def _on_message(self, raw: Any, _user_data: None) -> None:
        """Runs on MAVSDK's only callback thread."""
        if (raw.system_id, raw.component_id) != (self._system_id, _AUTOPILOT_COMPONENT):
            return
        name, fields = raw.message_name, json.loads(raw.fields_json)
        if name == "PING" or (name == "TIMESYNC" and fields["tc1"]):
            asked_us = fields["time_usec"] if name == "PING" else fields["ts1"] // 1000
            if asked_us not in self._asked_us:
                return  # It answers another program, on another clock.
        self._latest[name] = message = Message(self.clock.monotonic_ns(), name, fields)
        (self._events if name == "EVENT" else self._recent).append(message)
        if listener := self._listener:
            listener(message)

    def _command(self, command: int, *params: float) -> None:
        numbered = {f"param{n}": value for n, value in enumerate((*params, *[0] * 7)[:7], start=1)}
        self._send("COMMAND_LONG", command=command, confirmation=0, **self._target, **numbered)

    def _send(self, name: str, **fields: float | str) -> None:
        with suppress(mavsdk.MavsdkError):  # The link is down. All of these are sent again.
            self._direct.send_message(MavlinkMessage(name, fields_json=json.dumps(fields)))
