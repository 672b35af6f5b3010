"""A radio world that has the exponent, shadowing, fading and echoes that the user states."""

from typing import NamedTuple

import numpy as np
from scipy.constants import speed_of_light

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.sim.world.settings import Propagation
from radiosurvey.sim.world.waves import Waves, directions

NEAREST_M = 0.1  # Nearer to the beacon than this, the level rises no further.


class Losses(NamedTuple):
    """The parts of the path loss between isotropic antennas, in dB. More is weaker."""

    mean_path_loss_db: Array
    shadowing_db: Array
    fading_db: Array


def band_power(gains: Array, delays_s: Array, band_hz: float) -> Array:
    """The power gain (...) of paths (..., paths) together, averaged over a band at the carrier."""
    overlaps = np.sinc(band_hz * (delays_s[..., None] - delays_s[..., None, :]))
    power: Array = np.einsum("...i,...ij,...j->...", gains, overlaps, gains.conj()).real
    return power


class StatedWorld:
    """Close-in path loss, log-normal shadowing, Rician fading and echoes, and nothing else.

    Positions are (..., 3), in metres, in the frame of `beacon`. The paths fade together, and their
    power over the band is 1. Echoes therefore shape the channel's response and leave a block's
    power alone, so that every setting holds whatever the others are.
    """

    def __init__(
        self, stated: Propagation, beacon: Array, frequency_hz: float, band_hz: float, seed: int
    ) -> None:
        self.beacon, self._stated, self._band_hz = beacon, stated, band_hz
        self._wavelength_m = speed_of_light / frequency_hz
        shade, fade, echo = (np.random.default_rng([seed, 11, part]) for part in range(3))
        self._shadowing = Waves.exponential(shade, stated.decorrelation_m)
        self._diffuse = Waves.diffuse(fade, self._wavelength_m)
        self._delays_s, levels_db = np.transpose([(0.0, 0.0), *stated.echoes])
        self._amplitudes = 10 ** (levels_db / 20)
        # Each echo's phase against the first path's turns as the receiver moves.
        self._turns_per_m = directions(echo, len(levels_db)).T / self._wavelength_m
        self._turns_per_m[:, 0] = 0

    def losses(self, positions: Array) -> Losses:
        """Return the parts of the path loss, each (...). Their sum is what a block shows."""
        fading_db = -20 * np.log10(np.abs(self._fading(positions)))
        return Losses(*self.large_scale_db(positions), fading_db)

    def paths(self, positions: Array) -> tuple[Array, Array]:
        """Complex gain at the carrier and delay in seconds, each (..., paths)."""
        taps = self._amplitudes * np.exp(2j * np.pi * (positions @ self._turns_per_m))
        power = band_power(taps, self._delays_s, self._band_hz)
        loss_db = self._mean_db(positions) + self._shadowing_db(positions)
        common = 10 ** (-loss_db / 20) * self._fading(positions) / np.sqrt(power)
        first_s = self._distance_m(positions) / speed_of_light
        return common[..., None] * taps, first_s[..., None] + self._delays_s

    def rays(self, positions: Array) -> tuple[Array, Array]:
        """Where the paths leave for, and come from: all along the line of sight, (..., 1, 3)."""
        outward = (positions - self.beacon)[..., None, :]
        return outward, -outward

    def large_scale_db(self, positions: Array) -> tuple[Array, Array]:
        """Return the mean path loss and the shadowing's loss, each (...)."""
        return self._mean_db(positions), self._shadowing_db(positions)

    def _distance_m(self, positions: Array) -> Array:
        distance_m: Array = np.maximum(np.linalg.norm(positions - self.beacon, axis=-1), NEAREST_M)
        return distance_m

    def _mean_db(self, positions: Array) -> Array:
        beyond_db = 10 * self._stated.exponent * np.log10(self._distance_m(positions))
        mean_db: Array = 20 * np.log10(4 * np.pi / self._wavelength_m) + beyond_db
        return mean_db

    def _shadowing_db(self, positions: Array) -> Array:
        if not self._stated.shadowing_db:
            return np.zeros(positions.shape[:-1])
        return self._stated.shadowing_db * self._shadowing.real_at(positions)

    def _fading(self, positions: Array) -> Array:
        """The direct wave and the diffuse ones together, with a mean power of 1."""
        fading: Array = np.exp(-2j * np.pi * self._distance_m(positions) / self._wavelength_m)
        if self._stated.k_factor_db is not None:
            k = 10 ** (self._stated.k_factor_db / 10)
            fading = (np.sqrt(k) * fading + self._diffuse.complex_at(positions)) / np.sqrt(k + 1)
        return fading
