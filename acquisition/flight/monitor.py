"""Watches a recording as it runs, and tells the pilot what would spoil it."""

import logging
import math
import threading
from contextlib import suppress
from typing import Self

from radiosurvey.acquisition.capture.recording import Recording
from radiosurvey.acquisition.core.errors import RadioSurveyError
from radiosurvey.acquisition.platforms.mavlink.link import Vehicle
from radiosurvey.acquisition.platforms.px4.telemetry import RTK_FIXED
from radiosurvey.acquisition.survey.settings import Survey

_log = logging.getLogger(__name__)
_LOOK_S = 1.0
_LOOKS_TO_BELIEVE = 2
_REPEAT_LOOKS = 20
_YAW_LIMIT_DEG = 10.0
_DISK_LOW_S = 120.0
_STALLED_LOOKS = 20
_IDLE_S, _IDLE_SLOTS = 2.0, 3


class Monitor:
    """Runs on a thread of its own for the length of a `with` block."""

    def __init__(self, recording: Recording, vehicle: Vehicle, survey: Survey) -> None:
        self._recording, self._vehicle, self._survey = recording, vehicle, survey
        self._looks: dict[str, int] = {}  # For how many looks in a row each trouble has held.
        self._lost = recording.lost
        self._item: tuple[int, int] = (-1, 0)  # The pending item, and looks spent slow on it.
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        with suppress(RadioSurveyError):  # The clock is gone; the main thread reports that.
            while not self._stop.is_set():
                self._vehicle.clock.sleep(_LOOK_S)
                for trouble, holds in (self._of_radio() | self._of_vehicle()).items():
                    self._note(trouble, holds)
                lost, self._lost = self._recording.lost - self._lost, self._recording.lost
                self._note(f"{self._recording.noun} lost", lost > 0, believe_after=1)

    def _of_radio(self) -> dict[str, bool]:
        low = self._recording.spare_bytes < _DISK_LOW_S * self._survey.bytes_per_s
        idle = self._recording.idle_s > _IDLE_S + _IDLE_SLOTS / self._survey.slots_per_s
        return {
            "NOT recording": idle or not self._recording.running,
            "no positions": not self._vehicle.can_place(),
            "disk nearly full": low,
            **self._recording.troubles(),
        }

    def _of_vehicle(self) -> dict[str, bool]:
        vehicle = self._vehicle
        gps, position = vehicle.latest("GPS_RAW_INT"), vehicle.latest("GLOBAL_POSITION_INT")
        current = vehicle.latest("MISSION_CURRENT")
        if not (gps and position and current):
            return {}
        speed_m_s = math.hypot(position["vx"], position["vy"]) / 100
        cruising = vehicle.in_mission and speed_m_s > self._survey.flight.speed_m_s / 2
        yaw_error_deg = math.remainder(position["hdg"] / 100 - self._survey.yaw_deg, 360)
        # PX4 waits for ever at a waypoint that wind or a wrong heading keeps it from reaching.
        idle = vehicle.in_mission and not cruising and abs(position["vz"]) < 50
        item, looks = self._item
        self._item = current["seq"], looks + 1 if idle and item == current["seq"] else 0
        return {
            "RTK fix lost": self._survey.vehicle.require_rtk and gps["fix_type"] != RTK_FIXED,
            "yaw off heading": cruising and abs(yaw_error_deg) > _YAW_LIMIT_DEG,
            "mission stalled": self._item[1] > _STALLED_LOOKS + self._survey.hold_s / _LOOK_S,
        }

    def _note(self, trouble: str, holds: bool, believe_after: int = _LOOKS_TO_BELIEVE) -> None:
        looks = self._looks[trouble] = self._looks.get(trouble, 0) + 1 if holds else 0
        if looks >= believe_after and (looks - believe_after) % _REPEAT_LOOKS == 0:
            self._vehicle.tell_pilot(f"Survey: {trouble}")
            _log.warning("%s", trouble)
