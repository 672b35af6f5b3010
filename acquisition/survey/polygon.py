"""A survey area from a GeoJSON polygon."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.survey.settings import Area

_MAX_BYTES = 500_000


def polygon_area(path: Path, area: Area) -> Area:
    """The rectangle around the polygon at `area`'s bearing and spacing, with its outline."""
    longitude_deg, latitude_deg = _read_ring(path).T
    around = LocalFrame(latitude_deg[0], longitude_deg[0], area.bearing_deg)
    xy = around.to_xy(latitude_deg, longitude_deg)
    width_m, length_m = np.ptp(xy, axis=0)
    lines = math.ceil(width_m / area.line_spacing_m - 0.01)
    inset_m = (width_m - (lines - 1) * area.line_spacing_m) / 2
    origin = [float(value) for value in around.to_wgs84(xy.min(axis=0) + np.array([inset_m, 0]))]
    outline = LocalFrame(origin[0], origin[1], area.bearing_deg).to_xy(latitude_deg, longitude_deg)
    derived = {"latitude_deg": origin[0], "longitude_deg": origin[1], "lines": lines}
    derived.update(line_length_m=length_m, outline_m=outline.round(4).tolist())
    try:
        return Area.model_validate({**area.model_dump(), **derived})
    except ValidationError:
        raise InputError(
            f"{path}: the polygon is {width_m:,.1f} by {length_m:,.1f} m; it must take 2 to 1,000 "
            "lines of 2 to 5,000 m at area.line_spacing_m."
        ) from None


def _read_ring(path: Path) -> Array:
    require_file(path, "a GeoJSON polygon (area.polygon_file)", _MAX_BYTES)
    try:
        polygons = list(_polygons(json.loads(path.read_bytes())))
        rings = [np.array([point[:2] for point in ring], float) for p in polygons for ring in p]
    except KeyError as error:
        raise InputError(f"{path} is not valid GeoJSON: it lacks {error}.") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not valid GeoJSON: {error}") from None
    if len(rings) != 1:
        raise InputError(
            f"{path} has {len(polygons)} polygons and {len(rings) - len(polygons)} holes; "
            "one polygon without holes is needed."
        )
    ring = rings[0]
    if ring.ndim != 2 or len(ring) < 3 or ring.shape[1] != 2 or not np.all(abs(ring) <= (180, 84)):
        raise InputError(f"{path}: a polygon needs three or more [longitude, latitude] corners.")
    return ring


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
