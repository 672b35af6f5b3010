"""Gathers the messages about each moment into one fix, and says how large its error is."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from radiosurvey.acquisition.platforms.base import Message
from radiosurvey.acquisition.platforms.gnss import reports
from radiosurvey.acquisition.platforms.gnss.reports import GPSD, NO_FIX, Report, read_report

DAY_S = 86_400
_SAME_S = 0.02  # NMEA gives hundredths of a second, and gpsd thousandths.
_OPEN_EPOCHS = 3  # A late sentence may belong to a fix before the newest.
_HELD, _HELD_S = ("hdop", "sigma_m", "satellites", "dimensions"), 5.0  # Often sent less often.
# The horizontal RMS error at an HDOP of 1, for a consumer's receiver among low buildings.
PLAIN_ERROR_M = 4.0
_ERROR_M = {
    reports.FIX_2D: 12.0,
    reports.FIX_3D: PLAIN_ERROR_M,
    reports.DIFFERENTIAL: 3.0,
    reports.RTK_FLOAT: 0.5,
    reports.RTK_FIXED: 0.03,
}
_ASSUMED_HDOP = 2.0
_LEAST_HDOP = 0.25  # Some receivers claim 0.4 m without corrections, which none achieves.
# Where a receiver states no error, gpsd's `eph` is the HDOP times one of these, as a 95 % bound.
_GPSD_ERRORS_M, _GPSD_TOLERANCE = (19.0, 4.75), 0.25


class Epoch(NamedTuple):
    """One fix, or the lack of one. Unknown values are NaN."""

    arrived_s: float  # Of its first message, on the host's clock.
    day_s: float  # Its own time of day, in UTC.
    fix_type: int  # MAVLink's GPS_FIX_TYPE.
    accuracy_m: float  # The horizontal RMS error.
    latitude_deg: float
    longitude_deg: float
    height_amsl_m: float
    geoid_m: float
    speed_m_s: float
    course_deg: float
    satellites: float


@dataclass
class _Gathered:
    arrived_s: float
    day_s: float
    held: dict[str, float]  # From the seconds before.
    reports: list[Report] = field(default_factory=list)

    def takes(self, report: Report) -> bool:
        """A position needs a time. One that repeats a time comes from a clock that stood still."""
        if report.fix_type is None:
            return True
        return report.day_s is not None and all(r[:2] != report[:2] for r in self.reports)

    def epoch(self) -> Epoch:
        """A fix counts if some talker gives it, and does not also call it void.

        gpsd repeats the sentences that it passes on, so its word counts only without them.
        """
        judged = [report for report in self.reports if report.fix_type is not None]
        void = {report.talker for report in judged if report.fix_type == NO_FIX}
        valid = [report for report in judged if report.talker not in void]
        if void - {GPSD} and all(report.talker == GPSD for report in valid):
            valid = []
        # Later ones win. GN is the solution from all constellations, and gpsd has more digits.
        valid.sort(key=lambda report: (report.talker == GPSD, report.talker == "GN"))
        values = dict(self.held)
        for report in (*(r for r in self.reports if r.fix_type is None), *valid):
            values |= report.values
        fix_type = max((report.fix_type or NO_FIX for report in valid), default=NO_FIX)
        # Qualcomm's chips call every fix 2D, with any number of satellites.
        if valid and values.get("dimensions") == 2 and values.get("satellites", 0) <= 4:
            fix_type = reports.FIX_2D
            values.pop("height_amsl_m", None)  # It is an old one.
        accuracy_m = _accuracy_m(fix_type, values) if valid else math.nan
        rest = (values.get(name, math.nan) for name in Epoch._fields[4:])
        return Epoch(self.arrived_s, self.day_s, fix_type, accuracy_m, *rest)


def _accuracy_m(fix_type: int, values: dict[str, float]) -> float:
    """The receiver's own estimate, from GST or through gpsd. Otherwise it follows from the HDOP."""
    hdop, stated_m = values.get("hdop"), values.get("eph_m")
    if hdop and stated_m:
        is_own = all(abs(stated_m / (hdop * m) - 1) > _GPSD_TOLERANCE for m in _GPSD_ERRORS_M)
        stated_m = stated_m if is_own else None
    stated_m = values.get("sigma_m") or stated_m or (None if hdop else values.get("bound_m", 0) / 2)
    if stated_m:
        return max(stated_m, _LEAST_HDOP * _ERROR_M[fix_type])
    return (hdop or _ASSUMED_HDOP) * _ERROR_M[fix_type]


class Epochs:
    """Sorts messages by the time of their fix. Add them in order of arrival."""

    def __init__(self) -> None:
        self._open = deque[_Gathered]()
        self._held: dict[str, tuple[float, float]] = {}  # By name: when it arrived, and its value.

    def add(self, message: Message) -> Epoch | None:
        """Take a message, and return an earlier epoch if that is now complete."""
        if (report := read_report(message)) is None:
            return None
        arrived_s, own = message.host_ns / 1e9, self._find(report.day_s)
        if own is None and report.day_s is not None:
            held = {
                n: value for n, (at_s, value) in self._held.items() if arrived_s - at_s < _HELD_S
            }
            self._open.append(own := _Gathered(arrived_s, report.day_s, held))
        if own and own.takes(report):
            own.reports.append(report)
        if report.fix_type != NO_FIX:
            self._held |= {n: (arrived_s, report.values[n]) for n in _HELD if n in report.values}
        return self._open.popleft().epoch() if len(self._open) > _OPEN_EPOCHS else None

    def newest(self) -> list[Epoch]:
        """The epochs that `add` has not returned yet, oldest first."""
        return [gathered.epoch() for gathered in self._open]

    def _find(self, day_s: float | None) -> _Gathered | None:
        for gathered in reversed(self._open):
            if day_s is None or abs(math.remainder(day_s - gathered.day_s, DAY_S)) < _SAME_S:
                return gathered
        return None
