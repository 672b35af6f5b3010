"""Grid quantization: each reading goes to its nearest grid point, and those of a point combine."""

from dataclasses import dataclass

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError

COMBINERS = ("db-mean", "db-median", "linear-mean", "linear-median")


@dataclass(frozen=True)
class Quantized:
    """The grid points that have readings. Points lie at whole multiples of the spacing."""

    xy: Array  # (M, 2): the grid points
    centroid_xy: Array  # (M, 2): the mean position of each one's readings
    value_db: Array  # (M,)
    count: Array  # (M,)
    of_reading: Array  # (N,): each reading's index into the above
    std_error_db: Array | None = None  # (M,): of value_db, if the readings' errors were given


def group_by_grid_point(xy: Array, spacing_m: float) -> tuple[Array, Array]:
    """Return the grid points (M, 2) nearest to positions (N, 2), and each position's index."""
    steps = np.rint(xy / spacing_m)
    keys, index = np.unique(steps[:, 0] + 1j * steps[:, 1], return_inverse=True)
    return np.column_stack([keys.real, keys.imag]) * spacing_m, index


def group_means(index: Array, values: Array, groups: int = 0) -> Array:
    """Average `values` (N, columns) over the groups in `index` (N,), giving (columns, groups).

    NaN is skipped, and an empty group's mean is NaN.
    """
    sums = np.array([np.bincount(index, np.nan_to_num(c), groups) for c in values.T])
    counts = np.array([np.bincount(index, np.isfinite(c), groups) for c in values.T])
    means: Array = sums / np.where(counts, counts, np.nan)
    return means


def quantize(
    xy: Array,
    value_db: Array,
    spacing_m: float,
    combine: str = "db-mean",
    std_error_db: Array | None = None,
) -> Quantized:
    """Combine the readings nearest to each grid point, by one of `COMBINERS`.

    `xy` is (N, 2) in metres, and `value_db` and `std_error_db` are (N,). The errors are taken to be
    independent and small, and a median's is that of many Gaussian readings.
    """
    if combine not in COMBINERS:
        raise InputError(
            f"Readings are combined by one of {', '.join(COMBINERS)}, not {combine!r}."
        )
    points, index = group_by_grid_point(xy, spacing_m)
    count, top_db = np.bincount(index), value_db.max()
    linear = combine.startswith("linear")
    values = 10 ** ((value_db - top_db) / 10) if linear else value_db
    if combine.endswith("mean"):
        combined = np.bincount(index, values) / count
    else:
        ordered, first = values[np.lexsort((values, index))], np.cumsum(count) - count
        combined = (ordered[first + (count - 1) // 2] + ordered[first + count // 2]) / 2
    centroids = np.column_stack([np.bincount(index, axis) / count for axis in xy.T])
    combined_db = top_db + 10 * np.log10(combined) if linear else combined
    error_db = None
    if std_error_db is not None:
        weights = values if combine == "linear-mean" else np.ones(len(values))
        error_db = np.sqrt(np.bincount(index, (weights * std_error_db) ** 2))
        error_db /= np.bincount(index, weights)
        if combine.endswith("median"):  # That of one or two readings is their mean.
            error_db[count > 2] *= np.sqrt(np.pi / 2)
    return Quantized(points, centroids, combined_db, count, index, error_db)
