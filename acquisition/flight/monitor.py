"""Watches a recording as it runs, and tells the pilot what would spoil it."""

import logging
import math
import threading
from contextlib import closing, suppress
from typing import Self

from radiosurvey.acquisition.capture.recording import Recording
from radiosurvey.acquisition.core.errors import RadioSurveyError
from radiosurvey.acquisition.platforms.base import Autopilot, PositionSource
from radiosurvey.acquisition.platforms.track import RTK_FIXED
from radiosurvey.acquisition.routes.route import PlannedRoute
from radiosurvey.acquisition.survey.settings import Survey

_log = logging.getLogger(__name__)
_POLL_S = 1.0
_POLLS_TO_BELIEVE = 2
_REPEAT_POLLS, _LIVE_POLLS = 20, 2
_YAW_LIMIT_DEG = 10.0
_DISK_LOW_S = 120.0
_STALLED_POLLS = 20
_IDLE_S, _IDLE_SLOTS = 2.0, 3


class Monitor:
    """Checks a recording and the vehicle each second of a `with` block, and alerts the pilot.

    If `live`, it also logs the newest levels and the platform's state.
    """

    def __init__(
        self, recording: Recording, vehicle: PositionSource, survey: Survey, live: bool = False
    ) -> None:
        self._recording, self._vehicle, self._survey, self._live = recording, vehicle, survey, live
        self._polls: dict[str, int] = {}  # For how many polls in a row each trouble has held.
        self._lost, self._mission = recording.lost, None
        if isinstance(vehicle, Autopilot) and isinstance(recording.route, PlannedRoute):
            self._mission = _MissionWatch(vehicle, survey, recording.route)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        clock = self._vehicle.clock
        # If the clock is gone, the main thread reports that.
        with suppress(RadioSurveyError), closing(clock.ticks(_POLL_S)) as ticks:
            began_ns = clock.monotonic_ns()
            next(ticks)  # The recording has a period in which to start.
            for polls, _ in enumerate(ticks, 1):
                if self._stop.is_set():
                    return
                troubles = self._of_radio() | (self._mission.troubles() if self._mission else {})
                if self._live and polls % _LIVE_POLLS == 0:
                    _log.info("%s", self._status((clock.monotonic_ns() - began_ns) / 1e9))
                for trouble, holds in troubles.items():
                    self._note(trouble, holds)
                lost, self._lost = self._recording.lost - self._lost, self._recording.lost
                self._note(f"{self._recording.noun} lost", lost > 0, believe_after=1)

    def _of_radio(self) -> dict[str, bool]:
        low = self._recording.spare_bytes < _DISK_LOW_S * self._survey.receiver.bytes_per_s
        idle = self._recording.idle_s > _IDLE_S + _IDLE_SLOTS / self._survey.receiver.slots_per_s
        return {
            "NOT recording": idle or not self._recording.running,
            "no positions": not self._vehicle.can_place(),
            "disk nearly full": low,
            **self._recording.troubles(),
        }

    def _status(self, elapsed_s: float) -> str:
        now, (minutes, seconds) = self._recording, divmod(round(elapsed_s), 60)
        parts = (
            now.levels,
            self._vehicle.describe(),
            f"{now.blocks:,} {now.noun}, {now.lost:,} lost",
        )
        return f"{minutes:2}:{seconds:02}  {' | '.join(filter(None, parts))}"

    def _note(self, trouble: str, holds: bool, believe_after: int = _POLLS_TO_BELIEVE) -> None:
        polls = self._polls[trouble] = self._polls.get(trouble, 0) + 1 if holds else 0
        if polls >= believe_after and (polls - believe_after) % _REPEAT_POLLS == 0:
            self._vehicle.tell_pilot(f"Survey: {trouble}")
            _log.warning("%s", trouble)


class _MissionWatch:
    """Watches how an autopilot follows its route."""

    def __init__(self, vehicle: Autopilot, survey: Survey, route: PlannedRoute) -> None:
        self._vehicle, self._survey = vehicle, survey
        self._hold_s = route.waypoints(route.lines[0], 0)[0].hold_s
        self._item: tuple[int, int] = (-1, 0)  # The mission item, and polls spent slow since.

    def troubles(self) -> dict[str, bool]:
        """Call it once for each poll."""
        vehicle = self._vehicle
        fix, position, item = vehicle.fix(), vehicle.position(), vehicle.mission_item()
        if fix is None or position is None or item is None:
            return {}
        cruising = vehicle.in_mission and position.speed_m_s > self._survey.flight.speed_m_s / 2
        yaw_error_deg = math.remainder(position.yaw_deg - self._survey.yaw_deg, 360)
        # It waits for ever at a waypoint that wind or a wrong heading keeps it from reaching.
        idle = vehicle.in_mission and not cruising and abs(position.climb_m_s) < 0.5
        before, polls = self._item
        self._item = item, polls + 1 if idle and before == item else 0
        return {
            "RTK fix lost": self._survey.vehicle.require_rtk and fix.type != RTK_FIXED,
            "yaw off heading": cruising and abs(yaw_error_deg) > _YAW_LIMIT_DEG,
            "mission stalled": self._item[1] > _STALLED_POLLS + self._hold_s / _POLL_S,
        }
