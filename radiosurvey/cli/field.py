"""Commands that run on the two Raspberry Pis."""

import threading
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.cli.common import (
    PATH,
    after_options,
    force_option,
    lines_option,
    output_option,
    stop_on_signals,
    survey_argument,
)
from radiosurvey.cli.terminal import (
    log_to_terminal,
    notes_on_terminal,
    outliving_terminal,
    print_findings,
    print_table,
    progress_bar,
)

if TYPE_CHECKING:
    from radiosurvey.acquisition.routes.plan import Plan
    from radiosurvey.acquisition.survey.settings import Survey

_sim_option = click.option(
    "--sim", type=PATH, metavar="DIR", help="Use the simulator that runs in DIR, and no hardware."
)
_flights_option = output_option("The folder of numbered flights.", default="flights")
_captures_option = click.option(
    "-o",
    "--output",
    type=PATH,
    metavar="DIR",
    help="The folder of numbered captures.  [default: flights, or walks]",
)


@click.command()
@click.argument("survey_path", metavar="SURVEY", type=PATH, required=False)
@click.option(
    "--save", type=PATH, metavar="NAME.sigmf-meta", help="Write one frame; open no radio."
)
@_sim_option
@force_option
def beacon(survey_path: Path | None, save: Path | None, sim: Path | None, force: bool) -> None:
    """Transmit the beacon until Ctrl-C."""
    from radiosurvey.acquisition.beacon.settings import BeaconMeasure
    from radiosurvey.acquisition.beacon.transmitter import require_transmit_order, transmit
    from radiosurvey.acquisition.beacon.waveform import save_frame
    from radiosurvey.acquisition.survey_file import EXAMPLE, read_survey

    refuse_unused("with --save, which opens no radio", sim=sim and save)
    refuse_unused("without --save", force=force and not save)
    survey = read_survey(survey_path) if survey_path else EXAMPLE
    if save:
        click.echo(f"Wrote {save_frame(save, survey.part(BeaconMeasure), force)}")
        return
    require_transmit_order(survey)
    stop = threading.Event()
    with outliving_terminal(), stop_on_signals(stop), log_to_terminal():
        transmit(_hardware(sim), survey, stop)


@click.command()
@survey_argument
@click.option(
    "--band",
    "bands",
    type=int,
    multiple=True,
    metavar="N",
    help="An LTE band, such as 20; repeatable.  [default: those of the survey's carriers]",
)
@_sim_option
def scan(survey_path: Path, bands: tuple[int, ...], sim: Path | None) -> None:
    """List the LTE carriers and cells in a band, and the survey lines that select them.

    It opens only the radio, and transmits nothing.
    """
    from radiosurvey.acquisition.survey_file import read_survey
    from radiosurvey.processing.measures.lte.scan import scan as scan_bands

    survey = read_survey(survey_path)
    with progress_bar("Scanning tunings") as update:
        result = scan_bands(_hardware(sim), survey, bands, update)
    for warning in result.warnings:
        click.echo(f"Warning: {warning}", err=True)
    if not result.found:
        numbers = " or ".join(str(band.number) for band in result.bands)
        raise click.ClickException(
            f"No LTE carrier was heard in band {numbers}. Check the antenna and receiver.gain_db, "
            "or try another --band."
        )
    print_table(*result.table())
    if (ppm := result.clock_error_ppm) is not None:
        click.echo(f"\nThe radio's oscillator is {ppm:+.2f} ppm off.")
    click.echo(f"\nSet these keys in {survey_path}:\n")
    click.echo("\n".join(result.survey_lines(survey)))


@click.command()
@survey_argument
@_captures_option
@lines_option
@after_options
@_sim_option
def check(
    survey_path: Path, output: Path | None, lines: str | None, sim: Path | None, **choice: Any
) -> None:
    """Say go or no-go for the next flight or walk. It gives the vehicle no order."""
    from radiosurvey.acquisition.flight.preflight import check_unplanned
    from radiosurvey.acquisition.flight.sortie import checked, require_go
    from radiosurvey.acquisition.outputs.output import require_outside_captures
    from radiosurvey.acquisition.routes.kinds import route_of
    from radiosurvey.processing.kinds import probe_for

    survey = _survey(survey_path, output, lines, **choice)
    output, probe = output or _captures(survey), probe_for(survey)
    if lines or route_of(survey).lines:
        plan = _next_plan(survey, output, lines)
        with checked(_hardware(sim), plan, output, probe) as ready:
            findings = ready.findings
    else:
        require_outside_captures(output)
        findings = list(check_unplanned(_hardware(sim), survey, output, probe))
    print_findings(findings)
    require_go(findings)
    click.echo("Go.")


