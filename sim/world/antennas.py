"""The simulated antennas: how they are pointed, and what the airframe does to the receiver's.

Vectors are (..., 3): north, east and down in the world, and forward, right and down on a body.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.link.antenna import Antenna

TO_NED = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])  # From east, north and up.
_SHADOW_WIDTH_RAD = 0.45
_RIPPLES = (
    (2, 0.15),
    (4, 0.15),
    (7, 0.06),
)  # Lobes in a turn, and their depth beside the shadow's.


def angles_deg(vectors: Array) -> tuple[Array, Array]:
    """Return the azimuth, clockwise from 0 to 360, and the elevation of vectors."""
    level = vectors[..., 0] + 1j * vectors[..., 1]
    return np.angle(level, deg=True) % 360, np.angle(abs(level) - 1j * vectors[..., 2], deg=True)


def vectors_at(azimuth_deg: Array, elevation_deg: Array) -> Array:
    """Return the unit vectors with some azimuths and elevations, which broadcast."""
    level = np.cos(np.radians(elevation_deg)) * np.exp(1j * np.radians(azimuth_deg))
    down = np.broadcast_to(-np.sin(np.radians(elevation_deg)), level.shape)
    return np.stack([level.real, level.imag, down], axis=-1)


def axes_of(attitude_rad: Array) -> Array:
    """Return matrices (N, 3, 3) for roll, pitch and yaw (N, 3). `vectors @ axes` is on the body."""
    axes: Array = Rotation.from_euler("xyz", attitude_rad).as_matrix()
    return axes


def gain_dbi(antenna: Antenna | None, vectors: Array) -> Array:
    """Return an antenna's gain towards vectors of its carrier. It is 0 where none is stated."""
    if antenna is None:
        return np.zeros(vectors.shape[:-1])
    mounting = np.radians([[antenna.roll_deg, -antenna.downtilt_deg, antenna.bearing_deg]])
    gain_db: Array = antenna.pattern.gain_db(*angles_deg(vectors @ axes_of(mounting)[0]))
    return np.nan_to_num(gain_db)


class AirframeEffect:
    """A seeded change of the receiver's pattern: the battery's shadow, and ripple from the arms.

    From its best direction to its worst it falls by `depth_db`.
    """

    def __init__(self, depth_db: float, seed: int) -> None:
        rng = np.random.default_rng([seed, 13])
        self._shadow = vectors_at(*rng.uniform([0, -30], [360, -10]))
        self._phases, self._twists = rng.uniform(-np.pi, np.pi, (2, len(_RIPPLES)))
        sphere = vectors_at(np.arange(0, 360, 2), np.arange(-90, 91, 2)[:, None])
        self._scale_db = depth_db / np.ptp(self._shape(sphere))

    def gain_db(self, vectors: Array) -> Array:
        """Return what it adds to the antenna's gain towards vectors on the body."""
        gain_db: Array = self._scale_db * self._shape(vectors)
        return gain_db

    def _shape(self, vectors: Array) -> Array:
        azimuth, elevation = np.radians(angles_deg(vectors))
        cosine = vectors @ self._shadow / np.linalg.norm(vectors, axis=-1)
        shape: Array = -np.exp((cosine - 1) / _SHADOW_WIDTH_RAD**2)
        for (lobes, depth), phase, twist in zip(_RIPPLES, self._phases, self._twists, strict=True):
            shape += depth * np.cos(elevation) * np.cos(lobes * azimuth + phase + twist * elevation)
        return shape
