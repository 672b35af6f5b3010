"""The completion autoencoder of Teganya and Romero (arXiv 2005.05964)."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import distance_transform_edt

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.bases import Bases
from radiosurvey.estimation.estimators.networks.base import Training
from radiosurvey.estimation.estimators.networks.card import Design
from radiosurvey.estimation.estimators.networks.grid_estimator import GridEstimator

if TYPE_CHECKING:
    from torch import nn


class Autoencoder(GridEstimator):
    """A narrow autoencoder that can also take a building mask and several frequencies.

    It comes trained on synthetic maps of power, without buildings.

    Parameters
    ----------
    model, spacing_m
        As for the other networks on a grid.
    buildings_xy : array (B, 2), optional
        The grid points inside buildings, in metres. The estimate there is NaN.
    """

    name, shipped = "autoencoder", Path(__file__).with_name("autoencoder.safetensors")
    training = Training(options=("spectrum", "buildings", "filters"), half_target=True)

    def __init__(
        self,
        model: str | Path | None = None,
        spacing_m: float | None = None,
        buildings_xy: ArrayLike | None = None,
    ) -> None:
        super().__init__(model, spacing_m)
        self.buildings_xy = buildings_xy

    @staticmethod
    def layers(inputs: int, design: Design) -> "nn.Module":
        """Make the layers: one output, or with bases one for each and one for the noise floor."""
        from radiosurvey.estimation.estimators.networks.convolutions import autoencoder

        outputs = len(design.bases.centres_hz) + 1 if design.bases else 1
        return autoencoder(inputs, outputs, design.filters)

    @property
    def bases(self) -> Bases | None:
        """The spectral bases that the model was trained with, if any."""
        return self.card.recipe.design.bases

    @property
    def knows_buildings(self) -> bool:
        """Whether the model was trained with building masks, and so takes `buildings_xy`."""
        return self.card.recipe.design.buildings

    def fit_spectra(self, xy: Array, levels_db: Array) -> Self:
        """Fit a model with bases to levels (N, frequencies) in dB, at positions as for `fit`.

        `predict` then gives a column for each frequency.
        """
        if not len(xy):
            raise InputError("No position has a reading at every frequency.")
        return self._fit_centred(xy, levels_db)

    def _fit(self, xy: Array, value_db: Array) -> None:
        super()._fit(xy, value_db)
        self._walls = self._numbered(self._buildings_xy())
        if self._inside.any():
            # Nothing was learned inside them, yet points beyond the raster take its edge's values.
            nearest = distance_transform_edt(
                self._inside, return_distances=False, return_indices=True
            )
            self._maps = self._maps[:, *nearest]

    def _predict(self, xy: Array, with_std: bool) -> tuple[Array, Array | None]:
        value_db = super()._predict(xy, with_std)[0]
        value_db[np.isin(self._numbered(xy), self._walls)] = np.nan
        return value_db, None

    def _numbered(self, xy: Array) -> Array:
        """The nearest grid points as complex numbers, also beyond the raster."""
        numbers: Array = np.rint(xy / self._raster.spacing_m) @ [1, 1j]
        return numbers

    def _buildings_xy(self) -> Array:
        if self.buildings_xy is None:
            return super()._buildings_xy()
        if not self.knows_buildings:
            raise InputError(
                f"{self.model or self.name} has seen no buildings; train it with --buildings."
            )
        return self.layer_.project(self.buildings_xy)
