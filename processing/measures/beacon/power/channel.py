"""The channel over delay and Doppler shift, and its noise, as some OFDM symbols show them."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import (
    DELAY_MARGIN,
    Reference,
    power_of,
    quantile,
)

_NOISE_DELAYS = 240


@dataclass(frozen=True)
class Channel:
    """Delays inside the window hold the beacon. The others tell each Doppler order's noise."""

    taps: Array  # (symbols, window): the correlation with a unit path at each delay
    usable: Array  # (subcarriers,) bool
    noise: float  # The variance of a response
    noise_by_order: Array  # (symbols,), in units of `noise`
    noise_delays: int  # How many delays that was measured at
    unevenness: float  # See `Tiles`.


def at_delays(responses: Array, reference: Reference) -> Array:
    """Correlate responses (N, subcarriers) with a unit path at each whole delay: (N, fft_size)."""
    half = len(reference.subcarriers) // 2
    padded = np.zeros((len(responses), reference.fft_size), np.complex64)
    padded[:, -half:], padded[:, 1 : half + 1] = responses[:, :half], responses[:, half:]
    delays: Array = fft.ifft(padded, norm="forward", overwrite_x=True)
    return delays


def channel_of(
    delays: Array, turns: Array, usable: Array, unevenness: float, reference: Reference
) -> Channel:
    """Make the channel from `at_delays`. `turns` (symbols,) undoes the carrier's rotation."""
    turns, end = turns[:, None], reference.window[-1] + 1
    taps = np.empty((len(delays), len(reference.window)), np.complex64)
    np.multiply(delays[:, -DELAY_MARGIN:], turns, out=taps[:, :DELAY_MARGIN])
    np.multiply(delays[:, :end], turns, out=taps[:, DELAY_MARGIN:])

    beyond = delays[:, end:-DELAY_MARGIN]
    beyond = beyond[:, :: max(1, beyond.shape[1] // _NOISE_DELAYS)] * turns
    orders = fft.dct(beyond.view(np.float32), axis=0, norm="ortho", overwrite_x=True)
    power = power_of(orders.view(np.complex64))
    by_delay = np.ones(len(power), np.float32) @ power
    is_noise = by_delay <= quantile(by_delay) * (1 + 5 * (unevenness / len(power)) ** 0.5)
    count = np.count_nonzero(is_noise)
    by_order = (power @ is_noise.astype(np.float32)).astype(float) / (count * usable.sum())
    by_order += 1e-30
    noise = float(by_order.mean())
    return Channel(taps, usable, noise, np.maximum(by_order / noise, 1e-3), count, unevenness)
