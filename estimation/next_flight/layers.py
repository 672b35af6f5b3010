"""Finds the maps that a set holds of a survey's area, at the survey's heights."""

from collections.abc import Sequence

import numpy as np
import shapely

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.maps.layers import median_height_m, usable_layers
from radiosurvey.estimation.next_flight.need import Need
from radiosurvey.processing.positions.placing import lines_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_SAME_HEIGHT_M, _LEAST_READINGS, _BESIDE_M = 1.0, 3, 2.0


def needs_of(
    measured: MeasurementSet,
    outline_xy: Array,
    heights_m: Sequence[float],
    down_m: float,
    threshold_db: float | None,
) -> list[Need]:
    """Assess the map within a polygon (K, 2), at each of a vehicle's heights at which there is one.

    The antenna hangs `down_m` below the vehicle. A set without heights serves for a single one.
    """
    source, area = measured.info.source, shapely.Polygon(outline_xy).buffer(_BESIDE_M)
    if (route := lines_of(measured)) and not route.maps_area:
        raise InputError(f"{source} was measured on the spot; --after needs a map of the area.")
    layers = [
        layer
        for layer in usable_layers(measured)
        if shapely.intersects_xy(area, *layer.xy.T).sum() >= _LEAST_READINGS
    ]
    if not layers:
        raise InputError(
            f"{source} has too few readings in the survey's area. Fly its lines first."
        )
    own_m = np.array([median_height_m(n.rows["z_m"]) for n in layers]) + down_m
    if len(layers) == len(heights_m) == 1 and np.isnan(own_m[0]):
        own_m = np.array(heights_m)
    needs = [
        Need.of(layers[np.abs(own_m - height_m).argmin()], outline_xy, height_m, threshold_db)
        for height_m in sorted(heights_m)
        if np.abs(own_m - height_m).min() <= _SAME_HEIGHT_M
    ]
    if not needs:
        raise InputError(
            f"{source} was measured at {', '.join(f'{z_m:.0f}' for z_m in own_m)} m, and "
            f"flight.height_m is {', '.join(f'{z_m:g}' for z_m in heights_m)}. Make them agree."
        )
    if threshold_db is not None and max(need.error.max() for need in needs) < 0.05:
        low_db, high_db = np.percentile(np.concatenate([n.level_db for n in needs]), [0, 100])
        raise InputError(
            f"The map of {source} runs from {low_db:.0f} to {high_db:.0f} {measured.unit}, so it "
            f"has no contour at --threshold {threshold_db:g}."
        )
    return needs
