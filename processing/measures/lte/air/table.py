"""The readings of blocks as structured arrays, in decibels."""

import math
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air.broadcast import Mib
from radiosurvey.processing.measures.lte.air.cell import Cell, Reading
from radiosurvey.processing.measures.lte.air.sequences import RESOURCE_BLOCKS
from radiosurvey.processing.sets.flags import Flag

CELL_ROW = np.dtype(
    [
        ("block", "i8"),
        ("pci", "i2"),
        ("duplex", "U3"),
        ("extended_prefix", "?"),
        ("ports", "u1"),
        ("resource_blocks", "u1"),
        ("rsrp_dbfs", "f8"),
        ("std_error_db", "f8"),
        ("rsrq_db", "f8"),
        ("sinr_db", "f8"),
        ("rssi_dbfs", "f8"),
        ("offset_hz", "f8"),
        ("limit_dbfs", "f8"),
        ("evidence", "f8"),
        ("flags", "u4"),
    ]
)
BLOCK_ROW = np.dtype([("limit_dbfs", "f8"), ("searched", "?"), ("flags", "u4")])


@dataclass(frozen=True)
class Readings:
    """The cells of a carrier in some blocks. docs/lte-measure.md describes the columns."""

    cells: Array  # Of CELL_ROW: one for each block and cell, by block and then PCI
    blocks: Array  # Of BLOCK_ROW: one for each block, with the limit for any cell that has no row


@dataclass(frozen=True)
class Outcome:
    """One block, or one piece of a long block. Powers are linear."""

    flags: Flag
    limit: float = math.nan  # For any cell without a reading
    searched: bool = False
    readings: dict[int, Reading] = field(default_factory=dict)

    def reading_of(self, pci: int) -> Reading:
        """Return a cell's own reading, or else what holds for every cell that was not heard."""
        if pci in self.readings:
            return self.readings[pci]
        if math.isnan(self.limit):
            return Reading(self.flags)
        return Reading(self.flags | Flag.BELOW_LIMIT, limit=self.limit)


def joined(pieces: list[Outcome]) -> Outcome:
    """Return the outcome of a long block, from those of its equally long pieces."""
    if len(pieces) == 1:
        return pieces[0]
    flags = reduce(or_, (piece.flags for piece in pieces))
    if flags & Flag.CORRUPT:
        return Outcome(Flag.CORRUPT)
    pcis = {pci for piece in pieces for pci in piece.readings}
    return Outcome(
        flags,
        sum(piece.limit for piece in pieces) / len(pieces),
        all(piece.searched for piece in pieces),
        {pci: _mean([piece.reading_of(pci) for piece in pieces]) for pci in pcis},
    )


def _mean(parts: list[Reading]) -> Reading:
    flags = reduce(or_, (part.flags for part in parts))
    evidence = sum(part.evidence for part in parts)
    if flags & Flag.CLIPPED:
        return Reading(Flag.CLIPPED, evidence=evidence)
    heard = [part for part in parts if part.rsrp > 0]
    power = sum(part.rsrp for part in heard)
    variance = sum((part.rsrp * part.relative_error) ** 2 for part in heard)
    unknown = sum(part.limit for part in parts if part.flags & Flag.BELOW_LIMIT)
    if unknown >= power:
        limit = (power + 4 * math.sqrt(variance) + unknown) / len(parts)
        return Reading(flags, limit=limit, evidence=evidence)
    power += unknown / 2  # Where it was not heard, it lay anywhere between nothing and the limit.
    return Reading(
        flags & ~Flag.BELOW_LIMIT,
        rsrp=power / len(parts),
        relative_error=math.sqrt(variance + unknown**2 / 12) / power,
        rssi=sum(part.rssi for part in heard) / len(heard),
        interference=sum(part.interference for part in heard) / len(heard),
        offset_hz=sum(part.offset_hz for part in heard) / len(heard),
        evidence=evidence,
    )


def tabulate(
    outcomes: list[Outcome], first_block: int, cells: list[Cell], mibs: dict[int, Mib]
) -> Readings:
    """Return a row for each of the cells in each of the blocks."""
    cells = sorted(cells, key=lambda cell: cell.pci)
    rows = (
        _row(block, cell, mibs.get(cell.pci, Mib(0, 0)), outcome.reading_of(cell.pci))
        for block, outcome in enumerate(outcomes, first_block)
        for cell in cells
    )
    blocks = [(_db(outcome.limit), outcome.searched, outcome.flags) for outcome in outcomes]
    return Readings(
        np.fromiter(rows, CELL_ROW, len(outcomes) * len(cells)), np.array(blocks, BLOCK_ROW)
    )


def _row(block: int, cell: Cell, mib: Mib, reading: Reading) -> tuple[object, ...]:
    return (
        block,
        cell.pci,
        "tdd" if cell.tdd else "fdd",
        cell.extended,
        mib.ports,
        mib.resource_blocks,
        _db(reading.rsrp),
        10 / math.log(10) * reading.relative_error,
        _db(RESOURCE_BLOCKS * reading.rsrp / reading.rssi),
        _db(reading.rsrp / reading.interference),
        _db(reading.rssi),
        reading.offset_hz,
        _db(reading.limit),
        reading.evidence,
        reading.flags,
    )


def _db(power: float) -> float:
    return 10 * math.log10(max(power, 1e-30))
