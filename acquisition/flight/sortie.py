"""Checks, launches and follows one flight."""

import logging
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from radiosurvey.acquisition.capture.recording import Recording
from radiosurvey.acquisition.core.errors import RadioError, RadioSurveyError, VehicleError
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.flight import preflight
from radiosurvey.acquisition.flight.monitor import Monitor
from radiosurvey.acquisition.kinds import open_instrument
from radiosurvey.acquisition.platforms.base import Autopilot, Mission
from radiosurvey.acquisition.platforms.connection import connect
from radiosurvey.acquisition.receivers.instrument import Instrument
from radiosurvey.acquisition.receivers.radio.probe import Probe
from radiosurvey.acquisition.routes.plan import Plan

_log = logging.getLogger(__name__)
_POLL_S = 0.25
_GIVE_UP_S = 30.0  # Without blocks for this long, flying on only empties the battery.


@dataclass(frozen=True)
class Status:
    """How far a sortie has come."""

    blocks: int
    lost: int
    lines_flown: int
    state: str
    noun: str

    def __str__(self) -> str:
        return f"{self.blocks:,} {self.noun}, {self.lost:,} lost"


@dataclass(frozen=True)
class Checked:
    """The devices, held open since the check. One that did not open is None."""

    plan: Plan
    findings: list[Finding]
    receiver: Instrument | None
    vehicle: Autopilot | None


@contextmanager
def checked(hardware: Hardware, plan: Plan, folder: Path, probe: Probe | None) -> Iterator[Checked]:
    """Open the devices and run the whole pre-flight check. It gives no order."""
    findings: list[Finding] = []
    receiver = vehicle = None
    with ExitStack() as stack:
        try:
            vehicle = stack.enter_context(
                connect(hardware.vehicle_url(plan.survey.vehicle.url), hardware.clock)
            )
            findings += preflight.check_vehicle(vehicle, plan)
        except VehicleError as error:
            findings.append(Finding("link", "fail", None, str(error).rstrip(".")))
        try:
            receiver = stack.enter_context(closing(open_instrument(hardware, plan.survey, probe)))
            findings += receiver.check()
        except RadioError as error:
            findings.append(Finding("radio", "fail", None, str(error).rstrip(".")))
        rate = plan.survey.receiver.bytes_per_s
        findings += preflight.check_disk(hardware.disk, folder, rate, plan.duration_s)
        yield Checked(plan, findings, receiver, vehicle)


def require_go(findings: Iterable[Finding], ignored: Collection[str] = ()) -> None:
    """Raise an error that lists the failed checks, unless the user has overruled them all."""
    if failed := [f for f in findings if f.status == "fail" and f.name not in ignored]:
        raise RadioSurveyError(f"No go: {'; '.join(f'{f.name} ({f.detail})' for f in failed)}.")


def fly(
    ready: Checked,
    folder: Path,
    confirm: Callable[[], bool],
    abort: threading.Event,
    progress: Callable[[Status], None],
    ignored: Collection[str] = (),
) -> Status:
    """Upload the plan, arm once `confirm` agrees, and record until the vehicle disarms.

    If `abort` is set or the recording fails, a vehicle that is still flying the mission is sent
    home. After a takeover by the pilot or a failsafe it gets no order.
    """
    require_go(ready.findings, ignored)
    vehicle, receiver, plan = ready.vehicle, ready.receiver, ready.plan
    assert vehicle and receiver
    mission = vehicle.mission(plan)
    mission.upload()
    if not confirm():
        raise VehicleError("Not confirmed: the mission is uploaded, and nothing was armed.")
    require_go(preflight.check_state(vehicle, plan), ignored)  # The answer may have taken minutes.
    with (
        receiver.recording(vehicle, folder) as recording,
        Monitor(recording, vehicle, plan.survey),
    ):
        problem = recording.prove(abort.is_set)
        if abort.is_set():
            raise VehicleError("Interrupted: nothing was armed.")
        if problem:
            raise RadioSurveyError(f"The recorder is not ready ({problem}), so nothing was armed.")
        try:
            mission.launch()
        except VehicleError as error:
            if vehicle.armed:  # The error itself shows only after the disarm.
                _log.warning("%s It is armed. Disarm it with the RC, unless you fly it.", error)
            raise
        finally:  # An order may have taken effect although its answer was lost.
            vehicle.wait_for(lambda: vehicle.armed, 3)
            follower = _Follower(vehicle, mission, recording, plan)
            follower.run(abort, progress)
    return follower.status()


class _Follower:
    def __init__(
        self, vehicle: Autopilot, mission: Mission, recording: Recording, plan: Plan
    ) -> None:
        self._vehicle, self._mission = vehicle, mission
        self._recording, self._plan, self._lines = recording, plan, 0
        self._taken_over = self._sent_home = False

    def run(self, abort: threading.Event, progress: Callable[[Status], None]) -> None:
        vehicle, recording = self._vehicle, self._recording
        silent_s, began = 0.0, False
        while vehicle.armed is not False:
            silent_s = silent_s + _POLL_S if vehicle.armed is None else 0.0
            if abort.is_set() and silent_s > _GIVE_UP_S:
                raise VehicleError("The link is down, so no order was sent. Use the RC.")
            began |= vehicle.in_mission
            self._taken_over |= began and bool(vehicle.armed) and not vehicle.in_mission
            failing = not recording.running or recording.idle_s > _GIVE_UP_S
            if abort.is_set() or (failing and not (self._taken_over or self._sent_home)):
                self._send_home(abort)
            passed = self._mission.waypoints_passed(vehicle.mission_item() or 0)
            self._lines = max(self._lines, self._plan.lines_done(passed))
            progress(self.status())
            vehicle.clock.sleep(_POLL_S)

    def status(self) -> Status:
        now = self._recording
        return Status(now.blocks, now.lost, self._lines, self._vehicle.state, now.noun)

    def _send_home(self, abort: threading.Event) -> None:
        """Without a link this does nothing, and is tried again."""
        if not self._vehicle.refresh():  # The pilot may have taken over a moment ago.
            return
        if self._vehicle.in_mission:
            try:
                self._mission.return_home()
            except VehicleError as error:
                _log.warning("%s", error)
                return
            _log.warning("Returning. Recording goes on until the vehicle disarms.")
        else:
            _log.warning("The mission is not in control, so no order was sent. Still recording.")
        self._sent_home = True
        abort.clear()
