"""ArduPilot's missions, files and parameters, without a vehicle."""

import json
import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink import mavwp

import radiosurvey
from radiosurvey.acquisition.core.errors import InputError, OverwriteError
from radiosurvey.acquisition.platforms.ardupilot.checks import check_failsafe, check_fence
from radiosurvey.acquisition.platforms.ardupilot.items import items_with_progress
from radiosurvey.acquisition.platforms.ardupilot.parameters import RULES
from radiosurvey.acquisition.platforms.autopilots import differences_in, mission_items
from radiosurvey.acquisition.platforms.mavlink.parameters import CONFIGS, read_params
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import EXAMPLE, survey_text
from tests.builders import survey

ARDUPILOT = {"autopilot": "ArduPilot"}
OLD, NEW = sorted((CONFIGS / "ardupilot").glob("*.param"))
WAYPOINT, RETURN, TAKEOFF, YAW = 16, 20, 22, 115


def plan_of(**sections):
    return make_plans(survey(vehicle=ARDUPILOT, **sections))[0]


def loaded(path):
    loader = mavwp.MAVWPLoader()
    loader.load(str(path))
    return loader.wpoints


def test_both_ground_stations_get_one_mission_that_begins_at_home_and_holds_the_yaw(tmp_path):
    path = tmp_path / "survey.toml"
    path.write_text(survey_text(survey(vehicle=ARDUPILOT, flight={"yaw_deg": -70})))
    (plan,) = radiosurvey.plan(path, tmp_path)
    home, *items = loaded(tmp_path / "mission.waypoints")
    assert (home.seq, home.command, home.frame) == (0, WAYPOINT, 0)
    assert plan.frame.to_xy(home.x, home.y) == pytest.approx(plan.takeoff_xy, abs=0.02)
    assert (items[0].command, items[0].frame, items[0].z) == (TAKEOFF, 3, 7)
    assert items[-1].command == RETURN
    before = [(a.command, a.param1, a.param4) for a, b in pairwise(items) if b.command == WAYPOINT]
    assert before == 9 * [(YAW, 290, 0)]

    document = json.loads((tmp_path / "mission.plan").read_text())
    assert document["mission"]["firmwareType"] == 3
    assert document["mission"]["plannedHomePosition"][:2] == [home.x, home.y]
    assert [(i["command"], i["frame"], *i["params"]) for i in document["mission"]["items"]] == [
        (i.command, i.frame, i.param1, i.param2, i.param3, i.param4, i.x, i.y, i.z) for i in items
    ]
    corners = loaded(tmp_path / "fence.waypoints")
    assert [(c.command, c.param1) for c in corners] == 4 * [(5001, 4)]
    assert [[c.x, c.y] for c in corners] == document["geoFence"]["polygons"][0]["polygon"]

    radiosurvey.plan(path, tmp_path, force=True)
    loader = mavwp.MAVWPLoader()
    loader.load(str(tmp_path / "mission.waypoints"))
    loader.save(str(tmp_path / "mission.waypoints"))  # Now it is the user's.
    with pytest.raises(OverwriteError, match=r"mission\.waypoints"):
        radiosurvey.plan(path, tmp_path, force=True)


@given(st.integers(2, 6), st.integers(5, 80), st.integers(0, 40), st.booleans())
def test_the_items_fly_the_plans_whole_path_and_all_its_holds(lines, length_m, readings, check):
    area = {"lines": lines, "line_length_m": length_m, "line_spacing_m": 8}
    plan = plan_of(area=area, flight={"readings_per_point": readings, "check_line": check})
    items, passed = zip(*items_with_progress(plan), strict=True)
    stops = [item for item in items[1:] if item.command == WAYPOINT]
    xy = plan.frame.to_xy(*np.array([stop.position[:2] for stop in stops]).T)
    length_m = np.hypot(*np.diff([*xy, plan.takeoff_xy], axis=0).T).sum()
    assert length_m == pytest.approx(plan.length_m, abs=0.02 * len(xy))
    holds_s = [math.ceil(round(point.hold_s, 6)) for point in plan.waypoints if point.hold_s]
    assert [stop.params[0] for stop in stops[1:] if stop.params[0]] == holds_s
    assert readings or len(stops) <= 1 + 2 * len(plan.passes)  # It would slow down for a third.
    assert list(passed) == sorted(passed) and plan.lines_done(passed[-1]) == len(plan.lines)


