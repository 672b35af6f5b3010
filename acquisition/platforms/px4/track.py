"""Reads PX4's fused poses out of its messages."""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np
from pyproj import Geod

from radiosurvey.acquisition.platforms.base import Message
from radiosurvey.acquisition.platforms.mavlink.reports import TrackReader, in_turn
from radiosurvey.acquisition.platforms.track import FusedTrack, Samples

_EARTH = Geod(a=6_371_000, f=0)  # PX4's local x and y are projected on this sphere.
_MOTION = ("x", "y", "z", "vx", "vy", "vz")


def px4_track(messages: Iterable[Message]) -> FusedTrack:
    """The track that a flight's messages give, on the companion's clock."""
    return _Reader().track(messages, _EARTH)


class _Reader(TrackReader):
    def __init__(self) -> None:
        super().__init__()
        # Rows of: its stamp's number, its origin's number, resets, motion and quaternion.
        self._poses = array("d")
        self._origins: list[tuple[int, float, float, float]] = []  # Each after its last stamp.
        self._resets: int | None = None
        self._origin_is_current = False

    def _add(self, name: str, fields: dict[str, Any], stamp: int) -> None:
        match name:
            case "ODOMETRY":
                (w, *xyz), motion = fields["q"], [fields[key] for key in _MOTION]
                # Another estimator may have taken over, whose origin is yet to come.
                self._origin_is_current &= self._resets in (None, fields.get("reset_counter", 0))
                self._resets = fields.get("reset_counter", 0)
                if None not in (*motion, w, *xyz) and any((w, *xyz)):  # NaN arrives as null.
                    origin = (
                        len(self._origins) - 1 if self._origin_is_current else len(self._origins)
                    )
                    self._poses.extend((stamp, origin, self._resets, *motion, *xyz, w))
            case "GPS_GLOBAL_ORIGIN":
                latitude, longitude = fields["latitude"] / 1e7, fields["longitude"] / 1e7
                self._origins.append((stamp, latitude, longitude, fields["altitude"] / 1e3))
                self._origin_is_current = True

    def _samples(self) -> Samples:
        poses, stamps = np.array(self._poses).reshape(-1, 13), self._clock.stamps()
        own, origin, resets = poses[:, :3].T.astype(int)
        origins = np.array(self._origins or [(0, np.nan, np.nan, np.nan)]).take(
            origin, 0, mode="clip"
        )
        boot, time_s = stamps.boot[own], stamps.host_s[own]
        same_boot = boot == stamps.boot[origins[:, 0].astype(int)]  # A reboot moves the origin.
        rows = np.flatnonzero(same_boot & np.isfinite(time_s + origins.sum(1) + poses.sum(1)))
        rows = in_turn(time_s, rows)
        motion = np.split(poses[:, 3:], [3, 6], axis=1)
        parts = time_s, 256 * boot + resets, origins[:, 1:], *motion, stamps.error_s[own]
        return Samples(*(part[rows] for part in (*parts, stamps.one_way[own])))
