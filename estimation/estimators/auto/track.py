"""Decides whether the readings can show noise that follows the track, and gives the axes for it.

One pass cannot tell such noise from the field. It takes other passes beside it, which disagree.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import ndtri

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.estimators.auto.covariance import DRIFT, PASS
from radiosurvey.processing.positions.passes import find_legs, on_next_passes

_LEAST_LEGS = 6
_STEADY_DB = 0.3  # An instrument that scatters less than this is trusted from pass to pass too.
_SMOOTHED_READINGS, _COMPARED, _MAX_SEARCHED = 9, 1500, 50_000
_CLIFF_DB, _CLIFF_DEVIATIONS, _CLIFF_SHARE = 6.0, 5, 0.004


@dataclass(frozen=True)
class Track:
    """The order in which readings were taken, and their positions and legs in that order."""

    order: Array
    xy: Array
    legs: Array

    @classmethod
    def of(cls, xyz: Array, order: Array, flight: Array) -> "Track":
        """Follow readings in this order, one flight after the other."""
        order = order[np.argsort(flight[order], kind="stable")]
        return cls(order, xyz[order, :2], find_legs(xyz[order, :2]) + flight[order])

    @property
    def axes(self) -> dict[str, Array]:
        """Each reading's `step` and `leg`."""
        step = np.argsort(self.order)
        return {"step": step.astype(float), "leg": self.legs[step].astype(float)}

    def noises(self, value_db: Array, dropouts: bool, several_heights: bool) -> list[int]:
        """Return the terms of noise along the track that the readings may have."""
        along_db = value_db[self.order]
        is_steady = scatter_along_db(along_db) < _STEADY_DB and not dropouts
        if self.legs[-1] + 1 < _LEAST_LEGS or is_steady:
            return []
        if _has_cliff(self.xy, along_db, self.legs):
            return [DRIFT] if dropouts else []  # Only a faulty instrument is still doubted.
        # A route is flown again at each height, and what recurs there belongs in the map.
        return [DRIFT] if several_heights else [DRIFT, PASS]


def scatter_along_db(value_db: Array) -> float:
    """Return the scatter of readings (N,) in the order of the track. Edges do not raise it."""
    # Second differences have six times its variance.
    return float(_usual_db(np.diff(value_db, 2)) / np.sqrt(6))


def _usual_db(differences_db: Array) -> float:
    """The standard deviation of differences about 0, from their median size."""
    return float(np.median(np.abs(differences_db)) / ndtri(0.75))


def _has_cliff(xy: Array, value_db: Array, legs: Array) -> bool:
    """Whether a shadow's edge runs along the passes, where noise would pose as it.

    A stretch of a pass then lies far below the next pass, and below the one after that too.
    """
    level_db = median_filter(value_db, _SMOOTHED_READINGS, mode="mirror")
    among = np.arange(0, len(xy), len(xy) // _MAX_SEARCHED + 1)
    some = among[:: len(among) // _COMPARED + 1]
    beside = on_next_passes(xy, legs, among, some)
    beyond = [on_next_passes(xy, legs, among, beside[:, side])[:, side] for side in range(2)]
    rise_db = level_db[beside] - level_db[some, None]
    lasting_db = np.minimum(rise_db, level_db[np.transpose(beyond)] - level_db[some, None])
    usual_db = _usual_db(rise_db)
    return bool(np.mean(lasting_db > max(_CLIFF_DB, _CLIFF_DEVIATIONS * usual_db)) > _CLIFF_SHARE)
