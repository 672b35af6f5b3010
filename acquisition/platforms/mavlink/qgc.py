"""A mission as a .plan file for QGroundControl, or a .waypoints file for Mission Planner."""

import json
import math
from collections.abc import Sequence
from typing import Any

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.platforms.mavlink.items import Item, fence_items, place
from radiosurvey.acquisition.routes.plan import Plan

_QUADCOPTER = 2
_ABOVE_HOME = 1


def plan_text(plan: Plan, autopilot: int, items: Sequence[Item]) -> str:
    """The JSON of a .plan file for a MAV_AUTOPILOT: the mission, its fence, and no rally points."""
    speed_m_s = plan.survey.flight.speed_m_s
    fence = [item.position[:2] for item in fence_items(plan) if item.position]
    document = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": f"radiosurvey {__version__}",
        "mission": {
            "version": 2,
            "firmwareType": autopilot,
            "vehicleType": _QUADCOPTER,
            "cruiseSpeed": speed_m_s,
            "hoverSpeed": speed_m_s,
            "globalPlanAltitudeMode": _ABOVE_HOME,
            "plannedHomePosition": place(plan, *plan.takeoff_xy),  # Arming sets the real one.
            "items": [_simple_item(item, n) for n, item in enumerate(items, start=1)],
        },
        "geoFence": {
            "version": 2,
            "circles": [],
            "polygons": [{"version": 1, "inclusion": True, "polygon": fence}],
        },
        "rallyPoints": {"version": 2, "points": []},
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def waypoints_text(items: Sequence[Item]) -> str:
    """The text of a .waypoints file, with one row of tabs for each item."""
    rows = ["QGC WPL 110"]
    for seq, item in enumerate(items):
        head = seq, int(seq == 0), item.frame, int(item.command)
        values = *head, *item.params, *(item.position or (0, 0, 0)), 1
        rows.append("\t".join(f"{value:.7f}".rstrip("0").rstrip(".") for value in values))
    return "\n".join(rows) + "\n"


def _simple_item(item: Item, number: int) -> dict[str, Any]:
    params = [None if math.isnan(value) else value for value in item.params]
    fields: dict[str, Any] = {
        "type": "SimpleItem",
        "command": int(item.command),
        "frame": item.frame,
        "autoContinue": True,
        "doJumpId": number,
        "params": [*params, *(item.position or (0, 0, 0))],
    }
    if item.position:
        fields.update(Altitude=item.position[2], AltitudeMode=_ABOVE_HOME, AMSLAltAboveTerrain=None)
    return fields
