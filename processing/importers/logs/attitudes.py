"""Roll, pitch and yaw in the columns of a log or a track."""

import re

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.importers.logs.headings import Headings
from radiosurvey.processing.importers.logs.numbers import numbers
from radiosurvey.processing.importers.logs.table import Texts

_KEY = "(osd|att|attitude|uav|drone|vehicle)?{}(angle)?(deg|degrees|rad|radians)?"
_FULL_TURN_RAD = 6.3


def attitude_columns(headings: Headings) -> dict[str, int]:
    """Find the columns of "roll", "pitch" and "yaw". Without a yaw the others are of no use.

    A phone's "heading" is its course over the ground, so one counts only beside roll and pitch.
    """

    def first(word: str) -> int | None:
        keys = enumerate(column.key for column in headings.all)
        return next((n for n, key in keys if re.fullmatch(_KEY.format(word), key)), None)

    found = {"roll": first("roll"), "pitch": first("pitch")}
    yaws = ["yaw", "compassheading"] + ([] if None in found.values() else ["heading"])
    found["yaw"] = next((n for n in map(first, yaws) if n is not None), None)
    return {} if found["yaw"] is None else {r: n for r, n in found.items() if n is not None}


def read_attitude_deg(headings: Headings, found: dict[str, int], texts: Texts) -> Array | None:
    """Read roll, pitch and yaw (N, 3), NaN where unknown. None if they may as well be radians."""
    attitude_deg, is_stated = np.full((texts.length, 3), np.nan), False
    for axis, role in enumerate(("roll", "pitch", "yaw")):
        if role in found:
            text = headings[found[role]].text.lower()
            scale = np.degrees(1) if "rad" in text else 1
            attitude_deg[:, axis] = scale * numbers(texts[found[role]])
            is_stated |= bool(re.search("rad|deg|°", text))
    attitude_deg[np.abs(attitude_deg) > 360] = np.nan
    is_small = 0 < np.nanmax(np.abs(attitude_deg), initial=0) < _FULL_TURN_RAD
    return None if is_small and not is_stated else attitude_deg
