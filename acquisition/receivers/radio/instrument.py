"""Checks a radio on the ground, and starts its recordings."""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.capture.recording import Recording
from radiosurvey.acquisition.core.findings import Finding, Status, finding, grade, required
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.platforms.base import PositionSource
from radiosurvey.acquisition.receivers.radio.interface import Radio
from radiosurvey.acquisition.receivers.radio.linearity import (
    STEP_ERROR_DB,
    UNTESTED,
    Triples,
    worst_error_db,
)
from radiosurvey.acquisition.receivers.radio.probe import Probe, as_complex, headroom_db, level_dbfs
from radiosurvey.acquisition.receivers.radio.recording import RadioRecording
from radiosurvey.acquisition.receivers.radio.remote import RemoteRadio
from radiosurvey.acquisition.receivers.radio.schedule import RETUNING, Block
from radiosurvey.acquisition.receivers.radio.settings import (
    RadioSettings,
    radio_settings,
    sampled_measure,
)
from radiosurvey.acquisition.survey.settings import Survey

_CHECK_SLOTS, _CHECK_TEST_EVERY = 16, 4
_ABOVE_NOISE_DB = 3.0
_WANTED_HEADROOM_DB = 25.0  # The vehicle will pass stronger spots than the one it stands on.
_LEAST_HEADROOM_DB, _SPARE_RESOLUTION_DB = 12.0, 1.0


