"""From dBFS to dBm, by a capture of the beacon at a known level."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.batch.chunks import CHUNK_BLOCKS, estimate_chunk
from radiosurvey.processing.measures.beacon.blocks import Source, find_captures, open_source
from radiosurvey.processing.measures.beacon.saturation import screened
from radiosurvey.processing.sets.flags import Flag

_MIN_READINGS = 5
_MAX_SPREAD_DB = 0.5


@dataclass(frozen=True)
class Calibration:
    offset_db: float
    reference: Source

    def offset_for(self, source: Source) -> float:
        """A calibration holds for one radio at one gain, port, frequency and rate."""
        ours, theirs = _conditions(self.reference), _conditions(source)
        if ours != theirs:
            raise InputError(
                f"{source.path} ({theirs}) was not recorded like the reference ({ours})."
            )
        return self.offset_db


def calibrate(path: Path, level_dbm: float, survey: Survey | None) -> Calibration:
    """`level_dbm` is the beacon's power at the receiver's port during the capture."""
    if not np.isfinite(level_dbm):
        raise InputError("The reference level must be a number of dBm.")
    first, *others = find_captures([path])
    if others:
        raise InputError(f"{path} holds several captures; name one as the reference.")
    source = open_source(first, survey)
    blocks = source.blocks[:CHUNK_BLOCKS]
    table = screened(estimate_chunk(blocks, source.waveform, 0), blocks).table
    power_dbfs = table["power_dbfs"][table["flags"] != Flag.GAIN_TEST]
    readings = power_dbfs[np.isfinite(power_dbfs)]
    if len(readings) < max(_MIN_READINGS, 0.8 * len(power_dbfs)):
        raise InputError(
            f"The reference {path} gives {len(readings)} readings in {len(power_dbfs)} blocks; "
            f"it needs {_MIN_READINGS} or more, with the beacon on and no clipping."
        )
    if readings.std() > _MAX_SPREAD_DB:
        raise InputError(
            f"The reference {path} varies by {readings.std():.1f} dB; record it by cable."
        )
    return Calibration(level_dbm - float(readings.mean()), source)


def _conditions(source: Source) -> str:
    waveform = source.waveform
    text = f"{waveform.frequency_hz / 1e6:g} MHz, {waveform.sample_rate_hz / 1e6:g} MS/s"
    if source.flight is None:
        return f"{text}, another recorder"
    tuning, antenna = source.flight.header.tuning, source.flight.header.survey.receiver.antenna
    return f"{text}, radio {tuning.serial}, gain {tuning.gain_db:g} dB, port {antenna}"
