"""A seeded cellular network: what a modem would measure of each cell at any point of the field."""

from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.sim.world.beacon import Shadowing
from radiosurvey.sim.world.site import site_of

DETECTION_DBM = -108.0
RESOURCE_BLOCKS = 50
_NOISE_DBM = -125.0  # In one subcarrier.
_LOAD = 0.4  # The share of a cell's subcarriers that are in use.
_EXPONENT = 3.0


class Station(NamedTuple):
    """One cell of the simulated network."""

    technology: str
    channel: int
    pci: int
    centre_dbm: float  # Its RSRP at the middle of the area.

    @property
    def name(self) -> str:
        """Its name in a measurement set, such as lte-6300-188."""
        return f"{self.technology}-{self.channel}-{self.pci}"


# Three rivals, a PCI used again on another channel, a cell at the edge of detection, and NR.
STATIONS = (
    Station("lte", 6300, 188, -86),
    Station("lte", 6300, 41, -86),
    Station("lte", 1300, 307, -86),
    Station("lte", 1300, 188, -97),
    Station("lte", 3350, 9, DETECTION_DBM),
    Station("nr", 627264, 742, -80),
)


class Network:
    """The levels of the simulated cells, from path loss and shadowing.

    Positions are (N, 3): metres east and north of the area's origin, and above the ground.
    """

    def __init__(self, survey: Survey, seed: int) -> None:
        rng, (area, height_m) = np.random.default_rng([seed, 3]), site_of(survey)
        middle = complex(area.width_m, area.line_length_m) / 2
        centre = middle * np.exp(-1j * np.radians(area.bearing_deg))
        self._centre = np.array([centre.real, centre.imag, height_m])
        # The masts stand near enough for the best cell to change within the area.
        turns = rng.uniform() + np.arange(len(STATIONS)) / 3 + rng.normal(0, 0.03, len(STATIONS))
        masts = centre + (2.5 * abs(middle) + 15) * np.exp(2j * np.pi * turns)
        self._masts = np.column_stack([masts.real, masts.imag, np.full(len(masts), 25.0)])
        self._shadowings = [Shadowing(rng, distance_m=40.0) for _ in STATIONS]
        self._offset_db = [s.centre_dbm for s in STATIONS] - self._gain_db(self._centre[None])[0]

    def levels(self, positions: Array) -> dict[str, Array]:
        """Return the true RSRP, RSRQ, RSSI and SINR by name, each (N, stations)."""
        rsrp_dbm = self._gain_db(positions) + self._offset_db
        channels = np.array([station.channel for station in STATIONS])
        power = 10 ** (rsrp_dbm / 10)
        total = _LOAD * power @ (channels[:, None] == channels) + 10 ** (_NOISE_DBM / 10)
        rssi_dbm = 10 * np.log10(12 * RESOURCE_BLOCKS * total)
        return {
            "rsrp": rsrp_dbm,
            "rsrq": 10 * np.log10(RESOURCE_BLOCKS) + rsrp_dbm - rssi_dbm,
            "rssi": rssi_dbm,
            "sinr": rsrp_dbm - 10 * np.log10(total - _LOAD * power),
        }

    def _gain_db(self, positions: Array) -> Array:
        distance_m = np.linalg.norm(positions[:, None] - self._masts, axis=-1)
        shade_db = np.column_stack([shadowing.db(positions) for shadowing in self._shadowings])
        gain_db: Array = shade_db - 10 * _EXPONENT * np.log10(distance_m)
        return gain_db
