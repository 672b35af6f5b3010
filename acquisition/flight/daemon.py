"""Records whatever is flown or walked. It sends the vehicle no order."""

import logging
import shutil
import threading
from pathlib import Path

from radiosurvey.acquisition.capture.writer import RESERVE_BYTES
from radiosurvey.acquisition.core.errors import RadioError, RadioSurveyError
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.core.watchdog import notify_alive
from radiosurvey.acquisition.flight.monitor import Monitor
from radiosurvey.acquisition.flight.numbering import next_folder
from radiosurvey.acquisition.kinds import open_instrument, open_platform
from radiosurvey.acquisition.platforms.base import PositionSource
from radiosurvey.acquisition.platforms.track import RTK_FIXED
from radiosurvey.acquisition.receivers.instrument import Instrument
from radiosurvey.acquisition.receivers.radio.probe import Probe
from radiosurvey.acquisition.survey.settings import Survey

_log = logging.getLogger(__name__)
_POLL_S = 0.25
_IDLE_S = 2.0
_REMIND_S = 30.0  # The ground station may connect long after we did.
_TRIAL = ".trial"
_UNPLACED = "no positions"


def record(
    hardware: Hardware, survey: Survey, parent: Path, probe: Probe | None, stop: threading.Event
) -> None:
    """Make a capture whenever the platform asks for one, as at each arming, until `stop` is set."""
    parent.mkdir(parents=True, exist_ok=True)
    with open_platform(hardware, survey) as vehicle:
        daemon = _Daemon(hardware, survey, parent, probe, vehicle, stop)
        try:
            while not stop.is_set():
                notify_alive()
                daemon.turn()
        finally:
            daemon.close_receiver()


class _Daemon:
    """It says that it is ready only after a trial recording, which it repeats now and then."""

    def __init__(
        self,
        hardware: Hardware,
        survey: Survey,
        parent: Path,
        probe: Probe | None,
        vehicle: PositionSource,
        stop: threading.Event,
    ) -> None:
        self._hardware, self._survey, self._parent, self._probe = hardware, survey, parent, probe
        self._vehicle, self._stop = vehicle, stop
        self._receiver: Instrument | None = None
        self._problem: str | None = None  # As last told; empty for none.
        self._due_ns = 0  # Of the next reminder.

    def turn(self) -> None:
        try:
            receiver = self._working_receiver()
        except RadioError as error:
            self._tell("no radio", str(error))
            self._hardware.clock.sleep(_IDLE_S)
            return
        if self._starts():
            self._record(receiver)
            return
        problem = self._plain_problem()
        if not problem and (self._problem != "" or self._reminder_is_due()):
            problem = self._trial(receiver)
        if not self._called_away():
            self._tell(problem, self._vehicle.describe() if problem == _UNPLACED else "")
            self._vehicle.wait_for(self._called_away, _IDLE_S)

    def close_receiver(self) -> None:
        if self._receiver:
            self._receiver.close()
        self._receiver = None

    def _working_receiver(self) -> Instrument:
        if self._receiver and not self._receiver.responds():
            self.close_receiver()
            self._tell("no radio")  # Opening it again may take long.
        if self._receiver is None:
            self._receiver = open_instrument(self._hardware, self._survey, self._probe)
        return self._receiver

    def _plain_problem(self) -> str:
        """What shows without a trial."""
        fix = self._vehicle.fix()
        if not self._has_room():
            return "disk full"
        if not self._vehicle.wait_for(self._vehicle.can_place, _IDLE_S):
            return _UNPLACED
        if self._survey.platform.require_rtk and not (fix and fix.type == RTK_FIXED):
            return "no RTK fix"
        return ""

    def _trial(self, receiver: Instrument) -> str:
        folder = self._parent / _TRIAL
        shutil.rmtree(folder, ignore_errors=True)  # A power cut may have left one.
        try:
            with receiver.recording(self._vehicle, folder) as recording:
                return recording.prove(self._called_away)
        except (RadioSurveyError, OSError) as error:
            _log.warning("%s", error)
            return "recording fails"
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _record(self, receiver: Instrument) -> None:
        vehicle, folder = self._vehicle, next_folder(self._parent, self._survey.platform.name)
        began_ns = vehicle.clock.monotonic_ns()

        def over() -> bool:
            recorded_s = (vehicle.clock.monotonic_ns() - began_ns) / 1e9
            has_ended = vehicle.ends_recording(recording.spare_bytes > 0, recorded_s)
            return has_ended or not recording.running or self._stop.is_set()

        try:
            with (
                receiver.recording(vehicle, folder) as recording,
                Monitor(recording, vehicle, self._survey, live=True),
            ):
                _log.info("Recording %s.", folder)
                if not recording.prove(over):  # Otherwise the monitor raises the alarm.
                    vehicle.tell_pilot(f"Survey: recording {folder.name}", alarm=False)
                while not over():
                    vehicle.clock.sleep(_POLL_S)
        except (RadioSurveyError, OSError):
            vehicle.tell_pilot("Survey: NOT recording")
            raise
        _log.info("Closed it: %d %s, %d lost.", recording.blocks, recording.noun, recording.lost)
        self._problem = None

    def _tell(self, problem: str, detail: str = "") -> None:
        text = f"{problem}, NOT ready" if problem else "recorder ready"
        if problem != self._problem or self._reminder_is_due():
            _log.info("%s", f"{text}. {detail}".strip())
            self._vehicle.tell_pilot(f"Survey: {text}", alarm=bool(problem))
            self._due_ns = self._hardware.clock.monotonic_ns() + round(_REMIND_S * 1e9)
        self._problem = problem

    def _reminder_is_due(self) -> bool:
        return self._hardware.clock.monotonic_ns() >= self._due_ns

    def _called_away(self) -> bool:
        return self._starts() or self._stop.is_set()

    def _starts(self) -> bool:
        return self._vehicle.starts_recording(self._has_room())

    def _has_room(self) -> bool:
        return self._hardware.disk.free_bytes(self._parent) > RESERVE_BYTES
