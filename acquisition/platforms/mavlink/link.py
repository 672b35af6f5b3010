"""The link to an autopilot through MAVSDK: raw messages, clock exchanges and plain commands.

MAVSDK's own telemetry plugin is not used: its positions lack the vehicle's time stamp or the
estimator's reset counter, and its getters repeat old values for ever.
"""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import mavsdk
from mavsdk.plugins.mavlink_direct import MavlinkDirect, MavlinkMessage

from radiosurvey.acquisition.core.errors import RadioSurveyError
from radiosurvey.acquisition.core.hardware import Clock, wait_for
from radiosurvey.acquisition.platforms.base import Message

REQUEST_MESSAGE = 512
_SET_MESSAGE_INTERVAL = 511
_AUTOPILOT_COMPONENT = 1
_HEARTBEAT, _TIMESYNC = 0, 111
_ERROR, _NOTICE = 3, 5  # QGroundControl raises a banner for an error, and only speaks a notice.
_TURNS_PER_S, _TURNS_PER_PING = 10, 2
_RECENT_MESSAGES = 400  # About five seconds of them.
_STALE_S = 3.0


class Stream(NamedTuple):
    """A message that the autopilot is asked to send."""

    id: int
    rate_hz: float | None  # None if it comes only on request, which is then made every second.
    is_renewed: bool = False  # Whether its rate is set every second, or only when it stops.


class Link:
    """The newest message of each kind from one autopilot, and a way to send it some."""

    def __init__(self, system: Any, clock: Clock) -> None:
        self.system, self.clock = system, clock
        self._system_id = system.get_system_id()
        self._target = {"target_system": self._system_id, "target_component": _AUTOPILOT_COMPONENT}
        self._direct = MavlinkDirect(system)  # Subscriptions end when this is collected.
        self._latest: dict[str, Message] = {}
        self._listener: Callable[[Message], None] | None = None
        self._recent: deque[Message] = deque(maxlen=_RECENT_MESSAGES)
        self._asked_us: deque[int] = deque(maxlen=5 * _TURNS_PER_S)
        self._streams: dict[str, Stream] = {}
        self.pings = True  # Whether clocks are exchanged by PING as well as by TIMESYNC.
        self.subscribe({}, ["HEARTBEAT", "SYSTEM_TIME", "TIMESYNC", "PING"])

    def subscribe(self, streams: dict[str, Stream], unasked: Iterable[str]) -> None:
        """Receive more kinds of message. `maintain` asks for the streams."""
        self._streams |= streams
        for name in (*streams, *unasked):
            self._direct.subscribe_message(name, self._on_message)

    def latest(self, name: str, max_age_s: float = _STALE_S) -> dict[str, Any] | None:
        """The fields of the newest message of a kind, unless it is older than that."""
        message = self._latest.get(name)
        if message is None or self.clock.monotonic_ns() - message.host_ns > max_age_s * 1e9:
            return None
        return message.fields

    def recent(self) -> deque[Message]:
        """The messages of the last few seconds."""
        return self._recent.copy()

    def results(self, command: int, since_ns: int) -> list[int]:
        """The MAV_RESULTs of a command since a time, if COMMAND_ACK is subscribed to. 0 is done."""
        acks = (m for m in self.recent() if m.name == "COMMAND_ACK" and m.host_ns >= since_ns)
        return [ack.fields["result"] for ack in acks if ack.fields["command"] == command]

    def await_heartbeat(self) -> bool:
        """Ask for a heartbeat, and return whether one came."""
        old = self._latest.get("HEARTBEAT")
        self.command(REQUEST_MESSAGE, _HEARTBEAT)
        return wait_for(self.clock, lambda: self._latest.get("HEARTBEAT") is not old, 1.5)

    def send_text(self, text: str, alarm: bool) -> None:
        """Send up to 50 characters, for the autopilot to pass on to the ground station."""
        self._send("STATUSTEXT", severity=_ERROR if alarm else _NOTICE, text=text[:50])

    def command(self, command: int, *params: float) -> None:
        """Send a MAV_CMD, without waiting for its answer."""
        numbered = {f"param{n}": value for n, value in enumerate((*params, *[0] * 7)[:7], start=1)}
        self._send("COMMAND_LONG", command=command, confirmation=0, **self._target, **numbered)

    def listen(self, listener: Callable[[Message], None] | None) -> None:
        """Pass on the last message of each kind, then every new one. It must not block."""
        if listener:
            for message in sorted(self._latest.copy().values(), key=lambda kept: kept.host_ns):
                listener(message)
        self._listener = listener

    def maintain(self, stop: threading.Event) -> None:
        """Exchange clocks and keep asking for the streams, until `stop` is set."""
        turn = 0
        with suppress(RadioSurveyError):  # The clock is gone; the main thread reports that.
            while not stop.is_set():
                for name, stream in self._streams.items() if turn % _TURNS_PER_S == 0 else ():
                    if stream.rate_hz is None:
                        self.command(REQUEST_MESSAGE, stream.id)
                    elif turn == 0 or stream.is_renewed or not self.latest(name):  # As on a reboot.
                        self.command(_SET_MESSAGE_INTERVAL, stream.id, 1e6 / stream.rate_hz)
                self._exchange_clocks(ping=self.pings and turn % _TURNS_PER_PING == 0)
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
            self.command(REQUEST_MESSAGE, _TIMESYNC)

    def _on_message(self, raw: Any, _user_data: None) -> None:
        """Runs on MAVSDK's only callback thread."""
        if (raw.system_id, raw.component_id) != (self._system_id, _AUTOPILOT_COMPONENT):
            return
        name, fields = raw.message_name, json.loads(raw.fields_json)
        if name == "PING" or (name == "TIMESYNC" and fields["tc1"]):
            asked_us = fields["time_usec"] if name == "PING" else fields["ts1"] // 1000
            if asked_us not in self._asked_us:
                return  # It answers another program, on another clock.
        if name == "COMMAND_ACK" and fields["command"] in (REQUEST_MESSAGE, _SET_MESSAGE_INTERVAL):
            return
        self._latest[name] = message = Message(self.clock.monotonic_ns(), name, fields)
        self._recent.append(message)
        if listener := self._listener:
            listener(message)

    def _send(self, name: str, **fields: float | str) -> None:
        with suppress(mavsdk.MavsdkError):  # The link is down. All of these are sent again.
            self._direct.send_message(MavlinkMessage(name, fields_json=json.dumps(fields)))
