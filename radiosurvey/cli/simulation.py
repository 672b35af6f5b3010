"""Commands that run the simulated hardware."""

import threading
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

import click
from click.core import ParameterSource

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.cli.common import (
    Number,
    force_option,
    output_option,
    stop_on_signals,
    survey_argument,
)
from radiosurvey.cli.scene import scene_notes, scene_of, scene_options
from radiosurvey.cli.terminal import outliving_terminal, progress_bar
from radiosurvey.sim.faults import KINDS, OF_BEACON, OF_VEHICLE, OF_WALK, RECEIVERS_OF, parse_fault

_seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Selects the world."
)


_FAULTS = "\n".join(f"{name:<18} {kind.effect}" for name, kind in KINDS.items())


@click.command(epilog=f"Faults, with START in seconds from arming or setting off:\n\n\b\n{_FAULTS}")
@survey_argument
@output_option("The folder that the other commands join with --sim.", default="simulator")
@_seed_option
@click.option("--speed", type=Number(0.1, 50), default=1.0, help="Times real time.")
@click.option("--wind", type=Number(0, 15), default=2.0, show_default=True, help="In m/s.")
@click.option(
    "--fault", "faults", multiple=True, metavar="NAME[@START[+SECONDS]]", help="See below."
)
@click.option(
    "--px4", type=click.Choice(["1.14", "1.15", "1.18"]), default="1.15", show_default=True
)
@click.option("--stock-parameters", is_flag=True, help="Start with PX4's defaults.")
@click.option(
    "--gnss-lag",
    type=Number(-1, 1),
    default=0.0,
    metavar="SECONDS",
    help="Positions run this far ahead, as with a wrong GNSS delay.",
)
@click.option(
    "--modem-lag",
    type=Number(0, 3),
    default=0.5,
    metavar="SECONDS",
    show_default=True,
    help="The age of a modem's levels.",
)
@click.option(
    "--autopilot",
    metavar="URL",
    help="Follow PX4's or ArduPilot's own simulator instead of ours, as udpin://127.0.0.1:19410.",
)
@click.option(
    "--pace", type=Number(0.5, 40), default=1.4, show_default=True, help="Of a walk, in m/s."
)
@scene_options
def sim(
    survey_path: Path,
    output: Path,
    seed: int,
    speed: float,
    wind: float,
    faults: tuple[str, ...],
    px4: Literal["1.14", "1.15", "1.18"],
    stock_parameters: bool,
    gnss_lag: float,
    modem_lag: float,
    autopilot: str | None,
    pace: float,
    **of_scene: Any,
) -> None:
    """Run a simulated PX4 or walker, with two radios or a modem, until Ctrl-C.

    With --autopilot only the radios are simulated, and the other commands reach that autopilot at
    the survey's vehicle.url.

    Any of --exponent, --shadowing, --k-factor and --echo replaces the default world with one that
    has only what they state. The folder gets the truth, as truth.json and truth.jsonl.
    """
    from radiosurvey.acquisition.survey_file import read_survey
    from radiosurvey.sim.bench import Setup
    from radiosurvey.sim.runner import opened, run
    from radiosurvey.sim.true_world import true_world

    survey, scene = scene_of(read_survey(survey_path), **of_scene)
    setup = Setup(
        survey=survey,
        scene=scene,
        seed=seed,
        speed=speed,
        wind_m_s=wind,
        faults=tuple(map(parse_fault, faults)),
        px4_version=px4,
        parameters={} if stock_parameters else None,
        gnss_lag_s=gnss_lag,
        modem_lag_s=modem_lag,
        autopilot_url=autopilot,
        pace_m_s=pace,
    )
    source = click.get_current_context().get_parameter_source

    def given(options: tuple[str, ...], of_faults: Collection[str]) -> list[str]:
        named = [
            f"--{n.replace('_', '-')}" for n in options if source(n) != ParameterSource.DEFAULT
        ]
        return named + [f"--fault {f.name}" for f in setup.faults if f.name in of_faults]

    of_px4 = "wind", "px4", "stock_parameters", "gnss_lag"
    of_others = {
        "flight": given(("pace",), OF_WALK),
        "walk": given((*of_px4, "autopilot"), OF_VEHICLE),
    }
    if unusable := of_others[noun := setup.survey.platform.name]:
        raise InputError(f"{unusable[0]} has no effect on a {noun}; leave it out.")
    if autopilot and (unusable := given(("speed", *of_px4), OF_VEHICLE)):
        raise InputError(f"{unusable[0]} changes our simulated PX4, which --autopilot replaces.")
    receiver = setup.survey.receiver.name
    foreign = [
        f"--fault {f.name}"
        for f in setup.faults
        if receiver not in RECEIVERS_OF.get(f.name, [receiver])
    ]
    if receiver != "modem" and source("modem_lag") != ParameterSource.DEFAULT:
        foreign.append("--modem-lag")
    if foreign:
        raise InputError(f"{foreign[0]} has no effect on a survey with a {receiver}; leave it out.")
    if survey.measure.name != "beacon" and (unusable := given((), OF_BEACON)):
        raise InputError(f"{unusable[0]} has no effect on a survey without the beacon.")
    stop = threading.Event()
    with outliving_terminal(), stop_on_signals(stop), opened(output, setup) as bench:
        click.echo(f"Simulating. Give the other commands --sim {output}")
        for note in scene_notes(survey, true_world(setup)):
            click.echo(note)
        run(bench, stop.is_set, click.echo)


@click.command()
@output_option("Where the results go.", default="demo")
@_seed_option
@click.option("--cellular", is_flag=True, help="Hover over a grid with a modem, and map its cells.")
@click.option("--walk", is_flag=True, help="Walk a town with an RTL-SDR, and map its LTE cells.")
@force_option
def demo(output: Path, seed: int, cellular: bool, walk: bool, force: bool) -> None:
    """Fly or walk a small simulated survey, then process and map it."""
    from radiosurvey.api import demonstration

    for name, figure in demonstration.demo(
        output, seed=seed, cellular=cellular, walk=walk, force=force, progress=progress_bar
    ):
        click.echo(f"{name}: {figure}")
    click.echo(f"Open {output / 'report.html'}")
