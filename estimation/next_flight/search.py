"""Searches by simulated annealing for the path that mends most of a map's error in some time."""

import math
import random
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.next_flight.need import Need, Stretch, distance_m

Point = tuple[float, float, float]
_SAMPLES, _TABLE = 2000, 1024
_MOVES, _ALONG = (
    16_000,
    0.6,
)  # In that share of the moves, legs stay parallel to the survey's lines.
_HOT, _COLD = 0.003, 0.0002  # The loss of gain that a move may risk, at first and at last.
_PRICE_RATE = 0.01
_FIRST_TRIES = 200


class Space(Protocol):
    """Where the vehicle may go, and what that costs."""

    low: tuple[float, float]
    high: tuple[float, float]

    def corner(self, x_m: float, y_m: float, height_m: float) -> Point:
        """Return the nearest point at which a leg may end."""

    def legs_through(self, corners: Sequence[Point]) -> list[Stretch]:
        """Return the legs of a path."""

    def measured(self, leg: Stretch) -> Stretch:
        """Return the part of a leg whose readings are kept."""

    def duration_s(self, legs: Sequence[Stretch]) -> float:
        """Return a sortie's time; infinite if it may not be flown."""


class _Path(NamedTuple):
    corners: list[Point]
    legs: list[Stretch]
    duration_s: float
    gain: float


def best_legs(needs: Sequence[Need], space: Space, budget_s: float) -> list[Stretch]:
    """Return the best legs found that fit the time, or else the quickest that were found.

    The same input gives the same legs. There are none if no leg that may be flown gains anything.
    """
    rng, samples = random.Random(0), _Samples(needs, space)
    mover = _Mover(samples, space, rng)

    def path(corners: list[Point]) -> _Path:
        legs = space.legs_through(corners)
        duration_s = space.duration_s(legs)
        return _Path(corners, legs, duration_s, samples.gain(legs) if duration_s < math.inf else 0)

    def rank(one: _Path) -> tuple[bool, float, float]:
        return one.gain <= 0, max(one.duration_s, budget_s), -one.gain

    best = now = min((path(mover.anywhere(n % 2 == 0)) for n in range(_FIRST_TRIES)), key=rank)
    if now.gain <= 0:
        return []
    price = 0.5  # Of the whole budget, as a share of the gain. It keeps the time near the budget.
    for step in range(_MOVES):
        heat = _HOT * (_COLD / _HOT) ** (step / _MOVES)
        new = path(mover.moved(now.corners, step < _ALONG * _MOVES))
        if new.gain > 0:
            extra = (new.duration_s - now.duration_s) / budget_s
            if math.log(new.gain / now.gain) - price * extra > heat * math.log(1 - rng.random()):
                now = new
            best = min(best, new, key=rank)
        over = min(now.duration_s / budget_s - 1, 0.2)
        price = min(max(price * math.exp(_PRICE_RATE * over), 1e-3), 10)
    return best.legs


class _Samples:
    """Points drawn in proportion to the error, on which a path's gain is quickly found."""

    def __init__(self, needs: Sequence[Need], space: Space) -> None:
        total = np.cumsum(np.concatenate([need.error for need in needs]))
        drawn = np.searchsorted(total, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * total[-1])
        layer = np.repeat(np.arange(len(needs)), [len(need.error) for need in needs])[drawn]
        gap_m = np.concatenate([need.gap_m for need in needs])[drawn]
        self.x_m, self.y_m = np.vstack([need.xy for need in needs])[drawn].T.astype(np.float32, "C")
        self.height_m = np.array([need.height_m for need in needs])[layer]
        self._space, self._per_m = space, (_TABLE - 1) / max(float(gap_m.max()), 1e-3)
        lags_m = np.arange(_TABLE) / self._per_m
        self._growth = np.concatenate([np.interp(lags_m, n.lags_m, n.growth) for n in needs])
        # A gap is kept as its place in that table.
        self._first, self._gap_m = (layer * _TABLE).astype(np.int16), gap_m.astype(np.float32)
        self._places = self._placed(self._gap_m)
        self._before = self._growth[self._places]
        self._places_with = lru_cache(2048)(self._with)

    def gain(self, legs: Sequence[Stretch]) -> float:
        """The share of the error that some legs mend."""
        places = np.minimum.reduce([self._places_with(leg) for leg in legs])
        return 1 - float((self._growth.take(places) / self._before).sum()) / _SAMPLES

    def _with(self, leg: Stretch) -> Array:
        apart_m = np.minimum(distance_m(self.x_m, self.y_m, self._space.measured(leg)), self._gap_m)
        return np.where(self.height_m == leg[4], self._placed(apart_m), self._places)

    def _placed(self, gap_m: Array) -> Array:
        places: Array = self._first + (gap_m * self._per_m).astype(np.int16)
        return places


