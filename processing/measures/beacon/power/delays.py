"""Measures the energy that lies at the delays and Doppler shifts where there is signal.

Each dimension looked at adds noise, and each one skipped may hide signal. So a set of dimensions
is counted if it holds significant energy, or if the signal is strong enough for its noise to be
harmless. Energies here are in units of one response's noise.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import linalg

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.channel import Channel, at_delays
from radiosurvey.processing.measures.beacon.power.reference import (
    Reference,
    energy_for,
    energy_of,
    evidence,
    power_of,
)

CORE = 6  # Delays within this many samples of the strongest path always count.
_SKIRT = 2
_ECHO, _ECHO_SHARE = 9.0, 0.003
_MAX_SELECTED = 96
_SIGNIFICANT = 4.0  # Nats: about three standard deviations.
_AFFORDABLE = 0.05  # Dimensions for each unit of energy: they add 1 % to the standard error.
_MAX_DIFFUSE = 0.04  # Of the energy. With more between the selected delays, all of them count.


@dataclass(frozen=True)
class Energy:
    """The beacon's energy inside the delay window, with the noise subtracted."""

    steady: float
    moving: float
    variance: float
    weighted_delay: float  # The mean distance of the energy from the window's start, in samples


def signal_energy(channel: Channel, strongest: int, orders: int, reference: Reference) -> Energy:
    """Sum the beacon's energy. Paths are sought in the first `orders` Doppler orders."""
    taps, window, mask = channel.taps, reference.window, channel.usable.tobytes()
    noise, steady_noise = channel.noise, float(channel.noise_by_order[0])
    slow = taps[:orders]
    chosen, weights = _choose_delays(slow, channel, np.abs(window - strongest) <= CORE, reference)
    selected = window[chosen]
    basis = _basis(reference, mask, (selected - selected[0]).tobytes())
    parts = taps[:, chosen] @ basis.T  # Rows: Doppler orders.
    by_order = energy_of(parts).astype(float) / noise

    # Fitting the carrier gains half a unit.
    steady, dimensions = by_order[0] - (len(basis) + 0.5) * steady_noise, len(basis)
    whole = _basis(reference, mask, window.tobytes())
    diffuse = (float(energy_of(whole @ slow[0])) / noise - by_order[0]) / steady_noise
    count = len(whole) - len(basis)
    if count and (
        count <= _AFFORDABLE * steady
        or evidence(diffuse, count) > _SIGNIFICANT * _scatter(count, channel)
    ):
        steady, dimensions = steady + (diffuse - count) * steady_noise, len(whole)
    coincidence = min((1 + channel.unevenness) / 2, 2.5)  # Of strong signal with strong noise
    variance = 2 * max(steady, 0) * steady_noise * coincidence
    variance += dimensions * _scatter(dimensions, channel) * steady_noise**2

    # A change of gain or phase keeps the steady channel's shape, and needs one dimension an order.
    overlaps = parts @ parts[0].conj().astype(complex) / noise - len(basis) * channel.shared_noise
    along = power_of(overlaps) / max(by_order[0], 1e-300)
    moved = 0.0
    for energies, width in ((along, 1), (by_order - along, len(basis) - 1)):
        end = _orders_that_count(energies, width, steady, channel)
        own = channel.noise_by_order[1:end]
        energy = float(energies[1:end].sum() - width * own.sum())
        moved += energy
        variance += width * float(own @ own) * _scatter(width, channel)
        if end > orders:
            variance += (0.5 * _in_spikes(channel) * width * end / channel.responses.size) ** 2
        variance += 2 * max(energy, 0) * float(own[:4].max(initial=0)) * coincidence
    weights = weights[chosen]
    return Energy(steady, moved, variance, float(np.abs(selected) @ weights / weights.sum()))


def _scatter(width: float, channel: Channel) -> float:
    """The variance of the noise in some delay dimensions, over that of even and known noise."""
    return channel.unevenness * (1 + width / channel.noise_delays)


def _in_spikes(channel: Channel) -> float:
    """The noise by which single subcarriers stand out, as under a weak and narrow hopper.

    Such noise does not spread evenly over the delays, so it cannot be subtracted exactly.
    """
    fast = channel.responses[len(channel.responses) // 2 :]
    levels = power_of(fast).mean(axis=0) / channel.noise
    is_spike = levels > 1 + 4 / len(fast) ** 0.5
    return float((levels[is_spike] - 1).sum()) * len(channel.responses)


def _choose_delays(
    slow: Array, channel: Channel, core: Array, reference: Reference
) -> tuple[Array, Array]:
    """Mark the window's delays that hold paths, from `slow` (orders, window), and weigh them."""
    usable, noise = np.count_nonzero(channel.usable), channel.noise_by_order[: len(slow)]
    profiles = power_of(slow) / np.float32(usable * channel.noise)
    still, moving = profiles[0] / noise[0], (1 / noise[1:]) @ profiles[1:]
    excess = profiles.sum(axis=0) - noise.sum()
    is_echo = still > _ECHO
    if len(slow) > 1:
        is_echo |= moving > energy_for(7.0, len(slow) - 1) * channel.unevenness**0.5
    is_echo &= excess > _ECHO_SHARE * excess.max()
    chosen = core | (np.convolve(is_echo, np.ones(2 * _SKIRT + 1), mode="same") > 0)

    rest, density = ~chosen, usable / reference.fft_size  # Dimensions for each whole delay
    is_diffuse = np.count_nonzero(chosen) > _MAX_SELECTED
    if rest.any() and excess @ rest > _MAX_DIFFUSE * (excess @ chosen):
        count = density * np.count_nonzero(rest)
        for profile, dimensions in ((still, count), (still + moving, count * len(slow))):
            nats = evidence(density * float(profile @ rest), dimensions)
            is_diffuse |= nats > _SIGNIFICANT * _scatter(count, channel)
    return chosen | is_diffuse, np.maximum(np.where(is_echo, excess, still - 1), 1e-9)


def _orders_that_count(energies: Array, width: int, steady: float, channel: Channel) -> int:
    """How many Doppler orders count, of `width` dimensions each. They are judged in octaves.

    The octave after a clearly significant one counts too, for it holds what is left of that.
    """
    totals, end, first = np.cumsum(energies / channel.noise_by_order).tolist(), 1, 1
    while first < len(totals) and width:
        last = min(2 * first + 1, len(totals))
        count, scatter = (last - first) * width, _scatter(width, channel)
        nats = evidence(totals[last - 1] - totals[first - 1], count) / scatter
        if nats > _SIGNIFICANT:
            end = min(2 * last + 1, len(totals)) if nats > 2 * _SIGNIFICANT else last
        elif count * scatter <= _AFFORDABLE * steady:
            end = max(end, last)
        first = last
    return end


@lru_cache(maxsize=256)
def _basis(reference: Reference, mask: bytes, delays: bytes) -> Array:
    """Rows that turn correlations at these delays into orthonormal coordinates.

    Whole delays are closer than the band resolves, so they span every fractional delay between
    them with fewer dimensions than their number.
    """
    lags = np.frombuffer(delays, int)
    overlap = at_delays(np.frombuffer(mask, bool)[None], reference)[0]
    gram = overlap[lags[:, None] - lags]
    values, vectors = linalg.eigh(gram if 0 in mask else gram.real.astype(float))
    kept = values > 1e-3 * values[-1]
    basis: Array = (vectors[:, kept] / np.sqrt(values[kept])).conj().T.astype(np.complex64)
    return basis
