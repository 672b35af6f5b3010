"""Fits an estimator to a measurement set, with all that it can use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.base import on_grid
from radiosurvey.estimation.estimators.grid import quantize
from radiosurvey.estimation.estimators.table import DEFAULT, estimator
from radiosurvey.estimation.maps.any_column import ColumnModel, LevelScale
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.scans import NOISE_DB

_LIMITS_A_READING, _COMPARED_POINTS = 16, 200


@dataclass(frozen=True)
class MapOptions:
    """How a map is made: the options of the `map` command."""

    estimator: str = DEFAULT
    combine: str | None = None  # Unset: the dB mean, unless the estimator uses every reading.
    spacing_m: float | None = None
    threshold_db: float | None = None
    model: str | Path | None = None  # The file of a trained network.
    clip: tuple[tuple[float, float], ...] = ()  # A polygon's corners, as longitude and latitude.
    colour_range: tuple[float, float] | None = None
    colour_map: str | None = None

    def build(self, spacing_m: float) -> Any:
        """Make the chosen estimator, unfitted, for a grid of this spacing."""
        settings = {"model": self.model} if self.model else {}
        return on_grid(estimator(self.estimator, **settings), spacing_m)


def fit_set(measurements: MeasurementSet, options: MapOptions, spacing_m: float) -> Any:
    """Fit the chosen estimator to a set, giving it all that it declares it can use.

    Every row must be a usable reading or `below_limit`. The rows count as one height.
    """
    if not measurements.info.column:
        return _fit_levels(measurements, options, spacing_m)
    scale = LevelScale.of(measurements)
    return ColumnModel(_fit_levels(scale.as_levels(measurements), options, spacing_m), scale)


def _fit_levels(measurements: MeasurementSet, options: MapOptions, spacing_m: float) -> Any:
    rows, info, model = measurements.rows, measurements.info, options.build(spacing_m)
    uses, height_m = model.uses, np.median(rows["z_m"])
    if uses.transmitter and info.transmitter_xyz_m and np.isfinite(height_m):
        x_m, y_m, z_m = info.transmitter_xyz_m
        model.set_params(transmitter_xyz_m=(x_m, y_m, z_m - height_m))
    if uses.dropouts and (info.column or origin_of(measurements).verified):
        model.set_params(dropouts=False)

    data = measurements.select(measurements.kept | _useful_limits(measurements))
    xy, value_db, below = data.all_xy, data.rows["value_db"], data.below_limit
    if below.any():
        # An unlisted cell's limit has a margin for noise, which estimators allow for themselves.
        margin_db = np.where(data.no_service, 0, NOISE_DB) if info.cell else 0
        value_db = np.where(below, data.rows["limit_db"] - margin_db, value_db)
    error_db = data.rows.get("std_error_db", np.zeros(len(xy)))
    accuracy_m = _accuracy_m(data) if uses.accuracy else None
    if options.combine or not uses.every_reading:
        combine = options.combine or "db-mean"
        xy, value_db, error_db, below = _combined(xy, value_db, error_db, below, spacing_m, combine)
        if accuracy_m is not None:  # Neighbours share their error, so their mean is no better.
            accuracy_m = accuracy_m[KDTree(data.all_xy).query(xy)[1]]

    def fitted(used: Array, **extras: Array) -> Any:
        if uses.errors and "std_error_db" in rows:
            extras["std_error_db"] = np.where(below, 0, error_db)[used]
        if accuracy_m is not None:
            extras["accuracy_m"] = accuracy_m[used]
        return model.fit(xy[used], value_db[used], **extras)

    if uses.limits:
        return fitted(np.ones(len(xy), bool), below=below)
    # To any other estimator, a limit is a reading where its estimate would otherwise exceed it.
    exceeded, model = below.copy(), fitted(~below)
    if below.any():
        exceeded[below] = model.predict(xy[below]) > value_db[below]
    return fitted(~below | exceeded) if exceeded.any() else model


def _accuracy_m(measurements: MeasurementSet) -> Array | None:
    """Each row's position error, if any is stated. A row that states none gets the median."""
    stated_m = measurements.rows.get("accuracy_m", np.empty(0))
    if not (known := np.isfinite(stated_m)).any():
        return None
    return np.where(known, stated_m, np.median(stated_m[known]))


def _useful_limits(measurements: MeasurementSet) -> Array:
    """Mark the limits that are known and lie beside readings. Deep in a hole, nothing is mapped."""
    limit_db = measurements.rows.get("limit_db", np.nan)
    limits = np.flatnonzero(measurements.below_limit & np.isfinite(limit_db))
    useful = np.zeros(len(measurements.kept), bool)
    if len(limits):
        tree, count = KDTree(measurements.all_xy[limits]), min(_LIMITS_A_READING, len(limits))
        for xy in np.array_split(measurements.xy, len(measurements.xy) // 100_000 + 1):
            useful[limits[tree.query(xy, count)[1]]] = True
    return useful


def _combined(
    xy: Array, value_db: Array, error_db: Array, below: Array, spacing_m: float, combine: str
) -> tuple[Array, ...]:
    """Combine each grid point's readings, and apart from them its limits, which stay a limit."""
    parts = []
    for is_limit in np.unique(below):
        rows = below == is_limit
        grid = quantize(xy[rows], value_db[rows], spacing_m, combine, error_db[rows])
        marks = np.full(len(grid.xy), is_limit)
        parts.append((grid.centroid_xy, grid.value_db, grid.std_error_db, marks))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def predict(model: Any, xy: Array) -> tuple[Array, Array | None]:
    """Return the estimate in dB at positions (M, 2), and its standard deviation or None."""
    if model.gives_std:
        mean_db, std_db = model.predict(xy, return_std=True)
        return mean_db, std_db
    return model.predict(xy), None


def discounted(model: Any, xy: Array) -> tuple[float, float]:
    """Return the share of the readings that a fitted estimator discounts as dropouts.

    Also return by how many dB that raises its estimate at positions (M, 2), on average.
    """
    if not (model.uses.dropouts and model.dropout_share_):
        return 0.0, 0.0
    xy = xy[:: len(xy) // _COMPARED_POINTS + 1]
    reading_db = model.set_params(target="reading").predict(xy)
    field_db = model.set_params(target="field").predict(xy)
    return model.dropout_share_, float(np.mean(field_db - reading_db))