class RadioInstrument:
    """Checks and records the radio that `make` opens in a child process. `make` must pickle."""

    def __init__(
        self, hardware: Hardware, survey: Survey, probe: Probe, make: Callable[[], Radio]
    ) -> None:
        self.hardware, self.survey, self.probe = hardware, survey, probe
        self.receiver = RemoteRadio(make, hardware.clock, radio_settings(survey))

    def responds(self) -> bool:
        return self.receiver.responds()

    def close(self) -> None:
        self.receiver.close()

    def recording(self, vehicle: PositionSource, folder: Path) -> Recording:
        return RadioRecording(
            self.hardware, self.survey, self.receiver, self.probe, vehicle, folder
        )

    def check(self) -> Iterator[Finding]:
        receiver, tuning = self.receiver, self.receiver.tuning
        frequencies_hz = sampled_measure(self.survey).band.frequencies_hz
        # A test holds the frequency, so a round of all of them takes more slots.
        receiver.start(_CHECK_TEST_EVERY if len(frequencies_hz) == 1 else 2 * _CHECK_TEST_EVERY)
        slots = [receiver.next_block() for _ in range(_CHECK_SLOTS + 2 * len(frequencies_hz) - 2)]
        receiver.finish()
        blocks = [block for block in slots if block.samples is not None and not block.is_test]
        tuned = f"{tuning.frequency_hz / 1e6:g} MHz"
        if len(frequencies_hz) > 1:
            lowest, highest = min(frequencies_hz) / 1e6, max(frequencies_hz) / 1e6
            tuned = f"{len(frequencies_hz)} frequencies from {lowest:g} to {highest:g} MHz"
        wanted = sum(not slot.is_test for slot in slots)
        yield finding(
            "radio",
            grade(wanted - len(blocks), 0, wanted // 3),
            len(blocks),
            f"{tuning.model} {tuning.serial} at {tuned}, "
            f"{tuning.sample_rate_hz / 1e6:g} MS/s, gain {tuning.gain_db:g} dB; "
            f"{len(blocks)} of {wanted} blocks",
            "Retuning takes longer than the pause between blocks: lower receiver.blocks_per_s."
            if any(block.lost_to == RETUNING for block in slots)
            else "Blocks are being lost: close other programs, and check the USB cable and power.",
        )
        yield from receiver.findings
        yield from sampled_measure(self.survey).findings(radio_settings(self.survey))
        if blocks:
            yield from self._of_signal(blocks)
            yield self._linearity(filter(None, map(Triples().add, slots)))

    def _linearity(self, triples: Iterable[tuple[Block, ...]]) -> Finding:
        if not radio_settings(self.survey).tests_linearity:
            return UNTESTED
        errors_db = [worst_error_db(triple, self.probe) for triple in triples]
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

    def _of_signal(self, blocks: list[Block]) -> Iterator[Finding]:
        taken = [(as_complex(b.samples), b.frequency_hz) for b in blocks if b.samples is not None]
        room_db, tuning = min(headroom_db(samples) for samples, _ in taken), self.receiver.tuning
        levels = [self.probe(samples, frequency_hz) for samples, frequency_hz in taken]
        snrs_db = [power - noise for power, noise, *_ in levels if math.isfinite(power)]
        measure, settings = sampled_measure(self.survey), radio_settings(self.survey)
        heard = len(snrs_db) >= 0.7 * len(blocks)
        snr_db = float(np.median(snrs_db)) if heard else None
        status: Status = "fail" if snr_db is None else "warn" if snr_db < -10 else "pass"
        detail = f"heard in {len(snrs_db)} of {len(blocks)} blocks"
        if any(level.text for level in levels):
            newest = {hz: level.text for (_, hz), level in zip(taken, levels, strict=True)}
            detail += "".join(f"; {hz / 1e6:g} MHz: {t or 'none'}" for hz, t in newest.items())
        elif heard:
            detail += f", SNR {snr_db:.1f} dB"
        if heard and measure.may_be_silent:  # Its power has the noise in it.
            snr_db = max(snrs_db)
            heard = snr_db > _ABOVE_NOISE_DB
            status = "pass" if heard else "warn"
            detail = f"{min(snrs_db):.1f} to {snr_db:.1f} dB above the noise floor"
        yield finding(measure.signal, status, snr_db, detail, measure.remedy)
        quietest_dbfs = min(level_dbfs(samples) for samples, _ in taken)
        if math.isfinite(settings.min_dbfs):
            yield _resolution(quietest_dbfs, settings.min_dbfs)
        gain_db = suggested_gain_db(settings, room_db, quietest_dbfs)
        status = grade(-room_db, -_LEAST_HEADROOM_DB, -3)
        left_db = room_db + tuning.gain_db - gain_db
        about = "at most" if room_db < 1 else "about"  # Clipping hides how strong the signal is.
        advice = f"receiver.gain_db = {gain_db:g} would leave {about} {round(left_db)}"
        # Noise alone says nothing of the room that the signal needs, unless it has too little.
        if not heard and status == "pass":
            advice = f"no gain can be suggested until the {measure.signal} is heard"
        yield finding(
            "headroom",
            status,
            room_db,
            f"{round(room_db)} dB; {advice}",
            "Lower receiver.gain_db and check again: clipped blocks give no reading.",
        )


def suggested_gain_db(settings: RadioSettings, room_db: float, quietest_dbfs: float) -> int:
    """Choose a gain from the least headroom and the lowest block level at the present one.

    It leaves 25 dB of headroom, or down to 12 dB where quiet blocks would be too faint.
    """
    resolved_db = settings.min_dbfs + _SPARE_RESOLUTION_DB - quietest_dbfs
    step_db = min(max(room_db - _WANTED_HEADROOM_DB, resolved_db), room_db - _LEAST_HEADROOM_DB)
    return min(settings.gains_db, key=lambda gain_db: abs(gain_db - settings.gain_db - step_db))


def _resolution(quietest_dbfs: float, min_dbfs: float) -> Finding:
    return finding(
        "resolution",
        required(quietest_dbfs >= min_dbfs),
        quietest_dbfs - min_dbfs,
        f"the quietest block has {quietest_dbfs:.0f} dBFS; the converter needs {min_dbfs:.0f}",
        "Raise receiver.gain_db: blocks that span so few of the converter's steps give no reading.",
    )
