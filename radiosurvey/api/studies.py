"""Runs a study by name or on the user's own sets, for Python and for the command line."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.api.sets import Item, listed, loaded
from radiosurvey.estimation.estimators.networks.base import NetworkEstimator
from radiosurvey.estimation.estimators.table import network_class
from radiosurvey.estimation.study.catalogue import Layout
from radiosurvey.estimation.study.experiments import (
    ONLY_METRIC,
    STUDIES,
    SYNTHETIC,
    WITHOUT_ESTIMATORS,
    default_estimators,
)
from radiosurvey.estimation.study.monte_carlo import Contender, Row, Run, compare
from radiosurvey.estimation.study.patches import METRICS, Source
from radiosurvey.estimation.study.true_maps import TrueMaps
from radiosurvey.figures.study_outputs import study_files, write_study
from radiosurvey.figures.style import FigureStyle
from radiosurvey.processing.batch.workers import executor
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_log = logging.getLogger(__name__)
OWN = "own"
_MAX_PATCHES, _MINUTES = 100_000, 10.0


def benchmark(
    study: str = "usrp-19",
    data: str | Path = "dataset",
    estimators: Sequence[str] | Mapping[str, Any] = (),
    *,
    output: str | Path | None = None,
    metrics: Sequence[str] = METRICS,
    patches: int = 2000,
    tuning_patches: int = 200,
    seed: int = 0,
    train: Item | Sequence[Item] = (),
    test: Item | Sequence[Item] = (),
    side_m: float | None = None,
    observations: Sequence[int] = (),
    minutes: float | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    formats: Sequence[str] = (),
    title: str | None = None,
    force: bool = False,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> list[Row]:
    """Tune estimators on training flights, and compare them on the same test patches.

    Parameters
    ----------
    study : str
        The name of a study, as for `radiosurvey benchmark`. "own" uses your sets.
    data : str or Path
        The folder of the published flights, from `radiosurvey dataset`.
    estimators : list of str, or dict
        Our names; or labels mapped to one of our names, any scikit-learn regressor, or a
        `Contender` to tune. A trained network is named as "cnn4=FILE". By default, the paper's.
    output : str or Path, optional
        A folder that gets STUDY.csv and STUDY.png, or one figure such as fig.pdf. Without it,
        nothing is written.
    metrics : list of str
        Any of "rmse", "rmse_g", "rmse_g_nobs" and "rmse_g_all".
    patches, tuning_patches : int
        How many patches test, and how many tune.
    seed : int
        Decides the patches, and which of their readings are observed.
    train, test : measurement sets or their files
        For the study "own".
    side_m : float, optional
        The side of a patch in the study "own". By default, 16 grid steps.
    observations : list of int
        The counts of observations in the study "own". By default, 10, 30, 60 and 100.
    minutes : float, optional
        How long to train each network that has no file; by default 10. Those that come trained
        keep their weights, unless this is given.
    jobs : int or None
        Worker processes; None uses all cores. The result does not depend on it.
    scheduler : str, optional
        The address of a Dask cluster to run on instead.
    formats : list of str
        Of the figures in a folder: any of "png", "pdf" and "svg". By default, PNG.
    title : str, optional
        Above the figure. "" gives none.
    force : bool
        Replace the study's earlier files.
    progress : callable
        Gets the stage's name, the work done and its total.

    Returns
    -------
    list of dict
        The rows of the study's table. Errors are in dB.
    """
    if study != OWN and study not in STUDIES:
        raise InputError(f"There is no study {study!r}; choose from {', '.join([*STUDIES, OWN])}.")
    if study != OWN and (train or test or side_m or observations):
        raise InputError(f"Your own sets, patch size and observations go with the study {OWN!r}.")
    if not metrics or set(metrics) - set(METRICS):
        raise InputError(f"The metrics are {', '.join(METRICS)}.")
    if not all(2 <= count <= _MAX_PATCHES for count in (patches, tuning_patches)):
        raise InputError(f"A study takes 2 to {_MAX_PATCHES:,} patches.")
    given: dict[str, object] = {
        "data": str(data) not in ("", "dataset"),
        "estimator": estimators,
        "metric": tuple(metrics) != METRICS,
        "patches": patches != 2000,
        "tuning_patches": tuning_patches != 200,
        "seed": seed,
        "minutes": minutes is not None,
        "jobs": jobs not in (None, 1),
        "scheduler": scheduler,
    }
    _refuse_unused_by(study, metrics, given)
    style = FigureStyle.of(output, formats, title=title)
    target = style.output(output, "benchmark", "part of a study", study_files(study), force)
    chosen = estimators or default_estimators(study)
    labelled = chosen if isinstance(chosen, Mapping) else _labelled(chosen)
    contenders = {label: _contender(item) for label, item in labelled.items()}
    afresh = bool(given["minutes"]) or study == "training-sets"
    trains = any(_has_no_file(item.estimator) for item in contenders.values())
    tunes = any(item.search for item in contenders.values())
    refuse_unused(
        "unless a network is named without a file", minutes=given["minutes"] and not trains
    )
    if not tunes:
        refuse_unused(
            "on estimators that have nothing to tune", tuning_patches=given["tuning_patches"]
        )
    training_sets, test_sets = ([*map(loaded, listed(items))] for items in (train, test))
    with TemporaryDirectory() as scratch, executor(jobs, scheduler) as pool:
        budget = _MINUTES if minutes is None else minutes
        trainer = (
            None if scheduler else partial(_train_network, Path(scratch), budget, seed, progress)
        )
        counts = patches, tuning_patches
        run = Run(pool, contenders, metrics, *counts, seed, progress, trainer, afresh)
        if study == OWN:
            rows = compare(
                run, training_sets, test_sets, _own_layout(test_sets, side_m, observations)
            )
        else:
            rows = STUDIES[study](run, Path(data))
    if target:
        with target.writing() as folder:
            names = write_study(study, rows, folder, style)
        _log.info("Wrote %s", " and ".join(str(target.folder / name) for name in names))
    return rows


def _refuse_unused_by(study: str, metrics: Sequence[str], given: dict[str, object]) -> None:
    """`given` says of each option whether it differs from its default."""
    if study == OWN or study in SYNTHETIC:
        refuse_unused(f"on the study {study}, which reads no published flight", data=given["data"])
    if study in WITHOUT_ESTIMATORS:
        refuse_unused(f"on the study {study}, which fits nothing", **given | {"data": False})
    if (only := ONLY_METRIC.get(study)) and tuple(metrics) != (only,):
        refuse_unused(f"on the study {study}, which scores {only}", metric=given["metric"])


def _has_no_file(estimator: object) -> bool:
    return isinstance(estimator, NetworkEstimator) and not estimator.model


def _labelled(items: Sequence[str]) -> dict[str, str]:
    """By name, or by file where one network comes with several models."""
    names = [item.partition("=")[0] for item in items]
    return {
        name if names.count(name) == 1 else item.partition("=")[2] or name: item
        for name, item in zip(names, items, strict=True)
    }


def _train_network(
    folder: Path,
    minutes: float,
    seed: int,
    progress: Callable[[str, int, int], None],
    name: str,
    source: Source,
    layout: Layout,
    validation: Sequence[MeasurementSet],
) -> Path:
    from radiosurvey.estimation.training.job import Settings, train
    from radiosurvey.estimation.training.loop import Budget

    side, counts = round(layout.side_m / layout.spacing_m), layout.observations
    takes_spectrum = "spectrum" in network_class(name).training.options
    bases = source.bases if isinstance(source, TrueMaps) and takes_spectrum else None
    shape = bases.shape if bases else None
    settings = Settings(name, side, (min(counts), max(counts)), spectrum=shape, seed=seed)
    path = Path(mkdtemp(dir=folder)) / f"{name}.safetensors"

    def report(used: float, _: object) -> None:
        progress(f"Training {name}", round(100 * used), 100)

    train(settings, [source], validation, path, Budget(minutes), report)
    return path


def _contender(item: Any) -> Contender:
    if isinstance(item, str):
        return Contender.named(item)
    return item if isinstance(item, Contender) else Contender(item)


def _own_layout(
    test: Sequence[MeasurementSet], side_m: float | None, observations: Sequence[int]
) -> Layout:
    spacings_m = {flight.info.grid_spacing_m for flight in test}
    if len(spacings_m) != 1 or (spacing_m := spacings_m.pop()) is None:
        raise InputError("The study needs test sets, all on grids of one known spacing.")
    if min(observations, default=1) < 1:
        raise InputError("Counts of observations must be 1 or more.")
    return Layout(side_m or 16 * spacing_m, spacing_m, tuple(observations or (10, 30, 60, 100)))
