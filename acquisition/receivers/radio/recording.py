"""Records a radio's blocks in flight, and goes on after the radio has been away."""

import itertools
import logging
import math
from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

from radiosurvey.acquisition.capture.folder import read_messages
from radiosurvey.acquisition.capture.recording import Recording, header_fields
from radiosurvey.acquisition.capture.writer import Payload
from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.core.watchdog import notify_alive
from radiosurvey.acquisition.platforms.base import PositionSource
from radiosurvey.acquisition.receivers.radio.capture import DATA, TESTS, RadioHeader, read_capture
from radiosurvey.acquisition.receivers.radio.linearity import Triples, worst_error_db
from radiosurvey.acquisition.receivers.radio.probe import (
    Levels,
    Probe,
    as_complex,
    headroom_db,
    level_dbfs,
)
from radiosurvey.acquisition.receivers.radio.remote import RemoteRadio
from radiosurvey.acquisition.receivers.radio.schedule import Block
from radiosurvey.acquisition.receivers.radio.settings import radio_settings, sampled_measure
from radiosurvey.acquisition.receivers.radio.sigmf_meta import write_flight_meta
from radiosurvey.acquisition.survey.settings import Survey

_log = logging.getLogger(__name__)
_TEST_EVERY_S, _MIN_TEST_EVERY = 2.0, 10
_ALARM_DB, _TESTS_TO_BELIEVE = 4.0, 2  # In flight, fading alone can move a test by a few dB.
_BLOCKS_PER_CLOCK_EXCHANGE = 8
_REOPEN_S = 1.0


class RadioRecording(Recording):
    """Records a radio's blocks, and watches the newest one and the linearity tests for alarms."""

    noun, files = "blocks", (DATA, TESTS)

    def __init__(
        self,
        hardware: Hardware,
        survey: Survey,
        receiver: RemoteRadio,
        probe: Probe,
        vehicle: PositionSource,
        folder: Path,
    ) -> None:
        self._receiver, self._probe, self._signal = receiver, probe, sampled_measure(survey).signal
        self._test_every = max(_MIN_TEST_EVERY, round(_TEST_EVERY_S * survey.receiver.slots_per_s))
        self._min_dbfs = radio_settings(survey).min_dbfs
        self._latest: Block | None = None
        self._triples, self._untested = Triples(), deque[tuple[Block, ...]](maxlen=1)
        self._failed_tests = 0  # In a row.
        header = RadioHeader(
            **header_fields(hardware, survey, vehicle),
            started_radio_s=self._receiver.exchange_clocks()[1],
            tuning=self._receiver.tuning,
        )
        super().__init__(hardware, vehicle, header, folder)

    def troubles(self) -> dict[str, bool]:
        latest, self._latest = self._latest, None
        if latest is None or latest.samples is None:
            return {}
        if self._untested:
            failed = worst_error_db(self._untested.pop(), self._probe) > _ALARM_DB
            self._failed_tests = self._failed_tests + 1 if failed else 0
        block = as_complex(latest.samples)
        clipping = headroom_db(block) < 1
        levels = Levels(math.nan, math.nan) if clipping else self._probe(block, latest.frequency_hz)
        power_dbfs = levels.power_dbfs
        heard = "not heard" if math.isnan(power_dbfs) else levels.text or f"{power_dbfs:.1f} dBFS"
        tuned = f"{self._signal} at {latest.frequency_hz / 1e6:g} MHz"
        self.levels = f"{tuned}: {'clipping' if clipping else heard}"
        return {
            "input clipping": clipping,
            "gain too low": level_dbfs(block) < self._min_dbfs,
            f"{self._signal} lost": not clipping and math.isnan(power_dbfs),
            "input saturated": self._failed_tests >= _TESTS_TO_BELIEVE,
        }

    def _finish(self) -> None:
        if self.blocks:
            track = self._vehicle.track(read_messages(self.folder))
            write_flight_meta(read_capture(self.folder, self._header), track)

    def _run(self) -> None:
        begin = partial(self._receiver.start, self._test_every)
        while self._wanted:
            try:
                begin()
                self._stream()
            except RadioError as error:
                _log.warning("%s", error)
                self._recover()
            begin = partial(self._receiver.resume)

    def _stream(self) -> None:
        for count in itertools.count():
            self._store(self._receiver.next_block())
            if count % _BLOCKS_PER_CLOCK_EXCHANGE == 0:
                asked_ns, radio_s, answered_ns = self._receiver.exchange_clocks()
                self._writer.add_record(
                    {"asked_ns": asked_ns, "radio_s": radio_s, "answered_ns": answered_ns}
                )
                notify_alive()
            if not self._wanted:
                self._receiver.finish()
                return

    def _recover(self) -> None:
        def meanwhile() -> None:
            self._count_missed()
            if not self._wanted:
                raise RadioError("The recording has ended.")

        while self._wanted:
            reopened = self._receiver.reopen(meanwhile)
            self._count_missed()
            if reopened:
                _log.warning("The radio is back.")
                return
            self._hardware.clock.sleep(_REOPEN_S)

    def _count_missed(self) -> None:
        notify_alive()  # Waiting for the radio is no hang.
        for block in self._receiver.skip_missed():
            self._store(block)

    def _store(self, block: Block) -> None:
        stored = self._writer.add_record(*_journal_entry(block)) and block.samples is not None
        if triple := self._triples.add(block):
            self._untested.append(triple)
        if not block.is_test:
            self._latest = block
            self._count(stored)


def _journal_entry(block: Block) -> tuple[dict[str, Any], Payload | None]:
    record = {"slot": block.slot, "tick": block.tick, "frequency_hz": block.frequency_hz}
    if block.samples is None:
        return {**record, "lost_to": block.lost_to}, None
    if block.is_test:  # Kept apart, so that no reader of the SigMF file takes it for a reading.
        return {**record, "step_db": block.step_db}, Payload(TESTS, block.samples, "test_start")
    if block.counted is not None:
        record["counted"] = block.counted
    return record, Payload(DATA, block.samples, "sample_start")
