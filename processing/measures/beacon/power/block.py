"""The reading of one block, given a carrier to start from."""

import math
from dataclasses import dataclass

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.conditioning import Conditioned
from radiosurvey.processing.measures.beacon.power.delays import CORE, signal_energy
from radiosurvey.processing.measures.beacon.power.presence import present_symbols
from radiosurvey.processing.measures.beacon.power.reference import Reference, power_of
from radiosurvey.processing.measures.beacon.power.search import (
    DETECTION,
    Timing,
    find_timing,
    remove_carrier,
)
from radiosurvey.processing.measures.beacon.power.symbols import (
    Symbols,
    demodulate,
    residual_cycles,
    turned_back,
)
from radiosurvey.processing.sets.flags import Flag

_MIN_ENERGY = 36.0  # Below this the standard error passes 1.2 dB.
_MAX_ERASED = 0.2
_MIN_SYMBOLS = 4
_MODEL_ERROR = 0.003  # What remains without noise: 0.013 dB.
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


def read_block(
    block: Conditioned, reference: Reference, offset_hz: float, subbands: int, reach: int = 2
) -> Reading | Flag:
    """Look for the beacon within `reach` half-resolutions of a carrier, and measure it.

    Without a reading, the flag says whether the beacon was not found or could not be measured.
    """
    step_hz = 0.5 * reference.waveform.sample_rate_hz / len(block.samples)
    offset_hz = round(offset_hz / (step_hz / 4)) * step_hz / 4  # So that rotations can be reused.
    aligned = remove_carrier(block.samples, reference, offset_hz)
    for extra in sorted(range(-reach, reach + 1), key=abs):
        timing = find_timing(aligned, reference, extra * step_hz)
        if timing.score >= DETECTION:
            break
    else:
        return Flag.BELOW_LIMIT
    reading = _measure(aligned, block, reference, timing, offset_hz, subbands)
    if isinstance(reading, Reading) and abs(reading.offset_hz - offset_hz) > step_hz:
        # The timing and the SNR were judged on a sidelobe.
        offset_hz = reading.offset_hz
        aligned = remove_carrier(block.samples, reference, offset_hz)
        timing = find_timing(aligned, reference)
        if timing.score < DETECTION:
            return Flag.BELOW_LIMIT
        reading = _measure(aligned, block, reference, timing, offset_hz, subbands)
    return reading


def _measure(
    aligned: Array,
    block: Conditioned,
    reference: Reference,
    timing: Timing,
    offset_hz: float,
    subbands: int,
) -> Reading | Flag:
    waveform = reference.waveform
    symbols = demodulate(
        aligned,
        block.blanked,
        reference,
        timing.start,
        clock_error=offset_hz / waveform.frequency_hz,  # One oscillator drives both.
        with_prefix=timing.weak,
    )
    if symbols is None:
        return Flag.JAMMED
    cycles, present, fading = _follow(symbols, timing.strongest, reference)
    if np.count_nonzero(present[1:] & present[:-1]) < _MIN_SYMBOLS:
        return Flag.JAMMED
    if not present.all():
        symbols = symbols.only(present)
    symbols = symbols.without_jammed_subcarriers()
    erased = 1 - float(symbols.usable.mean())
    if erased > _MAX_ERASED:
        return Flag.JAMMED
    count = len(symbols.index)
    turns = turned_back(cycles, symbols.index) / np.float32(count**0.5)
    response = turns @ symbols.responses
    energy = signal_energy(symbols, turns, response, timing.strongest, reference)
    if energy.total < _MIN_ENERGY or energy.variance > (0.3 * energy.total) ** 2:
        return Flag.BELOW_LIMIT

    gain = 1 - block.tone_loss(reference.subcarriers[-1] / reference.fft_size)
    if symbols.with_prefix:  # A path overlaps its own prefix less the later it comes.
        overlap = max(0.0, 1 - energy.weighted_delay / reference.prefix)
        gain *= 1 + (reference.prefix_gain - 1) * overlap
    mean_response = energy.total * symbols.noise / (count * symbols.usable.sum() * gain**2)
    body_power = mean_response * len(reference.subcarriers) / reference.fft_size**2
    power = float(body_power * reference.prefix_gain * reference.fft_size / reference.symbol)

    flags = block.flags
    if erased:
        flags |= Flag.NARROWBAND
    if count < len(present):
        flags |= Flag.TIMING_JUMP
    return Reading(
        power=power,
        # Erased subcarriers are taken to be like the rest, which they may not be.
        relative_error=math.hypot(
            energy.variance**0.5 / energy.total, 0.25 * erased, fading, _MODEL_ERROR
        ),
        noise=symbols.noise / float(symbols.noise_gain.mean()),
        offset_hz=offset_hz + cycles / reference.symbol * waveform.sample_rate_hz,
        flags=flags,
        subbands=power * _subband_shares(response, symbols, subbands),
    )


def _follow(symbols: Symbols, strongest: int, reference: Reference) -> tuple[float, Array, float]:
    """Follow the strongest paths through the block.

    Returns the residual carrier in cycles a symbol, the symbols that hold those paths, and how
    much fading may have changed the power between those symbols and the block's middle.
    """
    at = strongest - reference.window[0]
    core = symbols.responses @ reference.steering[:, at - CORE : at + CORE + 1]
    cycles = residual_cycles(core[:, CORE], symbols.index)
    shape = turned_back(cycles, symbols.index) @ core
    share = len(reference.subcarriers) / reference.fft_size
    noise = float(power_of(shape).sum()) * symbols.noise * symbols.usable.sum() / share
    amplitudes = core @ shape.conj() / max(noise, 1e-300) ** 0.5
    cycles = residual_cycles(amplitudes, symbols.index)
    present = present_symbols(amplitudes * turned_back(cycles, symbols.index))
    if present.all() or present.sum() < _MIN_SYMBOLS:
        return cycles, present, 0.0
    index, amplitudes = symbols.index[present], amplitudes[present]
    slope, level = np.polyfit(index - index.mean(), np.abs(amplitudes), 1)
    fading = 2 * abs(slope * (symbols.index.mean() - index.mean())) / level
    return residual_cycles(amplitudes, index), present, float(fading)


def _subband_shares(response: Array, symbols: Symbols, subbands: int) -> Array:
    if not subbands:
        return np.empty(0)
    starts = subband_edges(len(response), subbands)
    excess = np.where(symbols.usable, power_of(response) / symbols.noise - 1, 0)
    sums = np.add.reduceat(excess, starts[:-1])
    counts = np.add.reduceat(symbols.usable.astype(int), starts[:-1])
    energies = sums / np.maximum(counts, 1) * np.diff(starts)
    known = sums > _SIGNIFICANT_SUBBAND * np.sqrt(counts)
    return np.where(known, energies / max(energies.sum(), 1e-30), np.nan)


def subband_edges(subcarriers: int, subbands: int) -> Array:
    """Return the subcarrier indices that bound nearly equal sub-bands: (subbands + 1,)."""
    return np.linspace(0, subcarriers, subbands + 1).round().astype(int)
