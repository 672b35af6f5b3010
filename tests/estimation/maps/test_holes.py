"""Where a receiver heard nothing, or did not list a cell, the map has a hole."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from pyproj import Transformer

import radiosurvey
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.stored.cell_folder import sets_to_map
from tests.builders import lawnmower_xy, make_set

FRAME = LocalFrame(46.2, 7.9)
XY = lawnmower_xy(lines=12, length_m=120, spacing_m=10, step_m=10)
HOLE = np.hypot(*(XY - 55).T) < 25
MASTS = np.array([[-20, 0], [130, 10], [60, 140], [-10, 120], [125, 125]])


def imported(folder, xy, **columns):
    latitude, longitude = FRAME.to_wgs84(xy)
    table = pd.DataFrame({"latitude": latitude, "longitude": longitude, **columns})
    table.to_csv(folder / "log.csv", index=False)
    return radiosurvey.import_log(folder / "log.csv")


def in_frame(radio_map, xy):
    return radio_map.measurements.info.frame.to_xy(*FRAME.to_wgs84(np.array(xy, float)))


def holes_at(radio_map, xy):
    return radio_map.sample(radio_map.too_weak * 1.0, in_frame(radio_map, xy)) == 1


def drive(folder, network="NO_COVERAGE"):
    return imported(
        folder,
        XY,
        NetworkTech=np.where(HOLE, network, "4G"),
        rsrp=np.where(HOLE, -200, np.rint(-78 - XY[:, 0] / 20)),
        pci=np.where(HOLE, -1, 1 + (XY[:, 0] > 55)),
    )


@pytest.mark.parametrize("network", ["NO_COVERAGE", "3G"])
@pytest.mark.parametrize(
    "options", [{}, {"estimator": "knn"}, {"estimator": "kriging", "by_cell": True}]
)
def test_rows_without_service_are_a_hole(tmp_path, network, options):
    (radio_map,) = radiosurvey.make_maps(drive(tmp_path, network), **options)
    assert (holes_at(radio_map, XY) == HOLE).all()
    assert (np.isnan(radio_map.predict(in_frame(radio_map, XY))) == HOLE).all()


def test_every_output_has_the_hole(tmp_path):
    (radio_map,) = radiosurvey.make_maps(drive(tmp_path), tmp_path / "map", estimator="kriging")
    table = pd.read_csv(tmp_path / "map/map.csv")
    shown_xy = FRAME.to_xy(table.latitude_deg.to_numpy(), table.longitude_deg.to_numpy())
    assert np.hypot(*(shown_xy - 55).T).min() > 15
    with rasterio.open(tmp_path / "map/map.tif") as file:
        places = Transformer.from_crs(4326, file.crs).transform(*FRAME.to_wgs84(XY))
        value_db, _, hole = np.array(list(file.sample(zip(*places, strict=True)))).T
    assert (np.isnan(value_db) == HOLE).all() and (hole == HOLE).all()
    assert radio_map.to_xarray().too_weak.sum() == radio_map.too_weak.sum()
    assert "No service: " in (tmp_path / "map/report.html").read_text()


def test_a_short_hole_on_a_road_is_neither_lost_in_a_coarse_grid_nor_widened(tmp_path):
    xy, hole = np.outer(np.arange(100), [8, 6]), np.isin(np.arange(100), [41, 42, 43])
    log = imported(
        tmp_path, xy, NetworkTech=np.where(hole, "NO_COVERAGE", "4G"), rsrp=-80 - xy[:, 0] / 50
    )
    (radio_map,) = radiosurvey.make_maps(log, estimator="knn")
    assert radio_map.spacing_m == 50
    assert holes_at(radio_map, xy[[39, 42, 45]]).tolist() == [False, True, False]


def test_other_networks_between_a_scanners_readings_are_no_hole(tmp_path):
    other = np.arange(len(XY)) % 3 > 0
    log = imported(tmp_path, XY, NetworkTech=np.where(other, "GSM", "LTE"), rsrp=-80 - XY[:, 0] / 9)
    assert not radiosurvey.make_maps(log, estimator="knn")[0].too_weak.any()


def scanned(folder, lists, seed=0):
    """A log of five cells, the true levels (scans, cells), and those that `lists` let through."""
    rng = np.random.default_rng(seed)
    true_db = -35 - 30 * np.log10(np.linalg.norm(XY[:, None] - MASTS, axis=-1))
    true_db += rng.normal(0, 1.5, true_db.shape)
    read_db = np.rint(true_db + rng.normal(0, 0.5, true_db.shape))
    listed = lists(read_db, rng)
    scan, cell = np.nonzero(listed)
    log = imported(folder, XY[scan], time=scan + 1.7e9, rsrp=read_db[listed], pci=cell)
    return log, true_db, listed


def rank(level_db):
    return np.argsort(np.argsort(-level_db, axis=1), axis=1)


LISTS = {
    "above a floor": lambda level_db, _: level_db > -96,
    "the three strongest": lambda level_db, _: rank(level_db) < 3,
    "near the strongest": lambda level_db, _: level_db > level_db.max(1, keepdims=True) - 12,
    "the serving one": lambda level_db, rng: rank(level_db + rng.uniform(0, 3, (len(XY), 5))) < 1,
}


@pytest.mark.parametrize("name", LISTS)
def test_an_unlisted_cell_gets_a_limit_that_is_above_its_true_level(tmp_path, name):
    log, true_db, listed = scanned(tmp_path, LISTS[name])
    scan_of = {tuple(xy): n for n, xy in enumerate(XY.round().astype(int))}
    for cell, part in enumerate(origin_of(log).cell_sets(log)):
        limits = part.select(part.below_limit)
        xy = FRAME.to_xy(limits.rows["latitude_deg"], limits.rows["longitude_deg"])
        scans = [scan_of[tuple(place)] for place in xy.round().astype(int)]
        assert not listed[scans, cell].any() and len(scans) > 0.9 * np.sum(~listed[:, cell])
        assert (limits.rows["limit_db"] >= true_db[scans, cell]).all()
        assert len(part.xy) == listed[:, cell].sum()


def test_a_strong_cell_that_scans_overlook_at_random_has_no_holes(tmp_path):
    log, true_db, _ = scanned(tmp_path, lambda level_db, rng: rng.random(level_db.shape) > 0.2)
    for cell, part in enumerate(origin_of(log).cell_sets(log)):
        scans = np.rint(part.rows["time_s"][part.below_limit]).astype(int)
        assert (true_db[scans, cell] < -85).all()


@pytest.mark.parametrize("estimator", ["auto", "kriging"])
def test_a_cell_that_is_listed_now_and_then_is_not_mapped_from_its_strong_moments(
    tmp_path, estimator
):
    """It fades by 4 dB about -99 dBm, and is listed above -100, where its mean is -96.4."""
    xy, rng = np.repeat(XY[:48], 5, axis=0), np.random.default_rng(0)
    level_db = np.c_[np.full((240, 2), [-85, -88]), rng.normal(-99, 4, 240)].round(1)
    scan, cell = np.nonzero(level_db > -100)
    log = imported(tmp_path, xy[scan], time=scan + 1.7e9, rsrp=level_db[scan, cell], pci=cell)
    (radio_map,) = radiosurvey.make_maps(origin_of(log).cell_sets(log)[2], estimator=estimator)
    assert np.nanmean(radio_map.value_db) < (-97.7 if estimator == "auto" else -96.9)


def test_a_folder_of_cells_stored_without_limits_gets_them(tmp_path):
    log = scanned(tmp_path, LISTS["above a floor"])[0]
    new = origin_of(log).cell_sets(log)
    again = sets_to_map([part.select(part.kept) for part in new], None, by_cell=False)
    for one, other in zip(new, again, strict=True):
        assert one.below_limit.any() and one.info == other.info
        np.testing.assert_equal(one.rows, other.rows)


def test_a_stored_modem_flight_gets_its_holes(released, tmp_path):
    flight = radiosurvey.load(released / "modem-flight.h5")
    hole = flight.kept & (np.hypot(*(flight.all_xy - [4, 8]).T) < 1)
    true_db = flight.rows["value_db"][hole]
    flight.rows["flags"][hole], flight.rows["value_db"][hole] = Flag.NO_SERVICE, np.nan
    flight.rows["role"][hole] = 0
    flight.save(tmp_path / "s.h5")
    stored = radiosurvey.load(tmp_path / "s.h5")
    assert (stored.below_limit == hole).all() and (stored.rows["limit_db"][hole] > true_db).all()
    for metric in ("rsrp", "sinr"):
        (best,) = radiosurvey.make_maps(stored, estimator="kriging", metric=metric)
        own = next(c.maps[0] for c in best.cell_maps if c.measurements.info.cell == best.cells[0])
        for radio_map in (best, own):
            assert radio_map.sample(radio_map.too_weak * 1.0, [[4, 8]]) == 1
        assert np.isfinite(best.predict([[4, 8], [8, 4]])).tolist() == [False, True]


def test_the_first_releases_cell_folder_gets_the_limits_of_its_flight(released):
    paths = sorted((released / "modem-cells").glob("*-rsrp.h5"))
    old = sets_to_map([radiosurvey.load(path) for path in paths], None, by_cell=False)
    new = sets_to_map([radiosurvey.load(released / "modem-flight.h5")], None, by_cell=False)
    counts = [[part.below_limit.sum() for part in sets] for sets in (old, new)]
    assert counts[0] == counts[1] and sum(counts[0]) > 20


@pytest.mark.parametrize(("offset_db", "several"), [(0, False), (12, True)])
def test_cells_that_take_turns_are_one_map_if_they_hand_over(tmp_path, offset_db, several):
    rng = np.random.default_rng(0)
    cell = rng.integers(3, size=len(XY))
    level_db = np.rint(-70 - XY[:, 0] / 9 - offset_db * cell + rng.normal(0, 2, len(XY)))
    log = imported(tmp_path, XY, time=np.arange(len(XY)) + 1.7e9, rsrp=level_db, pci=cell)
    (radio_map,) = radiosurvey.make_maps(log, estimator="knn")
    assert hasattr(radio_map, "cells") == several and not radio_map.too_weak.any()


def test_standing_still_gives_statistics_and_no_map(tmp_path):
    rng = np.random.default_rng(0)
    level_db, time_s = np.tile([-108, -112], 60), np.arange(120) * 8 + 1.7e9
    drift = rng.normal(0, 0.3, (120, 2)).cumsum(axis=0)
    log = imported(tmp_path, drift, time=time_s, rssi=level_db)
    with pytest.raises(InputError, match=r"receiver's error.*mean is -110.0 dBm.*of 2.0 dB"):
        radiosurvey.make_maps(log)
    assert radiosurvey.inspect(log).word == "usable"
    assert radiosurvey.make_maps(log, spacing=0.5, estimator="knn")
    small = lawnmower_xy(lines=6, length_m=5.4)
    flown = imported(tmp_path, small, time=time_s / 80, rssi=level_db)
    assert radiosurvey.make_maps(flown, estimator="knn")


def test_a_folder_of_flights_is_mapped_from_the_set_that_joins_them(tmp_path):
    with pytest.raises(InputError, match="no measurement set"):
        radiosurvey.make_maps(tmp_path)
    for name in ("a", "b"):
        make_set(XY, XY[:, 0], source=name).save(tmp_path / f"{name}.h5")
    with pytest.raises(InputError, match=r"2 separate sets: a.h5, b.h5. Name the one"):
        radiosurvey.make_maps(tmp_path)
    make_set(XY, XY[:, 0], source="a + b").save(tmp_path / "a+b.h5")
    assert radiosurvey.make_maps(tmp_path, estimator="knn")[0].measurements.info.source == "a + b"
