"""Measures a map's error on whole passes that the estimator did not see."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.maps.fitting import MapOptions, fit_set, predict
from radiosurvey.processing.positions.passes import find_passes
from radiosurvey.processing.positions.placing import lines_of
from radiosurvey.processing.quality.dips import judge_dips
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_MIN_HIDDEN, _MIN_SEEN, _MAX_SCORED = 5, 10, 20_000
_Z_90 = 1.645


@dataclass(frozen=True)
class HeldOut:
    """The error on every third pass, estimated from the others."""

    count: int
    rmse_db: float  # Against the readings as stored.
    inside_90: float | None  # The share of them within the 90 % interval.
    clean_rmse_db: float | None  # Of the field, without the dropouts. None if there are none.
    distance_m: float  # The median, from a hidden reading to the nearest that was not.


def every_third_pass(measurements: MeasurementSet) -> Array:
    """Mark the rows on every third pass: a line of the set's route, or a pass of its track."""
    rows = measurements.rows
    if route := lines_of(measurements):
        index = route.pass_numbers(rows["x_m"], rows["line"]) - 1
    else:
        index = find_passes(measurements.all_xy, rows.get("time_s"))
    hidden: Array = index % 3 == 1
    return hidden


def held_out(measurements: MeasurementSet, options: MapOptions, spacing_m: float) -> HeldOut | None:
    """Measure the error on every third pass, fitting the rest. None if there are too few.

    Hiding random readings would not do: their neighbours on the pass give them away.
    """
    hidden = every_third_pass(measurements)
    readings, seen = measurements.select(measurements.kept), measurements.select(~hidden)
    scored = np.flatnonzero(hidden[measurements.kept])
    if len(scored) < _MIN_HIDDEN or seen.kept.sum() < _MIN_SEEN:
        return None
    try:
        model = fit_set(seen, options, spacing_m)
    except InputError:
        return None
    scored = scored[:: len(scored) // _MAX_SCORED + 1]
    xy, value_db = readings.xy[scored], readings.value_db[scored]
    clean_rmse_db = None
    if model.uses.dropouts:
        if model.dropout_share_:
            dips = judge_dips(readings.xy, readings.value_db, readings.rows.get("time_s"))
            clean = ~dips.isolated[scored]
            clean_rmse_db = _rms((model.predict(xy) - value_db)[clean])
        model.set_params(target="reading")
    mean_db, std_db = predict(model, xy)
    inside = None if std_db is None else float(np.mean(abs(mean_db - value_db) <= _Z_90 * std_db))
    distance_m = float(np.median(KDTree(seen.xy).query(xy)[0]))
    return HeldOut(len(xy), _rms(mean_db - value_db), inside, clean_rmse_db, distance_m)


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))
