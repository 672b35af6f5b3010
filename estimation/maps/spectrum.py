"""Maps of the power spectral density, from the sub-bands or channels of a measurement set."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.grid import group_by_grid_point, group_means
from radiosurvey.estimation.estimators.spectra import estimate_spectra
from radiosurvey.estimation.maps.canvas import Canvas, on_one_scale
from radiosurvey.estimation.maps.fitting import MapOptions, fit_set
from radiosurvey.estimation.maps.known_area import known_area
from radiosurvey.estimation.maps.layers import usable_layers
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

MAX_BANDS = 64


def spectrum_maps(measurements: MeasurementSet, options: MapOptions) -> list[list[RadioMap]]:
    """Map each sub-band's power spectral density, giving a list of maps for each height.

    A sub-band is blank where it was mostly lost in noise.
    """
    info = measurements.info
    if not info.subband_hz or len(info.subband_hz) > MAX_BANDS:
        raise InputError(
            f"{info.source} has {len(info.subband_hz or ())} sub-bands; make it again with "
            f"`process --subbands N`, for N up to {MAX_BANDS}, or with `--measure band`."
        )
    maps = [band for layer in usable_layers(measurements) for band in _layer(layer, options)]
    maps, count = on_one_scale(maps, options), len(info.subband_hz)
    return [maps[start : start + count] for start in range(0, len(maps), count)]


def _layer(layer: MeasurementSet, options: MapOptions) -> list[RadioMap]:
    info, canvas, levels_db = layer.info, Canvas.around(layer, options), layer.rows["subband_db"]
    assert info.subband_hz and info.subband_width_hz
    model = options.build(canvas.spacing_m)
    if model.uses.dropouts:
        model.set_params(dropouts=False)
    bases = getattr(model, "bases", None)
    if bases and bases.frequencies_hz != info.subband_hz:
        raise InputError(f"{options.model} was trained on other frequencies than {info.source}.")
    if (is_sparse := np.isfinite(levels_db).sum(axis=0) < 3).any():
        if info.channels:
            name = info.channels[is_sparse.argmax()]
            raise InputError(f"{info.source} has under 3 readings of {name}; `inspect` says why.")
        raise InputError(f"A sub-band of {info.source} is lost in noise; keep fewer --subbands.")

    if model.gives_std and not model.uses.grid:  # The bands reach as far as their total is known.
        canvas = known_area(canvas, fit_set(layer, options, canvas.spacing_m))[0]
    # Grid points' means are quick to map, and say as much at this resolution.
    index = group_by_grid_point(layer.all_xy, canvas.spacing_m)[1]
    means = group_means(index, layer.all_xy).T, group_means(index, levels_db).T
    if bases and info.channels:
        _fill_from_nearest(*means)
    found_db = estimate_spectra(model, *means, canvas.points[canvas.shown])
    found_db -= 10 * np.log10(info.subband_width_hz)
    density, maps = info.model_copy(update={"unit": f"{info.unit}/Hz"}), []
    unknown = Flag.NO_VALUE if info.channels else Flag.BELOW_LIMIT
    for band_db, estimate_db in zip(levels_db.T, found_db.T, strict=True):
        flags = np.where(np.isnan(band_db), int(unknown), 0)
        band = MeasurementSet(layer.rows | {"flags": flags}, density)
        holes = Canvas.around(band, replace(options, spacing_m=canvas.spacing_m)).holes
        radio_map = canvas.radio_map(band, estimate_db, None, options)
        radio_map.value_db[holes.reshape(radio_map.value_db.shape)] = np.nan
        maps.append(radio_map)
    return maps


def _fill_from_nearest(xy: Array, levels_db: Array) -> None:
    """Complete the spectra (N, channels) at points (N, 2), where channels were read in turn."""
    for level_db in levels_db.T:
        known = np.isfinite(level_db)
        level_db[~known] = level_db[known][KDTree(xy[known]).query(xy[~known])[1]]
