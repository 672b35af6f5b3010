"""The AERPAW flights with each height hidden in turn, and predicted from the other three.

The baselines map each layer alone, with `auto` or kriging, whichever does better for the case. They
take the nearest layer, or draw a straight line through the two layers next to the hidden one.
"""

import numpy as np

import radiosurvey
from benchmarks.route_cases import AERPAW_HEIGHTS_M, AERPAW_MAST, Split, aerpaw
from benchmarks.routes import kriged, rms
from radiosurvey.estimation.estimators.base import one_thread

SCORED = 2000


def baselines(flights, points):
    """For each hidden height, the errors of the nearest layer and of the line through two."""
    xy = np.vstack([own.xy for own in points.values()])
    edges = np.cumsum([len(own.xy) for own in points.values()])[:-1]
    layers = {}
    for height_m, flight in flights.items():
        auto = radiosurvey.estimator("auto", target="reading").fit(flight.xy, flight.value_db)
        both = [auto.predict(xy), kriged(Split(flight.xy, flight.value_db, xy, None), True)]
        layers[height_m] = dict(zip(points, np.split(np.array(both), edges, axis=1), strict=True))
    errors = {}
    for hidden_m, own in points.items():
        first, second = sorted(flights.keys() - {hidden_m}, key=lambda h: abs(h - hidden_m))[:2]
        nearest_db, share = layers[first][hidden_m], (hidden_m - first) / (second - first)
        line_db = nearest_db + share * (layers[second][hidden_m] - nearest_db)
        errors[hidden_m] = [
            min(rms([db - own.value_db]) for db in two) for two in (nearest_db, line_db)
        ]
    return errors


def in_volume(flights, hidden_m, points, name="auto", **settings):
    """The error at the hidden height, and the share inside the 90 % interval."""
    seen = [flight for height_m, flight in flights.items() if height_m != hidden_m]
    model = radiosurvey.estimator(name, **settings)
    model.fit(np.vstack([own.xyz for own in seen]), np.concatenate([own.value_db for own in seen]))
    mean_db, std_db = model.predict(points.xyz, return_std=True)
    return rms([mean_db - points.value_db]), np.mean(
        abs(mean_db - points.value_db) < 1.645 * std_db
    )


def load():
    flights = {height_m: aerpaw(height_m) for height_m in AERPAW_HEIGHTS_M}
    every = {h: np.arange(len(own.xy)) % (len(own.xy) // SCORED) == 0 for h, own in flights.items()}
    return flights, {h: own.select(every[h]) for h, own in flights.items()}


if __name__ == "__main__":
    flights, points = load()
    with one_thread():
        for height_m, (nearest_db, line_db) in baselines(flights, points).items():
            text = (
                f"{height_m} m: nearest layer {nearest_db:.2f} dB, line through two {line_db:.2f}"
            )
            for mast in (None, (0, 0, AERPAW_MAST[2])):
                found = in_volume(
                    flights, height_m, points[height_m], target="reading", transmitter_xyz_m=mast
                )
                text += "; auto {} the mast {:.2f}, {:.0%} inside".format(
                    "with" if mast else "without", *found
                )
            print(text, flush=True)