@pytest.mark.parametrize(
    ("area", "flight", "flown_s"),
    [
        ((3, 30, 1.2), {}, 124),
        ((4, 15, 1.2), {"speed_m_s": 2, "height_m": [4, 9]}, 243),
        ((4, 90, 8), {"speed_m_s": 8, "overrun_m": 25, "height_m": 30}, 227),
        ((5, 60, 20), {"speed_m_s": 6, "overrun_m": 15, "height_m": 60}, 239),
        ((4, 30, 10), {"readings_per_point": 20}, 257),
    ],
)
def test_planned_times_are_those_of_real_arducopter(area, flight, flown_s):
    """As flown by Copter 4.7.0-dev in software-in-the-loop."""
    corner = {"latitude_deg": 47.400108, "longitude_deg": 8.500066, "bearing_deg": 20}
    takeoff = {"takeoff_latitude_deg": 47.4, "takeoff_longitude_deg": 8.5, "check_line": True}
    area = dict(zip(("lines", "line_length_m", "line_spacing_m"), area, strict=True))
    plan = plan_of(area=corner | area, flight=takeoff | flight)
    assert plan.duration_s == pytest.approx(flown_s, rel=0.05)


def test_a_long_battery_gives_no_mission_that_a_board_could_not_store():
    area = {"lines": 30, "line_length_m": 60, "line_spacing_m": 2}
    plan = plan_of(area=area, flight={"readings_per_point": 3, "battery_minutes": 90})
    assert 600 < len(mission_items(plan)) <= 650


@pytest.mark.parametrize("blocks_per_s", [15, 2, 1])
def test_turns_are_steady_and_clockwise_and_no_quicker_than_planned(blocks_per_s):
    plan = plan_of(
        flight={"turns": 2},
        beacon={"position": [47.401, 8.5, 2]},
        receiver={"blocks_per_s": blocks_per_s},
    )
    items = mission_items(plan)
    turns = [(a, b) for a, b in pairwise(items) if a.command == YAW and a.params[1]]
    steps_deg = np.diff([plan.route.yaw_deg, *(yaw.params[0] for yaw, _ in turns)]) % 360
    assert steps_deg.sum() == 720 and steps_deg.max() < 180
    assert [yaw.params[1] * hold.params[0] for yaw, hold in turns] == pytest.approx(steps_deg)
    assert max(yaw.params[1] for yaw, _ in turns) <= 15 / plan.route.hold_s


@pytest.mark.parametrize("path", [OLD, NEW], ids=lambda path: path.name)
def test_a_shipped_file_suits_mission_planner_and_the_default_survey(path):
    rows = [line.split(",") for line in path.read_text().splitlines() if not line.startswith("#")]
    assert all(len(row) == 2 and row[1].isdigit() for row in rows)
    assert differences_in(path, EXAMPLE) == []  # Although that survey names PX4.


@pytest.mark.parametrize(
    ("path", "gnss", "wanted"),
    [
        (OLD, "GPS_POS1_", {"WPNAV_SPEED": 550, "RTL_ALT": 2800, "GPS_POS1_Z": -0.2}),
        (OLD, "GPS1_POS_", {"WPNAV_SPEED": 550, "RTL_ALT": 2800, "GPS1_POS_Z": -0.2}),
        (NEW, "GPS1_POS_", {"WP_SPD": 5.5, "RTL_ALT_M": 28, "GPS1_POS_Z": -0.2}),
    ],
    ids=["4.5", "4.6", "4.7"],
)
def test_each_version_gets_its_own_names_and_units(path, gnss, wanted):
    flown = survey(
        flight={"speed_m_s": 5.5, "height_m": 20}, vehicle={"gnss_offset_m": [0, 0, -0.2]}
    )
    found = RULES.differences(flown, read_params(path) | {gnss + axis: 0.0 for axis in "XYZ"})
    assert {item.name: item.wanted for item in found} == wanted | {"FENCE_ALT_MAX": 38}


