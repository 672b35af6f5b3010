"""Writes the files of `map`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from radiosurvey.acquisition.core.files import write_text
from radiosurvey.acquisition.outputs.output import Files, begins_with
from radiosurvey.estimation.maps.best_server import BestServer, CellMaps
from radiosurvey.estimation.maps.export import (
    is_geotiff,
    is_kmz,
    write_geotiff,
    write_kmz,
    write_map_csv,
)
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.figures.map_plots import map_figure
from radiosurvey.figures.pictures import drawn_by, png
from radiosurvey.figures.report import Comparison, Figures, cells_html, report_html
from radiosurvey.figures.style import PLAIN, FigureStyle, figure_files
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.cell_folder import file_stems

_LAYER = r"map(--?\d+m)?"
_is_table = begins_with(r"x_m,y_m,z_m,value_db,(.*,)?unit\r?\n")
_is_report = begins_with(
    r'(?s)<!DOCTYPE html>.*<link rel="icon" href="data:,">\s+<title>(Radio map|Best server): ', 500
)
_OF_ONE_MAP = (
    Files(r"report\.html", _is_report),
    *figure_files(_LAYER, "map", drawn_by("map", "{}.csv", _is_table)),
    Files(rf"{_LAYER}\.csv", _is_table),
    Files(rf"{_LAYER}\.tif", is_geotiff),
    Files(rf"{_LAYER}\.kmz", is_kmz),
)
MAP_FILES = (
    *_OF_ONE_MAP,
    *(f._replace(pattern=f"(cells|channels)/.+/{f.pattern}") for f in _OF_ONE_MAP),
)


def write_maps(
    measurements: MeasurementSet,
    maps: Sequence[RadioMap],
    options: MapOptions,
    folder: Path,
    comparison: Comparison | None = None,
    style: FigureStyle = PLAIN,
) -> list[str]:
    """Write each height's figure, table and GIS files, and the report. Return their names."""
    pictures = [png(map_figure([radio_map]), "map") for radio_map in maps]
    page = report_html(measurements, maps, pictures, options, comparison)
    return _write_files(folder, maps, style, page)


def write_cell_maps(
    cells: Sequence[CellMaps],
    best: Sequence[BestServer],
    options: MapOptions,
    folder: Path,
    progress: Callable[[int, int], None],
    figures: Figures | None = None,
    style: FigureStyle = PLAIN,
) -> list[str]:
    """Write the best-server maps and their report, and each cell's own maps under cells/.

    It returns the names of the former.
    """
    names = [f"cells/{stem}" for stem in file_stems([cell.measurements for cell in cells])]
    mapped = [(cell, folder / name) for cell, name in zip(cells, names, strict=True) if cell.maps]
    for done, (cell, own) in enumerate(mapped, start=1):
        write_maps(cell.measurements, cell.maps, options, own, style=style)
        progress(done, len(mapped))
    pictures = [png(map_figure([layer], among=best), "map") for layer in best]
    page = cells_html(cells, names, best, pictures, figures or [])
    return _write_files(folder, best, style, page)


def _stems(maps: Sequence[RadioMap]) -> list[str]:
    """The lowest height is named map; the others also name their height."""
    return ["map", *(f"map-{radio_map.height_m:.0f}m" for radio_map in maps[1:])]


def _write_files(
    folder: Path, maps: Sequence[RadioMap], style: FigureStyle, page: str
) -> list[str]:
    names = []
    for radio_map, stem in zip(maps, _stems(maps), strict=True):
        names += style.save(map_figure([radio_map], style.panels, maps), folder, stem, "map")
        write_map_csv(folder / f"{stem}.csv", radio_map)
        names.append(f"{stem}.csv")
        if frame := radio_map.measurements.info.frame:
            write_geotiff(folder / f"{stem}.tif", radio_map, frame)
            write_kmz(folder / f"{stem}.kmz", radio_map, frame)
            names += [f"{stem}.tif", f"{stem}.kmz"]
    write_text(folder / "report.html", page)
    return [*names, "report.html"]
