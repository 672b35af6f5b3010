"""What some seconds of fixes say about a GNSS receiver."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from radiosurvey.acquisition.core.findings import Finding, finding, grade
from radiosurvey.acquisition.platforms.gnss import reports
from radiosurvey.acquisition.platforms.gnss.epochs import DAY_S, Epoch
from radiosurvey.acquisition.platforms.gnss.track import ASSUMED_DELAY_S, MAX_GAP_S, delay_error_s
from radiosurvey.acquisition.survey.on_foot import Walk

_FIXES = {
    reports.FIX_2D: "2D fix",
    reports.FIX_3D: "3D fix",
    reports.DIFFERENTIAL: "differential fix",
    reports.RTK_FLOAT: "RTK float",
    reports.RTK_FIXED: "RTK fixed",
}
_MAX_DELAY_S = 1.0
_CAR_M_S = 50 / 3.6


def described(epochs: Sequence[Epoch], walk: Walk) -> str:
    """Describe the newest fix among some epochs, such as "3D fix ±4 m, 9 satellites, 5 km/h"."""
    if not (fixes := [epoch for epoch in epochs if epoch.fix_type in _FIXES]):
        return "no fix"
    fix = fixes[-1]
    parts = [f"{_FIXES[fix.fix_type]} ±{float(f'{fix.accuracy_m:.2g}'):g} m"]
    if fix.accuracy_m > walk.max_error_m:
        parts.append("beyond walk.max_error_m")
    if math.isfinite(fix.satellites):
        parts.append(f"{fix.satellites:.0f} satellites")
    # The newest may lack the sentence with the speed as yet.
    if speeds := [each.speed_m_s for each in fixes if math.isfinite(each.speed_m_s)]:
        parts.append(f"{3.6 * speeds[-1]:.0f} km/h")
    return ", ".join(parts)


def of_fixes(epochs: Sequence[Epoch], walk: Walk, wall_less_host_s: float) -> Iterator[Finding]:
    """Check the fix, how often it comes, and how late."""
    fixes = [epoch for epoch in epochs if epoch.accuracy_m <= walk.max_error_m]
    error_m = fixes[-1].accuracy_m if fixes else None
    yield finding(
        "fix",
        "fail" if error_m is None else grade(error_m, max(walk.spacing_m, 10), math.inf),
        error_m,
        described(epochs, walk),
        "Give the GNSS antenna open sky, away from the radio and its USB cable. A first fix can "
        "take minutes.",
    )
    if not fixes:
        return
    interval_s = np.median(np.diff([fix.day_s for fix in fixes]) % DAY_S) if fixes[1:] else math.inf
    yield finding(
        "fix_rate",
        grade(interval_s, 1.1, MAX_GAP_S),
        1 / interval_s,
        f"{1 / interval_s:.2g} a second" if fixes[1:] else "a single fix came",
        "Set the receiver to one fix a second, or more.",
    )
    late_s = min(math.remainder(f.arrived_s + wall_less_host_s - f.day_s, DAY_S) for f in fixes)
    error_s = delay_error_s(walk)
    taken = f"{ASSUMED_DELAY_S:g} s is assumed" if walk.delay_s is None else f"{walk.delay_s:g} s"
    detail = f"{taken}, which leaves {error_s * _CAR_M_S:.1f} m of doubt at 50 km/h. "
    if 0 <= late_s <= _MAX_DELAY_S:
        detail += f"If this computer's clock is set by NTP, walk.delay_s = {late_s:.2f} is right"
    else:
        detail += "To measure it, set this computer's clock by NTP"
    yield Finding("fix_delay", "untested" if walk.delay_s is None else "pass", late_s, detail)
