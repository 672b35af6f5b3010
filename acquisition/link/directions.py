"""Directions as vectors and as angles, in frames of north, east, down or forward, right, down."""

import numpy as np
from numpy.typing import ArrayLike

from radiosurvey.acquisition.core.arrays import Array


def angles_deg(direction: ArrayLike) -> tuple[Array, Array]:
    """Return the azimuth (0 to 360, clockwise) and elevation (up) of vectors (..., 3)."""
    forward, right, down = np.moveaxis(np.asarray(direction, float), -1, 0)
    azimuth_deg = (np.degrees(np.arctan2(right, forward)) + 360) % 360
    return azimuth_deg, np.degrees(np.arctan2(0 - down, np.hypot(forward, right)))


def unit_vectors(azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Array:
    """Return the vectors (..., 3) with some azimuths and elevations, which broadcast."""
    around, up = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
    return np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), -np.sin(up)], -1)


def into_frame(direction: ArrayLike, attitude_deg: ArrayLike) -> Array:
    """Express vectors (..., 3) in a frame that is turned by roll, pitch and yaw (..., 3).

    The frame is first yawed to the right, then pitched up, then rolled to the right.
    """
    forward, right, down = np.moveaxis(np.asarray(direction, float), -1, 0)
    roll, pitch, yaw = np.moveaxis(np.radians(attitude_deg), -1, 0)
    forward, right = _turned(forward, right, yaw)
    down, forward = _turned(down, forward, pitch)
    right, down = _turned(right, down, roll)
    return np.stack([forward, right, down], axis=-1)


def _turned(first: Array, second: Array, angle: Array) -> tuple[Array, Array]:
    cos, sin = np.cos(angle), np.sin(angle)
    return cos * first + sin * second, cos * second - sin * first
