"""What the hybrid's network sees: the readings around a point, as `auto` understands them.

Nothing here depends on the dB reference, on where the area lies or on its bearing, so that the
network cannot learn a site by heart.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array

# The nearest readings, and ever fewer of those farther off.
RANKS = np.concatenate([np.arange(1, 17), np.geomspace(18, 160, 12).round().astype(int)])
PRESENT, ACROSS, _UP, _BELOW = 0, 1, 12, 15  # Of a reading's features.
_BREADTH = 8  # Of a point's features: how far its readings lie apart, relative to their distance.
_LEAST_TRAINED_BREADTH = 0.25
_HALF_SHIFT_READINGS, _MAX_SHIFT = 25, 0.5  # The second is in `auto`'s standard deviations.
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_LEVELS = len(_QUANTILES)
_PAIRED_READINGS, _PAIRS, _BEARING_DEG = 300, 16, 1.5


@dataclass(frozen=True)
class Belief:
    """The estimates of `auto` at some positions. The levels' last axis is field, then reading."""

    xyz: Array
    mean_db: Array
    std_db: Array

    def __getitem__(self, index: Array) -> "Belief":
        return Belief(self.xyz[index], self.mean_db[index], self.std_db[index])


@dataclass(frozen=True)
class Neighbours:
    """The readings around some points. Arrays are (points, len(RANKS), ...)."""

    present: Array
    belief: Belief
    value_db: Array  # Less the mean of all readings, as the beliefs are.
    error_db: Array
    below: Array


def features(points: Belief, around: Neighbours, fit: Array, along: complex) -> dict[str, Array]:
    """Compute the network's inputs: the features of each point and of the readings around it.

    `fit` is from `fit_features`, and `along` from `pass_direction`. New features go last, since
    stored models take the first ones.
    """
    present, value_db, expected_db = around.present, around.value_db, around.belief.mean_db[..., 0]
    apart = around.belief.xyz - points.xyz[:, None]
    distance_m, count = np.linalg.norm(apart, axis=-1), present.sum(axis=1, keepdims=True)

    def mean(of_readings: Array) -> Array:
        average: Array = (present * of_readings).sum(axis=1, keepdims=True) / count
        return average

    reach_m = np.sqrt(mean(distance_m**2)) + 1e-3
    offset, up = apart[..., :2] @ [1, 1j] / reach_m, apart[..., 2] / reach_m
    aside_m = np.abs((apart[..., :2] @ [1, 1j] / along).imag)  # Near 0 on the same pass.
    field_db, reading_db = points.mean_db.T[..., None]
    field_std_db, unit_db = points.std_db.T[..., None]
    rise = (expected_db - field_db) / unit_db

    # The frame is turned so that the field rises along x, which is often towards the transmitter.
    centred = offset - mean(offset)
    slope = mean(centred * rise)
    turned = offset * np.exp(-1j * np.angle(slope))
    readings = [
        present,
        turned.imag,
        turned.real,
        distance_m / reach_m,
        np.log(distance_m / reach_m + 0.02) / 2,
        np.exp(-aside_m / 0.4),
        np.exp(-distance_m / 0.4),
        np.arcsinh(rise),
        np.arcsinh(rise * unit_db / field_std_db) / 2,
        np.arcsinh((value_db - field_db) / unit_db),
        np.arcsinh(2 * (value_db - expected_db) / unit_db),
        np.log(around.belief.std_db[..., 0] / field_std_db).clip(-3, 3),
        up,
        np.abs(up),
        np.arcsinh(around.error_db / unit_db),
        around.below,
        np.exp(-15 * aside_m / reach_m),
    ]
    point = [
        np.log(reach_m / 6).clip(-2, 2),
        np.log(unit_db / 3).clip(-2, 2),
        np.log(field_std_db / unit_db).clip(-3, 0) + 1,
        2 * (field_db - reading_db) / unit_db,
        np.arcsinh(reading_db / unit_db),
        np.arcsinh(3 * np.abs(slope)),
        2 * count / len(RANKS) - 1,
        np.log(distance_m[:, :1] / reach_m + 0.02) / 2 + 1,
        mean(np.abs(centred)),
        np.arcsinh((fit[:_LEVELS] - reading_db) / unit_db),
        np.broadcast_to(fit[_LEVELS:], (len(unit_db), len(fit) - _LEVELS)),
    ]
    return {
        "point": np.hstack(point),
        "readings": np.stack(readings, axis=-1) * present[..., None],
        "std_db": points.std_db,
    }


def fit_features(value_db: Array, errors_known: bool, discounts: bool) -> Array:
    """Describe all of a fit's readings: some quantiles in dB, and then plain numbers."""
    traits = [np.log(len(value_db) / 100).clip(-3, 2) / 2, errors_known, discounts]
    return np.append(np.quantile(value_db, _QUANTILES), traits)


def pass_direction(tree: KDTree) -> complex:
    """The direction in which readings most often line up, as a unit x + iy. It may be reversed."""
    some = tree.data[:: tree.n // _PAIRED_READINGS + 1]
    near = tree.query(some, np.arange(min(_PAIRS, tree.n)) + 1)[1]
    apart = (tree.data[near] - some[:, None])[..., :2] @ [1, 1j]
    degrees = np.rint(np.angle(apart[np.abs(apart) > 1e-3], deg=True)).astype(int) % 180
    counts = np.bincount(degrees, minlength=180).astype(float)
    best = gaussian_filter1d(counts, _BEARING_DEG, mode="wrap").argmax()
    return complex(np.exp(1j * np.radians(best)))


def trust(inputs: dict[str, Array], of_the_field: bool) -> Array:
    """The share of the network's correction to take at each point, from 0 to 1.

    It has learned from points among readings. From far off, or beside a hover, they shrink to a
    dot that shows no shape of the field, and only rounding decides which way the frame is turned.
    The same goes for readings that lie above or below the point, or are mere limits.
    """
    point, readings, std_db = inputs["point"], inputs["readings"], inputs["std_db"]
    count = readings[..., PRESENT].sum(axis=1)
    broad = np.minimum(point[:, _BREADTH] / _LEAST_TRAINED_BREADTH, 1)
    level = 1 - (readings[..., _UP] ** 2).sum(axis=1) / count
    exact = 1 - readings[..., _BELOW].sum(axis=1) / count
    share: Array = (broad * level) ** 2 * exact
    if of_the_field:
        # Its errors were weighed against a reading's. So where many noisy readings fix the field
        # far better than that, it has learned nothing that `auto` does not know.
        share = share * np.minimum(std_db[:, 0] / std_db[:, 1], 1) ** 2
    return share


def tempered(shift_db: Array, std_db: Array, readings: int) -> Array:
    """Limit the network's shifts, in case this is a kind of map that it has not learned from.

    It may take that for another, above all from few readings, and its largest shifts then go wrong.
    """
    share = readings**2 / (readings**2 + _HALF_SHIFT_READINGS**2)
    limited: Array = np.clip(share * shift_db, -_MAX_SHIFT * std_db, _MAX_SHIFT * std_db)
    return limited


def mirrored(readings: Array) -> Array:
    """Return the readings' features as in a mirror image of the area."""
    flipped = readings.copy()
    flipped[..., ACROSS] *= -1
    return flipped
