"""Fits a Gaussian field to local means: a trend, shadowing, and the fast fading that is left.

Shadowing correlates by exp(-separation / decorrelation distance). The restricted likelihood, which
allows for the trend's being fitted too, is evaluated on a grid, and parameters are drawn from it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline, RectBivariateSpline

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.propagation.censoring import redrawn_below
from radiosurvey.estimation.propagation.intervals import DRAWS, normal_draws
from radiosurvey.estimation.propagation.patches import Patches

_LOG_RATIOS = np.linspace(np.log(1e-5), np.log(1e3), 28)  # Of the rest to the shadowing's variance.
_DISTANCES, _FINE = 12, 150
_WARM_UP, _COMPLETIONS = 8, 16


@dataclass(frozen=True)
class Tile:
    """The P local means of one piece of ground. Different tiles count as independent."""

    patches: Patches
    mean_db: Array  # (P,). An upper limit where `below`.
    below: Array
    trend: Array  # (P, T): terms whose factors are unknown, orthonormal over all the tiles.
    is_alone: bool  # Otherwise the fitted trend has been taken off the means.

    @property
    def free(self) -> Array:
        """The terms of the trend that are still to be fitted to this tile: (P, T) or (P, 0)."""
        return self.trend if self.is_alone else self.trend[:, :0]

    def covariance(self, distance_m: float, ratio: float) -> Array:
        """Return that of the means, (P, P), in units of the shadowing's variance."""
        root = np.sqrt(self.patches.weight)
        values, vectors = self.spectrum(distance_m)
        return np.asarray((vectors * (values + ratio)) @ vectors.T / np.outer(root, root))

    def spectrum(self, distance_m: float) -> tuple[Array, Array]:
        """Return the eigenvalues and vectors of the correlation, scaled to make the rest white."""
        root = np.sqrt(self.patches.weight)
        values, vectors = np.linalg.eigh(
            self.patches.correlation(distance_m) * np.outer(root, root)
        )
        return np.maximum(values, 0), vectors


