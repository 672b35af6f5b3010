"""What the first release stored still opens, and gives its readings."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import radiosurvey
from radiosurvey.acquisition.kinds import read_header
from radiosurvey.acquisition.survey_file import read_survey
from radiosurvey.processing.kinds import judge
from radiosurvey.processing.link.geometry import GEOMETRY
from tests.builders import lawnmower_xy, make_set

READINGS = {"usrp-flight": (51, -60.1454), "modem-flight": (80, -83.7375)}


@pytest.mark.parametrize("name", READINGS)
def test_a_flight_gives_the_readings_of_its_stored_set(cli, released, tmp_path, name):
    cli("process", released / name, "-o", tmp_path, "-j1")
    stored, again = (radiosurvey.load(folder / f"{name}.h5") for folder in (released, tmp_path))
    assert (len(stored.value_db), stored.value_db.mean()) == pytest.approx(READINGS[name], abs=1e-4)
    # Another estimator reads the same samples within their noise, and with no offset.
    assert np.all(
        np.abs(again.value_db - stored.value_db) < 2 * stored.rows["std_error_db"][stored.kept]
    )
    assert again.value_db.mean() == pytest.approx(stored.value_db.mean(), abs=0.005)
    assert not any(flight.info.survey.flight.check_line for flight in (stored, again))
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


SETS = {
    "usrp-flight": "beacon",
    "three-heights": "beacon",
    "modem-flight": "modem",
    "imported": "cellular_log",
    **{
        f"modem-cells/{cell}-rsrp": "modem_cell"
        for cell in (
            "lte-6300-188",
            "lte-1300-307",
            "lte-1300-188",
            "lte-6300-41",
            "lte-3350-9",
            "nr-627264-742",
        )
    },
}


@pytest.mark.parametrize("name", SETS)
def test_a_set_opens_whole_and_survives_saving(released, tmp_path, name):
    flight = radiosurvey.load(released / f"{name}.h5")
    flight.save(str(tmp_path / "again.h5"))
    again = radiosurvey.load(tmp_path / "again.h5")
    assert flight.info.origin == SETS[name] and again.info == flight.info
    with h5py.File(released / f"{name}.h5") as file:
        added = GEOMETRY if "transmitter_xyz_m" in file.attrs else ()
        assert set(flight.rows) == set(again.rows) == {*file, *added}
        for column in file:
            np.testing.assert_array_equal(again.rows[column], file[column][()])
        np.testing.assert_array_equal(
            flight.value_db, file["value_db"][()][file["flags"][()] & 0xFFFF == 0]
        )
        assert flight.unit == file.attrs["unit"]
    assert judge(flight).findings[0].value == len(flight.xy)


@pytest.mark.parametrize("name", ["usrp-flight", "three-heights", "modem-flight"])
def test_the_migrated_route_has_the_lines_that_the_rows_name(released, name):
    flight = radiosurvey.load(released / f"{name}.h5")
    lines = np.array(flight.info.route.lines)[flight.rows["line"][flight.kept] - 1]
    assert np.abs(flight.xyz[:, [0, 2]] - lines[:, [1, 4]]).max() < 1
    assert set(flight.rows["line"][flight.kept]) == {
        line.number for line in flight.info.route.lines
    }


def test_an_exported_table_gives_its_readings(released):
    table, flight = (
        pd.read_csv(released / "exported.csv"),
        radiosurvey.import_log(released / "exported.csv"),
    )
    assert flight.xyz == pytest.approx(table[["x_m", "y_m", "z_m"]].to_numpy())
    assert flight.value_db == pytest.approx(table["value_db"].to_numpy())
    assert flight.info.origin == "beacon" and flight.info.route


def test_a_modems_survey_still_hovers(released):
    (sortie,) = radiosurvey.plan(released / "modem-survey.toml")
    assert sortie.stops == 16 and sortie.route.readings_per_point == 5


def test_a_model_file_still_maps(released):
    pytest.importorskip("torch")
    flight = radiosurvey.load(released / "three-heights.h5")
    model = released / "cnn4.safetensors"
    maps = radiosurvey.make_maps(flight, estimator="cnn4", model=model, spacing=3.125)
    assert len(maps) == 3 and all(np.isfinite(layer.value_db).any() for layer in maps)


def test_a_first_release_set_has_its_dead_stretch_flagged_on_reading(tmp_path):
    value_db = np.where(np.arange(1500) < 1000, 60.0, 30.0)
    make_set(lawnmower_xy()[:1500], value_db, height_datum="as published").save(tmp_path / "s.h5")
    with h5py.File(tmp_path / "s.h5", "r+") as file:
        del file.attrs["origin"]
        file.attrs["format_version"] = 1
    flight = radiosurvey.load(tmp_path / "s.h5")
    assert flight.info.origin == "published" and flight.value_db.tolist() == [60] * 1000
    assert flight.rows["value_db"].tolist() == value_db.tolist()


def test_a_capture_is_read_by_its_own_route_whatever_the_planner_does(released, tmp_path):
    folder = shutil.copytree(released / "modem-flight", tmp_path / "flight")
    header = json.loads(read_header(folder).model_dump_json())
    header["route"]["lines"] = [
        [n + 1, *line[1:]] for n, line in enumerate(header["route"]["lines"][::-1])
    ]
    (folder / "flight.json").write_text(json.dumps(header))
    (flight,), stored = radiosurvey.process(folder), radiosurvey.load(released / "modem-flight.h5")
    assert (flight.rows["line"][flight.kept] == 5 - stored.rows["line"][stored.kept]).all()
