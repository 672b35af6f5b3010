"""How often `compare` marks a world that has not changed, and how well it finds a change.

The figures are in docs/compare.md. Give the number of worlds, an estimator, and one case's number.
"""

import sys

import numpy as np
from scipy.signal import lfilter

import radiosurvey
from radiosurvey.processing.sets.measurement_set import MeasurementSet

SIDE_M, SPACING_M, STEP_M, OFFSET_DB, RADIUS_M = 36.0, 1.2, 0.4, 2.0, 5.0
REPEATS = 10
CASES = {
    "Same lines": {},
    "Same lines, Rayleigh fading": {"k_factor_db": -40},
    "Same lines, no fading": {"k_factor_db": None},
    "Lines between the first": {"shift_m": SPACING_M / 2},
    "Crossing lines, twice as far apart": {"crossed": True, "spacing_m": 2 * SPACING_M},
    "Positions 1 m off, gain drifting 0.5 dB": {"wander_m": 1.0, "drift_db": 0.5},
}


def flight(rng, world, side_m, spacing_m, shift_m=0.0, crossed=False, wander_m=0.1, drift_db=0.0):
    """Fly lines through a world. Return the set, and where its readings were really taken."""
    along_m = np.arange(0, side_m, STEP_M)
    lines_m = np.arange(shift_m, side_m, spacing_m)
    xy = np.array([(x, y) for n, x in enumerate(lines_m) for y in along_m[:: (-1) ** n]])
    xy, kept = xy[:, ::-1] if crossed else xy, np.exp(-1 / 100)
    kicks = rng.normal(size=(len(xy) + 500, 3))
    slow = lfilter([np.sqrt(1 - kept**2)], [1, -kept], kicks, axis=0)[500:]
    true_xy = xy + wander_m / np.sqrt(2) * slow[:, :2]
    drawn = radiosurvey.simulate(np.c_[true_xy, np.full(len(xy), 7)], (-10, -10, 2), **world)
    value_db = drawn.value_db + rng.normal(0, 0.3, len(xy)) + drift_db * slow[:, 2]
    rows = {name: drawn.rows[name] for name in ("z_m", "flags")}
    rows |= {"x_m": xy[:, 0], "y_m": xy[:, 1], "value_db": value_db}
    return MeasurementSet(rows, drawn.info).with_info(grid_spacing_m=spacing_m), true_xy


def trial(seed, change_db, estimator, side_m=SIDE_M, k_factor_db=6, world=None, **second):
    """Compare two flights, of which the second has an offset, and a change within a disc.

    `world` seeds the field, and `seed` the flights. By default they are the same.
    """
    rng, seed = np.random.default_rng(seed), world or seed
    world = {"exponent": 2.5, "shadowing_db": 4, "k_factor_db": k_factor_db, "seed": seed}
    errors = {name: second.pop(name) for name in ("wander_m", "drift_db") if name in second}
    a = flight(rng, world, side_m, SPACING_M, **errors)[0]
    b, true_xy = flight(rng, world, side_m, **{"spacing_m": SPACING_M, **second, **errors})
    centre = rng.uniform(RADIUS_M, side_m - RADIUS_M, 2)
    b.rows["value_db"] += OFFSET_DB + change_db * (np.hypot(*(true_xy - centre).T) < RADIUS_M)
    (layer,) = radiosurvey.compare(a, b, estimator=estimator).layers
    from_centre_m = np.hypot(*(layer.points - centre).T).reshape(layer.changed.shape)
    away = from_centre_m > (RADIUS_M + layer.resolution_m if change_db else -1)
    return {
        "false": np.nanmean(np.abs(layer.changed[away])),
        "found": np.mean(layer.changed[from_centre_m < RADIUS_M] == np.sign(change_db)),
        "holds": layer.offset.low <= OFFSET_DB <= layer.offset.high,
        "spread": layer.spread,
        "detectable_db": layer.detectable_db,
    }


def trials(seeds, change_db, estimator, **case):
    """Each of `trial`'s results, as an array over the seeds."""
    results = [trial(seed, change_db, estimator, **case) for seed in seeds]
    return {key: np.array([result[key] for result in results]) for key in results[0]}


def spreads_held(first_seed, worlds, estimator, **case):
    """Count the intervals that hold the true spread, which is each world's own.

    A world is flown `REPEATS` times, and the mean of the other repeats stands for the truth.
    """
    held = 0
    for world in range(first_seed, first_seed + worlds):
        seeds = range(REPEATS * world, REPEATS * (world + 1))
        spread, low, high = trials(seeds, 0, estimator, world=world, **case)["spread"].T
        truth = (spread.sum() - spread) / (REPEATS - 1)
        held += np.sum((low <= truth) & (truth <= high))
    return held


def main(worlds=50, estimator="auto", only=None):
    for number, (name, case) in enumerate(CASES.items(), 1):
        if only and int(only) != number:
            continue
        seeds = range(7000 * number, 7000 * number + int(worlds))
        same = trials(seeds, 0, estimator, **case)
        spread, low, high = same["spread"].T
        print(
            f"{name}: {np.sum(same['false'] > 0)} of {len(seeds)} unchanged worlds have a mark, on "
            f"{100 * same['false'].mean():.3f} % of the area; the intervals hold the offset in "
            f"{same['holds'].sum()}, and the mean spread of {spread.mean():.2f} dB in "
            f"{np.sum((low <= spread.mean()) & (spread.mean() <= high))}; least change "
            f"{np.median(same['detectable_db']):.1f} dB"
        )
        count = max(int(worlds) // 5, 1)
        held = spreads_held(seeds[0], count, estimator, **case)
        print(f"    Each world's own spread: in {held} of {count * REPEATS}")
        for change_db in (-3, -6):
            changed = trials(seeds[: len(seeds) // 2], change_db, estimator, **case)
            print(
                f"    {change_db} dB: in {np.sum(changed['found'] > 0)} of {len(seeds) // 2}, "
                f"{100 * changed['found'].mean():.0f} % of the disc and "
                f"{100 * changed['false'].mean():.2f} % of the rest are marked"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
