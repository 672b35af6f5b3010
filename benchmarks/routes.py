"""The study of routes: `auto` against self-tuned kriging, where readings lie along tracks.

`python -m benchmarks.routes [development]`. The figures are in docs/results.md.
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

import radiosurvey
from benchmarks.route_cases import cases
from radiosurvey.estimation.estimators.base import one_thread
from radiosurvey.estimation.estimators.grid import quantize

KRIGINGS = ("on readings", "on means")
_EXACT_POINTS = 2000


def kriged(split, on_means):
    """Kriging with fitted settings: of the readings, or of means so few that it is exact.

    On a dense track, the nearest readings all lie on one pass, and the means do better.
    """
    xy, value_db, spacing_m = split.xy, split.value_db, np.ptp(split.xy, axis=0).max() / 200
    while on_means and (xy is split.xy or len(xy) > _EXACT_POINTS):
        grid = quantize(split.xy, split.value_db, spacing_m, "db-mean")
        xy, value_db, spacing_m = grid.centroid_xy, grid.value_db, 1.2 * spacing_m
    return radiosurvey.estimator("kriging").fit(xy, value_db).predict(split.hidden_xy)


def rms(errors):
    return np.sqrt(np.mean(np.concatenate(errors) ** 2))


def of_kriging(splits):
    return {
        name: rms([kriged(split, on_means) - split.hidden_db for split in splits])
        for on_means, name in enumerate(KRIGINGS)
    }


def of_auto(splits):
    errors, inside = [], []
    for split in splits:
        model = radiosurvey.estimator("auto", target="reading", **split.settings)
        model.fit(split.xy, split.value_db, **split.fit)
        mean_db, std_db = model.predict(split.hidden_xy, return_std=True)
        errors.append(mean_db - split.hidden_db)
        inside.append(np.abs(errors[-1]) < 1.645 * std_db)
    return {"auto": rms(errors), "inside": np.mean(np.concatenate(inside))}


def score(case):
    group, name, make, arguments = case
    with one_thread():
        splits = make(*arguments)
        return {"group": group, "name": name} | of_auto(splits) | of_kriging(splits)


def summary(rows):
    """A row for each group. It is held against the kriging that does better in that group."""
    table = {}
    for group, own in pd.DataFrame(rows).groupby("group", sort=False):
        kriging = own[own[list(KRIGINGS)].mean().idxmin()]
        table[group] = {
            "flights": len(own),
            "auto": own.auto.mean(),
            "kriging": kriging.mean(),
            "worst ratio": (own.auto / kriging).max(),
            "inside": own.inside.mean(),
            "least inside": own.inside.min(),
            "under 80 %": (own.inside < 0.8).sum(),
        }
    return pd.DataFrame(table).T.round(3).to_string()


if __name__ == "__main__":
    part = "development" if "development" in sys.argv else "test"
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(score, cases(part)))
    print(pd.DataFrame(rows).round(3).to_string(index=False), summary(rows), sep="\n\n")
