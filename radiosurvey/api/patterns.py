"""Measures the receiving antenna's pattern."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.outputs.output import Files
from radiosurvey.api.sets import Item, loaded
from radiosurvey.figures.pattern_plots import pattern_figure
from radiosurvey.figures.style import FigureStyle, figure_files
from radiosurvey.processing.link.columns import link_in
from radiosurvey.processing.pattern.fitting import measure_pattern
from radiosurvey.processing.pattern.measured import MeasuredPattern, is_pattern_table, write_table

_log = logging.getLogger(__name__)
_TABLE = "antenna.csv"
_FILES = [Files(r"antenna\.csv", is_pattern_table), *figure_files("pattern", "pattern")]
_MOUNTING = "receive_bearing_deg", "receive_downtilt_deg", "receive_roll_deg"


def pattern(
    measurements: Item,
    output: str | Path | None = None,
    *,
    free_space: bool = False,
    formats: str | Sequence[str] = (),
    colour_range: Sequence[float] | None = None,
    colour_map: str | None = None,
    title: str | None = None,
    force: bool = False,
) -> MeasuredPattern:
    """Find the receiving antenna's pattern on its airframe, as `radiosurvey pattern` does.

    Parameters
    ----------
    measurements : MeasurementSet or path
        The set of a survey with `flight.turns`.
    output : path, optional
        A folder for antenna.csv and pattern.png, or one figure in .png, .pdf or .svg.
    free_space : bool
        The path was free space, so that differences between elevations are the antenna's, and a
        calibration gives dBi. By default each elevation keeps the stated antenna's mean gain.
    formats : str, or list of str
        Of the figure in a folder: "png" (the default), "pdf" or "svg".
    colour_range : pair of float, optional
        The ends of the colour scale.
    colour_map : str, optional
        One of matplotlib's.
    title : str, optional
        Above the figure. "" for none.
    force : bool
        Replace an earlier pattern.

    Returns
    -------
    MeasuredPattern
    """
    style = FigureStyle.of(output, formats, colour_range, colour_map, title)
    target = style.output(output, "pattern", "part of a pattern", _FILES, force, [measurements])
    flight = loaded(measurements)
    found = measure_pattern(flight, free_space)
    notes = [*map(_summary, found.elevation_deg, found.gain_db, found.std_error_db), *found.notes]
    if target:
        figure = pattern_figure(found, style, f"Receiving antenna: {flight.info.source}")
        with target.writing() as folder:
            names = style.save(figure, folder, "pattern", "pattern")
            if not style.file:
                write_table(folder / _TABLE, found)
                names.append(_TABLE)
        notes.append(f"Wrote {', '.join(str(target.folder / name) for name in names)}")
    if target and not style.file:
        link = link_in(flight.info)
        keys = [f'receive_antenna = "{(target.folder / _TABLE).resolve().as_posix()}"']
        keys += [f"{key} = 0" for key in _MOUNTING if getattr(link, key)]
        notes.append(f"To use the table, put under [link]: {' and '.join(keys)}")
    for note in notes:
        _log.info("%s", note)
    return found


def _summary(elevation_deg: float, gain_db: Array, error_db: Array) -> str:
    return (
        f"Elevation {elevation_deg:5.1f}°: gain {gain_db.min():+.1f} to {gain_db.max():+.1f} dB, "
        f"standard error {np.median(error_db):.2f} dB"
    )
