"""Measures a map's error on whole passes, or whole heights, that the estimator did not see."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.maps.fitting import MapOptions, fit_set, positions, predict
from radiosurvey.estimation.maps.offsets import without_offsets
from radiosurvey.processing.positions.passes import find_passes
from radiosurvey.processing.positions.placing import lines_of
from radiosurvey.processing.quality.dips import judge_dips
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_MIN_HIDDEN, _MIN_SEEN, _MAX_SCORED = 5, 10, 20_000
_MAX_ROWS, _PATCHES = 60_000, 8
_Z_90 = 1.645


@dataclass(frozen=True)
class HeldOut:
    """The error on every third pass, estimated from the others."""

    count: int
    rmse_db: float  # Against the readings as stored.
    inside_90: float | None  # The share of them within the 90 % interval.
    clean_rmse_db: float | None  # Of the field, without the dropouts. None if there are none.
    distance_m: float  # The median, from a hidden reading to the nearest that was not.
    of_heights: bool = False  # Whether whole heights were hidden, in place of passes.


def every_third_pass(measurements: MeasurementSet) -> Array:
    """Mark the rows on every third pass: a line of the set's route, or a pass of its track."""
    rows = measurements.rows
    if route := lines_of(measurements):
        index = route.pass_numbers(rows["x_m"], rows["line"]) - 1
    else:
        index = find_passes(measurements.all_xy, rows.get("time_s"))
    hidden: Array = index % 3 == 1
    return hidden


def held_out(
    measurements: MeasurementSet,
    options: MapOptions,
    spacing_m: float,
    hidden: Array | None = None,
    in_3d: bool = False,
) -> HeldOut | None:
    """Measure the error on some rows, fitting the rest. None if there are too few.

    By default they are every third pass. Hiding random readings would not do: their neighbours on
    the pass give them away.
    """
    if measurements.kept.sum() < _MIN_HIDDEN + _MIN_SEEN:
        return None
    hidden = every_third_pass(measurements) if hidden is None else hidden
    kept, xy = measurements.kept, positions(measurements, in_3d)
    if (hidden & kept).sum() < _MIN_HIDDEN or (~hidden & kept).sum() < _MIN_SEEN:
        return None
    used, inner = _patches(xy, hidden)
    seen, scored = measurements.select(used & ~hidden), np.flatnonzero(inner & hidden & kept)
    try:
        model = fit_set(seen, options, spacing_m, in_3d)
    except InputError:
        return None
    if not len(scored := scored[:: len(scored) // _MAX_SCORED + 1]):
        return None
    value_db = without_offsets(model, measurements.select(scored))
    if model.uses.dropouts:
        model.set_params(target="reading")
    mean_db, std_db = predict(model, xy[scored])
    if std_db is not None:  # Kriging states the field's uncertainty, and a reading adds noise.
        std_db = np.sqrt(std_db**2 + getattr(model, "nugget_db2_", 0))
    errors_db, clean_rmse_db = mean_db - value_db, None
    if model.uses.dropouts and model.dropout_share_:
        some = np.s_[:: len(scored) // 12 + 1]
        field_db = model.set_params(target="field").predict(xy[scored[some]])
        readings, isolated = measurements.select(used & kept), np.zeros(len(kept), bool)
        dips = judge_dips(readings.xy, readings.value_db, readings.rows.get("time_s"))
        isolated[used & kept] = dips.isolated
        clean_rmse_db = _rms(errors_db[~isolated[scored]] + np.median(field_db - mean_db[some]))
    inside = None if std_db is None else float(np.mean(abs(errors_db) <= _Z_90 * std_db))
    distance_m = float(np.median(KDTree(xy[used & ~hidden & kept]).query(xy[scored])[0]))
    return HeldOut(len(scored), _rms(errors_db), inside, clean_rmse_db, distance_m)


def _patches(xy: Array, hidden: Array) -> tuple[Array, Array]:
    """Mark the rows that a large set is tested on, and among them those to score.

    They are some round patches with all their rows, and the inner half of each. If patches would
    hold too few passes, all rows are used.
    """
    if len(xy) <= 2 * _MAX_ROWS:
        return (every := np.ones(len(xy), bool)), every
    used, inner = np.zeros((2, len(xy)), bool)
    rows, count = np.flatnonzero(hidden), _MAX_ROWS // _PATCHES
    for middle in xy[np.random.default_rng(0).choice(rows, _PATCHES), :2]:
        away_m = np.hypot(*(xy[:, :2] - middle).T)
        near = np.argpartition(away_m, [count // 2, count])[:count]
        if away_m[~hidden].min() > away_m[near].max() / 6:
            return (every := np.ones(len(xy), bool)), every
        used[near] = inner[near[: count // 2]] = True
    return used, inner


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))
