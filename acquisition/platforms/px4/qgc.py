"""A plan as a QGroundControl .plan file."""

import json
import math
from typing import Any

import numpy as np

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.platforms.px4.items import Item, mission_items
from radiosurvey.acquisition.routes.plan import Plan

_PX4 = 12
_QUADCOPTER = 2
_ABOVE_HOME = 1


def plan_text(plan: Plan) -> str:
    """The file's JSON: the mission, its geofence, and no rally points."""
    speed_m_s = plan.survey.flight.speed_m_s
    home = [round(float(value), 7) for value in plan.frame.to_wgs84(plan.takeoff_xy)]
    fence = np.column_stack(plan.frame.to_wgs84(plan.fence_xy)).round(7).tolist()
    document = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": f"radiosurvey {__version__}",
        "mission": {
            "version": 2,
            "firmwareType": _PX4,
            "vehicleType": _QUADCOPTER,
            "cruiseSpeed": speed_m_s,
            "hoverSpeed": speed_m_s,
            "globalPlanAltitudeMode": _ABOVE_HOME,
            "plannedHomePosition": [*home, 0],  # The vehicle sets its own home when it arms.
            "items": [_simple_item(item, n) for n, item in enumerate(mission_items(plan), start=1)],
        },
        "geoFence": {
            "version": 2,
            "circles": [],
            "polygons": [{"version": 1, "inclusion": True, "polygon": fence}],
        },
        "rallyPoints": {"version": 2, "points": []},
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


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
