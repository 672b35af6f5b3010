"""`auto` on readings along tracks: far-apart lines, raised passes, flights and heights."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import radiosurvey
from benchmarks import route_cases, routes
from radiosurvey.estimation.estimators.auto import Auto, covariance, prior
from radiosurvey.estimation.estimators.auto.covariance import Places
from radiosurvey.estimation.estimators.auto.inference import Sites
from radiosurvey.estimation.estimators.auto.tree import Pooled, Tree
from tests.estimation.estimators.test_auto import field, rms
from tests.estimation.estimators.test_sharp import noise_db, survey


def test_between_far_lines_it_is_as_good_as_kriging_and_honest():
    worlds = [route_cases.world(seed, 12) for seed in range(3)]
    found = [routes.of_auto(splits) for splits in worlds]
    for own, (split,) in zip(found, worlds, strict=True):
        assert own["auto"] < 1.1 * rms(routes.kriged(split, True) - split.hidden_db)
    assert 0.83 < np.mean([own["inside"] for own in found]) < 0.95


def test_raised_passes_are_not_drawn_as_field():
    xy, line, _ = survey(20, 40, 1.2, 0.6)
    raised = np.isin(line, [4, 13])
    model = Auto().fit(xy, field(xy) + 5 * raised + noise_db(len(xy), 1))
    assert np.mean(model.predict(xy[raised]) - field(xy[raised])) < 2


def test_one_road_is_not_drawn_out_into_streaks():
    xy = np.column_stack([np.arange(400) * 5.0, np.zeros(400)])
    value_db = -80 + 8 * np.sin(xy[:, 0] / 40) + noise_db(400, 1)
    model = Auto().fit(xy, value_db)
    along, across = model.covariance([[1000, 0]], [[1060, 0], [1000, 60]])[0]
    assert across == pytest.approx(along, rel=0.2)
    mean_db, std_db = model.predict(xy + np.array([0, 500]), return_std=True)
    assert np.ptp(mean_db) < 4 and std_db.min() > 4


@pytest.mark.parametrize("count", [15, 60])
def test_offsets_between_flights_are_found(count):
    xy, line, _ = survey(12, count, 2, 24 / count)
    flight, true_db = np.array(["b", "a", "c"])[line % 3], np.array([4, -1, -3])
    value_db = field(xy) + true_db[line % 3] + noise_db(len(xy), 0.3)
    model = Auto().fit(xy, value_db, flight=flight)
    assert list(model.flights_) == ["a", "b", "c"]
    assert model.offset_errors_db_.max() < 0.5
    assert (np.abs(model.offsets_db_ - [-1, 4, -3]) < 3 * model.offset_errors_db_).all()
    assert rms(model.predict(xy) - field(xy)) < 0.5


def test_flights_at_different_heights_keep_their_levels():
    xy = np.tile(survey(6, 30, 4, 0.8)[0], (2, 1))
    high = np.arange(len(xy)) >= len(xy) // 2
    xyz, true_db = np.c_[xy, 10 + 20 * high], field(xy) - 12 * high
    model = Auto().fit(xyz, true_db + noise_db(len(xy), 0.3), flight=high)
    assert rms(model.predict(xyz) - true_db) < 0.5
    assert model.offset_errors_db_.min() > 1


def test_an_antennas_pattern_is_carried_to_a_height_that_was_not_flown():
    def level_db(xyz):
        away = xyz - [20, -10, 2]
        distance_m = np.linalg.norm(away, axis=1)
        return -20 * np.log10(distance_m) + 6 * np.cos(9 * np.arcsin(away[:, 2] / distance_m))

    xy = survey(6, 40, 8, 1.5)[0]
    xyz = np.vstack([np.insert(xy, 2, z_m, axis=1) for z_m in (8, 16, 32)])
    hidden, value_db = np.insert(xy, 2, 24, axis=1), level_db(xyz) + noise_db(len(xyz), 0.5)
    model = Auto(transmitter_xyz_m=(20, -10, 2)).fit(xyz, value_db)
    between_db = (level_db(xyz[240:480]) + level_db(xyz[480:])) / 2
    assert rms(model.predict(hidden) - level_db(hidden)) < 0.3 * rms(between_db - level_db(hidden))


def test_kriging_finds_how_much_faster_the_level_changes_with_height():
    rng = np.random.default_rng(0)
    xyz = rng.uniform(0, [60, 60, 15], (300, 3))
    matrix = 16 * np.exp2(-cdist(xyz * [1, 1, 4], xyz * [1, 1, 4]) / 20) + 0.1 * np.eye(300)
    value_db = np.linalg.cholesky(matrix) @ rng.normal(size=300)
    assert 2.8 < radiosurvey.estimator("kriging").fit(xyz, value_db).vertical_ratio_ < 5.5


def test_another_height_than_the_one_flown_is_less_certain():
    xy = survey(8, 40, 3, 0.6)[0]
    model = Auto().fit(np.insert(xy, 2, 10, axis=1), field(xy) + noise_db(len(xy), 0.3))
    own_db, other_db = model.predict([[9, 12, 10], [9, 12, 60]], return_std=True)[1]
    assert own_db < 0.5 and other_db > 0.8 * model.prior_std_db_


@pytest.mark.parametrize("axes", ["xy", "xyz"])
def test_pooling_distant_readings_keeps_the_exact_solution(axes):
    rng = np.random.default_rng(0)
    xyz = np.repeat(rng.uniform(-20, 20, (400, len(axes))), 2, axis=0)
    places, row = (
        Places(dict(zip(axes, xyz.T, strict=True))),
        prior.settings_row((3, 1, 2), (20, 2, 9), 0.1, 1, False),
    )
    sites = Sites(field(xyz) + 60 + rng.normal(0, 1, 800), np.ones(800))
    tree = Tree(xyz)
    tiles, pooled = tree.tiles(40), Pooled(tree, row, places, sites)
    assert sorted(np.concatenate(tiles)) == list(range(800)) and max(map(len, tiles)) <= 40
    tile = max(tiles, key=len)

    def solved(known, own):
        matrix = covariance.covariance(row[None], known, known)[0] + np.diag(own.variance)
        cross = covariance.covariance(row[None], places[tile], known)[0]
        return cross @ np.linalg.solve(matrix, own.value_db)

    (nodes,) = pooled.around(xyz[tile].min(axis=0)[None], xyz[tile].max(axis=0)[None], 150)
    assert solved(*pooled.observations(nodes, row)) == pytest.approx(
        solved(places, sites), abs=0.15
    )
