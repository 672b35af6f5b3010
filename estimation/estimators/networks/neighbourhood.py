"""What the hybrid's network sees: the readings around a point, as `auto` understands them.

Nothing here depends on the dB reference or on where the area lies, and next to nothing on its
bearing, so that the network cannot learn a site by heart.
"""

from dataclasses import dataclass

import numpy as np

from radiosurvey.acquisition.core.arrays import Array

# The nearest readings, and ever fewer of those farther off.
RANKS = np.concatenate([np.arange(1, 17), np.geomspace(18, 160, 12).round().astype(int)])
POINT_FEATURES, READING_FEATURES = 9, 12
PRESENT, ACROSS = 0, 1
_BREADTH = 8  # Of a point's features: how far its readings lie apart, relative to their distance.
_LEAST_TRAINED_BREADTH = 0.25


@dataclass(frozen=True)
class Belief:
    """The estimates of `auto` at some positions. The levels' last axis is field, then reading."""

    xy: Array
    mean_db: Array
    std_db: Array

    def __getitem__(self, index: Array) -> "Belief":
        return Belief(self.xy[index], self.mean_db[index], self.std_db[index])


def features(points: Belief, around: Belief, value_db: Array, present: Array) -> dict[str, Array]:
    """Compute the network's inputs: the features of each point and of the readings around it.

    `around`, `value_db` and `present` describe those readings, and are (points, len(RANKS), ...).
    Levels are in dB, less the readings' mean.
    """
    offset = (around.xy - points.xy[:, None]) @ np.array([1, 1j])
    distance_m, count = np.abs(offset), present.sum(axis=1, keepdims=True)
    reach_m = np.sqrt((present * distance_m**2).sum(axis=1, keepdims=True) / count) + 1e-3
    offset /= reach_m
    field_db, reading_db = points.mean_db.T[..., None]
    field_std_db, unit_db = points.std_db.T[..., None]
    rise = (around.mean_db[..., 0] - field_db) / unit_db

    # The frame is turned so that the field rises along x, which is often towards the transmitter.
    centred = present * (offset - (present * offset).sum(axis=1, keepdims=True) / count)
    slope = (centred * rise).sum(axis=1, keepdims=True) / count
    turned = offset * np.exp(-1j * np.angle(slope))
    readings = [
        present,
        turned.imag,
        turned.real,
        np.abs(offset),
        np.log(np.abs(offset) + 0.02) / 2,
        np.exp(-np.abs(offset.real) * reach_m / 0.4),  # Much the same x means the same line.
        np.exp(-np.abs(offset) * reach_m / 0.4),
        np.arcsinh(rise),
        np.arcsinh(rise * unit_db / field_std_db) / 2,
        np.arcsinh((value_db - field_db) / unit_db),
        np.arcsinh(2 * (value_db - around.mean_db[..., 0]) / unit_db),
        np.log(around.std_db[..., 0] / field_std_db).clip(-3, 3),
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
        np.abs(centred).sum(axis=1, keepdims=True) / count,
    ]
    return {
        "point": np.hstack(point),
        "readings": np.stack(readings, axis=-1) * present[..., None],
        "std_db": points.std_db,
    }


def trust(point: Array) -> Array:
    """The share of the network's correction to take, from 0 to 1, given the points' features.

    It has learned from points among readings. From far off, or beside a hover, they shrink to a
    dot that shows no shape of the field, and only rounding decides which way the frame is turned.
    """
    share: Array = np.minimum(point[:, _BREADTH] / _LEAST_TRAINED_BREADTH, 1) ** 2
    return share


def mirrored(readings: Array) -> Array:
    """Return the readings' features as in a mirror image of the area."""
    flipped = readings.copy()
    flipped[..., ACROSS] *= -1
    return flipped
