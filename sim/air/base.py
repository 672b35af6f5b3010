"""The one interface through which every simulated radio hears its transmitters."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from radiosurvey.acquisition.core.arrays import Array


class Listener(NamedTuple):
    """How a receiver is tuned, and what its filters pass."""

    frequency_hz: float  # As ordered.
    rate_hz: float  # As ordered.
    clock_error: float  # Its oscillator's, as a fraction. It moves both the others.
    response: Callable[[Array], Array]  # Amplitude gain at offsets from the centre, in Hz.
    middle_s: float  # The bench's time at the middle of the block that it is taking.

    @property
    def true_frequency_hz(self) -> float:
        """The frequency that lands in the middle of its band."""
        return self.frequency_hz * (1 + self.clock_error)

    @property
    def true_rate_hz(self) -> float:
        """The number of samples that it takes in a second of the bench's time."""
        return self.rate_hz * (1 + self.clock_error)


class Air(Protocol):
    """The transmitters of a simulated world. It is made from the `Bench`, in the radio's process.

    `bench.track(times_s)` tells where the antenna was.
    """

    def samples(self, start_s: float, count: int, listener: Listener) -> Array:
        """Return what arrives from the bench's time `start_s` on, as a new complex64 (count,).

        The squared magnitude is in mW at the antenna port. The signals are shifted to
        `listener.true_frequency_hz`, sampled at `listener.true_rate_hz`, and shaped by
        `listener.response`; what lies outside the sampled band is left out. The radio adds its
        gain, noise, DC and converter.

        A streaming radio asks for a block in several pieces. So timing and carrier phase must
        follow from `start_s`, and pieces must join.
        """
