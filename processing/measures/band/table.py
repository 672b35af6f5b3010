"""Measures the pieces of channels in each block, and adds the pieces up to channels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.band.settings import MIN_SAMPLES, USABLE_SHARE
from radiosurvey.acquisition.band.tunings import Piece
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.band.artefacts import power_of
from radiosurvey.processing.measures.band.power import BlockSpectrum, ChannelPower
from radiosurvey.processing.measures.blocks import Blocks
from radiosurvey.processing.measures.tuning_error import TuningError
from radiosurvey.processing.sets.flags import NO_POWER, Flag

DB_PER_SHARE = 10 / np.log(10)  # Turns a relative error into dB.
NUMBERS = ("power_dbfs", "std_error_db", "noise_dbfs", "occupancy", "dc_dbfs")
_ROW = np.dtype(
    [
        ("block", "i4"),
        ("piece", "i4"),  # -1 in a block whose tuning holds no channel.
        *((name, "f8") for name in (*NUMBERS, "limit_dbfs", "floor_dbfs")),
        ("flags", "u4"),
    ]
)
_NOT_TAKEN = (Flag.LOST | Flag.GAIN_TEST).value
_SPARE_BLOCKS = 4  # A linearity test makes a round of the tunings longer.


class Layout(NamedTuple):
    """Where the channels lie in a radio's tunings."""

    pieces: tuple[Piece, ...]
    rate_hz: float
    oscillator_hz: float  # The offset of the radio's own oscillator from the centre.
    tuning_error: TuningError = TuningError()

    def measure(
        self, samples: Array, frequency_hz: float, full_scale: float = 1.0
    ) -> tuple[list[ChannelPower], float]:
        """Measure a block's `pieces_at`, and also return its noise floor over the whole band."""
        oscillator = self.oscillator_hz / self.rate_hz
        spectrum = BlockSpectrum(samples, USABLE_SHARE, full_scale, oscillator)
        spans_hz = (self.pieces[n][2:] for n in self.pieces_at(frequency_hz))
        error_hz, doubt_hz = (ppm * 1e-6 * frequency_hz for ppm in self.tuning_error)
        edges = (np.subtract(span, frequency_hz + error_hz) / self.rate_hz for span in spans_hz)
        doubt = doubt_hz / self.rate_hz
        return [spectrum.channel(low, high, doubt) for low, high in edges], spectrum.noise

    def pieces_at(self, frequency_hz: float) -> list[int]:
        """Return the numbers of the pieces that are measured at a tuning."""
        return [n for n, piece in enumerate(self.pieces) if piece.tuning_hz == frequency_hz]


def estimate_chunk(blocks: Blocks, layout: Layout) -> Array:
    """Return a table with a row for each of some blocks and each piece in its tuning."""
    rows = []
    for block, frequency_hz in enumerate(blocks.frequency_hz.tolist()):
        pieces = layout.pieces_at(frequency_hz)
        step_db = 0.0 if blocks.tests is None else float(blocks.tests["step_db"][block])
        samples = blocks.read(block)
        if samples is None or (fault := _fault(samples, blocks.max_dbfs + step_db)):
            flag = Flag.LOST if samples is None else fault
            rows += [_unmeasured(block, piece, flag) for piece in pieces or [-1]]
            continue
        powers, floor = layout.measure(samples, frequency_hz, 10 ** (step_db / 20))
        rows += [_row(block, *pair, floor) for pair in zip(pieces, powers, strict=True)]
        if not pieces:
            rows.append(_unmeasured(block, -1, Flag.NO_VALUE))
    return np.array(rows, _ROW)


