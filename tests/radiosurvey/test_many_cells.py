"""A log of many access points: what each cell gets, and how to get the rest."""

import numpy as np
import pandas as pd
import pytest

import radiosurvey
from radiosurvey.figures import outputs
from tests.builders import lawnmower_xy, make_set

SLOPES = {"02:AB:00:00:00:01": -1.0, "f2:ab:00:00:00:02": 0.5}  # dB for each step east


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wifi")
    rows = [
        f"{47 + north * 1e-4:.5f},{8 + east * 1e-4:.5f},{-60 + slope * (east - 3)},{name}"
        for north in range(4)
        for east in range(8)
        for name, slope in SLOPES.items()
    ]
    (folder / "a.csv").write_text("\n".join(["latitude,longitude,rssi,MAC", *rows]))
    radiosurvey.import_log(folder / "a.csv").save(folder / "a.h5")
    return folder / "a.h5"


def test_many_cells_get_their_numbers_and_on_request_their_pictures(
    cli, log, tmp_path, monkeypatch
):
    monkeypatch.setattr(outputs, "MOST_DRAWN", 1)
    command = "map", log, "-o", tmp_path, "--estimator", "knn", "--panel", "estimate"
    assert "--draw-all" in cli(*command)
    own, page = tmp_path / "cells/f2_ab_00_00_00_02-rssi", (tmp_path / "report.html").read_text()
    assert {path.name for path in own.iterdir()} == {"map.csv", "map.tif"}
    assert f'href="cells/{own.name}/map.csv"' in page and "-rssi/report.html" not in page
    assert all(
        f'"Cell":"{start}{name}"' in page for start, name in zip(("cell-", ""), SLOPES, strict=True)
    )

    numbers = (own / "map.csv").read_bytes()
    assert "--draw-all" not in cli(*command, "--draw-all", "--force")
    assert {"map.png", "map.kmz", "report.html"} < {path.name for path in own.iterdir()}
    assert (own / "map.csv").read_bytes() == numbers


@pytest.mark.parametrize("typed", ["02:AB:00:00:00:01", " cell-02:ab:00:00:00:01"])
def test_one_cell_is_mapped_alone_as_among_all(log, typed):
    (alone,) = radiosurvey.make_maps(log, estimator="kriging", cell=typed)
    (best,) = radiosurvey.make_maps(log, estimator="kriging")
    np.testing.assert_array_equal(alone.value_db, best.cell_maps[0].maps[0].value_db)
    readings = pd.read_csv(log.with_suffix(".csv")).query("MAC == '02:AB:00:00:00:01'")
    np.testing.assert_allclose(alone.predict(alone.measurements.xy), readings.rssi, atol=0.5)


def test_one_cell_lies_in_height_as_the_whole_track_does():
    xy = lawnmower_xy(6, 50, 10, 3)
    heights_m = np.repeat([10.0, 30], len(xy))
    heights_m[0] = 2  # At take-off, which is much of the little that "rare" was heard.
    whole = make_set(
        np.vstack([xy, xy]), -60 - heights_m, {"z_m": heights_m}, cell="all", grid_spacing_m=3
    )
    rare = whole.select(np.array([0, 20, 50, 90])).with_info(cell="rare")
    (alone,) = radiosurvey.make_maps([whole, rare], estimator="knn", cell="rare")
    assert alone.measurements.value_db.tolist() == [-70] * 3


def test_a_cell_that_is_not_there_and_options_without_effect_are_refused(cli, log, tmp_path):
    command = "map", log, "-o", tmp_path
    cli(*command, "--cell", "f2:ab:00:00:00:03", error="such as f2:ab:00:00:00:02")
    cli(*command, "--cell", "", error="no cell ''")
    cli(*command, "--cell", "f2:ab:00:00:00:02", "--draw-all", error="--draw-all has no effect")
    cli("map", log, "-o", tmp_path / "a.png", "--draw-all", error="--draw-all has no effect")
    plain = radiosurvey.load(log)
    del plain.rows["cell"]
    with pytest.raises(radiosurvey.InputError, match="names no cells"):
        radiosurvey.make_maps(plain, cell="a")
