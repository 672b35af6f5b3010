"""The figures of a propagation study, in the width of a journal's page."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter
from scipy.special import expit

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.propagation.analysis import Analysis
from radiosurvey.estimation.propagation.distribution import normal_scores
from radiosurvey.estimation.propagation.fading import fades_db
from radiosurvey.estimation.propagation.fits import ChannelFit
from radiosurvey.estimation.propagation.intervals import Estimate
from radiosurvey.estimation.propagation.one_height import Height
from radiosurvey.estimation.propagation.rice import Fades
from radiosurvey.figures.propagation.findings import scaled
from radiosurvey.figures.propagation.tables import label_of

_MAX_DOTS, _MARKERS = 6000, "os^Dv<>p"
# These can be told apart by the colour-blind, and by their dashes in grey print.
_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
_MODELS: dict[str, dict[str, Any]] = {
    "two rays": {"color": "#e69f00", "linewidth": 0.8, "alpha": 0.75, "zorder": 2},
    "free space": {"color": "black", "linestyle": ":", "linewidth": 1.4, "zorder": 3},
    "close-in": {"color": "#009e73", "linestyle": "--", "linewidth": 1.6, "zorder": 5},
    "floating intercept": {"color": "#0072b2", "linewidth": 1.8, "zorder": 4},
}
Style = dict[str, Any]


def draw_path_loss(analysis: Analysis, index: int, ax: Axes) -> None:
    """Draw one height's readings against distance, with the fitted and the physical models."""
    readings, fit, site = analysis.heights[index].readings, analysis.fits[index], analysis.site
    assert readings.distance_m is not None
    sign, step = -1 if site.is_absolute else 1, len(readings) // _MAX_DOTS + 1
    distance_m, level_db, below = (
        column[::step] for column in (readings.distance_m, sign * readings.level_db, readings.below)
    )
    dots: Style = {"linewidths": 0, "rasterized": True, "s": 4 if len(below) > 1000 else 10}
    ax.scatter(distance_m[~below], level_db[~below], c="#a9b1bb", label="readings", **dots)
    if below.any():
        ax.scatter(distance_m[below], level_db[below], c="#cc79a7", label="limits", **dots)
    along_m = np.geomspace(readings.distance_m.min(), readings.distance_m.max(), 3000)
    shifted = "" if site.is_absolute and site.frequency_hz else ", shifted"
    for name, model in analysis.models(index).items():
        label = name + shifted if name in ("free space", "two rays") else name
        curve_db = sign * model(along_m, float(np.median(readings.height_m)))
        ax.plot(along_m, curve_db, label=label, **_MODELS[name])
    ax.set(xscale="log", xlabel="Distance (m)")
    ax.set_ylabel("Path loss (dB)" if site.is_absolute else _level_label(analysis))
    _plain_log_ticks(ax.xaxis)
    said = [] if fit.height_m is None else [f"Height {label_of(fit)}"]
    if fit.path_loss_exponent.value is not None:
        said.append(f"n = {fit.path_loss_exponent:.2f}")
    ax.set_title(": ".join(said), fontsize="medium")
    ax.grid(alpha=0.25, which="both", linewidth=0.5)


def path_loss_figure(analysis: Analysis) -> Figure | None:
    """Path loss against distance, with a panel for each height."""
    if not analysis.heights[0].lines:
        return None
    figure, axes = _panels(len(analysis.heights), share=True)
    entries: dict[str, Any] = {}
    for index, ax in enumerate(axes):
        draw_path_loss(analysis, index, ax)
        entries |= dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
    for index, ax in enumerate(axes):
        ax.set_ylabel("" if index % 2 else ax.get_ylabel())
        ax.tick_params(labelbottom=True)
        _plain_log_ticks(ax.xaxis)
    place: Style = {"loc": "outside lower center", "ncols": 3, "frameon": False, "markerscale": 3}
    figure.legend(entries.values(), entries.keys(), **place)
    return figure


