"""What a saved model says about itself. docs/networks.md documents the file."""

import hashlib
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from radiosurvey.acquisition import __version__
from radiosurvey.estimation.estimators.bases import Bases
from radiosurvey.processing.sets.measurement_set import MeasurementSet


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Size(_Frozen):
    """The size of `hybrid`'s network. The defaults are those of version 1 of the model file."""

    point_features: int = Field(default=9, ge=1, le=64)
    reading_features: int = Field(default=12, ge=1, le=64)
    width: int = Field(default=32, ge=4, le=512, multiple_of=4)
    blocks: int = Field(default=2, ge=1, le=16)

    @property
    def is_version_1(self) -> bool:
        """Whether the network sees the readings as in version 1 of the model file."""
        return self.reading_features == 12


class Design(_Frozen):
    """All that it takes to build the network and to feed it."""

    name: str
    spacing_m: float | None = Field(default=None, gt=0)  # None for hybrid, which has no grid.
    side: int = Field(default=16, ge=4, le=256)  # Of a training patch, in grid points.
    observations: tuple[int, int] = (10, 100)  # The least and most observed in a training patch.
    filters: int = Field(default=32, ge=1, le=512)  # Of the autoencoder.
    uncertainty_filters: int = Field(default=64, ge=2, le=512)  # At the top of that U-Net.
    buildings: bool = False
    bases: Bases | None = None
    corrector: Size = Size()
    helpers: dict[str, dict[str, Any]] = {}  # FRADE's classical estimators, and their settings.


class Data(_Frozen):
    """Names data that a model was trained or validated on."""

    name: str
    digest: str = ""  # Of the readings; empty for a generator.

    @classmethod
    def of(cls, flight: MeasurementSet) -> Self:
        """Name a measurement set, with a digest by which its readings are recognised."""
        readings = np.column_stack([flight.xy, flight.value_db]).astype("<f4")
        return cls(name=flight.info.source, digest=hashlib.sha256(readings.data).hexdigest()[:16])


class Recipe(_Frozen):
    """Everything that decides how training goes. A run resumes only under the same recipe."""

    design: Design
    trained_on: tuple[Data, ...]
    validated_on: tuple[Data, ...]
    pretrained_on: tuple[Data, ...] = ()
    seed: int
    batch: int
    rate: float


class Check(_Frozen):
    """One point of the learning curves."""

    step: int
    seconds: float
    processor_seconds: float | None = None
    training_db: float | None
    validation_db: float
    validation_loss: float


class Card(_Frozen):
    """A model's recipe and learning curves, and what made it."""

    recipe: Recipe
    curve: tuple[Check, ...] = ()
    stopped_by: str = ""
    hardware: str = ""
    command: str = ""
    credit: str = ""
    software_version: str = __version__

    @property
    def best(self) -> Check:
        """The check with the lowest validation loss, whose weights were saved."""
        return min(self.curve, key=lambda check: check.validation_loss)

    def has_seen(self, flight: MeasurementSet) -> bool:
        """Say whether the flight's readings were used to train, validate or pretrain."""
        recipe = self.recipe
        seen = (*recipe.trained_on, *recipe.validated_on, *recipe.pretrained_on)
        return Data.of(flight).digest in {data.digest for data in seen}
