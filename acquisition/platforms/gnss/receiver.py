"""A plain GNSS receiver as a position source. It outlives a pulled cable and a restarted gpsd."""

import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress

from radiosurvey.acquisition.core.errors import RadioSurveyError, VehicleError
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.core.hardware import Clock, Hardware
from radiosurvey.acquisition.platforms.base import Fix, Message, Position, PositionSource
from radiosurvey.acquisition.platforms.gnss import checks
from radiosurvey.acquisition.platforms.gnss.epochs import Epoch, Epochs
from radiosurvey.acquisition.platforms.gnss.links import Link, link_to
from radiosurvey.acquisition.platforms.gnss.track import MAX_GAP_S, gnss_track
from radiosurvey.acquisition.platforms.track import Track
from radiosurvey.acquisition.survey.on_foot import OnFoot, Walk
from radiosurvey.acquisition.survey.settings import Survey

_log = logging.getLogger(__name__)
CAPTURE_S = 3600.0  # A longer walk goes on in a new capture, so none outgrows the format's limits.
_REOPEN_S = 1.0
_BACKLOG_S, _MAX_BACKLOG = 3.0, 1000
_KEPT_EPOCHS = 100
_ATTEMPT_S, _FIRST_FIX_S, _CHECK_S = 2.5, 5.0, 4.0


class GnssReceiver(PositionSource):
    """Says where it is, while a thread runs `maintain`."""

    name = "gnss"

    def __init__(self, link: Link, walk: Walk, clock: Clock) -> None:
        self.clock, self._link, self._walk = clock, link, walk
        self._lock, self._gathering = threading.Lock(), Epochs()
        self._epochs = deque[Epoch](maxlen=_KEPT_EPOCHS)
        self._messages = deque[Message](maxlen=_MAX_BACKLOG)
        self._listener: Callable[[Message], None] | None = None

    def position(self) -> Position | None:
        if not (fixes := self._fixes(MAX_GAP_S)):
            return None
        last = fixes[-1]
        return Position(last.latitude_deg, last.longitude_deg, last.speed_m_s, 0, last.course_deg)

    def fix(self) -> Fix | None:
        fixes = self._fixes(MAX_GAP_S)
        return Fix(fixes[-1].fix_type if fixes else 1) if self._is_heard() else None

    @property
    def in_mission(self) -> bool:
        position = self.position()
        return position is not None and position.speed_m_s > 0.5

    def can_place(self) -> bool:
        fixes = self._fixes(2 * MAX_GAP_S)
        is_steady = len(fixes) > 1 and fixes[-1].arrived_s - fixes[-2].arrived_s <= MAX_GAP_S
        return is_steady and self.position() is not None

    def listen(self, listener: Callable[[Message], None] | None) -> None:
        """Pass on the messages of the last seconds, so that the first reading has a fix before."""
        since_ns = self.clock.monotonic_ns() - _BACKLOG_S * 1e9
        with self._lock:
            self._listener = listener
            for message in self._messages:
                if listener and message.host_ns > since_ns:
                    listener(message)

    def track(self, messages: Iterable[Message]) -> Track:
        return gnss_track(messages, self._walk)

    def tell_pilot(self, text: str, alarm: bool = True) -> None:
        """Do nothing: whoever walks reads the recorder's own log."""

    def starts_recording(self, has_room: bool) -> bool:
        return has_room and self.can_place()

    def ends_recording(self, has_room: bool, recorded_s: float) -> bool:
        return not has_room or recorded_s > CAPTURE_S

    def describe(self) -> str:
        if not self._is_heard():
            return f"nothing from {self._link}"
        return checks.described(self._recent(MAX_GAP_S), self._walk)

    def check(self) -> Iterator[Finding]:
        """Listen for some seconds, and check the link, the fix and its timing."""
        link = self._link
        if not self.wait_for(self._is_heard, link.attempts * _ATTEMPT_S + _FIRST_FIX_S):
            yield Finding("gnss", "fail", None, "nothing comes from the receiver", link.advice)
            return
        self.wait_for(self.can_place, _FIRST_FIX_S)
        self.clock.sleep(_CHECK_S)
        yield Finding("gnss", "pass", None, f"heard at {link}")
        wall_less_host_s = self.clock.time() - self.clock.monotonic_ns() / 1e9
        yield from checks.of_fixes(self._recent(_CHECK_S + 1), self._walk, wall_less_host_s)

    def maintain(self, stop: threading.Event) -> None:
        """Read the open link until `stop` is set, and open it anew when it fails or is silent."""
        is_open, is_lost = True, False
        with suppress(RadioSurveyError):  # The clock is gone; the main thread reports that.
            while not stop.is_set():
                try:
                    if not is_open:
                        self._link.open()
                    is_open = False
                    for _ in self._read_until_silent(stop):
                        if is_lost:
                            _log.warning("The GNSS receiver is back.")
                        is_lost = False
                except VehicleError as error:
                    if not is_lost:
                        _log.warning("%s", error)
                    is_lost = True
                    self._link.close()  # Or it would come back under another name.
                    self.clock.sleep(_REOPEN_S)

    def _read_until_silent(self, stop: threading.Event) -> Iterator[Message]:
        heard_ns = now_ns = self.clock.monotonic_ns()
        while not stop.is_set() and now_ns - heard_ns < self._link.patience_s * 1e9:
            heard, now_ns = self._link.read(), self.clock.monotonic_ns()
            for name, fields in heard:
                heard_ns, message = now_ns, Message(now_ns, name, fields)
                with self._lock:
                    self._messages.append(message)
                    self._epochs.extend(filter(None, [self._gathering.add(message)]))
                    if self._listener:
                        self._listener(message)
                yield message

    def _is_heard(self) -> bool:
        with self._lock:
            heard_ns = self._messages[-1].host_ns if self._messages else -math.inf
        return self.clock.monotonic_ns() - heard_ns < 2 * MAX_GAP_S * 1e9

    def _recent(self, seconds: float) -> list[Epoch]:
        since_s = self.clock.monotonic_ns() / 1e9 - seconds
        with self._lock:
            return [e for e in (*self._epochs, *self._gathering.newest()) if e.arrived_s > since_s]

    def _fixes(self, seconds: float) -> list[Epoch]:
        return [e for e in self._recent(seconds) if e.accuracy_m <= self._walk.max_error_m]


@contextmanager
def open_gnss(hardware: Hardware, survey: Survey) -> Iterator[GnssReceiver]:
    """Listen to the survey's GNSS receiver. One that cannot be opened now is an error."""
    walk, stop = survey.part(OnFoot).walk, threading.Event()
    with closing(link_to(hardware.gnss_address(walk.gnss), walk.baud)) as link:
        link.open()
        receiver = GnssReceiver(link, walk, hardware.clock)
        thread = threading.Thread(target=receiver.maintain, args=(stop,), daemon=True)
        thread.start()
        try:
            yield receiver
        finally:
            stop.set()
            thread.join()
