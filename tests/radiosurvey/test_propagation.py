"""`propagation`, on channels that share no code with it or with the simulator."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import radiosurvey
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.estimation.propagation import local_means
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from tests.builders import lawnmower_xy
from tests.channels import channel_set, shadowing_db

XY = lawnmower_xy(13, 240, 20, 1.0)
FREQUENCY_HZ = 299_792_458 * 100 / (4 * np.pi)  # Free space loses 40 dB in the first metre.
ABSOLUTE = {"metric": "path gain"}


@pytest.fixture(autouse=True)
def fewer_patches(monkeypatch):
    """The time goes with the cube of their number. The intervals only widen."""
    for name, count in {"_PATCHES": 150, "_TILE": 100, "_TILES": 4}.items():
        monkeypatch.setattr(local_means, name, count)


def joined(*parts):
    rows = {name: np.concatenate([part.rows[name] for part in parts]) for name in parts[0].rows}
    return MeasurementSet(rows, parts[0].info)


def shifted(part, by_db):
    return replace(part, rows=part.rows | {"value_db": part.rows["value_db"] + by_db})


@cache
def known():
    flight = channel_set(1, XY, noise_db=2, **ABSOLUTE)
    return radiosurvey.propagation(flight, frequency=FREQUENCY_HZ)


def test_intervals_hold_the_truth_in_most_worlds_and_are_not_idle():
    """benchmarks/propagation_coverage.py measures the shares."""
    truths = {"path_loss_exponent": 2.8, "shadowing_db": 5, "decorrelation_m": 20, "k_factor": 4}
    truths |= {"close_in_exponent": 2.8, "intercept_db": 40}
    flights = (channel_set(seed, XY, noise_db=2, **ABSOLUTE) for seed in range(6))
    results = [radiosurvey.propagation(flight, frequency=FREQUENCY_HZ) for flight in flights]
    held = [getattr(r, name).holds(truth) for r in results for name, truth in truths.items()]
    assert np.mean(held) >= 0.75
    for name, truth in truths.items():
        found = [getattr(result, name) for result in results]
        error = np.sqrt(np.mean([(estimate.value - truth) ** 2 for estimate in found]))
        assert 0.4 < np.median([estimate.width for estimate in found]) / (3.29 * error) < 2.5, name


def test_noise_is_no_fast_fading():
    assert known().fast_fading_db.value == pytest.approx(3.27, rel=0.08)  # 3.83 with the noise.


def test_fades_that_last_several_readings_are_not_taken_for_a_higher_k_factor():
    flight = channel_set(2, lawnmower_xy(10, 200, 20, 0.25), memory=3, distance_m=40)
    assert radiosurvey.propagation(flight).k_factor.value == pytest.approx(4, rel=0.15)


def test_fading_is_found_where_the_receiver_hovers():
    points = channel_set(3, lawnmower_xy(24, 72, 3.0, 3.0), deviation_db=3, distance_m=30)
    hover = points.select(np.repeat(np.arange(len(points.kept)), 8))
    for name in ("x_m", "y_m"):
        hover.rows[name] += np.random.default_rng(0).normal(0, 0.02, len(hover.kept))
    assert radiosurvey.propagation(hover).k_factor_db.value == pytest.approx(6, abs=1.5)


def test_unheard_readings_count_as_limits():
    whole, cut = (
        radiosurvey.propagation(channel_set(4, XY, exponent=3.5, unheard=share))
        for share in (0, 0.4)
    )
    assert cut.below_limit == pytest.approx(0.4 * len(XY), abs=1)
    assert cut.plain_exponent < whole.plain_exponent - 0.6
    assert cut.path_loss_exponent.value == pytest.approx(whole.path_loss_exponent.value, abs=0.3)
    assert cut.shadowing_db.value == pytest.approx(whole.shadowing_db.value, rel=0.15)


def test_offsets_between_flights_bend_no_number():
    near, far, high = (
        channel_set(5, xy, height_m=z_m, rows={"sortie": np.full(len(xy), sortie)})
        for sortie, (xy, z_m) in enumerate([(XY[:1440], 30), (XY[1440:], 30), (XY, 90)])
    )
    even, uneven = (
        radiosurvey.propagation(joined(near, shifted(far, -by_db), shifted(high, by_db)))
        for by_db in (0, 15)
    )
    assert [fit.height_m for fit in uneven.heights] == [30, 90]
    for name in ("path_loss_exponent", "shadowing_db", "k_factor"):
        assert getattr(uneven, name).value == pytest.approx(getattr(even, name).value, rel=0.01)
    assert uneven.level_at_1m_db.value is None and "offset" in uneven.level_at_1m_db.note


def test_the_same_shadowing_at_a_second_height_adds_no_certainty():
    low, high = (channel_set(6, XY, height_m=z_m) for z_m in (20, 25))
    both = radiosurvey.propagation(joined(low, high))
    assert both.path_loss_exponent.width > 0.9 * both.heights[0].path_loss_exponent.width


def test_shadowing_that_is_not_log_normal_is_rejected():
    walls_db = 12 * (shadowing_db(XY, 1, 15, np.random.default_rng(0)) > 1)
    flight = shifted(channel_set(7, XY, deviation_db=1, k_factor=100), -walls_db)
    assert radiosurvey.propagation(flight).log_normal_p < 0.05 < known().log_normal_p


def test_map_error_grows_with_spacing_as_in_a_map_of_fewer_lines():
    xy = lawnmower_xy(25, 100, 4, 1.0)
    flight = channel_set(8, xy, k_factor=30)
    table = radiosurvey.propagation(flight).to_dataframe("spacing").set_index("every")
    assert table.spacing_m.tolist() == pytest.approx(4 * table.index, rel=0.02)
    assert table.error_db[2] < table.error_db[4] < table.error_db[8]

    errors_db = []
    for first in range(4):  # Plain kriging with the true model, from single readings.
        seen, away_m = xy[:, 0] / 4 % 4 == first, np.abs((xy @ [1, 1j])[:, None] - xy @ [1, 1j])
        hidden = ~seen & (xy[:, 0] > 4 * first) & (xy[:, 0] < xy[seen, 0].max())
        range_m = np.linalg.norm(flight.xyz - flight.info.transmitter_xyz_m, axis=1)
        shade_db = flight.value_db + 40 + 28 * np.log10(range_m)
        between = 25 * np.exp(-away_m[:, seen] / 20)
        weights = np.linalg.solve(between[seen] + 1.2 * np.eye(seen.sum()), shade_db[seen])
        errors_db += [*(shade_db - between @ weights)[hidden]]
    assert table.error_db[4] == pytest.approx(np.sqrt(np.mean(np.square(errors_db))), rel=0.08)


def test_level_and_delay_spread_follow_the_elevation():
    flight = channel_set(9, XY, exponent=2, deviation_db=1, height_m=60)
    across_m = np.linalg.norm(flight.xy - flight.info.transmitter_xyz_m[:2], axis=1)
    elevation_deg = np.degrees(np.arctan2(50, across_m))
    flight.rows["delay_spread_s"] = 10e-9 * elevation_deg
    result = radiosurvey.propagation(shifted(flight, -0.3 * elevation_deg))
    table = result.to_dataframe("elevation")

    assert np.polyfit(table.elevation_deg, table.level_at_1m_db, 1)[0] == pytest.approx(
        -0.3, abs=0.05
    )
    assert table.delay_spread_s.tolist() == pytest.approx(10e-9 * table.elevation_deg, rel=0.06)
    assert result.figure("elevation").axes[-1].get_ylabel() == "Median delay spread (ns)"


WITHHELD = {
    "narrow": ({"transmitter": (-2000, 0, 10)}, "path_loss_exponent", "too narrow", "shadowing_db"),
    "nowhere": ({"transmitter_xyz_m": None}, "path_loss_exponent", "--transmitter", "k_factor"),
    "uncalibrated": ({}, "close_in_exponent", "not absolute", "path_loss_exponent"),
    "no carrier": (ABSOLUTE, "close_in_exponent", "--frequency", "intercept_db"),
    "sparse": (
        {"xy": lawnmower_xy(12, 720, 60, 60), "distance_m": 5},
        "shadowing_db",
        "60 m apart",
        "path_loss_exponent",
    ),
    "no shadowing": ({"deviation_db": 0}, "decorrelation_m", "No shadowing", "k_factor"),
    "no fading": ({"k_factor": 1e9, "noise_db": 1}, "k_factor", "K is over", "shadowing_db"),
}


@pytest.mark.parametrize(("world", "withheld", "why", "given"), WITHHELD.values(), ids=WITHHELD)
def test_a_number_that_the_data_cannot_give_has_a_reason_instead(world, withheld, why, given):
    result = radiosurvey.propagation(channel_set(13, **{"xy": XY, **world}))
    content = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert content[withheld] is None and why in content[f"{withheld}_note"]
    assert content[given] > 0 and any(why in finding for finding in result.findings)


def test_an_area_smaller_than_the_shadows_gives_only_a_lower_limit():
    flight = channel_set(11, XY / 8, deviation_db=0, k_factor=1e4)
    wave_db = 8 * np.sin(flight.xy @ [0.1, 0.12])
    distance = radiosurvey.propagation(shifted(flight, wave_db)).decorrelation_m
    assert distance.value is None and distance.low > 10 and "too small" in distance.note


def test_several_cells_need_one_to_be_named(cli, tmp_path):
    about = {"metric": "rsrp", "frame": LocalFrame(47, 8), "origin": "cellular_log"}
    north, south = (
        channel_set(12, xy, transmitter=mast, rows={"cell": np.full(len(xy), name)}, **about)
        for name, xy, mast in [(b"north", XY, (-20, 100, 10)), (b"south", XY[:900], (0, -90, 10))]
    )
    for part in (north, south):
        part.rows["time_s"] = np.arange(len(part.kept), dtype=float)
    joined(north, south).save(path := tmp_path / "cells.h5")
    unnamed = radiosurvey.propagation(path)
    assert unnamed.path_loss_exponent.value is None and "--cell" in unnamed.path_loss_exponent.note
    assert unnamed.readings == len(XY) and unnamed.k_factor.value

    mast = (*LocalFrame(47, 8).to_wgs84([-20, 100]), 10)
    named = radiosurvey.propagation(path, cell="North", transmitter=mast)
    assert named.path_loss_exponent.holds(2.8)
    for options, error in [
        (["--cell", "west"], "north, south"),
        (["--transmitter", "47,8,10"], "--cell"),
        (["--channel", "a"], "no channels"),
        (["--frequency", "918"], "in Hz"),
    ]:
        cli("propagation", path, "-o", tmp_path / "out", *options, error=error)


def test_a_band_survey_is_analysed_in_the_channel_that_is_named():
    flight, each = channel_set(14, XY), np.ones((len(XY), 2))
    names = "error_db", "noise_db", "occupancy", "dc_db"
    rows = {f"subband_{n}": v * each for n, v in zip(names, (0, -200, 1, -200), strict=True)}
    rows["subband_db"] = np.column_stack([np.full(len(XY), -90), flight.value_db])
    rows["subband_flags"] = np.zeros(each.shape, np.uint32)
    about = {"channels": ("a", "b"), "subband_hz": (9e8, 9.1e8), "subband_width_hz": (1e6, 1e6)}
    band = replace(flight, rows=flight.rows | rows).with_info(origin="band", **about)
    result = radiosurvey.propagation(band, channel="b", transmitter_xyz=(-20, 100, 10))

    assert result.to_dict()["frequency_hz"] == 9.1e8
    range_db = 10 * np.log10(np.linalg.norm(flight.xyz - (-20, 100, 10), axis=1))
    assert result.plain_exponent == pytest.approx(-np.polyfit(range_db, flight.value_db, 1)[0])


def test_too_few_readings_are_refused():
    with pytest.raises(radiosurvey.InputError, match="too few readings"):
        radiosurvey.propagation(channel_set(0, XY[:20]))


def test_a_figure_shows_the_loss_and_all_four_models():
    ax = known().plot(Figure().subplots())
    lines = {line.get_label(): line for line in ax.lines}
    assert set(lines) == {"floating intercept", "close-in", "free space", "two rays"}
    distance_m, loss_db = lines["free space"].get_data()
    assert loss_db == pytest.approx(40 + 20 * np.log10(distance_m))
    assert ax.get_ylabel() == "Path loss (dB)"


def test_the_command_writes_what_the_function_returns(cli, tmp_path):
    flight = channel_set(1, XY, noise_db=2, source="<b>$x$</b>", **ABSOLUTE)
    flight.with_info(transmitter_xyz_m=None).save(path := tmp_path / "set.h5")
    command = ["propagation", path, "--frequency", FREQUENCY_HZ, "--transmitter-xyz", -20, 100, 10]
    cli(*command, "-o", out := tmp_path / "out")

    content = json.loads((out / "propagation.json").read_text())
    table = pd.read_csv(out / "propagation.csv")
    for name in ("path_loss_exponent", "shadowing_db", "decorrelation_m"):
        estimate = getattr(known(), name)
        assert content[name] == estimate.value == pytest.approx(table[name].item(), rel=1e-4)
        assert content[f"{name}_interval"] == [estimate.low, estimate.high]
    assert f"{known().path_loss_exponent:.2f}" in (out / "table.csv").read_text()
    page = (out / "report.html").read_text()
    assert "<b>" not in page and page.count("<img") == len(list(out.glob("*.png"))) == 5

    cli(*command, "-o", figure := tmp_path / "loss.pdf")
    assert figure.read_bytes().startswith(b"%PDF")
