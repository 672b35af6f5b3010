"""One direction of a simulated radio: its settings, its clock and its USB buffer."""

import math
from collections import deque
from typing import NamedTuple

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.sim.bench import Bench, Slot

PACKET_SAMPLES = 2040


class State(NamedTuple):
    """A front end's settings from some time on."""

    since_s: float
    frequency_hz: float
    gain_db: float


class Tuner:
    """The settings and clock of a simulated receiver or transmitter."""

    def __init__(self, bench: Bench, device: str, usb_frames: int) -> None:
        self.rate_hz = 1e6
        self.states = deque([State(0.0, 1e9, 0.0)], maxlen=32)
        self.buffer_samples = usb_frames * PACKET_SAMPLES
        self.pace = 1 + bench.setup.clock_error(device)
        self.lo_offset_hz, self.decimation = 0.0, 16
        self._bench, self._fault = bench, "beacon_unplug" if device == "beacon" else "radio_unplug"
        self._born_s = self._opened_s = bench.time_s  # Device time starts at 0 on opening.

    @property
    def gain_db(self) -> float:
        """The gain last set."""
        return self.states[-1].gain_db

    @property
    def frequency_hz(self) -> float:
        """The frequency last set."""
        return self.states[-1].frequency_hz

    def set_gain(self, gain_db: float) -> None:
        """Change the gain at once, whatever is being sampled."""
        self.states.append(State(self._bench.time_s, self.frequency_hz, gain_db))

    def set_frequency(self, frequency_hz: float) -> None:
        """Retune at once, whatever is being sampled."""
        self.states.append(State(self._bench.time_s, frequency_hz, self.gain_db))

    @property
    def is_plugged(self) -> bool:
        """Whether the radio has stayed on USB ever since it was opened."""
        bench = self._bench
        first_armed_s = bench.state[Slot.FIRST_ARMED_S]
        starts_s = [first_armed_s + f.start_s for f in bench.setup.faults if f.name == self._fault]
        has_left = any(self._born_s < start_s <= bench.time_s for start_s in starts_s)
        return not (has_left or bench.faulty(self._fault))

    def require_plugged(self) -> None:
        """Raise UHD's error if the radio has left USB at any time since it was opened."""
        if not self.is_plugged:
            if "beacon" in self._fault:
                self._bench.hold(Slot.TX_HOLD_S, math.inf)
            raise RuntimeError("EnvironmentError: IOError: usb transfer status: NO_DEVICE")

    def set_time(self, device_s: float) -> None:
        """Set the device's clock."""
        self._opened_s = self._bench.time_s - device_s / self.pace

    def device_s(self, true_s: float) -> float:
        """Convert the bench's time to the device's."""
        return (true_s - self._opened_s) * self.pace

    def true_s(self, tick: float) -> float:
        """Convert the device's time, in samples, to the bench's."""
        return self._opened_s + tick / self.rate_hz / self.pace


def as_samples(buffer: Array, cpu_format: str) -> Array:
    """A flat view of a program's buffer. Where UHD would corrupt memory or data, this raises."""
    if buffer.ndim == 1 and not buffer.size:
        raise RuntimeError("Number of channels does not match the dimensions of the data array")
    one_row = buffer.ndim == 1 or len(buffer) == 1
    sample_bytes = {"sc16": 4, "fc32": 8}[cpu_format]
    if not (one_row and buffer.flags.c_contiguous and buffer.itemsize == sample_bytes):
        raise TypeError(f"UHD would misread a {buffer.dtype} {buffer.shape} array as {cpu_format}")
    return buffer.reshape(-1)
