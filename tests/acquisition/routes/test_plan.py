import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mavsdk.plugins.mission_raw import MissionRaw
from pyproj import Geod, Transformer

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.platforms.connection import connect
from radiosurvey.acquisition.platforms.px4.items import mission_files, mission_items
from radiosurvey.acquisition.routes.line_numbers import format_lines, parse_lines
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import EXAMPLE
from radiosurvey.sim.bench import Setup
from radiosurvey.sim.runner import simulator
from tests.builders import survey

GEOD = Geod(ellps="WGS84")
PLACES = st.floats(-80, 80), st.floats(-180, 180), st.floats(0, 360)


@given(*PLACES, st.floats(-2000, 2000), st.floats(1, 2000))
def test_the_frame_keeps_distances_and_bearings(latitude, longitude, bearing, x, y):
    frame = LocalFrame(latitude, longitude, bearing)
    to_lon, to_lat, _ = GEOD.fwd(
        longitude, latitude, bearing + math.degrees(math.atan2(x, y)), math.hypot(x, y)
    )
    assert frame.to_xy(to_lat, to_lon) == pytest.approx([x, y], abs=1e-3)
    assert frame.to_xy(*frame.to_wgs84([x, y])) == pytest.approx([x, y], abs=1e-3)


@given(*PLACES)
def test_lines_have_their_length_spacing_and_direction(latitude, longitude, bearing):
    area = {"latitude_deg": latitude, "longitude_deg": longitude, "bearing_deg": bearing}
    (plan,) = make_plans(survey(area={**area, "line_length_m": 50}))
    points = [item.position[1::-1] for item in mission_items(plan)[3:-1]]
    for line in range(4):
        start, run_in, end = points[3 * line : 3 * line + 3]
        azimuth, _, length = GEOD.inv(*start, *end)
        assert length == pytest.approx(65, abs=0.03)
        assert GEOD.inv(*start, *run_in)[2] == pytest.approx(7.5, abs=0.03)
        assert math.remainder(azimuth - bearing - 180 * line, 360) == pytest.approx(0, abs=0.05)
    azimuth, _, spacing = GEOD.inv(*points[2], *points[3])
    assert spacing == pytest.approx(1.2, abs=0.03)
    assert math.remainder(azimuth - bearing - 90, 360) == pytest.approx(0, abs=1.5)
    assert all(plan.encloses(xy) for xy in plan.path_xy)


def test_mavsdk_imports_the_plan(tmp_path):
    (plan,) = make_plans(survey(area={"lines": 45}, flight={"yaw_deg": -90}))
    (tmp_path / "mission.plan").write_text(mission_files(plan)["mission.plan"])
    with (
        simulator(tmp_path / "sim", Setup(survey=plan.survey, speed=5)) as hardware,
        connect(hardware.vehicle_url(""), hardware.clock) as vehicle,
    ):
        found = MissionRaw(vehicle.link.system).import_qgroundcontrol_mission(
            str(tmp_path / "mission.plan")
        )
    items = found.mission_items
    assert [item.command for item in items] == [22, 178, *[16] * 136, 20]
    assert [item.frame for item in items] == [3, 2, *[3] * 136, 2]
    assert {(item.param4, item.z, item.autocontinue) for item in items[2:-1]} == {(270, 7, 1)}
    assert [item.param2 for item in items[1:9]] == [4, 1, 2, 1, 2, 2, 1, 2]
    assert (items[4].x, items[4].y) == pytest.approx((474_000_000, 85_000_000), abs=1)
    assert [item.command for item in found.geofence_items] == [5001] * 4


def test_the_plan_has_the_keys_of_one_that_qgroundcontrol_saved(data):
    ours = json.loads(mission_files(make_plans(EXAMPLE)[0])["mission.plan"])
    theirs = json.loads((data / "px4/aerialist_mission1.plan").read_text())
    assert ours.keys() == theirs.keys()
    for key in ("mission", "geoFence", "rallyPoints"):
        assert ours[key].keys() == theirs[key].keys()
    assert ours["mission"]["items"][0].keys() == theirs["mission"]["items"][0].keys()


