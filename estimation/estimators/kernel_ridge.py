"""Kernel ridge regression, in the form of Shrestha et al. (arXiv 2310.11036, equation 5)."""

from typing import Any, ClassVar, Literal

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.base import MapEstimator, Uses

MAX_READINGS = 5000
_BATCH = 1000


class KernelRidge(MapEstimator):
    """Kernel ridge regression, for at most 5,000 readings.

    It minimises the mean squared error plus `ridge` times the sum of the squared coefficients.

    Parameters
    ----------
    kernel : "gaussian" or "laplacian"
        exp(-(d / width)**2) or exp(-d / width), at a distance d.
    width_m : float
        The kernel's width.
    ridge : float
        The weight of the penalty. More gives a smoother map.
    """

    name, gives_std, uses = "krr", False, Uses(heights=True)
    search: ClassVar[Any] = [
        {"kernel": ["gaussian"], "width_m": [3, 6, 12, 25], "ridge": [1e-3, 1e-2, 1e-1, 1]},
        {
            "kernel": ["laplacian"],
            "width_m": [3, 10, 30, 100],
            "ridge": [1e-5, 1e-4, 1e-3, 1e-2, 1e-1],
        },
    ]

    def __init__(
        self,
        kernel: Literal["gaussian", "laplacian"] = "laplacian",
        width_m: float = 20.0,
        ridge: float = 1e-3,
    ) -> None:
        self.kernel, self.width_m, self.ridge = kernel, width_m, ridge

    def _fit(self, xy: Array, value_db: Array) -> None:
        if self.kernel not in ("gaussian", "laplacian") or self.width_m <= 0 or self.ridge < 1e-12:
            raise InputError(
                'kernel must be "gaussian" or "laplacian", width_m above 0 and ridge 1e-12 or more.'
            )
        if len(xy) > MAX_READINGS:
            raise InputError(f"krr takes at most {MAX_READINGS:,} readings; use a coarser grid.")
        self._xy = xy
        matrix = self._kernel(xy)
        normal = matrix @ matrix.T + len(xy) * self.ridge * np.eye(len(xy))
        factor = linalg.cho_factor(normal, check_finite=False)
        self._coefficients = linalg.cho_solve(factor, matrix @ value_db, check_finite=False)

    def _predict(self, xy: Array, with_std: bool) -> tuple[Array, None]:
        parts = np.split(xy, range(_BATCH, len(xy), _BATCH))
        return np.concatenate([self._kernel(part) @ self._coefficients for part in parts]), None

    def _kernel(self, xy: Array) -> Array:
        metric = "sqeuclidean" if self.kernel == "gaussian" else "euclidean"
        exponent = cdist(xy / self.width_m, self._xy / self.width_m, metric)
        values: Array = np.exp(-np.minimum(exponent, 100))  # Denormal numbers are slow.
        return values
