"""Measures the beacon in a stretch of a block, at one frame timing."""

import math
from dataclasses import dataclass

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.channel import Channel, at_delays, channel_of
from radiosurvey.processing.measures.beacon.power.conditioning import (
    CLIP_STRIDE,
    MAX_CLIPPED,
    Conditioned,
)
from radiosurvey.processing.measures.beacon.power.delays import CORE, signal_energy
from radiosurvey.processing.measures.beacon.power.interference import (
    Bridged,
    Tiles,
    bridge,
    judge_tiles,
)
from radiosurvey.processing.measures.beacon.power.presence import Dip, deepest_dip
from radiosurvey.processing.measures.beacon.power.reference import (
    Carrier,
    Reference,
    energy_of,
    power_of,
)
from radiosurvey.processing.measures.beacon.power.symbols import (
    demodulate,
    residual_cycles,
    turned_back,
)
from radiosurvey.processing.measures.beacon.power.timing import (
    FarEchoes,
    Timing,
    doppler_orders,
    find_timing,
)
from radiosurvey.processing.sets.flags import Flag

_WEAK_SHARE = 0.11  # About -9 dB SNR.
_MAX_ERASED, _MAX_BRIDGED = 0.26, 0.6
_MODEL_ERROR = 0.003  # What remains without noise: 0.013 dB.
_FASTEST_FADE_HZ = 500.0
_HIDDEN = 60.0  # In units of the noise.
_STEADY = 0.1  # A channel with less of its energy moving than this needs no wider look.


@dataclass(frozen=True)
class Stretch:
    """The beacon as measured in some samples. Powers are linear, with full scale as 1."""

    power: float
    relative_error: float
    energy: float  # In units of the noise
    noise: float  # Over the whole sampled band, at the density found under the pilots
    offset_hz: float
    flags: Flag
    spectrum: Array  # (subcarriers,): the beacon's power over its noise; NaN where erased
    dip: Dip | None  # In samples of the block


def measure_stretch(
    block: Conditioned, span: slice, reference: Reference, carrier: Carrier, timing: Timing
) -> Stretch | Flag:
    """Measure `block.samples[span]`, for which `timing` was found, or say why it cannot be.

    NARROWBAND says that interference may have misled the timing, and asks for a cleared block.
    """
    samples, with_prefix = block.samples[span], timing.share < _WEAK_SHARE * block.levelled_gain**4
    blanked = block.blanked - span.start
    symbols = demodulate(samples, blanked, reference, carrier, timing.start, with_prefix)
    if symbols is None or not symbols.intact.any():
        return Flag.JAMMED
    tiles, starts = judge_tiles(symbols, reference), span.start + symbols.starts
    if not (tiles.is_even or block.is_cleared):
        return Flag.NARROWBAND
    seen, usable = tiles.seen, tiles.clean.any(axis=0)[reference.band_of]
    if len(block.clipped):
        clipped = np.diff(np.searchsorted(block.clipped, [starts, starts + reference.symbol]).T)
        if CLIP_STRIDE * float(seen @ clipped[:, 0]) > MAX_CLIPPED * len(samples):
            return Flag.CLIPPED
    erased = 1 - float(usable.mean())
    if erased > _MAX_ERASED or tiles.clean.mean() < 1 - _MAX_BRIDGED:
        return Flag.JAMMED

    responses, count, is_clean = symbols.responses, len(starts), bool(tiles.clean.all())
    delays = at_delays(
        responses if is_clean else responses * tiles.clean[:, reference.band_of], reference
    )
    cycles, amplitudes = _follow(delays, round(timing.strongest), tiles.noise)
    turns = turned_back(cycles, count)
    fade_orders = max(2, round(2 * reference.cycles(_FASTEST_FADE_HZ) * len(samples)))
    dip = deepest_dip(amplitudes * turns, seen, fade_orders)
    bridged = Bridged(responses, 0.0, 0.0, 0.0)
    if not is_clean:
        bridged = bridge(responses, tiles, turns, reference)
        delays = at_delays(bridged.responses, reference)

    channel = channel_of(delays, turns, usable, tiles.unevenness, reference)
    orders, left = doppler_orders(reference, len(samples)), 1 - bridged.share
    found = signal_energy(channel, round(timing.strongest), 2 * orders, reference)
    # What moves is missing from the bridged tiles, and their edges scatter some more of it.
    energy = max(found.steady + found.moving / left**1.5, 1e-9)
    moving = min(max(1 - found.steady / energy, 0.0), 1.0)
    steady = turns @ bridged.responses / np.float32(count**0.5)
    lengths = np.array([symbols.starts[0], len(samples) - symbols.starts[-1] - reference.symbol])
    at_ends = _at_ends(
        symbols.ends, lengths / len(samples), bridged.responses, steady, energy * channel.noise
    )
    energy *= 1 + at_ends

    gain = 1 - block.tone_loss(reference.subcarriers[-1] / reference.fft_size)
    if with_prefix:  # A path overlaps its own prefix less the later it comes.
        overlap = max(0.0, 1 - found.weighted_delay / reference.prefix)
        gain *= 1 + (reference.prefix_gain - 1) * overlap
    mean_response = energy * channel.noise / (count * np.count_nonzero(usable) * gain**2)
    power = mean_response * len(usable) * reference.prefix_gain
    power /= reference.fft_size * reference.symbol

    far = timing.far_echoes(reference)
    is_turning = abs(cycles) * count > orders / 8
    if far.share or is_turning or moving > _STEADY or tiles.repeating > 0.02 * mean_response:
        far = _far_echoes(block, span, reference, carrier, timing, tiles)
    # The more a channel varies, the less it is like its mean where it was not seen. And where some
    # energy is found apart from the steady paths, more may hide under the noise.
    scattered = 1 - (1 - moving) / (1 + far.share)
    errors = [
        _MODEL_ERROR,
        found.variance**0.5 / (energy * left**moving),
        (0.3 / count + 1.5 * bridged.span) * moving**0.5 + bridged.share * moving / 2,
        (_HIDDEN * scattered + 10 * (tiles.unevenness - 1)) / energy,
        bridged.misfit,
        at_ends / 2,
        erased * min(max(1.3 * tiles.band_spread, 0.15), 0.7),
        far.error / (1 + far.share),
    ]
    return Stretch(
        power=power * (1 + far.share),
        relative_error=math.hypot(*errors),
        energy=energy / channel.noise_by_order[0],
        noise=tiles.floor / symbols.noise_gain,
        offset_hz=carrier.offset_hz + cycles / reference.symbol * reference.waveform.sample_rate_hz,
        flags=_repairs(tiles) | (Flag.FAR_ECHO if far.share > 0.02 else 0),
        spectrum=np.where(usable, _spectrum(bridged.responses, steady, channel, moving), np.nan),
        dip=dip and _in_samples(dip, starts, span),
    )


