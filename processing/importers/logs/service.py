"""The rows of a log that had no service, and the upper limit that they set on the level."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from radiosurvey.acquisition.core.arrays import Array

NO_SERVICE = re.compile(
    r"(no|out[\W_]*of)[\W_]*(coverage|service|signal|network|cell|srv)|search(ing)?", re.I
)
NO_NETWORK = re.compile(r"-+|none|unknown", re.I)
# A receiver can lose service at levels up to these, even if it has reported lower ones.
_LOST_BELOW_DB = {"rsrp": -110.0, "level": -100.0, "rssi": -100.0, "rsrq": -15.0, "sinr": 0.0}
_WEAK_PERCENTILE = 5


def matching(texts: Sequence[str], pattern: re.Pattern[str]) -> Array:
    """Mark the entries (N,) that are nothing but the pattern."""
    index, labels = pd.factorize(np.array(texts, object))
    found: Array = np.array([bool(pattern.fullmatch(t[:40].strip())) for t in labels], bool)[index]
    return found


def without_service(
    columns: Sequence[Sequence[str]], networks: Sequence[str], unread: Array
) -> Array:
    """Mark the rows (N,) for which any of some columns says "no service" or the like.

    So are the rows `unread`, without a possible level, whose entry in `networks` is a dash or
    "unknown". An absent column is empty.
    """
    found = unread & matching(networks, NO_NETWORK) if networks else np.zeros(len(unread), bool)
    for texts in filter(None, columns):
        found |= matching(texts, NO_SERVICE)
    return found


def upper_limit_db(value_db: Array, metric: str | None) -> float:
    """The level below which a row without service lies, from the log's usable readings (N,).

    It is the level of the log's weak readings, which the receiver would have heard, and no lower
    than the level at which receivers usually lose service.
    """
    weak_db = float(np.percentile(value_db, _WEAK_PERCENTILE))
    return max(weak_db, _LOST_BELOW_DB.get(metric or "", -np.inf))
