"""Time and memory of mapping, as ratios to PyKrige in the same run.

    python -m benchmarks.map_speed [PART]... [--before CHECKOUT] [--wifi-log FILE]

command      The whole `map` command on flight 017, beside PyKrige's 64-point window
fit          Fit and prediction alone, beside exact PyKrige, which takes minutes and 6 GB
wifi         The whole command on a Wi-Fi log, beside the same on flight 017
million      Fit and prediction with a million readings
million-map  The whole command on them

An estimate alone is of 100 x 100 points with their uncertainty. Those of flight 017 get one core,
and all else gets every core. Each case runs in a process of its own.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

PARTS = ("command", "fit", "wifi", "million", "million-map")
WINDOW, EXACT = "PyKrige, 64-point window", "PyKrige, exact"
MILLION = 102  # Copies of flight 017.
ROOT = Path(__file__).resolve().parents[1]


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float  # Of a process and its workers together.


def cpu_s():
    return sum(os.times()[:4])


def peak_bytes(process):
    """The most memory that a running process has held."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def estimate(method, path, cores):
    """Print the seconds, by the clock and of processors, from stored readings to a map."""
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[: int(cores) or None])
    readings = np.load(path)
    xy, value_db = readings[:, :2], readings[:, 2]
    x_m, y_m = np.linspace(xy.min(axis=0), xy.max(axis=0), 100).T
    if method == "auto":
        from radiosurvey import estimator

        model = estimator()
    else:
        from pykrige.ok import OrdinaryKriging

        # Repeated positions would make its matrix singular.
        xy = xy + np.random.default_rng(0).normal(0, 1e-3, xy.shape)
    from threadpoolctl import threadpool_limits

    threadpool_limits(int(cores) or None)
    started = time.perf_counter(), cpu_s()
    if method == "auto":
        points = np.stack(np.meshgrid(x_m, y_m), axis=-1).reshape(-1, 2)
        model.fit(xy, value_db).predict(points, return_std=True)
    else:
        window = {"backend": "C", "n_closest_points": 64} if method == WINDOW else {}
        OrdinaryKriging(*xy.T, value_db, "exponential").execute("grid", x_m, y_m, **window)
    print(json.dumps([time.perf_counter() - started[0], cpu_s() - started[1]]))


def run(arguments, checkout):
    """Run Python with a checkout's package. Return what it used, and what it printed."""
    paths = {"PYTHONPATH": f"{checkout / '.editable'}{os.pathsep}{ROOT}"}
    paths["PYTHONDONTWRITEBYTECODE"] = ""  # An installed package is compiled only once.
    started, peak = (time.perf_counter(), cpu_s()), 0
    with tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-P", *map(str, arguments)]
        child = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | paths)
        own_s = time.process_time()
        while child.poll() is None:
            with suppress(psutil.Error, OSError, subprocess.TimeoutExpired):
                family = [parent := psutil.Process(child.pid), *parent.children(recursive=True)]
                peak = max(peak, sum(map(peak_bytes, family)))
                child.wait(0.1)
        used_s = cpu_s() - started[1] - (time.process_time() - own_s)
        usage = Usage(time.perf_counter() - started[0], used_s, peak / 1e6)
        log.seek(0)
        printed = log.read()
    if child.returncode:
        raise SystemExit(printed)
    return usage, printed


class Cases:
    """Runs each case once it is asked for. A short one counts with its quickest run."""

    def __init__(self, folder, repeats, wifi_log):
        self.folder, self.repeats, self.wifi_log = folder, repeats, wifi_log
        self.estimate, self.command = cache(self._estimate), cache(self._command)

    def flight(self, copies):
        """Flight 017, and for more readings its mirror images side by side."""
        from benchmarks.flights import published

        (flight,) = published("usrp", [17])
        xy, size_m = flight.all_xy, np.ptp(flight.all_xy, axis=0) + 1.2
        steps = [np.array(divmod(n, int(np.ceil(np.sqrt(copies))))) for n in range(copies)]
        xy = np.vstack([s * size_m + np.where(s % 2, size_m - 1.2 - xy, xy) for s in steps])
        tiled = flight.select(np.tile(np.arange(len(flight.kept)), copies))
        return type(flight)(tiled.rows | {"x_m": xy[:, 0], "y_m": xy[:, 1]}, flight.info)

    def _estimate(self, method, copies=1, checkout=ROOT):
        flight, path = self.flight(copies), self.folder / "readings.npy"
        np.save(path, np.c_[flight.xy, flight.value_db])
        code = "import sys, benchmarks.map_speed as m; m.estimate(*sys.argv[1:])"

        def once():
            usage, printed = run(["-c", code, method, path, int(copies == 1)], checkout)
            return Usage(*json.loads(printed.splitlines()[-1]), usage.peak_mb)

        label = f"{method}, {len(flight.xy):,} readings"
        return self._quickest(once, label, checkout, is_short=copies == 1 and method != EXACT)

    def _command(self, what, checkout=ROOT):
        from benchmarks.wifi_log import write_wifi_log
        from radiosurvey import import_log

        if what == "wifi":
            readings = import_log(self.wifi_log or write_wifi_log(self.folder / "wifi.csv"))
        else:
            readings = self.flight(what)
        if not (path := self.folder / f"{what}.h5").exists():
            readings.save(path)

        def once():
            with tempfile.TemporaryDirectory(dir=self.folder) as output:
                return run(["-m", "radiosurvey", "map", path, "-o", output], checkout)[0]

        label = f"`map`, {len(readings.xy):,} {'Wi-Fi ' if what == 'wifi' else ''}readings"
        return self._quickest(once, label, checkout, is_short=what != MILLION)

    def _quickest(self, once, label, checkout, is_short):
        usage = min(once() for _ in range(self.repeats if is_short else 1))
        label += "" if checkout == ROOT else ", before"
        figures = f"{usage.wall_s:.1f} s, {usage.cpu_s:.1f} CPU s, {usage.peak_mb:,.0f} MB"
        print(f"  {label}: {figures}", flush=True)
        return usage


def ratio(label, usage, other, aim=""):
    wall, cpu = usage.wall_s / other.wall_s, usage.cpu_s / other.cpu_s
    print(f"{label}: {wall:.3g} by the clock, {cpu:.3g} in CPU time{aim and f' (aim: {aim})'}")


def report(part, cases, before):
    if part == "command":
        ratio("Command / window", cases.command(1), cases.estimate(WINDOW), "at most 0.75")
    elif part == "fit":
        ratio("Window / auto", cases.estimate(WINDOW), cases.estimate("auto"))
        ratio("Exact / auto", cases.estimate(EXACT), cases.estimate("auto"), "at least 100")
    elif part == "wifi":
        ratio("Wi-Fi log / flight 017", cases.command("wifi"), cases.command(1), "at most 2")
    else:
        case, *what = (cases.estimate, "auto") if part == "million" else (cases.command,)
        ratio("A million / window", usage := case(*what, MILLION), cases.estimate(WINDOW))
        if before:
            ratio("Now / before", usage, case(*what, MILLION, before.resolve()), "at most 0.5")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--before", type=Path, help="a checkout to repeat the million with")
    parser.add_argument("--wifi-log", type=Path, help="a real one, in place of the simulated one")
    parser.add_argument("--repeats", type=int, default=3, help="of the cases that take seconds")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        every = Cases(Path(scratch), given.repeats, given.wifi_log)
        for name in given.parts:
            report(name, every, given.before)
