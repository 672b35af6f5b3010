"""Prepares a survey."""

import logging
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from radiosurvey.acquisition.beacon.settings import BeaconMeasure
from radiosurvey.acquisition.core.errors import InputError, OverwriteError, refuse_unused
from radiosurvey.acquisition.core.files import write_bytes, write_text
from radiosurvey.acquisition.outputs.output import Files, Output
from radiosurvey.acquisition.platforms.autopilots import mission_items
from radiosurvey.acquisition.platforms.mavlink.parameters import CONFIGS
from radiosurvey.acquisition.receivers.usrp.settings import MAX_RATE_HZ
from radiosurvey.acquisition.routes.line_numbers import format_lines, parse_lines
from radiosurvey.acquisition.routes.plan import Plan, make_plans
from radiosurvey.acquisition.survey.legs_file import NAME, legs_code
from radiosurvey.acquisition.survey_file import (
    CELLULAR_EXAMPLE,
    EXAMPLE,
    EXAMPLES,
    RADIO_NAMES,
    example_at,
    example_with,
    is_unchanged,
    on_foot,
    read_survey,
    survey_text,
)
from radiosurvey.api.common import chosen, require_number

if TYPE_CHECKING:
    from radiosurvey.processing.sets.measurement_set import MeasurementSet

_log = logging.getLogger(__name__)


def init(
    path: str | Path = ".",
    *,
    measure: str | None = None,
    radio: str | None = None,
    sample_rate: float | None = None,
    cellular: bool = False,
    walk: bool = False,
    force: bool = False,
) -> Path:
    """Write a commented survey.toml, as `radiosurvey init` does.

    Parameters
    ----------
    path : path
        The file, or its folder.
    measure : str, optional
        What the radio is to measure, as in `process`. By default the beacon.
    radio : str, optional
        The receiver: "usrp" (the default), "rtlsdr", "hackrf", "airspy", "airspy-mini",
        "plutosdr", "lime" or "bladerf". The sample rate, blocks and gain then fit it.
    sample_rate : float, optional
        For the beacon and a USRP: 1e6 to 56e6 samples a second, in place of 5e6. The symbols, the
        blocks and the LO offsets then fit it.
    cellular : bool
        Describe a hover grid with a modem, instead of lines with a USRP and the beacon.
    walk : bool
        Describe a survey on foot or by car, with a plain GNSS receiver and nothing planned.
    force : bool
        Replace an earlier example. A survey in which you have changed a value is never replaced.

    Returns
    -------
    Path
        The file written.
    """
    refuse_unused(
        "with --cellular, which has no radio",
        measure=cellular and measure,
        radio=cellular and radio,
    )
    example = example_with(
        chosen("radio", radio, RADIO_NAMES) or "usrp",
        chosen("measure", measure, EXAMPLES) or EXAMPLE.measure.name,
    )
    if sample_rate is not None:
        is_other = cellular or example != EXAMPLE
        refuse_unused("on anything but the beacon with a USRP", sample_rate=is_other)
        require_number("sample_rate", sample_rate, 1e6, MAX_RATE_HZ)
        example = example_at(sample_rate)
    if (path := Path(path)).is_dir() or not path.suffix:
        path /= "survey.toml"
    target = Output.file(path, "an unedited example", _is_example, force=force)
    survey = CELLULAR_EXAMPLE if cellular else example
    with target.writing() as folder:
        write_text(folder / path.name, survey_text(on_foot(survey) if walk else survey))
    return path


