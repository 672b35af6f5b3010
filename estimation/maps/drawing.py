"""Draws a map's overlays, north arrow and scale bar on matplotlib axes."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon, Rectangle
from matplotlib.patheffects import withStroke

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.estimation.maps.overlays import Overlays

Extent = tuple[float, float, float, float]  # Least and greatest x, then y, in metres.

_RED = "#d62728"
_NEAR = 0.6  # A transmitter up to this share of a map's size outside it is drawn in its place.
_WIDEST, _TALLEST = 5.0, 2.5  # A thinner map gets white space, for its labels.
_MARGIN, _ARROW, _STRIP = 0.025, 0.14, 0.15  # As shares of the view's mean side.


def view(extent: Extent, overlays: Overlays) -> Extent:
    """Return the limits that show a map, its outline and transmitter, and a strip for keys."""
    corners = _corners(extent, overlays)
    if overlays.transmitter_xy is not None:
        place = _pointer(extent, overlays)
        room_m = _MARGIN * _side_m(np.ptp(corners, axis=0))
        corners = np.vstack([corners, place[-1] - room_m, place[-1] + room_m])
    low, high = corners.min(axis=0), corners.max(axis=0)
    side_m = _side_m(high - low)
    low, high = low - side_m * np.array([_MARGIN, _STRIP]), high + side_m * _MARGIN
    spare = (_padded(high - low) - (high - low)) / 2
    (left, near), (right, far) = low - spare, high + spare
    return left, right, near, far


def draw_overlays(ax: Axes, overlays: Overlays, extent: Extent, limits: Extent) -> None:
    """Draw the route, outline, transmitter, north and a scale bar, labelled for a legend."""
    _draw_route(ax, overlays, limits)
    if overlays.outline_xy is not None:
        ax.add_artist(Polygon(overlays.outline_xy, fill=False, lw=1, label="Area", zorder=3))
    if overlays.transmitter_xy is not None:
        _draw_transmitter(ax, overlays, extent)
    left, right, near, far = limits
    ax.set(xlim=(left, right), ylim=(near, far), aspect="equal")
    side_m = math.sqrt((right - left) * (far - near))
    strip = Rectangle((left, near), right - left, 0.12 * side_m, color="white", lw=0, zorder=2.2)
    ax.add_artist(strip)  # The route may lead beyond a polygon.
    _draw_scale_bar(ax, np.array([left, near]) + 0.04 * side_m, min(right - left, side_m) / 2.5)
    if overlays.north_xy is not None:
        middle = np.array([right - 0.075 * side_m, near + 0.068 * side_m])
        _draw_north(ax, middle, 0.05 * side_m * overlays.north_xy)


def axis_labels(frame: LocalFrame | None) -> dict[str, str]:
    """Return the `xlabel` and `ylabel` of a map, with their bearings if the frame is known."""
    if frame is None:
        return {"xlabel": "x (m)", "ylabel": "y (m)"}
    if not (y_deg := frame.bearing_deg % 360):
        return {"xlabel": "x (m), east", "ylabel": "y (m), north"}
    x_deg = (y_deg + 90) % 360
    return {"xlabel": f"x (m), towards {x_deg:g}°", "ylabel": f"y (m), towards {y_deg:g}°"}


def _corners(extent: Extent, overlays: Overlays) -> Array:
    """The map's corners, and the outline's unless the map is but a small part of it."""
    corners = np.reshape(extent, (2, 2)).T
    if overlays.outline_xy is None:
        return corners
    both = np.vstack([corners, overlays.outline_xy])
    return both if np.ptp(both, axis=0).max() <= 3 * np.ptp(corners, axis=0).max() else corners


def _padded(size_m: Array) -> Array:
    return np.maximum(size_m, size_m[::-1] / [_TALLEST, _WIDEST])


def _side_m(size_m: Array) -> float:
    return math.sqrt(_padded(size_m).prod())


def _pointer(extent: Extent, overlays: Overlays) -> Array:
    """The transmitter's place (1, 2), or the tail and tip (2, 2) of an arrow towards a far one."""
    assert overlays.transmitter_xy is not None
    corners, place = _corners(extent, overlays), overlays.transmitter_xy
    low, high = corners.min(axis=0), corners.max(axis=0)
    side_m, middle = _side_m(high - low), np.reshape(extent, (2, 2)).mean(axis=1)
    if math.dist(place, place.clip(low, high)) <= _NEAR * side_m:
        return place[None]
    towards = (place - middle) / math.dist(place, middle)
    room_m = np.where(towards > 0, high - middle, middle - low)
    edge_m = np.min(room_m / np.maximum(np.abs(towards), 1e-9))
    arrow: Array = middle + np.outer(edge_m + side_m * np.array([0.02, _ARROW]), towards)
    return arrow


