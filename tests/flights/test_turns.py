"""From a calibration by cable and turns on the spot to a pattern, and to absolute path loss."""

import numpy as np
import pytest

import radiosurvey
from benchmarks.pattern_accuracy import record_cable
from radiosurvey.acquisition.link.pattern_files import read_pattern
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import changed, survey_text
from radiosurvey.processing.quality.flight import judge_flight
from radiosurvey.sim.world.settings import Propagation, Scene
from tests.flights.rig import fly, rms
from tests.turns import turning_survey


def test_the_measured_pattern_and_the_path_loss_that_it_gives_match_the_truth(tmp_path):
    link = {"transmit_antenna": "dipole", "transmit_cable_loss_db": 2, "receive_antenna": "dipole"}
    receiver = {"blocks_per_s": 7, "block_samples": 15_360, "antenna_offset_m": (0.2, 0, 0.1)}
    settings = changed(turning_survey(link, height_m=6, check_line=True), receiver=receiver)
    settings = changed(settings, waveform={"sample_rate_hz": 500e3})
    cable, of_cable = record_cable(settings, tmp_path / "cable")
    settings = changed(settings, link={"transmit_power_dbm": of_cable["transmit_power_dbm"]})
    flown = fly(tmp_path, settings, scene=Scene(Propagation(), airframe_db=10), speed=20)
    (flight,) = radiosurvey.process(
        flown.folder, reference=cable, reference_dbm=of_cable["reference_dbm"]
    )
    assert flight.info.calibration_db == pytest.approx(of_cable["calibration_db"], abs=0.02)
    assert not flight.flagged(radiosurvey.Flag.OFF_YAW).any()
    verdict = judge_flight(flight, [])
    assert verdict.word == "good" and abs(flight.info.check_lines[0].drift_db) < 0.3
    assert flight.rows["time_s"][-1] == pytest.approx(make_plans(settings)[0].duration_s, rel=0.25)

    found = radiosurvey.pattern(flight, tmp_path, free_space=True)
    true = read_pattern(flown.bench / "true_antenna.csv")
    true_db = true.gain_db(found.azimuth_deg, found.elevation_deg[:, None])
    assert rms(found.gain_db - true_db) < 0.15 and np.ptp(true_db) > 6

    text = survey_text(settings).replace(
        'receive_antenna = "dipole"', 'receive_antenna = "antenna.csv"'
    )
    (tmp_path / "survey.toml").write_text(text)
    (flight,) = radiosurvey.process(
        flown.folder,
        survey=tmp_path / "survey.toml",
        reference=cable,
        reference_dbm=of_cable["reference_dbm"],
    )
    truth = radiosurvey.read_truth(flown.bench, flown.folder)
    for name, most in ("path_loss_db", 0.2), ("distance_m", 0.1), ("body_elevation_deg", 0.2):
        assert rms((flight.rows[name] - truth[name].to_numpy())[flight.kept]) < most, name
    with pytest.raises(radiosurvey.InputError, match="not from this run"):
        radiosurvey.read_truth(tmp_path / "cable/sim", flown.folder)
