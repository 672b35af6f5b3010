"""The figure of a set's power delay profiles and frequency responses."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.figures.map_plots import shortened
from radiosurvey.figures.style import FigureStyle, set_title
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_MAX_COLUMNS = 1500  # Of blocks. More are thinned out.
_SHOWN_DB, _PATH_DB, _FADES_DB = 45.0, 30.0, 25.0


def response_figure(readings: MeasurementSet, style: FigureStyle) -> Figure:
    """Draw each block's profile and response, and beside them the mean profile and one response.

    Every row must have a response.
    """
    axes, unit = readings.info.response_axes, readings.unit
    assert axes
    shown = slice(None, None, -(-len(readings.kept) // _MAX_COLUMNS))
    profiles_db, block = readings.rows["delay_profile_db"][shown], readings.rows["block"][shown]
    gains_db = 20 * np.log10(np.maximum(np.abs(readings.rows["response"][shown]), 1e-15))
    relative_db = profiles_db - profiles_db.max(axis=1, keepdims=True)
    mean_db = 10 * np.log10(np.mean(10 ** (relative_db / 10), axis=0))
    delay_us, mhz = axes.delay_s * 1e6, axes.response_hz / 1e6
    # The paths of all but the rarest blocks, and some room after them.
    is_path = np.mean(relative_db > -_PATH_DB, axis=0) > 0.01
    last_us = min(1.3 * delay_us[is_path].max() - delay_us[0], delay_us[-1])

    figure = Figure(figsize=(9, 6.5), layout="constrained")
    (profiles, mean), (responses, one) = figure.subplots(2, 2, sharey="row", width_ratios=[3, 1])
    top_db, usual_db = float(profiles_db.max()), np.nanpercentile(gains_db, [1, 99.9])
    colours = style.colours(cmap="viridis", vmin=top_db - _SHOWN_DB, vmax=top_db)
    _waterfall(profiles, profiles_db, delay_us, f"Power ({unit})", colours)
    profiles.set(title="Power delay profile", ylabel="Delay after the first path (µs)")
    profiles.set_ylim(delay_us[0] / 3, last_us)
    mean.plot(mean_db, delay_us)
    mean.set(title="Mean", xlabel="Below the peak (dB)", xlim=(-_SHOWN_DB, 2))
    colours = colours | {"vmin": usual_db[0], "vmax": usual_db[1]}
    _waterfall(responses, gains_db, mhz, f"Level ({unit})", colours)
    responses.set(title="Frequency response", ylabel="Frequency (MHz)")
    one.plot(middle_db := gains_db[len(block) // 2], mhz, linewidth=0.8)
    one.set(title=f"Block {block[len(block) // 2]}", xlabel=f"Level ({unit})")
    one.set_xlim(np.nanmax(middle_db) - _FADES_DB, np.nanmax(middle_db) + 2)
    for ax in (profiles, responses):
        ax.images[0].set_extent((0.5, len(readings.kept) + 0.5, *ax.images[0].get_extent()[2:]))
        ax.set_xlabel("Reading, in the order measured")
    for ax in (mean, one):
        ax.grid(alpha=0.3)
    set_title(figure, shortened(readings.info.title))
    return figure


def _waterfall(ax: Any, levels_db: Array, y: Array, label: str, colours: dict[str, Any]) -> None:
    half = (y[1] - y[0]) / 2
    place = {"extent": (0, 1, y[0] - half, y[-1] + half), "origin": "lower", "aspect": "auto"}
    image = ax.imshow(levels_db.T, interpolation="nearest", **place, **colours)
    ax.figure.colorbar(image, ax=ax, label=label, location="left")
