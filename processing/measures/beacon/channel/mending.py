"""Mends the few subcarriers that narrow interference, or the removal of a tone, has spoilt.

They would spread over the delays as a ripple, whose crests would pass for weak paths.
"""

import numpy as np
from scipy import fft

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.measures.beacon.channel.kernels import Kernels
from radiosurvey.processing.measures.beacon.channel.paths import Profile, fit_paths
from radiosurvey.processing.measures.beacon.power.reference import (
    Reference,
    cosines,
    power_of,
    quantile,
)

_STRONG = 0.02  # Of the strongest path. No ripple reaches this.
_OUTLIER = 8.0  # Times the usual misfit
_PASSES = 3


def has_outliers(rows: Array) -> bool:
    """Whether some subcarrier stands out in the last Doppler orders, which hold mostly noise."""
    power = power_of(rows[-2:]).ravel()
    return bool(power.max() > 2 * _OUTLIER * power.sum() / len(power))


def mended(
    rows: Array, usable: Array, profile: Profile, kernels: Kernels, reference: Reference
) -> tuple[Array, Array]:
    """Fill in the subcarriers that are far from what the strong paths give, and mark them."""
    is_strong = profile.is_path & (profile.power > _STRONG * profile.power.max())
    strong, result = profile._replace(is_path=is_strong), rows
    for _ in range(_PASSES):  # The first fit is itself drawn toward the outliers.
        paths = fit_paths(result, strong, kernels, reference)
        orders, taps = len(paths.amplitudes), np.zeros((len(rows), kernels.size), np.complex64)
        taps[:orders, paths.delays] = cosines(orders, orders) @ paths.amplitudes
        fitted = fft.fft(taps, overwrite_x=True)[:, reference.subcarriers]
        misfit = power_of(rows - fitted).sum(axis=0) * usable
        if not (is_spoilt := misfit > _OUTLIER * quantile(misfit[usable])).any():
            return rows, is_spoilt
        result = np.where(is_spoilt, fitted, rows)
    return result, is_spoilt
