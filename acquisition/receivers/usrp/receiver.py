"""Evenly spaced sample blocks, timed and stamped by the radio's own clock."""

import math
from collections import deque
from collections.abc import Iterator
from functools import partial

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.core.findings import Finding
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.receivers.radio.instrument import RadioInstrument
from radiosurvey.acquisition.receivers.radio.interface import Radio, Tuning
from radiosurvey.acquisition.receivers.radio.probe import Probe
from radiosurvey.acquisition.receivers.radio.schedule import AHEAD_S, Block, Schedule
from radiosurvey.acquisition.receivers.radio.settings import sampled_measure
from radiosurvey.acquisition.receivers.usrp.device import is_on_usb_2, open_receiver, uhd_errors
from radiosurvey.acquisition.receivers.usrp.front_end import FrontEnd
from radiosurvey.acquisition.receivers.usrp.settings import UsrpSettings
from radiosurvey.acquisition.receivers.usrp.uhd_api import Code, load_uhd
from radiosurvey.acquisition.survey.settings import Survey

_MAX_QUEUED = 16  # The FPGA silently drops commands beyond 32.
_MAX_TIMEOUTS = 3


class UsrpReceiver(Radio):
    """Orders timed bursts and gives every slot back in turn, whole or marked as lost.

    UHD never says how much was lost, so samples are placed by their time stamps alone. A B200
    stamps a burst some samples after its order, and not by a whole number. So a block is any
    unbroken run of a burst's length, and it belongs to the slot in which it began.
    """

    def __init__(self, hardware: Hardware, survey: Survey) -> None:
        uhd, self._clock, self._settings = (
            load_uhd(hardware),
            hardware.clock,
            survey.part(UsrpSettings),
        )
        self._types, band = uhd.types, sampled_measure(survey).band
        self._stream = open_receiver(uhd, self._settings, band)
        self._rate_hz, blocks_per_s = (
            self._stream.tuning.sample_rate_hz,
            self._settings.blocks_per_s,
        )
        self._burst = self._settings.burst_samples
        self._early = (self._rate_hz / blocks_per_s - self._burst) / 2  # Half of the pause.
        self._depth = min(_MAX_QUEUED, math.ceil(AHEAD_S * blocks_per_s) + 1)
        self._timeout_s = AHEAD_S + 2 / blocks_per_s
        self._metadata = self._types.RXMetadata()
        self._front = FrontEnd(self._stream, self._types, self._settings, band)

    def tuning(self) -> Tuning:
        return self._stream.tuning

    def findings(self) -> list[Finding]:
        if is_on_usb_2(self._stream.usrp):
            remedy = "USB 2 cannot power it: use a powered hub, or a USB 3 port and cable."
            return [Finding("usb", "warn", 2, "the radio is on USB 2", remedy)]
        return []

    def exchange_clocks(self) -> tuple[int, float, int]:
        asked_ns = self._clock.monotonic_ns()
        with uhd_errors("telling the time"):
            radio_s = float(self._stream.usrp.get_time_now().get_real_secs())
        return asked_ns, radio_s, self._clock.monotonic_ns()

    def set_clock(self, radio_minus_host_s: float) -> None:
        with uhd_errors("setting the time"):
            radio_s = self._clock.monotonic_ns() / 1e9 + radio_minus_host_s
            self._stream.usrp.set_time_now(self._types.TimeSpec(radio_s))

    def start(self, schedule: Schedule, slot: int) -> None:
        self._schedule, self._next_slot, self._pending = schedule, slot, deque[int]()
        self._blocks = self._assemble()

    def next_block(self) -> Block:
        block, schedule = next(self._blocks), self._schedule
        test_is_next = block.slot % schedule.test_every == 1
        self._front.passed(schedule.tick(block.slot), block.samples is not None, test_is_next)
        return block

    def finish(self) -> None:
        """Drain the bursts on order, since a stop would wait behind them, and restore the gain."""
        buffer = self._new_buffer()
        with uhd_errors("stopping"):
            for _ in range(4 * _MAX_QUEUED):
                self._stream.streamer.recv(buffer, self._metadata, self._timeout_s)
                if self._metadata.error_code == self._types.RXMetadataErrorCode.timeout:
                    break
        self._front.restore()

    def _assemble(self) -> Iterator[Block]:
        codes, pending = self._types.RXMetadataErrorCode, self._pending
        buffer, start, filled, fault, timeouts = self._new_buffer(), 0, 0, "", 0
        while True:
            count, code, tick = self._receive(buffer[filled:])
            timeouts = timeouts + 1 if code == codes.timeout else 0
            if timeouts == _MAX_TIMEOUTS:
                raise RadioError("The radio sends no samples; check its USB cable and power.")
            if code in (codes.late, codes.timeout):
                if fault or filled:  # The burst before it never finished.
                    yield self._lose(fault or "overflow")
                if code == codes.late or not (fault or filled):
                    yield self._lose(code.name)
                filled, fault = 0, ""
            elif code != codes.none:
                filled, fault = 0, code.name
            elif count:
                if not filled or abs(tick - start - filled) > 1:  # Stamps are rounded.
                    buffer[:count], start, filled = buffer[filled : filled + count].copy(), tick, 0
                    while pending and tick >= self._schedule.tick(pending[0] + 1) - self._early:
                        yield self._lose(fault or "overflow")
                        fault = ""
                    if not pending or tick < self._schedule.tick(pending[0]) - self._early:
                        continue  # The rest of a burst that was given up.
                filled += count
                if filled == self._burst:
                    yield self._whole(start, buffer)
                    buffer, filled, fault = self._new_buffer(), 0, ""

    def _receive(self, buffer: Array) -> tuple[int, Code, int]:
        with uhd_errors("receiving"):
            while len(self._pending) < self._depth:
                self._order(self._next_slot)
                self._pending.append(self._next_slot)
                self._next_slot += 1
            count = self._stream.streamer.recv(buffer, self._metadata, self._timeout_s)
        return count, self._metadata.error_code, self._metadata.time_spec.to_ticks(self._rate_hz)

    def _order(self, slot: int) -> None:
        command = self._types.StreamCMD(self._types.StreamMode.num_done)
        command.num_samps = self._burst
        command.stream_now = False
        tick = self._schedule.tick(slot)
        command.time_spec = self._types.TimeSpec.from_ticks(tick, self._rate_hz)
        self._stream.streamer.issue_stream_cmd(command)

    def _whole(self, start: int, burst: Array) -> Block:
        state, lead_in = self._front.last_change_by(start + len(burst)), self._lead_in
        if state.done >= start:
            return self._lose(state.cause)
        slot, samples = self._pending.popleft(), burst[lead_in:]
        return Block(slot, start + lead_in, state.frequency_hz, samples, step_db=state.step_db)

    def _lose(self, reason: str) -> Block:
        slot = self._pending.popleft()
        tick = self._schedule.tick(slot) + self._lead_in
        return Block(slot, tick, self._front.frequency_hz, None, reason)

    @property
    def _lead_in(self) -> int:
        return self._settings.lead_in_samples

    def _new_buffer(self) -> Array:
        # One element a sample. UHD checks no dtype, and overruns a flat int16 array.
        return np.empty(self._burst, np.uint32)


def open_usrp(hardware: Hardware, survey: Survey, probe: Probe | None) -> RadioInstrument:
    """Open the survey's USRP, in a process of its own."""
    assert probe
    return RadioInstrument(hardware, survey, probe, partial(UsrpReceiver, hardware, survey))
