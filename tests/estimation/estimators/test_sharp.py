"""Edges and narrow nulls stay in the estimate, and its deviation covers what is not known."""

import numpy as np
import pytest

import radiosurvey
from radiosurvey.processing.quality.dips import judge_dips


def survey(lines, count, spacing_m=5.0, step_m=2.0):
    """Positions flown back and forth, with each one's line and its place along that."""
    line, place = np.divmod(np.arange(lines * count), count)
    place = np.where(line % 2, count - 1 - place, place)
    return np.c_[line * spacing_m, place * step_m], line, place


def noise_db(count, scatter_db):
    return np.random.default_rng(1).normal(0, scatter_db, count)


@pytest.mark.parametrize(
    ("name", "lines", "count", "crossed"),
    [("auto", 20, 60, 1), ("auto", 20, 24, 1), ("auto", 3, 40, 3), ("hybrid", 12, 30, 1)],
)
def test_a_null_on_few_lines_is_mapped(name, lines, count, crossed):
    xy, line, place = survey(lines, count)
    null = (place // 2 == count // 4) & (np.abs(line - lines // 2) <= crossed // 2)
    true_db = -62 - 20 * null
    model = radiosurvey.estimator(name).fit(xy, true_db + noise_db(len(xy), 1))
    mean_db, std_db = model.predict(xy, return_std=True)
    assert mean_db[null] == pytest.approx(-82, abs=3)
    assert (np.abs(mean_db - true_db) < 4 * std_db)[null].all()
    assert mean_db[~null].mean() == pytest.approx(-62, abs=0.3)
    assert model.predict(xy) == pytest.approx(mean_db)


@pytest.mark.parametrize(("lines", "count"), [(10, 30), (16, 60)])
def test_the_deviation_covers_an_edge_wherever_it_lies_between_the_readings(lines, count):
    def true_db(xy):
        return -60.0 - 25 * ((xy[:, 0] > 21.5) & (xy[:, 1] > 30.6))

    xy = survey(lines, count)[0]
    model = radiosurvey.estimator("auto").fit(xy, true_db(xy) + noise_db(len(xy), 1))
    assert model.predict(xy) == pytest.approx(true_db(xy), abs=4.5)
    points = np.random.default_rng(0).uniform([15, 25], [40, 55], (2000, 2))
    mean_db, std_db = model.predict(points, return_std=True)
    assert np.mean(np.abs(mean_db - true_db(points)) > 4 * std_db) < 0.002
    assert model.predict([[5, 10]], return_std=True)[1] < 2


@pytest.mark.parametrize("error_db", [None, 0.03])
def test_a_null_does_not_make_noise_look_like_certain_detail(error_db):
    xy, _, place = survey(20, 24, 5, 5)
    true_db = -60 - 20 * (place // 2 == 6)
    model = radiosurvey.estimator("auto").fit(xy, true_db + noise_db(len(xy), 1), error_db)
    mean_db, std_db = model.predict(xy, return_std=True)
    assert np.mean(np.abs(mean_db - true_db) < 1.645 * std_db) > 0.85


def test_a_lone_outlier_widens_the_deviation_and_paints_nothing():
    xy, value_db = survey(20, 60)[0], -60 + noise_db(1200, 1)
    value_db[630] += 15
    model = radiosurvey.estimator("auto").fit(xy, value_db)
    mean_db, std_db = model.predict(xy[[630, 100]], return_std=True)
    assert mean_db == pytest.approx(-60, abs=3)
    assert std_db[0] > 10 and std_db[1] < 1


@pytest.mark.parametrize(("lines", "spacing_m"), [(2, 10), (3, 3), (5, 3), (4, 0)])
def test_single_dips_that_recur_on_the_next_line_or_visit_are_real(lines, spacing_m):
    xy, line, place = survey(lines, 120, spacing_m, 1)
    value_db = noise_db(len(xy), 0.5)
    assert not judge_dips(xy, value_db - 20 * (place % 10 == 5)).are_dropouts
    anywhere = np.random.default_rng(0).random(len(line)) < 0.12
    assert judge_dips(xy, value_db - 20 * anywhere).are_dropouts


def test_a_deep_null_on_three_lines_is_kept_among_dropouts():
    xy, line, place = survey(20, 60, 2, 0.5)
    rng, null = np.random.default_rng(0), (place // 2 == 15) & (np.abs(line - 9) <= 1)
    drops_db = ((rng.random(len(xy)) < 0.18) & ~null) * rng.uniform(4, 16, len(xy))
    model = radiosurvey.estimator("auto").fit(xy, -62 - 20 * null - drops_db + noise_db(1200, 0.3))
    assert model.dropout_share_ > 0.1
    assert model.predict(xy[null]) == pytest.approx(-82, abs=2)


def test_a_deep_fade_leaves_no_speck_in_the_deviation():
    xy = survey(4, 300, spacing_m=40, step_m=0.5)[0]
    value_db = -60 + 10 * np.log10(np.random.default_rng(0).exponential(size=len(xy)))
    value_db[450] = -130
    model = radiosurvey.estimator("auto", dropouts=False).fit(xy, value_db)
    std_db = model.predict(xy[[450, 350]] + [10, 0], return_std=True)[1]
    assert std_db[0] < std_db[1] + 1


def test_the_estimate_has_no_seam_midway_between_two_layers():
    xy = survey(7, 100, spacing_m=3, step_m=0.25)[0]
    xyz = np.vstack([np.c_[xy, np.full(len(xy), z_m)] for z_m in (10, 20)])
    x_m, y_m, z_m = xyz.T
    value_db = 4 * np.sin(x_m / 2 + y_m) + np.sin(2 * y_m + x_m) * (z_m - 15) / 2
    model = radiosurvey.estimator("auto").fit(xyz, value_db + noise_db(len(xyz), 0.2))
    below_db, above_db = (model.predict(np.c_[xy, np.full(len(xy), z)]) for z in (14.99, 15.01))
    assert np.abs(above_db - below_db).max() < 0.1
