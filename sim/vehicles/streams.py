"""The simulated PX4's telemetry: what it believes, as MAVLink messages."""

import math
import random
import time
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from radiosurvey.sim.vehicles.airframe import Airframe
from radiosurvey.sim.vehicles.mission_store import MISSION, MissionStore
from radiosurvey.sim.vehicles.navigator import Navigator
from radiosurvey.sim.world.earth import GEOID_M, GROUND_AMSL_M, Field, px4_north_east

_POSITION_ERROR_M, _POSITION_ERROR_S = 0.015, 2.0
# As PX4 1.15.4 reports them when all is well: present, enabled, healthy.
_SENSORS = (35651629, 35717165, 840990783)
_RC_RECEIVER, _ARMABLE = 1 << 16, 1 << 28
_NO_COVARIANCE = [math.nan] * 21


class Streams:
    """Makes the telemetry messages, from the airframe's state and a position error."""

    def __init__(
        self,
        airframe: Airframe,
        navigator: Navigator,
        store: MissionStore,
        field: Field,
        rng: random.Random,
    ) -> None:
        self._airframe, self._navigator, self._store = airframe, navigator, store
        self._field, self._rng = field, rng
        self.boot_s, self.fix_type, self.resets = 0.0, 6, 0
        self._error = [0.0, 0.0, 0.0]
        self.battery_percent, self.version = 98.0, "1.15"
        self.has_rc, self.can_arm, self.lag_s = True, True, 0.0
        self.move_origin()
        # Message id: (maker, rate of an onboard link in Hz, or 0 if only on request).
        self.makers: dict[int, tuple[Callable[[], Any], float]] = {
            mavlink.MAVLINK_MSG_ID_HEARTBEAT: (self._heartbeat, 1),
            mavlink.MAVLINK_MSG_ID_SYS_STATUS: (self._sys_status, 5),
            mavlink.MAVLINK_MSG_ID_SYSTEM_TIME: (self._system_time, 1),
            mavlink.MAVLINK_MSG_ID_GPS_RAW_INT: (self._gps, 8),
            mavlink.MAVLINK_MSG_ID_ATTITUDE: (self._attitude, 100),
            mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: (self._global_position, 50),
            mavlink.MAVLINK_MSG_ID_MISSION_CURRENT: (self._mission_current, 1),
            mavlink.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN: (self._global_origin, 0),
            mavlink.MAVLINK_MSG_ID_TIMESYNC: (self._timesync, 10),
            mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION: (self._version, 0),
            mavlink.MAVLINK_MSG_ID_HOME_POSITION: (self._home, 0.5),
            mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: (self._landed_state, 1),
            mavlink.MAVLINK_MSG_ID_ODOMETRY: (self._odometry, 30),
        }

    def move_origin(self) -> None:
        """Put the estimator's origin a few metres from the vehicle, as a first rough fix does."""
        position, gauss = self._airframe.position, self._rng.gauss
        origin = self._field.wgs84(position.real + gauss(0, 3), position.imag + gauss(0, 3))
        self._origin = round(origin[0], 7), round(origin[1], 7)
        self._origin_amsl_m = round(GROUND_AMSL_M + gauss(0, 2), 3)

    def step(self, boot_s: float, dt_s: float) -> None:
        """Set the time since boot, and let the position error wander for `dt_s`."""
        self.boot_s = boot_s
        deviation_m = _POSITION_ERROR_M if self.fix_type == 6 else 0.5
        kick_m = deviation_m * math.sqrt(2 * dt_s / _POSITION_ERROR_S)
        keep = 1 - dt_s / _POSITION_ERROR_S
        self._error = [keep * error + self._rng.gauss(0, kick_m) for error in self._error]

    def _estimate(self) -> tuple[float, float, float]:
        """Latitude, longitude and height above sea level."""
        position = self._airframe.position + self.lag_s * self._airframe.velocity
        east, north, up = self._error
        wgs84 = self._field.wgs84(position.real + east, position.imag + north)
        return *wgs84, GROUND_AMSL_M + self._airframe.height_m + up

    def _velocity_ned(self) -> tuple[float, float, float]:
        return self._airframe.velocity.imag, self._airframe.velocity.real, -self._airframe.climb_m_s

    def _heartbeat(self) -> Any:
        armed = self._navigator.armed
        base_mode, status = (157, 4) if armed else (29, 3)
        return mavlink.MAVLink_heartbeat_message(2, 12, base_mode, self._navigator.mode, status, 3)

    def _sys_status(self) -> Any:
        present, enabled, healthy = _SENSORS
        present |= _RC_RECEIVER if self.has_rc else 0
        healthy &= ~(0 if self.can_arm else _ARMABLE)
        return mavlink.MAVLink_sys_status_message(
            present, enabled, healthy, 200, 16400, -1, round(self.battery_percent), *[0] * 6
        )

    def _system_time(self) -> Any:
        return mavlink.MAVLink_system_time_message(time.time_ns() // 1000, int(self.boot_s * 1e3))

    def _gps(self) -> Any:
        latitude, longitude, height_m = _integers(*self._estimate())
        return mavlink.MAVLink_gps_raw_int_message(
            time_usec=time.time_ns() // 1000 if self.version == "1.18" else int(self.boot_s * 1e6),
            fix_type=self.fix_type,
            lat=latitude,
            lon=longitude,
            alt=height_m,
            eph=70,
            epv=110,
            vel=round(abs(self._airframe.velocity) * 100),
            cog=0,
            satellites_visible=18,
            alt_ellipsoid=height_m + round(GEOID_M * 1e3),
            h_acc=20 if self.fix_type == 6 else 500,
        )

    def _attitude(self) -> Any:
        airframe = self._airframe
        angles = airframe.roll_rad, airframe.pitch_rad, math.remainder(airframe.yaw_rad, math.tau)
        return mavlink.MAVLink_attitude_message(int(self.boot_s * 1e3), *angles, 0, 0, 0)

    def _global_position(self) -> Any:
        latitude, longitude, height = _integers(*self._estimate())
        return mavlink.MAVLink_global_position_int_message(
            int(self.boot_s * 1e3),
            latitude,
            longitude,
            height,
            height - round(GROUND_AMSL_M * 1e3),
            *(round(value * 100) for value in self._velocity_ned()),
            round(math.degrees(self._airframe.yaw_rad) * 100) % 36000,
        )

    def _odometry(self) -> Any:
        latitude, longitude, height_m = self._estimate()
        return mavlink.MAVLink_odometry_message(
            int(self.boot_s * 1e6),
            mavlink.MAV_FRAME_LOCAL_NED,
            mavlink.MAV_FRAME_LOCAL_NED,
            *px4_north_east(self._origin, (latitude, longitude)),
            self._origin_amsl_m - height_m,
            self._airframe.quaternion(),
            *self._velocity_ned(),
            *(0, 0, 0),
            _NO_COVARIANCE,
            _NO_COVARIANCE,
            reset_counter=self.resets % 256,
        )

    def _mission_current(self) -> Any:
        total = 0 if self.version == "1.14" else len(self._store.items[MISSION]) or 65535
        return mavlink.MAVLink_mission_current_message(self._store.current, total)

    def _global_origin(self) -> Any:
        origin = _integers(*self._origin, self._origin_amsl_m)
        return mavlink.MAVLink_gps_global_origin_message(*origin)

    def _home(self) -> Any:
        home = self._field.wgs84(self._navigator.home.real, self._navigator.home.imag)
        return mavlink.MAVLink_home_position_message(
            *_integers(*home, GROUND_AMSL_M),
            *px4_north_east(self._origin, home),
            self._origin_amsl_m - GROUND_AMSL_M,
            (1, 0, 0, 0),
            *(0, 0, 0),
        )

    def _timesync(self) -> Any:
        return mavlink.MAVLink_timesync_message(0, int(self.boot_s * 1e9))

    def _version(self) -> Any:
        capabilities, version, blank = 59647, 0x010000FF | int(self.version[2:]) << 16, [0] * 8
        return mavlink.MAVLink_autopilot_version_message(
            capabilities, version, version, 0, 1, blank, blank, blank, 0, 0, 1
        )

    def _landed_state(self) -> Any:
        return mavlink.MAVLink_extended_sys_state_message(0, 1 if self._airframe.landed else 2)


def _integers(latitude_deg: float, longitude_deg: float, height_m: float) -> tuple[int, int, int]:
    return round(latitude_deg * 1e7), round(longitude_deg * 1e7), round(height_m * 1e3)
