"""Writes CSV tables."""

import csv
import math
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.files import atomic_output

_CHUNK_ROWS = 10_000


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table. NaN becomes an empty cell, and text never becomes a formula."""
    _write(path, header, (map(_cell, row) for row in rows))


def write_columns(path: Path, *tables: dict[str, Array]) -> None:
    """Write tables with the same columns, one below the other."""
    chunks = (
        zip(*(_cells(column[n : n + _CHUNK_ROWS]) for column in table.values()), strict=True)
        for table in tables
        for n in range(0, len(next(iter(table.values()))), _CHUNK_ROWS)
    )
    _write(path, list(tables[0]), chain.from_iterable(chunks))


def unescaped(text: str) -> str:
    """A cell's text without the mark that kept it from becoming a formula."""
    return text[1:] if text[:1] == "'" and _cell(text[1:]) == text else text


def _write(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with atomic_output(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(rows)


def _cells(column: Array) -> Any:
    """A column's cells. Only text and NaN need a look at each."""
    is_plain = column.dtype.kind in "biuf" and not np.isnan(column).any()
    return column.tolist() if is_plain else map(_cell, column.tolist())


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    if isinstance(value, str) and value.startswith(tuple("=+-@' \t\r\n")):
        return "'" + value
    return value
