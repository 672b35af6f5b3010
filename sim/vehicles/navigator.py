"""The simulated PX4's decisions: arming, modes, and where to fly next."""

import cmath
import math
from dataclasses import replace
from enum import IntEnum
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from radiosurvey.sim.vehicles.airframe import Airframe, Goal
from radiosurvey.sim.vehicles.mission_store import FENCE, MISSION, MissionStore
from radiosurvey.sim.vehicles.quirks import Event
from radiosurvey.sim.world.earth import GROUND_AMSL_M, Field

_TAKEOFF, _WAYPOINT = mavlink.MAV_CMD_NAV_TAKEOFF, mavlink.MAV_CMD_NAV_WAYPOINT
_SPEED, _RETURN = mavlink.MAV_CMD_DO_CHANGE_SPEED, mavlink.MAV_CMD_NAV_RETURN_TO_LAUNCH
_NEAR_HOME_M = 10.0  # Nearer than this, a return does not climb.


class Mode(IntEnum):
    """PX4's flight modes, as the heartbeat's `custom_mode`."""

    POSITION = 0x00030000
    HOLD = 0x03040000
    MISSION = 0x04040000
    RETURN = 0x05040000
    LAND = 0x06040000


class Navigator:
    """Steers the airframe according to the flight mode and the mission."""

    def __init__(
        self, airframe: Airframe, field: Field, store: MissionStore, parameters: dict[str, float]
    ) -> None:
        self._airframe, self._field, self._store = airframe, field, store
        self._parameters = parameters
        self.armed, self.mode, self.home = False, Mode.HOLD, airframe.position
        self.refusing = False
        self.texts: list[str] = []  # For the ground station.
        self.reached: list[int] = []
        self._goal = Goal(airframe.position, -1.0, airframe.yaw_rad)
        self._speed_m_s: float | None = None
        self._held_s = 0.0
        self._flown, self._on_ground_s, self._outside = False, 0.0, False

    def arm(self, armed: bool) -> bool:
        """Arm or disarm, and return whether that was accepted. Arming sets home."""
        if not armed and not self._airframe.landed:
            return False
        if armed and not self.armed:
            self.home, self._flown, self._on_ground_s = self._airframe.position, False, 0.0
        self.armed = armed
        return True

    def set_mode(self, mode: Mode) -> bool:
        """Change the flight mode, and return whether that was accepted."""
        if mode is Mode.MISSION and self.infeasible():
            return False
        airframe, self.mode = self._airframe, mode
        height_m = -1.0 if mode is Mode.LAND or airframe.landed else airframe.height_m
        if mode is Mode.RETURN and abs(airframe.position - self.home) > _NEAR_HOME_M:
            height_m = max(height_m, self._parameters["RTL_RETURN_ALT"])
        self._goal = Goal(airframe.position + airframe.velocity, height_m, airframe.yaw_rad)
        self._speed_m_s = None  # PX4 forgets the mission's speed after a pause.
        self._held_s = 0.0
        return True

    def step(self, dt_s: float) -> None:
        """Fly for `dt_s` if armed, and disarm after a while on the ground."""
        if not self.armed:
            return
        parameters, airframe = self._parameters, self._airframe
        if self.mode is Mode.MISSION:
            self._fly_mission(dt_s)
        if self.mode is Mode.RETURN:
            self._fly_home()
        goal = replace(self._goal, climb_m_s=parameters["MPC_Z_V_AUTO_UP"])
        airframe.step(goal, parameters["MPC_ACC_HOR"], parameters["MPC_JERK_AUTO"], dt_s)
        self._flown |= not airframe.landed
        self._on_ground_s = self._on_ground_s + dt_s if airframe.landed else 0.0
        if self._on_ground_s > parameters["COM_DISARM_LAND" if self._flown else "COM_DISARM_PRFLT"]:
            self.armed = False
            self.set_mode(Mode.HOLD)

    def watch_fence(self) -> None:
        """Take the action of GF_ACTION if the vehicle has just left the geofence."""
        too_high = 0 < self._parameters["GF_MAX_VER_DIST"] < self._airframe.height_m
        outside = self.armed and (too_high or not self._inside_fence(self._airframe.position))
        if outside and not self._outside:
            self.texts.append("Geofence violated")
            actions = {2: Mode.HOLD, 3: Mode.RETURN, 5: Mode.LAND}
            if mode := actions.get(int(self._parameters["GF_ACTION"])):
                self.set_mode(mode)
        self._outside = outside

    def _fly_mission(self, dt_s: float) -> None:
        items, airframe = self._store.items[MISSION], self._airframe
        item = items[self._store.current]
        if item.command == _RETURN:
            self.set_mode(Mode.RETURN)
            return
        if item.command == _SPEED:
            self._speed_m_s = min(item.param2, self._parameters["MPC_XY_VEL_MAX"])
        elif airframe.landed or (
            item.command == _TAKEOFF and not self._at_height(self._height_m(item))
        ):  # Straight up first, whatever the item's position and yaw.
            self._goal = replace(self._goal, height_m=self._height_m(item))
            return
        else:
            there, turned = self._approach(item, items[item.seq + 1 : item.seq + 2])
            if there or self._held_s:
                self._held_s += dt_s  # It runs from arrival, turned or not, and never restarts.
            hold_s = item.param1 if item.command == _WAYPOINT else 0.0
            if not (self._held_s and turned) or self._held_s < hold_s:
                return
        self._held_s = 0.0
        self.reached.append(item.seq)
        if item.seq + 1 < len(items):
            self._store.current += 1
        else:
            self.set_mode(Mode.HOLD)

    def _approach(self, item: Any, following: list[Any]) -> tuple[bool, bool]:
        """Steer for a waypoint. Say whether its position is reached, and whether its heading is."""
        airframe, target = self._airframe, self._position(item)
        offset = target - airframe.position
        radius_m = item.param2 if item.param2 > 0 else self._parameters["NAV_ACC_RAD"]
        has_yaw = item.command == _WAYPOINT and math.isfinite(item.param4)
        yaw_rad = self._goal.yaw_rad
        if has_yaw:
            yaw_rad = math.radians(item.param4)
        elif item.command == _WAYPOINT and abs(offset) > radius_m:
            yaw_rad = math.atan2(offset.real, offset.imag)
        speed_m_s = self._speed_m_s or self._parameters["MPC_XY_CRUISE"]
        corner_m_s = 0.0
        if following and following[0].command == _WAYPOINT and not item.param1 > 0:
            onward = self._position(following[0]) - target
            if abs(onward) > radius_m and offset:
                # The speed on a circle that touches both legs at the acceptance radius.
                half_turn = max(abs(cmath.phase(onward / offset)) / 2, 1e-3)
                circle_m = radius_m / math.tan(half_turn)
                corner_m_s = math.sqrt(0.5 * self._parameters["MPC_ACC_HOR"] * abs(circle_m))
        self._goal = Goal(target, self._height_m(item), yaw_rad, speed_m_s, corner_m_s)
        yaw_error_deg = abs(math.degrees(math.remainder(yaw_rad - airframe.yaw_rad, math.tau)))
        turned = not has_yaw or yaw_error_deg < self._parameters["MIS_YAW_ERR"]
        return abs(offset) <= radius_m and self._at_height(self._height_m(item)), turned

    def _fly_home(self) -> None:
        if self._goal.position != self.home:
            if self._at_height(self._goal.height_m):
                self._goal = replace(self._goal, position=self.home)
        elif abs(self._airframe.position - self.home) < 1:
            self._goal = replace(self._goal, height_m=-1.0)

    def infeasible(self) -> Event | None:
        """Return PX4's reason for refusing the stored mission, or None."""
        items = self._store.items[MISSION]
        located = [item for item in items if item.command in (_TAKEOFF, _WAYPOINT)]
        if self.refusing:
            return Event.LANDING_REQUIRED
        if not located:
            return Event.NO_MISSION
        if any(item.command not in (_TAKEOFF, _WAYPOINT, _SPEED, _RETURN) for item in items):
            return Event.UNSUPPORTED_COMMAND
        if any(item.command == _TAKEOFF for item in located[1:]):
            return Event.TAKEOFF_NOT_FIRST
        if self._height_m(located[0]) <= 0:
            return Event.TAKEOFF_TOO_LOW
        if abs(self._position(located[0]) - self.home) > self._parameters["MIS_DIST_1WP"]:
            return Event.FIRST_WAYPOINT_TOO_FAR
        if not all(self._inside_fence(self._position(item)) for item in located):
            return Event.OUTSIDE_GEOFENCE
        return None

    def _inside_fence(self, point: complex) -> bool:
        """By the winding number. Only a single inclusion polygon is modelled."""
        rays = [self._position(vertex) - point for vertex in self._store.items[FENCE]]
        winding = sum(cmath.phase(ray * rays[n - 1].conjugate()) for n, ray in enumerate(rays))
        return not rays or abs(winding) > math.pi

    def _at_height(self, height_m: float) -> bool:
        return abs(self._airframe.height_m - height_m) < self._parameters["NAV_MC_ALT_RAD"]

    def _position(self, item: Any) -> complex:
        return complex(*self._field.east_north(item.x / 1e7, item.y / 1e7))

    def _height_m(self, item: Any) -> float:
        return float(item.z if item.frame in (3, 6) else item.z - GROUND_AMSL_M)
