"""Checks the keywords that say what is mapped, and how it is clipped and drawn."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.survey.polygon_files import read_outline
from radiosurvey.api.common import chosen, require_number
from radiosurvey.estimation.maps.any_column import column_named, column_set, is_level
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.scale import checked_colour_map, checked_range
from radiosurvey.estimation.maps.volume import require_heights
from radiosurvey.figures.map_plots import PANELS
from radiosurvey.figures.style import FigureStyle
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet

MAX_HEIGHTS = 20


def laid_out(
    options: MapOptions, resolution: float | None, at_height: float | Sequence[float] | None
) -> MapOptions:
    """Add the user's pixel size and heights to a map's options."""
    require_number("resolution", resolution, 0.001, 1e6)
    try:
        heights_m = np.unique(np.asarray(() if at_height is None else at_height, float)).tolist()
    except (TypeError, ValueError):
        raise InputError(f"at_height takes heights in metres; not {at_height!r}.") from None
    for height_m in heights_m:
        require_number("at_height", height_m, -1e4, 1e5)
    if len(heights_m) > MAX_HEIGHTS or len(np.unique(np.round(heights_m, 1))) < len(heights_m):
        raise InputError(f"--at-height takes up to {MAX_HEIGHTS} heights, at least 0.1 m apart.")
    if heights_m:
        require_heights(options, "--at-height")
    return replace(options, resolution_m=resolution, heights_m=tuple(heights_m))


def drawn_as(
    options: MapOptions,
    clip: str | Path | None,
    colour_range: Sequence[float] | None,
    colour_map: str | None,
) -> MapOptions:
    """Add the user's polygon and colours to a map's options."""
    corners = () if clip is None else read_outline(Path(clip), "--clip").tolist()
    return replace(
        options,
        clip=tuple(map(tuple, corners)),
        colour_range=checked_range(colour_range),
        colour_map=checked_colour_map(colour_map),
    )


def column_to_map(
    sets: Sequence[MeasurementSet],
    word: str | None,
    options: MapOptions,
    metric: str | None,
    by_cell: bool,
    channel: str | None,
) -> MeasurementSet | None:
    """Return the set that maps the column which a user names, or None if that is the level."""
    if not (name := column_named(sets[0], word)):
        return None
    refuse_unused("with --column", metric=metric, by_cell=by_cell, channel=channel)
    if len(sets) > 1 or (is_level(name) and origin_of(sets[0]).hears_several_cells(sets[0])):
        raise InputError(f"A map of {name} would mix several cells; name the set of one.")
    mapped = column_set(sets[0], name)
    if (options.combine or "").startswith("linear") and not is_level(name):
        raise InputError(f"--combine {options.combine} is for levels; use db-mean or db-median.")
    return mapped


def chosen_panels(
    panels: str | Sequence[str], options: MapOptions, style: FigureStyle, has_cells: bool
) -> tuple[str, ...]:
    """Return the names of the panels to draw, or none for the usual ones.

    It refuses a panel that the map will lack, and an option that one figure would not show.
    """
    words = re.findall(r"[^\s,]+", panels if isinstance(panels, str) else ",".join(panels))
    names = tuple(dict.fromkeys(str(chosen("panel", word, PANELS)) for word in words))
    for name in names:
        if name in ("server", "margin") and not has_cells:
            raise InputError(f"The panel {name} needs a map of several cells.")
        if name in ("std", "probability") and not options.build(1.0).gives_std:
            raise InputError(f"The panel {name} needs an uncertainty; auto and kriging give one.")
    has_threshold = options.threshold_db is not None
    if style.file and names:
        refuse_unused(
            f"on a figure of only {', '.join(names)}",
            threshold=has_threshold and "probability" not in names,
            colour_range=options.colour_range and "estimate" not in names,
            colour_map=options.colour_map and "estimate" not in names,
        )
    if has_cells and has_threshold and style.file and not names:
        return "server", "estimate", "probability"
    return names
