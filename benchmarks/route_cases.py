"""The cases of the study of routes. Each is one flight or drive, split into seen and hidden.

The cases have a `development` part, on which `auto` was designed, and a `test` part.
"""

import os
import tarfile
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import radiosurvey
from benchmarks.flights import published
from radiosurvey.acquisition.kinds import build_survey
from radiosurvey.estimation.study.catalogue import LINE_OF_SIGHT, SHADOWING
from radiosurvey.processing.positions.passes import find_passes
from radiosurvey.sim.world.beacon import World

LINE_SPACINGS_M, WORLDS = (1.2, 3, 6, 12), 16
AERPAW_HEIGHTS_M, AERPAW_MAST = (30, 50, 90, 110), (35.727451, -78.695974, 10)
_SIDE_M, _HEIGHT_M, _STEP_M, _NOISE_DB = 48, 7, 0.253, 0.02
_SCORED = 1500


@dataclass
class Split:
    """Readings to fit, readings to predict, and whether they are verified as our own are."""

    xy: np.ndarray
    value_db: np.ndarray
    hidden_xy: np.ndarray
    hidden_db: np.ndarray
    fit: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)


def data():
    return Path(os.environ["RADIOSURVEY_TEST_DATA"])


def split(xy, value_db, seen, hidden, **more):
    scored = np.flatnonzero(hidden)[:: hidden.sum() // _SCORED + 1]
    return Split(xy[seen], value_db[seen], xy[scored], value_db[scored], **more)


def world(seed, spacing_m):
    """Lines over a simulated world, to predict readings anywhere between them.

    Even seeds have reflectors, a ground reflection and scatterers. Odd ones have the shadowing that
    kriging assumes, and every other of those has fast fading too.
    """
    rng, lines = np.random.default_rng(seed), []
    for line in range(round(_SIDE_M / spacing_m) + 1):
        y_m = np.arange(rng.uniform(0, 0.25), _SIDE_M, _STEP_M)[:: -1 if line % 2 else 1]
        off_m = rng.normal(0, 0.1) + 0.1 * np.sin(y_m / rng.uniform(2, 6) + rng.uniform(0, 6))
        lines.append(np.column_stack([spacing_m * line + off_m, y_m]))
    xy = np.vstack([*lines, rng.uniform(0, _SIDE_M, (_SCORED - 1, 2))])
    xyz, rng = np.insert(xy, 2, _HEIGHT_M, axis=1), np.random.default_rng([seed, 2])
    if seed % 2:
        value_db = radiosurvey.simulate(
            xyz,
            (rng.uniform(0, _SIDE_M), -rng.uniform(5, 60), 1.5),
            shadowing_db=rng.uniform(2, 6),
            decorrelation_m=rng.uniform(5, 30),
            k_factor_db=rng.uniform(6, 15) if seed % 4 == 3 else None,
            seed=seed,
        ).value_db
    else:
        area = {"latitude_deg": 0, "longitude_deg": 0, "lines": 41, "line_length_m": _SIDE_M}
        value_db = World(build_survey({"area": area}), seed).gain_db(xyz)
    value_db, seen = value_db + rng.normal(0, _NOISE_DB, len(xy)), np.arange(len(xy))
    seen = seen < sum(map(len, lines))
    own = {"fit": {"std_error_db": _NOISE_DB}, "settings": {"dropouts": False}}
    return [split(xy, value_db, seen, ~seen, **own)]


def thinned(kind, number, every):
    """One line in `every` of a published flight, to predict the lines between them."""
    (flight,) = published(kind, [number])
    line = np.round(flight.xy[:, 0] / flight.info.grid_spacing_m)
    seen = line % every == 0
    return [split(flight.xy, flight.value_db, seen, ~seen & (line < line[seen].max()))]


def passes_hidden(readings, **more):
    """Each third of a set's passes, hidden in turn."""
    third = find_passes(readings.xy, readings.rows.get("time_s")) % 3
    xy, value_db = readings.xy, readings.value_db
    return [split(xy, value_db, third != n, third == n, **more) for n in np.unique(third)]


def aerpaw(height_m):
    """The readings within 2 m of a flight's height, with the mast at x = y = 0."""
    flight = radiosurvey.import_log(
        data() / f"aerpaw/flight-{height_m}m.csv", transmitter=AERPAW_MAST
    )
    flight = flight.select(flight.kept & (np.abs(flight.rows["z_m"] - height_m) < 2))
    for axis, mast_m in zip(("x_m", "y_m"), flight.info.transmitter_xyz_m[:2], strict=True):
        flight.rows[axis] = flight.rows[axis] - mast_m
    return flight


def aerpaw_passes(height_m):
    return passes_hidden(aerpaw(height_m))


def log(path):
    """Stretches of a log hidden in turn."""
    readings = radiosurvey.import_log(path)
    return passes_hidden(readings.select(readings.kept))


def three_heights(height_m):
    """Every third line of one layer of a released simulated flight, hidden as `map` hides it."""
    with (
        tarfile.open(data() / "released/0333a7f.tar.xz") as tar,
        tempfile.TemporaryDirectory() as d,
    ):
        (path := Path(d, "set.h5")).write_bytes(tar.extractfile("0333a7f/three-heights.h5").read())
        flight = radiosurvey.load(path)
    flight = flight.select(flight.kept & (np.abs(flight.rows["z_m"] - height_m) < 2))
    hidden = np.round(flight.xy[:, 0] / 3) % 3 == 1
    own = {"fit": {"std_error_db": flight.rows["std_error_db"][~hidden]}}
    return [split(flight.xy, flight.value_db, ~hidden, hidden, **own, settings={"dropouts": False})]


def cases(part):
    """List (group, name, function, arguments)."""
    test = part == "test"
    seeds = range(300, 300 + WORLDS) if test else range(100, 100 + WORLDS)
    found = [
        (f"Simulated, lines {spacing_m} m apart", f"world {seed}", world, (seed, spacing_m))
        for spacing_m in LINE_SPACINGS_M
        for seed in seeds
    ]
    flights = [
        (s.kind, n) for s in (SHADOWING, LINE_OF_SIGHT) for n in (s.test if test else s.train)
    ]
    flights.append(("4g/rsrp", 2 if test else 0))  # 001 is the same flight as 002.
    found += [
        (f"Published, one line in {every}", f"{kind} {n:03}", thinned, (kind, n, every))
        for every in (3, 6)
        for kind, n in flights
    ]
    found += [("AERPAW", f"{h} m", aerpaw_passes, (h,)) for h in AERPAW_HEIGHTS_M[test::2]]
    if test:
        found += [("three-heights.h5", f"{h} m", three_heights, (h,)) for h in (5, 10, 20)]
        paths = data() / "logs/uav_lte_40m.csv", data() / "logs/gnettrack_drive_cork.csv"
        found += [("Drive tests", p.stem, log, (p,)) for p in paths]
    return found
