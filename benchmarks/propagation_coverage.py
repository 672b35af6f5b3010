"""How often the 90 % intervals of `propagation` hold the truth, over simulated worlds.

Usage: python -m benchmarks.propagation_coverage [WORLDS [FIRST_SEED [CASE...]]]
"""

import sys
import time
from typing import Any, NamedTuple

import numpy as np

import radiosurvey
from tests.builders import lawnmower_xy


class Case(NamedTuple):
    xyz: Any
    transmitter: tuple[float, float, float]
    world: dict[str, float]  # Keywords of `simulate`.
    unheard: float = 0.0  # This share of the readings, the weakest, are only limits.
    noise_db: float = 0.0


def at_heights(xy, *heights_m):
    return np.vstack([np.column_stack([xy, np.full(len(xy), z_m)]) for z_m in heights_m])


def world(exponent, shadowing_db, decorrelation_m, k_factor_db, frequency_hz=918e6):
    return dict(locals())


FIELD, SMALL = lawnmower_xy(21, 400, 20, 1.0), lawnmower_xy(45, 53, 1.2, 0.27)
ALONG_M = np.arange(50, 5000, 2.0)
ROAD = np.column_stack([ALONG_M, 200 * np.sin(ALONG_M / 500)])
CASES = {
    "field": Case(at_heights(FIELD, 30), (-20, 150, 10), world(2.7, 6, 25, 6, 3.5e9)),
    "censored": Case(at_heights(FIELD, 30), (-20, 150, 10), world(3.2, 5, 40, 3, 3.5e9), 0.3, 1),
    "small": Case(at_heights(SMALL, 7), (25, -12, 0.5), world(2.2, 3, 15, 10)),
    "heights": Case(at_heights(SMALL[:5000], 5, 10, 15), (15, -12, 0.5), world(2.5, 4, 8, 8)),
    "road": Case(at_heights(ROAD, 1.5), (0, 0, 30), world(3.5, 8, 50, 0, 1.8e9)),
}


def measured(case, seed):
    """Analyse one world, as a receiver with the case's noise and limit would have heard it."""
    flight = radiosurvey.simulate(case.xyz, case.transmitter, **case.world, seed=seed)
    level_db = flight.rows["value_db"]
    level_db = level_db + case.noise_db * np.random.default_rng(seed).standard_normal(len(level_db))
    below = level_db < (limit_db := np.quantile(level_db, case.unheard))
    rows = {name: flight.rows[name] for name in ("x_m", "y_m", "z_m", "flags", "frequency_hz")}
    rows["value_db"] = np.where(below, np.nan, level_db)
    rows["std_error_db"] = np.full(len(below), case.noise_db)
    heard = radiosurvey.MeasurementSet(rows, flight.info).with_limits(below, limit_db)
    return radiosurvey.propagation(heard)


def truths(case):
    names = "shadowing_db", "decorrelation_m", "k_factor_db"
    exponents = dict.fromkeys(("path_loss_exponent", "close_in_exponent"), case.world["exponent"])
    return exponents | {name: case.world[name] for name in names}


def main(worlds=50, first_seed=2000, *names):
    for name in names or CASES:
        case, started = CASES[name], time.process_time()
        # No two cases share a world.
        first = int(first_seed) + int(worlds) * list(CASES).index(name)
        results = [measured(case, seed) for seed in range(first, first + int(worlds))]
        seconds = (time.process_time() - started) / len(results)
        rejected = np.mean([(r.log_normal_p or 1) < 0.05 for r in results])
        plain = np.median([r.plain_exponent for r in results])
        print(f"{name}: {len(case.xyz):,} readings, {seconds:.1f} CPU s a world")
        print(f"  plain exponent {plain:.2f}; log-normal rejected in {rejected:.0%}")
        for quantity, truth in truths(case).items():
            found = [getattr(result, quantity) for result in results]
            given = [estimate for estimate in found if estimate.value is not None]
            print(
                f"  {quantity}: true {truth:g}, median {np.median([e.value for e in given]):.2f}, "
                f"width {np.median([e.width for e in given]):.2f}, given in {len(given)}, held in "
                f"{np.mean([e.holds(truth) for e in given]):.0%} of those and "
                f"{np.mean([e.holds(truth) for e in found]):.0%} of all",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
