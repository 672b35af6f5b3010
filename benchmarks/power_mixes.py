"""Counts wrong readings and false limits over random mixes of all impairments.

It prints each failure's scene. The argument is the number of blocks: 100,000 by default, which
takes 40 minutes of one core.
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.processing.measures.beacon.power.tracking import read_blocks
from tests.signals import make_mix, mix_scenes

FIRST_SEED = 2_000_000  # No threshold was chosen on these.
FAINT_DB = (-35, -18)


def run(seed, *snr_range_db):
    """For each block: the error, its stated error, and the limit over the truth, in dB."""
    blocks, truth_dbfs = make_mix(seed, *snr_range_db)
    with threadpool_limits(1):
        table = read_blocks(blocks.__getitem__, len(blocks), Waveform())
    error_db, margin_db = table["power_dbfs"] - truth_dbfs, table["limit_dbfs"] - truth_dbfs
    stated_db, scenes = table["std_error_db"], mix_scenes(seed, *snr_range_db)
    for n in np.flatnonzero(is_wrong(error_db, stated_db) | (margin_db < 0)):
        outcome = f"{error_db[n]:.2f} ± {stated_db[n]:.2f} dB, limit {margin_db[n]:.1f} dB"
        print(f"Seed {seed}, block {n}: {outcome}, in {scenes[n // 4]}", flush=True)
    return error_db, stated_db, margin_db


def is_wrong(error_db, stated_db):
    return (np.abs(error_db) > 0.5) & (np.abs(error_db) > 4 * stated_db)


def report(name, results):
    error_db, stated_db, margin_db = np.hstack(list(results))
    is_read, is_limit = np.isfinite(error_db), np.isfinite(margin_db)
    error_db, stated_db = np.abs(error_db[is_read]), stated_db[is_read]
    wrong = np.sum(is_wrong(error_db, stated_db))
    within = ", ".join(f"{np.mean(error_db < n * stated_db):.1%}" for n in (1, 2, 3))
    print(
        f"{name}: {len(is_read):,} blocks, {is_read.sum():,} readings, {wrong} wrong; "
        f"within 1, 2 and 3 stated errors: {within}; median error {np.median(error_db):.3f} dB; "
        f"{is_limit.sum():,} limits, {np.sum(margin_db < 0)} false",
        flush=True,
    )


if __name__ == "__main__":
    runs = int(sys.argv[1]) // 100 if sys.argv[1:] else 1000
    seeds = range(FIRST_SEED, FIRST_SEED + runs)
    with ProcessPoolExecutor() as pool:
        report("-25 to 30 dB", pool.map(run, seeds))
        report("-35 to -18 dB", pool.map(run, seeds[: runs // 20], [FAINT_DB] * runs))
