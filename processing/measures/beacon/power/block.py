"""The reading of one block at a known carrier: its stretches between timing jumps, together."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.conditioning import Conditioned
from radiosurvey.processing.measures.beacon.power.interference import LOUDEST
from radiosurvey.processing.measures.beacon.power.plain import measure_plain
from radiosurvey.processing.measures.beacon.power.reference import Carrier, Reference, mean_power
from radiosurvey.processing.measures.beacon.power.stretch import Sounding, Stretch, measure_stretch
from radiosurvey.processing.measures.beacon.power.timing import (
    DETECTION,
    Timing,
    doppler_orders,
    find_timing,
)
from radiosurvey.processing.sets.flags import Flag

_MIN_ENERGY = 36.0  # In units of the noise. Below this the standard error passes 1.2 dB.
_MAX_ERROR = 0.3
_FAINT_ENERGY = 100.0  # A beacon that is weaker, and has no reading, is below the limit.
_OFF_ENERGY = 2000.0  # If this much is missing and none is found, the beacon is 17 dB down or off.
_MAX_CUTS = 4
_SIGNIFICANT_SUBBAND = 3.0


@dataclass(frozen=True)
class Reading:
    """The beacon as measured in one block. Powers are linear, with full scale as 1."""

    power: float
    relative_error: float
    noise: float  # Over the whole sampled band, at the density found under the pilots
    offset_hz: float
    flags: Flag
    subbands: Array  # They sum to about `power`; NaN where one is lost in noise.
    sounding: Sounding  # Of the stretch with the most energy


class _Piece(NamedTuple):
    samples: int  # During which the beacon is taken to transmit
    outcome: Stretch | Flag
    level: float = 0.0  # The mean power of those samples, if it is one of several


def read_block(
    block: Conditioned, reference: Reference, carrier: Carrier, subbands: int
) -> Reading | Flag:
    """Look for the beacon within about 100 Hz of a carrier, and measure its mean power.

    Without a reading, the flag says whether the beacon was not found or could not be measured.
    """
    whole = slice(0, len(block.samples))
    plain = measure_plain(block, reference, carrier)
    pieces = (
        [_Piece(whole.stop, plain)]
        if plain
        else _pieces(block, whole, reference, carrier, _MAX_CUTS)
    )
    reading = _combined(pieces, block, subbands)
    if isinstance(reading, Reading):
        off_cycles = reference.cycles(reading.offset_hz - carrier.offset_hz) * whole.stop
        if abs(off_cycles) > 0.45 * doppler_orders(reference, whole.stop):  # It was a sidelobe.
            carrier = carrier._replace(offset_hz=reading.offset_hz)
            return _combined(_pieces(block, whole, reference, carrier, _MAX_CUTS), block, subbands)
    return reading


def _pieces(
    block: Conditioned, span: slice, reference: Reference, carrier: Carrier, cuts: int
) -> list[_Piece]:
    """Measure some samples, in pieces if the frame timing jumps or the beacon stops in them."""
    length, guard = span.stop - span.start, reference.symbol
    if length < 2 * guard:
        return [_Piece(length, Flag.TIMING_JUMP)]
    timing = find_timing(block.levelled[span], reference, carrier)
    if timing.evidence < DETECTION:
        return [_Piece(length, Flag.BELOW_LIMIT)]
    stretch = measure_stretch(block, span, reference, carrier, timing)
    if stretch is Flag.NARROWBAND:
        return _pieces(block.cleared(), span, reference, carrier, cuts)
    if isinstance(stretch, Stretch) and stretch.energy < min(_MIN_ENERGY, timing.evidence / 4):
        stretch = Flag.JAMMED  # The two looks disagree, so no limit can be trusted.
    if isinstance(stretch, Flag) or stretch.dip is None:
        return [_Piece(length, stretch)]
    # What seems an echo may be the beacon after a jump, however gradual the dip looks.
    first, end, is_sudden, missing = stretch.dip
    has_echo = bool(stretch.flags & Flag.FAR_ECHO)
    if not (is_sudden or has_echo or first == span.start or end == span.stop):
        return [_Piece(length, stretch)]

    # The symbols on both sides of a jump hold a part of each timing.
    gap = slice(first + guard * (first > span.start), end - guard * (end < span.stop))
    parts = [slice(span.start, first - guard), slice(end + guard, span.stop)]
    share, is_cut = (end - first) / length, is_sudden
    if gap.stop - gap.start >= guard:
        there = find_timing(block.levelled[gap], reference, carrier)
        jump = _jump(timing, span, there, gap, reference, carrier)
        if there.evidence < DETECTION:
            is_cut &= missing > _OFF_ENERGY
        elif has_echo or jump > (2 if is_sudden else reference.prefix):
            parts, is_cut = [*parts, gap], True
        else:
            return [_Piece(length, stretch)]
    if is_cut and cuts:
        parts = [part for part in parts if part.start < part.stop]
        pieces = [
            piece._replace(level=piece.level or mean_power(block.samples[part]))
            for part in parts
            for piece in _pieces(block, part, reference, carrier, cuts - 1)
        ]
        edges = (block.samples[max(at - guard, 0) : at + guard] for at in (first, end))
        return [*pieces, _Piece(2 * guard, Flag.TIMING_JUMP, max(map(mean_power, edges)))]
    if is_sudden:  # It may have faded, which belongs to its mean power, or stopped, which does not.
        error = math.hypot(stretch.relative_error, 0.5 * math.log(1 - share))
        stretch = replace(stretch, relative_error=error)
    return [_Piece(length, stretch)]


def _jump(
    one: Timing, span: slice, other: Timing, within: slice, reference: Reference, carrier: Carrier
) -> float:
    """How many samples lie between the strongest paths that two parts of a block show."""
    apart = (within.start + within.stop - span.start - span.stop) / 2
    delay = within.start + other.start + other.strongest - span.start - one.start - one.strongest
    delay += apart * reference.clock_error(carrier)
    return abs(math.remainder(delay, reference.frame))


def _combined(pieces: list[_Piece], block: Conditioned, subbands: int) -> Reading | Flag:
    measured = [(count, part) for count, part, _ in pieces if isinstance(part, Stretch)]
    failed = [piece for piece in pieces if isinstance(piece.outcome, Flag)]
    if any(piece.outcome is Flag.CLIPPED for piece in failed):
        return Flag.CLIPPED
    if not measured:
        is_unheard = len(pieces) == 1 and failed[0].outcome is Flag.BELOW_LIMIT
        return Flag.BELOW_LIMIT if is_unheard else Flag.JAMMED
    known = sum(count for count, _ in measured)
    power = sum(count * part.power for count, part in measured) / known
    errors = [count * part.power * part.relative_error / known for count, part in measured]
    error = math.hypot(math.hypot(*errors) / power, _unmeasured(pieces, power) / known)
    energy = sum(part.energy for _, part in measured)
    if energy < _MIN_ENERGY or error > _MAX_ERROR:
        is_faint = energy < _FAINT_ENERGY and len(pieces) == 1
        return Flag.BELOW_LIMIT if is_faint else Flag.JAMMED

    flags = block.flags | (Flag.TIMING_JUMP if len(pieces) > 1 else 0)
    for _, part in measured:
        flags |= part.flags
    main = max(measured, key=lambda piece: piece[1].energy)[1]
    shares = _subband_shares(main.spectrum, subbands)
    return Reading(power, error, main.noise, main.offset_hz, flags, power * shares, main.sounding)


def _unmeasured(pieces: list[_Piece], power: float) -> float:
    """The error that the pieces without a reading leave, in samples' worth of the mean `power`."""
    measured = [(part, level) for _, part, level in pieces if isinstance(part, Stretch)]
    # A piece that was too short is like steady neighbours. One that failed is less so.
    unlike = 0.3 + 2 * max(part.moving for part, _ in measured) ** 0.5
    strongest = max(part.power for part, _ in measured)
    quietest = min(level for _, level in measured)
    error = 0.0
    for count, outcome, level in pieces:
        if isinstance(outcome, Flag):  # Whatever is louder there may be the beacon.
            louder = min(max(level - quietest, strongest - power) / power, LOUDEST - 1)
            error += count * math.hypot(unlike + 0.4 * (outcome != Flag.TIMING_JUMP), louder / 2)
    return error


def _subband_shares(spectrum: Array, subbands: int) -> Array:
    if not subbands:
        return np.empty(0)
    starts = subband_edges(len(spectrum), subbands)
    sums = np.add.reduceat(np.nan_to_num(spectrum), starts[:-1])
    counts = np.add.reduceat(np.isfinite(spectrum).astype(int), starts[:-1])
    levels = np.where(counts > 0, sums / np.maximum(counts, 1), np.nanmean(spectrum))
    energies = levels * np.diff(starts)
    known = sums > _SIGNIFICANT_SUBBAND * np.sqrt(counts)
    return np.where(known, energies / max(energies.sum(), 1e-30), np.nan)


def subband_edges(subcarriers: int, subbands: int) -> Array:
    """Return the subcarrier indices that bound nearly equal sub-bands: (subbands + 1,)."""
    return np.linspace(0, subcarriers, subbands + 1).round().astype(int)