@pytest.mark.parametrize(
    ("name", "actual", "wanted"),
    [
        ("WP_YAW_BEHAVIOR", 2, 0),
        ("AUTO_OPTIONS", 128 + 3, 4 + 3),  # The user's other bits stay.
        ("AUTO_OPTIONS", 7, None),
        ("FS_OPTIONS", 8 + 1, 8),
        ("FENCE_TYPE", 3, 7),
        ("FENCE_TYPE", 5, None),
        ("FENCE_ACTION", 0, 1),
        ("FENCE_ALT_MAX_TP", 0, 1),
        ("BATT_FS_CRT_ACT", 5, 1),  # It would stop the motors.
        ("BATT_FS_CRT_ACT", 2, None),
        ("FS_EKF_THRESH", 0, 0.8),
        ("FS_EKF_THRESH", 0.6, None),
        ("GPS_DRV_OPTIONS", 16 + 1, 1),  # Heights above the ellipsoid.
        ("GPS_DRV_OPTIONS", 1, None),
        ("RTL_ALT_FINAL_M", 3, 0),
        ("RTL_CONE_SLOPE", 0.5, 3),
        ("SERIAL2_PROTOCOL", 23, None),  # The RC receiver is on that port.
    ],
)
def test_only_unsafe_values_are_changed(name, actual, wanted):
    found = RULES.differences(EXAMPLE, read_params(NEW) | {name: actual})
    assert found == ([] if wanted is None else [(name, wanted, actual, True)])


@pytest.mark.parametrize(
    "row",
    ["A_B,0.5", "A_B      0.500000", "a_b;0,5;", '"A_B",.5 # mine', "1\t1\tA_B\t0.5\t9"],
)
def test_a_file_as_people_save_it(tmp_path, row):
    (tmp_path / "p").write_text(f"\ufeffMy copter\r\nPARAM_NAME,VALUE\r\n#NOTE: 1\r\n\r\n{row}\r\n")
    assert read_params(tmp_path / "p") == {"A_B": 0.5}


@pytest.mark.parametrize("row", ["A_B,x", "A_B", "A_B,1e999"])
def test_a_bad_row_is_named(tmp_path, row):
    (tmp_path / "p").write_text(f"C_D,1\n{row}\n")
    with pytest.raises(InputError, match="line 2"):
        read_params(tmp_path / "p")


@pytest.mark.parametrize(
    ("sections", "changes", "problem"),
    [
        ({}, {}, ""),
        ({"area": {"line_length_m": 290}}, {}, "FENCE_RADIUS is 300 m"),
        ({"area": {"line_length_m": 290}}, {"FENCE_TYPE": 5}, ""),
        ({"flight": {"height_m": 91}}, {}, "FENCE_ALT_MAX is 100 m"),  # The return is at 99 m.
        ({}, {"FENCE_ALT_MIN": 6}, ""),
        ({}, {"FENCE_ALT_MIN": 6, "FENCE_TYPE": 15}, "FENCE_ALT_MIN is 6 m"),
        ({}, {"FENCE_TYPE": 3}, "it is off"),
    ],
)
def test_the_default_circle_and_ceiling_may_not_cut_the_route(sections, changes, problem):
    stock = {"FENCE_TYPE": 7, "FENCE_RADIUS": 300, "FENCE_ALT_MAX": 100, "FENCE_MARGIN": 2}
    plan = plan_of(**sections)
    found = check_fence(stock | changes, True, plan, plan.takeoff_xy)
    assert found.status == ("fail" if problem else "pass") and problem in found.detail


@pytest.mark.parametrize(
    ("volts", "changes", "status"),
    [
        (12.6, {}, "pass"),
        (16.8, {}, "fail"),
        (16.8, {"BATT_LOW_VOLT": 14}, "pass"),
        (16.8, {"BATT_LOW_MAH": 1000}, "pass"),
        (16.8, {"BATT_LOW_MAH": 1000, "BATT_MONITOR": 3}, "fail"),  # It measures no current.
        (14.9, {}, "fail"),  # Four cells, partly used.
        (25.2, {"BATT_LOW_VOLT": 18}, "pass"),  # Six of lithium-ion.
        (0, {"BATT_MONITOR": 0}, "fail"),
    ],
)
def test_the_batterys_failsafe_must_be_able_to_trigger(volts, changes, status):
    stock = {"BATT_MONITOR": 4, "BATT_LOW_VOLT": 10.5, "BATT_LOW_MAH": 0, "BATT_CAPACITY": 3300}
    actual = stock | changes
    left = 100 if actual["BATT_MONITOR"] == 4 else -1
    reported = {"voltage_battery": 1000 * volts, "battery_remaining": left}
    assert check_failsafe(actual, reported).status == status
