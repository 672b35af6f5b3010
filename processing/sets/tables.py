"""Writes CSV tables."""

import csv
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.files import atomic_output
from radiosurvey.processing.measures.beacon.power.tracking import COLUMNS
from radiosurvey.processing.sets.flags import flag_names
from radiosurvey.processing.sets.measurement_set import OF_EACH_CELL, Info, MeasurementSet

ABOUT = "radiosurvey"
_CHUNK_ROWS = 10_000
_LEADING = ("x_m", "y_m", "z_m", "value_db")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """NaN becomes an empty cell, and text never becomes a spreadsheet's formula."""
    with atomic_output(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def write_blocks(
    path: Path, tables: Iterable[tuple[str, Array]], subbands: int, calibration_db: float | None
) -> None:
    """One row a block, from (capture name, block table) pairs."""

    def rows() -> Iterator[list[Any]]:
        for name, table in tables:
            for block, row in enumerate(table):
                levels = [*(row[column] for column in COLUMNS), *row["subband_dbfs"]]
                if calibration_db is not None:
                    levels.append(row["power_dbfs"] + calibration_db)
                rounded = [round(float(level), 4) for level in levels]
                yield [block, *rounded, flag_names(int(row["flags"])), name]

    extra = [f"subband_{n + 1}_dbfs" for n in range(subbands)]
    extra += [] if calibration_db is None else ["power_dbm"]
    write_csv(path, ["block", *COLUMNS, *extra, "flags", "capture"], rows())


def export_set(path: Path, measurements: MeasurementSet, every_row: bool) -> int:
    """Write the usable readings, or every row, and return how many.

    The first row's last cell describes the set, so that `import` can make the same one again.
    """
    rows = measurements.rows if every_row else measurements.select(measurements.kept).rows
    info, columns = measurements.info, dict[str, Array]()
    for name in (*_LEADING, *rows):
        table = rows[name].astype(np.uint8) if rows[name].dtype == bool else rows[name]
        names = column_names(name, info) if table.ndim > 1 else [name]
        columns |= dict(zip(names, table.T if table.ndim > 1 else [table], strict=True))
    columns["flags"] = np.array([flag_names(flags) for flags in rows["flags"].tolist()], object)
    count = len(rows["flags"])
    for name, text in (("cell", info.cell), ("metric", info.metric), ("unit", info.unit)):
        columns |= {name: np.full(count, text, object)} if text and name not in columns else {}
    about = {
        "info": info.model_dump(mode="json", exclude_none=True, exclude={"fingerprint"}),
        "types": {n: "text" if c.dtype.kind == "S" else c.dtype.name for n, c in rows.items()},
    }
    columns[ABOUT] = np.full(count, "", object)
    columns[ABOUT][:1] = json.dumps(about, separators=(",", ":"))
    chunks = (
        zip(*(column[n : n + _CHUNK_ROWS].tolist() for column in columns.values()), strict=True)
        for n in range(0, count, _CHUNK_ROWS)
    )
    write_csv(path, list(columns), chain.from_iterable(chunks))
    return count


def column_names(name: str, info: Info) -> list[str]:
    """Those of a set's column that has one entry for each sub-band or cell. Otherwise none."""
    if name == "subband_db":
        return [f"subband_{n + 1}_db" for n in range(len(info.subband_hz or ()))]
    return [f"{cell} {name}" for cell in info.cells or ()] if name in OF_EACH_CELL else []


def unescaped(text: str) -> str:
    return text[1:] if text[:1] == "'" and _cell(text[1:]) == text else text


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    text = value.decode() if isinstance(value, bytes) else value
    if isinstance(text, str) and text.startswith(("=", "+", "-", "@", "'", " ", "\t", "\r", "\n")):
        return "'" + text
    return text
