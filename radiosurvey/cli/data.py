"""Commands that make, judge and convert measurement sets."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.cli.common import (
    PATH,
    Number,
    clock_offset_option,
    figure_options,
    force_option,
    jobs_option,
    measure_option,
    output_option,
    scheduler_option,
)
from radiosurvey.cli.terminal import notes_on_terminal, print_findings, print_table, progress_bar

if TYPE_CHECKING:
    from radiosurvey.processing.batch.processing import Result


@click.command()
@click.argument("captures", metavar="CAPTURE...", nargs=-1, required=True, type=PATH)
@click.option(
    "-o",
    "--output",
    type=PATH,
    metavar="DIR",
    help="Gets NAME.h5 for each capture, or NAME.blocks.csv if it has no poses.",
)
@measure_option("What to measure in the samples.  [default: the survey's, else beacon]")
@click.option(
    "--channel",
    multiple=True,
    metavar="NAME:CENTRE:WIDTH",
    help="For band, such as ism:433.92MHz:200kHz; repeatable.",
)
@click.option("--blocks-csv", type=PATH, metavar="FILE", help="Also write one row a block.")
@click.option("--survey", type=PATH, help="Correct offsets and the like; never gains.")
@click.option("--survey-route", is_flag=True, help="Also take the lines from --survey.")
@click.option("--track", type=PATH, help="Place plain SigMF by time: GPX, KML, a table or a log.")
@clock_offset_option("recording")
@click.option("--subbands", type=click.IntRange(0), default=0, help="Keep this many sub-bands.")
@click.option("--response", is_flag=True, help="Keep the channel's response and delay profile.")
@click.option("--block-samples", type=click.IntRange(1000), help="Cut into shorter blocks.")
@click.option(
    "--reference",
    type=PATH,
    metavar="CAPTURE",
    multiple=True,
    help="Calibrate to dBm by this capture; repeatable.",
)
@click.option("--reference-dbm", type=Number(-200, 30), help="The signal's level in the reference.")
@click.option("--join/--no-join", default=None, help="Join all flights into one set, or none.")
@jobs_option
@scheduler_option
@force_option
def process(**options: Any) -> None:
    """Turn captures into measurement sets.

    CAPTURE is a flight's or walk's folder, a SigMF recording, or a folder of either. After an
    interrupt, the same command resumes. Sorties that complete each other, and walks at one place,
    are also joined into one set. A modem's survey also gives a folder with one set for each cell
    and metric.
    """
    from radiosurvey.api import flights

    if not (options["output"] or options["blocks_csv"]):
        raise InputError("Say where the results go: -o DIR, --blocks-csv FILE, or both.")
    refuse_unused("without -o", response=options["response"] and not options["output"])
    summary = partial(_print_summary, only=None if options["output"] else options["blocks_csv"])
    with notes_on_terminal():
        flights.process(**options, progress=progress_bar, summary=summary)


def _print_summary(results: list["Result"], only: Path | None) -> None:
    """`only` is the table of blocks, if nothing else was kept."""
    if len(results) > 1 or not results[0].error:
        header = "Capture", "Blocks", "Readings", "Below limit", "Lost", "Verdict", "Output"
        print_table(header, (_summary_row(result, only) for result in results))
    for result in results:
        if result.note:
            click.echo(f"{result.name}: {result.note}")


def _summary_row(result: "Result", only: Path | None) -> list[str]:
    import numpy as np

    from radiosurvey.api.flights import inspect
    from radiosurvey.processing.sets.flags import Flag

    if result.error or (flight := result.measurements) is None:
        return [result.name, "", "", "", "", "empty" if result.empty else "fail", ""]
    masks = (
        np.isfinite(flight.rows["value_db"]),
        *map(flight.flagged, (Flag.BELOW_LIMIT, Flag.LOST)),
    )
    counts = [f"{count:,}" for count in (len(flight.kept), *map(np.count_nonzero, masks))]
    verdict = inspect(flight).of_sortie if result.has_poses else "no poses"
    output = f"{result.output} (done before)" if result.reused else f"{only or result.output}"
    return [result.name, *counts, verdict, output]


@click.command()
@click.argument("path", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as JSON.")
@jobs_option
def inspect(path: Path, as_json: bool, jobs: int | None) -> None:
    """Say whether a capture or a measurement set is good.

    For a folder of flights, it judges all those of the last survey together, as `fly` does.
    """
    from radiosurvey.acquisition.routes.line_numbers import format_lines
    from radiosurvey.api import flights

    verdict = flights.inspect(path, jobs=jobs, progress=progress_bar)
    if as_json:
        click.echo(json.dumps({"verdict": verdict.word, **asdict(verdict)}, indent=2))
        return
    print_findings(verdict.findings)
    click.echo(f"\nVerdict: {verdict.word}")
    if verdict.lines_to_refly:
        click.echo(f"To fly again: --lines {format_lines(verdict.lines_to_refly)}")


@click.command()
@click.argument("path", metavar="SET", type=PATH)
@output_option("Gets response.png. Or one figure, such as fig.pdf.", "DIR|FIGURE")
@figure_options()
@force_option
def response(path: Path, **options: Any) -> None:
    """Draw the delay profiles and frequency responses from `process --response`."""
    from radiosurvey.api import responses

    with notes_on_terminal():
        responses.response(path, **options)