def plan(
    survey: str | Path,
    output: str | Path | None = None,
    *,
    lines: str | Iterable[int] | None = None,
    after: "MeasurementSet | str | Path | None" = None,
    minutes: float | None = None,
    threshold: float | None = None,
    formats: Sequence[str] = (),
    title: str | None = None,
    force: bool = False,
) -> list[Plan]:
    """Lay out a survey's flights, as `radiosurvey plan` does.

    Parameters
    ----------
    survey : path
        A survey.toml.
    output : path, optional
        A folder for the mission files and the preview, or the preview alone, such as fig.pdf.
    lines : str, or list of int, optional
        Only these lines, such as "3,7-9".
    after : MeasurementSet or path, optional
        What has been measured: a set, its file, or a folder of `process`. In place of the survey's
        lines, plan the one sortie that most improves its map.
    minutes : float, optional
        The time for that sortie, from arming to landing. By default `flight.battery_minutes`.
    threshold : float, optional
        Improve the contour of this level instead, in the set's unit.
    formats : list of str
        Of the figures in a folder: any of "png", "pdf" and "svg". By default, PNG.
    title : str, optional
        Above the figure. "" gives none.
    force : bool
        Replace an earlier plan, with all its sorties.

    Returns
    -------
    list of Plan
        One for each battery, with its `lines`, `length_m`, `duration_s` and `capture_bytes`.
        With `after` there is one. Its `gain.before` and `gain.after` are the map's expected RMS
        error in dB, or with `threshold` the share of the area on the wrong side of the contour.
    """
    settings, gain = read_survey(Path(survey), with_legs=after is None), None
    refuse_without_after(after, minutes, threshold, lines)
    if after is None:
        numbers = parse_lines(lines) if isinstance(lines, str) else lines
        if not (plans := make_plans(settings, None if numbers is None else set(numbers))):
            raise InputError("lines is empty; leave it out to plan all lines.")
    target = None
    if output is None:
        refuse_unused("without an output", force=force, format=formats, title=title is not None)
    else:
        from radiosurvey.figures.plan_outputs import PLAN_FILES, write_plans
        from radiosurvey.figures.style import FigureStyle

        style = FigureStyle.of(output, formats, title=title)
        target = style.output(output, "plan", "part of a plan", PLAN_FILES, force, [survey, after])
    if after is not None:  # It takes a while, so the output is claimed first.
        from radiosurvey.api.next_flight import choose

        settings, gain = choose(settings, after, minutes, threshold)
        plans = [replace(sortie, gain=gain) for sortie in make_plans(settings)]
    if target is None:
        return plans
    with target.writing() as folder:
        paths = [target.folder / name for name in write_plans(plans, folder, style, gain)]
    missions = [str(path) for path in paths if path.suffix == ".plan"]
    notes = [
        f"{path}: lines {format_lines(line.number for line in sortie.lines)}, "
        f"{len(mission_items(sortie))} items, {sortie.length_m:,.0f} m, "
        f"about {sortie.duration_s / 60:.1f} minutes and {_size(sortie.capture_bytes)}"
        for sortie, path in zip(
            plans, missions or [f"Sortie {n + 1}" for n in range(len(plans))], strict=True
        )
    ]
    if len(plans) > 1:
        stops, hours = sum(p.stops for p in plans), sum(p.duration_s for p in plans) / 3600
        points = f"{stops:,} points, " if stops else ""
        notes.append(
            f"In all: {len(plans)} sorties, {points}{hours:.1f} hours in the air without battery "
            f"changes, {_size(sum(p.capture_bytes for p in plans))}"
        )
    if gain:
        notes.append(f"Sortie {legs_code(settings)}: {plans[0].route.describe()}. {gain}.")
        notes += [
            f"{path}: its legs. `fly` flies them, given the same options. To upload the mission "
            "yourself, set flight.legs_file to this file in the survey that `record` reads."
            for path in paths
            if path.name == NAME
        ]
    notes += [f"{path}: for Mission Planner" for path in paths if path.suffix == ".waypoints"]
    notes += plans[0].route.advice(settings)
    notes += [f"{path}: preview" for path in paths if path.stem.startswith("plan") or style.file]
    for note in filter(None, [*notes, plans[0].spacing_note, *settings.measure.advice()]):
        _log.info("%s", note)
    return plans


def refuse_without_after(
    after: object, minutes: float | None, threshold: float | None, lines: object
) -> None:
    """Refuse the options of a chosen sortie without --after, and --lines with it."""
    if after is None:
        refuse_unused(
            "without --after", minutes=minutes is not None, threshold=threshold is not None
        )
    elif lines is not None:
        raise InputError("--after chooses the legs, so it cannot be used with --lines.")


def firmware(output: str | Path = "firmware_configs") -> None:
    """Copy out the autopilots' parameters, Pi set-up scripts and service units.

    Parameters
    ----------
    output : path
        An empty or new folder.
    """
    if (output := Path(output)).is_dir() and any(output.glob("[!.]*")):
        raise OverwriteError(f"{output} is not empty; choose another folder.")
    paths = [path.relative_to(CONFIGS) for path in CONFIGS.rglob("*") if path.is_file()]
    names = [path.as_posix() for path in paths if not path.parts[0].startswith("__")]
    files = [Files(re.escape(name), lambda _: False) for name in names]
    with Output(output, "part of the firmware", files, force=False).writing() as folder:
        for name in names:
            write_bytes(folder / name, (CONFIGS / name).read_bytes())
            with suppress(OSError):  # A memory card's file system has no modes.
                shutil.copymode(CONFIGS / name, folder / name)


def _is_example(path: Path) -> bool:
    examples = [example_with(radio, name) for radio in RADIO_NAMES for name in EXAMPLES]
    examples.append(CELLULAR_EXAMPLE)
    with suppress(InputError):  # It is of another measure.
        examples.append(example_at(read_survey(path).part(BeaconMeasure).waveform.sample_rate_hz))
    return is_unchanged(path, *examples, *map(on_foot, examples))


def _size(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes > 1e8 else f"{size_bytes / 1e6:.0f} MB"
