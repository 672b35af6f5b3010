"""Checks a USRP on the ground, and records its blocks in flight."""

import itertools
import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.capture.folder import Header, read_capture
from radiosurvey.acquisition.capture.recording import Recording, start_fields
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.core.findings import Finding, finding, grade
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.core.watchdog import notify_alive
from radiosurvey.acquisition.platforms.mavlink.link import Vehicle
from radiosurvey.acquisition.receivers.radio.linearity import (
    STEP_ERROR_DB,
    Triples,
    nonlinearity_db,
)
from radiosurvey.acquisition.receivers.radio.probe import Probe, as_complex, headroom_db
from radiosurvey.acquisition.receivers.radio.remote import RemoteReceiver
from radiosurvey.acquisition.receivers.radio.schedule import Block
from radiosurvey.acquisition.receivers.radio.sigmf_meta import write_flight_meta
from radiosurvey.acquisition.survey.settings import Survey

_log = logging.getLogger(__name__)
_CHECK_SLOTS, _CHECK_TEST_EVERY = 16, 4
_TEST_EVERY_S, _MIN_TEST_EVERY = 2.0, 10
_ALARM_DB, _TESTS_TO_BELIEVE = 4.0, 2  # In flight, fading alone can move a test by a few dB.
_WANTED_HEADROOM_DB = 25.0  # The vehicle will pass stronger spots than the one it stands on.
_BLOCKS_PER_CLOCK_EXCHANGE = 8
_REOPEN_S = 1.0


class UsrpInstrument:
    def __init__(self, hardware: Hardware, survey: Survey, probe: Probe) -> None:
        self.hardware, self.survey, self.probe = hardware, survey, probe
        self.receiver = RemoteReceiver(hardware, survey)

    def responds(self) -> bool:
        return self.receiver.responds()

    def close(self) -> None:
        self.receiver.close()

    def recording(self, vehicle: Vehicle, folder: Path) -> Recording:
        return _BlockRecording(self, vehicle, folder)

    def check(self) -> Iterator[Finding]:
        receiver, tuning = self.receiver, self.receiver.tuning
        receiver.start(_CHECK_TEST_EVERY)
        slots = [receiver.next_block() for _ in range(_CHECK_SLOTS)]
        receiver.finish()
        blocks = [as_complex(b.samples) for b in slots if b.samples is not None and not b.is_test]
        wanted = sum(not slot.is_test for slot in slots)
        yield finding(
            "radio",
            grade(wanted - len(blocks), 0, wanted // 3),
            len(blocks),
            f"{tuning.model} {tuning.serial} at {tuning.frequency_hz / 1e6:g} MHz, "
            f"{tuning.sample_rate_hz / 1e6:g} MS/s, gain {tuning.gain_db:g} dB; "
            f"{len(blocks)} of {wanted} blocks",
            "Blocks are being lost: close other programs, and check the USB cable and power.",
        )
        if receiver.usb_version == 2:
            remedy = "A USB 2 port cannot power it: use a powered hub, or a USB 3 port and cable."
            yield Finding("usb", "warn", 2, "the radio is on USB 2", remedy)
        if blocks:
            yield from self._of_signal(blocks)
            yield self._linearity(filter(None, map(Triples().add, slots)))

    def _linearity(self, triples: Iterable[tuple[Block, ...]]) -> Finding:
        errors_db = [_nonlinearity_db(triple, self.probe) for triple in triples]
        if not (errors_db := [error for error in errors_db if math.isfinite(error)]):
            detail = "not tested: the gain is under 8 dB, or the blocks are clipped or lost"
            return Finding("linearity", "warn", None, detail)
        error_db = max(float(np.median(errors_db)), 0)
        return finding(
            "linearity",
            grade(error_db, STEP_ERROR_DB / 2, STEP_ERROR_DB),
            error_db,
            f"a lower gain reads as it should within {error_db:.1f} dB"
            if error_db <= STEP_ERROR_DB / 2
            else f"a lower gain reads {error_db:.1f} dB off",
            "A strong signal outside the band saturates the radio. Lower receiver.gain_db, "
            "or fit a band-pass filter.",
        )

    def _of_signal(self, blocks: list[Array]) -> Iterator[Finding]:
        room_db, tuning = min(map(headroom_db, blocks)), self.receiver.tuning
        snrs_db = [
            power - noise for power, noise in map(self.probe, blocks) if math.isfinite(power)
        ]
        heard = len(snrs_db) >= 0.7 * len(blocks)
        snr_db = float(np.median(snrs_db)) if heard else None
        yield finding(
            "beacon",
            "fail" if snr_db is None else "warn" if snr_db < -10 else "pass",
            snr_db,
            f"heard in {len(snrs_db)} of {len(blocks)} blocks"
            + (f", SNR {snr_db:.1f} dB" if heard else ""),
            "Start the beacon with the same [waveform], and check both antennas and gains.",
        )
        gain_db = np.clip(round(tuning.gain_db + room_db - _WANTED_HEADROOM_DB), 0, 76)
        yield finding(
            "headroom",
            grade(-room_db, -12, -3),
            room_db,
            f"{room_db:.0f} dB; receiver.gain_db = {gain_db} would leave about "
            f"{_WANTED_HEADROOM_DB:g}",
            "Lower receiver.gain_db and check again: clipped blocks give no reading.",
        )


def _nonlinearity_db(triple: Iterable[Block], probe: Probe) -> float:
    """The worse of a test's compression and its distortion."""
    levels = [probe(as_complex(b.samples, b.step_db)) for b in triple if b.samples is not None]
    return float(np.fmax(*nonlinearity_db(*np.transpose(levels))))


class _BlockRecording(Recording):
    noun = "blocks"

    def __init__(self, usrp: UsrpInstrument, vehicle: Vehicle, folder: Path) -> None:
        self._receiver, self._probe = usrp.receiver, usrp.probe
        self._test_every = max(_MIN_TEST_EVERY, round(_TEST_EVERY_S * usrp.survey.slots_per_s))
        self._latest: Array | None = None
        self._triples, self._untested = Triples(), deque[tuple[Block, ...]](maxlen=1)
        self._failed_tests = 0  # In a row.
        header = Header(
            **start_fields(usrp.hardware, usrp.survey),
            started_radio_s=self._receiver.exchange_clocks()[1],
            tuning=self._receiver.tuning,
        )
        super().__init__(usrp.hardware, vehicle, header, folder)

    def troubles(self) -> dict[str, bool]:
        samples, self._latest = self._latest, None
        if samples is None:
            return {}
        if self._untested:
            failed = _nonlinearity_db(self._untested.pop(), self._probe) > _ALARM_DB
            self._failed_tests = self._failed_tests + 1 if failed else 0
        block = as_complex(samples)
        clipping = headroom_db(block) < 1
        return {
            "input clipping": clipping,
            "beacon lost": not clipping and math.isnan(self._probe(block).power_dbfs),
            "input saturated": self._failed_tests >= _TESTS_TO_BELIEVE,
        }

    def _finish(self) -> None:
        if self.blocks:
            write_flight_meta(read_capture(self.folder))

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
                self._writer.add_record(asked_ns=asked_ns, radio_s=radio_s, answered_ns=answered_ns)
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
        stored = self._writer.add_block(block).samples is not None
        if triple := self._triples.add(block):
            self._untested.append(triple)
        if not block.is_test:
            self._latest = block.samples
            self._count(stored)
