"""Writes the files of `plan`."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.patches import Circle, Polygon

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.files import write_text
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.outputs.output import Files, begins_with
from radiosurvey.acquisition.platforms.autopilots import mission_files
from radiosurvey.acquisition.routes.plan import Plan
from radiosurvey.acquisition.survey import legs_file
from radiosurvey.figures.pictures import drawn_by
from radiosurvey.figures.style import PLAIN, FigureStyle, figure_files

if TYPE_CHECKING:
    from radiosurvey.estimation.next_flight.gain import Gain

_MAX_LINE_LABELS = 20
_COLOURS = [colormaps["tab20"](n) for n in (*range(0, 20, 2), *range(1, 20, 2))]  # Dark ones first.

# QGroundControl puts its own name there when it saves a mission.
_is_mission = begins_with(r'(?s)\{.*"groundStation": "radiosurvey ', 200)
# A .waypoints file has no room for a name. Ground stations pad the numbers in theirs with zeros.
_is_unpadded = begins_with(r"QGC WPL 110\n0\t1\t0\t.*\n1\t0\t\d\t(22\t0|5001\t4)\t0\t0\t0\t", 200)


def _is_waypoints(path: Path) -> bool:
    beside = path.with_name(path.name.replace("fence", "mission")).with_suffix(".plan")
    return _is_unpadded(path) and beside.is_file() and _is_mission(beside)


PLAN_FILES = (
    Files(r"mission(-\d+)?\.plan", _is_mission),
    Files(r"(mission|fence)(-\d+)?\.waypoints", _is_waypoints, reserved=False),
    Files(
        r"legs\.json", begins_with(rf'\{{\s*"format": "{legs_file.FORMAT}"', 100), reserved=False
    ),
    *figure_files("plan", "plan", drawn_by("plan", "mission.plan", _is_mission)),
)


def write_plans(
    plans: Sequence[Plan], folder: Path, style: FigureStyle = PLAIN, gain: "Gain | None" = None
) -> list[str]:
    """Write mission.plan, mission-2.plan and so on, and last the preview. Return their names."""
    previews = style.save(plan_figure(plans, gain), folder, "plan", "plan")
    if style.file:
        return previews
    names = []
    for sortie, plan in enumerate(plans, start=1):
        for name, text in mission_files(plan, sortie).items():
            write_text(folder / name, text)
            names.append(name)
    if plans[0].route.is_chosen:
        write_text(folder / legs_file.NAME, legs_file.legs_text(plans[0].survey))
        names.append(legs_file.NAME)
    return [*names, *previews]


def plan_figure(plans: Sequence[Plan], gain: "Gain | None" = None) -> Figure:
    """Draw the routes, the geofence and the beacon, with north up, and below them any gain."""
    survey, below = plans[0].survey, 1.6 + 2.6 * len(gain.needs) if gain else 0
    figure = Figure(figsize=(9 if gain else 8, 8 + below), layout="constrained")
    to_east_north = LocalFrame(0, 0, -survey.area.bearing_deg).rotate
    panel: FigureBase = figure
    if gain:
        from radiosurvey.figures.gain_plots import draw_gain

        grid = figure.add_gridspec(2, height_ratios=[8, below])
        panel, lower = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        draw_gain(lower, plans[0], gain, to_east_north)
    axes = panel.subplots()
    width_m, length_m = survey.area.width_m, survey.area.line_length_m
    outline = survey.area.outline_m or [(0, 0), (0, length_m), (width_m, length_m), (width_m, 0)]
    if (instead := plans[0].route.describe()) and plans[0].route.is_chosen:
        instead = f"Sortie {legs_file.legs_code(survey)}: {instead}"
    if plans[0].route.maps_area:
        axes.add_patch(Polygon(to_east_north(outline), color="#dcedc8", label="Area"))
    for n, plan in enumerate(plans):
        route, marker = to_east_north(plan.path_xy), "." if plan.stops else ""
        style: dict[str, Any] = {"color": _COLOURS[n % len(_COLOURS)], "linewidth": 0.9}
        axes.plot(*route[1:-1].T, marker=marker, markersize=3, label=_label(n, len(plans)), **style)
        axes.plot(*route[[1, 0, -2]].T, alpha=1 / len(plans) ** 0.5, **style)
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
    heights = ", ".join(f"{height:g}" for height in plans[0].route.heights_m)
    flown = instead or (f"{stops:,} points in {lines} lines" if stops else f"{lines} lines")
    axes.set(
        aspect="equal",
        xlabel=f"East of {survey.area.longitude_deg:.6f}° (m)",
        ylabel=f"North of {survey.area.latitude_deg:.6f}° (m)",
    )
    figure.suptitle(
        f"{flown} at {heights} m, "
        f"{survey.flight.speed_m_s:g} m/s, heading {survey.yaw_deg:g}° (arrow)"
    )
    panel.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure


def _label(index: int, count: int) -> str | None:
    """The legend's entry for a sortie. Sorties of one colour share the first one's."""
    numbers = [str(n + 1) for n in range(index, count, len(_COLOURS))]
    if index >= len(_COLOURS):
        return None
    if len(numbers) == 1:
        return "Route" if count == 1 else f"Sortie {numbers[0]}"
    return f"Sorties {', '.join(numbers if len(numbers) < 5 else [*numbers[:2], '…', numbers[-1]])}"


def _number_lines(axes: Axes, plans: Sequence[Plan], turned: Callable[[Any], Array]) -> None:
    """Each number stands where its line begins. Of many lines, only some are numbered."""
    starts = [(line, way[0]) for p in plans for line, way in zip(p.lines, p.passes, strict=False)]
    # Of several heights, the first's are shown: the others' would cover them.
    starts = [start for start in starts if start[0].height_m == starts[0][0].height_m]
    step = math.ceil(len(starts) / _MAX_LINE_LABELS) | 1  # Odd, so that the numbers alternate ends.
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0.4}
    for line, start in starts[::step]:
        x_m, y_m = turned(start[:2])
        axes.text(x_m, y_m, str(line.number), ha="center", va="center", fontsize=7, bbox=box)


def _mark_beacon(axes: Axes, plan: Plan, turned: Callable[[Any], Array]) -> None:
    """One that would shrink the route to a dot is given by an arrow towards it."""
    top, mast = plan.survey.mast_xyz, plan.survey.measure.mast
    if top is None or mast is None:
        return
    name = mast.section.capitalize()
    place, middle = turned(top[:2]), turned(plan.fence_xy.mean(axis=0))
    distance_m, size_m = math.dist(place, middle), math.dist(*plan.fence_xy[::2])
    if distance_m < 3 * size_m:
        axes.plot(*place, "r^", label=f"{name}, with its clearance")
        axes.add_patch(Circle(tuple(place), mast.clearance_m, color="r", alpha=0.15))
    else:
        towards = (place - middle) / distance_m * size_m
        axes.arrow(*(middle + 0.5 * towards), *(0.1 * towards), color="r", width=size_m / 200)
        axes.plot([], [], "r^", label=f"{name}, {distance_m:,.0f} m away along the arrow")
