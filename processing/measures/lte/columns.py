"""The columns of an `lte` set that have an entry for each cell, and how sets of them are joined."""

from collections.abc import Iterable, Sequence

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.sets.flags import BAD_POSITION, NO_POWER, Flag
from radiosurvey.processing.sets.info import LteCell
from radiosurvey.processing.sets.measurement_set import MeasurementSet

MAX_CELLS = 2000
MAX_ENTRIES = 100_000_000  # Blocks times cells. Each takes 32 bytes of memory.
# Each with its name in the table of blocks.
NUMBERS = {
    "rsrp_db": "power_dbfs",
    "rsrq_db": "rsrq_db",
    "sinr_db": "sinr_db",
    "rssi_db": "rssi_dbfs",
    "cell_error_db": "std_error_db",
    "cell_offset_hz": "offset_hz",
    "cell_limit_db": "limit_dbfs",
}
OF_CELLS = (*NUMBERS, "cell_flags")
_HEARD_OR_NOT = (Flag.BELOW_LIMIT | Flag.NO_SERVICE).value


def is_due(cell_flags: Array) -> Array:
    """Return where the column `cell_flags` belongs to a block tuned to the cell's carrier."""
    due: Array = cell_flags != Flag.NO_VALUE.value
    return due


def merged(cells: Iterable[LteCell]) -> tuple[LteCell, ...]:
    """Return each cell once, by carrier and PCI, with its MIB's values if any entry has them."""
    by_name = {cell.name: cell for cell in sorted(cells, key=lambda cell: cell.ports)}
    if len(by_name) > MAX_CELLS:
        raise InputError(f"{len(by_name):,} cells were heard; the limit is {MAX_CELLS:,} in a set.")
    return tuple(sorted(by_name.values(), key=lambda cell: (cell.frequency_hz, cell.pci)))


def require_room(blocks: int, cells: int, remedy: str) -> None:
    """Raise InputError if the columns of so many blocks and cells would be too large."""
    if blocks * cells > MAX_ENTRIES:
        raise InputError(
            f"{blocks:,} blocks times {cells:,} cells is over the limit of {MAX_ENTRIES:,} in a "
            f"set. {remedy}"
        )


def unheard_columns(rows: dict[str, Array], due: Array) -> dict[str, Array]:
    """Return `OF_CELLS` for cells that were not heard in the blocks where they are `due`.

    `due` is (blocks, cells). Each gets its block's `unheard_db` as a limit, or its block's fault.
    """
    columns: dict[str, Array] = {name: np.full(due.shape, np.nan, np.float32) for name in NUMBERS}
    np.copyto(columns["cell_limit_db"], rows["unheard_db"][:, None], where=due)
    fault = rows["flags"] & np.uint32(NO_POWER & ~_HEARD_OR_NOT)
    flags = np.where(fault, fault, np.uint32(Flag.BELOW_LIMIT))
    return columns | {"cell_flags": np.where(due, flags[:, None], np.uint32(Flag.NO_VALUE))}


def with_same_cells(sorties: Sequence[MeasurementSet]) -> list[MeasurementSet]:
    """Give each sortie the columns of all cells, with limits for those that only others heard."""
    if not (cells := merged(cell for sortie in sorties for cell in sortie.info.lte_cells or ())):
        return list(sorties)
    blocks = sum(len(sortie.kept) for sortie in sorties)
    require_room(blocks, len(cells), "Join fewer of them, or give `process` --no-join.")
    names = tuple(cell.name for cell in cells)
    tunings_hz = {
        name: np.unique(sortie.rows["frequency_hz"][is_due(sortie.rows["cell_flags"][:, n])])
        for sortie in sorties
        for n, name in enumerate(sortie.info.cells or ())
    }
    aligned = []
    for sortie in sorties:
        due = [np.isin(sortie.rows["frequency_hz"], tunings_hz[name]) for name in names]
        columns = unheard_columns(sortie.rows, np.column_stack(due))
        places = [names.index(name) for name in sortie.info.cells or ()]
        for name in OF_CELLS if places else ():
            columns[name][:, places] = sortie.rows[name]
        whole = MeasurementSet(sortie.rows | columns, sortie.info)
        aligned.append(whole.with_info(cells=names, lte_cells=cells))
    return aligned


def flags_of_cells(rows: dict[str, Array], block: Array, cell: Array | int) -> Array:
    """Return the flags of some cells in some blocks, with those of the blocks' positions."""
    shared = rows["flags"][block] & np.uint32(BAD_POSITION | Flag.NO_SERVICE.value)
    flags: Array = rows["cell_flags"][block, cell] | shared
    return flags
