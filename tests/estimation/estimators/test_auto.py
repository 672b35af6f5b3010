import numpy as np
import pytest
from scipy.stats import norm

from benchmarks.flights import simulated
from radiosurvey.estimation.estimators.auto import Auto, covariance, noise, prior
from radiosurvey.estimation.estimators.auto.covariance import Places
from radiosurvey.estimation.estimators.auto.inference import infer
from radiosurvey.estimation.estimators.kriging import Kriging
from radiosurvey.processing.importers.dataset import load_flights
from tests.builders import lawnmower_xy

XY = lawnmower_xy()
POINTS = np.random.default_rng(0).uniform(1, 22, (500, 2))


def field(xy):
    return -60 + 4 * np.sin(xy[:, 0] / 3) * np.cos(xy[:, 1] / 4) + 0.3 * xy[:, 1]


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def inside(model, xy, truth_db):
    mean_db, std_db = model.predict(xy, return_std=True)
    return np.mean(np.abs(mean_db - truth_db) < 1.645 * std_db)


@pytest.mark.parametrize("below", [False, True])
def test_one_reading_updates_a_belief_as_quadrature_does(below):
    settings = prior.settings_row((1, 1, 1), (1, 1, 1), 1, 0.7, dropouts=True)[None]
    readings = noise.Readings(np.array([-4.0]), np.array([0.2]), np.array([below]))
    found = noise.update(noise.Mixture.of(settings), readings, np.array([[1.0]]), np.array([[4.0]]))
    level = np.linspace(-30, 30, 60_001)
    kinds = [(10 / 12, 0, 0), (1 / 12, 4, 2.5), (1 / 12, 12, 3.5)]
    chance = norm.cdf if below else norm.pdf
    weight = norm.pdf(level, 1, 2) * sum(
        share * chance(-4, level - depth, np.sqrt(0.69 + spread**2))
        for share, depth, spread in kinds
    )
    mean = np.average(level, weights=weight)
    expected = np.log(weight.sum() * 0.001), mean, np.average((level - mean) ** 2, weights=weight)
    assert np.ravel([found.log_likelihood, found.mean, found.variance]) == pytest.approx(
        expected, abs=1e-4
    )


