"""The seam between field code and its devices. The simulator supplies its own."""

import importlib
import os
import shutil
import time
from collections.abc import Callable, Generator
from typing import IO, Protocol


class Clock(Protocol):
    """The companion computer's clocks, as in the `time` module. The wall clock is only a label."""

    def time(self) -> float:
        """Return the wall clock's time, in seconds since 1970."""

    def monotonic_ns(self) -> int:
        """Return the host time, on which all messages and blocks are stamped."""

    def sleep(self, seconds: float, /) -> None:
        """Wait for some time on this clock."""

    def ticks(self, period_s: float, /) -> Generator[None, None, None]:
        """Yield once in each period, for a watch that must not miss one. Close it afterwards."""


class SystemClock:
    """The `time` module's clocks, in a form that can be sent to the radio's process."""

    def time(self) -> float:
        return time.time()

    def monotonic_ns(self) -> int:
        return time.monotonic_ns()

    def sleep(self, seconds: float, /) -> None:
        time.sleep(seconds)

    def ticks(self, period_s: float, /) -> Generator[None, None, None]:
        while True:
            due_s = time.monotonic() + period_s
            yield
            time.sleep(max(due_s - time.monotonic(), 0))


class Disk:
    """The disk that captures are written to."""

    def free_bytes(self, path: os.PathLike[str]) -> int:
        """Return the free space on the disk that holds a path."""
        return shutil.disk_usage(path).free

    def sync(self, file: IO[bytes]) -> None:
        """Wait until what was written to a file is on the disk."""
        file.flush()
        os.fsync(file.fileno())


class Hardware:
    """The computer and its devices, as field code reaches them. It must pickle."""

    clock: Clock = SystemClock()
    disk = Disk()

    def driver(self, name: str) -> object:
        """A radio driver's Python module, such as "uhd". Raises ImportError if it is absent."""
        return importlib.import_module(name)

    def vehicle_url(self, wanted: str) -> str:
        """Where the vehicle at the survey's address is to be reached."""
        return wanted

    def gnss_address(self, wanted: str) -> str:
        """Where the GNSS receiver at the survey's address is to be reached."""
        return wanted

    def serial_port(self, wanted: str) -> str:
        """Return the path at which the survey's serial port is to be opened."""
        return wanted


def wait_for(clock: Clock, condition: Callable[[], object], timeout_s: float) -> bool:
    """Wait until a condition holds, and return whether it did in time."""
    deadline_ns = clock.monotonic_ns() + timeout_s * 1e9
    while not condition():
        if clock.monotonic_ns() > deadline_ns:
            return False
        clock.sleep(0.05)
    return True
