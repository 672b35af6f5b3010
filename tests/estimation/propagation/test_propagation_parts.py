"""The parts of the analysis, against closed forms and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from radiosurvey.estimation.propagation import rice
from radiosurvey.estimation.propagation.censoring import censored_means, redrawn_below
from radiosurvey.estimation.propagation.elevation import median_delay_spread
from radiosurvey.estimation.propagation.intervals import DRAWS, Estimate, averaged, combined
from radiosurvey.estimation.propagation.patches import Patches, patch_numbers
from radiosurvey.estimation.propagation.path_loss import free_space_db, two_ray_db
from tests.builders import lawnmower_xy, turned
from tests.channels import fading_db


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_free_space_and_two_rays_have_their_textbook_values():
    assert free_space_db(1000, 1e9) == pytest.approx(92.45, abs=0.01)
    far_m = np.array([5e4, 1e5])  # Far beyond the break point, the frequency drops out.
    plane_earth_db = 40 * np.log10(far_m) - 20 * np.log10(30 * 20)
    assert two_ray_db(far_m, 20, 30, 1e9) == pytest.approx(plane_earth_db, abs=0.2)


@pytest.mark.parametrize("k_factor", [0, 1, 10, 1000])
def test_fades_are_rician(k_factor):
    shares = np.array([0.01, 0.1, 0.5, 0.95])
    amplitude = stats.rice(np.sqrt(2 * k_factor), scale=np.sqrt(0.5 / (1 + k_factor))).ppf(shares)
    found_db = rice.Fades.rician(k_factor).quantile_db(shares)
    assert found_db == pytest.approx(20 * np.log10(amplitude), abs=0.02)


def test_rayleigh_fading_has_its_closed_forms():
    fades = rice.Fades.rician(0)
    assert (fades.mean_db, fades.deviation_db) == pytest.approx((-2.507, 5.570), abs=0.002)
    assert rice.expected_contrast(0)[0] == pytest.approx(1 / 3, abs=1e-3)  # Its root is uniform.


@given(st.floats(0, 360), st.floats(2, 12), st.floats(5, 100))
def test_patches_correlate_as_the_means_of_their_readings_do(bearing_deg, side_m, distance_m):
    xyz = np.pad(turned(lawnmower_xy(5, 24, 4, 0.4), bearing_deg), [(0, 0), (0, 1)])
    patches = Patches(xyz, patch_numbers(xyz, np.zeros(len(xyz)), side_m))
    mean = np.eye(len(patches.count))[patches.number] / patches.count
    exact = mean.T @ np.exp(-cdist(xyz, xyz) / distance_m) @ mean
    assert patches.correlation(distance_m) == pytest.approx(exact, abs=0.03)


def test_censored_groups_keep_their_means(rng):
    group, true_db = np.repeat(np.arange(200), 40), np.linspace(-3, 10, 200)
    fades_db = fading_db(len(group), 3, rng)
    level_db = true_db[group] + fades_db - fades_db.mean()
    mean_db, _, fades = censored_means(group, np.maximum(level_db, 0), level_db < 0)

    assert np.mean((mean_db - true_db)[:50]) == pytest.approx(0, abs=0.4)  # Most are unheard here.
    assert fades.deviation_db == pytest.approx(fades_db.std(), rel=0.07)


def test_unknown_values_are_drawn_from_the_truncated_normal(rng):
    covariance = np.array([[1, 0.8, 0.5], [0.8, 1, 0.6], [0.5, 0.6, 1]])
    limits, below = np.array([0, -0.5, 1]), np.array([True, True, False])
    chain = [np.array([-1, -1, 1.0])]
    for _ in range(1500):
        chain.append(redrawn_below(chain[-1], limits, below, np.linalg.inv(covariance), rng))
    given_third = covariance[:2, :2] - np.outer(covariance[2, :2], covariance[2, :2])
    free = rng.multivariate_normal(covariance[2, :2], given_third, 100_000)
    kept = free[(free < limits[:2]).all(axis=1)]

    assert np.mean(chain, axis=0) == pytest.approx([*kept.mean(axis=0), 1], abs=0.05)
    assert np.std(chain, axis=0)[:2] == pytest.approx(kept.std(axis=0), rel=0.12)


@pytest.mark.parametrize("correlation", [0, 0.5, 1])
def test_alike_errors_do_not_average_out(correlation, rng):
    parts = 3 + rng.standard_normal((4, DRAWS))
    expected = np.sqrt((1 + 3 * correlation) / 4)
    for draws in (
        averaged(parts, [1] * 4, correlation, rng),
        combined(parts, [1] * 4, correlation),
    ):
        assert (draws.mean(), draws.std()) == pytest.approx((3, expected), abs=0.05)


def test_skewed_draws_combine_about_their_common_median(rng):
    parts = np.exp(rng.standard_normal((4, DRAWS)))
    assert Estimate.of(combined(parts, [1] * 4, 0)).value == pytest.approx(1, abs=0.06)


def test_delay_spreads_below_the_resolution_count_as_limits(rng):
    spread_s = 200e-9 * np.exp(0.3 * rng.standard_normal(2000))
    some, most = (
        median_delay_spread(np.maximum(spread_s, limit_s), spread_s < limit_s, rng)
        for limit_s in (170e-9, 300e-9)
    )
    assert some.holds(200e-9) and some.width < 20e-9
    assert (most.value, most.low, most.high) == (None, None, 300e-9) and "wider" in most.note
