"""Flies the commands on real ArduCopter in software-in-the-loop, and holds them against its truth.

Start its simulator first, with three links to UDP ports on this computer: 14550 for the ground
station, which this script plays, 19410 for the true track, and 14541 for the companion. The script
passes that last one on, so that it can cut it and see every order. It runs in real time, about
40 minutes for all flights. `legs` needs the results of `fly` in the same folder.

    python -m benchmarks.real_ardupilot FOLDER [NAME ...]
"""

import json
import select
import signal
import socket
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import mavsdk
import numpy as np
from mavsdk.plugins.mavlink_direct import MavlinkMessage
from mavsdk.plugins.mission_raw import MissionItem, MissionRaw
from mavsdk.plugins.param import Param
from pymavlink import mavwp
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from benchmarks.real_autopilot import (
    TRUE_TRACK,
    GroundStation,
    held_against_truth,
    run,
    running,
    survey_at,
    wait_until,
)
from radiosurvey import plan
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.kinds import read_header, read_track
from radiosurvey.acquisition.survey_file import changed, example_with, survey_text
from radiosurvey.processing.batch.campaign import flights_in
from radiosurvey.processing.stored.hdf5 import load
from radiosurvey.sim.bench import HOST_BOOT_S, TRUTH

AUTO, GUIDED, LOITER, RTL = 3, 4, 5, 6
ORDERS = {20: "return", 21: "land", 176: "mode", 300: "start", 400: "arm"}


