"""Kernel regression that also learns how to mix kernels of many widths."""

from typing import Any, ClassVar, Literal

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.base import MapEstimator

MAX_READINGS = 2500
_KERNELS, _ROUNDS, _BATCH = 20, 8, 1000


class MultiKernel(MapEstimator):
    """Kernel regression with twenty widths, mixed by a group lasso; for at most 2,500 readings.

    Parameters
    ----------
    kernel : "gaussian" or "laplacian"
        exp(-(d / width)**2) or exp(-d / width), at a distance d.
    width : float
        That of the widest kernel; the narrowest has a tenth of it. The unit is the typical
        distance between readings: the square root of the area for each one.
    ridge : float
        The weight of the penalty. More gives a smoother map.
    """

    name, gives_std = "multikernel", False
    search: ClassVar[Any] = [
        {"kernel": ["gaussian"], "width": [4, 10, 25], "ridge": [1e-4, 1e-3, 1e-2]},
        {"kernel": ["laplacian"], "width": [10, 30, 100], "ridge": [1e-5, 1e-4, 1e-3, 1e-2]},
    ]

    def __init__(
        self,
        kernel: Literal["gaussian", "laplacian"] = "laplacian",
        width: float = 10.0,
        ridge: float = 1e-3,
    ) -> None:
        self.kernel, self.width, self.ridge = kernel, width, ridge

    def _fit(self, xy: Array, value_db: Array) -> None:
        if self.kernel not in ("gaussian", "laplacian") or self.width <= 0 or self.ridge < 1e-9:
            raise InputError(
                'kernel must be "gaussian" or "laplacian", width above 0 and ridge 1e-9 or more.'
            )
        if len(xy) > MAX_READINGS:
            raise InputError(
                f"multikernel takes at most {MAX_READINGS:,} readings; use a coarser grid."
            )
        sides_m = np.maximum(np.ptp(xy, axis=0), 1e-3)
        apart_m = max(np.sqrt(sides_m.prod() / len(xy)), sides_m.max() / len(xy))
        self._xy, self._widths_m = xy, np.linspace(0.1, 1, _KERNELS) * self.width * apart_m
        kernels, mix = self._kernels(xy), np.ones(_KERNELS)
        for _ in range(_ROUNDS):
            self.mix_ = mix / mix.sum()
            matrix = np.tensordot(self.mix_, kernels, 1) + len(xy) * self.ridge * np.eye(len(xy))
            self._weights = linalg.cho_solve(linalg.cho_factor(matrix), value_db)
            # Each kernel's new share is the norm of its part of the estimate.
            mix = self.mix_ * np.sqrt(np.abs(kernels @ self._weights @ self._weights)) + 1e-12

    def _predict(self, xy: Array, with_std: bool) -> tuple[Array, None]:
        parts = np.split(xy, range(_BATCH, len(xy), _BATCH))
        return np.concatenate([self.mix_ @ (self._kernels(p) @ self._weights) for p in parts]), None

    def _kernels(self, xy: Array) -> Array:
        exponent = cdist(xy, self._xy) / self._widths_m[:, None, None]
        if self.kernel == "gaussian":
            exponent *= exponent
        kernels: Array = np.exp(np.maximum(-exponent, -100, out=exponent), out=exponent)
        return kernels
