"""ArduPilot behind the interface of an autopilot."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.platforms.ardupilot import checks
from radiosurvey.acquisition.platforms.ardupilot.mission import ArduPilotMission
from radiosurvey.acquisition.platforms.ardupilot.parameters import RULES
from radiosurvey.acquisition.platforms.ardupilot.status import Mode, status
from radiosurvey.acquisition.platforms.ardupilot.track import ardupilot_track
from radiosurvey.acquisition.platforms.base import Difference, Message, Mission
from radiosurvey.acquisition.platforms.mavlink.autopilot import MavlinkAutopilot
from radiosurvey.acquisition.platforms.mavlink.link import Link, Stream
from radiosurvey.acquisition.platforms.track import Track
from radiosurvey.acquisition.routes.plan import Plan

# A ground station that shares our link keeps setting its own rates, which are too low for poses.
_STREAMS = {
    "GLOBAL_POSITION_INT": Stream(33, 30, is_renewed=True),
    "ATTITUDE_QUATERNION": Stream(31, 30, is_renewed=True),
    "EKF_STATUS_REPORT": Stream(193, 5),
    "GPS_RAW_INT": Stream(24, 5),
    "MISSION_CURRENT": Stream(42, 2),
    "SYS_STATUS": Stream(1, 1),
    "HOME_POSITION": Stream(242, 0.5),
}
_UNASKED = ("STATUSTEXT", "COMMAND_ACK")
_RETURNING = "returning"
_FENCE_NOTICES_S = 0.5  # It looks at FENCE_ENABLE ten times a second.


class ArduPilot(MavlinkAutopilot):
    """An ArduPilot multicopter: Copter 4.5 or later."""

    name, title, rules = "ardupilot", "ArduPilot", RULES
    mode_names: ClassVar[dict[int, str]] = {
        Mode.AUTO: "flying the mission",
        Mode.GUIDED: "holding",
        Mode.LAND: "landing",
        **dict.fromkeys((Mode.RTL, Mode.SMART_RTL, Mode.AUTO_RTL), _RETURNING),
    }

    def __init__(self, link: Link) -> None:
        super().__init__(link)
        link.pings = False  # It answers none, and would pass each on to the telemetry radio.
        link.subscribe(_STREAMS, _UNASKED)

    @property
    def in_mission(self) -> bool:
        now = status(self.link)
        return bool(now and now.mode == Mode.AUTO and not now.failsafe and not self._at_last_item)

    @property
    def state(self) -> str:
        state, now = super().state, status(self.link)
        if not (now and now.armed):
            return state
        if now.mode == Mode.AUTO and self._at_last_item:
            state = _RETURNING
        return f"failsafe, {state}" if now.failsafe else state

    @property
    def _at_last_item(self) -> bool:
        """It stays in Auto for a mission's own return, down to the ground."""
        current = self.link.latest("MISSION_CURRENT")
        return current is not None and 0 < current.get("total", 0) <= current["seq"]

    def track(self, messages: Iterable[Message]) -> Track:
        return ardupilot_track(messages)

    def check_setup(self, plan: Plan, home_xy: Array) -> Iterator[Finding]:
        return checks.check_setup(self.link, plan, home_xy)

    def check_ready(self) -> Finding:
        return checks.check_ready(self.link)

    def set_parameters(self, changes: Iterable[Difference]) -> None:
        """From 4.6, a kind of fence that is added stays off until the fence is switched on anew."""
        changes = list(changes)
        super().set_parameters(changes)
        if any(change.name == "FENCE_TYPE" for change in changes):
            for is_on in (0, 1):
                super().set_parameters([Difference("FENCE_ENABLE", is_on, 1 - is_on, True)])
                self.clock.sleep(_FENCE_NOTICES_S)

    def mission(self, plan: Plan) -> Mission:
        return ArduPilotMission(self.link, plan)
