"""The pictures. Figures are made without pyplot, so no display is ever needed."""

import io
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch, Polygon

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.routes.plan import Plan

if TYPE_CHECKING:
    from radiosurvey.estimation.maps.radio_map import RadioMap
    from radiosurvey.processing.sets.measurement_set import MeasurementSet

_TOO_WEAK_COLOUR = "#b0b0b0"
_MIXED_HEIGHTS_M = 5.0
_MAX_LINE_LABELS = 20


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, bbox_inches="tight")
    return buffer.getvalue()


def plan_figure(plans: Sequence[Plan]) -> Figure:
    """North is up."""
    figure = Figure(figsize=(8, 8), layout="constrained")
    axes, survey = figure.subplots(), plans[0].survey
    to_east_north = LocalFrame(0, 0, -survey.area.bearing_deg).rotate
    width_m, length_m = survey.area.width_m, survey.area.line_length_m
    outline = survey.area.outline_m or [(0, 0), (0, length_m), (width_m, length_m), (width_m, 0)]
    axes.add_patch(Polygon(to_east_north(outline), color="#dcedc8", label="Area"))
    for number, plan in enumerate(plans, start=1):
        name = "Route" if len(plans) == 1 else f"Sortie {number}" if number <= 8 else None
        route, marker = to_east_north(plan.route_xy), "." if plan.stops else ""
        (drawn,) = axes.plot(*route[1:-1].T, linewidth=0.9, marker=marker, markersize=3, label=name)
        transit = route[[1, 0, -2]].T
        axes.plot(*transit, color=drawn.get_color(), linewidth=0.9, alpha=1 / len(plans) ** 0.5)
    left, near = np.min([plan.fence_xy[0] for plan in plans], axis=0)
    right, far = np.max([plan.fence_xy[2] for plan in plans], axis=0)
    fence = to_east_north([(left, near), (left, far), (right, far), (right, near)])
    name = "Geofence" if len(plans) == 1 else "All geofences"
    axes.add_patch(Polygon(fence, fill=False, color="#c62828", linestyle="--", label=name))
    stops, lines = sum(plan.stops for plan in plans), sum(len(plan.lines) for plan in plans)
    takeoff = to_east_north(plans[0].takeoff_xy)
    axes.plot(*takeoff, "ko", label="Take-off")
    heading = LocalFrame(0, 0, -survey.yaw_deg).rotate([0, 30])
    arrow = {"arrowstyle": "<-"}
    axes.annotate("", tuple(takeoff), tuple(heading), textcoords="offset points", arrowprops=arrow)
    _number_lines(axes, plans, to_east_north)
    _mark_beacon(axes, plans[0], to_east_north)
    heights = ", ".join(f"{height:g}" for height in survey.flight.height_m)
    axes.set(
        aspect="equal",
        xlabel=f"East of {survey.area.longitude_deg:.6f}° (m)",
        ylabel=f"North of {survey.area.latitude_deg:.6f}° (m)",
        title=f"{f'{stops:,} points in ' * bool(stops)}{lines} lines at {heights} m, "
        f"{survey.flight.speed_m_s:g} m/s, heading {survey.yaw_deg:g}° (arrow)",
    )
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure


def _number_lines(axes: Axes, plans: Sequence[Plan], turned: Callable[[Any], Array]) -> None:
    """Each number stands where its line begins. Of many lines, only some are numbered."""
    starts = [(line, way[0]) for p in plans for line, way in zip(p.lines, p.waypoints, strict=True)]
    # Of several heights, the first's are shown: the others' would cover them.
    starts = [start for start in starts if start[0].height_m == starts[0][0].height_m]
    step = math.ceil(len(starts) / _MAX_LINE_LABELS) | 1  # Odd, so that the numbers alternate ends.
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0.4}
    for line, start in starts[::step]:
        x_m, y_m = turned(start[:2])
        axes.text(x_m, y_m, str(line.number), ha="center", va="center", fontsize=7, bbox=box)


