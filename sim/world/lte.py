"""A seeded LTE network for radios to hear: its cells, and the RSRP of each at any point."""

from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.lte.settings import LteMeasure, cell_name, earfcn_at
from radiosurvey.acquisition.receivers.lte_bands import band_of_earfcn, earfcn_frequency_hz
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.sim.world.beacon import Shadowing
from radiosurvey.sim.world.site import site_of

LOCAL_EARFCNS = (6200, 6300)  # Always on the air, for `scan` to find, beside the survey's own.
_MASTS, _MAST_M, _EXPONENT = 3, 25.0, 3.0
# The mast of each cell of a carrier, and its RSRP at the middle of the area. The last faces away.
_SECTORS = ((0, -96.0), (1, -96.0), (2, -96.0), (0, -108.0))
_APART_HZ = 1.4e6


class Sector(NamedTuple):
    """One cell of the simulated network."""

    name: str  # In a measurement set, such as lte-6300-188.
    frequency_hz: float
    pci: int
    is_tdd: bool
    frame_start_s: float  # The cells of a mast share it, and so do all those of a TDD carrier.
    mast: int
    centre_dbm: float


class LteNetwork:
    """Three masts around the area, with four cells on each carrier.

    Positions are (N, 3): metres east and north of the area's origin, and above the ground.
    """

    def __init__(self, survey: Survey, seed: int) -> None:
        rng, (area, height_m) = np.random.default_rng([seed, 7]), site_of(survey)
        middle = complex(area.width_m, area.line_length_m) / 2
        centre = middle * np.exp(-1j * np.radians(area.bearing_deg))
        turns = rng.uniform() + np.arange(_MASTS) / _MASTS
        masts = centre + (2 * abs(middle) + 15) * np.exp(2j * np.pi * turns)
        self._masts = np.column_stack([masts.real, masts.imag, np.full(_MASTS, _MAST_M)])

        lte, starts_s = survey.part(LteMeasure).lte, rng.uniform(0, 0.04, _MASTS)
        local_hz = [
            hz
            for hz in map(earfcn_frequency_hz, LOCAL_EARFCNS)
            if all(abs(hz - own_hz) >= _APART_HZ for own_hz in lte.carriers_hz)
        ]
        self.sectors: list[Sector] = []
        self._shadowings: list[Shadowing] = []
        for hz in sorted([*lte.carriers_hz, *local_hz]):
            own, earfcn = np.random.default_rng([seed, 7, round(hz)]), earfcn_at(hz, None, lte)
            is_tdd = earfcn is not None and band_of_earfcn(earfcn).duplex == "tdd"
            groups = own.choice(168, _MASTS, replace=False)
            for n, (mast, centre_dbm) in enumerate(_SECTORS):
                pci = int(3 * groups[mast] + (mast + n // _MASTS) % 3)
                start_s = float(starts_s[0 if is_tdd else mast])
                name = cell_name(earfcn, hz, pci)
                self.sectors.append(Sector(name, hz, pci, is_tdd, start_s, mast, centre_dbm))
                self._shadowings.append(Shadowing(own, distance_m=40.0))
        at_centre = self._gain_db(np.array([[centre.real, centre.imag, height_m]]))[0]
        self._offset_db = [sector.centre_dbm for sector in self.sectors] - at_centre

    def rsrp_dbm(self, positions: Array) -> Array:
        """Return the power of one reference signal at the antenna port: (N, sectors)."""
        rsrp_dbm: Array = self._gain_db(positions) + self._offset_db
        return rsrp_dbm

    def _gain_db(self, positions: Array) -> Array:
        masts = self._masts[[sector.mast for sector in self.sectors]]
        distance_m = np.linalg.norm(positions[:, None] - masts, axis=-1)
        shade_db = np.column_stack([shadowing.db(positions) for shadowing in self._shadowings])
        gain_db: Array = shade_db - 10 * _EXPONENT * np.log10(distance_m)
        return gain_db
