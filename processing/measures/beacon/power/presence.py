"""Finds the symbols in which the beacon is where we look for it.

When the transmitter stalls or the receiver loses samples, the frame timing jumps, and the rest of
the block no longer matches. Averaging over it would read up to 6 dB low.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array

_SWITCH = 7.0  # The log-likelihood that a change between present and absent must gain.
_FADE_ORDERS = 4
_FADE_MARGIN = 5.0


def present_symbols(amplitudes: Array) -> Array:
    """Mark the symbols that hold the beacon, from complex amplitudes (N,) in units of the noise."""
    count = len(amplitudes)
    everything = np.ones(count, bool)
    level = _best_level(amplitudes)
    evidence = 2 * (amplitudes * level.conjugate()).real - abs(level) ** 2
    if evidence.min() > 0:
        return everything
    present = _likeliest_states(evidence)
    if present.all() or present.sum() < _FADE_ORDERS:
        return everything
    # A fade through a null also dips, but smoothly, and belongs to the block's true power.
    if _smooth_energy(amplitudes) > _smooth_energy(amplitudes[present]) + _FADE_MARGIN:
        return everything
    whole = present.copy()  # A symbol next to a jump is only partly there.
    whole[1:] &= present[:-1]
    whole[:-1] &= present[1:]
    return whole


def _best_level(amplitudes: Array) -> complex:
    """The mean over the run of symbols that holds the most coherent energy."""
    step = len(amplitudes) // 40 + 1
    edges = _edges(len(amplitudes), step)
    total = np.concatenate([[0], np.cumsum(amplitudes)])
    sums, lengths = total[edges[1]] - total[edges[0]], edges[1] - edges[0]
    best = (np.abs(sums) ** 2 / lengths).argmax()
    return complex(sums[best] / lengths[best])


@lru_cache(maxsize=16)
def _edges(count: int, step: int) -> Array:
    marks = np.unique([*range(0, count, step), count])
    edges: Array = marks[np.array(np.triu_indices(len(marks), k=1))]
    return edges


def _likeliest_states(evidence: Array) -> Array:
    """Viterbi's algorithm for two states. `lead` is how far present is ahead of absent."""
    leads, lead = [], _SWITCH / 2
    for value in evidence.tolist():
        lead = min(max(lead, -_SWITCH), _SWITCH) + value
        leads.append(lead)
    states, state = [], lead > -_SWITCH / 2
    for lead in reversed(leads):
        if abs(lead) > _SWITCH:
            state = lead > 0
        states.append(state)
    return np.array(states[::-1])


def _smooth_energy(amplitudes: Array) -> float:
    return float(np.sum(np.abs(fft.dct(amplitudes, norm="ortho")[:_FADE_ORDERS]) ** 2))
