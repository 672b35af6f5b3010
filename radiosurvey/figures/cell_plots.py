"""The best-server picture."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from radiosurvey.estimation.maps.best_server import BestServer
from radiosurvey.figures.plots import draw_holes, draw_raster, label_axes, map_title, panels

# tab20 without its greys, strong colours first. Dark grey stands for all further cells.
_COLOURS = [colormaps["tab20"](n) for n in (*range(0, 20, 2), *range(1, 20, 2)) if n // 2 != 7]
_OTHERS = (0.25, 0.25, 0.25, 1.0)


def best_server_figure(best: BestServer) -> Figure:
    """Draw the best cell at each point, its level, and its margin over the next."""
    level, info = best, best.measurements.info
    has_margin = bool(np.isfinite(best.margin_db).any())
    figure, (left, middle, *right) = panels(level, 2 + has_margin)
    left.imshow(
        np.minimum(best.server, len(_COLOURS)),
        origin="lower",
        extent=level.extent_m,
        cmap=ListedColormap([*_COLOURS, _OTHERS]),
        vmin=-0.5,
        vmax=len(_COLOURS) + 0.5,
        interpolation="nearest",
    )
    left.set_title("Best server")
    label_axes(left, info.frame)
    draw_raster(middle, level, level.value_db, "Its level", info.unit)
    if has_margin:
        style = {"cmap": "magma", "vmin": 0}
        draw_raster(right[0], level, best.margin_db, "Margin over the next cell", "dB", **style)
    names = [*best.cells[: len(_COLOURS)], *["Others"] * (len(best.cells) > len(_COLOURS))]
    patches = [Patch(color=colour) for colour in (*_COLOURS, _OTHERS)[: len(names)]]
    labels = [" " + name[:30].replace("$", r"\$") for name in names]  # "_x" would be hidden.
    holes = draw_holes(best, [left, middle, *right])
    labels += [f" {hole.get_label()}" for hole in holes]
    figure.legend(patches + holes, labels, loc="outside lower center", ncols=5, frameon=False)
    figure.suptitle(map_title(level), parse_math=False)
    return figure
