"""Matrix completion by the nuclear norm."""

from typing import Any, ClassVar

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.base import MapEstimator, Uses
from radiosurvey.estimation.estimators.raster import Raster

MAX_SIDE = 300
_ROUNDS, _COOLING = 120, 0.85


class NuclearNorm(MapEstimator):
    """Completes the grid of readings as a matrix of low rank.

    It minimises half the squared error plus `weight_db` times the nuclear norm. It knows nothing of
    distance, so a row or column without readings gets their mean.

    Parameters
    ----------
    spacing_m : float
        The grid's spacing. It must be set before `fit`.
    weight_db : float
        The weight of the nuclear norm. More gives a lower rank.
    """

    name, uses, gives_std = "nuclear", Uses(grid=True), False
    search: ClassVar[Any] = {"weight_db": [0.5, 2, 5, 12, 30]}

    def __init__(self, spacing_m: float | None = None, weight_db: float = 1.0) -> None:
        self.spacing_m, self.weight_db = spacing_m, weight_db

    def _fit(self, xy: Array, value_db: Array) -> None:
        if not self.spacing_m or self.spacing_m < 0 or self.weight_db <= 0:
            raise InputError("nuclear needs the grid's spacing_m, and a weight_db above 0.")
        self._raster = raster = Raster.of(xy, value_db, self.spacing_m)
        if max(raster.shape) > MAX_SIDE:
            raise InputError(f"nuclear takes at most {MAX_SIDE} grid points a side.")
        measured, known = raster.measured, np.nan_to_num(raster.value_db[0])
        estimate = ahead = np.zeros_like(known)
        weight_db = float(np.linalg.norm(known, 2))
        for step in range(_ROUNDS):  # Soft thresholding with momentum, from a high weight down.
            weight_db = max(weight_db * _COOLING, self.weight_db)
            left, strengths, right = np.linalg.svd(np.where(measured, known, ahead), False)
            previous, estimate = estimate, left * np.maximum(strengths - weight_db, 0) @ right
            ahead = estimate + step / (step + 3) * (estimate - previous)
        self._estimate = estimate

    def _predict(self, xy: Array, with_std: bool) -> tuple[Array, None]:
        return self._estimate[self._raster.index(xy)], None
