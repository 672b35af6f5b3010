"""From the user's data and options to a trained model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.bases import Bases, Shape
from radiosurvey.estimation.estimators.networks.base import NetworkEstimator
from radiosurvey.estimation.estimators.networks.card import Card, Check, Data, Design, Recipe, Size
from radiosurvey.estimation.estimators.networks.grid_estimator import GridEstimator
from radiosurvey.estimation.estimators.table import network_class
from radiosurvey.estimation.study.catalogue import Layout
from radiosurvey.estimation.study.monte_carlo import Contender, Run, tune
from radiosurvey.estimation.study.patches import Source
from radiosurvey.estimation.study.true_maps import SIDE, SPACING_M, TrueMaps
from radiosurvey.estimation.training.examples import Examples, Pool, turned
from radiosurvey.estimation.training.grid_examples import (
    FlightExamples,
    SyntheticExamples,
)
from radiosurvey.estimation.training.hybrid_examples import HybridExamples
from radiosurvey.estimation.training.loop import Budget, Delivery, Trainer
from radiosurvey.processing.batch.workers import executor
from radiosurvey.processing.sets.measurement_set import MeasurementSet

Flights = Sequence[MeasurementSet]
_VALIDATING = 5  # One flight in so many.
_TUNING_PATCHES = 40
_UNCERTAINTY_FILTERS = 16
_CORRECTOR = Size(point_features=17, reading_features=17, width=64, blocks=3)
_POOLED_POINTS = 40_000 * 16**2  # In all examples whose helpers' maps are kept: about 400 MB.


@dataclass(frozen=True)
class Settings:
    """Which network to train, and how. `radiosurvey.train` describes each field."""

    name: str
    side: int | None = None
    observations: tuple[int, int] | None = None
    filters: int = 32
    buildings: bool = False
    spectrum: Literal["shared"] | Shape | None = None
    channels: int = 3
    start_from: str | Path | None = None
    seed: int = 0
    batch: int = 32
    rate: float | None = None
    command: str = ""
    credit: str = ""


def train(
    settings: Settings,
    kinds: Sequence[Source],
    validation: Flights,
    output: Path,
    budget: Budget,
    progress: Callable[[float, Check], None],
    deliver: Delivery | None = None,
) -> Card:
    """Train a network on some kinds of data, save it as `output`, and return its card.

    Without `validation` flights, every fifth flight is kept from training for that.
    """
    kind = network_class(settings.name)
    _check_options(kind, settings, kinds)
    if kind.uses.grid and not isinstance(kinds[0], TrueMaps):
        kinds = [_flights(kinds)]
    checks: Sequence[Source] = [validation]
    if not validation:
        kinds, checks = zip(*map(_set_aside, kinds), strict=True)
    learned, held_out = named(kinds), named(checks)
    if both := [
        flight.name for flight in held_out if flight.digest in {d.digest for d in learned} - {""}
    ]:
        raise InputError(f"{both[0]} is given twice; it cannot both train and validate.")

    design, start = _design(kind, settings, kinds, checks), None
    earlier: tuple[Data, ...] = ()
    if settings.start_from:
        card, network = kind.load(settings.start_from)
        start, before = network.state_dict(), card.recipe
        earlier = (*before.pretrained_on, *before.trained_on, *before.validated_on)
        if before.design.filters != design.filters:
            raise InputError(f"{settings.start_from} has other --filters.")
        # An older `hybrid` keeps its size, and its first layers learn today's features afresh.
        if not kind.uses.grid:
            size = before.design.corrector.model_dump(include={"width", "blocks"})
            design = design.model_copy(update={"corrector": _CORRECTOR.model_copy(update=size)})
    recipe = Recipe(
        design=design,
        trained_on=learned,
        validated_on=held_out,
        pretrained_on=earlier,
        seed=settings.seed,
        batch=settings.batch,
        rate=settings.rate or kind.training.rate,
    )
    trainer = Trainer(
        Card(recipe=recipe, command=settings.command, credit=settings.credit), output, budget, start
    )
    examples = _examples(kind, settings, design, kinds, validates=False)
    other = replace(settings, seed=settings.seed + 1)  # Or else a generator would repeat its maps.
    validating = _examples(kind, other, design, checks, validates=True)
    return trainer.run(examples, validating, progress, deliver)


def split(flights: Flights) -> tuple[Flights, Flights]:
    """Split flights into those that train and those that validate."""
    if len(flights) < 2:
        raise InputError("Training needs at least two flights, since one is kept for validation.")
    validating = range(min(_VALIDATING // 2, len(flights) - 1), len(flights), _VALIDATING)
    training = [flight for n, flight in enumerate(flights) if n not in validating]
    return training, [flights[n] for n in validating]


def _set_aside(data: Source) -> tuple[Source, Source]:
    return (data, data.part("validation")) if isinstance(data, TrueMaps) else split(data)


def _flights(kinds: Sequence[Source]) -> Flights:
    return [flight for data in kinds if not isinstance(data, TrueMaps) for flight in data]


def named(kinds: Sequence[Source]) -> tuple[Data, ...]:
    """Name each flight and generator, as a card does."""
    maps = [Data(name=data.name) for data in kinds if isinstance(data, TrueMaps)]
    return tuple(dict.fromkeys([*map(Data.of, _flights(kinds)), *maps]))


def _check_options(
    kind: type[NetworkEstimator], settings: Settings, kinds: Sequence[Source]
) -> None:
    for option in ("spectrum", "buildings", "filters"):
        given = getattr(settings, option) != getattr(Settings, option)
        if given and option not in kind.training.options:
            raise InputError(f"{kind.name} takes no --{option}.")
    if not kinds:
        raise InputError("Name some data to train on.")
    synthetic = any(isinstance(data, TrueMaps) for data in kinds)
    if not kind.uses.grid and (settings.side or settings.observations):
        raise InputError(f"{kind.name} has no grid, and takes no --side or --observations.")
    if kind.uses.grid and synthetic and len(kinds) > 1:
        raise InputError("Train on computed maps alone, then continue on others with --start-from.")
    if settings.buildings and not synthetic:
        raise InputError("Flights say nothing of buildings; --buildings goes with gudmundson.")


def _design(
    kind: type[NetworkEstimator],
    settings: Settings,
    kinds: Sequence[Source],
    checks: Sequence[Source],
) -> Design:
    data, flights = kinds[0], _flights([*kinds, *checks])
    spacings_m = [SPACING_M] if isinstance(data, TrueMaps) else []
    for info in (flight.info for flight in flights):
        if not info.grid_spacing_m:
            raise InputError(f"{info.source} was not flown on a grid, so it gives no patches.")
        if settings.spectrum and not info.subband_hz:
            raise InputError(f"{info.source} has no sub-bands; `process --subbands N` keeps them.")
        spacings_m.append(info.grid_spacing_m)
    if not kind.uses.grid:
        return Design(name=settings.name, corrector=_CORRECTOR)
    if not math.isclose(min(spacings_m), max(spacings_m), rel_tol=0.01):
        raise InputError(
            f"{settings.name} learns one grid spacing, and the data has {min(spacings_m):g} m and "
            f"{max(spacings_m):g} m. Train on one, then continue on the other with --start-from."
        )
    synthetic = isinstance(data, TrueMaps)
    side = settings.side or (SIDE if synthetic else 16)
    shares = [10 / 256, 100 / 256]
    if isinstance(data, TrueMaps):
        shares = [end(data.observations) / data.side**2 for end in (min, max)]
    least, most = settings.observations or [max(1, round(share * side**2)) for share in shares]
    if not (1 <= least <= most < side**2 and 4 <= side <= (SIDE if synthetic else 256)):
        raise InputError(
            f"A patch has 4 to 256 grid points a side ({SIDE} for computed maps), and "
            f"--observations must rise from at least 1 to fewer than its {side**2} points."
        )
    has_buildings = isinstance(data, TrueMaps) and data.has_buildings
    layout = Layout(side * spacings_m[0], spacings_m[0], (least, most))
    return Design(
        name=settings.name,
        spacing_m=spacings_m[0],
        side=side,
        observations=(least, most),
        filters=settings.filters,
        uncertainty_filters=_UNCERTAINTY_FILTERS,
        buildings=settings.buildings or (has_buildings and "buildings" in kind.training.options),
        bases=_bases(settings, data, flights),
        helpers=_tuned_helpers(kind, data, layout, settings.seed),
    )


def _bases(settings: Settings, data: Source, flights: Flights) -> Bases | None:
    if settings.spectrum is None or settings.spectrum == "shared":
        return None
    if isinstance(data, TrueMaps):
        return data.bases
    frequencies_hz = {flight.info.subband_hz or () for flight in flights}
    if len(frequencies_hz) > 1 or len(min(frequencies_hz)) <= settings.channels:
        raise InputError("The sets need the same sub-bands, and more of them than --channels.")
    return Bases.spanning(settings.spectrum, frequencies_hz.pop(), settings.channels)


def _tuned_helpers(
    kind: type[NetworkEstimator], data: Source, layout: Layout, seed: int
) -> dict[str, dict[str, Any]]:
    contenders = {helper.name: Contender.named(helper.name) for helper in kind.training.helpers}
    with executor(1) as pool:
        run = Run(pool, contenders, ["rmse_g"], 0, _TUNING_PATCHES, seed)
        return {name: best for (name, _), (_, best) in tune(run, data, layout).items()}


def _examples(
    kind: type[NetworkEstimator],
    settings: Settings,
    design: Design,
    kinds: Sequence[Source],
    validates: bool,
) -> Examples:
    """A network on a grid learns from patches. One without learns to correct `auto` at points."""
    if not issubclass(kind, GridEstimator):
        names = [named([data]) for data in kinds]  # A kind that is named again gets other tasks.
        seeds = [settings.seed + 2**32 * names[:n].count(name) for n, name in enumerate(names)]
        return HybridExamples(kinds, seeds, validates)
    examples: Examples
    (data,) = kinds
    if isinstance(data, TrueMaps):
        examples = SyntheticExamples(kind, design, data)
    else:
        examples = FlightExamples(kind, design, data, bool(settings.spectrum))
    if design.helpers:
        examples = Pool(examples, _POOLED_POINTS // design.side**2, settings.seed)
    return turned(examples)
