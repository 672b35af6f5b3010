"""From the user's data and options to a trained model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.bases import Bases, Shape
from radiosurvey.estimation.estimators.networks import NETWORKS, storage
from radiosurvey.estimation.estimators.networks.card import Card, Check, Data, Design, Recipe
from radiosurvey.estimation.estimators.networks.grid_examples import (
    FlightExamples,
    SyntheticExamples,
)
from radiosurvey.estimation.estimators.networks.hybrid_examples import HybridExamples
from radiosurvey.estimation.estimators.networks.training import Budget, Examples, Trainer
from radiosurvey.estimation.study import gudmundson
from radiosurvey.estimation.study.catalogue import Layout
from radiosurvey.estimation.study.gudmundson import Gudmundson
from radiosurvey.estimation.study.monte_carlo import Contender, Run, tune
from radiosurvey.estimation.study.patches import Source
from radiosurvey.processing.batch.workers import executor
from radiosurvey.processing.sets.measurement_set import MeasurementSet

Flights = Sequence[MeasurementSet]
_RATES = {"cnn1": 1e-4, "cnn2": 5e-4, "cnn3": 5e-4, "frade": 5e-4, "hybrid": 3e-3}
_VALIDATING = 5  # One flight in so many.
_TUNING_PATCHES = 40


@dataclass(frozen=True)
class Course:
    name: str
    side: int | None = None
    observations: tuple[int, int] | None = None
    filters: int = 32
    buildings: bool = False
    spectrum: Literal["shared"] | Shape | None = None
    channels: int = 3
    start_from: Path | None = None
    seed: int = 0
    batch: int = 32
    rate: float | None = None
    command: str = ""
    credit: str = ""


def train(
    course: Course,
    data: Source,
    validation: Flights,
    output: Path,
    budget: Budget,
    progress: Callable[[float, Check], None],
) -> Card:
    """Without `validation` flights, every fifth of `data` is kept from training for that."""
    _check_options(course, isinstance(data, Gudmundson))
    if not isinstance(data, Gudmundson) and not validation:
        data, validation = split(data)
    named: tuple[Data, ...]
    if isinstance(data, Gudmundson):
        named = (Data(name=f"Gudmundson maps{f', {data.shape}' if data.shape else ''}"),)
    else:
        named = tuple(map(Data.of, data))
    held_out = tuple(map(Data.of, validation)) or named
    if both := [
        flight.name for flight in held_out if flight.digest in {d.digest for d in named} - {""}
    ]:
        raise InputError(f"{both[0]} is given twice; it cannot both train and validate.")

    design, start = _design(course, data, validation), None
    earlier: tuple[Data, ...] = ()
    if course.start_from:
        card, network = storage.load_model(course.start_from, course.name)
        start, before = network.state_dict(), card.recipe
        earlier = (*before.pretrained_on, *before.trained_on, *before.validated_on)
        if (before.design.filters, before.design.bases) != (design.filters, design.bases):
            raise InputError(f"{course.start_from} has other --filters or another --spectrum.")
    recipe = Recipe(
        design=design,
        trained_on=named,
        validated_on=held_out,
        pretrained_on=earlier,
        seed=course.seed,
        batch=course.batch,
        rate=course.rate or _RATES.get(course.name, 1e-3),
    )
    trainer = Trainer(
        Card(recipe=recipe, command=course.command, credit=course.credit), output, budget, start
    )
    examples = _examples(course, design, data, 8), _examples(course, design, validation or data, 32)
    return trainer.run(*examples, progress)


def split(flights: Flights) -> tuple[Flights, Flights]:
    """Into those that train and those that validate."""
    if len(flights) < 2:
        raise InputError("Training needs at least two flights, since one is kept for validation.")
    validating = range(min(_VALIDATING // 2, len(flights) - 1), len(flights), _VALIDATING)
    return [f for n, f in enumerate(flights) if n not in validating], [
        flights[n] for n in validating
    ]


def _check_options(course: Course, synthetic: bool) -> None:
    if course.name not in NETWORKS:
        raise InputError(f"There is no network {course.name!r}; choose from {', '.join(NETWORKS)}.")
    if course.name != "autoencoder" and (
        course.spectrum or course.buildings or course.filters != 32
    ):
        raise InputError("Only the autoencoder takes --spectrum, --buildings and --filters.")
    if course.name == "hybrid" and (synthetic or course.side or course.observations):
        raise InputError("hybrid learns from flights, and takes no --side or --observations.")
    if course.buildings and not synthetic:
        raise InputError("Flights say nothing of buildings; --buildings goes with gudmundson.")


def _design(course: Course, data: Source, validation: Flights) -> Design:
    flights = [*([] if isinstance(data, Gudmundson) else data), *validation]
    spacings_m = [gudmundson.SPACING_M] * isinstance(data, Gudmundson)
    for info in (flight.info for flight in flights):
        if not info.grid_spacing_m:
            raise InputError(f"{info.source} was not flown on a grid, so it gives no patches.")
        if course.spectrum and not info.subband_hz:
            raise InputError(f"{info.source} has no sub-bands; `process --subbands N` keeps them.")
        spacings_m.append(info.grid_spacing_m)
    if course.name == "hybrid":
        return Design(name=course.name)
    if not math.isclose(min(spacings_m), max(spacings_m), rel_tol=0.01):
        raise InputError(
            f"{course.name} learns one grid spacing, and the data has {min(spacings_m):g} m and "
            f"{max(spacings_m):g} m. Train on one, then continue on the other with --start-from."
        )
    synthetic = isinstance(data, Gudmundson)
    side = course.side or (gudmundson.SIDE if synthetic else 16)
    shares = (0.05, 0.2) if synthetic else (10 / 256, 100 / 256)
    least, most = course.observations or [max(1, round(share * side**2)) for share in shares]
    if not (1 <= least <= most < side**2 and 4 <= side <= (gudmundson.SIDE if synthetic else 256)):
        raise InputError(
            f"A patch has 4 to 256 grid points a side ({gudmundson.SIDE} for gudmundson), and "
            f"--observations must rise from at least 1 to fewer than its {side**2} points."
        )
    layout = Layout(side * spacings_m[0], spacings_m[0], (least, most))
    return Design(
        name=course.name,
        spacing_m=spacings_m[0],
        side=side,
        observations=(least, most),
        filters=course.filters,
        buildings=course.buildings,
        bases=_bases(course, data, flights),
        helpers=_tuned_helpers(data, layout, course.seed) if course.name == "frade" else {},
    )


def _bases(course: Course, data: Source, flights: Flights) -> Bases | None:
    if course.spectrum is None or course.spectrum == "shared":
        return None
    if isinstance(data, Gudmundson):
        return data.bases
    frequencies_hz = {flight.info.subband_hz or () for flight in flights}
    if len(frequencies_hz) > 1 or len(min(frequencies_hz)) <= course.channels:
        raise InputError("The sets need the same sub-bands, and more of them than --channels.")
    return Bases.spanning(course.spectrum, frequencies_hz.pop(), course.channels)


def _tuned_helpers(data: Source, layout: Layout, seed: int) -> dict[str, dict[str, Any]]:
    contenders = {name: Contender.named(name) for name in ("knn", "kriging", "krr")}
    with executor(1) as pool:
        run = Run(pool, contenders, ["rmse_g"], 0, _TUNING_PATCHES, seed)
        return {name: settings for (name, _), (_, settings) in tune(run, data, layout).items()}


def _examples(course: Course, design: Design, data: Source, points: int) -> Examples:
    if isinstance(data, Gudmundson):
        return SyntheticExamples(design, data)
    if course.name == "hybrid":
        return HybridExamples(data, course.seed, points)
    return FlightExamples(design, data, bool(course.spectrum))