def _draw_route(ax: Axes, overlays: Overlays, limits: Extent) -> None:
    """The denser the route, the fainter, so that it never hides the map."""
    if overlays.route:
        track = np.vstack([part for line in overlays.route for part in (line, [[np.nan] * 2])])
        side_m = math.sqrt((limits[1] - limits[0]) * (limits[3] - limits[2]))
        in_view = np.all((track >= limits[::2]) & (track <= limits[1::2]), axis=1)
        steps_m = np.hypot(*np.diff(track, axis=0).T)[in_view[1:] | in_view[:-1]]
        alpha = np.clip(7 * side_m / max(np.nansum(steps_m), 1e-9), 0.22, 0.7)
        halo = [withStroke(linewidth=0.9, foreground="white", alpha=alpha / 2)]
        ax.plot(*track.T, "k", lw=0.4, alpha=alpha, label="Route", path_effects=halo)
    if count := len(overlays.spots_xy):
        label, many = None if overlays.route else "Readings", count > 400
        dots: dict[str, Any] = {"ms": 1.0, "mew": 0} if many else {"ms": 2.4, "mew": 0.3}
        ax.plot(
            *overlays.spots_xy.T, "ko", mec="white", alpha=0.6, label=label, rasterized=many, **dots
        )


def _draw_transmitter(ax: Axes, overlays: Overlays, extent: Extent) -> None:
    assert overlays.transmitter_xy is not None
    if len(pointer := _pointer(extent, overlays)) == 1:
        ax.plot(*pointer.T, "^", color=_RED, mec="white", ms=9, label="Transmitter", zorder=4)
        return
    offset = overlays.transmitter_xy - np.reshape(extent, (2, 2)).mean(axis=1)
    label = f"Transmitter, {_length(float(f'{np.hypot(*offset):.3g}'))} from the centre"
    if (north := overlays.north_xy) is not None:
        east_m = offset[0] * north[1] - offset[1] * north[0]
        label += f" at {round(math.degrees(math.atan2(east_m, offset @ north))) % 360}°"
    arrow = {"arrowstyle": "-|>", "color": _RED, "shrinkA": 0, "shrinkB": 0, "lw": 1.5}
    ax.annotate("", tuple(pointer[1]), tuple(pointer[0]), arrowprops=arrow)
    ax.plot([], [], color=_RED, marker=">", markevery=[-1], label=label)


def _draw_scale_bar(ax: Axes, start: Array, most_m: float) -> None:
    decade = 10 ** math.floor(math.log10(most_m))
    length_m = decade * max(step for step in (1, 2, 5) if step * decade <= most_m * 1.001)
    x_m, y_m = start
    bar: dict[str, Any] = {"lw": 2.5, "solid_capstyle": "butt", "zorder": 4}
    ax.plot([x_m, x_m + length_m], [y_m, y_m], "k", gid="scale", **bar)
    above: dict[str, Any] = {"xytext": (0, 3), "textcoords": "offset points"}
    ax.annotate(_length(length_m), (x_m + length_m / 2, y_m), ha="center", size=8, **above)


def _draw_north(ax: Axes, middle: Array, north: Array) -> None:
    across = 0.45 * np.array([north[1], -north[0]])
    needle = middle + np.array([north, across - north, -0.5 * north, -across - north])
    ax.add_artist(Polygon(needle, color="k", lw=0, gid="north", zorder=4))
    ax.text(middle[0] - 1.2 * np.hypot(*north), middle[1], "N", ha="right", va="center", size=9)


def _length(length_m: float) -> str:
    return f"{length_m / 1000:g} km" if length_m >= 1000 else f"{length_m:g} m"
