"""Blocks from a radio that SoapySDR drives, timed by the host's clock."""

import queue
import threading
from functools import partial

from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.receivers.radio.instrument import RadioInstrument
from radiosurvey.acquisition.receivers.radio.interface import Radio, Tuning
from radiosurvey.acquisition.receivers.radio.probe import Probe
from radiosurvey.acquisition.receivers.radio.schedule import Block, Schedule
from radiosurvey.acquisition.receivers.radio.settings import sampled_measure
from radiosurvey.acquisition.receivers.soapy.cutter import Cutter
from radiosurvey.acquisition.receivers.soapy.device import SoapyDevice
from radiosurvey.acquisition.receivers.soapy.sample_clock import TOLERANCE_S
from radiosurvey.acquisition.receivers.soapy.settings import SoapySettings
from radiosurvey.acquisition.receivers.soapy.soapy_api import load_soapy
from radiosurvey.acquisition.survey.settings import Survey

_QUEUED_BLOCKS = 16
_IDLE_NS = 3_000_000_000  # An idle radio is asked for samples this often.


class SoapyReceiver(Radio):
    """Reads the stream in a thread of its own, so that arrivals are timed while the recorder works.

    The radio has no clock that can be trusted. The host's stands for it.
    """

    def __init__(self, hardware: Hardware, survey: Survey) -> None:
        settings, band = survey.part(SoapySettings), sampled_measure(survey).band
        self._clock, self._device = (
            hardware.clock,
            SoapyDevice(load_soapy(hardware), settings, band),
        )
        self._cutter = Cutter(self._device, self._clock, settings, band)
        self._stop, self._heard_ns = threading.Event(), self._clock.monotonic_ns()
        self._stop.set()
        self._blocks = queue.Queue[Block | Exception | None](_QUEUED_BLOCKS)

    def tuning(self) -> Tuning:
        return self._device.tuning

    def findings(self) -> list[Finding]:
        return []

    def exchange_clocks(self) -> tuple[int, float, int]:
        if self._stop.is_set() and self._clock.monotonic_ns() - self._heard_ns > _IDLE_NS:
            self._device.require_samples()
            self._heard_ns = self._clock.monotonic_ns()
        # The bounds say how far a block's place may be off.
        now_ns, off_ns = self._clock.monotonic_ns(), round(TOLERANCE_S * 1e9)
        return now_ns - off_ns, now_ns / 1e9, now_ns + off_ns

    def set_clock(self, radio_minus_host_s: float) -> None:
        """The host's clock has run on by itself."""

    def start(self, schedule: Schedule, slot: int) -> None:
        self._stop.clear()
        threading.Thread(target=self._read, args=(schedule, slot), daemon=True).start()

    def next_block(self) -> Block:
        block = self._next()
        assert block
        return block

    def finish(self) -> None:
        self._stop.set()
        while self._next():
            pass
        self._heard_ns = self._clock.monotonic_ns()

    def _next(self) -> Block | None:
        """The next block, or None once the stream has stopped."""
        if isinstance(item := self._blocks.get(), Exception):
            raise item
        return item

    def _read(self, schedule: Schedule, slot: int) -> None:
        try:
            with self._device.streaming():
                for block in self._cutter.blocks(schedule, slot):
                    self._blocks.put(block)
                    if self._stop.is_set():
                        break
        except Exception as error:
            self._blocks.put(error)
        else:
            self._blocks.put(None)


def open_soapy(hardware: Hardware, survey: Survey, probe: Probe | None) -> RadioInstrument:
    """Open the survey's radio, in a process of its own."""
    assert probe
    return RadioInstrument(hardware, survey, probe, partial(SoapyReceiver, hardware, survey))
