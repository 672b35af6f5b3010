"""The table of a run of blocks: the power estimator's columns, and those of the channel."""

from collections.abc import Callable

import numpy as np

from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.channel.delays import measure_delays
from radiosurvey.processing.measures.beacon.channel.response import response_of
from radiosurvey.processing.measures.beacon.power.block import Reading
from radiosurvey.processing.measures.beacon.power.reference import reference_for
from radiosurvey.processing.measures.beacon.power.tracking import read_blocks

DELAY_COLUMNS = ("mean_delay_s", "delay_spread_s", "delay_spread_limit_s")


def read_channels(
    fetch: Callable[[int], Array | None],
    count: int,
    waveform: Waveform,
    subbands: int = 0,
    response: bool = False,
) -> Array:
    """Return the table of `read_blocks` with `DELAY_COLUMNS`.

    With `response`, it also has `response` and `delay_profile_dbfs`.
    """
    reference = reference_for(waveform)
    delays_s = np.full((count, len(DELAY_COLUMNS)), np.nan)
    columns = dict(zip(DELAY_COLUMNS, delays_s.T, strict=True))
    if response:
        columns["response"] = np.full((count, len(reference.subcarriers)), np.nan, np.complex64)
        columns["delay_profile_dbfs"] = np.full((count, len(reference.window)), np.nan, np.float32)

    def keep(index: int, reading: Reading) -> None:
        measured = measure_delays(reading, reference)
        delays_s[index] = measured.delays
        if response:
            columns["response"][index], columns["delay_profile_dbfs"][index] = response_of(
                measured, reading.sounding, reference
            )

    powers = read_blocks(fetch, count, waveform, subbands, keep)
    delays_s /= waveform.sample_rate_hz
    columns = {name: powers[name] for name in powers.dtype.names or ()} | columns
    table = np.empty(count, [(n, column.dtype, column.shape[1:]) for n, column in columns.items()])
    for name, column in columns.items():
        table[name] = column
    return table
