"""What knowing the positions' error does for the map of a simulated walk.

The figures are in docs/estimators.md.
"""

import numpy as np
from scipy.signal import lfilter

import radiosurvey
from radiosurvey.sim.world.beacon import Shadowing

STEP_M, MEMORY_STEPS = 1.4, 30  # One reading a second, with an error that lasts for 30 s.
CASES = {  # The error of each time round, and that on every other 100 m of it.
    "3 m": [(3, 3)],
    "10 m": [(10, 10)],
    "3 m, with stretches of 15 m": [(3, 15)],
    "3 m, and again with 15 m": [(3, 3), (15, 15)],
}


def walk(seed, errors_m, streets=4):
    """Return the true level as a function, and readings with their stated places and errors."""
    rng = np.random.default_rng(seed)
    shadowing, mast = Shadowing(rng, 30.0), rng.uniform(0, 120, 2)

    def level_db(xy):
        return 2 * shadowing.db(xy) - 15 * np.log10(np.square(xy - mast).sum(axis=1) + 100)

    along_m = np.arange(0, 120, STEP_M)
    xy = np.array([(40 * n, y) for n in range(streets) for y in along_m[:: (-1) ** n]])
    is_poor = np.arange(len(xy)) * STEP_M // 100 % 2 == 1
    accuracy_m = np.concatenate([np.where(is_poor, poor, good) for good, poor in errors_m])
    true_xy, kept = np.tile(xy, (len(errors_m), 1)), np.exp(-1 / MEMORY_STEPS)
    kicks = rng.normal(size=(len(true_xy) + 200, 2))
    wander = lfilter([np.sqrt((1 - kept**2) / 2)], [1, -kept], kicks, axis=0)[200:]
    value_db = level_db(true_xy) + rng.normal(0, 1, len(true_xy))
    return level_db, true_xy + accuracy_m[:, None] * wander, value_db, accuracy_m


def scores(seeds, errors_m, **more):
    """The RMS error and the share inside the 90 % interval: (track or area, without or with, 2)."""
    found = []
    for seed in seeds:
        level_db, stated_xy, value_db, accuracy_m = walk(seed, errors_m, **more)
        track = stated_xy[::3]
        xy = np.vstack([track, track + np.random.default_rng(seed).uniform(-20, 20, track.shape)])
        for known_m in (None, accuracy_m):
            model = radiosurvey.estimator("auto", dropouts=False)
            model.fit(stated_xy, value_db, 1.0, accuracy_m=known_m)
            mean_db, std_db = model.predict(xy, return_std=True)
            off_db = np.abs(mean_db - level_db(xy))
            found.append(np.reshape([off_db**2, off_db < 1.645 * std_db], (2, 2, -1)).mean(axis=-1))
    squared_db2, inside = np.reshape(found, (-1, 2, 2, 2)).mean(axis=0).transpose(1, 2, 0)
    return np.stack([squared_db2**0.5, inside], axis=-1)


if __name__ == "__main__":
    for name, errors_m in CASES.items():
        for where, figures in zip(
            ("track", "area"), scores(range(100, 112), errors_m), strict=True
        ):
            text = "without: {:.2f} dB, {:.0%}; with: {:.2f} dB, {:.0%}".format(*figures.ravel())
            print(f"{name}; on the {where}; {text}")