def _far_echoes(
    block: Conditioned,
    span: slice,
    reference: Reference,
    carrier: Carrier,
    timing: Timing,
    tiles: Tiles,
) -> FarEchoes:
    """Look for echoes beyond the window again, over twice the Doppler range."""

    def look(samples: Array) -> FarEchoes:
        wider = find_timing(samples[span], reference, carrier, reach=2)
        return wider.placed_as(timing).far_echoes(reference)

    far = look(block.levelled)
    if not far.share or block.levelled is block.samples:
        return far
    # Levelling shifts the balance between paths that take turns.
    shift = (1 - block.levelled_gain) * far.share
    if tiles.clean.mean() > 0.97 and (plain := look(block.samples)).share:
        shift = (plain.share - far.share) / 2
    return FarEchoes(far.share, math.hypot(far.error, shift))


def _follow(delays: Array, strongest: int, noise: float) -> tuple[float, Array]:
    """Follow the strongest paths through the symbols.

    Returns the residual carrier in cycles a symbol, and their amplitudes in units of the noise.
    """
    core = delays.take(np.arange(strongest - CORE, strongest + CORE + 1), axis=1, mode="wrap")
    shape = turned_back(residual_cycles(core[:, CORE]), len(core)) @ core
    scale = math.sqrt(max(float(energy_of(shape)) * noise * delays.shape[1], 1e-300))
    amplitudes = core @ shape.conj().astype(complex) / scale
    return residual_cycles(amplitudes), amplitudes


def _at_ends(ends: Array, shares: Array, responses: Array, steady: Array, energy: float) -> float:
    """The share of the energy to add, where the beacon differs outside the whole symbols."""
    shape = steady.conj() / np.float32(max(float(energy_of(steady)), 1e-30) ** 0.5)
    usual = float(power_of(responses @ shape).mean())
    noise = energy_of(ends).astype(float) / len(shape)
    change = power_of(ends @ shape) - noise - usual
    error, weights = np.sqrt(noise * (noise + 2 * usual)), shares * len(responses) / energy
    is_known = (np.abs(change) > 3 * error) & (error * weights < 0.02) & (noise > 0)
    return max(float((weights * change) @ is_known), -0.5)


def _spectrum(responses: Array, steady: Array, channel: Channel, moving: float) -> Array:
    """The excess of each subcarrier over its noise, in standard deviations of that noise."""
    if moving < _STEADY:
        excess: Array = power_of(steady) / (channel.noise * channel.noise_by_order[0]) - 1
        return excess
    excess = power_of(responses).mean(axis=0) / channel.noise - 1
    return excess * len(responses) ** 0.5


def _repairs(tiles: Tiles) -> Flag:
    """BLANKED if whole symbols were set aside, and NARROWBAND if parts of symbols were."""
    if tiles.clean.all():
        return Flag(0)
    is_wide = tiles.clean.mean(axis=1) < 0.5
    flags = Flag.BLANKED if is_wide.any() else Flag(0)
    return flags | (Flag.NARROWBAND if (~tiles.clean[~is_wide]).sum() > 12 * is_wide.any() else 0)


def _in_samples(dip: Dip, starts: Array, span: slice) -> Dip:
    edges = [span.start, *starts[1:].tolist(), span.stop]
    return dip._replace(first=edges[dip.first], end=edges[dip.end])
