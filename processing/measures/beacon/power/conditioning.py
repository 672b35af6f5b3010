"""Time-domain repairs before any search for the beacon: DC, impulses, gaps and tones.

A stretch that is merely louder or quieter than the rest is left as it is, for it may be the beacon.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.levelling import (
    LOUD,
    STRETCH,
    levelled_in_time,
    levelled_in_time_and_frequency,
    quiet_level,
)
from radiosurvey.processing.measures.beacon.power.reference import phasors, power_of, quantile
from radiosurvey.processing.sets.flags import Flag

MAX_CLIPPED = 0.005  # Clipping this share of Gaussian samples costs 0.02 dB.
CLIP_STRIDE = 11  # One sample in this many is examined for clipping.
_IMPULSE = 16.0  # Times the mean power nearby. Gaussian samples pass it once in 9 million.
_NEARBY = 1000
_MAX_BLANKED = 0.8
_LOWEST_RAIL = 0.05  # Twelve bits, stored unshifted in sixteen, clip at 0.0625.
_TONE_FFT, _TONE_LOOKS = 2048, 4
_TONE_SHARE = 0.05  # Of the block's power. Weaker tones count as noise.
_TONE_ROW = 1000  # A tone's amplitude and phase are fitted anew for each row of this length.
_MAX_TONES = 6


def _none() -> Array:
    return np.empty(0, int)


@dataclass(frozen=True)
class Conditioned:
    """A block without its DC offset, impulses and tones, and what was done to it."""

    samples: Array  # complex64, zero where blanked
    levelled: Array  # The same with loud stretches turned down: for finding, not for measuring.
    flags: Flag
    levelled_gain: float = 1.0  # The share of a steady signal's amplitude that is in `levelled`.
    blanked: Array = field(default_factory=_none)  # Sorted indices
    clipped: Array = field(default_factory=_none)  # Of one in `CLIP_STRIDE`, in loud stretches
    tones: tuple[float, ...] = ()  # In cycles a sample
    blanking_loss: float = 0.0
    is_cleared: bool = False

    def cleared(self) -> Self:
        """The same, levelled in frequency too. That takes as long as half a reading."""
        return replace(self, levelled=levelled_in_time_and_frequency(self.samples), is_cleared=True)

    def beacon_gain(self, half_band_cycles: float) -> float:
        """The share of the beacon's amplitude that the repairs left, in the samples not blanked."""
        inside = sum(abs(tone) < half_band_cycles for tone in self.tones)
        return 1 - inside / (_TONE_ROW * 2 * half_band_cycles) - self.blanking_loss


