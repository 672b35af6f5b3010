"""Reads the tables that `export` writes back into the sets that they came from."""

import json
import re
from itertools import count, takewhile

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.kinds import with_settings
from radiosurvey.processing.importers.logs.numbers import numbers
from radiosurvey.processing.importers.logs.table import Table
from radiosurvey.processing.sets.columns import column_names
from radiosurvey.processing.sets.flags import NO_POWER, Flag, flag_value
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.tables import unescaped
from radiosurvey.processing.stored.export import ABOUT, about_heading
from radiosurvey.processing.stored.migration import restored

_NEEDED = ("xm", "ym", "zm", "valuedb", "flags")


def read_exported(table: Table) -> MeasurementSet | None:
    """Read a table that `export` wrote back into its set.

    None for any other table, and for an export that has lost its description or a column.
    """
    places = {_plain(column.text): n for n, column in enumerate(table.headings.all)}
    if ABOUT not in places:
        return None
    at = places[ABOUT]
    described = (row for row in table.rows() if len(row) > at and row[at].strip().startswith("{"))
    if (first := next(described, None)) is None:
        return None
    pieces = takewhile(places.__contains__, (_plain(about_heading(n)) for n in count()))
    try:
        about = json.loads("".join(unescaped(first[places[piece]]) for piece in pieces))
        info, types = Info(**with_settings(about["info"])), dict(about["types"])
        names = {name: column_names(name, info) for name in types}
        wanted = [_plain(part) for name in types for part in names[name] or [name]]
        if not places.keys() >= {*wanted, *_NEEDED}:
            return None
        texts = table.columns(places[name] for name in wanted)
        rows = {}
        for name, kind in types.items():
            parts = [_parsed(name, kind, texts[places[_plain(n)]]) for n in names[name] or [name]]
            rows[name] = np.column_stack(parts) if names[name] else parts[0]
        unmeasured = np.isnan(rows["value_db"]) & (rows["flags"] & NO_POWER == 0)
        unplaced = np.isnan(rows["x_m"] + rows["y_m"])
        rows["flags"][unmeasured] |= Flag.NO_VALUE.value
        rows["flags"][unplaced] |= Flag.NO_POSE.value
        return restored(rows, about["info"]).select(~(unmeasured & unplaced))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(
            f"{table.path}: the column {ABOUT!r} is damaged; delete it, and import again."
        ) from None


def _plain(heading: str) -> str:
    return re.sub(r"[ _]", "", heading.lower())


def _parsed(name: str, kind: str, texts: list[str]) -> Array:
    if name == "flags":
        return np.array([flag_value(text) for text in texts], np.uint32)
    if kind == "text":
        return np.array([unescaped(text).encode() for text in texts], "S")
    if (dtype := np.dtype(kind)).kind not in "fiub":
        raise ValueError(kind)
    return (numbers(texts) if dtype.kind == "f" else np.nan_to_num(numbers(texts))).astype(dtype)
