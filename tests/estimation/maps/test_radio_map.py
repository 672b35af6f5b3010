import pickle
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import rasterio
from matplotlib.figure import Figure
from matplotlib.image import imread
from pyproj import Geod, Transformer

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.api.tables import import_log
from radiosurvey.estimation.maps.export import write_geotiff, write_kmz, write_map_csv
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.making import make_maps
from radiosurvey.processing.sets.flags import Flag
from tests.builders import lawnmower_xy, make_set

XY = lawnmower_xy()


def slope(xy):
    return -60 + 0.8 * xy[..., 0] - 0.3 * xy[..., 1]


def mapped(xy, value_db, rows=None, **info):
    return make_maps(make_set(xy, value_db, rows, grid_spacing_m=1.2, **info), MapOptions())


def at(radio_map, raster, x_m, y_m):
    return radio_map.sample(raster, np.array([x_m, y_m]))


@pytest.fixture(scope="module")
def sloping():
    return mapped(XY, slope(XY))[0]


def placed(radio_map, **info):
    return replace(radio_map, measurements=radio_map.measurements.with_info(**info))


@pytest.mark.parametrize("place", [(58.3, 8.5, 35), (-33.9, 151.2, 200), (10, 179.9999, 90)])
def test_a_geotiff_lands_in_the_right_place(sloping, tmp_path, place):
    radio_map = placed(sloping, frame=LocalFrame(*place))
    write_geotiff(tmp_path / "map.tif", radio_map, LocalFrame(*place))
    points = np.array([[2, 3], [20, 4], [5, 21], [-9, 10]])
    azimuth = place[2] + np.degrees(np.arctan2(*points.T))
    lon, lat, _ = Geod(ellps="WGS84").fwd(
        [place[1]] * 4, [place[0]] * 4, azimuth, np.hypot(*points.T)
    )
    with rasterio.open(tmp_path / "map.tif") as file:
        east, north = Transformer.from_crs(4326, file.crs).transform(lat, lon)
        values = np.array(list(file.sample(zip(east, north, strict=True))))
        assert file.descriptions == ("value", "standard deviation")
    assert values[:3, 0] == pytest.approx(slope(points[:3]), abs=0.3)
    assert np.all(values[:3, 1] > 0) and np.isnan(values[3]).all()


def test_a_gap_that_is_known_is_filled_and_a_hole_is_not():
    xy = XY[(XY[:, 0] < 6) | (XY[:, 0] > 17)]
    weak = xy[:, 1] > 18
    value_db = np.where(weak, np.nan, -62 - xy[:, 1])
    rows = {
        "flags": weak.astype("u4") * Flag.BELOW_LIMIT.value,
        "limit_db": np.where(weak, -80, np.nan),
    }
    (radio_map,) = mapped(xy, value_db, rows | {"std_error_db": 0 * value_db}, origin="beacon")
    assert at(radio_map, radio_map.value_db, 2, 10) == pytest.approx(-72, abs=0.4)
    assert at(radio_map, radio_map.value_db, 11.5, 10) == pytest.approx(-72, abs=0.4)
    assert np.isnan(at(radio_map, radio_map.value_db, 2, 22))
    assert [at(radio_map, radio_map.too_weak * 1.0, *p) for p in ((11.5, 10), (2, 22))] == [0, 1]


def test_each_height_gets_its_own_map():
    z_m = np.repeat([12.0, 7.0], len(XY)) + np.random.default_rng(0).normal(0, 0.1, 2 * len(XY))
    low, high = mapped(np.vstack([XY, XY]), np.r_[slope(XY) - 8, slope(XY)], {"z_m": z_m})
    assert (low.height_m, high.height_m) == pytest.approx((7, 12), abs=0.05)
    assert low.value_db - high.value_db == pytest.approx(8, abs=0.1)


def test_a_dead_stretch_is_not_mapped(tmp_path):
    value_db = np.where(XY[:, 0] > 11, -110, slope(XY)) + np.random.default_rng(0).normal(
        0, 1, len(XY)
    )
    flight = {"m_meas_loc": np.c_[XY, 0 * value_db], "m_dB_power": value_db}
    (tmp_path / "f.pickle").write_bytes(pickle.dumps(flight))
    (radio_map,) = make_maps(import_log(tmp_path / "f.pickle"), MapOptions(spacing_m=1.2))
    assert radio_map.x_m.max() < 12 and np.nanmin(radio_map.value_db) > -72


@pytest.fixture(scope="module")
def with_gap():
    xy = XY[(XY[:, 0] < 6) | (XY[:, 0] > 17)][::3]
    return mapped(xy, slope(xy), frame=LocalFrame(58.3, 8.5, 90), unit="dBm")[0]


