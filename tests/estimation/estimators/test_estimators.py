"""What every estimator must do, and the two simple ones against their definitions."""

import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import radiosurvey

RNG = np.random.default_rng(0)
XY, POINTS = RNG.uniform(0, 30, (700, 2)), RNG.uniform(0, 30, (40, 2))
VALUES = -60 + 5 * np.sin(XY[:, 0] / 5) + 0.3 * XY[:, 1] + RNG.normal(0, 0.5, 700)


@pytest.fixture(params=["auto", "knn", "kriging", "krr", "multikernel"])
def name(request):
    return request.param


@pytest.fixture
def adaptive():
    return "auto"


@pytest.mark.parametrize("count", [30, 700])
def test_neither_the_db_reference_nor_the_origin_matters(name, count):
    model = radiosurvey.estimator(name)
    plain = clone(model).fit(XY[:count], VALUES[:count]).predict(POINTS)
    far = np.array([5e5, 6e6])
    shifted = clone(model).fit(XY[:count] + far, VALUES[:count] + 100).predict(POINTS + far)
    assert shifted == pytest.approx(plain + 100, abs=1e-3)


def test_scikit_learn_can_use_it(name):
    assert cross_val_score(radiosurvey.estimator(name), XY[:300], VALUES[:300], cv=3).min() > 0.85


@pytest.mark.parametrize(
    ("xy", "value_db"),
    [
        (XY[:1], VALUES[:1]),
        (XY[:3], VALUES[:3]),
        (np.ones((600, 2)), VALUES[:600]),
        (np.repeat(XY[:3], 200, axis=0), np.repeat(VALUES[:3], 200)),
        (XY[:600] * [1, 0], VALUES[:600]),
        (XY[:600], np.full(600, -70.0)),
        (XY[:20] * 3000, VALUES[:20]),
    ],
    ids=["one", "three", "one place", "three places", "one line", "constant", "90 km"],
)
def test_awkward_readings_give_sane_values(name, xy, value_db):
    model = radiosurvey.estimator(name).fit(xy, value_db)
    mean_db = model.predict(xy[:3] + 0.5)
    assert np.all((mean_db > value_db.min() - 3) & (mean_db < value_db.max() + 3))
    assert model.predict(np.empty((0, 2))).shape == (0,)
    assert not model.gives_std or np.isfinite(model.predict(POINTS, return_std=True)).all()


@pytest.mark.parametrize("count", [60, 600])
@pytest.mark.parametrize(("wander_m", "within_db"), [(0, 0.2), (1e-6, 0.2), (0.1, 3)])
def test_a_hover_gives_its_level_to_the_surroundings(adaptive, wander_m, within_db, count):
    """The level drifts by 4 dB as the vehicle does, which is no slope to follow for metres."""
    rng, time = np.random.default_rng(0), np.linspace(-0.5, 0.5, count)
    value_db = -60 + 4 * time + rng.normal(0, 0.5, count)
    model = radiosurvey.estimator(adaptive).fit(wander_m * np.outer(time, [1, 0]), value_db)
    mean_db, std_db = model.predict([[2, 0], [-2, 0], [0, 2], [10, 0], [-7, -7]], return_std=True)
    assert mean_db == pytest.approx(-60, abs=within_db)
    assert np.all((std_db > 0.5) & (std_db < 25))


def test_bad_input_is_named(name):
    model = radiosurvey.estimator(name)
    for xy, value_db, message in [
        (XY[:, :1], VALUES, r"\(N, 2\)"),
        (XY, VALUES[:5], "one reading for each"),
        (XY[:0], VALUES[:0], "at least one"),
        (XY[:2], [1, np.nan], "NaN"),
    ]:
        with pytest.raises(radiosurvey.InputError, match=message):
            model.fit(xy, value_db)


