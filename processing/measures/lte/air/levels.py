"""RSRP, RSSI and the interference of RS-SINR (3GPP TS 36.214), from a fitted channel."""

import math

import numpy as np
from scipy import special

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air.cell import Reading
from radiosurvey.processing.measures.lte.air.channel import Channel
from radiosurvey.processing.measures.lte.air.conditioning import Block
from radiosurvey.processing.measures.lte.air.grid import Grid, clean_delays
from radiosurvey.processing.measures.lte.air.numerics import power_of, row_products
from radiosurvey.processing.measures.lte.air.sequences import BODY
from radiosurvey.processing.sets.flags import Flag

_MEASURABLE = 10.0  # The evidence that port 0 needs for a level, once the cell is heard
_MODEL_ERROR = 0.007  # What remains without noise: 0.03 dB.
_LIMIT_MARGIN = 1.3  # For echoes beyond the prefix, and for a timing that has drifted.
_MOST_CLIPPED = 0.15  # Of the I and Q values in the measured symbols
_NOTED_CLIPPED = 0.001
_CLIPPING_ERROR = 0.7  # Of the share that clipped: the error of RSRP once the gain is restored
_MOST_DISTORTION = 0.2  # Of the interference. More would lower the SINR by over 1 dB.


def read_levels(
    block: Block,
    grid: Grid,
    channel: Channel,
    evidence: float,
    unexplained: Array,
    rows: Array,
    usable: tuple[Array, Array],
    delay: float,
) -> Reading:
    """Return a cell's levels, or its limit, over the symbols `rows` (2, slots) of a grid.

    `channel` is that of port 0. `evidence` is the cell's, and 0 if it was not heard.
    `unexplained` (2, slots, 12) is what was received on port 0's reference signals, less their fit
    to the `usable` symbols and subcarriers. `delay` is the cell's own on this grid, in samples.
    """
    earliest, latest = clean_delays(grid.cell.extended)
    gain = (1 - max(earliest - delay, delay - latest, 0) / BODY) ** 2
    clipped = float(grid.clipped[usable[0]].mean()) if len(block.clipped) else 0.0
    if clipped > _MOST_CLIPPED:
        return Reading(Flag.CLIPPED, evidence=evidence)
    if not evidence or channel.evidence < _MEASURABLE or not channel.power:
        return Reading(
            Flag.BELOW_LIMIT, limit=_LIMIT_MARGIN * channel.limit / gain, evidence=evidence
        )

    power, variance = channel.estimate()
    symbols = int(np.count_nonzero(rows))
    jammed = 1 - channel.count / (12 * symbols)
    # Jammed elements count as interference, less the cell's own share. The fit took some noise.
    interference = float(row_products(unexplained, unexplained)[rows].sum()) / (12 * symbols)
    interference += channel.noise * channel.dimensions / (12 * symbols) - jammed * power
    interference = max(interference, channel.noise * (1 - jammed))
    flags = Flag(0)
    if np.count_nonzero(usable[0]) < symbols:
        flags |= Flag.BLANKED
    if not usable[1].all():
        flags |= Flag.NARROWBAND
    if clipped > _NOTED_CLIPPED:
        flags |= Flag.DECLIPPED
    if clipped and _distortion(block, grid.clipped[rows]) > _MOST_DISTORTION * interference:
        flags, interference = flags | Flag.DECLIPPED, math.nan
    # What was left out may have faded differently from the rest.
    fading = float(power_of(channel.values).std()) / power * jammed if jammed else 0.0
    return Reading(
        flags,
        rsrp=power / gain,
        relative_error=math.hypot(
            math.sqrt(variance) / power,
            _MODEL_ERROR,
            _CLIPPING_ERROR * clipped,
            (1 - gain) / 2,
            fading / 3,
        ),
        rssi=float(row_products(grid.values, grid.values)[rows].sum()) / symbols,
        interference=interference,
        evidence=evidence,
    )


def _distortion(block: Block, clipped: Array) -> float:
    """The power that clipping adds to one resource element, for Gaussian samples.

    It is spread over more than the cell, but not evenly over all that a wide radio samples.
    """
    share = np.minimum(clipped[clipped > 0], 0.8)
    level = -special.ndtri(share / 2)  # The rail, in standard deviations
    density = np.exp(-(level**2) / 2) / math.sqrt(2 * math.pi)
    output = 1 - share - 2 * level * density + level**2 * share
    added = (output / (1 - share) ** 2 - 1) * 2 * (block.rail / level) ** 2
    return float(added.sum()) / len(clipped) / (BODY * math.sqrt(block.oversampling))
