"""Models of path loss against distance: free space, two rays, and the straight lines fitted."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.constants import speed_of_light

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.propagation.local_means import Split
from radiosurvey.estimation.propagation.patches import means_by
from radiosurvey.estimation.propagation.readings import Readings

GROUND_PERMITTIVITY = 15.0  # Of medium dry ground.


@dataclass(frozen=True)
class Site:
    """What is known of the link, beside the readings."""

    is_absolute: bool = False  # The levels are path gains: path losses, negated.
    frequency_hz: float | None = None
    mast_m: float | None = None  # The transmitter's height, where the ground lies at height 0.

    @property
    def wavelength_m(self) -> float | None:
        """The carrier's wavelength, if it is known."""
        return speed_of_light / self.frequency_hz if self.frequency_hz else None


@dataclass(frozen=True)
class Lines:
    """Draws (DRAWS,) of the least-squares lines through one height's levels in dB."""

    level_db: Array  # At the mean of `Readings.distance_db`,
    centre_db: float  # which is this.
    exponent: Array | None  # With an intercept for each flight. None if all distances are equal.
    leverage_db2: float  # The variance of `distance_db` within the flights.
    through_origin: Array  # The exponent of a line through 0 dB at 1 m.
    square_db2: float  # The mean square of `distance_db`.


def free_space_db(distance_m: Array | float, frequency_hz: float) -> Array:
    """Return the path loss between isotropic antennas in free space."""
    return np.asarray(20 * np.log10(4 * np.pi * distance_m * frequency_hz / speed_of_light))


def two_ray_db(
    distance_m: Array, height_m: Array | float, mast_m: float, frequency_hz: float
) -> Array:
    """Return the path loss of the direct ray and one off flat ground, in vertical polarisation.

    `distance_m` is along the direct ray. Both heights are above the ground.
    """
    bounced_m = np.sqrt(distance_m**2 + 4 * height_m * mast_m)
    sine = np.minimum((height_m + mast_m) / bounced_m, 1)
    root = np.sqrt(GROUND_PERMITTIVITY - 1 + sine**2)
    reflection = (GROUND_PERMITTIVITY * sine - root) / (GROUND_PERMITTIVITY * sine + root)
    turn = np.exp(-2j * np.pi * (bounced_m - distance_m) * frequency_hz / speed_of_light)
    field = 1 + reflection * turn * distance_m / bounced_m
    return np.asarray(free_space_db(distance_m, frequency_hz) - 20 * np.log10(np.abs(field)))


def fit_lines(split: Split, rng: np.random.Generator) -> Lines:
    """Fit the local means against log distance. Their errors follow from the fitted field."""
    number, weight = split.patches.number, split.weight
    distance_db = means_by(number, split.readings.distance_db)
    flight = np.unique(means_by(number, split.readings.flight).round(), return_inverse=True)[1]
    about_db = (
        distance_db - (means_by(flight, weight * distance_db) / means_by(flight, weight))[flight]
    )
    leverage, square = float(weight @ about_db**2), float(weight @ distance_db**2)
    rows = [np.ones(len(weight)), -about_db / max(leverage, 1e-12), -distance_db / square]
    level_db, exponent, through_origin = split.sums_db(weight * np.array(rows), rng)
    sloped = exponent if leverage > 1e-8 else None
    return Lines(level_db, float(weight @ distance_db), sloped, leverage, through_origin, square)


def plain_fit(parts: list[Readings]) -> tuple[float, float] | None:
    """Return the exponent and RMS residual in dB of ordinary least squares on the heard readings.

    Each part, and each flight in it, has an intercept of its own.
    """
    centred = []
    for heard in (part.select(~part.below) for part in parts):
        flight = np.unique(heard.flight, return_inverse=True)[1]
        both_db = np.column_stack([heard.distance_db, heard.level_db])
        centred.append(both_db - means_by(flight, both_db)[flight])
    distance_db, level_db = np.vstack(centred).T
    if distance_db.std() < 1e-4:
        return None
    slope = distance_db @ level_db / (distance_db @ distance_db)
    return float(-slope), math.sqrt(np.mean((level_db - slope * distance_db) ** 2))
