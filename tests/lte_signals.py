"""LTE downlinks as a cheap radio receives them, with their true levels.

Written from 3GPP TS 36.211 and 36.212, in their own terms. It shares no code with the product.
Cells are built at 3.84 MS/s, with at most their central 15 resource blocks, and then resampled.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft, signal

RATE, N, SUBFRAME = 3_840_000, 256, 3840
NOISE_DBFS = -60.0  # On one resource element
# Delays in ns and levels in dB, from TS 36.101, annex B.2.
FLAT = ((0, 0),)
EPA = ((0, 0), (30, -1), (70, -2), (90, -3), (110, -8), (190, -17.2), (410, -20.8))
EVA = (
    *((0, 0), (30, -1.5), (150, -1.4), (310, -3.6), (370, -0.6), (710, -9.1), (1090, -7)),
    *((1730, -12), (2510, -16.9)),
)
ETU = (
    (0, -1),
    (50, -1),
    (120, -1),
    (200, 0),
    (230, 0),
    (500, 0),
    (1600, -3),
    (2300, -5),
    (5000, -7),
)
UPLINK_DOWNLINK = ("DSUUUDSUUU", "DSUUDDSUUD", "DSUDDDSUDD", "DSUUUDDDDD", "DSUUDDDDDD")
UPLINK_DOWNLINK += ("DSUDDDDDDD", "DSUUUDSUUD")
PERMUTATION = (1, 17, 9, 25, 5, 21, 13, 29, 3, 19, 11, 27, 7, 23, 15, 31)
PERMUTATION += (0, 16, 8, 24, 4, 20, 12, 28, 2, 18, 10, 26, 6, 22, 14, 30)


@dataclass(frozen=True)
class Station:
    """A cell, and its channel to the receiver."""

    pci: int
    snr_db: float  # Its RSRP over the noise of one resource element, exact in each block
    ports: int = 2
    resource_blocks: int = 50
    extended: bool = False
    tdd: int | None = None  # The uplink-downlink configuration
    pilot_symbols: int = 10  # The length of DwPTS
    mbsfn: tuple = ()  # Subframes, counted through 40 ms
    load: float = 1.0  # The share of subframes that carry data
    boost_db: float = 0.0  # Of the reference signals, over everything else
    delay_us: float = 0.0
    paths: tuple = FLAT
    doppler_hz: float = 0.0  # With 0, a single path does not fade.
    sync_port: int = 0
    port_1_db: float = 0.0  # Relative to port 0
    offset_hz: float = 0.0


@dataclass(frozen=True)
class Radio:
    """The receiver, and what else is on the air."""

    rate_hz: float = 1.92e6
    block_s: float = 0.04
    offset_hz: float = 0.0  # Of the carrier from the tuned frequency, errors included
    clock_ppm: float = 0.0
    uplink_db: float | None = None  # Over the noise, in the first cell's uplink subframes
    dc: float = 0.0  # Times the samples' RMS
    counts_rms: float | None = None  # Of I or Q in an 8-bit converter, with automatic gain


@cache
def pseudo_random(c_init, length):
    x1, x2, bits = 1, c_init, []
    for _ in range(1600 + length):
        bits.append((x1 ^ x2) & 1)
        x1 = x1 >> 1 | ((x1 >> 3 ^ x1) & 1) << 30
        x2 = x2 >> 1 | ((x2 >> 3 ^ x2 >> 2 ^ x2 >> 1 ^ x2) & 1) << 30
    return np.array(bits[1600:])


def qpsk(bits):
    return ((1 - 2 * bits[0::2]) + 1j * (1 - 2 * bits[1::2])) / np.sqrt(2)


def pss(n_id_2):
    u = (25, 29, 34)[n_id_2]
    phases = [n * (n + 1) if n < 31 else (n + 1) * (n + 2) for n in range(62)]
    return np.exp(-1j * np.pi * u * np.array(phases) / 63)


def sss(n_id_1, n_id_2, subframe):
    def sequence(feedback):
        x = [0, 0, 0, 0, 1]
        for i in range(26):
            x.append(feedback(x, i) % 2)
        return lambda shift: np.roll(1 - 2 * np.array(x), -shift)

    s = sequence(lambda x, i: x[i + 2] + x[i])
    c = sequence(lambda x, i: x[i + 3] + x[i])
    z = sequence(lambda x, i: x[i + 4] + x[i + 2] + x[i + 1] + x[i])
    m0, m1 = [(m, m + gap) for gap in range(1, 8) for m in range(31 - gap)][
        n_id_1
    ]  # Table 6.11.2.1-1
    if subframe == 5:
        m0, m1 = m1, m0
    return np.column_stack([s(m0) * c(n_id_2), s(m1) * c(n_id_2 + 3) * z(m0 % 8)]).ravel()


def broadcast_bits(station, frame_number, length):
    """The scrambled bits of the 40 ms that hold a frame."""
    bandwidth = (6, 15, 25, 50, 75, 100).index(station.resource_blocks)
    a = [int(bit) for bit in f"{bandwidth:03b}010{frame_number // 4 % 256:08b}{0:010b}"]
    remainder = a + [0] * 16
    for i in range(24):
        if remainder[i]:
            for power in (16, 12, 5, 0):
                remainder[i + 16 - power] ^= 1
    mask = {1: [0] * 16, 2: [1] * 16, 4: [0, 1] * 8}[station.ports]
    c = np.array(a + [p ^ m for p, m in zip(remainder[24:], mask, strict=True)])
    buffer = []
    for delays in ((0, 2, 3, 5, 6), (0, 1, 2, 3, 6), (0, 1, 2, 4, 6)):
        padded = [None] * 24 + list(sum(np.roll(c, delay) for delay in delays) % 2)
        buffer += [padded[column + 32 * row] for column in PERMUTATION for row in (0, 1)]
    buffer = [bit for bit in buffer if bit is not None]
    return np.resize(buffer, length) ^ pseudo_random(station.pci, length)


def precode(d, ports):
    """Transmit diversity: (ports, symbols)."""
    y = np.zeros((ports, len(d)), complex)
    if ports == 1:
        return y + d
    for i, (p, q) in enumerate([(0, 1)] if ports == 2 else [(0, 2), (1, 3)]):
        even, odd = slice(2 * i, None, ports), slice(2 * i + 1, None, ports)
        y[p, even], y[p, odd] = d[even], d[odd]
        y[q, even], y[q, odd] = -d[odd].conj(), d[even].conj()
    return y / np.sqrt(2)


@cache
def frame_layout(pci, ports, resource_blocks, extended, tdd):
    """One frame's reference and synchronisation signals, and where they and the MIB lie."""
    symbols, width = 6 if extended else 7, 12 * resource_blocks
    pilots = np.zeros((4, 20, symbols, width), np.complex64)
    m = np.arange(2 * resource_blocks)
    for ns in range(20):
        for p, l in [(0, 0), (1, 0), (0, symbols - 3), (1, symbols - 3), (2, 1), (3, 1)]:  # noqa: E741
            c_init = (
                2**10 * (7 * (ns + 1) + l + 1) * (2 * pci + 1) + 2 * pci + (0 if extended else 1)
            )
            v = [3 * (l > 0), 3 * (l == 0), 3 * (ns % 2), 3 + 3 * (ns % 2)][p]
            r = qpsk(pseudo_random(c_init, 440))
            pilots[p, ns, l, 6 * m + (v + pci % 6) % 6] = r[m + 110 - resource_blocks]
    middle = width // 2
    sync, reserved = np.zeros(pilots.shape[1:], np.complex64), pilots[:ports].any(axis=0)
    for ns in (0, 10):
        places = [(ns + 1, -1), (ns + 2, 2)] if tdd else [(ns, -2), (ns, -1)]
        for place, d in zip(places, [sss(pci // 3, pci % 3, ns // 2), pss(pci % 3)], strict=True):
            sync[place][middle - 31 : middle + 31] = d
            reserved[place][middle - 36 : middle + 36] = True
    mib = np.zeros_like(reserved)
    mib[1, :4, middle - 36 : middle + 36] = reserved[1, :4, middle - 36 : middle + 36] = True
    mib &= ~pilots.any(axis=0)
    kept = slice(middle - min(middle, 90), middle + min(middle, 90))
    parts = pilots[:ports], sync, mib, reserved
    return [part[..., kept].reshape(*part.shape[:-3], 10, 2 * symbols, -1) for part in parts]


def resource_grid(station, subframes, rng):
    """What each port sends in some subframes, and port 0's reference signals alone."""
    s = station
    pilots, sync, mib, reserved = frame_layout(
        s.pci, s.ports, s.resource_blocks, s.extended, s.tdd is not None
    )
    pilots = pilots[:, subframes % 10]
    shape, scale = pilots.shape[1:], 10 ** (-s.boost_db / 20)
    alphabet = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j], np.complex64)
    grid = (alphabet * np.float32(scale / np.sqrt(2 * s.ports)))[rng.integers(4, size=pilots.shape)]
    grid *= (rng.random(len(subframes)) < s.load)[:, None, None] & ~reserved[subframes % 10]
    grid[s.sync_port] += np.float32(scale) * sync[subframes % 10]
    for n, subframe in enumerate(subframes):
        if subframe % 10 == 0:
            bits = broadcast_bits(s, subframe // 10, 8 * mib.sum()).reshape(4, -1)
            grid[:, n, mib[0]] = scale * precode(qpsk(bits[subframe // 10 % 4]), s.ports)
        if subframe % 40 in s.mbsfn:
            pilots[:, n, 2:] = 0
        kind = "D" if s.tdd is None else UPLINK_DOWNLINK[s.tdd][subframe % 10]
        sent = {"D": shape[1], "S": s.pilot_symbols, "U": 0}[kind]
        grid[:, n, sent:] = pilots[:, n, sent:] = 0
    return grid + pilots, pilots[0]


def prefixes(extended):
    return [64] * 12 if extended else [20, *[18] * 6] * 2


def bins(width):
    return np.r_[-width // 2 : 0, 1 : width // 2 + 1]


def modulate(grid, extended):
    spectrum = np.zeros((*grid.shape[:-1], N), np.complex64)
    half = grid.shape[-1] // 2
    spectrum[..., -half:], spectrum[..., 1 : half + 1] = grid[..., :half], grid[..., half:]
    bodies = fft.ifft(spectrum, norm="forward")
    parts = []
    for n, prefix in enumerate(prefixes(extended)):
        parts += [bodies[..., n, -prefix:], bodies[..., n, :]]
    return np.concatenate(parts, axis=-1).reshape(len(grid), -1)


def fading(station, steps, rng):
    """Delays in samples, and each port's gains in every 16 samples: (ports, delays, steps)."""
    delays, index = np.unique(
        [round(ns * 1e-9 * RATE) for ns, _ in station.paths], return_inverse=True
    )
    powers = np.bincount(index, [10 ** (db / 10) for _, db in station.paths])
    shape = (station.ports, len(delays), 8 if station.doppler_hz else 1, 1)
    shifts = station.doppler_hz * np.cos(rng.uniform(0, np.pi, shape))
    times = np.arange(steps if station.doppler_hz else 1) * 16 / RATE
    angles = (2 * np.pi * (shifts * times + rng.random(shape))).astype(np.float32)
    gains = (np.cos(angles).sum(axis=2) + 1j * np.sin(angles).sum(axis=2)) * np.sqrt(powers)[
        :, None
    ]
    gains /= np.sqrt((abs(gains) ** 2).sum(axis=1).mean(axis=1))[:, None, None]
    gains[1:2] *= 10 ** (station.port_1_db / 20)
    return delays, np.broadcast_to(gains.astype(np.complex64), (*shape[:2], steps))


def turned(samples, hz):
    fine = np.exp(2j * np.pi * hz / RATE * np.arange(SUBFRAME)).astype(np.complex64)
    coarse = np.exp(2j * np.pi * hz * 1e-3 * np.arange(len(samples) // SUBFRAME))
    return samples * (coarse.astype(np.complex64)[:, None] * fine).ravel() if hz else samples


def on_air(station, first, count, window, rng):
    """A cell's waveform over `count` subframes, and its reference signals within `window`."""
    whole, lag = divmod(round(station.delay_us * 1e-6 * RATE), SUBFRAME)
    grid, pilots = resource_grid(station, np.arange(first, first + count) - whole, rng)
    sent = modulate(grid, station.extended)
    delays, gains = fading(station, sent.shape[1] // 16, rng)
    wave = np.zeros((sent.shape[1] // 16, 16), np.complex64)
    for n, delay in enumerate(delays):
        for port, gain in zip(sent, gains[:, n], strict=True):
            wave += np.roll(port, lag + delay).reshape(wave.shape) * gain[:, None]

    half = pilots.shape[-1] // 2
    pilots = pilots[..., half - 36 : half + 36].reshape(-1, 72)
    starts = np.cumsum(np.tile(prefixes(station.extended), count) + N) - N + lag
    measured = pilots.any(axis=1) & (starts > window[0]) & (starts + N < window[1])
    starts, pilots = starts[measured], pilots[measured]
    echoes = np.exp(-2j * np.pi * delays[:, None] * bins(72) / N)
    received = gains[0][:, (starts + N // 2) // 16].T @ echoes * pilots
    rsrp = 10 ** ((NOISE_DBFS + station.snr_db) / 10)
    scale = np.sqrt(rsrp / np.mean(abs(received[pilots != 0]) ** 2))
    return turned(wave.ravel() * np.float32(scale), station.offset_hz), starts, received * scale


def true_levels(station, air, starts, pilots):
    """RSRP in dBFS, RSRQ and RS-SINR in dB, by TS 36.214 over 6 resource blocks."""
    symbols = turned(air, -station.offset_hz)[starts[:, None] + np.arange(N)]
    elements = fft.fft(symbols, norm="forward")[:, bins(72)]
    noise, rsrp = 10 ** (NOISE_DBFS / 10), np.mean(abs(pilots[pilots != 0]) ** 2)
    rssi = 72 * (np.mean(abs(elements) ** 2) + noise)
    interference = np.mean(abs(elements - pilots)[pilots != 0] ** 2) + noise
    return 10 * np.log10([rsrp, 6 * rsrp / rssi, rsrp / interference])


def white(rng, count, rms):
    return rng.standard_normal(2 * count, np.float32).view(np.complex64) * np.float32(rms / 2**0.5)


@cache
def resampler(size, kept, count, step):
    """Evaluates `kept` bins of a spectrum of `size` at `count` times, `step` samples apart."""
    transform = signal.CZT(kept, count, np.exp(2j * np.pi * step / size))
    back = np.exp(-2j * np.pi * (kept // 2) * step * np.arange(count) / size)
    return lambda spectrum: (transform(spectrum) * back).astype(np.complex64)


def make_block(stations, radio, rng):
    """Return a block that starts at a random time, and (stations, 3) as `true_levels` gives."""
    length, count = round(radio.block_s * radio.rate_hz), round(radio.block_s * 1e3) + 5
    samples = white(rng, length, np.sqrt(10 ** (NOISE_DBFS / 10) * radio.rate_hz / 15e3))
    truth = np.empty((0, 3))
    if stations:
        first, start = rng.integers(100, 10_000), SUBFRAME * (2 + rng.random())
        window = start, start + radio.block_s * RATE
        cells = [on_air(station, first, count, window, rng) for station in stations]
        air = sum(cell[0] for cell in cells)
        if radio.uplink_db is not None:
            kinds = UPLINK_DOWNLINK[stations[0].tdd]
            uplink = np.repeat(
                [kinds[n % 10] == "U" for n in range(first, first + count)], SUBFRAME
            )
            rms = np.sqrt(N * 10 ** ((NOISE_DBFS + radio.uplink_db) / 10))
            air += np.roll(uplink, -80) * white(rng, len(air), rms)  # Handsets send 20 us early.
        truth = np.array(
            [true_levels(s, air, *c[1:]) for s, c in zip(stations, cells, strict=True)]
        )

        # The radio's filter passes what its rate can hold. The offset is made in two steps.
        bin_hz = RATE / len(air)
        centre = round(radio.offset_hz / bin_hz)
        spectrum = fft.fft(turned(air, radio.offset_hz - centre * bin_hz), norm="forward")
        k = np.arange(kept := int(radio.rate_hz / bin_hz)) - kept // 2 - centre
        passed = spectrum[k % len(air)] * np.exp(2j * np.pi * k * start / len(air))
        passed[abs(k) >= len(air) // 2] = 0
        step = RATE / radio.rate_hz / (1 + radio.clock_ppm * 1e-6)
        samples += resampler(len(air), kept, length, step)(passed)
    rms = samples.std()
    samples += np.complex64(radio.dc * rms * (0.8 + 0.6j))
    if radio.counts_rms:
        gain = radio.counts_rms * np.sqrt(2) / rms
        counts = np.clip(np.floor(samples.view(np.float32) * gain), -128, 127) + 0.5
        samples = (counts / 128).astype(np.float32).view(np.complex64)
        truth[:, 0] += 20 * np.log10(gain / 128)
    return samples, truth


def make_blocks(stations, radio, count, seed):
    """Return blocks with unrelated timing, and their truth (blocks, stations, 3)."""
    rng = np.random.default_rng(seed)
    blocks, truth = zip(*(make_block(stations, radio, rng) for _ in range(count)), strict=True)
    return list(blocks), np.array(truth)