class _Mover:
    """Makes random changes to a path.

    With `along`, it keeps legs parallel to the survey's lines. Those fill the gaps between them
    best, and a search among all directions would seldom find them.
    """

    def __init__(self, samples: _Samples, space: Space, rng: random.Random) -> None:
        self._space, self._rng, self._size_m = space, rng, math.dist(space.low, space.high)
        self._wanted = np.column_stack([samples.x_m, samples.y_m, samples.height_m]).tolist()

    def anywhere(self, along: bool) -> list[Point]:
        """The ends of a leg through a place where the map needs it."""
        x_m, y_m, z_m = self._rng.choice(self._wanted)
        dx_m, dy_m = self._step(0.05, 0.5)
        if along:
            dx_m, dy_m = 0.0, math.hypot(dx_m, dy_m)
        return [self._space.corner(x_m + n * dx_m, y_m + n * dy_m, z_m) for n in (-1, 1)]

    def moved(self, corners: list[Point], along: bool) -> list[Point]:
        """The path with one change."""
        rng, kind = self._rng, self._rng.random()
        start = rng.randrange(len(corners))
        stop = start + rng.choice((1, 2))
        part = corners[start:stop]
        if kind < 0.6:  # Shift a corner or two.
            dx_m, dy_m = self._step(0.003, 0.2)
            if along:
                is_leg = len(part) == 2 and part[0][0] == part[1][0]
                dx_m, dy_m = (dx_m / 2, 0.0) if is_leg else (0.0, 2 * dy_m)
            part = [self._space.corner(x_m + dx_m, y_m + dy_m, z_m) for x_m, y_m, z_m in part]
        elif kind < 0.65:  # Add a corner near another.
            (x_m, y_m, z_m), (dx_m, dy_m) = part[0], self._step(0.01, 0.3)
            part.insert(rng.choice((0, 1)), self._space.corner(x_m + dx_m, y_m + dy_m, z_m))
        elif kind < 0.8:  # Add a corner or a leg, perhaps in the place of another.
            rest = corners[:start] + corners[rng.choice((start, stop)) :]
            return _inserted(rest, self.anywhere(along)[: 2 if along else rng.choice((1, 2))])
        elif kind < 0.87:
            part = []
        elif kind < 0.98:  # Fly a stretch of the path backwards.
            stop = rng.randint(start + 1, len(corners))
            part = corners[start:stop][::-1]
        else:  # Begin elsewhere.
            return corners[start:] + corners[:start]
        return [*corners[:start], *part, *corners[stop:]]

    def _step(self, least: float, most: float) -> tuple[float, float]:
        """A step in any direction, between two shares of the area's diagonal."""
        length_m = self._size_m * least * (most / least) ** self._rng.random()
        angle = self._rng.uniform(0, math.tau)
        return length_m * math.cos(angle), length_m * math.sin(angle)


def _inserted(corners: list[Point], new: list[Point]) -> list[Point]:
    """The path with some corners put in, where and in the order that lengthens it least."""
    ways = [
        (math.dist(a, part[0]) + math.dist(part[-1], b) - math.dist(a, b), n, part)
        for n, (a, b) in enumerate(zip(corners[-1:] + corners, corners, strict=False))
        for part in (new, new[::-1])
        if a[0] != b[0] or len(corners) < 3  # A leg along the lines is not cut.
    ]
    _, n, part = min(ways, default=(0, 0, new))
    return corners[:n] + part + corners[n:]
