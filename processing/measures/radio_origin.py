"""The quality checks that all sets from a radio's samples share."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from radiosurvey.acquisition.core.findings import Finding, finding, grade
from radiosurvey.acquisition.receivers.radio.linearity import STEP_ERROR_DB, UNTESTED
from radiosurvey.processing.origin import Origin
from radiosurvey.processing.quality.flight import judge_flight
from radiosurvey.processing.quality.readings import (
    causes,
    of_count,
    on_survey,
    share_of,
)
from radiosurvey.processing.quality.verdict import Verdict
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet


class RadioOrigin(Origin):
    """A set with one row for each block of samples. A measure adds the checks of its signal."""

    verified = True

    @abstractmethod
    def of_signal(self, measurements: MeasurementSet) -> Iterator[Finding]:
        """Check what was measured."""

    def judge(self, measurements: MeasurementSet) -> Verdict:
        findings = [of_count(measurements, had_position_source=bool(measurements.info.tuning))]
        findings += self.of_signal(measurements)
        findings += _of_blocks(measurements)
        findings += _of_linearity(measurements)
        return judge_flight(measurements, findings)

    def receiver(self, info: Info) -> str:
        if (radio := info.tuning) is None:
            return ""
        tuned = f"{radio.frequency_hz / 1e6:g} MHz, gain {radio.gain_db:g} dB"
        return f"{radio.model} {radio.serial}, {tuned}"

    def difference(self, one: Info, other: Info) -> str:
        names = "tuning", "recorder", "calibration_db", "subband_hz", "response_axes"
        differ = any(getattr(one, name) != getattr(other, name) for name in names)
        return "they differ in radio, tuning, calibration or sub-bands" if differ else ""


def stepping_receiver(info: Info) -> str:
    """Describe a radio that may have had several tunings, for a report."""
    if (radio := info.tuning) is None:
        return ""
    rate = f"{radio.sample_rate_hz / 1e6:g} MS/s"
    return f"{radio.model} {radio.serial}, {rate}, gain {radio.gain_db:g} dB"


def _of_blocks(measurements: MeasurementSet) -> Iterator[Finding]:
    spoiled = measurements.flagged(Flag.LOST | Flag.CORRUPT | Flag.JAMMED)
    yield finding(
        "block_loss",
        grade(share_of(spoiled), 0.005, 0.05),
        share_of(spoiled),
        f"{spoiled.sum():,} of {len(spoiled):,} blocks"
        + causes(measurements, Flag.CORRUPT | Flag.JAMMED),
        "Secure the radio's USB cable and power, keep the computer cool and its disk free, and "
        "measure again. The field guide's troubleshooting table explains each cause.",
    )
    # Clipping beside the transmitter at take-off harms nothing.
    surveyed = on_survey(measurements)
    clipped = share_of(measurements.flagged(Flag.CLIPPED)[surveyed])
    yield finding(
        "clipping",
        grade(clipped, 0, 0.01),
        clipped,
        f"{clipped:.1%} of the survey's blocks",
        "The strongest readings are missing. Lower receiver.gain_db, and measure it all again.",
    )
    if faint := share_of(measurements.flagged(Flag.TOO_FAINT)[surveyed]):
        yield finding(
            "resolution",
            grade(faint, 0, 0.01),
            faint,
            f"{faint:.1%} of the survey's blocks are too faint for the converter",
            "The weakest readings are missing. Raise receiver.gain_db, and measure again.",
        )


def _of_linearity(measurements: MeasurementSet) -> Iterator[Finding]:
    rows = measurements.rows
    if not measurements.flagged(Flag.GAIN_TEST).any():
        yield UNTESTED
        return
    surveyed = on_survey(measurements)
    share = float(measurements.flagged(Flag.SATURATED)[surveyed].sum() / max(surveyed.sum(), 1))
    detail, judged = (
        f"{share:.1%} of the survey's blocks saturated",
        np.isfinite(rows["compression_db"]),
    )
    step_db = float(np.median(rows["compression_db"][judged])) if judged.any() else 0.0
    if judged.any():
        limit_db = np.median(rows["compression_limit_db"][judged])
        detail += f"; {judged.sum():,} tests read {step_db:+.1f} dB off in the median"
        detail += f", and one alone would show {limit_db:.1f} dB"
    status = grade(share, 0, 0.01)
    if status == "pass":  # It may have been compressed slightly, and all the way.
        status = grade(step_db, STEP_ERROR_DB / 2, STEP_ERROR_DB)
    yield finding(
        "linearity",
        status,
        share,
        detail,
        "A strong signal outside the band compresses the readings. Lower receiver.gain_db, or fit "
        "a band-pass filter.",
    )
