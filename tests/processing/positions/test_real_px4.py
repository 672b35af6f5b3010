"""A recorded exchange with PX4 1.15.4, replayed through our pose and cleaning code."""

import numpy as np
import pytest
from pyproj import Geod

from radiosurvey.acquisition.platforms.px4.track import px4_track
from radiosurvey.acquisition.routes.kinds import route_of
from radiosurvey.processing.positions.placing import located
from radiosurvey.processing.sets.flags import Flag
from tests.builders import as_recorded, make_set, real_exchange, survey


@pytest.fixture(scope="module")
def messages(data):
    return as_recorded(real_exchange(data))


def test_poses_agree_with_px4s_own_global_positions(messages):
    theirs = [m for m in messages if m.name == "GLOBAL_POSITION_INT"][2000:-50]
    poses = px4_track(messages).poses(np.array([m.host_ns / 1e9 for m in theirs]), (0, 0, 0))
    lat, lon, alt, hdg = np.array(
        [[m.fields[k] for k in ("lat", "lon", "alt", "hdg")] for m in theirs]
    ).T
    apart_m = Geod(ellps="WGS84").inv(
        lon / 1e7, lat / 1e7, poses.longitude_deg, poses.latitude_deg
    )[2]
    assert np.isfinite(apart_m).mean() > 0.99
    assert np.sqrt(np.nanmean(apart_m**2)) < 0.02
    assert np.nanmedian(np.abs(poses.height_amsl_m - alt / 1e3)) < 0.01
    assert np.nanmedian(np.abs(poses.attitude_deg[:, 2] - hdg / 100)) < 0.1


def test_six_lines_come_out_and_the_doubled_back_stretch_counts_once(messages):
    area = {
        "latitude_deg": 45.4671624,
        "longitude_deg": -73.7577818,
        "lines": 6,
        "line_length_m": 25,
    }
    time_s = np.arange(messages[0].host_ns / 1e9, messages[-1].host_ns / 1e9, 1 / 15)
    poses = px4_track(messages).poses(time_s, (0, 0, 0))
    flown = survey(area=area, flight={"yaw_deg": 90})
    unplaced = make_set(np.zeros((len(time_s), 2)), time_s, survey=flown, route=route_of(flown))
    rows = located(unplaced, poses, time_s).rows
    kept = rows["flags"] == 0
    assert np.unique(rows["line"][kept]).tolist() == [1, 2, 3, 4, 5, 6]
    for number in range(1, 7):
        line = kept & (rows["line"] == number)
        onward = line & ((rows["vy_m_s"] > 0) == bool(number % 2))
        y_m, against_m = rows["y_m"][onward], rows["y_m"][line & ~onward]
        assert np.ptp(y_m) > 21 and len(set(np.sign(np.diff(y_m)))) == 1
        assert np.all((against_m < y_m.min()) | (against_m > y_m.max()))
        assert np.median(rows["x_m"][line]) == pytest.approx(1.2 * (number - 1), abs=0.3)
    twice = rows["flags"] & Flag.FLOWN_TWICE.value != 0
    assert np.ptp(rows["y_m"][twice]) > 8