def test_the_gradient_is_that_of_the_evidence():
    rng = np.random.default_rng(0)
    settings = prior.settings_row((1, 2, 3), (3, 2, 9), 0.1, 1.5, True) + rng.normal(
        0, 0.2, (1, noise.COLUMNS)
    )
    settings[0, noise.DEPTH.start :] -= 1.2
    settings[0, covariance.SOFTNESS] = -1
    axes = dict(zip(["x", "y", "z", "free_space"], rng.uniform(-9, 9, (4, 20)), strict=True))
    axes |= dict(zip(["elevation", "east", "north"], rng.uniform(0, 1, (3, 20)), strict=True))
    places = Places(axes | {"step": np.arange(20) / 3, "leg": np.arange(20) // 7})
    readings = noise.Readings(rng.normal(0, 2, 20), np.full(20, 0.1), np.arange(20) < 4)
    steps = 1e-2 * np.eye(noise.COLUMNS)
    up, down = (infer(settings + s, places, readings, 60).log_evidence() for s in (steps, -steps))
    found = infer(settings, places, readings, 60).slopes().gradient[0]
    assert found == pytest.approx((up - down) / 2e-2, abs=1e-3)


@pytest.mark.parametrize("step", [1, 7])
def test_dropouts_are_seen_through(step):
    rng = np.random.default_rng(1)
    drops = (rng.uniform(size=len(XY)) < 0.2) * rng.uniform(3, 16, len(XY))
    xy, value_db = XY[::step], (field(XY) + rng.normal(0, 0.5, len(XY)) - drops)[::step]
    model = Auto().fit(xy, value_db)
    error_db = model.predict(POINTS) - field(POINTS)
    assert abs(error_db.mean()) < 0.2
    assert rms(error_db) < 0.3 * rms(Kriging().fit(xy, value_db).predict(POINTS) - field(POINTS))
    assert model.dropout_share_ == pytest.approx(0.2, abs=0.08 if step == 1 else 0.15)
    model.set_params(target="reading")
    assert np.mean(model.predict(POINTS) - field(POINTS)) == pytest.approx(
        -drops[::step].mean(), abs=0.5
    )


def test_plain_noise_is_not_taken_for_dropouts():
    model = Auto().fit(XY, field(XY) + np.random.default_rng(2).normal(0, 3, len(XY)))
    assert abs(np.mean(model.predict(POINTS) - field(POINTS))) < 0.25


@pytest.mark.parametrize("step", [1, 7])
def test_each_readings_own_error_is_used(step):
    error_db = np.where(np.arange(len(XY)) % 5, 5, 0.1)[::step]
    value_db = field(XY[::step]) + np.random.default_rng(3).normal(0, error_db)
    told, untold = (
        Auto().fit(XY[::step], value_db, known).predict(POINTS) for known in (error_db, None)
    )
    assert rms(told - field(POINTS)) < 0.6 * rms(untold - field(POINTS))


@pytest.mark.parametrize("step", [1, 7])
def test_limits_keep_a_shadow_from_being_filled_in(step):
    xy = XY[::step]
    truth_db = -60 - 20 * (np.abs(xy[:, 0] - 11) < 4) + 0.3 * np.sin(xy[:, 1])
    below, centre = truth_db < -70, [[11, 12]]
    assert Auto().fit(xy, np.maximum(truth_db, -70), below=below).predict(centre) < -70
    assert Auto().fit(xy[~below], truth_db[~below]).predict(centre) > -62


@pytest.mark.parametrize("step", [1, 7])
def test_a_narrow_sharp_shadow_is_not_taken_for_dropouts(step):
    xy = XY[::step]
    value_db = -60 - 10 * (np.abs(xy[:, 0] - 11) < 1.5) + 0.3 * np.sin(7 * xy[:, 1])
    assert Auto().fit(xy, value_db).predict([[11, 12]]) == pytest.approx(-70, abs=1.5)


def test_the_transmitters_position_helps_where_readings_are_few():
    def path_loss(xy):
        return -10 * np.log10(np.square(xy - [8, 15]).sum(axis=1) + 9)

    told, untold = (
        Auto(transmitter_xyz_m=place).fit(POINTS[:8], path_loss(POINTS[:8])).predict(POINTS)
        for place in ((8, 15, -3), None)
    )
    assert rms(told - path_loss(POINTS)) < 0.3 * rms(untold - path_loss(POINTS))


def test_a_point_is_estimated_alike_alone_and_among_others():
    model = Auto().fit(XY, field(XY))
    assert model.predict(POINTS[7:8]) == pytest.approx(model.predict(POINTS)[7:8], abs=1e-6)


def test_intervals_are_honest_over_simulated_worlds():
    points, shares = np.random.default_rng(0).uniform(0, 52.8, (1000, 2)), []
    for flight, true_field in map(simulated, range(6)):
        model = Auto(dropouts=False).fit(flight.xy, flight.value_db, std_error_db=0.02)
        shares.append(inside(model, points, true_field(points)))
    assert 0.85 < np.mean(shares) < 0.95


@pytest.mark.parametrize(("number", "most_db"), [(6, 1.95), (17, 2.15)])
def test_hidden_lines_of_the_real_test_flights(data, number, most_db):
    (flight,) = load_flights(data / "published", "usrp", [number])
    xy, value_db = flight.xy, flight.value_db
    hidden = np.round(xy[:, 0] / 1.2) % 3 == 1
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(value_db, 4, "reflect"), 9)
    clean = hidden & (value_db >= np.median(windows, axis=1) - 3)
    model = Auto().fit(xy[~hidden], value_db[~hidden])
    assert rms(model.predict(xy[clean]) - value_db[clean]) <= most_db
    assert 0.85 < inside(model.set_params(target="reading"), xy[hidden], value_db[hidden]) < 0.95
