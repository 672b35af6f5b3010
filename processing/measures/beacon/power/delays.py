"""Measures the energy that lies at the delays and Doppler shifts where there is signal.

Each dimension looked at adds noise, and each one skipped may hide signal. So a set of dimensions
is counted if it holds significant energy, or if the signal is strong enough for its noise to be
harmless. Energies here are in units of one response's noise.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft, linalg

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.power.reference import Reference, power_of
from radiosurvey.processing.measures.beacon.power.symbols import Symbols

CORE = 6  # Delays within this many samples of the strongest path always count.
_SKIRT = 2
_ECHO, _ECHO_SHARE = 9.0, 0.003
_MAX_SELECTED = 96
_SIGNIFICANT = 3.0  # Standard deviations.
_AFFORDABLE = 0.05  # Dimensions for each unit of energy: they add 1 % to the standard error.


@dataclass(frozen=True)
class Energy:
    """The beacon's energy in a block, in units of one response's noise."""

    total: float  # Noise subtracted
    variance: float
    weighted_delay: float  # The mean distance of the energy from the window's start, in samples


def signal_energy(
    symbols: Symbols, turns: Array, response: Array, strongest: int, reference: Reference
) -> Energy:
    """Sum the beacon's energy over the delays and Doppler shifts that hold signal.

    `turns` has unit norm, and sums the symbols coherently into `response`.
    """
    usable, noise = symbols.usable, symbols.noise
    mask, steady = usable.tobytes(), _at_delays(response, reference)[reference.window]
    whole = _basis(reference, mask, reference.window.tobytes())
    in_window = float(power_of(whole @ steady).sum())
    # Interference that repeats with the frame escapes the noise estimate, but shows outside.
    spare = int(usable.sum()) - len(whole)
    outside = (float(power_of(response).sum()) - in_window) / max(spare, 1)
    steady_noise = outside if spare and outside > noise * (1 + 3 / spare**0.5) else noise

    profile = power_of(steady) / (usable.sum() * steady_noise)
    selected = _select(profile, reference.window, strongest)
    basis = _basis(reference, mask, (selected - selected[0]).tobytes())
    # Rows: Doppler orders, from the steady part up.
    delays = symbols.responses @ reference.steering[:, selected - reference.window[0]]
    parts = (delays * (turns * len(turns) ** 0.5)[:, None]) @ basis.T
    orders = power_of(fft.dct(parts, axis=0, norm="ortho")).sum(axis=1, dtype=float)

    # Fitting the carrier gains half a unit.
    total = (orders[0] - len(basis) * steady_noise) / noise - 0.5
    dimensions = len(basis) * (steady_noise / noise) ** 2
    diffuse_count = len(whole) - len(basis)
    diffuse = (in_window - orders[0] - diffuse_count * steady_noise) / noise
    if _counts(diffuse, diffuse_count * (steady_noise / noise) ** 2, total):
        total, dimensions = total + diffuse, len(whole) * (steady_noise / noise) ** 2
    variance = 2 * max(total, 0) * steady_noise / noise + dimensions

    first = 1
    while first < len(orders):
        band = orders[first : 2 * first + 1]
        count = len(band) * len(basis)
        moving = band.sum() / noise - count
        if _counts(moving, count, total):
            total, variance = total + moving, variance + count + 2 * max(moving, 0)
        first = 2 * first + 1

    weights = np.maximum(profile[selected - reference.window[0]] - 1, 1e-9)
    return Energy(total, variance, float(np.average(np.abs(selected), weights=weights)))


def _at_delays(response: Array, reference: Reference) -> Array:
    """The correlation of a response with a unit path at each whole delay."""
    padded = np.zeros(reference.fft_size, np.complex64)
    padded[reference.subcarriers] = response
    delays: Array = fft.ifft(padded, norm="forward", overwrite_x=True)
    return delays


def _counts(energy: float, dimensions: float, total: float) -> bool:
    return bool(dimensions <= _AFFORDABLE * total or energy > _SIGNIFICANT * dimensions**0.5)


def _select(profile: Array, window: Array, strongest: int) -> Array:
    threshold = max(_ECHO, _ECHO_SHARE * float(profile.max()))
    if np.count_nonzero(profile > threshold) > _MAX_SELECTED:
        return window
    echoes = np.convolve(profile > threshold, np.ones(2 * _SKIRT + 1), mode="same") > 0
    selected: Array = window[echoes | (np.abs(window - strongest) <= CORE)]
    return selected


@lru_cache(maxsize=64)
def _basis(reference: Reference, mask: bytes, delays: bytes) -> Array:
    """Rows that turn correlations at these delays into orthonormal coordinates.

    Whole delays are closer than the band resolves, so they span every fractional delay between
    them with fewer dimensions than their number.
    """
    lags = np.frombuffer(delays, int)
    overlap = _at_delays(np.frombuffer(mask, bool), reference)
    gram = overlap[lags[:, None] - lags]
    values, vectors = linalg.eigh(gram if 0 in mask else gram.real.astype(float))
    kept = values > 1e-3 * values[-1]
    basis: Array = (vectors[:, kept] / np.sqrt(values[kept])).conj().T.astype(np.complex64)
    return basis