def condition(block: Array) -> Conditioned:
    """Repair a copy of a complex64 block. A flag that rules out a reading ends the work early."""
    offset = np.dot(block, _averager(len(block)))
    samples = block - offset
    power = power_of(samples)
    if not (np.isfinite(offset) and 0 < (peak := float(power.max())) < np.inf):
        return Conditioned(samples, samples, Flag.CORRUPT)
    blanked, levels, loss = _outliers(power, peak)
    if (is_gap := _gaps(block)).any():
        blanked = _union(blanked, np.flatnonzero(np.repeat(is_gap, STRETCH)))
    if len(blanked) > _MAX_BLANKED * len(block):
        return Conditioned(samples, samples, Flag.JAMMED)
    clipped = _clipped(block, blanked) if peak**0.5 + abs(offset) >= _LOWEST_RAIL else _none()
    if len(clipped):
        is_loud = levels.take(clipped // STRETCH, mode="clip") > LOUD * quiet_level(levels)
        if np.count_nonzero(~is_loud) * CLIP_STRIDE > MAX_CLIPPED * len(block):
            return Conditioned(samples, samples, Flag.CLIPPED)
        clipped = clipped[is_loud]
    if len(blanked):  # Impulses and gaps are no part of the offset.
        samples[blanked] = 0
        samples -= np.dot(samples, _averager(len(block))) / (1 - len(blanked) / len(block))
        samples[blanked] = 0

    tones: list[float] = []
    while len(tones) < _MAX_TONES and (tone := _strongest_tone(samples)) is not None:
        tones.append(_subtract_tone(samples, blanked, tone))
    if tones:  # They may have hidden weaker impulses.
        power = power_of(samples)
        hidden, levels, loss = _outliers(power, power.max())
        blanked = _union(blanked, hidden)
        samples[hidden] = 0
    flags = Flag.NARROWBAND if tones else Flag(0)
    if len(blanked) > 1e-4 * len(block):
        flags |= Flag.BLANKED
    if is_gap.any():
        levels[is_gap] = quantile(levels[~is_gap])
    levelled, gain = levelled_in_time(samples, levels)
    gain *= 1 - len(blanked) / len(block)
    return Conditioned(samples, levelled, flags, gain, blanked, clipped, tuple(tones), loss)


@lru_cache(maxsize=4)
def _averager(count: int, dtype: type = np.complex64) -> Array:
    return np.full(count, 1 / count, dtype)


def _in_rows(values: Array, length: int) -> Array:
    return values[: len(values) // length * length].reshape(-1, length)


def _union(indices: Array, others: Array) -> Array:
    return np.union1d(indices, others) if len(others) else indices


def _outliers(power: Array, peak: float) -> tuple[Array, Array, float]:
    """Find impulses. It overwrites `power`.

    Returns their indices, each stretch's power without them, and the share of the beacon's
    amplitude that is lost because an impulse passes the threshold more often in phase with it.
    """
    levels = _in_rows(power, STRETCH) @ _averager(STRETCH, np.float32)
    if peak < _IMPULSE * quantile(levels, 0.25) and levels.max() < LOUD * levels.min():
        return _none(), levels, 0.0
    rows = _in_rows(power, _NEARBY)
    sparse = rows[:, ::31]
    means = np.partition(sparse, sparse.shape[1] // 2)[:, sparse.shape[1] // 2] / np.float32(0.693)
    # The louder neighbour sets the threshold, so that the peaks of a changing beacon stay.
    means = np.pad(means, (1, 2), mode="edge")
    means = np.maximum(np.maximum(means[:-2], means[2:]), means[1:-1])
    # A converter may be so coarse that most samples are zero.
    thresholds = np.float32(_IMPULSE) * np.maximum(means, levels.min())
    rest = rows.size + np.flatnonzero(power[rows.size :] > thresholds[-1])
    impulses = np.concatenate([np.flatnonzero(rows > thresholds[:-1, None]), rest])
    barely = np.count_nonzero(power[impulses] < 1.5 * thresholds[impulses // _NEARBY])
    power[impulses] = 0
    levels = _in_rows(power, STRETCH) @ _averager(STRETCH, np.float32)
    return impulses, levels, barely / (np.log(1.5) * len(power))


def _gaps(block: Array) -> Array:
    """Mark the stretches that a recorder has filled with zeros, for samples that it lost."""
    stretches = _in_rows(block, STRETCH)
    is_gap: Array = stretches[:, 0] == 0
    is_gap[is_gap] = ~stretches[is_gap].view(np.uint64).any(axis=1)
    return is_gap


def _clipped(block: Array, blanked: Array) -> Array:
    """Clipping shows as a pile of samples at the largest value, whatever the recorder's scale."""
    parts = np.abs(block[::CLIP_STRIDE].copy().view(np.float32))
    rail = parts.max()
    if rail < _LOWEST_RAIL:
        return _none()
    at_rail = parts >= 0.992 * rail  # Eight bits end at 127 and -128.
    if np.count_nonzero(at_rail) <= 4:  # Some sample is always the largest.
        return _none()
    below = parts[~at_rail]
    step = max(float(rail - below.max(initial=0)), 0.008 * rail)
    if np.count_nonzero(at_rail) < 1.5 * np.count_nonzero(below >= rail - 2 * step + 1e-4 * rail):
        return _none()
    clipped: Array = np.setdiff1d(np.flatnonzero(at_rail) // 2 * CLIP_STRIDE, blanked)  # I or Q.
    return clipped


def _strongest_tone(samples: Array) -> float | None:
    """The frequency of a line that stands far above its surroundings."""
    step = (len(samples) - _TONE_FFT) // (_TONE_LOOKS - 1)
    looks = np.stack([samples[n * step : n * step + _TONE_FFT] for n in range(_TONE_LOOKS)])
    spectrum = power_of(fft.fft(looks, overwrite_x=True)).sum(axis=0)
    peak = int(spectrum.argmax())
    if spectrum[peak] <= 0.4 * _TONE_SHARE * spectrum.sum():  # A tone between bins shows 40 %.
        return None
    around = spectrum.take(np.arange(peak - 12, peak + 13), mode="wrap")
    if spectrum[peak] < 20 * quantile(around):
        return None
    return (peak / _TONE_FFT + 0.5) % 1 - 0.5


def _subtract_tone(samples: Array, blanked: Array, cycles: float) -> float:
    """Remove a tone near a frequency, in place, and return the refined frequency."""
    whole = len(samples) // _TONE_ROW * _TONE_ROW
    rows, rest = samples[:whole].reshape(-1, _TONE_ROW), samples[whole:]
    steps = np.arange(_TONE_ROW)
    amplitudes = rows @ phasors(-cycles * steps)
    turn = np.vdot(amplitudes[:-1], amplitudes[1:]) * np.exp(-2j * np.pi * cycles * _TONE_ROW)
    cycles += float(np.angle(turn)) / (2 * np.pi * _TONE_ROW)
    tone = phasors(cycles * steps)
    kept = _TONE_ROW - np.diff(np.searchsorted(blanked, np.arange(0, whole + 1, _TONE_ROW)))
    amplitudes = rows @ tone.conj() / np.maximum(kept, 1).astype(np.float32)
    rows -= amplitudes[:, None] * tone
    rest -= amplitudes[-1] * phasors(cycles * (_TONE_ROW + steps[: len(rest)]))
    samples[blanked] = 0
    return cycles
