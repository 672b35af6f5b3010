"""A plan as PX4's mission items."""

import math
from dataclasses import dataclass
from enum import IntEnum

from radiosurvey.acquisition.routes.plan import Plan
from radiosurvey.acquisition.routes.route import Waypoint

ITEMS_BEFORE_WAYPOINTS = 3
_FIRST_RADIUS_M = 1.0


class Command(IntEnum):
    """The MAV_CMD numbers that our missions use."""

    WAYPOINT = 16
    RETURN_TO_LAUNCH = 20
    TAKEOFF = 22
    CHANGE_SPEED = 178


@dataclass(frozen=True)
class Item:
    """One MAVLink mission item. `position` is latitude, longitude and height above home."""

    command: Command
    params: tuple[float, float, float, float] = (0, 0, 0, 0)
    position: tuple[float, float, float] | None = None

    @property
    def frame(self) -> int:
        """Its MAV_FRAME: relative to home, or MAV_FRAME_MISSION if it has no position."""
        return 2 if self.position is None else 3


def mission_items(plan: Plan) -> list[Item]:
    """List a plan's items: take-off, speed, a turn to the heading, the waypoints, the return.

    Every waypoint sets its own yaw and radius. PX4's default radius is 10 m in 1.18.
    """

    def position(point: Waypoint) -> tuple[float, float, float]:
        latitude_deg, longitude_deg = plan.frame.to_wgs84(point[:2])
        return round(float(latitude_deg), 7), round(float(longitude_deg), 7), point.height_m

    def waypoint(point: Waypoint) -> Item:
        yaw_deg = (plan.route.yaw_deg + point.turned_deg) % 360
        return Item(Command.WAYPOINT, (point.hold_s, point.radius_m, 0, yaw_deg), position(point))

    x_m, y_m = plan.takeoff_xy
    above_home = Waypoint(x_m, y_m, plan.lines[0].height_m, _FIRST_RADIUS_M)
    return [
        Item(Command.TAKEOFF, (0, 0, 0, math.nan), position(above_home)),
        Item(Command.CHANGE_SPEED, (1, plan.route.speed_m_s, -1, 0)),
        *map(waypoint, (above_home, *plan.waypoints)),  # PX4 discards the take-off item's yaw.
        Item(Command.RETURN_TO_LAUNCH),
    ]
