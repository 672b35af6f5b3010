"""The public functions give what the commands give."""

import inspect
import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from pyogrio.raw import read
from pyproj import Geod, Transformer
from scipy.io import loadmat

import radiosurvey
from radiosurvey import InputError
from radiosurvey.acquisition.survey_file import changed, read_survey, survey_text
from radiosurvey.cli import main
from tests.builders import lawnmower_xy, make_set

COMMANDS = {"import": "import_log", "map": "make_maps"}
OFFLINE = "init plan firmware demo process import export inspect map spectrum compare dataset"
OFFLINE += " response"


@pytest.mark.parametrize("name", OFFLINE.split())
def test_each_option_is_a_keyword_with_the_same_default(name):
    keywords = inspect.signature(getattr(radiosurvey, COMMANDS.get(name, name))).parameters
    command = main.commands[name]
    context = command.make_context(name, [], resilient_parsing=True)
    options = {p.name for p in command.params if p.param_type_name == "option"}
    for option in options - {"output", "jobs", "as_json"}:
        assert keywords[option].default == context.params[option], option


@pytest.fixture
def sorties(released, tmp_path):
    """A modem's flight of four lines, as if each half had been flown on its own battery."""
    stored = radiosurvey.load(released / "modem-flight.h5")
    cut = np.flatnonzero(stored.rows["line"] == 3)[0]
    for name, is_late in (("a", False), ("b", True)):
        journal = (
            shutil.copytree(released / "modem-flight", tmp_path / "in" / name) / "blocks.jsonl"
        )
        lines = journal.read_text().splitlines(keepends=True)
        slots = {line: json.loads(line).get("slot", cut * is_late) for line in lines}
        journal.write_text("".join(line for line in lines if (slots[line] >= cut) == is_late))
    return tmp_path / "in", stored


def test_sorties_that_complete_each_other_are_joined_unless_told_not_to(cli, sorties, tmp_path):
    folder, stored = sorties
    assert "Joined 2 sorties" in cli("process", folder, "-o", tmp_path / "out", "-j1")
    (whole,) = radiosurvey.process(str(folder))
    for flight in (whole, radiosurvey.load(tmp_path / "out/a+b.h5")):
        assert flight.value_db.tolist() == stored.value_db.tolist()
        assert radiosurvey.inspect(flight).lines_to_refly == []
    assert [path.name for path in (tmp_path / "out").glob("*-cells")] == ["a+b-cells"]

    cli("process", folder, "-o", tmp_path / "apart", "-j1", "--no-join")
    assert sorted(path.name for path in (tmp_path / "apart").glob("*.h5")) == ["a.h5", "b.h5"]
    halves = radiosurvey.process(folder, join=False)
    assert [radiosurvey.inspect(half).lines_to_refly for half in halves] == [[3, 4], [1, 2]]


def test_processing_again_leaves_no_superseded_set_and_keeps_all_others(cli, sorties, tmp_path):
    def run(*arguments):
        text = cli("process", *arguments, "-o", tmp_path / "out", "-j1")
        return text, {path.name for path in (tmp_path / "out").iterdir()}

    folder, apart = sorties[0], {"a.h5", "b.h5", "a-cells", "b-cells"}
    run(folder / "a")
    text, names = run(folder)
    assert "a-cells is superseded" in text and names == apart - {"b-cells"} | {
        "a+b.h5",
        "a+b-cells",
    }
    shutil.copy(tmp_path / "out/a+b.h5", tmp_path / "out/a+b-kept.h5")
    assert run(folder / "b", "--force")[1] == apart | {"a+b-kept.h5"}
    assert run(folder, "--force")[1] == {"a.h5", "b.h5", "a+b.h5", "a+b-cells", "a+b-kept.h5"}


def test_repeated_flights_are_joined_only_on_request(cli, released, tmp_path):
    for name in "ab":
        shutil.copytree(released / "modem-flight", tmp_path / "in" / name)
    assert [len(flight.xy) for flight in radiosurvey.process(tmp_path / "in")] == [80, 80]
    cli("process", tmp_path / "in", "-o", tmp_path, "-j1", "--join")
    whole = radiosurvey.load(tmp_path / "a+b.h5")
    assert set(whole.rows["sortie"]) == {1, 2} and len(whole.xy) == 80  # No point counts twice.
    with pytest.raises(InputError, match="cannot be joined"):
        radiosurvey.process([tmp_path / "in/a", released / "usrp-flight"], join=True)


def test_by_cell_maps_each_serving_cell_of_a_log(cli, tmp_path):
    x_m, y_m = lawnmower_xy(12, 60, 5, 5).T
    east = x_m > 28
    log = pd.DataFrame({"x": x_m, "y": y_m, "rsrp": np.where(east, -70, -100), "pci": 1 + east})
    log.to_csv(tmp_path / "log.csv", index=False)
    drive = radiosurvey.import_log(str(tmp_path / "log.csv"), tmp_path / "log.h5")
    (mixed,) = radiosurvey.make_maps(drive, estimator="knn")
    assert not isinstance(mixed, radiosurvey.BestServer)
    cli("map", tmp_path / "log.h5", "-o", tmp_path / "map", "--estimator", "knn", "--by-cell")
    for cell, level_db in (("cell-1", -100), ("cell-2", -70)):
        table = pd.read_csv(tmp_path / f"map/cells/{cell}-rsrp/map.csv")
        assert set(table["value_db"]) == {level_db}
    with pytest.raises(InputError, match="names no cells"):
        radiosurvey.make_maps(make_set(np.c_[x_m, y_m], x_m), by_cell=True)


