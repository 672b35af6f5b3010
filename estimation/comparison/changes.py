"""Finds where two surveys differ by more than their readings' scatter explains.

The uncertainty is measured from the differences themselves, and not taken from the two maps. Maps
of the same lines share their errors between the lines, and know nothing of fading that differs
from one flight to the next. docs/compare.md describes the method.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.special import stdtrit

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.comparison.squares import Squares

# Standard deviations of Gaussian averages, in squares: the choices for the difference, and those
# for a square's neighbours and for the local scatter.
_WIDTHS, _NEIGHBOURS, _AROUND = (0.75, 1.0, 1.5, 2.0, 2.5), 0.8, 2.0
_WANTED_DB = 2.0  # The average is widened until a change of this size would show,
_WIDTHS_ACROSS = 8  # but the area must stay this many widths across.
_REACH = 2.0  # Nothing is judged farther than this from a square that both have measured.
_MOST_WIDENING = 2.0  # Differences that neighbours share beyond this are change, and not noise.
_RIM = 1.96  # A region extends as far as its change exceeds this many standard deviations.
_LEAST_STD_DB, _ROUNDS, _LEAST_STEADY = 0.01, 4, 0.25
_MAD_TO_STD = 1.4826


@dataclass(frozen=True)
class Changes:
    """The local average of a difference, on the raster of its `Squares`. NaN far from them."""

    average_db: Array
    std_db: Array
    width: float  # The standard deviation of the Gaussian average, in squares.
    factor: float  # By chance, the average exceeds this many `std_db` anywhere only at the risk.
    steady: Array  # bool: the measured squares away from any change, which give the offset.

    @classmethod
    def of(cls, squares: Squares, risk: float, least_db: float) -> Self:
        """Average the differences, and tell the squares that changed from the steady ones.

        `risk` is the chance of any false region, and `least_db` the least change that counts.
        """
        weight, measured = squares.weight, squares.weight > 0
        count, (usual, local) = int(measured.sum()), _scatter(squares)
        scatter = np.maximum(usual, local)  # The local one is more in a shadow with deep fading.
        factor = float(stdtrit(count / 2, 1 - risk / (2 * count)))
        for width in (w for w in _WIDTHS if w <= max(_WIDTHS[0], count**0.5 / _WIDTHS_ACROSS)):
            average_db, variance = _averaged(squares, _kernel(width))
            own_db = np.maximum(np.sqrt(variance * scatter), _LEAST_STD_DB)
            if factor * np.median(own_db[measured]) <= max(_WANTED_DB, least_db):
                break
        average_db[ndimage.distance_transform_edt(~measured) > _REACH] = np.nan
        offset_db, steady = _commonest(average_db[measured]), measured
        local_db = np.maximum(np.sqrt(variance * local), _LEAST_STD_DB)
        for _ in range(_ROUNDS):
            # Neighbours share some of their errors, which the scatter among them cannot show.
            typical = _MAD_TO_STD * np.median(np.abs((average_db - offset_db) / local_db)[steady])
            std_db = own_db * np.clip(typical, 1, _MOST_WIDENING)
            marks = marked(average_db - offset_db, std_db, factor, least_db, width)
            away = measured & ~ndimage.binary_dilation(marks != 0, iterations=2)
            if away.sum() < _LEAST_STEADY * count:
                break
            steady = away
            offset_db = np.average(squares.difference_db[steady], weights=weight[steady])
        return cls(average_db, std_db, width, factor, steady)


def marked(change_db: Array, std_db: Array, factor: float, least_db: float, blur: float) -> Array:
    """Mark the regions of a raster that rose, as 1, or fell, as -1. All else is 0.

    A region must somewhere exceed `factor` standard deviations. It ends where its change falls to
    half of that nearby, which undoes the `blur` of the average, given in pixels.
    """
    marks = np.zeros(change_db.shape)
    for sign in (1, -1):
        size_db = np.nan_to_num(sign * change_db)
        nearby_db = ndimage.maximum_filter(size_db, 2 * round(1.5 * blur) + 1)
        is_large = (size_db > _RIM * std_db) & (size_db >= np.maximum(nearby_db / 2, least_db))
        regions = ndimage.label(is_large, np.ones((3, 3)))[0]
        marks[np.isin(regions, regions[is_large & (size_db > factor * std_db)])] = sign
    return marks


def _kernel(width: float) -> Array:
    steps = np.arange(-round(3 * width), round(3 * width) + 1)
    kernel: Array = np.exp(-(steps**2 + steps[:, None] ** 2) / (2 * width**2))
    return kernel


def _summed(raster: Array, kernel: Array) -> Array:
    total: Array = ndimage.convolve(raster, kernel, mode="constant")
    return total


def _averaged(squares: Squares, kernel: Array) -> tuple[Array, Array]:
    """The weighted average around each square, and its variance if that of a square is 1/weight."""
    total = _summed(squares.weight, kernel)
    total[total <= 0] = np.nan
    average_db = _summed(squares.weight * squares.difference_db, kernel) / total
    return average_db, _summed(squares.weight, kernel**2) / total**2


def _scatter(squares: Squares) -> tuple[float, Array]:
    """The variance of a square of weight 1, from how each differs from its neighbours.

    It returns that of the whole area, and a raster of the local one.
    """
    ring = _kernel(_NEIGHBOURS)
    ring[ring == ring.max()] = 0
    around_db, variance = _averaged(squares, ring)
    weight = np.where(squares.weight > 0, squares.weight, np.nan)
    squared = (squares.difference_db - around_db) ** 2 / (1 / weight + variance)
    if not (known := np.isfinite(squared)).any():  # Spots, each far from the next.
        squared = (
            squares.difference_db - np.median(squares.difference_db[weight > 0])
        ) ** 2 * weight
        known = np.isfinite(squared)
    usual = np.minimum(squared[known], (3 * _MAD_TO_STD) ** 2 * np.median(squared[known])).mean()
    kernel = _kernel(_AROUND)
    local = _summed(np.nan_to_num(squared), kernel) / np.maximum(_summed(1.0 * known, kernel), 1e-9)
    return float(usual), local


def _commonest(values: Array) -> float:
    """The median of the half of some values that lie closest together."""
    ordered, half = np.sort(values), len(values) // 2
    start = np.argmin(ordered[half:] - ordered[: len(ordered) - half])
    return float(np.median(ordered[start : start + half + 1]))
