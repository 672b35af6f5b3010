import base64
import io

import numpy as np
import pytest
import rasterio
from PIL import Image
from pyproj import Transformer
from rasterio.transform import Affine

from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.figures.backdrop import Backdrop
from tests.builders import lawnmower_xy, make_set

XY = lawnmower_xy(lines=9, step_m=1.2)
SURVEY = make_set(XY, -XY[:, 0], frame=LocalFrame(47, 8, 30), grid_spacing_m=1.2)
TILES = "http://127.0.0.1:1/{z}/{x}/{y}.png"
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def write(path, pixels, crs="EPSG:32632", pixel=0.25, turn=0, at=(47, 8), palette=None, **more):
    """A GeoTIFF whose middle lies at `at`."""
    count, height, width = pixels.shape
    if crs:
        middle = Transformer.from_crs(4326, crs, always_xy=True).transform(*at[::-1])
        placed = Affine.translation(*middle) @ Affine.rotation(turn) @ Affine.scale(pixel, -pixel)
        more |= {"crs": crs, "transform": placed @ Affine.translation(-width / 2, -height / 2)}
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=pixels.dtype, **more
    ) as file:
        if palette:
            file.write_colormap(1, palette)
        file.write(pixels)
    return path


def spot(ground, mark, dtype="uint8", size=400):
    pixels = np.empty((len(ground), size, size), dtype)
    pixels[:] = np.reshape(ground, (-1, 1, 1))
    middle = slice(size // 2 - size // 40, size // 2 + size // 40)
    pixels[:, middle, middle] = np.reshape(mark, (-1, 1, 1))
    return pixels


@pytest.mark.parametrize(
    ("pixels", "profile", "colour"),
    [
        (spot([0, 90, 0], [250, 0, 0]), {"turn": 40}, (250, 0, 0)),
        (spot([0, 9, 0, 255], [0, 0, 250, 255]), {"crs": "EPSG:4326", "pixel": 3e-6}, (0, 0, 250)),
        (spot([20], [240]), {"crs": "EPSG:2263", "pixel": 1}, (240, 240, 240)),
        (spot([300], [9000], "uint16"), {"crs": "EPSG:3857"}, (255, 255, 255)),
        (spot([-5], [np.pi], "float32"), {"nodata": np.nan}, (255, 255, 255)),
        (spot([1], [7]), {"palette": {1: (0, 0, 0), 7: (250, 200, 0)}}, (250, 200, 0)),
        (spot([20], [240], size=3000), {"pixel": 0.016}, (240, 240, 240)),
    ],
    ids=["turned RGB", "RGBA in degrees", "grey in feet", "16 bits", "float", "palette", "large"],
)
def test_a_mark_at_the_origin_keeps_its_place_and_colour(tmp_path, pixels, profile, colour):
    backdrop = Backdrop.of([SURVEY], write(tmp_path / "a.tif", pixels, **profile), None, None)
    picture = Image.open(io.BytesIO(base64.b64decode(backdrop.picture.partition(",")[2])))
    rows, columns = np.nonzero(abs(np.array(picture.convert("RGB"), int) - colour).max(2) < 25)
    west, east, south, north = backdrop.extent_m
    assert west + (columns.mean() + 0.5) / picture.width * (east - west) == pytest.approx(
        0, abs=0.1
    )
    assert north - (rows.mean() + 0.5) / picture.height * (north - south) == pytest.approx(
        0, abs=0.1
    )
    assert max(picture.size) <= 2048


def test_a_background_that_covers_a_part_says_so(tmp_path, caplog):
    Backdrop.of([SURVEY], write(tmp_path / "a.tif", spot([9], [99], size=100)), None, None)
    assert "covers only" in caplog.text


def test_what_cannot_be_a_background_is_refused_before_anything_is_written(cli, tmp_path):
    SURVEY.save(tmp_path / "s.h5")
    SURVEY.with_info(frame=None).save(tmp_path / "local.h5")
    good = write(tmp_path / "good.tif", spot([9], [99]))
    (tmp_path / "cut.tif").write_bytes(good.read_bytes()[:20_000])
    for error, *options in (
        ("does not cover", "--background", write(tmp_path / "a.tif", spot([9], [9]), at=(47.1, 8))),
        ("does not cover", "--background", write(tmp_path / "b.tif", spot([0], [0]), nodata=0)),
        ("no coordinate system", "--background", write(tmp_path / "c.tif", spot([9], [9]), None)),
        ("cannot be read as a GeoTIFF", "--background", tmp_path / "s.h5"),
        ("cannot be read as a GeoTIFF", "--background", tmp_path / "cut.tif"),
        ("is no file", "--background", tmp_path / "none.tif"),
        ("{z}, {x} and {y}", "--tiles", "http://127.0.0.1:1/map"),
        ("{z}, {x} and {y}", "--tiles", "javascript:{z}/{x}/{y}"),
        ("Fill in {key}", "--tiles", TILES + "?k={key}"),
        ("no effect", "--attribution", "Ours"),
    ):
        cli("map", tmp_path / "s.h5", "-o", tmp_path / "map", *options, error=error)
    cli("map", tmp_path / "local.h5", "-o", tmp_path / "map", "--tiles", TILES, error="georefer")
    cli("map", tmp_path / "s.h5", "-o", tmp_path / "a.pdf", "--background", good, error="no effect")
    assert not (tmp_path / "map").exists()


def test_force_leaves_a_background_that_is_an_earlier_map(cli, tmp_path):
    SURVEY.save(tmp_path / "s.h5")
    command = "map", tmp_path / "s.h5", "-o", tmp_path, "--estimator", "knn"
    cli(*command)
    before = (tmp_path / "map.tif").read_bytes()
    cli(*command, "--force", "--background", tmp_path / "map.tif", error="map.tif")
    assert (tmp_path / "map.tif").read_bytes() == before
