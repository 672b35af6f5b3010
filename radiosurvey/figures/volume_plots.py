"""The figures of a volume: vertical slices, and the level against height."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from radiosurvey.estimation.maps.drawing import axis_labels
from radiosurvey.estimation.maps.holes import HOLE_COLOUR, hole_label
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.scale import beyond, value_range
from radiosurvey.estimation.maps.sections import Sections, Slice
from radiosurvey.figures.map_plots import shortened
from radiosurvey.figures.style import set_title

_Z_90, _MOST_DOTS = 1.645, 3000
_BEYOND: dict[str, Any] = {"facecolor": "none", "edgecolor": "#aaa", "hatch": "/", "lw": 0}
_ASKED: dict[str, Any] = {"color": "#d62728", "ls": "--", "lw": 0.8}


def slices_figure(maps: Sequence[RadioMap], sections: Sections) -> Figure:
    """Draw the estimate and its uncertainty in each slice."""
    first, slices = maps[0], sections.slices
    figure = Figure(figsize=(11, 6), layout="constrained")
    rows = figure.subplots(2, len(slices), sharey=True, sharex="col", squeeze=False)
    spread = {"cmap": "magma", "vmin": 0, "vmax": value_range(s.std_db for s in slices)[1]}
    levels = value_range([*(s.value_db for s in slices), *(m.value_db for m in maps)])
    scale = first.scale.changed(first.volume.options.colour_range or levels, None)
    labels = list(axis_labels(first.measurements.info.frame).values())
    for axes, name, colours, label in (
        (rows[0], "value_db", scale.colours, first.label),
        (rows[1], "std_db", spread, f"Standard deviation ({first.spread_unit})"),
    ):
        rasters = [getattr(each, name) for each in slices]
        for ax, each, raster in zip(axes, slices, rasters, strict=True):
            image = ax.pcolormesh(each.along_m, sections.z_m, raster, rasterized=True, **colours)
            _mark_slice(ax, first, each, sections)
            keys = _mark_heights(ax, maps, sections)
        bar = figure.colorbar(image, ax=axes, extend=beyond(rasters, *image.get_clim()))
        bar.set_label(label, parse_math=False)
        axes[0].set_ylabel("Height (m)")
    for top, bottom, each in zip(*rows, slices, strict=True):
        top.set_title(f"Along {'xy'[each.axis]}, at {'yx'[each.axis]} = {each.across_m:z.1f} m")
        bottom.set_xlabel(labels[each.axis])
    keys.append(Line2D([], [], ls="", marker=".", color="k", ms=3, label="Readings near the slice"))
    if any(each.too_weak.any() for each in slices):
        keys.append(Patch(color=HOLE_COLOUR, label=hole_label(first.measurements)))
    return _finished(figure, first, keys)


def profiles_figure(maps: Sequence[RadioMap], sections: Sections) -> Figure:
    """Draw the level against height above each place, with its interval and the readings nearby."""
    first, profiles, z_m = maps[0], sections.profiles, sections.z_m
    readings, column = first.volume.measurements, first.measurements.info.column
    figure = Figure(figsize=(max(6.5, min(3.4 * len(profiles), 13)), 5), layout="constrained")
    axes = figure.subplots(1, len(profiles), sharex=True, sharey=True, squeeze=False)[0]
    for ax, (xy, value_db, std_db, near) in zip(axes, profiles, strict=True):
        low_db, high_db = value_db + _Z_90 * np.outer([-1, 1], std_db)
        if column and column.is_lognormal:
            low_db, high_db = value_db * np.exp(_Z_90 * np.outer([-1, 1], std_db / value_db))
        some = np.flatnonzero(near)[:: near.sum() // _MOST_DOTS + 1]
        label = f"Readings within {sections.reach_m:g} m"
        own = [
            *ax.plot(value_db, z_m, label="Estimate", zorder=3),
            ax.fill_betweenx(z_m, low_db, high_db, alpha=0.25, lw=0, label="90 % interval"),
            *ax.plot(readings.value_db[some], readings.xyz[some, 2], "k.", ms=2, label=label),
        ]
        keys = [*own, *_mark_heights(ax, maps, sections)]
        ax.set_title(f"At x = {xy[0]:z.1f} m, y = {xy[1]:z.1f} m", size=10)
        ax.set_xlabel(first.label, parse_math=False)
        ax.grid(alpha=0.3)
    axes[0].set_ylabel("Height (m)")
    return _finished(figure, first, keys)


def _mark_slice(ax: Axes, radio_map: RadioMap, cut: Slice, sections: Sections) -> None:
    if cut.too_weak.any():
        grey: dict[str, Any] = {"cmap": ListedColormap([HOLE_COLOUR]), "rasterized": True}
        ax.pcolormesh(cut.along_m, sections.z_m, np.where(cut.too_weak, 1, np.nan), **grey)
    xyz = radio_map.volume.measurements.xyz
    xyz = xyz[np.abs(xyz[:, 1 - cut.axis] - cut.across_m) <= sections.reach_m]
    dots = xyz[:: len(xyz) // _MOST_DOTS + 1, [cut.axis, 2]].T
    ax.plot(*dots, "k.", ms=2, mew=0, scalex=False, rasterized=True)


def _mark_heights(ax: Axes, maps: Sequence[RadioMap], sections: Sections) -> list[Any]:
    """Mark the maps' heights, and hatch those beyond the readings. Return entries for a legend."""
    layering, z_m = maps[0].volume.layering, sections.z_m
    low_m, high_m = z_m[[0, -1]] + np.array([-0.5, 0.5]) * (z_m[1] - z_m[0])
    keys: list[Any] = []
    if layering.shape != "column":
        keys = [ax.axhline(each.height_m, label="Height of a map", **_ASKED) for each in maps][:1]
    for end_m, edge_m, measured_m in zip(
        z_m[[0, -1]], (low_m, high_m), layering.range_m, strict=True
    ):
        if layering.beyond_m(end_m):
            keys.append(ax.axhspan(measured_m, edge_m, label="Extrapolated", **_BEYOND))
    ax.set_ylim(low_m, high_m)
    return list({key.get_label(): key for key in keys}.values())


def _finished(figure: Figure, radio_map: RadioMap, keys: Sequence[Any]) -> Figure:
    figure.legend(handles=keys, loc="outside lower center", ncols=5, fontsize=9, frameon=False)
    set_title(figure, shortened(radio_map.measurements.info.title))
    return figure
