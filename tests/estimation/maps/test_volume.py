"""Maps of several heights, of any height, of several flights, and how far they reach."""

import json
import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import radiosurvey
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.estimation.maps import hidden_passes, making
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.trust import map_findings
from radiosurvey.estimation.maps.volume import stacked
from radiosurvey.processing.sets.flags import Flag
from tests.builders import lawnmower_xy, make_set

XY = lawnmower_xy(6, 50, 10, 3)  # 102 readings


def truth_db(xyz):
    return -50 - 0.2 * xyz[..., 0] + 2 * np.sin(xyz[..., 1] / 10) - 0.3 * xyz[..., 2]


def flown(xyz, rows=None, noise_db=0.3, **info):
    value_db = truth_db(xyz) + np.random.default_rng(1).normal(0, noise_db, len(xyz))
    return make_set(xyz[:, :2], value_db, {"z_m": xyz[:, 2]} | (rows or {}), **info)


def layers(*heights_m, noise_m=0.0):
    z_m = np.random.default_rng(0).normal(np.repeat(heights_m, len(XY)), noise_m)
    return np.column_stack([np.tile(XY, (len(heights_m), 1)), z_m])


def error_db(radio_map):
    xyz = np.column_stack([radio_map.points, radio_map.heights_at(radio_map.points)])
    return np.sqrt(np.nanmean((radio_map.value_db.ravel() - truth_db(xyz)) ** 2))


def said(maps, name):
    return next(found for found in map_findings(maps, None) if found.name == name)


def kriged(measurements, **options):
    return radiosurvey.make_maps(measurements, estimator="kriging", **options)


def test_noisy_layers_give_a_right_map_each_without_the_climbs():
    climb = np.column_stack([np.zeros((120, 2)), np.linspace(0, 60, 120)])
    low, high = np.split(layers(10, 60, noise_m=0.8), 2)
    maps = kriged(survey := flown(np.vstack([climb[:20], low, climb[20:], high, climb[::-1]])))
    assert [each.height_m for each in maps] == pytest.approx([10, 60], abs=0.3)
    assert max(map(error_db, maps)) < 0.7 and maps[1].height_label == f"at {maps[1].height_m:.1f} m"
    left_out = len(survey.xy) - sum(len(each.measurements.xy) for each in maps)
    assert left_out > 180 and f"{left_out} readings (take-off" in said(maps, "heights").detail
    points = np.array([[25, 25, 10], [25, 25, 35], [25, 25, 60.0]])
    assert maps[0].predict(points) == pytest.approx(truth_db(points), abs=2)


def test_a_slope_gets_one_map_at_the_height_of_its_track():
    (radio_map,) = maps = kriged(flown(np.column_stack([XY, 20 + 0.5 * XY[:, 1]])))
    table = radio_map.to_dataframe()
    assert table["z_m"].to_numpy() == pytest.approx(20 + 0.5 * table["y_m"], abs=2.5)
    assert error_db(radio_map) < 1 and "from 20 to 44 m" in said(maps, "heights").detail


def test_a_phones_heights_of_zero_are_no_layer():
    xyz = np.column_stack([XY, np.where(np.arange(len(XY)) % 3, 45.0, 0)])
    rows = {"time_s": np.arange(len(XY)), "value_db": truth_db(layers(45))}
    (radio_map,) = kriged(flown(xyz, rows, frame=LocalFrame(47, 8)))
    assert radio_map.height_m == 45 and len(radio_map.measurements.xy) == len(XY)


def test_a_phones_timeless_and_stray_fixes_leave_a_drive_on_the_ground():
    xy = lawnmower_xy(12, 500, 50, 10)
    z_m, time_s = 600 + 0.1 * xy[:, 0], 1e9 + np.arange(len(xy))
    z_m[::4], time_s[::4] = 0, 0  # From the network, as WiGLE stores them.
    z_m[1:40:4] = -122  # A receiver's first fixes.
    drive = make_set(xy, -xy[:, 1] / 9, {"z_m": z_m, "time_s": time_s}, frame=LocalFrame(47, 8))
    (radio_map,) = radiosurvey.make_maps(drive, estimator="knn")
    assert 600 < radio_map.height_m < 655 and len(radio_map.measurements.xy) == len(xy)


def test_a_climbing_survey_is_mapped_in_three_dimensions_or_refused():
    survey = flown(np.column_stack([np.tile(XY, (3, 1)), np.linspace(10, 70, 3 * len(XY))]))
    maps = kriged(survey)
    assert [each.height_m for each in maps] == [19, 40, 61] and max(map(error_db, maps)) < 1
    with pytest.raises(InputError, match=r"knn .* use --estimator auto"):
        radiosurvey.make_maps(survey, estimator="knn")
    with pytest.raises(InputError, match="not in layers"):
        radiosurvey.compare(survey, survey)


