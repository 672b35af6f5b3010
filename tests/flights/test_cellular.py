"""Surveys with the simulated modem, held against the simulated network."""

import json
import re
import signal

import numpy as np
import pandas as pd
import pytest
import rasterio

import radiosurvey
from radiosurvey.acquisition.capture import folder as capture
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.processing.kinds import judge, origin_of
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.sim.bench import TRUTH
from radiosurvey.sim.truth import true_cell_levels
from tests.flights.rig import Flown, arguments, bench, fly, orders, rms, started, vehicle_log
from tests.modem_surveys import cellular_survey

SPEED = 40


def errors_db(part, seed=0):
    rows = part.select(part.kept).rows
    truth = true_cell_levels(part.info.survey, seed, rows["latitude_deg"], rows["longitude_deg"])
    return part.value_db - truth[part.info.metric][part.info.cell]


def test_the_cellular_demo_matches_the_truth(cli, tmp_path):
    output = cli("demo", "--cellular", "-o", tmp_path)
    flight = radiosurvey.load(tmp_path / "measurements.h5")
    survey, frame = flight.info.survey, flight.info.frame
    points, counts = np.unique(np.rint(flight.xy / 4), axis=0, return_counts=True)
    assert len(points) == 16 and set(counts) == {5} and judge(flight).word == "good"
    assert np.abs(flight.xy - 4 * np.rint(flight.xy / 4)).max() < 0.9
    assert flight.rows["time_s"][-1] == pytest.approx(make_plans(survey)[0].duration_s, rel=0.1)
    assert len(set(flight.rows["cell"][flight.kept])) > 1  # Handovers
    (check,) = flight.info.check_lines
    assert abs(check.repeatability_db - 0.67) < 3 * check.repeatability_error_db < 0.35
    assert abs(check.drift_db) < 3 * check.drift_error_db and check.lag_s is None

    sets = [radiosurvey.load(path) for path in (tmp_path / "measurements-cells").iterdir()]
    names = {(part.info.cell, part.info.metric, part.unit) for part in sets}
    assert {("lte-6300-188", "rsrq", "dB"), ("lte-1300-188", "rssi", "dBm")} <= names
    assert {metric for cell, metric, _ in names if cell[:2] == "nr"} == {"rsrp", "rsrq", "sinr"}
    for part in sets:  # The modem's noise and rounding are 0.67 dB, and 0.83 for LTE's SINR.
        assert rms(errors_db(part)) < 1.2, part.info.title
        if len(part.xy) > 70:
            assert part.rows["std_error_db"][0] == pytest.approx(rms(errors_db(part)), abs=0.25)

    def truth(table):
        return true_cell_levels(survey, 0, *frame.to_wgs84(table[["x_m", "y_m"]].to_numpy()))[
            "rsrp"
        ]

    printed = dict(re.findall(r"of (\S+): ([\d.]+) dB", output))
    for name in ("lte-6300-188", "lte-6300-41", "lte-1300-307", "lte-1300-188"):
        table = pd.read_csv(tmp_path / f"cells/{name}-rsrp/map.csv")
        error_db = rms(table["value_db"] - truth(table)[name])
        assert error_db < 0.9 and error_db == pytest.approx(float(printed[name]), abs=0.01)
    table = pd.read_csv(tmp_path / "map.csv")
    lte = pd.DataFrame(truth(table)).filter(like="lte")
    assert (table["cell"] == lte.idxmax(axis=1)).mean() > 0.8 and table["cell"].nunique() > 1
    assert rms(table["value_db"] - lte.max(axis=1)) < 1
    with rasterio.open(tmp_path / "map.tif") as tif:
        assert tif.descriptions[-1] == "cell" and tif.tags(4)["1"] == table["cell"].mode()[0]

    cli("export", tmp_path / "measurements.h5", "-o", tmp_path / "all.csv", "--all")
    cli("import", tmp_path / "all.csv", "-o", tmp_path / "again.h5")
    np.testing.assert_equal(radiosurvey.load(tmp_path / "again.h5").rows, flight.rows)