def test_a_map_predicts_its_own_numbers_at_its_own_height(with_gap):
    both = with_gap.predict(with_gap.points, return_std=True)
    np.testing.assert_allclose(both, [with_gap.value_db.ravel(), with_gap.std_db.ravel()])
    found_db = with_gap.predict([[2.1, 9.9, 7.2], [11.5, 10, 7], [-50, 0, 7]])
    assert found_db == pytest.approx([-61.29, -53.8, np.nan], abs=0.02, nan_ok=True)
    with pytest.raises(InputError, match="make_maps"):
        with_gap.predict([[2, 10, 12]])


def test_a_map_converts_with_units_and_places(with_gap, tmp_path):
    dataset = with_gap.to_xarray()
    pixel = dataset.sel(x=20, y=4, method="nearest")  # x runs south, and y east.
    assert pixel.value_db.item() == pytest.approx(-45.2, abs=0.3) and pixel.probability > 0.99
    assert pixel.latitude.item() == pytest.approx(58.3 - 20 / 111_380, abs=3e-6)
    assert pixel.longitude.item() == pytest.approx(8.5 + 4 / 58_640, abs=5e-6)
    units = {name: raster.units for name, raster in dataset.items()}
    assert units == {"value_db": "dBm", "std_db": "dB", "probability": "1"}
    assert dataset.value_db.dims == ("y", "x") and "spatial_ref" in dataset.coords
    write_map_csv(tmp_path / "m.csv", with_gap)
    pd.testing.assert_frame_equal(
        with_gap.to_dataframe(), pd.read_csv(tmp_path / "m.csv"), atol=6e-4
    )


def test_a_map_draws_itself_the_right_way_up(with_gap):
    ax = Figure().subplots()
    assert with_gap.plot(ax) is ax
    (image,) = ax.images
    assert image.get_extent()[2:] == pytest.approx([-0.6, 24.6]) and image.origin == "lower"
    assert ax.get_ylim()[0] < -0.6 < 24.6 < ax.get_ylim()[1]
    assert image.get_array()[0, -1] == pytest.approx(slope(np.array([23.2, -0.4])), abs=0.3)
    assert ax.get_xlabel() == "x (m), towards 180°"
    assert image.colorbar.ax.get_ylabel() == "Level (dBm)"


def test_one_position_is_no_map():
    with pytest.raises(InputError, match="a single position"):
        mapped(np.ones((20, 2)), np.arange(20.0))


def test_a_kmz_and_a_csv_land_in_the_right_place(sloping, tmp_path):
    frame = LocalFrame(58.3, 8.5, 90)  # x runs south, and y east.
    radio_map = placed(sloping, frame=frame, source="a<b")
    write_kmz(tmp_path / "m.kmz", radio_map, frame)
    with zipfile.ZipFile(tmp_path / "m.kmz") as archive:
        kml, picture = (
            ElementTree.fromstring(archive.read("doc.kml")),
            imread(archive.open("map.png")),
        )
    north, south, east, west = (float(edge.text) for edge in kml.find(".//{*}LatLonBox"))
    assert kml.findtext(".//{*}name") == "a<b"
    assert (north, south) == pytest.approx(58.3 + np.array([0.6, -23.4]) / 111_380, abs=1e-6)
    assert (west, east) == pytest.approx(8.5 + np.array([-0.6, 24.6]) / 58_640, abs=2e-6)
    assert (
        picture[-3, 3, 1] > 0.85 and picture[3, -3, 1] < 0.1
    )  # Yellow south-west, purple north-east.

    write_map_csv(tmp_path / "m.csv", radio_map)
    table = np.genfromtxt(tmp_path / "m.csv", delimiter=",", names=True)
    xy = np.c_[(58.3 - table["latitude_deg"]) * 111_380, (table["longitude_deg"] - 8.5) * 58_640]
    assert table["value_db"] == pytest.approx(slope(xy), abs=0.3)


@pytest.mark.parametrize("axes", [[0, 1], [1, 0]])
def test_the_reported_error_is_that_of_whole_lines(axes):
    """Each line has a level of its own, which only its own readings would give away."""
    levels_db = np.random.default_rng(0).normal(0, 3, 40)
    xy = lawnmower_xy(lines=40, length_m=12)
    (radio_map,) = mapped(xy[:, axes], levels_db[np.rint(xy[:, 0] / 1.2).astype(int)])
    assert radio_map.held_out.rmse_db > 0.7 * levels_db[1::3].std()


@pytest.mark.parametrize("name", ["knn", "kriging", "krr"])
def test_other_estimators_map_too(cli, tmp_path, name):
    make_set(XY, slope(XY), frame=LocalFrame(47, 8)).save(tmp_path / "s.h5")
    cli(
        "map",
        tmp_path / "s.h5",
        "-o",
        tmp_path,
        "--estimator",
        name,
        "--combine",
        "linear-median",
        "--spacing",
        1.2,
    )
    table = np.genfromtxt(tmp_path / "map.csv", delimiter=",", names=True)
    assert np.median(np.abs(table["value_db"] - slope(np.c_[table["x_m"], table["y_m"]]))) < 0.3
    assert ("std_db" in table.dtype.names) == (name == "kriging")
