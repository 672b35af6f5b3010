"""Orders to a PX4 vehicle. Only `launch` arms it."""

import math
from typing import Any

from mavsdk.plugins.action import Action

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.core.hardware import wait_for
from radiosurvey.acquisition.platforms.mavlink.items import NO_FRAME, Command
from radiosurvey.acquisition.platforms.mavlink.link import Link
from radiosurvey.acquisition.platforms.mavlink.mission import MavlinkMission, because
from radiosurvey.acquisition.platforms.px4.events import NO_MISSION, arming_report, causes, reasons
from radiosurvey.acquisition.platforms.px4.items import ITEMS_BEFORE_WAYPOINTS, mission_items
from radiosurvey.acquisition.routes.plan import Plan

_FEASIBLE_S = 10.0
HOLD_MODE = 0x03040000


class Px4Mission(MavlinkMission):
    """Uploads, launches and recalls one plan on a PX4 vehicle."""

    takeoff_item = 0

    def __init__(self, link: Link, plan: Plan) -> None:
        super().__init__(link, plan)
        self._action = Action(link.system)

    def upload(self) -> None:
        """Upload fence and mission, and read both back, and make sure that PX4 would fly them."""
        began_ns = self._link.clock.monotonic_ns()
        self._store(mission_items(self._plan))
        self._require_feasible(began_ns)
        self._rewind()

    def launch(self) -> None:
        with self._refusals("to arm"):
            if not self._is_holding():  # In a manual mode the motors follow the stick.
                self._action.hold()
            self._action.arm()
        with self._refusals("to start the mission (it disarms by itself on the ground)"):
            self._raw.start_mission()

    def return_home(self) -> None:
        with self._refusals("to return"):
            self._action.return_to_launch()

    def waypoints_passed(self, item: int) -> int:
        return item - ITEMS_BEFORE_WAYPOINTS

    def _is_holding(self) -> bool:
        heartbeat = self._link.latest("HEARTBEAT")
        return heartbeat is not None and heartbeat["custom_mode"] == HOLD_MODE

    def _require_feasible(self, uploaded_ns: int) -> None:
        """PX4 accepts any well-formed mission, and judges it a moment later."""
        events = arming_report(self._link, uploaded_ns)

        def is_feasible() -> bool:
            events.extend(report := arming_report(self._link))
            return NO_MISSION not in reasons(report)

        if not wait_for(self._link.clock, is_feasible, _FEASIBLE_S):
            why = because(causes(events))
            raise VehicleError(f"PX4 rejects the mission{why}. Nothing was armed.")

    def _why(self, since_ns: int) -> list[str]:
        return causes(arming_report(self._link, since_ns))  # PX4 says why only when asked.

    def _kept(self, item: Any) -> list[float]:
        """PX4 rewrites frames and unused fields, so those are left out."""
        kept = [] if item.frame == NO_FRAME else [item.x, item.y, 100 * item.z]
        if item.command in (Command.WAYPOINT, Command.CHANGE_SPEED):
            kept.append(100 * item.param2)  # The radius, or the speed.
        if item.command == Command.WAYPOINT:
            yaw = math.radians(item.param4)
            kept += 100 * item.param1, 100 * math.cos(yaw), 100 * math.sin(yaw)
        return kept