def test_one_layer_of_heights_is_taken_and_no_other_height_is_ignored(name):
    def fitted(z_m):
        return radiosurvey.estimator(name).fit(np.insert(XY[:50], 2, z_m, axis=1), VALUES[:50])

    flat = radiosurvey.estimator(name).fit(XY[:50], VALUES[:50])
    layer, unknown = fitted(np.linspace(9.1, 10.9, 50)), fitted(np.nan)
    for model, z_m in ((layer, 10.5), (unknown, np.nan)):
        for points in (POINTS, np.insert(POINTS, 2, z_m, axis=1)):
            assert model.predict(points) == pytest.approx(flat.predict(POINTS))
    other_heights = [] if flat.uses.heights and flat.gives_std else [(layer, 12.5), (layer, 7.5)]
    for model, z_m in (*other_heights, (flat, 10), (unknown, 10)):
        with pytest.raises(radiosurvey.InputError, match=r"radiosurvey\.make_maps"):
            model.predict([[0, 0, np.nan], [0, 0, z_m]])
    deep = [] if flat.uses.heights else [np.linspace(9, 11.1, 50), np.repeat([10, 60], [45, 5])]
    for z_m in (*deep, np.repeat([10, np.nan], 25)):
        with pytest.raises(radiosurvey.InputError, match=r"radiosurvey\.make_maps"):
            fitted(z_m)


@pytest.mark.parametrize("name", ["auto", "kriging", "knn", "krr"])
def test_two_layers_are_not_mixed(name):
    z_m = np.resize([10, 60], 700) + np.random.default_rng(0).normal(0, 0.8, 700)
    model = radiosurvey.estimator(name).fit(np.c_[XY, z_m], VALUES - 30 * (z_m > 30))
    flat_db = radiosurvey.estimator(name).fit(XY, VALUES).predict(POINTS)
    for height_m, loss_db in ((10, 0), (60, 30)):
        error_db = model.predict(np.insert(POINTS, 2, height_m, axis=1)) - (flat_db - loss_db)
        assert np.sqrt(np.mean(error_db**2)) < 1.5
    with pytest.raises(radiosurvey.InputError, match="needs its height"):
        model.predict(POINTS)


def test_with_heights_the_transmitter_is_in_their_datum(adaptive):
    truth_db = -10 * np.log10(np.square(XY - [8, 15]).sum(axis=1) + 6**2)
    model = radiosurvey.estimator(adaptive, transmitter_xyz_m=(8, 15, 104))
    model.fit(np.insert(XY[:8], 2, 110, axis=1), truth_db[:8])
    assert np.std(model.predict(XY) - truth_db) < 0.15 * truth_db.std()
    with pytest.raises(radiosurvey.InputError, match="heights are NaN"):
        model.fit(np.insert(XY[:8], 2, np.nan, axis=1), truth_db[:8])


def test_knn_matches_scikit_learn():
    ours = radiosurvey.estimator("knn", k=5).fit(XY, VALUES).predict(POINTS)
    assert ours == pytest.approx(KNeighborsRegressor(5).fit(XY, VALUES).predict(POINTS))


@pytest.mark.parametrize(("kernel", "power"), [("gaussian", 2), ("laplacian", 1)])
def test_krr_is_ridge_regression_on_its_kernels(kernel, power):
    def features(points):
        return np.exp(-((cdist(points, XY) / 6) ** power))

    theirs = Ridge(700 * 1e-3, fit_intercept=False).fit(features(XY), VALUES - VALUES.mean())
    ours = radiosurvey.estimator("krr", kernel=kernel, width_m=6, ridge=1e-3).fit(XY, VALUES)
    assert ours.predict(POINTS) == pytest.approx(theirs.predict(features(POINTS)) + VALUES.mean())


def test_an_estimator_is_one_of_scikit_learns_regressors_also_after_pickling():
    model = radiosurvey.estimator("knn").fit(XY, VALUES)
    copy = pickle.loads(pickle.dumps(model))
    assert isinstance(copy, BaseEstimator) and is_regressor(copy)
    assert copy.get_params() == model.get_params()
    assert copy.score(XY, VALUES) == r2_score(VALUES, model.predict(XY))
