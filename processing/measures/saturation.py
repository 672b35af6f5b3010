"""Flags the stretches of a flight in which the receiver failed its linearity tests."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, percentile_filter

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.radio.linearity import STEP_ERROR_DB, nonlinearity_db
from radiosurvey.processing.measures.blocks import Blocks
from radiosurvey.processing.sets.flags import NO_POWER, Flag

_TOLERANCE_DB = 0.5
_SIGMAS = 4.0
_ALIKE_DB = 0.5
_LEVELS = ("power_dbfs", "noise_dbfs")
_POOLS = (1, 3, 9, 27)  # Tests judged together. Slight compression shows only if it lasts.
_SCATTER_BLOCKS = 61
_MAX_SNR_DB = 33.0
_MAX_REACH = 4  # Of blocks from a test to the normal ones that it is compared with.


class Screened(NamedTuple):
    """A block table after the linearity tests, and the columns that those add to the set."""

    table: Array
    columns: dict[str, Array]  # `compression_db` and `compression_limit_db`, at each test.


def screened(table: Array, blocks: Blocks) -> Screened:
    """The block table without readings from test blocks and from saturated stretches.

    A stretch runs from the last test that passed to the next that does.
    """
    compression_db, limit_db = np.full((2, len(table)), np.nan)
    columns = {"compression_db": compression_db, "compression_limit_db": limit_db}
    if blocks.tests is None or not (is_test := blocks.tests["used"]).any():
        return Screened(table, columns if blocks.tests is not None else {})
    normal = np.flatnonzero(~is_test & np.isfinite(table["noise_dbfs"]))
    triples = _triples(np.flatnonzero(is_test & np.isfinite(table["noise_dbfs"])), normal)
    saturated = np.zeros(len(table), bool)
    if len(tests := triples[1]):
        failed, compression_db[tests], limit_db[tests] = _judge(table, triples, normal)
        saturated = np.interp(np.arange(len(table)), tests, failed) > 0
    says_something = np.isin(table["flags"] & NO_POWER, (0, Flag.BELOW_LIMIT.value))
    table = table.copy()
    for rows, flag in ((saturated & says_something, Flag.SATURATED), (is_test, Flag.GAIN_TEST)):
        blank(table, rows, flag)
    return Screened(table, columns)


def blank(table: Array, rows: Array, flags: Array | Flag) -> None:
    """Take the numbers out of some rows of a table, and give them other flags."""
    for name in table.dtype.names or ():
        if table[name].dtype.kind in "fc":
            table[name][rows] = np.nan
    table["flags"][rows] = flags


def _triples(tests: Array, normal: Array) -> Array:
    """(3, N): the normal block before each test, the test, and the normal block after it."""
    after = np.searchsorted(normal, tests)
    inside = (after > 0) & (after < len(normal))
    triples = np.stack([normal[after[inside] - 1], tests[inside], normal[after[inside]]])
    near: Array = triples[:, (np.diff(triples, axis=0) <= _MAX_REACH).all(axis=0)]
    return near


def _judge(table: Array, triples: Array, normal: Array) -> tuple[Array, Array, Array]:
    """For each test: whether it fails, its compression, and the least that would fail it alone."""
    tests, power_dbfs, noise_dbfs = triples[1], *(table[n][triples] for n in _LEVELS)
    compression_db, distortion_db = nonlinearity_db(power_dbfs, noise_dbfs)
    excess_db = compression_db - _step_error_db(compression_db)
    level_db = np.fmax(table["power_dbfs"], table["limit_dbfs"])
    # The test block is noisier than the others if the converter's own noise shows in it.
    own_db = np.nan_to_num(table["std_error_db"][tests])
    scatter_db = np.hypot(_scatter_db(level_db, normal, tests), own_db)
    # A fade in one neighbour is no compression, so the less they agree, the less a test counts.
    uneven_db = np.nan_to_num(np.abs(power_dbfs[0] - power_dbfs[2]) / 2)
    failed = _exceeds(excess_db, np.maximum(scatter_db, uneven_db / 2))

    # Far under a strong beacon, what reads as noise is its own skirt, which tells nothing.
    is_noise = ~(np.fmin(*(power_dbfs - noise_dbfs)[::2]) > _MAX_SNR_DB)
    noise_scatter_db = _scatter_db(table["noise_dbfs"], normal, tests)
    failed |= _exceeds(np.where(is_noise, distortion_db, np.nan) - STEP_ERROR_DB, noise_scatter_db)
    # Noise does not fade, so it shows a compression that the beacon's fading would hide.
    hushed_db = np.full(len(tests), np.nan)
    hushed_db[is_noise] = _noise_compression_db(noise_dbfs[:, is_noise])
    is_denied = excess_db < hushed_db - _TOLERANCE_DB - _SIGMAS * scatter_db
    failed |= _exceeds(hushed_db - 2 * _TOLERANCE_DB, noise_scatter_db) & ~is_denied
    limit_db = np.where(np.isfinite(compression_db), _TOLERANCE_DB + _SIGMAS * scatter_db, np.nan)
    return failed, compression_db, limit_db


def _noise_compression_db(noise_dbfs: Array) -> Array:
    """How much quieter a test's neighbours are than those of tests with about as much noise."""
    order = np.argsort(noise_dbfs[1])
    test_dbfs, rise_db = noise_dbfs[1, order], (noise_dbfs[1] - np.maximum(*noise_dbfs[::2]))[order]
    firsts, ends = np.searchsorted(test_dbfs, [test_dbfs - _ALIKE_DB, test_dbfs + _ALIKE_DB])
    hushed_db = np.empty(len(order))
    hushed_db[order] = rise_db - [
        np.percentile(rise_db[first : end : (end - first) // 100 + 1], 25)
        for first, end in zip(firsts, ends, strict=True)
    ]
    return hushed_db


def _step_error_db(compression_db: Array) -> float:
    """The radio's gain step is not exact, but it is the same in every linear stretch."""
    known_db = compression_db[np.isfinite(compression_db)]
    if not len(known_db):
        return 0.0
    levels_db = median_filter(known_db, min(_POOLS[-1], len(known_db) // 4 | 1), mode="mirror")
    return float(min(np.percentile(levels_db, 25), STEP_ERROR_DB))


def _scatter_db(level_db: Array, normal: Array, at: Array) -> Array:
    """How far normal blocks lie from the mean of their two neighbours, around some rows."""
    normal = normal[np.isfinite(level_db[normal])]
    if len(normal) < 3:
        return np.zeros(len(at))
    bends_db = np.abs(np.diff(level_db[normal], 2)) / 2
    # Fades have long tails, so a high percentile stands for the deviation.
    sigma_db = percentile_filter(bends_db, 90, _SCATTER_BLOCKS, mode="mirror") / 1.645
    scatter_db: Array = np.interp(at, normal[1:-1], sigma_db)
    return scatter_db


def _exceeds(excess_db: Array, scatter_db: Array) -> Array:
    """Whether a test, or the median of a run of tests around it, is too high for chance."""
    failed, known = np.zeros(len(excess_db), bool), np.flatnonzero(np.isfinite(excess_db))
    for count in (count for count in _POOLS if count <= len(known)):
        middle_db, sigma_db = (
            median_filter(values[known], count, mode="mirror") for values in (excess_db, scatter_db)
        )
        error_db = sigma_db * (1.0 if count == 1 else 1.25 / np.sqrt(count))
        failed[known] |= middle_db > _TOLERANCE_DB + _SIGMAS * error_db
    return failed
