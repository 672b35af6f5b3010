"""A plan as ArduPilot's mission items, and as files for QGroundControl and Mission Planner.

ArduPilot discards a waypoint's yaw and radius, and holds for whole seconds. So the heading is set
by items of its own, which last while WP_YAW_BEHAVIOR is 0.
"""

import math
from collections.abc import Iterator, Sequence

from radiosurvey.acquisition.platforms.mavlink.items import (
    Command,
    Item,
    above_home,
    fence_items,
    place,
)
from radiosurvey.acquisition.platforms.mavlink.qgc import plan_text, waypoints_text
from radiosurvey.acquisition.routes.plan import Plan
from radiosurvey.acquisition.routes.route import VERTICAL_M_S, Waypoint
from radiosurvey.acquisition.routes.s_curves import HALF_TURN_S, is_on_the_way

MAV_AUTOPILOT = 3
_MOST_SWEEP_DEG, _MOST_SWEEP_S = 120.0, 10.0  # Well short of a half turn, and of a stall's alarm.
_GROUND, _CLIMB = 1, 2  # Kinds of speed.


def mission_items(plan: Plan) -> list[Item]:
    """List a plan's items: home, take-off, speeds, the heading, the waypoints, the return."""
    return [item for item, _ in items_with_progress(plan)]


def items_with_progress(plan: Plan) -> list[tuple[Item, int]]:
    """List the items, each with how many of the plan's waypoints are passed when it begins."""
    top = above_home(plan)
    start = [
        Item(Command.WAYPOINT, position=place(plan, *top[:2]), is_on_ground=True),
        Item(Command.TAKEOFF, position=place(plan, *top[:3])),
        Item(Command.CHANGE_SPEED, (_GROUND, plan.route.speed_m_s, -1, 0)),
        Item(Command.CHANGE_SPEED, (_CLIMB, VERTICAL_M_S, -1, 0)),
        _heading(plan, top),
        _waypoint(plan, top, HALF_TURN_S),
    ]
    end = Item(Command.RETURN_TO_LAUNCH), len(plan.waypoints)
    return [*((item, 0) for item in start), *_route(plan, top), end]


def mission_files(plan: Plan) -> dict[str, str]:
    """The text of each file, by name. Mission Planner takes no fence from a .plan file."""
    items = mission_items(plan)
    return {
        "mission.plan": plan_text(plan, MAV_AUTOPILOT, items[1:]),  # QGroundControl adds home.
        "mission.waypoints": waypoints_text(items),
        "fence.waypoints": waypoints_text(fence_items(plan)),
    }


def _route(plan: Plan, last: Waypoint) -> Iterator[tuple[Item, int]]:
    """Every waypoint has its heading before it. Copter 4.5 lets go of that at any other."""
    points, passed = plan.waypoints, 0
    while passed < len(points):
        ahead = points[passed:]
        if steps := _sweep(last, ahead):
            point, count, hold_s = steps[-1], len(steps), _whole_s(steps)
            rate_deg_s = _turn_deg(last, point) / hold_s
        else:
            count = 1
            while count < len(ahead) and _is_needless(last, ahead[count - 1], ahead[count]):
                count += 1
            point, rate_deg_s = ahead[count - 1], 0.0
            hold_s = _whole_s([point])
        yield _heading(plan, point, rate_deg_s), passed
        yield _waypoint(plan, point, hold_s), passed
        last, passed = point, passed + count


def _whole_s(points: Sequence[Waypoint]) -> int:
    return math.ceil(round(sum(point.hold_s for point in points), 6))


def _sweep(last: Waypoint, ahead: Sequence[Waypoint]) -> list[Waypoint]:
    """The next waypoints that only turn on the spot. They are flown as one steady turn."""
    steps: list[Waypoint] = []
    hold_s = turned_deg = 0.0
    for point in ahead:
        if point[:3] != last[:3] or not point.hold_s or _turn_deg(last, point) <= turned_deg:
            break
        hold_s, turned_deg = hold_s + point.hold_s, _turn_deg(last, point)
        if steps and (hold_s > _MOST_SWEEP_S or turned_deg > _MOST_SWEEP_DEG):
            break
        steps.append(point)
    return steps


def _is_needless(last: Waypoint, point: Waypoint, after: Waypoint) -> bool:
    """ArduPilot holds a straight line without such a waypoint, and would slow down for it."""
    is_straight = is_on_the_way(last[:3], point[:3], after[:3])
    return is_straight and not point.hold_s and point.turned_deg == after.turned_deg


def _turn_deg(last: Waypoint, point: Waypoint) -> float:
    return abs(math.remainder(point.turned_deg - last.turned_deg, 360))


def _heading(plan: Plan, point: Waypoint, rate_deg_s: float = 0) -> Item:
    """Turn the shorter way. A rate of 0 is the vehicle's own."""
    yaw_deg = (plan.route.yaw_deg + point.turned_deg) % 360
    return Item(Command.CONDITION_YAW, (yaw_deg, rate_deg_s, 0, 0))


def _waypoint(plan: Plan, point: Waypoint, hold_s: int) -> Item:
    return Item(Command.WAYPOINT, (hold_s, 0, 0, 0), place(plan, *point[:3]))
