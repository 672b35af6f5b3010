"""A consumer's GNSS receiver, which sends NMEA at the far end of a pseudo-terminal."""

import cmath
import math
import operator
import os
import select
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import reduce

import numpy as np

from radiosurvey.acquisition.survey.on_foot import OnFoot
from radiosurvey.sim.bench import GNSS_PORT, Bench
from radiosurvey.sim.vehicles.walker import Walker
from radiosurvey.sim.world.earth import GEOID_M, GROUND_AMSL_M
from radiosurvey.sim.world.site import site_of

BAUD = 38_400  # Unless the survey names another.
DELAY_S, _JITTER_S = 0.15, 0.1  # From a fix to its first byte: the least, and how much more.
ERROR_M, _CANYON = 3.0, 4.0  # The horizontal RMS error. That of the height is 1.5 times as large.
_ERROR_MEMORY_S, _CANYON_S = 30.0, 3.0
_START = datetime(2025, 6, 30, 23, 59, 30, tzinfo=UTC)  # So every walk passes midnight.
_PATIENCE_WALL_S = 0.3


class SimulatedGnss:
    """Reports a walker's position, late and with an error that wanders.

    The bytes take their time at its baud rate, and are noise on a port that is set to another.
    """

    def __init__(self, bench: Bench, walker: Walker) -> None:
        survey = bench.setup.survey
        self._bench, self._walker, self._site = bench, walker, site_of(survey)
        self._baud = survey.part(OnFoot).walk.baud or BAUD
        self._rng = np.random.default_rng([bench.setup.seed, 5])
        self._ends: tuple[int, ...] = ()  # Ours, and the one that the recorder opens.
        self._output = deque[tuple[float, bytes]]()
        self._epoch, self._scale = 0, 1.0
        self._error_rng = np.random.default_rng([bench.setup.seed, 6])
        self._error = self._error_rng.normal(size=3)  # East, north and up, in standard deviations.
        self._place = self._written_place(0j)
        self._written_wall_s = -math.inf
        self._plug_in()

    def close(self) -> None:
        """Remove the device."""
        (self._bench.folder / GNSS_PORT).unlink(missing_ok=True)
        for end in self._ends:
            os.close(end)
        self._ends = ()

    def step(self) -> None:
        """Make a fix if one is due, and send what is due."""
        bench, now_s = self._bench, self._bench.time_s
        if now_s + 1e-9 >= self._epoch / bench.setup.gnss_rate_hz:
            if bench.faulty("gnss_unplug"):
                self.close()
            elif not self._ends:
                self._plug_in()
            self._queue(self._sentences())
            self._epoch += 1
        while self._output and self._output[0][0] <= now_s:
            self._send(self._output.popleft()[1])

    def holds_time(self) -> bool:
        """Above real time, wait a moment for a reader that a busy computer has made late."""
        if self._bench.setup.speed <= 1 or not self._ends:
            return False
        is_recent = time.monotonic() - self._written_wall_s < _PATIENCE_WALL_S
        return is_recent and self._is_unread()

    def _is_unread(self) -> bool:
        return bool(select.select(self._ends[1:], [], [], 0)[0])

    def _plug_in(self) -> None:
        import termios  # Not at the top: `help(radiosurvey)` imports this module on any system.
        import tty

        self.close()
        self._ends = os.openpty()
        tty.setraw(self._ends[1])
        settings = termios.tcgetattr(self._ends[1])
        settings[4] = settings[5] = getattr(termios, f"B{self._baud}", settings[4])
        termios.tcsetattr(self._ends[1], termios.TCSANOW, settings)
        self._speed = settings[4]
        os.set_blocking(self._ends[0], False)
        (self._bench.folder / GNSS_PORT).symlink_to(os.ttyname(self._ends[1]))

    def _send(self, data: bytes) -> None:
        import termios

        if not self._ends or self._bench.faulty("gnss_silent"):
            return
        is_standard = hasattr(termios, f"B{self._baud}")
        if is_standard and termios.tcgetattr(self._ends[1])[4] != self._speed:
            data = self._rng.bytes(len(data))
        if not self._is_unread():
            self._written_wall_s = time.monotonic()
        with suppress(BlockingIOError):  # Nobody reads.
            os.write(self._ends[0], data)

    def _queue(self, sentences: list[str]) -> None:
        """What the port has no time for before the next fix is dropped."""
        rng, now_s = self._rng, self._bench.time_s
        due_s = now_s + DELAY_S + rng.uniform(0, _JITTER_S)
        due_s = max(due_s, self._output[-1][0] if self._output else 0)
        for body in sentences:
            line = bytearray(f"${body}*{reduce(operator.xor, body.encode()):02X}\r\n".encode())
            if self._bench.faulty("gnss_garbled") and rng.random() < 1 / 3:
                line[rng.integers(len(line) - 2)] = rng.choice(list(b"0123456789"))
            if (due_s := due_s + 10 * len(line) / self._baud) < now_s + 1 + DELAY_S:
                self._output.append((due_s, bytes(line)))

    def _sentences(self) -> list[str]:
        bench, rng, interval_s = self._bench, self._rng, 1 / self._bench.setup.gnss_rate_hz
        kept = math.exp(-interval_s / _ERROR_MEMORY_S)
        if self._walker.velocity:  # So the seed fixes the error, however long the walker waits.
            kick = math.sqrt(1 - kept**2) * self._error_rng.normal(size=3)
            self._error = kept * self._error + kick
        wanted = _CANYON if bench.faulty("canyon") else 1.0
        self._scale += (wanted - self._scale) * min(interval_s / _CANYON_S, 1)
        east_m, north_m, up_m = self._error * ERROR_M * self._scale * [0.5**0.5, 0.5**0.5, 1.5]

        utc = _START + timedelta(seconds=self._epoch * interval_s)
        stamp, date = f"{utc:%H%M%S.%f}"[:9], f"{utc:%d%m%y}"
        if bench.faulty("no_fix"):
            return [
                f"GNRMC,{stamp},V,{self._place},,,{date},,,N",
                f"GNGGA,{stamp},{self._place},0,02,99.99,,,,,,",
                "GNGSA,A,1,,,,,,,,,,,,,99.99,99.99,99.99",
            ]
        self._place = self._written_place(self._walker.position + complex(east_m, north_m))
        velocity = self._walker.velocity + complex(*rng.normal(0, 0.05, 2))
        course = f"{(90 - math.degrees(cmath.phase(velocity))) % 360:.1f}"
        motion = f"{abs(velocity) * 3600 / 1852:.3f},{course if abs(velocity) > 0.3 else ''}"
        hdop, height_m = 0.8 * self._scale, GROUND_AMSL_M + self._site.height_m + up_m
        count, dops = round(10 / self._scale**0.5), f"{1.8 * hdop:.2f},{hdop:.2f},{1.6 * hdop:.2f}"
        return [
            f"GNRMC,{stamp},A,{self._place},{motion},{date},,,A",
            f"GNGGA,{stamp},{self._place},1,{count:02},{hdop:.2f},{height_m:.1f},M,{GEOID_M},M,,",
            f"GNGSA,A,3,02,05,12,19,24,25,,,,,,,{dops}",
            f"GNGSA,A,3,66,67,76,77,,,,,,,,,{dops}",
            "GLGSV,1,1,04,66,41,062,31,67,72,188,35,76,22,301,28,77,18,352,27",
        ]

    def _written_place(self, position: complex) -> str:
        north, east = self._site.field.wgs84(position.real, position.imag)
        return ",".join(
            f"{int(abs(angle)):0{width}}{abs(angle) % 1 * 60:08.5f},{sides[angle < 0]}"
            for angle, width, sides in ((north, 2, "NS"), (east, 3, "EW"))
        )
