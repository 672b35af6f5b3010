"""Writes the files of `map`."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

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
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.summary import FORMAT, summary
from radiosurvey.figures.map_plots import map_figure
from radiosurvey.figures.pictures import drawn_by
from radiosurvey.figures.report import Comparison, Figures, Part, Report
from radiosurvey.figures.style import PLAIN, FigureStyle, figure_files
from radiosurvey.figures.volume_outputs import VOLUME_FILES, is_profile_only, write_volume
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.cell_folder import file_stems

MOST_DRAWN = 12  # Cells. Drawing one takes ten times as long as estimating its map.
_LAYER = r"map(--?\d+(\.\d+)?m)?"
_is_table = begins_with(r"x_m,y_m,z_m,\w+,(.*,)?unit\r?\n")
_is_report = begins_with(
    r'(?s)<!DOCTYPE html>.*<link rel="icon" href="data:,">\s+<title>(Radio map|Best server): ', 500
)
_OF_ONE_MAP = (
    Files(r"report\.html", _is_report),
    *figure_files(_LAYER, "map", drawn_by("map", "{}.csv", _is_table)),
    Files(rf"{_LAYER}\.csv", _is_table),
    Files(rf"{_LAYER}\.tif", is_geotiff),
    Files(rf"{_LAYER}\.kmz", is_kmz),
    *VOLUME_FILES,
)
MAP_FILES = (
    *_OF_ONE_MAP,
    Files(r"map\.json", begins_with(rf'\{{\s*"format": "{FORMAT}"')),
    *(f._replace(pattern=f"(cells|channels)/.+/{f.pattern}") for f in _OF_ONE_MAP),
)


def write_maps(
    measurements: MeasurementSet,
    maps: Sequence[RadioMap],
    report: Report,
    folder: Path,
    comparison: Comparison | None = None,
    style: FigureStyle = PLAIN,
) -> list[str]:
    """Write each height's figure, table and GIS files, and the report. Return their names."""
    names = [] if is_profile_only(maps) else _write_files(folder, maps, style)
    of_volume, pictures = write_volume(maps, folder, style)
    names += [*of_volume, _write_summary(folder, summary(maps, measurements, report.options))]
    return [*names, _write_page(folder, report.of_set(measurements, maps, comparison, pictures))]


def write_channel_maps(
    channels: Sequence[tuple[MeasurementSet, Sequence[RadioMap]]],
    report: Report,
    folder: Path,
    style: FigureStyle = PLAIN,
) -> list[str]:
    """Write each channel's maps under channels/, and the report on all. Return the files' names."""
    parts = [
        Part(name, f"channels/{name}", measurements, maps)
        for measurements, maps in channels
        for name in measurements.info.channels or ()
    ]
    names = [name for part in parts for name in _write_part(part, "Channel", report, folder, style)]
    maps = [each for part in parts for each in part.maps]
    names.append(_write_summary(folder, summary(maps, report.source, report.options)))
    return [*names, _write_page(folder, report.of_channels(parts))]


def write_cell_maps(
    cells: Sequence[CellMaps],
    best: Sequence[BestServer],
    report: Report,
    folder: Path,
    progress: Callable[[int, int], None],
    figures: Figures | None = None,
    style: FigureStyle = PLAIN,
    draw_all: bool = False,
) -> list[str]:
    """Write the best-server maps and their report, and then each cell's own maps under cells/.

    It returns the names of the former. Of more than `MOST_DRAWN` mapped cells, each gets only its
    table and GeoTIFF, unless `draw_all`.
    """
    is_drawn, stems = _are_drawn(cells, draw_all), file_stems([c.measurements for c in cells])
    parts = [
        Part(str(c.measurements.info.cell), f"cells/{stem}", c.measurements, c.maps, is_drawn)
        for c, stem in zip(cells, stems, strict=True)
    ]
    names = _write_files(folder, best, style) + write_volume(best, folder, style)[0]
    own = [each for cell in cells for each in cell.maps]
    names.append(_write_summary(folder, summary(best, report.source, report.options, own)))
    names.append(_write_page(folder, report.of_cells(parts, best, figures or [])))
    mapped = [part for part in parts if part.maps]
    for done, part in enumerate(mapped, start=1):
        _write_part(part, "Cell", report, folder, style)
        progress(done, len(mapped))
    return names


def note_on_cells(cells: Sequence[CellMaps], folder: Path, draw_all: bool) -> str:
    """Say what `write_cell_maps` wrote of the single cells, and how to get any more."""
    mapped = sum(bool(cell.maps) for cell in cells)
    rest = "; the rest were heard in too few places" if mapped < len(cells) else ""
    note = f"Mapped {mapped:,} of {len(cells):,} cells into {folder / 'cells'}{rest}."
    if _are_drawn(cells, draw_all):
        return note
    return (
        f"{note}\nThe report shows each of them. For a cell's own figure and page, pass "
        "--cell NAME, or --draw-all for every cell."
    )


def _are_drawn(cells: Sequence[CellMaps], draw_all: bool) -> bool:
    return draw_all or sum(bool(cell.maps) for cell in cells) <= MOST_DRAWN


def _write_part(part: Part, kind: str, report: Report, root: Path, style: FigureStyle) -> list[str]:
    names = _write_files(folder := root / part.folder, part.maps, style if part.is_drawn else None)
    if part.is_drawn:
        pictures = [(folder / name).read_bytes() for name in names if name.endswith(".png")]
        of_volume, sections = write_volume(part.maps, folder, style)
        names += [*of_volume, _write_page(folder, report.of_part(part, kind, pictures, sections))]
    return [f"{part.folder}/{name}" for name in names]


def _write_page(folder: Path, page: str) -> str:
    write_text(folder / "report.html", page)
    return "report.html"


def _write_summary(folder: Path, numbers: dict[str, Any]) -> str:
    write_text(folder / "map.json", json.dumps(numbers, indent=2, allow_nan=False) + "\n")
    return "map.json"


def _stems(maps: Sequence[RadioMap]) -> list[str]:
    """The lowest height is named map; the others also name their height."""
    heights_m = [round(m.height_m, 1 if m.is_from_volume else 0) + 0.0 for m in maps[1:]]
    return ["map", *(f"map-{height_m:g}m" for height_m in heights_m)]


def _write_files(folder: Path, maps: Sequence[RadioMap], style: FigureStyle | None) -> list[str]:
    """Write each height's numbers, and with a style its pictures."""
    names = []
    for radio_map, stem in zip(maps, _stems(maps), strict=True):
        if style:
            names += style.save(map_figure([radio_map], style.panels, maps), folder, stem, "map")
        write_map_csv(folder / f"{stem}.csv", radio_map)
        names.append(f"{stem}.csv")
        if frame := radio_map.measurements.info.frame:
            write_geotiff(folder / f"{stem}.tif", radio_map, frame)
            names.append(f"{stem}.tif")
        if frame and style:
            write_kmz(folder / f"{stem}.kmz", radio_map, frame)
            names.append(f"{stem}.kmz")
    return names
