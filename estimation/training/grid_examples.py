"""Training examples for the convolutional networks: patches of flights, or synthetic maps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.networks.card import Design
from radiosurvey.estimation.estimators.networks.grid_estimator import GridEstimator
from radiosurvey.estimation.estimators.raster import Raster
from radiosurvey.estimation.study import gudmundson
from radiosurvey.estimation.study.patches import planes
from radiosurvey.estimation.study.true_maps import NOISE_DB, SPACING_M, TrueMaps
from radiosurvey.estimation.training.examples import Example
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_MIN_FILLED, _MAX_REDRAWS = 0.5, 500
_UNMASKED = 0.25  # The share of examples that do not show their buildings, as users may not.


@dataclass(frozen=True)
class _Flight:
    xy: Array
    value_db: Array
    raster: Raster
    index: Array  # (2, N): of each reading in the raster.


class FlightExamples:
    """Draws examples from patches of flights.

    Some of a patch's grid points are observed, and all that have readings are the target. With the
    trait `half_target`, the target is a random half of them, drawn apart from the input.
    """

    def __init__(
        self,
        kind: type[GridEstimator],
        design: Design,
        flights: Sequence[MeasurementSet],
        subbands: bool,
    ) -> None:
        assert design.spacing_m
        self._kind, self._design, self._flights = kind, design, []
        for live in planes(flights):
            levels = live.rows["subband_db"] if subbands else live.value_db
            raster = Raster.of(live.xy, levels, design.spacing_m, design.side)
            index = np.array(raster.index(live.xy))
            self._flights.append(_Flight(live.xy, live.value_db, raster, index))

    def __call__(self, rng: np.random.Generator, count: int) -> list[Example]:
        return [self._draw(rng) for _ in range(count)]

    def _draw(self, rng: np.random.Generator) -> Example:
        design = self._design
        flight, corner, target = self._patch(rng)
        seen = _observed(np.isfinite(target.sum(axis=0)), design, rng)
        if not design.bases:
            target = target[rng.integers(len(target))][None]
        example = _example(np.where(seen, target, np.nan), target, np.zeros_like(seen))
        if self._kind.training.half_target:
            example["target"] = np.where(rng.random(seen.shape) < 0.5, target, np.nan)
        if design.helpers:
            observed = np.zeros(flight.raster.shape, bool)
            observed[tuple(np.nonzero(seen) + corner[:, None])] = True
            chosen, corner = observed[tuple(flight.index)], corner + flight.raster.corner
            xy, value_db = flight.xy[chosen], flight.value_db[chosen]
            if rng.random() < 0.5:  # A user may have nothing but the grid's means.
                xy = (np.argwhere(seen) + corner) * flight.raster.spacing_m
                value_db = target[0, seen]
            example["helper_maps"] = self._kind.helper_maps(design, xy, value_db, corner)
        return example

    def _patch(self, rng: np.random.Generator) -> tuple[_Flight, Array, Array]:
        side = self._design.side
        least = max(self._design.observations[1], _MIN_FILLED * side**2)
        for _ in range(_MAX_REDRAWS):
            flight = self._flights[rng.integers(len(self._flights))]
            x, y = corner = rng.integers(np.array(flight.raster.shape) - side + 1)
            patch = flight.raster.value_db[:, x : x + side, y : y + side]
            if np.isfinite(patch).all(axis=0).sum() > least:
                return flight, corner, patch
        raise InputError(
            f"The flights hold no patch of {side} by {side} grid points with readings at over "
            f"{least:g} of them; choose a smaller --side or fewer --observations."
        )


@dataclass(frozen=True)
class SyntheticExamples:
    """Draws noisy readings of a computed map, with the whole true map as the target."""

    kind: type[GridEstimator]
    design: Design
    maps: TrueMaps

    def __call__(self, rng: np.random.Generator, count: int) -> list[Example]:
        return [self._observe(truth, rng) for truth in self.maps.draw_many(rng, count)]

    def _observe(self, truth: Array, rng: np.random.Generator) -> Example:
        design = self.design
        if not design.bases:
            truth = truth[rng.integers(len(truth))][None]
        inside = np.isnan(truth[0])
        if design.buildings and not self.maps.has_buildings:
            inside = gudmundson.random_buildings(rng)
        while True:
            corner = rng.integers(self.maps.side - design.side + 1, size=2)
            x, y = (slice(start, start + design.side) for start in corner)
            if not inside[x, y].all():
                break
        truth, inside = truth[:, x, y], inside[x, y]
        seen = _observed(~inside, design, rng)
        levels = np.full_like(truth, np.nan)
        levels[:, seen] = rng.normal(truth[:, seen], NOISE_DB)
        is_shown = design.buildings and rng.random() > _UNMASKED
        example = _example(levels, np.where(inside, np.nan, truth), inside & is_shown)
        if design.helpers:
            xy = (np.argwhere(seen) + corner) * SPACING_M
            example["helper_maps"] = self.kind.helper_maps(design, xy, levels[0, seen], corner)
        return example


def _observed(possible: Array, design: Design, rng: np.random.Generator) -> Array:
    count, seen = rng.integers(*design.observations, endpoint=True), np.zeros(possible.shape, bool)
    seen.flat[rng.permutation(np.flatnonzero(possible))[:count]] = True
    return seen


def _example(levels: Array, target: Array, inside: Array) -> Example:
    return {
        "levels": levels,
        "target": target,
        "buildings": inside[None],
        "helper_maps": levels[:0],
    }
