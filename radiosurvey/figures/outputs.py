"""Writes the files of `map`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from radiosurvey.acquisition.core.files import refuse_overwrite, write_bytes, write_text
from radiosurvey.estimation.maps.best_server import BestServer, CellMaps
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.figures import plots
from radiosurvey.figures.cell_plots import best_server_figure
from radiosurvey.figures.pictures import png
from radiosurvey.figures.report import Comparison, Figures, cells_html, report_html
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.cell_folder import file_stems


def write_maps(
    measurements: MeasurementSet,
    maps: Sequence[RadioMap],
    options: MapOptions,
    folder: Path,
    force: bool,
    comparison: Comparison | None = None,
) -> list[Path]:
    """Write each height's picture, table and GIS files, and the report. Return their paths."""

    paths = _map_paths(maps, folder)
    refuse_overwrite(*paths, force=force)
    pictures = [png(plots.map_figure(radio_map)) for radio_map in maps]
    for radio_map, stem, picture in zip(maps, _stems(maps), pictures, strict=True):
        _write_layer(folder, stem, radio_map, picture)
    write_text(paths[-1], report_html(measurements, maps, pictures, options, comparison))
    return paths


def write_cell_maps(
    cells: Sequence[CellMaps],
    best: Sequence[BestServer],
    options: MapOptions,
    folder: Path,
    force: bool,
    progress: Callable[[int, int], None],
    figures: Figures | None = None,
) -> list[Path]:
    """Write the best-server maps and their report, and each cell's own maps under cells/."""

    names = [f"cells/{stem}" for stem in file_stems([cell.measurements for cell in cells])]
    mapped = [(cell, folder / name) for cell, name in zip(cells, names, strict=True) if cell.maps]
    paths = _map_paths(best, folder)
    of_cells = (path for cell, own in mapped for path in _map_paths(cell.maps, own))
    refuse_overwrite(*paths, *of_cells, force=force)
    for done, (cell, own) in enumerate(mapped, start=1):
        write_maps(cell.measurements, cell.maps, options, own, force)
        progress(done, len(mapped))
    pictures = [png(best_server_figure(layer)) for layer in best]
    for layer, stem, picture in zip(best, _stems(best), pictures, strict=True):
        _write_layer(folder, stem, layer, picture)
    write_text(paths[-1], cells_html(cells, names, best, pictures, figures or []))
    return paths


def _stems(maps: Sequence[RadioMap]) -> list[str]:
    """The lowest height is named map; the others also name their height."""
    return ["map", *(f"map-{radio_map.height_m:.0f}m" for radio_map in maps[1:])]


def _map_paths(maps: Sequence[RadioMap], folder: Path) -> list[Path]:
    suffixes = [".png", ".csv", *((".tif", ".kmz") if maps[0].measurements.info.frame else ())]
    paths = [folder / (stem + suffix) for stem in _stems(maps) for suffix in suffixes]
    return [*paths, folder / "report.html"]


def _write_layer(folder: Path, stem: str, radio_map: "RadioMap", picture: bytes) -> None:
    from radiosurvey.estimation.maps.export import write_geotiff, write_kmz, write_map_csv

    write_bytes(folder / f"{stem}.png", picture)
    write_map_csv(folder / f"{stem}.csv", radio_map)
    if frame := radio_map.measurements.info.frame:
        write_kmz(folder / f"{stem}.kmz", radio_map, frame)
        write_geotiff(folder / f"{stem}.tif", radio_map, frame)
