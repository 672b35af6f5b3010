"""Test signals with known power. This shares no code with the product.

The frame is rebuilt from its definition in docs/formats.md. Delay and clock error are applied by
picking samples from a finely oversampled copy, a method that the estimator does not use.
"""

import hashlib
from dataclasses import dataclass
from functools import cache

import numpy as np

RATE_HZ, CARRIER_HZ, BLOCK, FRAME = 5e6, 918e6, 100_000, 15_360
NOISE_DBFS = -45.0
_OVERSAMPLING = 256


@cache
def documented_frame():
    """At unit mean power."""
    digest = hashlib.shake_128(b"radiosurvey beacon 0").digest(1800)
    bits = iter("".join(f"{byte:08b}" for byte in digest))
    n = np.arange(-256, 1024)
    symbols = []
    for _ in range(12):
        symbol = np.zeros(1280, complex)
        for k in [*range(-300, 0), *range(1, 301)]:
            value = complex(1 - 2 * int(next(bits)), 1 - 2 * int(next(bits)))
            symbol += value * np.exp(2j * np.pi * k * n / 1024)
        symbols.append(symbol)
    frame = np.concatenate(symbols)
    return frame / np.sqrt(np.mean(np.abs(frame) ** 2))


@cache
def _fine_frame():
    """(fractions of a sample, two frames), flat."""
    spectrum = np.fft.fft(documented_frame())
    late = np.outer(np.arange(_OVERSAMPLING) / _OVERSAMPLING, np.fft.fftfreq(FRAME))
    return np.tile(np.fft.ifft(spectrum * np.exp(2j * np.pi * late)).astype("c8"), 2).ravel()


def _beacon_at(ticks, delay):
    """The repeating frame at times within it, in fine ticks, delayed by some samples."""
    ticks = ticks + np.int32(round(-delay % FRAME * _OVERSAMPLING) % (FRAME * _OVERSAMPLING))
    return _fine_frame().take((ticks & 255) * np.int32(2 * FRAME) + (ticks >> 8))


@dataclass(frozen=True)
class Scene:
    snr_db: float | None  # None: no beacon
    ppm: float | None = None  # None: drawn from +-10
    detuned_hz: float = 0.0  # A carrier offset that the sample clock does not share
    echo_samples: float = 6.0
    echoes: int = 3
    far_echo: tuple[float, float] | None = None  # Its delay in samples, and its amplitude
    doppler_hz: float = 0.0
    propeller: tuple[float, float] | None = None  # Amplitude modulation: Hz, and depth
    step_db: float = 0.0  # Up or down, somewhere in the block
    step_in_receiver: bool = False  # Then the noise steps too.
    hopper_db: float | None = None  # Over the beacon, while it is on
    phase_noise_deg: float = 3.0
    impulses: bool = False
    tone: bool = False
    stall_share: float = 0.0
    loss_share: float = 0.0
    burst_db: float | None = None
    samples: int = BLOCK


def random_scene(rng, ppm, snr_range_db=(-25, 30)):
    """Each impairment is there one time in five, at a random strength."""
    choices = [
        {"echo_samples": rng.uniform(0, 256), "echoes": int(rng.integers(1, 7))},
        {"far_echo": (256 * 30 ** rng.uniform(), rng.uniform(0.2, 1))},
        {"doppler_hz": rng.uniform(0, 80)},
        {"propeller": (rng.uniform(50, 400), rng.uniform(0, 0.6))},
        {"step_db": rng.uniform(1, 10), "step_in_receiver": rng.uniform() < 0.5},
        {"hopper_db": rng.uniform(0, 25)},
        {"impulses": True},
        {"tone": True},
        {"stall_share": 0.5},
        {"loss_share": 0.5},
        {"burst_db": rng.uniform(3, 30)},
    ]
    chosen = {key: value for pair in choices if rng.uniform() < 0.2 for key, value in pair.items()}
    return Scene(rng.uniform(*snr_range_db), ppm, **chosen)


def noise(rng, count, power):
    values = rng.standard_normal(2 * count, np.float32).view(np.complex64)
    return values * np.float32(np.sqrt(power / 2))


@cache
def _noise_pool():
    return noise(np.random.default_rng(0), 4_000_000, 0.5)


def _quick_noise(rng, count, power):
    """The sum of two random cuts from a long record."""
    one, other = rng.integers(len(_noise_pool()) - count, size=2)
    return (_noise_pool()[one:][:count] + _noise_pool()[other:][:count]) * np.float32(power**0.5)


def _turning(cycles, count, start):
    rows, steps = np.arange(0, count, 100) * cycles + start, np.arange(100) * cycles
    return np.outer(*(np.exp(2j * np.pi * turns).astype("c8") for turns in (rows, steps))).ravel()[
        :count
    ]


