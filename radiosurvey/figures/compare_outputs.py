"""Writes the files of `compare`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.files import write_text
from radiosurvey.acquisition.outputs.output import Files, begins_with
from radiosurvey.estimation.comparison.difference import Comparison, Difference
from radiosurvey.estimation.comparison.finding import percent
from radiosurvey.estimation.comparison.matching import name_of
from radiosurvey.estimation.maps.export import is_geotiff, write_bands, write_map_csv
from radiosurvey.estimation.maps.holes import hole_label
from radiosurvey.figures.backdrop import Backdrop
from radiosurvey.figures.compare_plots import MINUS, difference_figure
from radiosurvey.figures.pages import render
from radiosurvey.figures.style import FigureStyle, figure_files
from radiosurvey.figures.web_map import Layer, View, interactive_map

_LAYER = r"difference(-[\w+-]+)?"
COMPARE_FILES = (
    Files(
        r"report\.html",
        begins_with(
            r'(?s)<!DOCTYPE html>.*<link rel="icon" href="data:,">\s+<title>Comparison: ', 500
        ),
    ),
    Files(r"compare\.json", begins_with(r'\{\s*"format": "radiosurvey-comparison"')),
    *figure_files(_LAYER, "compare"),
    Files(rf"{_LAYER}\.csv", begins_with(r"x_m,y_m,z_m,difference_db,.*,unit\r?\n")),
    Files(rf"{_LAYER}\.tif", is_geotiff),
)
_CLASSES = (("B weaker", "#2166ac"), ("No change found", "#e8e8e8"), ("B stronger", "#b2182b"))
_HEARD = (("Heard only in A", "#053061"), ("Heard only in B", "#67001f"))


def write_comparison(
    comparison: Comparison, folder: Path, style: FigureStyle, backdrop: Backdrop | None
) -> list[str]:
    """Write each layer's figure, table and GeoTIFF, compare.json and the report, or one figure."""
    layers, names = comparison.layers, []
    if style.file:
        return style.save(difference_figure(layers), folder, "difference", "compare")
    for layer, stem in zip(layers, _stems(layers), strict=True):
        names += style.save(difference_figure([layer]), folder, stem, "compare")
        write_map_csv(folder / f"{stem}.csv", layer)
        names.append(f"{stem}.csv")
        if frame := layer.measurements.info.frame:
            write_bands(folder / f"{stem}.tif", layer, frame, layer.bands())
            names.append(f"{stem}.tif")
    numbers = comparison.to_dict()
    write_text(folder / "compare.json", json.dumps(numbers, indent=2, allow_nan=False) + "\n")
    page = render(
        "compare.html",
        numbers=numbers,
        heading=style.title,
        layers=list(zip(layers, numbers["layers"], strict=True)),
        map=interactive_map([*map(_view, layers)], layers[0].measurements.info.frame, backdrop),
        percent=percent,
    )
    write_text(folder / "report.html", page)
    return [*names, "compare.json", "report.html"]


def _stems(layers: Sequence[Difference]) -> list[str]:
    """Each of several cells or channels is named, and each height but its lowest."""
    names = [name_of(layer.a.measurements) for layer in layers]
    stems: dict[str, str] = {}
    for number, (layer, name) in enumerate(zip(layers, names, strict=True)):
        stem = "difference"
        if len(set(names)) > 1:
            stem += "-" + re.sub(r"[^\w-]+", "_", name)[:50]
        if name in names[:number]:
            stem += f"-{layer.height_m:.0f}m"
        if stem.lower() in stems:
            stem += f"+{number + 1}"
        stems[stem.lower()] = stem
    return list(stems.values())


def _view(layer: Difference) -> View:
    unit, extent_m, scale, own = layer.spread_unit, layer.extent_m, layer.scale, layer.a.scale
    limits, edge = (scale.low, scale.high), layer.to_the_edge
    differences = {
        f"B {MINUS} A": layer.value_db,
        f"B {MINUS} A, less the offset": layer.value_db - layer.offset.value,
        "Local average, less the offset": layer.change_db,
    }
    marks = {
        "Change, less the offset": layer.changed,
        "Change, with the offset": layer.changed_with_offset,
    }
    classes = (*_CLASSES, *_HEARD) if layer.too_weak.any() else _CLASSES
    rasters = [
        Layer(n, edge(r), extent_m, unit, limits, scale.colour_map) for n, r in differences.items()
    ]
    for name, raster in marks.items():
        numbers = np.where(np.isnan(layer.heard_by_one), raster + 1, 3.5 + layer.heard_by_one / 2)
        rasters.append(Layer(name, edge(numbers), extent_m, classes=classes))
    assert layer.std_db is not None
    rasters.append(
        Layer("Joint uncertainty", edge(layer.std_db), extent_m, unit, (0, scale.std_high), "magma")
    )
    for letter, part in ("A", layer.a), ("B", layer.b):
        rasters.append(
            Layer(
                letter, edge(part.value_db), extent_m, part.measurements.unit, (own.low, own.high)
            )
        )
    holes = layer.too_weak & np.isnan(layer.heard_by_one)
    choices = {
        "Cell" if layer.measurements.info.cell else "Channel": name_of(layer.a.measurements),
        "Height": f"{layer.height_m:.0f} m",
    }
    return View(
        rasters,
        choices,
        layer.overlays,
        Layer.of_holes(hole_label(layer.a.measurements), holes, extent_m) if holes.any() else None,
        layer.clip_xy,
    )
