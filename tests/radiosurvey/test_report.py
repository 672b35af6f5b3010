"""The report's interactive map, in a real browser."""

import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import rasterio
from matplotlib import colormaps
from PIL import Image
from pyproj import Geod, Transformer
from rasterio.transform import Affine

import radiosurvey
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.figures.pages import render
from radiosurvey.figures.web_map import Layer, View, interactive_map
from tests.browser import chromium, needs_chromium, numbers, opened
from tests.builders import lawnmower_xy, make_set

pytestmark = needs_chromium
FRAME, GEOD = LocalFrame(47, 8, 30), Geod(ellps="WGS84")
MARKUP = "</script><img src=x onerror=alert(1)>$$x$$ & {y}"
RED, MAGENTA = (225, 29, 29), (255, 0, 255)
XY = lawnmower_xy(lines=9, step_m=0.8)
TRANSMITTER = (11.0, 20.0, 2.0)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def on_earth(x_m, y_m, frame=FRAME):
    """The latitude and longitude of a place in a frame, along a geodesic."""
    azimuth_deg = frame.bearing_deg + np.degrees(np.arctan2(x_m, y_m))
    return GEOD.fwd(frame.longitude_deg, frame.latitude_deg, azimuth_deg, np.hypot(x_m, y_m))[1::-1]


def slope(**info):
    info = {"grid_spacing_m": 1.2, "frame": FRAME, "transmitter_xyz_m": TRANSMITTER} | info
    return make_set(XY, -60 + XY[:, 0] - 0.5 * XY[:, 1], **info)


def assert_reads(text, radio_map, raster, xy):
    """A read-out is the raster's value, to its last digit. The position is rounded too."""
    digits = text.split()[0]
    near = radio_map.sample(raster, xy + 0.006 * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]))
    assert np.nanmin(abs(near - float(digits))) <= 0.501 * 10.0 ** -len(digits.partition(".")[2])


def test_each_height_and_layer_shows_and_reads_the_maps_values(browser, tmp_path):
    xy, z_m = np.tile(XY, (2, 1)), np.repeat([7.0, 12.0], len(XY))
    value_db = -60 + xy[:, 0] - 0.5 * xy[:, 1] - z_m + np.random.default_rng(0).normal(size=len(xy))
    info = {"source": MARKUP, "unit": "dB" + MARKUP, "grid_spacing_m": 1.2, "frame": FRAME}
    style = {"colour_range": (-90, -50), "colour_map": "plasma", "title": "Field " + MARKUP}
    survey = make_set(xy, value_db, {"z_m": z_m}, **info)
    maps = radiosurvey.make_maps(survey, tmp_path, estimator="kriging", threshold=-70, **style)
    chance = f"Probability above -70 dB{MARKUP}"
    with opened(browser, tmp_path / "report.html") as reader:
        assert reader.page.inner_text("h1") == "Field " + MARKUP
        assert reader.page.locator(".leaflet-container").count() == 1
        assert reader.options("Height") == ["7.0 m", "12.0 m"]
        reader.page.uncheck("input[name=Route]")
        for radio_map, height in zip(maps, reader.options("Height"), strict=True):
            reader.choose(Height=height)
            for spot in ((60, 150), (-90, -120), (3, 3)):
                read = reader.read(*spot)
                place = numbers(read["x, y"])
                assert_reads(read["Estimate"], radio_map, radio_map.value_db, place)
                assert_reads(read["Standard deviation"], radio_map, radio_map.std_db, place)
                assert_reads(read[chance], radio_map, 100 * radio_map.exceedance, place)
                assert numbers(read["Latitude, longitude"]) == pytest.approx(
                    on_earth(*place), abs=2e-7
                )
                assert read["Estimate"].endswith(MARKUP)
        assert "No data here" in reader.read(-250, 200)

        for layer, colours, low, high in (
            ("Estimate", "plasma", -90, -50),
            ("Standard deviation", "magma", 0, maps[0].scale.std_high),
            (chance, "cividis", 0, 100),
        ):
            reader.choose(Layer=layer)
            picture, value = reader.picture(), numbers(reader.read(3, 3)[layer])[0]
            row, column = picture.shape[0] // 2 - 3, picture.shape[1] // 2 + 3
            expected = colormaps[colours]((value - low) / (high - low), bytes=True)[:3]
            around = picture[row - 1 : row + 2, column - 1 : column + 2]
            assert abs(around - expected).max(axis=2).min() <= 3
            assert layer in reader.page.inner_text("#map .legend")


