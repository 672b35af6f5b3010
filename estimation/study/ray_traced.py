"""Urban maps, cut from ray-traced scenes. docs/studies.md has the files' layout."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.estimation.study.true_maps import SIDE, SPACING_M, TrueMaps

FOLDER = "ray-traced"  # In that of the data set.
_WHAT, _MAX_BYTES = "a scene (.npz) from benchmarks/ray_traced_maps.py", 2_000_000_000
_SOURCES, _POWER_MW, _REACH_M = 2, 1000.0, 200.0
_STREETS, _LEAST_REACHED, _MAX_REDRAWS = (0.3, 0.9), 0.98, 5000


@dataclass(frozen=True)
class _Scene:
    gain: Array  # (transmitters, x, y), as a ratio. It is 0 where no ray has come.
    street: Array
    transmitters_xy_m: Array


@dataclass(frozen=True)
class RayTraced(TrueMaps):
    """Squares of a town, each with the summed power of two transmitters nearby.

    A square has both streets and buildings, and rays have reached nearly all of its streets. The
    rest of them count as buildings.
    """

    data: Path  # The folder of the data set.
    side: int = SIDE
    split: str = "train"
    has_buildings = True
    credit = "Trained on maps traced with Sionna RT, of scenes © OpenStreetMap contributors (ODbL)."

    @property
    def name(self) -> str:
        """What a model's card calls these maps."""
        return f"Ray-traced maps of {' and '.join(self._scenes)} ({self.split})"

    @property
    def observations(self) -> tuple[int, ...]:
        """The counts of observed grid points that a study tries: from 1 % of the square."""
        return (10, 52, 103, 205) if self.side <= SIDE else (41, 103, 205, 410)

    def part(self, name: str) -> "RayTraced":
        """Return the maps that "train", or those for "validation" or "test"."""
        return replace(self, split=name)

    def draw_many(self, rng: np.random.Generator, count: int) -> Array:
        """Draw maps in dBm, (count, 1, side, side). They are NaN inside buildings."""
        gain = np.array([self.draw_gains(rng) for _ in range(count)]).sum(axis=1, keepdims=True)
        level_dbm: Array = 10 * np.log10(np.where(gain > 0, _POWER_MW * gain, np.nan))
        return level_dbm

    def draw_gains(self, rng: np.random.Generator) -> Array:
        """Draw a square, and return each transmitter's path gain in it, (2, side, side)."""
        scenes = list(self._scenes.values())
        for _ in range(_MAX_REDRAWS):
            scene = scenes[rng.integers(len(scenes))]
            x, y = corner = rng.integers(
                np.maximum(np.array(scene.street.shape) - self.side, 0) + 1
            )
            window = np.s_[x : x + self.side, y : y + self.side]
            street, centre_m = scene.street[window], (corner + self.side / 2) * SPACING_M
            if street.size < self.side**2 or not _STREETS[0] < street.mean() < _STREETS[1]:
                continue
            near = np.flatnonzero(np.hypot(*(scene.transmitters_xy_m - centre_m).T) < _REACH_M)
            sources = rng.permutation(near)[:_SOURCES]
            gain: Array = scene.gain[sources, *window] * street
            if len(sources) == _SOURCES and gain.any(axis=0).sum() > _LEAST_REACHED * street.sum():
                return gain
        raise InputError(
            f"{self._folder} has no square of {self.side * SPACING_M:g} m with streets and "
            f"buildings that {_SOURCES} transmitters reach; trace more of them, or more rays."
        )

    @property
    def _folder(self) -> Path:
        return self.data / FOLDER / self.split

    @cached_property
    def _scenes(self) -> dict[str, _Scene]:
        if not (paths := sorted(self._folder.glob("*.npz"))):
            raise InputError(
                f"{self._folder} holds no scenes. In the clone, trace them with: "
                f"python benchmarks/ray_traced_maps.py {self.data}"
            )
        return {path.stem: _read(path) for path in paths}


def _read(path: Path) -> _Scene:
    require_file(path, _WHAT, _MAX_BYTES)
    try:
        with np.load(path) as file:
            scene = _Scene(file["gain"], file["street"] > 0, file["transmitters_xy_m"])
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is cut short or of another kind; expected {_WHAT}.") from None
    shapes = scene.gain.shape[1:], (*scene.gain.shape[:1], 2)
    if scene.street.ndim != 2 or shapes != (scene.street.shape, scene.transmitters_xy_m.shape):
        raise InputError(
            f"In {path}, each of the transmitters needs an x and y, and a map in gain like street."
        )
    if not (scene.gain >= 0).all():
        raise InputError(f"In {path}, gain must be a ratio of 0 or more, and not in dB.")
    return scene
