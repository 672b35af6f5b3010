"""Cuts a schedule's blocks from a running stream, and steps the frequency between them."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.core.hardware import Clock
from radiosurvey.acquisition.receivers.radio.schedule import RETUNING, Block, Schedule
from radiosurvey.acquisition.receivers.radio.settings import Band
from radiosurvey.acquisition.receivers.soapy.device import SoapyDevice
from radiosurvey.acquisition.receivers.soapy.sample_clock import (
    TOLERANCE_S,
    Arrival,
    Placing,
    SampleClock,
)
from radiosurvey.acquisition.receivers.soapy.settings import SoapySettings

_OVERFLOW = "overflow"  # In `lost_to`: samples went missing near the block, or may have.
_WAITED_SHARE = 0.25  # Of a transfer's length. Taking one from the queue is far quicker.
_MAX_LOSSES = 100  # In a row, with no sample between.


class Cutter:
    """Gives every slot in turn, whole and placed on the host's clock, or marked as lost.

    A block begins at its slot's time or, if the tuner is not ready then, later within the slot.
    """

    def __init__(
        self, device: SoapyDevice, clock: Clock, settings: SoapySettings, band: Band
    ) -> None:
        self._device, self._clock, self._settings = device, clock, settings
        self._rate_hz, self._transfer = band.sample_rate_hz, settings.model.transfer_samples
        self._steps = len(band.frequencies_hz) > 1
        self._frequencies = itertools.cycle(band.frequencies_hz)
        self._frequency_hz, self._settled = next(self._frequencies), -math.inf
        self._late_for = _OVERFLOW  # What a slot is lost to if no block can begin in it.
        self._unwanted = device.new_buffer(self._transfer)

    def blocks(self, schedule: Schedule, first_slot: int) -> Iterator[Block]:
        """Read a stream that has just been started, for as long as blocks are taken."""
        self._pending = deque[tuple[Block, Placing | None]]()
        self._count, self._waited, self._losses = 0, 0.0, 0
        self._last_end = schedule.tick(first_slot - 1)
        self._fit = SampleClock(self._rate_hz)
        for slot in itertools.count(first_slot):
            due, next_due = schedule.tick(slot), schedule.tick(slot + 1)
            while (wait := self._until(due, next_due)) > 0:
                self._read(self._unwanted, wait)
                yield from self._decided()
            placing = self._take(slot, due, next_due)
            if placing and self._steps:
                while placing.is_open:
                    self._read(self._unwanted, self._transfer)
                if placing.tick is not None:
                    self._retune()
            yield from self._decided()

    def _until(self, due: int, next_due: int) -> int:
        """How many samples to pass over before a slot can be taken or given up."""
        if (offset := self._fit.offset) is None:
            return self._transfer if self._now() < next_due else 0
        return math.ceil(min(max(due, self._settled), next_due) - offset - self._count)

    def _take(self, slot: int, due: int, next_due: int) -> Placing | None:
        lost, fit = Block(slot, due, self._frequency_hz, None, _OVERFLOW), self._fit
        if fit.offset is None or fit.offset + self._count >= next_due:
            self._pending.append((replace(lost, lost_to=self._late_for), None))
            return None
        self._late_for = _OVERFLOW
        placing = Placing(self._rate_hz, self._count, fit.offset)
        buffer, filled = self._device.new_buffer(self._settings.block_samples), 0
        while filled < len(buffer):
            filled += self._read(buffer[filled:], len(buffer) - filled)
            if self._fit is not fit:
                self._pending.append((lost, None))
                return None
        self._pending.append((replace(lost, samples=buffer), placing))
        return placing

    def _decided(self) -> Iterator[Block]:
        while self._pending:
            block, placing = self._pending[0]
            if placing and placing.is_open:
                return
            self._pending.popleft()
            if placing and placing.tick is not None and block.samples is not None:
                samples = self._device.stored(block.samples)
                # A late block's neighbour follows it at once, but each is placed by itself.
                tick = max(placing.tick, self._last_end)
                self._last_end = tick + len(block.samples)
                yield Block(block.slot, tick, block.frequency_hz, samples, counted=placing.first)
            else:
                yield replace(block, samples=None)

    def _read(self, buffer: Array, most: int) -> int:
        """Read no further than the transfer's end, and note when that arrives.

        A HackRF would join the rest of one transfer to the next, and so seem to deliver it late.
        """
        asked = self._now()
        count = self._device.read(buffer, min(most, self._transfer - self._count % self._transfer))
        answered = self._now()
        self._losses = 0 if count else self._losses + 1
        if self._losses == _MAX_LOSSES:
            raise RadioError("The radio's driver reports nothing but lost samples.")
        if not count:
            self._late_for = _OVERFLOW
            self._break()
            return 0
        self._count, self._waited = self._count + count, self._waited + answered - asked
        if self._count % self._transfer == 0:
            arrival = Arrival(self._count, answered, self._waited > _WAITED_SHARE * self._transfer)
            self._waited = 0.0
            self._fit.add(arrival)
            for _, placing in self._pending:
                if placing:
                    placing.add(arrival)
        return count

    def _break(self) -> None:
        """Samples are lost here, so nothing that follows can place what went before."""
        self._count, self._waited, self._fit = 0, 0.0, SampleClock(self._rate_hz)
        for _, placing in self._pending:
            if placing:
                placing.is_open = False

    def _retune(self) -> None:
        self._frequency_hz, self._late_for = next(self._frequencies), RETUNING
        self._device.tune(self._frequency_hz)
        # Queued samples predate the retune, and only their time tells them apart.
        self._settled = self._now() + (self._settings.settle_s + 2 * TOLERANCE_S) * self._rate_hz
        if self._settings.model.flushes_on_tune:
            self._break()

    def _now(self) -> float:
        return self._clock.monotonic_ns() / 1e9 * self._rate_hz
