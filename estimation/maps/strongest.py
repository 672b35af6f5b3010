"""Lets the maps of many cells compete for each point."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.fitting import predict
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_BETWEEN_PIXELS_DB = 1.0  # An estimate may rise this much above all the pixels of its map.


@dataclass(frozen=True)
class Strongest:
    """Estimates the strongest cell's level, from the maps of the cells that compete."""

    layer: MeasurementSet
    spacing_m: float
    rivals: list[list[RadioMap]]  # Each one's maps.
    height_m: float | None  # Set if the cells' maps are from their volumes.

    def predict(self, points: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        best_db, _, std_db, _ = self.compete(points)
        return (best_db, std_db) if return_std else best_db

    def map_of(self, number: int) -> RadioMap | None:
        """The map of one of the rivals at this height, if it has one."""
        low_m, high_m = np.min(self.layer.rows["z_m"]), np.max(self.layer.rows["z_m"])
        maps = self.rivals[number]
        if self.height_m is not None:
            low_m = high_m = self.height_m
        return next((m for m in maps if not (m.height_m < low_m or m.height_m > high_m)), None)

    def compete(self, points: Array) -> tuple[Array, Array, Array, Array]:
        """The best and second best level, the best's deviation, and its index into `rivals`.

        A cell competes only where it was heard about as near as any other. Elsewhere its estimate
        would carry on at the level at which it was last reported. It is not estimated where
        two others are stronger than it is anywhere, which spares most of a Wi-Fi log's work.
        """
        layer, places, asked = self.layer, self.layer.xy, points
        if self.height_m is not None:
            places, asked = (
                layer.xyz,
                np.column_stack([points, np.full(len(points), self.height_m)]),
            )
        reach_m = KDTree(places).query(asked)[0] + 0.75 * self.spacing_m
        best_db, second_db, std_db, server = np.full((4, len(points)), -np.inf)
        top_db = self._top_db()
        for number in sorted(top_db, key=top_db.__getitem__, reverse=True):
            heard, own = layer.rows["rival"] == number, self.map_of(number)
            here = np.flatnonzero(second_db <= top_db[number])
            distance_m, nearest = KDTree(places[heard]).query(asked[here])
            is_near = distance_m <= reach_m[here]
            here, nearest = here[is_near], nearest[is_near]
            # Beyond its own map and its holes, or without one, the nearest reading speaks for it.
            level_db, spread_db = layer.value_db[heard][nearest], np.full(len(here), np.nan)
            if own and (inside := _covers(own, points[here])).any():
                level_db[inside], own_db = predict(own.model, points[here[inside]])
                spread_db[inside] = np.nan if own_db is None else own_db
            level_db = np.minimum(level_db, top_db[number])
            wins = np.where(
                level_db == best_db[here], number < server[here], level_db > best_db[here]
            )
            second_db[here] = np.maximum(second_db[here], np.minimum(level_db, best_db[here]))
            best_db[here[wins]], server[here[wins]] = level_db[wins], number
            std_db[here[wins]] = spread_db[wins]
        return best_db, second_db, std_db, server

    def _top_db(self) -> dict[int, float]:
        """The most that each rival at this height counts with: the top of its readings and map."""
        rival, top_db = self.layer.rows["rival"], {}
        for number in np.unique(rival).tolist():
            top_db[number] = float(self.layer.value_db[rival == number].max())
            if own := self.map_of(number):
                top_db[number] = max(top_db[number], np.nanmax(own.value_db)) + _BETWEEN_PIXELS_DB
        return top_db


def _covers(radio_map: RadioMap, points: Array) -> Array:
    """Which points lie on a map or in its holes, where the limits bound its estimate."""
    known = np.where(radio_map.too_weak, 0, radio_map.value_db)
    covered: Array = np.isfinite(radio_map.sample(known, points))
    return covered
