"""Fits an estimator to a measurement set, and measures its error on lines that it did not see."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.base import on_grid
from radiosurvey.estimation.estimators.grid import quantize
from radiosurvey.estimation.estimators.table import DEFAULT, estimator
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.quality.anomalies import dips_and_peaks
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_MIN_HIDDEN, _MIN_SEEN, _MAX_SCORED = 5, 10, 20_000
_Z_90 = 1.645


@dataclass(frozen=True)
class MapOptions:
    """How a map is made: the options of the `map` command."""

    estimator: str = DEFAULT
    combine: str | None = None  # Unset: the dB mean, unless the estimator uses every reading.
    spacing_m: float | None = None
    threshold_db: float | None = None
    model: str | Path | None = None  # The file of a trained network.

    def build(self, spacing_m: float) -> Any:
        """Make the chosen estimator, unfitted, for a grid of this spacing."""
        settings = {"model": self.model} if self.model else {}
        return on_grid(estimator(self.estimator, **settings), spacing_m)


@dataclass(frozen=True)
class HeldOut:
    """The error on every third line, estimated from the others."""

    count: int
    rmse_db: float  # Against the readings as stored.
    inside_90: float | None  # The share of them within the 90 % interval.
    clean_rmse_db: float | None  # Of the field, without the dropouts. None if there are few.


def fit_set(measurements: MeasurementSet, options: MapOptions, spacing_m: float) -> Any:
    """Fit the chosen estimator to a set, giving it all that it declares it can use.

    Every row must be a usable reading or a valid limit. The rows count as one height.
    """
    rows, info, model = measurements.rows, measurements.info, options.build(spacing_m)
    uses, verified = model.uses, origin_of(measurements).verified
    height_m = np.median(rows["z_m"])
    if uses.transmitter and info.transmitter_xyz_m and np.isfinite(height_m):
        x_m, y_m, z_m = info.transmitter_xyz_m
        model.set_params(transmitter_xyz_m=(x_m, y_m, z_m - height_m))
    if uses.dropouts and verified:  # Processing has verified each reading, so dips are fades.
        model.set_params(dropouts=False)

    with_limits = uses.limits and verified
    data = measurements if with_limits else measurements.select(measurements.kept)
    xy, value_db, below = data.all_xy, data.rows["value_db"], data.below_limit
    if below.any():
        value_db = np.where(below, rows["limit_db"], value_db)
    error_db = data.rows["std_error_db"] if verified else np.zeros(len(xy))
    if options.combine or not uses.every_reading:
        combine = options.combine or "db-mean"
        xy, value_db, error_db, below = _combined(xy, value_db, error_db, below, spacing_m, combine)
    extras = {"std_error_db": error_db} if uses.errors and verified else {}
    return model.fit(xy, value_db, **extras, **{"below": below} if with_limits else {})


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


def every_third_line(measurements: MeasurementSet, spacing_m: float) -> Array:
    """Return a mask of the rows on every third line.

    Without line numbers, lines are strips `spacing_m` wide along the direction mostly flown.
    """
    if route := measurements.info.route:
        index = route.pass_numbers(measurements.rows["x_m"], measurements.rows["line"]) - 1
    else:
        xy = measurements.all_xy
        index = np.rint(xy[:, np.abs(np.diff(xy, axis=0)).sum(axis=0).argmin()] / spacing_m)
    hidden: Array = index % 3 == 1
    return hidden


def held_out(measurements: MeasurementSet, options: MapOptions, spacing_m: float) -> HeldOut | None:
    """Measure the error on every third line, fitting the rest. None if there are too few.

    Hiding random readings would not do: their neighbours on the line give them away.
    """
    hidden, kept = every_third_line(measurements, spacing_m), measurements.kept
    if (hidden & kept).sum() < _MIN_HIDDEN or (~hidden & kept).sum() < _MIN_SEEN:
        return None
    try:
        model = fit_set(measurements.select(~hidden), options, spacing_m)
    except InputError:
        return None
    scored = np.flatnonzero(hidden[kept])
    scored = scored[:: len(scored) // _MAX_SCORED + 1]
    xy, value_db = measurements.xy[scored], measurements.value_db[scored]
    clean_rmse_db = None
    if model.uses.dropouts:
        if model.dropout_share_ > 0.02:
            clean = ~dips_and_peaks(measurements.value_db)[0][scored]
            clean_rmse_db = _rms((model.predict(xy) - value_db)[clean])
        model.set_params(target="reading")
    mean_db, std_db = predict(model, xy)
    inside = None if std_db is None else float(np.mean(abs(mean_db - value_db) <= _Z_90 * std_db))
    return HeldOut(len(xy), _rms(mean_db - value_db), inside, clean_rmse_db)


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))
