"""Flies the commands on a real PX4 in software-in-the-loop, and holds them against its truth.

Start PX4's SIH quadcopter first, with its GNSS model reporting an RTK fix, and no ground station:
this script plays one. It runs in real time, about half an hour for all flights.

    python -m benchmarks.real_autopilot FOLDER [fly] [record] [hover] [modem] [fast] [slow]
"""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import mavsdk
import numpy as np
from mavsdk.plugins.action import Action
from mavsdk.plugins.mavlink_direct import MavlinkDirect
from mavsdk.plugins.mission_raw import MissionRaw

from benchmarks.usage import radiosurvey
from radiosurvey.acquisition.kinds import read_header
from radiosurvey.acquisition.receivers.radio.capture import META, read_capture
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey_file import parse_survey, survey_text
from radiosurvey.processing.batch.campaign import flights_in
from radiosurvey.processing.stored.hdf5 import load
from radiosurvey.sim.truth import block_truth

TRUE_TRACK, VEHICLE, GROUND = (f"udpin://127.0.0.1:{port}" for port in (19410, 14540, 14550))


class GroundStation:
    def __init__(self, sdk):
        sdk.add_any_connection(GROUND)
        self.system, self.latest, self.texts = sdk.first_autopilot(30), {}, []
        self._direct = MavlinkDirect(self.system)
        for name in ("HEARTBEAT", "GLOBAL_POSITION_INT", "MISSION_CURRENT", "STATUSTEXT"):
            self._direct.subscribe_message(name, self._hear)
        self.legs, self._armed_s, self.flown_s = [], None, []
        self.await_position()
        self.home = [self.latest["GLOBAL_POSITION_INT"][key] / 1e7 for key in ("lat", "lon")]

    def await_position(self):
        wait_until(lambda: self.latest.get("GLOBAL_POSITION_INT", {}).get("lat"))

    def _hear(self, raw, _):
        fields = json.loads(raw.fields_json)
        if raw.message_name == "STATUSTEXT":
            self.texts.append(fields["text"])
            print(f"  pilot reads [{fields['severity']}]: {fields['text'].strip()}", flush=True)
        elif raw.component_id == 1:
            self.latest[raw.message_name] = fields
        if raw.message_name == "GLOBAL_POSITION_INT":
            now_s = fields["time_boot_ms"] / 1e3
            if self.armed and self._armed_s is None:
                self._armed_s = now_s
            elif not self.armed and self._armed_s is not None:
                self.flown_s.append(now_s - self._armed_s)
                self._armed_s = None

    @property
    def armed(self):
        return self.latest.get("HEARTBEAT", {}).get("base_mode", 0) & 128

    def fly(self, plan_path):
        mission = MissionRaw(self.system)
        plan = mission.import_qgroundcontrol_mission(str(plan_path))
        mission.upload_geofence(plan.geofence_items)
        mission.upload_mission(plan.mission_items)
        mission.set_current_mission_item(0)
        time.sleep(2)
        Action(self.system).arm()
        mission.start_mission()


def wait_until(condition, timeout_s=1500):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.1)


def run(*arguments):
    print("$ radiosurvey", *arguments, flush=True)
    subprocess.run(radiosurvey(*arguments), check=True)


@contextmanager
def running(*arguments):
    with subprocess.Popen(radiosurvey(*arguments), start_new_session=True) as child:
        try:
            yield child
        finally:
            child.terminate()


def survey_at(home, area, flight=None, modem=None):
    """The area begins 12 m north and 5 m east of the vehicle."""
    east_deg = 5 / 111_320 / np.cos(np.radians(home[0]))
    corner = {"latitude_deg": home[0] + 12 / 111_130, "longitude_deg": home[1] + east_deg}
    takeoff = {"takeoff_latitude_deg": home[0], "takeoff_longitude_deg": home[1]}
    radio = {"waveform": {"frequency_hz": 918e6}, "beacon": {"gain_db": 68}}
    radio["receiver"] = {"block_samples": 20_000}
    area, flight = {**corner, "bearing_deg": 20, **area}, {**takeoff, **(flight or {})}
    receiver = {"modem": modem} if modem else radio
    return parse_survey({"area": area, "flight": flight, "vehicle": {"url": VEHICLE}, **receiver})


