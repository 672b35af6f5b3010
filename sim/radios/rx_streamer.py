"""The simulated receive streamer: timed bursts, with the driver's ways of failing."""

import math
import os
import signal
from collections import deque
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.sim.bench import Bench, Slot
from radiosurvey.sim.radios.channel import Channel
from radiosurvey.sim.radios.truth_log import TruthLog
from radiosurvey.sim.radios.tuner import PACKET_SAMPLES, Tuner, as_samples
from radiosurvey.sim.radios.uhd_types import (
    RXMetadata,
    RXMetadataErrorCode,
    StreamCMD,
    StreamMode,
    TimeSpec,
)

_FPGA_COMMANDS = 32
_HOLD_SLACK_S = 0.02  # A real computer reads a burst about this promptly.
# The FPGA stamps a burst when its first sample leaves the decimator, in master clocks after the
# order. The first burst of all also has to fill the filters, which takes it some samples more.
_STAMP_CLOCKS, _FILLING_SAMPLES = 49, 34.75


@dataclass
class _Order:
    tick: float  # As stamped.
    count: int
    good: int  # How many samples arrive before `fault`.
    fault: RXMetadataErrorCode | None = None
    buffered: bool = False  # Whether the USB buffer has had its say.
    samples: Array | None = None
    read: int = 0


class RxStreamer:
    """Stands for UHD's receive streamer, for timed bursts of sc16 samples."""

    def __init__(self, bench: Bench, tuner: Tuner, cpu_format: str) -> None:
        if cpu_format != "sc16":
            raise NotImplementedError("The simulated radio receives sc16 only.")
        self._bench, self._tuner = bench, tuner
        self._channel, self._truth = Channel(bench), TruthLog(bench)
        self._orders: deque[_Order] = deque()
        self._filling = _FILLING_SAMPLES

    def issue_stream_cmd(self, command: StreamCMD) -> None:
        if command._mode is not StreamMode.num_done:
            raise NotImplementedError("The simulated radio receives num_done bursts only.")
        if len(self._orders) == _FPGA_COMMANDS:
            return
        tuner = self._tuner
        tuner.require_plugged()
        free = math.ceil(tuner.device_s(self._bench.time_s) * tuner.rate_hz)
        free = max([free, *(math.floor(order.tick) + order.good for order in self._orders)])
        tick = free if command.stream_now else command.time_spec.to_ticks(tuner.rate_hz)
        delay, self._filling = 1 + _STAMP_CLOCKS / tuner.decimation + self._filling, 0.0
        order = _Order(tick + delay, command.num_samps, command.num_samps)
        if tick < free or self._bench.faulty("late", tuner.true_s(tick)):
            order.good, order.fault = 0, RXMetadataErrorCode.late
        elif self._bench.faulty("overflow", tuner.true_s(tick)):
            order.good = tick % order.count // PACKET_SAMPLES * PACKET_SAMPLES
            order.fault = RXMetadataErrorCode.overflow
        self._orders.append(order)
        self._hold()

    def recv(self, buffer: Array, metadata: RXMetadata, timeout: float = 0.1) -> int:
        target = as_samples(buffer, "sc16")
        bench, tuner = self._bench, self._tuner
        if bench.faulty("driver_abort"):
            print("terminate called after throwing an instance of 'uhd::usb_error'", flush=True)
            os.kill(os.getpid(), signal.SIGKILL)  # SIGABRT would leave a core file.
        tuner.require_plugged()
        metadata.has_time_spec = metadata.end_of_burst = False
        self._overflow()
        self._hold()
        if not self._orders or tuner.true_s(self._orders[0].tick) > bench.time_s + timeout:
            bench.sleep(timeout)
            metadata.error_code = RXMetadataErrorCode.timeout
            return 0
        order = self._orders[0]
        bench.wait_until(tuner.true_s(order.tick + order.good))
        if order.fault and order.read == order.good:  # Reported after the good samples.
            metadata.error_code = order.fault
            self._orders.popleft()
            return 0
        if order.samples is None:
            order.samples, order.buffered = self._sample(order), True
        count = min(len(target), order.good - order.read)
        target.view(np.uint32)[:count] = order.samples[order.read : order.read + count]
        metadata.error_code, metadata.has_time_spec = RXMetadataErrorCode.none, True
        vars(metadata.time_spec).update(vars(TimeSpec((order.tick + order.read) / tuner.rate_hz)))
        order.read += count
        if order.read == order.count:
            metadata.end_of_burst = True
            self._orders.popleft()
        return count

    def _sample(self, order: _Order) -> Array:
        tuner, start_s = self._tuner, self._tuner.true_s(order.tick)
        # Each state holds from its sample on.
        firsts = [round((state.since_s - start_s) * tuner.rate_hz) for state in tuner.states]
        edges = np.clip([*firsts, order.good], 0, order.good)
        bursts = [
            self._channel.receive(start_s + first / tuner.rate_hz, end - first, tuner, state)
            for (first, end), state in zip(pairwise(edges), tuner.states, strict=True)
            if end > first
        ]
        if order.fault is None and len(bursts) == 1:
            self._truth.add(round(order.tick), start_s, tuner, bursts[0])
        return np.concatenate([burst.samples for burst in bursts]).view(np.uint32).ravel()

    def _overflow(self) -> None:
        """Abandon the bursts that arrived while nobody read and the USB buffer was full."""
        room = self._tuner.buffer_samples
        for order in self._orders:
            if self._tuner.true_s(order.tick + order.good) > self._bench.time_s:
                break
            if not order.buffered and order.good > room:
                order.good = room - room % PACKET_SAMPLES
                order.fault = RXMetadataErrorCode.overflow
            order.buffered = True
            room = max(0, room - (order.good - order.read))

    def _hold(self) -> None:
        until_s = math.inf
        if self._orders:
            until_s = self._tuner.true_s(self._orders[0].tick + self._orders[0].count)
        self._bench.hold(Slot.RX_HOLD_S, until_s + _HOLD_SLACK_S)
