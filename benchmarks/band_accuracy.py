"""The figures of docs/band.md: `python -m benchmarks.band_accuracy [BLOCKS]`.

With RADIOSURVEY_TEST_DATA set, it also holds the real recordings against a plain FFT.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from scipy import fft

from radiosurvey.processing.measures.band.power import BlockSpectrum
from radiosurvey.processing.measures.plain_sigmf import read_sigmf
from tests.band_signals import RATE_HZ, carrier, db, gate, noise_like, scenes, white

COUNT, CHANNEL = 100_000, (300e3 / RATE_HZ, 500e3 / RATE_HZ)


def read(samples):
    return BlockSpectrum(samples.astype(np.complex64), 0.75).channel(*CHANNEL)


def accuracy(rng, blocks):
    for name, scene in scenes(COUNT).items():
        errors_db = []
        for _ in range(blocks):
            wanted, unwanted = scene(rng)
            found = read(wanted + unwanted + white(rng, COUNT, -100))
            errors_db.append(10 * np.log10(found.power) - db(wanted))
        print(f"{name}: worst error {np.abs(errors_db).max():.3f} dB", flush=True)


def coverage(rng, blocks, count=20_000):
    """Each signal has a long-run mean of -40 dBFS, and the channel's noise is as strong."""

    def bursts():  # Each slot of 200 samples is on with a probability of 0.3.
        starts = 200 * np.flatnonzero(rng.uniform(size=count // 200) < 0.3)
        on = gate(count, starts, 200, 40) / np.sqrt(0.3 * np.mean(gate(200, 0, 200, 40) ** 2))
        return carrier(rng, count, -40, 400e3) * on

    signals = {
        "carrier": lambda: carrier(rng, count, -40, 410e3),
        "noise-like": lambda: noise_like(rng, count, -40, 400e3, 160e3),
        "random bursts": bursts,
    }
    for name, signal in signals.items():
        found = [read(signal() + white(rng, count, -40 + 10 * np.log10(12))) for _ in range(blocks)]
        power, error, noise = np.transpose([item[:3] for item in found])
        within = [np.mean(np.abs(power - 2e-4) < n * error) for n in (1, 2)]
        print(
            f"{name}: {within[0]:.0%} within one stated error, {within[1]:.0%} within two; "
            f"noise floor {np.mean(10 * np.log10(noise / 1e-4)):+.2f} dB",
            flush=True,
        )


def real_recordings(data):
    for path in sorted([*data.glob("iq/*.sigmf-meta"), *data.glob("lte/*.sigmf-meta")]):
        blocks, errors_db = read_sigmf(path, COUNT).blocks, []
        for samples in (blocks.read(n) for n in range(min(len(blocks), 5))):
            spectrum, at = BlockSpectrum(samples, 0.75), fft.fftfreq(COUNT)
            plain = np.abs(fft.fft(samples - samples.mean(), norm="forward")) ** 2
            for low, high in ((-0.5, 0.5), (-0.3, 0.3), (0.05, 0.25), (-0.35, -0.1)):
                found = spectrum.channel(low, high).power
                errors_db.append(10 * np.log10(found / plain[(at >= low) & (at < high)].sum()))
        print(f"{path.stem}: at most {np.abs(errors_db).max():.3f} dB from a plain FFT")


def speed(rng):
    samples, times_s = white(rng, COUNT, -30).astype(np.complex64), []
    for work in (read, fft.fft):
        start_s = time.process_time()
        for _ in range(30):
            work(samples)
        times_s.append((time.process_time() - start_s) / 30)
    print(f"A block: {times_s[0] * 1e3:.0f} ms, {times_s[0] / times_s[1]:.0f} times its bare FFT")


if __name__ == "__main__":
    generator, each = np.random.default_rng(2024), int(sys.argv[1]) if sys.argv[1:] else 50
    accuracy(generator, each)
    coverage(generator, 10 * each)
    if folder := os.environ.get("RADIOSURVEY_TEST_DATA"):
        real_recordings(Path(folder))
    speed(generator)
