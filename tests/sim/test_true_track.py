"""`sim --autopilot`, against a sender that behaves as the sources of PX4 and ArduPilot say."""

import socket
from contextlib import closing

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink
from pyproj import Geod

from radiosurvey.acquisition.survey_file import survey_text
from radiosurvey.sim.bench import Bench, Setup
from radiosurvey.sim.hardware import SimulatedHardware
from radiosurvey.sim.vehicles.link import free_port
from radiosurvey.sim.vehicles.true_track import TrueTrack
from tests.builders import survey

PX4, ARDUPILOT = 12, 3
LOCAL = {"url": "udpin://127.0.0.1:14540"}


def state(autopilot, north_m, height_m, stamp_us):
    """Facing east."""
    longitude_deg, latitude_deg, _ = Geod(ellps="WGS84").fwd(8.5, 47.4, 0, north_m)
    place = round(latitude_deg * 1e7), round(longitude_deg * 1e7), round((488 + height_m) * 1e3)
    east = [0.5**0.5, 0, 0, 0.5**0.5]
    if autopilot == ARDUPILOT:  # Its plain latitude and longitude are floats, and 0.4 m coarse.
        coarse = *place[:2], place[2] / 1e3
        return mavlink.MAVLink_sim_state_message(*east, *[0] * 9, *coarse, *[0] * 5, *place[:2])
    return mavlink.MAVLink_hil_state_quaternion_message(stamp_us, east, 0, 0, 0, *place, *[0] * 8)


@pytest.mark.parametrize(
    ("autopilot", "stamped", "wanted"),
    [(PX4, False, 115), (PX4, True, 115), (ARDUPILOT, False, 108)],
    ids=["1.15", "1.18", "ardupilot"],
)
def test_the_bench_follows_the_autopilots_track_and_clock_through_a_reboot(
    tmp_path, autopilot, stamped, wanted
):
    port, codec = free_port(), mavlink.MAVLink(None, srcSystem=1, srcComponent=1)
    flown = survey(receiver={"antenna_offset_m": [0.5, 0, 0.2]}, vehicle=LOCAL)
    bench = Bench.create(tmp_path, Setup(survey=flown, autopilot_url=f"udpin://127.0.0.1:{port}"))
    with closing(TrueTrack(bench)) as track, socket.socket(type=socket.SOCK_DGRAM) as px4:

        def send(*messages):
            px4.sendto(b"".join(message.pack(codec) for message in messages), ("127.0.0.1", port))
            track.follow(5)

        send(mavlink.MAVLink_heartbeat_message(2, autopilot, 157, 0, 4, 3))
        px4.settimeout(5)
        asked = [codec.decode(bytearray(px4.recv(100))) for _ in range(2)]
        for step in range(500):  # 4 m/s north and 1 m/s up, for 2 s.
            boot_ms = (60_000 if step < 300 else 1000) + 4 * step
            attitude = [] if stamped else [mavlink.MAVLink_attitude_message(boot_ms, *[0] * 6)]
            send(*attitude, state(autopilot, 0.016 * step, 0.004 * step, boot_ms * 1000 * stamped))
    assert {(command.command, command.param1) for command in asked} == {(511, 30), (511, wanted)}
    assert bench.time_s == pytest.approx(2, abs=0.01) and track.armed
    times_s = np.array([0.5, 1.0, 1.9])
    expected = np.column_stack([0.5 + 0 * times_s, 4 * times_s, times_s - 0.2])
    assert bench.track(times_s)[0] == pytest.approx(expected, abs=0.04)
    assert SimulatedHardware(tmp_path).vehicle_url("") == LOCAL["url"]


@pytest.mark.parametrize(
    ("vehicle", "options", "message"),
    [
        ({}, [], "vehicle.url must be on this computer"),
        (LOCAL, ["--autopilot", "serial:///dev/ttyACM0:57600"], "--autopilot must be on this"),
        (LOCAL, ["--speed", "5"], "--speed changes our simulated PX4"),
        (LOCAL, ["--fault", "rtk_loss"], "--fault rtk_loss changes our simulated PX4"),
    ],
)
def test_a_rehearsal_reaches_no_real_vehicle_and_ignores_no_option(
    cli, tmp_path, vehicle, options, message
):
    (tmp_path / "survey.toml").write_text(survey_text(survey(vehicle=vehicle)))
    real = "--autopilot", f"udpin://127.0.0.1:{free_port()}"
    cli("sim", tmp_path / "survey.toml", "-o", tmp_path / "sim", *real, *options, error=message)
