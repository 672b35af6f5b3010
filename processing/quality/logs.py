"""The checks of a set without a route: where its readings lie, and whether they vary at all."""

from collections.abc import Iterator

import numpy as np

from radiosurvey.acquisition.core.findings import Finding, finding
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.info import PATH_GAIN
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_MIN_SITE_GAP_M, _MIN_SITE_GAP_SHARE = 5e3, 0.8
_MIN_CONSTANT_READINGS = 20


def length_text(length_m: float) -> str:
    """Write a length in metres or kilometres, for a message."""
    return f"{length_m:,.0f} m" if length_m < 10e3 else f"{length_m / 1e3:,.0f} km"


def of_extent(measurements: MeasurementSet) -> Iterator[Finding]:
    """Give the readings' extent, and check that they lie at one site."""
    if not len(xy := measurements.xy):
        return
    sides_m = np.ptp(xy, axis=0)
    gap_m = np.diff(np.sort(xy, axis=0), axis=0).max(initial=0)
    apart = gap_m > max(_MIN_SITE_GAP_M, _MIN_SITE_GAP_SHARE * sides_m.max())
    detail = " by ".join(map(length_text, sides_m))
    yield finding(
        "extent",
        "warn" if apart else "pass",
        sides_m.max(),
        f"{detail}, in groups {length_text(gap_m)} apart" if apart else detail,
        "Check the positions. If these are several sites, split the log and map each.",
    )


def of_strays(measurements: MeasurementSet) -> Iterator[Finding]:
    """Report the positions that the track cannot have reached, if there are any."""
    if len(rows := np.flatnonzero(measurements.flagged(Flag.UNREACHABLE))):
        named = ", ".join(f"{row:,}" for row in rows[:5]) + (" and more" if len(rows) > 5 else "")
        where = f"row {named}" if len(rows) == 1 else f"rows {named}"
        detail = f"{len(rows):,} that the track cannot have reached: {where}"
        remedy = (
            "Maps leave them out. The receiver may have made smaller errors too, so check that the "
            "route on the map is the one taken."
        )
        yield finding("positions", "warn", len(rows), detail, remedy)


def of_path_loss(measurements: MeasurementSet) -> Iterator[Finding]:
    """Give the range of a path loss with both its signs, since the set holds it negated."""
    if measurements.info.metric == PATH_GAIN and len(gain_db := measurements.value_db):
        low_db, high_db = gain_db.min(), gain_db.max()
        detail = (
            f"{0 - high_db:.1f} to {0 - low_db:.1f} dB, which the set and its maps give as a path "
            f"gain of {high_db:.1f} to {low_db:.1f} dB"
        )
        yield finding("path_loss", "pass", -np.median(gain_db), detail, "")


def of_constant_level(measurements: MeasurementSet) -> Iterator[Finding]:
    """Report a level that never changes, as a placeholder or a frozen receiver gives."""
    value_db = measurements.value_db
    if len(value_db) >= _MIN_CONSTANT_READINGS and not np.ptp(value_db):
        detail = f"all {len(value_db):,} readings are {value_db[0]:g} {measurements.unit}"
        remedy = "That is a placeholder or a frozen receiver, not a field. Check --value."
        yield finding("levels", "fail", value_db[0], detail, remedy)
