"""The figures of maps: their estimate and uncertainty, or the best server, at each height."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, hsv_to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.best_server import BestServer
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.scale import value_range
from radiosurvey.figures.sheets import Group, Panel, sheet

PANELS = ("estimate", "std", "probability", "server", "margin")
# tab20 without its greys, strong colours first. Dark grey stands for all further cells.
_COLOURS = [colormaps["tab20"](n) for n in (*range(0, 20, 2), *range(1, 20, 2)) if n // 2 != 7]
_OTHERS = (0.25, 0.25, 0.25, 1.0)


def map_figure(
    maps: Sequence[RadioMap], panels: Sequence[str] = (), among: Sequence[RadioMap] = ()
) -> Figure:
    """Draw maps of any heights and channels on one figure.

    `panels` chooses among `PANELS`; a map that has none of them gets its usual ones. Each cell gets
    the colour that it has `among` the best-server maps of all heights.
    """
    channels = [list(layers) for _, layers in groupby(maps, lambda m: m.measurements.info.title)]
    groups = []
    for layers in channels:
        known = _groups(layers, among or layers, with_channel=len(channels) > 1)
        usual = ("server", "estimate", "margin") if "server" in known else PANELS
        chosen = [known[name] for name in panels if name in known]
        groups += chosen or [known[name] for name in usual if name in known]
    info = maps[0].measurements.info
    return sheet(groups, shortened(info.source if len(channels) > 1 else info.title))


def shortened(title: str) -> str:
    """Cut the middle out of a very long title, as that of many joined flights."""
    return title if len(title) < 120 else f"{title[:60]} ... {title[-50:]}"


def _groups(
    maps: Sequence[RadioMap], among: Sequence[RadioMap], with_channel: bool
) -> dict[str, Group]:
    """All that can be drawn of the heights of one channel, by the names of `PANELS`."""
    first, info = maps[0], maps[0].measurements.info
    channel = f"{info.channels[0]}: " if with_channel and info.channels else ""

    def each(title: str, raster_of: Callable[..., Array | None]) -> list[Panel]:
        return [
            Panel(m, raster, f"{channel}{title} {m.height_label}".strip())
            for m in maps
            if (raster := raster_of(m)) is not None and np.isfinite(raster).any()
        ]

    best = [layer for layer in among if isinstance(layer, BestServer)]
    level = each("Best level" if best else "Estimate", lambda m: m.value_db)
    groups = {
        "estimate": Group(level, first.label, first.scale.colours),
        "std": Group(
            each("Uncertainty", lambda m: m.std_db),
            f"Standard deviation ({first.spread_unit})",
            {"cmap": "magma", "vmin": 0, "vmax": first.scale.std_high},
        ),
        "probability": Group(
            each(f"Above {first.threshold_db:g} {info.unit}", lambda m: m.exceedance),
            "Probability",
            {"cmap": "cividis", "vmin": 0, "vmax": 1},
        ),
    }
    if best:
        cells = list(dict.fromkeys(cell for layer in best for cell in layer.cells))
        colours = {"cmap": ListedColormap([*_COLOURS, _OTHERS]), "vmin": -0.5}
        groups["server"] = Group(
            each("Best server", lambda m: _colour_numbers(m, cells)),
            None,
            colours | {"vmax": len(_COLOURS) + 0.5},
            _cell_keys(maps, cells),
        )
        groups["margin"] = Group(
            each("Margin", lambda m: m.margin_db),
            "Over the next cell (dB)",
            {"cmap": "magma", "vmin": 0, "vmax": value_range(m.margin_db for m in best)[1]},
        )
    return {name: group for name, group in groups.items() if group.panels}


def cell_colours(best: Sequence[BestServer]) -> dict[str, Any]:
    """Return a colour for each cell that serves: that of the figures, unless it is their grey."""
    cells = dict.fromkeys(cell for layer in best for cell in layer.cells)
    hues = {c: hsv_to_rgb((n * 0.618 % 1, 0.4, 0.6 + n % 3 / 6)) for n, c in enumerate(cells)}
    return hues | dict(zip(cells, _COLOURS, strict=False))


def _colour_numbers(best: BestServer, cells: list[str]) -> Array:
    numbers = np.minimum([*map(cells.index, best.cells), np.nan], len(_COLOURS))
    raster: Array = numbers[np.nan_to_num(best.server, nan=-1).astype(int)]
    return raster


def _cell_keys(maps: Sequence[RadioMap], cells: list[str]) -> list[Patch]:
    serving = {cell for layer in maps if isinstance(layer, BestServer) for cell in layer.cells}
    named = zip(cells, _COLOURS, strict=False)
    keys = [Patch(color=colour, label=cell[:30]) for cell, colour in named if cell in serving]
    return [*keys, Patch(color=_OTHERS, label="Others")] if len(serving) > len(keys) else keys
