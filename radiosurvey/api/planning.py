"""Prepares a survey."""

import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

from radiosurvey.acquisition.core.errors import OverwriteError
from radiosurvey.acquisition.core.files import refuse_overwrite, write_text
from radiosurvey.acquisition.platforms.px4.items import mission_items
from radiosurvey.acquisition.platforms.px4.parameters import CONFIGS
from radiosurvey.acquisition.routes.line_numbers import format_lines, parse_lines
from radiosurvey.acquisition.routes.plan import Plan, make_plans
from radiosurvey.acquisition.survey_file import CELLULAR_EXAMPLE, EXAMPLE, read_survey, survey_text

_log = logging.getLogger(__name__)


def init(path: str | Path = ".", *, cellular: bool = False, force: bool = False) -> Path:
    """Write a commented survey.toml, as `radiosurvey init` does.

    Parameters
    ----------
    path : path
        The file, or its folder.
    cellular : bool
        Describe a hover grid with a modem, instead of lines with a USRP and the beacon.
    force : bool
        Overwrite an existing file.

    Returns
    -------
    Path
        The file written.
    """
    if (path := Path(path)).is_dir() or not path.suffix:
        path /= "survey.toml"
    refuse_overwrite(path, force=force)
    write_text(path, survey_text(CELLULAR_EXAMPLE if cellular else EXAMPLE))
    return path


def plan(
    survey: str | Path,
    output: str | Path | None = None,
    *,
    lines: str | Iterable[int] | None = None,
    force: bool = False,
) -> list[Plan]:
    """Lay out a survey's flights, as `radiosurvey plan` does.

    Parameters
    ----------
    survey : path
        A survey.toml.
    output : path, optional
        A folder for the mission files and the preview.
    lines : str, or list of int, optional
        Only these lines, such as "3,7-9".
    force : bool
        Overwrite existing files.

    Returns
    -------
    list of Plan
        One for each battery, with its `lines`, `length_m`, `duration_s` and `capture_bytes`.
    """
    settings = read_survey(Path(survey))
    numbers = parse_lines(lines) if isinstance(lines, str) else lines
    plans = make_plans(settings, None if numbers is None else set(numbers))
    if output is None:
        return plans
    from radiosurvey.figures.plan_outputs import write_plans

    paths = write_plans(plans, Path(output), force)
    notes = [
        f"{path}: lines {format_lines(line.number for line in sortie.lines)}, "
        f"{len(mission_items(sortie))} items, {sortie.length_m:,.0f} m, "
        f"about {sortie.duration_s / 60:.1f} minutes and {_size(sortie.capture_bytes)}"
        for sortie, path in zip(plans, paths, strict=False)
    ]
    if len(plans) > 1:
        stops, hours = sum(p.stops for p in plans), sum(p.duration_s for p in plans) / 3600
        points = f"{stops:,} points, " if stops else ""
        notes.append(
            f"In all: {len(plans)} sorties, {points}{hours:.1f} hours in the air without battery "
            f"changes, {_size(sum(p.capture_bytes for p in plans))}"
        )
    for note in [*notes, f"{paths[-1]}: preview", *settings.measure.advice()]:
        _log.info("%s", note)
    return plans


def firmware(output: str | Path = "firmware_configs") -> None:
    """Copy out the PX4 parameters, Pi set-up scripts and service units.

    Parameters
    ----------
    output : path
        An empty or new folder.
    """
    if (output := Path(output)).exists() and any(output.iterdir()):
        raise OverwriteError(f"{output} is not empty; choose another folder.")
    shutil.copytree(CONFIGS, output, ignore=shutil.ignore_patterns("__*"), dirs_exist_ok=True)


def _size(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes > 1e8 else f"{size_bytes / 1e6:.0f} MB"
