"""40 ms of an LTE cell's downlink, by 3GPP TS 36.211 and 36.212.

The cell is 1.4 MHz wide, with one antenna port and the normal cyclic prefix.
"""

import binascii

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array

RATE_HZ, PERIOD_S = 1.92e6, 0.04
_FRAMES, _SLOTS, _SYMBOLS, _SUBCARRIERS, _FFT = 4, 20, 7, 72, 128
_LOAD = 0.4  # The share of the resource blocks that carry data.
_UPLINK_SLOTS, _SPECIAL_SLOTS = [4, 5, 14, 15], [3, 13]  # TDD configuration 2, with 10 symbols.
_MIB = "000" + "010" + "0" * 18  # Six resource blocks, the PHICH, and frame 0.
_GENERATORS = (0o133, 0o171, 0o165)


def downlink(pci: int, is_tdd: bool, rng: np.random.Generator) -> Array:
    """Return (76800,) samples at 1.92 MS/s, in which each reference signal has the power 1."""
    shape = _FRAMES, _SLOTS, _SYMBOLS, _SUBCARRIERS
    in_use = rng.uniform(size=(_FRAMES, _SLOTS // 2, 1, 6)) < _LOAD
    grid = _qpsk(rng.integers(2, size=2 * np.prod(shape))).reshape(shape)
    grid *= in_use.repeat(2, axis=1).repeat(12, axis=3)

    # The broadcast channel leaves room for the reference signals of four ports.
    free = np.ones((4, _SUBCARRIERS), bool)
    free[:2, pci % 3 :: 3] = False
    grid[:, 1, :4] = 0
    grid[:, 1, :4][:, free] = _qpsk(_broadcast_bits(pci)).reshape(_FRAMES, -1)
    for half in (0, 10):
        places = [(half + 1, 6), (half + 2, 2)] if is_tdd else [(half, 5), (half, 6)]
        for (slot, symbol), values in zip(places, (_sss(pci, half > 0), _pss(pci)), strict=True):
            grid[:, slot, symbol] = np.pad(values, 5)
    for slot in range(_SLOTS):
        for symbol, shift in ((0, 0), (4, 3)):
            seed = 1024 * (7 * (slot + 1) + symbol + 1) * (2 * pci + 1) + 2 * pci + 1
            grid[:, slot, symbol, (pci + shift) % 6 :: 6] = _qpsk(_gold(seed, 232))[104:]
    if is_tdd:
        grid[:, _UPLINK_SLOTS] = grid[:, _SPECIAL_SLOTS, 3:] = 0

    bins = np.zeros((*shape[:3], _FFT), complex)
    bins[..., -36:], bins[..., 1:37] = grid[..., :36], grid[..., 36:]
    bodies = fft.ifft(bins, norm="forward").reshape(_FRAMES * _SLOTS, -1)
    with_prefixes = [n * _FFT + np.arange(-9 if n else -10, _FFT) % _FFT for n in range(_SYMBOLS)]
    samples: Array = bodies[:, np.concatenate(with_prefixes)].ravel()
    return samples


def _qpsk(bits: Array) -> Array:
    symbols: Array = (1.0 - 2 * bits).view(complex) / np.sqrt(2)
    return symbols


def _gold(seed: int, count: int) -> Array:
    """The pseudo-random sequence. Each register is an integer, which gains 28 bits at a time."""
    first, second, mask = 1, seed, (1 << 28) - 1
    for known in range(31, 1600 + count, 28):
        one, two = first >> known - 31, second >> known - 31
        first |= ((one ^ one >> 3) & mask) << known
        second |= ((two ^ two >> 1 ^ two >> 2 ^ two >> 3) & mask) << known
    bits = (first ^ second) >> 1600
    return np.array([bits >> n & 1 for n in range(count)])


def _pss(pci: int) -> Array:
    n = np.delete(np.arange(63), 31)
    values: Array = np.exp(-1j * np.pi * (25, 29, 34)[pci % 3] * n * (n + 1) / 63)
    return values


def _sss(pci: int, is_second: bool) -> Array:
    def shifted(taps: tuple[int, ...], shift: int) -> Array:
        bits = [0, 0, 0, 0, 1]
        while len(bits) < 31:
            bits.append(sum(bits[tap - 5] for tap in taps) % 2)
        signs: Array = np.roll(1.0 - 2 * np.array(bits), -shift)
        return signs

    group, sector = divmod(pci, 3)
    q = (group + group // 30 * (group // 30 + 1) // 2) // 30
    m = group + q * (q + 1) // 2
    even, odd = m % 31, (m % 31 + m // 31 + 1) % 31
    if is_second:
        even, odd = odd, even
    values = np.empty(62)
    values[0::2] = shifted((0, 2), even) * shifted((0, 3), sector)
    values[1::2] = shifted((0, 2), odd) * shifted((0, 3), sector + 3)
    values[1::2] *= shifted((0, 1, 2, 4), even % 8)
    return values


def _broadcast_bits(pci: int) -> Array:
    """The MIB with its check sum, coded, interleaved, repeated to 1,920 bits and scrambled."""
    check_sum = binascii.crc_hqx(int(_MIB, 2).to_bytes(3), 0)
    bits = np.array([int(bit) for bit in f"{_MIB}{check_sum:016b}"])
    delayed = np.array([np.roll(bits, delay) for delay in range(7)])
    streams = np.array([[int(tap) for tap in f"{taps:07b}"] for taps in _GENERATORS]) @ delayed % 2
    columns = [int(f"{(n + 16) % 32:05b}"[::-1], 2) for n in range(32)]
    order = [place for column in columns for place in (column - 24, column + 8) if place >= 0]
    scrambled: Array = np.resize(streams[:, order], 1920) ^ _gold(pci, 1920)
    return scrambled
