"""Fits a smooth channel to one port's reference signals, and gives its power without the noise's.

The responses are expanded in orthonormal functions of time and of frequency, ordered from the
smoothest. A still, flat channel fills one coefficient; echoes and Doppler spread fill a larger
corner. Noise fills all alike, so those outside the corner measure it.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air.numerics import TINY, power_of
from radiosurvey.processing.measures.lte.air.sequences import SLOTS, comb_subcarriers

_ORDERS_A_SLOT = 0.6  # It follows Doppler shifts of up to about 500 Hz from the centre.
_LIMIT_ORDERS_A_SLOT = 0.34  # And a limit allows for 300 Hz.
_MOST_FITTED = 0.75  # Of the dimensions. The rest measure the noise.
_CAUTION = 5.0  # A corner must gain this many standard deviations of its noise.
_LIMIT_SIGMAS = 4.0
_CLEAR = 100.0  # Times the mean power of a response
_SWAMPED = 1000.0  # From this energy on, what repeats every frame adds under 0.02 dB.
_ENTANGLED = 0.15  # The error in power, for each share of the dimensions that other cells take
_NEARLY_ALL = 1 - 1e-5
_RUNNING_SUM = np.triu(np.ones((12, 12)))
_PLANES = np.array([[1, 1], [1, -1]], np.complex64) * np.float32(0.5**0.5)


@dataclass(frozen=True)
class _Basis:
    in_time: Array  # (2, orders, slots)
    in_frequency: Array  # (2, 12, 12 orders)
    time_weights: Array  # The squares of those two
    frequency_weights: Array
    used: Array  # (2, slots, 12): 1 or 0
    count: int  # Of the responses, symbols and subcarriers used
    rows: int
    columns: int
    corners: Array  # (orders, 12): the dimensions up to each pair of orders, in one plane
    roots: Array  # Their square roots


class Channel:
    """The fit to responses (2, slots, 12) whose paths are centred on zero delay and Doppler shift.

    Only the symbols `rows` (2, slots) and subcarriers `columns` (2, 12) are used. `taken` is the
    number of dimensions that fits of other cells have removed from the same resource elements.
    `scatter` is that of an earlier fit to nearly the same responses, which saves time.
    Powers are those of one resource element. Statistics are worked out when first asked for.
    """

    def __init__(
        self,
        responses: Array,
        shift: int,
        rows: Array,
        columns: Array,
        taken: float = 0.0,
        scatter: float = 0.0,
    ) -> None:
        basis = self._basis = _basis(shift, rows.tobytes(), columns.tobytes())
        self.count = basis.count  # Of the responses used
        if self.count < responses.size:
            responses = responses * basis.used
        self._responses = responses
        self._free = max(self.count - taken, (1 - _MOST_FITTED) * self.count)
        self._blur = self.count / self._free  # Telling cells apart raises the noise of each.
        by_comb = basis.in_time @ responses @ basis.in_frequency
        # The combs see nearly the same channel, so their sum holds most of it.
        planes = (_PLANES @ by_comb.reshape(2, -1)).reshape(by_comb.shape)
        self._energy = _corner_sums(power_of(planes))
        self._total = float(np.vdot(responses, responses).real) + TINY

        # Noise need not be even. What falls on each coefficient follows from where the power lies.
        power = power_of(responses)
        first, second = basis.time_weights @ power @ basis.frequency_weights
        self._expected = _corner_sums(first + second) * (self.count / 2 / self._total)
        self.scatter = scatter or _unevenness(power, basis) * _repetition(responses)

        self.dimensions = held = noisy = 0.0
        corners = self._corners()
        self._by_comb = by_comb[:, : corners[0][0], : corners[0][1]]
        for plane, (orders, delays) in enumerate(corners):
            planes[plane, orders:] = planes[plane, :, delays:] = 0
            if orders:
                self.dimensions += float(basis.corners[orders - 1, delays - 1])
                noisy += float(self._expected[orders - 1, delays - 1])
                held += float(self._energy[plane, orders - 1, delays - 1])
        by_comb = (_PLANES @ planes.reshape(2, -1)).reshape(planes.shape)
        by_comb = by_comb @ basis.in_frequency.transpose(0, 2, 1)
        self.values: Array = basis.in_time.transpose(0, 2, 1) @ by_comb  # Zero where not used
        self._rest = responses - self.values
        rest_energy = float(np.vdot(self._rest, self._rest).real) + TINY
        self.noise = rest_energy / (self._free - self.dimensions)
        delays = corners[0][1] + corners[1][1]
        if held < _SWAMPED * delays * self.noise:  # Take off what did pile up there.
            noisy += delays * 2 * sum(alike.real for alike in _frame_correlations(self._rest))
        self._signal = max(held - noisy * self.noise * self._blur, 0.0)
        self.power = self._signal / self.count
        self._excess = held / self._total * self._free - noisy * self._blur

    @property
    def clear(self) -> bool:
        """Whether the signal is beyond all doubt. This costs far less than `evidence`."""
        return self._excess > _CLEAR * self.scatter

    @cached_property
    def evidence(self) -> float:
        """About -ln of the chance that noise alone puts such a share of its energy in a corner."""
        basis, repeats = self._basis, self._repeats
        lines = 1 + (repeats - 1) / np.arange(1, len(basis.corners) + 1)[:, None]
        chance = np.maximum(self._expected, basis.corners) * (lines / self._free)
        chance = np.minimum(chance, _NEARLY_ALL)
        share = np.minimum(np.maximum(self._energy[0] / self._total, chance), _NEARLY_ALL)
        rest = 1 - share  # The Chernoff bound of the beta distribution follows.
        evidence = chance * np.log(chance / share) + (1 - chance) * np.log((1 - chance) / rest)
        uneven = max(self._uneven, _unevenness(power_of(self._responses), basis))
        evidence *= lines / np.minimum(uneven, np.maximum(basis.corners, 1))
        return float(evidence.max()) * self._free / repeats

    def estimate(self) -> tuple[float, float]:
        """Return `power` with the paths too faint and many for the corner, and its variance."""
        noise = self.noise * self._blur
        # The 2 stands for the choice of the corner, which may favour some noise.
        spread = 2 * self._spread(self.dimensions)
        variance = self._repeats * noise * (2 * self._signal + spread * noise)
        seen, noise, spread = self._widest()
        doubt = noise * math.sqrt(self._repeats * spread)
        missed = max(seen - self._signal - doubt, 0.0)
        variance += min(2 * missed, doubt) ** 2
        variance += (_ENTANGLED * (1 - 1 / self._blur) * self._signal) ** 2
        return (self._signal + missed) / self.count, variance / self.count**2

    @property
    def irregularity(self) -> float:
        """How far the noise is from white, even and untouched by other fits: 1 or more."""
        return self._repeats * self._uneven * self._blur

    @property
    def limit(self) -> float:
        """The power that is 4 of its own standard deviations above what was seen."""
        seen, noise, spread = self._widest()
        scale = _LIMIT_SIGMAS**2 * self._repeats * noise
        return (seen + scale + math.sqrt(scale * (scale + 2 * seen + spread * noise))) / self._free

    @property
    def opposed(self) -> bool:
        """Whether the combs disagree, as they do if the carrier is 2 kHz off."""
        same, opposite = self._energy[:, -1, -1]
        return bool(opposite - same > 0.5 * self._signal > 50 * self.noise)

    @property
    def comb_phase(self) -> float:
        """The phase between the combs, in radians: near 0, but 0.9 if the carrier is 4 kHz off."""
        return float(np.angle(np.vdot(*self._by_comb)))

    @cached_property
    def _repeats(self) -> float:
        return _repetition(self._rest)

    @cached_property
    def _uneven(self) -> float:
        return _unevenness(power_of(self._rest), self._basis)

    def _spread(self, dimensions: float) -> float:
        """The variance of a corner's noise less its estimate, in squares of the noise."""
        return self._uneven * dimensions * self._free / (self._free - dimensions)

    def _corners(self) -> list[tuple[int, int]]:
        """For each plane, the numbers of orders in time and frequency that surely hold signal."""
        basis, energy, room = self._basis, self._energy, _MOST_FITTED * self._free
        others = np.maximum(self._free - 2 * basis.corners, self._free - room)
        noises = np.maximum(self._total - energy[0] - energy[1], 1e-6 * self._total) / others
        doubts = noises * (1 + 6 / np.sqrt(others))
        doubts[basis.corners > room / 2] = np.inf
        noise = noises.ravel()[doubts.argmin()] * self._blur
        # What repeats every frame can pile up in the first order of time.
        needed = self._expected + (self.scatter - 1) * basis.corners[0]
        gains = energy - noise * (needed + _CAUTION * math.sqrt(self.scatter) * basis.roots)
        corners = []
        for plane, gain in enumerate(gains):
            gain[basis.corners > room] = -np.inf
            order, delay = divmod(int(gain.argmax()), 12)
            corners.append(
                (order + 1, delay + 1) if not plane or gain[order, delay] > 0 else (0, 0)
            )
            room -= basis.corners[order, delay]
            gains[1, order + 2 :] = -np.inf  # The difference changes no faster than the sum.
        return corners

    def _widest(self) -> tuple[float, float, float]:
        """The signal's energy, the noise and `_spread`, in a corner that fits any car's channel."""
        by_order = self._basis.corners[:, -1]
        orders = math.ceil(_LIMIT_ORDERS_A_SLOT * self._responses.shape[1])
        order = max(min(orders, int(by_order.searchsorted(self._free / 4, "right"))) - 1, 0)
        dimensions, held = 2 * float(by_order[order]), float(self._energy[:, order, -1].sum())
        if dimensions >= self._free:
            return self._total, self._total / self._free, self._free
        noise = max(self._total - held, 0.0) / (self._free - dimensions) * self._blur
        return (
            max(held - 2 * float(self._expected[order, -1]) * noise, 0.0),
            noise,
            self._spread(dimensions),
        )


