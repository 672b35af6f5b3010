"""Gives an imported set the transmitter and the link that the user names."""

import math
import re
from collections.abc import Sequence

import numpy as np

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.link.settings import ANTENNA_KEYS, Link
from radiosurvey.processing.link.columns import lacking_for_gain, lacking_for_loss
from radiosurvey.processing.sets.info import PATH_GAIN
from radiosurvey.processing.sets.measurement_set import MeasurementSet

MAX_DISTANCE_M = 200e3
Position = tuple[float, float, float]


def parse_position(given: str | Sequence[float]) -> Position:
    """Parse latitude, longitude and height, from "LAT,LON,HEIGHT" or from three numbers."""
    try:
        parts = re.split(r"\s*[,\s]\s*", given.strip(" ()[]")) if isinstance(given, str) else given
        latitude, longitude, height = (float(str(p).replace("\u2212", "-")) for p in parts)
        if abs(latitude) <= 90 and abs(longitude) <= 180 and abs(height) < 1e5:
            return latitude, longitude, height
    except (ValueError, TypeError):
        pass
    raise InputError(
        "--transmitter must be LAT,LON,HEIGHT in degrees and metres, such as "
        f"35.727451,-78.695974,10; not {given!r}."
    )


def with_transmitter(measurements: MeasurementSet, position: Position) -> MeasurementSet:
    """Place the transmitter in a set's frame. Its height is in the datum of the set's heights."""
    info, (latitude, longitude, height_m) = measurements.info, position
    if not (frame := info.frame):
        raise InputError(
            f"{info.source} has no latitudes and longitudes, which --transmitter needs."
        )
    xy = measurements.all_xy[np.isfinite(measurements.rows["x_m"])]

    def away_m(north: float, east: float) -> float:
        return float(np.linalg.norm(xy - frame.to_xy(north, east), axis=1).min(initial=math.inf))

    if not (distance_m := away_m(latitude, longitude)) <= MAX_DISTANCE_M:
        is_swapped = away_m(longitude, latitude) <= MAX_DISTANCE_M
        raise InputError(
            f"--transmitter lies {distance_m / 1e3:,.0f} km from the nearest row of {info.source}; "
            f"the limit is {MAX_DISTANCE_M / 1e3:g} km. "
            + ("Give the latitude first." if is_swapped else "South and west are negative.")
        )
    x_m, y_m = frame.to_xy(latitude, longitude).tolist()
    return measurements.with_info(transmitter_xyz_m=(x_m, y_m, height_m))


def with_given_link(measurements: MeasurementSet, link: Link) -> MeasurementSet:
    """Give a set a link, or refuse one that would be wrong for it or have no effect."""
    info = measurements.info.model_copy(update={"link": link})
    if info.transmitter_xyz_m is None:
        raise InputError("The link needs the transmitter's position; pass --transmitter.")
    if lacking := [key.replace("_", "-") for key in ANTENNA_KEYS if not getattr(link, key)]:
        raise InputError(
            f'The link needs both antennas; pass --{" and --".join(lacking)}. "isotropic" '
            "corrects nothing."
        )
    linked = MeasurementSet(measurements.rows, info)
    if lacking := lacking_for_gain(linked):
        raise InputError(as_options(f"The antennas' gain needs {'; and '.join(lacking)}."))
    if info.metric in ("rsrq", "sinr"):
        raise InputError(f"{info.source} holds {info.quantity}, which is no power; see --value.")
    if len(cells := _cells(measurements)) > 1:
        raise InputError(
            f"{info.source} has readings of {len(cells):,} cells, and a link is of one. Import "
            "the rows of that cell alone."
        )
    if link.transmit_power_dbm is not None:
        if info.metric == PATH_GAIN:
            raise InputError(f"{info.source} holds path losses; leave out the transmit power.")
        if lacking := lacking_for_loss(info):
            raise InputError(
                f"The transmit power gives path loss only with {', '.join(lacking)}. Leave it "
                "out to correct the levels for the antennas alone."
            )
    return linked


def transmitter_notes(measurements: MeasurementSet) -> list[str]:
    """Describe the geometry, so that a user sees a wrong position or datum."""
    rows, notes = measurements.select(measurements.kept).rows, []
    if not (known := np.isfinite(rows.get("distance_m", np.nan))).any():
        return []
    (near_m, far_m), (low, high) = (
        np.percentile(rows[name][known], [0, 100]) for name in ("distance_m", "elevation_deg")
    )
    notes.append(
        f"From the transmitter: {near_m:,.0f} to {far_m:,.0f} m, at elevations of {low:.0f} to "
        f"{high:.0f} degrees"
    )
    if measurements.info.height_datum == "none":
        notes.append("The log has no heights, so the transmitter's is taken as above the receiver.")
    elif not known.all():
        notes.append(f"{(~known).sum():,} readings have no height, and so no distance.")
    if len(cells := _cells(measurements)) > 1:
        notes.append(f"All {len(cells):,} cells are taken to be sent from that position.")
    return notes


def as_options(message: str) -> str:
    """Name the keys of [link] in a message as the options of `import`."""
    return re.sub(r"\blink\.(\w+_\w+)", lambda key: "--" + key[1].replace("_", "-"), message)


def _cells(measurements: MeasurementSet) -> set[bytes]:
    names = measurements.rows.get("cell")
    return set() if names is None else set(np.unique(names[measurements.kept]).tolist()) - {b""}
