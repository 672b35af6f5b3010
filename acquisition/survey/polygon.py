"""A survey area from a polygon."""

import math
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.survey.polygon_files import read_outline
from radiosurvey.acquisition.survey.settings import Area


def polygon_area(path: Path, area: Area) -> Area:
    """The rectangle around the polygon at `area`'s bearing and spacing, with its outline."""
    longitude_deg, latitude_deg = read_outline(path).T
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
