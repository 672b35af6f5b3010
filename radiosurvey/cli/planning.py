"""Commands that prepare a survey."""

from pathlib import Path

import click

from radiosurvey.cli.common import PATH, force_option, lines_option, output_option, survey_argument


@click.command()
@click.argument("path", type=PATH, required=False)
@click.option("-o", "--output", type=PATH, help="The same as PATH.")
@click.option("--cellular", is_flag=True, help="A hover grid with a modem, and no beacon.")
@force_option
def init(path: Path | None, output: Path | None, cellular: bool, force: bool) -> None:
    """Write a commented survey.toml, at PATH or here."""
    from radiosurvey.acquisition.core.files import refuse_overwrite, write_text
    from radiosurvey.acquisition.survey_file import CELLULAR_EXAMPLE, EXAMPLE, survey_text

    path = path or output or Path()
    if path.is_dir() or not path.suffix:
        path /= "survey.toml"
    refuse_overwrite(path, force=force)
    write_text(path, survey_text(CELLULAR_EXAMPLE if cellular else EXAMPLE))
    click.echo(f"Wrote {path}. Set the area's position, then run `radiosurvey plan`.")


@click.command()
@survey_argument
@output_option("Where mission.plan and plan.png go.", default=".")
@lines_option
@force_option
def plan(survey_path: Path, output: Path, lines: str | None, force: bool) -> None:
    """Write the mission, a preview and the time and disk budget."""
    from radiosurvey.acquisition.routes.line_numbers import format_lines, parse_lines
    from radiosurvey.acquisition.routes.plan import make_plans
    from radiosurvey.acquisition.survey_file import read_survey
    from radiosurvey.figures.outputs import write_plans

    plans = make_plans(read_survey(survey_path), None if lines is None else parse_lines(lines))
    paths = write_plans(plans, output, force)
    for sortie, path in zip(plans, paths, strict=False):
        click.echo(
            f"{path}: lines {format_lines(line.number for line in sortie.lines)}, "
            f"{len(sortie.items())} items, {sortie.length_m:,.0f} m, "
            f"about {sortie.duration_s / 60:.1f} minutes and {_size(sortie.capture_bytes)}"
        )
    if len(plans) > 1:
        stops, hours = sum(p.stops for p in plans), sum(p.duration_s for p in plans) / 3600
        click.echo(
            f"In all: {len(plans)} sorties, {f'{stops:,} points, ' * bool(stops)}{hours:.1f} hours "
            f"in the air without battery changes, {_size(sum(p.capture_bytes for p in plans))}"
        )
    click.echo(f"{paths[-1]}: preview")
    if not plans[0].survey.modem and plans[0].survey.beacon.position is None:
        click.echo("Set beacon.position, so that the route's clearance from its mast is checked.")


def _size(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes > 1e8 else f"{size_bytes / 1e6:.0f} MB"


@click.command()
@output_option("Gets a copy of them.", default="firmware_configs")
def firmware(output: Path) -> None:
    """Copy out the PX4 parameter files, Pi set-up scripts and service units."""
    import shutil

    from radiosurvey.acquisition.core.errors import OverwriteError
    from radiosurvey.acquisition.platforms.px4.parameters import CONFIGS

    if output.exists() and any(output.iterdir()):
        raise OverwriteError(f"{output} is not empty; choose another folder.")
    shutil.copytree(CONFIGS, output, ignore=shutil.ignore_patterns("__*"), dirs_exist_ok=True)
    click.echo(f"Wrote {output}")
