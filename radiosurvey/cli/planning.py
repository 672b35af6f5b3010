"""Commands that prepare a survey."""

from pathlib import Path
from typing import Any

import click

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.cli.common import (
    PATH,
    after_options,
    figure_options,
    force_option,
    lines_option,
    measure_option,
    output_option,
    survey_argument,
)
from radiosurvey.cli.terminal import notes_on_terminal


@click.command()
@click.argument("path", type=PATH, required=False)
@click.option("-o", "--output", type=PATH, help="The same as PATH.")
@measure_option("What the radio is to measure.  [default: beacon]")
@click.option(
    "--radio",
    metavar="NAME",
    help="usrp, rtlsdr, hackrf, airspy, airspy-mini, plutosdr, lime or bladerf.  [default: usrp]",
)
@click.option(
    "--sample-rate", type=float, metavar="HZ", help="Of the beacon: up to 56e6.  [default: 5e6]"
)
@click.option("--cellular", is_flag=True, help="A hover grid with a modem, and no beacon.")
@click.option("--walk", is_flag=True, help="On foot or by car, with a plain GNSS receiver.")
@force_option
def init(
    path: Path | None,
    output: Path | None,
    measure: str | None,
    radio: str | None,
    sample_rate: float | None,
    cellular: bool,
    walk: bool,
    force: bool,
) -> None:
    """Write a commented survey.toml, at PATH or here."""
    from radiosurvey.api import planning

    if path and output and path != output:
        raise InputError("-o is the same as PATH; give one of them.")
    path = planning.init(
        path or output or ".",
        measure=measure,
        radio=radio,
        sample_rate=sample_rate,
        cellular=cellular,
        walk=walk,
        force=force,
    )
    if (measure or "").strip().lower() == "lte":
        click.echo(f"`radiosurvey scan {path} --band N` finds the carriers to put under [lte].")
    if walk:
        click.echo(f"Wrote {path}. Look it over, then run `radiosurvey check` and `record`.")
    else:
        click.echo(f"Wrote {path}. Set the area's position, then run `radiosurvey plan`.")


@click.command()
@survey_argument
@output_option(
    "Where mission.plan and plan.png go. Or the preview alone, such as fig.pdf.", default="."
)
@lines_option
@after_options
@figure_options(colours=False)
@force_option
def plan(survey_path: Path, **options: Any) -> None:
    """Write the mission, a preview and the time and disk budget."""
    from radiosurvey.api import planning

    with notes_on_terminal():
        planning.plan(survey_path, **options)


@click.command()
@output_option("Gets a copy of them.", default="firmware_configs")
def firmware(output: Path) -> None:
    """Copy out the autopilots' parameter files, Pi set-up scripts and service units."""
    from radiosurvey.api import planning

    planning.firmware(output)
    click.echo(f"Wrote {output}")
