"""The autoencoder paper's map generator, bases and other baselines."""

import numpy as np
import pytest

import radiosurvey
from radiosurvey.estimation.estimators.bases import Bases
from radiosurvey.estimation.estimators.raster import Raster, grid_points
from radiosurvey.estimation.study import gudmundson


def test_shadowing_has_gudmundsons_variance_and_correlation():
    fields = gudmundson.shadowing_db(np.random.default_rng(0), 1000).reshape(-1, 32, 32)
    assert fields.var() == pytest.approx(10, rel=0.04)
    for steps in (1, 5):
        along_x, along_y = (
            fields[:, steps:] * fields[:, :-steps],
            fields[..., steps:] * fields[..., :-steps],
        )
        expected = 10 * 0.95 ** (3.125 * steps)
        assert (along_x.mean(), along_y.mean()) == pytest.approx((expected, expected), rel=0.08)


def test_a_maps_peak_is_that_of_a_source_nearby():
    rng = np.random.default_rng(0)
    peaks = [gudmundson.Gudmundson().draw(rng).max() for _ in range(50)]
    # 8.7 dBm, less 35.4 dB and 19 dB for about 4.3 m, and the better of two sources' luck.
    assert np.mean(peaks) == pytest.approx(-43.5, abs=2)


def test_the_bases_have_their_textbook_shapes():
    frequencies = (0, 3e6, 5e6, 7e6, 9e6)
    gaussian, cosine = (
        Bases(shape=shape, frequencies_hz=frequencies, centres_hz=(0,), bandwidth_hz=10e6).matrix()
        for shape in ("gaussian", "raised-cosine")
    )
    assert gaussian[0, 2] / gaussian[0, 0] == pytest.approx(np.exp(-0.5))
    assert cosine == pytest.approx(np.array([[0.4, 0.4, 0.2, 0, 0], [0.2] * 5]))


@pytest.mark.parametrize("seed", range(5))
def test_a_raster_holds_each_grid_points_mean(seed):
    rng = np.random.default_rng(seed)
    xy, value_db = rng.uniform(-9, 4, (60, 2)) + rng.normal(0, 99, 2), rng.normal(size=60)
    raster = Raster.of(xy, value_db, 2.0, least_side=rng.integers(1, 20))
    together = (np.rint(xy / 2)[:, None] == np.rint(xy / 2)).all(axis=-1)
    assert raster.value_db[0][raster.index(xy)] == pytest.approx(
        together @ value_db / together.sum(1)
    )
    assert raster.measured.sum() == round((1 / together.sum(1)).sum())


def test_a_huge_raster_is_refused():
    with pytest.raises(radiosurvey.InputError, match="limit"):
        Raster.of(np.array([[0, 0], [9e4, 9e4]]), np.zeros(2), 1.2)


def test_nuclear_norm_recovers_a_matrix_of_low_rank():
    rng, points = np.random.default_rng(0), grid_points(np.array([-7, 3]), 30, 2.0)
    truth_db = -60 + 3 * (rng.normal(size=(30, 2)) @ rng.normal(size=(2, 30))).ravel()
    seen = rng.random(900) < 0.5
    model = radiosurvey.estimator("nuclear", spacing_m=2, weight_db=0.1)
    error_db = model.fit(points[seen], truth_db[seen]).predict(points) - truth_db
    assert error_db[~seen].std() < 0.05 * truth_db.std()


def test_multikernel_picks_widths_to_suit_the_field():
    xy = np.random.default_rng(0).uniform(0, 20, (300, 2))
    smooth, wavy = (
        radiosurvey.estimator("multikernel", kernel="gaussian").fit(xy, np.sin(xy[:, 0] / period))
        for period in (8, 0.8)
    )
    assert smooth.mix_[5:].sum() > 0.5 and wavy.mix_[:5].sum() > 0.9


def test_spectra_are_mapped_band_by_band_around_gaps():
    xy = np.random.default_rng(0).uniform(0, 20, (200, 2))
    levels_db = xy @ [[1, 0, -1], [0, 1, 0]]
    levels_db[::3, 1] = np.nan
    found = radiosurvey.estimate_spectra(radiosurvey.estimator("kriging"), xy, levels_db, [[5, 12]])
    assert found[0] == pytest.approx([5, 12, -5], abs=0.1)
