"""The items of a MAVLink mission, and of its geofence."""

from dataclasses import dataclass
from enum import IntEnum

from radiosurvey.acquisition.routes.plan import Plan
from radiosurvey.acquisition.routes.route import Waypoint

Place = tuple[float, float, float]  # Latitude, longitude and height.
GLOBAL_FRAME, NO_FRAME, ABOVE_HOME_FRAME = 0, 2, 3  # Of MAV_FRAME.
_FIRST_RADIUS_M = 1.0


class Command(IntEnum):
    """The MAV_CMD numbers that our missions use."""

    WAYPOINT = 16
    RETURN_TO_LAUNCH = 20
    TAKEOFF = 22
    CONDITION_YAW = 115
    CHANGE_SPEED = 178
    FENCE_VERTEX = 5001


@dataclass(frozen=True)
class Item:
    """One MAVLink mission item. Its height is above home, unless it `is_on_ground`."""

    command: Command
    params: tuple[float, float, float, float] = (0, 0, 0, 0)
    position: Place | None = None
    is_on_ground: bool = False  # Home, or a corner of the fence.

    @property
    def frame(self) -> int:
        """Its MAV_FRAME."""
        if self.position is None:
            return NO_FRAME
        return GLOBAL_FRAME if self.is_on_ground else ABOVE_HOME_FRAME


def place(plan: Plan, x_m: float, y_m: float, height_m: float = 0) -> Place:
    """Convert a point of a plan to latitude, longitude and height, as exactly as MAVLink holds."""
    latitude_deg, longitude_deg = plan.frame.to_wgs84((x_m, y_m))
    return round(float(latitude_deg), 7), round(float(longitude_deg), 7), height_m


def above_home(plan: Plan) -> Waypoint:
    """The top of the take-off, where the vehicle turns to the route's heading."""
    x_m, y_m, height_m = plan.path_xyz[1].tolist()
    return Waypoint(x_m, y_m, height_m, _FIRST_RADIUS_M)


def fence_items(plan: Plan) -> list[Item]:
    """List the corners of the polygon that the vehicle must stay in."""
    params = (len(plan.fence_xy), 0, 0, 0)
    return [Item(Command.FENCE_VERTEX, params, place(plan, *xy), True) for xy in plan.fence_xy]
