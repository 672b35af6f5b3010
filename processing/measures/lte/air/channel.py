"""Fits a smooth channel to one port's reference signals, and gives its power without the noise's.

The responses are expanded in orthonormal functions of time and of frequency, ordered from the
smoothest. A still, flat channel fills one coefficient; echoes and Doppler spread fill a larger
corner. Noise fills all alike, so those outside the corner measure it.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air.numerics import TINY, power_of, surprise
from radiosurvey.processing.measures.lte.air.sequences import SLOTS, comb_subcarriers

_ORDERS_A_SLOT = 0.6  # It follows Doppler shifts of up to about 500 Hz from the centre.
_LIMIT_ORDERS_A_SLOT = 0.34  # And a limit allows for 300 Hz.
_MOST_FITTED = 0.75  # Of the dimensions. The rest measure the noise.
_CAUTION = 3.0  # A corner must gain this many standard deviations of its noise.
_LIMIT_SIGMAS = 4.0
_PLANES = np.array([[1, 1], [1, -1]], np.complex64) * np.float32(0.5**0.5)


@dataclass(frozen=True)
class Channel:
    """A fitted channel. Powers are those of one resource element."""

    values: Array  # (2, slots, 12), and zero where the responses were not used
    power: float
    variance: float  # Of `power`
    noise: float
    dimensions: float  # How many coefficients were fitted
    count: int  # To how many responses
    evidence: float  # About -ln of the chance that noise alone looks like this
    limit: float  # The power is below this, however the channel is spread.
    opposed: bool  # The combs disagree, as they do if the carrier is 2 kHz off.


@dataclass(frozen=True)
class _Basis:
    in_time: Array  # (2, orders, slots)
    in_frequency: Array  # (2, 12, 12 orders)
    used: Array  # (2, slots, 12): 1 or 0
    count: int
    corners: Array  # (orders, 12): the dimensions up to each pair of orders, in one plane
    roots: Array  # Their square roots


def fit_channel(
    responses: Array, shift: int, rows: Array, columns: Array, taken: float = 0.0
) -> Channel:
    """Fit responses (2, slots, 12) whose paths are centred on zero delay and Doppler shift.

    Only the symbols `rows` (2, slots) and subcarriers `columns` (2, 12) are used. `taken` is the
    number of dimensions that fits of other cells have removed from the same resource elements.
    """
    basis = _basis(shift, rows.tobytes(), columns.tobytes())
    responses = responses * basis.used
    by_comb = basis.in_time @ responses @ basis.in_frequency
    # The combs see nearly the same channel, so their sum holds most and their difference little.
    planes = (_PLANES @ by_comb.reshape(2, -1)).reshape(by_comb.shape)
    energy = power_of(planes).cumsum(axis=1, dtype=float).cumsum(axis=2)
    total = float(np.vdot(responses, responses).real)
    free = max(basis.count - taken, (1 - _MOST_FITTED) * basis.count)

    caution = _CAUTION * _unevenness(power_of(responses), rows, columns)
    dimensions = held = 0.0
    for plane, (orders, delays) in enumerate(_corners(energy, total, basis, free, caution)):
        planes[plane, orders:] = planes[plane, :, delays:] = 0
        if orders:
            dimensions += float(basis.corners[orders - 1, delays - 1])
            held += float(energy[plane, orders - 1, delays - 1])
    by_comb = (_PLANES @ planes.reshape(2, -1)).reshape(planes.shape)
    values = basis.in_time.transpose(0, 2, 1) @ (by_comb @ basis.in_frequency.transpose(0, 2, 1))
    rest = responses - values
    rest_power = power_of(rest)
    rest_energy = float(rest_power.sum()) + TINY
    noise = rest_energy / (free - dimensions)
    blurred = noise * basis.count / free  # Telling cells apart raises the noise of each.
    repeats, uneven = _repetition(rest, rest_energy), _unevenness(rest_power, rows, columns)

    signal = max(held - dimensions * blurred, 0.0)
    # The 2 stands for the choice of the corner, which may miss some signal or favour some noise.
    spread = 2 * uneven * dimensions * (1 + dimensions / (free - dimensions))
    variance = repeats * blurred * (2 * signal + spread * blurred)

    lines = 1 + (repeats - 1) / np.arange(1, energy.shape[1] + 1)[:, None]
    evidence = surprise(energy[0] / (blurred * lines), basis.corners) * lines
    evidence /= np.minimum(uneven, np.maximum(basis.roots, 1)) * (1 + basis.corners / free)
    return Channel(
        values=values,
        power=signal / basis.count,
        variance=variance / basis.count**2,
        noise=noise,
        dimensions=dimensions,
        count=basis.count,
        evidence=float(evidence.max()) / repeats,
        limit=_limit(energy, total, basis, free, repeats, uneven) / basis.count,
        opposed=bool(energy[1, -1, -1] - energy[0, -1, -1] > 0.5 * signal > 50 * noise),
    )


def _corners(
    energy: Array, total: float, basis: _Basis, free: float, caution: float
) -> list[tuple[int, int]]:
    """For each plane, the numbers of orders in time and frequency that surely hold most signal."""
    room = _MOST_FITTED * free
    left = np.maximum(total - energy[0] - energy[1], 1e-6 * total)
    fits = 2 * basis.corners <= room
    noise = float((left[fits] / (free - 2 * basis.corners[fits])).min())
    gains = energy - noise * basis.count / free * (basis.corners + caution * basis.roots)
    corners = []
    for plane, gain in enumerate(gains):
        gain[basis.corners > room] = -np.inf
        order, delay = divmod(int(gain.argmax()), 12)
        corners.append((order + 1, delay + 1) if plane == 0 or gain[order, delay] > 0 else (0, 0))
        room -= basis.corners[order, delay]
        gains[1, order + 2 :] = -np.inf  # The difference changes no faster than the sum.
    return corners


def _limit(
    energy: Array, total: float, basis: _Basis, free: float, repeats: float, uneven: float
) -> float:
    """An upper bound on the signal's energy, from a corner that holds any channel of a car."""
    orders = math.ceil(_LIMIT_ORDERS_A_SLOT * basis.used.shape[1])
    order = max(min(orders, int(basis.corners[:, -1].searchsorted(free / 4, "right"))) - 1, 0)
    dimensions, held = 2 * float(basis.corners[order, -1]), float(energy[:, order, -1].sum())
    if dimensions >= free:
        return total
    noise = max(total - held, 0.0) / (free - dimensions) * basis.count / free
    spread = uneven * dimensions * free / (free - dimensions)
    # The signal that is so many of its own standard deviations above what was seen.
    seen, scale = max(held - dimensions * noise, 0.0), _LIMIT_SIGMAS**2 * repeats * noise
    bound = seen + scale + math.sqrt(scale * (scale + 2 * seen + spread * noise))
    return bound * basis.count / free


