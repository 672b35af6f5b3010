"""The part of UHD's Python module that we use, as types, and how it is loaded."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, cast

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.core.hardware import Hardware


class TimeSpec(Protocol):
    def get_real_secs(self) -> float: ...
    def to_ticks(self, rate: float, /) -> int: ...


class TimeSpecs(Protocol):
    def __call__(self, secs: float, /) -> TimeSpec: ...
    def from_ticks(self, ticks: int, rate: float, /) -> TimeSpec: ...


class Code(Protocol):
    """A member of one of UHD's enumerations. All are truthy, so compare them."""

    name: str


class Codes(Protocol):
    def __getattr__(self, name: str) -> Code: ...


class StreamCommand(Protocol):
    num_samps: int
    stream_now: bool
    time_spec: TimeSpec


class RxMetadata(Protocol):
    error_code: Code
    time_spec: TimeSpec  # A live view, which the next `recv` changes.


class TxMetadata(Protocol):
    start_of_burst: bool
    end_of_burst: bool


class TxEvent(Protocol):
    event_code: Code


class StreamArgs(Protocol):
    channels: list[int]  # Appending to it is silently lost.


class RxStreamer(Protocol):
    def issue_stream_cmd(self, command: StreamCommand, /) -> None: ...
    def recv(self, buffer: Array, metadata: RxMetadata, timeout_s: float, /) -> int: ...


class TxStreamer(Protocol):
    def send(self, buffer: Array, metadata: TxMetadata, timeout_s: float, /) -> int: ...
    def recv_async_msg(self, event: TxEvent, timeout_s: float, /) -> bool: ...


class Usrp(Protocol):
    """`uhd.usrp.MultiUSRP`. The last argument of most methods is the channel."""

    def get_time_now(self) -> TimeSpec: ...
    def set_time_now(self, time: TimeSpec, /) -> None: ...
    def get_tree(self) -> Any: ...
    def get_rx_stream(self, args: StreamArgs, /) -> RxStreamer: ...
    def get_tx_stream(self, args: StreamArgs, /) -> TxStreamer: ...
    def get_usrp_rx_info(self, channel: int, /) -> Mapping[str, str]: ...
    def get_usrp_tx_info(self, channel: int, /) -> Mapping[str, str]: ...
    def set_rx_antenna(self, name: str, channel: int, /) -> None: ...
    def set_rx_agc(self, enable: bool, channel: int, /) -> None: ...
    def set_rx_freq(self, request: object, channel: int, /) -> None: ...
    def set_tx_freq(self, request: object, channel: int, /) -> None: ...

    set_rx_rate: Callable[[float, int], None]
    set_tx_rate: Callable[[float, int], None]
    set_rx_gain: Callable[[float, int], None]
    set_tx_gain: Callable[[float, int], None]
    set_rx_bandwidth: Callable[[float, int], None]
    get_rx_rate: Callable[[int], float]
    get_tx_rate: Callable[[int], float]
    get_rx_freq: Callable[[int], float]
    get_tx_freq: Callable[[int], float]
    get_rx_gain: Callable[[int], float]
    get_tx_gain: Callable[[int], float]


class Types(Protocol):
    """`uhd.types`."""

    TimeSpec: TimeSpecs
    TuneRequest: Callable[[float, float], object]
    StreamCMD: Callable[[Code], StreamCommand]
    RXMetadata: Callable[[], RxMetadata]
    TXMetadata: Callable[[], TxMetadata]
    TXAsyncMetadata: Callable[[], TxEvent]
    StreamMode: Codes
    RXMetadataErrorCode: Codes
    TXMetadataEventCode: Codes


class Devices(Protocol):
    """`uhd.usrp`."""

    MultiUSRP: Callable[[str], Usrp]
    StreamArgs: Callable[[str, str], StreamArgs]


class Uhd(Protocol):
    """The `uhd` module."""

    types: Types
    usrp: Devices


def load_uhd(hardware: Hardware) -> Uhd:
    """Import the `uhd` module, or raise an error that says how to get one that works."""
    try:
        uhd = hardware.driver("uhd")
    except ImportError as error:
        raise RadioError(
            f"UHD's Python module did not load ({error}). Install python3-uhd and make the "
            "virtual environment with --system-site-packages, or rehearse with --sim."
        ) from None
    # Builds too old to state their version predate NumPy 2: they import, then crash in recv().
    if not hasattr(uhd, "__version__") and int(np.__version__.partition(".")[0]) >= 2:
        raise RadioError("This UHD build crashes with NumPy 2; run: pip install 'numpy<2'.")
    return cast(Uhd, uhd)
