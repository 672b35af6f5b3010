"""Maps many cells, and says where each is the strongest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.maps.canvas import Canvas, TooFewPlacesError, on_one_scale
from radiosurvey.estimation.maps.fitting import MapOptions, predict
from radiosurvey.estimation.maps.layers import Layering
from radiosurvey.estimation.maps.making import make_maps
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.volume import Volume
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.scans import concatenated

if TYPE_CHECKING:
    import xarray as xr

_SHARED = ("x_m", "y_m", "z_m", "value_db", "flags", "line", "time_s", "accuracy_m")


@dataclass(frozen=True)
class CellMaps:
    """One cell's readings, and the maps made from them."""

    measurements: MeasurementSet
    maps: list[RadioMap]  # One for each height; none if it was heard in too few places.


@dataclass(frozen=True, kw_only=True, repr=False)
class BestServer(RadioMap):
    """A map of the strongest cell's level, which also says which cell that is.

    Attributes
    ----------
    cells : list of str
        The names of the cells that are the strongest somewhere, by falling area.
    server : array, (len(y_m), len(x_m))
        The strongest cell at each pixel, as an index into `cells`. NaN where blank.
    margin_db : array, (len(y_m), len(x_m))
        Its lead over the second strongest. NaN where there is none.
    cell_maps : list of CellMaps
        Every cell's own `measurements`, and its `maps` at all heights.
    """

    cells: list[str]
    server: Array
    margin_db: Array
    cell_maps: list[CellMaps]

    def share(self, cell: str | None) -> float:
        """Return the share of the mapped area, from 0 to 1, where this cell is the strongest."""
        served = self.server[np.isfinite(self.server)]
        return float(np.mean(served == self.cells.index(cell))) if cell in self.cells else 0.0

    def to_xarray(self) -> "xr.Dataset":
        """Convert the map as `RadioMap.to_xarray` does, with `server`, `cell` and `margin_db`."""
        about = {"units": "1", "long_name": "rank of the strongest cell by area served, from 0"}
        dataset = super().to_xarray()
        return dataset.assign(
            server=dataset["margin_db"].copy(data=self.server.copy()).assign_attrs(about)
        )

    def _rasters(self) -> dict[str, tuple[Array | None, str, str]]:
        names = np.array([*self.cells, ""])[np.nan_to_num(self.server, nan=-1).astype(int)]
        return super()._rasters() | {
            "margin_db": (self.margin_db, "dB", "margin over the second strongest cell"),
            "cell": (names, "1", "name of the strongest cell"),
        }


