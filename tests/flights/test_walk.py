"""Walks and drives on simulated hardware, on a serial port and through the real gpsd."""

import json
import os
import shutil
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from pyproj import Geod

import radiosurvey
from radiosurvey.acquisition.flight import daemon
from radiosurvey.acquisition.platforms.gnss import receiver
from radiosurvey.acquisition.survey_file import (
    CELLULAR_EXAMPLE,
    changed,
    on_foot,
    read_survey,
    survey_text,
)
from radiosurvey.api import demonstration
from radiosurvey.processing.kinds import probe_for
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.sim.bench import GNSS_PORT, TRUTH, Bench, Slot
from tests.builders import survey
from tests.flights.rig import Flown, arguments, bench, rms, started, wait_until

MODEM = on_foot(CELLULAR_EXAMPLE)
GPSD = shutil.which("gpsd", path=f"{os.defpath}:/usr/sbin")
needs_gpsd = pytest.mark.skipif(not (GPSD or os.environ.get("CI")), reason="no gpsd")


@contextmanager
def recording(tmp_path, hardware, walk):
    """Yield a function that waits until the walker has gone for so many seconds."""
    stop, clock = threading.Event(), Bench.join(tmp_path / "sim")

    def until(seconds):
        wait_until(lambda: job.done() or clock.time_s > clock.state[Slot.FIRST_ARMED_S] + seconds)

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(
            daemon.record, hardware, walk, tmp_path / "flights", probe_for(walk), stop
        )
        try:
            yield until
        finally:
            stop.set()
        job.result()
    (tmp_path / "set-off").write_text(str(clock.state[Slot.FIRST_ARMED_S]))


def walked(tmp_path, walk, seconds, *faults, speed=30, **setup):
    with (
        bench(tmp_path, walk, *faults, speed=speed, **setup) as hardware,
        recording(tmp_path, hardware, walk) as until,
    ):
        until(seconds)
    return radiosurvey.process(tmp_path / "flights")[0]


def misplaced_m(tmp_path, walk):
    """How far each of a modem's rows lies from where the simulator measured it."""
    truth = [json.loads(row) for row in (tmp_path / "sim" / TRUTH).read_text().splitlines()]
    names = "simulated_s", "latitude_deg", "longitude_deg"
    time_s, north, east = ([row[name] for row in truth] for name in names)
    header = json.loads((tmp_path / "flights/walk-001/flight.json").read_text())
    at_s = (
        walk.rows["time_s"] + header["started_host_ns"] / 1e9 - 4321 - 0.5
    )  # Levels are that old.
    true = np.interp(at_s, time_s, east), np.interp(at_s, time_s, north)
    return Geod(ellps="WGS84").inv(*true, walk.rows["longitude_deg"], walk.rows["latitude_deg"])[2]


def walked_s(tmp_path, walk):
    """Each row's time since the walker set off, as faults count it."""
    header = json.loads((tmp_path / "flights/walk-001/flight.json").read_text())
    set_off_s = float((tmp_path / "set-off").read_text())
    return walk.rows["time_s"] + header["started_host_ns"] / 1e9 - 4321 - set_off_s


def findings(walk):
    return {item.name: item for item in radiosurvey.inspect(walk).findings}


def test_a_walk_outlives_every_fault_of_its_receiver_and_clock(tmp_path):
    faults = "no_fix@10+10", "gnss_unplug@30+6", "gnss_silent@50+15", "gnss_garbled@80+15"
    walk = walked(tmp_path, MODEM, 125, *faults, "clock_jump@5", "canyon@100", pace_m_s=5)
    time_s, placed = walked_s(tmp_path, walk), ~walk.flagged(Flag.NO_POSE)

    def during(start_s, stop_s):
        return (time_s > start_s) & (time_s < stop_s)

    assert not (placed & (during(11, 19) | during(32, 36) | during(51, 64))).any()
    # Fixes come once a second, and late, so the last before a fault can be over a second old.
    assert placed[during(2, 8) | during(25, 28) | during(44, 48) | during(73, 79)].all()
    assert placed[during(82, 122)].mean() > 0.9
    error_m, stated_m = misplaced_m(tmp_path, walk), walk.rows["accuracy_m"]
    assert 0.4 < rms((error_m / stated_m)[placed]) < 1.5
    assert np.nanmedian(stated_m[during(112, 122)]) > 3 * np.nanmedian(stated_m[during(2, 9)])
    found = findings(walk)
    assert found["fixes"].status == found["gaps"].status == "warn"
    assert not found.keys() & {"coverage", "yaw_error", "rtk", "check_line", "line_offset"}
    assert np.nanstd(walk.rows["height_amsl_m"]) > 2 and set(walk.xyz[:, 2]) == {1.5}


