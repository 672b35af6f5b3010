"""The track in a table with times, latitudes and longitudes, such as Airdata's."""

from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.importers.logs.attitudes import attitude_columns, read_attitude_deg
from radiosurvey.processing.importers.logs.numbers import numbers
from radiosurvey.processing.importers.logs.places import Named, Places
from radiosurvey.processing.importers.logs.table import open_table
from radiosurvey.processing.importers.logs.times import DateOrder, Times
from radiosurvey.processing.importers.logs.tracks.track import Fixes


def read_table(path: Path, order: DateOrder | None, named: Named) -> Fixes:
    """Read a CSV or .xlsx file."""
    table = open_table(path, named.names())
    places = Places(table, named)
    if not {"latitude", "time"} <= places.found.keys():
        raise InputError(
            f"{path} needs columns named time, latitude and longitude to serve as a track; "
            f"it has {table.headings.listed()}."
        )
    counters = [n for n in table.headings.with_keys("time") if table.headings[n].unit == "ms"]
    angles = attitude_columns(table.headings)
    texts = table.columns([*places.found.values(), *counters, *angles.values()])
    if (times := places.times(texts, order, dated=True)) is None:
        raise InputError(f"{path} holds no track: none of its times can be read.")
    if counters and places.found["time"] not in counters:
        # Airdata gives UTC in whole seconds, and milliseconds since the start beside it.
        elapsed_s = numbers(texts[counters[0]], f"the milliseconds of {path}") / 1e3
        start_s = np.nanpercentile(times.seconds - elapsed_s, 98)
        times = Times(elapsed_s + start_s, times.since)
    points = np.column_stack([places.wgs84(texts), places.height_m(texts)])
    accuracy_m = places.accuracy_m(texts) if "accuracy" in places.found else None
    attitude_deg = read_attitude_deg(table.headings, angles, texts) if angles else None
    attitudes = None if attitude_deg is None else np.column_stack([times.seconds, attitude_deg])
    return Fixes(times, points, places.height_datum, accuracy_m, attitudes)
