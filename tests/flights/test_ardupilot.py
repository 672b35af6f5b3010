"""Checks, orders and safety rules, on recorded answers of ArduCopter through the real MAVSDK."""

import threading
from dataclasses import replace
from itertools import takewhile
from types import SimpleNamespace

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.flight.preflight import check_vehicle, ignorable
from radiosurvey.acquisition.flight.sortie import _Follower
from radiosurvey.acquisition.platforms.base import Difference
from radiosurvey.acquisition.platforms.mavlink import autopilot, checks
from radiosurvey.acquisition.survey_file import changed
from tests.flights.replay import PLAN, Exchange, decoded, number

AUTO, GUIDED, LOITER, RTL = 3, 4, 5, 6
CRITICAL = mavlink.MAV_STATE_CRITICAL
LAUNCH = ["mode", "arm", "start"]


def heartbeat(exchange, mode, armed=True):
    return next(
        frame
        for frame in exchange.heartbeats
        if (m := decoded(frame)).custom_mode == mode and bool(m.base_mode & 128) == armed
    )


def edited(frame, **fields):
    message = decoded(frame)
    vars(message).update(fields)
    return message.pack(mavlink.MAVLink(None, 1, 1))


def checked(exchange, vehicle, plan=PLAN, before=None):
    exchange.sleep(3)
    findings = takewhile(lambda found: found.name != before, check_vehicle(vehicle, plan))
    return {found.name: found for found in findings}


@pytest.fixture
def sortie():
    exchange = Exchange("sortie")
    with exchange.connected() as vehicle:
        yield exchange, vehicle, vehicle.mission(PLAN)


def test_a_ready_vehicle_passes_and_gets_orders_only_from_launch_and_return(sortie):
    exchange, vehicle, mission = sortie
    found = checked(exchange, vehicle)
    assert found.pop("clock").status == "warn"  # A recording answers no TIMESYNC of today.
    assert {"fence", "failsafe", "rc", "return", "position"} < found.keys()
    assert {f.status for f in found.values()} == {"pass"} and vehicle.name == "ardupilot"
    mission.upload()
    assert exchange.orders == []
    mission.launch()
    exchange.settle()
    assert vehicle.in_mission and vehicle.state == "flying the mission"
    assert mission.waypoints_passed(vehicle.mission_item()) == 0
    mission.return_home()
    assert exchange.orders == [*LAUNCH, "return"]


def test_default_parameters_and_a_failed_compass_are_named():
    exchange = Exchange("refused")
    with exchange.connected() as vehicle:
        for_px4 = replace(PLAN, survey=changed(PLAN.survey, vehicle={"autopilot": "px4"}))
        found = checked(exchange, vehicle, for_px4, before="battery")  # It has no position.
        with pytest.raises(VehicleError, match="refused to arm: Compass not healthy"):
            vehicle.mission(PLAN).launch()
    assert exchange.orders == ["mode", "arm"]
    assert [found[name].status for name in ("parameters", "fence", "link")] == 3 * ["fail"]
    assert "WP_YAW_BEHAVIOR" in found["parameters"].detail and "Compass" in found["link"].detail
    assert 'vehicle.autopilot = "ardupilot"' in found.pop("autopilot").remedy
    assert not any(word in str(found) for word in ("PX4", "MAV_1", "GF_", "COM_"))


def test_a_fence_that_could_not_be_read_cannot_be_overruled(sortie, monkeypatch):
    def unanswered(_):
        raise VehicleError("The vehicle did not send its parameters.")

    monkeypatch.setattr(checks, "read_parameters", unanswered)
    found = checked(*sortie[:2], before="return")
    assert found["fence"].status == "fail" and "fence" not in ignorable(PLAN.survey)


@pytest.mark.parametrize(("name", "switched"), [("FENCE_TYPE", [0, 1]), ("FS_OPTIONS", [])])
def test_a_new_kind_of_fence_is_switched_on(sortie, monkeypatch, name, switched):
    """`AC_Fence::update` takes up FENCE_TYPE only when FENCE_ENABLE changes."""
    written = []
    monkeypatch.setattr(autopilot, "write_parameters", lambda _, some: written.extend(some))
    sortie[1].set_parameters([Difference(name, 7, 3, True)])
    assert [item[:2] for item in written] == [(name, 7), *(("FENCE_ENABLE", n) for n in switched)]


def test_a_mission_that_reads_back_changed_is_refused(sortie):
    exchange, _, mission = sortie

    def turned(frame):
        is_yaw = number(frame) == 73 and decoded(frame).command == mavlink.MAV_CMD_CONDITION_YAW
        return edited(frame, param1=5) if is_yaw else frame

    exchange.after[None] = lambda some: exchange.play([turned(frame) for frame in some])
    with pytest.raises(VehicleError, match="read back from the vehicle differs"):
        mission.upload()


@pytest.mark.parametrize("sent", [0, 1, 2])
@pytest.mark.parametrize("change", [{"custom_mode": LOITER}, {"system_status": CRITICAL}])
def test_a_launch_stops_when_the_pilot_or_a_failsafe_steps_in(sortie, sent, change):
    exchange, _, mission = sortie
    # Before the first order any mode will do, unless the pilot has armed in it.
    instead = edited(heartbeat(exchange, GUIDED, armed=sent != 1), **change)
    if sent:
        exchange.after[LAUNCH[sent - 1]] = lambda some: exchange.play(
            [*filter(number, some), instead]
        )
    else:
        exchange.heartbeat = instead
        exchange.settle()  # An older one may still be on its way.
    with pytest.raises(VehicleError, match="took over, so no order"):
        mission.launch()
    assert exchange.orders == LAUNCH[:sent]


def test_an_order_without_an_answer_is_not_repeated(sortie):
    exchange, _, mission = sortie

    def silence(_):
        exchange.lets_time_pass = True

    exchange.after["arm"] = silence
    with pytest.raises(VehicleError, match="did not answer the order to arm"):
        mission.launch()
    assert exchange.orders == ["mode", "arm"]


@pytest.mark.parametrize("cause", ["Ctrl-C", "recorder"])
@pytest.mark.parametrize("event", ["nothing", "pilot", "failsafe", "failsafe in Auto", "landing"])
def test_only_a_vehicle_that_flies_the_mission_is_sent_home(sortie, cause, event):
    """The change is known only to the vehicle, until it is asked."""
    exchange, vehicle, mission = sortie
    mission.launch()
    exchange.settle()
    assert vehicle.in_mission
    current = next(f for f in exchange.answers("start") if number(f) == 42)
    exchange.heartbeat = {
        "pilot": heartbeat(exchange, LOITER),
        "failsafe": next(f for f in exchange.heartbeats if decoded(f).system_status == CRITICAL),
        "failsafe in Auto": edited(heartbeat(exchange, AUTO), system_status=CRITICAL),
    }.get(event, exchange.heartbeat)
    if event == "landing":  # By the mission's own return, which is still Auto.
        exchange.hear(edited(current, seq=decoded(current).total))
    abort = threading.Event()
    if cause == "Ctrl-C":
        abort.set()
    recording = SimpleNamespace(running=cause != "recorder", idle_s=0, blocks=0, lost=0, noun="")
    disarmed = heartbeat(exchange, RTL, armed=False)

    def land(_):
        exchange.hear(disarmed)
        exchange.settle()

    _Follower(vehicle, mission, recording, PLAN).run(abort, land)
    assert exchange.orders == [*LAUNCH, *(["return"] if event == "nothing" else [])]
