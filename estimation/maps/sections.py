"""Cuts through a volume: vertical slices, and the level against height at some places."""

from typing import NamedTuple, Self

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.estimation.maps.radio_map import RadioMap

_ALONG, _UP = 120, 41  # Points in a slice.
_UP_A_COLUMN = 301  # A vertical profile has readings at every height, and so has fine detail.
_MOST_SPOTS, _SPOTS_APART_M, _MOST_ROWS = 6, 4.0, 20_000


class Slice(NamedTuple):
    """The estimate in a vertical plane along x or y. Rasters are (len(z_m), len(along_m))."""

    axis: int  # 0 if it runs along x, and 1 if along y.
    across_m: float  # Its other coordinate.
    along_m: Array
    value_db: Array
    std_db: Array
    too_weak: Array


class Profile(NamedTuple):
    """The estimate above one place, and the readings near it."""

    xy: Array
    value_db: Array  # This and the next are (len(z_m),).
    std_db: Array
    near: Array  # bool: which of the volume's readings lie within `Sections.reach_m`.


class Sections(NamedTuple):
    """The usual cuts through a volume, all at the same heights."""

    z_m: Array
    slices: list[Slice]
    profiles: list[Profile]
    reach_m: float

    @classmethod
    def of(cls, radio_map: RadioMap) -> Self:
        """Cut through the volume of a map. Vertical profiles get no slices.

        The slices cross at the transmitter if that is on the map, and else in its middle.
        """
        volume, (left, right, near, far) = radio_map.volume, radio_map.extent_m
        low_m, high_m = volume.range_m
        margin_m = max(0.0, (2 - (high_m - low_m)) / 2)
        is_column, xy = volume.layering.shape == "column", volume.measurements.xy
        count = _UP_A_COLUMN if is_column else _UP
        z_m = np.linspace(low_m - margin_m, high_m + margin_m, count)
        places = _spots(xy, high_m - low_m) if is_column else _places(radio_map)
        lines = []
        if not is_column:
            x_m, y_m = _crossing(radio_map)
            share = (np.arange(_ALONG) + 0.5) / _ALONG
            lines = [
                np.column_stack([left + (right - left) * share, np.full(_ALONG, y_m)]),
                np.column_stack([np.full(_ALONG, x_m), near + (far - near) * share]),
            ]
        ground = np.vstack([*lines, places])
        points = np.column_stack([np.tile(ground, (count, 1)), np.repeat(z_m, len(ground))])
        found = np.reshape([*volume.predict(points, True), volume.in_holes(points)], (3, count, -1))
        *of_lines, of_places = np.split(found, _ALONG * np.arange(1, len(lines) + 1), axis=2)
        slices = [
            Slice(axis, line[0, 1 - axis], line[:, axis], value_db, std_db, holes == 1)
            for axis, line, (value_db, std_db, holes) in zip((0, 1), lines, of_lines, strict=False)
        ]
        reach_m = _SPOTS_APART_M if is_column else float(f"{0.75 * radio_map.spacing_m:.2g}")
        profiles = [
            Profile(place, value_db, std_db, np.hypot(*(xy - place).T) <= reach_m)
            for place, (value_db, std_db, _) in zip(
                places, of_places.transpose(2, 0, 1), strict=True
            )
        ]
        return cls(z_m, slices, profiles, reach_m)

    def columns(self, radio_map: RadioMap) -> dict[str, Array]:
        """Return the profiles as a table, with the names of the map's own columns."""
        value, std = radio_map.headings
        xy = np.repeat([profile.xy for profile in self.profiles], len(self.z_m), axis=0)
        table = {"x_m": xy[:, 0], "y_m": xy[:, 1], "z_m": np.tile(self.z_m, len(self.profiles))}
        table[value] = np.concatenate([profile.value_db for profile in self.profiles])
        table[std] = np.concatenate([profile.std_db for profile in self.profiles])
        table = {name: column.round(3) for name, column in table.items()}
        if frame := radio_map.measurements.info.frame:
            table["latitude_deg"], table["longitude_deg"] = np.round(frame.to_wgs84(xy), 8)
        return table | {"unit": np.full(len(xy), radio_map.measurements.unit)}


def _crossing(radio_map: RadioMap) -> Array:
    """The mapped pixel nearest to the transmitter, if that is on the map, or to the middle."""
    points = radio_map.points[(np.isfinite(radio_map.value_db) | radio_map.too_weak).ravel()]
    aim = radio_map.overlays.transmitter_xy
    if aim is None or np.hypot(*(points - aim).T).min() > np.ptp(points, axis=0).max() / 10:
        aim = points.mean(axis=0)
    nearest: Array = points[np.hypot(*(points - aim).T).argmin()]
    return nearest


def _places(radio_map: RadioMap) -> Array:
    """Three places on the track: at growing distances from the transmitter, or along the map."""
    xy = radio_map.volume.measurements.xy
    xy = xy[:: len(xy) // _MOST_ROWS + 1]
    mapped = np.isfinite(radio_map.sample(np.where(radio_map.too_weak, 0, radio_map.value_db), xy))
    xy, aim = xy[mapped] if mapped.any() else xy, radio_map.overlays.transmitter_xy
    along_m = xy[:, np.ptp(xy, axis=0).argmax()] if aim is None else np.hypot(*(xy - aim).T)
    bands = np.array_split(xy[np.argsort(along_m)], min(len(xy), 9))
    chosen = [bands[0], bands[len(bands) // 2], bands[-1]]
    return np.array([band[np.hypot(*(band - xy.mean(axis=0)).T).argmin()] for band in chosen])


def _spots(xy: Array, rise_m: float) -> Array:
    """The middles of the places at which vertical profiles were flown."""
    spots: list[Array] = []
    while len(xy) and len(spots) < _MOST_SPOTS:
        first = xy[np.hypot(*(xy - np.median(xy, axis=0)).T).argmin()]
        own = np.hypot(*(xy - first).T) <= max(_SPOTS_APART_M, rise_m / 10)
        if own.sum() >= 5 or not spots:
            spots.append(np.median(xy[own], axis=0))
        xy = xy[~own]
    return np.array(spots)
