"""Compares two surveys: their difference, its offset and spread, and where it has changed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.comparison.changes import Changes, marked
from radiosurvey.estimation.comparison.difference import Comparison, Difference, Region
from radiosurvey.estimation.comparison.finding import finding
from radiosurvey.estimation.comparison.intervals import mean_of, spread_of
from radiosurvey.estimation.comparison.matching import Pair, matched, name_of
from radiosurvey.estimation.comparison.overlap import overlapping_maps, residuals
from radiosurvey.estimation.comparison.squares import Squares
from radiosurvey.estimation.maps.canvas import TooFewPlacesError, on_one_scale
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.scale import Scale, value_range
from radiosurvey.processing.sets.measurement_set import MeasurementSet

RISK = 0.05  # Of any false region in a whole comparison.
_LEAST_SQUARES, _HALF_HEIGHT_WIDTH = 12, 2.355
_COLOURED, _LEAST_SCALE_DB = 99.5, 3.0  # The percentile that the colours reach; their least end.


def compare_sets(
    a: Sequence[MeasurementSet],
    b: Sequence[MeasurementSet],
    options: MapOptions,
    least_db: float,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Comparison:
    """Compare two surveys, each given as a set for every cell or channel.

    A change of less than `least_db` is never marked. The colours of `options` are the difference's.
    """
    pairs, notes = matched(a, b)
    found, refusals = [], []
    for done, pair in enumerate(pairs):
        progress(done, len(pairs))
        try:
            found.append(_difference(pair, options, RISK / len(pairs), least_db))
        except TooFewPlacesError as error:
            refusals.append(error)
            notes.append(f"{name_of(pair.a) or 'One height'} is left out: {error}")
    progress(len(pairs), len(pairs))
    if not found:
        raise refusals[0]
    layers = _on_one_scale([layer for layer, _ in found], options)
    steady = np.vstack([squares for _, squares in found])
    pixels = np.vstack([_pixels(layer) for layer in layers])
    offset = mean_of(steady[:, :2], steady[:, 2], steady[:, 3])
    spread = spread_of(pixels[:, :2], pixels[:, 2])
    return Comparison(layers, offset, spread, finding(layers, offset, spread, least_db), notes)


def _difference(
    pair: Pair, options: MapOptions, risk: float, least_db: float
) -> tuple[Difference, Array]:
    """One layer's result, and its steady squares (N, 4): x, y, difference and weight."""
    a, b = overlapping_maps(pair, replace(options, colour_range=None, colour_map=None))
    squares = _squares(a, b)
    changes = Changes.of(squares, risk, least_db)
    steady = np.dstack([squares.xy, squares.difference_db, squares.weight])[changes.steady]
    offset = mean_of(steady[:, :2], steady[:, 2], steady[:, 3])

    xy = a.points.reshape(*a.value_db.shape, 2)
    average_db, std_db = (squares.at(raster, xy) for raster in (changes.average_db, changes.std_db))
    blank = np.where(np.isfinite(a.value_db + b.value_db + average_db), 0, np.nan)
    value_db, average_db, std_db = (
        b.value_db - a.value_db + blank,
        average_db + blank,
        std_db + blank,
    )
    blur, shown = changes.width * squares.side_m / a.pixel_m, np.isfinite(blank)
    source = f"{b.measurements.info.source} \N{MINUS SIGN} {a.measurements.info.source}"
    of_map = replace(
        a,
        measurements=a.measurements.with_info(source=source, unit=a.spread_unit, metric=None),
        spacing_m=squares.side_m,
        value_db=value_db,
        std_db=std_db,
        too_weak=a.too_weak | b.too_weak,
        model=None,
        dropout_share=0,
    )
    change_db = average_db - offset.value
    changed = marked(change_db, std_db, changes.factor, least_db, blur) + blank
    layer = Difference(
        **vars(of_map),
        a=a,
        b=b,
        offset=offset,
        spread=spread_of(xy[shown], value_db[shown]),
        change_db=change_db,
        changed=changed,
        regions=_regions(a, changed, change_db, squares, offset.value),
        changed_with_offset=marked(average_db, std_db, changes.factor, least_db, blur) + blank,
        heard_by_one=_heard_by_one(a, b, squares.side_m),
        resolution_m=_HALF_HEIGHT_WIDTH * changes.width * squares.side_m,
        detectable_db=max(least_db, changes.factor * float(np.nanmedian(std_db))),
    )
    return layer, steady


