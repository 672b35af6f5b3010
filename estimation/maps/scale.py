"""The colour scale that the maps of one survey share."""

import difflib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError

DEFAULT_COLOUR_MAP = "viridis"


@dataclass(frozen=True)
class Scale:
    """Which colour a value gets, in every picture of a map and at every height."""

    low: float  # This and the next are in the set's unit.
    high: float
    colour_map: str = DEFAULT_COLOUR_MAP  # A name that matplotlib knows.
    std_high: float = 1.0  # The top of the standard deviation's scale, which starts at 0.

    @property
    def colours(self) -> dict[str, Any]:
        """The scale as matplotlib's `cmap`, `vmin` and `vmax`."""
        return {"cmap": self.colour_map, "vmin": self.low, "vmax": self.high}

    def changed(self, colour_range: Sequence[float] | None, colour_map: str | None) -> Self:
        """Return the scale with a user's range and colour map, where they are given."""
        low, high = checked_range(colour_range) or (self.low, self.high)
        name = checked_colour_map(colour_map) or self.colour_map
        return replace(self, low=low, high=high, colour_map=name)


def value_range(rasters: Iterable[Array | None]) -> tuple[float, float]:
    """Return the least and greatest value of some rasters. Equal ones are moved 0.5 apart."""
    values = np.concatenate([[], *(r[np.isfinite(r)] for r in rasters if r is not None)])
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    return (low - 0.5, high + 0.5) if math.isclose(low, high) else (low, high)


def beyond(rasters: Sequence[Array], low: float, high: float) -> str:
    """Say at which ends some rasters leave a scale, as a colour bar's `extend` does."""
    under, over = any((r < low).any() for r in rasters), any((r > high).any() for r in rasters)
    return ("neither", "min", "max", "both")[under + 2 * over]


def checked_range(colour_range: Sequence[float] | None) -> tuple[float, float] | None:
    """Return a user's colour range as (low, high), or refuse it."""
    if colour_range is None:
        return None
    try:
        low, high = map(float, colour_range)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(f"The colour range must be two numbers, lower first; not {colour_range}.")
    return low, high


def checked_colour_map(name: str | None) -> str | None:
    """Return matplotlib's spelling of a colour map's name in any letter case, or refuse it."""
    from matplotlib import colormaps

    if name is None or name in colormaps:
        return name
    known, word = {known.lower(): known for known in colormaps}, name.strip().lower()
    if word not in known:
        alike = difflib.get_close_matches(word, known) or ["viridis", "cividis", "turbo"]
        raise InputError(
            f"There is no colour map {name!r}; take one of matplotlib's, such as "
            f"{', '.join(known[word] for word in alike)}."
        )
    return known[word]
