"""Writes the files of `spectrum`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from radiosurvey.acquisition.core.files import write_bytes
from radiosurvey.acquisition.outputs.output import Files, begins_with
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.figures import plots
from radiosurvey.figures.pictures import drawn_by, png
from radiosurvey.processing.sets.tables import write_csv

_MAX_PANELS = 12
_is_table = begins_with(r"x_m,y_m,z_m,.*at_\d+_hz,unit\r?\n")
SPECTRUM_FILES = (
    Files(r"spectrum\.csv", _is_table),
    Files(r"spectrum\.png", drawn_by("spectrum", "{}.csv", _is_table)),
)


def write_spectrum(layers: Sequence[Sequence[RadioMap]], folder: Path) -> None:
    """Write spectrum.png, and spectrum.csv with a row for each pixel and a column for each band."""
    table, picture = folder / "spectrum.csv", folder / "spectrum.png"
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
    write_csv(table, [*place, *(f"{name}at_{hz:.0f}_hz" for name, hz in bands), "unit"], rows())
    titles = [f"{name.rstrip()}\n{hz / 1e6:.3f} MHz".strip() for name, hz in bands]
    write_bytes(picture, png(_figure(layers, titles), "spectrum"))


def _figure(layers: Sequence[Sequence[RadioMap]], titles: Sequence[str]) -> Figure:
    shown = np.unique(np.linspace(0, len(titles) - 1, _MAX_PANELS).round().astype(int))
    rows, columns = -(-len(shown) // 4), min(len(shown), 4)
    figure = Figure(figsize=(3.4 * columns + 1, 3.3 * rows * len(layers)), layout="constrained")
    for part, bands in zip(figure.subfigures(len(layers), squeeze=False).flat, layers, strict=True):
        levels = np.array([band.value_db for band in bands])
        scale = {"vmin": np.nanmin(levels), "vmax": np.nanmax(levels), "extent": bands[0].extent_m}
        for number, band in enumerate(shown, start=1):
            axes = part.add_subplot(rows, columns, number)
            image = axes.imshow(levels[band], origin="lower", **scale)
            axes.set(title=titles[band], xlabel="x (m)", ylabel="y (m)")
        part.colorbar(image, ax=part.axes, label=bands[0].measurements.unit)
        part.suptitle(plots.map_title(bands[0]), parse_math=False)
    return figure
