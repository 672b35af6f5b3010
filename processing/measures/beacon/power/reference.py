"""What the estimator works out once about a waveform."""

from functools import lru_cache

import numpy as np
from scipy import fft

from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.acquisition.beacon.waveform import frame, pilot_subcarriers, pilots
from radiosurvey.acquisition.core.arrays import Array

MAX_OSCILLATOR_ERROR = 12e-6
DELAY_MARGIN = 16  # Samples on each side of the prefix, for the skirts of a path at its edge.


class Reference:
    """A waveform's pilots, delay steering vectors and spectral lines, for correlation."""

    def __init__(self, waveform: Waveform) -> None:
        self.waveform = waveform
        self.fft_size, self.prefix = waveform.subcarriers, waveform.prefix_samples
        self.symbol, self.frame = waveform.symbol_samples, waveform.frame_samples
        self.subcarriers = pilot_subcarriers(waveform)
        self.pilots_conj = pilots(waveform).conj().astype(np.complex64)
        self.window = np.arange(-DELAY_MARGIN, self.prefix + DELAY_MARGIN + 1)

        # (subcarriers, window): the conjugate response of a unit path at each whole delay.
        self.steering = phasors(np.outer(self.subcarriers, self.window) / self.fft_size)

        samples = frame(waveform).astype(complex)
        energy = np.abs(samples.reshape(-1, self.symbol)) ** 2
        # Close to symbol / fft_size, but the prefixes of one given frame are not quite average.
        self.prefix_gain = float(energy.sum() / energy[:, self.prefix :].sum())

        # A repeating frame has spectral lines, one every sample rate / frame.
        half = int((self.subcarriers[-1] + 0.5) / self.fft_size * self.frame)
        self.lines = np.arange(-half, half + 1)
        spectrum = fft.fft(samples)[self.lines]
        self.lines_conj = (spectrum.conj() / np.abs(spectrum).mean()).astype(np.complex64)

    def cycles(self, offset_hz: float) -> float:
        """Convert a frequency to cycles a sample."""
        return offset_hz / self.waveform.sample_rate_hz


@lru_cache(maxsize=4)
def reference_for(waveform: Waveform) -> Reference:
    """Return a waveform's `Reference`, which is computed once."""
    return Reference(waveform)


def power_of(values: Array) -> Array:
    """Return the squared magnitudes of complex values."""
    power: Array = np.square(np.abs(values))
    return power


def median(values: Array) -> float:
    """Return the median of a 1-D array, several times quicker than NumPy's general one."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def phasors(cycles: Array) -> Array:
    """exp(2j pi cycles) as complex64."""
    angle = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    values = np.empty(angle.shape, np.complex64)
    values.real, values.imag = np.cos(angle), np.sin(angle)
    return values


@lru_cache(maxsize=4)
def rotation(cycles: float, count: int) -> Array:
    """exp(2j pi cycles n) for n below `count`, as the product of a fast and a slow turn."""
    steps = np.arange(512)
    rows = np.arange(-(-count // 512)) * 512
    return (phasors(cycles * rows)[:, None] * phasors(cycles * steps)).ravel()[:count]
