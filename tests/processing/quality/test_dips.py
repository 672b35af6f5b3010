import numpy as np
import pytest

import radiosurvey
from radiosurvey.processing.quality.dips import judge_dips
from tests.builders import lawnmower_xy

XY = lawnmower_xy()
TREND_DB = -60 + 0.2 * XY[:, 0]


def dropouts_db(rng, share=0.2):
    return (rng.random(len(XY)) < share) * rng.uniform(3, 16, len(XY))


@pytest.mark.parametrize("rice", [0, 1, 3, 10, 20])
@pytest.mark.parametrize("wavelength_m", [0.05, 0.33, 1, 2, 4, 8])
def test_fading_is_no_dropouts_however_finely_it_is_sampled(rice, wavelength_m):
    rng = np.random.default_rng([rice, 1])
    angle, phase = rng.uniform(0, 2 * np.pi, (2, 64))
    waves = np.exp(1j * (2 * np.pi / wavelength_m * XY @ [np.cos(angle), np.sin(angle)] + phase))
    value_db = TREND_DB + 20 * np.log10(np.abs(waves.sum(axis=1) / 8 + np.sqrt(rice)))
    assert not judge_dips(XY, value_db).are_dropouts


@pytest.mark.parametrize("every", [5, 9, 30])
def test_nulls_one_reading_wide_that_recur_on_each_line_are_real(every):
    null = np.rint(XY[:, 1] / 0.27) % every == 2
    value_db = TREND_DB - 15 * null + np.random.default_rng(0).normal(0, 0.5, len(XY))
    assert not judge_dips(XY, value_db).are_dropouts


@pytest.mark.parametrize("share", [0.08, 0.2, 0.3])
def test_dropouts_are_found_in_any_order_and_seldom_line_up(share):
    rng = np.random.default_rng(0)
    value_db = TREND_DB + rng.normal(0, 0.5, len(XY)) - dropouts_db(rng, share)
    for order in (np.arange(len(XY)), rng.permutation(len(XY))):
        dips = judge_dips(XY[order], value_db[order])
        assert dips.are_dropouts and dips.recurring.mean() < 0.05 * share


@pytest.mark.parametrize("height_m", [30, 50, 90, 110])
def test_the_fades_of_the_aerpaw_flights_are_real(data, height_m):
    flight = radiosurvey.import_log(data / f"aerpaw/flight-{height_m}m.csv")
    assert not judge_dips(flight.xy, flight.value_db).are_dropouts
    assert {f.name: f.status for f in radiosurvey.inspect(flight).findings}["dropouts"] == "pass"
