"""Measures how a map's error grows with the spacing of the lines, by hiding whole passes."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.propagation.intervals import Estimate, mean_draws
from radiosurvey.estimation.propagation.local_means import Split
from radiosurvey.estimation.propagation.patches import means_by, patch_numbers
from radiosurvey.processing.positions.passes import on_next_passes

HARMLESS_DB = 0.5  # So much more error than with every second line counts as no loss.
_EVERY = (2, 3, 4, 6, 8, 12, 16, 24, 32)
_SCORED, _MIN_SCORED, _NEIGHBOURS, _STRETCHES, _MAX_SEEN = 2000, 30, 24, 8, 100_000


@dataclass(frozen=True)
class Thinning:
    """A map from only one pass in `every`, held against the readings on the others."""

    every: int
    spacing_m: float
    passes: int  # That are left, at most.
    error_db: Estimate  # RMS. It includes the hidden readings' own fast fading.
    trend_error_db: float  # That of the trend alone, on the same readings.


def thinnings(split: Split, fading_db: float, rng: np.random.Generator) -> list[Thinning]:
    """Hide all but every second pass, every third and so on, while three are left.

    The map is the trend, with its shadowing kriged from the local means of the passes that are
    left. `fading_db` is the deviation of a reading about its local mean.
    """
    some = np.arange(0, len(split.readings), len(split.readings) // _MAX_SEEN + 1)
    readings, residual_db = split.readings.select(some), split.residual_db[some]
    xyz, passes = readings.xyz, np.unique(readings.passes, return_inverse=True)[1]
    total, heard = int(passes.max()) + 1, np.flatnonzero(~readings.below)
    scored = np.sort(rng.choice(heard, min(len(heard), _SCORED), replace=False))
    scored = scored[np.argsort(passes[scored], kind="stable")]
    if total < 5 or not (spacing_m := _spacing_m(xyz, passes, scored)):
        return []
    distance_m, deviation_db, _ = split.fine.field.typical
    number = patch_numbers(xyz, passes, max(min(distance_m / 4, 3 * spacing_m), spacing_m / 2))
    centre, local_db = means_by(number, xyz), means_by(number, residual_db)
    of_patch = means_by(number, passes).round().astype(int)
    rest = (fading_db / deviation_db) ** 2 / np.bincount(number) + 0.02
    found = []
    for every in (every for every in _EVERY if total > 2 * every):
        # Each reading is hidden in one of the choices of passes that leave it out.
        kept = (passes[scored] + rng.integers(1, every, len(scored))) % every
        is_between = (passes[scored] > kept) & (
            passes[scored] < total - 1 - (total - 1 - kept) % every
        )
        error_db = residual_db[scored]
        for choice in np.unique(kept[is_between]):
            seen, asked = of_patch % every == choice, is_between & (kept == choice)
            known = centre[seen], local_db[seen], rest[seen]
            error_db[asked] -= _kriged_db(*known, xyz[scored[asked]], distance_m)
        if is_between.sum() >= _MIN_SCORED:
            squares = mean_draws(error_db[is_between] ** 2, min(_STRETCHES, total - 2), rng)
            error = Estimate.of(np.sqrt(np.maximum(squares, 0)))
            trend_db = float(np.sqrt(np.mean(residual_db[scored[is_between]] ** 2)))
            found.append(Thinning(every, every * spacing_m, -(-total // every), error, trend_db))
    return found


def widest_harmless(found: list[Thinning]) -> Thinning:
    """Return the widest spacing up to which the error stays within `HARMLESS_DB` of the first."""
    errors_db = np.array([thinning.error_db.value for thinning in found])
    return found[int(np.cumprod(errors_db <= errors_db[0] + HARMLESS_DB).sum()) - 1]


def _spacing_m(xyz: Array, passes: Array, among: Array) -> float:
    """The usual distance from a reading to the passes on either side. 0 if it has none."""
    beside = on_next_passes(xyz[:, :2], passes, np.arange(len(xyz)), among)
    inner = (beside >= 0).all(axis=1) & (passes[among] > 0) & (passes[among] < passes.max())
    apart_m = np.linalg.norm(xyz[beside[inner], :2] - xyz[among[inner], None, :2], axis=-1)
    # Along a single road, what lies nearest on the next stretch is always its end.
    side_by_side = len(np.unique(beside[inner])) > 3 * passes.max()
    return float(np.median(apart_m.mean(axis=1))) if side_by_side else 0.0


def _kriged_db(centre: Array, local_db: Array, rest: Array, at: Array, distance_m: float) -> Array:
    """Simple kriging at positions (M, 3) from the nearest local means."""
    away_m, near = KDTree(centre).query(at, range(1, min(_NEIGHBOURS, len(centre)) + 1))
    between_m = np.sqrt(sum((axis[:, None] - axis[:, :, None]) ** 2 for axis in centre.T[:, near]))
    covariance = np.exp(-between_m / distance_m) + rest[near][:, None] * np.eye(near.shape[1])
    weights = np.linalg.solve(covariance, np.exp(-away_m / distance_m)[..., None])[..., 0]
    return np.asarray(np.sum(weights * local_db[near], axis=1))
