"""Follows the strongest paths from symbol to symbol."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.delays import CORE
from radiosurvey.processing.measures.beacon.power.interference import Tiles
from radiosurvey.processing.measures.beacon.power.reference import (
    Reference,
    cosines,
    energy_of,
    evidence,
    phasors,
    power_of,
)
from radiosurvey.processing.measures.beacon.power.symbols import Symbols

_NEGLIGIBLE = 0.001  # Of the energy


class Followed(NamedTuple):
    """The strongest paths' complex amplitude over time, in units of the noise."""

    amplitudes: Array  # (symbols,)
    at_ends: Array  # (2,): in the parts of symbols at both ends
    cycles: float  # The carrier's residual frequency, in cycles a symbol
    turns: Array  # (symbols,): the phasors that undo all of the carrier's rotation

    def is_slow(self, orders: int) -> bool:
        """Whether the first Doppler orders hold all of it that matters."""
        count, whole = len(self.amplitudes), float(np.vdot(self.amplitudes, self.amplitudes).real)
        totals = np.cumsum(power_of(cosines(count, 4 * orders) @ self.amplitudes)).tolist()
        ends = {count: whole} | {n: totals[n - 1] for n in (2 * orders, 4 * orders) if n < count}
        slow = totals[min(orders, count) - 1]
        return count <= orders or not any(
            total - slow - (end - orders) > _NEGLIGIBLE * whole
            and evidence(total - slow, end - orders) > 3
            for end, total in ends.items()
        )


def follow(
    symbols: Symbols, clean: Array | None, strongest: int, noise: float, reference: Reference
) -> Followed:
    """Follow the paths around one delay. `clean` (symbols, subcarriers) leaves responses out."""
    rows = symbols.rows
    if clean is not None:
        rows = rows.copy()
        rows[1:-1] *= clean
    core = rows @ _steering(reference, strongest) * symbols.turns[:, None]
    steps = np.arange(-1, len(core) - 1)
    shape = phasors(-_frequency(core[1:-1, CORE - 2 : CORE + 3].T) * steps[1:-1]) @ core[1:-1]
    scale = math.sqrt(max(float(np.vdot(shape, shape).real) * noise * reference.fft_size, 1e-300))
    amplitudes = core @ (shape.conj().astype(complex) / scale)
    cycles = _frequency(amplitudes[None, 1:-1])
    turns = phasors(-cycles * steps)
    amplitudes *= turns
    return Followed(amplitudes[1:-1], amplitudes[[0, -1]], cycles, (turns * symbols.turns)[1:-1])


def share_at_ends(followed: Followed, symbols: Symbols, lengths: Array, tiles: Tiles) -> float:
    """The share of the power to add, where the beacon differs outside the whole symbols.

    `lengths` (2,) are those of the two ends, as shares of all the samples.
    """
    whole = float(np.vdot(followed.amplitudes, followed.amplitudes).real)
    usual = max(whole / float(tiles.seen @ tiles.seen), 1)
    rough = energy_of(symbols.rows[[0, -1]]) / (symbols.rows.shape[1] * tiles.noise)
    share = 0.0
    for amplitude, own_noise, length in zip(
        followed.at_ends.tolist(), rough.tolist(), lengths, strict=True
    ):
        change = (abs(amplitude) ** 2 - own_noise) / usual - 1
        error = math.sqrt(own_noise * (own_noise + 2 * usual)) / usual
        if 0 < 3 * error < abs(change) and error * length < 0.02:
            share += change * length
    return share


@lru_cache(maxsize=32)
def _steering(reference: Reference, strongest: int) -> Array:
    """(subcarriers, delays): the conjugate response of a unit path at each delay near one."""
    delays = np.arange(strongest - CORE, strongest + CORE + 1)
    return phasors(np.outer(reference.subcarriers, delays) / reference.fft_size)


def _frequency(amplitudes: Array) -> float:
    """The frequency, in cycles a symbol, at which complex amplitudes (paths, N) turn."""
    spectrum = np.sqrt(
        power_of(fft.fft(amplitudes, 4 << amplitudes.shape[1].bit_length())).sum(axis=0)
    )
    peak = int(spectrum.argmax())
    left, top, right = spectrum.take([peak - 1, peak, peak + 1], mode="wrap").tolist()
    between = 0.5 * (left - right) / min(left - 2 * top + right, -1e-30)
    return float(((peak + between) / len(spectrum) + 0.5) % 1 - 0.5)