@dataclass(frozen=True)
class Field:
    """Draws (DRAWS,) of the parameters that fit some local means."""

    tiles: Sequence[Tile]
    distance_m: Array
    deviation_db: Array
    ratio: Array  # The variance that is left of fast fading in a usual patch, over the shadowing's.
    completed_db: Array  # (C, P of all tiles): the means, with C draws of those that are limits.
    evidence: float  # Twice the log-likelihood that is gained over means without correlation.

    def semivariance_db2(self, separation_m: Array) -> Array:
        """Draw the shadowing's half mean square difference over pairs at some separations (M,)."""
        some_m = np.quantile(separation_m, (np.arange(20) + 0.5) / 20)
        rise = -np.expm1(-some_m / self.distance_m[:, None]).mean(axis=1)
        return np.asarray(self.deviation_db**2 * rise)

    def sums_db(self, weights: Array, rng: np.random.Generator) -> Array:
        """Draw the expected values of weighted sums of the means of a field with one tile.

        `weights` is (S, P), and the result (S, DRAWS). Each is the sum that was measured, give or
        take what another world with the same trend would have shown.
        """
        patches, log_m = self.tiles[0].patches, np.log(self.distance_m)
        knots = np.linspace(log_m.min(), log_m.max() + 1e-6, 6)
        shadow = [np.sum(weights @ patches.correlation(np.exp(k)) * weights, 1) for k in knots]
        shadowed = np.exp(CubicSpline(knots, np.log(np.maximum(shadow, 1e-300)))(log_m)).T
        rest = np.outer(weights**2 @ (1 / patches.weight), self.ratio)
        measured = np.repeat(weights @ self.completed_db.T, DRAWS // len(self.completed_db), axis=1)
        scores = np.array([normal_draws(rng) for _ in weights])
        errors = self.deviation_db * np.sqrt(shadowed + rest) * scores
        return np.asarray(measured + errors - np.median(errors, axis=1, keepdims=True))

    def beyond(self, least_m: float) -> "Field | None":
        """Keep the draws whose decorrelation distance is at least so long. None if too few are."""
        if len(kept := np.flatnonzero(self.distance_m >= least_m)) < DRAWS / 100:
            return None
        kept = np.resize(kept, DRAWS)
        drawn = self.distance_m[kept], self.deviation_db[kept], self.ratio[kept]
        return Field(self.tiles, *drawn, self.completed_db, self.evidence)

    @property
    def typical(self) -> tuple[float, float, float]:
        """The medians of the decorrelation distance, the deviation and the ratio."""
        drawn = self.distance_m, self.deviation_db, self.ratio
        distance_m, deviation_db, ratio = np.median(drawn, axis=1).tolist()
        return distance_m, deviation_db, ratio

    @property
    def residuals_db(self) -> list[Array]:
        """Each tile's means about their trend, with a draw in the place of each limit."""
        ends = np.cumsum([len(tile.mean_db) for tile in self.tiles])
        parts = zip(self.tiles, np.split(self.completed_db[-1], ends[:-1]), strict=True)
        return [mean_db - tile.free @ (tile.free.T @ mean_db) for tile, mean_db in parts]


def fit_field(
    tiles: Sequence[Tile], side_m: float, extent_m: float, rng: np.random.Generator
) -> Field:
    """Fit the field to local means over patches of some side, in an area of some diagonal.

    Means that are limits are drawn in turn with the parameters, each given the other.
    """
    likelihood = _Likelihood(tiles, side_m, extent_m)
    means = [tile.mean_db - tile.below for tile in tiles]
    warm_up, rounds = (_WARM_UP, _COMPLETIONS) if any(t.below.any() for t in tiles) else (0, 1)
    found = []
    for _ in range(warm_up + rounds):
        draws, evidence = likelihood.draw(means, DRAWS // rounds, rng)
        found.append((draws, np.concatenate(means), evidence))
        for index, tile in enumerate(tiles):
            if tile.below.any():
                precision = likelihood.precision(index, *draws[:, 0])
                means[index] = redrawn_below(means[index], tile.mean_db, tile.below, precision, rng)
    parameters, completed, evidences = zip(*found[warm_up:], strict=True)
    distance_m, deviation_db, ratio = np.hstack(parameters)
    evidence = float(np.median(evidences))
    return Field(tiles, distance_m, deviation_db, ratio, np.array(completed), evidence)


class _Likelihood:
    """One decomposition for each distance serves all variances, and all completions of the data."""

    def __init__(self, tiles: Sequence[Tile], side_m: float, extent_m: float) -> None:
        self._tiles, self._extent_m = tiles, extent_m
        self._log_m = np.linspace(np.log(side_m / 5), np.log(3 * max(extent_m, side_m)), _DISTANCES)
        self._spectra = [[tile.spectrum(np.exp(at)) for tile in tiles] for at in self._log_m]
        self._freedom = sum(len(tile.mean_db) for tile in tiles) - tiles[0].trend.shape[1]

    def draw(
        self, means: Sequence[Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, float]:
        """Draw distance, deviation and ratio, (3, count). Also return `Field.evidence`."""
        log_m = np.linspace(self._log_m[0], self._log_m[-1], _FINE)
        log_ratio = np.linspace(_LOG_RATIOS[0], _LOG_RATIOS[-1], _FINE)
        determinant, squares = (
            RectBivariateSpline(self._log_m, _LOG_RATIOS, table) for table in self._tables(means)
        )
        fit = -(determinant(log_m, log_ratio) + self._freedom * squares(log_m, log_ratio)) / 2
        # No scale is preferred, but for distances beyond the area, which all look alike in it.
        prior = log_ratio / 2 - np.logaddexp(0, log_ratio)
        prior = prior - np.log1p(2 * np.exp(log_m) / self._extent_m)[:, None]
        chance = np.exp(fit + prior - np.max(fit + prior)).ravel()
        row, column = np.divmod(rng.choice(len(chance), count, p=chance / chance.sum()), _FINE)
        at_m = log_m[row] + rng.uniform(-0.5, 0.5, count) * (log_m[1] - log_m[0])
        variance = np.exp(squares.ev(at_m, log_ratio[column])) / rng.chisquare(self._freedom, count)
        draws = np.array([np.exp(at_m), np.sqrt(variance), np.exp(log_ratio[column])])
        return draws, float(2 * (fit.max() - fit[0, -1]))

    def precision(self, index: int, distance_m: float, deviation_db: float, ratio: float) -> Array:
        """The inverse covariance of a tile's means, where nothing is known of its free terms."""
        tile = self._tiles[index]
        inverse = np.linalg.inv(tile.covariance(distance_m, ratio)) / deviation_db**2
        pulled = inverse @ tile.free
        # A slight ridge keeps a flight in which nothing was heard from sinking without end.
        known = tile.free.T @ pulled + 1e-8 * np.eye(pulled.shape[1])
        return np.asarray(inverse - pulled @ np.linalg.solve(known, pulled.T))

    def _tables(self, means: Sequence[Array]) -> Array:
        """The logarithms of the determinants and of the sum of squares: (2, distances, ratios)."""
        columns = [
            np.column_stack([tile.trend, mean_db]) * np.sqrt(tile.patches.weight)[:, None]
            for tile, mean_db in zip(self._tiles, means, strict=True)
        ]
        tables = []
        for spectra in self._spectra:
            turned = np.vstack([v.T @ own for (_, v), own in zip(spectra, columns, strict=True)])
            variances = np.concatenate([v for v, _ in spectra]) + np.exp(_LOG_RATIOS)[:, None]
            triangle = np.linalg.qr(turned / np.sqrt(variances)[..., None], mode="r")
            pivots = np.log(np.diagonal(triangle, axis1=1, axis2=2) ** 2 + 1e-12)
            tables.append([np.log(variances).sum(1) + pivots[:, :-1].sum(1), pivots[:, -1]])
        return np.swapaxes(tables, 0, 1)
