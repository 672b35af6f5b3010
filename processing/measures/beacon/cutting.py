"""Lets `process --block-samples` cut a flight's blocks, and keeps its linearity tests valid."""

import numpy as np

from radiosurvey.acquisition.beacon.settings import MIN_BLOCK_SYMBOLS, BeaconMeasure
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.receivers.radio.capture import Capture
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.measures.beacon.power.tracking import empty_table
from radiosurvey.processing.measures.beacon.saturation import Screened, screened
from radiosurvey.processing.measures.blocks import Blocks
from radiosurvey.processing.sets.flags import Flag


def parts_of_block(flight: Capture, survey: Survey, block_samples: int) -> int:
    """Return how many blocks of that length each recorded one gives, or refuse the length."""
    least = MIN_BLOCK_SYMBOLS * survey.part(BeaconMeasure).waveform.symbol_samples
    if not least <= block_samples <= flight.block_samples:
        raise InputError(
            f"{flight.folder} needs --block-samples of {least:,} ({MIN_BLOCK_SYMBOLS} symbols) to "
            f"{flight.block_samples:,}, the length of its blocks, which have gaps between them."
        )
    if survey.flight.readings_per_point:
        raise InputError(
            f"{flight.folder} is a hover grid, which counts whole blocks at each point, so "
            "--block-samples cannot cut them."
        )
    return flight.block_samples // block_samples


def screened_in_parts(table: Array, blocks: Blocks, parts: int) -> Screened:
    """Apply the linearity tests to a table with `parts` rows for each recorded block.

    A part of a test is compared with the same part of its neighbours. A block is saturated whole.
    """
    each = [screened(table[n::parts], blocks[n::parts]) for n in range(parts)]
    if parts == 1:
        return each[0]
    by_block = np.stack([part.table for part in each], axis=1)
    saturated = (by_block["flags"] == Flag.SATURATED).any(axis=1)
    by_block[saturated] = empty_table(1, table["subband_dbfs"].shape[1])
    by_block["flags"][saturated] = Flag.SATURATED
    columns = {n: np.stack([p.columns[n] for p in each], axis=1).ravel() for n in each[0].columns}
    return Screened(by_block.ravel(), columns)