def test_pan_zoom_scale_phone_and_print_without_a_georeference(browser, tmp_path):
    radiosurvey.make_maps(slope(frame=None, unit="ns"), tmp_path, estimator="knn")
    with opened(browser, tmp_path / "report.html") as reader:
        page = reader.page
        assert "Latitude, longitude" not in reader.read() and not page.locator(".north").count()
        assert reader.options("Layer") == ["Estimate", "Mean of the readings"]
        assert reader.xy(*reader.find(RED)) == pytest.approx(TRANSMITTER[:2], abs=0.25)
        middle = reader.xy()
        step_m = (reader.xy(100, 100) - middle) / 100
        assert step_m[0] == pytest.approx(step_m[1], rel=0.01)
        bar = page.locator(".leaflet-control-scale-line")
        assert bar.bounding_box()["width"] * step_m[0] == pytest.approx(
            numbers(bar.inner_text())[0], rel=0.03
        )

        reader.move(0, 0)
        page.mouse.down()
        reader.move(40, 20)
        reader.move(80, 40)
        page.wait_for_timeout(100)  # Let go at rest, or it glides on.
        page.mouse.up()
        page.wait_for_selector(".leaflet-pan-anim", state="detached")
        assert reader.xy(80, 40) == pytest.approx(middle, abs=0.1)
        page.click(".leaflet-control-zoom-in")
        page.wait_for_timeout(500)
        assert (reader.xy(100, 100) - reader.xy()) / 100 == pytest.approx(step_m / 2, rel=0.02)
        page.click("[title='Show the whole map']")
        assert reader.xy() == pytest.approx(middle, abs=0.1)

        assert page.pdf(format="A4").count(b"/Subtype /Image") > 1
        assert reader.xy() == pytest.approx(middle, abs=0.1)

    phone = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
    with opened(browser, tmp_path / "report.html", **phone) as reader:
        assert reader.page.evaluate("document.documentElement.scrollWidth") == 360
        reader.ground.tap()
        reader.page.wait_for_selector("output >> text=/Estimate: -6.* ns/")


def test_cells_share_one_map_and_their_pages_link_to_it(browser, tmp_path):
    xy = lawnmower_xy(lines=9, step_m=1.2)
    levels = {MARKUP: -70 - 2 * xy[:, 0], "b": -90 + 2 * xy[:, 0]}
    info = {"metric": "rsrp", "unit": "dBm", "grid_spacing_m": 1.2}
    cells = [make_set(xy, level, cell=name, **info) for name, level in levels.items()]
    (best,) = radiosurvey.make_maps(cells, tmp_path, estimator="knn")
    assert not best.overlays.route and len(best.overlays.spots_xy) > 100  # They have no times.
    own = sorted(tmp_path.glob("cells/*/report.html"))
    assert len(own) == 2 and not any("<script" in path.read_text() for path in own)
    with opened(browser, tmp_path / "report.html") as reader:
        assert set(reader.options("Cell")) == {"All (best server)", *levels}
        for right, name in ((-80, MARKUP), (80, "b")):
            read = reader.read(right, 0)
            place = numbers(read["x, y"])
            assert read["Best server"] == name and name in reader.page.inner_text("#map .legend")
            assert_reads(read["Margin over the next cell"], best, best.margin_db, place)
        reader.choose(Cell=MARKUP)
        read = reader.read(80, 0)
        assert numbers(read["Estimate"])[0] == pytest.approx(-70 - 2 * place[0], abs=1.3)
        assert read["Best server"] == "b"
        reader.page.click("#parts a:text-is('b')")
        reader.page.wait_for_function("document.querySelector('[name=Cell]').value == 'b'")
        reader.page.click("#parts tr:has-text('onerror') >> text=Details")
        reader.page.click("text=interactive map")
        reader.wait()
        assert reader.page.input_value("[name=Cell]") == MARKUP


