"""The mean power in parts of one block's band, with noise floor, occupancy and standard error."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.band.artefacts import (
    clipped_power,
    dc_offset,
    iq_images,
    power_of,
)
from radiosurvey.processing.measures.band.continuation import continued
from radiosurvey.processing.sets.flags import Flag

LEAST_POWER = 1e-20  # Keeps the level of a block without noise finite.
_MATTERS = 0.023  # Of a channel's power: 0.1 dB.
_BATCHES, _MODEL_ERROR = 32, 0.002
# Noise alone passes twice its mean in 4 of a million averages over this many independent values.
_OCCUPANCY_VALUES, _OCCUPIED = 32, 2.0
_SHIFTS = 21  # Odd, so that the middle one is no shift.
_SOFT_EDGES = 0.2  # Of a channel's width, both together.
_FLOOR_FFT, _TILES = 256, ((4, 32), (64, 2))  # Spectra by bins: for bursts, and for carriers.


class ChannelPower(NamedTuple):
    """What one block shows of one channel. Powers are linear, with full scale as 1."""

    power: float  # Of all that is in the channel, the receiver's noise included.
    error: float  # The standard error of `power`.
    noise: float  # The noise floor times the channel's width.
    occupancy: float  # The share of the time in which the power is over twice the noise.
    dc: float  # The DC offset that was taken out; 0 if the channel is off the centre.
    flags: int


class BlockSpectrum:
    """A complex64 block of 1,000 samples or more. Frequencies are in cycles a sample, from DC.

    The noise floor is taken from the middle `usable_share` of the band. `oscillator` is where a
    radio that tunes with an offset has its leakage, and the middle of its IQ images.
    """

    def __init__(
        self, samples: Array, usable_share: float, full_scale: float = 1.0, oscillator: float = 0.0
    ) -> None:
        self._clipped, self._offsets = clipped_power(samples, full_scale), {0.0: dc_offset(samples)}
        self._samples = samples - np.complex64(self._offsets[0.0])
        self.noise = noise_floor(self._samples, usable_share)  # Scaled to the whole band.
        self._shift = oscillator if abs(oscillator) < 0.5 else 0.0
        if self._shift:
            self._samples *= np.exp(-2j * np.pi * oscillator * np.arange(len(samples)))
            self._offsets[oscillator] = dc_offset(self._samples)
            self._samples -= self._offsets[oscillator]

    def channel(self, low: float, high: float, doubt: float = 0.0) -> ChannelPower:
        """Measure what lies between two frequencies. From -0.5 to 0.5, nothing is filtered.

        The error allows for the channel's true place being up to `doubt` from there.
        """
        count, width = len(self._samples), high - low
        if width * count > count - 2:
            total = gated = _Energy(np.arange(count + 1.0), power_of(self._samples), count)
            image = 0.0
        else:
            total, gated, image = self._filtered(low - self._shift, high - self._shift)
        batches, noise = total.powers(min(width * count / 4, _BATCHES)), self.noise * width
        power = max(float(batches.mean()), LEAST_POWER)
        occupied = gated.powers(width * count / _OCCUPANCY_VALUES) > _OCCUPIED * noise
        dc = sum(abs(offset) ** 2 for at, offset in self._offsets.items() if low <= at <= high)
        causes = {Flag.CLIPPED: self._clipped, Flag.DC_REMOVED: dc, Flag.IMAGE_REMOVED: image}
        flags = sum(flag.value for flag, size in causes.items() if size > _MATTERS * power)
        error = math.hypot(_standard_error(batches), _MODEL_ERROR * power)
        if doubt:
            moved = self._change_if_moved(low - self._shift, high - self._shift, doubt)
            error = math.hypot(error, moved * power)
        return ChannelPower(power, error, noise, float(occupied.mean()), dc, flags)

    @cached_property
    def _transform(self) -> tuple[Array, Array, int]:
        """The continued block's FFT without images, those images, and where the block begins."""
        longer, margin = continued(self._samples)
        spectrum = fft.fft(longer, fft.next_fast_len(len(longer)), norm="forward")
        images = iq_images(spectrum)
        return spectrum - images, images, margin

    def _change_if_moved(self, low: float, high: float, most: float) -> float:
        """The RMS change of a channel's log power, over even shifts of up to `most` either way."""
        spectrum = self._transform[0]
        size = len(spectrum)
        bins = np.arange(math.floor((low - most) * size), math.ceil((high + most) * size) + 1)
        below = np.cumsum(power_of(spectrum[bins % size]), dtype=float)
        edges = np.add.outer([low, high], np.linspace(-most, most, _SHIFTS)) * size
        lower, upper = np.interp(edges, bins + 0.5, below)
        levels = np.log(np.maximum(upper - lower, LEAST_POWER))
        return float(np.sqrt(np.mean((levels - levels[_SHIFTS // 2]) ** 2)))

    def _filtered(self, low: float, high: float) -> tuple["_Energy", "_Energy", float]:
        """A channel's energy through a sharp and a soft filter, and the power of its images.

        The sharp one counts all of the channel. Behind it a strong burst rings, and seems longer.
        """
        spectrum, images, margin = self._transform
        size, count = len(spectrum), len(self._samples)
        bins = np.arange(round(low * size), round(high * size) + 1)
        inside = np.minimum(bins + 0.5, high * size) - np.maximum(bins - 0.5, low * size)
        sharp = spectrum[bins % size] * np.sqrt(np.maximum(inside, 0), dtype=np.float32)
        soft = sharp * _soft_window(len(bins))
        # The power of a signal has twice its bandwidth.
        points = min(size, fft.next_fast_len(max(2 * len(bins), 1024)))
        times = (np.arange(points + 1) - 0.5) * size / points + 0.5 - margin
        total, gated = (
            _Energy(times, power_of(fft.ifft(part, points, norm="forward")), count)
            for part in (sharp, soft)
        )
        return total, gated, float(power_of(images[bins % size]).sum()) * size / count


class _Energy(NamedTuple):
    """A signal's power (N,) between times (N + 1,). Its block runs from 0 to `samples`."""

    times: Array
    power: Array
    samples: int

    def powers(self, pieces: float) -> Array:
        """The mean power in each of so many equal pieces of the block, or in one."""
        edges = np.linspace(0, self.samples, max(int(pieces), 1) + 1)
        energy = np.append(0, np.cumsum(self.power * np.diff(self.times)))
        means: Array = np.diff(np.interp(edges, self.times, energy)) / np.diff(edges)
        return means


def is_steady(power: Array, noise: Array, occupancy: Array, error_db: Array) -> Array:
    """Return whether readings are of a signal that is always on, even, and far above the noise."""
    steady: Array = (power > 10 * noise) & (occupancy > 0.99) & (error_db < 0.2)
    return steady


def noise_floor(samples: Array, usable_share: float) -> float:
    """Return the power that a block would have if all of it were like its quietest parts.

    That is the receiver's noise wherever a twentieth of the usable band, or of the time, is free.
    """
    window = np.hanning(_FLOOR_FFT + 1)[:-1].astype(np.float32)
    rows = samples[: len(samples) // _FLOOR_FFT * _FLOOR_FFT].reshape(-1, _FLOOR_FFT)
    reach = int(usable_share * _FLOOR_FFT / 2)
    cells = power_of(fft.fft(rows * window)[:, np.arange(-reach, reach)]) / (window**2).sum()
    floors = []
    for spectra, bins in _TILES:
        high = min(spectra, len(cells))
        wide = min(spectra * bins // high, cells.shape[1])
        whole = cells[: len(cells) // high * high, : cells.shape[1] // wide * wide]
        tiles = whole.reshape(len(whole) // high, high, -1, wide).mean(axis=(1, 3))
        # A tile of noise scatters by 12 %. Tiles that are three times that above the floor are not.
        floor = np.quantile(tiles, 0.03) * 1.2
        for _ in range(4):
            floor = tiles[tiles <= 1.37 * floor].mean()
        floors.append(float(floor))
    return max(min(floors), LEAST_POWER)


def _standard_error(batches: Array) -> float:
    """The standard error of the mean of successive values, which may follow each other."""
    spread = batches - batches.mean()
    if not (total := float(spread @ spread)):
        return 0.0
    likeness = min(max(float(spread[1:] @ spread[:-1]) / total, 0), 0.8)
    return math.sqrt(total / (len(batches) - 1) / len(batches) * (1 + likeness) / (1 - likeness))


def _soft_window(count: int) -> Array:
    """A Tukey window. SciPy's would cost every command and worker half a second to import."""
    from_edge = 1 - np.abs(np.linspace(-1, 1, count)) if count > 1 else np.ones(count)
    window: Array = np.sin(np.pi / 2 * np.minimum(from_edge / _SOFT_EDGES, 1)) ** 2
    return window.astype(np.float32)
