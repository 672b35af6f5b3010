"""What the recorder asks of a software-defined radio."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.receivers.radio.schedule import Block, Schedule


@dataclass(frozen=True)
class Tuning:
    """A radio's settings, as read back from it."""

    sample_rate_hz: float
    frequency_hz: float  # The first, if it steps through several.
    gain_db: float
    model: str
    serial: str


class Radio(ABC):
    """An open radio that gives a block for every slot of a schedule.

    It lives in a process of its own. Every fault is a `RadioError`.
    """

    @abstractmethod
    def tuning(self) -> Tuning:
        """Return its settings, as read back from the device."""

    @abstractmethod
    def findings(self) -> list[Finding]:
        """What the pre-flight check should say of this radio's own condition."""

    @abstractmethod
    def exchange_clocks(self) -> tuple[int, float, int]:
        """Read its clock: the host's time in ns, the radio's in s, and the host's again."""

    @abstractmethod
    def set_clock(self, radio_minus_host_s: float) -> None:
        """Set its clock to run that far ahead of the host's."""

    @abstractmethod
    def start(self, schedule: Schedule, slot: int) -> None:
        """Begin receiving at a slot of the schedule. Call `finish` before starting again."""

    @abstractmethod
    def next_block(self) -> Block:
        """Wait for the next slot, and return it whole or marked as lost.

        It steps through the frequencies of its measure's `Band`.
        """

    @abstractmethod
    def finish(self) -> None:
        """Stop, and leave the radio at its normal gain."""
