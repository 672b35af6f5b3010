"""`pattern` against closed forms."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import radiosurvey
from radiosurvey.acquisition.survey_file import read_survey, survey_text
from radiosurvey.processing.positions.check_line import with_check_line
from radiosurvey.processing.quality.coverage import complete_lines
from radiosurvey.processing.quality.readings import of_dropouts
from tests.builders import lawnmower_xy, make_set
from tests.turns import true_gain_dbi, turned, turning_survey

KNOWN = {"transmit_antenna": "isotropic", "transmit_power_dbm": 0}


def errors_db(found):
    return found.gain_db - true_gain_dbi(found.azimuth_deg, found.elevation_deg[:, None])


def mean_db(gain_db):
    return 10 * np.log10(np.mean(10 ** (gain_db / 10), axis=-1))


def test_a_calibration_in_free_space_gives_dbi():
    link = {"transmit_antenna": "3 dBi", "transmit_power_dbm": 1, "transmit_cable_loss_db": 2.5}
    found = radiosurvey.pattern(turned(link | {"receive_cable_loss_db": 1.5}), free_space=True)
    assert found.elevation_deg.tolist() == [-45, -9.5] and found.unit == "dBi"
    assert np.abs(errors_db(found)).max() < 0.03
    assert found.at(90, -30) == pytest.approx(true_gain_dbi(90, -30), abs=0.03)
    assert np.isnan(found.at(90, 20))


def test_without_a_calibration_only_a_constant_is_unknown():
    found = radiosurvey.pattern(turned(KNOWN).with_info(unit="dBFS"), free_space=True)
    assert found.unit == "dB" and "Without a calibration" in found.notes[0]
    assert np.ptp(errors_db(found)) < 0.05


def test_by_default_a_reflection_at_one_height_stays_out_of_the_pattern():
    flight = turned({"receive_antenna": "dipole"}, lambda _, z_m: np.where(z_m > 10, -6, 0))
    found = radiosurvey.pattern(flight)
    assert np.ptp(errors_db(found), axis=1).max() < 0.05
    assert mean_db(found.gain_db) == pytest.approx([-1.89, 1.98], abs=0.02)  # A dipole's.
    assert found.at([0, 200], 88) == pytest.approx([-29.1] * 2, abs=0.2)


def test_an_antenna_that_is_deaf_towards_the_beacon_gives_no_level():
    with pytest.raises(radiosurvey.InputError, match="hears nothing at an elevation of -45"):
        radiosurvey.pattern(turned({"receive_antenna": "monopole"}))
    found = radiosurvey.pattern(turned({"receive_antenna": "monopole", "receive_roll_deg": 180}))
    assert mean_db(found.gain_db) == pytest.approx([1.12, 4.99], abs=0.02)


def test_the_stated_error_allows_for_fading_that_lasts_seconds():
    rng, keep, found = np.random.default_rng(0), np.exp(-1 / 45), []

    def fading_db(time_s, _):
        return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.standard_normal(len(time_s)))

    for _ in range(12):
        found.append(radiosurvey.pattern(turned(KNOWN, fading_db), free_space=True))
    real = np.mean([errors_db(each) ** 2 for each in found])
    stated = np.mean([each.std_error_db**2 for each in found])
    assert np.sqrt(stated / real) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("lost", [slice(810, None), np.r_[600:650, 870:920]], ids=["turn", "gap"])
def test_a_spot_that_lacks_a_turn_or_some_headings_is_flown_again(lost):
    flight = turned().select(np.delete(np.arange(1080), lost))
    assert complete_lines(flight) == {1}
    found = radiosurvey.pattern(flight)
    assert found.elevation_deg.tolist() == [-9.5] and "Lines 2 are left out" in found.notes[0]


def test_a_null_too_deep_to_hear_gets_its_limit():
    flight = turned(KNOWN)
    null = np.abs(flight.rows["body_azimuth_deg"] - 270) < 30
    found = radiosurvey.pattern(flight.with_limits(null, -90), free_space=True)
    assert found.at(270, -9.5) == pytest.approx(-90 + 61.37, abs=0.1)
    assert "Nulls may be deeper" in found.notes[0]


def test_a_survey_takes_the_table(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    turned(KNOWN | {"receive_antenna": "dipole", "receive_roll_deg": 180}).save("set.h5")
    said = cli("pattern", "set.h5", "-o", "out", "--free-space")
    assert 'antenna.csv" and receive_roll_deg = 0' in said
    text = survey_text(turning_survey({"receive_antenna": "monopole"}))
    Path("survey.toml").write_text(text.replace('= "monopole"', '= "out/antenna.csv"'))
    antenna = read_survey(Path("survey.toml")).measure.link.receive_antenna
    around = np.arange(0, 360, 7)
    assert antenna.gain_db(around, -45) == pytest.approx(true_gain_dbi(around, -45), abs=0.05)
    table = pd.read_csv("out/antenna.csv")
    assert antenna.is_absolute and set(table["elevation_deg"][table["measured"] == 1]) == {
        -45,
        -9.5,
    }


def test_what_gives_no_pattern_is_refused():
    xy = lawnmower_xy(3, 6)
    for flight, options, message in [
        (make_set(xy, xy[:, 0]), {}, "did not turn on the spot"),
        (turned(), {"free_space": True}, "needs link.transmit_antenna"),
        (turned().select(np.arange(200)), {}, "no usable turn. Lines 1-2 are left out"),
        (turned(height_m=200), {}, "straight below"),
    ]:
        with pytest.raises(radiosurvey.InputError, match=message):
            radiosurvey.pattern(flight, **options)


def test_a_turn_beyond_the_planned_ones_is_the_check_line():
    assert with_check_line(turned(check_line=True)).info.check_lines is None
    late = turned(None, lambda time_s, _: 1.0 * (time_s > 36), flown=3, height_m=7, check_line=True)
    (check,) = with_check_line(late).info.check_lines
    assert check.drift_db == pytest.approx(1, abs=0.05) and check.lag_s is None


def test_turns_make_no_map():
    with pytest.raises(radiosurvey.InputError, match="`radiosurvey pattern`"):
        radiosurvey.make_maps(turned())


def test_a_null_is_no_dropout_however_the_vehicle_wobbles():
    flight = turned(None, lambda time_s, _: -15 * np.exp(-(((time_s % 18) - 9) ** 2)))
    x_m, y_m = np.random.default_rng(0).normal(0, 0.05, (2, 1080))
    wobbly = radiosurvey.MeasurementSet(flight.rows | {"x_m": x_m, "y_m": y_m}, flight.info)
    (found,) = of_dropouts(wobbly, verified=True)
    assert found.status == "pass" and found.value == 0