class Relay(threading.Thread):
    """The companion's link. It keeps both directions as a ground station's log, in `log`."""

    def __init__(self):
        super().__init__(daemon=True)
        self.is_cut, self.log, self.orders = False, [], []
        self._near, self._far = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
        self._far.bind(("127.0.0.1", 14541))
        self.start()

    def run(self):
        vehicle, codecs = None, {s: mavlink.MAVLink(None) for s in (self._near, self._far)}
        while True:
            for end in select.select(list(codecs), [], [])[0]:
                data, peer = end.recvfrom(65536)
                if self.is_cut:
                    continue
                if end is self._far:
                    vehicle = peer
                    self._near.sendto(data, ("127.0.0.1", 14540))
                else:
                    self._far.sendto(data, vehicle)
                codecs[end].robust_parsing = True
                for message in codecs[end].parse_buffer(data) or ():
                    stamp = (time.time_ns() // 1000).to_bytes(8, "big")
                    self.log.append(stamp + message.get_msgbuf())
                    if message.get_type() == "COMMAND_LONG" and message.command in ORDERS:
                        self.orders.append(ORDERS[message.command])


class Pilot(GroundStation):
    def await_position(self):
        """It sends only what is asked for, and its estimator needs a while after a start."""

        def has_settled():
            self.send("REQUEST_DATA_STREAM", req_stream_id=0, req_message_rate=2, start_stop=1)
            time.sleep(1)
            return self.latest.get("GLOBAL_POSITION_INT", {}).get("time_boot_ms", 0) > 35_000

        wait_until(has_settled)

    def send(self, name, **fields):
        fields |= {"target_system": 1, "target_component": 1}
        self._direct.send_message(MavlinkMessage(name, fields_json=json.dumps(fields)))

    def command(self, command, *params):
        numbered = {f"param{n}": value for n, value in enumerate(params, start=1)}
        self.send("COMMAND_LONG", command=command, **numbered)

    def set(self, **values):
        """Only those that differ: it answers for an unchanged default in the wrong type."""
        plugin = Param(self.system)
        for name, value in values.items():
            kind = type(value).__name__
            if getattr(plugin, f"get_param_{kind}")(name) != value:
                getattr(plugin, f"set_param_{kind}")(name, value)

    @property
    def mode(self):
        return self.latest["HEARTBEAT"]["custom_mode"]

    def await_item(self, seq):
        wait_until(lambda: self.armed and self.latest["MISSION_CURRENT"]["seq"] >= seq, 400)

    def switch(self, pulse_us, mode, seconds):
        """Hold the RC's mode switch at one position, with the throttle in the middle."""
        until_s = time.monotonic() + seconds
        while time.monotonic() < until_s or self.mode != mode:
            self.send("RC_CHANNELS_OVERRIDE", chan3_raw=1500, chan5_raw=pulse_us)
            time.sleep(0.2)

    def fly(self, plan_path):
        """As from Mission Planner. The files are read by pymavlink."""
        mission = MissionRaw(self.system)
        for name, upload in (
            ("fence", mission.upload_geofence),
            ("mission", mission.upload_mission),
        ):
            loader = mavwp.MAVWPLoader()
            loader.load(str(plan_path.with_name(f"{name}.waypoints")))
            upload([raw_item(item, int(name == "fence")) for item in loader.wpoints])
        self.command(176, 1, GUIDED)
        wait_until(lambda: self.command(400, 1) or time.sleep(0.2) or self.armed, 30)
        self.command(300)


def raw_item(item, kind):
    params = item.param1, item.param2, item.param3, item.param4
    place = round(item.x * 1e7), round(item.y * 1e7), item.z
    return MissionItem(item.seq, item.frame, item.command, item.current, 1, *params, *place, kind)


# What happens during the first sortie. Each returns the orders that may follow the start.


def interrupt(pilot, relay, child):
    pilot.await_item(15)
    time.sleep(6)
    child.send_signal(signal.SIGINT)
    return ["return"]


def take_over(pilot, relay, child):
    """The switch goes to Loiter, Ctrl-C is pressed, and then the switch goes to RTL."""
    pilot.await_item(9)
    time.sleep(8)
    pilot.switch(1680, LOITER, 0)
    child.send_signal(signal.SIGINT)
    pilot.switch(1680, LOITER, 6)
    while pilot.armed:
        pilot.switch(1420, RTL, 1)
    return []


def lose_link(pilot, relay, child):
    """The companion's link is cut for 8 s on line 1. Later the RC fails, and Ctrl-C is pressed."""
    pilot.await_item(9)
    time.sleep(3)
    relay.is_cut = True
    time.sleep(8)
    relay.is_cut = False
    pilot.await_item(17)
    pilot.set(SIM_RC_FAIL=1)
    wait_until(lambda: pilot.mode == RTL, 30)
    child.send_signal(signal.SIGINT)
    wait_until(lambda: not pilot.armed)
    pilot.set(SIM_RC_FAIL=0)
    return []


def fly(
    pilot, relay, folder, survey, event=None, resume=False, record=False, after=None, **simulated
):
    folder.mkdir(parents=True)
    path, flights, bench = folder / "survey.toml", folder / "flights", folder / "sim"
    chosen = {"after": folder.parent / after, "minutes": 2.5} if after else {}
    path.write_text(survey_text(survey))
    field = path, "--sim", bench
    pilot.set(**{"SIM_WIND_SPD": 0.0, "SIM_WIND_TURB": 0.0, "SIM_GPS1_LAG_MS": 100} | simulated)
    with ExitStack() as stack:
        stack.enter_context(running("sim", path, "-o", bench, "--autopilot", TRUE_TRACK))
        wait_until((bench / "simulator.json").exists)
        if survey.measure.name == "beacon":
            stack.enter_context(running("beacon", *field))
        run("params", *field, "--apply")
        relay.orders.clear()
        relay.log.clear()
        pilot.flown_s.clear()
        if record:
            run("plan", path, "-o", folder)
            pilot.texts.clear()
            stack.enter_context(running("record", *field, "-o", flights))
            wait_until(lambda: any("recorder ready" in text for text in pilot.texts), 200)
            pilot.fly(folder / "mission.plan")
            wait_until(lambda: pilot.flown_s and list(flights.glob("*/*.sigmf-meta")))
            allowed = []
        else:
            options = [f"--{key}={value}" for key, value in chosen.items()]
            with running("fly", *field, "-o", flights, "--yes", *options) as child:
                allowed = ["mode", "arm", "start", *(event(pilot, relay, child) if event else [])]
                assert child.wait() == 0
        (folder / "companion.tlog").write_bytes(b"".join(relay.log))
        print(f"RESULT {folder.name}: orders sent: {relay.orders}")
        assert relay.orders == allowed
        if resume:
            run("fly", *field, "-o", flights, "--yes")
    run("process", flights, "-o", folder / "results")
    whole = max((folder / "results").glob("*.h5"), key=lambda path: len(path.name))
    run("inspect", whole)
    if resume or record:
        run("map", whole, "-o", folder / "map")
    if resume or not event:
        rows = load(whole).rows
        lines = set(rows["line"][load(whole).kept & (rows["sortie"] == 2)]) if resume else None
        planned_s = plan(path, lines=lines, **chosen)[0].duration_s
        print(f"RESULT {folder.name}: {pilot.flown_s[-1]:.0f} s flown, {planned_s:.0f} s planned")
    if (bench / TRUTH).exists():
        report(folder, survey, load(whole))


def report(folder, survey, flight):
    """Hold the poses of all blocks in the air, on or off a line, against the truth."""
    blocks = [json.loads(line) for line in (folder / "sim" / TRUTH).open()]
    names = "simulated_s", "latitude_deg", "longitude_deg", "z_m", "yaw_deg"
    true = np.array([[block.get(name, np.nan) for name in names] for block in blocks])
    true, frame, errors, leads_s = true[true[:, 3] > 2], survey.area.frame, [], []
    for capture in flights_in(folder / "flights"):
        track = read_track(capture, read_header(capture))
        poses = track.poses(true[:, 0] + HOST_BOOT_S, survey.receiver.antenna_offset_m)
        off_m = frame.to_xy(poses.latitude_deg, poses.longitude_deg) - frame.to_xy(*true.T[1:3])
        yaw_deg = (poses.attitude_deg[:, 2] - true[:, 4] + 180) % 360 - 180
        rows = np.column_stack(
            [np.hypot(*off_m.T), poses.height_above_home_m - true[:, 3], yaw_deg]
        )
        velocity = frame.rotate(poses.velocity_ned_m_s[:, [1, 0]])
        along = np.abs(velocity[:, 1]) > 0.9 * survey.flight.speed_m_s
        leads_s += list(off_m[along, 1] / velocity[along, 1])
        errors.append(rows[np.isfinite(rows[:, 0])])
    for name, error in zip(
        ("position, m", "height, m", "yaw, deg"), np.vstack(errors).T, strict=True
    ):
        rms, most = np.sqrt(np.mean(error**2)), np.abs(error).max()
        print(f"RESULT {folder.name}: all poses: {name}: {rms:.3f} RMS, {most:.3f} at most")
    if leads_s:
        print(f"RESULT {folder.name}: true lag: {1e3 * np.median(leads_s):+.0f} ms")
    if survey.measure.name == "beacon":
        held_against_truth(folder, survey, flight)


def surveys(home):
    """Each flight's survey, and what else happens in it."""

    def at(area, flight=None, modem=None):
        return changed(survey_at(home, area, flight, modem), vehicle={"autopilot": "ardupilot"})

    def beside(east_m, north_m):
        return [float(value) for value in LocalFrame(*home, 0).to_wgs84([east_m, north_m])]

    small = at({"lines": 3, "line_length_m": 30})
    mast = changed(small, beacon={"position": [*beside(-30, 30), 2.0]})
    band, five = (
        example_with("rtlsdr", "band"),
        at({"lines": 5, "line_length_m": 38, "line_spacing_m": 5}),
    )
    return {
        "fly": (five, {"event": interrupt, "resume": True}),
        "legs": (five, {"after": "fly/results/flight-001+flight-002.h5"}),
        "record": (at({"lines": 4, "line_length_m": 52.8}, {"yaw_deg": 200}), {"record": True}),
        "wind": (small, {"SIM_WIND_SPD": 5.0, "SIM_WIND_DIR": 110.0, "SIM_WIND_TURB": 1.0}),
        "lag": (at({"lines": 2, "line_length_m": 52.8}), {"SIM_GPS1_LAG_MS": 200}),
        "takeover": (small, {"event": take_over}),
        "link": (small, {"event": lose_link}),
        "hover": (
            at({"lines": 2, "line_length_m": 8, "line_spacing_m": 4}, {}, {"baud": 9600}),
            {},
        ),
        "turns": (changed(mast, flight={"turns": 2}), {}),
        "profile": (
            changed(mast, flight={"profile_spots": beside(5, 12), "height_m": [5, 25]}),
            {},
        ),
        "rtlsdr": (type(band)(small.platform, band.measure, band.receiver), {}),
    }


@contextmanager
def pilot_station():
    mavsdk.log_subscribe(lambda *_: True)
    config = mavsdk.Configuration.create_with_component_type(mavsdk.ComponentType.GROUND_STATION)
    config.system_id = 255  # Only that one counts for the failsafe, and may override the RC.
    with mavsdk.Mavsdk(config) as sdk:
        yield Pilot(sdk)


if __name__ == "__main__":
    with pilot_station() as station:
        link = Relay()
        flown = surveys(station.home)
        for name in sys.argv[2:] or flown:
            fly(station, link, Path(sys.argv[1]) / name, flown[name][0], **flown[name][1])
