"""A shortcut for the usual block: a strong and nearly steady beacon with no harmful interference.

Such a beacon needs no search over delays and Doppler shifts. The block is checked for every other
case, and left to `measure_stretch` at the first sign of one.
"""

import cmath
import math

import numpy as np

from radiosurvey.processing.measures.beacon.power.conditioning import Conditioned
from radiosurvey.processing.measures.beacon.power.interference import judge_tiles
from radiosurvey.processing.measures.beacon.power.reference import (
    Carrier,
    Reference,
    energy_of,
    phasors,
    power_of,
)
from radiosurvey.processing.measures.beacon.power.stretch import (
    MODEL_ERROR,
    Sounding,
    Stretch,
    beacon_power,
)
from radiosurvey.processing.measures.beacon.power.symbols import demodulate
from radiosurvey.processing.measures.beacon.power.timing import strongest_path
from radiosurvey.processing.sets.flags import Flag

_STRONG = 0.2  # Of the block's power: an SNR of -6 dB.
_MIN_ENERGY = 20.0  # For each subcarrier, in units of the noise
_MAX_ECHO = 0.01  # Of the beacon's power, in noise that repeats with the frame
_MAX_CHANGE = 0.25  # Of the amplitude
_NOISE_ERROR = 0.01


def measure_plain(block: Conditioned, reference: Reference, carrier: Carrier) -> Stretch | None:
    """Measure a whole block, or return None if it is not plain."""
    samples, lag = block.samples, round(reference.frame * (1 - reference.clock_error(carrier)))
    if len(samples) < lag + 2 * reference.symbol or len(block.clipped):
        return None
    later = samples[lag : 2 * lag]
    likeness = complex(np.vdot(samples[: len(later)], later)) / max(float(energy_of(later)), 1e-30)
    if abs(likeness) < _STRONG:
        return None
    turned = cmath.phase(likeness) / (2 * math.pi) - reference.cycles(carrier.offset_hz) * lag
    cycles = (turned - round(turned)) / lag  # What is left of the carrier, for each sample

    start = (strongest_path(samples, reference, carrier) - reference.prefix // 4) % reference.frame
    symbols = demodulate(samples, block.blanked, reference, carrier, start, with_prefix=False)
    if symbols is None or not symbols.intact.all():
        return None
    tiles, responses = judge_tiles(symbols, reference), symbols.responses
    if not tiles.is_mild:
        return None

    # The channel is taken as one frequency response, times an amplitude for each symbol.
    count, width, noise = *responses.shape, tiles.noise
    turns = symbols.turns * phasors(-cycles * reference.symbol * np.arange(count + 2))
    shape = turns[1:-1] @ responses
    scale = math.sqrt(max(float(np.vdot(shape, shape).real) * noise, 1e-300))
    amplitudes = (symbols.rows @ shape.conj()).astype(complex) * turns / scale
    whole = amplitudes[1:-1]
    usual = float(np.vdot(whole, whole).real) / count
    energy, dimensions = usual * count - (width + count), width + count
    if (
        energy < _MIN_ENERGY * width
        or tiles.repeating * responses.size > _MAX_ECHO * energy * noise
    ):
        return None
    margins = np.full(count + 2, 4.0)
    margins[[0, -1]] *= np.sqrt(energy_of(symbols.rows[[0, -1]]) / (width * noise))
    changes = np.abs(np.abs(amplitudes) - usual**0.5) * (margins > 0)
    if (changes > _MAX_CHANGE * usual**0.5 + margins).any():
        return None

    # Paths that fade apart change the response's shape. That counts, if the noise lets it be told.
    rest = float(np.vdot(responses, responses).real) / noise - responses.size - energy
    doubt = responses.size * _NOISE_ERROR
    variance = 2 * energy + dimensions * tiles.unevenness
    if tiles.is_even and doubt < MODEL_ERROR * energy:
        energy, variance = energy + rest, variance + doubt**2 / 4
    elif abs(rest) > (1.5 * doubt if tiles.is_even else MODEL_ERROR * energy):
        return None
    step = count // 4
    drift = cmath.phase(np.vdot(whole[:-step], whole[step:])) / (2 * math.pi * step)
    steady = abs(phasors(-drift * np.arange(count)) @ whole) ** 2 / count
    moving = min(max(1 - steady / energy, 0.0), 1.0)
    cycles += drift / reference.symbol
    return Stretch(
        power=beacon_power(energy * noise / responses.size, block, reference),
        relative_error=math.hypot(variance**0.5 / energy, MODEL_ERROR, 0.5 / count * moving**0.5),
        energy=energy,
        noise=tiles.floor / symbols.noise_gain,
        offset_hz=carrier.offset_hz + cycles * reference.waveform.sample_rate_hz,
        flags=Flag(0),
        spectrum=power_of(shape) / (count * noise) - 1,
        moving=moving,
        dip=None,
        sounding=Sounding(
            responses,
            turns[1:-1] * phasors(-drift * np.arange(count)),
            np.ones(width, bool),
            False,
            tiles.repeating,
            beacon_power(1.0, block, reference),
            block.levelled,
            carrier,
        ),
    )
