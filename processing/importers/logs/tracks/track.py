"""A vehicle's positions against time, and their interpolation."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.importers.logs.times import DAY_S, Times
from radiosurvey.processing.positions.strays import on_globe, unreachable

ABOVE_SEA = "above sea level"
_GAP_S, _GAP_INTERVALS = (3.0, 30.0), 2.5
_SLACK_M = 5.0


class Fixes(NamedTuple):
    """What a file of any kind holds, in its own order and with NaN where unknown."""

    times: Times
    points: Array  # (N, 3): latitude, longitude, height
    height_datum: str
    accuracy_m: Array | None = None  # (N,): the horizontal error, if the file states one.
    attitudes: Array | None = None  # (M, 4): a time as in `times`; roll, pitch, yaw in degrees.


@dataclass(frozen=True)
class FlightTrack:
    """A vehicle's positions against time, from a file."""

    path: Path
    times: Times  # Rising
    points: Array  # (N, 3): latitude, longitude, height
    height_datum: str
    strays: int = 0  # How many of the file's positions it cannot have reached. They are dropped.
    accuracy_m: Array | None = None
    attitudes: Array | None = None  # In the order of time.

    @classmethod
    def of(cls, path: Path, fixes: Fixes) -> Self:
        """Sort a file's fixes by time, and drop those without a time or a possible position."""
        times, points, datum, accuracy_m, attitudes = fixes
        good = np.isfinite(times.seconds) & points[:, :2].any(axis=1)
        good &= (np.abs(points[:, :2]) <= (90, 180)).all(axis=1)
        order = np.flatnonzero(good)[np.argsort(times.seconds[good], kind="stable")]
        if _usual_step_m(points[order]) > _SLACK_M + 3 * _usual_step_m(points[good]):
            raise InputError(
                f"{path} holds several tracks of the same time; save the receiver's own as a file."
            )
        stray = unreachable(on_globe(points[order, :2]), times.seconds[order])
        order = order[~stray]
        # Rows that share a stamp were taken between it and the next, in their order.
        stamps_s, first, index, count = np.unique(
            times.seconds[order], return_index=True, return_inverse=True, return_counts=True
        )
        if len(stamps_s) < 2:
            raise InputError(f"{path} holds no track: it has no two positions with a time.")
        share = (np.arange(len(index)) - first[index]) / count[index]
        step_s = np.minimum(np.diff(stamps_s, append=np.inf), np.median(np.diff(stamps_s)))
        seconds = stamps_s[index] + share * step_s[index]
        stated_m = None if accuracy_m is None or np.isnan(accuracy_m).all() else accuracy_m[order]
        times = Times(seconds, times.since)
        if attitudes is not None:
            attitudes = attitudes[np.isfinite(attitudes[:, [0, 3]]).all(axis=1)]
            attitudes = attitudes[np.unique(attitudes[:, 0], return_index=True)[1]]
        return cls(path, times, points[order], datum, int(stray.sum()), stated_m, attitudes)

    @property
    def max_gap_s(self) -> float:
        """The longest gap that is interpolated: 2.5 of the track's usual intervals, 3 to 30 s."""
        usual_s = np.percentile(np.diff(self.times.seconds), 75, method="lower")
        return float(np.clip(_GAP_INTERVALS * usual_s, *_GAP_S))

    def locate(self, log: Times, offset_s: float | None, what: str = "The log") -> Array:
        """Interpolate `points` (N, 3) at a log's times plus an offset; NaN off the track's time."""
        track_s, at_s = self.times.seconds, self._on_own_clock(log, offset_s)
        after = np.clip(np.searchsorted(track_s, at_s), 1, len(track_s) - 1)
        gap_s = track_s[after] - track_s[after - 1]
        share = (at_s - track_s[after - 1]) / gap_s
        known = (share >= 0) & (share <= 1) & ((gap_s <= self.max_gap_s) | (share % 1 == 0))
        if not known.any():
            apart_s = round(track_s[0] - np.nanmin(at_s) + (offset_s or 0))
            shifted = f" once {offset_s:+,g} s is added" if offset_s else ""
            raise InputError(
                f"{what} ({log.describe()}) and {self.path} ({self.times.describe()}) do not "
                f"overlap in time{shifted}. Their starts are {apart_s:+,} s apart; see "
                "--clock-offset."
            )
        step = self.points[after] - self.points[after - 1]
        step[:, 1] = (step[:, 1] + 180) % 360 - 180
        points: Array = self.points[after - 1] + np.where(known, share, np.nan)[:, None] * step
        points[:, 1] -= 360 * np.round(points[:, 1] / 360)
        return points

    def accuracy_at(self, log: Times, offset_s: float | None) -> Array | None:
        """Interpolate `accuracy_m` at a log's times plus an offset, if the track has it."""
        if self.accuracy_m is None:
            return None
        at_s = self._on_own_clock(log, offset_s)
        stated_m: Array = np.interp(at_s, self.times.seconds, self.accuracy_m)
        return stated_m

    def attitude_at(self, log: Times, offset_s: float | None) -> Array | None:
        """Interpolate roll, pitch and yaw (N, 3) at a log's times plus an offset, if known."""
        if self.attitudes is None or len(self.attitudes) < 2:
            return None
        at_s, own_s = self._on_own_clock(log, offset_s), self.attitudes[:, 0]
        after = np.clip(np.searchsorted(own_s, at_s), 1, len(own_s) - 1)
        step = self.attitudes[after] - self.attitudes[after - 1]
        share = (at_s - own_s[after - 1]) / step[:, 0]
        known = (share >= 0) & (share <= 1) & (step[:, 0] <= _GAP_S[0])
        turn_deg = np.where(known, share, np.nan)[:, None] * ((step[:, 1:] + 180) % 360 - 180)
        attitude_deg: Array = (self.attitudes[after - 1, 1:] + turn_deg + 180) % 360 - 180
        return attitude_deg

    def _on_own_clock(self, log: Times, offset_s: float | None) -> Array:
        at_s, since = log.seconds + (offset_s or 0), {log.since, self.times.since}
        if since == {"start"}:
            return at_s
        if "start" in since:
            if offset_s is None:
                raise InputError(
                    f"The log ({log.describe()}) and {self.path} ({self.times.describe()}) have no "
                    "common clock. Pass --clock-offset: the seconds from the track's first "
                    "position to the log's first row."
                )
            return at_s + float(self.times.seconds[0] - np.nanmin(log.seconds))
        if "midnight" in since:
            at_s += DAY_S * np.round((np.median(self.times.seconds) - np.nanmedian(at_s)) / DAY_S)
        return at_s


def _usual_step_m(points: Array) -> float:
    """The length that nine in ten steps stay below. Merging tracks by time makes it much longer."""
    steps_m = np.linalg.norm(np.diff(on_globe(points[:, :2]), axis=0), axis=1)
    return float(np.percentile(steps_m, 90, method="lower")) if len(steps_m) else 0.0
