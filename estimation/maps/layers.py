"""Splits a set into the heights that get a map each."""

import numpy as np

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_LAYER_GAP_M, _LAYER_DEPTH_M, _LAYER_SHARE = 1.5, 2.5, 0.05


def usable_layers(measurements: MeasurementSet) -> list[MeasurementSet]:
    """Split the readings and limits that a map may rest on by height, lowest first."""
    if not measurements.kept.any():
        raise InputError(
            f"{measurements.info.source} has no usable reading; `radiosurvey inspect` says why."
        )
    marked = measurements.with_limits(origin_of(measurements).unheard(measurements))
    return height_layers(marked.select(marked.kept | marked.below_limit))


def height_layers(measurements: MeasurementSet) -> list[MeasurementSet]:
    """Split by height where the rows lie in distinct, thin layers."""
    z_m, info = measurements.rows["z_m"], measurements.info
    masks = [np.ones(len(z_m), bool)]
    if info.survey and info.route:
        heights_m = info.route.heights_m - info.survey.receiver.antenna_offset_m[2]
        layer = np.abs(z_m[:, None] - heights_m).argmin(axis=1)
        masks = [layer == n for n in range(len(heights_m))]
    else:
        ordered = np.sort(z_m)
        groups = np.split(ordered, np.flatnonzero(np.diff(ordered) > _LAYER_GAP_M) + 1)
        if all(np.ptp(g) < _LAYER_DEPTH_M and len(g) > _LAYER_SHARE * len(z_m) for g in groups):
            masks = [(z_m >= g[0]) & (z_m <= g[-1]) for g in groups]
    return [measurements.select(mask) for mask in masks if (mask & measurements.kept).any()]
