"""Figures as files, and what a map shows."""

import io
import json
import zipfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imread
from pyproj import Geod

import radiosurvey
from radiosurvey import InputError, RadioSurveyError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.estimation.maps.drawing import view
from radiosurvey.estimation.maps.overlays import Overlays
from radiosurvey.figures.map_plots import map_figure
from radiosurvey.figures.pictures import rendered
from tests.builders import lawnmower_xy, make_set

FRAME, XY = LocalFrame(47, 8, 130), lawnmower_xy(10, 12, step_m=0.6)
TRIANGLE = np.array([(1.0, 1.0), (9.0, 1.0), (1.0, 10.0)])  # 36 square metres.


def flight(**info):
    return make_set(XY, -60 - XY[:, 0], **{"frame": FRAME, "grid_spacing_m": 1.2, **info})


def mapped(*arguments, **options):
    return radiosurvey.make_maps(*arguments, estimator="knn", **options)


def polygon_file(folder, corners):
    ring = np.column_stack(FRAME.to_wgs84(corners))[:, ::-1].tolist()
    (path := folder / "area.geojson").write_text(
        json.dumps({"type": "Polygon", "coordinates": [ring]})
    )
    return path


def test_one_figure_holds_all_heights_with_its_text_and_font(cli, released, tmp_path):
    title = "Site <7> costs $5 & $6"
    for name in ("fig.svg", "fig.PDF"):
        arguments = "-o", tmp_path / name, "--estimator", "knn", "--title", title
        cli("map", released / "three-heights.h5", *arguments)
    assert all(path.is_file() and path.stat().st_size < 80_000 for path in tmp_path.iterdir())
    texts = {t.text for t in ElementTree.parse(tmp_path / "fig.svg").findall(".//{*}text")}
    assert {title, "Estimate at 5.0 m", "Estimate at 20.0 m", "N", "5 m"} <= texts
    assert {" Route", " Area", " Transmitter"} <= texts
    assert "@font-face" in (tmp_path / "fig.svg").read_text()
    pdf = (tmp_path / "fig.PDF").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_heights_share_one_threshold_and_scale_and_end_at_the_surveys_polygon(released):
    maps = mapped(released / "three-heights.h5")
    values = np.concatenate([m.value_db.ravel() for m in maps])
    assert len({round(np.nanmedian(m.value_db)) for m in maps}) > 1
    for radio_map in maps:
        assert radio_map.threshold_db == round(np.nanmedian(values))
        (image,) = radio_map.plot(Figure().subplots()).images
        assert image.get_clim() == (np.nanmin(values), np.nanmax(values))
    x_m, y_m = np.transpose(maps[0].measurements.info.survey.area.outline_m)
    area_m2 = abs(x_m @ np.roll(y_m, 1) - y_m @ np.roll(x_m, 1)) / 2
    assert len(maps[0].to_dataframe()) * maps[0].pixel_m ** 2 == pytest.approx(area_m2, rel=0.03)


def test_picture_table_geotiff_and_kmz_agree_on_the_polygon_and_colours(tmp_path):
    style = {"colour_range": (-80, -50), "colour_map": "Reds"}
    (radio_map,) = mapped(flight(), tmp_path, clip=polygon_file(tmp_path, TRIANGLE), **style)
    table = pd.read_csv(tmp_path / "map.csv")
    assert ((table.x_m - 1) / 8 + (table.y_m - 1) / 9 <= 1.001).all()
    assert len(table) * 0.4**2 == pytest.approx(36, rel=0.05)
    with rasterio.open(tmp_path / "map.tif") as file:
        assert np.isfinite(file.read(1)).sum() * file.res[0] ** 2 == pytest.approx(36, rel=0.02)
    with zipfile.ZipFile(tmp_path / "map.kmz") as archive:
        pixels = imread(io.BytesIO(archive.read("map.png")))
        box = ElementTree.fromstring(archive.read("doc.kml")).find(".//{*}LatLonBox")
    north, south, east, west = (float(edge.text) for edge in box)
    box_m2 = Geod(ellps="WGS84").polygon_area_perimeter(
        [west, east, east, west], [south, south, north, north]
    )[0]
    assert pixels[..., 3].mean() * box_m2 == pytest.approx(36, rel=0.02)
    middle = colormaps["Reds"]((80 - 60 - 3.4) / 30)  # Half the triangle lies left of x = 3.4.
    assert np.median(pixels[pixels[..., 3] > 0], axis=0) == pytest.approx(middle, abs=0.02)

    axes = radio_map.plot(Figure().subplots())
    (canvas := FigureCanvasAgg(axes.figure)).draw()
    column, row = axes.transData.transform([(3.0, 3.0), (5.4, 5.85)]).astype(int).T
    within, beyond = np.asarray(canvas.buffer_rgba())[::-1][row, column] / 255
    assert within == pytest.approx(colormaps["Reds"](17 / 30), abs=0.03) and (beyond == 1).all()


