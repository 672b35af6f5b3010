"""Turns the user's GeoTIFF into a picture that lies under the interactive map."""

import io
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from PIL import Image
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import RasterioError
from rasterio.transform import Affine
from rasterio.warp import reproject
from rasterio.windows import Window

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.figures.pages import data_url
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_log = logging.getLogger(__name__)
_MAX_PIXELS, _MIN_PIXELS = 2048, 512  # On the picture's side.
_MARGIN, _LEAST_MARGIN_M = 0.4, 10.0  # Around the readings; the first is a share of their extent.
_MOSTLY = 0.98


def warped_picture(
    path: Path, frame: LocalFrame, sets: Sequence[MeasurementSet]
) -> tuple[str, tuple[float, ...]]:
    """Warp a GeoTIFF onto a square around the sets' rows, in a frame whose y is north."""
    xy = np.concatenate([_places(part, frame) for part in sets])
    if not len(xy):
        raise InputError(f"{sets[0].info.source} has no usable readings to lay on a background.")
    span_m = float(np.ptp(xy, axis=0).max())
    side_m = span_m + 2 * max(_MARGIN * span_m, _LEAST_MARGIN_M)
    west, south = ((xy.min(axis=0) + xy.max(axis=0) - side_m) / 2).tolist()
    square = Affine(side_m, 0, west, 0, -side_m, south + side_m)  # From shares of its sides.
    if not path.is_file():
        raise InputError(f"The background {path} is no file.")
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # That it has no position is an error below.
            rasterio.open(path.resolve(), driver="GTiff") as file,
        ):
            if not file.crs or file.transform.is_identity:
                raise InputError(
                    f"The background {path} has no coordinate system or no position; export it "
                    "from a GIS program as a GeoTIFF."
                )
            rgba = _warped(file, frame, square)
    except (RasterioError, ProjError) as error:
        raise InputError(f"The background {path} cannot be read as a GeoTIFF: {error}") from error
    column, row = (np.array(~square @ tuple(xy.T)) * len(rgba)).astype(int)
    if not (covered := np.mean(rgba[row, column, 3] > 0)):
        latitude_deg, longitude_deg = frame.to_wgs84(xy.mean(axis=0))
        raise InputError(
            f"The background {path} does not cover the survey, which lies around latitude "
            f"{latitude_deg:.5f}, longitude {longitude_deg:.5f}."
        )
    if covered < _MOSTLY:
        _log.warning("The background covers only %.0f %% of the readings.", 100 * covered)
    Image.fromarray(rgba).save(image := io.BytesIO(), "WEBP", quality=80, method=1)
    return data_url(image.getvalue(), "image/webp"), (west, west + side_m, south, south + side_m)


def _places(part: MeasurementSet, frame: LocalFrame) -> Array:
    """Where a set's map has rows, in another frame."""
    xy = part.all_xy[part.kept | part.below_limit]
    return frame.to_xy(*part.info.frame.to_wgs84(xy)) if part.info.frame else xy[:0]


def _warped(file: Any, frame: LocalFrame, square: Affine) -> Array:
    """Read only what lies in the square, no finer than it is shown: (N, N, 4) of uint8."""
    local = CRS(proj="aeqd", lat_0=frame.latitude_deg, lon_0=frame.longitude_deg, datum="WGS84")
    to_file = Transformer.from_crs(local, file.crs.to_wkt(), always_xy=True)
    shares = np.mgrid[0:1:9j, 0:1:9j].reshape(2, -1)
    pixels = np.array(~file.transform @ to_file.transform(*(square @ tuple(shares))))
    size = np.array([file.width, file.height])
    low = np.floor(pixels.min(axis=1) - 1).clip(0, size)
    counts = np.ceil(pixels.max(axis=1) + 1).clip(0, size) - low
    if not (np.isfinite(pixels).all() and counts.all()):
        return np.zeros((1, 1, 4), np.uint8)
    across = np.ptp(pixels, axis=1)
    width, height = np.ceil(counts * np.minimum(1, _MAX_PIXELS / across)).astype(int).tolist()
    source = _colours(file, Window(*low, *counts), (height, width))
    side = int(np.clip(across.max(), _MIN_PIXELS, _MAX_PIXELS))
    placed = Affine.translation(*low) @ Affine.scale(*(counts / [width, height]))
    reproject(
        source,
        rgba := np.zeros((4, side, side), np.uint8),
        src_transform=file.transform @ placed,
        src_crs=file.crs,
        dst_transform=square @ Affine.scale(1 / side),
        dst_crs=local.to_wkt(),
        resampling=Resampling.bilinear,
    )
    return np.ascontiguousarray(rgba.transpose(1, 2, 0))


def _colours(file: Any, window: Window, shape: tuple[int, int]) -> Array:
    """Read a window as red, green, blue and opacity: (4, *shape) of uint8."""
    kinds, rgb = list(file.colorinterp), (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
    bands = [n for n, kind in enumerate(kinds, 1) if kind != ColorInterp.alpha]
    if set(rgb) <= set(kinds):
        bands = [kinds.index(colour) + 1 for colour in rgb]
    bands, has_palette = bands[: 3 if len(bands) >= 3 else 1], kinds[0] == ColorInterp.palette
    how = Resampling.nearest if has_palette else Resampling.average
    read = file.read(bands, window=window, out_shape=shape, resampling=how, masked=True)
    valid = ~np.ma.getmaskarray(read).all(axis=0) & np.isfinite(read.data).all(axis=0)
    values = read.data
    if has_palette:
        table = np.array(list(file.colormap(1).values()), np.uint8)
        *values, opacity = table[values[0].clip(0, len(table) - 1)].transpose(2, 0, 1)
        valid &= opacity > 0
    elif values.dtype != np.uint8 and valid.any():
        least, low, high, most = np.percentile(values[:, valid], [0, 1, 99, 100])
        ends = (low, high) if low < high else (least, most)  # A drawing is nearly all paper.
        values = np.interp(np.nan_to_num(values), ends, [0, 255])
    rgba = np.empty((4, *shape), np.uint8)
    rgba[:3], rgba[3] = np.nan_to_num(values), 255 * valid
    return rgba
