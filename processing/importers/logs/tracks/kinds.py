"""The table of track files. A new kind is a function that returns `Fixes`, and one line here."""

from collections.abc import Callable
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.processing.importers.logs.places import Named
from radiosurvey.processing.importers.logs.table import MAX_BYTES
from radiosurvey.processing.importers.logs.times import DateOrder
from radiosurvey.processing.importers.logs.tracks.dataflash import read_dataflash
from radiosurvey.processing.importers.logs.tracks.tabular import read_table
from radiosurvey.processing.importers.logs.tracks.tlog import read_tlog
from radiosurvey.processing.importers.logs.tracks.track import Fixes, FlightTrack
from radiosurvey.processing.importers.logs.tracks.ulog import read_ulog
from radiosurvey.processing.importers.logs.tracks.xml import read_gpx, read_kml

READERS: dict[str, Callable[[Path], Fixes]] = {
    ".ulg": read_ulog,
    ".bin": read_dataflash,
    ".tlog": read_tlog,
    ".gpx": read_gpx,
    ".kml": read_kml,
    ".kmz": read_kml,
}


def read_track(
    path: Path, order: DateOrder | None = None, named: Named | None = None
) -> FlightTrack:
    """Read a track by its suffix. Any other file is a table, whose columns may be `named`."""
    require_file(path, f"a track ({', '.join(READERS)}, CSV or .xlsx)", MAX_BYTES)
    if not (read := READERS.get(path.suffix.lower())):
        return FlightTrack.of(path, read_table(path, order, named or Named()))
    if named and named.names():
        raise InputError(f"{path} is no table, so it has no column {named.names()[0]!r}.")
    return FlightTrack.of(path, read(path))