@pytest.mark.parametrize("bearing_deg", [0, 130, -75])
def test_north_the_scale_bar_and_a_far_transmitter_are_true(bearing_deg):
    frame, geod = LocalFrame(47, 8, bearing_deg), Geod(ellps="WGS84")
    longitude_deg, latitude_deg, _ = geod.fwd(*frame.to_wgs84([5.4, 6])[::-1], 250, 2000)
    mast = (*frame.to_xy(latitude_deg, longitude_deg), 10)
    axes = mapped(flight(frame=frame, transmitter_xyz_m=mast))[0].plot(Figure().subplots())
    drawn = {artist.get_gid(): artist for artist in axes.get_children()}
    (tip, _, notch, *_) = drawn["north"].get_xy()
    (lat_0, lat_1), (lon_0, lon_1) = frame.to_wgs84([notch, tip])
    assert geod.inv(lon_0, lat_0, lon_1, lat_1)[0] == pytest.approx(0, abs=0.1)
    assert f"{np.ptp(drawn['scale'].get_xdata()):g} m" in [text.get_text() for text in axes.texts]
    assert "Transmitter, 2 km from the centre at 250°" in axes.get_legend_handles_labels()[1]
    assert np.ptp(axes.get_xlim()) < 20


@settings(max_examples=60)
@given(st.floats(0.5, 5000), st.floats(0.5, 5000), st.floats(-1e4, 1e4), st.floats(-1e4, 1e4))
def test_the_view_holds_any_map_in_a_usable_shape(width_m, length_m, x_m, y_m):
    overlays = Overlays([], np.empty((0, 2)), None, np.array([x_m, y_m]), None)
    left, right, near, far = view((0, width_m, 0, length_m), overlays)
    assert left < 0 < width_m < right and near < 0 < length_m < far
    assert 0.199 < (far - near) / (right - left) < 2.501
    assert max(right - left, far - near) < 2 * max(width_m, length_m)


def test_a_route_is_never_invented():
    shuffled = flight().select(np.random.default_rng(0).permutation(len(XY)))
    overlays = Overlays.of(shuffled)
    assert not overlays.route and len(overlays.spots_xy) == len(XY)
    with_gap = Overlays.of(flight().select(np.abs(XY[:, 0] - 5.4) > 3))
    assert [np.ptp(stretch[:, 0]) for stretch in with_gap.route] == pytest.approx(
        [1.2, 1.2], abs=1.3
    )


def test_a_folder_gets_each_format_and_keeps_the_users_own(tmp_path):
    (tmp_path / "map-5m.pdf").write_text("mine")
    mapped(flight(), tmp_path, formats=["PDF,svg"])
    assert {p.name for p in tmp_path.glob("map.[ps]*")} == {"map.pdf", "map.svg"}
    with (tmp_path / "map.pdf").open("ab") as file:
        file.write(b"a reader's notes\n%%EOF\n")
    mapped(flight(), tmp_path, force=True)
    assert {p.name for p in tmp_path.glob("map*.[ps]*")} == {"map.png", "map.pdf", "map-5m.pdf"}


@pytest.mark.parametrize(
    ("name", "options", "error"),
    [
        ("fig.jpg", {}, "one figure in .png"),
        ("fig.pdf", {"formats": ["svg"]}, "--format has no effect"),
        ("fig.pdf", {"panels": ["std"]}, "needs an uncertainty"),
        ("fig.pdf", {"panels": ["margin"]}, "several cells"),
        ("out", {"formats": ["eps"]}, "png, pdf or svg"),
        ("out", {"colour_range": (-50, -80)}, "lower first"),
        ("out", {"colour_range": (np.nan, 3)}, "lower first"),
        ("out", {"colour_map": "virdis"}, "such as viridis"),
        ("out", {"clip": TRIANGLE + 500}, "holds no part of the map"),
    ],
)
def test_a_wrong_choice_is_named_and_nothing_is_written(tmp_path, name, options, error):
    if "clip" in options:
        options = {"clip": polygon_file(tmp_path, options["clip"])}
    with pytest.raises(InputError, match=error):
        mapped(flight(), tmp_path / name, **options)
    assert not (tmp_path / name).exists()


def test_no_folder_is_named_like_a_figure(tmp_path):
    with pytest.raises(RadioSurveyError, match="names a figure"):
        radiosurvey.demo(tmp_path / "fig.pdf")


def test_a_png_is_cropped_as_by_matplotlib_itself():
    maps = mapped(flight())
    map_figure(maps).savefig(theirs := io.BytesIO(), format="png", dpi=60, bbox_inches="tight")
    ours = rendered(map_figure(maps), "png", "map", 60)
    np.testing.assert_array_equal(*(imread(io.BytesIO(b)) for b in (ours, theirs.getvalue())))
