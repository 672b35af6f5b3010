"""The bytes of real autopilots, sent through the real MAVSDK to our link and our recorder."""

import socket
import threading
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mavlink
from pyproj import Geod

from radiosurvey.acquisition.capture.writer import CaptureWriter
from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.core.hardware import Disk, SystemClock
from radiosurvey.acquisition.kinds import read_track
from radiosurvey.acquisition.platforms.connection import connect
from radiosurvey.sim.vehicles.link import free_port
from tests.builders import frames, radio_header, survey

ODOMETRY = mavlink.MAVLINK_MSG_ID_ODOMETRY


class Replay(SystemClock):
    """Sends a vehicle's side of a log on loopback, and tells the time of what it last sent."""

    def __init__(self, path):
        self.frames = [(t, f) for t, f in frames(path) if f[0] == 0xFD and f[6] == 1]
        self.now_s, self.port = self.frames[0][0], free_port()
        self.url, self.socket = (
            f"udpin://127.0.0.1:{self.port}",
            socket.socket(type=socket.SOCK_DGRAM),
        )

    def monotonic_ns(self):
        return round((self.now_s - self.frames[0][0] + 100) * 1e9)

    def send(self, frame):
        self.socket.sendto(frame, ("127.0.0.1", self.port))

    @contextmanager
    def beating(self):
        """Repeat its first heartbeat, so that the link can be opened."""
        stop, heartbeat = threading.Event(), next(f for _, f in self.frames if number(f) == 0)

        def beat():
            while not stop.wait(0.05):
                self.send(heartbeat)

        thread = threading.Thread(target=beat)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def number(frame):
    return int.from_bytes(frame[7:10], "little")


def test_a_flight_of_px4_1_15_4_gets_its_positions(data, tmp_path):
    replay, heard = Replay(data / "px4/px4-1.15.4-six-lines.tlog.xz"), threading.Semaphore(0)
    header = radio_header()
    writer = CaptureWriter(tmp_path, header, Disk())

    def listen(message):
        writer.add_message(message)
        if message.name == "ODOMETRY":
            heard.release()

    with replay.socket, ExitStack() as stack:
        with replay.beating():
            vehicle = stack.enter_context(connect(replay.url, replay))
        vehicle.listen(listen)
        truth, codec = [], mavlink.MAVLink(None)
        for sent_s, frame in replay.frames:
            replay.now_s = sent_s
            replay.send(frame)
            if number(frame) == ODOMETRY:  # As fast as MAVSDK takes them, and no faster.
                assert heard.acquire(timeout=30)
            if number(frame) == mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT:
                fused = codec.decode(bytearray(frame))
                truth.append((replay.monotonic_ns() / 1e9, fused.lon / 1e7, fused.lat / 1e7))
    writer.close()

    host_s, longitude_deg, latitude_deg = np.array(truth[2000:-50]).T
    poses = read_track(tmp_path, header).poses(host_s, (0, 0, 0))
    apart_m = Geod(ellps="WGS84").inv(
        longitude_deg, latitude_deg, poses.longitude_deg, poses.latitude_deg
    )[2]
    assert np.isfinite(apart_m).mean() > 0.99 and np.sqrt(np.nanmean(apart_m**2)) < 0.03
    assert np.nanmax(np.hypot(*poses.velocity_ned_m_s[:, :2].T)) > 3


@pytest.mark.parametrize(
    ("kind", "autopilot", "message"), [(1, 3, "MAV_TYPE 1, which"), (2, 9, "autopilot 9 of")]
)
def test_a_plane_or_another_autopilot_is_named_as_unsupported(data, kind, autopilot, message):
    replay = Replay(data / "ardupilot/copter-4.7dev-six-lines.tlog.xz")
    heartbeat = mavlink.MAVLink_heartbeat_message(kind, autopilot, 81, 0, 3, 3)
    replay.frames = [(replay.now_s, heartbeat.pack(mavlink.MAVLink(None, 1, 1)))]
    with (
        replay.socket,
        replay.beating(),
        pytest.raises(VehicleError, match=message),
        connect(replay.url, replay),
    ):
        pass


def test_alarms_bear_the_vehicles_system_id(data):
    """QGroundControl drops a text from any other."""
    replay = Replay(data / "px4/px4-1.15.4-six-lines.tlog.xz")
    codec = mavlink.MAVLink(None, srcSystem=7, srcComponent=1)
    heartbeat = next(codec.decode(bytearray(f)) for _, f in replay.frames if number(f) == 0)
    replay.frames = [(replay.now_s, heartbeat.pack(codec))]
    replay.socket.settimeout(30)
    with replay.socket, replay.beating(), connect(replay.url, replay) as vehicle:
        vehicle.tell_pilot("Survey: test")
        while number(frame := replay.socket.recv(300)) != mavlink.MAVLINK_MSG_ID_STATUSTEXT:
            pass
    text = codec.decode(bytearray(frame))
    assert (text.get_srcSystem(), text.text) == (7, "Survey: test") and text.severity <= 3


def test_a_link_that_dies_amid_the_parameters_hangs_nothing(data):
    replay = Replay(data / "px4/px4-1.15.4-six-lines.tlog.xz")
    codec = mavlink.MAVLink(None, srcSystem=1, srcComponent=1)

    def answer_in_part():
        while number(replay.socket.recv(300)) != mavlink.MAVLINK_MSG_ID_PARAM_REQUEST_LIST:
            pass
        replay.send(mavlink.MAVLink_param_value_message(b"A", 1.0, 9, 10, 0).pack(codec))
        time.sleep(0.5)
        replay.now_s += 60

    with replay.socket, ExitStack() as stack:
        with replay.beating():
            vehicle = stack.enter_context(connect(replay.url, replay))
        threading.Thread(target=answer_in_part, daemon=True).start()
        with pytest.raises(VehicleError, match="did not send its parameters"):
            vehicle.differences(survey())
