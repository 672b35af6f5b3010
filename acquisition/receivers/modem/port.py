"""Asks a Quectel modem on a serial port what it hears. It changes none of the modem's settings."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.receivers.modem.replies import NEIGHBOURS, SERVING
from radiosurvey.acquisition.receivers.modem.settings import ModemSettings

if TYPE_CHECKING:
    from serial import Serial

_IDENTIFY = "ATI"
_IDENTITY = re.compile(r"(\S+)\s+Revision: *(\S+)")
_END = re.compile(r"[\r\n](OK|ERROR|\+CM[ES] ERROR[^\r\n]*)\r?\n")
_LOOK_S = 0.01
_READ_BYTES, _MAX_REPLY = 4096, 20_000
# The family that Quectel's application note covers. The RM500U has another chip.
_DOCUMENTED = re.compile(r"R[GM]5\d\d[QN]")


@dataclass(frozen=True)
class Identity:
    """A modem's model and firmware revision, from its reply to ATI."""

    model: str
    revision: str

    def lte_sinr(self, settings: ModemSettings) -> tuple[float, float] | None:
        """Slope and offset from the reported number to dB. Other models use other scales."""
        return settings.lte_sinr_scale or ((2, -20) if _DOCUMENTED.match(self.model) else None)


@dataclass(frozen=True)
class Reply:
    """All that arrived for one command, and when, on the companion's clock."""

    command: str
    asked_ns: int
    answered_ns: int
    text: str


@dataclass(frozen=True)
class Poll:
    """One slot of the schedule. Unless it is lost, its last two replies are the measurement."""

    replies: tuple[Reply, ...] = ()
    lost_to: str = ""

    @property
    def texts(self) -> tuple[str, str]:
        """The serving cell's reply and the neighbours'."""
        return ("", "") if self.lost_to else (self.replies[-2].text, self.replies[-1].text)


class ModemPort:
    """A modem's open AT port. A late reply is never taken for the next command's."""

    def __init__(self, hardware: Hardware, settings: ModemSettings) -> None:
        self._path, self._clock, self._settings = (
            hardware.serial_port(settings.port),
            hardware.clock,
            settings,
        )
        self._in_step = False
        self._port = self._open()
        try:
            self.identity = self._identify()
        except RadioError:
            self.close()
            raise

    def close(self) -> None:
        """Close the serial port."""
        self._port.close()

    def responds(self) -> bool:
        """Whether the same modem still answers."""
        try:
            return self._identify() == self.identity
        except RadioError:
            return False

    def reopen(self) -> bool:
        """Open the port again, and return whether the same modem answers there."""
        self.close()
        try:
            self._port = self._open()
        except RadioError:
            return False
        if not self.responds():  # Another model would have another scale.
            self.close()
        return bool(self._port.is_open)

    def poll(self) -> Poll:
        """Ask for the serving cell and its neighbours. A late reply makes the poll lost."""
        replies = []
        for command in (SERVING, NEIGHBOURS) if self._in_step else (_IDENTIFY, SERVING, NEIGHBOURS):
            replies.append(self._ask(command))
            if not self._in_step:
                return Poll(tuple(replies), "timeout")
        return Poll(tuple(replies))

    def _open(self) -> "Serial":
        import serial  # Not at the top: offline commands read this module's types on any system.

        try:
            return serial.Serial(
                self._path, self._settings.baud, timeout=0, write_timeout=1, exclusive=True
            )
        except (OSError, ValueError) as error:
            number = getattr(error, "errno", None)
            if number in (errno.EAGAIN, errno.EBUSY):
                raise RadioError(
                    f"Another program has {self._path}. Try: sudo systemctl stop radiosurvey-record"
                ) from None
            raise RadioError(
                f"Cannot open {self._path}: {os.strerror(number) if number else 'no serial port'}; "
                "check modem.port, the cable and the dialout group."
            ) from None

    def _identify(self) -> Identity:
        for _ in range(2):  # The first command may join the rest of another program's.
            if found := _IDENTITY.search(self._ask(_IDENTIFY).text):
                return Identity(*found.groups())
        raise RadioError(f"No Quectel modem answers on {self._path}; it must be the AT port.")

    def _ask(self, command: str) -> Reply:
        """The modem answers in order, so once it has named itself, no older reply is to come."""
        with self._errors():
            self._port.read(_MAX_REPLY)  # What came unasked.
            asked_ns, text = self._clock.monotonic_ns(), ""
            self._port.write(command.encode() + b"\r")
            start, self._in_step = 0, False
            while len(text) < _MAX_REPLY:
                late = self._clock.monotonic_ns() - asked_ns > self._settings.timeout_s * 1e9
                text += self._port.read(_READ_BYTES).decode("latin-1")
                while not self._in_step and (end := _END.search(text, start)):
                    names_itself = _IDENTITY.search(text, start, end.start()) is not None
                    self._in_step, start = names_itself == (command == _IDENTIFY), end.end() - 1
                if self._in_step or late:
                    break
                self._clock.sleep(_LOOK_S)
        return Reply(command, asked_ns, self._clock.monotonic_ns(), text)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError:  # pyserial's own errors derive from it.
            raise RadioError(f"The modem left {self._path}; check its cable and power.") from None
