"""A B205mini that stands where the `uhd` module stands."""

import math
from functools import partial
from types import SimpleNamespace
from typing import Any

from radiosurvey.sim.bench import Bench, Slot
from radiosurvey.sim.radios import uhd_types
from radiosurvey.sim.radios.rx_streamer import RxStreamer
from radiosurvey.sim.radios.tuner import Tuner
from radiosurvey.sim.radios.tx_streamer import TxStreamer
from radiosurvey.sim.radios.uhd_types import StreamArgs, TimeSpec, TuneRequest

SERIAL = "SIMULATED"


def uhd_module(bench: Bench) -> Any:
    """Return a stand-in for the `uhd` module, whose radios work on a bench."""
    usrp = SimpleNamespace(MultiUSRP=partial(MultiUSRP, bench), StreamArgs=StreamArgs)
    return SimpleNamespace(types=uhd_types, usrp=usrp, __version__=SERIAL)


class MultiUSRP:
    """A simulated B205mini. Like UHD, it moves a setting that is out of reach without an error."""

    def __init__(self, bench: Bench, args: str = "") -> None:
        options = dict(part.strip().partition("=")[::2] for part in args.split(","))
        fault = "beacon_unplug" if "num_send_frames" in options else "radio_unplug"
        if fault == "radio_unplug":  # Time has waited for the receiver's new process to start.
            bench.hold(Slot.RX_HOLD_S, math.inf)
        if bench.faulty(fault) or (options.get("type") != "b200" and "serial" not in options):
            raise RuntimeError(f"LookupError: KeyError: No devices found for ----->\n{args}")
        self._bench = bench
        self._master_clock_hz = float(options.get("master_clock_rate", 16e6))
        self._rx = Tuner(bench, "receiver", int(options.get("num_recv_frames", 16)))
        self._tx = Tuner(bench, "beacon", int(options.get("num_send_frames", 16)))

    def get_time_now(self, mboard: int = 0) -> TimeSpec:
        self._rx.require_plugged()
        return TimeSpec(self._rx.device_s(self._bench.time_s))

    def set_time_now(self, time_spec: TimeSpec, mboard: int = 0) -> None:
        self._rx.set_time(time_spec.get_real_secs())

    def get_tree(self) -> Any:
        usb_version = SimpleNamespace(get=lambda: 3)
        return SimpleNamespace(access_int={"/mboards/0/usb_version": usb_version}.__getitem__)

    def get_usrp_rx_info(self, chan: int = 0) -> dict[str, str]:
        return {"mboard_id": "B205mini", "mboard_serial": SERIAL}

    get_usrp_tx_info = get_usrp_rx_info

    def get_rx_stream(self, args: StreamArgs) -> RxStreamer:
        return RxStreamer(self._bench, self._rx, args.cpu_format)

    def get_tx_stream(self, args: StreamArgs) -> TxStreamer:
        return TxStreamer(self._bench, self._tx, args.cpu_format)

    def set_rx_rate(self, rate: float, chan: int = 0) -> None:
        self._rx.rate_hz = self._reachable_rate(rate)
        self._rx.decimation = round(self._master_clock_hz / self._rx.rate_hz)

    def set_tx_rate(self, rate: float, chan: int = 0) -> None:
        self._tx.rate_hz = self._reachable_rate(rate)

    def get_rx_rate(self, chan: int = 0) -> float:
        return self._rx.rate_hz

    def get_tx_rate(self, chan: int = 0) -> float:
        return self._tx.rate_hz

    def set_rx_freq(self, request: TuneRequest, chan: int = 0) -> None:
        self._rx.lo_offset_hz = request.rf_freq - request.target_freq
        self._rx.set_frequency(min(max(request.target_freq, 50e6), 6e9))

    def set_tx_freq(self, request: TuneRequest, chan: int = 0) -> None:
        self._tx.set_frequency(min(max(request.target_freq, 50e6), 6e9))

    def get_rx_freq(self, chan: int = 0) -> float:
        return self._rx.frequency_hz

    def get_tx_freq(self, chan: int = 0) -> float:
        return self._tx.frequency_hz

    def set_rx_gain(self, gain: float, chan: int = 0) -> None:
        self._rx.set_gain(float(min(max(round(gain), 0), 76)))

    def set_tx_gain(self, gain: float, chan: int = 0) -> None:
        self._tx.set_gain(min(max(round(gain * 4) / 4, 0), 89.75))

    def get_rx_gain(self, chan: int = 0) -> float:
        return self._rx.gain_db

    def get_tx_gain(self, chan: int = 0) -> float:
        return self._tx.gain_db

    def set_rx_antenna(self, name: str, chan: int = 0) -> None:
        if name not in ("RX2", "TX/RX"):
            raise RuntimeError(f"ValueError: Invalid RX antenna option: {name}")

    def set_rx_bandwidth(self, bandwidth: float, chan: int = 0) -> None:
        """A blocker lies inside the analogue filter, and the world has no other signal."""

    def set_rx_agc(self, enable: bool, chan: int = 0) -> None:
        if enable:
            raise NotImplementedError("The simulated radio has no automatic gain control.")

    def _reachable_rate(self, rate_hz: float) -> float:
        return self._master_clock_hz / min(max(round(self._master_clock_hz / rate_hz), 1), 512)
