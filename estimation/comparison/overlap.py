"""Maps two surveys on the same pixels, where both have measured."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.comparison.matching import Pair
from radiosurvey.estimation.maps.canvas import Canvas, TooFewPlacesError, pixel_axes
from radiosurvey.estimation.maps.fitting import MapOptions, fit_set, predict
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.rasters import pixel_centres
from radiosurvey.processing.quality.dips import judge_dips


def overlapping_maps(pair: Pair, options: MapOptions) -> tuple[RadioMap, RadioMap]:
    """Return the maps of A and B. Each is blank wherever the other survey has not been."""
    canvases = [Canvas.around(part, options) for part in pair]
    blanks = [
        canvas.radio_map(part, np.zeros(canvas.shown.sum()), None, replace(options, threshold_db=0))
        for part, canvas in zip(pair, canvases, strict=True)
    ]
    extents = np.array([blank.extent_m for blank in blanks])
    low, high = extents[:, ::2].max(axis=0), extents[:, 1::2].min(axis=0)
    x_m, y_m, _ = pixel_axes(low, high, min(blank.pixel_m for blank in blanks))
    points = pixel_centres(x_m, y_m)
    holes = np.array([blank.sample(1.0 * blank.too_weak, points) == 1 for blank in blanks])
    heard = np.array([np.isfinite(blank.sample(blank.value_db, points)) for blank in blanks])
    if not heard.all(axis=0).any():
        apart_m = np.hypot(*(pair.a.xy.mean(axis=0) - pair.b.xy.mean(axis=0)))
        raise TooFewPlacesError(
            f"{pair.a.info.title} and {pair.b.info.title} do not overlap: nowhere did both hear "
            f"the signal. Their centres lie {apart_m:,.0f} m apart."
        )
    near = (heard | holes).all(axis=0)
    clip_xy = next((c.clip_xy for c in canvases if c.clip_xy is not None), None)
    maps = []
    for part, own, shown in zip(pair, canvases, heard & near, strict=True):
        model = fit_set(part, options, own.spacing_m)
        canvas = Canvas(own.spacing_m, x_m, y_m, near, ~shown, clip_xy)
        radio_map = canvas.radio_map(part, *predict(model, points[shown]), options)
        share = model.dropout_share_ if model.uses.dropouts else 0.0
        maps.append(replace(radio_map, model=model, dropout_share=share))
    return maps[0], maps[1]


def residuals(own: RadioMap, other: RadioMap) -> Array:
    """Return a map's readings where both maps have values, less the mean of both maps: (N, 3).

    The columns are x, y and that level. Taking out what both maps share keeps a slope of the field
    from showing as a difference, where one survey passed a little to the side of the other.
    """
    part, common_db = own.measurements, (own.value_db + other.value_db) / 2
    xy, value_db = part.all_xy, np.where(part.kept, part.rows["value_db"], np.nan)
    if own.dropout_share:  # The map has discounted them too.
        times_s = part.rows["time_s"][part.kept] if "time_s" in part.rows else None
        value_db[
            np.flatnonzero(part.kept)[judge_dips(part.xy, part.value_db, times_s).isolated]
        ] = np.nan
    if (below := part.below_limit).any():  # Without them, what is left would be too high.
        value_db[below] = np.minimum(
            part.rows["limit_db"][below], own.sample(own.value_db, xy[below])
        )
    used = np.isfinite(value_db + own.sample(common_db, xy))
    nearest = ndimage.distance_transform_edt(np.isnan(common_db), return_indices=True)[1]
    steps = ((xy[used] - own.points[0]) / own.pixel_m).T[::-1]
    there_db = ndimage.map_coordinates(common_db[tuple(nearest)], steps, order=1, mode="nearest")
    return np.column_stack([xy[used], value_db[used] - there_db])