def test_a_radio_is_driven_with_ten_fixes_a_second(tmp_path):
    drive = changed(
        on_foot(survey(beacon={"position": (58.3399, 8.52, 2)})),
        walk={"gnss": "/dev/a", "baud": 57_600},
    )
    result = walked(tmp_path, drive, 8, speed=6, pace_m_s=14, gnss_rate_hz=10)
    flown = Flown(tmp_path / "flights/walk-001", tmp_path / "sim")
    assert result.kept.sum() > 90 and rms(flown.power_error_db[result.kept]) < 0.2
    stated_m = result.rows["accuracy_m"][result.kept]
    assert np.median(stated_m) == pytest.approx(np.hypot(3.2, 0.2 * 14), abs=0.2)
    assert rms(flown.position_error_m[result.kept]) < 1.5 * rms(stated_m)
    beacon = result.info.frame.to_wgs84(result.info.transmitter_xyz_m[:2])
    assert beacon == pytest.approx((58.3399, 8.52), abs=1e-7)
    meta = json.loads((flown.folder / "capture.sigmf-meta").read_text(), parse_constant=pytest.fail)
    assert "core:geolocation" in meta["captures"][20]


@contextmanager
def gpsd(port, device):
    def listens():
        assert child.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    line = [GPSD, "-N", "-n", "-b", "-S", str(port), device]
    # With a key of its own, it leaves the system's gpsd alone. It listens on loopback only.
    with subprocess.Popen(
        line, env={"GPSD_SHM_KEY": "0x52535654"}, stderr=subprocess.DEVNULL
    ) as child:
        try:
            wait_until(listens)
            yield
        finally:
            child.terminate()


