"""All that lies between the beacon's port and the receiver's: cables, antennas and the world.

A pose is (..., 6): the antenna's east, north and height in metres, then the vehicle's roll, pitch
and yaw in radians.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.constants import speed_of_light

from radiosurvey.acquisition.beacon.settings import BeaconMeasure
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.sim.world.antennas import TO_NED, AirframeEffect, angles_deg, axes_of, gain_dbi
from radiosurvey.sim.world.beacon import World, band_of
from radiosurvey.sim.world.settings import Scene
from radiosurvey.sim.world.stated import StatedWorld, band_power


class Link(ABC):
    """The way of the beacon's signal from port to port."""

    longest_delay_s = 0.0  # After the first path.

    @abstractmethod
    def paths(self, poses: Array, middle: Array) -> tuple[Array, Array]:
        """Return complex gains and delays (N, paths) at N poses of the block around `middle`."""

    @abstractmethod
    def truth(self, poses: Array) -> dict[str, float]:
        """Return what holds for a block, from an odd number of poses evenly spread over it.

        `link_gain_db` is the gain from port to port. docs/simulator.md describes the others.
        """


class Cable(Link):
    """An attenuator between the two ports."""

    def __init__(self, loss_db: float) -> None:
        self._loss_db = loss_db

    def paths(self, poses: Array, middle: Array) -> tuple[Array, Array]:
        shape = len(poses), 1
        return np.full(shape, 10 ** (-self._loss_db / 20), complex), np.zeros(shape)

    def truth(self, poses: Array) -> dict[str, float]:
        return {"link_gain_db": -self._loss_db}


class OverTheAir(Link):
    """The survey's cables and antennas, the airframe, and the default world or a stated one."""

    def __init__(self, survey: Survey, scene: Scene, seed: int) -> None:
        measure = survey.part(BeaconMeasure)
        self._link, self._band_hz = measure.link, band_of(measure.waveform)
        self._cables_db = self._link.transmit_cable_loss_db + self._link.receive_cable_loss_db
        self._wavelength_m = speed_of_light / measure.waveform.frequency_hz
        self._airframe = AirframeEffect(scene.airframe_db, seed) if scene.airframe_db else None
        self._has_antennas = bool(self._link.transmitting or self._link.receiving or self._airframe)
        self._world: World | StatedWorld = World(survey, seed)
        self.beacon = self._world.beacon
        if stated := scene.propagation:
            frequency_hz = measure.waveform.frequency_hz
            self._world = StatedWorld(stated, self.beacon, frequency_hz, self._band_hz, seed)
            self.longest_delay_s = max((echo.delay_s for echo in stated.echoes), default=0.0)
        # A block that ran through the fading would smooth it, and show more than the stated K.
        self._holds_still = stated is not None

    def receive_gain_dbi(self, on_body: Array) -> Array:
        """Return the gain of the mounted antenna with its airframe, towards vectors on the body."""
        gain_db = gain_dbi(self._link.receiving, on_body)
        return gain_db + self._airframe.gain_db(on_body) if self._airframe else gain_db

    def paths(self, poses: Array, middle: Array) -> tuple[Array, Array]:
        if not self._holds_still:
            return self._paths(poses)
        gains, delays_s = self._paths(middle[None])
        farther_m = self._distance_m(poses) - self._distance_m(middle)
        doppler = np.exp(-2j * np.pi * farther_m / self._wavelength_m)
        return gains * doppler[:, None], delays_s.repeat(len(poses), axis=0)

    def truth(self, poses: Array) -> dict[str, float]:
        middle = poses[len(poses) // 2]
        gains, delays_s = self._paths(middle[None] if self._holds_still else poses)
        link_gain_db = 10 * np.log10(band_power(gains, delays_s, self._band_hz).mean())
        outward = (middle[:3] - self.beacon) @ TO_NED
        on_body = -outward @ axes_of(middle[None, 3:])[0]
        sent_dbi = gain_dbi(self._link.transmitting, outward)
        heard_dbi = self.receive_gain_dbi(on_body)
        loss_db = sent_dbi + heard_dbi - self._cables_db - link_gain_db
        mean_db, shadowing_db = self._world.large_scale_db(middle[:3])
        powers, late_s = np.abs(gains[len(gains) // 2]) ** 2, delays_s[len(gains) // 2]
        late_s = late_s - late_s[0]
        mean_delay_s = np.average(late_s, weights=powers)
        fields = {
            "link_gain_db": link_gain_db,
            "distance_m": self._distance_m(middle),
            **dict(zip(("azimuth_deg", "elevation_deg"), angles_deg(outward), strict=True)),
            **dict(
                zip(("body_azimuth_deg", "body_elevation_deg"), angles_deg(on_body), strict=True)
            ),
            "transmit_gain_dbi": sent_dbi,
            "receive_gain_dbi": heard_dbi,
            "path_loss_db": loss_db,
            "mean_path_loss_db": mean_db,
            "shadowing_db": shadowing_db,
            "fading_db": loss_db - mean_db - shadowing_db,
            "mean_delay_s": mean_delay_s,
            "delay_spread_s": np.sqrt(np.average((late_s - mean_delay_s) ** 2, weights=powers)),
        }
        return {name: float(value) for name, value in fields.items()}

    def gain_db(self, poses: Array) -> Array:
        """Return the gain from port to port, over the beacon's band, at poses (N, 6)."""
        gain_db: Array = 10 * np.log10(band_power(*self._paths(poses), self._band_hz))
        return gain_db

    def _paths(self, poses: Array) -> tuple[Array, Array]:
        gains, delays_s = self._world.paths(poses[:, :3])
        gain_db: Array | float = -self._cables_db
        if self._has_antennas:
            leaving, arriving = (rays @ TO_NED for rays in self._world.rays(poses[:, :3]))
            heard_dbi = self.receive_gain_dbi(arriving @ axes_of(poses[:, 3:]))
            gain_db = gain_db + gain_dbi(self._link.transmitting, leaving) + heard_dbi
        return gains * 10 ** (gain_db / 20), delays_s

    def _distance_m(self, poses: Array) -> Array:
        distance_m: Array = np.linalg.norm(poses[..., :3] - self.beacon, axis=-1)
        return distance_m


def link_in(survey: Survey, scene: Scene, seed: int) -> Link:
    """Build the link of a beacon's survey."""
    return OverTheAir(survey, scene, seed) if scene.cable_db is None else Cable(scene.cable_db)
