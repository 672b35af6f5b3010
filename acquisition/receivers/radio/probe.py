"""The seam through which field code asks whether a block holds the signal."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.radio.settings import FULL_SCALE


class Levels(NamedTuple):
    """The signal and noise power in one block."""

    power_dbfs: float  # Of the signal; NaN if it is not heard.
    noise_dbfs: float
    is_steady: bool = True  # Whether the power can be held against that of a linearity test.
    text: str = ""  # What to show of it, where one level does not say it.


# Measures a complex64 block, given its centre frequency in Hz.
# `processing.kinds.probe_for` makes one.
Probe = Callable[[Array, float], Levels]


def as_complex(samples: Array, step_db: float = 0.0) -> Array:
    """Convert int16 I/Q pairs to complex64 with full scale as 1, amplified by `step_db`."""
    parts = samples.view(np.int16).astype(np.float32)
    parts *= np.float32(10 ** (step_db / 20) / FULL_SCALE)
    return parts.view(np.complex64)


def headroom_db(block: Array) -> float:
    """How far the signal stays below full scale. The top 3 % may be impulses, and do not count."""
    parts = np.abs(block.view(np.float32)[::8])
    # For a Gaussian signal, one sample in 1,000 passes 1.5 times this quantile.
    return -20 * float(np.log10(max(min(1.5 * np.quantile(parts, 0.97), parts.max()), 1e-6)))


def level_dbfs(block: Array) -> float:
    """A block's mean power without its DC offset."""
    return 10 * float(np.log10(max(float(np.var(block[::7])), 1e-20)))
