"""A setting that changes smoothly over the area, as a factor on its overall value."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from radiosurvey.acquisition.core.arrays import Array

_BATCH = 5000


@dataclass(frozen=True)
class LocalRatio:
    """How much of something the readings around a place have, beside how much was expected.

    Each group of readings has a centre in metres, and both amounts. `doubt` is added to both sums,
    so that the ratio goes to 1 where there is little evidence.
    """

    centres_xyz: Array
    found_and_expected: Array  # (groups, 2)
    reach_m: float
    doubt: float

    def at(self, xyz: Array) -> Array:
        """Return the ratio (M,) at positions. Heights count only if the centres have them."""
        sums = []
        for part in np.array_split(xyz[:, : self.centres_xyz.shape[1]], len(xyz) // _BATCH + 1):
            apart = 1 + cdist(part, self.centres_xyz, "sqeuclidean") / self.reach_m**2
            sums.append(np.square(1 / apart) @ self.found_and_expected + self.doubt)
        ratio: Array = np.divide(*np.vstack(sums).T)
        return ratio
