"""Computed maps, whose level is known at every grid point."""

from abc import ABC, abstractmethod

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.bases import Bases
from radiosurvey.estimation.study.catalogue import Layout

# As Teganya and Romero have them (arXiv 2005.05964).
SIDE, SPACING_M = 32, 3.125
NOISE_DB = 1.0  # Of a reading.


class TrueMaps(ABC):
    """A source of square maps, on a grid of `SPACING_M`."""

    side: int = SIDE  # In grid points.
    has_buildings: bool = False
    credit: str = ""

    @property
    @abstractmethod
    def name(self) -> str:
        """What a model's card calls these maps."""

    @property
    @abstractmethod
    def observations(self) -> tuple[int, ...]:
        """The counts of observed grid points that a study tries."""

    @abstractmethod
    def draw_many(self, rng: np.random.Generator, count: int) -> Array:
        """Draw maps in dBm, (count, frequencies, side, side). They are NaN inside buildings."""

    def part(self, name: str) -> "TrueMaps":
        """Return the maps that "train", or those for "validation" or "test"."""
        return self

    @property
    def bases(self) -> Bases | None:
        """The channels' spectral shapes, or None for power maps."""
        return None

    @property
    def layout(self) -> Layout:
        """How a study observes these maps."""
        return Layout(self.side * SPACING_M, SPACING_M, self.observations)

    def draw(self, rng: np.random.Generator) -> Array:
        """Draw one map in dBm, (frequencies, side, side)."""
        level_dbm: Array = self.draw_many(rng, 1)[0].astype(float)
        return level_dbm
