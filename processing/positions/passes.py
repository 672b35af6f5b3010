"""Finds the passes of a track of any shape: survey lines, legs, laps or streets."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array

_TURNED_BACK = 0.25  # A pass is over once the track has lost this share of its way from the start.
_SCRAP = 0.25  # A piece of track with less new ground than this share of a usual pass is no pass.
_LONGEST, _STRETCHES = 0.4, 9  # A pass with over 40 % of the ground is cut into ninths of it.
_THIN = 0.3  # The greatest ratio of width to length of what counts as one road.
_MAX_WALKED, _MAX_SAMPLED, _PROBES = 40_000, 20_000, 64


def track_order(xy: Array, time_s: Array | None = None) -> Array:
    """Return the indices (N,) that put positions (N, 2) in the order travelled.

    That is by time, or as given. If neither makes a track, as in a sorted or shuffled table, the
    track is taken to lead from each position to the nearest one not yet visited.
    """
    places, given = _complex(xy), np.arange(len(xy))
    if len(xy) < 3:
        return given
    for order in [given] if time_s is None else [np.argsort(time_s, kind="stable"), given]:
        if _usual_step_m(places[order]) <= 0.2 * places.std():
            return order
    return _walk(places)


def find_passes(xy: Array, time_s: Array | None = None) -> Array:
    """Number the passes that positions (N, 2) in metres lie on, from 0, in the order travelled.

    A pass ends where the track turns back. A track that returns to ground that it has covered, as
    on a second lap or in the other lane of a street, is on the earlier pass again. A single long
    road is cut into stretches.
    """
    order = track_order(xy, time_s)
    track, numbers = _complex(xy)[order], np.zeros(len(xy), int)
    if step_m := _usual_step_m(track):
        ends = np.array(list(_turns(track, step_m)))
        spans_m = np.abs(track[ends - 1] - track[np.r_[0, ends[:-1]]])
        width_m = max(_road_width_m(track, _usual(spans_m) / 8), step_m / 3)
        numbers[order] = _numbered(track, ends, width_m)
    return numbers


def find_legs(xy: Array) -> Array:
    """Number the legs between the turns of a track (N, 2) in metres, given in the order travelled.

    Unlike passes, two visits of the same ground are different legs.
    """
    track = _complex(xy)
    ends = list(_turns(track, step_m)) if (step_m := _usual_step_m(track)) else [len(xy)]
    return np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))


def on_next_passes(xy: Array, passes: Array, among: Array, of: Array, count: int = 1) -> Array:
    """Find the nearest positions on the passes to either side of some positions.

    `among` and `of` are indices into `xy` (N, 2) and `passes` (N,). The result holds, for each of
    `of`, `count` of `among` on one side and as many on the other: (len(of), 2 * count), with -1
    where there are too few.
    """
    found = np.full((len(of), 2, count), -1)
    for third in range(3):  # Passes that are numbered in order have their neighbours in the others.
        there = among[passes[among] % 3 == third]
        tree, padded = KDTree(xy[there]), np.append(there, -1)
        for side in range(2):
            asking = (passes[of] + side + 1) % 3 == third
            found[asking, side] = padded[tree.query(xy[of[asking]], range(1, count + 1))[1]]
    return found.reshape(len(of), 2 * count)


def _turns(track: Array, step_m: float) -> Iterator[int]:
    """The index after each piece of the track, which ends as far from its start as it gets."""
    extent_m = max(np.ptp(track.real), np.ptp(track.imag))
    jitter_m = min(max(2.5 * step_m, extent_m / 200), extent_m / 4)
    start, ahead = 0, 256
    while True:
        piece = track[start : start + ahead]
        away_m = np.abs(piece - piece[0])
        most_m = np.maximum.accumulate(away_m)
        back = np.flatnonzero(most_m - away_m > np.maximum(_TURNED_BACK * most_m, jitter_m))
        if len(back):
            # A log without its turns leaps to the next line, which may begin a little farther off.
            away_m, steps_m = away_m[: back[0] + 1], np.abs(np.diff(piece[: back[0] + 1]))
            at_top = np.minimum(away_m[:-1], away_m[1:]) >= away_m.max() - 1.001 * steps_m
            start, ahead = start + int((steps_m * at_top).argmax()) + 1, 256
            yield start
        elif start + ahead < len(track):
            ahead *= 4
        else:
            yield len(track)
            return


def _road_width_m(track: Array, most_m: float) -> float:
    """How far apart two visits of one road may lie: half the radius in which most of it is thin.

    Survey lines are thin up to their spacing. A street is thin up to the next street, however often
    it was driven.
    """
    some = np.unique(track[:: len(track) // _MAX_SAMPLED + 1])
    radii_m = max(most_m, 1e-3) / np.sqrt(2) ** np.arange(24)[::-1]
    probes = np.random.default_rng(0).choice(some, (_PROBES, 1))
    batches = np.array_split(probes, _PROBES * len(some) // _MAX_SAMPLED + 1)
    thin = np.vstack([_is_thin(some - batch, radii_m) for batch in batches])
    return float(radii_m[thin.mean(axis=0) > 0.5].max(initial=0) / 2)


def _is_thin(offsets: Array, radii_m: Array) -> Array:
    """Whether the track lies along a line within each radius (R,) of some probes: (P, R).

    `offsets` (P, N) lead from each probe to the track's points.
    """
    shape, offset = (len(offsets), len(radii_m) + 1), offsets.ravel()
    ring = np.searchsorted(radii_m, np.abs(offsets)) + shape[1] * np.arange(shape[0])[:, None]
    count, x, y, square, real, imag = (
        np.bincount(ring.ravel(), weights, shape[0] * shape[1]).reshape(shape)[:, :-1].cumsum(1)
        for weights in (None, *_parts(offset), np.abs(offset) ** 2, *_parts(offset**2))
    )
    # The sum and the difference of the variances along and across.
    total = square - (x**2 + y**2) / count
    difference = np.abs(real + 1j * imag - (x + 1j * y) ** 2 / count)
    thin: Array = (count > 2) & (total - difference < _THIN**2 * (total + difference))
    return thin


def _numbered(track: Array, ends: Array, width_m: float) -> Array:
    """Number the pieces that cover new ground. All else joins the nearest of them."""
    _, first, spot = np.unique(np.round(track / (width_m / 3)), True, True)
    tree = KDTree(np.column_stack(_parts(track[first])))
    pieces = [part[np.sort(np.unique(part, True)[1])] for part in np.split(spot, ends[:-1])]
    lengths_m = [np.abs(track[first[part]] - track[first[part[0]]]).max() for part in pieces]
    least_m, covered, passes = _SCRAP * _usual(np.array(lengths_m)), np.zeros(tree.n, bool), []
    for piece, length_m in zip(pieces, lengths_m, strict=True):
        new = piece[~covered[piece]]
        if length_m * len(new) / len(piece) >= least_m and len(new):
            passes.append(new)
            covered[np.concatenate(tree.query_ball_point(tree.data[new], width_m))] = True
    total = sum(map(len, passes))
    passes = [
        stretch
        for own in passes
        for stretch in np.array_split(
            own, round(_STRETCHES * len(own) / total) if len(own) > _LONGEST * total else 1
        )
    ]
    numbers = np.repeat(np.arange(len(passes)), [len(own) for own in passes])
    nearest = KDTree(tree.data[np.concatenate(passes)]).query(tree.data)[1]
    of_rows: Array = numbers[nearest][spot]
    return of_rows


def _walk(places: Array) -> Array:
    """An order that starts at a corner, and always goes on to the nearest place not yet visited."""
    side_m = places.std() / 1e4
    while len((found := np.unique(np.round(places / side_m), True, True))[0]) > _MAX_WALKED:
        side_m *= 2
    spots, of_place = places[found[1]], found[2]
    xy = np.column_stack(_parts(spots))
    near = KDTree(xy).query(xy, range(1, min(len(spots), 24) + 1))[1]
    rank, here = np.full(len(spots), -1), np.abs(spots - spots.mean()).argmax()
    for step in range(len(spots) - 1):
        rank[here] = step
        if len(free := near[here][rank[near[here]] < 0]):
            here = free[0]
        else:
            free = np.flatnonzero(rank < 0)
            here = free[np.abs(spots[free] - spots[here]).argmin()]
    rank[here] = len(spots)
    return np.argsort(rank[of_place], kind="stable")


def _usual(lengths_m: Array) -> float:
    """The length of the piece that the track's median metre lies on."""
    ordered = np.sort(lengths_m)
    return float(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)])


def _usual_step_m(track: Array) -> float:
    steps_m = np.abs(np.diff(track))
    return float(np.median(steps_m[steps_m > 0])) if steps_m.any() else 0.0


def _complex(xy: Array) -> Array:
    places: Array = xy[:, 0] + 1j * xy[:, 1]
    return places


def _parts(places: Array) -> tuple[Array, Array]:
    return places.real, places.imag
