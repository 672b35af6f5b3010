"""Whole flights in which readings and positions lag each other by a known time."""

import json

import numpy as np
import pytest

import radiosurvey
from radiosurvey.sim.bench import TRUTH
from tests.builders import survey
from tests.flights.rig import Flown, arguments, bench, fly, rms
from tests.modem_surveys import cellular_survey

CHECKED = {"check_line": True}


def finding(flown, name):
    return next(item for item in flown.verdict.findings if item.name == name)


@pytest.mark.parametrize(
    ("lag_s", "lines", "seed"), [(0.3, 2, 11), pytest.param(-0.3, 3, 12, marks=pytest.mark.long)]
)
def test_a_wrong_gnss_delay_is_found_and_corrected(tmp_path, lag_s, lines, seed):
    flown = survey(area={"lines": lines, "line_length_m": 40}, flight=CHECKED)
    flown = fly(tmp_path, flown, gnss_lag_s=lag_s, seed=seed)
    assert finding(flown, "lag").value == pytest.approx(lag_s, abs=0.025)
    assert finding(flown, "lag").detail.endswith("; corrected") and flown.verdict.word == "good"
    assert rms(flown.position_error_m[flown.set.kept]) < 0.12  # Uncorrected: 1.1 m.
    assert finding(flown, "drift").value == pytest.approx(0, abs=0.2)


@pytest.mark.long
def test_an_interrupted_sortie_takes_the_lag_of_the_one_that_completes_it(cli, tmp_path):
    flown = survey(area={"lines": 2, "line_length_m": 30}, flight=CHECKED)
    with bench(tmp_path, flown, "low_battery@26", gnss_lag_s=0.2, seed=13):
        for _ in range(2):
            cli(*arguments("fly", tmp_path, "--yes", "--ignore", "disk_speed"))
    cli("process", tmp_path / "flights", "-o", tmp_path, "-j1")
    assert "no check line" in cli("inspect", tmp_path / "flight-001.h5")
    joined = radiosurvey.load(tmp_path / "flight-001+flight-002.h5")
    truth = Flown(tmp_path / "flights/flight-001", tmp_path / "sim").truth
    first = joined.select(joined.rows["sortie"] == 1)
    true_xy = joined.info.frame.to_xy(truth.latitude_deg, truth.longitude_deg)[first.kept]
    assert len(true_xy) > 100 and rms(np.linalg.norm(first.xy - true_xy, axis=1)) < 0.12


def test_a_modems_lag_is_found_and_corrected(tmp_path):
    flown = cellular_survey(3, 100, CHECKED, readings_per_point=0)
    flown = fly(tmp_path, flown, speed=40, modem_lag_s=1.2, seed=14)
    assert finding(flown, "lag").value == pytest.approx(1.2, abs=0.3)
    log = [json.loads(line) for line in (flown.bench / TRUTH).read_text().splitlines()]
    places = [(row["latitude_deg"], row["longitude_deg"]) for row in log]
    true_xy = flown.set.info.frame.to_xy(*np.transpose(places))
    # Uncorrected, the readings would lie 4.5 m from where the modem measured them.
    serving_xy = true_xy[[row["query"] == "servingcell" for row in log]][-len(flown.set.kept) :]
    assert rms(np.linalg.norm(flown.set.xy - serving_xy[flown.set.kept], axis=1)) < 1.2
