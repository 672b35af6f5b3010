from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

import radiosurvey
from benchmarks.flights import simulated
from radiosurvey.estimation.estimators.networks.hybrid import Hybrid
from radiosurvey.estimation.estimators.networks.neighbourhood import pass_direction
from radiosurvey.estimation.estimators.raster import grid_points
from radiosurvey.estimation.study.catalogue import CELLULAR, LINE_OF_SIGHT, SHADOWING
from radiosurvey.estimation.training import hybrid_examples
from radiosurvey.processing.importers.dataset import load_flights
from radiosurvey.sim.world.readings import quick_volume
from tests.builders import make_set
from tests.estimation.estimators.test_estimators import (  # noqa: F401 (they run here on hybrid)
    test_a_hover_gives_its_level_to_the_surroundings,
    test_awkward_readings_give_sane_values,
    test_bad_input_is_named,
    test_neither_the_db_reference_nor_the_origin_matters,
    test_one_layer_of_heights_is_taken_and_no_other_height_is_ignored,
    test_scikit_learn_can_use_it,
    test_with_heights_the_transmitter_is_in_their_datum,
)
from tests.estimation.needs_torch import import_or_skip

import_or_skip("safetensors.torch")


@pytest.fixture
def name():
    return "hybrid"


@pytest.fixture
def adaptive():
    return "hybrid"


def test_the_shipped_weights_are_small_credited_and_saw_no_test_flight(data):
    card = radiosurvey.estimator("hybrid").card
    assert Hybrid.shipped.stat().st_size < 2e6
    assert card.command.startswith("radiosurvey train hybrid") and "Shrestha" in card.credit
    for scenario in (SHADOWING, LINE_OF_SIGHT, CELLULAR):
        flights = load_flights(
            data / "published", scenario.kind, scenario.test + scenario.train[:1]
        )
        assert [card.has_seen(f) for f in flights] == [False] * len(scenario.test) + [True]


def test_it_corrects_auto_and_keeps_honest_intervals_in_unseen_worlds():
    rng, errors, inside = np.random.default_rng(0), {"auto": [], "hybrid": []}, []
    for seed in range(6):
        flight, field = simulated(seed)
        for corner in rng.uniform(0, 33, (12, 2)):
            xy = rng.permutation(flight.xy[(np.abs(flight.xy - corner - 10) < 10).all(axis=1)])
            truth_db = field(xy[:140])
            for name, found in errors.items():
                model = radiosurvey.estimator(name, target="reading").fit(xy[:40], truth_db[:40])
                mean_db, std_db = model.predict(xy[40:140], return_std=True)
                found.append(mean_db - truth_db[40:])
            inside.append(np.abs(found[-1]) < 1.645 * std_db)
    assert np.mean(np.square(errors["hybrid"])) < np.mean(np.square(errors["auto"]))
    assert 0.85 < np.mean(inside) < 0.95


def test_it_leaves_auto_alone_far_from_the_readings_and_not_among_them():
    xy = np.random.default_rng(0).uniform(0, 20, (40, 2))
    auto, hybrid = (
        radiosurvey.estimator(name)
        .fit(xy, 5 * np.sin(xy[:, 0] / 3))
        .predict([[2000, 0], [0, -2000], [-3, 10]], return_std=True)
        for name in ("auto", "hybrid")
    )
    change = np.abs(np.subtract(hybrid, auto)).sum(axis=0) / auto[1]
    assert change[:2].max() < 0.001 and change[2] > 0.05


@pytest.mark.parametrize(("count", "noise_db", "under_floor"), [(2000, 3, 0), (300, 1, 0.7)])
def test_it_does_not_spoil_a_field_that_auto_knows_well(count, noise_db, under_floor):
    def free_space_db(xy):
        return -30 - 10 * np.log10((xy[:, 0] - 30) ** 2 + (xy[:, 1] + 20) ** 2 + 100)

    rng, errors = np.random.default_rng(0), {"auto": [], "hybrid": []}
    for _ in range(3):
        xy, points = rng.uniform(0, 100, (count, 2)), rng.uniform(0, 100, (200, 2))
        value_db = rng.normal(free_space_db(xy), noise_db)
        floor_db = np.quantile(value_db, under_floor)
        for name, found in errors.items():
            model = radiosurvey.estimator(name)
            model.fit(xy, np.maximum(value_db, floor_db), below=value_db < floor_db)
            found.append(model.predict(points) - free_space_db(points))
    assert np.mean(np.square(errors["hybrid"])) < 1.1 * np.mean(np.square(errors["auto"]))


