"""Gives a set the columns of its link: geometry, antenna gain and path loss."""

from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.link.settings import ANTENNA_KEYS, Link, link_of
from radiosurvey.processing.link.gains import is_directional, link_gain
from radiosurvey.processing.link.geometry import GEOMETRY, Sight, line_of_sight
from radiosurvey.processing.sets.columns import ATTITUDE, loss_column
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.info import PATH_GAIN, Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

OF_ANTENNAS = ("antenna_gain_db", "corrected_db", "corrected_limit_db")
OF_LOSS = ("path_loss_db", "path_loss_limit_db")


class Levels(NamedTuple):
    """What R rows show of the transmitter alone, in the set's unit: its level, or else a limit."""

    level_db: Array
    limit_db: Array | None  # The level was below this.


def own_levels(measurements: MeasurementSet) -> Levels:
    """Return the levels of a set whose `value_db` is that of the transmitter."""
    rows = measurements.rows
    is_limit = measurements.flagged(Flag.BELOW_LIMIT) & ~measurements.flagged(Flag.BEACON_OFF)
    limit_db = np.where(is_limit, rows["limit_db"], np.nan) if "limit_db" in rows else None
    return Levels(rows["value_db"], limit_db)


def link_in(info: Info) -> Link:
    """Return the link that a set was given, or else that of its survey, or else an empty one."""
    return info.link or link_of(info.survey) or Link()


def without_link(measurements: MeasurementSet) -> MeasurementSet:
    """Remove the columns and the flag that `with_link` gives."""
    names = {*GEOMETRY, *OF_ANTENNAS, *OF_LOSS}
    rows = {name: column for name, column in measurements.rows.items() if name not in names}
    rows["flags"] = rows["flags"] & ~np.uint32(Flag.UNSURE_GAIN)
    return MeasurementSet(rows, measurements.info)


def with_link(measurements: MeasurementSet, levels: Levels | None) -> MeasurementSet:
    """Compute afresh all the columns of the link for which a set has what is needed.

    Without the transmitter's `levels`, that is only the geometry.
    """
    info, link = measurements.info, link_in(measurements.info)
    if info.transmitter_xyz_m is None:
        return measurements
    rows, sight = without_link(measurements).rows, _sight(measurements)
    rows |= sight.columns()
    if levels and not lacking_for_gain(measurements):
        gain_db, is_sure = link_gain(link, sight)
        rows["flags"][~is_sure & np.isfinite(rows["distance_m"])] |= Flag.UNSURE_GAIN.value
        rows["antenna_gain_db"] = gain_db
        corrected = [
            None if db is None else np.where(is_sure, db - gain_db, np.nan) for db in levels
        ]
        rows |= _named(OF_ANTENNAS[1:], corrected)
        if not lacking_for_loss(info):
            sent_db = 0.0 if info.metric == PATH_GAIN else link.transmit_power_dbm or 0.0
            sent_db -= link.transmit_cable_loss_db + link.receive_cable_loss_db
            rows |= _named(OF_LOSS, [None if db is None else sent_db - db for db in corrected])
    elif levels and info.metric == PATH_GAIN:  # The log's own losses stand.
        rows |= loss_column(levels.level_db, info)
        rows |= _named(OF_LOSS[1:], [None if levels.limit_db is None else -levels.limit_db])
    return MeasurementSet(rows, info)


def lacking_for_gain(measurements: MeasurementSet) -> list[str]:
    """List, for a message, what a set lacks for its levels to be corrected for the antennas."""
    info, link, lacking = measurements.info, link_in(measurements.info), []
    if info.transmitter_xyz_m is None:
        datum = "" if info.survey else " in the datum of the heights"
        lacking.append(f"the transmitter's position{datum}")
    lacking += [f"link.{key}" for key in ANTENNA_KEYS if getattr(link, key) is None]
    sender, receiver = link.transmitting, link.receiving
    if sender and link.transmit_bearing_deg is None and is_directional(sender):
        lacking.append(f"link.transmit_bearing_deg, as {sender.pattern.name} is directional")
    has_yaw = np.isfinite(measurements.rows.get("yaw_deg", np.nan)).any()
    if receiver and not has_yaw and is_directional(receiver):
        lacking.append(f"the receiver's yaw, as {receiver.pattern.name} is directional")
    return lacking


def lacking_for_loss(info: Info) -> list[str]:
    """List, for a message, what a set with corrected levels lacks for absolute path loss."""
    link, lacking = link_in(info), []
    if info.metric != PATH_GAIN:
        if info.unit != "dBm":
            how = "--reference" if info.unit == "dBFS" else "import --unit dBm, if they are"
            lacking.append(f"levels in dBm ({how})")
        if link.transmit_power_dbm is None:
            lacking.append("link.transmit_power_dbm")
    for pattern in (link.transmit_antenna, link.receive_antenna):
        if pattern and not pattern.is_absolute:
            lacking.append(f"gains in dBi, where {pattern.name} has relative ones")
    return lacking


def link_note(measurements: MeasurementSet, *also_lacking: str) -> str:
    """Say what a user who has begun to describe the link lacks, and which rows it leaves out."""
    info, rows, notes = measurements.info, measurements.rows, []
    if not (link_in(info).is_given or info.calibration_db is not None):
        return ""
    if "path_loss_db" not in rows:
        lacking = [*lacking_for_gain(measurements), *lacking_for_loss(info), *also_lacking]
        has = "corrected_db, but " if "corrected_db" in rows else ""
        notes.append(f"The set has {has}no path_loss_db, which needs: {'; '.join(lacking)}.")
    if unsure := int((measurements.flagged(Flag.UNSURE_GAIN) & measurements.kept).sum()):
        notes.append(
            f"{unsure:,} of {measurements.kept.sum():,} readings are flagged unsure_gain and not "
            "corrected: they lie in an antenna's null, or where its gain is not known."
        )
    return " ".join(notes)


def _sight(measurements: MeasurementSet) -> Sight:
    """A log without heights lies at 0. A row with only a heading is taken to be level."""
    rows, info = measurements.rows, measurements.info
    assert info.transmitter_xyz_m
    unknown = np.full(len(rows["flags"]), np.nan)
    z_m = np.nan_to_num(rows["z_m"]) if info.height_datum == "none" else rows["z_m"]
    attitude_deg = np.column_stack([rows.get(name, unknown) for name in ATTITUDE])
    attitude_deg[:, :2] = np.nan_to_num(attitude_deg[:, :2])
    xyz = np.column_stack([measurements.all_xy, z_m])
    return line_of_sight(xyz, info.transmitter_xyz_m, info.frame, attitude_deg)


def _named(names: tuple[str, ...], columns: list[Array | None]) -> dict[str, Array]:
    return {name: c for name, c in zip(names, columns, strict=True) if c is not None}
