"""Fits the count of a stream's samples to the host's clock.

A sample was taken before it arrived. So a transfer's arrival, less the count at its end, bounds the
offset between the two from above, and the quickest of the recent arrivals is the fit. That follows
any drift of the radio's oscillator. Samples that are lost raise the offset by a step, whether the
driver reports them or not. A block is therefore placed only if the offset is the same on both of
its sides. All times here are in samples at the nominal rate.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

TOLERANCE_S = 0.0025  # Offsets this close are the same. A shorter loss cannot be seen.
_SPAN_S, _PROMPT = 0.2, 8  # The fit looks back this far, and over this many prompt arrivals.
_LEAST_PROMPT = 3  # At the start of a stream.
_MAX_ARRIVALS = 1000
_PATIENCE_S = 3.0  # No driver's queue is as long.


class Arrival(NamedTuple):
    """The end of one transfer."""

    end: int  # The count of all samples read so far.
    host_tick: float
    is_prompt: bool  # Whether it was waited for, so that it did not lie in a queue.

    @property
    def offset(self) -> float:
        """The host's time less the count."""
        return self.host_tick - self.end


class SampleClock:
    """The host's time of a stream's samples, from the recent arrivals."""

    def __init__(self, rate_hz: float) -> None:
        self._span, self._prompt = _SPAN_S * rate_hz, 0
        self._arrivals = deque[Arrival]()
        self.offset: float | None = None  # The host's time less the count, once it is known.

    def add(self, arrival: Arrival) -> None:
        """Fit anew, with one more arrival."""
        arrivals = self._arrivals
        arrivals.append(arrival)
        self._prompt += arrival.is_prompt
        while len(arrivals) > _MAX_ARRIVALS or (
            self._prompt - arrivals[0].is_prompt >= _PROMPT
            and arrival.end - arrivals[1].end >= self._span
        ):
            self._prompt -= arrivals.popleft().is_prompt
        if self._prompt >= _LEAST_PROMPT:
            self.offset = min(earlier.offset for earlier in arrivals)
        else:
            self.offset = None


@dataclass
class Placing:
    """The offset before a block, held against the arrivals after it."""

    rate_hz: float
    first: int  # The count of its first sample.
    before: float
    tick: int | None = None  # The host's time of its first sample, once that is confirmed.
    is_open: bool = True  # Whether later arrivals may still confirm it.
    _prompt: int = 0

    def add(self, arrival: Arrival) -> None:
        """Take an arrival that holds the block's last sample, or a later one."""
        if not self.is_open:
            return
        rise_s = (arrival.offset - self.before) / self.rate_hz
        self._prompt += arrival.is_prompt
        if abs(rise_s) <= TOLERANCE_S:
            self.tick = self.first + round(min(self.before, arrival.offset))
        # A quicker arrival shows that the earlier ones were all late, and they may hide a loss.
        self.is_open = (
            rise_s > TOLERANCE_S
            and self._prompt < _PROMPT
            and arrival.end - self.first < _PATIENCE_S * self.rate_hz
        )
