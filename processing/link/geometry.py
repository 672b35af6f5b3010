"""The line of sight between a transmitter and each row, on the WGS84 ellipsoid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.link.directions import angles_deg, into_frame

GEOMETRY = ("distance_m", "elevation_deg", "azimuth_deg", "body_azimuth_deg", "body_elevation_deg")
_RADIUS_M, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.694_379_990_14e-3


class Sight(NamedTuple):
    """The vectors (N, 3) between a transmitter and N receivers, in metres. NaN where unknown."""

    outward: Array  # To the receiver: north, east and down at the transmitter.
    back: Array  # To the transmitter: north, east and down at the receiver.
    in_body: Array  # The same as forward, right and down. It needs the attitude.

    def columns(self) -> dict[str, Array]:
        """Return the columns `GEOMETRY` of a set."""
        azimuth_deg, elevation_deg = angles_deg(self.outward)
        distance_m = np.linalg.norm(self.outward, axis=1)
        values = distance_m, elevation_deg, azimuth_deg, *angles_deg(self.in_body)
        return dict(zip(GEOMETRY, values, strict=True))


def line_of_sight(
    xyz: Array, transmitter_xyz: ArrayLike, frame: LocalFrame | None, attitude_deg: Array
) -> Sight:
    """Compute the vectors between a transmitter (3,) and receivers (N, 3) in one frame and datum.

    `attitude_deg` is roll, pitch and yaw (N, 3). Without a frame the earth is flat, with y north.
    """
    mast = np.asarray(transmitter_xyz, float)[None]
    if frame is None:
        outward = (xyz - mast)[:, [1, 0, 2]] * [1, 1, -1]
        back = -outward
    else:
        known = np.isfinite(xyz).all(axis=1, keepdims=True)
        (start, at_start), (end, at_end) = (
            _on_earth(points, frame) for points in (mast, np.where(known, xyz, mast))
        )
        between = np.where(known, end - start, np.nan)
        outward, back = into_frame(between, at_start), into_frame(-between, at_end)
    return Sight(outward, back, into_frame(back, attitude_deg))


def _on_earth(xyz: Array, frame: LocalFrame) -> tuple[Array, Array]:
    """Earth-centred positions (N, 3), and the attitude of north, east and down at each.

    Heights are taken as above the ellipsoid. A datum 1 km off that changes distances by 0.016 %.
    """
    latitude_deg, longitude_deg = frame.to_wgs84(xyz[:, :2])
    north, east = np.radians(latitude_deg), np.radians(longitude_deg)
    normal_m = _RADIUS_M / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(north) ** 2)
    off_axis_m = (normal_m + xyz[:, 2]) * np.cos(north)
    on_axis_m = (normal_m * (1 - _ECCENTRICITY_SQUARED) + xyz[:, 2]) * np.sin(north)
    position = np.column_stack([off_axis_m * np.cos(east), off_axis_m * np.sin(east), on_axis_m])
    return position, np.column_stack([0 * north, -90 - latitude_deg, longitude_deg])