def _corner_sums(values: Array) -> Array:
    """The sums over every corner of the last two axes."""
    sums: Array = (values.astype(float) @ _RUNNING_SUM).cumsum(axis=-2)
    return sums


def _frame_correlations(values: Array) -> list[complex]:
    """The correlations of values (2, slots, 12) with themselves one, two and more frames later."""
    in_time = values.transpose(1, 0, 2).ravel()
    energy = float(np.vdot(in_time, in_time).real) + TINY
    lags = range(24 * SLOTS, len(in_time), 24 * SLOTS)
    return [complex(np.vdot(in_time[:-lag], in_time[lag:])) / energy for lag in lags]


def _repetition(values: Array) -> float:
    """How much more than white noise the values may hold at one Doppler shift.

    Another cell's own known signals repeat every frame, so more frames do not average them out.
    """
    beyond_chance = (abs(alike) ** 2 - 2 / values.size for alike in _frame_correlations(values))
    return 1 + 2 * sum(math.sqrt(max(square, 0.0)) for square in beyond_chance)


def _unevenness(power: Array, basis: _Basis) -> float:
    """How much more the energy of many coefficients scatters, since noise gathers in places."""
    power = power.astype(float)
    by_row, by_column = power.reshape(-1, 12) @ np.ones(12), np.ones(power.shape[1]) @ power
    square = float(by_column.sum()) ** 2 + TINY**2
    in_time = float(by_row @ by_row) * basis.rows / square / (1 + 1 / 12)
    in_frequency = float(np.vdot(by_column, by_column)) * basis.columns / square
    return max(in_time, 1) * max(in_frequency, 1)