@needs_gpsd
def test_a_walk_through_the_real_gpsd_outlives_its_restart(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    walk = changed(MODEM, walk={"gnss": f"gpsd://127.0.0.1:{port}"})
    with (
        bench(tmp_path, walk, "no_fix@10+8", speed=10, pace_m_s=3) as hardware,
        ExitStack() as first,
    ):
        hardware.gnss_address = lambda wanted: wanted
        device = os.path.realpath(tmp_path / "sim" / GNSS_PORT)
        first.enter_context(gpsd(port, device))
        with recording(tmp_path, hardware, walk) as until:
            until(25)
            first.close()
            until(32)
            with gpsd(port, device):
                restarted_s = hardware.clock.time_s - hardware.clock.state[Slot.FIRST_ARMED_S]
                until(restarted_s + 25)
    (result,) = radiosurvey.process(tmp_path / "flights")
    time_s, placed = walked_s(tmp_path, result), ~result.flagged(Flag.NO_POSE)
    assert placed[(time_s > 2) & (time_s < 9)].all() and placed[-12:-5].all()
    assert not placed[((time_s > 11) & (time_s < 17)) | ((time_s > 30) & (time_s < 31))].any()
    assert rms(misplaced_m(tmp_path, result)[placed]) < 5
    assert 3 < np.nanmedian(result.rows["accuracy_m"]) < 4.5
    telemetry = (tmp_path / "flights/walk-001/telemetry.jsonl").read_text()
    assert '"class":"TPV"' in telemetry and "$GNGGA" in telemetry


def test_a_long_walk_goes_on_in_new_captures_that_join_and_waits_out_a_full_disk(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(receiver, "CAPTURE_S", 25)
    caplog.set_level("INFO")
    walk = walked(tmp_path, MODEM, 110, "disk_full@35+40", pace_m_s=2)
    parts = radiosurvey.process(tmp_path / "flights", join=False)
    assert 3 <= len(parts) == walk.rows["sortie"].max() <= 5 and "disk full, NOT" in caplog.text
    assert parts[-1].info.frame != walk.info.frame
    north, east = walk.info.frame.to_wgs84(walk.xy)
    assert north == pytest.approx(walk.rows["latitude_deg"][walk.kept], abs=1e-8)
    assert east == pytest.approx(walk.rows["longitude_deg"][walk.kept], abs=1e-8)
    assert findings(walk)["fixes"].value > 0.95

    radiosurvey.export(walk, tmp_path / "walk.csv")
    assert radiosurvey.import_log(tmp_path / "walk.csv").info.route == walk.info.route


def test_the_commands_check_a_walk_record_it_and_survive_a_power_cut(tmp_path, cli):
    with bench(tmp_path, MODEM, "power_cut@12+60", speed=20) as hardware:
        checked = cli(*arguments("check", tmp_path))
        assert "38400 baud" in checked and "3D fix ±3.2 m, 10 satellites" in checked
        assert "hours" in checked and checked.endswith("Go.\n")
        with started("record", tmp_path) as child:
            assert child.wait(120) == -signal.SIGKILL
        wait_until(lambda: not hardware.clock.faulty("power_cut"))
        with started("record", tmp_path) as child:
            live = next(text for text in child.stdout if "km/h" in text and "dBm" in text)
            child.terminate()
            assert child.wait(60) == 0 and "Closed it" in child.stdout.read()
    assert "3D fix" in live
    assert radiosurvey.process(tmp_path / "flights/walk-001")[0].kept.sum() >= 3


def test_without_a_fix_check_says_no_go(tmp_path, cli):
    with bench(tmp_path, MODEM, "no_fix@0+999", speed=40):
        cli(*arguments("check", tmp_path), error="No go: fix (no fix)")


def test_a_walk_has_nothing_to_fly(tmp_path, cli):
    path = tmp_path / "survey.toml"
    cli("init", path, "--walk")
    assert "[area]" not in path.read_text() and read_survey(path).platform.name == "walk"
    for command in (["plan"], ["fly"], ["params"], ["check", "--lines", "1"]):
        cli(*command, path, error="nothing to plan or fly")
    cli("sim", path, "-o", tmp_path / "sim", "--wind", 3, error="no effect on a walk")
    path.write_text(survey_text(changed(MODEM, walk={"gnss": str(tmp_path / "tty")})))
    cli("record", path, "-o", tmp_path / "walks", error="check walk.gnss")
    for text, error in {
        "[walk]\n[flight]": "[walk] replaces [flight]",
        '[walk]\ngnss = "ttyACM0"': "or a serial port",
        '[walk]\ngnss = "gpsd://127.0.0.1:x"': "walk.gnss",
        "[walk]\nbaud = 4800": "gpsd finds the rate",
        "[walk]\n[modem]\nreadings_per_point = 3": "unknown key",
    }.items():
        path.write_text(text)
        cli("plan", path, error=error)


def test_the_demo_goes_from_a_walk_to_a_best_server_map(tmp_path):
    figures = dict(radiosurvey.demo(tmp_path, walk=True))
    assert float(figures.pop("Best server").split()[2]) > 75
    assert np.median([float(figure.split()[0]) for figure in figures.values()]) < 2.5
    assert radiosurvey.inspect(tmp_path / "measurements.h5").word == "good"
    written = {p.relative_to(tmp_path).as_posix() for p in tmp_path.rglob("*") if p.is_file()}
    assert set(demonstration._output(tmp_path, force=True).earlier) == written
    for page in tmp_path.rglob("report.html"):
        assert "This walk was simulated" in page.read_text()
