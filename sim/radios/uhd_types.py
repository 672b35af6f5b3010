"""Stands for `uhd.types`, with the habits of UHD 4.3 that trip programs up."""

import math
from enum import Enum
from typing import Self


class TimeSpec:
    """A device time. Like UHD's, it has no float() and no ordering, and equal times are not ==."""

    def __init__(self, secs: float, frac: float = 0.0) -> None:
        self._whole, self._frac = math.floor(secs), secs % 1 + frac

    @classmethod
    def from_ticks(cls, ticks: int, rate: float) -> Self:
        whole = int(ticks // rate)
        return cls(whole, (ticks - whole * rate) / rate)

    def to_ticks(self, rate: float) -> int:
        return round(self._whole * rate + self._frac * rate)

    def get_real_secs(self) -> float:
        return self._whole + self._frac


class StreamMode(Enum):
    start_cont = 97
    stop_cont = 111
    num_done = 100
    num_more = 109


class RXMetadataErrorCode(Enum):
    """The outcomes of `recv`. As in UHD, `none` is truthy."""

    none = 0
    timeout = 1
    late = 2
    broken_chain = 4
    overflow = 8
    alignment = 12
    bad_packet = 15


class TXMetadataEventCode(Enum):
    burst_ack = 1
    underflow = 2
    seq_error = 4
    time_error = 8
    underflow_in_packet = 16
    seq_error_in_packet = 32
    user_payload = 64


class StreamCMD:
    def __init__(self, mode: StreamMode) -> None:
        self._mode = mode
        self.num_samps = 0
        self.stream_now = True
        self.time_spec = TimeSpec(0.0)

    def __setattr__(self, name: str, value: object) -> None:
        if not isinstance(value, {"num_samps": int, "time_spec": TimeSpec}.get(name, object)):
            raise TypeError(f"incompatible function arguments for {name}")
        super().__setattr__(name, value)


class TuneRequest:
    def __init__(self, target_freq: float, lo_offset: float = 0.0) -> None:
        self.target_freq = target_freq
        self.rf_freq = target_freq + lo_offset


class RXMetadata:
    def __init__(self) -> None:
        self.error_code = RXMetadataErrorCode.none
        self.has_time_spec = self.end_of_burst = self.out_of_sequence = False
        self.time_spec = TimeSpec(0.0)  # A live view: every recv() changes this same object.


class TXMetadata:
    def __init__(self) -> None:
        self.start_of_burst = self.end_of_burst = self.has_time_spec = False
        self.time_spec = TimeSpec(0.0)


class TXAsyncMetadata:
    def __init__(self) -> None:
        self.event_code = TXMetadataEventCode.burst_ack


class StreamArgs:
    """Stands for `uhd.usrp.StreamArgs`."""

    def __init__(self, cpu_format: str, otw_format: str) -> None:
        self.cpu_format, self.otw_format = cpu_format, otw_format
        self._channels: list[int] = []

    @property
    def channels(self) -> list[int]:
        return list(self._channels)  # A copy, so an append is lost.

    @channels.setter
    def channels(self, channels: list[int]) -> None:
        self._channels = list(channels)
