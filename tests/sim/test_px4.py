"""The simulated PX4, held against the real one and against its documented habits."""

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink

from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.sim.bench import STEP_S, Bench, Setup, Slot
from radiosurvey.sim.faults import parse_fault
from radiosurvey.sim.vehicles.events import Events
from radiosurvey.sim.vehicles.mission_store import MISSION
from radiosurvey.sim.vehicles.navigator import Mode
from radiosurvey.sim.vehicles.px4 import Px4
from radiosurvey.sim.world.earth import Field
from tests.builders import real_exchange, survey

ORIGIN = {"latitude_deg": 45.4671624, "longitude_deg": -73.7577818}
TAKEOFF = {"takeoff_latitude_deg": 45.4671163, "takeoff_longitude_deg": -73.7578392}


@pytest.fixture(scope="module")
def exchange(data):
    return real_exchange(data)


@pytest.fixture(scope="module")
def replayed(exchange):
    """Our PX4's messages when it is sent what the real one was sent."""
    px4 = Px4(Setup(survey=survey(area=ORIGIN, flight=TAKEOFF), wind_m_s=0, parameters={}))
    requests = [(t - exchange[0][0], m) for t, m in exchange if m.get_srcComponent() == 191]
    messages = []
    for step in range(round((exchange[-1][0] - exchange[0][0]) / STEP_S)):
        while requests and requests[0][0] <= step * STEP_S:
            messages += [(step * STEP_S, m) for m in px4.answer(requests.pop(0)[1])]
        messages += [(step * STEP_S, m) for m in px4.step()]
    return messages


def of(messages, name):
    return [(t, m) for t, m in messages if m.get_type() == name and m.get_srcComponent() != 191]


def test_answers_and_modes_are_the_real_ones(exchange, replayed):
    def summary(messages):
        modes = dict.fromkeys(
            (m.type, m.autopilot, m.base_mode, m.custom_mode) for _, m in of(messages, "HEARTBEAT")
        )
        return (
            [(m.command, m.result) for _, m in of(messages, "COMMAND_ACK")],
            [m.type for _, m in of(messages, "MISSION_ACK")],
            sorted({m.seq for _, m in of(messages, "MISSION_REQUEST_INT")}),
            {(m.frame_id, m.child_frame_id) for _, m in of(messages, "ODOMETRY")},
            {m.total for _, m in of(messages, "MISSION_CURRENT")},
            list(modes)[:3],
        )

    assert summary(replayed) == summary(exchange)


@pytest.mark.parametrize(
    "name",
    [
        "HEARTBEAT",
        "ODOMETRY",
        "GPS_RAW_INT",
        "GLOBAL_POSITION_INT",
        "ATTITUDE",
        "HOME_POSITION",
        "SYS_STATUS",
    ],
)
def test_rates_are_the_real_ones(exchange, replayed, name):
    assert len(of(replayed, name)) == pytest.approx(len(of(exchange, name)), rel=0.25)


def test_the_track_is_like_the_real_one(exchange, replayed):
    def lines(messages):
        """For each line: its time, its median east and height, and its top speed."""
        starts = {m.seq: t for t, m in reversed(of(messages, "MISSION_CURRENT"))}
        table = np.array(
            [
                (t, m.lat, m.lon, m.relative_alt, m.vx)
                for t, m in of(messages, "GLOBAL_POSITION_INT")
            ]
        )
        east_m, _ = Field(*ORIGIN.values()).east_north(table[:, 1] / 1e7, table[:, 2] / 1e7)
        for seq in range(4, 15, 2):
            on = (table[:, 0] > starts[seq]) & (table[:, 0] < starts[seq + 1])
            yield (
                starts[seq + 1] - starts[seq],
                np.median(east_m[on]),
                np.median(table[on, 3]) / 1e3,
                np.abs(table[on, 4]).max() / 100,
            )

    ours, theirs = np.array(list(lines(replayed))), np.array(list(lines(exchange)))
    assert np.median(ours[:, 0]) == pytest.approx(np.median(theirs[:, 0]), rel=0.2)
    assert ours[:, 1:3] == pytest.approx(theirs[:, 1:3], abs=0.4)
    assert ours[:, 3] == pytest.approx(theirs[:, 3], abs=0.7)


