"""Readings of a channel with known parameters. It shares no code with the simulator."""

import numpy as np
from scipy.ndimage import map_coordinates

from tests.builders import lawnmower_xy, make_set


def shadowing_db(xy, deviation_db, distance_m, rng):
    """A normal field with an exponential correlation, by filtering white noise on a fine grid."""
    span_m = np.ptp(xy, axis=0).max()
    pixel_m = (span_m + max(6 * distance_m, span_m / 4)) / 768
    steps_m = pixel_m * np.minimum(np.arange(768), 768 - np.arange(768))
    power = np.fft.rfft2(np.exp(-np.hypot(steps_m, steps_m[:, None]) / distance_m)).real.clip(0)
    field = np.fft.irfft2(np.sqrt(power) * np.fft.rfft2(rng.standard_normal((768, 768))))
    return deviation_db * map_coordinates(field, (xy - xy.min(axis=0)).T / pixel_m, order=0)


def fading_db(count, k_factor, rng, memory=0):
    """Rician fading of unit mean power. The scattered part is averaged over `memory` readings."""
    scattered = rng.standard_normal((count + memory, 2)) @ [1, 1j] / np.sqrt(2)
    scattered = np.convolve(scattered, np.ones(memory + 1), "valid") / np.sqrt(memory + 1)
    return 10 * np.log10(np.abs(np.sqrt(k_factor) + scattered) ** 2 / (1 + k_factor))


def channel_set(
    seed,
    xy=None,
    *,
    exponent=2.8,
    deviation_db=5.0,
    distance_m=20.0,
    k_factor=4.0,
    memory=0,
    noise_db=0.0,
    unheard=0.0,
    height_m=30.0,
    transmitter=(-20.0, 100.0, 10.0),
    rows=None,
    **info,
):
    """A set whose mean power is -40 dB at 1 m. The weakest share `unheard` are only limits."""
    rng = np.random.default_rng(seed)
    xy = lawnmower_xy(20, 300, 15, 1.0) if xy is None else xy
    z_m = np.broadcast_to(height_m, len(xy)).astype(float)
    range_m = np.linalg.norm(np.column_stack([xy, z_m]) - transmitter, axis=1)
    level_db = -40 - 10 * exponent * np.log10(range_m)
    level_db += shadowing_db(xy, deviation_db, distance_m, rng)
    level_db += fading_db(len(xy), k_factor, rng, memory) + noise_db * rng.standard_normal(len(xy))
    rows = {"z_m": z_m, "std_error_db": np.full(len(xy), noise_db), **(rows or {})}
    info = {"transmitter_xyz_m": transmitter, "height_datum": "above the ground", **info}
    if not unheard:
        return make_set(xy, level_db, rows, **info)
    below = level_db < (limit_db := np.quantile(level_db, unheard))
    return make_set(xy, np.where(below, np.nan, level_db), rows, **info).with_limits(
        below, limit_db
    )
