"""Commands that bring other people's data in, and ours out."""

import re
from pathlib import Path
from typing import Any, Literal

import click

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.cli.common import PATH, Command, Number, force_option, output_option

_ROLES = {
    "value": "The reading.",
    "latitude": "In degrees (WGS84).",
    "longitude": "In degrees (WGS84).",
    "x": "In metres, instead of longitude.",
    "y": "In metres, instead of latitude.",
    "height": "In metres, unless its heading says feet.",
    "time": "Needed with --track.",
}


def _column_options(command: Command) -> Command:
    for role, text in reversed(_ROLES.items()):
        short = {"latitude": ["--lat"], "longitude": ["--lon"]}.get(role, [])
        command = click.option(f"--{role}", *short, role, metavar="COLUMN", help=text)(command)
    return command


def _seconds(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if clock := re.fullmatch(r"([+-]?)(\d{1,6}):(\d\d)(?::(\d\d(?:\.\d+)?))?", text or ""):
        hours, minutes, seconds = map(float, clock.groups("0")[1:])
        return (-1 if clock[1] == "-" else 1) * (3600 * hours + 60 * minutes + seconds)
    return None if text is None else float(Number(-5e9, 5e9).convert(text, option, context))


@click.command("import")
@click.argument("path", metavar="FILE", type=PATH)
@output_option("One .h5 file, or a folder that gets one set for each cell.", metavar="PATH")
@_column_options
@click.option("--cell", multiple=True, metavar="COLUMN", help="Repeat it to combine columns.")
@click.option("--sheet", metavar="NAME", help="Of a workbook.")
@click.option(
    "--unit",
    type=click.Choice(["dB", "dBm", "dBFS"], case_sensitive=False),
    help="Of the readings.  [default: by their heading]",
)
@click.option(
    "--technology",
    type=click.Choice(["lte", "nr", "3g", "2g"], case_sensitive=False),
    help="Keep only its rows.",
)
@click.option("--missing", multiple=True, type=Number(-1e12, 1e12), help="Stands for no reading.")
@click.option("--heights", nargs=2, type=Number(-1e5, 1e5), metavar="LOW HIGH", help="Keep these.")
@click.option("--track", type=PATH, help="Take positions from this .ulg, .tlog or table, by time.")
@click.option(
    "--clock-offset",
    callback=_seconds,
    metavar="SECONDS",
    help="Add this, or H:MM[:SS], to the log's times to get the track's.",
)
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Of dates like 01/02/2024.")
@force_option
def import_(
    path: Path,
    output: Path,
    sheet: str | None,
    unit: str | None,
    technology: str | None,
    missing: tuple[float, ...],
    heights: tuple[float, float] | None,
    track: Path | None,
    clock_offset: float | None,
    date_order: Literal["dmy", "mdy"] | None,
    force: bool,
    **columns: Any,
) -> None:
    """Make a measurement set from a log (CSV or .xlsx) or a published flight (.pickle).

    The usual column names are recognised, and so are the exports of Nemo, G-NetTrack, Network
    Survey and OpenCellID.
    """
    from radiosurvey.acquisition.core.files import refuse_overwrite
    from radiosurvey.processing.batch.cell_folder import write_cells
    from radiosurvey.processing.importers.logs.importer import Imported, Options, import_log
    from radiosurvey.processing.importers.logs.places import Named
    from radiosurvey.processing.importers.published import import_published

    if clock_offset is not None and track is None:
        raise InputError("--clock-offset needs a --track.")
    options = Options(
        Named(**columns), unit, sheet, technology, missing, heights, track, clock_offset, date_order
    )
    if one_file := output.suffix.lower() in (".h5", ".hdf5"):
        refuse_overwrite(output, force=force)
    if path.suffix.lower() not in (".pickle", ".pkl"):
        imported = import_log(path, options)
    elif options == Options(unit=unit):
        imported = Imported(import_published(path, unit), {})
    else:
        raise InputError(f"{path} is a published flight, for which only --unit can be set.")
    measurements, where = imported.measurements, f"{output}"
    if one_file:
        measurements.save(output)
    else:
        paths = write_cells(measurements, output, force)
        where = f"{paths[0]}" if len(paths) == 1 else f"{output} ({len(paths):,} sets)"
    for note in imported.notes:
        click.echo(note)
    kept = measurements.kept
    click.echo(f"{where}: {kept.sum():,} readings of {len(kept):,} rows, in {measurements.unit}")
    for reason, count in imported.left_out.items():
        click.echo(f"Left out: {count:,} {'row' if count == 1 else 'rows'} {reason}")
    if len(measurements.xy) and not (measurements.xy != measurements.xy[0]).any():
        click.echo("All readings lie at a single position, so no map can be made from them.")


@click.command()
@click.argument("path", metavar="SET", type=PATH)
@output_option("The CSV file.", metavar="FILE")
@click.option("--all", "every_row", is_flag=True, help="Include the rows that are left out.")
@force_option
def export(path: Path, output: Path, every_row: bool, force: bool) -> None:
    """Write a measurement set as a table, which `import` reads back."""
    from radiosurvey.acquisition.core.files import refuse_overwrite
    from radiosurvey.processing.sets.measurement_set import load
    from radiosurvey.processing.sets.tables import export_set

    measurements = load(path)
    refuse_overwrite(output, force=force)
    click.echo(f"{output}: {export_set(output, measurements, every_row):,} rows")
