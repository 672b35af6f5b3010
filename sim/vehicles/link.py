"""MAVLink 2 over loopback UDP, with the delay of a serial line."""

import random
import socket
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from radiosurvey.sim.bench import STEP_S, Bench

LOOPBACK = "127.0.0.1"
_DELAY_S, _SLOW_DELAY_S = (0.005, 0.02), (0.02, 0.2)
_CONGESTION_STEPS = 80


def free_port() -> int:
    """Find a UDP port on loopback that is not in use."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


class Link:
    """The simulated PX4's MAVLink connection, with a wandering delay. Messages never overtake."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._peer = bench, (LOOPBACK, bench.setup.port)
        self._rng = random.Random(bench.setup.seed)
        self._congestion = {"up": 0.0, "down": 0.0}
        self._range_s, self._dead = _DELAY_S, False
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((LOOPBACK, 0))
        self._socket.setblocking(False)
        self._codec = mavlink.MAVLink(None, srcSystem=1, srcComponent=1)
        self._codec.robust_parsing = True
        self._up: deque[tuple[int, Any]] = deque()
        self._down: deque[tuple[int, bytes]] = deque()

    def close(self) -> None:
        """Close the socket."""
        self._socket.close()

    def send(self, step: int, message: Any) -> None:
        """Queue a message for the companion, unless the link is down."""
        if not self._dead:
            self._down.append((self._due(step, "down"), message.pack(self._codec)))
        self._codec.seq = (self._codec.seq + 1) % 256

    def deliver(self, step: int) -> None:
        """Update the link's faults and delay, and send the queued messages that are due."""
        bench = self._bench
        self._dead = bench.faulty("link_loss") or bench.faulty("reboot")
        self._range_s = _SLOW_DELAY_S if bench.faulty("slow_link") else _DELAY_S
        if step % _CONGESTION_STEPS == 0:
            self._congestion = {way: self._rng.random() for way in self._congestion}
        while self._down and self._down[0][0] <= step:
            self._socket.sendto(self._down.popleft()[1], self._peer)

    def receive(self, step: int) -> Iterator[Any]:
        """Yield the companion's messages that have arrived by a step."""
        with suppress(BlockingIOError):
            while True:
                messages = self._codec.parse_buffer(self._socket.recv(65536)) or []
                if not self._dead:
                    self._up.extend((self._due(step, "up"), message) for message in messages)
        while self._up and self._up[0][0] <= step:
            yield self._up.popleft()[1]

    def _due(self, step: int, way: str) -> int:
        least_s, most_s = self._range_s
        share = self._congestion[way] * self._rng.uniform(0.5, 1)
        return step + round((least_s + share * (most_s - least_s)) / STEP_S)
