"""Estimates a map as far from its readings as its own uncertainty allows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_edt

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.any_column import ColumnModel
from radiosurvey.estimation.maps.canvas import Canvas
from radiosurvey.estimation.maps.fitting import predict
from radiosurvey.estimation.maps.overlays import inside

_UNKNOWN_SHARE = 0.5  # Of the variance that readings can remove, this much may be left.
FINE_DB = 1.0  # An estimate as sure as this is always worth showing.
_SPECK = 50  # A blank is at least about twice this fraction of the map wide.
_ON_TRACK = 0.75  # In grid spacings or pixels. It takes in the corners of a grid point's square.


def known_area(
    canvas: Canvas,
    model: Any,
    placed: Callable[[Array], Array] = np.asarray,
) -> tuple[Canvas, Array, Array | None]:
    """Return the canvas with the pixels that a fitted model knows, and its estimate and deviation.

    The map grows outwards from the track, so nothing is estimated deep in the blank. `placed` gives
    pixels (M, 2) their heights, if the model needs them. An estimator that states no uncertainty
    keeps the canvas as it is.
    """
    levels = model.estimator if isinstance(model, ColumnModel) else model
    if canvas.distance_m is None or not hasattr(levels, "prior_std_db_"):
        return canvas, *predict(model, placed(canvas.points[canvas.shown]))
    shape, pixel_m = (len(canvas.y_m), len(canvas.x_m)), canvas.x_m[1] - canvas.x_m[0]
    allowed = inside(canvas.clip_xy, canvas.points)
    on_track = canvas.distance_m <= max(
        _ON_TRACK * max(canvas.spacing_m, pixel_m), canvas.distance_m[canvas.shown].min()
    )
    mean_db, std_db = np.full((2, len(allowed)), np.nan)
    ring, most_db, steps = canvas.shown, np.nan, max(shape) / _SPECK
    speck = max(steps, canvas.spacing_m / pixel_m)
    while ring.any():
        mean_db[ring], std_db[ring] = levels.predict(placed(canvas.points[ring]), return_std=True)
        if np.isnan(most_db):
            most_db = _most_std_db(levels, mean_db[ring & on_track], std_db[ring & on_track])
        away = _steps_from(((std_db <= most_db) | (on_track & canvas.shown)).reshape(shape))
        # A speck or strip of doubt, as along the edge of a shadow, stays on the map.
        rest = (away > speck).reshape(shape)
        known = allowed & ~canvas.holes & (_steps_from(rest) > speck if rest.any() else True)
        untried, steps = allowed & ~canvas.holes & np.isnan(std_db), 3 * steps
        is_open = (known | (away < 1.5))[untried].any()
        ring = untried & (known | (away <= steps)) & is_open
    # A hole reaches as far from its rows as the map does from its readings.
    is_near = canvas.near | (canvas.distance_m <= np.percentile(canvas.distance_m[known], 90))
    canvas = replace(canvas, near=known | (canvas.holes & is_near & allowed))
    if isinstance(model, ColumnModel):
        return canvas, *model.scale.restored(mean_db[known], std_db[known])
    return canvas, mean_db[known], std_db[known]


def _steps_from(marked: Array) -> Array:
    """Each pixel's distance in pixels from the nearest marked one, row by row."""
    steps: Array = distance_transform_edt(~marked).ravel()
    return steps


def _most_std_db(model: Any, mean_db: Array, std_db: Array) -> float:
    """The greatest standard deviation that is shown, from the estimates on the track.

    Without any reading nearby, a level is as uncertain as the model's field, or as the field varies
    over the area with its trend. An estimate less sure than the latter is no better than the mean.
    """
    least, over_area = np.median(std_db) ** 2, mean_db.var() + np.mean(std_db**2)
    most = max(model.prior_std_db_**2, over_area)
    return float(max(np.sqrt(min(least + _UNKNOWN_SHARE * (most - least), over_area)), FINE_DB))
