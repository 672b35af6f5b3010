"""Shadows, nulls and fading stay in the map, and its stated error is that of whole passes."""

import pickle

import numpy as np
import pytest

import radiosurvey
from radiosurvey.processing.measures.beacon.origin import BeaconOrigin
from radiosurvey.processing.sets.flags import Flag
from tests.builders import lawnmower_xy, make_set, turned

XY = lawnmower_xy()
NOISE_DB = np.random.default_rng(0).normal(0, 0.3, len(XY))


def log(folder, xy, value_db, z_m=7.0):
    table = np.c_[xy, z_m + 0 * value_db, value_db]
    np.savetxt(folder / "log.csv", table, delimiter=",", header="x,y,z,power", comments="")
    return radiosurvey.import_log(folder / "log.csv")


def test_a_sharp_shadow_in_a_log_is_mapped(tmp_path):
    flight = log(tmp_path, XY, -60 - 25 * (XY[:, 0] > 11) + NOISE_DB)
    (radio_map,) = radiosurvey.make_maps(flight)
    assert radio_map.predict([[9.6, 9], [12, 9], [20, 9]]) == pytest.approx([-60, -85, -85], abs=1)


def test_a_flat_weaker_layer_is_mapped(tmp_path):
    xy, z_m = np.tile(XY[:400], (2, 1)), np.repeat([10.0, 30], 400)
    value_db = -50 - z_m + NOISE_DB[:800]
    flight = {"m_meas_loc": np.c_[xy, z_m], "m_dB_power": value_db}
    (tmp_path / "f.pickle").write_bytes(pickle.dumps(flight))
    for source in (log(tmp_path, xy, value_db, z_m), radiosurvey.import_log(tmp_path / "f.pickle")):
        maps = radiosurvey.make_maps(source, estimator="knn")
        assert [np.nanmean(m.value_db) for m in maps] == pytest.approx([-60, -80], abs=0.1)


def test_a_stored_log_gets_back_what_was_taken_for_a_dead_stretch(tmp_path):
    flags = np.where(XY[:, 0] > 11, Flag.BEACON_OFF | Flag.NO_VALUE, 0).astype("u4")
    flags[0] = Flag.NO_VALUE
    make_set(XY, NOISE_DB, {"flags": flags}, origin="log").save(tmp_path / "s.h5")
    assert radiosurvey.load(tmp_path / "s.h5").rows["flags"].tolist() == [32] + [0] * (len(XY) - 1)


def beacon_flight(silent):
    rows = dict.fromkeys(BeaconOrigin.columns, NOISE_DB * 0)
    rows |= {"limit_db": np.where(silent, -80, np.nan), "flags": np.uint32(16) * silent}
    return make_set(XY, np.where(silent, np.nan, -50 + NOISE_DB), rows, origin="beacon")


@pytest.mark.parametrize(
    "shadow",
    [
        np.abs(XY[:, 1] - 12) < 2,
        XY[:, 1] > 20,
        np.hypot(*(XY - 11).T) < 5,
        XY[:, 0] + 0.3 * XY[:, 1] > 14,
    ],
)
def test_our_beacon_in_a_sharp_shadow_is_not_taken_to_be_off(tmp_path, shadow):
    flight = beacon_flight(shadow)
    assert (BeaconOrigin().mark_beacon_off(flight).below_limit == shadow).all()
    flight.rows["flags"][shadow] |= Flag.BEACON_OFF.value  # As an earlier release stored it.
    flight.save(tmp_path / "s.h5")
    assert (radiosurvey.load(tmp_path / "s.h5").below_limit == shadow).all()


@pytest.mark.parametrize(("start", "stop"), [(1000, 1400), (1180, 1215), (1000, 2000)])
def test_an_outage_is_still_found_beside_a_shadow(start, stop):
    outage = (np.arange(len(XY)) >= start) & (np.arange(len(XY)) < stop)
    shadow = (np.abs(XY[:, 1] - 12) < 1) & (XY[:, 0] < 13)
    flight = BeaconOrigin().mark_beacon_off(beacon_flight(outage | shadow))
    assert (flight.beacon_off == outage).all()


def test_a_published_flight_keeps_a_broad_sharp_shadow(tmp_path):
    value_db = 60 - 25 * (XY[:, 0] + 0.3 * XY[:, 1] > 14) + NOISE_DB
    flight = {"m_meas_loc": np.c_[XY, 0 * value_db], "m_dB_power": value_db}
    (tmp_path / "f.pickle").write_bytes(pickle.dumps(flight))
    assert radiosurvey.import_log(tmp_path / "f.pickle").kept.all()


