"""What all estimators share: scikit-learn's conventions and the checks on their input."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.conventions import Regressor
from radiosurvey.estimation.estimators.heights import Layer, as_positions


@dataclass(frozen=True)
class Uses:
    """What an estimator can use besides positions and values, and how it is handed over."""

    every_reading: bool = False  # A map gives it every reading, rather than grid points' means.
    errors: bool = False  # `fit` takes `std_error_db`.
    accuracy: bool = False  # `fit` takes `accuracy_m`, the error of each position.
    limits: bool = False  # `fit` takes `below`, which marks the values that are upper limits.
    transmitter: bool = False  # It has the setting `transmitter_xyz_m`.
    dropouts: bool = False  # It has the settings `dropouts` and `target`, and `dropout_share_`.
    grid: bool = False  # It works on a grid, and has the setting `spacing_m`.
    heights: bool = False  # `fit` and `predict` take positions (N, 3) at any heights.
    flights: bool = False  # `fit` takes `flight`, and sets `offsets_db_` and `offset_errors_db_`.


class MapEstimator(Regressor, ABC):
    """The base of all estimators. A subclass declares its traits, and writes `_fit` and `_predict`.

    Those two see positions (N, 2), and readings with their mean removed, so that no result depends
    on the dB reference. With `uses.heights` they see positions (N, 3), whose z is counted from the
    readings' median height, and is 0 throughout one thin layer.

    Attributes
    ----------
    name : str
        What users call it.
    uses : Uses
        What it can use besides positions and values.
    gives_std : bool
        Whether `predict` can return a standard deviation.
    search : dict, list of dict or None
        The settings that a study tries, as for scikit-learn's `ParameterGrid`.
    """

    name: ClassVar[str]
    uses: ClassVar[Uses] = Uses()
    gives_std: ClassVar[bool] = True
    search: ClassVar[Any] = None

    def fit(self, xy: ArrayLike, value_db: ArrayLike) -> Self:
        """Fit the estimator to readings.

        Parameters
        ----------
        xy : array, (N, 2) or (N, 3)
            Positions in metres. Heights may all be NaN. Unless the estimator has `uses.heights`,
            they must form one layer, with the central 95 % within 1.9 m.
        value_db : array, (N,)
            Levels in dB, of any reference.

        Returns
        -------
        self
        """
        positions, values = as_positions(xy), np.asarray(value_db, float)
        if values.shape != (len(positions),) or not len(values):
            raise InputError(
                f"Expected one reading for each of {len(positions)} positions, and at least one; "
                f"got shape {values.shape}."
            )
        if not np.isfinite(values).all():
            raise InputError(f"{np.sum(~np.isfinite(values))} readings are NaN or infinite.")
        return self._fit_centred(positions, values)

    @overload
    def predict(self, xy: ArrayLike, return_std: Literal[False] = False) -> Array: ...

    @overload
    def predict(self, xy: ArrayLike, return_std: Literal[True]) -> tuple[Array, Array]: ...

    def predict(self, xy: ArrayLike, return_std: bool = False) -> Any:
        """Estimate the level at some positions.

        Parameters
        ----------
        xy : array, (M, 2) or (M, 3)
            Positions in metres. After a fit at several heights, each needs its height. After a fit
            to one layer, other heights are estimated only with `uses.heights` and `gives_std`.
        return_std : bool
            Also return the standard deviation. Only estimators with `gives_std` can.

        Returns
        -------
        mean_db : array, (M,)
            In the unit of the readings.
        std_db : array, (M,)
            In dB; only with `return_std`.
        """
        if not hasattr(self, "mean_db_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"Call fit on this {type(self).__name__} first.")
        if return_std and not self.gives_std:
            raise InputError(f"{type(self).__name__} gives no uncertainty.")
        if self.layer_.is_thin and not self.gives_std:  # It could not say how little it knows.
            self.layer_.project(xy)
        mean_db, std_db = self._predict(self._placed(xy), return_std)
        return (mean_db + self.mean_db_, std_db) if return_std else mean_db + self.mean_db_

    def _fit_centred(self, positions: Array, value_db: Array) -> Self:
        self.layer_, self.mean_db_ = Layer.of(positions, self.uses.heights), float(value_db.mean())
        placed = self._placed(positions) if self.uses.heights else positions[:, :2]
        self._fit(placed, value_db - self.mean_db_)
        return self

    def _placed(self, positions: ArrayLike) -> Array:
        """Positions as `_predict` sees them."""
        layer = self.layer_
        return layer.relative(positions) if self.uses.heights else layer.project(positions)

    @abstractmethod
    def _fit(self, xy: Array, value_db: Array) -> None: ...

    @abstractmethod
    def _predict(self, xy: Array, with_std: bool) -> tuple[Array, Array | None]: ...


def on_grid(model: Any, spacing_m: float) -> Any:
    """Set the grid's spacing if the estimator works on a grid. It may be any regressor."""
    uses_grid = isinstance(model, MapEstimator) and model.uses.grid
    return model.set_params(spacing_m=spacing_m) if uses_grid else model


def one_thread() -> Any:
    """Return a context that limits linear algebra to one thread.

    Work on many small matrices is only slowed down by more.
    """
    # Freeing a large array makes glibc keep, rather than map anew, the ones that follow.
    np.empty(30_000_000, np.uint8)
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
