"""The layers of radio maps, as the report's interactive map offers them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.best_server import BestServer
from radiosurvey.estimation.maps.heights import THIN_M
from radiosurvey.estimation.maps.holes import hole_label
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.scale import value_range
from radiosurvey.estimation.maps.trust import same_height
from radiosurvey.figures.map_plots import cell_colours
from radiosurvey.figures.web_map import Layer, View

ALL_CELLS = "All (best server)"


def height_views(maps: Sequence[RadioMap]) -> list[View]:
    """Make a view of each height of one set."""
    return [_view(each, {"Height": height_name(each)}) for each in maps]


def channel_views(channels: Mapping[str, Sequence[RadioMap]]) -> list[View]:
    """Make a view of each channel at each height."""
    heights = max(channels.values(), key=len)
    return [
        _view(own, {"Channel": name, "Height": height_name(_layer_of(own, maps, heights) or own)})
        for name, maps in channels.items()
        for own in maps
    ]


def cell_views(best: Sequence[BestServer], cells: Mapping[str, Sequence[RadioMap]]) -> list[View]:
    """Make a view of the best server, and of each cell, at each height.

    A cell's view has the whole survey's route, and also tells the best server.
    """
    colours, views, servers = cell_colours(best), [], {}
    margins_db = 0.0, value_range(layer.margin_db for layer in best)[1]
    for layer in best:
        classes = [(cell, colours[cell]) for cell in layer.cells]
        server = servers[id(layer)] = _layer(layer, "Best server", layer.server, classes=classes)
        view = _view(layer, {"Cell": ALL_CELLS, "Height": height_name(layer)})
        layers = [server, *view.layers]
        if np.isfinite(layer.margin_db).any():
            style = {"unit": "dB", "limits": margins_db, "colour_map": "magma", "decimals": 1}
            layers.append(_layer(layer, "Margin over the next cell", layer.margin_db, **style))
        views.append(replace(view, layers=layers))
    for name, maps in cells.items():
        for own in maps:
            whole = _layer_of(own, maps, best)
            view = _view(own, {"Cell": name, "Height": height_name(whole or own)}, whole)
            views.append(
                replace(view, layers=[*view.layers, servers[id(whole)]]) if whole else view
            )
    return views


def height_name(radio_map: RadioMap) -> str:
    """Name a map's height for a chooser or a table."""
    if not radio_map.is_level:
        return radio_map.height_label.removeprefix("at ")
    return f"{radio_map.height_m:.1f} m" if np.isfinite(radio_map.height_m) else "Unknown"


def _layer_of(
    own: RadioMap, siblings: Sequence[RadioMap], heights: Sequence[RadioMap]
) -> RadioMap | None:
    """The one of `heights` that holds a map, and none of its cell's or channel's other maps."""
    alone = (h for h in heights if sum(same_height(each, h) for each in siblings) == 1)
    return next((height for height in alone if same_height(own, height)), None)


def _view(radio_map: RadioMap, choices: dict[str, str], whole: RadioMap | None = None) -> View:
    info, scale = radio_map.measurements.info, radio_map.scale
    colours = (scale.low, scale.high), scale.colour_map
    name = f"Estimated {info.column.label}" if info.column else "Estimate"
    estimate = _layer(radio_map, name, radio_map.value_db, info.unit, *colours)
    layers = [estimate]
    if radio_map.std_db is not None and (chance := radio_map.exceedance) is not None:
        std = radio_map.std_db, radio_map.spread_unit, (0, scale.std_high), "magma"
        layers.append(_layer(radio_map, "Standard deviation", *std))
        name = f"Probability above {radio_map.threshold_db:g} {info.unit}"
        layers.append(_layer(radio_map, name, 100 * chance, "%", (0, 100), "cividis", decimals=0))
    if not isinstance(radio_map, BestServer) and np.isfinite(means := _readings(radio_map)).any():
        layers.append(replace(estimate, name="Mean of the readings", values=means))
    holes = None
    if radio_map.too_weak.any():
        label, mask = hole_label(radio_map.measurements), radio_map.to_the_edge(radio_map.too_weak)
        holes = Layer.of_holes(label, mask, radio_map.extent_m)
    return View(layers, choices, (whole or radio_map).overlays, holes, radio_map.clip_xy)


def _layer(radio_map: RadioMap, name: str, raster: Array, *style: Any, **more: Any) -> Layer:
    return Layer(name, radio_map.to_the_edge(raster), radio_map.extent_m, *style, **more)


def _readings(radio_map: RadioMap) -> Array:
    """The mean of the readings in each pixel, so that a page does not grow with their number."""
    readings, (left, right, near, far) = radio_map.measurements, radio_map.extent_m
    if radio_map.is_from_volume:
        readings = readings.select(np.abs(readings.rows["z_m"] - radio_map.height_m) <= THIN_M)
    x_m, y_m = readings.xy.T
    counts, sums = (
        np.histogram2d(
            y_m, x_m, radio_map.value_db.shape, [(near, far), (left, right)], weights=weights
        )[0]
        for weights in (None, readings.value_db)
    )
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
