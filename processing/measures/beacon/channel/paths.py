"""Finds the delays that hold paths, and fits the channel's response with paths at those alone.

The fit leaves out the noise at all other delays, which would otherwise rule the delay spread.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.channel.kernels import RANGE, Kernels
from radiosurvey.processing.measures.beacon.power.channel import at_delays
from radiosurvey.processing.measures.beacon.power.reference import (
    DELAY_MARGIN,
    Reference,
    cosines,
    energy_for,
    power_of,
)
from radiosurvey.processing.measures.beacon.power.stretch import Sounding

_FALSE_PATH = 14.0  # Nats. Noise passes for a path in one block of 10,000.
_ORDER_SHARE = 0.1 * RANGE  # A Doppler order with less of the energy is dropped.
_LEAST_NOISE = 1e-7  # Of the strongest path: it keeps the fit of a noiseless response stable.


class Profile(NamedTuple):
    """A power delay profile, in which a path's peak is its power."""

    power: Array  # (delays,), without the noise's mean
    is_path: Array  # (delays,) bool: above the noise, and within the dynamic range
    noise: Array  # (orders,): the noise's mean in each Doppler order
    hidden: float  # The power of the strongest path that the noise would hide


class Paths(NamedTuple):
    """A response as a sum of paths at whole delays, which together stand for any between them."""

    delays: Array  # (N,): in samples after the start of the prefix, rising
    amplitudes: Array  # (times, N): in equal parts of the block; the powers add up over them
    noise: float  # The noise's energy in one dimension of one part


def doppler_rows(sounding: Sounding, orders: int) -> Array:
    """(orders, subcarriers): the mean response, and its changes in the block as a cosine series."""
    count = len(sounding.responses)
    weights = cosines(count, orders) * (sounding.turns / np.float32(count**0.5))
    weights[1:] /= (1 - sounding.bridged) ** 0.75  # Bridged tiles lack what moves.
    rows: Array = weights @ sounding.responses
    return rows


def profile_of(power: Array, nats: float = _FALSE_PATH, alike: float = 1.0) -> Profile:
    """Judge the power (orders, delays) of a response, most of whose delays hold only noise.

    The noise may be the same in as many as `alike` orders.
    """
    middle = power.shape[1] // 4
    noise = np.partition(power[:, ::2], middle)[:, middle] / np.float32(0.693) + 1e-30
    total = power.sum(axis=0) - noise.sum()
    steady_level = energy_for(nats, 1)
    is_steady, hidden = power[0] > steady_level * noise[0], steady_level * float(noise[0])
    is_path = is_steady
    if len(power) > 1:
        level = alike * energy_for(nats, len(power) / alike)
        is_path = is_steady | ((1 / noise) @ power > level)
        if power[0].max() < 0.9 * total.max():  # Where the strongest path fades, all may.
            hidden = max(hidden, (level - len(power)) * float(noise.sum()) / len(noise))
    return Profile(total, is_path & (total > RANGE * total.max()), noise, hidden)


def fit_paths(rows: Array, profile: Profile, kernels: Kernels, reference: Reference) -> Paths:
    """Fit `doppler_rows` by least squares, with each delay weighted by its power in the profile."""
    size, skirt = kernels.size, np.arange(-kernels.skirt, kernels.skirt + 1)
    earliest = (reference.prefix - size) // 2
    near = np.zeros(size, bool)
    near[(np.flatnonzero(profile.is_path)[:, None] + skirt - earliest) % size] = True
    delays = np.flatnonzero(near) + earliest
    around = profile.power[(delays[:, None] + skirt) % size]
    prior = np.maximum(profile.power[delays], 0) + 0.03 * around.max(axis=1)
    noise = float(profile.noise.sum()) / len(rows) / kernels.window_loss
    noise = max(noise, _LEAST_NOISE * float(prior.max()))

    gram = kernels.overlap[delays[:, None] - delays]
    gram.ravel()[:: len(delays) + 1] += noise / (prior + noise)
    taps = at_delays(rows, reference)[:, delays] / kernels.count
    amplitudes = linalg.lapack.zposv(gram, taps.T)[1].T
    energies = (amplitudes.conj() * taps).real.sum(axis=1)
    dimensions = len(delays) / kernels.resolution
    least = _ORDER_SHARE * energies.sum() + (dimensions + 4 * dimensions**0.5) * noise
    orders = 1 + int(np.flatnonzero(energies > least).max(initial=0))
    return Paths(delays, cosines(orders, orders).T @ amplitudes[:orders], noise)


def symbol_gain(delays: Array, sounding: Sounding, reference: Reference) -> Array:
    """The share of a path's amplitude that the symbols see, at delays after the prefix's start."""
    prefix = reference.prefix
    gain: Array = 1 - np.maximum(np.maximum(delays - prefix, -delays), 0) / reference.fft_size
    if sounding.with_prefix:
        gain = gain + (reference.prefix_gain - 1) * np.maximum(1 - np.abs(delays) / prefix, 0)
    return gain


def windowed_power(rows: Array, kernels: Kernels, reference: Reference) -> Array:
    """(orders, fft_size): the power of `doppler_rows` at each whole delay, with low sidelobes."""
    taps = at_delays(rows * kernels.window, reference)
    # The unused centre subcarrier is missing from each delay alike, and shows where no path is.
    empty = taps[:, reference.prefix + DELAY_MARGIN : -DELAY_MARGIN]
    taps -= empty.sum(axis=1, keepdims=True) / empty.shape[1]
    return power_of(taps)