def fly(ground, folder, survey, how):
    folder.mkdir(parents=True)
    path, flights, bench = folder / "survey.toml", folder / "flights", folder / "sim"
    path.write_text(survey_text(survey))
    field = path, "--sim", bench
    with ExitStack() as stack:
        stack.enter_context(running("sim", path, "-o", bench, "--autopilot", TRUE_TRACK))
        wait_until((bench / "simulator.json").exists)
        if survey.measure.name == "beacon":
            stack.enter_context(running("beacon", *field))
        run("params", *field, "--apply")
        run("plan", path, "-o", folder)
        if how == "record":
            ground.texts.clear()
            stack.enter_context(running("record", *field, "-o", flights))
            wait_until(lambda: any("recorder ready" in text for text in ground.texts), 120)
            ground.fly(folder / "mission.plan")
            wait_until((flights / "flight-001" / META).exists)
        if how == "interrupted":
            with running("fly", *field, "-o", flights, "--yes") as child:
                wait_until(lambda: ground.armed and ground.latest["MISSION_CURRENT"]["seq"] == 14)
                time.sleep(5)
                child.send_signal(signal.SIGINT)
                assert child.wait() == 0
        if how != "record":
            run("fly", *field, "-o", flights, "--yes")
    run("process", flights, "-o", folder / "results")
    whole = max((folder / "results").glob("*.h5"), key=lambda path: len(path.name))
    run("inspect", whole)
    run("map", whole, "-o", folder / "map")
    report(folder, survey, load(whole), ground.flown_s[-1])


def report(folder, survey, flight, flown_s):
    lines = np.unique(flight.rows["line"][flight.kept])
    if "sortie" in flight.rows:
        lines = np.unique(flight.rows["line"][flight.kept & (flight.rows["sortie"] == 2)])
    planned_s = make_plans(survey, set(lines.tolist()))[0].duration_s
    print(f"RESULT {folder.name}: {flown_s:.0f} s flown, {planned_s:.0f} s planned")
    if survey.measure.name == "beacon":
        held_against_truth(folder, survey, flight)


def held_against_truth(folder, survey, flight):
    """Print the errors of the readings that a map uses."""
    captures = (read_capture(path, read_header(path)) for path in flights_in(folder / "flights"))
    truth = block_truth(folder / "sim", np.concatenate([capture.tick for capture in captures]))
    off_m = flight.all_xy - flight.info.frame.to_xy(truth.latitude_deg, truth.longitude_deg)
    velocity = np.column_stack([flight.rows["vx_m_s"], flight.rows["vy_m_s"]])
    errors = {
        "position, m": np.hypot(*off_m.T),
        "without the lag corrected": np.hypot(
            *(off_m + flight.rows["lag_s"][:, None] * velocity).T
        ),
        "height, m": flight.rows["z_m"] - truth.height_m,
        "true yaw off the heading, deg": flight.info.route.yaw_error_deg(truth.yaw_deg),
        "power, dB": flight.rows["value_db"] - truth.power_dbfs,
    }
    for name, error in errors.items():
        rms, most = np.sqrt(np.mean(error[flight.kept] ** 2)), np.abs(error[flight.kept]).max()
        print(f"RESULT {folder.name}: {name}: {rms:.3f} RMS, {most:.3f} at most")
    if flight.info.route.kind != "lawnmower":
        return
    left_s = np.mean(off_m[flight.kept, 1] / velocity[flight.kept, 1])
    print(f"RESULT {folder.name}: lag left by the truth: {left_s * 1e3:+.0f} ms")


FLIGHTS = {
    "fly": ("interrupted", {"lines": 8, "line_length_m": 38}),
    "record": ("record", {"lines": 6, "line_length_m": 52.8}),
    "unfitted": (
        "whole",
        {"lines": 3, "line_length_m": 70, "line_spacing_m": 6},
        {"speed_m_s": 5.5, "height_m": 14},
    ),
    "hover": ("whole", {"lines": 4, "line_length_m": 16, "line_spacing_m": 4}, {}, {"baud": 9600}),
    "modem": (
        "whole",
        {"lines": 3, "line_length_m": 80, "line_spacing_m": 4},
        {"height_m": 20},
        {"readings_per_point": 0},
    ),
    "fast": ("whole", {"lines": 5, "line_length_m": 60}, {"speed_m_s": 7, "overrun_m": 15}),
    "slow": ("whole", {"lines": 3, "line_length_m": 20}, {"speed_m_s": 2}),
}

if __name__ == "__main__":
    mavsdk.log_subscribe(lambda *_: True)
    kind = mavsdk.ComponentType.GROUND_STATION
    with mavsdk.Mavsdk(mavsdk.Configuration.create_with_component_type(kind)) as sdk:
        station = GroundStation(sdk)
        for name in sys.argv[2:] or FLIGHTS:
            way, *settings = FLIGHTS[name]
            fly(station, Path(sys.argv[1]) / name, survey_at(station.home, *settings), way)
