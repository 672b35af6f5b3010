"""The mean delay and the delay spread of fitted paths, and whether the band resolves them.

A path's delay is the slope of its phase over frequency. So the moments of the delays follow from
the response H and its derivative, as in var = <|H'|²> / <|H|²> - |<H' H*>|² / <|H|²>², where <> is
a weighted mean over the band. That is exactly 0 for one path: no window has widened it.
"""

from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.channel.kernels import FINE, Kernels
from radiosurvey.processing.measures.beacon.channel.paths import Paths
from radiosurvey.processing.measures.beacon.power.reference import power_of, quantile

STEADY_SHARE = 0.375  # Of a block: what is measured if the timing jumps in the rest.
_SLIP = 1.0  # Samples², as the variance of a timing that slips by up to 3.5 samples in the block.
_JUMP = 0.002  # Of the variance. A mean delay that changes less in the block does no harm.
_FRONT = 0.7  # Resolutions before the first path.
_AGREEMENT = 0.06
_WIDE = 1.5  # Resolutions. Unresolved paths alone never show a spread as large.


class Moments(NamedTuple):
    """A channel's delays, in samples."""

    first: float  # The first path's
    mean: float
    spread: float
    power: float
    is_resolved: bool
    steady_end: int = 0  # If the timing jumps: -1 if the start is free of that, and 1 if the end is


def moments_of(paths: Paths, least_path: float, least_echo: float, kernels: Kernels) -> Moments:
    """Measure paths. The first is the earliest whose power is `least_path` or more.

    They are not resolved if under `least_echo` of their power stands apart from the rest.
    """
    delays, amplitudes = paths.delays, paths.amplitudes
    both = np.concatenate([amplitudes, amplitudes * delays])  # H, and then H', at each time
    products = both.conj() @ kernels.tapered.take(delays[:, None] - delays, axis=1) @ both.T
    own, times = products.diagonal(0, 1, 2).real, len(amplitudes)
    # These are (tapers, times).
    powers, seconds, firsts = own[:2, :times], own[:2, times:], products[:2].diagonal(times, 1, 2)
    power = powers.sum(axis=1)
    mean = firsts.sum(axis=1) / power
    variance = seconds.sum(axis=1) / power - np.abs(mean) ** 2
    # A sample clock that is off moves all paths together in the block. That is no spread.
    centres = firsts[0].real / powers[0]
    slip = float(powers[0] @ (centres - mean[0].real) ** 2 / power[0])
    steady_end = _steady_end(centres) if slip > _JUMP * variance[0] else 0
    slip = slip if slip < _SLIP else 0.0
    spread, other = np.sqrt(np.maximum(variance - slip, 0)).tolist()

    # What a cubic over the band explains may be one path, its close neighbours, or a filter.
    fine = np.rint(FINE * (centres[:, None] - delays)).astype(int) % len(kernels.smooth)
    smooth = power_of(amplitudes[:, None] @ kernels.smooth.take(fine, axis=0)).sum(axis=(1, 2))
    whole = own[2, :times]
    rough = (whole - smooth - paths.noise * len(delays) / kernels.resolution) / whole
    # The spread of paths that are resolved does not depend on how the band is weighted.
    is_resolved = quantile(rough, 0.4) > least_echo and (
        spread > _WIDE * kernels.resolution or abs(other - spread) < _AGREEMENT * spread
    )
    first = _first_path(paths, least_path, kernels) + slip**0.5
    return Moments(first, float(mean[0].real), spread, float(power[0]), is_resolved, steady_end)


def _steady_end(centres: Array) -> int:
    """Tell a jump from fading, by the mean delay in each part of a block: it rests at one end."""
    if (count := int(STEADY_SHARE * len(centres))) < 2:
        return 0
    start, end = centres[:count].var(), centres[-count:].var()
    if min(start, end) > 0.02 * centres.var():
        return 0
    return -1 if start < end else 1


def _first_path(paths: Paths, least_path: float, kernels: Kernels) -> float:
    """Place the first path by the steepness of the profile's front, which later ones spare."""
    reach = 6 * kernels.skirt
    near = paths.delays < paths.delays[0] + 2 * reach
    steps = FINE * paths.delays[0] + np.arange(FINE * reach)
    lobes = kernels.lobe.take(steps - FINE * paths.delays[near, None])
    power: Array = power_of(paths.amplitudes[:, near].astype(np.complex64) @ lobes).sum(axis=0)
    ahead = np.interp(power[1:] / power[:-1], kernels.rises, kernels.before) / FINE
    is_path = power[1:] >= min(0.4 * least_path, 0.5 * power.max())
    at = int(np.argmax(is_path & (ahead <= _FRONT * kernels.resolution)))
    return float(steps[at] / FINE + ahead[at])