@lru_cache(256)
def _basis(shift: int, row_bytes: bytes, column_bytes: bytes) -> _Basis:
    rows = np.frombuffer(row_bytes, bool).reshape(2, -1)
    columns = np.frombuffer(column_bytes, bool).reshape(2, 12)
    in_time = np.array([_in_time(comb.tobytes()) for comb in rows])
    in_frequency = _in_frequency(shift, column_bytes)
    time_orders = np.arange(in_time.shape[1]) < rows.sum(axis=1)[:, None]
    frequency_orders = np.arange(12) < columns.sum(axis=1)[:, None]
    corners = time_orders.cumsum(axis=1).T @ frequency_orders.cumsum(axis=1) / 2
    used = (rows[:, :, None] & columns[:, None, :]).astype(np.complex64)
    count = int(rows.sum(axis=1) @ columns.sum(axis=1))
    weights = power_of(in_time), power_of(in_frequency)
    counts = count, int(rows.sum()), int(columns.sum())
    return _Basis(in_time, in_frequency, *weights, used, *counts, corners, np.sqrt(corners))


@lru_cache(256)
def _in_time(row_bytes: bytes) -> Array:
    rows = np.frombuffer(row_bytes, bool)
    return _orthonormal(_smooth_functions(len(rows)), rows).T


@lru_cache(64)
def _in_frequency(shift: int, column_bytes: bytes) -> Array:
    columns = np.frombuffer(column_bytes, bool).reshape(2, 12)
    polynomials = np.polynomial.legendre.legvander(comb_subcarriers(shift) / 36, 11)
    return np.array([_orthonormal(*comb) for comb in zip(polynomials, columns, strict=True)])


@lru_cache(16)
def _smooth_functions(slots: int) -> Array:
    """Cubics, then ever faster waves that are free at the ends (the Demmler-Reinsch basis)."""
    waves = np.linalg.svd(np.diff(np.eye(slots), 4, axis=0), full_matrices=False)[2][::-1].T
    cubics = np.polynomial.legendre.legvander(np.linspace(-1, 1, slots), 3)
    return np.hstack([cubics, waves])[:, : math.ceil(_ORDERS_A_SLOT * slots)]


def _orthonormal(functions: Array, used: Array) -> Array:
    """Orthonormalise columns on the used rows, in order and keeping their signs. Others are 0."""
    result = np.zeros(functions.shape, np.complex64)
    if used.any():
        q, r = np.linalg.qr(functions[used])
        result[used, : q.shape[1]] = q * np.where(r.diagonal() < 0, -1, 1)
    return result
