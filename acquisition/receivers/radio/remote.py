"""A radio in a process of its own, and a schedule that outlives both.

A driver such as UHD can abort its whole process when the radio leaves USB.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.core.hardware import Clock
from radiosurvey.acquisition.core.watchdog import notify_alive
from radiosurvey.acquisition.receivers.radio.driver_process import DriverProcess
from radiosurvey.acquisition.receivers.radio.interface import Radio
from radiosurvey.acquisition.receivers.radio.schedule import AHEAD_S, Block, Schedule
from radiosurvey.acquisition.receivers.radio.settings import RadioSettings

_QUICK_EXCHANGE_NS = 4_000_000


class RemoteRadio:
    """A `Radio` in a child process, which can be reopened on the same schedule after a fault."""

    def __init__(self, make: Callable[[], Radio], clock: Clock, settings: RadioSettings) -> None:
        self._make, self._clock, self._settings = make, clock, settings
        self._process = DriverProcess[Radio](clock)
        self._radio_minus_host_s, self._slot = 0.0, 0
        try:
            self._process.open(self._make, notify_alive)
            self.tuning = self._process.call(Radio.tuning)
            self.findings = self._process.call(Radio.findings)
            self._frequency_hz = self.tuning.frequency_hz
            self.exchange_clocks()
        except BaseException:
            self.close()
            raise
        self._opened = True

    def exchange_clocks(self) -> tuple[int, float, int]:
        """Call `Radio.exchange_clocks`, and keep the offset between the clocks for `reopen`."""
        asked_ns, radio_s, answered_ns = self._process.call(Radio.exchange_clocks)
        if answered_ns - asked_ns < _QUICK_EXCHANGE_NS or not self._radio_minus_host_s:
            self._radio_minus_host_s = radio_s - (asked_ns + answered_ns) / 2e9
        return asked_ns, radio_s, answered_ns

    def responds(self) -> bool:
        """Whether the radio is open, and tells its time."""
        with suppress(RadioError):
            self.exchange_clocks()
            return self._opened
        return False

    def start(self, test_every: int) -> None:
        """Begin a new schedule, with slot 0 a moment from now."""
        period = self.tuning.sample_rate_hz / self._settings.blocks_per_s
        self._schedule, self._slot = Schedule(self._soonest_tick(), period, test_every), 0
        self.resume()

    def resume(self) -> None:
        """Go on with the schedule at the next slot."""
        self._process.call(Radio.start, self._schedule, self._slot)

    def next_block(self) -> Block:
        """Wait for the next slot, and return it whole or marked as lost."""
        with self._trusted():
            block = self._process.call(Radio.next_block)
        self._slot, self._frequency_hz = block.slot + 1, block.frequency_hz
        return block

    def finish(self) -> None:
        """Stop receiving, and leave the radio at its normal gain."""
        with self._trusted():
            self._process.call(Radio.finish)

    def close(self) -> None:
        """End the radio's process."""
        self._process.close()

    def reopen(self, meanwhile: Callable[[], None]) -> bool:
        """Try to open the radio again. Its clock, which restarts, is set to run on."""
        if self._opened or not self._process.alive:  # A driver that lost its radio is not trusted.
            self.close()
            self._process, self._opened = DriverProcess(self._clock), False
        try:
            self._process.open(self._make, meanwhile)
        except RadioError:
            return False
        try:
            self._process.call(Radio.set_clock, self._radio_minus_host_s)
            # Another radio would have another gain.
            self._opened = self._process.call(Radio.tuning) == self.tuning
        except RadioError:
            self._opened = False
        if not self._opened:
            self.close()
        return self._opened

    def skip_missed(self) -> Iterator[Block]:
        """Give up the slots that a radio which was away can no longer make."""
        soonest = self._soonest_tick()
        while (tick := self._schedule.tick(self._slot)) < soonest:
            self._slot += 1
            tick += self._settings.burst_samples - self._settings.block_samples
            yield Block(self._slot - 1, tick, self._frequency_hz, None, "radio_absent")

    @contextmanager
    def _trusted(self) -> Iterator[None]:
        """After an error, neither the gain nor the bursts on order are known."""
        try:
            yield
        except RadioError:
            self.close()
            raise

    def _soonest_tick(self) -> int:
        radio_s = self._clock.monotonic_ns() / 1e9 + self._radio_minus_host_s
        return round((radio_s + AHEAD_S) * self.tuning.sample_rate_hz)
