"""Ways to vary a scene, so that `hybrid` meets more scales and instruments than its data has."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.signal import lfilter

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.training.scenes import Scene

_SCALES = (0.3, 30)
# The ranges of a random field's longest and shortest wave, in sides of the scene; of its stretch;
# and of its spread and the noise on it, in dB.
_FIELDS = (0.3, 10), (0.005, 0.2), (1, 3), (1, 10), (0.02, 1)
_WAVES = 200
_WITH_ERRORS, _WITH_LIMITS, _WITH_DROPOUTS = 0.15, 0.08, 0.5  # Shares of scenes.


def in_a_random_field(scene: Scene, rng: np.random.Generator) -> Scene:
    """The scene's track through a sum of waves, from rough to smooth, which is read cleanly.

    These are fields that no kind of data shows, so the network learns what to leave alone.
    """
    side_m, count = np.ptp(scene.xyz, axis=0).max(), len(scene.xyz)
    longest, shortest, stretch, spread_db, noise_db = np.exp(rng.uniform(*np.log(_FIELDS).T))
    length_m = side_m * np.exp(rng.uniform(np.log(shortest), np.log(longest), _WAVES))
    weights = length_m ** rng.uniform(0, 1.5)
    heading = rng.normal(size=(_WAVES, 3))
    turned = heading[:, :2] @ [stretch, 1j] * np.exp(2j * np.pi * rng.random())
    heading[:, :2] = np.column_stack([turned.real, turned.imag])
    heading /= np.sqrt(np.mean(heading**2) * 3)
    phases = scene.xyz @ heading.T / length_m + rng.random(_WAVES)
    field_db = np.cos(2 * np.pi * phases) @ weights
    field_db *= spread_db / field_db.std()
    none = np.zeros(count)
    return replace(
        scene,
        value_db=rng.normal(field_db, noise_db),
        truth_db=np.column_stack([field_db, field_db]),
        doubt_db=none,
        detail_db=none + noise_db,
        dropout_db=none,
        is_computed=True,
    )


def through_an_instrument(scene: Scene, rng: np.random.Generator) -> Scene:
    """A clean scene with less contrast, read with scatter, drift, offset passes and dropouts."""
    count = len(scene.xyz)
    gain, scatter_db, memory = np.exp(rng.uniform(*np.log([[0.1, 0.3, 2], [1, 2.5, 300]])))
    kept = np.exp(-1 / memory)
    drift = lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=count))
    offsets = rng.normal(size=scene.line.max() + 1)[scene.line]
    field_db = gain * scene.truth_db[:, 1]
    drift_db, offset_db = rng.random(2) ** 2 * (2, 1.5)  # Often slight.
    reading_db = field_db + drift_db * drift + offset_db * offsets
    share = rng.uniform(0.02, 0.3) * (rng.random() < _WITH_DROPOUTS)
    depth_db, shape = rng.uniform(4, 14), rng.uniform(1, 5)
    lost_db = (rng.random(count) < share) * rng.gamma(shape, depth_db / shape, count)
    return replace(
        scene,
        value_db=rng.normal(reading_db, scatter_db) - lost_db,
        truth_db=np.column_stack([field_db, reading_db - share * depth_db]),
        doubt_db=gain * scene.doubt_db,
        detail_db=np.full(count, scatter_db),
        is_computed=True,
    )


def rescaled(scene: Scene, rng: np.random.Generator) -> Scene:
    """The scene at another size and bearing, and with more or less contrast."""
    size, gain = np.exp(rng.uniform(*np.log(_SCALES))), np.exp(rng.normal(0, 0.4))
    xy = scene.xyz[:, :2] @ [1, 1j] * np.exp(2j * np.pi * rng.random())
    xyz = np.column_stack([xy.real, xy.imag, scene.xyz[:, 2]]) * size
    levels = ("value_db", "truth_db", "doubt_db", "detail_db", "dropout_db")
    return replace(scene, xyz=xyz, **{name: gain * getattr(scene, name) for name in levels})


def as_measured(
    scene: Scene, seen: Array, rng: np.random.Generator
) -> tuple[Scene, dict[str, Any]]:
    """Add errors that are stated, or a floor, now and then. It returns the arguments of `fit`."""
    given: dict[str, Any] = {}
    if rng.random() < _WITH_ERRORS:
        error_db = rng.lognormal(rng.uniform(-3, 0.5), rng.uniform(0, 1), len(seen)).clip(max=10)
        value_db = rng.normal(scene.value_db, error_db)
        scene = replace(scene, value_db=value_db, doubt_db=scene.detail_db)
        given["std_error_db"] = error_db[seen]
    given["value_db"] = value_db = scene.value_db[seen]
    if rng.random() < _WITH_LIMITS:
        floor_db = np.quantile(value_db, rng.uniform(0.05, 0.4))
        given |= {"value_db": np.maximum(value_db, floor_db), "below": value_db < floor_db}
    return scene, given
