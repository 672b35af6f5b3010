"""A SoapySDR radio and its host in virtual time. Every sample holds its own true number.

It shares no code with the simulator. Its queue and its ways of losing samples follow the modules'.
"""

import random
from collections import deque
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import numpy as np

from radiosurvey.acquisition.receivers.radio.schedule import Schedule
from radiosurvey.acquisition.receivers.radio.settings import Band
from radiosurvey.acquisition.receivers.soapy.cutter import Cutter
from radiosurvey.acquisition.receivers.soapy.device import SoapyDevice
from radiosurvey.acquisition.receivers.soapy.models import MODELS
from radiosurvey.acquisition.receivers.soapy.settings import SoapySettings

BOOT_S, QUEUE = 1000.0, 15


class Scripted:
    """`losses` are (time, seconds) that never reach the driver, and `stalls` the host's pauses.

    The host wakes up to `jitter_s` late, and every tenth time ten times as late.
    """

    def __init__(self, driver, ppm=120, losses=(), stalls=(), jitter_s=0.001, seed=0):
        self.driver, self.model, self.rng = driver, MODELS[driver], random.Random(seed)
        self.true_rate_hz, self.jitter_s = self.model.rate_hz * (1 + ppm * 1e-6), jitter_s
        self.losses, self.stalls = deque(sorted(losses)), deque(sorted(stalls))
        self.now_s, self.size, self.tunes = 0.0, self.model.transfer_samples, []
        self.activateStream()

    def monotonic_ns(self):
        return round((BOOT_S + self.now_s) * 1e9)

    def activateStream(self, *_):
        self.queue, self.held, self.overflowed = deque(), [], False
        self.number = round(self.now_s * self.true_rate_hz)
        self.coming = self.transfer()
        return 0

    def setFrequency(self, _rx, _channel, frequency_hz):
        begun_s, self.now_s = self.now_s, self.now_s + self.model.tune_s / 2
        self.tunes.append((begun_s, self.now_s, frequency_hz))
        if self.driver == "airspy":
            self.deliver()
            self.queue.clear()

    def transfer(self):
        """The next one's runs of true numbers. A loss may fall anywhere in it."""
        runs, left = [], self.size
        while (
            self.losses
            and (at := round(self.losses[0][0] * self.true_rate_hz)) < self.number + left
        ):
            runs.append(range(self.number, max(at, self.number)))
            left -= len(runs[-1])
            self.number = runs[-1].stop + round(self.losses.popleft()[1] * self.true_rate_hz)
        self.number += left
        return [*runs, range(self.number - left, self.number)]

    def arrival_s(self):
        return self.coming[-1].stop / self.true_rate_hz + 0.0003  # USB takes a moment.

    def deliver(self):
        while self.arrival_s() <= self.now_s:
            if len(self.queue) < QUEUE:
                self.queue.append(self.coming)
            else:
                self.overflowed = self.model.reports_overflow
            self.coming = self.transfer()

    def readStream(self, _stream, buffers, count, _flags, timeout_us):
        self.now_s += 2e-5
        while self.stalls and self.stalls[0][0] <= self.now_s:
            self.now_s += self.stalls.popleft()[1]
        taken = self.take(buffers[0], 0, count)
        if taken == count or (taken and self.driver != "hackrf"):
            return SimpleNamespace(ret=taken)
        self.deliver()
        if self.overflowed:
            self.overflowed = False
            self.queue.clear()
            return SimpleNamespace(ret=-4)
        if not self.queue:
            if self.arrival_s() > self.now_s + timeout_us / 1e6:
                self.now_s += timeout_us / 1e6
                return SimpleNamespace(ret=taken or -1)
            late_s = self.rng.uniform(0, self.jitter_s) * (10 if self.rng.random() < 0.1 else 1)
            self.now_s = self.arrival_s() + late_s
            self.deliver()
        self.held = list(self.queue.popleft())
        return SimpleNamespace(ret=self.take(buffers[0], taken, count))

    def take(self, buffer, filled, count):
        while self.held and filled < count:
            run, self.held[0] = self.held[0][: count - filled], self.held[0][count - filled :]
            if buffer.base is not None:
                buffer[filled : filled + len(run)] = np.arange(run.start, run.stop) % 2**32
            filled += len(run)
            if not self.held[0]:
                self.held.pop(0)
        return filled

    def record(self, seconds, frequencies_hz=(900e6,), **keys):
        """The blocks of that long a recording, one by one."""
        device = MagicMock(activateStream=self.activateStream, setFrequency=self.setFrequency)
        device.readStream, device.getFrequency = self.readStream, lambda *_: self.tunes[-1][2]
        device.getSampleRate.return_value = rate_hz = self.model.rate_hz
        device.listSampleRates.return_value = [rate_hz]
        reach = SimpleNamespace(minimum=lambda: 1e6, maximum=lambda: 6e9)
        device.getFrequencyRange.return_value = [reach]
        soapy = MagicMock()
        soapy.Device.return_value, soapy.Device.enumerate.return_value = device, [{"serial": "1"}]
        keys |= {"search_network": True} if self.model.searches_network else {}
        settings = SoapySettings(device_args=f"driver={self.driver}", **keys)
        band, stalls, self.stalls = Band(frequencies_hz, rate_hz), self.stalls, deque()
        # Samples of 16 bits at full scale pass unchanged, and so keep their numbers.
        with patch.dict(MODELS, {self.driver: replace(self.model, full_scale=32768)}):
            opened = SoapyDevice(soapy, settings, band)
        self.stalls = stalls
        first_tick = round((BOOT_S + self.now_s + 0.5) * rate_hz)
        schedule = Schedule(first_tick, rate_hz / settings.blocks_per_s, 30)
        with opened.streaming():
            blocks = Cutter(opened, self, settings, band).blocks(schedule, 0)
            yield from islice(blocks, round(seconds * settings.blocks_per_s))

    def true_s(self, block):
        """The true times of a whole block's first and last samples."""
        near = (block.tick / self.model.rate_hz - BOOT_S) * self.true_rate_hz
        numbers = block.samples[[0, -1]].astype(float)
        return (numbers + np.round((near - numbers) / 2**32) * 2**32) / self.true_rate_hz

    def error_s(self, block):
        """How far the worse of its ends is from where the block says."""
        placed_s = (block.tick + np.array([0, len(block.samples) - 1])) / self.model.rate_hz
        return np.abs(placed_s - BOOT_S - self.true_s(block)).max()