def _mark_beacon(axes: Axes, plan: Plan, turned: Callable[[Any], Array]) -> None:
    """One that would shrink the route to a dot is given by an arrow towards it."""
    if (top := beacon_xyz(plan.survey)) is None:
        return
    place, middle = turned(top[:2]), turned(plan.fence_xy.mean(axis=0))
    distance_m, size_m = math.dist(place, middle), math.dist(*plan.fence_xy[::2])
    if distance_m < 3 * size_m:
        axes.plot(*place, "r^", label="Beacon, with its clearance")
        axes.add_patch(Circle(tuple(place), plan.survey.beacon.clearance_m, color="r", alpha=0.15))
    else:
        towards = (place - middle) / distance_m * size_m
        axes.arrow(*(middle + 0.5 * towards), *(0.1 * towards), color="r", width=size_m / 200)
        axes.plot([], [], "r^", label=f"Beacon, {distance_m:,.0f} m away along the arrow")


def map_figure(radio_map: "RadioMap") -> Figure:
    info, std_db, chance = radio_map.measurements.info, radio_map.std_db, radio_map.exceedance
    figure, (left, *others) = panels(radio_map, 1 if std_db is None else 3)
    draw_raster(left, radio_map, radio_map.value_db, "Estimate", info.unit)
    if std_db is not None and chance is not None:
        draw_raster(others[0], radio_map, std_db, "Standard deviation", "dB", cmap="magma", vmin=0)
        title = f"Probability above {radio_map.threshold_db:g} {info.unit}"
        draw_raster(others[1], radio_map, chance, title, "", cmap="cividis", vmin=0, vmax=1)
    if radio_map.too_weak.any():
        weak = np.where(radio_map.too_weak, 1.0, np.nan)
        colours = ListedColormap([_TOO_WEAK_COLOUR])
        left.imshow(weak, origin="lower", extent=radio_map.extent_m, cmap=colours)
        patch = Patch(color=_TOO_WEAK_COLOUR, label="Below the detection limit")
        figure.legend(handles=[patch], loc="outside lower left", frameon=False)
    figure.suptitle(map_title(radio_map), parse_math=False)
    return figure


def map_title(radio_map: "RadioMap") -> str:
    """A map that mixes heights says so."""
    title, z_m = radio_map.measurements.info.title, radio_map.measurements.rows["z_m"]
    title = textwrap.fill(title if len(title) < 120 else f"{title[:60]} ... {title[-50:]}", 90)
    if not np.isfinite(radio_map.height_m):
        return title
    if np.ptp(z_m) > _MIXED_HEIGHTS_M:
        return f"{title}, at {z_m.min():.0f} to {z_m.max():.0f} m"
    return f"{title}, at {radio_map.height_m:.1f} m"


def truth_figure(radio_map: "RadioMap", truth_db: Array) -> Figure:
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


def readings_figure(measurements: "MeasurementSet", used: Array) -> Figure:
    """Where and when the rows were taken, and which of them the maps rest on."""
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
    if np.isfinite(limit_db := measurements.rows.get("limit_db", np.empty(0))[::step]).any():
        when.plot(rows, limit_db, "v", color="#c62828", markersize=2, label="Below this limit")
    when.set(xlabel="Row", ylabel=measurements.unit, title="In flight order")
    figure.legend(loc="outside lower right", ncols=3, markerscale=4, frameon=False)
    return figure


def panels(radio_map: "RadioMap", count: int) -> tuple[Figure, Any]:
    height = np.clip(3.8 * len(radio_map.y_m) / len(radio_map.x_m), 2, 5)
    figure = Figure(figsize=(5 * count, height + 1), layout="compressed")
    return figure, figure.subplots(1, count, squeeze=False)[0]


def draw_raster(
    axes: Axes, radio_map: "RadioMap", raster: Array, title: str, unit: str, **style: Any
) -> None:
    image = axes.imshow(raster, origin="lower", extent=radio_map.extent_m, **style)
    axes.figure.colorbar(image, label=unit)
    info = radio_map.measurements.info
    if info.transmitter_xyz_m:
        axes.plot(*info.transmitter_xyz_m[:2], "r^", scalex=False, scaley=False)
    axes.set_title(title)
    label_axes(axes, info.frame)


def label_axes(axes: Axes, frame: LocalFrame | None) -> None:
    if frame is None:
        axes.set(xlabel="x (m)", ylabel="y (m)")
    else:
        x_deg, y_deg = (frame.bearing_deg + 90) % 360, frame.bearing_deg % 360
        axes.set(xlabel=f"x (m), towards {x_deg:g}°", ylabel=f"y (m), towards {y_deg:g}°")
