"""Lays out panels of maps on one figure, each as large as a journal's column.

Sizes are worked out here in inches, because matplotlib's layout engines take longer than drawing.
"""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.drawing import Extent, view
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.scale import beyond
from radiosurvey.figures.style import set_title

_AREA, _LINE = 6.5, 11.0  # Of a panel, in square inches, and the width of the panels in a line.
_LEFT, _ABOVE, _BELOW, _GAP, _BAR = 0.7, 0.4, 0.5, 0.12, 1.0


class Panel(NamedTuple):
    """One raster on a map's grid."""

    radio_map: RadioMap
    raster: Array
    title: str
    marks: Callable[[Axes], None] | None = None  # Draws more on top.


class Group(NamedTuple):
    """Panels on one colour scale."""

    panels: Sequence[Panel]
    label: str | None  # Of the colour bar. None for no bar.
    colours: dict[str, Any]  # `cmap`, `vmin` and `vmax`
    keys: Sequence[Artist] = ()  # Labelled entries for the legend.


def sheet(groups: Sequence[Group], title: str) -> Figure:
    """Draw groups of panels, all with the same view, under a title and above a legend."""
    maps = [panel.radio_map for group in groups for panel in group.panels]
    views = np.array([view(m.extent_m, m.overlays) for m in {id(m): m for m in maps}.values()])
    (left, near), (right, far) = views[:, ::2].min(axis=0), views[:, 1::2].max(axis=0)
    width = math.sqrt(_AREA * (right - left) / (far - near))
    lines = _lines(groups, columns if (columns := min(int(_LINE / width), 6)) > 2 else 1)
    height = _AREA / width
    pitch = height + _ABOVE + _BELOW
    line_widths = [sum(width + (_BAR if bar else _GAP) for *_, bar in line) for line in lines]
    size = np.array([_LEFT + max(line_widths), pitch * len(lines) - _BELOW + 0.45])
    figure = Figure(figsize=tuple(size))
    for row, line in enumerate(lines):
        x, y = _LEFT, size[1] - _ABOVE - height - row * pitch
        for column, (group, panel, has_bar) in enumerate(line):
            box = np.array([x, y, width, height]) / np.tile(size, 2)
            image = _draw(figure, box, group, panel, (left, right, near, far), column == 0)
            if has_bar:
                box = np.array([x + width + 0.08, y, 0.12, height]) / np.tile(size, 2)
                ends = beyond([p.raster for p in group.panels], *image.get_clim())
                ticks = MaxNLocator(5, steps=[1, 2, 5, 10])
                bar = figure.colorbar(image, figure.add_axes(box), ticks=ticks, extend=ends)
                bar.set_label(str(group.label), parse_math=False)
                bar.ax.tick_params(labelsize=9)
            x += width + (_BAR if has_bar else _GAP)
    _add_legend(figure, [key for group in groups for key in group.keys])
    set_title(figure, title)
    return figure


def _lines(groups: Sequence[Group], columns: int) -> list[list[tuple[Group, Panel, bool]]]:
    """Break the panels into lines, and say which have a colour bar to their right."""
    parts = [
        [(group, panel, bool(group.label) and panel is part[-1]) for panel in part]
        for group in groups
        for start in range(0, len(group.panels), columns)
        if (part := group.panels[start : start + columns])
    ]
    if any(len(group.panels) > 1 for group in groups):
        return parts
    singles = [entry for (entry,) in parts]
    return [singles[start : start + columns] for start in range(0, len(singles), columns)]


def _draw(
    figure: Figure, box: Any, group: Group, panel: Panel, limits: Extent, is_first: bool
) -> Any:
    axes = figure.add_axes(box)
    image = panel.radio_map.draw(axes, panel.raster, limits, **group.colours)
    if panel.marks:
        panel.marks(axes)
    width, height = box[2:] * figure.get_size_inches()
    title = textwrap.fill(panel.title, int(13 * width) + 2, max_lines=2, placeholder=" …")
    axes.set_title(title, parse_math=False, size=10, y=1.0)
    for axis, inches in ((axes.xaxis, width), (axes.yaxis, 1.2 * height)):
        axis.set_major_locator(MaxNLocator(int(2 * inches), steps=[1, 2, 5, 10]))
    axes.tick_params(labelsize=9)
    if not is_first:
        axes.set(ylabel="", yticks=[])
    return image


def _add_legend(figure: Figure, keys: Sequence[Artist]) -> None:
    drawn = [key for axes in figure.axes for key in axes.get_legend_handles_labels()[0]]
    named = {str(key.get_label()): key for key in (*keys, *drawn)}
    labels = [" " + label.replace("$", r"\$") for label in named]  # "_x" would be hidden.
    inches = np.sort([0.55 + 0.07 * len(label) for label in labels])[::-1].cumsum()
    columns = max(1, int(np.sum(inches <= figure.get_figwidth())))
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "frameon": False}
    figure.legend(list(named.values()), labels, ncols=columns, fontsize=9, **place)
