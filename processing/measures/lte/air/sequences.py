"""The downlink's frame and its known sequences (3GPP TS 36.211), on the central 6 resource blocks.

Times are in samples at 1.92 MS/s, where a symbol's body has 128.
"""

from functools import cache, lru_cache

import numpy as np

from radiosurvey.acquisition.core.arrays import Array

RATE_HZ = 1_920_000.0
BODY, SLOT, HALF_FRAME, FRAME = 128, 960, 9600, 19200
SLOTS = 20  # In a frame
RESOURCE_BLOCKS = 6  # The measurement bandwidth, which every cell has
HALF_BAND_HZ = 547_500.0
PCIS = 504
SUBCARRIERS = np.r_[-36:0, 1:37]  # The one at the carrier is not used.
SYNC_SUBCARRIERS = SUBCARRIERS[5:-5]
_GOLD_SKIP, _GOLD_LENGTH = 1600, 1920


@cache
def body_starts(extended: bool) -> Array:
    """Return where each symbol's body starts in its slot, with the extended or normal prefix."""
    return 32 + 160 * np.arange(6) if extended else 10 + 137 * np.arange(7)


def reference_symbols(extended: bool) -> tuple[int, int]:
    """Return the two symbols of a slot that hold the reference signals of ports 0 and 1."""
    return 0, 3 if extended else 4


def sync_starts(tdd: bool, extended: bool) -> tuple[int, int]:
    """Return where the bodies of the SSS and of the PSS start in a half frame."""
    starts = body_starts(extended)
    if tdd:
        return int(SLOT + starts[-1]), int(2 * SLOT + starts[2])
    return int(starts[-2]), int(starts[-1])


@cache
def _gold_registers() -> tuple[Array, Array]:
    """The first register's output, and the second's for each single bit of the seed."""
    first = np.zeros(_GOLD_SKIP + _GOLD_LENGTH + 31, np.uint8)
    second = np.zeros((len(first), 31), np.uint8)
    first[0], second[:31] = 1, np.eye(31)
    for n in range(len(first) - 31):
        first[n + 31] = first[n + 3] ^ first[n]
        second[n + 31] = second[n + 3] ^ second[n + 2] ^ second[n + 1] ^ second[n]
    return first[_GOLD_SKIP:], second[_GOLD_SKIP:].T.astype(np.float32)


def gold_signs(seeds: Array, start: int, stop: int) -> Array:
    """Return 1 - 2 c(n) of the pseudo-random sequence (7.2) for each seed: (..., stop - start)."""
    first, second = _gold_registers()
    seed_bits = ((seeds[..., None] >> np.arange(31)) & 1).astype(np.float32)
    bits = ((seed_bits @ second[:, start:stop]).astype(np.uint8) & 1) ^ first[start:stop]
    signs: Array = 1 - 2 * bits.astype(np.float32)
    return signs


def _reference_signals(pcis: Array, extended: bool, symbols: tuple[int, ...]) -> Array:
    pci = pcis.astype(np.int64)[:, None, None]
    count = 7 * (np.arange(SLOTS) + 1) + np.array(symbols)[:, None] + 1
    seeds = 1024 * count * (2 * pci + 1) + 2 * pci + (not extended)
    signs = gold_signs(seeds, 2 * (110 - RESOURCE_BLOCKS), 2 * (110 + RESOURCE_BLOCKS))
    return (signs * np.float32(0.5**0.5)).view(np.complex64)


@lru_cache(256)
def reference_signals(pci: int, extended: bool, symbols: tuple[int, ...]) -> Array:
    """Return a cell's reference signals (6.10.1), alike on all ports: (symbols, 20 slots, 12)."""
    signals: Array = _reference_signals(np.array([pci]), extended, symbols)[0]
    return signals


@cache
def all_reference_signals(extended: bool) -> Array:
    """Return those of ports 0 and 1 for every PCI: (504, 2, 20, 12)."""
    return _reference_signals(np.arange(PCIS), extended, reference_symbols(extended))


@cache
def comb_subcarriers(shift: int) -> Array:
    """Return the subcarriers of a port's two staggered combs, the first at `shift`: (2, 12)."""
    return np.stack([SUBCARRIERS[shift::6], SUBCARRIERS[(shift + 3) % 6 :: 6]])


@cache
def primary_signal(sector: int) -> Array:
    """Return the PSS (6.11.1) of the cells with PCI mod 3 equal to `sector`: (62,)."""
    n = np.r_[0:31, 32:63]
    signal: Array = np.exp(-1j * np.pi * (25, 29, 34)[sector] * n * (n + 1) / 63)
    return signal.astype(np.complex64)


def _m_sequence(taps: tuple[int, ...]) -> Array:
    bits = [0, 0, 0, 0, 1]
    for n in range(26):
        bits.append(sum(bits[n + tap] for tap in taps) % 2)
    return np.array([1 - 2 * bit for bit in bits])


@cache
def secondary_signals(sector: int) -> Array:
    """Return the SSS (6.11.2) by half of the frame and PCI // 3: (2, 168, 62)."""
    s, c, z = _m_sequence((0, 2)), _m_sequence((0, 3)), _m_sequence((0, 1, 2, 4))
    group, n = np.arange(168)[:, None], np.arange(31)
    rough = group // 30
    q = (group + rough * (rough + 1) // 2) // 30
    m = group + q * (q + 1) // 2
    m0 = m % 31
    m1 = (m0 + m // 31 + 1) % 31
    signals = np.empty((2, 168, 62), np.complex64)
    for half, (even, odd) in enumerate([(m0, m1), (m1, m0)]):
        signals[half, :, 0::2] = s[(n + even) % 31] * c[(n + sector) % 31]
        signals[half, :, 1::2] = (
            s[(n + odd) % 31] * c[(n + sector + 3) % 31] * z[(n + even % 8) % 31]
        )
    return signals
