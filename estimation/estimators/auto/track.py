"""Decides whether the readings can show noise that follows the track, and gives the axes for it.

One pass cannot tell such noise from the field. It takes other passes beside it, which disagree.
"""

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import ndtri

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.positions.passes import find_legs, on_next_passes

_LEAST_LEGS = 6
_SMOOTHED_READINGS, _COMPARED, _MAX_SEARCHED = 9, 1500, 50_000
_CLIFF_DB, _CLIFF_DEVIATIONS, _CLIFF_SHARE = 6.0, 5, 0.004


def along_track(
    xyz: Array, value_db: Array, order: Array, flight: Array
) -> tuple[dict[str, Array], bool]:
    """Return the axes `step` and `leg` of readings that were taken in this order.

    Also say whether what differs from pass to pass may be the instrument's noise.
    """
    order = order[np.argsort(flight[order], kind="stable")]
    xy, legs = xyz[order, :2], find_legs(xyz[order, :2]) + flight[order]
    step, leg = np.empty((2, len(order)))
    step[order], leg[order] = np.arange(len(order)), legs
    may_be_noise = legs[-1] + 1 >= _LEAST_LEGS and not _has_cliff(xy, value_db[order], legs)
    return {"step": step, "leg": leg}, bool(may_be_noise)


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
    usual_db = np.median(np.abs(rise_db)) / ndtri(0.75)
    return bool(np.mean(lasting_db > max(_CLIFF_DB, _CLIFF_DEVIATIONS * usual_db)) > _CLIFF_SHARE)
