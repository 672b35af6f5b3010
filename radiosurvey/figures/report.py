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
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.figures import plots
from radiosurvey.processing.quality.anomalies import beacon_lost
from radiosurvey.processing.quality.verdict import judge
from radiosurvey.processing.sets.flags import LEFT_OUT, Flag
from radiosurvey.processing.sets.measurement_set import Info, MeasurementSet

Figures = list[tuple[str, str]]
_REASONS = {
    Flag.NO_POSE: "No position",
    Flag.OFF_SURVEY: "Take-off, turns, transit and landing",
    Flag.FLOWN_TWICE: "Flown twice, or more than a point needs",
    Flag.OFF_YAW: "Wrong heading",
    Flag.NO_RTK: "No RTK fix",
    Flag.LOST: "Not recorded",
    Flag.CORRUPT: "Damaged samples",
    Flag.CLIPPED: "Clipped",
    Flag.SATURATED: "Receiver saturated from outside the band",
    Flag.GAIN_TEST: "Linearity tests",
    Flag.JAMMED: "Too much interference",
    Flag.BELOW_LIMIT: "Below the detection limit",
    Flag.NO_SERVICE: "No cell, or another technology",
    Flag.NO_VALUE: "No value",
    Flag.FROZEN: "Repeated by a frozen modem",
    Flag.SLOW_REPLY: "Reply too slow to place",
}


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
    info, verdict, lost = measurements.info, judge(measurements), beacon_lost(measurements)
    used = measurements.kept & ~lost
    return _render(
        "report.html",
        info,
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
            }
            for radio_map, picture in zip(maps, pictures, strict=True)
        ],
        used=int(used.sum()),
        left_out=left_out(measurements),
        readings_picture=plots.png(plots.readings_figure(measurements, used)),
        comparison=comparison,
        truth_picture=comparison and plots.png(plots.truth_figure(maps[0], comparison.truth_db)),
        settings=info.survey and survey_text(info.survey),
    )


def cells_html(
    cells: Sequence[CellMaps],
    folders: Sequence[str],
    best: Sequence[BestServer],
    pictures: Sequence[bytes],
    figures: Figures,
) -> str:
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
        best[0].level.measurements.info,
        cells=sorted(rows, key=lambda row: (-row["share"], -row["readings"])),
        layers=[
            {"height_m": layer.level.height_m, "picture": picture}
            for layer, picture in zip(best, pictures, strict=True)
        ],
        figures=figures,
    )


def left_out(measurements: MeasurementSet) -> dict[str, int]:
    """How many rows no map uses, each counted under its first reason."""
    lost = beacon_lost(measurements) & (measurements.kept | measurements.below_limit)
    counts, remaining = {"No beacon": int(lost.sum())}, measurements.flagged(LEFT_OUT) & ~lost
    for flag, reason in _REASONS.items():
        counts[reason] = int((remaining & measurements.flagged(flag)).sum())
        remaining &= ~measurements.flagged(flag)
    return {reason: count for reason, count in counts.items() if count}


def _render(template: str, info: Info, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("radiosurvey.figures"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["data_url"] = _data_url
    device = info.tuning.serial if info.tuning else info.modem.revision if info.modem else ""
    return environment.get_template(template).render(
        version=__version__, info=info, simulated=device == "SIMULATED", **values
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
        "threshold": radio_map.threshold_db,
        "unit": info.unit,
        "colours": colormaps["viridis"](np.arange(256), bytes=True)[:, :3].tolist(),
    }


def _data_url(picture: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(picture).decode()
