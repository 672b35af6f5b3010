"""The power estimator's error against SNR and under faults. Draws docs/images/power-error.png.

With RADIOSURVEY_TEST_DATA set, false readings are also counted on a real recording.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.processing.measures.beacon.power.tracking import read_blocks
from tests.signals import BLOCK, NOISE_DBFS, Scene, make_blocks

RUNS, BLOCKS = 10, 50  # Each run starts cold, with an oscillator error of its own.
SNRS_DB = (20, 10, 0, -10, -15, -20, -25, -30)
FAULTS = {
    "impulses, a tone and stalls": Scene(0, impulses=True, tone=True, stall_share=0.25),
    "lost samples": Scene(0, loss_share=1),
    "bursts": Scene(0, burst_db=15),
    "echoes to 256 samples": Scene(0, echo_samples=256),
    "the same at -20 dB": Scene(-20, echo_samples=256),
    "20 ppm": Scene(20, ppm=20),
    "-120 ppm": Scene(20, ppm=-120),
    "120 ppm at -25 dB": Scene(-25, ppm=120),
    "propeller": Scene(20, propeller=(200, 0.6)),
    "fading at 80 Hz": Scene(20, doppler_hz=80),
    "gain step": Scene(20, step_db=10),
    "hopper": Scene(20, hopper_db=25),
    "equal far echo": Scene(20, echoes=0, far_echo=(600, 1)),
}


def read(blocks):
    with threadpool_limits(1):
        return read_blocks(blocks.__getitem__, len(blocks), Waveform())["power_dbfs"]


def errors(scene):
    """Of our estimator, and of energy detection that knows the noise power exactly."""
    ours, energy = [], []
    for run in range(RUNS):
        blocks, truth_dbfs = make_blocks(scene, BLOCKS, 1000 + run)
        ours.append(read(blocks) - truth_dbfs)
        excess = blocks.var(axis=1) - 10 ** (NOISE_DBFS / 10)
        energy.append(10 * np.log10(np.where(excess > 0, excess, np.nan)) - truth_dbfs)
    return np.concatenate(ours), np.concatenate(energy)


def false_readings(blocks):
    """A beacon is heard before every 25 blocks, so that both kinds of search get their chance."""
    found = 0
    for first in range(0, len(blocks), 25):
        beacon, _ = make_blocks(Scene(0), 1, first)
        found += np.isfinite(read([*beacon, *blocks[first : first + 25]])[1:]).sum()
    return found


def false_in_noise(seed):
    return false_readings(make_blocks(Scene(None), 500, seed)[0])


def rms(error_db):
    return np.sqrt(np.nanmean(error_db**2))


def bound_db(snr_db):
    return 10 / np.log(10) * np.sqrt(2 / (BLOCK * 10 ** (np.asarray(snr_db) / 10)))


def summary(error_db):
    return (
        f"read {np.isfinite(error_db).mean():.1%}, RMS {rms(error_db):.3f}, "
        f"bias {np.nanmean(error_db):+.3f}, worst {np.nanmax(np.abs(error_db)):.2f} dB"
    )


def draw(results):
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.semilogy(SNRS_DB, bound_db(SNRS_DB), "k--", label="Cramér-Rao bound")
    axes.semilogy(SNRS_DB, [rms(ours) for ours, _ in results], "o-", label="radiosurvey")
    exact = [rms(energy) for _, energy in results]
    axes.semilogy(SNRS_DB, exact, "s-", label="Energy detection, noise known exactly")
    misjudged = 10 * np.log10(1 + (10**0.01 - 1) / 10 ** (np.array(SNRS_DB) / 10))
    axes.semilogy(SNRS_DB, np.hypot(exact, misjudged), "^:", label="The same, noise 0.1 dB off")
    axes.set(xlabel="SNR over 5 MHz (dB)", ylabel="RMS error (dB)", ylim=(1e-3, 20))
    axes.grid(which="major", alpha=0.3)
    axes.legend()
    figure.savefig(Path(__file__).parent.parent / "docs/images/power-error.png", dpi=100)


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(errors, map(Scene, SNRS_DB)))
        for snr_db, (ours, _) in zip(SNRS_DB, results, strict=True):
            print(f"{snr_db:+} dB: {summary(ours)}, bound {bound_db(snr_db):.3f}")
        draw(results)
        for name, (ours, _) in zip(FAULTS, pool.map(errors, FAULTS.values()), strict=True):
            print(f"{name}: {summary(ours)}")
        print(f"noise: {sum(pool.map(false_in_noise, range(6)))} readings in 3,000 blocks")
    if data := os.environ.get("RADIOSURVEY_TEST_DATA"):
        raw = np.fromfile(next(Path(data).glob("iq/*.sigmf-data")), "<i2")
        samples = (raw / np.float32(32767)).view(np.complex64)
        blocks = [samples[start : start + BLOCK] for start in range(0, 412_000, 412)]
        print(f"real recording: {false_readings(blocks)} readings in 1,000 overlapping blocks")
