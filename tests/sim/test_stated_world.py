"""A world with stated properties has them, by closed forms and by SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats

import radiosurvey
from radiosurvey.sim.world.settings import Propagation
from radiosurvey.sim.world.stated import StatedWorld

BEACON, WAVELENGTH_M = np.array([0.0, -20.0, 2.0]), 0.32657


def scattered(count, seed=0):
    return np.random.default_rng(seed).uniform([-3e3, 0, 5], [3e3, 6e3, 500], (count, 3))


def test_without_settings_it_is_free_space():
    readings = radiosurvey.simulate([[0, 1000, 0]], [0, 0, 0], frequency_hz=1e9)
    assert readings.value_db == pytest.approx([-92.45], abs=0.005)


def test_each_decade_costs_ten_times_the_exponent():
    readings = radiosurvey.simulate([[1, 0, 0], [0, 6, 8], [0, 100, 0]], [0, 0, 0], exponent=3.3)
    assert readings.value_db == pytest.approx(-31.705 - np.array([0, 33, 66]), abs=0.005)
    assert readings.rows["distance_m"] == pytest.approx([1, 10, 100])


@pytest.mark.parametrize("direction", [(1, 0, 0), (0.6, 0.8, 0), (0, 0, 1)])
def test_shadowing_is_gaussian_with_an_exponential_covariance(direction):
    def shadowing_db(points):
        readings = radiosurvey.simulate(points, BEACON, shadowing_db=6, decorrelation_m=20)
        return readings.rows["true_shadowing_db"]

    here_db = shadowing_db(points := scattered(4000))
    assert stats.kstest(here_db, stats.norm(0, 6).cdf).pvalue > 0.01
    for lag_m in (1, 5, 20, 60):
        halved = np.mean((shadowing_db(points + lag_m * np.array(direction)) - here_db) ** 2) / 2
        assert halved == pytest.approx(36 * (1 - np.exp(-lag_m / 20)), rel=0.15)


@pytest.mark.parametrize("k_db", [-40, 3, 12])
def test_power_over_the_band_is_rician_whatever_the_echoes(k_db):
    stated = Propagation.of(exponent=0, k_factor_db=k_db, echoes=[(50e-9, -1), (2e-6, -6)])
    gains, delays_s = StatedWorld(stated, BEACON, 918e6, 3e6, 1).paths(scattered(3000))
    turns = np.exp(-2j * np.pi * delays_s[..., None] * np.linspace(-1.4875e6, 1.4875e6, 120))
    power = np.mean(np.abs((gains[..., None] * turns).sum(axis=1)) ** 2, axis=1)
    k = 10 ** (k_db / 10)
    rice = stats.rice(np.sqrt(2 * k), scale=np.sqrt(0.5 / (k + 1)))
    assert stats.kstest(np.sqrt(power) * 4 * np.pi / WAVELENGTH_M, rice.cdf).pvalue > 0.01
    assert 20 * np.log10(np.abs(gains[:, 1:] / gains[:, :1])) == pytest.approx(
        np.tile([-1, -6], (3000, 1))
    )


def test_fading_decorrelates_over_half_a_wavelength():
    def power(points):
        readings = radiosurvey.simulate(points, BEACON, k_factor_db=-40)
        return 10 ** (-readings.rows["true_fading_db"] / 10)

    here = power(points := scattered(4000))
    for waves in (0.1, 0.25, 0.5, 3):
        there = power(points + np.array([waves * WAVELENGTH_M, 0, 0]))
        assert np.corrcoef(here, there)[0, 1] == pytest.approx(np.sinc(2 * waves) ** 2, abs=0.06)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exponent": -1}, "exponent = -1: must be greater"),
        ({"k_factor_db": np.nan}, "k_factor_db = nan"),
        ({"decorrelation_m": 5}, "no effect without --shadowing"),
        ({"frequency_hz": 918}, "must be in Hz"),
        ({"xyz": [[0, 1]]}, r"shape \(N, 3\)"),
    ],
)
def test_settings_that_cannot_hold_are_refused(options, message):
    with pytest.raises(radiosurvey.InputError, match=message):
        radiosurvey.simulate(**{"xyz": [[0, 1, 2]], "transmitter_xyz_m": BEACON} | options)
