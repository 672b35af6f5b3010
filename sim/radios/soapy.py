"""A radio that stands where the `SoapySDR` module stands. The survey's driver says which."""

import math
from functools import partial
from types import SimpleNamespace
from typing import Any

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.soapy.settings import SoapySettings
from radiosurvey.sim.bench import Bench, Slot
from radiosurvey.sim.radios.soapy_stream import Result, Stream
from radiosurvey.sim.radios.tuner import State, Tuner

SERIAL = "SIMULATED"
_R820T_RANGE_HZ = 24e6, 1764e6
_NOT_SUPPORTED = -5


def soapy_module(bench: Bench) -> Any:
    """Return a stand-in for the `SoapySDR` module, whose radio works on a bench."""
    device: Any = partial(Device, bench)
    device.enumerate = partial(_enumerate, bench)
    return SimpleNamespace(Device=device, errToStr=str)


def _enumerate(bench: Bench, arguments: dict[str, str]) -> list[dict[str, str]]:
    bench.hold(Slot.RX_HOLD_S, math.inf)  # Time has waited for the receiver's process to start.
    if "driver" not in arguments:
        raise NotImplementedError("Without driver=, every module would search, also the network.")
    driver = bench.setup.survey.part(SoapySettings).arguments["driver"]
    if bench.faulty("radio_unplug") or arguments["driver"] != driver:
        return []
    return [{"driver": driver, "serial": arguments.get("serial", SERIAL)}]


class Device:
    """A simulated radio. As in the real modules, reading a setting back only echoes it.

    Its AGC is on until it is switched off, and every retune resets its gain.
    """

    def __init__(self, bench: Bench, arguments: dict[str, str]) -> None:
        if not _enumerate(bench, arguments):
            raise RuntimeError("SoapySDR::Device::make() no match")
        self._bench, self._driver = bench, arguments["driver"]
        self._model = bench.setup.survey.part(SoapySettings).model
        self._tuner, self._is_automatic = Tuner(bench, "receiver", 0), True
        self._gains_db: dict[str, float] = {}
        self._stream: Stream | None = None

    def getHardwareKey(self) -> str:
        return "R820T" if self._driver == "rtlsdr" else self._driver

    def getHardwareInfo(self) -> dict[str, str]:
        return {}

    def writeSetting(self, key: str, value: str) -> None:
        if value != "false":
            raise NotImplementedError(f"The simulated radio has no {key}.")

    def setAntenna(self, direction: int, channel: int, name: str) -> None:
        """Every port has the same antenna."""

    def listSampleRates(self, direction: int, channel: int) -> tuple[float, ...]:
        return self._model.rates.only_hz

    def setSampleRate(self, direction: int, channel: int, rate: float) -> None:
        self._tuner.rate_hz = rate

    def getSampleRate(self, direction: int, channel: int) -> float:
        return self._tuner.rate_hz

    def setBandwidth(self, direction: int, channel: int, bandwidth: float) -> None:
        """The simulated filter follows the rate."""

    def getFrequencyRange(self, direction: int, channel: int, name: str) -> list[Any]:
        lowest, highest = _R820T_RANGE_HZ if self._driver == "rtlsdr" else self._model.range_hz
        return [SimpleNamespace(minimum=lambda: lowest, maximum=lambda: highest)]

    def setFrequency(self, direction: int, channel: int, frequency: float) -> None:
        stream = self._stream
        if stream and stream.is_active:
            stream.wait_until(self._bench.time_s + self._model.tune_s / 2)
            if self._model.flushes_on_tune:
                stream.flush()
        self._gains_db.clear()
        self._tuner.states.append(State(self._bench.time_s, frequency, 0.0))

    def getFrequency(self, direction: int, channel: int) -> float:
        return self._tuner.frequency_hz

    def setGainMode(self, direction: int, channel: int, automatic: bool) -> None:
        self._is_automatic = automatic

    def setGain(self, direction: int, channel: int, *name_and_value: Any) -> None:
        *name, value = name_and_value
        self._gains_db[name[0] if name else ""] = int(value)
        self._tuner.set_gain(sum(self._gains_db.values()))

    def setupStream(
        self, direction: int, format: str, channels: list[int], args: dict[str, str]
    ) -> Stream:
        if format != ("CS8" if self._model.full_scale == 128 else "CS16"):
            raise NotImplementedError("The simulated radio gives only its native format.")
        self._stream = Stream(self._bench, self._tuner, self._model, int(args.get("buffers", 15)))
        return self._stream

    def activateStream(self, stream: Stream, flags: int = 0) -> int:
        if self._is_automatic:
            raise NotImplementedError("The simulated radio has no automatic gain control.")
        if flags:  # Such as a timed start.
            return _NOT_SUPPORTED
        stream.activate()
        return 0

    def deactivateStream(self, stream: Stream) -> int:
        stream.deactivate()
        return 0

    def readStream(
        self,
        stream: Stream,
        buffs: list[Array],
        numElems: int,
        flags: int = 0,
        timeoutUs: int = 100_000,
    ) -> Result:
        return stream.read(buffs[0], numElems, timeoutUs / 1e6)
