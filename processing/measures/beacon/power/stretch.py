"""Measures the beacon in a stretch of a block, at one frame timing."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.channel import Channel, channel_of
from radiosurvey.processing.measures.beacon.power.conditioning import (
    CLIP_STRIDE,
    MAX_CLIPPED,
    Conditioned,
)
from radiosurvey.processing.measures.beacon.power.delays import signal_energy
from radiosurvey.processing.measures.beacon.power.following import follow, share_at_ends
from radiosurvey.processing.measures.beacon.power.interference import (
    Bridged,
    Tiles,
    bridge,
    judge_tiles,
)
from radiosurvey.processing.measures.beacon.power.presence import (
    Dip,
    deepest_dip,
)
from radiosurvey.processing.measures.beacon.power.profile import FarEchoes
from radiosurvey.processing.measures.beacon.power.reference import (
    Carrier,
    Reference,
    power_of,
)
from radiosurvey.processing.measures.beacon.power.symbols import demodulate
from radiosurvey.processing.measures.beacon.power.timing import (
    Timing,
    doppler_orders,
    find_timing,
)
from radiosurvey.processing.measures.beacon.power.unseen import unseen_error
from radiosurvey.processing.sets.flags import Flag

_WEAK_SHARE = 0.11  # About -9 dB SNR.
_MAX_ERASED, _MAX_BRIDGED = 0.26, 0.6
MODEL_ERROR = 0.003  # What remains without noise: 0.013 dB.
_FASTEST_FADE_HZ = 500.0
_HIDDEN = 60.0  # In units of the noise.
_STEADY = 0.1  # A channel with less of its energy moving than this needs no wider look.


class Sounding(NamedTuple):
    """The channel as a stretch's symbols show it, for the code that measures delays."""

    responses: Array  # (symbols, subcarriers), with jammed tiles bridged
    turns: Array  # (symbols,): the phasors that undo the carrier's rotation
    usable: Array  # (subcarriers,) bool
    with_prefix: bool  # See `demodulate`.
    repeating: float  # See `Tiles`.
    unit_power: float  # The beacon's power, if each response has a magnitude of 1
    levelled: Array  # The stretch's samples. See `Conditioned`.
    carrier: Carrier
    bridged: float = 0.0  # The share of the tiles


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
    moving: float  # The share of the energy that is not steady
    dip: Dip | None  # In samples of the block
    sounding: Sounding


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
    if not (tiles.is_mild or block.is_cleared):
        return Flag.NARROWBAND
    seen, usable = tiles.seen, tiles.clean.sum(axis=0)[reference.band_of] > 0
    if len(block.clipped):
        clipped = np.diff(np.searchsorted(block.clipped, [starts, starts + reference.symbol]).T)
        if CLIP_STRIDE * float(seen @ clipped[:, 0]) > MAX_CLIPPED * len(samples):
            return Flag.CLIPPED
    erased = 1 - float(usable.mean())
    if erased > _MAX_ERASED or tiles.clean.mean() < 1 - _MAX_BRIDGED:
        return Flag.JAMMED

    count, strongest = len(starts), round(timing.strongest)
    clean = None if tiles.clean.all() else tiles.clean[:, reference.band_of]
    followed = follow(symbols, clean, strongest, tiles.noise, reference)
    fade_orders = max(2, round(2 * reference.cycles(_FASTEST_FADE_HZ) * len(samples)))
    noise_by_symbol = tiles.noise_by_symbol()
    dip = deepest_dip(followed.amplitudes, seen, noise_by_symbol, fade_orders)
    bridged = Bridged(symbols.responses, 0.0, 0.0, 0.0)
    if clean is not None:
        bridged = bridge(symbols.responses, tiles, followed.turns, reference)

    slow = 2 * doppler_orders(reference, len(samples))
    for orders in (slow, count) if tiles.is_even and followed.is_slow(slow) else (count,):
        channel = channel_of(
            bridged.responses, followed.turns, orders, usable, tiles.unevenness, reference
        )
        found = signal_energy(channel, strongest, slow, reference)
        if found.moving < _STEADY * found.steady:
            break
    left = 1 - bridged.share
    # What moves is missing from the bridged tiles, and their edges scatter some more of it.
    energy = max(found.steady + found.moving / left**1.5, 1e-9)
    moving = min(max(1 - found.steady / energy, 0.0), 1.0)
    lengths = np.array([symbols.starts[0], len(samples) - symbols.starts[-1] - reference.symbol])
    at_ends = share_at_ends(followed, symbols, lengths / len(samples), tiles)
    energy *= 1 + at_ends

    mean_response = energy * channel.noise / (count * np.count_nonzero(usable))
    if with_prefix:  # A path overlaps its own prefix less the later it comes.
        overlap = max(0.0, 1 - found.weighted_delay / reference.prefix)
        mean_response /= (1 + (reference.prefix_gain - 1) * overlap) ** 2

    far = timing.profile.far_echoes(timing.start)
    is_turning = abs(followed.cycles) * count > slow / 16
    if far.share or is_turning or moving > _STEADY or tiles.repeating > 0.02 * mean_response:
        far = _far_echoes(block, span, reference, carrier, timing, tiles)
    # The more a channel varies, the less it is like its mean where it was not seen. And where some
    # energy is found apart from the steady paths, more may hide under the noise.
    scattered = 1 - (1 - moving) / (1 + far.share)
    errors = [
        MODEL_ERROR,
        found.variance**0.5 / (energy * left**moving),
        0.3 / count * moving**0.5 + bridged.share * moving / 2,
        1.5 * bridged.span * (moving + _HIDDEN / (3 * energy)) ** 0.5,
        (_HIDDEN * scattered + 10 * (tiles.unevenness - 1)) / energy,
        bridged.misfit,
        bridged.at_ends / 4,
        unseen_error(followed.amplitudes, seen, noise_by_symbol),
        at_ends / 2,
        erased * min(max(1.3 * tiles.band_spread, 0.15), 0.7),
        far.error / (1 + far.share),
    ]
    return Stretch(
        power=beacon_power(mean_response, block, reference) * (1 + far.share),
        relative_error=math.hypot(*errors),
        energy=energy / channel.noise_by_order[0],
        noise=tiles.floor / symbols.noise_gain,
        offset_hz=carrier.offset_hz
        + followed.cycles / reference.symbol * reference.waveform.sample_rate_hz,
        flags=_repairs(tiles) | (Flag.FAR_ECHO if far.share > 0.02 else 0),
        spectrum=_spectrum(channel, 1 if moving < _STEADY else orders, tiles.noise / left),
        moving=moving,
        dip=dip and _in_samples(dip, starts, span),
        sounding=Sounding(
            bridged.responses,
            followed.turns,
            usable,
            with_prefix,
            tiles.repeating,
            beacon_power(1.0, block, reference),
            block.levelled[span],
            carrier,
            bridged.share,
        ),
    )


