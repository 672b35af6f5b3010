"""Brings other people's data in, and ours out."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

import numpy as np

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.outputs.output import Output
from radiosurvey.acquisition.survey_file import read_link
from radiosurvey.api.common import chosen, paths_in
from radiosurvey.api.sets import loaded
from radiosurvey.processing.importers.logs.importer import Options
from radiosurvey.processing.importers.logs.places import Named
from radiosurvey.processing.importers.logs.technologies import TECHNOLOGIES
from radiosurvey.processing.importers.logs.times import DateOrder
from radiosurvey.processing.importers.transmitter import parse_position
from radiosurvey.processing.quality.logs import of_constant_level, of_extent
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.cell_folder import cell_files, write_cells
from radiosurvey.processing.stored.export import format_of
from radiosurvey.processing.stored.imports import import_files, import_output, is_set_file

_log = logging.getLogger(__name__)


def import_log(
    path: str | Path | Iterable[str | Path],
    output: str | Path | None = None,
    *,
    value: str | None = None,
    latitude: str | None = None,
    longitude: str | None = None,
    x: str | None = None,
    y: str | None = None,
    height: str | None = None,
    time: str | None = None,
    cell: str | Sequence[str] = (),
    sheet: str | None = None,
    unit: str | None = None,
    technology: str | None = None,
    missing: float | Sequence[float] = (),
    heights: tuple[float, float] | None = None,
    track: str | Path | None = None,
    clock_offset: float | None = None,
    date_order: str | None = None,
    transmitter: str | Sequence[float] | None = None,
    transmit_power_dbm: float | None = None,
    transmit_antenna: str | Path | None = None,
    transmit_bearing_deg: float | None = None,
    receive_antenna: str | Path | None = None,
    link: str | Path | None = None,
    force: bool = False,
) -> MeasurementSet:
    """Make a measurement set from logs or a published flight, as `radiosurvey import` does.

    Parameters
    ----------
    path : path, or list of paths
        A table (CSV or .xlsx), or a published flight (.pickle). Several tables make one set, whose
        column `sortie` numbers them from 1.
    output : path, optional
        Also write the set: to an .h5 file, or to a folder with one set for each cell.
    value, latitude, longitude, x, y, height, time : str, optional
        The headings of those columns, or their numbers from 1, where they are not recognised.
        Latitude and longitude are in degrees (WGS84); x, y and height in metres.
    cell : str, or list of str
        The headings of the columns that together name the transmitter.
    sheet : str, optional
        The sheet of a workbook.
    unit : {"dB", "dBm", "dBFS"}, optional
        The readings' unit. By default it is taken from their heading.
    technology : {"lte", "nr", "nbiot", "3g", "2g", "wifi", "bluetooth", "lora"}, optional
        Keep only its rows.
    missing : float, or list of float
        Numbers that stand for "no reading".
    heights : (float, float), optional
        Keep only the rows between these heights, in metres.
    track : path, optional
        Take positions from this .ulg, .bin, .tlog, .gpx, .kml, .kmz or table, by time.
    clock_offset : float, optional
        Seconds to add to the log's times to get the track's.
    date_order : {"dmy", "mdy"}, optional
        How to read dates such as 01/02/2024.
    transmitter : (latitude, longitude, height), optional
        Gives each row its distance and angles. The height is in the datum of the log's heights.
    transmit_power_dbm : float, optional
        At the transmitter's port. With both antennas and levels in dBm, it gives `path_loss_db`.
    transmit_antenna, receive_antenna : str or path, optional
        "dipole", "monopole", "isotropic", a gain such as "3 dBi", or a pattern file (CSV or MSI
        Planet). Together they give `corrected_db`.
    transmit_bearing_deg : float, optional
        Where a directional transmit antenna points, clockwise from true north.
    link : path, optional
        A TOML file with a survey's [link], which also has the cable losses, tilts and the
        mounting. The four keywords above replace its keys.
    force : bool
        Replace an earlier import, all of it.

    Returns
    -------
    MeasurementSet
        Rows that cannot be used are flagged. The logger "radiosurvey" lists the columns taken
        and the rows left out, at level INFO.
    """
    if clock_offset is not None and track is None:
        raise InputError("--clock-offset needs a --track.")
    cells = (cell,) if isinstance(cell, str) else tuple(cell)
    options = Options(
        Named(
            value=value,
            latitude=latitude,
            longitude=longitude,
            x=x,
            y=y,
            height=height,
            time=time,
            cell=cells,
        ),
        chosen("unit", unit, ("dB", "dBm", "dBFS")),
        sheet,
        chosen("technology", technology, TECHNOLOGIES),
        tuple(np.ravel(missing).tolist()),
        heights,
        Path(track) if track else None,
        clock_offset,
        cast(DateOrder | None, chosen("date_order", date_order, ("dmy", "mdy"))),
    )
    paths, target = paths_in(path), None if output is None else Path(output)
    refuse_unused("without an output", force=force and target is None)
    keys = {
        "transmit_power_dbm": transmit_power_dbm,
        "transmit_antenna": transmit_antenna,
        "transmit_bearing_deg": transmit_bearing_deg,
        "receive_antenna": receive_antenna,
    }
    keys = {key: given for key, given in keys.items() if given is not None}
    given_link = read_link(Path(link) if link else None, **keys) if link or keys else None
    position = None if transmitter is None else parse_position(transmitter)
    if target:  # Refuse it before the logs are read.
        import_output(target, paths, force, [track])
    imported = import_files(paths, options, position, given_link)
    measurements = imported.measurements
    where = f"{paths[0]}" if len(paths) == 1 else f"{len(paths)} logs"
    if target:
        files = {target.name: measurements} if is_set_file(target) else cell_files(measurements)
        claimed = import_output(target, paths, force, [track], files)
        with claimed.writing() as folder:
            write_cells(folder, files)
        only = claimed.folder / next(iter(files))
        where = f"{only}" if len(files) == 1 else f"{target} ({len(files):,} sets)"
    for note in imported.notes:
        _log.info("%s", note)
    kept, xy = measurements.kept, measurements.xy
    _log.info("%s", f"{where}: {len(xy):,} readings of {len(kept):,} rows, in {measurements.unit}")
    for reason, count in imported.left_out.items():
        _log.info("%s", f"Left out: {count:,} {'row' if count == 1 else 'rows'} {reason}")
    for item in (*of_extent(measurements), *of_constant_level(measurements)):
        level = logging.INFO if item.status == "pass" else logging.WARNING
        remedy = f". {item.remedy}" if item.remedy else ""
        _log.log(level, "%s", f"{item.name.capitalize()}: {item.detail}{remedy}")
    if len(xy) and not (xy != xy[0]).any():
        _log.warning("All readings lie at a single position, so no map can be made from them.")
    return measurements


def export(
    source: MeasurementSet | str | Path,
    output: str | Path,
    *,
    all: bool = False,
    force: bool = False,
) -> int:
    """Write a measurement set for another program, as `radiosurvey export` does.

    It has the usable readings, and the rows that are `below_limit`, whose `value_db` is empty.

    Parameters
    ----------
    source : MeasurementSet or path
        The set, or its file.
    output : path
        Its suffix chooses the format: .csv, .nc (NetCDF), .mat (MATLAB) or .gpkg (GeoPackage).
    all : bool
        Include the rows that are left out.
    force : bool
        Replace an earlier export.

    Returns
    -------
    int
        The number of rows written.
    """
    measurements, path = loaded(source), Path(output)
    kind = format_of(path)
    target = Output.file(path, "an exported set", kind.is_ours, force=force, inputs=[source])
    if not all:
        measurements = measurements.select(measurements.kept | measurements.below_limit)
    with target.writing() as folder:
        kind.write(folder / path.name, measurements)
    return len(measurements.kept)
