"""Chosen legs and vertical profiles, on the simulated vehicle."""

import numpy as np
import pytest

import radiosurvey
from radiosurvey.acquisition.kinds import read_header
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import changed, read_survey, survey_text
from tests.builders import survey
from tests.flights.rig import bench, fly, remaining, rms, started, wait_until
from tests.paths import followed

pytestmark = pytest.mark.long
LIGHT = {
    "receiver": {"blocks_per_s": 7, "block_samples": 15_360},
    "waveform": {"sample_rate_hz": 500e3},
}


def test_a_profile_is_flown_in_its_planned_time_and_its_readings_have_their_heights(tmp_path):
    keys = {"profile_spots": (47.4, 8.5), "height_m": [4, 24], "check_line": True}
    flown = fly(tmp_path, settings := survey(flight=keys, **LIGHT))
    flight, truth = flown.set, radiosurvey.read_truth(flown.bench, flown.folder)
    assert flown.troubles == set() and flight.kept.sum() > 0.85 * 4 * 20 / 1.5 * 7
    assert rms((flight.rows["z_m"] - truth["z_m"].to_numpy())[flight.kept]) < 0.1
    # The simulator takes off and lands sooner than PX4, on any route.
    assert 0 < make_plans(settings)[0].duration_s - flight.rows["time_s"][-1] < 22
    assert np.ptp(flight.rows["time_s"][flight.kept]) == pytest.approx(4 * 20 / 1.5 + 5, abs=4)


def test_an_uploaded_sortie_is_recorded_on_its_legs(cli, tmp_path):
    first = survey(area={"lines": 3, "line_spacing_m": 15, "line_length_m": 30}, **LIGHT)
    (path := tmp_path / "survey.toml").write_text(survey_text(first))
    (plan,) = radiosurvey.plan(path, tmp_path / "next", after=followed(first), minutes=1.8)
    path.write_text(survey_text(changed(first, flight={"legs_file": "next/legs.json"})))
    with (
        bench(tmp_path, settings := read_survey(path), "qgc_flight"),
        started("record", tmp_path) as recorder,
    ):
        wait_until(lambda: "Closed it" in recorder.stdout.readline())
    assert read_header(tmp_path / "flights/flight-001").route == plan.route
    assert remaining(tmp_path / "flights", settings) == set()
    (flight,) = radiosurvey.process(tmp_path / "flights")
    assert (
        np.abs(
            flight.rows["yaw_deg"][flight.kept] - 360 * (flight.rows["yaw_deg"][flight.kept] > 180)
        ).max()
        < 5
    )
    assert 0.75 < flight.rows["time_s"][-1] / plan.duration_s < 1.02
