"""The channel over delay and Doppler shift, and its noise, as some OFDM symbols show them."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import (
    DELAY_MARGIN,
    Reference,
    cosines,
    power_of,
    quantile,
)


@dataclass(frozen=True)
class Channel:
    """Delays inside the window hold the beacon. The others tell each Doppler order's noise."""

    responses: Array  # (orders, subcarriers)
    taps: Array  # (orders, window): the correlation with a unit path at each delay
    usable: Array  # (subcarriers,) bool
    noise: float  # The variance of a response
    noise_by_order: Array  # (orders,), in units of `noise`
    shared_noise: Array  # (orders,), complex: its covariance with order 0's, in the same units
    noise_delays: float  # How many independent delays that was measured at
    unevenness: float  # See `Tiles`.


def at_delays(responses: Array, reference: Reference) -> Array:
    """Correlate responses (N, subcarriers) with a unit path at each whole delay: (N, fft_size)."""
    half = len(reference.subcarriers) // 2
    padded = np.zeros((len(responses), reference.fft_size), np.complex64)
    padded[:, -half:], padded[:, 1 : half + 1] = responses[:, :half], responses[:, half:]
    delays: Array = fft.ifft(padded, norm="forward", overwrite_x=True)
    return delays


def channel_of(
    responses: Array,
    turns: Array,
    orders: int,
    usable: Array,
    unevenness: float,
    reference: Reference,
) -> Channel:
    """Resolve responses (symbols, subcarriers) into delays, and their first Doppler orders.

    `turns` (symbols,) undoes the carrier's rotation.
    """
    if orders < len(responses):
        responses = (cosines(len(responses), orders) * turns) @ responses
    else:
        turned = (responses * turns[:, None]).view(np.float32)
        responses = fft.dct(turned, axis=0, norm="ortho", overwrite_x=True).view(np.complex64)
    delays, end = at_delays(responses, reference), reference.window[-1] + 1
    taps = np.concatenate([delays[:, -DELAY_MARGIN:], delays[:, :end]], axis=1)

    outside = delays[:, end:-DELAY_MARGIN]
    power = power_of(outside)
    by_delay = np.ones(len(power), np.float32) @ power
    is_noise = by_delay <= quantile(by_delay) * (1 + 6 * (unevenness / len(power)) ** 0.5)
    count, subcarriers = np.count_nonzero(is_noise), np.count_nonzero(usable)
    by_order = (power @ is_noise.astype(np.float32)).astype(float) / (count * subcarriers) + 1e-30
    noise, independent = (
        float(by_order.sum()) / len(power),
        count * subcarriers / reference.fft_size,
    )
    by_order = np.maximum(by_order / noise, 1e-3)
    # The orders share noise that changes in time.
    shared = outside @ (outside[0].conj() * is_noise) / (count * subcarriers * noise)
    shared *= power_of(shared) > 9 * by_order[0] * by_order / independent
    return Channel(responses, taps, usable, noise, by_order, shared, independent, unevenness)
