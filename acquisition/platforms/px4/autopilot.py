"""PX4 behind the interface of an autopilot."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.platforms.base import (
    Autopilot,
    Difference,
    Fix,
    Message,
    Mission,
    Position,
)
from radiosurvey.acquisition.platforms.mavlink.link import Link, Stream
from radiosurvey.acquisition.platforms.px4 import checks
from radiosurvey.acquisition.platforms.px4.items import ITEMS_BEFORE_WAYPOINTS
from radiosurvey.acquisition.platforms.px4.mission import HOLD_MODE, Px4Mission
from radiosurvey.acquisition.platforms.px4.parameter_link import read_parameters, write_parameters
from radiosurvey.acquisition.platforms.px4.parameters import differences, wanted_parameters
from radiosurvey.acquisition.platforms.px4.track import ARMED_FLAG, px4_track
from radiosurvey.acquisition.platforms.track import RTK_FIXED, Track
from radiosurvey.acquisition.routes.plan import Plan
from radiosurvey.acquisition.survey.settings import Survey

_STREAMS = {
    "GPS_GLOBAL_ORIGIN": Stream(49, None),
    "ODOMETRY": Stream(331, 30),
    "GLOBAL_POSITION_INT": Stream(33, 5),
    "GPS_RAW_INT": Stream(24, 5),
    "SYS_STATUS": Stream(1, 1),
    "HOME_POSITION": Stream(242, 0.5),
}
_UNASKED = ("GPS2_RAW", "MISSION_CURRENT", "EVENT")
_MISSION_MODE = 0x04040000
_MODE_NAMES = {
    _MISSION_MODE: "flying the mission",
    HOLD_MODE: "holding",
    0x05040000: "returning",
    0x06040000: "landing",
}


class Px4(Autopilot):
    """A PX4 multicopter, 1.14 to 1.18."""

    name = "px4"

    def __init__(self, link: Link) -> None:
        self.link, self.clock = link, link.clock
        link.subscribe(_STREAMS, _UNASKED)

    def position(self) -> Position | None:
        if not (now := self.link.latest("GLOBAL_POSITION_INT")):
            return None
        motion = math.hypot(now["vx"], now["vy"]) / 100, -now["vz"] / 100, now["hdg"] / 100
        return Position(now["lat"] / 1e7, now["lon"] / 1e7, *motion)

    def fix(self) -> Fix | None:
        first, second = self.link.latest("GPS_RAW_INT"), self.link.latest("GPS2_RAW")
        advice = ""
        if second and second["fix_type"] == RTK_FIXED:
            advice = "Only the second GNSS receiver has it. Connect that one to the first GPS port."
        return Fix(first["fix_type"], advice) if first else None

    @property
    def in_mission(self) -> bool:
        heartbeat = self.link.latest("HEARTBEAT")
        return heartbeat is not None and heartbeat["custom_mode"] == _MISSION_MODE

    def can_place(self) -> bool:
        times_s = self.clock.monotonic_ns() / 1e9 - np.array([0.5, 0.75, 1.0])
        poses = px4_track(self.link.recent()).poses(times_s, (0, 0, 0))
        return bool(np.isfinite(poses.latitude_deg).any() and self.link.latest("HOME_POSITION", 10))

    def listen(self, listener: Callable[[Message], None] | None) -> None:
        self.link.listen(listener)

    def track(self, messages: Iterable[Message]) -> Track:
        return px4_track(messages)

    def tell_pilot(self, text: str, alarm: bool = True) -> None:
        self.link.send_text(text, alarm)  # PX4 passes it on if MAV_1_FORWARD is on.

    @property
    def armed(self) -> bool | None:
        heartbeat = self.link.latest("HEARTBEAT")
        return None if heartbeat is None else bool(heartbeat["base_mode"] & ARMED_FLAG)

    @property
    def state(self) -> str:
        if (heartbeat := self.link.latest("HEARTBEAT")) is None:
            return "no link"
        flying = _MODE_NAMES.get(heartbeat["custom_mode"], "pilot in control")
        return flying if self.armed else "disarmed"

    def waypoints_passed(self) -> int | None:
        current = self.link.latest("MISSION_CURRENT")
        return current["seq"] - ITEMS_BEFORE_WAYPOINTS if current else None

    def battery_percent(self) -> int | None:
        status = self.link.latest("SYS_STATUS")
        return status["battery_remaining"] if status and status["battery_remaining"] >= 0 else None

    def refresh(self) -> bool:
        return self.link.await_heartbeat()

    def check_setup(self, plan: Plan, home_xy: Array) -> Iterator[Finding]:
        return checks.check_setup(self.link, plan, home_xy)

    def check_ready(self) -> Finding:
        return checks.check_ready(self.link, self.armed)

    def differences(self, survey: Survey) -> list[Difference]:
        return differences(wanted_parameters(survey), read_parameters(self.link))

    def set_parameters(self, changes: Iterable[Difference]) -> None:
        if self.armed is not False:
            raise VehicleError("Parameters are set only on a disarmed vehicle.")
        write_parameters(self.link, changes)

    def mission(self, plan: Plan) -> Mission:
        return Px4Mission(self.link, plan)
