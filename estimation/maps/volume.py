"""The estimate in three dimensions, from the readings at all heights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.heights import as_positions
from radiosurvey.estimation.estimators.table import ESTIMATORS
from radiosurvey.estimation.maps.canvas import Canvas, TooFewPlacesError, on_one_scale
from radiosurvey.estimation.maps.fitting import MapOptions, discounted, fit_set, positions, predict
from radiosurvey.estimation.maps.hidden_passes import HeldOut, every_third_pass, held_out
from radiosurvey.estimation.maps.known_area import known_area
from radiosurvey.estimation.maps.layers import Layering, track_heights_m
from radiosurvey.estimation.maps.offsets import offsets_of
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.processing.sets.measurement_set import MeasurementSet

if TYPE_CHECKING:
    import xarray as xr

_COLUMN_M = 2.0  # The grid's spacing around a vertical profile.
_BANDS = 9  # Of height, of which every third is hidden in a set without layers.
_LEVELS, _VOXELS = 12, 500_000  # The most that are added to the maps' own heights.


def require_heights(options: MapOptions, why: str) -> None:
    """Refuse an estimator that cannot make a volume. `why` says what asks for one."""
    model = options.build(1.0)
    if not (model.uses.heights and model.gives_std):
        able = [name for name, kind in ESTIMATORS.items() if kind.uses.heights and kind.gives_std]
        lack = "cannot say how sure it is of them" if model.uses.heights else "works in one plane"
        raise InputError(
            f"{why} needs estimates between heights, and {options.estimator} {lack}; use "
            f"--estimator {' or '.join(able)}."
        )


def stacked(maps: Sequence[RadioMap]) -> "xr.Dataset":
    """Convert maps on the same pixels to labelled arrays over `z`, `y` and `x`."""
    import xarray as xr

    planes = [each.to_xarray() for each in maps]
    joining: dict[str, Any] = {"data_vars": "all", "coords": "minimal", "compat": "override"}
    whole: xr.Dataset = xr.concat(planes, "z", fill_value={"too_weak": False}, **joining)
    about = {"units": "1", "long_name": "beyond the heights that were measured"}
    return whole.assign_coords(extrapolated=("z", [each.is_extrapolated for each in maps], about))


class Volume:
    """The level at any height over the mapped ground, from one fit to the readings at all heights.

    A map's `volume` is one. It is fitted when it is first used.

    Attributes
    ----------
    measurements : MeasurementSet
        All rows that have a height, with those of take-off, climbs and landing.
    """

    def __init__(self, layering: Layering, options: MapOptions) -> None:
        self.layering, self.options = layering, options
        whole = layering.measurements
        self._known = np.isfinite(whole.rows["z_m"])
        if not (self._known & whole.kept).any():
            raise TooFewPlacesError(f"{whole.info.title} has no heights, which --at-height needs.")
        self.measurements: MeasurementSet = (
            whole if self._known.all() else whole.select(self._known)
        )
        self._maps: dict[float, RadioMap] = {}

    def __repr__(self) -> str:
        low_m, high_m = self.range_m
        return f"<Volume {self.measurements.info.title!r} from {low_m:.1f} to {high_m:.1f} m>"

    @property
    def range_m(self) -> tuple[float, float]:
        """The lowest and highest of the heights that were measured or asked for."""
        heights_m = [*self.layering.range_m, *self.options.heights_m]
        return min(heights_m), max(heights_m)

    def predict(self, points: ArrayLike, return_std: bool = False) -> Any:
        """Estimate the level at any points in space.

        Parameters
        ----------
        points : array, (M, 3)
            Positions in metres, in the set's frame and datum.
        return_std : bool
            Also return the standard deviation.

        Returns
        -------
        mean_db : array, (M,)
            In the set's unit. NaN in holes, and over ground that is blank at every height.
        std_db : array, (M,)
            In dB; only with `return_std`.
        """
        if (points := as_positions(points)).shape[1] == 2 or np.isnan(points).any():
            raise InputError("In a volume each position needs its height; pass positions (M, 3).")
        ground = self._ground
        shown = np.isfinite(ground.sample(ground.value_db, points[:, :2])) & ~self.in_holes(points)
        found_db = np.full((2, len(points)), np.nan)
        if shown.any():
            found_db[:, shown] = self._fit[1].predict(points[shown], return_std=return_std)
        return (found_db[0], found_db[1]) if return_std else found_db[0]

    def in_holes(self, points: ArrayLike) -> Array:
        """Mark the points (M, 3) around which mostly nothing was heard: bool, (M,)."""
        points, below = np.asarray(points, float), self.measurements.below_limit
        if not below.any():
            return np.zeros(len(points), bool)
        ranks = range(1, min(5, len(below)) + 1)
        holes: Array = below[self._tree.query(points, ranks)[1]].mean(axis=1) >= 0.5
        return holes

    def to_xarray(self, heights_m: ArrayLike | None = None) -> "xr.Dataset":
        """Estimate the volume on the maps' pixels, as volume.nc holds it.

        Parameters
        ----------
        heights_m : array, optional
            By default those of the maps, and up to 12 more: the layers', and round ones between.

        Returns
        -------
        xarray.Dataset
            As `RadioMap.to_xarray`, over the dimensions `z`, `y` and `x`. Along `z`, `extrapolated`
            marks the heights beyond those that were measured.
        """
        wanted_m = (
            self._levels_m() if heights_m is None else np.unique(np.asarray(heights_m, float))
        )
        if not (len(wanted_m) and np.isfinite(wanted_m).all()):
            raise InputError("heights_m must hold one or more heights in metres.")
        threshold_db = on_one_scale(self._at(self._heights_m), self.options)[0].threshold_db
        maps = [replace(each, threshold_db=threshold_db) for each in self._at(wanted_m.tolist())]
        return stacked(maps)

    def canvas(self) -> Canvas:
        """Lay pixels over the ground below the readings, which for a profile may be one spot."""
        if self.layering.shape != "column":
            return Canvas.around(self.measurements, self.options)
        spaced = replace(self.options, spacing_m=self.options.spacing_m or _COLUMN_M)
        return Canvas.around(self.measurements, spaced, least_places=1)

    def holed(self, canvas: Canvas, height_m: float) -> Canvas:
        """Give a canvas the holes of one height."""
        return replace(canvas, holes=self.in_holes(Plane(None, height_m).placed(canvas.points)))

    def maps(self) -> list[RadioMap]:
        """Return a map at each height that was asked for, or else at three that were measured."""
        maps = self._at(self._heights_m)
        if not (shown := [each for each in maps if np.isfinite(each.value_db).any()]):
            raise TooFewPlacesError(
                f"{self.measurements.info.title} makes no map at that height: all around it, the "
                "signal was mostly below the detection limit."
            )
        first, model = shown[0], self._fit[1]
        is_shown = np.isfinite(first.value_db).ravel()
        points = first.model.placed(first.points[is_shown])
        share, raised_db = discounted(model, points, first.value_db.ravel()[is_shown])
        common: dict[str, Any] = {"dropout_share": share, "raised_db": raised_db}
        common |= {"held_out": self._held_out(), "offsets": offsets_of(model, self.measurements)}
        return [replace(each, **common) for each in shown]

    @cached_property
    def _heights_m(self) -> tuple[float, ...]:
        return self.options.heights_m or self.layering.usual_heights_m

    @cached_property
    def _fit(self) -> tuple[Canvas, Any]:
        """The ground that is known at the height of the nearest reading, and the fitted model."""
        rows, options = self.measurements, self.options
        low_m, high_m = self.layering.range_m
        why = f"{rows.info.source} lies from {low_m:.0f} to {high_m:.0f} m high, so its map"
        require_heights(options, why)
        canvas = self.canvas()
        canvas = replace(canvas, holes=np.zeros_like(canvas.holes))  # They differ with the height.
        model = fit_set(rows, options, canvas.spacing_m, in_3d=True)

        def placed(xy: Array) -> Array:
            return np.column_stack([xy, track_heights_m(rows, xy)])

        return known_area(canvas, model, placed)[0], model

    @cached_property
    def _ground(self) -> RadioMap:
        """A map that is 0 over the known ground."""
        canvas = self._fit[0]
        return canvas.radio_map(self.measurements, np.zeros(canvas.shown.sum()), None, self.options)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(positions(self.measurements, in_3d=True))

    def _at(self, heights_m: Sequence[float]) -> list[RadioMap]:
        """The maps at some heights, each estimated only once."""
        (canvas, model), new_m = self._fit, [z_m for z_m in heights_m if z_m not in self._maps]
        planes = [Plane(model, height_m) for height_m in new_m]
        own = [self.holed(canvas, height_m) for height_m in new_m]
        points = [p.placed(canvas.points[c.shown]) for p, c in zip(planes, own, strict=True)]
        ends = np.cumsum([0, *map(len, points)])
        found = np.array(predict(model, np.vstack(points))) if ends[-1] else np.empty((2, 0))
        for plane, each, (start, stop) in zip(planes, own, pairwise(ends), strict=True):
            self._maps[plane.height_m] = replace(
                self._ground,
                height_m=plane.height_m,
                value_db=each.raster(found[0, start:stop]),
                std_db=each.raster(found[1, start:stop]),
                too_weak=(each.near & each.holes).reshape(self._ground.value_db.shape),
                is_from_volume=True,
                model=plane,
                layering=self.layering,
                volume=self,
            )
        return [self._maps[height_m] for height_m in heights_m]

    def _levels_m(self) -> Array:
        """The maps' heights, and as far as there is room, the layers' and round ones between."""
        (low_m, high_m), most = self.range_m, min(_LEVELS, _VOXELS // self._fit[0].shown.sum())
        steps_m = np.outer(10.0 ** np.arange(-1, 6), [1, 2, 5]).ravel()
        step_m = steps_m[np.argmax((high_m - low_m) / steps_m < max(most, 1))]
        round_m = np.arange(np.ceil(low_m / step_m - 0.1), high_m / step_m + 0.1) * step_m
        levels_m = list(self._heights_m)
        for height_m in np.r_[self.layering.heights_m, round_m].round(1):
            is_new = np.abs(levels_m - height_m).min() > 0.1 * step_m
            if is_new and len(levels_m) < len(self._heights_m) + most:
                levels_m.append(height_m)
        return np.sort(levels_m)

    def _held_out(self) -> HeldOut | None:
        """Hide whole heights if that is what the maps estimate and some are left on either side."""
        layering, rows, z_m = self.layering, self.measurements, self.measurements.rows["z_m"]
        number, layers_m = layering.number[self._known], layering.heights_m
        hidden = np.zeros(len(z_m), bool)
        if not layering.has_layers:
            hidden = np.digitize(z_m, np.linspace(*layering.range_m, _BANDS + 1)[1:-1]) % 3 == 1
        elif len(layers_m) > 2 and not all(map(layering.is_measured, self._heights_m)):
            inner_m = layers_m[1:-1][::3]
            nearest_m = layers_m[np.searchsorted((layers_m[1:] + layers_m[:-1]) / 2, z_m)]
            hidden = np.isin(nearest_m, inner_m) & (number >= 0)
        if not (of_heights := bool(hidden.any())):
            hidden = every_third_pass(rows) & (number >= 0)
        found = held_out(rows, self.options, self._fit[0].spacing_m, hidden, in_3d=True)
        return found and replace(found, of_heights=of_heights)


@dataclass(frozen=True)
class Plane:
    """An estimator that was fitted in three dimensions, seen at one height."""

    estimator: Any
    height_m: float
    gives_std = True

    @property
    def uses(self) -> Any:
        """What the estimator can use."""
        return self.estimator.uses

    def placed(self, xy: ArrayLike) -> Array:
        """Return positions (M, 2) with this height."""
        return np.column_stack([xy := np.asarray(xy), np.full(len(xy), self.height_m)])

    def predict(self, xy: ArrayLike, return_std: bool = False) -> Any:
        """Estimate the level at positions (M, 2), and if asked its standard deviation."""
        return self.estimator.predict(self.placed(xy), return_std=return_std)
