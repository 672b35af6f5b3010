"""Known signals for the measure `band`, made in the time domain with none of its code."""

import numpy as np
from scipy.signal import fftconvolve, firwin

RATE_HZ, CENTRE_HZ = 2.4e6, 433e6


def db(samples):
    return 10 * np.log10(np.mean(np.abs(samples) ** 2))


def white(rng, count, dbfs):
    return rng.normal(0, 10 ** (dbfs / 20) / np.sqrt(2), 2 * count).view(complex)


def carrier(rng, count, dbfs, offset_hz):
    turns = offset_hz / RATE_HZ * np.arange(count) + rng.uniform()
    return 10 ** (dbfs / 20) * np.exp(2j * np.pi * turns)


def noise_like(rng, count, dbfs, offset_hz, width_hz):
    """Gaussian, with that expected power. Its skirts are 100 dB down 4 kHz beyond its width."""
    taps = firwin(2001, width_hz / 2, window=("kaiser", 10), fs=RATE_HZ)
    shaped = fftconvolve(white(rng, count + 2000, 0), taps / np.linalg.norm(taps), "valid")
    return shaped * carrier(rng, count, dbfs, offset_hz)


def gate(count, starts, length, ramp=100):
    """On for `length` samples from each start, with soft edges. A block's ends may cut a burst."""
    n = np.arange(count)[:, None] - np.atleast_1d(starts)
    rising = np.clip(np.minimum(n, length - n) / ramp, 0, 1)
    return (np.sin(np.pi / 2 * rising) ** 2).max(axis=1, initial=0)


def eight_bits(samples):
    levels = np.rint(samples.view(float) * 128).clip(-127, 127)
    return (levels / 128).view(complex)


def scenes(count):
    """By name, a function of a generator that gives (wanted, unwanted) for 300 to 500 kHz."""
    bin_hz = RATE_HZ / count

    def tone(rng, dbfs=-30):
        return carrier(rng, count, dbfs, rng.uniform(340e3, 460e3))

    def wide(rng, dbfs=-30, offset_hz=400e3):
        return noise_like(rng, count, dbfs, offset_hz, 160e3)

    def with_image(samples):
        return samples + 0.04j * samples.conj()

    def burst_at_end(rng):
        return gate(count, rng.choice([-400, count - 200]), 600)

    return {
        "carrier on a bin": lambda rng: (carrier(rng, count, -30, round(4e5 / bin_hz) * bin_hz), 0),
        "carrier between bins": lambda rng: (tone(rng), 0),
        "carrier 5 to 10 bins from the edge": lambda rng: (
            carrier(rng, count, -30, 500e3 - rng.uniform(5, 10) * bin_hz),
            0,
        ),
        "noise-like": lambda rng: (wide(rng), 0),
        "one burst, anywhere": lambda rng: (
            wide(rng, -15) * gate(count, rng.integers(-500, count - 500), 1000),
            0,
        ),
        "burst cut to 200 samples by an end": lambda rng: (tone(rng, -12) * burst_at_end(rng), 0),
        "the same, noise-like": lambda rng: (wide(rng, -15) * burst_at_end(rng), 0),
        "60 dB under a carrier 10 kHz outside": lambda rng: (
            wide(rng, -70),
            carrier(rng, count, -10, 510e3 + rng.uniform(0, bin_hz)),
        ),
        "50 dB under the adjacent channel": lambda rng: (wide(rng, -65), wide(rng, -15, 600e3)),
        "burst at an end, 45 dB under the adjacent channel": lambda rng: (
            tone(rng, -35) * burst_at_end(rng),
            wide(rng, -15, 600e3),
        ),
        "12 dB under an IQ image": lambda rng: (wide(rng, -55), with_image(wide(rng, -15, -400e3))),
    }
