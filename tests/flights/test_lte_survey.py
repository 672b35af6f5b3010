"""A scan, and a whole `lte` survey on the simulated drone, held against the simulator's truth."""

import tomllib

import numpy as np
import pytest

import radiosurvey
from radiosurvey.acquisition.survey_file import changed, example_with, on_foot
from radiosurvey.sim.truth import true_lte_rsrp_dbfs
from radiosurvey.sim.world.site import TOWN
from tests.flights import rig


def test_an_lte_survey_is_flown_processed_and_mapped(tmp_path):
    survey = changed(
        example_with("usrp", "lte"),
        area={"lines": 3, "line_spacing_m": 4, "line_length_m": 16},
        flight={"check_line": False, "height_m": 3, "return_height_m": 3},
        lte={"earfcns": [6300, 38400]},  # FDD and TDD
    )
    flown = rig.fly(tmp_path, survey)
    flight, truth = flown.set, flown.truth
    assert flown.verdict.word != "bad" and not flown.verdict.lines_to_refly
    assert not flown.troubles & {"linearity", "clipping", "cells"}
    true_dbfs = true_lte_rsrp_dbfs(survey, 0, truth.latitude_deg, truth.longitude_deg)
    assert set(flight.info.cells) == set(true_dbfs)
    kinds = {(c.earfcn, c.duplex, c.ports, c.resource_blocks) for c in flight.info.lte_cells[::4]}
    assert kinds == {(6300, "fdd", 1, 6), (38400, "tdd", 1, 6)}

    wanted_dbfs = np.column_stack([true_dbfs[name] for name in flight.info.cells])
    errors_db = (flight.rows["rsrp_db"] - wanted_dbfs)[flight.kept]
    clear = flight.rows["sinr_db"][flight.kept] > -5
    assert clear.sum() > 100 and rig.rms(errors_db[clear]) < 0.4
    assert not (flight.rows["cell_limit_db"] < wanted_dbfs)[flight.kept].any()

    (best,) = radiosurvey.make_maps(flight, estimator="kriging")
    assert rig.rms(best.predict(flight.xy) - wanted_dbfs[flight.kept].max(axis=1)) < 1


def test_a_scan_finds_the_carrier_and_the_error_of_a_cheap_oscillator(cli, tmp_path):
    """At 110 ppm the carrier lies 157 kHz from its channel. Band 51 is only 5 MHz wide."""
    survey = on_foot(changed(example_with("rtlsdr", "lte"), lte={"earfcns": 59115}))
    with rig.bench(tmp_path, survey, receiver_ppm=110):
        said = cli("scan", tmp_path / "survey.toml", "--sim", tmp_path / "sim")
    listed, _, lines = said.partition("survey.toml:")
    keys = tomllib.loads(lines)
    assert keys["lte"] == {"earfcns": [59115]}
    assert keys["receiver"]["clock_error_ppm"] == pytest.approx(110, abs=0.1)
    pcis = {int(row.split()[3]) for row in listed.splitlines() if "TDD" in row}
    start = [np.array([degrees]) for degrees in (TOWN.latitude_deg, TOWN.longitude_deg)]
    on_air = {
        int(n.split("-")[2]): db[0] for n, db in true_lte_rsrp_dbfs(survey, 0, *start).items()
    }
    assert {pci for pci, db in on_air.items() if db > max(on_air.values()) - 10} <= pcis
    assert len(pcis) > 1 and pcis <= on_air.keys()
    assert changed(survey, **keys).measure.findings(changed(survey, **keys).receiver)[0].value < 5e3
