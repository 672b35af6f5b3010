"""The pictures of the studies and of training."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from radiosurvey.estimation.estimators.networks.card import Card

_CURVE_COLUMNS, _SHORT_CURVE = 4, 10
Rows = Sequence[dict[str, Any]]
_METRICS = {
    "rmse": "RMSE",
    "rmse_g": "RMSE G",
    "rmse_g_nobs": "RMSE G-nobs",
    "rmse_g_all": "RMSE G-all",
}


def study_figure(study: str, rows: Rows) -> Figure:
    """Draw a study's results, from the rows that `benchmark` returns."""
    if study not in ("distance", "density", "combining", "training-sets"):
        return _patch_figure(study, [row for row in rows if row["observations"] != "mean"])
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots()
    if study == "distance":
        _curves(axes, rows, ["estimator"], "distance_m", "error")
        axes.set(xlabel="From the transmitter to the area's centre (m)", ylabel="RMSE (dB)")
    elif study == "density":
        _curves(axes, rows, ["scenario", "estimator"], "per_1000_square_wavelengths", "error")
        axes.set(xlabel="Observations for 1,000 square wavelengths", ylabel="RMSE (dB)")
    elif study == "training-sets":
        _curves(axes, rows, ["estimator"], "training_sets", "error")
        axes.set(xlabel="Flights trained on", ylabel="RMSE G-all at 30 observations (dB)")
    else:
        for name, group in _groups(rows, ["combine"]).items():
            y_m, value_db, ripple_db = (
                _values(group, key) for key in ("y_m", "value_db", "ripple_db")
            )
            if name == "readings":
                axes.plot(y_m, value_db, "k.", alpha=0.4, label=name)
            else:
                axes.plot(y_m, value_db, label=f"{name} (ripple {ripple_db[0]:.2f} dB)")
        axes.set(xlabel="y (m)", ylabel="dB", title="Column 41 of flight 000")
    axes.legend()
    return figure


def learning_figure(cards: Mapping[str, Card]) -> Figure:
    """Draw each network's training and validation error in dB against the step, under its title."""
    columns = min(len(cards), _CURVE_COLUMNS)
    rows = math.ceil(len(cards) / columns)
    figure = Figure(figsize=(4.5 + 2 * columns, 1.8 + 2.2 * rows), layout="constrained")
    for number, (title, card) in enumerate(cards.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        steps = [check.step for check in card.curve]
        training_db = [check.training_db or math.nan for check in card.curve]
        axes.plot(steps, training_db, ".-", label="Training")
        axes.plot(steps, [check.validation_db for check in card.curve], ".-", label="Validation")
        axes.plot(card.best.step, card.best.validation_db, "ko", label="Kept")
        axes.set(xlabel="Step", ylabel="RMSE (dB)", title=title)
        if len(steps) > _SHORT_CURVE:  # Then the fall of the first steps would hide all the rest.
            later_db = training_db[1:] + [check.validation_db for check in card.curve[1:]]
            margin_db = (max(later_db) - min(later_db)) / 10 + 1e-3
            axes.set_ylim(min(later_db) - margin_db, max(later_db) + margin_db)
        axes.locator_params("x", nbins=4, integer=True)
        axes.grid(alpha=0.3)
    figure.axes[-1].legend()
    return figure


def _patch_figure(study: str, rows: Rows) -> Figure:
    by_metric = _groups(rows, ["metric"])
    figure = Figure(figsize=(max(5.5, 3.6 * len(by_metric)), 6.4), layout="constrained")
    panels = figure.subplots(2, len(by_metric), sharex=True, squeeze=False)
    for (above, below), (metric, group) in zip(panels.T, by_metric.items(), strict=True):
        _curves(above, group, ["estimator"], "observations", "error")
        _curves(below, group, ["estimator"], "observations", "difference")
        above.set_title(_METRICS[metric])
        below.set_xlabel("Observations")
    panels[0, 0].set_ylabel("Error (dB)")
    panels[1, 0].set_ylabel(f"Difference from {rows[0]['baseline']} (dB)")
    panels[0, 0].legend()
    figure.suptitle(f"{study}, with 95 % intervals")
    return figure


def _curves(axes: Axes, rows: Rows, by: list[str], x_key: str, quantity: str) -> None:
    for label, group in _groups(rows, by).items():
        x = _values(group, x_key)
        (line,) = axes.plot(x, _values(group, f"{quantity}_db"), "o-", markersize=4, label=label)
        low, high = _values(group, f"{quantity}_low_db"), _values(group, f"{quantity}_high_db")
        axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.grid(alpha=0.3)


def _groups(rows: Rows, keys: list[str]) -> dict[str, list[dict[str, Any]]]:
    groups = defaultdict(list)
    for row in rows:
        groups[": ".join(row[key] for key in keys)].append(row)
    return groups


def _values(rows: Rows, key: str) -> list[float]:
    return [row[key] for row in rows]
