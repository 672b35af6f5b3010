from itertools import islice

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.dummy import DummyRegressor

import radiosurvey
from radiosurvey.estimation.study.patches import draw_patches
from radiosurvey.processing.importers.dataset import load_flights
from tests.builders import lawnmower_xy, make_set

XY = lawnmower_xy(lines=30, length_m=36)
WHITE = make_set(XY, np.random.default_rng(0).normal(0, 2, len(XY)), grid_spacing_m=1.2)
SMOOTH = make_set(XY, 5 * np.sin(XY[:, 0] / 4) + XY[:, 1] / 3, grid_spacing_m=1.2)


def means(rows):
    return {(row["estimator"], row["metric"]): row for row in rows if row["observations"] == "mean"}


def places(xy):
    return set(map(tuple, np.rint(xy / 1.2).tolist()))


@given(st.integers(0, 999), st.integers(1, 100))
def test_patches_lie_on_the_grid_and_tasks_hide_what_they_score(seed, count):
    (patch,) = islice(draw_patches([WHITE], 19.2, 1.2, 100, [seed]), 1)
    assert len(places(patch.xy)) == 256
    random, clustered, unseen, every = (
        patch.task(m, count) for m in ("rmse", "rmse_g", "rmse_g_nobs", "rmse_g_all")
    )
    assert len(random.xy) == count and not set(random.value_db) & set(random.hidden_db)
    assert len(places(clustered.xy)) == count < len(clustered.xy)
    assert not places(clustered.xy) & places(clustered.hidden_xy)
    assert (len(unseen.xy), len(unseen.hidden_xy), len(every.hidden_xy)) == (
        count,
        256 - count,
        256,
    )
    assert not places(unseen.xy) & places(unseen.hidden_xy)


def test_a_users_estimator_gets_the_errors_that_theory_gives():
    zero = DummyRegressor(strategy="constant", constant=0)
    tuned = radiosurvey.Contender(zero, {"constant": [-3, 0, 3]})
    rows = means(
        radiosurvey.benchmark(
            "own",
            estimators={"zero": zero, "tuned": tuned},
            train=[WHITE],
            test=[WHITE],
            patches=100,
            tuning_patches=10,
        )
    )
    assert rows["zero", "rmse"]["error_db"] == pytest.approx(2, abs=0.06)
    assert rows["zero", "rmse_g_all"]["error_db"] == pytest.approx(
        2 / np.sqrt(1.2 / 0.27), abs=0.06
    )
    assert rows["tuned", "rmse"]["settings"] == "constant=0"
    # Identical estimators differ by exactly nothing only if they see the same patches.
    assert {rows["tuned", "rmse_g"][f"difference{end}_db"] for end in ("", "_low", "_high")} == {0}


def test_tuning_sees_the_training_sets_only():
    def best_k(train, test):
        options = {"metrics": ["rmse"], "patches": 2, "tuning_patches": 30}
        rows = radiosurvey.benchmark(
            "own", estimators=["knn"], train=[train], test=[test], **options
        )
        return int(rows[0]["settings"][2:])

    assert best_k(WHITE, SMOOTH) > 9 and best_k(SMOOTH, WHITE) < 5


def test_results_depend_on_the_seed_and_not_on_the_workers():
    def run(**options):
        return radiosurvey.benchmark(
            "own",
            estimators=["knn"],
            train=[SMOOTH],
            test=[SMOOTH],
            patches=25,
            tuning_patches=5,
            **options,
        )

    with LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as dask:
        assert run() == run(jobs=2) == run(scheduler=dask.scheduler_address) != run(seed=1)


def test_a_patch_larger_than_the_data_is_refused():
    with pytest.raises(radiosurvey.InputError, match="no patch of 200"):
        radiosurvey.benchmark("own", train=[WHITE], test=[WHITE], side_m=200)


def test_the_reference_errors_are_reproduced_and_auto_beats_them(data):
    estimators = {
        "knn": radiosurvey.estimator("knn", k=8),
        "kriging": radiosurvey.estimator("kriging", sigma_db=4, half_distance_m=100, nugget_db2=1),
    }
    rows = radiosurvey.benchmark(
        "usrp-19", data / "published", estimators, metrics=["rmse"], patches=1000
    )
    reference_db = [6.21, 5.58, 5.36, 5.22, 5.99, 5.44, 5.24, 5.12]
    assert [r["error_db"] for r in rows if r["observations"] != "mean"] == pytest.approx(
        reference_db, abs=0.15
    )
    estimators["auto"] = "auto"
    rows = radiosurvey.benchmark(
        "usrp-19", data / "published", estimators, metrics=["rmse"], patches=80, jobs=2
    )
    assert means(rows)["auto", "rmse"]["difference_db"] < -0.15


