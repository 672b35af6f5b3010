"""Which entries of a log's reading column are readings, of what, and in which unit."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.receivers.modem.replies import METRICS, Metric
from radiosurvey.processing.importers.logs.names import ANY_LEVEL, METRIC_OF, Heading

TECHNOLOGIES = {
    "nr": r"\b5G(?!H)|\bNR",
    "lte": r"(?<![\d.])4G(?!H)|LTE|E-?UTRA",
    "3g": r"\b3G(?!H)|UMTS|WCDMA|HS[DU]?PA|EVDO|TD-?SCDMA",
    "2g": r"\b2G(?!H)|GSM|EDGE|GPRS|CDMA|1XRTT",
}
_UNITS = {unit.lower(): unit for unit in ("dB", "dBm", "dBFS")}
_METRICS = METRICS | {"level": METRICS["rssi"]}  # RSCP or RxLev, of 3G and 2G
_ANY_READING = Metric("dB", -200, 200)
_SUSPECTS_DB, _FAR_DB = (0, -1, 99, 127, -99, -127, -128), 25


def keep_technology(
    labels: Sequence[str], column: Heading, chosen: str | None, source: str
) -> tuple[set[str], Array, list[str]]:
    """The technologies that are kept, the rows of any other, and those rows' labels.

    Only LTE and NR have an RSRP, RSRQ or SINR; apps fill those columns with another quantity
    on older networks. The meaning of a plain "level" changes with the technology.
    """
    index, names = pd.factorize(np.array(labels, object))
    kinds = [
        next((kind for kind, p in TECHNOLOGIES.items() if re.search(p, name.upper())), name.strip())
        for name in names
    ]
    present = TECHNOLOGIES.keys() & kinds
    if not (chosen or present):  # No cellular log.
        return set(), np.zeros(len(index), bool), []
    if chosen:
        kept = {chosen}
    elif METRIC_OF.get(column.key) in ("rsrp", "rsrq", "sinr"):
        kept = {"lte", "nr", ""}
    elif len(kept := present & {"lte"} or present) > 1:
        raise InputError(f"{source} mixes {', '.join(sorted(kept))}; choose with --technology.")
    other = np.array([kind not in kept for kind in kinds], bool)
    return kept, other[index], sorted({name.strip()[:12] or "none" for name in names[other]})


def metric_of(column: Heading, technologies: Collection[str], is_cellular: bool) -> str | None:
    """Return the cellular metric that a column holds, such as "rsrp", or None."""
    if column.key in ANY_LEVEL.split() and (technologies or is_cellular):
        return "rsrp" if {"lte", "nr"} & set(technologies) else "level"
    return METRIC_OF.get(column.key)


def placeholders(value_db: Array, metric: str | None, named: Collection[float]) -> Array:
    """Mark the entries (N,) that stand for "no value". `named` are the user's own such numbers."""
    limits = _METRICS[metric] if metric else _ANY_READING
    false: Array = (value_db <= limits.above) | (value_db >= limits.below)
    false |= np.isin(value_db, (limits.placeholder, *named))
    # These can be readings too, but not when they lie far from all the others.
    others = value_db[np.isfinite(value_db) & ~false & ~np.isin(value_db, _SUSPECTS_DB)]
    for level_db in _SUSPECTS_DB if len(others) and metric != "rsrp" else ():
        false |= (value_db == level_db) & (np.abs(others - level_db).min() > _FAR_DB)
    return false


def unit_of(
    column: Heading, stated: Collection[str], metric: str | None, value_db: Array, source: str
) -> str:
    """Work out the readings' unit. `stated` are the entries of a column of units, if any."""
    if column.unit == "linear":
        raise InputError(f"{source}: {column.text!r} is not in dB or dBm; convert it first.")
    units = {_UNITS[key] for text in stated if (key := text.strip().lower()) in _UNITS}
    if len(units) > 1:
        raise InputError(f"{source} mixes the units {', '.join(sorted(units))}.")
    if units or column.unit in _UNITS.values():
        return units.pop() if units else column.unit
    if metric:
        return _METRICS[metric].unit
    return "dBm" if column.key in ANY_LEVEL.split() and not (value_db > 0).any() else "dB"
