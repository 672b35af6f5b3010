"""Tells a log of serving cells, which gives one map, from a log of several cells heard at once."""

import numpy as np

from radiosurvey.processing.sets.measurement_set import MeasurementSet

_CELLS_AT_ONCE, _TURNS_SHARE, _JUMP_DB = 1.25, 1 / 3, 3.0


def mixes_cells(log: MeasurementSet) -> bool:
    """Whether one map of a log with the column `cell` would mix the levels of several cells.

    A serving cell may change on every row. But there is only one at a time, and its level carries
    on across a handover, where a scanner that visits cells in turn jumps between their levels.
    """
    names, cells = np.unique(log.rows["cell"][log.kept], return_inverse=True)
    if len(names) < 2 or log.info.separate_cells:
        return len(names) > 1
    seconds = np.nan_to_num(np.floor(log.rows.get("time_s", np.zeros(len(log.kept)))[log.kept]))
    places = np.unique(log.xy @ [1, 1j], return_inverse=True)[1]
    moments, index = np.unique(places + 1j * seconds, return_inverse=True)
    if len(np.unique(index + 1j * cells)) > _CELLS_AT_ONCE * len(moments):
        return True
    if (turns := np.diff(cells) != 0).mean() <= _TURNS_SHARE:
        return False
    order = np.argsort(cells, kind="stable")
    own_steps_db = np.abs(np.diff(log.value_db[order]))[np.diff(cells[order]) == 0]
    usual_db = np.median(own_steps_db) if len(own_steps_db) else 0
    return bool(np.abs(np.diff(log.value_db))[turns].mean() > 1.5 * usual_db + _JUMP_DB)
