"""How much the beacon's mean power may owe to symbols that are jammed, or too noisy to show it."""

import math

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.interference import LOUDEST
from radiosurvey.processing.measures.beacon.power.levelling import LOUD
from radiosurvey.processing.measures.beacon.power.presence import MIN_SEEN

_BESIDE = 4  # Symbols
_MISSED = 10.0  # A gap that lacks less energy than this, in units of its noise, goes unnoticed.


def unseen_error(amplitudes: Array, seen: Array, noise: Array) -> float:
    """The relative standard error that this adds. The arguments are those of `deepest_dip`."""
    known = np.flatnonzero(seen >= MIN_SEEN)
    if not len(known) or (len(known) == len(seen) and noise.max() < LOUD * noise.min()):
        return 0.0
    noise = noise[known] / seen[known]
    powers = np.abs(amplitudes[known] / seen[known]) ** 2 - noise
    across = _across_gaps(powers, np.diff(known, prepend=-1, append=len(seen)) - 1)
    at_ends = max(_at_a_loud_end(powers[::way], noise[::way]) for way in (1, -1))
    return math.hypot(across / 2, at_ends / 4) / (max(float(powers.mean()), 1.0) * len(seen))


def _across_gaps(powers: Array, lengths: Array) -> float:
    """The energy at stake if the jammed symbols are like those beside them, and not like the mean.

    `lengths` (N + 1,) counts the jammed symbols before each of the known ones, and after the last.
    """
    usual, squares = float(powers.mean()), 0.0
    for gap in np.flatnonzero(lengths).tolist():
        sides = powers[max(gap - _BESIDE, 0) : gap], powers[gap : gap + _BESIDE]
        squares += (lengths[gap] * max(abs(s.mean() - usual) for s in sides if len(s))) ** 2
    return math.sqrt(squares)


def _at_a_loud_end(powers: Array, noise: Array) -> float:
    """The energy that is lost if the first symbols are loud by gain, and at another timing."""
    count = int(np.argmax(noise < LOUD * noise.min()))
    if not count:
        return 0.0
    usual, loud = max(float(powers[count:].mean()), 1e-3), float(noise[:count].mean())
    expected = usual * min(loud / float(noise[count:].mean()), LOUDEST)
    return min(count, _MISSED * loud / usual) * max(expected - float(powers[:count].mean()), 0.0)
