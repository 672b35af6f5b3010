"""Maps many cells, and says where each is the strongest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import binary_propagation

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.maps.canvas import Canvas, TooFewPlacesError, on_one_scale
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.known_area import FINE_DB
from radiosurvey.estimation.maps.layers import Layering
from radiosurvey.estimation.maps.making import make_maps
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.strongest import Strongest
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
    sets, layering = on_one_track(sets)
    rivals = _rivals(sets)
    if not layering.has_layers:
        options = replace(options, heights_m=options.heights_m or layering.usual_heights_m)
    planes: list[tuple[MeasurementSet, Canvas, float | None]]
    if options.heights_m:
        whole = Volume(layering, options)
        ground = whole.canvas()
        planes = [(whole.measurements, whole.holed(ground, z_m), z_m) for z_m in options.heights_m]
        planes = [plane for plane in planes if plane[1].shown.any()] or planes
    else:
        planes = [(layer, Canvas.around(layer, options), None) for layer in layering.layers()]
    for layer, canvas, _ in planes:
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
        for layer, canvas, height_m in planes
    ]
    best = [replace(each, layering=layering) for each in best]
    progress(len(sets), len(sets))
    return cells, on_one_scale(best, options)


def on_one_track(sets: Sequence[MeasurementSet]) -> tuple[list[MeasurementSet], Layering]:
    """Return cells' sets in one frame, and how their whole track lies in height.

    The few rows of one cell may not show that.
    """
    moved = _in_one_frame(sets)
    return moved, Layering.of(_together([moved[n] for n in _rivals(moved)]))


def _rivals(sets: Sequence[MeasurementSet]) -> list[int]:
    # An NR cell's levels are of another signal, and in EN-DC it serves only beside an LTE cell.
    has_lte = any(str(part.info.cell).startswith("lte-") for part in sets)
    return [n for n, s in enumerate(sets) if not (has_lte and str(s.info.cell).startswith("nr-"))]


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


def _best_server(
    layer: MeasurementSet,
    canvas: Canvas,
    cells: list[CellMaps],
    rivals: list[CellMaps],
    options: MapOptions,
    height_m: float | None,
) -> BestServer:
    model = Strongest(
        layer.select(layer.kept), canvas.spacing_m, [r.maps for r in rivals], height_m
    )
    near, known = canvas.near, canvas.near.copy()
    for each in filter(None, map(model.map_of, range(len(rivals)))):
        known |= np.isfinite(each.sample(each.value_db, canvas.points)) & ~canvas.holes
    tried = known & ~canvas.holes
    found = np.array(model.compete(canvas.points[tried]))
    # Away from the track, the map goes as far as the strongest cell's own, and tells more than
    # the track's mean. The map of a few scattered readings is unsure throughout, and reaches far.
    known[tried] = near[tried] | (found[2] <= max(found[0, near[tried]].std(), FINE_DB))
    shape = len(canvas.y_m), len(canvas.x_m)
    known = binary_propagation(near.reshape(shape), mask=known.reshape(shape)).ravel()  # No specks.
    is_shown = known[tried]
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
        cells=[str(rivals[int(n)].measurements.info.cell) for n in numbers[order]],
        server=canvas.raster(np.argsort(order)[index]),
        margin_db=canvas.raster(np.where(np.isfinite(second_db), best_db - second_db, np.nan)),
        cell_maps=cells,
    )
