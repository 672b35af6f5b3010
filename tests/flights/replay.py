"""Answers our requests with what real ArduCopter answered to the same ones. It models nothing."""

import math
import socket
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from radiosurvey.acquisition.core.hardware import SystemClock
from radiosurvey.acquisition.platforms.connection import connect
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.sim.vehicles.link import free_port
from tests.builders import frames, survey

# Recorded from Copter 4.7.0-dev in software-in-the-loop, by benchmarks/ardupilot_exchanges.py.
EXCHANGES = Path(__file__).parent / "ardupilot"
_TAKEOFF = {"takeoff_latitude_deg": 47.4, "takeoff_longitude_deg": 8.5}
(PLAN,) = make_plans(
    survey(area={"latitude_deg": 47.4002}, flight=_TAKEOFF, vehicle={"autopilot": "ardupilot"})
)
STREAMS = {1, 24, 31, 33, 111, 193, 242}  # Status, GNSS, poses, TIMESYNC, estimator and home.
ORDERS = {176: "mode", 400: "arm", 300: "start", 20: "return"}
_HEARTBEAT, _SYS_STATUS = 0, 1
_ON_THE_GROUND = STREAMS - {111} | {_HEARTBEAT, 42}  # With MISSION_CURRENT.
_CODEC = mavlink.MAVLink(None)


def number(frame):
    return int.from_bytes(frame[7:10], "little")


def decoded(frame):
    return _CODEC.decode(bytearray(frame))


def _request(frame):
    """What tells one of our requests from the others, or None if it needs no particular answer."""
    message = decoded(frame)
    fields = message.to_dict() | {"confirmation": 0}
    if message.get_type() == "COMMAND_LONG":
        return None if message.command in (511, 512) else fields
    is_asked = message.get_type().startswith(("PARAM_", "MISSION_"))
    return fields if is_asked and message.get_type() != "MISSION_ACK" else None


def _order(request):
    return ORDERS.get(request["command"]) if request["mavpackettype"] == "COMMAND_LONG" else None


class Exchange(SystemClock):
    """One recording, and the clock of its replay.

    That clock all but stands still, so that a busy computer makes no time run out. A pause of half
    a second or more plays so much of what the vehicle sent while it stood on the ground.
    """

    def __init__(self, name):
        self.orders, self.after = [], {}  # By order: what happens in place of its recorded answer.
        self.lets_time_pass = False  # In short pauses too.
        self.heartbeats, self._ground, self._steps = [], [], []
        for sent_s, frame in frames(EXCHANGES / f"{name}.tlog.xz"):
            if frame[6] == 191 and (request := _request(frame)):
                self._steps.append((request, []))
                until_s = sent_s + (1.5 if _order(request) else math.inf)
            elif frame[6] == 1 and self._steps:
                self._steps[-1][1].extend([frame] if sent_s < until_s else [])
            elif frame[6] == 1 and number(frame) in _ON_THE_GROUND:
                self._ground.append((sent_s, frame))
            if frame[6] == 1 and number(frame) == _HEARTBEAT:
                self.heartbeats.append(frame)
        self.heartbeat, self._step, self._link = self.heartbeats[0], 0, None
        self._zero_s = self.now_s = self._ground[0][0]
        self._began_ns, self._sending = time.monotonic_ns(), threading.Lock()

    def monotonic_ns(self):
        crawled_ns = (time.monotonic_ns() - self._began_ns) // 100
        return round((self.now_s - self._zero_s + 100) * 1e9) + crawled_ns

    def sleep(self, seconds):
        until_s = self.now_s + seconds
        if self.lets_time_pass:
            self.now_s = until_s
        if seconds < 0.5:
            return time.sleep(seconds / 5)
        while self._ground[0][0] < until_s:
            self.now_s, frame = self._ground.pop(0)
            self.hear(frame)

    def hear(self, frame):
        """Send one message, and wait until the link has it."""
        name, deadline_s = mavlink.mavlink_map[number(frame)].msgname, time.monotonic() + 60
        old = self._link.latest(name, 1e9)
        with self._sending:
            self.send([frame])
        while self._link.latest(name, 1e9) is old:
            assert time.monotonic() < deadline_s
            time.sleep(0.0005)

    def settle(self):
        """Wait until the link has all that was sent."""
        self.hear(next(frame for _, frame in self._ground if number(frame) == _SYS_STATUS))

    def send(self, some):
        for first in range(0, len(some), 20):
            self._socket.sendto(b"".join(some[first : first + 20]), self._address)

    def answers(self, order):
        """The frames that followed an order."""
        return next(a for request, a in self._steps if _order(request) == order)

    def play(self, some):
        self.heartbeat = [self.heartbeat, *(f for f in some if number(f) == _HEARTBEAT)][-1]
        self.send(some)

    @contextmanager
    def connected(self):
        self._socket, stop = socket.socket(type=socket.SOCK_DGRAM), threading.Event()
        self._address = "127.0.0.1", free_port()
        self._socket.bind(("127.0.0.1", 0))
        self._socket.settimeout(0.05)
        thread = threading.Thread(target=self._serve, args=(stop,))
        thread.start()
        try:
            with connect(f"udpin://127.0.0.1:{self._address[1]}", self, 60) as vehicle:
                self._link = vehicle.link
                yield vehicle
        finally:
            stop.set()
            thread.join()
            self._socket.close()

    def _serve(self, stop):
        while not stop.is_set():
            try:
                frame = self._socket.recv(300)
            except TimeoutError:
                with self._sending:
                    self.send([] if self._link else [self.heartbeat])
                continue
            with self._sending:
                if request := _request(frame):
                    self._answer(request)
                elif number(frame) == 76 and (m := decoded(frame)).command == 512 and not m.param1:
                    self.send([self.heartbeat])

    def _answer(self, request):
        """MAVSDK may repeat a request, and a test may leave some out."""
        if order := _order(request):
            self.orders.append(order)
        for step in range(self._step, len(self._steps)):
            if self._steps[step][0] == request:
                self._step, some = step, self._steps[step][1]
                return self.after.get(order, self.play)(some)
