"""Splits rows of many cells into a set for each, with an upper limit where a scan missed the cell.

A scan is what a receiver reported at one moment: a modem's reply, or a log's rows of one time.
docs/cellular.md gives the rules for the limits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtrc

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.sets.flags import LEFT_OUT, Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet

NOISE_DB = 2.0  # What is listed is decided on a noisy, rounded level.
_HANDOVER_DB = 6.0  # A cell may be this much stronger than the serving one before it takes over.
_ABRUPT_DB = 6.0
_AROUND, _BY_CHANCE = 8, 0.01
_MARGIN_M, _LIMITS_A_READING, _LEAST_LIMITS = 100.0, 4, 5000
_POWERS = (None, "rsrp", "level", "rssi")
_HARMLESS = Flag.NO_VALUE | Flag.BELOW_LIMIT | Flag.NO_SERVICE


def concatenated(parts: Sequence[MeasurementSet]) -> MeasurementSet:
    """Put sets' rows one after another, with the columns that all have and the first's `info`."""
    names = [name for name in parts[0].rows if all(name in part.rows for part in parts)]
    rows = {name: np.concatenate([part.rows[name] for part in parts]) for name in names}
    return MeasurementSet(rows, parts[0].info)


def split_by_cell(
    whole: MeasurementSet, names: Array, scan: Array, by_level: bool = True
) -> list[MeasurementSet]:
    """Make a set for each cell that has a reading, in the order of their names.

    `names` (R,) holds each row's cell as bytes, and `scan` (R,) numbers its scan in the order of
    time. A cell's set gets a `below_limit` row for each scan near it that did not list it. Where no
    cell at all was heard, that row is also flagged `no_service`. `by_level` says that the receiver
    lists the strongest cells; otherwise the rows mark holes, and their limit is unknown.
    """
    scans = _Scans(whole, np.unique(scan, return_inverse=True)[1])
    labels, index = np.unique(names, return_inverse=True)
    is_nr = np.char.startswith(labels, b"nr-")[index]  # Each technology has a list of its own.
    ranked = by_level and whole.info.metric in _POWERS
    bounds_db = [scans.bound_db((is_nr == nr) & ranked) for nr in (False, True)]
    groups = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index))[:-1])
    sets = []
    for label, own in zip(labels, groups, strict=True):
        if whole.kept[own].any():
            own = own[~scans.is_unserved[scans.of_row[own]]]
            added = [scans.unlisted(own, bounds_db[int(is_nr[own[0]])]), scans.unserved(own)]
            sets.append(_cell_set(scans, own, added).with_info(cell=label.decode() or "unknown"))
    return sets


@dataclass(frozen=True)
class _Limits:
    """Rows to add to a cell's set: the rows that give their places, their limits and flags."""

    rows: Array
    limit_db: Array
    flags: int