def plain_knn_rmse_db(flights, side_m, count, k):
    """The study's first metric for K-NN, written out anew: random squares, random readings."""
    rng, squares = np.random.default_rng(1), []
    readings = [(flight.xy, flight.value_db) for flight in flights]
    for xy, value_db in readings * (80 // len(flights)):
        corner = rng.uniform(xy.min(axis=0), np.maximum(xy.max(axis=0) - side_m, xy.min(axis=0)))
        inside = rng.permutation(
            np.flatnonzero((abs(xy - corner - side_m / 2) < side_m / 2).all(1))
        )
        seen, hidden = inside[:count], inside[count : count + 100]
        nearest = cdist(xy[hidden], xy[seen]).argsort(axis=1)[:, :k]
        squares += list((value_db[seen][nearest].mean(axis=1) - value_db[hidden]) ** 2)
    return np.sqrt(np.mean(squares))


def study_table(cli, data, folder, study):
    quick = "--patches", 30, "--tuning-patches", 2, "-j1", "-e", "knn", "--metric", "rmse"
    quick = () if study == "combining" else quick  # It fits nothing.
    cli("benchmark", study, "--data", data / "published", "-o", folder, *quick)
    assert (folder / f"{study}.png").stat().st_size > 10_000
    return pd.read_csv(folder / f"{study}.csv")


@pytest.mark.parametrize(
    ("study", "row", "kind", "numbers", "side_m", "count"),
    [
        ("usrp-38", 0, "usrp", [6, 17], 38.4, 40),
        ("los-19", 3, "usrp", [24, 35, 41, 43], 19.2, 100),
        ("4g-64", 1, "4g/rsrp", [2], 64, 30),
        ("distance", "flight == 41", "usrp", [41], 43.2, 17),
        ("density", 2, "usrp", [6, 17], 40, 30),
    ],
)
def test_each_study_finds_the_error_of_a_plain_knn(
    cli, data, tmp_path, study, row, kind, numbers, side_m, count
):
    table = study_table(cli, data, tmp_path, study)
    found = table.query(row).iloc[0] if isinstance(row, str) else table.iloc[row]
    # The distance study tunes once for all flights, and its table does not hold the settings.
    k = 5 if pd.isna(found.settings) else int(found.settings.removeprefix("k="))
    expected_db = plain_knn_rmse_db(
        load_flights(data / "published", kind, numbers), side_m, count, k
    )
    assert int(found.observations) == count
    assert found.error_db == pytest.approx(expected_db, rel=0.1)


def test_the_combining_study_gives_each_grid_points_mean_and_median(cli, data, tmp_path):
    table = study_table(cli, data, tmp_path, "combining")
    (flight,) = load_flights(data / "published", "usrp", [0])
    x, y = np.rint(flight.xy / 1.2).T
    by_point = pd.Series(flight.value_db[x == 40]).groupby(y[x == 40])
    for name, expected_db in (("db-mean", by_point.mean()), ("db-median", by_point.median())):
        found_db = table.value_db[table["combine"] == name]
        assert found_db.tolist() == pytest.approx(expected_db.tolist(), abs=1e-3)


def test_own_sets_may_be_named_by_their_files(tmp_path):
    SMOOTH.save(tmp_path / "a.h5")
    path, options = (
        str(tmp_path / "a.h5"),
        {"estimators": ["knn"], "patches": 2, "tuning_patches": 2},
    )
    assert radiosurvey.benchmark(
        "own", train=path, test=[path], **options
    ) == radiosurvey.benchmark("own", train=[SMOOTH], test=[SMOOTH], **options)


@pytest.mark.parametrize("study", ["gudmundson", "psd-raised-cosine"])
def test_on_synthetic_maps_more_readings_give_less_error(study):
    estimators = {"knn": radiosurvey.estimator("knn", k=3)}
    errors_db = [r["error_db"] for r in radiosurvey.benchmark(study, "", estimators, patches=40)]
    assert 5 > errors_db[0] > errors_db[1] > errors_db[3] > 1


def test_a_patch_holds_one_height():
    xy, upper = np.vstack([XY, XY]), np.arange(2 * len(XY)) >= len(XY)
    flight = make_set(xy, -20.0 * upper, {"z_m": 10.0 + 30 * upper}, grid_spacing_m=1.2)
    patches = islice(draw_patches([flight], 9.6, 1.2, 10, [0]), 20)
    assert {tuple(np.unique(patch.value_db)) for patch in patches} == {(0,), (-20,)}
