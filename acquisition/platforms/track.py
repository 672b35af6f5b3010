"""PX4's fused poses on the companion's clock, and their values between samples."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from pyproj import Geod
from scipy.spatial.transform import Rotation

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.platforms.mavlink.clock import VehicleClock
from radiosurvey.acquisition.platforms.px4.telemetry import ARMED_FLAG, RTK_FIXED, Message

MAX_GAP_S = 0.25  # At PX4's 3 m/s2, a straight line across this gap is at most 2.3 cm off.
_MAX_FIX_AGE_S = 2.0
_SETTLE_S = 5.0  # The estimator needs this long to shed the error of a poor fix.
_PX4_EARTH = Geod(a=6_371_000, f=0)  # PX4's local x and y are projected on this sphere.

# The columns of the table of samples.
_TIME, _BOOT, _RESETS = 0, 1, 2
_ORIGIN, _NED, _VELOCITY, _QUATERNION = slice(3, 6), slice(6, 9), slice(9, 12), slice(12, 16)
_CLOCK_ERROR, _ONE_WAY = 16, 17
_WIDTH = 18


@dataclass(frozen=True)
class Poses:
    """One row for each asked time; NaN where the pose is not known."""

    latitude_deg: Array
    longitude_deg: Array
    height_amsl_m: Array
    height_ellipsoid_m: Array
    height_above_home_m: Array
    velocity_ned_m_s: Array  # (N, 3)
    attitude_deg: Array  # (N, 3): roll, pitch, yaw
    fix_type: Array  # MAVLink GPS_FIX_TYPE; 0 where unknown
    clock_error_s: Array  # How far the pose's time may be off.
    one_way: Array  # bool: whether that error rests on an assumed link delay.


class Track:
    """A flight's telemetry, ready to be asked for poses."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self._clock, self._samples = VehicleClock(), array("d")
        self._fixes: list[tuple[float, float]] = []
        self._geoid_m: list[float] = []
        self._home_m: list[float] = []
        self._origins: list[tuple[int, float, float, float]] = []  # Each after its last stamp.
        self._resets: int | None = None
        self._origin_is_current = self._armed = False
        for message in messages:
            self._take(message)
        self._table = self._on_host_clock()

    def poses(self, host_s: Array, antenna_offset_m: tuple[float, float, float]) -> Poses:
        """Poses of a point on the airframe, given as forward, right and down from its centre."""
        known, rows = self._interpolate(host_s)
        attitude_deg = np.full((len(host_s), 3), np.nan)
        if known.any():
            rotation = Rotation.from_quat(rows[known, _QUATERNION])
            attitude_deg[known] = rotation.as_euler("ZYX", degrees=True)[:, ::-1]
            attitude_deg[:, 2] %= 360
            rows[known, _NED] += rotation.apply(antenna_offset_m)
        latitude_0, longitude_0, height_0 = rows[:, _ORIGIN].T
        north, east, down = rows[:, _NED].T
        longitude_deg, latitude_deg, _ = _PX4_EARTH.fwd(
            longitude_0, latitude_0, np.degrees(np.arctan2(east, north)), np.hypot(north, east)
        )
        height_m = height_0 - down
        # A fix counts only if the reports before and after the block agree.
        fix_type = np.minimum(
            _held(self._fixes, host_s, _MAX_FIX_AGE_S), _held(self._fixes, host_s + 0.3)
        )
        poor = _held([fix for fix in self._fixes if fix[1] < RTK_FIXED], host_s, _SETTLE_S)
        fix_type = np.where(poor > 0, np.minimum(fix_type, poor), fix_type)
        return Poses(
            latitude_deg=latitude_deg,
            longitude_deg=longitude_deg,
            height_amsl_m=height_m,
            height_ellipsoid_m=height_m + _median(self._geoid_m),
            height_above_home_m=height_m - _median(self._home_m),
            velocity_ned_m_s=rows[:, _VELOCITY],
            attitude_deg=attitude_deg,
            fix_type=fix_type,
            clock_error_s=rows[:, _CLOCK_ERROR],
            one_way=rows[:, _ONE_WAY] > 0,
        )

    def _take(self, message: Message) -> None:
        fields, host_s = message.fields, message.host_ns / 1e9
        self._clock.add(message)
        last_stamp = max(len(self._clock) - 1, 0)
        match message.name:
            case "ODOMETRY":
                w, *xyz = fields["q"]
                motion = [fields[key] for key in ("x", "y", "z", "vx", "vy", "vz")]
                # Another estimator may have taken over, whose origin is yet to come.
                self._origin_is_current &= self._resets in (None, fields.get("reset_counter", 0))
                self._resets = fields.get("reset_counter", 0)
                if None not in (*motion, w, *xyz) and any((w, *xyz)):  # NaN arrives as null.
                    # Until the end, the first two columns number a stamp and an origin.
                    numbers = last_stamp, len(self._origins) - self._origin_is_current
                    self._samples.extend((*numbers, self._resets, 0, 0, 0, *motion, *xyz, w, 0, 0))
            case "GPS_GLOBAL_ORIGIN":
                latitude, longitude = fields["latitude"] / 1e7, fields["longitude"] / 1e7
                self._origins.append((last_stamp, latitude, longitude, fields["altitude"] / 1e3))
                self._origin_is_current = True
            case "GPS_RAW_INT":
                self._fixes.append((host_s, fields["fix_type"]))
                if fields["fix_type"] >= 3 and fields.get("alt_ellipsoid"):
                    self._geoid_m.append((fields["alt_ellipsoid"] - fields["alt"]) / 1e3)
            case "HEARTBEAT":
                self._armed = bool(fields["base_mode"] & ARMED_FLAG)
            case "HOME_POSITION" if self._armed:  # Arming sets home anew.
                self._home_m.append(fields["altitude"] / 1e3)

    def _on_host_clock(self) -> Array:
        table, stamps = np.array(self._samples).reshape(-1, _WIDTH), self._clock.stamps()
        if not self._origins:
            return table[:0]
        own, origin = table[:, [_TIME, _BOOT]].T.astype(int)
        origins = np.array(self._origins).take(origin, axis=0, mode="clip")
        of_origin, table[:, _ORIGIN] = origins[:, 0].astype(int), origins[:, 1:]
        table[:, _TIME], table[:, _BOOT] = stamps.host_s[own], stamps.boot[own]
        table[:, _CLOCK_ERROR], table[:, _ONE_WAY] = stamps.error_s[own], stamps.one_way[own]
        same_boot = stamps.boot[own] == stamps.boot[of_origin]  # A reboot moves the origin.
        table = table[same_boot & np.isfinite(table).all(axis=1)]
        # A sample stamped out of turn would put its pose at the wrong time.
        time_s = np.concatenate([[-np.inf], table[:, _TIME], [np.inf]])
        table = table[(time_s[:-2] < time_s[1:-1]) & (time_s[1:-1] <= time_s[2:])]
        ordered: Array = table[np.unique(table[:, _TIME], return_index=True)[1]]
        return ordered

    def _interpolate(self, host_s: Array) -> tuple[Array, Array]:
        """Never across a gap, a reboot, an estimator reset or a change of origin."""
        table, rows = self._table, np.full((len(host_s), _WIDTH), np.nan)
        if len(table) < 2:
            return np.zeros(len(host_s), bool), rows
        index = np.clip(np.searchsorted(table[:, _TIME], host_s), 1, len(table) - 1)
        before, after = table[index - 1], table[index]
        gap_s = after[:, _TIME] - before[:, _TIME]
        share = (host_s - before[:, _TIME]) / gap_s
        same = slice(_BOOT, _ORIGIN.stop)
        known = (share >= 0) & (share <= 1) & (gap_s <= MAX_GAP_S)
        known &= (before[:, same] == after[:, same]).all(axis=1)
        opposed = (before[:, _QUATERNION] * after[:, _QUATERNION]).sum(axis=1) < 0
        after[opposed, _QUATERNION] *= -1  # q and -q are one attitude.
        rows[known] = (before + share[:, None] * (after - before))[known]
        return known, rows


def _held(reports: list[tuple[float, float]], host_s: Array, max_age_s: float = np.inf) -> Array:
    """The value last reported before each time, or 0."""
    table = np.array([(-np.inf, 0), *sorted(reports)])
    last = table[np.searchsorted(table[:, 0], host_s, side="right") - 1]
    return np.where(host_s - last[:, 0] <= max_age_s, last[:, 1], 0).astype(np.int64)


def _median(values: list[float]) -> float:
    return float(np.median(values)) if values else np.nan
