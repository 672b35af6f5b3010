"""`auto`, with a small network that has learned what it misses."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto import Auto
from radiosurvey.estimation.estimators.networks import neighbourhood
from radiosurvey.estimation.estimators.networks.base import NetworkEstimator, Training
from radiosurvey.estimation.estimators.networks.card import Design
from radiosurvey.estimation.estimators.networks.neighbourhood import Belief, Neighbours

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
        """Make the correcting network."""
        from radiosurvey.estimation.estimators.networks.attention import Corrector

        return Corrector(design.corrector)

    def belief(self, xyz: Array) -> Belief:
        """Return the estimate of `auto` alone, less the readings' mean.

        Positions are (M, 3), with z counted as `layer_.relative` counts it.
        """
        beliefs = self._beliefs(xyz, True)
        mean_db, std_db = np.stack([beliefs[target] for target in TARGETS], axis=-1)
        return Belief(xyz, mean_db, np.maximum(std_db, 1e-3))

    def features(self, points: Belief, along: complex | None = None) -> dict[str, Array]:
        """Gather the readings around each point, and turn them into the network's inputs.

        `along` is the passes' direction as x + iy; by default, the one that the readings show.
        """
        near = self._tree.query(points.xyz, neighbourhood.RANKS)[1]
        present = near < self._tree.n
        near = np.where(present, near, 0)
        used, index = np.unique(near, return_inverse=True)
        belief, below = self.belief(self._tree.data[used])[index.reshape(near.shape)], self._below
        most_db = np.where(below[near], belief.mean_db[..., 0], np.inf)
        value_db, error_db = np.minimum(self._value_db[near], most_db), self._variance[near] ** 0.5
        around = Neighbours(present, belief, value_db, error_db, below[near])
        return neighbourhood.features(points, around, self._of_fit, along or self._along)

    def _fit(self, xy: Array, value_db: Array) -> None:
        super()._fit(xy, value_db)
        self._tree, self._value_db = KDTree(xy), value_db - self.offsets_db_[self._flight]
        self._along = neighbourhood.pass_direction(self._tree)
        self._of_fit = neighbourhood.fit_features(
            self._value_db, self._errors_known, self._discounts
        )

    def _estimate(self, xy: Array, with_std: bool) -> tuple[Array, Array]:
        card, network = self.load(self.model)
        is_old = card.recipe.design.corrector.is_version_1
        if is_old and self.layer_.is_deep:  # It knows only one height, and passes along y.
            return super()._estimate(xy, with_std)
        # Off a single layer, the correction is that of the layer below or above.
        inside = xy * [1, 1, self.layer_.is_deep]
        columns = TARGETS.index(self._mean_target), TARGETS.index(self.target)
        found = np.zeros((len(xy), 4))
        for first in range(0, len(xy), _BATCH):
            points = self.belief(inside[first : first + _BATCH])
            inputs = self.features(points, 1j if is_old else None)
            shift_db, spread_db = _corrections(network, inputs)
            if not is_old:
                shift_db = neighbourhood.tempered(shift_db, points.std_db, self._tree.n)
            share = neighbourhood.trust(inputs, self.target == "field")[:, None]
            spread_db = points.std_db + share * (spread_db - points.std_db)
            own = [points.mean_db, share * shift_db], [points.std_db, spread_db]
            found[first : first + _BATCH] = np.hstack(
                [np.array(pair)[..., column].T for pair, column in zip(own, columns, strict=True)]
            )
        mean_db, shift_db, std_db, spread_db = found.T
        if (inside == xy).all():
            return mean_db + shift_db, spread_db
        mean_db, far_db = super()._estimate(xy, True)
        return mean_db + shift_db, np.sqrt(spread_db**2 + np.maximum(far_db**2 - std_db**2, 0))


def _corrections(network: "Network", inputs: dict[str, Array]) -> Array:
    """The shifts of the means and the new deviations, each (points, 2) in dB."""
    parts = []
    for start in range(0, len(inputs["point"]), _NETWORK_BATCH):
        point, readings, std_db = (a[start : start + _NETWORK_BATCH] for a in inputs.values())
        views = readings, neighbourhood.mirrored(readings)
        parts.append(np.mean([network.evaluate(point, view, std_db) for view in views], 0))
    return np.hstack(parts)
