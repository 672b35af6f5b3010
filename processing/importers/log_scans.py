"""Works out which rows of a log with a column `cell` were heard at once."""

from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_CELLS_A_MOMENT, _CELLS_A_PLACE = 1.25, 1.8
_TURNS = 1 / 3
_JUMP_DB = 3.0


class Scans(NamedTuple):
    """How a log lists its cells."""

    number: Array  # (R,): each row's scan, rising with time
    several: bool  # It follows several cells, and not the serving one alone.
    by_level: bool  # A cell that a scan lacks was weaker than those that it has.


def scans_of(log: MeasurementSet) -> Scans:
    """Group a log's rows into scans: those of one moment, one round of the cells, or one each."""
    rows, timed = log.rows, np.isfinite(log.rows.get("time_s", np.nan)).any()
    order = np.argsort(rows["time_s"], kind="stable") if timed else np.arange(len(log.kept))
    cell, kept = np.unique(rows["cell"], return_inverse=True)[1][order], log.kept[order]
    place = _by_first_row(np.nan_to_num(log.all_xy[order]) @ [1, 1j])
    second = np.nan_to_num(np.floor(rows["time_s"][order])) if timed else 0
    moment = _by_first_row(place + 1j * second)
    in_rows = np.argsort(order)

    def cells_in_each(group: Array) -> float:
        return len(np.unique((group + 1j * cell)[kept])) / max(len(np.unique(group[kept])), 1)

    if cells_in_each(moment) > (_CELLS_A_MOMENT if timed else _CELLS_A_PLACE):
        return Scans(moment[in_rows], True, True)
    changes = np.diff(cell[kept]) != 0
    take_turns = changes.sum() > _TURNS * kept.sum() or cells_in_each(place) > _CELLS_A_PLACE
    separate = log.info.separate_cells and changes.any()
    if separate or (take_turns and not _is_one_level(rows["value_db"][order][kept], cell[kept])):
        return Scans(_rounds(cell)[in_rows], True, False)
    return Scans(in_rows, False, True)


def _is_one_level(level_db: Array, cell: Array) -> bool:
    """Whether the level runs on across the changes of cell, as it does across handovers."""
    across_db = np.abs(np.diff(level_db))[np.diff(cell) != 0]
    by_cell = np.argsort(cell, kind="stable")
    within_db = np.abs(np.diff(level_db[by_cell]))[np.diff(cell[by_cell]) == 0]
    if len(within_db) < len(across_db) / 2:  # No phone finds a new cell at every other row.
        return False
    return bool(across_db.mean() <= 1.5 * np.median(within_db) + _JUMP_DB)


def _rounds(cell: Array) -> Array:
    """Number the rounds of a receiver that visits cells in turn. One ends when a cell repeats."""
    numbers, seen, number = np.empty(len(cell), int), set[int](), 0
    for row, own in enumerate(cell.tolist()):
        if own in seen:
            seen, number = set(), number + 1
        seen.add(own)
        numbers[row] = number
    return numbers


def _by_first_row(keys: Array) -> Array:
    """For each row, the first row with the same key."""
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    rows: Array = first[index]
    return rows
