"""A measured pattern, and the table that a survey takes as its receiving antenna."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.link.antenna import Antenna, Table
from radiosurvey.acquisition.link.directions import unit_vectors
from radiosurvey.acquisition.outputs.output import begins_with
from radiosurvey.processing.sets.tables import write_csv

_FILLED_DEG = np.arange(-90.0, 91.0, 2.0)
is_pattern_table = begins_with(r"azimuth_deg,elevation_deg,\w+,std_error_db,measured\s")


@dataclass(frozen=True, repr=False)
class MeasuredPattern:
    """The gain of the receiving antenna on its airframe, as `pattern` returns it.

    Attributes
    ----------
    azimuth_deg : array, (A,)
        The direction of the transmitter, clockwise from the vehicle's nose, seen from above.
    elevation_deg : array, (E,)
        The elevations that were flown, rising. Those below the vehicle are negative.
    gain_db, std_error_db : array, (E, A)
        The gain, and its standard error from the differences between turns.
    unit : str
        "dBi", or "dB" if the gains are right only against each other.
    notes : list of str
        What was assumed, and what was left out.
    """

    azimuth_deg: Array
    elevation_deg: Array
    gain_db: Array
    std_error_db: Array
    unit: str
    notes: list[str]
    stated: Antenna | None  # The survey's antenna, which fills the elevations not flown.

    def __repr__(self) -> str:
        return f"<MeasuredPattern at {len(self.elevation_deg)} elevations, in {self.unit}>"

    def at(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Array:
        """Return the gain in any directions, as antenna.csv gives it. NaN where it is unknown."""
        table = Table.of("pattern", self.azimuth_deg, *self._filled())
        return table.gain_db(azimuth_deg, elevation_deg)

    def _filled(self) -> tuple[Array, Array]:
        """Elevations and gains: the stated antenna's, and the measured departure from them.

        That is interpolated between the elevations flown, and fades out towards the poles.
        """
        if self.stated is None:
            return self.elevation_deg, self.gain_db
        elevation_deg = np.union1d(self.elevation_deg, _FILLED_DEG)
        stated_db = stated_gain_db(self.stated, self.azimuth_deg, elevation_deg)
        departure_db = self.gain_db - stated_db[np.isin(elevation_deg, self.elevation_deg)]
        between = make_interp_spline(
            [-90, *self.elevation_deg, 90], np.pad(departure_db, ((1, 1), (0, 0))), k=1
        )
        return elevation_deg, stated_db + between(elevation_deg)


def stated_gain_db(antenna: Antenna, azimuth_deg: Array, elevation_deg: Array) -> Array:
    """Return a mounted antenna's gains in the vehicle's frame: (elevations, azimuths)."""
    return antenna.gain_toward_db(unit_vectors(azimuth_deg, elevation_deg[:, None]))


def write_table(path: Path, pattern: MeasuredPattern) -> None:
    """Write a pattern as CSV. Only the elevations that were flown have an error."""
    elevation_deg, gain_db = pattern._filled()
    error_db = np.full(gain_db.shape, np.nan)
    error_db[np.isin(elevation_deg, pattern.elevation_deg)] = pattern.std_error_db
    around_deg, up_deg = np.meshgrid(pattern.azimuth_deg, elevation_deg)
    columns = {
        "azimuth_deg": around_deg,
        "elevation_deg": up_deg,
        "gain_dbi" if pattern.unit == "dBi" else "relative_gain_db": gain_db.round(2),
        "std_error_db": error_db.round(3),
        "measured": np.isfinite(error_db).astype(int),
    }
    write_csv(
        path, list(columns), zip(*(c.ravel().tolist() for c in columns.values()), strict=True)
    )
