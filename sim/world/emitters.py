"""Seeded transmitters: one in each channel of a survey, with its level at any point."""

import numpy as np
from scipy.constants import speed_of_light

from radiosurvey.acquisition.band.settings import BandMeasure
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.sim.world.antennas import TO_NED, axes_of, gain_dbi
from radiosurvey.sim.world.beacon import Shadowing
from radiosurvey.sim.world.site import site_of

KINDS = ("noise-like", "carrier", "bursts")  # The channels have these in turn.
EXPONENT = 2.7
_CENTRE_DBM, _MAST_M = -80.0, 3.0
_OWN_DBM = -10.0  # The power of the user's transmitter, where the survey states none.


class Emitters:
    """The mean power of each channel's transmitter, from path loss and shadowing.

    Those of others stand around the area, and are equally strong at its centre. The user's own,
    in the channel `own`, stands at `transmitter.position`, and has the survey's [link].

    Positions are (N, 3): metres east and north of the area's origin, and above the ground.
    """

    def __init__(self, survey: Survey, seed: int) -> None:
        rng, site = np.random.default_rng([seed, 5]), site_of(survey)
        (area, height_m), measure = site, survey.part(BandMeasure)
        self.channels, self._link = measure.band_power.channels, measure.link
        count, middle = len(self.channels), complex(area.width_m, area.line_length_m) / 2
        self.kinds = [KINDS[n % len(KINDS)] for n in range(count)]
        centre = middle * np.exp(-1j * np.radians(area.bearing_deg))
        turns = rng.uniform() + np.arange(count) / count
        masts = centre + (abs(middle) + 15) * np.exp(2j * np.pi * turns)
        self._masts = np.column_stack([masts.real, masts.imag, np.full(count, _MAST_M)])
        self._shadowings = [Shadowing(rng, distance_m=20.0) for _ in self.channels]
        at_centre = np.array([[centre.real, centre.imag, height_m]])
        self._offset_db = _CENTRE_DBM - self._gain_db(at_centre)[0]

        stated_dbm, names = self._link.transmit_power_dbm, [c.name for c in self.channels]
        self.own_dbm = _OWN_DBM if stated_dbm is None else stated_dbm
        self.own: int | None = None
        if (mast := measure.mast) and (name := measure.own_channel) and name in names:
            self.own = own = names.index(name)
            self.kinds[own] = KINDS[0]  # It sends without a pause.
            self._masts[own] = *site.field.east_north(*mast[:2]), mast.height_m
            first_metre_db = 20 * np.log10(
                4 * np.pi * self.channels[own].centre_hz / speed_of_light
            )
            cables_db = self._link.transmit_cable_loss_db + self._link.receive_cable_loss_db
            self._offset_db[own] = self.own_dbm - cables_db - first_metre_db

    def power_dbm(self, positions: Array, attitude_rad: Array | None = None) -> Array:
        """Return the mean power at the antenna port, without noise: (N, channels).

        Without roll, pitch and yaw (N, 3), the vehicle is level and faces north.
        """
        power_dbm: Array = self._gain_db(positions) + self._offset_db
        if self.own is not None:
            outward = (positions - self._masts[self.own]) @ TO_NED
            axes = np.eye(3) if attitude_rad is None else axes_of(attitude_rad)
            heard_dbi = gain_dbi(self._link.receiving, (-outward[:, None] @ axes)[:, 0])
            power_dbm[:, self.own] += gain_dbi(self._link.transmitting, outward) + heard_dbi
        return power_dbm

    def _gain_db(self, positions: Array) -> Array:
        distance_m = np.linalg.norm(positions[:, None] - self._masts, axis=-1)
        shade_db = np.column_stack([shadowing.db(positions) for shadowing in self._shadowings])
        gain_db: Array = shade_db - 10 * EXPONENT * np.log10(np.maximum(distance_m, 1))
        return gain_db
