"""Reads one polygon from GeoJSON, KML, a GeoPackage or a shapefile, in any coordinate system."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from radiosurvey.acquisition.core import kml
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.survey import gis_polygons

_MAX_BYTES, _MAX_GIS_BYTES = 500_000, 20_000_000  # The second also for a KMZ, with its pictures.
_GIS_FIRST_BYTES = {".gpkg": b"SQLite format 3", ".shp": b"\0\0\x27\x0a"}

Polygons = list[Any]  # Each is a list of rings, the outer one first. A ring lists its corners.


def read_outline(path: Path, named_by: str = "area.polygon_file") -> Array:
    """Read the corners (N, 2) of the file's one polygon, as longitude and latitude (WGS84)."""
    suffix = path.suffix.lower()
    limit = _MAX_GIS_BYTES if suffix in (*_GIS_FIRST_BYTES, ".kmz") else _MAX_BYTES
    require_file(path, f"a polygon ({named_by})", limit)
    read = (
        _of_kml if suffix in kml.SUFFIXES else _of_gis if suffix in _GIS_FIRST_BYTES else _of_json
    )
    polygons, crs = read(path)
    if (rings := sum(map(len, polygons))) != 1 or len(polygons) != 1:
        raise InputError(
            f"{path} has {len(polygons)} polygons and {max(rings - len(polygons), 0)} holes; "
            "one polygon without holes is needed."
        )
    ring: Array = polygons[0][0]
    if ring.ndim != 2 or len(ring) < 3 or ring.shape[1] != 2:
        raise InputError(f"{path}: a polygon needs three or more corners.")
    corners = _to_wgs84(path, ring, crs) if crs else ring
    if not (inside := (np.abs(corners) <= (180, 84)).all(axis=1)).all():
        remedy = "" if crs else " A projected polygon must name its coordinate system."
        raise InputError(
            f"{path}: the corner {ring[~inside][0].tolist()} gives no [longitude, latitude] within "
            f"84 degrees of the equator.{remedy}"
        )
    return corners


def _to_wgs84(path: Path, ring: Array, crs: str) -> Array:
    try:
        source = CRS.from_user_input(crs)
        # Without a known shift between the datums, the area could lie hundreds of metres off.
        change = Transformer.from_crs(source, "OGC:CRS84", always_xy=True, allow_ballpark=False)
    except ProjError:
        raise InputError(
            f"{path}: its coordinate system, {crs[:60]!r}, cannot be converted; save it in WGS84."
        ) from None
    if source.is_projected and (np.abs(ring) <= (180, 90)).all():
        raise InputError(f"{path} names {source.name}, but its corners look like degrees.")
    return np.column_stack(change.transform(*ring.T))


def _corners(ring: Any) -> Array:
    return np.array([point[:2] for point in ring], float)


def _of_json(path: Path) -> tuple[Polygons, str | None]:
    try:
        document = json.loads(path.read_bytes())
        polygons = [list(map(_corners, rings)) for rings in _polygons(document)]
        return polygons, str(document["crs"]["properties"]["name"]) if document.get("crs") else None
    except KeyError as error:
        raise InputError(f"{path} is not valid GeoJSON: it lacks {error}.") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not valid GeoJSON: {error}") from None


def _of_kml(path: Path) -> tuple[Polygons, None]:
    shapes = kml.read_kml(path, _MAX_BYTES).iterfind(".//{*}Polygon")
    texts = [[ring.text for ring in shape.iterfind(".//{*}coordinates")] for shape in shapes]
    try:
        return [[_corners(kml.coordinates(text)) for text in rings] for rings in texts], None
    except ValueError:
        raise InputError(f"{path}: each corner must be longitude,latitude, in numbers.") from None


def _of_gis(path: Path) -> tuple[Polygons, str | None]:
    """GDAL's binding loads pandas, so it runs in a process that ends before any recording."""
    # GDAL goes by a file's content, and some of its formats refer to other sources.
    if path.read_bytes().startswith(_GIS_FIRST_BYTES[path.suffix.lower()]):
        command = [sys.executable, "-P", gis_polygons.__file__, str(path.absolute())]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode == 0:
            polygons, crs = json.loads(done.stdout)
            return [list(map(_corners, rings)) for rings in polygons], crs
    beside = ", or lacks its .shx file" if path.suffix.lower() == ".shp" else ""
    raise InputError(f"{path} is damaged or is no {path.suffix} file{beside}.")


def _polygons(node: Any) -> Iterator[Any]:
    if not isinstance(node, dict) or not isinstance(node.get("type"), str):
        raise ValueError("every object needs a type, such as Feature or Polygon")
    match node["type"].strip().lower():
        case "featurecollection":
            for feature in node["features"]:
                yield from _polygons(feature)
        case "feature" if node["geometry"]:
            yield from _polygons(node["geometry"])
        case "multipolygon":
            yield from node["coordinates"]
        case "polygon":
            yield node["coordinates"]
