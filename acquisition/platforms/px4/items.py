"""A plan as PX4's mission items, and as a file for QGroundControl."""

import math

from radiosurvey.acquisition.platforms.mavlink.items import Command, Item, above_home, place
from radiosurvey.acquisition.platforms.mavlink.qgc import plan_text
from radiosurvey.acquisition.routes.plan import Plan
from radiosurvey.acquisition.routes.route import Waypoint

MAV_AUTOPILOT = 12
ITEMS_BEFORE_WAYPOINTS = 3


def mission_items(plan: Plan) -> list[Item]:
    """List a plan's items: take-off, speed, a turn to the heading, the waypoints, the return.

    Every waypoint sets its own yaw and radius. PX4's default radius is 10 m in 1.18.
    """

    def waypoint(point: Waypoint) -> Item:
        yaw_deg = (plan.route.yaw_deg + point.turned_deg) % 360
        params = point.hold_s, point.radius_m, 0, yaw_deg
        return Item(Command.WAYPOINT, params, place(plan, *point[:3]))

    top = above_home(plan)
    return [
        Item(Command.TAKEOFF, (0, 0, 0, math.nan), place(plan, *top[:3])),
        Item(Command.CHANGE_SPEED, (1, plan.route.speed_m_s, -1, 0)),
        *map(waypoint, (top, *plan.waypoints)),  # PX4 discards the take-off item's yaw.
        Item(Command.RETURN_TO_LAUNCH),
    ]


def mission_files(plan: Plan) -> dict[str, str]:
    """The text of mission.plan, by that name."""
    return {"mission.plan": plan_text(plan, MAV_AUTOPILOT, mission_items(plan))}
