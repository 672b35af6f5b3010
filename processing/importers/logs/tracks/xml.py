"""The track in a GPX, KML or KMZ file."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

import numpy as np

from radiosurvey.acquisition.core import kml
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.platforms.gnss.epochs import PLAIN_ERROR_M
from radiosurvey.processing.importers.logs.times import read_times
from radiosurvey.processing.importers.logs.tracks.track import ABOVE_SEA, Fixes

MAX_BYTES = 100_000_000  # A parsed document takes about ten times its size in memory.
_KML_DATUMS = {"absolute": ABOVE_SEA, "relativeToGround": "above the ground"}


def read_gpx(path: Path) -> Fixes:
    """Read the track points, or else the timed waypoints."""
    import shapely
    from pyogrio import raw

    require_file(path, "a GPX track", MAX_BYTES)
    if not _root_name(path).endswith("gpx"):  # GDAL would open it as whatever else it is.
        raise InputError(f"{path} is no GPX file.")
    for layer in ("track_points", "waypoints", "route_points"):
        try:
            with warnings.catch_warnings(action="ignore"):
                about, _, shapes, columns = raw.read(
                    path, layer=layer, columns=["ele", "time", "hdop"], datetime_as_string=True
                )
        except RuntimeError:
            raise InputError(f"{path} is cut short or damaged.") from None
        fields = dict(zip(about["fields"], columns, strict=True))
        if any(stamps := [stamp or "" for stamp in fields["time"]]):
            east, north = shapely.get_coordinates(shapely.from_wkb(shapes)).T
            fixes = _timed(path, stamps, np.column_stack([north, east, fields["ele"]]), ABOVE_SEA)
            hdop = np.where(fields["hdop"] > 0, fields["hdop"], np.nan)
            return fixes._replace(accuracy_m=PLAIN_ERROR_M * hdop)
    raise _untimed(path)


def read_kml(path: Path) -> Fixes:
    """Read the points of gx:Track elements, or else the placemarks that have a time stamp."""
    require_file(path, "a KML track", MAX_BYTES)
    root = kml.read_kml(path, MAX_BYTES)
    try:
        found = list(_of_tracks(root)) or list(_of_placemarks(root))
    except (ValueError, IndexError):
        raise InputError(f"{path}: each time needs one position, of numbers.") from None
    if not found:
        raise _untimed(path)
    points = np.array([[*point, np.nan, np.nan, np.nan][:3] for _, point, _ in found])[:, [1, 0, 2]]
    # KML's default mode tells a viewer to ignore the heights, which loggers still write.
    datum = _KML_DATUMS.get(found[0][2].strip(), "as in the KML file")
    return _timed(path, [stamp.strip() for stamp, *_ in found], points, datum)


def _root_name(path: Path) -> str:
    with path.open("rb") as file, suppress(ParseError, LookupError, ValueError):
        return str(next(iterparse(file, ["start"]))[1].tag)
    return ""


def _of_tracks(root: Element) -> Iterator[tuple[str, list[float], str]]:
    for placemark in root.iterfind(".//{*}Placemark"):
        mode = placemark.findtext(".//{*}altitudeMode", "")
        for track in placemark.iterfind(".//{*}Track"):
            for when, at in zip(track.findall("{*}when"), track.findall("{*}coord"), strict=True):
                parts = (at.text or "").replace(",", " ").split()
                yield when.text or "", [float(part) for part in parts], mode


def _of_placemarks(root: Element) -> Iterator[tuple[str, list[float], str]]:
    for mark in root.iterfind(".//{*}Placemark"):
        when = mark.findtext("{*}TimeStamp/{*}when") or mark.findtext("{*}TimeSpan/{*}begin")
        if when and (at := mark.findtext(".//{*}Point/{*}coordinates")):
            yield when, kml.coordinates(at)[0], mark.findtext(".//{*}altitudeMode", "")


def _timed(path: Path, stamps: Sequence[str], points: Array, datum: str) -> Fixes:
    times = read_times(stamps, "", None, True, f"the times of {path}")
    return Fixes(times, points, datum if np.isfinite(points[:, 2]).any() else "none")


def _untimed(path: Path) -> InputError:
    return InputError(
        f"{path} has no points with times, so it cannot place readings. Export the recorded "
        "track with its time stamps, as GPX or CSV."
    )
