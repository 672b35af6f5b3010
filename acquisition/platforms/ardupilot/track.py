"""Reads ArduPilot's fused poses out of its messages.

Position and attitude come in two messages, and neither counts the estimator's resets. A reset
shows as a step that the reported velocity or rate of turn does not explain.
"""

import math
from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np
from pyproj import Geod

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.platforms.base import Message
from radiosurvey.acquisition.platforms.mavlink.clock import Stamps
from radiosurvey.acquisition.platforms.mavlink.reports import TrackReader, in_turn
from radiosurvey.acquisition.platforms.track import MAX_GAP_S, FusedTrack, Samples

_EARTH = Geod(ellps="WGS84")
_POSITION = {"lat": 1e-7, "lon": 1e-7, "alt": 1e-3, "vx": 0.01, "vy": 0.01, "vz": 0.01}
_ATTITUDE = ("q2", "q3", "q4", "q1", "rollspeed", "pitchspeed", "yawspeed")
# Of EKF_STATUS_REPORT. It has attitude, position and height; it is not stuck, new or in a glitch.
_NEEDED, _FORBIDDEN = 1 | 16 | 32, 128 | 1024 | 1 << 15
_STEP_M, _STEP_DEG = 0.1, 3.0
_STAMP_ERROR_S = 0.01  # Messages are stamped as they are sent, and not as they are estimated.


def ardupilot_track(messages: Iterable[Message]) -> FusedTrack:
    """The track that a flight's messages give, on the companion's clock."""
    return _Reader().track(messages, _EARTH)


class _Reader(TrackReader):
    def __init__(self) -> None:
        super().__init__()
        self._positions, self._attitudes = array("d"), array("d")  # Rows begin with their stamp.
        self._is_sound = True

    def _add(self, name: str, fields: dict[str, Any], stamp: int) -> None:
        match name:
            case "EKF_STATUS_REPORT":  # Without an estimate, it goes on sending the last position.
                self._is_sound = fields["flags"] & (_NEEDED | _FORBIDDEN) == _NEEDED
            case "GLOBAL_POSITION_INT" if self._is_sound and (fields["lat"] or fields["lon"]):
                self._positions.extend((stamp, *(fields[k] * u for k, u in _POSITION.items())))
            case "ATTITUDE_QUATERNION":
                values = [fields[key] for key in _ATTITUDE]
                if None not in values and any(values[:4]):  # NaN arrives as null.
                    self._attitudes.extend((stamp, *values))

    def _samples(self) -> Samples:
        stamps = self._clock.stamps()
        own, rows = _timed(self._positions, len(_POSITION), stamps)
        time_s, velocity = stamps.host_s[own], rows[:, 3:]
        origin = np.zeros((len(own), 3))
        origin[:, :2] = rows[:1, :2]
        azimuth_deg, _, away_m = _EARTH.inv(origin[:, 1], origin[:, 0], rows[:, 1], rows[:, 0])
        azimuth = np.radians(azimuth_deg)
        ned_m = np.column_stack([away_m * np.cos(azimuth), away_m * np.sin(azimuth), -rows[:, 2]])
        quaternion, turns = self._attitudes_at(time_s, stamps)
        epoch = stamps.boot[own] + _position_resets(time_s, ned_m, velocity) + turns
        parts = time_s, epoch, origin, ned_m, velocity, quaternion
        known = np.isfinite(quaternion).all(axis=1)
        return Samples(*(p[known] for p in (*parts, stamps.error_s[own], stamps.one_way[own])))

    def _attitudes_at(self, time_s: Array, stamps: Stamps) -> tuple[Array, Array]:
        """Quaternions (N, 4), NaN in a gap or a reset, and the number of resets before each."""
        own, rows = _timed(self._attitudes, len(_ATTITUDE), stamps)
        if len(own) < 2:
            return np.full((len(time_s), 4), np.nan), np.zeros(len(time_s), int)
        at_s, rate = stamps.host_s[own], np.linalg.norm(rows[:, 4:], axis=1)
        quaternion = rows[:, :4] / np.linalg.norm(rows[:, :4], axis=1, keepdims=True)
        gap_s, cosine = np.diff(at_s), (quaternion[:-1] * quaternion[1:]).sum(axis=1)
        explained = np.maximum(rate[:-1], rate[1:]) * (gap_s + _STAMP_ERROR_S)
        is_reset = 2 * np.arccos(np.abs(cosine).clip(0, 1)) > explained + math.radians(_STEP_DEG)
        n = np.clip(np.searchsorted(at_s, time_s) - 1, 0, len(gap_s) - 1)
        share = (time_s - at_s[n]) / gap_s[n]
        known = (share >= 0) & (share <= 1) & (gap_s[n] <= MAX_GAP_S) & ~is_reset[n]
        share = np.where(known, share, np.nan)[:, None]
        after = np.sign(cosine[n, None]) * quaternion[n + 1]  # q and -q are one attitude.
        return (1 - share) * quaternion[n] + share * after, np.cumsum(is_reset)[n]


def _timed(values: "array[float]", width: int, stamps: Stamps) -> tuple[Array, Array]:
    """The numbers of the sound stamps among some rows, and the values in those rows."""
    rows = np.array(values).reshape(-1, 1 + width)
    own = rows[:, 0].astype(int)
    kept = in_turn(stamps.host_s[own], np.flatnonzero(np.isfinite(stamps.host_s[own])))
    return own[kept], rows[kept, 1:]


def _position_resets(time_s: Array, ned_m: Array, velocity: Array) -> Array:
    """Count, up to each sample, the steps that the velocity does not explain."""
    mean = (velocity[:-1] + velocity[1:]) / 2
    step_m = np.linalg.norm(np.diff(ned_m, axis=0) - mean * np.diff(time_s)[:, None], axis=1)
    resets = np.zeros(len(time_s), int)
    resets[1:] = np.cumsum(step_m > _STEP_M + _STAMP_ERROR_S * np.linalg.norm(mean, axis=1))
    return resets
