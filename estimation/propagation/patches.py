"""Local means: readings averaged over small patches of ground, which takes out most fast fading."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from radiosurvey.acquisition.core.arrays import Array

_SAMPLED, _MEMBERS = 50_000, 16


def patch_numbers(xyz: Array, apart: Array, side_m: float) -> Array:
    """Number from 0 the cubes of some side that positions (N, 3) lie in.

    Positions that differ in `apart` (N,), an integer, never share a patch.
    """
    # No round distance between lines or readings puts them on the patches' edges.
    steps = np.floor((xyz - xyz.min(axis=0)) / side_m + 0.3819).astype(np.int64)
    key = apart.astype(np.int64)
    for column in steps.T:
        key = key * (column.max() + 1) + column
    return np.asarray(np.unique(key, return_inverse=True)[1])


def joined_within(xyz: Array, apart: Array, number: Array, near_m: float) -> Array:
    """Join the patches whose centres are this near, and number them afresh.

    An edge may cut through a place at which the receiver stood still, and both halves fade alike.
    """
    places = np.column_stack([xyz, 2 * near_m * apart])
    pairs = KDTree(centre := means_by(number, places)).query_pairs(near_m, output_type="ndarray")
    links = coo_matrix((np.ones(len(pairs)), pairs.T), shape=(len(centre), len(centre)))
    return np.asarray(connected_components(links, directed=False)[1][number])


def side_for(xyz: Array, apart: Array, patches: int, least_m: float) -> float:
    """Find the smallest side, from `least_m` up, that leaves about so many patches or fewer."""
    some = slice(None, None, len(xyz) // _SAMPLED + 1)
    low_m, high_m = least_m, max(2 * float(np.ptp(xyz, axis=0).max()), least_m)
    for middle_m in (np.sqrt(low_m * high_m) if n else low_m for n in range(12)):
        if patch_numbers(xyz[some], apart[some], middle_m).max() < patches:
            high_m = middle_m
        else:
            low_m = middle_m
    return float(high_m)


def means_by(number: Array, values: Array) -> Array:
    """Average values (N,) or (N, C) over the groups that `number` (N,) counts from 0."""
    count = np.bincount(number)
    if values.ndim == 1:
        return np.asarray(np.bincount(number, values) / count)
    sums = [np.bincount(number, column) for column in values.T]
    return np.asarray(np.reshape(sums, (values.shape[1], len(count))).T / count[:, None])


@dataclass(frozen=True)
class Patches:
    """The shapes of P patches, from which follows how the shadowing's means over them correlate."""

    xyz: Array  # (N, 3): the readings' positions.
    number: Array  # (N,): their patches, from 0.

    @cached_property
    def count(self) -> Array:
        """The readings in each patch: (P,)."""
        return np.bincount(self.number)

    @cached_property
    def centre(self) -> Array:
        """Their mean positions: (P, 3)."""
        return means_by(self.number, self.xyz)

    @cached_property
    def weight(self) -> Array:
        """How much fading each patch averages out, next to a usual one: (P,), at most 1.

        More readings than usual come from standing still, which averages nothing.
        """
        return np.asarray(np.minimum(self.count / np.quantile(self.count, 0.75), 1))

    def correlation(self, distance_m: float) -> Array:
        """Return the covariance (P, P) of the patches' means of a field of unit variance.

        Two points of the field correlate by exp(-separation / `distance_m`).
        """
        # The separations between two patches' readings are taken to have a gamma distribution.
        shape, scale_m = self._separations
        correlation: Array = np.exp(-shape * np.log1p(scale_m / distance_m))
        np.fill_diagonal(correlation, self.variance(distance_m))
        return correlation

    def variance(self, distance_m: float) -> Array:
        """Return the diagonal of `correlation`: what averaging leaves of the variance, (P,)."""
        return np.asarray(np.exp(-self._within_m / distance_m).mean(axis=1))

    @cached_property
    def _separations(self) -> tuple[Array, Array]:
        offset = self.xyz - self.centre[self.number]
        pairs = [(one, other) for one in range(3) for other in range(3)]
        scatter = np.array([means_by(self.number, offset[:, a] * offset[:, b]) for a, b in pairs])
        apart = self.centre[None] - self.centre[:, None]
        along = np.einsum("pqa,pab,pqb->pq", apart, scatter.T.reshape(-1, 3, 3), apart)
        between, size = cdist(self.centre, self.centre, "sqeuclidean"), scatter[::4].sum(axis=0)
        square = between + size + size[:, None] + 1e-12
        variance = np.clip((along + along.T) / (between + 1e-12), 1e-9 * square, square / 3)
        return (square - variance) / variance, variance / np.sqrt(square - variance)

    @cached_property
    def _within_m(self) -> Array:
        """The separations between readings spread evenly through each patch: (P, pairs)."""
        rank = (self.count[:, None] * (np.arange(_MEMBERS) + 0.5) / _MEMBERS).astype(int)
        first = np.cumsum(self.count) - self.count
        members = self.xyz[np.argsort(self.number, kind="stable")[first[:, None] + rank]]
        within_m = np.linalg.norm(members[:, None] - members[:, :, None], axis=-1)
        return np.asarray(within_m.reshape(len(members), -1))


def tiles(centre: Array, size: int, most: int) -> list[Array]:
    """Cut positions (P, 3) into compact tiles of at most `size`, and pick `most` from all over.

    Each tile is an array of indices.
    """

    def cut(rows: Array, pieces: int) -> list[Array]:
        if pieces == 1:
            return [rows]
        rows = rows[np.argsort(centre[rows, np.ptp(centre[rows], axis=0).argmax()], kind="stable")]
        half = pieces // 2
        middle = len(rows) * half // pieces
        return cut(rows[:middle], half) + cut(rows[middle:], pieces - half)

    found = cut(np.arange(len(centre)), -(-len(centre) // size))
    picked = np.unique(((np.arange(most) + 0.5) * len(found) / most).astype(int))
    return [found[index] for index in picked]
