"""PX4 behind the interface of an autopilot."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.platforms.base import Fix, Message, Mission
from radiosurvey.acquisition.platforms.mavlink.autopilot import MavlinkAutopilot
from radiosurvey.acquisition.platforms.mavlink.link import Link, Stream
from radiosurvey.acquisition.platforms.px4 import checks
from radiosurvey.acquisition.platforms.px4.mission import HOLD_MODE, Px4Mission
from radiosurvey.acquisition.platforms.px4.parameters import RULES
from radiosurvey.acquisition.platforms.px4.track import px4_track
from radiosurvey.acquisition.platforms.track import RTK_FIXED, Track
from radiosurvey.acquisition.routes.plan import Plan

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


class Px4(MavlinkAutopilot):
    """A PX4 multicopter, 1.14 to 1.18."""

    name, title, rules = "px4", "PX4", RULES
    mode_names: ClassVar[dict[int, str]] = {
        _MISSION_MODE: "flying the mission",
        HOLD_MODE: "holding",
        0x05040000: "returning",
        0x06040000: "landing",
    }

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        link.subscribe(_STREAMS, _UNASKED)

    def fix(self) -> Fix | None:
        first, second = super().fix(), self.link.latest("GPS2_RAW")
        if first and second and second["fix_type"] == RTK_FIXED:
            advice = "Only the second GNSS receiver has it. Connect that one to the first GPS port."
            return Fix(first.type, advice)
        return first

    @property
    def in_mission(self) -> bool:
        heartbeat = self.link.latest("HEARTBEAT")
        return heartbeat is not None and heartbeat["custom_mode"] == _MISSION_MODE

    def track(self, messages: Iterable[Message]) -> Track:
        return px4_track(messages)

    def check_setup(self, plan: Plan, home_xy: Array) -> Iterator[Finding]:
        return checks.check_setup(self.link, plan, home_xy)

    def check_ready(self) -> Finding:
        return checks.check_ready(self.link, self.armed)

    def mission(self, plan: Plan) -> Mission:
        return Px4Mission(self.link, plan)
