"""The two ways to a GNSS receiver: gpsd, and a serial port. Neither sends the receiver anything."""

import errno
import json
import os
import select
import socket
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.platforms.gnss.reports import GPSD, NMEA, is_sentence
from radiosurvey.acquisition.survey.on_foot import GpsdAddress, gpsd_address

BAUDS = (9600, 115_200, 38_400, 4800, 57_600, 19_200, 230_400, 460_800, 921_600)  # Commonest first.
_WAIT_WALL_S, _CONNECT_WALL_S = 0.05, 3.0
_TRY_S = 2.2  # For each baud rate: two fixes.
_MAX_LINE_BYTES = 65_536
_SKY_KEYS = ("class", "hdop", "uSat")

Heard = tuple[str, dict[str, Any]]  # A message's name and fields.


class Link(ABC):
    """Lines from a receiver. Every fault of the way there is a `VehicleError`."""

    patience_s = 10.0  # After this long without a message, it is better opened anew.
    attempts = 1  # How often it may have to be opened before it works.
    advice: str  # If it opens, but nothing comes.

    def __init__(self) -> None:
        self._rest, self._bytes = b"", 0  # A line's beginning, and the count of all read.

    @abstractmethod
    def open(self) -> None:
        """Open it, or open it anew."""

    @abstractmethod
    def close(self) -> None:
        """Close it, if it is open."""

    @abstractmethod
    def fileno(self) -> int:
        """Return the descriptor to read."""

    def read(self) -> list[Heard]:
        """Return the whole messages that have come, as soon as there are bytes or after 50 ms."""
        if not select.select([self], [], [], _WAIT_WALL_S)[0]:
            return []
        data = b""
        with suppress(OSError):
            data = os.read(self.fileno(), _MAX_LINE_BYTES)
        if not data:
            raise VehicleError(f"The GNSS receiver at {self} has gone.")
        *lines, rest = (self._rest + data).replace(b"\r", b"\n").split(b"\n")
        self._rest, self._bytes = rest[-_MAX_LINE_BYTES:], self._bytes + len(data)
        return [heard for line in lines for heard in self._messages(line.decode("latin-1"))]

    def _messages(self, line: str) -> Iterator[Heard]:
        """A sentence may follow binary data, or one that broke off."""
        if is_sentence(text := line[line.rfind("$") :].strip()):
            yield NMEA, {"text": text}


class SerialLink(Link):
    """NMEA on a serial port. Without a baud rate, each opening tries the next, until one works.

    A rate that has worked is kept through silence, and given up only for unreadable bytes.
    """

    def __init__(self, path: str, baud: int | None) -> None:
        super().__init__()
        self._path, self._bauds = path, [baud] if baud else list(BAUDS)
        self._port: Any = None
        self._works = self._has_worked = False  # Whether a sentence came since opening, and ever.
        self.attempts = len(self._bauds)
        self.advice = (
            "Check walk.gnss and walk.baud. A receiver that sends no NMEA with checksums works "
            "through gpsd."
        )

    def __str__(self) -> str:
        return f"{self._path} ({self._bauds[0]} baud)"

    def open(self) -> None:
        import serial  # Not at the top: offline commands import this module on any system.

        was_open = self._port is not None
        self.close()
        if was_open and not self._works and (self._bytes or not self._has_worked):
            self._bauds.append(self._bauds.pop(0))
        self._works, self._bytes, self.patience_s = False, 0, _TRY_S
        try:
            self._port = serial.Serial(self._path, self._bauds[0], timeout=0, exclusive=True)
        except Exception as error:  # A port that vanishes while it opens gives a termios.error.
            number = getattr(error, "errno", None)
            if number in (errno.EAGAIN, errno.EBUSY):
                raise VehicleError(
                    f'Another program has {self._path}. If it is gpsd, set walk.gnss = "gpsd"; '
                    "otherwise try: sudo systemctl stop radiosurvey-walk"
                ) from None
            raise VehicleError(
                f"Cannot open {self._path}: {os.strerror(number) if number else 'no serial port'}; "
                "check walk.gnss, the cable and the dialout group."
            ) from None

    def close(self) -> None:
        if self._port:
            self._port.close()
        self._port = None

    def fileno(self) -> int:
        return int(self._port.fileno())

    def read(self) -> list[Heard]:
        if heard := super().read():
            self._works, self._has_worked, self.patience_s = True, True, Link.patience_s
        return heard


class GpsdLink(Link):
    """gpsd's reports, and the sentences behind them, which come sooner after the fix."""

    advice = "gpsd has no receiver. Plug it in again, or name it in DEVICES in /etc/default/gpsd."

    def __init__(self, address: GpsdAddress) -> None:
        super().__init__()
        self._address, self._device = address, address.device
        self._socket: socket.socket | None = None

    def __str__(self) -> str:
        return f"gpsd://{self._address.host}:{self._address.port}{self._device}"

    def open(self) -> None:
        self.close()
        try:
            self._socket = socket.create_connection(self._address[:2], _CONNECT_WALL_S)
        except (OSError, UnicodeError) as error:
            raise VehicleError(
                f"Cannot reach {self}: {getattr(error, 'strerror', None) or error}. Start gpsd, "
                "or set walk.gnss to the receiver's serial port."
            ) from None
        self._watch(self._address.device)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def fileno(self) -> int:
        assert self._socket
        return self._socket.fileno()

    def _watch(self, device: str) -> None:
        assert self._socket
        self._device, only = device, {"device": device} if device else {}
        wish = json.dumps({"enable": True, "json": True, "nmea": True, **only})
        with suppress(OSError):  # The next read tells.
            self._socket.sendall(f"?WATCH={wish};\n".encode())

    def _messages(self, line: str) -> Iterator[Heard]:
        if not line.startswith("{"):
            yield from super()._messages(line)
            return
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            report = json.loads(line)
            if report["class"] == "TPV" and report["mode"] >= 2 and not self._device:
                # Sentences do not name their receiver, so those of two must not mix.
                self._watch(report.get("device", ""))
            if report["class"] == "SKY":
                yield GPSD, {key: report[key] for key in _SKY_KEYS if key in report}
            elif report["class"] in ("TPV", "GST"):
                yield GPSD, report


def link_to(gnss: str, baud: int | None) -> Link:
    """The link to the receiver at an address, as `walk.gnss` gives it. It is not open yet."""
    return GpsdLink(address) if (address := gpsd_address(gnss)) else SerialLink(gnss, baud)
