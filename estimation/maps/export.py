"""A map as files for other programs: GeoTIFF, KMZ and CSV."""

import io
import warnings
import zipfile
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba
from numpy.polynomial import chebyshev
from PIL import Image
from pyproj import Transformer

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.files import atomic_output, write_bytes
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.estimation.maps.best_server import BestServer
from radiosurvey.estimation.maps.holes import HOLE_COLOUR, hole_label
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.processing.sets.tables import write_columns

_KMZ_PIXELS, _BLOCK_PIXELS = 600, 4_000_000  # The least a side, and the most at a time.
_NODES = 9  # A side, at which a change of projection is worked out exactly.
_KML = """<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2">
<GroundOverlay>
  <name>{name}</name>
  <description>{description}</description>
  <Icon><href>map.png</href></Icon>
  <LatLonBox>
    <north>{north:.8f}</north><south>{south:.8f}</south>
    <east>{east:.8f}</east><west>{west:.8f}</west>
  </LatLonBox>
</GroundOverlay>
</kml>
"""


def write_geotiff(path: Path, radio_map: RadioMap, frame: LocalFrame) -> None:
    """Write the map as a GeoTIFF, north-up in its UTM zone.

    Band 1 is the value, and band 2 its standard deviation, if any. A best-server map adds its
    margin and, last, the cell's number, which the band's tags name. A map with holes has a band
    that is 1 in them and 0 where it has a value.
    """
    info = radio_map.measurements.info
    rasters = {
        (info.column.label if info.column else "value", info.unit): radio_map.value_db,
        ("standard deviation", radio_map.spread_unit): radio_map.std_db,
    }
    if best := radio_map if isinstance(radio_map, BestServer) else None:
        rasters["margin", "dB"] = best.margin_db
    if radio_map.too_weak.any():
        rasters["hole", ""] = np.select(
            [radio_map.too_weak, np.isfinite(radio_map.value_db)], [1, 0], np.nan
        )
    if best:
        rasters["cell", ""] = best.server + 1
    cells = {str(number): cell for number, cell in enumerate(best.cells if best else (), 1)}
    write_bands(path, radio_map, frame, rasters, **cells)


