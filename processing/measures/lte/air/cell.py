"""What is carried from block to block about a cell, and what one block says about it."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air.sequences import FRAME, SLOT, SLOTS
from radiosurvey.processing.sets.flags import Flag


@dataclass(frozen=True, eq=False)
class Cell:
    """A cell's identity, and where it was last heard."""

    pci: int
    tdd: bool
    extended: bool  # The cyclic prefix
    start: float  # Of any one frame, in samples of the block at 1.92 MS/s
    offset_hz: float
    clock: float  # How much too fast the receiver samples, as a fraction
    # The log odds that each symbol of the frame holds reference signals: (2 combs, 20 slots).
    presence: Array = field(default_factory=lambda: np.zeros((2, SLOTS)))
    power: float = 0.0  # The last RSRP, linear
    sinr: float = 0.0  # The last SINR, linear, without the cells that were cancelled
    missed: int = 0  # Blocks since it was heard

    def slots_after(self, other: "Cell") -> tuple[int, float]:
        """Return how much later its frames start: whole slots, and the samples left over."""
        slot = SLOT * (1 + other.clock)
        slots = round((self.start - other.start) / slot)
        return slots, self.start - other.start - slots * slot

    def started_near(self, sample: float) -> "Cell":
        """Return the same cell, with `start` at the frame nearest to a sample."""
        lag = math.remainder(self.start - sample, FRAME * (1 + self.clock))
        return replace(self, start=sample + lag)


@dataclass(frozen=True)
class Reading:
    """A cell in one block. Powers are linear, with full scale as 1, and NaN if not measured."""

    flags: Flag
    rsrp: float = math.nan
    relative_error: float = math.nan  # The standard error of `rsrp`, as a share of it
    rssi: float = math.nan
    interference: float = math.nan  # With noise, on one of its reference signals
    offset_hz: float = math.nan
    limit: float = math.nan  # Where there is no level, its RSRP was below this.
    evidence: float = 0.0  # About -ln of the chance that noise gave its reference signals

    @property
    def heard(self) -> bool:
        """Whether its reference signals were found, even if they give no level."""
        return self.evidence > 0
