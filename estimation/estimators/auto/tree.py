"""Readings grouped by place at every scale, so that distant ones can be pooled into one."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import covariance
from radiosurvey.estimation.estimators.auto.covariance import Places
from radiosurvey.estimation.estimators.auto.inference import Sites

_BITS = 17  # For each axis. Three times as many still fit into a float's mantissa.
_SPLITS_A_ROUND, _BATCH = 4, 20_000
_NOTHING_DB2 = 1e12


class Tree:
    """Positions (N, 2 or 3) in a box that is halved again and again, down to single readings.

    Node n holds the readings `order[start[n] : stop[n]]`. Its halves are the nodes `left[n]` and
    `left[n] + 1`; `left` is 0 for a single reading. `levels` has the nodes at each depth.
    """

    def __init__(self, xyz: Array) -> None:
        side_m = max(np.ptp(xyz, axis=0).max(), 1e-3) * 1.001
        cells = ((xyz - xyz.min(axis=0)) * (2**_BITS / side_m)).astype(np.int64)
        codes = np.zeros(len(xyz), np.int64)
        for bit in range(_BITS)[::-1]:
            for along in cells.T:
                codes = codes << 1 | along >> bit & 1
        self.order = np.argsort(codes, kind="stable")
        codes = codes[self.order]
        self.start, self.stop, self.left = np.zeros((3, 2 * len(xyz) - 1), np.int32)
        self.stop[0], self.levels = len(xyz), [slice(0, 1)]
        while len(nodes := self.divided(level := self.levels[-1])):
            start, stop = self.start[nodes], self.stop[nodes]
            bit = np.frexp(codes[start] ^ codes[stop - 1])[1] - 1  # The first in which they differ.
            shift = np.maximum(bit, 0)
            middle = np.searchsorted(codes, codes[stop - 1] >> shift << shift)
            middle = np.where(bit < 0, (start + stop) // 2, middle)
            self.levels.append(below := slice(level.stop, level.stop + 2 * len(nodes)))
            self.left[nodes] = np.arange(below.start, below.stop, 2)
            self.start[below] = np.column_stack([start, middle]).ravel()
            self.stop[below] = np.column_stack([middle, stop]).ravel()

    def divided(self, level: slice) -> Array:
        """Return the nodes of a level that hold several readings."""
        nodes: Array = level.start + np.flatnonzero(self.stop[level] - self.start[level] > 1)
        return nodes

    def upwards(self) -> Iterator[Array]:
        """Yield the nodes that have halves, in batches, each after its halves."""
        for level in self.levels[::-1]:
            nodes = self.divided(level)
            yield from np.array_split(nodes, len(nodes) // _BATCH + 1)

    def tiles(self, most: int) -> list[Array]:
        """Return the readings of the largest nodes that hold no more than `most`."""
        large = self.stop - self.start > most
        edges = np.unique([0, *self.stop[self.left[large]], len(self.order)])
        return [self.order[start:stop] for start, stop in pairwise(edges)]


class Pooled:
    """Each node of a tree as one observation: the weighted mean of its readings, at their centre.

    A mean keeps only part of each term that varies within the node. The rest counts as its noise.
    A last node, which says nothing, fills up selections.
    """

    def __init__(self, tree: Tree, row: Array, places: Places, sites: Sites) -> None:
        size, single = len(tree.left) + 1, np.flatnonzero(tree.left == 0)
        own = {"value": sites.value_db, "precision": 1 / sites.variance} | places.axes
        nodes = {name: np.zeros(size) for name in own}
        for name, values in own.items():
            nodes[name][single] = values[tree.order[tree.start[single]]]
        precision = nodes.pop("precision")
        precision[-1], spread_m2 = 1 / _NOTHING_DB2, np.zeros(size, np.float32)
        # For each term: the mean squared distance from the centre, and the variance of the mean.
        squares = np.zeros((size, covariance.TERMS), np.float32)
        variance = np.ones((size, covariance.TERMS), np.float32)
        for at in tree.upwards():
            left, right = tree.left[at], tree.left[at] + 1
            precision[at] = precision[left] + precision[right]
            a, steps = precision[left] / precision[at], {}
            for name, values in nodes.items():
                steps[name] = values[left] - values[right]
                values[at] = values[right] + a * steps[name]
            b, apart_m2 = 1 - a, sum(steps[axis] ** 2 for axis in "xyz" if axis in steps)
            spread_m2[at] = a * spread_m2[left] + b * spread_m2[right] + a * b * apart_m2
            a, b, apart = a[:, None], b[:, None], covariance.squared_distances(row, steps)
            squares[at] = a * squares[left] + b * squares[right] + a * b * apart
            between = covariance.correlations(row, apart + squares[left] + squares[right])
            variance[at] = a**2 * variance[left] + b**2 * variance[right] + 2 * a * b * between
        self._value_db, self._precision, self._left = nodes.pop("value"), precision, tree.left
        self._places, self._squares, self._variance = Places(nodes), squares, variance
        self._radius_m = np.sqrt(spread_m2, out=spread_m2)

    def around(self, low: Array, high: Array, count: int) -> Array:
        """Choose `count` nodes that hold all the readings, for each box between two corners.

        The corners are (boxes, 2 or 3), and the result is (boxes, count). The nodes that look
        largest from a box are split first.
        """
        boxes, nothing = np.arange(len(low))[:, None], len(self._left)
        axes = [self._places.axes[name] for name in "xyz"[: low.shape[1]]]
        margin_m = 0.1 * np.linalg.norm(high - low, axis=1, keepdims=True) + 1e-3

        def sizes(nodes: Array) -> Array:
            outside_m2 = sum(
                np.square(along[nodes] - along[nodes].clip(least[:, None], most[:, None]))
                for along, least, most in zip(axes, low.T, high.T, strict=True)
            )
            size: Array = self._radius_m[nodes] / (np.sqrt(outside_m2) + margin_m)
            return size

        nodes, size = np.full((len(low), count), nothing), np.zeros((len(low), count))
        nodes[:, 0], size[:, 0], filled = 0, self._radius_m[0], 1
        while more := min(filled, _SPLITS_A_ROUND, count - filled):
            best = np.argpartition(size[:, :filled], filled - more, axis=1)[:, -more:]
            whole, splits = nodes[boxes, best], size[boxes, best] > 0
            left = self._left[np.where(splits, whole, 0)]
            halves = np.hstack([np.where(splits, left, whole), np.where(splits, left + 1, nothing)])
            slots = np.hstack([best, np.arange(filled, filled + more) + 0 * boxes])
            nodes[boxes, slots], size[boxes, slots] = halves, sizes(halves)
            filled += more
        return nodes

    def observations(self, nodes: Array, row: Array) -> tuple[Places, Sites]:
        """Return some nodes (n,) as places and sites, under a row of settings."""
        nodes = nodes[nodes < len(self._left)]
        kept, terms = covariance.correlations(row, self._squares[nodes]), self._places.terms
        lost = np.maximum(self._variance[nodes] - kept**2, 0)[:, terms] @ np.exp(2 * row[terms])
        places = Places(self._places[nodes].axes, kept.astype(np.float32))
        variance = 1 / self._precision[nodes] + lost + covariance.rounding(row[None], places)[0]
        return places, Sites(self._value_db[nodes], variance)
