import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from radiosurvey.estimation.estimators.kriging import Kriging


def shadowing(count, seed=0, sigma_db=5, half_distance_m=10):
    rng = np.random.default_rng(seed)
    xy = rng.uniform(0, 60, (count, 2))
    factor = np.linalg.cholesky(sigma_db**2 * 2 ** (-cdist(xy, xy) / half_distance_m))
    field = factor @ rng.normal(size=count) - 70
    return xy, field, field + rng.normal(size=count)


@pytest.mark.parametrize(("count", "tolerance"), [(200, 1e-6), (2700, 0.1)])
def test_it_matches_scikit_learns_gaussian_process(count, tolerance):
    xy, _, readings = shadowing(count)
    kernel = 25 * kernels.Matern(10 / np.log(2), nu=0.5)
    theirs = GaussianProcessRegressor(kernel, alpha=1, optimizer=None).fit(
        xy, readings - readings.mean()
    )
    points = np.random.default_rng(1).uniform(0, 60, (50, 2))
    mean_db, std_db = Kriging(5, 10, 1).fit(xy, readings).predict(points, return_std=True)
    their_mean_db, their_std_db = theirs.predict(points, return_std=True)
    assert mean_db == pytest.approx(their_mean_db + readings.mean(), abs=tolerance)
    assert std_db == pytest.approx(their_std_db, abs=tolerance)


def test_fitted_settings_give_honest_intervals():
    xy, field, readings = shadowing(2000)
    model = Kriging().fit(xy[:1000], readings[:1000])
    mean_db, std_db = model.predict(xy[1000:], return_std=True)
    assert model.nugget_db2_ == pytest.approx(1, abs=0.5)
    assert 0.85 < np.mean(np.abs(mean_db - field[1000:]) < 1.645 * std_db) < 0.95
