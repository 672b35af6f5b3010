"""Orders to an ArduPilot vehicle. Only `launch` arms it.

ArduPilot obeys an order in any mode, whoever has chosen that. So each order follows a fresh
heartbeat, and is sent once. MAVSDK would repeat it for as long as no answer comes.
"""

from collections.abc import Callable
from typing import Any

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.core.hardware import wait_for
from radiosurvey.acquisition.platforms.ardupilot.items import items_with_progress
from radiosurvey.acquisition.platforms.ardupilot.status import Mode, Status, refusals, status
from radiosurvey.acquisition.platforms.mavlink.items import Command
from radiosurvey.acquisition.platforms.mavlink.link import Link
from radiosurvey.acquisition.platforms.mavlink.mission import MavlinkMission, because
from radiosurvey.acquisition.routes.plan import Plan

_SET_MODE, _MISSION_START, _ARM = 176, 300, 400
_CUSTOM_MODE = 1
_OBEYS_S = 3.0


class ArduPilotMission(MavlinkMission):
    """Uploads, launches and recalls one plan on an ArduPilot vehicle."""

    takeoff_item = 1  # Item 0 is home.

    def __init__(self, link: Link, plan: Plan) -> None:
        super().__init__(link, plan)
        self._items, self._passed = zip(*items_with_progress(plan), strict=True)

    def upload(self) -> None:
        """Upload fence and mission, and read both back."""
        self._store(self._items)
        self._rewind()

    def launch(self) -> None:
        """Arm in Guided, where the motors ignore the stick. Auto allows no arming by default."""
        disarmed, armed = Status(Mode.GUIDED, armed=False), Status(Mode.GUIDED, armed=True)
        guided = _SET_MODE, _CUSTOM_MODE, Mode.GUIDED
        self._order("to change to Guided", guided, lambda now: not (now.armed or now.failsafe))
        self._order("to arm", (_ARM, 1), lambda now: now == disarmed)
        self._order("to start the mission", (_MISSION_START,), lambda now: now == armed)

    def return_home(self) -> None:
        flying = Status(Mode.AUTO, armed=True)
        self._order("to return", (Command.RETURN_TO_LAUNCH,), lambda now: now == flying)

    def waypoints_passed(self, item: int) -> int:
        return int(self._passed[min(item, len(self._passed) - 1)])

    def _order(
        self, what: str, command: tuple[int, ...], is_ours: Callable[[Status], bool]
    ) -> None:
        link = self._link
        if not link.await_heartbeat() or (now := status(link)) is None:
            raise VehicleError(f"The link is down, so no order {what} was sent.")
        if not is_ours(now):
            raise VehicleError(f"The pilot or a failsafe took over, so no order {what} was sent.")
        sent_ns = link.clock.monotonic_ns()
        link.command(*command)
        if not wait_for(link.clock, lambda: link.results(command[0], sent_ns), _OBEYS_S):
            raise VehicleError(f"The vehicle did not answer the order {what}.")
        if any(link.results(command[0], sent_ns)):
            raise VehicleError(f"The vehicle refused {what}{because(self._why(sent_ns))}.")

    def _why(self, since_ns: int) -> list[str]:
        wait_for(self._link.clock, lambda: refusals(self._link, since_ns), 1)
        return refusals(self._link, since_ns)

    def _kept(self, item: Any) -> list[float]:
        """ArduPilot puts its own home in item 0, and gives every item a frame."""
        match item.command:
            case Command.WAYPOINT if item.seq == 0:
                return []
            case Command.WAYPOINT | Command.TAKEOFF:
                return [item.x, item.y, 100 * item.z, 10 * item.frame, 100 * item.param1]
            case Command.FENCE_VERTEX:
                return [item.x, item.y]
        return [100 * item.param1, 100 * item.param2]