def test_it_adds_no_lobes_between_the_heights_flown(released):
    flight = radiosurvey.load(released / "three-heights.h5")
    xyz, value_db = flight.xyz, flight.value_db
    heights_m = np.linspace(xyz[:, 2].min(), xyz[:, 2].max(), 60)
    points = [[*xy, z_m] for xy in xyz[:: len(xyz) // 8, :2] + 0.7 for z_m in heights_m]
    auto_db, hybrid_db = (
        radiosurvey.estimator(name).fit(xyz, value_db).predict(points).reshape(-1, 60)
        for name in ("auto", "hybrid")
    )
    assert np.abs(np.diff(hybrid_db - auto_db)).max() < 0.7


def test_training_learns_what_auto_misses(tmp_path, monkeypatch):
    """Peaks, the opposite of the dropouts that `auto` knows."""

    def flight(seed):
        rng, xy = np.random.default_rng(seed), grid_points(np.zeros(2), 12, 1.2)
        value_db = 3 * np.sin(xy[:, 0] / 4 + seed) + 15 * (rng.random(len(xy)) < 0.12)
        return make_set(xy, value_db, grid_spacing_m=1.2)

    monkeypatch.setattr(hybrid_examples, "_TASKS", 80)
    path = tmp_path / "m.safetensors"
    card = radiosurvey.train("hybrid", list(map(flight, range(12))), path, steps=150, batch=8)
    assert card.best.validation_db < 0.99 * card.curve[0].validation_db
    assert radiosurvey.estimator("hybrid", model=path).card == card


def test_a_model_of_version_1_gives_the_estimates_of_its_release():
    xy = np.random.default_rng(0).uniform(0, 20, (40, 2))
    value_db, points = 5 * np.sin(xy[:, 0] / 3), [[10, 10], [15, 4]]
    model = Hybrid(model=Path(__file__).with_name("hybrid-version-1.safetensors"))
    found = model.fit(xy, value_db).predict(points, return_std=True)
    assert np.ravel(found) == pytest.approx([-0.871, -4.804, 0.757, 0.376], abs=0.01)

    xyz = np.insert(xy, 2, np.arange(40) % 4 * 5, axis=1)  # It knows no heights.
    auto = radiosurvey.estimator("auto").fit(xyz, value_db)
    assert model.fit(xyz, value_db).predict(xyz) == pytest.approx(auto.predict(xyz))


def test_a_model_of_version_1_learns_heights_when_it_is_fine_tuned(tmp_path, monkeypatch):
    monkeypatch.setattr(hybrid_examples, "_TASKS", 6)
    path, old = tmp_path / "m.safetensors", Path(__file__).with_name("hybrid-version-1.safetensors")
    radiosurvey.train("hybrid", "gudmundson", path, steps=1, start_from=old)
    xyz = np.random.default_rng(0).uniform(0, 20, (80, 3))
    auto_db, hybrid_db = (
        model.fit(xyz[:60], np.sin(xyz[:60, 0])).predict(xyz[60:])
        for model in (radiosurvey.estimator("auto"), Hybrid(model=path))
    )
    assert np.abs(hybrid_db - auto_db).max() > 1e-3


def test_it_corrects_auto_at_a_hidden_height_with_errors_and_limits():
    errors, inside = {"auto": [], "hybrid": []}, []
    for seed in range(0, 16, 2):
        (xyz, truth_db), rng = quick_volume(seed), np.random.default_rng(seed)
        hidden = xyz[:, 2] == np.unique(xyz[:, 2])[1]
        seen, hidden = rng.choice(np.flatnonzero(~hidden), 150), np.flatnonzero(hidden)[::6]
        value_db = rng.normal(truth_db[seen], error_db := rng.uniform(0.1, 1.5, len(seen)))
        floor_db = np.quantile(value_db, 0.15)
        given = np.maximum(value_db, floor_db), error_db, value_db < floor_db
        for name, found in errors.items():
            model = radiosurvey.estimator(name).fit(xyz[seen], *given)
            mean_db, std_db = model.predict(xyz[hidden], return_std=True)
            found.extend(mean_db - truth_db[hidden])
        inside.extend(np.abs(mean_db - truth_db[hidden]) < 1.645 * std_db)
    assert np.mean(np.square(errors["hybrid"])) < np.mean(np.square(errors["auto"]))
    assert 0.83 < np.mean(inside) < 0.96


@pytest.mark.parametrize("bearing_deg", [0, 33, 90, 151])
def test_the_passes_are_found_from_a_few_scattered_readings(bearing_deg):
    rng, along = np.random.default_rng(bearing_deg), np.exp(1j * np.radians(bearing_deg))
    for _ in range(5):
        place = along * (
            rng.uniform(0, 20, 60) + 1j * rng.normal(1.2 * rng.integers(16, size=60), 0.05)
        )
        found = pass_direction(KDTree(np.column_stack([place.real, place.imag])))
        assert abs((found / along).imag) < np.radians(1.5)


def test_off_a_single_layer_it_grows_as_unsure_as_auto():
    xyz = np.insert(np.random.default_rng(0).uniform(0, 20, (40, 2)), 2, 10, axis=1)
    growth = []
    for name in ("auto", "hybrid"):
        model = radiosurvey.estimator(name).fit(xyz, 5 * np.sin(xyz[:, 0] / 3))
        on, above = (model.predict([[9, 9, z_m]], return_std=True)[1] for z_m in (10, 40))
        growth.append(above**2 - on**2)
    assert growth[0] > 25 and growth[1] == pytest.approx(growth[0])


def test_it_trains_on_flights_and_computed_maps_together(tmp_path, monkeypatch):
    monkeypatch.setattr(hybrid_examples, "_TASKS", 6)
    xy = grid_points(np.zeros(2), 8, 1.2)
    flights = [make_set(xy, xy[:, n], grid_spacing_m=1.2, source=f"slope {n}") for n in (0, 1)]
    card = radiosurvey.train(
        "hybrid", [*flights, "gudmundson", "gudmundson"], tmp_path / "m.safetensors", steps=2
    )
    assert [data.name for data in card.recipe.trained_on] == ["slope 0", "Gudmundson maps"]
    assert [data.name for data in card.recipe.validated_on] == ["slope 1", "Gudmundson maps"]