def shadowing_figure(analysis: Analysis) -> Figure | None:
    """The local means against a normal distribution, and their correlation."""
    if not any(height.distribution for height in analysis.heights):
        return None
    figure, (left, right) = _panels(2)
    for _, height, style in _series(analysis):
        if not (found := height.distribution):
            continue
        scores, colour = normal_scores(len(found.local_db)), style["color"]
        left.plot(scores, found.local_db, ".", color=colour, markersize=2, rasterized=True)
        line_db = found.local_db.mean() + found.local_db.std() * scores
        left.plot(scores, line_db, color=colour, linewidth=0.7)
        right.plot(found.separation_m, found.correlation, linestyle="", **style)
        right.plot(found.separation_m, found.expected, color=colour, linewidth=1)
    left.set(xlabel="Quantile of the normal distribution", ylabel="Local mean less trend (dB)")
    right.plot([], [], color="grey", linewidth=1, label="model")
    right.set(xlabel="Separation (m)", ylabel="Correlation of local means", xlim=(0, None))
    return _with_legend(figure, right)


def fading_figure(analysis: Analysis) -> Figure | None:
    """The distribution of the fades, beside the Rician one of the fitted K-factor."""
    figure, (ax,) = _panels(1)
    shares, lowest_db = expit(np.linspace(-6, 5, 28)), -1.0
    for fit, height, style in _series(analysis):
        if height.fading and fit.k_factor.value is not None:
            if len(fades := fades_db(height.split, height.fading.lag)):
                seen = shares[shares * len(fades) >= 3]
                ax.plot(np.quantile(fades, seen), seen, linestyle="", **style)
            fitted_db = Fades.rician(fit.k_factor.value).quantile_db(shares)
            ax.plot(fitted_db, shares, color=style["color"], linewidth=1)
            lowest_db = min(lowest_db, fitted_db[0])
    if not ax.lines:
        return None
    ax.plot([], [], color="grey", linewidth=1, label="Rician fit")
    ax.plot(Fades.rician(0).quantile_db(shares), shares, ":", color="black", label="Rayleigh")
    ax.set(yscale="log", xlabel="Level about the local mean power (dB)", ylabel="Share below")
    ax.set_xlim(left=max(2 * lowest_db, -32))
    return _with_legend(figure, ax)


def elevation_figure(analysis: Analysis) -> Figure | None:
    """Level, spread and delay spread against the elevation seen from the transmitter."""
    bands = [band for height in analysis.heights for band in height.elevations]
    if not bands:
        return None
    level = _level_label(analysis)
    panels = {"level_db": level, "level_at_1m_db": level.replace(" (", " + 20 log d (", 1)}
    panels["spread_db"] = "Spread about the trend (dB)"
    if any(band.delay_spread_s.high is not None for band in bands):
        panels["delay_spread_s"] = "Median delay spread (ns)"
    figure, axes = _panels(len(panels), columns=3 if len(panels) == 3 else 2)
    for ax, (name, label) in zip(axes, panels.items(), strict=True):
        for _, height, style in _series(analysis):
            values = [_shown(band, name) for band in height.elevations]
            _draw_estimates(ax, [band.elevation_deg for band in height.elevations], values, style)
        ax.set(xlabel="Elevation (degrees)", ylabel=label)
    return _with_legend(figure, axes[0])


def height_figure(analysis: Analysis) -> Figure | None:
    """The numbers of each height against that height."""
    panels = {
        "mean_level_db": f"Mean {_level_label(analysis)[0].lower()}{_level_label(analysis)[1:]}",
        "path_loss_exponent": "Path-loss exponent",
        "scatter_db": "Spread about the trend (dB)",
        "shadowing_db": "Shadowing (dB)",
        "decorrelation_m": "Decorrelation distance (m)",
        "k_factor_db": "K-factor (dB)",
        "delay_spread_s": "Median delay spread (ns)",
    }
    fits = analysis.fits
    if len(fits) < 2:
        return None
    names = [n for n in panels if any(getattr(fit, n).value is not None for fit in fits)]
    figure, axes = _panels(len(names), columns=3)
    style: Style = {"color": _COLOURS[0], "marker": "o", "markersize": 4}
    for ax, name in zip(axes, names, strict=True):
        values = [_shown(fit, name) for fit in fits]
        _draw_estimates(ax, [height.height_m for height in analysis.heights], values, style)
        ax.set(xlabel="Height (m)", ylabel=panels[name])
        if name == "decorrelation_m":
            ax.set_yscale("log")
            _plain_log_ticks(ax.yaxis)
    return figure


