"""The delays of a channel with echoes beyond the prefix, from a profile as long as the frame."""

from functools import lru_cache

import numpy as np
from scipy import fft

from radiosurvey.acquisition.beacon.waveform import frame
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.channel.kernels import window
from radiosurvey.processing.measures.beacon.channel.moments import Moments
from radiosurvey.processing.measures.beacon.channel.paths import Profile, profile_of
from radiosurvey.processing.measures.beacon.power.reference import Carrier, Reference, power_of
from radiosurvey.processing.measures.beacon.power.stretch import Sounding
from radiosurvey.processing.measures.beacon.power.timing import fold

_FALSE_PATH = (
    22.0  # Nats. There are many delays, and a false path so far out would rule the spread.
)
_SLOPE = np.float32(0.65)  # A parabola has 0.5. This fits a band of 0.6 times the rate better.
_ALIKE = 2.0  # A block has few frames, so their sums with different weights share noise.
_WEAK_LINE = 0.05  # Of the mean. A spectral line that is weaker is not raised in full.


def frame_profile(sounding: Sounding, orders: int, reference: Reference) -> Profile:
    """The power at each whole delay of the frame, on a scale of its own."""
    clock_error = reference.clock_error(sounding.carrier)
    carrier = Carrier(sounding.carrier.offset_hz / (1 + clock_error), drives_clock=False)
    folded = fold(_resampled(sounding.levelled, clock_error), reference, carrier, orders)
    spectra = fft.fft(folded, overwrite_x=True) * _equaliser(reference)
    return profile_of(power_of(fft.ifft(spectra, overwrite_x=True)), _FALSE_PATH, _ALIKE)


def far_moments(profile: Profile, reference: Reference) -> tuple[Moments, int]:
    """Measure a `frame_profile`, and return the span of its paths too.

    The frame repeats, so the first path is taken to be the one after the longest gap.
    """
    at = np.flatnonzero(profile.is_path)
    start = at[np.diff(at, prepend=at[-1] - reference.frame).argmax()]
    delays = np.sort((at - start) % reference.frame)
    lobe = reference.fft_size / len(reference.subcarriers)
    skirt = np.arange(-round(2 * lobe), round(2 * lobe) + 1)
    around = np.unique(delays[:, None] + skirt)
    power = profile.power.take(start + around, mode="wrap").astype(float)
    mean = float(np.average(around, weights=power))
    spread = max(float(np.average((around - mean) ** 2, weights=power)), 0.0) ** 0.5
    first = float(around[np.argmax((np.diff(power, append=0) < 0) & (around >= 0))])
    return Moments(first, mean, spread, float(power.sum()) / (1.47 * lobe), True), int(delays[-1])


def _resampled(samples: Array, clock_error: float) -> Array:
    """Interpolate samples at the beacon's own clock. Picking the nearest would add false echoes."""
    steps = np.arange(len(samples))
    late = ((len(samples) / 2 - steps) * clock_error).astype(np.float32)
    whole = np.rint(late)
    at, late = steps + whole.astype(int), late - whole
    before, here, after = (samples.take(at + step, mode="clip") for step in (-1, 0, 1))
    moved: Array = here + late * _SLOPE * (after - before + late * (after + before - 2 * here))
    return moved


@lru_cache(maxsize=4)
def _equaliser(reference: Reference) -> Array:
    """(frame,): what turns the frame's spectrum into the profile's window."""
    spectrum = fft.fft(frame(reference.waveform).astype(complex))[reference.lines]
    power = np.abs(spectrum) ** 2
    weights = np.zeros(reference.frame, np.complex64)
    weights[reference.lines] = spectrum.conj() / np.maximum(power, _WEAK_LINE * power.mean())
    weights[reference.lines] *= window(np.ones(len(power), bool)) * len(power)
    return weights