def channel_columns(
    table: Array, block: Array, layout: Layout, tunings: int, parts: int
) -> dict[str, Array]:
    """Return `NUMBERS` and `flags`, each (blocks, channels). One that is not due has NO_VALUE.

    A channel that is wider than a tuning has a reading in each block that holds a piece of it. The
    other pieces come from the nearest blocks that have them, within one round of the `tunings`.
    """
    shape = block[-1] + 1, layout.pieces[-1].channel + 1
    columns: dict[str, Array] = {name: np.full(shape, np.nan, np.float32) for name in NUMBERS}
    columns["flags"] = np.full(shape, Flag.NO_VALUE.value, np.uint32)
    for channel in range(shape[1]):
        numbers = [n for n, piece in enumerate(layout.pieces) if piece.channel == channel]
        rows = np.flatnonzero(np.isin(table["piece"], numbers))
        reach = (tunings + _SPARE_BLOCKS) * parts
        chosen = np.array([_nearest(table, block, rows, number, reach) for number in numbers])
        widths_hz = [layout.pieces[n].high_hz - layout.pieces[n].low_hz for n in numbers]
        values = _summed(table[chosen], widths_hz)
        values["flags"][(chosen < 0).any(axis=0)] = Flag.LOST.value
        own_flags = table["flags"][rows]
        values["flags"] = np.where(own_flags & NO_POWER, own_flags, values["flags"])
        for name in NUMBERS:
            values[name][values["flags"] & NO_POWER > 0] = np.nan
        for name, column in columns.items():
            column[block[rows], channel] = values[name]
    return columns


def _nearest(table: Array, block: Array, rows: Array, piece: int, reach: int) -> Array:
    """For each of some rows, the nearest row in which a piece was taken; -1 if none is in reach."""
    taken = np.flatnonzero((table["piece"] == piece) & (table["flags"] & _NOT_TAKEN == 0))
    if not len(taken):
        return np.full(len(rows), -1)
    nearest = taken[np.searchsorted((block[taken][1:] + block[taken][:-1]) / 2, block[rows])]
    return np.where(np.abs(block[nearest] - block[rows]) <= reach, nearest, -1)


def _summed(pieces: Array, widths_hz: Sequence[float]) -> dict[str, Array]:
    """The columns (N,) of a channel, from the rows (pieces, N) of its pieces."""
    power, noise, dc = (10 ** (pieces[n] / 10) for n in ("power_dbfs", "noise_dbfs", "dc_dbfs"))
    total, removed = power.sum(axis=0), np.nansum(dc, axis=0)
    return {
        "power_dbfs": 10 * np.log10(total),
        "std_error_db": np.linalg.norm(pieces["std_error_db"] * power, axis=0) / total,
        "noise_dbfs": 10 * np.log10(noise.sum(axis=0)),
        "occupancy": np.average(pieces["occupancy"], axis=0, weights=widths_hz),
        "dc_dbfs": 10 * np.log10(np.where(removed > 0, removed, np.nan)),
        "flags": np.bitwise_or.reduce(pieces["flags"], axis=0),
    }


def _fault(samples: Array, max_dbfs: float) -> Flag:
    """Why nothing in a block can be measured; no flag if it can."""
    if len(samples) < MIN_SAMPLES or not 0 < (power := power_of(samples).mean()) < np.inf:
        return Flag.CORRUPT
    return Flag.CLIPPED if 10 * np.log10(power) > max_dbfs else Flag(0)


def _row(block: int, piece: int, found: ChannelPower, floor: float) -> tuple[float, ...]:
    if found.flags & Flag.CLIPPED:
        return _unmeasured(block, piece, Flag.CLIPPED)
    linear = found.power, found.noise, found.dc or np.nan, floor
    power_dbfs, noise_dbfs, dc_dbfs, floor_dbfs = 10 * np.log10(linear)
    error_db = DB_PER_SHARE * found.error / found.power
    numbers = power_dbfs, error_db, noise_dbfs, found.occupancy, dc_dbfs
    return block, piece, *numbers, np.nan, floor_dbfs, found.flags


def _unmeasured(block: int, piece: int, flag: Flag) -> tuple[float, ...]:
    return block, piece, *[np.nan] * (len(NUMBERS) + 2), flag.value
