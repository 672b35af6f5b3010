"""From turns on the spot to a pattern, and with that to absolute path loss."""

import numpy as np
import pytest

import radiosurvey
from radiosurvey.acquisition.link.pattern_files import read_pattern
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import changed
from radiosurvey.processing.link.columns import own_levels, with_link
from radiosurvey.sim.world.settings import Propagation, Scene
from tests.flights.rig import fly, rms
from tests.turns import turning_survey


def test_the_measured_pattern_and_the_path_loss_that_it_gives_match_the_truth(tmp_path):
    link = {"transmit_antenna": "dipole", "transmit_cable_loss_db": 2, "receive_antenna": "dipole"}
    receiver = {"blocks_per_s": 7, "block_samples": 15_360, "antenna_offset_m": (0.2, 0, 0.1)}
    settings = turning_survey(link, height_m=4)
    settings = changed(settings, receiver=receiver, waveform={"sample_rate_hz": 500e3})
    flown = fly(tmp_path, settings, scene=Scene(Propagation(), airframe_db=10), speed=20)
    assert (
        not flown.set.flagged(radiosurvey.Flag.OFF_YAW).any() and not flown.verdict.lines_to_refly
    )
    assert flown.set.rows["time_s"][-1] == pytest.approx(
        make_plans(settings)[0].duration_s, rel=0.3
    )

    truth = radiosurvey.read_truth(flown.bench, flown.folder)
    known = settings.measure.link.model_copy(
        update={"transmit_power_dbm": truth.attrs["transmit_power_dbm"]}
    )
    rows = flown.set.rows | {"value_db": flown.set.rows["value_db"] + truth.attrs["calibration_db"]}
    flight = radiosurvey.MeasurementSet(rows, flown.set.info).with_info(unit="dBm", link=known)
    found = radiosurvey.pattern(flight, tmp_path, free_space=True)
    true = read_pattern(flown.bench / "true_antenna.csv")
    true_db = true.gain_db(found.azimuth_deg, found.elevation_deg[:, None])
    assert rms(found.gain_db - true_db) < 0.15 and np.ptp(true_db) > 6

    measured = {"receive_antenna": read_pattern(tmp_path / "antenna.csv")}
    flight = with_link(flight.with_info(link=known.model_copy(update=measured)), own_levels(flight))
    for name, most in ("path_loss_db", 0.2), ("distance_m", 0.1), ("body_elevation_deg", 0.2):
        assert rms((flight.rows[name] - truth[name].to_numpy())[flight.kept]) < most, name

    lines = (flown.bench / "truth.jsonl").read_text().splitlines(keepends=True)
    (flown.bench / "truth.jsonl").write_text("".join(lines[:5]))
    with pytest.raises(radiosurvey.InputError, match="not from this run"):
        radiosurvey.read_truth(flown.bench, flown.folder)
