"""Writes the files of `spectrum`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from radiosurvey.acquisition.outputs.output import Files, begins_with
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.figures.map_plots import shortened
from radiosurvey.figures.pictures import drawn_by
from radiosurvey.figures.sheets import Group, Panel, sheet
from radiosurvey.figures.style import FigureStyle, figure_files
from radiosurvey.processing.sets.tables import write_csv

_MAX_PANELS = 12
_is_table = begins_with(r"x_m,y_m,z_m,.*at_\d+_hz,unit\r?\n")
SPECTRUM_FILES = (
    Files(r"spectrum\.csv", _is_table),
    *figure_files("spectrum", "spectrum", drawn_by("spectrum", "{}.csv", _is_table)),
)


def write_spectrum(
    layers: Sequence[Sequence[RadioMap]], folder: Path, style: FigureStyle
) -> list[str]:
    """Write the figure, and beside it a table with a column for each band. Return their names."""
    info = layers[0][0].measurements.info
    frequencies_hz = info.subband_hz or ()

    def rows() -> Iterator[list[Any]]:
        for bands in layers:
            levels = np.column_stack([band.value_db.ravel() for band in bands])
            shown = np.isfinite(levels).any(axis=1)
            xy = bands[0].points[shown]
            columns = [xy.round(3), np.full(len(xy), round(bands[0].height_m, 3))]
            columns += np.round(info.frame.to_wgs84(xy), 8).tolist() if info.frame else []
            for row in np.column_stack([*columns, levels[shown].round(3)]).tolist():
                yield [*row, info.unit]

    place = ["x_m", "y_m", "z_m", *(["latitude_deg", "longitude_deg"] if info.frame else [])]
    names = [f"{name} " for name in info.channels or ()] or [""] * len(frequencies_hz)
    bands = list(zip(names, frequencies_hz, strict=True))
    titles = [f"{name}{hz / 1e6:.3f} MHz" for name, hz in bands]
    pictures = style.save(_figure(layers, titles), folder, "spectrum", "spectrum")
    if style.file:
        return pictures
    header = [*place, *(f"{name}at_{hz:.0f}_hz" for name, hz in bands), "unit"]
    write_csv(folder / "spectrum.csv", header, rows())
    return ["spectrum.csv", *pictures]


def _figure(layers: Sequence[Sequence[RadioMap]], titles: Sequence[str]) -> Figure:
    shown = np.unique(np.linspace(0, len(titles) - 1, _MAX_PANELS).round().astype(int))
    first = layers[0][0]
    groups = [
        Group(
            [Panel(b[n], b[n].value_db, f"{titles[n]} {b[n].height_label}") for n in shown],
            f"Density ({first.measurements.unit})",
            first.scale.colours,
        )
        for b in layers
    ]
    return sheet(groups, shortened(first.measurements.info.title))