@pytest.mark.parametrize(
    "frame", [LocalFrame(60, 179.9, 200), LocalFrame(-89.9, 20, 75)], ids=["date line", "pole"]
)
def test_a_long_drive_is_drawn_and_read_where_it_lies(browser, tmp_path, frame):
    level, extent_m = np.zeros((100, 100)), (-10e3, 90e3, -10e3, 90e3)
    level[80, 90], hole = 1, np.zeros((100, 100), bool)
    level[20:30, 10:20], hole[20:30, 10:20] = np.nan, True
    layer = Layer("Level", level, extent_m, colour_map="spring_r")
    level[5, 90] = 1  # Outside the polygon.
    clip_xy = 1e3 * np.array([(-10, -10), (-10, 90), (90, 90), (90, 50)])
    view = View([layer], holes=Layer.of_holes("No service", hole, extent_m), clip_xy=clip_xy)
    page = render("base.html").replace("</body>", f"{interactive_map([view], frame)}</body>")
    (tmp_path / "a.html").write_text(page)
    with opened(browser, tmp_path / "a.html") as reader:
        read = reader.read(*reader.find(MAGENTA))
        place = numbers(read["x, y"])
        assert read["Level"] == "1.00 " and place == pytest.approx((80.5e3, 70.5e3), abs=400)
        latitude, longitude = numbers(read["Latitude, longitude"])
        assert GEOD.inv(longitude, latitude, *on_earth(*place, frame)[::-1])[2] < 0.2
        assert "No service" in reader.read(*reader.find((176, 176, 176), within=1))


def test_a_turned_map_lies_on_its_geotiff(browser, cli, tmp_path):
    landmark = (-4.0, 18.0)
    east, north = Transformer.from_crs(4326, 2056).transform(*on_earth(*landmark))
    pixels = np.full((3, 400, 400), 200, np.uint8)
    pixels[:, 147:153, 97:103] = np.reshape(MAGENTA, (3, 1, 1))
    placed = Affine(0.2, 0, east - 20, 0, -0.2, north + 30)
    profile = {"width": 400, "height": 400, "count": 3, "dtype": "uint8", "crs": "EPSG:2056"}
    with rasterio.open(tmp_path / "site.tif", "w", transform=placed, **profile) as file:
        file.write(pixels)
    slope().save(tmp_path / "s.h5")
    options = "--background", tmp_path / "site.tif", "--attribution", MARKUP, "--estimator", "knn"
    cli("map", tmp_path / "s.h5", "-o", tmp_path, *options)
    with opened(browser, tmp_path / "report.html") as reader:
        assert reader.xy(*reader.find(MAGENTA)) == pytest.approx(landmark, abs=0.15)
        assert reader.xy(*reader.find(RED)) == pytest.approx(TRANSMITTER[:2], abs=0.25)
        assert reader.page.inner_text(".leaflet-control-attribution") == MARKUP
        south, north = (numbers(reader.read(0, up)["Latitude, longitude"]) for up in (-200, 200))
        assert north[0] > south[0] and north[1] == pytest.approx(south[1], abs=2e-7)
        reader.page.fill("[name=Opacity]", "0")
        assert np.median(reader.picture()[280:300, 360:380], (0, 1)) == pytest.approx(200, abs=3)


def test_a_turned_map_lies_on_tiles_that_end_at_a_lower_zoom(browser, cli, tmp_path):
    landmark, asked = (-4.0, 18.0), []
    east, north = Transformer.from_crs(4326, 3857).transform(*on_earth(*landmark))
    spot = (np.array([east, -north]) / (2 * np.pi * 6378137) + 0.5) * 256 * 2**18

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            z, x, y = map(int, self.path.partition(".")[0].split("/")[1:])
            if z != 18:
                return self.send_error(404)
            rows, columns = np.mgrid[:256, :256] + 0.5
            near = np.hypot(256 * x + columns - spot[0], 256 * y + rows - spot[1]) < 3
            tile = np.where(near[..., None], MAGENTA, 200).astype(np.uint8)
            Image.fromarray(tile).save(picture := io.BytesIO(), "PNG")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(picture.getvalue())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        slope().save(tmp_path / "s.h5")
        options = "--tiles", address + "/{z}/{x}/{y}.png?key=a&b=c", "--estimator", "knn"
        assert "any key" in cli("map", tmp_path / "s.h5", "-o", tmp_path, *options)
        assert asked == []
        with opened(browser, tmp_path / "report.html", tiles=address) as reader:
            reader.page.wait_for_selector("img.leaflet-tile-loaded")
            reader.page.wait_for_function("[...document.images].every((i) => i.complete)")
            assert reader.xy(*reader.find(MAGENTA)) == pytest.approx(landmark, abs=0.25)
            assert "127.0.0.1" in reader.page.inner_text(".leaflet-control-attribution")
        server.shutdown()
    assert all(path.endswith(".png?key=a&b=c") for path in asked)
