"""K nearest neighbours."""

from typing import Any, ClassVar

from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.base import MapEstimator, Uses


class KNearest(MapEstimator):
    """Estimates a level as the mean in dB of the nearest readings.

    Parameters
    ----------
    k : int
        How many readings to average. If there are fewer, it takes all.
    """

    name, gives_std, uses = "knn", False, Uses(heights=True)
    search: ClassVar[Any] = {"k": list(range(1, 14))}

    def __init__(self, k: int = 8) -> None:
        self.k = k

    def _fit(self, xy: Array, value_db: Array) -> None:
        if self.k < 1 or self.k != int(self.k):
            raise InputError(f"k must be a whole number from 1, not {self.k}.")
        self._tree, self._value_db = KDTree(xy), value_db

    def _predict(self, xy: Array, with_std: bool) -> tuple[Array, None]:
        ranks = range(1, min(int(self.k), len(self._value_db)) + 1)
        return self._value_db[self._tree.query(xy, ranks)[1]].mean(axis=1), None
