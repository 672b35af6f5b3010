"""Seeded transmitters of others: one in each channel of a survey, with its level at any point."""

import numpy as np

from radiosurvey.acquisition.band.settings import BandMeasure
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.sim.world.beacon import Shadowing
from radiosurvey.sim.world.site import site_of

KINDS = ("noise-like", "carrier", "bursts")  # The channels have these in turn.
_CENTRE_DBM, _EXPONENT, _MAST_M = -80.0, 2.7, 3.0


class Emitters:
    """The mean power of each channel's transmitter, from path loss and shadowing.

    Positions are (N, 3): metres east and north of the area's origin, and above the ground.
    """

    def __init__(self, survey: Survey, seed: int) -> None:
        rng, (area, height_m) = np.random.default_rng([seed, 5]), site_of(survey)
        self.channels = survey.part(BandMeasure).band_power.channels
        count, middle = len(self.channels), complex(area.width_m, area.line_length_m) / 2
        centre = middle * np.exp(-1j * np.radians(area.bearing_deg))
        turns = rng.uniform() + np.arange(count) / count
        masts = centre + (abs(middle) + 15) * np.exp(2j * np.pi * turns)
        self._masts = np.column_stack([masts.real, masts.imag, np.full(count, _MAST_M)])
        self._shadowings = [Shadowing(rng, distance_m=20.0) for _ in self.channels]
        at_centre = np.array([[centre.real, centre.imag, height_m]])
        self._offset_db = _CENTRE_DBM - self._gain_db(at_centre)[0]

    def power_dbm(self, positions: Array) -> Array:
        """Return the mean power at the antenna port, without noise: (N, channels)."""
        power_dbm: Array = self._gain_db(positions) + self._offset_db
        return power_dbm

    def _gain_db(self, positions: Array) -> Array:
        distance_m = np.linalg.norm(positions[:, None] - self._masts, axis=-1)
        shade_db = np.column_stack([shadowing.db(positions) for shadowing in self._shadowings])
        gain_db: Array = shade_db - 10 * _EXPONENT * np.log10(np.maximum(distance_m, 1))
        return gain_db