@click.command()
@survey_argument
@_flights_option
@lines_option
@after_options
@click.option("--yes", is_flag=True, help="Arm and take off without asking.")
@click.option("--ignore", multiple=True, metavar="CHECK", help="Fly although this check fails.")
@_sim_option
def fly(
    survey_path: Path,
    output: Path,
    lines: str | None,
    yes: bool,
    ignore: tuple[str, ...],
    sim: Path | None,
    **choice: Any,
) -> None:
    """Check, upload, fly and record the next sortie.

    It flies the lines that the flights in the output folder have not measured, and after landing
    says which remain. Ctrl-C in the air sends the vehicle home.
    """
    from radiosurvey.acquisition.flight import preflight, sortie
    from radiosurvey.acquisition.flight.numbering import next_folder
    from radiosurvey.processing.kinds import probe_for

    survey = _survey(survey_path, output, lines, **choice)
    if unknown := set(ignore) - set(ignorable := preflight.ignorable(survey)):
        raise InputError(f"--ignore takes {', '.join(ignorable)}; not {unknown.pop()}.")
    plan, abort = _next_plan(survey, output, lines), threading.Event()
    folder = next_folder(output, survey.platform.name)
    with log_to_terminal(), ExitStack() as stack:
        hardware, probe = _hardware(sim), probe_for(survey)
        ready = stack.enter_context(sortie.checked(hardware, plan, output, probe))
        print_findings(ready.findings)
        bars = []

        def confirm() -> bool:
            assert ready.vehicle
            click.echo(_summary(plan, plan.reach_m(preflight.home_xy(ready.vehicle, plan))))
            if not (yes or _ask_to_arm()):
                return False
            click.get_current_context().with_resource(outliving_terminal())
            stack.enter_context(stop_on_signals(abort))
            bars.append(stack.enter_context(progress_bar("Lines")))
            return True

        def show(now: sortie.Status) -> None:
            bars[0](now.lines_flown, len(plan.lines), f", {now}, {now.state}")

        status = sortie.fly(ready, folder, confirm, abort, show, ignore)
    click.echo(f"{folder}: {status}")
    if remaining := _unfinished_lines(output, survey):
        command = "the same command" if lines is None else "`fly` without --lines"
        click.echo(f"Lines {_listed(remaining)} remain; {command} flies them.")
    else:
        click.echo("Every line is measured.")
    click.echo(f"Before you pack up: radiosurvey process {output} -o results")


@click.command()
@survey_argument
@_captures_option
@after_options
@_sim_option
def record(survey_path: Path, output: Path | None, sim: Path | None, **choice: Any) -> None:
    """Record a walk or drive, or each flight of a vehicle, until Ctrl-C.

    A walk is recorded from the first GNSS fix on, and a vehicle whenever it is armed. It never
    arms or steers.
    """
    from radiosurvey.acquisition.flight import daemon
    from radiosurvey.acquisition.outputs.output import require_outside_captures
    from radiosurvey.processing.kinds import probe_for

    survey, stop = _survey(survey_path, output, None, **choice), threading.Event()
    output = output or _captures(survey)
    require_outside_captures(output)
    with outliving_terminal(), stop_on_signals(stop), log_to_terminal():
        daemon.record(_hardware(sim), survey, output, probe_for(survey), stop)


