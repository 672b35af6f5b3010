"""Records a receiver and telemetry into one flight folder. It never commands the vehicle."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.capture.folder import Header
from radiosurvey.acquisition.capture.writer import CaptureWriter
from radiosurvey.acquisition.core.errors import RadioSurveyError
from radiosurvey.acquisition.core.hardware import Hardware, SystemClock, wait_for
from radiosurvey.acquisition.platforms.base import PositionSource
from radiosurvey.acquisition.routes.kinds import route_of
from radiosurvey.acquisition.routes.route import Route
from radiosurvey.acquisition.survey.settings import Survey

_PROOF_S = 15.0


def header_fields(hardware: Hardware, survey: Survey, vehicle: PositionSource) -> dict[str, Any]:
    """The fields that every receiver's header has, for a recording that starts now."""
    return {
        "software_version": __version__,
        "started_utc": datetime.fromtimestamp(hardware.clock.time(), UTC),
        "survey": survey,
        "route": route_of(survey),
        "platform": vehicle.name,
    }


class Recording(ABC):
    """Records in the background for the length of a `with` block.

    A receiver that fails is opened again, and the slots missed meanwhile are counted as lost.
    """

    noun: str  # What its slots hold.
    files: tuple[str, ...] = ()  # Its files of samples.

    def __init__(
        self, hardware: Hardware, vehicle: PositionSource, header: Header, folder: Path
    ) -> None:
        self.folder, self.blocks, self.lost = folder, 0, 0
        self.levels = ""  # What was heard last, in a few words. `troubles` brings it up to date.
        self._hardware, self._vehicle, self._header = hardware, vehicle, header
        self._stored_ns = hardware.clock.monotonic_ns()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def route(self) -> Route:
        """The whole survey's route, as the capture stores it."""
        return self._header.route

    @property
    def running(self) -> bool:
        """Whether the recorder is still at work, and no write has failed."""
        return self._thread.is_alive() and self._writer.error is None

    @property
    def idle_s(self) -> float:
        """The time since a slot was last stored."""
        return (self._hardware.clock.monotonic_ns() - self._stored_ns) / 1e9

    @property
    def spare_bytes(self) -> float:
        """The free disk space beyond the reserve."""
        return self._writer.spare_bytes

    @abstractmethod
    def troubles(self) -> dict[str, bool]:
        """Return the receiver's alarms for the pilot, each with whether it holds now."""

    def prove(self, interrupted: Callable[[], object]) -> str:
        """Wait until a slot is on the disk and can be placed. Return what is wrong, if not."""

        def problem() -> str:
            if self._writer.error or self.spare_bytes <= 0:
                return "disk full or failing"
            if not self._writer.stored or not self.running:
                return f"no {self.noun} stored"
            return "" if self._vehicle.can_place() else "no positions"

        def is_writing() -> bool:
            return self.running and self.blocks > 0 and not self._writer.stored

        self._vehicle.wait_for(lambda: interrupted() or not problem(), _PROOF_S)
        # The disk works in real time, also where the clock is a simulator's and runs faster.
        wait_for(SystemClock(), lambda: interrupted() or not is_writing(), _PROOF_S)
        return problem()

    def __enter__(self) -> Self:
        self._writer = CaptureWriter(self.folder, self._header, self._hardware.disk, self.files)
        self._vehicle.listen(self._writer.add_message)
        self._thread.start()
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        ended_early = not self._thread.is_alive()
        self._stop.set()
        self._thread.join()
        self._vehicle.listen(None)
        self._writer.close()
        if error := self._writer.error:
            raise RadioSurveyError(
                f"Writing to {self.folder} failed: {error.strerror}. "
                "What was written before can be processed."
            )
        self._finish()
        if raised is None and ended_early:
            raise RadioSurveyError(f"The recorder stopped unexpectedly; {self.folder} is intact.")

    @property
    def _wanted(self) -> bool:
        return not self._stop.is_set() and self._writer.error is None

    @abstractmethod
    def _run(self) -> None:
        """Fill slots for as long as they are wanted."""

    def _finish(self) -> None:  # noqa: B027
        """Add what can be made only from the whole capture."""

    def _count(self, stored: bool) -> None:
        if stored:
            self.blocks += 1
            self._stored_ns = self._hardware.clock.monotonic_ns()
        else:
            self.lost += 1
