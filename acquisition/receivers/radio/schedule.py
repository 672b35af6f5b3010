"""When a radio's blocks are due, and a block as it is handed on."""

from dataclasses import dataclass

from radiosurvey.acquisition.core.arrays import Array

AHEAD_S = 0.5  # Bursts are ordered this far ahead, which carries a stall of the host.
GAIN_CHANGE = "gain_change"  # In `lost_to`: the gain changed during the block. It is no fault.
RETUNING = "retuning"  # In `lost_to`: the tuner had not settled in time.


@dataclass(frozen=True)
class Schedule:
    """Evenly spaced slots. Times are the radio's, in samples."""

    first_tick: int
    period: float
    test_every: int  # One slot in this many is recorded at a lower gain.

    def tick(self, slot: int) -> int:
        """When the slot's burst is ordered to begin."""
        return self.first_tick + round(slot * self.period)


@dataclass(frozen=True)
class Block:
    """One slot of the schedule. `tick` is the radio's time of its first sample, in samples."""

    slot: int
    tick: int
    frequency_hz: float  # Its centre. If it is lost, the one that was due.
    samples: Array | None  # uint32, each an int16 pair; None if lost.
    lost_to: str = ""
    step_db: float = 0.0  # In a linearity test: how far the gain was lowered.
    counted: int | None = None  # From a stream: how many samples it had delivered before these.

    @property
    def is_test(self) -> bool:
        """Whether the slot went to a linearity test, and so gives no reading."""
        return self.step_db > 0 or self.lost_to == GAIN_CHANGE
