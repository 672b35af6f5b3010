"""Puts a GNSS receiver's fixes on the host's clock, and interpolates between them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from pyproj import Geod
from scipy.ndimage import grey_opening

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.platforms.base import Message
from radiosurvey.acquisition.platforms.gnss.epochs import DAY_S, Epoch, Epochs
from radiosurvey.acquisition.platforms.track import Poses
from radiosurvey.acquisition.survey.on_foot import Walk

MAX_GAP_S = 2.5  # One fix may be missing at one a second.
ASSUMED_DELAY_S, ASSUMED_DELAY_ERROR_S = 0.25, 0.2
_STATED_DELAY_ERROR_S = 0.03
_WINDOW_S = 60.0  # Long enough to hold a quick arrival. A crystal drifts 6 ms in it, at most.
_BUNCHED = 0.2  # Fixes that arrive in this share of their own interval have waited in a queue.
_STEP_S = 0.3  # A larger change of the clocks' offset between two fixes is a step of either.
_MAX_SPEED_M_S = 100.0
_ACCELERATION_M_S2 = 1.0  # Typical of bends and stops, which a straight line between fixes misses.
_MOVING_M_S = 0.5  # Below this, a course is noise.
_EARTH = Geod(ellps="WGS84")


def clock_offsets_s(arrived_s: Array, day_s: Array) -> Array:
    """Return the host's time less the receiver's, at each of N fixes; NaN where it is not known.

    It follows the quickest arrivals of the minute around each fix, so it holds the receiver's
    least delay, but none of its jitter, nor any queueing. A morphological opening does that, and
    keeps the steps that either clock makes: at midnight, when the receiver learns the leap
    seconds, or when the host has been asleep.
    """
    offset_s = arrived_s - day_s
    if len(offset_s) < 2:
        return offset_s
    interval_s = (np.diff(day_s) + DAY_S / 2) % DAY_S - DAY_S / 2
    queued = np.append(np.diff(arrived_s) < _BUNCHED * interval_s, False)
    days_s = offset_s - np.unwrap(offset_s, period=DAY_S)
    size = int(_WINDOW_S / np.clip(np.median(interval_s), 0.02, _WINDOW_S / 3))
    padded_s = np.pad(np.where(queued, np.inf, offset_s - days_s), size, "edge")
    offset_s = grey_opening(padded_s, size)[size:-size] + days_s
    return np.where(np.isfinite(offset_s), offset_s, np.nan)


@dataclass(frozen=True)
class GnssTrack:
    """N fixes in order of time, ready to be asked for poses."""

    host_s: Array
    fixes: dict[str, Array]  # By the names in `Epoch`.
    unbroken: Array  # bool (N - 1,): whether neither clock has stepped since the fix before.
    walk: Walk

    def poses(self, host_s: Array, antenna_offset_m: tuple[float, float, float]) -> Poses:
        """Interpolate an antenna's poses at host times (N,). Forward is the way of travel.

        Heights above home are the survey's own, since a plain receiver's wander by many metres.
        """
        fixes, (forward_m, right_m, down_m) = self.fixes, antenna_offset_m
        north, east = fixes["latitude_deg"], fixes["longitude_deg"]
        azimuth_deg, _, length_m = _EARTH.inv(east[:-1], north[:-1], east[1:], north[1:])
        gap_s = np.diff(self.host_s)
        sound = self.unbroken & (gap_s <= MAX_GAP_S) & (length_m <= _MAX_SPEED_M_S * gap_s)
        leg = np.clip(np.searchsorted(self.host_s, host_s) - 1, 0, len(gap_s) - 1)
        share = (host_s - self.host_s[leg]) / gap_s[leg]
        known = sound[leg] & (share >= 0) & (share <= 1)
        share = np.where(known, share, np.nan)

        def between(values: Array) -> Array:
            result: Array = values[leg] + share * (values[leg + 1] - values[leg])
            return result

        # As north + 1j * east. The receiver's own comes from Doppler, and is far steadier.
        of_legs = np.where(sound, length_m / gap_s, 0) * np.exp(1j * np.radians(azimuth_deg))
        stated = fixes["speed_m_s"] * np.exp(1j * np.radians(fixes["course_deg"]))
        stated[np.isnan(stated) & (fixes["speed_m_s"] < _MOVING_M_S)] = 0
        velocity = np.where(np.isnan(between(stated)), of_legs[leg] + 0 * share, between(stated))
        moving = np.where(np.abs(of_legs) > _MOVING_M_S, np.arange(len(gap_s)), 0)
        last_course = np.angle(of_legs[np.maximum.accumulate(moving)])[leg]
        course = np.where(np.abs(velocity) > _MOVING_M_S, np.angle(velocity), last_course)

        way_m = share * length_m[leg] * np.exp(1j * np.radians(azimuth_deg[leg]))
        way_m += complex(forward_m, right_m) * np.exp(1j * course)
        longitude_deg, latitude_deg, _ = _EARTH.fwd(
            east[leg], north[leg], np.angle(way_m, deg=True), np.abs(way_m)
        )
        bend_m = _ACCELERATION_M_S2 / 2 * share * (1 - share) * gap_s[leg] ** 2
        height_m, is_assumed = between(fixes["height_amsl_m"]) - down_m, self.walk.delay_s is None
        fix_type = np.minimum(fixes["fix_type"][leg], fixes["fix_type"][leg + 1])
        return Poses(
            latitude_deg=latitude_deg,
            longitude_deg=longitude_deg,
            height_amsl_m=height_m,
            height_ellipsoid_m=height_m + between(fixes["geoid_m"]),
            height_above_home_m=np.where(known, self.walk.height_m - down_m, np.nan),
            velocity_ned_m_s=np.column_stack([velocity.real, velocity.imag, 0 * share]),
            attitude_deg=np.full((len(host_s), 3), np.nan),
            fix_type=np.where(known, fix_type, 0).astype(np.int64),
            clock_error_s=np.where(known, delay_error_s(self.walk), np.nan),
            one_way=np.full(len(host_s), is_assumed),
            accuracy_m=np.hypot(between(fixes["accuracy_m"]), bend_m),
        )


def delay_error_s(walk: Walk) -> float:
    """How far the receiver's delay may be from what is taken out."""
    return ASSUMED_DELAY_ERROR_S if walk.delay_s is None else _STATED_DELAY_ERROR_S


def gnss_track(messages: Iterable[Message], walk: Walk) -> GnssTrack:
    """The track that a recording's messages give, on the host's clock."""
    gathering = Epochs()
    epochs = [*filter(None, map(gathering.add, messages)), *gathering.newest()]
    table = np.array([e for e in epochs if e.accuracy_m <= walk.max_error_m], float)
    fixes = dict(zip(Epoch._fields, table.reshape(-1, len(Epoch._fields)).T, strict=True))
    offset_s = clock_offsets_s(fixes["arrived_s"], fixes["day_s"])
    host_s = fixes["day_s"] + offset_s - (ASSUMED_DELAY_S if walk.delay_s is None else walk.delay_s)
    latest_s = np.fmax.accumulate(np.append(-np.inf, host_s))[:-1]
    rows = np.flatnonzero(host_s > latest_s)
    if len(rows) < 2:
        nowhere = {name: np.full(2, np.nan) for name in Epoch._fields}
        return GnssTrack(np.array([0.0, 1.0]), nowhere, np.zeros(1, bool), walk)
    steps_s = np.diff(np.unwrap(offset_s[rows], period=DAY_S))
    fixes = {name: column[rows] for name, column in fixes.items()}
    return GnssTrack(host_s[rows], fixes, np.abs(steps_s) < _STEP_S, walk)
