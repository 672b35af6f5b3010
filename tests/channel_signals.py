"""Test signals with known paths, for any waveform. This shares no code with the product.

The frame is rebuilt from its definition in docs/formats.md. Each path picks its samples from a
finely oversampled copy, and the true delays are the moments of the paths' powers.
"""

import hashlib
from dataclasses import dataclass
from functools import cache

import numpy as np

from tests.signals import NOISE_DBFS, Scene, _interference, _quick_noise, _turning

_FINE = 128
# 3GPP TS 36.104, annex B.2: delays in ns, and powers in dB.
EVA = (
    (0, 30, 150, 310, 370, 710, 1090, 1730, 2510),
    (0, -1.5, -1.4, -3.6, -0.6, -9.1, -7, -12, -16.9),
)
ETU = (0, 50, 120, 200, 230, 500, 1600, 2300, 5000), (-1, -1, -1, 0, 0, 0, -3, -5, -7)


@dataclass(frozen=True)
class Link:
    """The radios, and all that happens between them but the paths."""

    snr_db: float = 10.0
    ppm: float = 3.0
    detuned_hz: float = 0.0  # A carrier offset that the sample clock does not share
    doppler_hz: float = 0.0  # Each path has a shift of its own, up to this.
    droop_db: float = 0.0  # At the outermost subcarriers
    others: Scene | None = None  # Its impulses, tone, bursts and hopper are added.
    lost: int = 0  # Samples, somewhere in each block
    rate_hz: float = 5e6
    scale: int = 1  # Of the default subcarriers, prefix and block
    carrier_hz: float = 918e6

    @property
    def resolution_s(self):
        return 1024 / 600 / self.rate_hz

    @property
    def waveform(self):
        return {
            "frequency_hz": self.carrier_hz,
            "sample_rate_hz": self.rate_hz,
            "subcarriers": 1024 * self.scale,
            "used_subcarriers": 600 * self.scale,
            "prefix_samples": 256 * self.scale,
        }


def true_delays_s(delays_s, powers_db):
    """The mean delay after the first path, and the RMS delay spread."""
    delays_s, powers = np.asarray(delays_s), 10 ** (np.asarray(powers_db) / 10)
    mean_s = np.average(delays_s, weights=powers)
    return mean_s - delays_s.min(), np.average((delays_s - mean_s) ** 2, weights=powers) ** 0.5


@cache
def _fine_frame(scale, droop_db):
    """(fractions of a sample, two frames), at unit power before the filter."""
    size, half = 1024 * scale, 300 * scale
    digest = hashlib.shake_128(b"radiosurvey beacon 0").digest(6 * half)
    signs = 1.0 - 2 * np.unpackbits(np.frombuffer(digest, np.uint8)).reshape(12, -1, 2)
    grid = np.zeros((12, size), complex)
    grid[:, [*range(-half, 0), *range(1, half + 1)]] = signs @ [1, 1j]
    frame = np.fft.ifft(grid)[:, np.arange(-size // 4, size)].ravel()
    frequencies = np.fft.fftfreq(len(frame))
    spectrum = np.fft.fft(frame / np.sqrt(np.mean(np.abs(frame) ** 2)))
    spectrum *= 10 ** (-droop_db / 20 * (frequencies * size / half) ** 2)
    late = np.exp(2j * np.pi * np.outer(np.arange(_FINE) / _FINE, frequencies))
    return np.tile(np.fft.ifft(spectrum * late).astype("c8"), 2)


def make_block(link, delays_s, amplitudes, rng):
    """One block through paths with complex amplitudes, whose powers together give the SNR."""
    fine, count = _fine_frame(link.scale, link.droop_db), 100_000 * link.scale
    length, elapsed = fine.shape[1] // 2, np.arange(count)
    elapsed[rng.integers(count) :] += link.lost
    ticks = ((elapsed * (1 + link.ppm * 1e-6) + rng.uniform(0, length)) * _FINE).astype(np.int32)
    ticks %= length * _FINE
    amplitudes = amplitudes / np.linalg.norm(amplitudes) * 10 ** ((NOISE_DBFS + link.snr_db) / 20)
    shifts_hz = link.doppler_hz * np.cos(rng.uniform(0, np.pi, len(amplitudes)))
    signal = np.zeros(count, np.complex64)
    for delay_s, amplitude, shift_hz in zip(delays_s, amplitudes, shifts_hz, strict=True):
        at = ticks + np.int32(-round(delay_s * link.rate_hz * _FINE) % (length * _FINE))
        path = fine.take((at & (_FINE - 1)) * np.int32(2 * length) + at // _FINE)
        path *= np.complex64(amplitude)
        signal += path * _turning(shift_hz / link.rate_hz, count, 0) if shift_hz else path
    offset_hz = link.ppm * 1e-6 * link.carrier_hz + link.detuned_hz
    signal *= _turning(offset_hz / link.rate_hz, count + link.lost, rng.uniform())[elapsed]
    signal += _quick_noise(rng, count, 10 ** (NOISE_DBFS / 10))
    if link.others:
        signal += _interference(link.others, rng)
        if link.others.tone:
            signal += 10 ** (NOISE_DBFS / 20 + 0.5) * _turning(rng.uniform(-0.28, 0.28), count, 0)
    return signal


def random_phases(powers_db, rng):
    return 10 ** (np.asarray(powers_db) / 20) * np.exp(2j * np.pi * rng.random(len(powers_db)))
