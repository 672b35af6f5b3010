"""`auto` on whole flights with every third line hidden.

Give `hybrid` to score that instead, and `train` to use the training sets.
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.ndimage import median_filter

import radiosurvey
from benchmarks.flights import published, simulated
from radiosurvey.estimation.estimators.base import one_thread
from radiosurvey.estimation.study.catalogue import CELLULAR, LINE_OF_SIGHT, SHADOWING

NAME = "hybrid" if "hybrid" in sys.argv else "auto"


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def inside(model, xy, truth_db):
    mean_db, std_db = model.predict(xy, return_std=True)
    return np.mean(np.abs(mean_db - truth_db) < 1.645 * std_db)


def score(kind, number):
    flight, field = simulated(number) if kind == "simulated" else (*published(kind, [number]), None)
    xy, value_db = flight.xy, flight.value_db
    hidden = np.round(xy[:, 0] / flight.info.grid_spacing_m) % 3 == 1
    clean = hidden & (value_db - median_filter(value_db, 9, mode="mirror") >= -3)
    with one_thread():
        auto, kriging = (
            radiosurvey.estimator(n).fit(xy[~hidden], value_db[~hidden]) for n in (NAME, "kriging")
        )
        errors = [rms(model.predict(xy[clean]) - value_db[clean]) for model in (auto, kriging)]
        auto.set_params(target="reading")
        errors += [rms(model.predict(xy[hidden]) - value_db[hidden]) for model in (auto, kriging)]
    text = (
        "{} {:03d}: without dropouts {:.3f} (kriging {:.3f}), all {:.3f} ({:.3f}) dB".format(
            kind, number, *errors
        )
        + f"; dropouts {auto.dropout_share_:.0%}; 90 % interval holds "
        f"{inside(auto, xy[hidden], value_db[hidden]):.1%} of readings"
    )
    if field:
        points = np.random.default_rng(0).uniform(0, 52.8, (4000, 2))
        with one_thread():  # As `map` treats our own flights.
            auto = radiosurvey.estimator(NAME, dropouts=False).fit(xy, value_db, std_error_db=0.02)
            text += f" and {inside(auto, points, field(points)):.1%} of the field"
    return text


if __name__ == "__main__":
    part = "train" if "train" in sys.argv else "test"
    cases = [(s.kind, n) for s in (SHADOWING, LINE_OF_SIGHT, CELLULAR) for n in getattr(s, part)]
    cases += [("simulated", seed) for seed in (range(100, 104) if part == "train" else range(6))]
    with ProcessPoolExecutor() as pool:
        for line in pool.map(score, *zip(*cases, strict=True)):
            print(line, flush=True)
