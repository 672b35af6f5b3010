"""Draws a measured antenna pattern."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from radiosurvey.figures.style import FigureStyle, set_title
from radiosurvey.processing.pattern.measured import MeasuredPattern

_SIDES = ["Nose", "45°", "Right", "135°", "Tail", "225°", "Left", "315°"]
_LEAST_SPAN_DB, _MAX_LABELS = 10, 12


def pattern_figure(pattern: MeasuredPattern, style: FigureStyle, title: str) -> Figure:
    """Draw each elevation's gain in polar form, beside the gain over azimuth and elevation."""
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    label = "Gain (dBi)" if pattern.unit == "dBi" else "Relative gain (dB)"
    _draw_rings(figure.add_subplot(121, projection="polar"), pattern, label)
    _draw_grid(figure.add_subplot(122), pattern, style, label)
    set_title(figure, title)
    return figure


def _draw_rings(axes: Any, pattern: MeasuredPattern, label: str) -> None:
    closed = np.arange(len(pattern.azimuth_deg) + 1) % len(pattern.azimuth_deg)
    angles = np.radians([*pattern.azimuth_deg, 360])
    colours = colormaps["plasma"](np.linspace(0, 0.8, len(pattern.elevation_deg)))
    step = -(-len(colours) // _MAX_LABELS)
    for n, elevation_deg in reversed(list(enumerate(pattern.elevation_deg))):
        gain_db, band_db = pattern.gain_db[n, closed], 2 * pattern.std_error_db[n, closed]
        name = None if n % step else f"{elevation_deg:.0f}°".replace("-", "\N{MINUS SIGN}")
        axes.plot(angles, gain_db, color=colours[n], label=name)
        edges_db = gain_db - band_db, gain_db + band_db
        axes.fill_between(angles, *edges_db, color=colours[n], alpha=0.25, linewidth=0)
    high_db = np.ceil((pattern.gain_db + 2 * pattern.std_error_db).max())
    low_db = min(np.floor(pattern.gain_db.min()) - 4, high_db - _LEAST_SPAN_DB)
    axes.set(theta_zero_location="N", theta_direction=-1, rlim=(low_db, high_db))
    axes.set_thetagrids(range(0, 360, 45), _SIDES)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, prune="lower"))
    axes.set_title(f"{label} from above, with two standard errors", fontsize="medium")
    axes.legend(title="Elevation", loc="upper center", bbox_to_anchor=(0.5, -0.07), ncols=4)


def _draw_grid(axes: Axes, pattern: MeasuredPattern, style: FigureStyle, label: str) -> None:
    """Between the elevations flown, the gain is that of the table."""
    low_deg, high_deg = pattern.elevation_deg[[0, -1]]
    around_deg, up_deg = np.arange(0, 361.0), np.linspace(low_deg - 2, high_deg + 2, 100)
    gain_db = pattern.at(around_deg, up_deg[:, None])
    extent = 0, 360, up_deg[0], up_deg[-1]
    image = axes.imshow(
        gain_db, origin="lower", extent=extent, aspect="auto", **style.colours(cmap="viridis")
    )
    axes.hlines(pattern.elevation_deg, 0, 360, colors="white", linestyles=":", linewidth=0.8)
    axes.set(xlabel="Azimuth, clockwise from the nose (°)", ylabel="Elevation (°)")
    axes.set_xticks(range(0, 361, 90))
    axes.set_title("Measured on the dotted lines, and interpolated", fontsize="medium")
    axes.figure.colorbar(image, ax=axes, label=label)
