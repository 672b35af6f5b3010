"""`auto`, with a small network that has learned what it misses."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import Auto
from radiosurvey.estimation.estimators.networks import neighbourhood
from radiosurvey.estimation.estimators.networks.base import NetworkEstimator, Training
from radiosurvey.estimation.estimators.networks.card import Design
from radiosurvey.estimation.estimators.networks.neighbourhood import Belief

if TYPE_CHECKING:
    from radiosurvey.estimation.estimators.networks.network import Network

TARGETS = ("field", "reading")
_BATCH, _NETWORK_BATCH = 40_000, 500


class Hybrid(Auto, NetworkEstimator):
    """`auto`, corrected by a small network. Its `fit` takes all that `auto`'s does.

    Parameters
    ----------
    target : "field" or "reading"
        What to estimate: the field, free of the instrument's dropouts and noise, or the reading
        that the instrument would store.
    transmitter_xyz_m : (x, y, z), optional
        Adds path loss from there to the trend. With positions (N, 3) it is in their frame and
        datum. With positions (N, 2), z is its height above the readings.
    dropouts : bool
        Whether dips are discounted if the readings show them to be faults of the instrument. False
        says that all are real.
    model : str or Path, optional
        A file from `radiosurvey train hybrid`, instead of the shipped weights.
    """

    name, training = "hybrid", Training(rate=3e-3)
    uses = replace(Auto.uses, heights=False)  # The network has learned from planes.
    shipped = Path(__file__).with_name("hybrid.safetensors")

    def __init__(
        self,
        target: Literal["field", "reading"] = "field",
        transmitter_xyz_m: tuple[float, float, float] | None = None,
        dropouts: bool = True,
        model: str | Path | None = None,
    ) -> None:
        super().__init__(target, transmitter_xyz_m, dropouts)
        self.model = model

    @classmethod
    def build(cls, design: Design) -> "Network":
        """Make the correcting network, which has one size."""
        from radiosurvey.estimation.estimators.networks.attention import Corrector

        return Corrector()

    def belief(self, xy: Array) -> Belief:
        """Return the estimate of `auto` alone at positions (M, 2), less the readings' mean."""
        beliefs = self._beliefs(xy, True)
        mean_db, std_db = np.stack([beliefs[target] for target in TARGETS], axis=-1)
        return Belief(xy, mean_db, np.maximum(std_db, 1e-3))

    def features(self, points: Belief) -> dict[str, Array]:
        """Gather the readings around each point, and turn them into the network's inputs."""
        near = self._tree.query(points.xy, neighbourhood.RANKS)[1]
        present = near < self._tree.n
        near = np.where(present, near, 0)
        used, index = np.unique(near, return_inverse=True)
        around = self.belief(self._tree.data[used])[index.reshape(near.shape)]
        expected_db = np.where(self._below[near], around.mean_db[..., 0], np.inf)
        value_db = np.minimum(self._value_db[near], expected_db)
        return neighbourhood.features(points, around, value_db, present)

    def _fit(self, xy: Array, value_db: Array) -> None:
        super()._fit(xy, value_db)
        self._tree, self._value_db = KDTree(xy), value_db - self.offsets_db_[self._flight]

    def _estimate(self, xy: Array, with_std: bool) -> tuple[Array, Array]:
        xy = xy[:, :2]
        network, column = self.load(self.model)[1], TARGETS.index(self.target)
        mean_column = TARGETS.index(self._mean_target)
        mean_db, std_db = np.zeros(len(xy)), np.zeros(len(xy))
        for first in range(0, len(xy), _BATCH):
            points = self.belief(xy[first : first + _BATCH])
            found = self.features(points)
            mean_db[first : first + _BATCH] = points.mean_db[:, mean_column]
            std_db[first : first + _BATCH] = points.std_db[:, column]
            for start in range(0, len(points.xy), _NETWORK_BATCH):
                point, readings, std = (a[start : start + _NETWORK_BATCH] for a in found.values())
                part = slice(first + start, first + start + len(point))
                share = neighbourhood.trust(point) / 2
                for view in (readings, neighbourhood.mirrored(readings)):
                    shift, spread = network.evaluate(point, view, std)
                    mean_db[part] += share * shift[:, mean_column]
                    std_db[part] += share * (spread[:, column] - std[:, column])
        return mean_db, std_db