def test_the_beacons_position_reaches_the_estimator(released, tmp_path):
    area = read_survey(released / "usrp-survey.toml").area
    longitude, latitude, _ = Geod(ellps="WGS84").fwd(
        area.longitude_deg, area.latitude_deg, area.bearing_deg + 90, 30
    )
    survey = changed(
        read_survey(released / "usrp-survey.toml"), beacon={"position": (latitude, longitude, 2)}
    )
    (tmp_path / "survey.toml").write_text(survey_text(survey))
    (flight,) = radiosurvey.process(released / "usrp-flight", survey=tmp_path / "survey.toml")
    assert flight.info.transmitter_xyz_m == pytest.approx((30, 0, 2), abs=1e-3)
    for combine in (None, "db-mean"):
        (radio_map,) = radiosurvey.make_maps(flight, combine=combine)
        below_m = survey.flight.height_m[0] - 2
        assert radio_map.model.transmitter_xyz_m == pytest.approx((30, 0, -below_m), abs=0.2)


def test_python_gives_the_commands_maps_and_never_mixes_heights(cli, released, tmp_path):
    cli("map", released / "three-heights.h5", "-o", tmp_path, "--estimator", "knn")
    flight = radiosurvey.load(str(released / "three-heights.h5"))
    maps = radiosurvey.make_maps(flight, estimator="KNN")
    names = ["map", *(f"map-{layer.height_m:.0f}m" for layer in maps[1:])]
    assert len(maps) == 3
    for layer, name in zip(maps, names, strict=True):
        table = pd.read_csv(tmp_path / f"{name}.csv")
        assert layer.to_dataframe()["value_db"].to_numpy() == pytest.approx(
            table["value_db"], abs=1e-3
        )
    with pytest.raises(InputError, match="make_maps"):
        radiosurvey.estimator("nuclear").fit(flight.xyz, flight.value_db)


@pytest.mark.parametrize("name", ["usrp-flight", "modem-flight", "imported"])
def test_each_export_holds_the_readings_with_units_and_places(cli, released, tmp_path, name):
    flight = radiosurvey.load(released / f"{name}.h5")
    places = np.c_[flight.rows["longitude_deg"], flight.rows["latitude_deg"]][flight.kept]
    for suffix in ("nc", "mat", "gpkg"):
        cli("export", released / f"{name}.h5", "-o", tmp_path / f"s.{suffix}")
    with xr.open_dataset(tmp_path / "s.nc") as data:
        assert data["value_db"].values.tolist() == flight.value_db.tolist()
        assert (data["value_db"].units, data["x_m"].units) == (flight.unit, "m")
        to_wgs84 = Transformer.from_crs(data["spatial_ref"].crs_wkt, 4326, always_xy=True)
        found = np.transpose(to_wgs84.transform(data["x_m"].values, data["y_m"].values))
        assert found == pytest.approx(places, abs=1e-7)
    matlab = loadmat(tmp_path / "s.mat", simplify_cells=True)
    assert matlab["value_db"].tolist() == flight.value_db.tolist()
    assert matlab["units"]["value_db"] == matlab["about"]["unit"] == flight.unit
    about, _, points, _ = read(tmp_path / "s.gpkg")
    assert about["crs"] == "EPSG:4326"
    assert shapely.get_coordinates(shapely.from_wkb(points)) == pytest.approx(places, abs=1e-8)
    with closing(sqlite3.connect(tmp_path / "s.gpkg")) as database:
        values = [row[0] for row in database.execute("select value_db from readings")]
    assert values == flight.to_dataframe()["value_db"].tolist() == flight.value_db.tolist()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.gpkg", "s.mat", "s.nc"]


@pytest.mark.parametrize("suffix", [".csv", ".nc", ".MAT", ".gpkg"])
@pytest.mark.parametrize("every_row", [False, True])
def test_rows_without_a_place_or_a_frame_can_be_exported(tmp_path, suffix, every_row):
    xy, flags = np.full((3, 2), np.nan), np.full(3, radiosurvey.Flag.NO_POSE, np.uint32)
    flight = make_set(xy, np.ones(3), {"flags": flags, "cell": np.array(["é".encode()] * 3)})
    assert radiosurvey.export(flight, tmp_path / f"s{suffix}", all=every_row) == 3 * every_row


def test_an_unknown_format_is_refused(cli, released, tmp_path):
    cli("export", released / "imported.h5", "-o", tmp_path / "s.xlsx", error=".csv, .nc, .mat")


@pytest.mark.parametrize(
    "options", [{"spacing": 0}, {"threshold": np.nan}, {"combine": "mean"}, {"metric": "rsrq"}]
)
def test_a_wrong_keyword_is_named(released, options):
    with pytest.raises(InputError, match=next(iter(options))):
        radiosurvey.make_maps(released / "imported.h5", **options)