def beacon_power(mean_response: float, block: Conditioned, reference: Reference) -> float:
    """Convert the mean squared response of a subcarrier to the beacon's power in the samples."""
    gain = block.beacon_gain(reference.subcarriers[-1] / reference.fft_size)
    body_power = mean_response / gain**2 * len(reference.subcarriers) / reference.fft_size**2
    return float(body_power * reference.prefix_gain * reference.fft_size / reference.symbol)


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
        orders = 2 * doppler_orders(reference, span.stop - span.start)
        wider = find_timing(samples[span], reference, carrier, orders)
        return wider.profile.far_echoes(timing.start)

    far = look(block.levelled)
    if not far.share or block.levelled is block.samples:
        return far
    # Levelling shifts the balance between paths that take turns.
    shift = (1 - block.levelled_gain) * far.share
    if tiles.clean.mean() > 0.97 or tiles.noise > 1.5 * tiles.floor:
        shift = max(shift, (look(block.samples).share - far.share) / 2)
    return FarEchoes(far.share, math.hypot(far.error, shift))


def _spectrum(channel: Channel, orders: int, most_noise: float) -> Array:
    """The excess of each subcarrier over its noise, in standard deviations of that noise."""
    by_order = channel.noise * channel.noise_by_order[:orders]
    noise = np.minimum(by_order, 1.5 * most_noise).sum()  # Beyond that, it is the beacon's skirt.
    excess = (power_of(channel.responses[:orders]).sum(axis=0) / noise - 1) * orders**0.5
    return np.where(channel.usable, excess, np.nan)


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
