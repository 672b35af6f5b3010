"""The line of sight, against PROJ's topocentric conversion and SciPy's rotations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod, Transformer
from scipy.spatial.transform import Rotation

from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.link.directions import unit_vectors
from radiosurvey.processing.link.geometry import line_of_sight


def north_east_down(origin, point):
    site = "+lat_0={} +lon_0={} +h_0={}".format(*origin)
    steps = f"+step +proj=cart +ellps=WGS84 +step +proj=topocentric +ellps=WGS84 {site}"
    pipeline = Transformer.from_pipeline(f"+proj=pipeline {steps}")
    east, north, up = pipeline.transform(point[1], point[0], point[2])
    return np.array([north, east, -up])


@given(st.floats(-80, 80), st.floats(-180, 180), st.floats(-360, 360), st.integers(0, 999))
def test_angles_and_distance_anywhere_in_any_frame(latitude, longitude, bearing, seed):
    rng, frame = np.random.default_rng(seed), LocalFrame(latitude, longitude, bearing)
    reach_m = 10 ** rng.uniform(1, 4.7)
    east, north, _ = Geod(ellps="WGS84").fwd(
        [longitude] * 2, [latitude] * 2, rng.uniform(0, 360, 2), rng.uniform(0, reach_m, 2)
    )
    mast, drone = places = np.column_stack([north, east, rng.uniform(0, 120, 2)])
    xyz = np.column_stack([frame.to_xy(north, east), places[:, 2]])
    attitude_deg = rng.uniform(-1, 1, 3) * [180, 90, 180]
    ours = line_of_sight(xyz[1:], xyz[0], frame, attitude_deg[None]).columns()

    def vector(prefix):
        angles = ours[f"{prefix}azimuth_deg"], ours[f"{prefix}elevation_deg"]
        return ours["distance_m"] * unit_vectors(*angles)[0]

    body = Rotation.from_euler("ZYX", attitude_deg[::-1], degrees=True).inv()
    assert vector("") == pytest.approx(north_east_down(mast, drone), abs=1e-3)
    assert vector("body_") == pytest.approx(body.apply(north_east_down(drone, mast)), abs=1e-3)


@pytest.mark.parametrize("frame", [None, LocalFrame(47, 8)])
def test_a_drone_east_of_the_mast_that_faces_north(frame):
    xyz, level = np.array([[30, 0, 42], [np.nan] * 3]), np.zeros((2, 3))
    columns = line_of_sight(xyz, (0, 0, 2), frame, level).columns()
    known, unknown = np.transpose(list(columns.values()))
    assert known == pytest.approx([50, 53.13, 90, 270, -53.13], abs=1e-3)
    assert np.isnan(unknown).all()
