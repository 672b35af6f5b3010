"""The paper's experiments on the published flights. Each gives the rows of a table."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.grid import COMBINERS, quantize
from radiosurvey.estimation.study import catalogue
from radiosurvey.estimation.study.catalogue import Layout, Scenario
from radiosurvey.estimation.study.gudmundson import Gudmundson
from radiosurvey.estimation.study.monte_carlo import Contender, Row, Run, compare, tune
from radiosurvey.estimation.study.ray_traced import RayTraced
from radiosurvey.estimation.study.true_maps import SIDE, TrueMaps
from radiosurvey.processing.importers.dataset import load_flights
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_WAVELENGTH_M = {"usrp": 299.792 / 918, "4g/rsrp": 299.792 / 796}
_COLUMN = 40  # The paper's 41st.


def patch_study(name: str, run: Run, data: Path) -> list[Row]:
    """Compare the estimators in one of `catalogue.PATCH_STUDIES`, on the flights in `data`."""
    scenario, layout = catalogue.PATCH_STUDIES[name]
    return compare(run, *_flights(scenario, data), layout)


def distance(run: Run, data: Path) -> list[Row]:
    """Figure 14: RMSE on each line-of-sight flight, at one reading for 1,000 square wavelengths."""
    side_m = 43.2
    layout = Layout(side_m, 1.2, (round(0.001 * (side_m / _WAVELENGTH_M["usrp"]) ** 2),))
    train, test = _flights(catalogue.LINE_OF_SIGHT, data)
    run = replace(run, metrics=["rmse"])
    tuned = {name: Contender(built) for (name, _), (built, _) in tune(run, train, layout).items()}
    rows = []
    for number, flight in enumerate([*train, *test]):
        centre = (flight.xy.min(axis=0) + flight.xy.max(axis=0)) / 2
        distance_m = math.dist(centre, (flight.info.transmitter_xyz_m or (math.nan,) * 3)[:2])
        extra = {"flight": flight.info.source[:3], "tuned_on": number < len(train)}
        found = compare(replace(run, contenders=tuned), [], [flight], layout)
        rows += [
            {"distance_m": round(distance_m, 1), **extra, **row} for row in _counts_only(found)
        ]
    return sorted(rows, key=lambda row: row["distance_m"])


def density(run: Run, data: Path) -> list[Row]:
    """Figure 15: RMSE against density in each scenario, tuned anew for each density."""
    rows, side_m = [], 40.0
    for scenario in (catalogue.SHADOWING, catalogue.NEAR, catalogue.FAR, catalogue.CELLULAR):
        flights = _flights(scenario, data)
        for count in (5, 15, 30, 60):
            found = compare(replace(run, metrics=["rmse"]), *flights, Layout(side_m, 4, (count,)))
            per_1000 = round(1000 * count * (_WAVELENGTH_M[scenario.kind] / side_m) ** 2, 2)
            extra = {"scenario": scenario.name, "per_1000_square_wavelengths": per_1000}
            rows += [{**extra, **row} for row in _counts_only(found)]
    return rows


def combining(run: Run, data: Path) -> list[Row]:
    """Figure 4: one column of the grid of flight 000, by each way of combining readings.

    `ripple_db` is over all intense-shadowing flights: the RMS by which a grid point differs from
    the mean of its two neighbours along the line.
    """
    train, test = _flights(catalogue.SHADOWING, data)
    shown, rows = train[0], []
    for combine in COMBINERS:
        ripples = []
        for flight in (*train, *test):
            grid = quantize(flight.xy, flight.value_db, 1.2, combine)
            in_a_row = np.isclose(grid.xy[2:] - grid.xy[:-2], [0, 2.4]).all(axis=1)
            ripples.append(np.diff(grid.value_db, 2)[in_a_row] / 2)
        ripple_db = round(float(np.sqrt(np.mean(np.concatenate(ripples) ** 2))), 3)
        grid = quantize(shown.xy, shown.value_db, 1.2, combine)
        rows += _column(combine, grid.xy, grid.value_db, ripple_db)
    return rows + _column("readings", shown.xy, shown.value_db, math.nan)


def training_sets(run: Run, data: Path) -> list[Row]:
    """Figure 9: RMSE G-all at 30 observations, against the number of flights learned from.

    Each network starts afresh with the same budget, and the same three flights validate.
    """
    scenario, layout = catalogue.PATCH_STUDIES["usrp-19"]
    (train, test), train_network, rows = _flights(scenario, data), run.train_network, []
    if not train_network:
        raise InputError("This study trains networks, which needs local workers, not a scheduler.")
    run = replace(
        run,
        metrics=["rmse_g_all"],
        train_network=lambda name, flights, *_: train_network(name, flights, layout, train[-3:]),
    )
    for count in (1, 2, 4, 8, 12):
        found = compare(run, train[:count], test, replace(layout, observations=(30,)))
        rows += [{"training_sets": count, **row} for row in _counts_only(found)]
    return rows


def synthetic(maps: TrueMaps, run: Run, data: Path) -> list[Row]:
    """Compare the estimators on computed maps, as the autoencoder paper does.

    The error is from the true map, at every grid point outside buildings.
    """
    if maps.bases:  # Each map is 32 maps' work.
        counts = (max(2, count // 20) for count in (run.patches, run.tuning_patches))
        run = replace(run, patches=next(counts), tuning_patches=next(counts))
    return compare(replace(run, metrics=["rmse_g_all"]), maps, maps.part("test"), maps.layout)


def ray_traced(side: int, run: Run, data: Path) -> list[Row]:
    """Compare the estimators on squares of `side` grid points, in a town that none has seen."""
    return synthetic(RayTraced(data, side), run, data)


SYNTHETIC = {
    "gudmundson": Gudmundson(),
    "psd-gaussian": Gudmundson("gaussian"),
    "psd-raised-cosine": Gudmundson("raised-cosine"),
}
RAY_TRACED = {"ray-traced": SIDE, "ray-traced-200": 2 * SIDE}
STUDIES: dict[str, Callable[[Run, Path], list[Row]]] = {
    **{name: partial(patch_study, name) for name in catalogue.PATCH_STUDIES},
    "distance": distance,
    "density": density,
    "combining": combining,
    "training-sets": training_sets,
    **{name: partial(synthetic, maps) for name, maps in SYNTHETIC.items()},
    **{name: partial(ray_traced, side) for name, side in RAY_TRACED.items()},
}
WITHOUT_ESTIMATORS = ("combining",)
# The studies that score one metric, as their figure in the paper does.
ONLY_METRIC = {
    **dict.fromkeys(("distance", "density"), "rmse"),
    **dict.fromkeys(("training-sets", *SYNTHETIC, *RAY_TRACED), "rmse_g_all"),
}


def default_estimators(study: str) -> tuple[str, ...]:
    """Name the estimators that the paper used in a study, without networks where possible."""
    if study == "training-sets":
        return ("kriging", "cnn4")
    if study in ("gudmundson", *RAY_TRACED):
        return ("knn", "kriging", "krr", "multikernel", "nuclear")
    return ("kriging",) if study in ("distance", "density") else ("knn", "kriging", "krr")


def _flights(scenario: Scenario, data: Path) -> tuple[list[MeasurementSet], list[MeasurementSet]]:
    return load_flights(data, scenario.kind, scenario.train), load_flights(
        data, scenario.kind, scenario.test
    )


def _counts_only(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["observations"] != "mean"]


def _column(name: str, xy: Array, value_db: Array, ripple_db: float) -> list[Row]:
    inside = np.rint(xy[:, 0] / 1.2) == _COLUMN
    return [
        {
            "combine": name,
            "y_m": round(y_m, 3),
            "value_db": round(level_db, 3),
            "ripple_db": ripple_db,
        }
        for y_m, level_db in zip(xy[inside, 1].tolist(), value_db[inside].tolist(), strict=True)
    ]
