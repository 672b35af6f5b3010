"""Tells an instrument's dropouts from real nulls and fading. docs/estimators.md has the rules."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter, percentile_filter
from scipy.spatial import KDTree
from scipy.special import bdtrc

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.positions.passes import find_legs, on_next_passes, track_order

DIP_DB = 3.0
_AROUND = 9  # The readings whose median a dip lies below.
_MAX_SPARSE = 100_000  # More readings than this lie nearest to those on their own pass.
_MIN_SHARE = 0.04  # Of the readings, by which dropouts outnumber peaks.
# Fading has peaks as well as dips. Independent Rayleigh or Rician readings have under twice as many
# dips, unless the fading is so slight that its dips are hardly deeper than its peaks are high.
_DIPS_A_PEAK, _SQUARES_RATIO, _SIGNIFICANT = 2.0, 2.5, 0.01
_SHOULDER, _SHOULDER_ERRORS = 0.1, 2.5  # The least sag beside a fade: of its depth, and in errors.
_LIKE_DEPTH = 1.35  # The greatest ratio of the depths, in dB, of one null on two passes.
_PARTNERS, _RANKS, _MAX_PASSES, _MAX_SAMPLED = 3, 4, 12, 5000
_FLAT_FLOOR = 0.1  # Successive readings in one null differ by less than this share of its depth.
_BY_CHANCE = 3e-4  # How many chains of dips as deep and as long a whole survey may have by chance.
_CHAINS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Dips:
    """What the readings show about their dips."""

    are_dropouts: bool  # Whether the dips in `isolated` are the instrument's.
    isolated: Array  # bool, (N,): far below their neighbours on the track, and not `recurring`
    recurring: Array  # bool, (N,): the readings in a dip that goes on from pass to pass
    peaks: Array  # bool, (N,): far above their neighbours


def above_neighbours_db(value_db: Array) -> Array:
    """How far each reading (N,), in the order of the track, lies above the median around it."""
    excess_db: Array = value_db - median_filter(value_db, _AROUND, mode="mirror")
    return excess_db


def judge_dips(xy: Array, value_db: Array, time_s: Array | None = None) -> Dips:
    """Judge the dips among readings (N,) at positions (N, 2) in metres, in any order.

    Dips are real unless they are common, have too few peaks beside them to be fading, and come
    singly, with no regard to place.
    """
    order = track_order(xy, time_s)
    xy, value_db, in_rows = xy[order], value_db[order], np.argsort(order)
    excess_db = above_neighbours_db(value_db)
    if _AROUND < len(xy) <= _MAX_SPARSE:  # On a sparse track, the next pass may be nearer.
        near_db = value_db - np.median(value_db[KDTree(xy).query(xy, _AROUND)[1]], axis=1)
        excess_db = min(excess_db, near_db, key=lambda db: np.square(db[db > 0]).sum())
    low, peaks = excess_db < -DIP_DB, excess_db[in_rows] > DIP_DB
    if len(xy) <= _AROUND or not _one_sided(excess_db):
        return Dips(False, low[in_rows], np.zeros(len(xy), bool), peaks)
    depth_db = percentile_filter(value_db, 75, _AROUND, mode="mirror") - value_db
    legs = find_legs(xy)
    recurring = low if _mostly_recur(xy, legs, low) else _in_chains(xy, legs, depth_db)
    rest = low & ~recurring
    are_dropouts = rest.sum() > low.sum() / 2 and _one_sided(excess_db[~recurring])
    are_dropouts = are_dropouts and not _have_shoulders(value_db, rest, -excess_db[rest].mean())
    return Dips(bool(are_dropouts), rest[in_rows], recurring[in_rows], peaks)


def _have_shoulders(value_db: Array, dips: Array, depth_db: float) -> bool:
    """Whether the readings next to the dips are lower than those next to them in turn.

    A fade that is sampled finely enough to lack peaks spans several readings. A dropout does not.
    """
    shoulder_db = np.convolve(np.pad(value_db, 2, "reflect"), [1, -1, 0, -1, 1], "valid")[dips] / 2
    error_db = shoulder_db.std() / np.sqrt(len(shoulder_db))
    return bool(shoulder_db.mean() > max(_SHOULDER * depth_db, _SHOULDER_ERRORS * error_db))


def _one_sided(excess_db: Array) -> bool:
    """Whether the dips are more and deeper, beside the peaks, than fading makes them."""
    dips, peaks = int(np.sum(excess_db < -DIP_DB)), int(np.sum(excess_db > DIP_DB))
    below, above = (np.square(excess_db[side]).sum() for side in (excess_db < 0, excess_db > 0))
    return bool(
        dips - peaks > _MIN_SHARE * len(excess_db)
        and bdtrc(dips - 1, dips + peaks, _DIPS_A_PEAK / (_DIPS_A_PEAK + 1)) < _SIGNIFICANT
        and below > _SQUARES_RATIO * above
    )


def _mostly_recur(xy: Array, passes: Array, low: Array) -> bool:
    """Whether, beyond chance, most dips have another at the same place on the nearer next pass."""
    dips = np.flatnonzero(low)[:: low.sum() // _MAX_SAMPLED + 1]
    near = on_next_passes(xy, passes, np.arange(len(xy)), dips)
    distance_m = np.where(near < 0, np.inf, np.linalg.norm(xy[near] - xy[dips, None], axis=-1))
    beside = near[np.arange(len(dips)), distance_m.argmin(axis=1)]
    return bool(np.mean(low[beside] & (beside >= 0)) > (1 + low.mean()) / 2)


def _in_chains(xy: Array, passes: Array, depth_db: Array) -> Array:
    """Mark the dips that line up across the passes, at a like depth, beyond chance.

    Each dip is paired with the nearest ones on the next pass, and each pair is followed straight
    on for as long as one of the readings nearest to where it leads is such a dip again. A
    null that is two readings wide counts twice on each pass.
    """
    tree, dips = KDTree(xy), np.flatnonzero(depth_db > DIP_DB)
    partners = on_next_passes(xy, passes, dips, dips, _PARTNERS)
    chains = np.column_stack([np.repeat(dips, 2 * _PARTNERS), partners.ravel()])
    chains = chains[chains[:, 1] >= 0]

    def alike(others_db: Array, own_db: Array) -> Array:
        like: Array = (others_db * _LIKE_DEPTH >= own_db) & (others_db <= _LIKE_DEPTH * own_db)
        return like & (others_db > DIP_DB)

    chains = chains[alike(depth_db[chains[:, 1]], depth_db[chains[:, 0]])]
    ordered, own_db = np.sort(depth_db[dips]), depth_db[chains[:, 0]]
    ranks = np.searchsorted(ordered, [own_db / _LIKE_DEPTH, own_db * _LIKE_DEPTH])
    share = (ranks[1] - ranks[0]) / len(xy)  # Of the readings, that are dips of the chain's depth.
    level = np.abs(np.diff(depth_db)) < _FLAT_FLOOR * depth_db[1:]
    level &= np.diff(xy, axis=0).any(axis=1)
    is_wide = np.r_[False, level] | np.r_[level, False]

    def width_chance(rows: Array, share: Array) -> Array:
        return np.where(is_wide[rows], np.minimum(2 * share, 1), 1)

    chance = len(xy) * share * width_chance(chains[:, 0], share) * width_chance(chains[:, 1], share)
    recurring = np.zeros(len(xy), bool)

    def follow(chains: Array, share: Array, chance: Array) -> None:
        while len(chains) and chains.shape[1] < _MAX_PASSES:
            last, back = xy[chains[:, -1]], min(chains.shape[1] - 1, 3)
            step = (last - xy[chains[:, -1 - back]]) / back
            distance_m, near = tree.query(last + step, _RANKS)
            fits = alike(depth_db[near], depth_db[chains[:, :1]])
            fits &= distance_m < np.linalg.norm(step, axis=1, keepdims=True)
            fits &= (passes[near] != passes[chains[:, -1:]]) & (near != chains[:, -2:-1])
            rank, goes_on = fits.argmax(axis=1), fits.any(axis=1)
            chains = np.column_stack([chains, near[np.arange(len(near)), rank]])[goes_on]
            share, chance = share[goes_on], (chance * np.minimum((rank + 1) * share, 1))[goes_on]
            chance *= width_chance(chains[:, -1], share)
            recurring[chains[chance < _BY_CHANCE]] = True

    for first in range(0, len(chains), _CHAINS_AT_ONCE):
        follow(*(each[first : first + _CHAINS_AT_ONCE] for each in (chains, share, chance)))
    # A null may be several readings wide, of which a chain takes one on each pass.
    found = np.flatnonzero(recurring)
    near = tree.query(xy[found], 3)[1]
    recurring[near[alike(depth_db[near], depth_db[found, None])]] = True
    return recurring
