"""Turns positions into the places that the model works with."""

from dataclasses import dataclass, replace

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto.covariance import Places


@dataclass(frozen=True)
class Frame:
    """What the readings' places are measured from. Positions are (N, 3), in metres."""

    centre: Array
    transmitter: Array | None
    is_flat: bool
    focus: Array | None  # The level may depend on the direction from here.
    level_db: float = 0.0

    @classmethod
    def around(cls, xyz: Array, transmitter: Array | None, focus: Array | None) -> "Frame":
        """Make the frame of some readings."""
        frame = cls(xyz.mean(axis=0), transmitter, not xyz[:, 2].any(), focus)
        return replace(frame, level_db=float(frame.free_space_db(xyz).mean()))

    def places(self, xyz: Array) -> Places:
        """Return the places of some positions, to the millimetre."""
        axes = dict(zip("xyz", np.round(xyz - self.centre, 3).T, strict=True))
        if self.is_flat and not xyz[:, 2].any():
            del axes["z"]
        if self.transmitter is not None:
            axes["free_space"] = self.free_space_db(xyz)
        if self.focus is not None:
            away = xyz - self.focus
            east, north, up = away.T / np.maximum(np.linalg.norm(away, axis=1), 1)
            axes |= {"east": east, "north": north, "elevation": np.arcsin(up.clip(-1, 1))}
        return Places(axes)

    def free_space_db(self, xyz: Array) -> Array:
        """Return the level that distance alone would give, less its mean at the readings."""
        if self.transmitter is None:
            return np.zeros(len(xyz))
        squares = np.square(xyz - self.transmitter)
        level_db: Array = -10 * np.log10(squares[:, :2].sum(axis=1) + np.maximum(squares[:, 2], 1))
        return level_db - self.level_db
