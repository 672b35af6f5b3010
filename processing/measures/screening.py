"""Takes out of any measure's table what a receiver that was not linear has spoiled."""

import math

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.radio.probe import level_dbfs
from radiosurvey.processing.measures.blocks import Blocks
from radiosurvey.processing.measures.saturation import blank, screened
from radiosurvey.processing.sets.flags import Flag


def screen(levels: Array, blocks: Blocks, parts: int) -> tuple[Array, dict[str, Array]]:
    """Return each block's flag, GAIN_TEST, SATURATED or 0, and the columns of the tests' results.

    `levels` has a row for each of the first N blocks, with an `Estimator`'s columns. A test is
    compared with blocks at its own tuning. If each recorded block was cut into `parts`, a part
    is compared with the same part of others, and a block is saturated whole.
    """
    count = len(levels)
    flags = np.zeros(count, np.uint32)
    tuning_of = np.unique(blocks.frequency_hz[:count], return_inverse=True)[1]
    group_of = tuning_of * parts + np.arange(count) % parts
    columns: dict[str, Array] = {}
    for group in np.unique(group_of):
        rows = np.flatnonzero(group_of == group)
        result = screened(levels[rows], blocks[rows])
        flags[rows] = result.table["flags"] & (Flag.GAIN_TEST | Flag.SATURATED).value
        for name, values in result.columns.items():
            columns.setdefault(name, np.full(count, np.nan))[rows] = values
    whole = np.arange(count) // parts
    flags[np.isin(whole, whole[flags == Flag.SATURATED])] = Flag.SATURATED
    return flags, columns


def blank_faint(table: Array, blocks: Blocks) -> None:
    """Flag the rows of blocks that span so few of the converter's steps that their level is off."""
    if blocks.min_dbfs == -math.inf:
        return
    read = (blocks.read(n) for n in range(len(blocks)))
    faint = np.array([x is not None and level_dbfs(x) < blocks.min_dbfs for x in read], bool)
    blank(
        table,
        faint[table["block"]] if "block" in (table.dtype.names or ()) else faint,
        Flag.TOO_FAINT,
    )
