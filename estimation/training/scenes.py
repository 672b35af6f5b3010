"""Parts of flights and of computed maps, with their true field, for `hybrid` to learn from.

Real flights have no true field. `auto` on the whole flight stands in for it, with its uncertainty.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import Auto
from radiosurvey.estimation.estimators.heights import Layer
from radiosurvey.estimation.estimators.raster import grid_points
from radiosurvey.estimation.study.patches import Source, live_readings
from radiosurvey.estimation.study.true_maps import NOISE_DB, SPACING_M, TrueMaps
from radiosurvey.processing.positions.passes import find_passes
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_MAX_READINGS = 20_000
_SIDES, _SIDE_SHARES = (16, 24, 32, 48), (0.6, 0.2, 0.1, 0.1)  # In grid points.
_LEAST_READINGS = 40


@dataclass(frozen=True)
class Scene:
    """Readings in the order taken, and the truth at each. All arrays have a row for each."""

    xyz: Array
    value_db: Array
    cell: Array  # Numbers the grid points.
    line: Array  # Numbers the passes.
    truth_db: Array  # (N, 2): the field, and the expected reading.
    doubt_db: Array  # The standard deviation of that truth.
    detail_db: Array  # The same, if a reading's scatter counts as fine detail of the field.
    dropout_db: Array  # What a dropout took from the reading, beyond the usual scatter; 0 or less.
    is_computed: bool = False  # Then a position can be read again, with other noise.

    def __getitem__(self, rows: Array) -> "Scene":
        arrays = [field.name for field in fields(self)][:-1]
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})


def scenes_of(source: Source) -> Callable[[np.random.Generator], Scene]:
    """Return a function that draws a square of one of some flights, or a computed map."""
    if isinstance(source, TrueMaps):
        return lambda rng: _computed(source, rng)
    flights = [_Flight(live_readings(flight)) for flight in source]
    return lambda rng: flights[rng.integers(len(flights))].square(rng)


def _computed(maps: TrueMaps, rng: np.random.Generator) -> Scene:
    level_db, side = maps.draw(rng)[0], maps.side
    xy, number = grid_points(np.zeros(2), side, SPACING_M), np.arange(side**2).reshape(side, side)
    number[1::2] = number[1::2, ::-1].copy()  # Up one line, and down the next.
    order = number.ravel()[np.isfinite(level_db.flat[number.ravel()])]
    field_db, none = level_db.flat[order], np.zeros(len(order))
    noise_db = NOISE_DB * rng.choice([0.1, 0.3, 1, 1, 1, 2, 3])
    xyz, truth_db = np.column_stack([xy[order], none]), np.column_stack([field_db, field_db])
    value_db = rng.normal(field_db, noise_db)
    return Scene(xyz, value_db, order, order // side, truth_db, none, none + noise_db, none, True)


class _Flight:
    def __init__(self, flight: MeasurementSet) -> None:
        assert flight.info.grid_spacing_m
        self._flight = flight.select(np.arange(len(flight.xy)) < _MAX_READINGS)
        self._steps = np.rint(self._flight.xy / flight.info.grid_spacing_m).astype(int)

    def square(self, rng: np.random.Generator) -> Scene:
        side, steps = rng.choice(_SIDES, p=_SIDE_SHARES), self._steps
        low, high = steps.min(axis=0), steps.max(axis=0)
        corner = rng.integers(low, np.maximum(high - side + 2, low + 1))
        inside = ((steps >= corner) & (steps < corner + side)).all(axis=1)
        return self._whole[inside] if inside.sum() >= _LEAST_READINGS else self._whole

    @cached_property
    def _whole(self) -> Scene:
        flight = self._flight
        is_deep = Layer.of(np.nan_to_num(flight.xyz), any_depth=True).is_deep
        xyz = np.nan_to_num(flight.xyz) * [1, 1, is_deep]
        model = Auto().fit(xyz, flight.value_db)
        field_db, doubt_db = model.predict(xyz, return_std=True)
        truth_db = np.column_stack([field_db, model.set_params(target="reading").predict(xyz)])
        scatter_db = np.quantile(flight.value_db - field_db, 0.84)  # Dropouts lie below.
        detail_db = np.sqrt(2 * doubt_db**2 + scatter_db**2)
        dropout_db = np.minimum(flight.value_db - field_db + scatter_db, 0) * (
            model.dropout_share_ > 0
        )
        cells = np.column_stack([self._steps, np.rint(xyz[:, 2] / 2)])
        cell = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
        line = find_passes(flight.xy, flight.rows.get("time_s"))
        return Scene(xyz, flight.value_db, cell, line, truth_db, doubt_db, detail_db, dropout_db)