def test_the_command_draws_any_height_and_stores_the_volume(cli, tmp_path):
    flown(layers(10, 30, 50), frame=LocalFrame(47, 8)).save(tmp_path / "s.h5")
    heights = "--at-height", 62.5, "--at-height", 20
    cli("map", tmp_path / "s.h5", "-o", tmp_path, *heights, "--resolution", 5, "--panel", "std")
    with xr.open_dataset(tmp_path / "volume.nc") as volume:
        x, y, z = xr.broadcast(volume.x, volume.y, volume.z)
        error = abs(volume.value_db - x.copy(data=truth_db(np.stack([x, y, z], axis=-1))))
        assert {10, 20, 30, 50, 62.5} < set(volume.z.values) and error.sel(z=20).mean() < 0.7
        assert volume.std_db.sel(z=62.5).mean() > volume.std_db.sel(z=50).mean()
        assert (volume.extrapolated == (volume.z > 51)).all() and np.diff(volume.x)[0] == 5
        table = pd.read_csv(tmp_path / "map-62.5m.csv")
        assert table["value_db"].mean() == pytest.approx(
            volume.value_db.sel(z=62.5).mean().item(), abs=0.01
        )
    inner, outer = json.loads((tmp_path / "map.json").read_text())["maps"]
    assert (inner["extrapolated"], outer["extrapolated"], inner["hidden"]) == (
        False,
        True,
        "heights",
    )
    page = (tmp_path / "report.html").read_text()
    assert "62.5 m is extrapolated: it lies 12.5 m above" in page and "vertical slices" in page
    profiles = pd.read_csv(tmp_path / "profiles.csv").query("z_m <= 50")
    assert profiles["value_db"].to_numpy() == pytest.approx(
        truth_db(profiles.iloc[:, :3].to_numpy()), abs=1.5
    )
    radiosurvey.make_maps(
        flown(layers(10)), tmp_path, estimator="knn", panels="estimate", force=True
    )
    assert {path.stem for path in tmp_path.iterdir()} == {"s", "map", "report"}


def test_a_vertical_profile_gives_the_level_against_height(tmp_path):
    xyz = np.column_stack([np.random.default_rng(0).normal(0, 0.4, (200, 2)), np.arange(200) / 2])
    kriged(flown(xyz, frame=LocalFrame(47, 8)), output=tmp_path)
    profile = pd.read_csv(tmp_path / "profiles.csv")
    assert profile["value_db"].to_numpy() == pytest.approx(-50 - 0.3 * profile["z_m"], abs=1)
    assert np.ptp(profile["z_m"]) > 95 and not (tmp_path / "map.png").exists()
    with pytest.raises(InputError, match="--threshold has no effect"):
        kriged(flown(xyz), output=tmp_path / "one.png", threshold=0)


def test_a_hole_stays_at_its_own_height():
    xyz = layers(10, 50)
    unheard = (xyz[:, 2] == 10) & (xyz[:, 0] > 25)
    rows = {"flags": unheard * np.uint32(Flag.BELOW_LIMIT), "limit_db": np.full(len(xyz), -58.0)}
    low, high = kriged(flown(xyz, rows), at_height=[15, 45])
    assert low.sample(1.0 * low.too_weak, [[10, 25], [45, 25]]).tolist() == [0, 1]
    assert np.isnan(high.predict([[45, 25, 12], [45, 25, 45]])).tolist() == [True, False]
    assert not high.too_weak.any() and said([low, high], "heights").status == "warn"


@pytest.mark.parametrize("names", [[None], ["a", "b"]])
def test_a_height_without_service_gets_no_map_and_leaves_no_hole_above(names, caplog):
    xyz = layers(10, 50)
    flags = (xyz[:, 2] == 10) * np.uint32(Flag.BELOW_LIMIT | Flag.NO_SERVICE)
    rows = {"flags": flags, "limit_db": np.full(len(xyz), -80.0)}
    (high,) = kriged([flown(xyz, rows, cell=name) for name in names], at_height=[12, 50])
    assert high.height_m == 50 and not high.too_weak.any() and "No map at 12 m" in caplog.text


def test_the_readings_of_a_layer_without_a_map_are_counted_as_left_out():
    xyz = layers(10, 50)
    unheard = (xyz[:, 2] == 10) & (np.arange(len(xyz)) > 1)
    rows = {"flags": unheard * np.uint32(Flag.BELOW_LIMIT), "limit_db": np.full(len(xyz), -80.0)}
    maps = kriged(flown(xyz, rows))
    assert "Left out: 2 readings (in a layer that makes no map)" in said(maps, "heights").detail


