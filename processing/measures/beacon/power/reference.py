"""What the estimator works out once about a waveform, and the arithmetic that its stages share."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft, linalg

from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.acquisition.beacon.waveform import frame, pilot_subcarriers, pilots
from radiosurvey.acquisition.core.arrays import Array

DELAY_MARGIN = 16  # Samples on each side of the prefix, for the skirts of a path at its edge.
LINE_GROUP = 32  # Spectral lines are judged for interference in groups of this many.
_BAND_SUBCARRIERS, _NOISE_DIMENSIONS = 50, 24


class Carrier(NamedTuple):
    """How the receiver's oscillator differs from the beacon's."""

    offset_hz: float
    drives_clock: bool = True  # False if the radio was merely tuned beside the beacon.


class Reference:
    """A waveform's pilots, spectral lines and bands of subcarriers, for correlation."""

    def __init__(self, waveform: Waveform) -> None:
        self.waveform = waveform
        self.fft_size, self.prefix = waveform.subcarriers, waveform.prefix_samples
        self.symbol, self.frame = waveform.symbol_samples, waveform.frame_samples
        self.subcarriers = pilot_subcarriers(waveform)
        self.pilots_conj = pilots(waveform).conj().astype(np.complex64)
        self.window = np.arange(-DELAY_MARGIN, self.prefix + DELAY_MARGIN + 1)

        samples = frame(waveform).astype(complex)
        energy = np.abs(samples.reshape(-1, self.symbol)) ** 2
        # Close to symbol / fft_size, but the prefixes of one given frame are not quite average.
        self.prefix_gain = float(energy.sum() / energy[:, self.prefix :].sum())

        # A repeating frame has spectral lines, one every sample rate / frame.
        half = int((self.subcarriers[-1] + 0.5) / self.fft_size * self.frame)
        half -= half % (LINE_GROUP // 2)
        self.lines = np.arange(-half, half)
        spectrum = fft.fft(samples / energy.mean() ** 0.5)[self.lines]
        # The prefix ripples the spectrum, which would mimic echoes one FFT length early and late.
        turns = self.lines * self.fft_size / self.frame
        matched = spectrum.conj() / (1 + 2 * self.prefix / self.symbol * np.cos(2 * np.pi * turns))
        self.lines_conj = (matched / (matched * spectrum).mean()).astype(np.complex64)
        self.delay_count = 64 * fft.next_fast_len(-(-len(self.lines) // 64))

        side = len(self.subcarriers) // 2
        self.bands_a_side = max(1, round(side / _BAND_SUBCARRIERS))
        width = side // self.bands_a_side
        band = np.minimum(np.arange(side) // width, self.bands_a_side - 1)
        self.band_of = np.concatenate([band, band + self.bands_a_side])  # For each subcarrier.
        self.beside_paths = _beside_paths(self.window / self.fft_size, width)

    def cycles(self, offset_hz: float) -> float:
        """Convert a frequency to cycles a sample."""
        return offset_hz / self.waveform.sample_rate_hz

    def clock_error(self, carrier: Carrier) -> float:
        """How much faster the beacon's sample clock runs than the receiver's, as a fraction."""
        return carrier.offset_hz / self.waveform.frequency_hz if carrier.drives_clock else 0.0


def _beside_paths(delays: Array, width: int) -> Array:
    """(width, fewer): the directions in a band of subcarriers that no path at `delays` reaches."""
    paths = np.exp(-2j * np.pi * np.outer(delays, np.arange(width)))
    values, vectors = linalg.eigh(paths.conj().T @ paths)
    beside: Array = vectors[:, values < 1e-4 * values[-1]][:, -_NOISE_DIMENSIONS:]
    beside = np.ascontiguousarray(beside, np.complex64)
    return beside


@lru_cache(maxsize=4)
def reference_for(waveform: Waveform) -> Reference:
    """Return a waveform's `Reference`, which is computed once."""
    return Reference(waveform)


def power_of(values: Array) -> Array:
    """Return the squared magnitudes of complex values."""
    power: Array = np.abs(values)
    return np.square(power, out=power)


def mean_power(samples: Array) -> float:
    """Return the mean squared magnitude of complex samples."""
    return float(np.vdot(samples, samples).real) / len(samples)


def energy_of(values: Array) -> Array:
    """Return the sums of squared magnitudes along the last axis of contiguous complex64."""
    parts = values.view(np.float32)
    energy: Array = np.einsum("...i,...i->...", parts, parts)
    return energy


def quantile(values: Array, share: float = 0.5) -> float:
    """Return the median, or another quantile, several times quicker than NumPy's general one."""
    values = values.flatten()
    values.partition(rank := int(values.size * share))
    return float(values[rank])


def phasors(cycles: Array) -> Array:
    """exp(2j pi cycles) as complex64."""
    if cycles.size < 200:
        few: Array = np.exp(2j * np.pi * cycles).astype(np.complex64)
        return few
    angle = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    values = np.empty(angle.shape, np.complex64)
    values.real, values.imag = np.cos(angle), np.sin(angle)
    return values


@lru_cache(maxsize=8)
def rotation(cycles: float, count: int) -> Array:
    """exp(2j pi cycles n) for n below `count`, as the product of a fast and a slow turn."""
    steps = np.arange(128)
    rows = np.arange(-(-count // 128)) * 128
    return (phasors(cycles * rows)[:, None] * phasors(cycles * steps)).ravel()[:count]


def evidence(energy: float, dimensions: float) -> float:
    """The log-likelihood ratio, in nats, that some dimensions hold more than noise of 1 each."""
    if energy <= dimensions:
        return 0.0
    return energy - dimensions - dimensions * math.log(energy / dimensions)


@lru_cache(maxsize=256)
def energy_for(nats: float, dimensions: float) -> float:
    """The inverse of `evidence`."""
    energy = dimensions + nats + math.sqrt(2 * nats * dimensions)
    for _ in range(4):
        energy -= (evidence(energy, dimensions) - nats) / (1 - dimensions / energy)
    return energy


@lru_cache(maxsize=32)
def cosines(count: int, orders: int) -> Array:
    """(orders, count): the first rows of the orthonormal DCT, which are the *Doppler orders*."""
    rows = fft.idct(np.eye(min(orders, count), count), norm="ortho")
    return np.asarray(rows, np.float32)
