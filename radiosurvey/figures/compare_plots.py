"""The figure of a comparison."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.comparison.difference import Difference
from radiosurvey.figures.map_plots import shortened
from radiosurvey.figures.sheets import Group, Panel, sheet

MINUS = "\N{MINUS SIGN}"
_BEYOND = ("..", "Beyond the joint uncertainty")
_HEARD = {1: ("////", "Heard only in B"), -1: ("\\\\\\\\", "Heard only in A")}


def difference_figure(layers: Sequence[Difference]) -> Figure:
    """Draw each layer's difference with and without its offset. A single one also gets A and B."""
    first, groups = layers[0], []
    if len(layers) == 1:
        own = {"A": first.a, "B": first.b}.items()
        panels = [Panel(m, m.value_db, f"{letter} {m.height_label}") for letter, m in own]
        groups.append(Group(panels, first.a.label, first.a.scale.colours))
    for layer in layers:
        offset = f"{layer.offset.value:+.1f} {layer.spread_unit}".replace("-", MINUS)
        shown = (
            (f"B {MINUS} A {layer.name}", 0.0, layer.changed_with_offset),
            (f"Less the {offset} offset", layer.offset.value, layer.changed),
        )
        panels = [
            Panel(layer, layer.value_db - less_db, title, partial(_draw_marks, layer, marks))
            for title, less_db, marks in shown
        ]
        groups.append(Group(panels, layer.label, layer.scale.colours, _keys(layer)))
    a, b = (shortened(m.measurements.info.source) for m in (first.a, first.b))
    return sheet(groups, f"A: {a}\nB: {b}")


def _draw_marks(layer: Difference, marks: Array, axes: Axes) -> None:
    """Stipple the changed regions, and hatch where only one survey heard the signal."""
    step_m = layer.pixel_m
    x_m, y_m = (np.r_[m[0] - step_m, m, m[-1] + step_m] for m in (layer.x_m, layer.y_m))
    regions = [(marks == sign, _BEYOND[0]) for sign in (1, -1)]
    regions += [(layer.heard_by_one == sign, hatch) for sign, (hatch, _) in _HEARD.items()]
    for region, hatch in regions:
        if region.any():
            raster = np.pad(1.0 * layer.to_the_edge(region), 1)
            fill = axes.contourf(x_m, y_m, raster, [0.5, 1.5], colors="none", hatches=[hatch])
            fill.set(edgecolor="k", linewidth=0.9, antialiased=True, zorder=2.1)
            if layer.clip_xy is not None:
                fill.set_clip_path(Polygon(layer.clip_xy, transform=axes.transData))


def _keys(layer: Difference) -> list[Patch]:
    heard = [key for sign, key in _HEARD.items() if (layer.heard_by_one == sign).any()]
    return [Patch(fill=False, hatch=hatch, label=text) for hatch, text in (_BEYOND, *heard)]
