"""`compare`, against changes that the tests put in."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio
from pyproj import Transformer
from scipy.ndimage import gaussian_filter

import radiosurvey
from benchmarks.compare_accuracy import trials
from radiosurvey import Flag, InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.receivers.radio.interface import Tuning
from radiosurvey.estimation.comparison.intervals import mean_of, spread_of
from radiosurvey.estimation.maps.rasters import pixel_centres
from tests.builders import lawnmower_xy, make_set

FRAME, TURNED = LocalFrame(47, 8, 20), LocalFrame(47.00002, 7.99998, 50)
CENTRE = np.array([14.0, 12.0])


def flown(seed, change=lambda xy: 0, frame=FRAME, heights_m=(7.0,), **info):
    """A flight in its own frame, through a field that is fixed in FRAME."""
    own = np.tile(lawnmower_xy(step_m=0.5), (len(heights_m), 1))
    xy = FRAME.to_xy(*frame.to_wgs84(own))
    z_m = np.repeat(heights_m, len(xy) // len(heights_m))
    level_db = -60 - 0.5 * xy[:, 0] + 3 * np.sin(xy[:, 1] / 4) - z_m + change(xy)
    level_db += np.random.default_rng(seed).normal(0, 1, len(xy))
    return make_set(own, level_db, {"z_m": z_m}, frame=frame, grid_spacing_m=1.2, **info)


def shadow(xy):
    return 3 - 6.0 * (np.hypot(*(xy - CENTRE).T) < 4)


def compare(*arguments, **options):
    return radiosurvey.compare(*arguments, estimator="knn", **options)


def test_fading_worlds_are_marked_only_where_they_changed():
    same = trials(range(10), 0, "knn", side_m=24, shift_m=0.6)
    assert np.sum(same["false"] > 0) <= 1 and same["holds"].sum() >= 7
    changed = trials(range(3), -5, "knn", side_m=24, shift_m=0.6)
    assert changed["found"].min() > 0.7 and changed["false"].mean() < 0.02


def test_intervals_allow_for_correlation():
    rng, xy = np.random.default_rng(0), pixel_centres(np.arange(40.0), np.arange(40.0))
    held = []
    for _ in range(150):
        field = gaussian_filter(rng.normal(size=(60, 60)), 2)[10:50, 10:50].ravel()
        field *= 2 * np.sqrt(4 * np.pi)  # Its standard deviation is then 1.
        mean, spread = mean_of(xy, field, np.ones(1600)), spread_of(xy, field)
        held.append([mean.low < 0 < mean.high, spread.low < 1 < spread.high])
    assert (np.abs(np.mean(held, axis=0) - 0.87) < 0.1).all()  # Plain intervals hold 1 in 5.


def test_a_change_is_found_in_its_place_from_another_frame(cli, tmp_path):
    flown(1, source="<b>before").save(tmp_path / "a.h5")
    flown(2, shadow, TURNED).save(tmp_path / "b.h5")
    cli("compare", tmp_path / "a.h5", tmp_path / "b.h5", "-o", tmp_path, "--estimator", "knn")
    numbers = json.loads((tmp_path / "compare.json").read_text())
    assert numbers["offset_db"] == pytest.approx(3, abs=0.2)
    (region,) = numbers["layers"][0]["regions"]
    assert [region["x_m"], region["y_m"]] == pytest.approx(CENTRE, abs=0.6)
    assert region["area_m2"] == pytest.approx(np.pi * 16, rel=0.25)
    assert region["change_db"] == pytest.approx(-6, abs=0.7)
    with rasterio.open(tmp_path / "difference.tif") as file:
        place = Transformer.from_crs(4326, file.crs).transform(*FRAME.to_wgs84(CENTRE))
        bands = dict(zip(file.descriptions, next(file.sample([place])), strict=True))
    assert bands["difference_db"] == pytest.approx(-3, abs=1)
    assert bands["changed"] == bands["changed_with_offset"] == -1
    table = pd.read_csv(tmp_path / "difference.csv")
    assert np.allclose(table.difference_db, table.b_db - table.a_db, atol=0.002)
    assert table.difference_db.std() == pytest.approx(numbers["spread_db"], abs=0.01)
    assert table.changed.abs().mean() == pytest.approx(numbers["changed_share"])
    assert (table.changed_with_offset == 1).mean() > 0.6
    page = (tmp_path / "report.html").read_text()
    assert re.match(r"B is [23]\.\d dB stronger than A overall, and beyond", numbers["finding"][0])
    assert numbers["finding"][0] in page and "<b>before" not in page


def test_a_change_of_much_of_the_area_is_not_taken_for_noise_or_offset():
    result = compare(flown(1), flown(2, lambda xy: 5.0 * (xy[:, 1] > 14.4)))
    assert result.offset.value == pytest.approx(0, abs=0.2)
    assert result.changed_share == pytest.approx(0.4, abs=0.05)


def test_a_gain_is_an_offset_and_is_named():
    a, b = (
        flown(gain, lambda xy, g=gain: g, unit="dBFS", tuning=Tuning(1e6, 9e8, gain, "B", "1"))
        for gain in (40, 30)
    )
    result = compare(a, b)
    assert result.offset.value == pytest.approx(-10, abs=0.2)
    assert result.finding[0].endswith("dB weaker than A overall, with no local change.")
    assert "40 dB in A and 30 dB in B" in result.notes[0]
    assert compare(a, a).finding[0] == "No change was found."


def test_a_signal_that_is_lost_is_a_change():
    b = flown(2)
    lost = b.all_xy[:, 1] > 18
    b.rows["flags"][lost] = Flag.BELOW_LIMIT
    b = replace(b, rows=b.rows | {"limit_db": np.where(lost, -95, np.nan)})
    result = radiosurvey.compare(flown(1), b, estimator="kriging")
    assert result.to_dict()["heard_by_one_share"] == pytest.approx(0.25, abs=0.05)
    assert "of the area has changed" in result.finding[0]
    assert set(result.layers[0].to_dataframe().heard_by_one.dropna()) == {-1}


def test_heights_and_cells_are_matched_and_the_rest_is_named(tmp_path):
    a = [flown(1, heights_m=(5.0, 10.0), cell="x"), flown(2, cell="y"), flown(3, cell="only")]
    b = [flown(4, lambda xy: 4, cell="y"), flown(5, heights_m=(10.0, 20.0), cell="x")]
    result = compare(a, b, tmp_path / "all.svg")
    assert [layer.name for layer in result.layers] == ["x at 10.0 m", "y at 7.0 m"]
    assert [layer.offset.value for layer in result.layers] == pytest.approx([0, 4], abs=0.2)
    assert "4.0 dB stronger (y at 7.0 m)" in result.finding[0]
    assert {"Only A has only.", "Only B was measured at 20.0 m."} <= set(result.notes)
    assert [path.name for path in tmp_path.iterdir()] == ["all.svg"]


@pytest.mark.parametrize(
    ("other", "error"),
    [
        (lambda: flown(2, unit="dBm"), "is in dB and test in dBm"),
        (lambda: flown(2, metric="rsrq"), "plain levels and test RSRQ"),
        (lambda: flown(2, frame=LocalFrame(47.01, 8)), "do not overlap"),
        (lambda: flown(2, frame=LocalFrame(-40, -170)), "do not overlap"),
        (lambda: flown(2).select(np.arange(8)), "hardly overlap"),
        (lambda: flown(2).with_info(frame=None), "not georeferenced"),
        (lambda: flown(2, heights_m=(20.0, 30.0)), "no height is in both"),
    ],
)
def test_what_cannot_be_compared_is_refused(other, error):
    with pytest.raises(InputError, match=error):
        compare(flown(1), other())


def test_flights_of_one_name_are_told_apart_and_bad_data_is_named(tmp_path):
    stuck = flown(2)
    stuck.rows["value_db"][:] = -70
    for day, flight in ("monday", flown(1)), ("friday", stuck):
        (tmp_path / day).mkdir()
        flight.save(tmp_path / day / "flight.h5")
    found = compare(tmp_path / "monday/flight.h5", tmp_path / "friday/flight.h5").to_dict()
    assert [found["a"], found["b"]] == ["monday/flight.h5", "friday/flight.h5"]
    assert [note[:29] for note in found["notes"] if "fails" in note] == [
        "The data of B fails on levels"
    ]


def test_a_finer_search_is_not_advised_where_the_user_set_the_least_change():
    assert "--spacing" not in compare(flown(1), flown(2), min_change=10).finding[-1]
