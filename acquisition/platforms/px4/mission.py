"""Orders to the vehicle. Only `launch` arms it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mavsdk
import numpy as np
from mavsdk.plugins.action import Action
from mavsdk.plugins.mission_raw import MissionItem, MissionRaw

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.core.hardware import wait_for
from radiosurvey.acquisition.platforms.mavlink.link import Link
from radiosurvey.acquisition.platforms.px4.events import NO_MISSION, arming_report, reasons
from radiosurvey.acquisition.platforms.px4.items import Command, mission_items
from radiosurvey.acquisition.routes.plan import Plan

_FENCE_VERTEX_INCLUSION = 5001
_MISSION, _FENCE = 0, 1
_FEASIBLE_S = 10.0
HOLD_MODE = 0x03040000


def rally_points(link: Link) -> int:
    """Count the vehicle's rally points. They outlive missions, and divert a return."""
    try:
        return len(MissionRaw(link.system).download_rallypoints())
    except mavsdk.MavsdkError as error:
        raise VehicleError(f"The rally points could not be read ({error.result.name}).") from None


class Px4Mission:
    """Uploads, launches and recalls one plan on a PX4 vehicle."""

    def __init__(self, link: Link, plan: Plan) -> None:
        self._link, self._plan = link, plan
        self._raw, self._action = MissionRaw(link.system), Action(link.system)

    def upload(self) -> None:
        """Upload fence and mission, and read both back, and make sure that PX4 would fly them."""
        began_ns = self._link.clock.monotonic_ns()
        fence, items = self._fence_items(), self._mission_items()
        with self._refusals("the upload"):
            self._raw.upload_geofence(fence)
            self._raw.clear_mission()  # Or PX4 keeps its verdict on a mission that it has had.
            self._raw.upload_mission(items)
            stored = [*self._raw.download_geofence(), *self._raw.download_mission()]
        sent, back = _comparable([*fence, *items]), _comparable(stored)
        if sent.shape != back.shape or not np.allclose(sent, back, rtol=0, atol=1.5):
            raise VehicleError("The mission read back from the vehicle differs from the one sent.")
        self._require_feasible(began_ns)
        # PX4 may keep its place in the last mission, and reports changes late.
        if not wait_for(self._link.clock, self._at_start, 1.5):
            with self._refusals("to go back to the mission's start"):
                self._raw.set_current_mission_item(0)
            if not wait_for(self._link.clock, self._at_start, 5):
                raise VehicleError("The vehicle does not stand at the mission's start; reboot it.")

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

    def _at_start(self) -> bool:
        current = self._link.latest("MISSION_CURRENT")
        return current is not None and current["seq"] == 0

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
            raise VehicleError(f"PX4 rejects the mission{_why(events)}. Nothing was armed.")

    def _mission_items(self) -> list[Any]:
        return [
            _raw_item(seq, _MISSION, item.frame, item.command, item.params, item.position)
            for seq, item in enumerate(mission_items(self._plan))
        ]

    def _fence_items(self) -> list[Any]:
        corners = np.column_stack(self._plan.frame.to_wgs84(self._plan.fence_xy))
        params = (len(corners), 0, 0, 0)
        return [
            _raw_item(seq, _FENCE, 0, _FENCE_VERTEX_INCLUSION, params, (*corner, 0))
            for seq, corner in enumerate(corners)
        ]

    @contextmanager
    def _refusals(self, what: str) -> Iterator[None]:
        began_ns = self._link.clock.monotonic_ns()
        try:
            yield
        except mavsdk.MavsdkError as error:
            why = _why(arming_report(self._link, began_ns))  # PX4 says why only when asked.
            raise VehicleError(f"The vehicle refused {what} ({error.result.name}){why}.") from None


def _why(events: list[dict[str, Any]]) -> str:
    found = [reason for reason in reasons(events) if reason != NO_MISSION]
    return f": {', and '.join(found)}" if found else "; QGroundControl shows why"


def _raw_item(
    seq: int,
    mission_type: int,
    frame: int,
    command: int,
    params: tuple[float, ...],
    position: tuple[float, ...] | None,
) -> Any:
    latitude_deg, longitude_deg, height_m = position or (0, 0, 0)
    x, y = round(latitude_deg * 1e7), round(longitude_deg * 1e7)
    current, autocontinue = int(seq == 0), 1
    return MissionItem(
        seq, frame, int(command), current, autocontinue, *params, x, y, height_m, mission_type
    )


def _comparable(items: list[Any]) -> Any:
    """The fields of items that must survive storage, scaled so that a rounding error is under 1.5.

    PX4 rewrites frames and unused fields, so those are left out.
    """
    rows = np.zeros((len(items), 8))
    for row, item in zip(rows, items, strict=True):
        row[0] = 10 * item.command
        if item.frame != 2:
            row[1:4] = item.x, item.y, 100 * item.z
        if item.command in (Command.WAYPOINT, Command.CHANGE_SPEED):
            row[4] = 100 * item.param2  # The radius, or the speed.
        if item.command == Command.WAYPOINT:
            row[5] = 100 * item.param1  # The hold.
            row[6:] = 100 * np.cos(np.radians(item.param4)), 100 * np.sin(np.radians(item.param4))
    return rows
