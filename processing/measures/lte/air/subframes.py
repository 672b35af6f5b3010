"""Learns which symbols of a cell's frame hold reference signals.

Uplink subframes and guard periods hold none, and MBSFN subframes only those of their first symbol.
The cell announces them in messages that are not decoded here, so they are told from the signals.
Patterns are (2 combs, 20 slots).
"""

from functools import cache

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.lte.air.numerics import TINY
from radiosurvey.processing.measures.lte.air.sequences import SLOTS

# TS 36.211, table 4.2-2: downlink, special and uplink subframes.
_TDD_CONFIGURATIONS = (
    "DSUUUDSUUU",
    "DSUUDDSUUD",
    "DSUDDDSUDD",
    "DSUUUDDDDD",
    "DSUUDDDDDD",
    "DSUDDDDDDD",
    "DSUUUDSUUD",
)
_MBSFN_SUBFRAMES = {False: (1, 2, 3, 6, 7, 8), True: (3, 4, 7, 8, 9)}  # By TDD
_MBSFN_ODDS = -3.0  # Few cells have any.
_TDD_SYMBOL_ODDS = -0.4  # To leave a symbol out costs far less than to count an empty one.
_MOST_ODDS = 8.0  # So that a change is followed within a few blocks.
_CHANCE_COHERENCE, _COHERENCE_VARIANCE = 0.115, 0.08  # Of the larger of two, in noise
_UPLINK_POWER = 5.0  # Times that of the downlink
_PLAIN_COHERENCE = 0.65  # From here on, a single subframe shows what it is.


def _pattern(symbols_by_subframe: list[int]) -> Array:
    in_time_order = np.arange(4) < np.array(symbols_by_subframe)[:, None]
    return in_time_order.reshape(SLOTS, 2).T


@cache
def _tdd_patterns() -> Array:
    return np.array(
        [
            _pattern([{"D": 4, "S": special, "U": 0}[kind] for kind in configuration])
            for configuration in _TDD_CONFIGURATIONS
            for special in (1, 2, 3, 4)
        ]
    )


@cache
def _multicast(tdd: bool) -> Array:
    """The symbols that lose their reference signals if their subframe is MBSFN."""
    return ~_pattern([1 if n in _MBSFN_SUBFRAMES[tdd] else 4 for n in range(10)])


@cache
def certain_pattern(tdd: bool) -> Array:
    """Return the symbols that hold reference signals in every cell."""
    pattern: Array = _tdd_patterns()[0] if tdd else ~_multicast(False)
    return pattern


def likely_pattern(tdd: bool, presence: Array) -> Array:
    """Return the most likely pattern that the standard allows, given each symbol's log odds."""
    odds = (presence * _multicast(tdd)).sum(axis=0)
    multicast = (odds[0::2] + odds[1::2] < _MBSFN_ODDS).repeat(2) & _multicast(tdd)
    if not tdd:
        return np.asarray(~multicast)
    patterns = _tdd_patterns() & ~multicast
    scores = patterns.reshape(len(patterns), -1) @ (presence.ravel() + _TDD_SYMBOL_ODDS)
    scores += _MBSFN_ODDS / 3 * (_tdd_patterns() & multicast).sum(axis=(1, 2))
    pattern: Array = patterns[scores.argmax()]
    return pattern


def pattern_to_search(tdd: bool, presence: Array) -> Array:
    """Return the likely pattern, with subframes 4 and 9 unless they are known to be empty.

    Subframes 0 and 5 alone hardly tell a Doppler shift from one that is 200 Hz away.
    """
    pattern = likely_pattern(tdd, presence)
    return pattern | (_tdd_patterns()[4] & (presence > -1)) if tdd else pattern


def learn(
    presence: Array, tdd: bool, slots: Array, amplitudes: Array, coherence: Array, power: Array
) -> tuple[Array, Array]:
    """Add a block's evidence to the log odds. Also returns the block's symbols that hold signals.

    `slots` numbers the block's slots from a frame's start. The other arrays are by comb and slot:
    the strongest path, which tells most in a weak cell, and the coherence from slot to slot, which
    holds in any channel.
    """
    in_frame = slots % SLOTS
    certain = certain_pattern(tdd)[:, in_frame]
    alike = np.empty(power.shape)
    alike[:, 0], alike[:, -1] = coherence[:, 0], coherence[:, -1]
    np.maximum(coherence[:, 1:], coherence[:, :-1], out=alike[:, 1:-1])
    count = np.count_nonzero(certain)
    usual = max(float(alike[certain].sum()) / count, _CHANCE_COHERENCE)
    odds = (alike - (usual + _CHANCE_COHERENCE) / 2) * (
        (usual - _CHANCE_COHERENCE) / _COHERENCE_VARIANCE
    )
    path = complex(amplitudes[certain].sum()) / count
    usual_power = float(power[certain].sum()) / count
    fit = 2 * (amplitudes * path.conjugate()).real - abs(path) ** 2
    odds += 12 * (1 - usual) ** 2 * fit / (np.maximum(power, usual_power) + TINY)
    if tdd:  # A handset nearby drowns the evidence, and is evidence itself.
        odds -= np.log(np.maximum(power / (_UPLINK_POWER * usual_power), 1))
    sums = np.array([np.bincount(in_frame, comb, SLOTS) for comb in odds])
    presence = np.minimum(np.maximum(presence + sums, -_MOST_ODDS), _MOST_ODDS)
    rows = likely_pattern(tdd, presence)[:, in_frame]

    if usual > _PLAIN_COHERENCE:  # MBSFN subframes need not come in every frame.
        doubtful = _multicast(tdd)[:, in_frame] & rows
        subframe = slots // 2 - slots[0] // 2
        empty = np.bincount(subframe, ((alike - usual / 2) * doubtful).sum(axis=0)) < 0
        if empty.any():
            first = np.maximum(np.arange(len(slots)) - slots % 2, 0)
            unfaded = power[0, first] > 3 * (1 - usual) * usual_power
            rows &= ~(doubtful & empty[subframe] & unfaded)
    return presence, rows