@pytest.mark.parametrize(("slant", "share"), [(0, 0), (0.6, 0.2)])
def test_a_narrow_null_on_each_line_is_mapped_even_among_dropouts(slant, share):
    rng, null = np.random.default_rng(1), np.abs(XY[:, 1] - 12.02 - slant * (XY[:, 0] - 11)) < 0.27
    drops_db = (rng.random(len(XY)) < share) * rng.uniform(3, 16, len(XY))
    model = radiosurvey.estimator("auto").fit(XY, -62 - 20 * null + NOISE_DB - drops_db)
    found_db = model.predict(XY)
    assert found_db[null].mean() == pytest.approx(-82, abs=3 if share else 1)
    assert found_db[~null].mean() == pytest.approx(-62, abs=0.6)


@pytest.mark.parametrize("step", [1, 7])
def test_rayleigh_fading_does_not_raise_the_map(step):
    """The mean of an exponential power, in dB, is 2.51 dB below its mean power."""
    value_db = -60 + 10 * np.log10(np.random.default_rng(0).exponential(size=len(XY)))
    model = radiosurvey.estimator("auto").fit(XY[::step], value_db[::step])
    assert model.dropout_share_ == 0
    assert model.predict(XY[::9]).mean() == pytest.approx(-62.51, abs=0.25 * np.sqrt(step))


def test_discounted_dips_are_reported_with_what_they_add(tmp_path, caplog):
    rng, xy = np.random.default_rng(0), XY[::4]
    drops_db = (rng.random(len(xy)) < 0.2) * rng.uniform(5, 15, len(xy))
    with caplog.at_level("INFO", "radiosurvey"):
        flight = log(tmp_path, xy, -60 + NOISE_DB[::4] - drops_db)
        (radio_map,) = radiosurvey.make_maps(flight, tmp_path / "map")
    assert radio_map.raised_db == pytest.approx(drops_db.mean(), abs=0.5)
    assert np.nanmean(radio_map.value_db) == pytest.approx(-60, abs=0.2)
    said = f"raised the map by {radio_map.raised_db:.1f} dB"
    assert said in caplog.text and said in (tmp_path / "map/report.html").read_text()


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_stated_error_does_not_depend_on_bearing_or_order(tmp_path, shuffled):
    """Each line has a level of its own, so that the nearest other line is all there is to go by."""
    rng, xy = np.random.default_rng(0), lawnmower_xy(lines=21, length_m=12)
    levels_db, line = rng.normal(0, 3, 21), np.rint(xy[:, 0] / 1.2).astype(int)
    order = rng.permutation(len(xy)) if shuffled else np.arange(len(xy))
    flight = log(tmp_path, turned(xy, 20)[order], levels_db[line][order])
    held = radiosurvey.make_maps(flight, estimator="kriging")[0].held_out
    errors_db = levels_db[1::3] - (levels_db[::3] + levels_db[2::3]) / 2
    assert held.rmse_db == pytest.approx(np.sqrt(np.mean(errors_db**2)), rel=0.25)
    assert (held.count, held.distance_m) == pytest.approx((len(xy) / 3, 1.2), rel=0.02)


@pytest.mark.parametrize("stale", [False, True])
def test_the_cells_of_one_scan_are_neither_repeats_nor_dropouts(tmp_path, stale):
    scan, cell = np.divmod(np.arange(1000), 5)
    xy = XY[scan // 2 * 2 if stale else scan]
    table = np.c_[scan, xy, cell + 1, -70 - 20 * (cell == 4) + NOISE_DB[:1000]]
    path, formats = tmp_path / "log.csv", ["%d", "%f", "%f", "%d", "%f"]
    np.savetxt(path, table, formats, ",", header="time,x,y,pci,rsrp", comments="")
    findings = radiosurvey.inspect(radiosurvey.import_log(path)).findings
    status = {item.name: item.status for item in findings}
    assert status["dropouts"] == "pass"
    assert status["repeated_positions"] == ("warn" if stale else "pass")
    radiosurvey.import_log(path, output=tmp_path / "cells")
    with pytest.raises(radiosurvey.InputError, match=r"Name one of them, such as .*cell-1"):
        radiosurvey.inspect(tmp_path / "cells")
