"""Time-domain repairs before any search for the beacon: DC, impulses, bursts, gaps and tones."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import median, phasors, power_of
from radiosurvey.processing.sets.flags import Flag

_IMPULSE = 16.0  # Times the mean power. Gaussian samples pass it once in 9 million.
_STRETCH = 250  # Bursts and gaps are found in stretches of this many samples.
_BURST, _GAP = 2.5, 0.05  # Times the median power of a stretch.
_SUDDEN = 0.45  # Of the highest level, within four stretches. A fade is far slower.
_PARTS = 6
_MAX_GAPS = 0.3  # Any more, and they may be the normal level between bursts.
_MAX_BLANKED = 0.8
_MAX_CLIPPED = 0.005  # Clipping this share of Gaussian samples costs 0.02 dB.
_LOWEST_RAIL = 0.05  # Twelve bits, stored unshifted in sixteen, clip at 0.0625.
_TONE_FFT, _TONE_LOOKS = 2048, 4
_TONE_SHARE = 0.05  # Of the block's power. Weaker tones are left to the subcarrier stage.
_TONE_ROW = 1000  # A tone's amplitude and phase are fitted anew for each row of this length.
_MAX_TONES = 6


@dataclass(frozen=True)
class Conditioned:
    """A block without its DC offset, impulses and tones, and what was done to it."""

    samples: Array  # complex64, zero where blanked
    blanked: Array  # Sorted indices
    tones: tuple[float, ...]  # In cycles a sample
    flags: Flag

    def tone_loss(self, half_band_cycles: float) -> float:
        """The share of the beacon's amplitude that went with the tones."""
        inside = sum(abs(tone) < half_band_cycles for tone in self.tones)
        return inside / (_TONE_ROW * 2 * half_band_cycles)


def condition(block: Array) -> Conditioned:
    """Repair a copy of a complex64 block. A flag that rules out a reading ends the work early."""
    offset = np.dot(block, _averager(len(block)))
    samples = block - offset
    power = power_of(samples)
    if not (np.isfinite(offset) and 0 < power.max() < np.inf):
        return Conditioned(samples, np.empty(0, int), (), Flag.CORRUPT)
    bad = _outliers(power)
    blanked = np.flatnonzero(bad)
    if len(blanked) > _MAX_BLANKED * len(block):
        return Conditioned(samples, blanked, (), Flag.JAMMED)
    if _clipped_share(block, bad) > _MAX_CLIPPED:
        return Conditioned(samples, blanked, (), Flag.CLIPPED)
    samples[blanked] = 0

    tones: list[float] = []
    while len(tones) < _MAX_TONES and (tone := _strongest_tone(samples)) is not None:
        tones.append(_subtract_tone(samples, blanked, tone))
    if tones:  # They may have hidden weaker impulses.
        power = power_of(samples)
        power[blanked] = median(power[::37]) / np.log(2)
        blanked = np.flatnonzero(bad | _outliers(power))
        samples[blanked] = 0
    flags = Flag.NARROWBAND if tones else Flag(0)
    if len(blanked) > 1e-4 * len(block):
        flags |= Flag.BLANKED
    return Conditioned(samples, blanked, tuple(tones), flags)


@lru_cache(maxsize=2)
def _averager(count: int) -> Array:
    return np.full(count, 1 / count, np.complex64)


def _outliers(power: Array) -> Array:
    """Impulses, and stretches that are suddenly far louder or quieter. It overwrites `power`."""
    whole = len(power) // _STRETCH * _STRETCH
    stretches = power[:whole].reshape(-1, _STRETCH)
    ones = np.full(_STRETCH, 1 / _STRETCH, np.float32)
    levels = stretches @ ones
    # The loudest part sets the threshold, so that the peaks of a fading beacon stay. The least
    # level serves a converter so coarse that most samples are zero.
    sparse = power[::31]
    parts = sparse[: len(sparse) // _PARTS * _PARTS].reshape(_PARTS, -1)
    means = np.partition(parts, parts.shape[1] // 2)[:, parts.shape[1] // 2] / np.log(2)
    bad: Array = power > np.float32(_IMPULSE * max(means.max(), levels.min()))
    if len(impulses := np.flatnonzero(bad)):
        power[impulses] = median(means)
        levels = stretches @ ones
    smooth = np.convolve(levels, np.full(4, 0.25), mode="valid")
    if np.abs(smooth[4:] - smooth[:-4]).max() > _SUDDEN * smooth.max():
        typical, by_stretch = median(levels), bad[:whole].reshape(stretches.shape)
        by_stretch[levels > _BURST * typical] = True
        if (gaps := levels <= _GAP * typical).mean() < _MAX_GAPS:
            by_stretch[gaps] = True
    return bad


def _clipped_share(block: Array, bad: Array) -> float:
    """Clipping shows as a pile of samples at the largest value, whatever the recorder's scale."""
    parts = np.abs(block[::11].copy().view(np.float32))
    rail = parts.max()
    if rail < _LOWEST_RAIL:
        return 0.0
    clipped = (parts >= 0.999 * rail).view(np.uint16) != 0  # I or Q.
    return np.count_nonzero(clipped & ~bad[::11]) / len(clipped)


def _strongest_tone(samples: Array) -> float | None:
    """The frequency of a line that stands far above its surroundings."""
    step = (len(samples) - _TONE_FFT) // (_TONE_LOOKS - 1)
    looks = np.stack([samples[n * step : n * step + _TONE_FFT] for n in range(_TONE_LOOKS)])
    spectrum = power_of(fft.fft(looks, overwrite_x=True)).sum(axis=0)
    peak = int(spectrum.argmax())
    if spectrum[peak] <= 0.4 * _TONE_SHARE * spectrum.sum():  # A tone between bins shows 40 %.
        return None
    around = spectrum.take(np.arange(peak - 12, peak + 13), mode="wrap")
    if spectrum[peak] < 20 * median(around):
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
