"""Sets as pandas tables and xarray datasets, with names, units and the coordinate system."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.processing.sets.columns import (
    MEANINGS,
    OF_EACH_CHANNEL,
    OF_RESPONSE,
    column_names,
    flat_columns,
    plain_columns,
    tabular,
    unit_of,
)
from radiosurvey.processing.sets.flags import Flag, flag_names
from radiosurvey.processing.sets.info import Info

_COORDINATES = ("x_m", "y_m", "z_m", "latitude_deg", "longitude_deg", "time_s")


def described(info: Info) -> dict[str, str]:
    """What a reader needs beside the columns. `info` is the whole description, as JSON."""
    about = info.model_dump(include={"origin", "source", "unit", "height_datum", "metric", "cell"})
    about["crs_wkt"] = info.frame and info.frame.crs.to_wkt()
    about["info"] = info.model_dump_json(exclude_none=True, exclude={"route", "fingerprint"})
    return {name: text for name, text in about.items() if text}


def dataframe(rows: dict[str, Array], info: Info) -> pd.DataFrame:
    """Convert a set's columns to a pandas table, with units and frame in its `attrs`."""
    rows = tabular(rows)
    table = pd.DataFrame(flat_columns(rows, info))
    units = {heading: unit_of(n, info) for n in rows for heading in column_names(n, info) or [n]}
    table.attrs = {**described(info), "units": {n: unit for n, unit in units.items() if unit}}
    return table


def dataset(rows: dict[str, Array], info: Info) -> xr.Dataset:
    """Convert a set's columns to an xarray dataset, with CF units, flags and grid mapping."""
    result = xr.Dataset(attrs=described(info))
    for name, column in plain_columns(rows).items():
        across = OF_RESPONSE.get(name, "subband_hz" if name in OF_EACH_CHANNEL else "cell_name")
        dimensions = ("row", across)[: column.ndim]
        about = {"units": unit_of(name, info), "long_name": MEANINGS.get(name)}
        result[name] = dimensions, column.copy(), {key: text for key, text in about.items() if text}
    if info.quantity:
        result["value_db"].attrs["long_name"] = f"measured {info.quantity}"
    masks: dict[str, Any] = {
        "flag_masks": np.array([flag.value for flag in Flag], np.uint32),
        "flag_meanings": " ".join(flag_names(flag.value) for flag in Flag),
    }
    result["flags"].attrs.update(masks)
    result["z_m"].attrs["datum"] = info.height_datum
    if info.subband_hz:
        result.coords["subband_hz"] = "subband_hz", list(info.subband_hz), {"units": "Hz"}
    for axis in OF_RESPONSE.values() if info.response_axes else ():
        values = getattr(info.response_axes, axis)
        result.coords[axis] = axis, values, {"units": unit_of(axis, info)}
    if info.channels:
        result.coords["channel"] = "subband_hz", list(info.channels)
    if info.cells:
        result.coords["cell_name"] = list(info.cells)
    return with_crs(result.set_coords([name for name in _COORDINATES if name in rows]), info.frame)


def with_crs(data: xr.Dataset, frame: LocalFrame | None) -> xr.Dataset:
    """Add the frame as the CF grid mapping `spatial_ref`, which GDAL and rioxarray read."""
    if frame is None:
        return data
    data = data.assign_coords(spatial_ref=((), 0, {"crs_wkt": frame.crs.to_wkt()}))
    for variable in data.data_vars.values():
        variable.attrs["grid_mapping"] = "spatial_ref"
    return data