@pytest.mark.parametrize("flown_s", [146, 135], ids=["PX4 1.15.4", "PX4 1.18"])
def test_the_time_of_a_flight_that_no_constant_was_fitted_to(flown_s):
    """The flight "unfitted" of benchmarks/real_autopilot.py, from arming to disarming."""
    home = {"takeoff_latitude_deg": 47.4 - 12 / 111_130, "takeoff_longitude_deg": 8.5 - 5 / 75_350}
    area = {"bearing_deg": 20, "lines": 3, "line_length_m": 70, "line_spacing_m": 6}
    flight = {"speed_m_s": 5.5, "height_m": 14, "check_line": True, **home}
    (plan,) = make_plans(survey(area=area, flight=flight))
    assert plan.duration_s == pytest.approx(flown_s, rel=0.1)


def test_a_flights_time_is_within_a_tenth_of_a_px4_log(data):
    log = np.genfromtxt(data / "px4/px4-1.15.4-10-lines-radius-2.csv", delimiter=",", names=True)
    lines = log["boot_s"][(log["mission_seq"] >= 4) & (log["mission_seq"] <= 22)]
    area, flight = {"line_length_m": 53 - 2 * 7.5}, {"overrun_m": 7.5}
    few, more = (make_plans(survey(area=area | {"lines": n}, flight=flight))[0] for n in (2, 12))
    way_home_s = (more.length_m - few.length_m - 10 * 54.2) / 4
    assert more.duration_s - few.duration_s - way_home_s == pytest.approx(np.ptp(lines), rel=0.1)


@given(st.integers(2, 400), st.floats(3, 300), st.sampled_from([[7], [7, 12], [20, 7, 12]]))
def test_sorties_fit_and_fly_every_line_once(lines, minutes, heights):
    plans = make_plans(
        survey(
            area={"lines": lines, "line_spacing_m": 0.3},
            flight={"battery_minutes": minutes, "height_m": heights},
        )
    )
    flown = [(round(line.x_m / 0.3), line.height_m) for plan in plans for line in plan.lines]
    assert sorted(flown) == sorted((n, height) for n in range(lines) for height in heights)
    assert all(plan.duration_s <= 60 * minutes and 3 * len(plan.lines) + 4 <= 500 for plan in plans)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"area": {"line_length_m": 5000}}, "flight.battery_minutes"),
        (
            {"flight": {"takeoff_latitude_deg": 8.5, "takeoff_longitude_deg": 47.4}},
            "flight.takeoff",
        ),
    ],
)
def test_an_impossible_plan_names_the_key(sections, message):
    with pytest.raises(InputError, match=message):
        make_plans(survey(**sections))


@given(st.sets(st.integers(1, 60), min_size=1))
def test_line_lists_read_back(numbers):
    assert parse_lines(format_lines(numbers)) == numbers


def test_line_lists_as_typed():
    assert parse_lines(" 3; 7 - 9,12,") == {3, 7, 8, 9, 12}
    for text in ("", "0", "9-7", "a", "1-99999"):
        with pytest.raises(InputError):
            parse_lines(text)


@given(st.integers(2, 9), st.integers(1, 2), st.sampled_from([[7], [7, 12]]))
def test_a_sortie_ends_with_its_first_line_backwards_and_crosses_no_other(lines, first, heights):
    checked = survey(area={"lines": lines}, flight={"check_line": True, "height_m": heights})
    (plan,) = make_plans(checked, range(first, lines * len(heights) + 1))
    places = [item.position for item in mission_items(plan)[3:-1]]
    assert (places[-3], places[-1]) == (places[2], places[0])
    xy = plan.frame.to_xy(*np.array(places)[:, :2].T)
    assert np.abs(np.diff(xy, axis=0)).min(axis=1).max() < 0.03  # Along the lines, or across.
    assert np.linalg.norm(np.diff(places, axis=0), axis=1).min() > 0


def test_the_check_line_fits_into_the_500_items():
    flight = {"check_line": True, "battery_minutes": 600}
    counts = [
        len(mission_items(plan)) for plan in make_plans(survey(area={"lines": 330}, flight=flight))
    ]
    assert 490 < max(counts) <= 500


@given(*PLACES, st.floats(-3000, 3000), st.floats(-3000, 3000))
def test_a_gis_puts_the_frames_points_where_we_do(latitude, longitude, bearing, x, y):
    frame = LocalFrame(latitude, longitude, bearing)
    theirs = Transformer.from_crs(frame.crs.to_wkt(), 4326, always_xy=True).transform(x, y)
    assert GEOD.inv(*theirs, *frame.to_wgs84([x, y])[::-1])[2] < 0.01
