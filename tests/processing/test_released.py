"""What the first release stored still opens, and gives its readings."""

import numpy as np
import pytest

import radiosurvey
from radiosurvey.acquisition.survey_file import read_survey
from radiosurvey.processing.kinds import judge

READINGS = {"usrp-flight": (51, -60.1454), "modem-flight": (80, -83.7375)}


@pytest.mark.parametrize("name", READINGS)
def test_a_flight_gives_the_readings_of_its_stored_set(cli, released, tmp_path, name):
    cli("process", released / name, "-o", tmp_path, "-j1")
    stored, again = (radiosurvey.load(folder / f"{name}.h5") for folder in (released, tmp_path))
    for flight in (stored, again):
        assert (len(flight.value_db), flight.value_db.mean()) == pytest.approx(
            READINGS[name], abs=1e-4
        )
        assert not flight.info.survey.flight.check_line
    assert np.abs(again.xy - stored.xy).max() < 0.02 and judge(again).word == judge(stored).word


def test_a_survey_file_now_ends_with_a_check_line(released):
    assert read_survey(released / "usrp-survey.toml").flight.check_line


def test_a_real_px4_flight_without_a_clock_exchange_gets_its_positions(cli, released, tmp_path):
    cli("process", released / "px4-1.15.4-flight", "-o", tmp_path, "-j1")
    flight = radiosurvey.load(tmp_path / "px4-1.15.4-flight.h5")
    truth = np.genfromtxt(released / "px4-1.15.4-truth.csv", delimiter=",", names=True)
    flight = flight.select(truth["block"].astype(int))
    true_xy = flight.info.frame.to_xy(truth["latitude_deg"], truth["longitude_deg"])
    error_m = np.linalg.norm(flight.all_xy - true_xy, axis=1)
    assert set(flight.rows["line"][flight.kept]) == {1, 2, 3}
    assert np.sqrt(np.mean(error_m**2)) < 0.15
    assert np.sqrt(np.mean(error_m[flight.kept] ** 2)) < 0.15
    assert "from arrival times alone" in cli("inspect", tmp_path / "px4-1.15.4-flight.h5")
