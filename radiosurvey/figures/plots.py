"""The pictures of maps and readings."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_MIXED_HEIGHTS_M = 5.0


def map_figure(radio_map: RadioMap) -> Figure:
    """Draw a map, and if known its standard deviation and probability above the threshold."""
    info, std_db, chance = radio_map.measurements.info, radio_map.std_db, radio_map.exceedance
    figure, (left, *others) = panels(radio_map, 1 if std_db is None else 3)
    draw_raster(left, radio_map, radio_map.value_db, "Estimate", info.unit)
    if std_db is not None and chance is not None:
        draw_raster(others[0], radio_map, std_db, "Standard deviation", "dB", cmap="magma", vmin=0)
        title = f"Probability above {radio_map.threshold_db:g} {info.unit}"
        draw_raster(others[1], radio_map, chance, title, "", cmap="cividis", vmin=0, vmax=1)
    if holes := draw_holes(radio_map, [left, *others]):
        figure.legend(handles=holes, loc="outside lower left", frameon=False)
    figure.suptitle(map_title(radio_map), parse_math=False)
    return figure


def draw_holes(radio_map: RadioMap, all_axes: Sequence[Axes]) -> list[Patch]:
    """Paint a map's holes on some axes. Return their entry for a legend, if there are any."""
    return [radio_map.draw_holes(axes) for axes in all_axes][:1] if radio_map.too_weak.any() else []


def map_title(radio_map: RadioMap) -> str:
    """Return a map's title: its source, and its height or range of heights."""
    title, z_m = radio_map.measurements.info.title, radio_map.measurements.rows["z_m"]
    title = textwrap.fill(title if len(title) < 120 else f"{title[:60]} ... {title[-50:]}", 90)
    if not np.isfinite(radio_map.height_m):
        return title
    if np.ptp(z_m) > _MIXED_HEIGHTS_M:
        return f"{title}, at {z_m.min():.0f} to {z_m.max():.0f} m"
    return f"{title}, at {radio_map.height_m:.1f} m"


def truth_figure(radio_map: RadioMap, truth_db: Array) -> Figure:
    """Draw a map, the simulator's truth on the same raster, and their difference."""
    figure, (left, middle, right) = panels(radio_map, 3)
    unit, error_db = radio_map.measurements.unit, radio_map.value_db - truth_db
    scale = {"vmin": truth_db.min(), "vmax": truth_db.max()}
    draw_raster(left, radio_map, radio_map.value_db, "Measured map", unit, **scale)
    draw_raster(middle, radio_map, truth_db, "Simulator's truth", unit, **scale)
    most_db = max(1.0, float(np.nanmax(np.abs(error_db))))
    draw_raster(
        right, radio_map, error_db, "Error", "dB", cmap="RdBu_r", vmin=-most_db, vmax=most_db
    )
    return figure


def readings_figure(measurements: MeasurementSet, used: Array) -> Figure:
    """Draw where and when the rows were taken. `used` (R,) marks those that maps rest on."""
    figure = Figure(figsize=(12, 4.8), layout="constrained")
    where, when = figure.subplots(1, 2, width_ratios=(2, 3))
    step = len(used) // 30_000 + 1
    xy, value_db, used = (
        measurements.all_xy[::step],
        measurements.rows["value_db"][::step],
        used[::step],
    )
    rows = np.arange(len(used)) * step
    where.plot(*xy[~used].T, ".", color="#c4c4c4", markersize=2)
    dots = where.scatter(xy[used, 0], xy[used, 1], c=value_db[used], s=5, linewidths=0)
    figure.colorbar(dots, label=measurements.unit)
    where.set(aspect="equal", title="Readings")
    label_axes(where, measurements.info.frame)
    when.plot(rows[~used], value_db[~used], ".", color="#c4c4c4", markersize=2, label="Left out")
    when.plot(rows[used], value_db[used], ".", markersize=2, label="Used")
    if "limit_db" in measurements.rows and measurements.flagged(Flag.BELOW_LIMIT).any():
        where.plot(*xy[measurements.below_limit[::step]].T, "v", color="#c62828", markersize=2)
        limit_db = measurements.rows["limit_db"][::step]
        when.plot(rows, limit_db, "v", color="#c62828", markersize=2, label="Below this limit")
    when.set(xlabel="Row", ylabel=measurements.unit, title="In the order measured")
    figure.legend(loc="outside lower right", ncols=3, markerscale=4, frameon=False)
    return figure


def panels(radio_map: RadioMap, count: int) -> tuple[Figure, Any]:
    """Make a figure with a row of `count` axes, shaped for a map's rasters."""
    height = np.clip(3.8 * len(radio_map.y_m) / len(radio_map.x_m), 2, 5)
    figure = Figure(figsize=(5 * count, height + 1), layout="compressed")
    return figure, figure.subplots(1, count, squeeze=False)[0]


def draw_raster(
    axes: Axes, radio_map: RadioMap, raster: Array, title: str, unit: str, **style: Any
) -> None:
    """Draw a raster (y, x) on a map's grid, with a colour bar and any transmitter."""
    image = axes.imshow(raster, origin="lower", extent=radio_map.extent_m, **style)
    axes.figure.colorbar(image, label=unit)
    info = radio_map.measurements.info
    if info.transmitter_xyz_m:
        axes.plot(*info.transmitter_xyz_m[:2], "r^", scalex=False, scaley=False)
    axes.set_title(title)
    label_axes(axes, info.frame)


def label_axes(axes: Axes, frame: LocalFrame | None) -> None:
    """Label the axes in metres, with their bearings if the frame is known."""
    if frame is None:
        axes.set(xlabel="x (m)", ylabel="y (m)")
    else:
        x_deg, y_deg = (frame.bearing_deg + 90) % 360, frame.bearing_deg % 360
        axes.set(xlabel=f"x (m), towards {x_deg:g}°", ylabel=f"y (m), towards {y_deg:g}°")
