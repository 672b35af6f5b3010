"""One field, saved as each program would."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import shapely
from pyogrio import raw

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.survey.polygon_files import read_outline

# On UTM zone 32's central meridian at the equator, 0.001 degrees are 111.275 m and 110.530 m.
DEGREES = np.array([[9, 0], [9.001, 0], [9, 0.001], [9, 0]])
UTM = [[500_000, 0], [500_111.275, 0], [500_000, 110.530], [500_000, 0]]
RING = "<LinearRing><coordinates>\n 9,0,5 9.001, 0,5\n\t9,0.001,5 9,0,5</coordinates></LinearRing>"
POLYGON = f"<Polygon><outerBoundaryIs>{RING}</outerBoundaryIs></Polygon>"
PIN = "<Placemark><Point><coordinates>9,1</coordinates></Point></Placemark>"


def kml(shapes=POLYGON):
    body = f"<Document><Folder>{PIN}<Placemark>{shapes}</Placemark></Folder></Document>"
    return f'<?xml version="1.0"?><kml xmlns="http://www.opengis.net/kml/2.2">{body}</kml>'


def geojson(corners, crs):
    named = {"type": "name", "properties": {"name": crs}}
    return json.dumps({"type": "Polygon", "crs": named, "coordinates": [corners]})


def test_every_format_gives_the_same_corners(tmp_path):
    (tmp_path / "a.KML").write_text(kml())
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as archive:
        archive.writestr("doc.kml", kml())
        archive.writestr("files/photo.jpg", bytes(900_000))
    (tmp_path / "utm.geojson").write_text(geojson(UTM, "urn:ogc:def:crs:EPSG::32632"))
    (tmp_path / "wgs84.json").write_text(geojson(DEGREES.tolist(), "EPSG:4326"))
    shapes = shapely.to_wkb([shapely.Polygon(UTM)])
    for name in ("a.gpkg", "a.shp"):
        raw.write(str(tmp_path / name), shapes, [], [], geometry_type="Polygon", crs="EPSG:32632")
    for name in ("a.KML", "a.kmz", "utm.geojson", "wgs84.json", "a.gpkg", "a.shp"):
        corners = read_outline(tmp_path / name)
        assert np.unique(corners.round(7), axis=0) == pytest.approx(np.unique(DEGREES, axis=0))

    script = (
        "import sys, pathlib; from radiosurvey.acquisition.survey.polygon_files import read_outline"
        "\nread_outline(pathlib.Path(sys.argv[1])); assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.gpkg"], check=True)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.kml", kml(POLYGON * 2), "2 polygons"),
        (
            "a.kml",
            kml(POLYGON.replace("</Poly", f"<innerBoundaryIs>{RING}</innerBoundaryIs></Poly")),
            "1 holes",
        ),
        ("a.kml", kml()[:-9], "not valid KML"),
        ("a.kml", kml().replace("9.001", "east"), "in numbers"),
        ("a.kmz", kml(), "no KMZ"),
        ("a.gpkg", kml(), "no .gpkg"),
        ("a.gpkg", "SQLite format 3, cut short", "no .gpkg"),
        ("a.json", geojson(UTM, "EPSG:1"), "cannot be converted"),
        ("a.json", geojson(UTM, "EPSG:4326"), "longitude, latitude"),
        ("a.json", geojson(DEGREES.tolist(), "EPSG:32632"), "look like degrees"),
        ("a.json", json.dumps({"type": "Polygon", "coordinates": [UTM]}), "name its coordinate"),
        pytest.param("a.json", " " * 600_000, r"has 0\.60 MB; .* is 0\.5 MB", id="large"),
    ],
)
def test_an_unusable_file_is_refused_with_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_outline(tmp_path / name)
