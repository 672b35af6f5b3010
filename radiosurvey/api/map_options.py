"""Checks the keywords that say how maps are clipped and drawn."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.survey.polygon_files import read_outline
from radiosurvey.api.common import chosen
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.scale import checked_colour_map, checked_range
from radiosurvey.figures.map_plots import PANELS
from radiosurvey.figures.style import FigureStyle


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
