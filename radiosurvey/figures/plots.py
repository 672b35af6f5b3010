"""The report's pictures of the readings, and of a simulated survey's truth."""

import numpy as np
from matplotlib.figure import Figure

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.drawing import axis_labels
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.figures.sheets import Group, Panel, sheet
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet


def truth_figure(radio_map: RadioMap, truth_db: Array) -> Figure:
    """Draw a map, the simulator's truth on the same raster, and their difference."""
    error_db = radio_map.value_db - truth_db
    most_db = max(1.0, float(np.nanmax(np.abs(error_db))))
    levels = radio_map.scale.colours | {"vmin": truth_db.min(), "vmax": truth_db.max()}
    errors = {"cmap": "RdBu_r", "vmin": -most_db, "vmax": most_db}
    groups = [
        Group([Panel(radio_map, radio_map.value_db, "Measured map")], None, levels),
        Group([Panel(radio_map, truth_db, "Simulator's truth")], radio_map.label, levels),
        Group([Panel(radio_map, error_db, "Error")], "Error (dB)", errors),
    ]
    return sheet(groups, "")


def readings_figure(measurements: MeasurementSet, used: Array) -> Figure:
    """Draw where and when the rows were taken. `used` (R,) marks those that maps rest on."""
    figure = Figure(figsize=(12, 4.8))  # A layout engine would take longer than the drawing.
    where, bar, when = (
        figure.add_axes((left, 0.16, width, 0.78))
        for left, width in ((0.06, 0.3), (0.37, 0.013), (0.525, 0.465))
    )
    step = len(used) // 30_000 + 1
    xy, value_db, used = (
        measurements.all_xy[::step],
        measurements.rows["value_db"][::step],
        used[::step],
    )
    rows = np.arange(len(used)) * step
    where.plot(*xy[~used].T, ".", color="#c4c4c4", markersize=2)
    dots = where.scatter(xy[used, 0], xy[used, 1], c=value_db[used], s=5, linewidths=0)
    figure.colorbar(dots, bar).set_label(measurements.unit, parse_math=False)
    where.set(
        aspect="equal",
        adjustable="datalim",
        title="Readings",
        **axis_labels(measurements.info.frame),
    )
    when.plot(rows[~used], value_db[~used], ".", color="#c4c4c4", markersize=2, label="Left out")
    when.plot(rows[used], value_db[used], ".", markersize=2, label="Used")
    if "limit_db" in measurements.rows and measurements.flagged(Flag.BELOW_LIMIT).any():
        where.plot(*xy[measurements.below_limit[::step]].T, "v", color="#c62828", markersize=2)
        limit_db = measurements.rows["limit_db"][::step]
        label = "Only this limit" if measurements.info.column else "Below this limit"
        when.plot(rows, limit_db, "v", color="#c62828", markersize=2, label=label)
    when.set(xlabel="Row", title="In the order measured")
    when.set_ylabel(measurements.unit, parse_math=False)
    figure.legend(loc="lower right", ncols=3, markerscale=4, frameon=False)
    return figure
