"""Tunes estimators on training patches, and scores them all on the same test patches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.base import on_grid, one_thread
from radiosurvey.estimation.estimators.networks.base import NetworkEstimator
from radiosurvey.estimation.estimators.spectra import estimate_spectra
from radiosurvey.estimation.estimators.table import estimator
from radiosurvey.estimation.study.catalogue import Layout
from radiosurvey.estimation.study.patches import Patch, Source, SyntheticPatch, Task, draw_patches
from radiosurvey.estimation.study.true_maps import TrueMaps
from radiosurvey.processing.batch.workers import completed
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_TASK_PATCHES = 10
_RESAMPLES = 2000
Row = dict[str, Any]
Job = tuple[Any, str, tuple[int, int]]  # An estimator, a metric, and a range of observations.


@dataclass(frozen=True)
class Contender:
    """An estimator to compare in `benchmark`, with the settings to tune it over.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn regressor from positions (N, 2) in metres to levels in dB.
    search : dict or list of dict, optional
        The values to try for each setting, as for scikit-learn's `ParameterGrid`. Without it,
        the estimator is used as it is.
    """

    estimator: Any
    search: Any = None

    @classmethod
    def named(cls, name: str) -> "Contender":
        """Make the contender of one of our estimators, from "NAME" or "NETWORK=FILE"."""
        name, _, model = name.partition("=")
        built = estimator(name, **{"model": Path(model).absolute()} if model else {})
        if built.uses.dropouts:
            built.set_params(target="reading")  # That is what the metrics score.
        return cls(built, built.search)


@dataclass(frozen=True)
class Run:
    """How a study is carried out."""

    pool: Executor
    contenders: Mapping[str, Contender]
    metrics: Sequence[str]
    patches: int
    tuning_patches: int
    seed: int
    progress: Callable[[str, int, int], None] = lambda *_: None
    # Trains a network that has no model: from its name, the data, and any flights to validate on.
    train_network: Callable[[str, Source, Layout, Sequence[MeasurementSet]], Path] | None = None
    afresh: bool = False  # It also trains the networks on a grid that come with weights.

    def trains(self, built: object) -> bool:
        """Say whether an estimator is a network that is to be trained first."""
        if not isinstance(built, NetworkEstimator) or built.model:
            return False
        return not built.shipped or (self.afresh and built.uses.grid)


def compare(run: Run, train: Source, test: Source, layout: Layout) -> list[Row]:
    """Tune the estimators on patches of `train`, and score them on the same patches of `test`.

    It returns a row for each estimator, metric and count of observations, and for the mean over
    counts. Intervals hold 95 % of bootstrap resamples of the patches. Differences are paired, and
    are from kriging if it takes part, or else from the first estimator.
    """
    _refuse_seen(run, test)
    tuned = tune(run, train, layout)
    jobs = [(tuned[key][0], key[1], (n, n)) for key in tuned for n in layout.observations]
    errors = _score(run, "Testing", test, layout, jobs, run.patches, stream=1)
    errors = errors.reshape(run.patches, len(tuned), len(layout.observations))

    rng = np.random.default_rng(run.seed)
    # The first resample is the sample itself.
    draws = (rng.integers(run.patches, size=run.patches) for _ in range(_RESAMPLES))
    weights = (np.bincount(draw, minlength=run.patches) / run.patches for draw in draws)
    rmse_db = np.sqrt([errors.mean(axis=0), *(np.tensordot(w, errors, 1) for w in weights)])
    rmse_db = np.concatenate([rmse_db, rmse_db.mean(axis=-1, keepdims=True)], axis=-1)
    by_key = dict(zip(tuned, rmse_db.swapaxes(0, 1), strict=True))

    baseline = "kriging" if "kriging" in run.contenders else next(iter(run.contenders))
    return [
        {
            "estimator": name,
            "metric": metric,
            "observations": count,
            **_with_interval("error", values[:, column]),
            "baseline": baseline,
            **_with_interval("difference", (values - by_key[baseline, metric])[:, column]),
            "settings": " ".join(f"{key}={value}" for key, value in tuned[name, metric][1].items()),
        }
        for (name, metric), values in by_key.items()
        for column, count in enumerate((*layout.observations, "mean"))
    ]


def tune(
    run: Run, train: Source, layout: Layout
) -> dict[tuple[str, str], tuple[Any, dict[str, Any]]]:
    """Search each estimator's settings on patches of `train`, after training any new network.

    For each (label, metric), it returns the estimator at its best settings, and those settings.
    """
    ready = {}
    for name, contender in run.contenders.items():
        ready[name] = built = on_grid(clone(contender.estimator, safe=False), layout.spacing_m)
        if run.train_network and run.trains(built):
            built.set_params(model=run.train_network(built.name, train, layout, ()))
    options: dict[tuple[str, str], list[tuple[Any, dict[str, Any]]]] = {
        (name, metric): [
            (clone(ready[name]).set_params(**settings), settings)
            for settings in ParameterGrid(contender.search)
        ]
        if contender.search
        else [(ready[name], {})]
        for metric in run.metrics
        for name, contender in run.contenders.items()
    }
    span = min(layout.observations), max(layout.observations)
    open_keys = [key for key, choices in options.items() if len(choices) > 1]
    jobs = [(built, key[1], span) for key in open_keys for built, _ in options[key]]
    best = dict.fromkeys(options, 0)
    if jobs:
        errors = _score(run, "Tuning", train, layout, jobs, run.tuning_patches, stream=0)
        means = iter(errors.mean(axis=0))
        best |= {key: int(np.argmin(list(islice(means, len(options[key]))))) for key in open_keys}
    return {key: options[key][index] for key, index in best.items()}


def squared_errors(patches: Sequence[Patch | SyntheticPatch], jobs: Sequence[Job]) -> Array:
    """Compute each job's mean squared error on each patch, (patches, jobs) in dB².

    This runs on the workers.
    """
    errors = np.empty((len(patches), len(jobs)))
    own = {id(built): clone(built, safe=False) for built, _, _ in jobs}  # Threads may share jobs.
    with one_thread():
        for row, patch in enumerate(patches):
            tasks: dict[tuple[str, int], Task] = {}
            for column, (built, metric, (least, most)) in enumerate(jobs):
                key = metric, least + patch.seed % (most - least + 1)
                task = tasks[key] = tasks.get(key) or patch.task(*key)
                model = own[id(built)]
                if getattr(model, "knows_buildings", False):
                    model.set_params(buildings_xy=task.buildings_xy)
                if task.value_db.ndim > 1:
                    found_db = estimate_spectra(model, task.xy, task.value_db, task.hidden_xy)
                else:
                    model.fit(task.xy, task.value_db)
                    found_db = model.predict(task.hidden_xy)
                residual_db = np.ravel(found_db) - task.hidden_db.ravel()
                errors[row, column] = residual_db @ residual_db / len(residual_db)
    if not np.isfinite(errors).all():
        culprit = jobs[int(np.isfinite(errors).all(axis=0).argmin())][0]
        raise InputError(f"{culprit!r} predicted NaN or infinity.")
    return errors


def _score(
    run: Run,
    stage: str,
    flights: Source,
    layout: Layout,
    jobs: Sequence[Job],
    count: int,
    stream: int,
) -> Array:
    if not flights:
        raise InputError(f"{stage} needs at least one flight.")
    most = max(layout.observations)
    patches = draw_patches(flights, layout.side_m, layout.spacing_m, most, [run.seed, stream])

    def tasks() -> Iterator[tuple[int, tuple[Any, ...]]]:
        for first in range(0, count, _TASK_PATCHES):
            yield first, (list(islice(patches, min(_TASK_PATCHES, count - first))), jobs)

    errors, done = np.empty((count, len(jobs))), 0
    for first, future in completed(run.pool, squared_errors, tasks()):
        errors[first : first + _TASK_PATCHES] = future.result()
        done += len(future.result())
        run.progress(stage, done, count)
    return errors


def _refuse_seen(run: Run, test: Source) -> None:
    for label, contender in run.contenders.items():
        built = contender.estimator
        if isinstance(built, NetworkEstimator) and not run.trains(built):
            card = built.card
            for flight in [] if isinstance(test, TrueMaps) else filter(card.has_seen, test):
                raise InputError(
                    f"{label} has seen {flight.info.source} in training, so it is no test for it."
                )


def _with_interval(name: str, values_db: Array) -> Row:
    low_db, high_db = np.percentile(values_db[1:], [2.5, 97.5])
    figures = {f"{name}_db": values_db[0], f"{name}_low_db": low_db, f"{name}_high_db": high_db}
    return {key: round(float(value), 4) for key, value in figures.items()}
