"""What all estimators share: scikit-learn's conventions and the checks on their input."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from threadpoolctl import ThreadpoolController

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError


class MapEstimator(RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """Subclasses see readings with their mean removed, so no result depends on the dB reference."""

    gives_std = True

    def fit(self, xy: ArrayLike, value_db: ArrayLike) -> Self:
        """`xy` is (N, 2) in metres, and `value_db` is (N,)."""
        positions, values = as_positions(xy), np.asarray(value_db, float)
        if values.shape != (len(positions),) or not len(values):
            raise InputError(
                f"Expected one reading for each of {len(positions)} positions, and at least one; "
                f"got shape {values.shape}."
            )
        if not np.isfinite(values).all():
            raise InputError(f"{np.sum(~np.isfinite(values))} readings are NaN or infinite.")
        self.mean_db_ = float(values.mean())
        self._fit(positions, values - self.mean_db_)
        return self

    @overload
    def predict(self, xy: ArrayLike, return_std: Literal[False] = False) -> Array: ...

    @overload
    def predict(self, xy: ArrayLike, return_std: Literal[True]) -> tuple[Array, Array]: ...

    def predict(self, xy: ArrayLike, return_std: bool = False) -> Any:
        """The estimate in dB at positions (M, 2), and on request its standard deviation."""
        if not hasattr(self, "mean_db_"):
            raise NotFittedError(f"Call fit on this {type(self).__name__} first.")
        if return_std and not self.gives_std:
            raise InputError(f"{type(self).__name__} gives no uncertainty.")
        mean_db, std_db = self._predict(as_positions(xy), return_std)
        return (mean_db + self.mean_db_, std_db) if return_std else mean_db + self.mean_db_

    @abstractmethod
    def _fit(self, xy: Array, value_db: Array) -> None: ...

    @abstractmethod
    def _predict(self, xy: Array, with_std: bool) -> tuple[Array, Array | None]: ...


def as_positions(xy: ArrayLike) -> Array:
    positions = np.asarray(xy, float)
    if positions.ndim != 2 or positions.shape[1] != 2:
        raise InputError(f"Positions must have shape (N, 2); got {positions.shape}.")
    if not np.isfinite(positions).all():
        raise InputError("Some positions are NaN or infinite.")
    return positions


def one_thread() -> Any:
    """A context for work on many small matrices, which more threads only slow down."""
    # Freeing a large array makes glibc keep, rather than map anew, the ones that follow.
    np.empty(30_000_000, np.uint8)
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