def _repetition(rest: Array, energy: float) -> float:
    """How much more than white noise the rest may hold at one Doppler shift.

    Another cell's own known signals repeat every frame, so more frames do not average them out.
    """
    gain, floor = 1.0, 2 / rest.size
    for lag in range(SLOTS, rest.shape[1], SLOTS):
        product = np.vdot(rest[0, lag:], rest[0, :-lag]) + np.vdot(rest[1, lag:], rest[1, :-lag])
        gain += 2 * math.sqrt(max(abs(complex(product) / energy) ** 2 - floor, 0.0))
    return gain


def _unevenness(power: Array, rows: Array, columns: Array) -> float:
    """How much more the energy of many coefficients scatters, since noise gathers in places."""
    by_row = (power @ np.ones(12, np.float32)).ravel().astype(float)
    by_column = (np.ones(power.shape[1], np.float32) @ power).ravel().astype(float)
    square = by_row.sum() ** 2 + TINY**2
    in_time = by_row @ by_row * np.count_nonzero(rows) / square / (1 + 1 / 12)
    in_frequency = by_column @ by_column * np.count_nonzero(columns) / square
    return float(max(in_time, 1) * max(in_frequency, 1))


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
    return _Basis(in_time, in_frequency, used, count, corners, np.sqrt(corners))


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