@pytest.mark.parametrize("xyz", [layers(10, 50), np.linspace([25, 25, 10], [25, 25, 50], 80)])
def test_the_best_server_changes_with_the_height(xyz):
    cells = [
        flown(xyz, {"value_db": -80 + sign * (xyz[:, 2] - 30) / 2 + np.sin(xyz[:, 1])}, cell=name)
        for name, sign in (("low", -1), ("high", 1))
    ]
    maps = kriged(cells, at_height=[18, 42])
    assert [(each.height_m, each.cells) for each in maps] == [(18, ["low"]), (42, ["high"])]
    assert stacked(maps)["cell"].sel(x=25, y=25, method="nearest").values.tolist() == [
        "low",
        "high",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_height": 20, "estimator": "nuclear"}, "nuclear works in one plane"),
        ({"at_height": [20.01, 20.02]}, "0.1 m apart"),
        ({"at_height": np.nan}, "at_height must be between"),
        ({"at_height": 20}, "has no heights"),
        ({"resolution": 100}, "no room for two pixels of 100 m"),
        ({"resolution": 0.01}, "limit is 2,000. Pass a --resolution of 0.0"),
    ],
)
def test_what_cannot_be_drawn_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        radiosurvey.make_maps(make_set(XY, XY[:, 0], {"z_m": np.nan * XY[:, 0]}), **options)


def test_the_pixels_are_the_users_to_set_and_are_explained(caplog):
    caplog.set_level(logging.INFO, "radiosurvey")
    kriged(survey := flown(layers(10)), spacing=6)
    assert "pixels of 2 m, a third of the grid's spacing of 6 m. --resolution" in caplog.text
    (fine,) = kriged(survey, resolution=0.2)
    assert fine.pixel_m == pytest.approx(0.2) and len(fine.x_m) > 250 and error_db(fine) < 0.5


@pytest.mark.parametrize("combine", [None, "db-mean"])
def test_an_offset_between_flights_is_taken_out_and_reported(combine, caplog):
    xyz, sortie = layers(10, 10), np.repeat([1, 2], len(XY))
    rows = {"sortie": sortie, "value_db": flown(xyz).value_db + np.where(sortie == 1, -4, 4)}
    survey = flown(xyz, rows, source="a.csv + b.csv")
    (radio_map,) = radiosurvey.make_maps(survey, combine=combine)
    assert [offset.flight for offset in radio_map.offsets] == ["a.csv", "b.csv"]
    assert [offset.offset_db for offset in radio_map.offsets] == pytest.approx([-4, 4], abs=0.5)
    assert error_db(radio_map) < 0.6 and radio_map.held_out.rmse_db < 1.5
    assert (
        f"b.csv: {radio_map.offsets[1].offset_db:+.1f}" in caplog.text
        and "The flights disagree" in caplog.text
    )


def test_a_map_reaches_as_far_as_the_field_is_correlated():
    """The same two roads, 120 m apart, in a field that varies over 5 m and over 150 m."""
    xy, shares = lawnmower_xy(2, 300, 120, 3), []
    for length_m in (5, 150):
        covariance = 36 * np.exp(-np.linalg.norm(xy[:, None] - xy, axis=-1) / length_m)
        value_db = np.linalg.cholesky(covariance) @ np.random.default_rng(0).normal(size=len(xy))
        (radio_map,) = kriged(make_set(xy, value_db), spacing=6)
        assert np.isfinite(radio_map.predict(xy)).all()
        shares.append(np.isfinite(radio_map.value_db).mean())
    assert shares[0] < 0.2 < 0.5 < shares[1]


def test_intervals_that_do_not_hold_give_a_warning(monkeypatch, caplog):
    kriged(survey := flown(layers(10), noise_db=0))
    assert "too small" not in caplog.text
    real = making.held_out
    monkeypatch.setattr(making, "held_out", lambda *given: replace(real(*given), inside_90=0.7))
    kriged(survey)
    assert "The stated uncertainty is too small: 70 %" in caplog.text


def test_a_large_set_is_tested_on_patches_with_the_same_result(monkeypatch):
    xy = lawnmower_xy(150, 150, 1, 1)
    survey = make_set(xy, np.sin(xy[:, 0]) + np.random.default_rng(0).normal(0, 1, len(xy)))
    whole = hidden_passes.held_out(survey, MapOptions("knn"), 1.0)
    monkeypatch.setattr(hidden_passes, "_MAX_ROWS", 4000)
    part = hidden_passes.held_out(survey, MapOptions("knn"), 1.0)
    assert part.count < whole.count / 5 and part.rmse_db == pytest.approx(whole.rmse_db, rel=0.1)
