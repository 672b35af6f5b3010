"""Draws what a sortie of chosen legs is expected to gain."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.patheffects import withStroke

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.routes.plan import Plan
from radiosurvey.estimation.next_flight.gain import Gain


def draw_gain(figure: FigureBase, plan: Plan, gain: Gain, turned: Callable[[Any], Array]) -> None:
    """Draw a row for each height: the map, and its expected error before and after the sortie.

    `turned` takes positions (..., 2) from the area's frame to east and north.
    """
    grid = figure.subplots(len(gain.needs), 3, sharex=True, sharey=True, squeeze=False)
    has_level = gain.threshold_db is not None
    label = "Chance of the wrong side (%)" if has_level else "Standard deviation (dB)"

    def shown(error: Array) -> Array:
        return 100 * error if has_level else np.sqrt(error)

    most = np.percentile([shown(need.error) for need in gain.needs], 99.5)
    low_db, high_db = np.percentile([need.level_db for need in gain.needs], [0.5, 99.5])
    for (first, before, after), need, left in zip(grid, gain.needs, gain.left, strict=True):
        xy = np.moveaxis(turned(np.stack(np.meshgrid(need.x_m, need.y_m), axis=-1)), -1, 0)
        levels = first.pcolormesh(
            *xy, need.raster(need.level_db), vmin=low_db, vmax=high_db, rasterized=True
        )
        if has_level and need.level_db.min() < gain.threshold_db < need.level_db.max():
            first.contour(
                *xy,
                need.raster(need.level_db),
                [gain.threshold_db],
                colors="w",
                linewidths=1,
                linestyles="-",
            )
        style: dict[str, Any] = {"cmap": "magma_r", "vmin": 0, "vmax": most, "rasterized": True}
        for axes, error in (before, need.error), (after, left):
            errors = axes.pcolormesh(*xy, need.raster(shown(error)), **style)
        for leg in (leg for leg in plan.survey.flight.legs_m if leg[4] == need.height_m):
            ends = turned([leg[:2], leg[2:4]]).T
            edge = [withStroke(linewidth=1.6, foreground="w")]
            before.plot(
                *ends, ".-" if plan.stops else "-", color="C0", linewidth=0.8, path_effects=edge
            )
        titles = f"The map at {need.height_m:g} m", "Error now, and the legs", "Error afterwards"
        for axes, title in zip((first, before, after), titles, strict=True):
            axes.set(title=title, aspect="equal")
        first.set_ylabel("North (m)")
    for axes in grid[-1]:
        axes.set_xlabel("East (m)")
    bar: dict[str, Any] = {"location": "bottom", "shrink": 0.8}
    figure.colorbar(levels, ax=grid[:, 0], label=f"Level ({gain.unit})", aspect=12, **bar)
    figure.colorbar(errors, ax=grid[:, 1:], label=label, aspect=26, **bar)
    figure.suptitle(str(gain), parse_math=False)