def make_blocks(scene, count, seed):
    """Blocks (count, samples) of complex64, and the beacon's true mean power in each, in dBFS."""
    rng = np.random.default_rng(seed)
    error = (rng.uniform(-10, 10) if scene.ppm is None else scene.ppm) * 1e-6
    tone_cycles, noise_power = rng.uniform(-0.28, 0.28), 10 ** (NOISE_DBFS / 10)
    blocks = np.empty((count, scene.samples), np.complex64)
    truth_dbfs = np.full(count, np.nan)
    for index in range(count):
        error += 1e-9  # 14 Hz a second at 15 blocks a second
        block = _quick_noise(rng, scene.samples, noise_power) + _interference(scene, rng)
        if scene.tone:
            block += (10 * noise_power) ** 0.5 * _turning(tone_cycles, len(block), rng.uniform())
        gain = np.ones(scene.samples, np.float32)
        gain[rng.integers(scene.samples) :] = 10 ** (rng.choice([-1, 1]) * scene.step_db / 20)
        if scene.step_in_receiver:
            block *= gain
        if scene.snr_db is not None:
            truth_dbfs[index] = NOISE_DBFS + scene.snr_db
            block += _beacon(scene, error, gain, rng) * np.float32(10 ** (truth_dbfs[index] / 20))
        blocks[index] = block + np.complex64(0.004 - 0.003j)
    return blocks, truth_dbfs


def mix_scenes(seed, snr_range_db=(-25, 30)):
    rng = np.random.default_rng(seed)
    ppm = rng.uniform(-120, 120)
    return [random_scene(rng, ppm + 0.004 * n, snr_range_db) for n in range(25)]


def make_mix(seed, snr_range_db=(-25, 30)):
    """A run of 100 blocks from one radio, up to 120 ppm off, in a new scene every four blocks."""
    scenes = mix_scenes(seed, snr_range_db)
    made = [make_blocks(scene, 4, [seed, n]) for n, scene in enumerate(scenes)]
    return tuple(np.concatenate(parts) for parts in zip(*made, strict=True))


def _interference(scene, rng):
    added, noise_power = np.zeros(scene.samples, np.complex64), 10 ** (NOISE_DBFS / 10)
    if scene.impulses:  # In runs of 1 to 40 samples, as motors make them
        run = int(rng.integers(1, 41))
        starts = rng.integers(scene.samples - run, size=round(0.02 * scene.samples / run))
        hit = (starts[:, None] + np.arange(run)).ravel()
        added[hit] += noise(rng, len(hit), 1000 * noise_power)
    if scene.burst_db is not None:
        length = int(rng.integers(scene.samples // 50, 0.3 * scene.samples))
        start = rng.integers(scene.samples - length)
        power = noise_power * 10 ** (scene.burst_db / 10)
        added[start : start + length] += _quick_noise(rng, length, power)
    if scene.hopper_db is not None:  # Hops of 0.2 to 5 ms, at 25 k to 1 M symbols a second
        dwell, chip = int(1000 * 25 ** rng.uniform()), int(5 * 40 ** rng.uniform())
        amplitude = 10 ** ((NOISE_DBFS + (scene.snr_db or 0) + scene.hopper_db) / 20)
        period = int(dwell / rng.uniform(0.1, 1))
        for start in range(-int(rng.integers(period)), scene.samples, period):
            hop = added[max(start, 0) : max(start + dwell, 0)]
            shifts = np.repeat(rng.choice([-0.25, 0.25], len(hop) // chip + 1), chip) / chip
            turns = np.cumsum(rng.uniform(-0.4, 0.4) + shifts[: len(hop)])
            angle = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
            hop += np.float32(amplitude) * (np.cos(angle) + 1j * np.sin(angle))
    return added


def _beacon(scene, error, gain, rng):
    """At unit mean power while it transmits."""
    count = scene.samples
    elapsed, lost_at, lost = np.arange(count, dtype=float), 0, 0
    if rng.uniform() < scene.loss_share:
        lost_at, lost = rng.integers(count), int(10 ** rng.uniform(0, 4))
        elapsed[lost_at:] += lost
    sent, silent = elapsed * (1 + error) + rng.uniform(FRAME, 2 * FRAME), slice(0, 0)
    if rng.uniform() < scene.stall_share:
        start, length = rng.integers(count), rng.integers(300, 4001)
        silent = slice(start, start + length)
        sent[start:] -= length
    ticks = (sent * _OVERSAMPLING).astype(np.int32) % np.int32(FRAME * _OVERSAMPLING)
    paths = [
        (rng.uniform(0, scene.echo_samples), rng.uniform(0.2, 0.8)) for _ in range(scene.echoes)
    ]
    signal, time_s = np.zeros(count, np.complex64), elapsed[::100] / RATE_HZ

    def slowly(values):
        return values.astype(np.complex64).repeat(100)[:count]

    for delay, amplitude in [(0.0, 1.0), *paths, *([scene.far_echo] if scene.far_echo else [])]:
        turns = scene.doppler_hz * np.cos(rng.uniform(0, np.pi)) * time_s + rng.uniform()
        signal += slowly(amplitude * np.exp(2j * np.pi * turns)) * _beacon_at(ticks, delay)
    wander = np.cumsum(rng.standard_normal(len(time_s)))
    common = np.exp(1j * wander * np.radians(scene.phase_noise_deg) / wander.std())
    if scene.propeller:
        rate_hz, depth = scene.propeller
        common *= 1 + depth * np.cos(2 * np.pi * (rate_hz * time_s + rng.uniform()))
    cycles = (error * CARRIER_HZ + scene.detuned_hz) / RATE_HZ
    signal *= slowly(common) * _turning(cycles, count, 0) * gain
    signal[lost_at:] *= np.complex64(np.exp(2j * np.pi * cycles * lost))
    signal[silent] = 0
    return signal / np.sqrt(np.sum(np.abs(signal) ** 2) / (count - len(signal[silent])))