def map_cells(
    sets: Sequence[MeasurementSet],
    options: MapOptions,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> tuple[list[CellMaps], list[BestServer]]:
    """Map each cell, and make a best-server map for each height.

    `sets` holds one set for each cell, all of one metric. `progress` gets the number of cells done,
    and their total.
    """
    sets = _in_one_frame(sets)
    # An NR cell's levels are of another signal, and in EN-DC it serves only beside an LTE cell.
    has_lte = any(str(part.info.cell).startswith("lte-") for part in sets)
    rivals = [n for n, s in enumerate(sets) if not (has_lte and str(s.info.cell).startswith("nr-"))]
    layering = Layering.of(_together([sets[n] for n in rivals]))
    if not layering.has_layers:
        options = replace(options, heights_m=options.heights_m or layering.usual_heights_m)
    if options.heights_m:
        layers = [Volume(layering, options).measurements] * len(options.heights_m)
    else:
        layers = layering.layers()
    canvases = [Canvas.around(layer, options) for layer in layers]
    for layer, canvas in zip(layers, canvases, strict=True):
        canvas.require_shown(layer)
    cells = []
    for done, part in enumerate(sets):
        progress(done, len(sets))
        try:
            cells.append(CellMaps(part, make_maps(part, options, layering)))
        except TooFewPlacesError:
            cells.append(CellMaps(part, []))
    best = [
        _best_server(layer, canvas, cells, [cells[n] for n in rivals], options, height_m)
        for layer, canvas, height_m in zip_longest(layers, canvases, options.heights_m)
    ]
    best = [replace(each, layering=layering) for each in best]
    progress(len(sets), len(sets))
    return cells, on_one_scale(best, options)


def _in_one_frame(sets: Sequence[MeasurementSet]) -> list[MeasurementSet]:
    first, moved = sets[0].info, []
    for part in sets:
        info = part.info
        if (info.unit, info.frame is None) != (first.unit, first.frame is None):
            raise InputError(f"{first.title} and {info.title} differ in unit or georeference.")
        if info.frame and first.frame and info.frame != first.frame:
            x_m, y_m = first.frame.to_xy(*info.frame.to_wgs84(part.all_xy)).T
            about = {"frame": first.frame, "survey": None, "route": None}
            part = MeasurementSet(part.rows | {"x_m": x_m, "y_m": y_m}, info).with_info(**about)
        moved.append(part)
    return moved


def _together(sets: Sequence[MeasurementSet]) -> MeasurementSet:
    """All readings and rows without service, with the number of their set as `rival`."""
    parts = []
    for number, part in enumerate(sets):
        rows = {name: column for name, column in part.rows.items() if name in _SHARED}
        rows["rival"] = np.full(len(part.kept), number)
        unserved = part.below_limit & part.flagged(Flag.NO_SERVICE)
        parts.append(MeasurementSet(rows, part.info).select(part.kept | unserved))
    one_survey = all(part.info.survey == sets[0].info.survey for part in sets)
    together = concatenated(parts).with_info(cell=None)
    return together if one_survey else together.with_info(survey=None, route=None)


@dataclass(frozen=True)
class _Strongest:
    """Estimates the strongest cell's level, from the maps of the cells that compete."""

    layer: MeasurementSet
    spacing_m: float
    rivals: list[CellMaps]
    height_m: float | None  # Set if the cells' maps are from their volumes.

    def predict(self, points: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        best_db, _, std_db, _ = self.compete(points)
        return (best_db, std_db) if return_std else best_db

    def map_of(self, number: int) -> RadioMap | None:
        """The map of one of the rivals at this height, if it has one."""
        low_m, high_m = np.min(self.layer.rows["z_m"]), np.max(self.layer.rows["z_m"])
        maps = self.rivals[number].maps
        if self.height_m is not None:
            low_m = high_m = self.height_m
        return next((m for m in maps if not (m.height_m < low_m or m.height_m > high_m)), None)

    def compete(self, points: Array) -> tuple[Array, Array, Array, Array]:
        """The best and second best level, the best's deviation, and its index into `rivals`.

        A cell competes only where it was heard about as near as any other. Elsewhere its estimate
        would carry on at the level at which it was last reported.
        """
        layer, places, asked = self.layer, self.layer.xy, points
        if self.height_m is not None:
            places, asked = (
                layer.xyz,
                np.column_stack([points, np.full(len(points), self.height_m)]),
            )
        reach_m = KDTree(places).query(asked)[0] + 0.75 * self.spacing_m
        best_db, second_db, std_db, server = np.full((4, len(points)), -np.inf)
        for number in np.unique(layer.rows["rival"]):
            heard = layer.rows["rival"] == number
            distance_m, nearest = KDTree(places[heard]).query(asked)
            here = np.flatnonzero(distance_m <= reach_m)
            own = self.map_of(number)
            # Beyond its own map and its holes, or without one, the nearest reading speaks for it.
            level_db, spread_db = layer.value_db[heard][nearest[here]], np.full(len(here), np.nan)
            if own and (inside := _covers(own, points[here])).any():
                level_db[inside], own_db = predict(own.model, points[here[inside]])
                spread_db[inside] = np.nan if own_db is None else own_db
            wins = level_db > best_db[here]
            second_db[here] = np.maximum(second_db[here], np.minimum(level_db, best_db[here]))
            best_db[here[wins]], server[here[wins]] = level_db[wins], number
            std_db[here[wins]] = spread_db[wins]
        return best_db, second_db, std_db, server


def _covers(radio_map: RadioMap, points: Array) -> Array:
    """Which points lie on a map or in its holes, where the limits bound its estimate."""
    known = np.where(radio_map.too_weak, 0, radio_map.value_db)
    covered: Array = np.isfinite(radio_map.sample(known, points))
    return covered


def _best_server(
    layer: MeasurementSet,
    canvas: Canvas,
    cells: list[CellMaps],
    rivals: list[CellMaps],
    options: MapOptions,
    height_m: float | None,
) -> BestServer:
    model = _Strongest(layer.select(layer.kept), canvas.spacing_m, rivals, height_m)
    near, known = canvas.near, canvas.near.copy()
    for each in filter(None, map(model.map_of, range(len(rivals)))):
        known |= np.isfinite(each.sample(each.value_db, canvas.points)) & ~canvas.holes
    tried = known & ~canvas.holes
    found = np.array(model.compete(canvas.points[tried]))
    # Away from the track, the map goes as far as the strongest cell's own.
    known[tried] = is_shown = near[tried] | np.isfinite(found[2])
    canvas, (best_db, second_db, std_db, server) = replace(canvas, near=known), found[:, is_shown]
    numbers, index, areas = np.unique(server, return_inverse=True, return_counts=True)
    order = np.argsort(-areas, kind="stable")
    level = canvas.radio_map(layer, best_db, std_db if np.isfinite(std_db).any() else None, options)
    if height_m is not None:
        level = replace(level, height_m=height_m, is_from_volume=True)
    own = [model.map_of(int(number)) for number in numbers]
    discounts = [(m.dropout_share, m.raised_db) if m else (0, 0) for m in own]
    share, raised_db = np.average(discounts, axis=0, weights=areas).tolist()
    return BestServer(
        **vars(replace(level, model=model, dropout_share=share, raised_db=raised_db)),
        cells=[str(model.rivals[int(n)].measurements.info.cell) for n in numbers[order]],
        server=canvas.raster(np.argsort(order)[index]),
        margin_db=canvas.raster(np.where(np.isfinite(second_db), best_db - second_db, np.nan)),
        cell_maps=cells,
    )
