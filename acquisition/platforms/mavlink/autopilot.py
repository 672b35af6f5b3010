"""What every MAVLink autopilot answers in the same way."""

import math
from collections.abc import Callable, Iterable
from typing import ClassVar

import numpy as np

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.platforms.base import Autopilot, Difference, Fix, Message, Position
from radiosurvey.acquisition.platforms.mavlink.link import Link
from radiosurvey.acquisition.platforms.mavlink.parameter_link import (
    read_parameters,
    write_parameters,
)
from radiosurvey.acquisition.platforms.mavlink.parameters import Rules
from radiosurvey.acquisition.platforms.mavlink.reports import ARMED_FLAG
from radiosurvey.acquisition.survey.settings import Survey


class MavlinkAutopilot(Autopilot):
    """An autopilot on a MAVLink link. A subclass subscribes to the messages that it has."""

    rules: ClassVar[Rules]
    mode_names: ClassVar[dict[int, str]]  # In any other mode, the pilot is in control.

    def __init__(self, link: Link) -> None:
        self.link, self.clock = link, link.clock

    def position(self) -> Position | None:
        now = self.link.latest("GLOBAL_POSITION_INT")
        if not (now and (now["lat"] or now["lon"])):  # ArduPilot sends zeros until it has one.
            return None
        motion = math.hypot(now["vx"], now["vy"]) / 100, -now["vz"] / 100, now["hdg"] / 100
        return Position(now["lat"] / 1e7, now["lon"] / 1e7, *motion)

    def fix(self) -> Fix | None:
        report = self.link.latest("GPS_RAW_INT")
        return Fix(report["fix_type"]) if report else None

    def can_place(self) -> bool:
        times_s = self.clock.monotonic_ns() / 1e9 - np.array([0.5, 0.75, 1.0])
        poses = self.track(self.link.recent()).poses(times_s, (0, 0, 0))
        return bool(np.isfinite(poses.latitude_deg).any() and self.link.latest("HOME_POSITION", 10))

    def listen(self, listener: Callable[[Message], None] | None) -> None:
        self.link.listen(listener)

    def tell_pilot(self, text: str, alarm: bool = True) -> None:
        self.link.send_text(text, alarm)

    @property
    def armed(self) -> bool | None:
        heartbeat = self.link.latest("HEARTBEAT")
        return None if heartbeat is None else bool(heartbeat["base_mode"] & ARMED_FLAG)

    @property
    def state(self) -> str:
        if (heartbeat := self.link.latest("HEARTBEAT")) is None:
            return "no link"
        flying = self.mode_names.get(heartbeat["custom_mode"], "pilot in control")
        return flying if self.armed else "disarmed"

    def mission_item(self) -> int | None:
        current = self.link.latest("MISSION_CURRENT")
        return current["seq"] if current else None

    def battery_percent(self) -> int | None:
        status = self.link.latest("SYS_STATUS")
        return status["battery_remaining"] if status and status["battery_remaining"] >= 0 else None

    def refresh(self) -> bool:
        return self.link.await_heartbeat()

    def differences(self, survey: Survey) -> list[Difference]:
        return self.rules.differences(survey, read_parameters(self.link))

    def set_parameters(self, changes: Iterable[Difference]) -> None:
        if self.armed is not False:
            raise VehicleError("Parameters are set only on a disarmed vehicle.")
        write_parameters(self.link, changes)
