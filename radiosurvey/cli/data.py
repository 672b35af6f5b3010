"""Commands that make, judge and convert measurement sets."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.cli.common import (
    PATH,
    Number,
    force_option,
    jobs_option,
    output_option,
    scheduler_option,
)
from radiosurvey.cli.terminal import print_findings, print_table, progress_bar

if TYPE_CHECKING:
    from radiosurvey.processing.batch.processing import Result


@click.command()
@click.argument("captures", metavar="CAPTURE...", nargs=-1, required=True, type=PATH)
@output_option("Gets NAME.h5 for each capture, or NAME.blocks.csv if it has no poses.")
@click.option("--blocks-csv", type=PATH, metavar="FILE", help="Also write one row a block.")
@click.option("--survey", type=PATH, help="Use these settings instead of the capture's own.")
@click.option("--subbands", type=click.IntRange(0), default=0, help="Keep this many sub-bands.")
@click.option("--block-samples", type=click.IntRange(1000), help="Cut plain SigMF into blocks.")
@click.option("--reference", type=PATH, metavar="CAPTURE", help="Calibrate to dBm by this capture.")
@click.option("--reference-dbm", type=Number(-200, 30), help="The beacon's level in the reference.")
@click.option("--join/--no-join", default=None, help="Join all flights into one set, or none.")
@jobs_option
@scheduler_option
@force_option
def process(
    captures: tuple[Path, ...],
    output: Path,
    blocks_csv: Path | None,
    survey: Path | None,
    subbands: int,
    block_samples: int | None,
    reference: Path | None,
    reference_dbm: float | None,
    join: bool | None,
    jobs: int | None,
    scheduler: str | None,
    force: bool,
) -> None:
    """Turn captures into measurement sets.

    CAPTURE is a flight folder, a .sigmf-meta file, or a folder of either. After an interrupt, the
    same command resumes. Sorties that complete each other are also joined into one set. A
    modem's survey also gives a folder with one set for each cell and metric.
    """
    from radiosurvey.acquisition.survey_file import read_survey
    from radiosurvey.processing.batch import processing as batch
    from radiosurvey.processing.batch.cell_folder import write_cells
    from radiosurvey.processing.batch.sorties import reasons_not_joined, sortie_groups, write_joined
    from radiosurvey.processing.batch.workers import executor
    from radiosurvey.processing.measures.beacon.calibration import calibrate
    from radiosurvey.processing.sets.measurement_set import load

    if (reference is None) != (reference_dbm is None):
        raise InputError("--reference and --reference-dbm are needed together.")
    settings = read_survey(survey) if survey else None
    calibration = None
    if reference and reference_dbm is not None:
        calibration = calibrate(reference, reference_dbm, settings)
    options = batch.Options(settings, subbands, block_samples or 0, calibration, blocks_csv, force)
    with executor(jobs, scheduler) as pool, progress_bar("Blocks") as update:
        results = batch.process(captures, output, options, pool, update)

    sets = [r.output for r in results if r.output and r.output.suffix == ".h5"]
    if len(results) > 1 or not results[0].error:
        _print_summary(results)
    groups = sortie_groups(sets) if join is None else [sets] if join and len(sets) > 1 else []
    wholes = list(sets)
    for group in groups:
        wholes = [*(path for path in wholes if path not in group), write_joined(group, force)]
        click.echo(f"Joined {len(group)} sorties into {wholes[-1]}")
    for path in wholes:
        if (flight := load(path)).info.modem:
            folder = path.with_name(f"{path.stem}-cells")
            count = len(write_cells(flight, folder, force))
            click.echo(f"{folder}: {count} sets, one for each cell and metric")
    if join is None:
        for reason in reasons_not_joined(sets):
            click.echo(reason)
    if errors := [r.error for r in results if r.error and not (r.empty and len(results) > 1)]:
        raise InputError("\nError: ".join(errors))


def _print_summary(results: list["Result"]) -> None:
    from radiosurvey.acquisition.beacon.settings import Waveform
    from radiosurvey.processing.quality.verdict import judge
    from radiosurvey.processing.sets.measurement_set import load

    rows = []
    for result in results:
        counts = [f"{count:,}" for count in result.counts.values()] or [""] * 4
        is_set = result.output and result.output.suffix == ".h5"
        verdict = judge(load(result.output)).of_sortie if result.output and is_set else "no poses"
        outcome = f"{result.output}{' (done before)' * result.reused}"
        rows.append(
            [
                result.name,
                *counts,
                *(
                    ("empty" if result.empty else "fail", "")
                    if result.error
                    else (verdict, outcome)
                ),
            ]
        )
    print_table(["Capture", "Blocks", "Readings", "Below limit", "Lost", "Verdict", "Output"], rows)
    for result in results:
        source = result.source
        if source and result.counts.get("readings") == 0 and source.waveform != Waveform():
            click.echo(
                f"{result.name}: no beacon at {source.waveform.sample_rate_hz / 1e6:g} MS/s and "
                f"{source.waveform.frequency_hz / 1e6:g} MHz. Limits hold for such a beacon only."
            )


@click.command()
@click.argument("path", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as JSON.")
@jobs_option
def inspect(path: Path, as_json: bool, jobs: int | None) -> None:
    """Say whether a capture or a measurement set is good.

    For a folder of flights, it judges all those of the last survey together, as `fly` does.
    """
    from radiosurvey.acquisition.routes.line_numbers import format_lines
    from radiosurvey.processing.batch.campaign import measured_so_far
    from radiosurvey.processing.batch.processing import measure_one
    from radiosurvey.processing.batch.workers import executor
    from radiosurvey.processing.quality.verdict import judge
    from radiosurvey.processing.sets.measurement_set import load

    if path.is_dir() or path.suffix.startswith(".sigmf"):
        with executor(jobs) as pool, progress_bar("Blocks") as update:
            campaign = measured_so_far(path, None, pool, update)
            verdict = judge(campaign or measure_one(path, pool, update))
    else:
        verdict = judge(load(path))
    if as_json:
        click.echo(json.dumps({"verdict": verdict.word, **asdict(verdict)}, indent=2))
        return
    print_findings(verdict.findings)
    click.echo(f"\nVerdict: {verdict.word}")
    if verdict.lines_to_refly:
        click.echo(f"To fly again: --lines {format_lines(verdict.lines_to_refly)}")
