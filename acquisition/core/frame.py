"""The local metric frame of a survey."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from pyproj import CRS, Proj

from radiosurvey.acquisition.core.arrays import Array


@dataclass(frozen=True)
class LocalFrame:
    """Metres on the WGS84 ellipsoid from an origin: y along the bearing, x to its right."""

    latitude_deg: float
    longitude_deg: float
    bearing_deg: float = 0.0

    @property
    def crs(self) -> CRS:
        """The frame as a coordinate system for GIS programs, right to 1 mm within 6 km."""
        centre = f"+lat_0={self.latitude_deg} +lonc={self.longitude_deg}"
        return CRS(f"+proj=omerc {centre} +alpha=1e-9 +gamma={-self.bearing_deg} +datum=WGS84")

    @cached_property
    def _projection(self) -> Proj:
        return Proj(proj="aeqd", lat_0=self.latitude_deg, lon_0=self.longitude_deg, datum="WGS84")

    @cached_property
    def _axes(self) -> Array:
        """Rows: the x and y axes, as (east, north)."""
        sin, cos = np.sin(np.radians(self.bearing_deg)), np.cos(np.radians(self.bearing_deg))
        return np.array([[cos, -sin], [sin, cos]])

    def rotate(self, east_north: ArrayLike) -> Array:
        """Vectors (..., 2) from east and north to x and y."""
        xy: Array = np.asarray(east_north) @ self._axes.T
        return xy

    def to_xy(self, latitude_deg: ArrayLike, longitude_deg: ArrayLike) -> Array:
        """Positions (..., 2). An unknown position, NaN, stays NaN."""
        east_north = np.stack(self._projection(longitude_deg, latitude_deg), axis=-1)
        return self.rotate(np.where(np.isfinite(east_north), east_north, np.nan))

    def to_wgs84(self, xy: ArrayLike) -> tuple[Array, Array]:
        """Latitudes and longitudes, in degrees, of positions (..., 2)."""
        east, north = np.moveaxis(np.asarray(xy) @ self._axes, -1, 0)
        longitude_deg, latitude_deg = self._projection(east, north, inverse=True)
        return np.asarray(latitude_deg), np.asarray(longitude_deg)
