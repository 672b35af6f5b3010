"""The simulated transmit streamer, which puts what it is sent on the air."""

import math
import random
from collections import deque

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.sim.bench import AIR_SAMPLES, Bench, Slot
from radiosurvey.sim.radios.tuner import Tuner, as_samples
from radiosurvey.sim.radios.uhd_types import TXAsyncMetadata, TXMetadata, TXMetadataEventCode

_MAX_SEND = 100_000  # Longer sends come back short, as they may on the real one.


class TxStreamer:
    """Stands for UHD's transmit streamer, for fc32 samples."""

    def __init__(self, bench: Bench, tuner: Tuner, cpu_format: str) -> None:
        if cpu_format != "fc32":
            raise NotImplementedError("The simulated radio transmits fc32 only.")
        self._bench, self._tuner = bench, tuner
        self._rng = random.Random(bench.setup.seed)
        self._next: int | None = None  # The index of the next sample, inside a burst.
        self._events: deque[TXMetadataEventCode] = deque(maxlen=1000)

    def send(self, buffer: Array, metadata: TXMetadata, timeout: float = 0.1) -> int:
        bench, tuner = self._bench, self._tuner
        tuner.require_plugged()
        offered = as_samples(buffer, "fc32")
        room = min(tuner.buffer_samples, AIR_SAMPLES // 4)
        samples = offered[: min(_MAX_SEND, room)]
        rate_hz = tuner.rate_hz * tuner.pace
        if len(samples):
            if self._next is not None:
                bench.wait_until((self._next + len(samples) - room) / rate_hz)
            now = math.ceil(bench.time_s * rate_hz)
            if self._next is not None and bench.faulty("beacon_stall") and self._rng.random() < 0.2:
                now = max(now, self._next + self._rng.randint(300, 4000))
            if self._next is None or self._next < now:
                if self._next is not None:  # It carries on from here, so the frame timing jumps.
                    self._events.append(TXMetadataEventCode.underflow)
                self._next = max(now, int(bench.state[Slot.TX_END]))
            bench.hold(Slot.TX_HOLD_S, self._next / rate_hz - 0.01)
            bench.state[Slot.TX_RATE_HZ] = tuner.rate_hz
            bench.state[Slot.TX_FREQUENCY_HZ] = tuner.frequency_hz
            bench.state[Slot.TX_GAIN_DB] = tuner.gain_db
            bench.put_on_air(self._next, samples.view(np.float32).clip(-1, 1).view(np.complex64))
            self._next += len(samples)
            bench.hold(Slot.TX_HOLD_S, self._next / rate_hz - 0.01)
        if metadata.end_of_burst and len(samples) == len(offered):
            self._next = None
            self._events.append(TXMetadataEventCode.burst_ack)
            bench.hold(Slot.TX_HOLD_S, math.inf)
        return len(samples)

    def recv_async_msg(self, metadata: TXAsyncMetadata, timeout: float = 0.1) -> bool:
        if not self._events:
            self._bench.sleep(timeout)
            return False
        metadata.event_code = self._events.popleft()
        return True
