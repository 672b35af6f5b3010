"""Places another program's recording on a track that was logged beside it."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.link.settings import given_link
from radiosurvey.acquisition.platforms.gnss.epochs import PLAIN_ERROR_M
from radiosurvey.acquisition.platforms.track import Poses
from radiosurvey.acquisition.routes.kinds import route_of
from radiosurvey.acquisition.survey.on_foot import OnFoot
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.positions.placing import frame_of, in_frame, located, route_info
from radiosurvey.processing.sets.columns import ATTITUDE
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

ABOVE_HOME = "above the take-off point"
_CLOCK_ERROR_S = 0.5  # Assumed between a recorder's clock and a logger's, and their delays.


class OnTrack(NamedTuple):
    """Where a track was at the times of N blocks; NaN outside its time, and in its gaps."""

    time_s: Array
    points: Array  # (N, 3): latitude, longitude, height
    velocity_m_s: Array  # (N, 2): north, east
    accuracy_m: Array | None
    height_datum: str
    attitude_deg: Array | None = None  # (N, 3): roll, pitch, yaw


class GivenTrack(Protocol):
    """The file of `process --track`, with the offset of its clock."""

    @property
    def key(self) -> str:
        """A text that changes with either."""

    def at(self, recording: Path, time_s: Array, is_dated: bool) -> OnTrack:
        """Look up times (N,) since 1970, or since the recording's start. Refuse if none fits."""


def placed_on_track(
    unplaced: MeasurementSet, track: OnTrack, survey: Survey | None
) -> MeasurementSet:
    """Give a set with a row for each block its positions. A walk's survey makes it a walk."""
    time_s, (latitude_deg, longitude_deg, height_m) = track.time_s - track.time_s[0], track.points.T
    if survey and isinstance(survey.platform, OnFoot):
        walk = unplaced.with_info(**route_info(survey, route_of(survey)))
        return located(walk, _poses(track, survey), time_s)
    rows = unplaced.rows | {"time_s": time_s, "z_m": height_m}
    rows |= {"latitude_deg": latitude_deg, "longitude_deg": longitude_deg}
    rows["flags"][np.isnan(latitude_deg)] |= Flag.NO_POSE.value
    if track.accuracy_m is not None:
        along_m = _CLOCK_ERROR_S * np.hypot(*track.velocity_m_s.T)
        rows["accuracy_m"] = np.hypot(track.accuracy_m, along_m)
    if track.attitude_deg is not None:
        rows |= dict(zip(ATTITUDE, track.attitude_deg.T, strict=True))
    placed = MeasurementSet(rows, unplaced.info).with_info(height_datum=track.height_datum)
    placed = in_frame(placed, frame := frame_of(survey, latitude_deg, longitude_deg))
    mast = survey.measure.mast if survey else None
    if mast and frame and track.height_datum == ABOVE_HOME:  # As the mast's height is.
        placed = placed.with_info(transmitter_xyz_m=tuple(mast.top_xyz(frame).tolist()))
    return placed.with_info(link=given_link(survey))


def _poses(track: OnTrack, survey: Survey) -> Poses:
    """The track is taken to be the antenna's own."""
    walk, count = survey.part(OnFoot).walk, len(track.time_s)
    stated_m = np.full(count, np.nan) if track.accuracy_m is None else track.accuracy_m
    accuracy_m = np.nan_to_num(stated_m, nan=PLAIN_ERROR_M)
    unknown = np.full(count, np.nan)
    known = np.where(np.isfinite(track.points[:, 0]) & (accuracy_m <= walk.max_error_m), 1, np.nan)
    return Poses(
        latitude_deg=known * track.points[:, 0],
        longitude_deg=known * track.points[:, 1],
        height_amsl_m=unknown,
        height_ellipsoid_m=unknown,
        height_above_home_m=known * walk.height_m,
        velocity_ned_m_s=np.column_stack([track.velocity_m_s, np.zeros(count)]),
        attitude_deg=np.full((count, 3), np.nan),
        fix_type=np.zeros(count, np.int64),
        clock_error_s=np.full(count, _CLOCK_ERROR_S),
        one_way=np.ones(count, bool),
        accuracy_m=known * accuracy_m,
    )