def spacing_figure(analysis: Analysis) -> Figure | None:
    """The error of a map against the spacing of its lines."""
    if not any(height.thinnings for height in analysis.heights):
        return None
    figure, (ax,) = _panels(1)
    for fit, height, style in _series(analysis):
        errors_db = [thinning.error_db for thinning in height.thinnings]
        _draw_estimates(ax, [thinning.spacing_m for thinning in height.thinnings], errors_db, style)
        if height.fading and fit.fast_fading_db.value is not None:
            floor_db = math.hypot(fit.fast_fading_db.value, height.fading.noise_db)
            ax.axhline(floor_db, color=style["color"], linestyle=":", linewidth=1)
    if any(height.fading for height in analysis.heights):
        ax.plot([], [], ":", color="grey", linewidth=1, label="fast fading and noise alone")
    ax.set(xlabel="Line spacing (m)", ylabel="RMS error on hidden lines (dB)")
    ax.set(xlim=(0, None), ylim=(0, None))
    return _with_legend(figure, ax)


FIGURES: dict[str, Callable[[Analysis], Figure | None]] = {
    "path-loss": path_loss_figure,
    "shadowing": shadowing_figure,
    "fading": fading_figure,
    "elevation": elevation_figure,
    "height": height_figure,
    "spacing": spacing_figure,
}


def _panels(count: int, columns: int = 2, share: bool = False) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    size = (4.8, 3.8) if count == 1 else (7.2, 0.4 + rows * (2.7 if columns == 2 else 2.3))
    figure = Figure(figsize=size, layout="constrained")
    axes = list(figure.subplots(rows, columns, sharex=share, sharey=share, squeeze=False).flat)
    for ax in axes[count:]:
        ax.remove()
    for ax in axes[:count]:
        ax.grid(alpha=0.25, linewidth=0.5)
    return figure, axes[:count]


def _series(analysis: Analysis) -> Iterator[tuple[ChannelFit, Height, Style]]:
    count = len(analysis.fits)
    many = colormaps["viridis"](np.linspace(0, 0.9, count))
    for n, (fit, height) in enumerate(zip(analysis.fits, analysis.heights, strict=True)):
        colour = _COLOURS[n] if count <= len(_COLOURS) else tuple(many[n])
        style = {"color": colour, "marker": _MARKERS[n % len(_MARKERS)], "markersize": 3.5}
        yield fit, height, style | {"label": label_of(fit) if count > 1 else "measured"}


def _shown(record: object, name: str) -> Estimate:
    return scaled(getattr(record, name), 1e9 if name == "delay_spread_s" else 1)


def _draw_estimates(ax: Axes, at: Sequence[float], values: list[Estimate], style: Style) -> None:
    """Values with their intervals. One that has only an upper limit is an open triangle."""
    table: Array = np.array([[e.value, e.low, e.high] for e in values], float).reshape(-1, 3)
    (value, low, high), x, colour = table.T, np.array(at), style["color"]
    ax.plot(x, value, linewidth=1, **style)
    given, limited = np.isfinite(value), np.isnan(value) & np.isnan(low)
    ax.vlines(x[given], low[given], high[given], color=colour, linewidth=0.9, alpha=0.6)
    ax.plot(x[limited], high[limited], "v", color=colour, markerfacecolor="none")


def _with_legend(figure: Figure, ax: Axes) -> Figure:
    handles, labels = ax.get_legend_handles_labels()
    columns = 6 if figure.get_figwidth() > 6 else 3
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _level_label(analysis: Analysis) -> str:
    if analysis.site.is_absolute:
        return "Path gain (dB)"
    unit = analysis.info.unit.replace("$", r"\$")
    return f"{'Corrected level' if analysis.column == 'corrected_db' else 'Level'} ({unit})"


def _plain_log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    decades = math.log10(high / low)
    if decades > 0.5:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,)))
    else:
        axis.set_major_locator(MaxNLocator(5))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())
