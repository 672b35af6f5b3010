"""Training examples for `hybrid`: what `auto` makes of a part of a scene, and what it misses."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.grid import group_means
from radiosurvey.estimation.estimators.networks import neighbourhood
from radiosurvey.estimation.estimators.networks.hybrid import Hybrid
from radiosurvey.estimation.study.patches import Source
from radiosurvey.estimation.training.examples import Example, Examples, Pool
from radiosurvey.estimation.training.scenes import Scene, scenes_of
from radiosurvey.estimation.training.variations import (
    as_measured,
    in_a_random_field,
    rescaled,
    through_an_instrument,
)

# Of each kind. Fitting `auto` costs far more than learning, so tasks are used again.
_TASKS, _VALIDATION_SHARE = 7000, 0.05
_KEPT_POINTS, _TRAINING_POINTS, _VALIDATION_POINTS = 64, 8, 32  # Of a task, and of an example.
_SAMPLINGS = {"readings": 0.6, "cells": 0.06, "means": 0.12, "many": 0.06, "lines": 0.16}
_FEW, _MANY = (5, 200), (200, 800)
_RANDOM, _RESCALED, _SPOILED, _FOR_THE_FIELD = 0.16, 0.35, 0.5, 0.25  # Shares of tasks.
_CLEAN_DB = 0.5
_SHARING_DROPOUTS = 24  # Readings.


class HybridExamples:
    """Draws examples of some hidden readings each, from each kind of data alike."""

    def __init__(self, kinds: Sequence[Source], seeds: Sequence[int], validates: bool) -> None:
        size = math.ceil(_TASKS * _VALIDATION_SHARE) if validates else _TASKS
        self._pools = [pool_of(kind, size, seed) for kind, seed in zip(kinds, seeds, strict=True)]
        self._points = _VALIDATION_POINTS if validates else _TRAINING_POINTS

    def __call__(self, rng: np.random.Generator, count: int) -> list[Example]:
        examples = []
        for number in rng.integers(len(self._pools)) + np.arange(count):
            (task,) = self._pools[number % len(self._pools)](rng, 1)
            chosen = rng.integers(_KEPT_POINTS, size=self._points)
            examples.append(example := {name: values[chosen] for name, values in task.items()})
            if rng.random() < 0.5:
                example["readings"] = neighbourhood.mirrored(example["readings"])
        return examples


def pool_of(kind: Source, size: int, seed: int) -> Examples:
    """Return the tasks of one kind of data: `auto`'s estimates and errors at hidden readings."""
    draw = scenes_of(kind)
    return Pool(lambda rng, count: [_task(draw(rng), rng) for _ in range(count)], size, seed)


def _task(scene: Scene, rng: np.random.Generator) -> Example:
    if rng.random() < _RANDOM:
        scene = in_a_random_field(scene, rng)
    if (scene.is_computed or scene.detail_db.mean() < _CLEAN_DB) and rng.random() < _SPOILED:
        scene = through_an_instrument(scene, rng)
    sampling = rng.choice(list(_SAMPLINGS), p=list(_SAMPLINGS.values()))
    if sampling == "means":
        scene = _means(scene)
    seen = _observed(scene, sampling, rng)
    if rng.random() < _RESCALED:
        scene = rescaled(scene, rng)
    scene, given = as_measured(scene, seen, rng)

    model = Hybrid("field" if rng.random() < _FOR_THE_FIELD else "reading")
    model.fit(scene.xyz[seen], **given)

    rows = rng.permutation(np.flatnonzero(~seen | scene.is_computed))
    hidden = scene[rows := np.resize(rows, _KEPT_POINTS)]
    # What is mere chance would only slow the learning, so it counts for the spread alone.
    noise_db = rng.permutation(scene.value_db - scene.truth_db[:, 1])[rows]
    reading_db = hidden.truth_db[:, 1]
    if not scene.is_computed:
        noise_db = _usual_dropout_db(scene[~seen], hidden.xyz) - hidden.dropout_db
        reading_db = hidden.value_db + noise_db
    points = model.belief(model.layer_.relative(hidden.xyz))
    truth_db = np.column_stack([hidden.truth_db[:, 0], reading_db]) - model.mean_db_
    example = model.features(points) | {
        "miss_db": truth_db - points.mean_db,
        "doubt_db": np.column_stack([rng.normal(0, hidden.doubt_db), noise_db]),
        "unit_db": np.full((len(rows), 1), np.sqrt(np.mean(points.std_db[:, 1] ** 2))),
    }
    return {name: values.astype(np.float16) for name, values in example.items()}


def _usual_dropout_db(scene: Scene, xyz: Array) -> Array:
    """What dropouts take on average from the readings around each position."""
    ranks = np.arange(min(_SHARING_DROPOUTS, len(scene.xyz))) + 1
    mean_db: Array = scene.dropout_db[KDTree(scene.xyz).query(xyz, ranks)[1]].mean(axis=1)
    return mean_db


def _means(scene: Scene) -> Scene:
    """The means of the grid points. They hide any dropouts, so their field is the expected one."""
    _, first, index = np.unique(scene.cell, return_index=True, return_inverse=True)
    means = group_means(index, np.column_stack([scene.xyz, scene.value_db, scene.truth_db])).T
    xyz, value_db, truth_db = means[:, :3], means[:, 3], means[:, [5, 5]]
    return replace(
        scene[first], xyz=xyz, value_db=value_db, truth_db=truth_db, dropout_db=0 * first
    )


def _observed(scene: Scene, sampling: str, rng: np.random.Generator) -> Array:
    """Mark the readings that `auto` is given. Some are always left."""
    total = len(scene.xyz)
    if sampling == "lines":
        every, layers = rng.choice([2, 3, 4, 6]), np.rint(scene.xyz[:, 2] / 2)
        seen: Array = scene.line % every == rng.integers(every)
        if np.ptp(layers) and rng.random() < 0.5:
            seen = layers != rng.choice(layers)
        seen &= seen.cumsum() % (seen.sum() // (2 * _MANY[1]) + 1) == 0
        if _FEW[0] <= seen.sum() < total:
            return seen
    least, most = np.minimum(_MANY if sampling == "many" else _FEW, max(1, total // 2))
    count = round(np.exp(rng.uniform(np.log(least + 15), np.log(most + 15))) - 15)
    seen = rng.permutation(total) < count
    together = np.isin(scene.cell, scene.cell[seen][:: 1 + count // 40])
    return together if sampling == "cells" and not together.all() else seen
