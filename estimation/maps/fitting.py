"""Fits an estimator to a measurement set, and measures its error on lines that it did not see."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.auto import Auto
from radiosurvey.estimation.estimators.grid import quantize
from radiosurvey.estimation.estimators.table import DEFAULT, estimator, on_grid
from radiosurvey.processing.quality.anomalies import dips_and_peaks
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_MIN_HIDDEN, _MIN_SEEN, _MAX_SCORED = 5, 10, 20_000
_Z_90 = 1.645


@dataclass(frozen=True)
class MapOptions:
    estimator: str = DEFAULT
    combine: str | None = None  # Unset: the dB mean, but auto, hybrid and frade take all.
    spacing_m: float | None = None
    threshold_db: float | None = None
    model: Path | None = None  # Of a network.

    def build(self, spacing_m: float) -> Any:
        settings = {"model": self.model} if self.model else {}
        return on_grid(estimator(self.estimator, **settings), spacing_m)


@dataclass(frozen=True)
class HeldOut:
    """The error on every third line, estimated from the others."""

    count: int
    rmse_db: float  # Against the readings as stored.
    inside_90: float | None  # The share of them within the 90 % interval.
    clean_rmse_db: (
        float | None
    )  # Of the field against the readings that are no dropouts, if any are.


def fit_set(measurements: MeasurementSet, options: MapOptions, spacing_m: float) -> Any:
    """Every row of the set must be a usable reading or a valid limit."""
    rows, info, model = measurements.rows, measurements.info, options.build(spacing_m)
    if options.estimator == "frade" and not options.combine:
        return model.fit(measurements.xy, measurements.value_db)
    if not isinstance(model, Auto) or options.combine:
        cells = quantize(
            measurements.xy, measurements.value_db, spacing_m, options.combine or "db-mean"
        )
        return model.fit(cells.centroid_xy, cells.value_db)
    if info.transmitter_xyz_m and np.isfinite(height_m := np.median(rows["z_m"])):
        x_m, y_m, z_m = info.transmitter_xyz_m
        model.set_params(transmitter_xyz_m=(x_m, y_m, z_m - height_m))
    if "std_error_db" not in rows:
        return model.fit(measurements.xy, measurements.value_db)
    below = measurements.below_limit
    model.set_params(dropouts=False)  # Our estimator verified each reading, so dips are fades.
    value_db = np.where(below, rows["limit_db"], rows["value_db"])
    return model.fit(measurements.all_xy, value_db, rows["std_error_db"], below)


def predict(model: Any, xy: Array) -> tuple[Array, Array | None]:
    """With the standard deviation, if the estimator gives one."""
    if model.gives_std:
        mean_db, std_db = model.predict(xy, return_std=True)
        return mean_db, std_db
    return model.predict(xy), None


def every_third_line(measurements: MeasurementSet, spacing_m: float) -> Array:
    """A mask over the rows. Without line numbers, lines are strips along the way mostly flown."""
    if "line" in measurements.rows:
        index = measurements.rows["line"] - 1
    else:
        xy = measurements.all_xy
        index = np.rint(xy[:, np.abs(np.diff(xy, axis=0)).sum(axis=0).argmin()] / spacing_m)
    hidden: Array = index % 3 == 1
    return hidden


def held_out(measurements: MeasurementSet, options: MapOptions, spacing_m: float) -> HeldOut | None:
    """Random readings would not do: their neighbours on the line give them away."""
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
    if "target" in model.get_params():
        if model.dropout_share_ > 0.02:
            clean = ~dips_and_peaks(measurements.value_db)[0][scored]
            clean_rmse_db = _rms((model.predict(xy) - value_db)[clean])
        model.set_params(target="reading")
    mean_db, std_db = predict(model, xy)
    inside = None if std_db is None else float(np.mean(abs(mean_db - value_db) <= _Z_90 * std_db))
    return HeldOut(len(xy), _rms(mean_db - value_db), inside, clean_rmse_db)


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))
