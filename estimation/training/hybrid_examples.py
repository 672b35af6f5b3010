"""Training examples for `hybrid`: what `auto` makes of a part of a flight, and what it misses.

Real flights have no true field. `auto` on the whole flight stands in for it, with its uncertainty.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import Auto
from radiosurvey.estimation.estimators.networks import neighbourhood
from radiosurvey.estimation.estimators.networks.hybrid import Hybrid
from radiosurvey.estimation.maps.hidden_passes import every_third_pass
from radiosurvey.estimation.study.patches import Patches, Task, live_readings
from radiosurvey.estimation.training.examples import Example, Pool
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_POOL = 6000  # Fitting `auto` costs far more than a step of training, so tasks are used again.
_KEPT_POINTS, _DENSE_POINTS, _MAX_READINGS = 64, 2500, 20_000
_SAMPLINGS = {"rmse": 0.62, "rmse_g": 0.1, "rmse_g_nobs": 0.18, "lines": 0.1}
_OBSERVATIONS = (5, 120)


class HybridExamples:
    """Draws examples of `points` hidden readings each, with `auto`'s estimates and errors there."""

    def __init__(self, flights: Sequence[MeasurementSet], seed: int, points: int) -> None:
        self._flights = [_Flight(live_readings(flight)) for flight in flights]
        self._pool, self._points = Pool(self._tasks, _POOL, seed), points

    def __call__(self, rng: np.random.Generator, count: int) -> list[Example]:
        examples = [_sample(task, self._points, rng) for task in self._pool(rng, count)]
        for example in examples:
            if rng.random() < 0.5:
                example["readings"] = neighbourhood.mirrored(example["readings"])
        return examples

    def _tasks(self, rng: np.random.Generator, count: int) -> list[Example]:
        return [self._flights[n].example(rng) for n in rng.integers(len(self._flights), size=count)]


class _Flight:
    def __init__(self, flight: MeasurementSet) -> None:
        assert flight.info.grid_spacing_m
        self._flight = flight.select(np.arange(len(flight.xy)) < _MAX_READINGS)
        self._spacing_m = flight.info.grid_spacing_m
        span = np.ptp(self._flight.xy, axis=0).min() / self._spacing_m + 1
        self._patches = [
            Patches([self._flight], min(side, round(span)), self._spacing_m, 2 * _OBSERVATIONS[0])
            for side in (16, 28)
        ]

    def example(self, rng: np.random.Generator) -> Example:
        sampling = rng.choice(list(_SAMPLINGS), p=list(_SAMPLINGS.values()))
        if sampling == "lines":
            return _sample(self._hidden_lines, _KEPT_POINTS, rng)
        patch = self._patches[int(rng.random() < 0.2)].draw(rng)
        most = min(_OBSERVATIONS[1], len(patch.grid.xy) // 2) // (2 if sampling == "rmse_g" else 1)
        count = round(rng.uniform(*np.sqrt(sorted([_OBSERVATIONS[0], most]))) ** 2)
        return self._example(patch.task(sampling, count), _KEPT_POINTS, sampling, rng)

    @cached_property
    def _hidden_lines(self) -> Example:
        flight, rng = self._flight, np.random.default_rng(0)
        hidden = every_third_pass(flight) | (rng.random(len(flight.xy)) < 0.15)
        xy, value_db = flight.xy, flight.value_db
        task = Task(xy[~hidden], value_db[~hidden], xy[hidden], value_db[hidden])
        return self._example(task, _DENSE_POINTS, "lines", rng)

    @cached_property
    def _reference(self) -> tuple[Array, Array]:
        """At each reading, the field and the expected reading, and the field's deviation."""
        flight = self._flight
        model = Auto().fit(flight.xy, flight.value_db)
        field_db, std_db = model.predict(flight.xy, return_std=True)
        reading_db = model.set_params(target="reading").predict(flight.xy)
        return np.column_stack([field_db, reading_db]), std_db

    def _example(self, task: Task, count: int, sampling: str, rng: np.random.Generator) -> Example:
        chosen = rng.permutation(len(task.hidden_xy))[:count]
        model = Hybrid(target="reading").fit(task.xy, task.value_db)
        points = model.belief(task.hidden_xy[chosen])
        nearest = self._tree.query(points.xy)[1]
        reference_db, std_db = (column[nearest] for column in self._reference)
        # A grid point's mean hides its dropouts, so its field is the expected reading.
        kind = int(sampling == "rmse_g_nobs")
        truth_db = np.column_stack([reference_db[:, kind], task.hidden_db[chosen]]) - model.mean_db_
        example = model.features(points) | {
            "miss_db": truth_db - points.mean_db[:, [kind, 1]],
            "doubt_db": np.outer(rng.normal(0, std_db), [1, 0]),
        }
        return {name: values.astype(np.float16) for name, values in example.items()}

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._flight.xy)


def _sample(example: Example, count: int, rng: np.random.Generator) -> Example:
    chosen = rng.integers(len(example["point"]), size=count)
    return {name: values[chosen] for name, values in example.items()}
