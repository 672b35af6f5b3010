"""The command that fits path loss, shadowing and fading."""

from pathlib import Path
from typing import Any

import click

from radiosurvey.cli.common import PATH, figure_options, force_option, output_option
from radiosurvey.cli.terminal import notes_on_terminal, progress_bar


@click.command()
@click.argument("path", metavar="SET", type=PATH)
@output_option("Gets report.html, propagation.json, tables and figures. FILE.pdf gets one figure.")
@click.option(
    "--transmitter",
    metavar="LAT,LON,HEIGHT",
    help="The height is in the datum of the set's heights.  [default: the set's]",
)
@click.option(
    "--transmitter-xyz",
    type=float,
    nargs=3,
    metavar="X Y HEIGHT",
    help="The same, in metres in the set's frame.",
)
@click.option("--frequency", type=float, metavar="HZ", help="The carrier.  [default: the set's]")
@click.option("--cell", metavar="NAME", help="Of a set of several cells.")
@click.option("--channel", metavar="NAME", help="Of a band survey.")
@figure_options(colours=False)
@force_option
def propagation(path: Path, **options: Any) -> None:
    """Fit path loss, shadowing and fast fading, each with its 90 % interval.

    It does so for each height and for the whole set, and shows how few lines would have done.
    Where the data cannot give a number, it says why.
    """
    from radiosurvey.api.propagation import propagation

    with notes_on_terminal():
        propagation(path, **options, progress=progress_bar)