class _Scans:
    def __init__(self, whole: MeasurementSet, of_row: Array) -> None:
        self.whole, self.of_row, count = whole, of_row, of_row.max() + 1
        self.limit_db = whole.rows.get("limit_db", np.full(len(of_row), np.nan))

        def any_row(mask: Array) -> Array:
            row = np.full(count, -1)
            row[of_row[mask]] = np.flatnonzero(mask)
            return row

        reading, limit = any_row(whole.kept), any_row(whole.below_limit)
        is_whole = any_row(whole.flagged(LEFT_OUT & ~_HARMLESS.value)) < 0
        self.is_unserved = (reading < 0) & (limit >= 0)
        self._heard, self._unserved = reading[(reading >= 0) & is_whole], limit[self.is_unserved]
        self._tree = KDTree(whole.all_xy[self._heard])
        self._unserved_tree = KDTree(whole.all_xy[self._unserved])
        # Each hole belongs at least to the cell of the nearest reading, however far that is.
        kept, holes_xy = np.flatnonzero(whole.kept), self._unserved_tree.data
        self._owner = np.append(kept, -1)[KDTree(whole.xy).query(holes_xy)[1]]

    def bound_db(self, listed: Array) -> Array:
        """For each scan, the level above which it would have listed a cell; NaN if unknown.

        `listed` (R,) marks the rows of one technology.
        """
        level_db, count = self.whole.rows["value_db"], len(self.is_unserved)
        top_db, weakest_db = np.full(count, np.nan), np.full(count, np.nan)
        read = listed & self.whole.kept
        if not read.any():
            return top_db
        np.fmax.at(top_db, self.of_row[read], level_db[read])
        np.fmin.at(weakest_db, self.of_row[read], level_db[read])
        entries = np.bincount(
            self.of_row[listed & ~self.whole.flagged(Flag.NO_SERVICE)], minlength=count
        )
        # A list with room holds all that is above the floor, and not drowned by the strongest.
        floor_db = np.maximum(np.nanmin(weakest_db), top_db - np.nanmax(top_db - weakest_db))
        full = entries >= np.percentile(entries[np.isfinite(top_db)], 95)
        bound_db: Array = np.where(full, weakest_db, floor_db) + NOISE_DB
        bound_db[entries == 1] = top_db[entries == 1] + _HANDOVER_DB
        return bound_db

    def unlisted(self, own: Array, bound_db: Array) -> _Limits:
        """The limits of a cell with the rows `own`, at the scans around it that left it out."""
        whole, readings = self.whole, own[self.whole.kept[own]]
        xy, level_db = whole.all_xy[readings], whole.rows["value_db"][readings]
        rows = self._heard[_around(self._tree, xy)]
        rows = rows[~np.isin(self.of_row[rows], self.of_row[own])]
        if not len(rows):
            return _Limits(rows, np.empty(0), Flag.BELOW_LIMIT)
        distance_m, near = KDTree(xy).query(whole.all_xy[rows], [1, min(2, len(xy))])
        most = max(_LIMITS_A_READING * len(xy), _LEAST_LIMITS)
        nearest = np.argsort(distance_m[:, 0], kind="stable")[:most]
        rows, beside_db = rows[nearest], level_db[near[nearest]]
        limit_db = np.maximum(bound_db[self.of_row[rows]], level_db.min() + NOISE_DB)

        # A cell that vanishes while well above the bound is in a sharp shadow, or was overlooked.
        # It was not if it is missing from more of the scans around than its usual misses explain.
        abrupt = ~(beside_db.min(axis=1) <= bound_db[self.of_row[rows]] + _ABRUPT_DB)
        strong = readings[~(level_db <= bound_db[self.of_row[readings]] + _ABRUPT_DB)]
        usual = self._missing(strong, own, 2).sum() / (2 * len(strong) + 2)
        missing = self._missing(rows, own, _AROUND).sum(axis=1)
        is_hole = ~abrupt | (bdtrc(missing - 1, _AROUND, usual) < _BY_CHANCE)
        limit_db = np.where(abrupt, np.maximum(limit_db, beside_db.max(1) + NOISE_DB), limit_db)
        return _Limits(rows[is_hole], limit_db[is_hole], Flag.BELOW_LIMIT)

    def unserved(self, own: Array) -> _Limits:
        """The limits of a cell with the rows `own`, at the scans around it that heard no cell."""
        near = _around(self._unserved_tree, self.whole.all_xy[own[self.whole.kept[own]]])
        rows = np.union1d(self._unserved[near], self._unserved[np.isin(self._owner, own)])
        return _Limits(rows, self.limit_db[rows], Flag.BELOW_LIMIT | Flag.NO_SERVICE)

    def _missing(self, rows: Array, own: Array, count: int) -> Array:
        """Whether each of the other scans nearest to some rows left the cell out: (rows, count)."""
        near = self._tree.query(self.whole.all_xy[rows], range(1, count + 2))[1]
        scans = self.of_row[self._heard[near.clip(max=self._tree.n - 1)]]
        others = np.argsort(scans == self.of_row[rows, None], axis=1, kind="stable")[:, :count]
        return ~np.isin(np.take_along_axis(scans, others, axis=1), self.of_row[own])


def _around(tree: KDTree, xy: Array) -> Array:
    """The indices of a tree's points in a square around some positions, with a margin."""
    low, high = xy.min(axis=0), xy.max(axis=0)
    half_m = (high - low).max() / 2 + _MARGIN_M
    return np.array(tree.query_ball_point((low + high) / 2, half_m, p=np.inf), int)


def _cell_set(scans: _Scans, own: Array, added: list[_Limits]) -> MeasurementSet:
    index = np.concatenate([own, *(part.rows for part in added)])
    rows, new = scans.whole.select(index).rows, slice(len(own), None)
    if len(index) > len(own):
        rows["limit_db"] = np.concatenate([scans.limit_db[own], *(p.limit_db for p in added)])
        rows["flags"][new] = np.concatenate([np.full(len(p.rows), int(p.flags)) for p in added])
        rows["value_db"][new] = np.nan
        for name in rows.keys() & {"cell", "serving", "std_error_db"}:
            rows[name][new] = False if name == "serving" else rows[name][0]
    order = np.argsort(scans.of_row[index], kind="stable")
    return MeasurementSet(rows, scans.whole.info).select(order)
