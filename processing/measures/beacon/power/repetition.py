"""Tells how much of a block repeats as the beacon does, with no need of carrier or timing."""

import math
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import Reference

_CLOCK_ERROR = 200e-6  # Beyond this only the prefix shows, which needs 5 dB more.
_SIGNIFICANT, _SURELY_FOUND = 3.7, 6.5  # Standard deviations
_ASIDE = 37  # Samples. A tone resembles itself at this lag too, and the beacon does not.


class Repetition(NamedTuple):
    """What repeats, as shares of the samples' power."""

    share: float  # 0 if it is not significant
    least_found: float  # A beacon this strong would have shown.
    frame_turn: float  # The carrier's phase after one frame, in cycles


def repetition(samples: Array, reference: Reference) -> Repetition:
    """Compare complex64 samples with themselves one frame later, and one FFT length later."""
    count, frame = len(samples), reference.frame
    power = max(float(np.vdot(samples, samples).real) / count, 1e-30)

    def likeness(lag: int) -> complex:
        return complex(np.vdot(samples[:-lag], samples[lag:])) / (power * (count - lag))

    def beyond_chance(value: complex, lag: int) -> float:
        least = _SIGNIFICANT / math.sqrt(count - lag)
        if abs(value) < least or abs(abs(value) - abs(likeness(lag - _ASIDE))) < 0.6 * least:
            return 0.0
        return abs(value)

    share = beyond_chance(likeness(reference.fft_size), reference.fft_size)
    share *= reference.symbol / reference.prefix
    slip = round(_CLOCK_ERROR * frame)
    if count < frame + slip + reference.symbol:
        return Repetition(share, 1.0, 0.0)
    best = max(map(likeness, range(frame - slip, frame + slip + 1)), key=abs)
    share = max(share, beyond_chance(best, frame))
    turn = float(np.angle(best)) / (2 * math.pi)
    return Repetition(share, min(1.0, _SURELY_FOUND / math.sqrt(count - frame)), turn)
