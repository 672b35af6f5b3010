"""The simulator's own geodesy: a flat field, and PX4's spherical projection."""

import math
from dataclasses import dataclass
from typing import TypeVar

from radiosurvey.acquisition.core.arrays import Array

_WGS84_RADIUS_M = 6_378_137.0
_WGS84_ECCENTRICITY_2 = 6.69437999014e-3
_PX4_RADIUS_M = 6_371_000.0

GROUND_AMSL_M = 32.0
GEOID_M = 41.3  # Height above the ellipsoid, less height above sea level.

Number = TypeVar("Number", float, Array)


@dataclass(frozen=True)
class Field:
    """East and north metres from a point, by the ellipsoid's radii of curvature there."""

    latitude_deg: float
    longitude_deg: float

    def _metres_per_degree(self) -> tuple[float, float]:
        latitude = math.radians(self.latitude_deg)
        w = math.sqrt(1 - _WGS84_ECCENTRICITY_2 * math.sin(latitude) ** 2)
        east = _WGS84_RADIUS_M / w * math.cos(latitude)
        north = _WGS84_RADIUS_M * (1 - _WGS84_ECCENTRICITY_2) / w**3
        return math.radians(east), math.radians(north)

    def east_north(self, latitude_deg: Number, longitude_deg: Number) -> tuple[Number, Number]:
        """Convert latitude and longitude to metres east and north."""
        east, north = self._metres_per_degree()
        turned_deg = (longitude_deg - self.longitude_deg + 180) % 360 - 180
        return turned_deg * east, (latitude_deg - self.latitude_deg) * north

    def wgs84(self, east_m: Number, north_m: Number) -> tuple[Number, Number]:
        """Convert metres east and north to latitude and longitude, in degrees."""
        east, north = self._metres_per_degree()
        longitude_deg = (self.longitude_deg + east_m / east + 180) % 360 - 180
        return self.latitude_deg + north_m / north, longitude_deg

    def place(self, position: Array) -> dict[str, float]:
        """Name a position of east, north and height as the truth's files do."""
        latitude_deg, longitude_deg = self.wgs84(float(position[0]), float(position[1]))
        height_m = float(position[2])
        return {"latitude_deg": latitude_deg, "longitude_deg": longitude_deg, "z_m": height_m}


def px4_north_east(origin: tuple[float, float], point: tuple[float, float]) -> tuple[float, float]:
    """Azimuthal equidistant on a sphere, as PX4's local position is. Degrees in, metres out."""
    lat_0, lon_0, lat, lon = map(math.radians, (*origin, *point))
    north = math.cos(lat_0) * math.sin(lat) - math.sin(lat_0) * math.cos(lat) * math.cos(
        lon - lon_0
    )
    east = math.cos(lat) * math.sin(lon - lon_0)
    sine = math.hypot(north, east)
    scale = _PX4_RADIUS_M * (math.asin(sine) / sine if sine else 1.0)
    return scale * north, scale * east