def test_the_papers_survey_takes_as_long_as_px4_and_the_plan_say(tmp_path):
    paper = survey(area={"lines": 45, "line_length_m": 38})  # 53 m with the overrun.
    bench = Bench.create(tmp_path, Setup(survey=paper, faults=[parse_fault("qgc_flight")]))
    px4 = Px4(bench.setup)
    events, items = Events(bench, px4), []
    px4.told_ready = True
    while px4.navigator.armed or not items:
        bench.state[Slot.TIME_S] += STEP_S
        events.step()
        px4.navigator.step(STEP_S)
        items += [px4.store.current] * px4.navigator.armed
    assert (items.index(4 + 3 * 44) - items.index(4)) * STEP_S / 44 == pytest.approx(16.5, rel=0.05)
    assert len(items) * STEP_S == pytest.approx(make_plans(paper)[0].duration_s, rel=0.1)


def item(seq, command=16, frame=3, params=(0, 0, 0, 0), north=0):
    return mavlink.MAVLink_mission_item_int_message(
        1, 1, seq, frame, command, 0, 1, *params, 474_000_000 + north, 85_000_000, 7
    )


def upload(px4, items):
    replies = list(px4.answer(mavlink.MAVLink_mission_count_message(1, 1, len(items))))
    for each in items:
        replies += px4.answer(each)
    return next(reply.type for reply in replies if reply.get_type() == "MISSION_ACK")


def test_uploads_fail_as_on_a_pixhawk():
    px4 = Px4(Setup(survey=survey(), px4_version="1.18"))
    assert upload(px4, [item(n) for n in range(501)]) == mavlink.MAV_MISSION_NO_SPACE
    assert upload(px4, [item(0, command=178)]) == mavlink.MAV_MISSION_UNSUPPORTED_FRAME
    assert upload(px4, [item(0, params=(0, 0, 1, 0))]) == mavlink.MAV_MISSION_INVALID_PARAM3
    assert upload(px4, [item(0, north=100_000)]) == mavlink.MAV_MISSION_ACCEPTED
    assert not px4.navigator.set_mode(Mode.MISSION)


@pytest.mark.parametrize(("version", "radius_m"), [("1.15", 2), ("1.18", 10)])
def test_a_waypoint_without_radius_or_yaw_gets_px4s_own(version, radius_m):
    px4 = Px4(Setup(survey=survey(), px4_version=version, parameters={}))
    px4.store.items[MISSION] = [item(0, params=(0, 0, 0, np.nan), north=4500), item(1)]
    assert px4.navigator.arm(True) and px4.navigator.set_mode(Mode.MISSION)
    speeds = []
    while px4.store.current == 0:
        list(px4.step())
        speeds.append(px4.airframe.velocity)
    assert abs(px4.airframe.position - 50.03j) == pytest.approx(radius_m, abs=0.1)
    assert abs(np.sin(px4.airframe.yaw_rad)) < 0.15
    assert np.abs(np.diff(speeds)).max() / STEP_S < 3.5


def test_an_integer_parameter_travels_as_its_bytes():
    px4 = Px4(Setup(survey=survey()))
    assert not list(px4.answer(mavlink.MAVLink_param_set_message(1, 1, b"GF_ACTION", 5.0, 9)))
    assert not list(px4.answer(mavlink.MAVLink_param_set_message(1, 1, b"NO_SUCH", 5.0, 6)))
    assert list(px4.answer(mavlink.MAVLink_param_set_message(1, 1, b"GF_ACTION", 5.0, 6)))
    assert px4.parameters["GF_ACTION"] == 1084227584
