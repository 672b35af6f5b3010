"""Time and memory from readings to a 100 x 100 map with uncertainty, fitting included.

Each case runs in a process of its own, on one core. PyKrige's exact solution needs 6 GB.
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.flights import published
from radiosurvey.estimation.estimators.auto import Auto
from radiosurvey.estimation.estimators.base import one_thread


def readings(count):
    """Flight 017, and for more readings its mirror images side by side."""
    (flight,) = published("usrp", [17])
    copies, size_m = round(count / len(flight.xy)), np.ptp(flight.xy, axis=0) + 1.2
    steps = [np.array(divmod(n, int(np.ceil(np.sqrt(copies))))) for n in range(copies)]
    tiles = [
        step * size_m + np.where(step % 2, size_m - 1.2 - flight.xy, flight.xy) for step in steps
    ]
    return np.vstack(tiles), np.tile(flight.value_db, copies)


def case(method, count):
    from pykrige.ok import OrdinaryKriging

    xy, value_db = readings(count)
    x_m, y_m = np.linspace(xy.min(axis=0), xy.max(axis=0), 100).T
    started = time.perf_counter()
    with one_thread():
        if method == "auto":
            points = np.stack(np.meshgrid(x_m, y_m), axis=-1).reshape(-1, 2)
            Auto().fit(xy, value_db).predict(points, return_std=True)
        else:
            # Repeated positions would make its matrix singular.
            xy = xy + np.random.default_rng(0).normal(0, 1e-3, xy.shape)
            window = {"backend": "C", "n_closest_points": 64} if "64" in method else {}
            OrdinaryKriging(*xy.T, value_db, "exponential").execute("grid", x_m, y_m, **window)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return len(xy), time.perf_counter() - started, peak_mb


if __name__ == "__main__":
    cases = [
        ("auto", 1e4),
        ("PyKrige, 64 points", 1e4),
        ("PyKrige, exact", 1e4),
        ("auto", 1e5),
        ("auto", 1e6),
    ]
    times_s = []
    for method, count in cases:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            used, wall_s, peak_mb = pool.submit(case, method, count).result()
        times_s.append(wall_s)
        ratio = wall_s / times_s[0]
        print(f"{method}, {used:,} readings: {wall_s:.1f} s ({ratio:.1f} x), {peak_mb:.0f} MB")
