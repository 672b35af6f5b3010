"""Writes CSV tables."""

import csv
import math
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.files import atomic_output

_CHUNK_ROWS = 10_000


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table. NaN becomes an empty cell, and text never becomes a formula."""
    with atomic_output(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def write_columns(path: Path, *tables: dict[str, Array]) -> None:
    """Write tables with the same columns, one below the other."""
    chunks = (
        zip(*(column[n : n + _CHUNK_ROWS].tolist() for column in table.values()), strict=True)
        for table in tables
        for n in range(0, len(table["flags"]), _CHUNK_ROWS)
    )
    write_csv(path, list(tables[0]), chain.from_iterable(chunks))


def unescaped(text: str) -> str:
    """A cell's text without the mark that kept it from becoming a formula."""
    return text[1:] if text[:1] == "'" and _cell(text[1:]) == text else text


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    if isinstance(value, str) and value.startswith(tuple("=+-@' \t\r\n")):
        return "'" + value
    return value
