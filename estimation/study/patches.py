"""Square patches of a flight, and the four ways to score an estimator on one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.grid import Quantized, quantize
from radiosurvey.estimation.estimators.raster import grid_points
from radiosurvey.estimation.maps.layers import height_layers
from radiosurvey.estimation.study.true_maps import NOISE_DB, SPACING_M, TrueMaps
from radiosurvey.processing.sets.measurement_set import MeasurementSet

# rmse: readings at random. rmse_g: all the readings of some grid points. The last two observe
# the grid points' dB means, and score the unobserved points or all of them.
METRICS = ("rmse", "rmse_g", "rmse_g_nobs", "rmse_g_all")
_SCORED_READINGS = 200  # A sample of the hidden readings estimates their error without bias.
_MIN_FILLED = 0.5
_MAX_REDRAWS = 200
Source = Sequence[MeasurementSet] | TrueMaps


@dataclass(frozen=True)
class Task:
    """The readings that an estimator is given, and the hidden ones that it is scored on."""

    xy: Array
    value_db: Array
    hidden_xy: Array
    hidden_db: Array
    buildings_xy: Array | None = None  # The grid points inside any.


@dataclass(frozen=True)
class Patch:
    """The readings in a square part of a flight, and the seed that picks those observed."""

    xy: Array
    value_db: Array
    spacing_m: float
    seed: int

    @cached_property
    def grid(self) -> Quantized:
        """The dB mean of the readings at each grid point."""
        return quantize(self.xy, self.value_db, self.spacing_m)

    def task(self, metric: str, observations: int) -> Task:
        """Split the patch into observed and hidden readings, as one of `METRICS` prescribes.

        The split is the same for every estimator, and a larger count of observations includes those
        of a smaller one.
        """
        rng, grid = np.random.default_rng(self.seed), self.grid
        if metric == "rmse":
            seen = rng.permutation(len(self.xy)) < observations
        else:
            seen = rng.permutation(len(grid.xy)) < observations
        if metric in ("rmse_g_nobs", "rmse_g_all"):
            scored = ~seen | (metric == "rmse_g_all")
            return Task(grid.xy[seen], grid.value_db[seen], grid.xy[scored], grid.value_db[scored])
        if metric == "rmse_g":
            seen = seen[grid.of_reading]
        hidden = rng.permutation(np.flatnonzero(~seen))[:_SCORED_READINGS]
        return Task(self.xy[seen], self.value_db[seen], self.xy[hidden], self.value_db[hidden])


@dataclass(frozen=True)
class SyntheticPatch:
    """A synthetic map, and the seed that picks its observed grid points and their noise."""

    truth_db: Array  # (frequencies, side, side), and NaN inside buildings
    seed: int

    def task(self, metric: str, observations: int) -> Task:
        """Observe some grid points with noise. Whatever the metric, the whole map is scored."""
        rng, inside = np.random.default_rng(self.seed), np.isnan(self.truth_db[0]).ravel()
        points = grid_points(np.zeros(2), self.truth_db.shape[-1], SPACING_M)
        xy, truth_db = points[~inside], self.truth_db.reshape(-1, len(points)).T[~inside].squeeze()
        seen, value_db = rng.permutation(len(xy)) < observations, rng.normal(truth_db, NOISE_DB)
        return Task(
            xy[seen], value_db[seen], xy, truth_db, points[inside] if inside.any() else None
        )


class Patches:
    """Draws squares of `side` grid points a side from random flights.

    One is drawn again if under half of its grid points have readings, or not over `least_points`.
    """

    def __init__(
        self, flights: Sequence[MeasurementSet], side: int, spacing_m: float, least_points: int
    ) -> None:
        self._side, self._spacing_m = side, spacing_m
        self._least = max(least_points, int(_MIN_FILLED * side**2))
        self._sources = [
            (live.xy, live.value_db, np.rint(live.xy / spacing_m).astype(int))
            for live in planes(flights)
        ]

    def draw(self, rng: np.random.Generator) -> Patch:
        """Draw one patch, with its corner on the grid."""
        side = self._side
        for _ in range(_MAX_REDRAWS):
            xy, value_db, steps = self._sources[rng.integers(len(self._sources))]
            low, high = steps.min(axis=0), steps.max(axis=0)
            corner = rng.integers(low, np.maximum(high - side + 2, low + 1))
            inside = ((steps >= corner) & (steps < corner + side)).all(axis=1)
            if inside.any():
                seed = int(rng.integers(2**62))
                patch = Patch(xy[inside], value_db[inside], self._spacing_m, seed)
                if len(patch.grid.xy) > self._least:
                    return patch
        raise InputError(
            f"The flights hold no patch of {side * self._spacing_m:g} m with readings at over "
            f"{self._least:g} grid points; choose another patch size, or fewer observations."
        )


def draw_patches(
    source: Source, side_m: float, spacing_m: float, least_points: int, seed: Sequence[int]
) -> Iterator[Patch | SyntheticPatch]:
    """Yield seeded random patches of flights, or synthetic maps, without end."""
    if isinstance(source, TrueMaps):
        rng = np.random.default_rng([*seed, 1])  # No stream of training has three numbers.
        while True:
            yield SyntheticPatch(source.draw(rng), int(rng.integers(2**62)))
    rng = np.random.default_rng(seed)
    patches = Patches(source, round(side_m / spacing_m), spacing_m, least_points)
    while True:
        yield patches.draw(rng)


def planes(flights: Sequence[MeasurementSet]) -> list[MeasurementSet]:
    """Return the usable readings of each flight, height by height."""
    return [layer for flight in flights for layer in height_layers(live_readings(flight))]


def live_readings(flight: MeasurementSet) -> MeasurementSet:
    """Select the usable readings, or refuse a flight that has none."""
    live = flight.select(flight.kept)
    if not len(live.xy):
        raise InputError(f"{flight.info.source} has no usable reading.")
    return live
