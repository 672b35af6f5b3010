"""Fits an estimator to a measurement set, with all that it can use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.base import on_grid
from radiosurvey.estimation.estimators.grid import group_means, quantize
from radiosurvey.estimation.estimators.table import DEFAULT, estimator_class
from radiosurvey.estimation.maps.any_column import ColumnModel, LevelScale
from radiosurvey.estimation.maps.heights import THIN_M
from radiosurvey.estimation.maps.layers import median_height_m
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.scans import NOISE_DB

MAX_FLIGHTS = 100  # That get an offset each.
_LIMITS_A_READING, _COMPARED_POINTS = 16, 12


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
    resolution_m: float | None = None  # The side of a pixel.
    heights_m: tuple[float, ...] = ()  # Rising. Unset: those that were measured.

    def build(self, spacing_m: float) -> Any:
        """Make the chosen estimator, unfitted, for a grid of this spacing."""
        settings = {"model": self.model} if self.model else {}
        return on_grid(estimator_class(self.estimator)().set_params(**settings), spacing_m)


def fit_set(
    measurements: MeasurementSet, options: MapOptions, spacing_m: float, in_3d: bool = False
) -> Any:
    """Fit the chosen estimator to a set, giving it all that it declares it can use.

    Every row must be a usable reading or `below_limit`. The rows count as one height, unless
    `in_3d`; each then needs its own.
    """
    if not measurements.info.column:
        return _fit_levels(measurements, options, spacing_m, in_3d)
    scale = LevelScale.of(measurements)
    return ColumnModel(_fit_levels(scale.as_levels(measurements), options, spacing_m, in_3d), scale)


def _fit_levels(
    measurements: MeasurementSet, options: MapOptions, spacing_m: float, in_3d: bool
) -> Any:
    rows, info, model = measurements.rows, measurements.info, options.build(spacing_m)
    uses, height_m = model.uses, 0.0 if in_3d else median_height_m(rows["z_m"])
    if uses.transmitter and info.transmitter_xyz_m and np.isfinite(height_m):
        x_m, y_m, z_m = info.transmitter_xyz_m
        model.set_params(transmitter_xyz_m=(x_m, y_m, z_m - height_m))
    if uses.dropouts and (info.column or origin_of(measurements).verified):
        model.set_params(dropouts=False)

    used = measurements.kept | _useful_limits(measurements)
    data = measurements if used.all() else measurements.select(used)
    given = {"xy": positions(data, in_3d), "value_db": data.rows["value_db"]}
    below = given["below"] = data.below_limit
    if below.any():
        # An unlisted cell's limit has a margin for noise, which estimators allow for themselves.
        margin_db = np.where(data.no_service, 0, NOISE_DB) if info.cell else 0
        given["value_db"] = np.where(below, data.rows["limit_db"] - margin_db, given["value_db"])
    if uses.errors and "std_error_db" in rows:
        given["std_error_db"] = np.where(below, 0, data.rows["std_error_db"])
    if uses.accuracy and (accuracy_m := _accuracy_m(data)) is not None:
        given["accuracy_m"] = accuracy_m
    if uses.flights and 1 < len(np.unique(data.rows.get("sortie", 0))) <= MAX_FLIGHTS:
        given["flight"] = data.rows["sortie"]
    if options.combine or not uses.every_reading:
        given = _combined(given, spacing_m, options.combine or "db-mean")
    xy, value_db = given.pop("xy"), given.pop("value_db")
    if uses.limits:
        return model.fit(xy, value_db, **given)

    def fitted(used: Array) -> Any:
        return model.fit(xy[used], value_db[used], **{n: c[used] for n, c in given.items()})

    # To any other estimator, a limit is a reading where its estimate would otherwise exceed it.
    below = given.pop("below")
    exceeded, model = below.copy(), fitted(~below)
    if below.any():
        exceeded[below] = model.predict(xy[below]) > value_db[below]
    return fitted(~below | exceeded) if exceeded.any() else model


def positions(measurements: MeasurementSet, in_3d: bool) -> Array:
    """Return the positions of all rows: (R, 3) if `in_3d`, and else (R, 2)."""
    xy = measurements.all_xy
    return np.column_stack([xy, measurements.rows["z_m"]]) if in_3d else xy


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


def _combined(given: dict[str, Array], spacing_m: float, combine: str) -> dict[str, Array]:
    """Combine each grid point's readings. Limits, flights and heights are kept apart."""
    xy, errors_db = given["xy"], given.get("std_error_db")
    slab = np.rint(xy[:, 2] / THIN_M) if xy.shape[1] == 3 else 0
    kind = np.unique(slab + 1j * (2 * given.get("flight", 0) + given["below"]), return_inverse=True)
    parts = []
    for rows in np.split(np.argsort(kind[1], kind="stable"), np.cumsum(np.bincount(kind[1]))[:-1]):
        error_db = None if errors_db is None else errors_db[rows]
        grid = quantize(xy[rows, :2], given["value_db"][rows], spacing_m, combine, error_db)
        # Neighbours share their position error, so their mean is placed no better than one.
        first = rows[np.unique(grid.of_reading, return_index=True)[1]]
        part = {name: column[first] for name, column in given.items()}
        part |= {"xy": group_means(grid.of_reading, xy[rows]).T, "value_db": grid.value_db}
        parts.append(
            part if grid.std_error_db is None else part | {"std_error_db": grid.std_error_db}
        )
    return {name: np.concatenate([part[name] for part in parts]) for name in given}


def predict(model: Any, xy: Array) -> tuple[Array, Array | None]:
    """Return the estimate in dB at positions (M, 2), and its standard deviation or None."""
    if model.gives_std:
        mean_db, std_db = model.predict(xy, return_std=True)
        return mean_db, std_db
    return model.predict(xy), None


def discounted(model: Any, xy: Array, field_db: Array) -> tuple[float, float]:
    """Return the share of the readings that a fitted estimator discounts as dropouts.

    Also return by how many dB that has raised `field_db` (M,), its estimate at positions `xy`. That
    is about the same everywhere, so a few of them tell.
    """
    if not (model.uses.dropouts and model.dropout_share_):
        return 0.0, 0.0
    some = np.linspace(0, len(xy) - 1, _COMPARED_POINTS).astype(int)
    reading_db = model.set_params(target="reading").predict(xy[some])
    model.set_params(target="field")
    return model.dropout_share_, float(np.median(field_db[some] - reading_db))
