"""A platform's poses on the companion's clock, and their values between samples."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from pyproj import Geod
from scipy.spatial.transform import Rotation

from radiosurvey.acquisition.core.arrays import Array

RTK_FIXED = 6  # Fix types are those of MAVLink: 3 is a 3D fix, and 5 is RTK float.
MAX_GAP_S = 0.25  # At 3 m/s2, a straight line across this gap is at most 2.3 cm off.
_MAX_FIX_AGE_S = 2.0
_SETTLE_S = 5.0  # An autopilot's estimator needs this long to shed the error of a poor fix.


@dataclass(frozen=True)
class Poses:
    """Positions, velocities and attitudes at N times; NaN where the pose is not known."""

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
    accuracy_m: Array | None = None  # The horizontal RMS error, if the platform states one.


class Track(Protocol):
    """A recording's telemetry, ready to be asked for poses."""

    def poses(self, host_s: Array, antenna_offset_m: tuple[float, float, float]) -> Poses:
        """Interpolate an antenna's poses at host times (N,). Its offset: forward, right, down."""


class Samples(NamedTuple):
    """N poses of the platform's centre, in order of time."""

    host_s: Array
    epoch: Array  # Changes at each reset or reboot, across which nothing is interpolated.
    origin: Array  # (N, 3): latitude, longitude and height above sea level of the local frame.
    ned_m: Array  # (N, 3): north, east and down from there.
    velocity_ned_m_s: Array  # (N, 3)
    quaternion: Array  # (N, 4): from the body to north, east, down; w last.
    clock_error_s: Array
    one_way: Array


@dataclass(frozen=True)
class FusedTrack:
    """An autopilot's own estimates of its position and attitude, many a second."""

    samples: Samples
    fixes: list[tuple[float, float]]  # Each report's time of arrival, and its fix type.
    earth: Geod  # On which the local frame is an azimuthal equidistant projection.
    geoid_m: float  # Height above the ellipsoid, less height above sea level.
    home_m: float  # The take-off point's height above sea level.

    def poses(self, host_s: Array, antenna_offset_m: tuple[float, float, float]) -> Poses:
        """Interpolate an antenna's poses at host times (N,). Its offset: forward, right, down."""
        at = self._interpolated(host_s)
        known, attitude_deg = np.isfinite(at.host_s), np.full((len(host_s), 3), np.nan)
        if known.any():
            rotation = Rotation.from_quat(at.quaternion[known])
            attitude_deg[known] = rotation.as_euler("ZYX", degrees=True)[:, ::-1]
            attitude_deg[:, 2] %= 360
            at.ned_m[known] += rotation.apply(antenna_offset_m)
        (latitude_0, longitude_0, height_0), (north, east, down) = at.origin.T, at.ned_m.T
        longitude_deg, latitude_deg, _ = self.earth.fwd(
            longitude_0, latitude_0, np.degrees(np.arctan2(east, north)), np.hypot(north, east)
        )
        height_m = height_0 - down
        return Poses(
            latitude_deg=latitude_deg,
            longitude_deg=longitude_deg,
            height_amsl_m=height_m,
            height_ellipsoid_m=height_m + self.geoid_m,
            height_above_home_m=height_m - self.home_m,
            velocity_ned_m_s=at.velocity_ned_m_s,
            attitude_deg=attitude_deg,
            fix_type=self._fix_types(host_s),
            clock_error_s=at.clock_error_s,
            one_way=at.one_way > 0,
        )

    def _fix_types(self, host_s: Array) -> Array:
        """A fix counts only if the reports before and after agree, and no poor one is recent."""
        fixes = self.fixes
        fix_type = np.minimum(_held(fixes, host_s, _MAX_FIX_AGE_S), _held(fixes, host_s + 0.3))
        poor = _held([fix for fix in fixes if fix[1] < RTK_FIXED], host_s, _SETTLE_S)
        return np.where(poor > 0, np.minimum(fix_type, poor), fix_type)

    def _interpolated(self, host_s: Array) -> Samples:
        """NaN across a gap, a reboot, an estimator reset or a change of origin."""
        samples = self.samples
        if len(samples.host_s) < 2:
            return Samples(*(np.full((len(host_s), *part.shape[1:]), np.nan) for part in samples))
        index = np.clip(np.searchsorted(samples.host_s, host_s), 1, len(samples.host_s) - 1)
        before, after = (Samples(*(part[n] for part in samples)) for n in (index - 1, index))
        gap_s = after.host_s - before.host_s
        share = (host_s - before.host_s) / gap_s
        known = (share >= 0) & (share <= 1) & (gap_s <= MAX_GAP_S)
        known &= (before.epoch == after.epoch) & (before.origin == after.origin).all(axis=1)
        opposed = (before.quaternion * after.quaternion).sum(axis=1) < 0
        after.quaternion[opposed] *= -1  # q and -q are one attitude.
        share = np.where(known, share, np.nan)
        return Samples(*(a + (share * (b - a).T).T for a, b in zip(before, after, strict=True)))


def _held(reports: list[tuple[float, float]], host_s: Array, max_age_s: float = np.inf) -> Array:
    """The value last reported before each time, or 0."""
    table = np.array([(-np.inf, 0), *sorted(reports)])
    last = table[np.searchsorted(table[:, 0], host_s, side="right") - 1]
    return np.where(host_s - last[:, 0] <= max_age_s, last[:, 1], 0).astype(np.int64)
