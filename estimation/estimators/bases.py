"""The spectral shapes that a power spectral density is expanded in."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from radiosurvey.acquisition.core.arrays import Array

Shape = Literal["gaussian", "raised-cosine"]
_ROLL_OFF = 0.4


class Bases(BaseModel):
    """Channels of one shape and bandwidth, and last a flat noise floor."""

    model_config = ConfigDict(frozen=True)

    shape: Shape
    frequencies_hz: tuple[float, ...]
    centres_hz: tuple[float, ...]
    bandwidth_hz: float  # Twice a Gaussian's deviation, or a raised cosine's width at half height.

    @classmethod
    def spanning(cls, shape: Shape, frequencies_hz: tuple[float, ...], count: int) -> Self:
        """Make `count` channels of equal width, side by side across the frequencies."""
        edges_hz = np.linspace(min(frequencies_hz), max(frequencies_hz), count + 1)
        return cls(
            shape=shape,
            frequencies_hz=frequencies_hz,
            centres_hz=tuple((edges_hz[1:] + edges_hz[:-1]) / 2),
            bandwidth_hz=edges_hz[1] - edges_hz[0],
        )

    def matrix(self) -> Array:
        """Return each basis at each frequency, (channels + 1, frequencies) in linear units.

        Each row sums to one.
        """
        offset = np.abs(np.subtract.outer(self.centres_hz, self.frequencies_hz)) / self.bandwidth_hz
        if self.shape == "gaussian":
            shapes = np.exp(-2 * offset**2)
        else:
            shapes = 1 + np.cos(np.pi * np.clip((offset - 0.5) / _ROLL_OFF + 0.5, 0, 1))
        rows = np.vstack([shapes, np.ones(len(self.frequencies_hz))])
        matrix: Array = rows / rows.sum(axis=1, keepdims=True)
        return matrix
