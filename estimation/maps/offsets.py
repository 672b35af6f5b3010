"""The offsets that an estimator has fitted between the sorties or logs of one set."""

from typing import Any, NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.any_column import ColumnModel
from radiosurvey.processing.sets.measurement_set import MeasurementSet


class Offset(NamedTuple):
    """By how much one sortie or log read higher than the map."""

    flight: str
    offset_db: float
    error_db: float  # Its standard error.
    readings: int


def offsets_of(model: Any, measurements: MeasurementSet) -> tuple[Offset, ...]:
    """Return the offsets of a model that `fit_set` fitted to a set, in the order of its sorties."""
    if not (fitted := _fitted(model)):
        return ()
    names, sortie = measurements.info.source.split(" + "), measurements.rows["sortie"]
    is_named = min(fitted) >= 1 and max(fitted) <= len(names) == len(set(names))
    return tuple(
        Offset(
            names[number - 1] if is_named else f"flight {number}",
            *found_db,
            int(np.sum(measurements.kept & (sortie == number))),
        )
        for number, found_db in fitted.items()
    )


def without_offsets(model: Any, measurements: MeasurementSet) -> Array:
    """Return a set's readings (N,) on a model's scale. A flight new to it keeps its own."""
    value_db = measurements.value_db
    for number, (offset_db, _) in _fitted(model).items():
        value_db = value_db - offset_db * (measurements.rows["sortie"][measurements.kept] == number)
    return value_db


def _fitted(model: Any) -> dict[int, tuple[float, float]]:
    """Each sortie's offset and its error, in the unit that the model predicts in."""
    sign = 1.0
    if isinstance(model, ColumnModel):
        model, sign = model.estimator, model.scale.gain
    if not model.uses.flights or len(model.flights_) < 2:
        return {}
    found = zip(model.flights_, model.offsets_db_, model.offset_errors_db_, strict=True)
    return {int(number): (float(sign * own), float(error)) for number, own, error in found}
