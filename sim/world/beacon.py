"""A seeded radio world: the paths from the beacon to any point of the field."""

from dataclasses import dataclass

import numpy as np
from scipy.constants import speed_of_light

from radiosurvey.acquisition.beacon.settings import BeaconMeasure, Waveform
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.sim.world.site import site_of
from radiosurvey.sim.world.stated import NEAREST_M, band_power

_BEACON_HEIGHT_M = 0.5
_GROUND_PERMITTIVITY = 15 - 0.5j
_SHADOWING_DB, _SHADOWING_DISTANCE_M, _SHADOWING_WAVES = 3.0, 15.0, 150
_SCATTERERS = 8
_SCATTERED_DB = -22.0  # All scatterers together, relative to free space at the area's centre.


@dataclass(frozen=True)
class Reflector:
    """A metal sheet near the beacon, which shadows a sector."""

    azimuth_rad: float
    half_width_rad: float
    loss_db: float


class Shadowing:
    """Log-normal shadowing with an exponential covariance, as a sum of random plane waves."""

    def __init__(self, rng: np.random.Generator, distance_m: float) -> None:
        radius = np.sqrt(rng.uniform(0.02, 1, _SHADOWING_WAVES) ** -2 - 1) / distance_m
        direction = rng.uniform(0, 2 * np.pi, _SHADOWING_WAVES)
        self._waves = radius * np.array([np.cos(direction), np.sin(direction)])
        self._phases = rng.uniform(0, 2 * np.pi, _SHADOWING_WAVES)

    def db(self, positions: Array) -> Array:
        """Return the shadowing at positions (..., 2 or 3), in metres. Height has no effect."""
        waves = np.cos(positions[..., :2] @ self._waves + self._phases)
        shade_db: Array = _SHADOWING_DB * np.sqrt(2 / _SHADOWING_WAVES) * waves.sum(axis=-1)
        return shade_db


