"""Writes a set for other programs: CSV, NetCDF, MATLAB and GeoPackage."""

import io
import json
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import atomic_output, write_bytes
from radiosurvey.acquisition.outputs.output import Recogniser, begins_with
from radiosurvey.acquisition.routes.first_release import first_release_route
from radiosurvey.acquisition.routes.kinds import parse_route
from radiosurvey.processing.sets.columns import (
    OF_RESPONSE,
    flat_columns,
    plain_columns,
    tabular,
    unit_of,
)
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.tables import write_columns

if TYPE_CHECKING:
    import xarray as xr

ABOUT = "radiosurvey"
_MAX_CELL_CHARACTERS = 30_000  # A spreadsheet's cell holds 32,767.
_MAX_GEOPACKAGE_COLUMNS = 1990


class Format(NamedTuple):
    """How one format is written, and how a file that we exported in it is told from others."""

    write: Callable[[Path, MeasurementSet], None]
    is_ours: Recogniser


def format_of(path: Path) -> Format:
    """Return the format that a path's suffix names."""
    if (found := _FORMATS.get(path.suffix.lower())) is None:
        raise InputError(f"{path} must end in one of {', '.join(_FORMATS)}, to name its format.")
    return found


def about_heading(piece: int) -> str:
    """Return the heading of a piece of a table's description, counted from 0."""
    return f"{ABOUT}_{piece + 1}" if piece else ABOUT


def _write_csv(path: Path, measurements: MeasurementSet) -> None:
    """The first row's last cell describes the set, so that `import` can make the same one again.

    A long description, as with antenna patterns, goes on in the columns radiosurvey_2 and so on.
    """
    rows, info = tabular(measurements.rows), measurements.with_info(response_axes=None).info
    columns = flat_columns(rows, info)
    columns |= {n: c.astype(np.uint8) for n, c in columns.items() if c.dtype == bool}
    # A route can be longer than a spreadsheet's cell. Where it follows from the survey, it may go.
    survey = info.survey if info.route and info.route.lines else None
    implied = survey and info.route == parse_route(first_release_route(survey))
    left_out = {"fingerprint", "route"} if implied else {"fingerprint"}
    about = {
        "info": info.model_dump(mode="json", exclude_none=True, exclude=left_out),
        "types": {n: "text" if c.dtype.kind == "S" else c.dtype.name for n, c in rows.items()},
    }
    text, size = json.dumps(about, separators=(",", ":")), _MAX_CELL_CHARACTERS
    for n in (*range(1, math.ceil(len(text) / size)), 0):
        columns[about_heading(n)] = cells = np.full(len(rows["flags"]), "", object)
        cells[:1] = text[n * size : (n + 1) * size]
    write_columns(path, columns)


def _write_netcdf(path: Path, measurements: MeasurementSet) -> None:
    data = measurements.to_xarray(all=True)
    if "response" in data:  # NetCDF has no complex numbers.
        whole = data["response"]
        data = data.drop_vars("response").assign(response_real=whole.real, response_imag=whole.imag)
        for name in ("response_real", "response_imag", "delay_profile_db"):
            data[name].encoding = {"zlib": True, "complevel": 1, "shuffle": True}
    write_dataset(path, data)


def write_dataset(path: Path, data: "xr.Dataset") -> None:
    """Write labelled arrays as a NetCDF 4 file."""
    import h5netcdf
    from xarray.backends import H5NetCDFStore

    # Given a buffer, `to_netcdf` writes NetCDF 3 in all but the latest versions of xarray.
    with h5netcdf.File(image := io.BytesIO(), "w") as file:
        data.dump_to_store(H5NetCDFStore(file))
    write_bytes(path, image.getbuffer())


def _is_netcdf(path: Path) -> bool:
    import h5py

    with h5py.File(path, "r") as file:
        return "value_db" in file and _is_description(file.attrs["info"])


def _write_matlab(path: Path, measurements: MeasurementSet) -> None:
    """Each column is a variable. The structs `units` and `about` describe them."""
    from scipy.io import savemat

    from radiosurvey.processing.sets.labelled import described

    info, columns = measurements.info, plain_columns(measurements.rows)
    variables: dict[str, Any] = {
        **{n: c.astype(object) if c.dtype.kind == "U" else c for n, c in columns.items()},
        "units": {name: unit for name in columns if (unit := unit_of(name, info))},
        "about": described(info),
    }
    if info.subband_hz:
        variables["subband_hz"] = info.subband_hz
    if info.response_axes:
        variables |= {axis: getattr(info.response_axes, axis) for axis in OF_RESPONSE.values()}
    if info.cells:
        variables["cell_name"] = np.array(info.cells, object)
    with atomic_output(path) as scratch, scratch.open("wb") as file:
        savemat(file, variables, do_compression=True, oned_as="column")


def _is_matlab(path: Path) -> bool:
    from scipy.io import loadmat

    about = loadmat(path, appendmat=False, variable_names=["about"], simplify_cells=True)["about"]
    return _is_description(about["info"])


def _write_geopackage(path: Path, measurements: MeasurementSet) -> None:
    """One layer of points in WGS84, or in local metres if the set is not georeferenced."""
    import shapely
    from pyogrio.raw import write

    from radiosurvey.processing.sets.labelled import described

    info, xy = measurements.info, measurements.all_xy
    columns = flat_columns(measurements.rows, info)
    if len(columns) > _MAX_GEOPACKAGE_COLUMNS:
        raise InputError(
            f"{info.source} has {len(columns):,} columns, and a GeoPackage holds "
            f"{_MAX_GEOPACKAGE_COLUMNS:,}. Export the set of one cell, or use .nc."
        )
    places = np.column_stack(info.frame.to_wgs84(xy)[::-1]) if info.frame else xy
    points = np.where(np.isfinite(xy).all(axis=1), shapely.points(places), None)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        write(
            image := io.BytesIO(),
            shapely.to_wkb(points),
            [c.astype(object) if c.dtype.kind == "U" else c for c in columns.values()],
            list(columns),
            layer="readings",
            driver="GPKG",
            geometry_type="Point",
            crs="EPSG:4326" if info.frame else None,
            layer_metadata=described(info),
        )
    write_bytes(path, image.getbuffer())


def _is_geopackage(path: Path) -> bool:
    """One to which the user has added a layer is theirs."""
    from pyogrio import list_layers, read_info

    layers = [name for name, _ in list_layers(path)]
    return layers == ["readings"] and _is_description(read_info(path)["layer_metadata"]["info"])


def _is_description(text: str | bytes) -> bool:
    return {"software_version", "height_datum"} <= set(json.loads(text))


_FORMATS = {
    ".csv": Format(_write_csv, begins_with(rf"x_m,y_m,z_m,value_db,.*,{ABOUT}\r?\n", 1_000_000)),
    ".nc": Format(_write_netcdf, _is_netcdf),
    ".mat": Format(_write_matlab, _is_matlab),
    ".gpkg": Format(_write_geopackage, _is_geopackage),
}
