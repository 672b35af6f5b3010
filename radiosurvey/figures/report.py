"""The self-contained HTML reports."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import colormaps

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.routes.line_numbers import format_lines
from radiosurvey.acquisition.survey_file import survey_text
from radiosurvey.estimation.maps.best_server import BestServer, CellMaps
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.holes import hole_label
from radiosurvey.estimation.maps.notes import notes_on
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.figures import plots
from radiosurvey.figures.pictures import png
from radiosurvey.processing.kinds import judge, origin_of
from radiosurvey.processing.quality.left_out import left_out
from radiosurvey.processing.sets.measurement_set import MeasurementSet

Figures = list[tuple[str, str]]


@dataclass(frozen=True)
class Comparison:
    """A simulated survey held against the simulator's truth."""

    truth_db: Array  # On the first map's raster
    figures: Figures


def report_html(
    measurements: MeasurementSet,
    maps: Sequence[RadioMap],
    pictures: Sequence[bytes],
    options: MapOptions,
    comparison: Comparison | None,
) -> str:
    """Render the report on a set and its maps. `pictures` holds a PNG for each map."""
    info, verdict, used = measurements.info, judge(measurements), measurements.kept
    unheard = origin_of(measurements).unheard(measurements)
    return _render(
        "report.html",
        measurements,
        options=options,
        verdict=verdict,
        refly=format_lines(verdict.lines_to_refly),
        layers=[
            {
                "map": radio_map,
                "picture": picture,
                "range_db": (np.nanmin(radio_map.value_db), np.nanmax(radio_map.value_db)),
                "median_std_db": None
                if radio_map.std_db is None
                else np.nanmedian(radio_map.std_db),
                "rasters": _rasters(radio_map),
                "notes": notes_on(radio_map),
            }
            for radio_map, picture in zip(maps, pictures, strict=True)
        ],
        used=int(used.sum()),
        limits=int(unheard.sum()),
        left_out=left_out(measurements, unheard),
        readings_picture=png(plots.readings_figure(measurements, used)),
        comparison=comparison,
        truth_picture=comparison and png(plots.truth_figure(maps[0], comparison.truth_db)),
        settings=info.survey and survey_text(info.survey),
    )


def cells_html(
    cells: Sequence[CellMaps],
    folders: Sequence[str],
    best: Sequence[BestServer],
    pictures: Sequence[bytes],
    figures: Figures,
) -> str:
    """Render the report on several cells. `pictures` holds a PNG for each best-server map."""
    rows: list[dict[str, Any]] = [
        {
            "name": cell.measurements.info.cell,
            "folder": folder if cell.maps else "",
            "readings": int(cell.measurements.kept.sum()),
            "median_db": float(np.median(cell.measurements.value_db)),
            "share": best[0].share(cell.measurements.info.cell),
            "held_out": cell.maps[0].held_out if cell.maps else None,
        }
        for cell, folder in zip(cells, folders, strict=True)
    ]
    return _render(
        "cells.html",
        best[0].measurements,
        cells=sorted(rows, key=lambda row: (-row["share"], -row["readings"])),
        layers=[
            {"height_m": layer.height_m, "picture": picture, "notes": notes_on(layer)}
            for layer, picture in zip(best, pictures, strict=True)
        ],
        figures=figures,
    )


def _render(template: str, measurements: MeasurementSet, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("radiosurvey.figures"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["data_url"] = _data_url
    info = measurements.info
    receiver = origin_of(measurements).receiver(info)
    return environment.get_template(template).render(
        version=__version__,
        info=info,
        receiver=receiver,
        simulated="SIMULATED" in receiver,
        **values,
    )


def _rasters(radio_map: RadioMap) -> dict[str, Any]:
    """What the page's script draws and reads out. Lists run row by row; blank is null."""

    def listed(raster: Array | None) -> list[float | None] | None:
        values = None if raster is None else raster.round(2).ravel().tolist()
        return values and [None if math.isnan(value) else value for value in values]

    info = radio_map.measurements.info
    return {
        "x": radio_map.x_m.round(3).tolist(),
        "y": radio_map.y_m.round(3).tolist(),
        "value": listed(radio_map.value_db),
        "std": listed(radio_map.std_db),
        "chance": listed(radio_map.exceedance),
        "weak": np.flatnonzero(radio_map.too_weak).tolist(),
        "hole": hole_label(radio_map.measurements),
        "threshold": radio_map.threshold_db,
        "unit": info.unit,
        "colours": colormaps["viridis"](np.arange(256), bytes=True)[:, :3].tolist(),
    }


def _data_url(picture: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(picture).decode()
