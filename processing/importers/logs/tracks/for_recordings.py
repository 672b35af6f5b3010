"""A track file, as `process --track` uses it."""

from pathlib import Path

import numpy as np
from pyproj import Geod

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.importers.logs.times import Times
from radiosurvey.processing.importers.logs.tracks.kinds import read_track
from radiosurvey.processing.positions.given_track import OnTrack


class TrackFile:
    """A track of any kind that `import` reads. `offset_s` is added to a recording's times."""

    def __init__(self, path: Path, offset_s: float | None) -> None:
        self._track, self._offset_s = read_track(path), offset_s
        self.key = f"{path.stat().st_size} {path.stat().st_mtime_ns} {offset_s}"

    def at(self, recording: Path, time_s: Array, is_dated: bool) -> OnTrack:
        """Look up times (N,) since 1970, or since the recording's start. Refuse if none fits."""
        track, offset_s = self._track, self._offset_s
        times = Times(time_s, "1970" if is_dated else "start")
        if offset_s is None and not (is_dated and track.times.since != "start"):
            lacking = f"{track.path} has no time of day" if is_dated else "it has no core:datetime"
            raise InputError(
                f"{recording} ({times.describe()}) cannot be placed on {track.path} "
                f"({track.times.describe()}): {lacking}. Pass --clock-offset: the seconds from the "
                "track's first position to the first sample."
            )
        points = track.locate(times, offset_s, str(recording))
        return OnTrack(
            time_s,
            points,
            _velocity_m_s(time_s, points),
            track.accuracy_at(times, offset_s),
            track.height_datum,
            track.attitude_at(times, offset_s),
        )


def _velocity_m_s(time_s: Array, points: Array) -> Array:
    """North and east (N, 2), from each point to the next that is known, or from the one before."""
    velocity_m_s = np.zeros((len(time_s), 2))
    if len(known := np.flatnonzero(np.isfinite(points[:, 0]))) > 1:
        north, east, _ = points[known].T
        course_deg, _, length_m = Geod(ellps="WGS84").inv(
            east[:-1], north[:-1], east[1:], north[1:]
        )
        speed_m_s = length_m / np.maximum(np.abs(np.diff(time_s[known])), 1e-6)
        legs = speed_m_s * [np.cos(np.radians(course_deg)), np.sin(np.radians(course_deg))]
        velocity_m_s[known] = np.vstack([legs.T, legs.T[-1]])
    return velocity_m_s