def write_bands(
    path: Path,
    radio_map: RadioMap,
    frame: LocalFrame,
    rasters: Mapping[tuple[str, str], Array | None],
    **last_tags: str,
) -> None:
    """Write rasters on a map's pixels as a GeoTIFF's bands. Their keys are name and unit."""
    import rasterio  # GDAL is slow to load, and only georeferenced maps need it.

    info = radio_map.measurements.info
    zone = int((frame.longitude_deg + 180) // 6) % 60 + 1
    crs = f"EPSG:{(32600 if frame.latitude_deg >= 0 else 32700) + zone}"
    to_utm = _from_wgs84(crs)
    east, north = to_utm.transform(*_corners(radio_map, frame))
    pixel_m = radio_map.pixel_m / 2  # Finer, so that turning the raster hardly moves a value.
    eastings = np.arange(east.min(), east.max(), pixel_m) + pixel_m / 2
    northings = np.arange(north.max(), north.min(), -pixel_m) - pixel_m / 2

    def pixels(rows: Array) -> Array:
        def to_xy(x: Array, y: Array) -> Array:
            return frame.to_xy(*to_utm.transform(x, y, direction="INVERSE"))

        return _pixel_numbers(radio_map, _projected(to_xy, eastings, rows))

    blocks = np.array_split(northings, len(northings) * len(eastings) // _BLOCK_PIXELS + 1)
    pixel = np.vstack([pixels(rows) for rows in blocks])
    bands = {key: np.append(r, np.nan).astype("f4") for key, r in rasters.items() if r is not None}
    profile = {
        "driver": "GTiff",
        "width": len(eastings),
        "height": len(northings),
        "count": len(bands),
        "dtype": "float32",
        "nodata": np.nan,
        "compress": "deflate",
        "crs": crs,
        "transform": rasterio.Affine(pixel_m, 0, east.min(), 0, -pixel_m, north.max()),
    }
    with rasterio.open(image := io.BytesIO(), "w", **profile) as file:
        file.write(np.array(list(bands.values()))[:, pixel])
        file.descriptions, file.units = zip(*bands, strict=True)
        file.update_tags(len(bands), **last_tags)
        file.update_tags(
            source=info.title,
            height=f"{radio_map.height_m:.1f} m {info.height_datum}",
            software=f"radiosurvey {__version__}",
        )
    write_bytes(path, image.getbuffer())


def is_geotiff(path: Path) -> bool:
    """Whether `write_geotiff` wrote a file."""
    import rasterio

    with warnings.catch_warnings(action="ignore"), rasterio.open(path) as file:
        return str(file.tags().get("software")).startswith("radiosurvey ")


def write_kmz(path: Path, radio_map: RadioMap, frame: LocalFrame) -> None:
    """Write the map as a picture draped on the ground, for Google Earth."""
    latitude_deg, longitude_deg = _corners(radio_map, frame)
    longitude_deg = np.unwrap(longitude_deg, period=360)  # The map may straddle 180 degrees.
    north, south, east, west = (
        latitude_deg.max(),
        latitude_deg.min(),
        longitude_deg.max(),
        longitude_deg.min(),
    )
    count = max(_KMZ_PIXELS, *radio_map.value_db.shape)
    share = (np.arange(count) + 0.5) / count
    longitudes, latitudes = west + share * (east - west), north - share * (north - south)
    xy = _projected(lambda east, north: frame.to_xy(north, east), longitudes, latitudes)
    picture, info, scale = io.BytesIO(), radio_map.measurements.info, radio_map.scale
    colours = colormaps[scale.colour_map].with_extremes(bad=(0, 0, 0, 0))
    pixels = colours((np.append(radio_map.value_db, np.nan) - scale.low) / (scale.high - scale.low))
    pixels[np.append(radio_map.too_weak, False)] = to_rgba(HOLE_COLOUR)
    rgba = (255 * pixels).astype(np.uint8)[_pixel_numbers(radio_map, xy)]
    Image.fromarray(rgba).save(picture, "png")
    description = f"From {scale.low:.1f} to {scale.high:.1f} {info.unit}, in {scale.colour_map}."
    if scale.colour_map == "viridis":
        description = f"From {scale.low:.1f} (purple) to {scale.high:.1f} (yellow) {info.unit}."
    if radio_map.too_weak.any():
        description += f" Grey: {hole_label(radio_map.measurements).lower()}."
    kml = _KML.format(
        name=escape("".join(filter(str.isprintable, info.title))),
        description=escape(escape(description)),  # Viewers read it as HTML.
        north=north,
        south=south,
        east=east,
        west=west,
    )
    with atomic_output(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr("doc.kml", kml)
        archive.writestr("map.png", picture.getvalue())


def is_kmz(path: Path) -> bool:
    """Whether `write_kmz` wrote a file."""
    with zipfile.ZipFile(path) as archive:
        start = _KML.partition("{")[0].encode()
        is_alike = archive.namelist() == ["doc.kml", "map.png"]
        return is_alike and archive.open("doc.kml").read(len(start)) == start


def write_map_csv(path: Path, radio_map: RadioMap) -> None:
    """Write a row for each pixel that is not blank: the columns of `to_dataframe`, rounded."""
    columns = {
        name: column.round(8 if name.endswith("_deg") else 3)
        if column.dtype.kind == "f"
        else column
        for name, column in radio_map.columns().items()
    }
    write_columns(path, columns)


@cache
def _from_wgs84(crs: str) -> Transformer:
    return Transformer.from_crs("EPSG:4326", crs)


def _projected(to_xy: Callable[[Array, Array], Array], columns: Array, rows: Array) -> Array:
    """Positions (rows, columns, 2) of a grid in another projection, interpolated from a few."""
    nodes = chebyshev.chebpts2(_NODES)  # From -1 to 1.
    exact = to_xy(*np.meshgrid(*(np.interp(nodes, [-1, 1], a[[0, -1]]) for a in (columns, rows))))
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, _NODES - 1))
    of_column, of_row = (
        chebyshev.chebvander(np.linspace(-1, 1, len(axis)), _NODES - 1) @ to_series
        for axis in (columns, rows)
    )
    return np.stack([of_row @ exact[..., n] @ of_column.T for n in range(2)], axis=-1)


def _pixel_numbers(radio_map: RadioMap, xy: Array) -> Array:
    """The index into a flattened raster at positions (..., 2), and -1 outside the map."""
    numbers = np.arange(radio_map.value_db.size, dtype=float).reshape(radio_map.value_db.shape)
    return np.nan_to_num(radio_map.sample(numbers, xy), nan=-1).astype(np.int32)


def _corners(radio_map: RadioMap, frame: LocalFrame) -> tuple[Array, Array]:
    left, right, near, far = radio_map.extent_m
    return frame.to_wgs84([(left, near), (left, far), (right, far), (right, near)])
