"""What lies under the interactive map: the user's GeoTIFF, or tiles from an address of theirs."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_log = logging.getLogger(__name__)
MAX_TILE_LATITUDE_DEG = 84.0


@dataclass(frozen=True)
class Backdrop:
    """A map's background, as the page holds it."""

    picture: str | None = None  # A data URL, north up.
    extent_m: tuple[float, ...] | None = None  # Its west, east, south and north edges.
    tiles: str | None = None
    attribution: str = ""

    @classmethod
    def of(
        cls,
        sets: Sequence[MeasurementSet],
        background: str | Path | None,
        tiles: str | None,
        attribution: str | None,
    ) -> Self | None:
        """Check a public function's keywords, and read the picture around the sets' rows.

        The picture's edges are in metres from the origin of the first set's frame.
        """
        if background is None and tiles is None:
            refuse_unused("without --background or --tiles", attribution=attribution)
            return None
        if (frame := sets[0].info.frame) is None:
            raise InputError(
                f"{sets[0].info.source} is not georeferenced, so it has no background."
            )
        if tiles is not None:
            host = _host_of(tiles := tiles.strip())
            if abs(frame.latitude_deg) > MAX_TILE_LATITUDE_DEG:
                raise InputError("Tiles do not reach so near a pole; use --background.")
            attribution = attribution or f"Tiles from {host}"
            _log.info("The report will load tiles from %s, and holds any key in the address.", host)
        if background is None:
            return cls(tiles=tiles, attribution=attribution or "")
        from radiosurvey.figures.background import warped_picture  # GDAL is slow to load.

        north_up = LocalFrame(frame.latitude_deg, frame.longitude_deg)
        return cls(*warped_picture(Path(background), north_up, sets), tiles, attribution or "")


def _host_of(tiles: str) -> str:
    """Check a tile address, without repeating it, since it may hold a key."""
    start = re.match(r"(?i)https?://(?:[^/?#@]*@)?([^/?#\s]+)[/?]\S+$", tiles)
    fields = set(re.findall(r"\{(.*?)\}", tiles.replace("{-y}", "{y}")))
    if not start or not fields >= {"z", "x", "y"}:
        raise InputError(
            "--tiles needs an address with {z}, {x} and {y}, such as "
            "https://tiles.example.org/{z}/{x}/{y}.png."
        )
    if unknown := sorted(fields - {"z", "x", "y", "s"}):
        raise InputError(f"Fill in {{{unknown[0]}}} in the address of --tiles.")
    return start[1].removeprefix("{s}.")
