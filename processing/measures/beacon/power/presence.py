"""Finds a run of symbols from which the beacon has suddenly gone.

When the transmitter stalls or the receiver loses samples, the frame timing jumps, and the rest of
the block no longer matches. A deep fade or a step of gain can look the same, so this is only a
suspicion.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array

_SWITCH = 7.0  # The log-likelihood that a change between present and absent must gain.
_FADE_MARGIN = 5.0
MIN_SEEN = 0.5
_DEEP = 0.12  # Of the power. The symbols at its edges may hold a part of the beacon.


class Dip(NamedTuple):
    """A run in which the beacon is missing, or at least much weaker."""

    first: int
    end: int
    is_sudden: bool  # Otherwise it looks like a fade.
    missing: float  # The energy that is missing, in units of the noise; 0 if much of it is jammed


def deepest_dip(amplitudes: Array, seen: Array, noise: Array, fade_orders: int) -> Dip | None:
    """Return the run of symbols that looks most like a gap, if any is much weaker than the rest.

    `amplitudes` (N,) are complex, with the variances `noise` (N,). `seen` (N,) is the share of each
    symbol that is not jammed, and they are lower by it. A dip that `fade_orders` cosines follow
    better than a gap does is a fade.
    """
    mean = amplitudes.sum() / seen.sum()
    if (amplitudes * mean.conjugate()).real.min() > 0.75 * abs(mean) ** 2:
        return None
    level = _best_level(amplitudes)
    evidence = 2 * (amplitudes * level.conjugate()).real - seen * abs(level) ** 2
    evidence *= (seen >= MIN_SEEN) / noise
    if np.minimum(evidence, 0).sum() > -_SWITCH:
        return None
    absent = np.concatenate([[False], ~_likeliest_states(evidence), [False]])
    runs = np.flatnonzero(absent[1:] != absent[:-1]).reshape(-1, 2).tolist()
    known = np.flatnonzero(seen >= MIN_SEEN)
    levels = amplitudes[known] / seen[known]

    def is_deep(run: slice) -> bool:
        if not (inside := seen[run] >= MIN_SEEN).any():
            return False
        chance = noise[run][inside].mean() * (1 + 4 / math.sqrt(inside.sum()))
        return bool(
            np.mean(np.abs(amplitudes[run][inside]) ** 2) < _DEEP * abs(level) ** 2 + chance
        )

    gains = {
        (first, end): _smooth_energy(levels[(known < first) | (known >= end)], fade_orders)
        for first, end in runs
        if end - first < len(amplitudes) and is_deep(slice(first, end))
    }
    best = max(gains, key=gains.__getitem__, default=None)
    if best is None:
        return None
    run = slice(*best)
    is_sudden = gains[best] >= _smooth_energy(levels, fade_orders) - _FADE_MARGIN * noise.max()
    missing = abs(level) ** 2 * float((seen / noise)[run].sum()) if seen[run].mean() > 0.7 else 0.0
    return Dip(*best, bool(is_sudden), missing)


def _best_level(amplitudes: Array) -> complex:
    """The mean over the run of symbols that holds the most coherent energy."""
    edges = _edges(len(amplitudes), len(amplitudes) // 20 + 1)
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


def _smooth_energy(amplitudes: Array, orders: int) -> float:
    if not len(amplitudes):
        return 0.0
    return float(np.sum(np.abs(fft.dct(amplitudes.astype(complex), norm="ortho")[:orders]) ** 2))
