"""Stores a plan and its geofence on a vehicle, and reads both back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import mavsdk
import numpy as np
from mavsdk.plugins.mission_raw import MissionItem, MissionRaw

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.core.hardware import wait_for
from radiosurvey.acquisition.platforms.mavlink.items import Item, fence_items
from radiosurvey.acquisition.platforms.mavlink.link import Link
from radiosurvey.acquisition.routes.plan import Plan

_MISSION, _FENCE = 0, 1


def rally_points(link: Link) -> int:
    """Count the vehicle's rally points. They outlive missions, and divert a return."""
    try:
        return len(MissionRaw(link.system).download_rallypoints())
    except mavsdk.MavsdkError as error:
        raise VehicleError(f"The rally points could not be read ({error.result.name}).") from None


class MavlinkMission(ABC):
    """The part of a `Mission` that is the same on every autopilot."""

    takeoff_item: ClassVar[int]

    def __init__(self, link: Link, plan: Plan) -> None:
        self._link, self._plan, self._raw = link, plan, MissionRaw(link.system)

    @abstractmethod
    def _kept(self, item: Any) -> list[float]:
        """The fields of an item that must survive storage, scaled so that rounding is under 1.5."""

    @abstractmethod
    def _why(self, since_ns: int) -> list[str]:
        """The reasons that the vehicle gives for a refusal since some time."""

    def _store(self, items: Sequence[Item]) -> None:
        fence, mission = _raw_items(fence_items(self._plan), _FENCE), _raw_items(items, _MISSION)
        with self._refusals("the upload"):
            self._raw.upload_geofence(fence)
            self._raw.clear_mission()  # Or PX4 keeps its verdict on a mission that it has had.
            self._raw.upload_mission(mission)
            stored = [*self._raw.download_geofence(), *self._raw.download_mission()]
        sent, back = (
            np.array([value for item in some for value in (10 * item.command, *self._kept(item))])
            for some in ([*fence, *mission], stored)
        )
        if sent.shape != back.shape or not np.allclose(sent, back, rtol=0, atol=1.5):
            raise VehicleError("The mission read back from the vehicle differs from the one sent.")

    def _rewind(self) -> None:
        """A vehicle may keep its place in the last mission, and reports changes late."""
        if not wait_for(self._link.clock, self._at_start, 1.5):
            with self._refusals("to go back to the mission's start"):
                self._raw.set_current_mission_item(self.takeoff_item)
            if not wait_for(self._link.clock, self._at_start, 5):
                raise VehicleError("The vehicle does not stand at the mission's start; reboot it.")

    def _at_start(self) -> bool:
        current = self._link.latest("MISSION_CURRENT")
        return current is not None and current["seq"] <= self.takeoff_item

    @contextmanager
    def _refusals(self, what: str) -> Iterator[None]:
        began_ns = self._link.clock.monotonic_ns()
        try:
            yield
        except mavsdk.MavsdkError as error:
            why = because(self._why(began_ns))
            raise VehicleError(f"The vehicle refused {what} ({error.result.name}){why}.") from None


def because(reasons: Sequence[str]) -> str:
    """The end of a sentence about a refusal."""
    return f": {', and '.join(reasons)}" if reasons else "; the ground station shows why"


def _raw_items(items: Sequence[Item], mission_type: int) -> list[Any]:
    raw = []
    for seq, item in enumerate(items):
        latitude_deg, longitude_deg, height_m = item.position or (0, 0, 0)
        where = round(latitude_deg * 1e7), round(longitude_deg * 1e7), height_m
        current, autocontinue = int(seq == 0), 1
        head = seq, item.frame, int(item.command), current, autocontinue
        raw.append(MissionItem(*head, *item.params, *where, mission_type))
    return raw