@click.command()
@survey_argument
@click.option("--file", type=PATH, help="Compare a saved .params or .param file instead.")
@click.option("--apply", is_flag=True, help="Set the parameters that differ.")
@_sim_option
def params(survey_path: Path, file: Path | None, apply: bool, sim: Path | None) -> None:
    """Compare the autopilot's parameters with those that the survey wants."""
    from radiosurvey.acquisition.platforms.autopilots import differences_in
    from radiosurvey.acquisition.routes.clearance import require_allowed_height
    from radiosurvey.acquisition.survey_file import read_survey

    if file and apply:
        raise InputError("--apply changes a vehicle, so it cannot be used with --file.")
    refuse_unused("with --file, which needs no vehicle", sim=sim and file)
    survey = read_survey(survey_path)
    require_allowed_height(survey)
    with ExitStack() as stack:
        if file:
            found = differences_in(file, survey)
        else:
            from radiosurvey.acquisition.platforms.connection import connect

            hardware = _hardware(sim)
            url = hardware.vehicle_url(survey.vehicle.url)
            vehicle = stack.enter_context(connect(url, hardware.clock))
            found = vehicle.differences(survey)
        if not found:
            click.echo("All parameters are as the survey wants.")
            return
        rows = [
            (
                item.name,
                "absent" if item.actual is None else f"{item.actual:g}",
                f"{item.wanted:g}",
                "essential" if item.essential else "advised",
            )
            for item in found
        ]
        print_table(["Parameter", "Vehicle", "Wanted", "Need"], rows)
        if apply:
            changes = [item for item in found if item.actual is not None]
            vehicle.set_parameters(changes)
            click.echo(f"Set {len(changes)}. Reboot the vehicle, then compare again.")


def _hardware(sim: Path | None) -> Hardware:
    if sim:
        from radiosurvey.sim.hardware import SimulatedHardware

        return SimulatedHardware(sim)

    return Hardware()


def _survey(
    path: Path,
    flights: Path | None,
    lines: str | None,
    after: Path | None,
    minutes: float | None,
    threshold: float | None,
) -> "Survey":
    """The survey, with chosen legs as its route if they are asked for."""
    from radiosurvey.acquisition.survey_file import read_survey
    from radiosurvey.api.planning import refuse_without_after

    survey = read_survey(path, with_legs=after is None)
    refuse_without_after(after, minutes, threshold, lines)
    if after is None:
        return survey
    from radiosurvey.api.next_flight import as_previewed

    with notes_on_terminal():
        return as_previewed(survey, path, flights or _captures(survey), after, minutes, threshold)


def _captures(survey: "Survey") -> Path:
    return Path(f"{survey.platform.name}s")


def _next_plan(survey: "Survey", flights: Path, lines: str | None) -> "Plan":
    from radiosurvey.acquisition.outputs.output import require_outside_captures
    from radiosurvey.acquisition.routes.kinds import planned_route
    from radiosurvey.acquisition.routes.line_numbers import parse_lines
    from radiosurvey.acquisition.routes.plan import make_plans

    require_outside_captures(flights)
    planned_route(survey)  # Refuses a walk before anything is processed.
    numbers = _unfinished_lines(flights, survey) if lines is None else parse_lines(lines)
    if not numbers:
        if survey.flight.legs_m:
            raise InputError(
                f"The flights in {flights} have finished these legs. Process them, and give "
                "--after the joined set for a further sortie."
            )
        raise InputError(
            f"The flights in {flights} have finished this survey. To repeat it, choose another "
            "folder with -o, or name --lines."
        )
    return make_plans(survey, numbers)[0]


def _unfinished_lines(flights: Path, survey: "Survey") -> set[int]:
    from radiosurvey.processing.batch.campaign import unfinished_lines
    from radiosurvey.processing.batch.workers import executor

    with executor(None) as pool, progress_bar("Checking flown blocks") as update:
        return unfinished_lines(flights, survey, pool, update)


def _summary(plan: "Plan", reach_m: float) -> str:
    heights = ", ".join(f"{z_m:g}" for z_m in sorted({point.height_m for point in plan.waypoints}))
    return (
        f"\nUploaded lines {_listed(line.number for line in plan.lines)}: "
        f"about {plan.duration_s / 60:.1f} minutes.\n"
        f"Height {heights} m, return height {plan.survey.return_height_m:g} m, "
        f"farthest distance {reach_m:,.0f} m."
    )


def _ask_to_arm() -> bool:
    answer: str = click.prompt("Stand clear, and type 'fly' to arm and take off", default="no")
    return answer.strip().lower() == "fly"


def _listed(numbers: Iterable[int]) -> str:
    from radiosurvey.acquisition.routes.line_numbers import format_lines

    return format_lines(numbers)