def test_no_fault_of_the_modem_gives_a_wrong_reading(tmp_path):
    survey = cellular_survey(lines=5, length_m=80, readings_per_point=0)
    faults = (
        *("modem_search@18+5", "modem_missing@26+10", "modem_chatter@36+8", "modem_slow@46+14"),
        *("modem_partial@66+10", "modem_freeze@80+14", "modem_hang@104+6", "radio_unplug@120+5"),
        "modem_chatter@80+14",  # It must not hide the freeze.
    )
    flown = fly(tmp_path, survey, *faults, "clock_jump@10", speed=SPEED, modem_lag_s=0)
    flight, sets = flown.set, origin_of(flown.set).cell_sets(flown.set)
    for part in sets:
        assert np.abs(errors_db(part)).max() < 4, part.info.title
    assert len(flight.info.cells) <= 6 and (flight.rows["line"][flight.kept] == 5).sum() > 20
    assert flight.flagged(Flag.NO_SERVICE).sum() == pytest.approx(7.5, abs=2)
    assert flight.flagged(Flag.FROZEN).sum() == pytest.approx(19, abs=3)
    assert flight.flagged(Flag.NO_VALUE).sum() > 4
    assert set(flight.rows["lost_to"]) >= {b"timeout", b"radio_absent"}
    assert len(flight.kept) == pytest.approx(1.5 * flight.rows["time_s"][-1], abs=2)
    assert {"reply_loss", "frozen", "service", "coverage"} <= flown.troubles
    for warning in ("no cell", "modem frozen", "readings lost"):
        assert f"Survey: {warning}" in vehicle_log(tmp_path)
    assert '+QENG: \\"servingcell\\",\\"SEARCH' in (flown.folder / capture.JOURNAL).read_text()

    # Each reading lies where the modem measured, which for a neighbour is a moment later.
    log = [json.loads(line) for line in (flown.bench / TRUTH).read_text().splitlines()]
    (part,) = (s for s in sets if (s.info.cell, s.info.metric) == ("lte-6300-41", "rsrp"))
    for query, serving in (("servingcell", True), ("neighbourcell", False)):
        places = [(r["latitude_deg"], r["longitude_deg"]) for r in log if r["query"] == query]
        true_xy = flight.info.frame.to_xy(*np.transpose(places))
        xy = part.all_xy[part.kept & (part.rows["serving"] == serving)]
        apart_m = np.sort(np.linalg.norm(xy[:, None] - true_xy, axis=-1).min(axis=1))
        # The freeze's first repeat is kept, as it is only one poll old.
        assert rms(apart_m[:-1]) < 0.25 and apart_m[-1] < 2.5


def test_an_interrupted_hover_grid_resumes_and_its_sorties_join(cli, tmp_path):
    survey = cellular_survey(2, 8, {"height_m": 4}, readings_per_point=2)
    with bench(tmp_path, survey, "low_battery@33", speed=SPEED):
        assert "Lines 2 remain" in cli(*arguments("fly", tmp_path, "--yes"))
        assert "remain" not in cli(*arguments("fly", tmp_path, "--yes"))
        cli(*arguments("beacon", tmp_path), error="[modem]")
    command = "process", tmp_path / "flights", "-o", tmp_path / "out", "-j1"
    assert re.search(r"(?s)incomplete.*Joined 2 sorties", cli(*command))
    assert "done before" in cli(*command)
    joined = tmp_path / "out/flight-001+flight-002.h5"
    assert len(radiosurvey.load(joined).xy) == 12 and "Verdict: good" in cli("inspect", joined)
    part = radiosurvey.load(tmp_path / "out/flight-001+flight-002-cells/lte-6300-41-rsrq.h5")
    assert set(part.rows["sortie"][part.kept]) == {1, 2} and rms(errors_db(part)) < 1.2


def test_check_needs_a_cell(cli, tmp_path):
    with bench(tmp_path, cellular_survey(2, 8), "modem_search@0", speed=SPEED):
        cli(*arguments("check", tmp_path), error="cell (no LTE or NR cell: SEARCH)")
    assert orders(tmp_path) == []


def test_a_power_cut_costs_the_daemon_the_last_second(tmp_path):
    with (
        bench(tmp_path, cellular_survey(2, 8), "qgc_flight", "power_cut@6+99", speed=4),
        started("record", tmp_path) as child,
    ):
        assert child.wait(120) == -signal.SIGKILL
    flight = Flown(tmp_path / "flights/flight-001", tmp_path / "sim").set
    armed_s = float(
        re.search(r"([\d.]+) s: pilot reads: Survey: recorder", vehicle_log(tmp_path))[1]
    )
    log = map(json.loads, (tmp_path / "sim" / TRUTH).read_text().splitlines())
    answered = sum(row["simulated_s"] > armed_s and row["query"] == "neighbourcell" for row in log)
    assert len(flight.kept) >= max(answered - 3, 2) and np.isfinite(flight.rows["x_m"]).any()
