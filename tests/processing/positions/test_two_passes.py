"""Lag and drift from made-up passes through the simulator's worlds."""

import numpy as np
import pytest

from radiosurvey.processing.positions.two_passes import Series, fit_passes
from tests.passes import two_passes


@pytest.mark.parametrize("seed", range(100, 104))
def test_lag_and_drift_come_back_within_their_errors(seed):
    lag_s, drift_db = (0.3, -0.3)[seed % 2], (1.5, 0, -0.8)[seed % 3]
    fit = fit_passes([two_passes(seed, lag_s=lag_s, drift_db=drift_db)])
    assert abs(fit.lag_s - lag_s) < min(0.025, 3 * fit.lag_error_s)
    assert abs(fit.drift_db - drift_db) < min(0.3, 3 * fit.drift_error_db)


@pytest.mark.parametrize("slope_db_m", [0, 0.3])
@pytest.mark.parametrize("seed", range(100, 104))
def test_a_flat_or_evenly_sloping_field_shows_no_lag(seed, slope_db_m):
    """On an even slope, a lag cannot be told from a drift."""
    series = two_passes(seed, length_m=20, lag_s=0.3)
    level_db = slope_db_m * series.xyz[:, 1] + np.random.default_rng(seed).normal(
        0, 0.7, len(series.xyz)
    )
    fit = fit_passes([Series(series.xyz, series.velocity, level_db, series.is_late)])
    assert abs(fit.lag_s) < 3 * fit.lag_error_s and fit.lag_error_s > 0.125
    assert abs(fit.drift_db) < 3 * fit.drift_error_db
    assert abs(fit.repeatability_db - 0.7) < 3 * fit.repeatability_error_db < 0.35


@pytest.mark.parametrize("seed", range(3))
def test_a_gross_lag_is_found_too(seed):
    assert fit_passes([two_passes(seed, lag_s=2.0)]).lag_s == pytest.approx(2.0, abs=0.05)


def test_too_few_readings_give_nothing():
    assert fit_passes([two_passes(0, length_m=1)]) is None