class World:
    """The beacon's default channel: direct path, ground reflection, shadowing and scatterers.

    Positions are (..., 3): metres east and north of the area's origin, and above the ground.
    """

    def __init__(self, survey: Survey, seed: int) -> None:
        rng = np.random.default_rng([seed, 1])
        site, measure = site_of(survey), survey.part(BeaconMeasure)
        (area, height_m), waveform = site, measure.waveform
        bearing = np.radians(area.bearing_deg)
        across = np.array([np.cos(bearing), -np.sin(bearing), 0])
        along = np.array([np.sin(bearing), np.cos(bearing), 0])
        centre = area.width_m / 2 * across + area.line_length_m / 2 * along
        outside = rng.uniform(0.2, 0.8) * area.width_m * across - 12 * along
        self.beacon = outside + np.array([0, 0, _BEACON_HEIGHT_M])
        if position := measure.beacon.position:
            self.beacon = np.array([*site.field.east_north(*position[:2]), position[2]])
        # Under a beacon that stands below the take-off point, the ground is lower too.
        self._mast_m = self.beacon[2] if self.beacon[2] >= 0 else _BEACON_HEIGHT_M
        self._frequency_hz, self._band_hz = waveform.frequency_hz, band_of(waveform)

        self._shadowing = Shadowing(rng, _SHADOWING_DISTANCE_M)

        east, north, _ = centre - self.beacon
        self._reflectors = [
            Reflector(
                np.arctan2(east, north) + side * rng.uniform(0.15, 0.6),
                rng.uniform(0.08, 0.2),
                rng.uniform(8, 16),
            )
            for side in (-1, 1)
        ]

        range_m = np.hypot(area.width_m, area.line_length_m) + rng.uniform(20, 250, _SCATTERERS)
        angle = rng.uniform(0, 2 * np.pi, _SCATTERERS)
        self._scatterers = centre + np.column_stack(
            [range_m * np.cos(angle), range_m * np.sin(angle), rng.uniform(2, 12, _SCATTERERS)]
        )
        direct_m = np.hypot(np.linalg.norm(centre - self.beacon), height_m)
        strength = rng.rayleigh(np.sqrt(0.5 / _SCATTERERS), _SCATTERERS) * 10 ** (
            _SCATTERED_DB / 20
        )
        self._scattering = strength * range_m / direct_m

    def paths(self, positions: Array) -> tuple[Array, Array]:
        """Complex gain at the carrier and delay in seconds, each (..., paths)."""
        offset = positions - self.beacon
        ground_m = np.hypot(offset[..., 0], offset[..., 1])
        direct_m = np.maximum(np.hypot(ground_m, offset[..., 2]), NEAREST_M)
        rise_m = offset[..., 2] + 2 * self._mast_m
        bounced_m = np.maximum(np.hypot(ground_m, rise_m), NEAREST_M)
        sine = rise_m / bounced_m  # Fresnel's coefficient, vertical polarisation.
        root = np.sqrt(_GROUND_PERMITTIVITY - (1 - sine**2))
        reflection = (_GROUND_PERMITTIVITY * sine - root) / (_GROUND_PERMITTIVITY * sine + root)
        shade = 10 ** (self._shade_db(positions) / 20)

        last_leg_m = np.linalg.norm(positions[..., None, :] - self._scatterers, axis=-1)
        first_leg_m = np.linalg.norm(self._scatterers - self.beacon, axis=-1)
        near = np.stack([shade / direct_m, shade * reflection / bounced_m], axis=-1)
        amplitude = np.concatenate([near, self._scattering / last_leg_m], axis=-1)
        length_m = np.concatenate(
            [np.stack([direct_m, bounced_m], axis=-1), first_leg_m + last_leg_m], axis=-1
        )
        wavelength_m = speed_of_light / self._frequency_hz
        phase = np.exp(-2j * np.pi * length_m / wavelength_m)
        return amplitude * wavelength_m / (4 * np.pi) * phase, length_m / speed_of_light

    def gain_db(self, positions: Array) -> Array:
        """Power gain, averaged over the beacon's band. `positions` is (N, 3)."""
        parts = np.array_split(positions, len(positions) // 2000 + 1)
        powers = [band_power(*self.paths(part), self._band_hz) for part in parts]
        gain_db: Array = 10 * np.log10(np.concatenate(powers))
        return gain_db

    def rays(self, positions: Array) -> tuple[Array, Array]:
        """Where each path goes from the beacon, and where it comes from: each (..., paths, 3)."""
        direct = (positions - self.beacon)[..., None, :]
        rising = direct + np.array([0, 0, 2 * self._mast_m])  # From the beacon's mirror image.
        last_legs = self._scatterers - positions[..., None, :]
        first_legs = np.broadcast_to(self._scatterers - self.beacon, last_legs.shape)
        leaving = np.concatenate([direct, rising * [1, 1, -1], first_legs], axis=-2)
        return leaving, np.concatenate([-direct, -rising, last_legs], axis=-2)

    def large_scale_db(self, positions: Array) -> tuple[Array, Array]:
        """Return the free-space loss, and the loss of the shadows: each (...)."""
        distance_m = np.maximum(np.linalg.norm(positions - self.beacon, axis=-1), NEAREST_M)
        waves = distance_m * self._frequency_hz / speed_of_light
        return 20 * np.log10(4 * np.pi * waves), -self._shade_db(positions)

    def _shade_db(self, positions: Array) -> Array:
        shade_db, offset = self._shadowing.db(positions), positions - self.beacon
        azimuth = np.arctan2(offset[..., 0], offset[..., 1])
        for reflector in self._reflectors:
            off_axis = np.abs((azimuth - reflector.azimuth_rad + np.pi) % (2 * np.pi) - np.pi)
            inside = 0.5 + 0.5 * np.tanh((reflector.half_width_rad - off_axis) / 0.08)
            shade_db = shade_db - reflector.loss_db * inside
        return shade_db


def band_of(waveform: Waveform) -> float:
    """The width of the beacon's used subcarriers, in Hz."""
    return waveform.sample_rate_hz * waveform.used_subcarriers / waveform.subcarriers
