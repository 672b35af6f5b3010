"""Makes a set from what a file has stored, and brings what earlier releases stored up to date."""

from typing import Any

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.kinds import with_settings
from radiosurvey.processing.kinds import ORIGINS
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet


def restored(rows: dict[str, Array], fields: dict[str, Any]) -> MeasurementSet:
    """A set from its columns and the fields of its `Info`. Raises KeyError if a column lacks."""
    name = fields.get("origin") or _first_release_origin(rows, fields)
    if name not in ORIGINS:
        raise InputError(f"The set's origin, {name!r}, is not known; upgrade to read it.")
    if lacking := set(ORIGINS[name].columns) - rows.keys():
        raise KeyError(lacking)
    measurements = MeasurementSet(rows, Info(**with_settings({**fields, "origin": name})))
    if "origin" not in fields:
        measurements = ORIGINS[name].mark_beacon_off(measurements)
    measurements = ORIGINS[name].up_to_date(measurements)
    return measurements if "distance_m" in rows else ORIGINS[name].linked(measurements)


def _first_release_origin(rows: dict[str, Array], fields: dict[str, Any]) -> str:
    """Version 1 stated no origin, and did not flag the rows without the beacon."""
    if "snr_db" in rows:
        return "beacon"
    if "modem" in fields:
        return "modem" if "role" in rows else "modem_cell"
    if "metric" in fields:
        return "cellular_log"
    return "published" if fields["height_datum"] == "as published" else "log"
