"""A block's complex frequency response and power delay profile, on the scale of its level."""

import numpy as np

from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.channel.delays import Measured
from radiosurvey.processing.measures.beacon.channel.kernels import kernels_for
from radiosurvey.processing.measures.beacon.channel.paths import symbol_gain, windowed_power
from radiosurvey.processing.measures.beacon.power.reference import DELAY_MARGIN, Reference, phasors
from radiosurvey.processing.measures.beacon.power.stretch import Sounding
from radiosurvey.processing.sets.info import ResponseAxes

_DROPPED_BITS = 13  # Of a float's 23. The rounding is 70 dB below the response, and packs well.
_STEPS_PER_DB = 32


def axes_of(waveform: Waveform) -> ResponseAxes:
    """The frequencies of a waveform's responses, and the delays of its profiles."""
    return ResponseAxes(
        frequency_hz=waveform.frequency_hz,
        spacing_hz=waveform.sample_rate_hz / waveform.subcarriers,
        subcarriers=waveform.used_subcarriers,
        delay_step_s=1 / waveform.sample_rate_hz,
        first_delay=-DELAY_MARGIN,
        delays=waveform.prefix_samples + 2 * DELAY_MARGIN + 1,
    )


def response_of(
    measured: Measured, sounding: Sounding, reference: Reference
) -> tuple[Array, Array]:
    """Return the mean response (subcarriers,), and the profile in dBFS at `reference.window`.

    The first path has delay 0 and phase 0 in both. A jammed subcarrier is NaN.
    """
    kernels, first = kernels_for(reference, sounding.usable.tobytes()), measured.first
    rows = measured.rows * phasors(reference.subcarriers * (first / reference.fft_size))
    rows *= np.float32(sounding.unit_power**0.5)
    gain = symbol_gain(reference.window + first, sounding, reference)
    power = windowed_power(rows, kernels, reference).sum(axis=0)[reference.window]
    profile_db = 10 * np.log10(np.maximum(power / gain**2, 1e-30))
    turn = np.exp(-1j * np.angle(rows[0] @ kernels.window)) / np.average(gain, weights=power)
    response = np.where(measured.usable, rows[0] * turn, np.nan)
    return response, profile_db


def compact_response(response: Array) -> Array:
    """Round complex values to three digits, as complex64."""
    bits = np.array(response, np.complex64).view(np.uint32)
    bits += np.uint32(1 << _DROPPED_BITS - 1)
    bits &= ~np.uint32((1 << _DROPPED_BITS) - 1)
    return bits.view(np.complex64)


def compact_levels(levels_db: Array) -> Array:
    """Round levels to 0.03 dB."""
    rounded: Array = np.rint(levels_db * _STEPS_PER_DB) / _STEPS_PER_DB
    return rounded
