"""Commands that bring other people's data in, and ours out."""

from pathlib import Path
from typing import Any

import click

from radiosurvey.cli.common import (
    PATH,
    Command,
    Number,
    clock_offset_option,
    force_option,
    output_option,
)
from radiosurvey.cli.terminal import notes_on_terminal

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


@click.command("import")
@click.argument("paths", metavar="FILE...", type=PATH, nargs=-1, required=True)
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
    type=click.Choice(
        ["lte", "nr", "nbiot", "3g", "2g", "wifi", "bluetooth", "lora"], case_sensitive=False
    ),
    help="Keep only its rows.",
)
@click.option("--missing", multiple=True, type=Number(-1e12, 1e12), help="Stands for no reading.")
@click.option("--heights", nargs=2, type=Number(-1e5, 1e5), metavar="LOW HIGH", help="Keep these.")
@click.option(
    "--track", type=PATH, help="Positions by time: .ulg, .bin, .tlog, GPX, KML or a table."
)
@clock_offset_option("log")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Of dates like 01/02/2024.")
@click.option(
    "--transmitter",
    metavar="LAT,LON,HEIGHT",
    help="Gives distances and angles. The height is in the datum of the log's heights.",
)
@click.option("--transmit-power-dbm", type=float, help="Gives path loss, with both antennas.")
@click.option(
    "--transmit-antenna",
    metavar="PATTERN",
    help='dipole, monopole, isotropic, a gain such as "3 dBi", or a CSV or MSI Planet file.',
)
@click.option("--transmit-bearing-deg", type=float, help="Where it points, from true north.")
@click.option("--receive-antenna", metavar="PATTERN", help="As for --transmit-antenna.")
@click.option("--link", type=PATH, help="A TOML file with a [link]: also cables and tilts.")
@force_option
def import_(paths: tuple[Path, ...], **options: Any) -> None:
    """Make a measurement set from logs (CSV or .xlsx) or a published flight (.pickle).

    The usual column names are recognised, and so are the exports of Nemo, G-NetTrack, Network
    Survey, OpenCellID, WiGLE, TTN Mapper and Meshtastic. A COLUMN is a heading, or a number from 1.
    Several logs make one set.
    """
    from radiosurvey.api.tables import import_log

    with notes_on_terminal():
        import_log(paths, **options)


@click.command()
@click.argument("path", metavar="SET", type=PATH)
@output_option("A .csv, .nc (NetCDF), .mat (MATLAB) or .gpkg (GeoPackage) file.", metavar="FILE")
@click.option("--all", is_flag=True, help="Include the rows that are left out.")
@force_option
def export(path: Path, output: Path, **options: Any) -> None:
    """Write a measurement set for another program. `import` reads the CSV table back."""
    from radiosurvey.api import tables

    click.echo(f"{output}: {tables.export(path, output, **options):,} rows")
