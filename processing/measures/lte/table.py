"""Reads the cells of each carrier in a chunk of blocks, into one table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.radio.probe import level_dbfs
from radiosurvey.processing.measures.blocks import Blocks
from radiosurvey.processing.measures.lte.air.table import CELL_ROW
from radiosurvey.processing.measures.lte.air.tracking import read_blocks
from radiosurvey.processing.measures.saturation import blank
from radiosurvey.processing.sets.flags import NO_POWER, Flag

ANY_CELL = -1  # The `pci` of the row that holds a carrier's limit for all cells without a row.
# `power_dbfs` is the RSRP. `noise_dbfs` is all that was received, for the linearity tests.
_RENAMED = {"rsrp_dbfs": "power_dbfs"}
_ROW = np.dtype(
    [
        *((_RENAMED.get(name, name), CELL_ROW[name]) for name in CELL_ROW.names or ()),
        ("noise_dbfs", "f8"),
        ("carrier", "i2"),  # -1 in a block whose tuning holds none.
    ]
)


class Tuned(NamedTuple):
    """A carrier, and a tuning in which it is measured."""

    carrier: int  # Its number.
    carrier_hz: float
    tuning_hz: float


def estimate_chunk(blocks: Blocks, layout: Sequence[Tuned], rate_hz: float) -> Array:
    """Return a row for each block and each cell of its carriers, and one for `ANY_CELL`."""
    idle = np.flatnonzero(~np.isin(blocks.frequency_hz, [tuned.tuning_hz for tuned in layout]))
    parts = [_empty(idle, -1)]
    for tuned in layout:
        if len(own := np.flatnonzero(blocks.frequency_hz == tuned.tuning_hz)):
            parts.append(_of_carrier(blocks, own, tuned, rate_hz))
    table = np.concatenate(parts)
    table = table[np.argsort(table["block"], kind="stable")]
    read = (blocks.read(n) for n in range(len(blocks)))
    total_dbfs = np.array([np.nan if x is None else level_dbfs(x) for x in read])
    table["noise_dbfs"] = total_dbfs[table["block"]]
    _blank_clipped(table, blocks, total_dbfs)
    return table


def _empty(block: Array, carrier: int) -> Array:
    rows = np.zeros(len(block), _ROW)
    blank(rows, np.ones(len(block), bool), Flag.NO_VALUE)
    rows["block"], rows["carrier"], rows["pci"] = block, carrier, ANY_CELL
    return rows


def _of_carrier(blocks: Blocks, own: Array, tuned: Tuned, rate_hz: float) -> Array:
    found = read_blocks(blocks[own].read, len(own), rate_hz, tuned.carrier_hz - tuned.tuning_hz)
    cells, others = _empty(found.cells["block"], tuned.carrier), _empty(own, tuned.carrier)
    for name in CELL_ROW.names or ():
        cells[_RENAMED.get(name, name)] = found.cells[name]
    cells["block"] = own[cells["block"]]
    others["limit_dbfs"], others["flags"] = found.blocks["limit_dbfs"], found.blocks["flags"]
    others["flags"][others["flags"] & NO_POWER == 0] |= Flag.BELOW_LIMIT.value
    return np.concatenate([others, cells])


def _blank_clipped(table: Array, blocks: Blocks, total_dbfs: Array) -> None:
    """Blank each block in which a cell clipped too much, since the next would pass for the best.

    So too a block above the radio's safe level in which no clipping was seen and allowed for:
    its filters may have hidden it.
    """

    def has(flag: Flag) -> Array:
        return np.isin(np.arange(len(blocks)), table["block"][table["flags"] & flag.value > 0])

    step_db = 0.0 if blocks.tests is None else blocks.tests["step_db"]
    is_loud = total_dbfs > blocks.max_dbfs + step_db
    clipped = has(Flag.CLIPPED) | is_loud & ~has(Flag.DECLIPPED)
    blank(table, clipped[table["block"]], Flag.CLIPPED)
