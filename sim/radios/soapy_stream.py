"""The simulated stream of a SoapySDR radio: transfers in a queue, with its ways of losing them."""

import math
import os
import signal
from collections import deque
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.soapy.models import Model
from radiosurvey.acquisition.receivers.soapy.soapy_api import OVERFLOW, TIMEOUT
from radiosurvey.sim.bench import HOST_BOOT_S, Bench, Slot
from radiosurvey.sim.radios.channel import Burst
from radiosurvey.sim.radios.soapy_converter import Converter
from radiosurvey.sim.radios.truth_log import TruthLog
from radiosurvey.sim.radios.tuner import Tuner

_HAS_TIME = 4


class Result(NamedTuple):
    """Stands for `SoapySDR.StreamResult`."""

    ret: int
    flags: int = 0
    timeNs: int = 0


class Stream:
    """Delivers whole transfers once their last sample is taken, and queues those not yet read.

    Synthesis is slow, and a recorder keeps a fraction of the stream. So samples are made only for a
    buffer that is a part of a longer array, which is how a block is filled. Any other gets zeros.
    """

    def __init__(self, bench: Bench, tuner: Tuner, model: Model, queue_length: int) -> None:
        self._bench, self._tuner, self._model, self._room = bench, tuner, model, queue_length
        self._converter, self._truth = Converter(bench, tuner, model), TruthLog(bench)
        self._queue = deque[int]()  # Each transfer's first sample, on the radio's own count.
        self._pieces: list[tuple[int, Burst]] = []  # Of the block that is being filled.
        self._coming, self._read, self._stamp, self._overflowed = 0, 0, 0, False
        self.is_active = False

    def activate(self) -> None:
        """Begin with the next sample."""
        self._coming = math.ceil(self._tuner.device_s(self._bench.time_s) * self._tuner.rate_hz)
        self.is_active = True
        self.flush()

    def deactivate(self) -> None:
        """Stop, and let simulated time run free."""
        self.is_active = False
        self._bench.hold(Slot.RX_HOLD_S, math.inf)

    def flush(self) -> None:
        """Drop the queue without a word."""
        self._deliver()
        self._queue.clear()
        self._read, self._overflowed = 0, False

    def wait_until(self, time_s: float) -> None:
        """Wait for a time, which then stands still until the program waits again."""
        self._bench.hold(Slot.RX_HOLD_S, time_s)
        self._bench.wait_until(time_s)

    def read(self, buffer: Array, count: int, timeout_s: float) -> Result:
        """Stand for `readStream`, which never reads beyond the end of a transfer."""
        if buffer.itemsize != self._converter.sample_bytes or count > buffer.size:
            raise TypeError(
                f"SoapySDR would overrun or misread a {buffer.dtype} {buffer.shape} array"
            )
        if self._bench.faulty("driver_abort"):
            print("terminate called after throwing an instance of 'std::system_error'", flush=True)
            os.kill(os.getpid(), signal.SIGKILL)  # SIGABRT would leave a core file.
        if not self._read:
            if not self._wait_for_transfer(self._bench.time_s + timeout_s):
                return Result(TIMEOUT)
            if self._overflowed:
                self.flush()
                return Result(OVERFLOW)
        transfer = self._model.transfer_samples
        first, count = self._queue[0] + self._read, min(count, transfer - self._read)
        self._fill(buffer, first, count)
        self._read = (self._read + count) % transfer
        if not self._read:
            self._queue.popleft()
        # Debian's RTL-SDR module counts bytes, and only those that reach it.
        stamp, self._stamp = self._stamp, self._stamp + 2 * count
        return Result(count, _HAS_TIME, round(stamp / self._tuner.rate_hz * 1e9))

    def _wait_for_transfer(self, deadline_s: float) -> bool:
        while True:
            self._deliver()
            if self._queue or self._overflowed:
                return True
            if self._bench.time_s >= deadline_s:
                return False
            self.wait_until(min(self._next_arrival_s(), deadline_s))

    def _next_arrival_s(self) -> float:
        if not (self.is_active and self._tuner.is_plugged):
            return math.inf
        return self._tuner.true_s(self._coming + self._model.transfer_samples)

    def _deliver(self) -> None:
        while (arrival_s := self._next_arrival_s()) <= self._bench.time_s:
            if len(self._queue) == self._room or self._bench.faulty("overflow", arrival_s):
                self._overflowed = self._model.reports_overflow
            elif not self._bench.faulty("silent_loss", arrival_s):
                self._queue.append(self._coming)
            self._coming += self._model.transfer_samples

    def _fill(self, buffer: Array, first: int, count: int) -> None:
        if buffer.base is None:
            buffer[:count] = 0
            return
        earlier = self._pieces if len(buffer) < buffer.base.size else []
        burst = self._converter.receive(first, count, earlier[0][0] if earlier else first)
        buffer[:count] = burst.samples.view(buffer.dtype).ravel()
        self._pieces = [*earlier, (first, burst)]
        if count == len(buffer):
            start_s, bursts = self._tuner.true_s(self._pieces[0][0]), [b for _, b in self._pieces]
            power = np.concatenate([piece.signal_power for piece in bursts])
            tick = round((start_s + HOST_BOOT_S) * self._tuner.rate_hz)
            self._truth.add(
                tick, start_s, self._tuner, Burst(buffer.base, power, burst.noise_power)
            )