def _regions(
    a: RadioMap, changed: Array, change_db: Array, squares: Squares, offset_db: float
) -> list[Region]:
    """Each region's change is that of its readings, as a map smooths it and makes it too small."""
    found = []
    for sign in (1, -1):
        numbers, count = ndimage.label(changed == sign, np.ones((3, 3)))
        for own in (numbers == number for number in range(1, count + 1)):
            xy = a.points[own.ravel()]
            values_db, weights = (
                squares.at(raster, xy, order=0)
                for raster in (squares.difference_db - offset_db, squares.weight)
            )
            size_db = (
                np.average(values_db, weights=weights) if weights.any() else change_db[own].mean()
            )
            x_m, y_m = xy.mean(axis=0).tolist()
            found.append(Region(x_m, y_m, len(xy) * a.pixel_m**2, float(size_db)))
    return sorted(found, key=lambda region: -region.area_m2)


def _squares(a: RadioMap, b: RadioMap) -> Squares:
    """Squares no smaller than either grid, nor than positions are sure."""
    sides_m = [a.spacing_m, b.spacing_m, a.pixel_m]
    for part in a.measurements, b.measurements:
        stated_m = part.rows.get("accuracy_m", np.empty(0))
        sides_m += [2 * np.nanmedian(stated_m)] if np.isfinite(stated_m).any() else []
    of_a, of_b, count = residuals(a, b), residuals(b, a), 0
    if len(of_a) and len(of_b):
        squares = Squares.of(of_a, of_b, float(max(sides_m)))
        if (count := int(np.count_nonzero(squares.weight))) >= _LEAST_SQUARES:
            return squares
    raise TooFewPlacesError(
        f"{a.measurements.info.title} and {b.measurements.info.title} hardly overlap: both have "
        f"readings at only {count} grid points, and a comparison needs {_LEAST_SQUARES}."
    )


def _heard_by_one(a: RadioMap, b: RadioMap, side_m: float) -> Array:
    """A hole's rim wanders between flights, so only patches three squares wide count."""
    marks, width = np.full(a.value_db.shape, np.nan), 2 * round(1.5 * side_m / a.pixel_m) + 1
    is_outside = ~(np.isfinite(a.value_db) | a.too_weak)
    for sign, heard, deaf in (1, b, a), (-1, a, b):
        alone = np.isfinite(heard.value_db) & deaf.too_weak
        cores = alone & ndimage.minimum_filter(alone | is_outside, width, mode="nearest")
        marks[alone & ndimage.maximum_filter(cores, width)] = sign
    return marks


def _pixels(layer: Difference) -> Array:
    """(N, 3): x, y, and the difference less the layer's mean."""
    values_db = layer.value_db.ravel() - np.nanmean(layer.value_db)
    known = np.isfinite(values_db)
    return np.column_stack([layer.points[known], values_db[known]])


def _on_one_scale(layers: list[Difference], options: MapOptions) -> list[Difference]:
    """All differences get one scale about zero, and all the maps of A and B another."""
    sizes_db = [np.abs([d.value_db, d.value_db - d.offset.value]).ravel() for d in layers]
    most_db = max(_LEAST_SCALE_DB, float(np.nanpercentile(np.concatenate(sizes_db), _COLOURED)))
    scale = Scale(-most_db, most_db, "RdBu_r", value_range(d.std_db for d in layers)[1])
    scale = scale.changed(options.colour_range, options.colour_map)
    maps = on_one_scale([own for layer in layers for own in (layer.a, layer.b)], MapOptions())
    return [
        replace(layer, scale=scale, a=a, b=b)
        for layer, a, b in zip(layers, maps[::2], maps[1::2], strict=True)
    ]
