"""Writes a set for other programs: CSV, NetCDF, MATLAB and GeoPackage."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import atomic_output
from radiosurvey.acquisition.routes.first_release import first_release_route
from radiosurvey.acquisition.routes.kinds import parse_route
from radiosurvey.processing.sets.columns import flat_columns, plain_columns, unit_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.tables import write_columns

ABOUT = "radiosurvey"
_MAX_GEOPACKAGE_COLUMNS = 1990


def export_set(path: Path, measurements: MeasurementSet) -> None:
    """Write every row of a set, in the format that the path's suffix names."""
    if (write := _WRITERS.get(path.suffix.lower())) is None:
        raise InputError(f"{path} must end in one of {', '.join(_WRITERS)}, to name its format.")
    write(path, measurements)


def _write_csv(path: Path, measurements: MeasurementSet) -> None:
    """The first row's last cell describes the set, so that `import` can make the same one again."""
    rows, info = measurements.rows, measurements.info
    columns = flat_columns(rows, info)
    columns |= {n: c.astype(np.uint8) for n, c in columns.items() if c.dtype == bool}
    # A route can be longer than a spreadsheet's cell. Where it follows from the survey, it may go.
    implied = info.survey and info.route == parse_route(first_release_route(info.survey))
    left_out = {"fingerprint", "route"} if implied else {"fingerprint"}
    about = {
        "info": info.model_dump(mode="json", exclude_none=True, exclude=left_out),
        "types": {n: "text" if c.dtype.kind == "S" else c.dtype.name for n, c in rows.items()},
    }
    columns[ABOUT] = np.full(len(rows["flags"]), "", object)
    columns[ABOUT][:1] = json.dumps(about, separators=(",", ":"))
    write_columns(path, columns)


def _write_netcdf(path: Path, measurements: MeasurementSet) -> None:
    with atomic_output(path) as scratch:
        measurements.to_xarray(all=True).to_netcdf(scratch, engine="h5netcdf")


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
    if info.cells:
        variables["cell_name"] = np.array(info.cells, object)
    with atomic_output(path) as scratch:
        savemat(scratch, variables, appendmat=False, do_compression=True, oned_as="column")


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
    with atomic_output(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        write(
            scratch,
            shapely.to_wkb(points),
            [c.astype(object) if c.dtype.kind == "U" else c for c in columns.values()],
            list(columns),
            layer="readings",
            driver="GPKG",
            geometry_type="Point",
            crs="EPSG:4326" if info.frame else None,
            layer_metadata=described(info),
        )


_WRITERS = {
    ".csv": _write_csv,
    ".nc": _write_netcdf,
    ".mat": _write_matlab,
    ".gpkg": _write_geopackage,
}
