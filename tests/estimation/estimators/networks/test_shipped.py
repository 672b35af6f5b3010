import numpy as np
import pytest

import radiosurvey
from radiosurvey.estimation.estimators.table import ESTIMATORS
from radiosurvey.estimation.study import gudmundson
from radiosurvey.estimation.study.catalogue import SHADOWING
from radiosurvey.processing.importers.dataset import load_flights
from tests.builders import make_set
from tests.estimation.needs_torch import import_or_skip

import_or_skip("safetensors.torch")
SHIPPED = ["autoencoder", "cnn2", "cnn3", "frade", "hybrid"]


def test_the_weights_are_small_credited_and_trained_to_the_end():
    files = {name: kind.shipped for name, kind in ESTIMATORS.items() if getattr(kind, "shipped", 0)}
    assert sorted(files) == SHIPPED
    assert sum(path.stat().st_size for path in files.values()) < 12e6
    for name in SHIPPED:
        card = radiosurvey.estimator(name).card
        assert card.command.startswith(f"radiosurvey train {name}") and "Romero" in card.credit
        assert card.stopped_by == "early stopping"


@pytest.mark.parametrize("name", ["cnn2", "cnn3", "frade"])
def test_a_network_beats_kriging_on_the_grid_of_flights_that_it_never_saw(name, data):
    test = load_flights(data / "published", SHADOWING.kind, SHADOWING.test)
    tuned = radiosurvey.estimator("kriging", half_distance_m=15, nugget_db2=1, sigma_db=6)
    options = {"metrics": ["rmse_g_all"], "observations": [30], "patches": 60}
    rows = radiosurvey.benchmark(
        "own", estimators={"kriging": tuned, name: name}, test=test, **options
    )
    assert rows[-1]["estimator"] == name and rows[-1]["difference_high_db"] < 0


def test_the_autoencoder_beats_kriging_on_synthetic_maps():
    rng, errors = np.random.default_rng(123), {"autoencoder": [], "kriging": []}
    for truth_db in gudmundson.Gudmundson().draw_many(rng, 12).reshape(12, -1):
        seen = rng.permutation(len(truth_db))[:52]
        readings = gudmundson.POINTS[seen], rng.normal(truth_db[seen], 1)
        for name, found in errors.items():
            model = radiosurvey.estimator(name).fit(*readings)
            found.append(model.predict(gudmundson.POINTS) - truth_db)
    assert np.mean(np.square(errors["autoencoder"])) < 0.9 * np.mean(np.square(errors["kriging"]))


@pytest.mark.parametrize("name", ["autoencoder", "cnn2", "cnn3", "frade"])
def test_map_needs_no_model_on_a_grid_of_any_spacing(name, cli, tmp_path):
    def level_db(xy):
        return -60 + 8 * np.sin(xy[:, 0] / 30) * np.cos(xy[:, 1] / 40)

    xy = 5.0 * np.indices((16, 16)).reshape(2, -1).T
    xy = xy[np.random.default_rng(0).random(len(xy)) < 0.4]
    make_set(xy, level_db(xy), grid_spacing_m=5).save(tmp_path / "set.h5")
    cli("map", tmp_path / "set.h5", "-o", tmp_path, "--estimator", name)
    table = np.loadtxt(tmp_path / "map.csv", delimiter=",", skiprows=1, usecols=(0, 1, 3))
    truth_db = level_db(table[:, :2])
    assert np.sqrt(np.mean((table[:, 2] - truth_db) ** 2)) < 0.3 * truth_db.std()
