"""Reads PX4's fused poses out of its messages."""

from array import array
from collections.abc import Iterable

import numpy as np
from pyproj import Geod

from radiosurvey.acquisition.platforms.base import Message
from radiosurvey.acquisition.platforms.mavlink.clock import VehicleClock
from radiosurvey.acquisition.platforms.track import FusedTrack, Samples

ARMED_FLAG = 128
_EARTH = Geod(a=6_371_000, f=0)  # PX4's local x and y are projected on this sphere.
_MOTION = ("x", "y", "z", "vx", "vy", "vz")


def px4_track(messages: Iterable[Message]) -> FusedTrack:
    """The track that a flight's messages give, on the companion's clock."""
    reader = _Reader()
    for message in messages:
        reader.add(message)
    geoid_m, home_m = (float(np.median(m or np.nan)) for m in (reader.geoid_m, reader.home_m))
    return FusedTrack(reader.samples(), reader.fixes, _EARTH, geoid_m, home_m)


class _Reader:
    def __init__(self) -> None:
        self.fixes: list[tuple[float, float]] = []
        self.geoid_m: list[float] = []
        self.home_m: list[float] = []
        self._clock = VehicleClock()
        # Rows of: its stamp's number, its origin's number, resets, motion and quaternion.
        self._poses = array("d")
        self._origins: list[tuple[int, float, float, float]] = []  # Each after its last stamp.
        self._resets: int | None = None
        self._origin_is_current = self._armed = False

    def add(self, message: Message) -> None:
        self._clock.add(message)
        fields, last_stamp = message.fields, max(len(self._clock) - 1, 0)
        match message.name:
            case "ODOMETRY":
                (w, *xyz), motion = fields["q"], [fields[key] for key in _MOTION]
                # Another estimator may have taken over, whose origin is yet to come.
                self._origin_is_current &= self._resets in (None, fields.get("reset_counter", 0))
                self._resets = fields.get("reset_counter", 0)
                if None not in (*motion, w, *xyz) and any((w, *xyz)):  # NaN arrives as null.
                    origin = (
                        len(self._origins) - 1 if self._origin_is_current else len(self._origins)
                    )
                    self._poses.extend((last_stamp, origin, self._resets, *motion, *xyz, w))
            case "GPS_GLOBAL_ORIGIN":
                latitude, longitude = fields["latitude"] / 1e7, fields["longitude"] / 1e7
                self._origins.append((last_stamp, latitude, longitude, fields["altitude"] / 1e3))
                self._origin_is_current = True
            case "GPS_RAW_INT":
                self.fixes.append((message.host_ns / 1e9, fields["fix_type"]))
                if fields["fix_type"] >= 3 and fields.get("alt_ellipsoid"):
                    self.geoid_m.append((fields["alt_ellipsoid"] - fields["alt"]) / 1e3)
            case "HEARTBEAT":
                self._armed = bool(fields["base_mode"] & ARMED_FLAG)
            case "HOME_POSITION" if self._armed:  # Arming sets home anew.
                self.home_m.append(fields["altitude"] / 1e3)

    def samples(self) -> Samples:
        poses, stamps = np.array(self._poses).reshape(-1, 13), self._clock.stamps()
        own, origin, resets = poses[:, :3].T.astype(int)
        origins = np.array(self._origins or [(0, np.nan, np.nan, np.nan)]).take(
            origin, 0, mode="clip"
        )
        boot, time_s = stamps.boot[own], stamps.host_s[own]
        same_boot = boot == stamps.boot[origins[:, 0].astype(int)]  # A reboot moves the origin.
        rows = np.flatnonzero(same_boot & np.isfinite(time_s + origins.sum(1) + poses.sum(1)))
        # A sample stamped out of turn would put its pose at the wrong time.
        around_s = np.concatenate([[-np.inf], time_s[rows], [np.inf]])
        rows = rows[(around_s[:-2] < around_s[1:-1]) & (around_s[1:-1] <= around_s[2:])]
        rows = rows[np.unique(time_s[rows], return_index=True)[1]]
        motion = np.split(poses[:, 3:], [3, 6], axis=1)
        parts = time_s, 256 * boot + resets, origins[:, 1:], *motion, stamps.error_s[own]
        return Samples(*(part[rows] for part in (*parts, stamps.one_way[own])))
