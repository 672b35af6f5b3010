"""The field commands, as a user runs them against `sim`."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager
from itertools import groupby

import numpy as np
import pytest

import radiosurvey
from radiosurvey.acquisition.receivers.radio.capture import DATA, META
from radiosurvey.acquisition.survey_file import survey_text
from radiosurvey.processing.kinds import judge
from radiosurvey.sim.bench import TRUTH, Slot
from tests.builders import survey
from tests.flights.rig import Flown, arguments, bench, orders, started, vehicle_log, wait_until

YES = "--yes", "--ignore", "disk_speed"


def results(output):
    return {line.split()[0]: line.split()[1] for line in output.splitlines()[1:] if " " in line}


def failed(output):
    return {name for name, result in results(output).items() if result == "fail"} - {"disk_speed"}


def test_check_and_an_unconfirmed_fly_give_no_order(cli, tmp_path):
    with bench(tmp_path, survey()):
        output = cli(
            *arguments("fly", tmp_path, *YES[1:]), input="yes\n", error="nothing was armed"
        )
        cli(*arguments("fly", tmp_path, "--yes", "--ignore", "position"), error="--ignore takes")
    assert not failed(output) and "Uploaded lines 1-4" in output
    assert "Height 7 m, return height 15 m, farthest distance 29 m." in output
    assert orders(tmp_path) == [] and not (tmp_path / "flights").exists()


def test_check_names_every_failure(cli, tmp_path):
    slow = {"SER_TEL2_BAUD": 230_400}
    faults = "rc_off", "no_ground_station", "rally_point"
    with bench(
        tmp_path, survey(), "rtk_loss@0", "disk_full@0", *faults, beacon=False, parameters=slow
    ):
        (tmp_path / "survey.toml").write_text(survey_text(survey(area={"latitude_deg": 47.41})))
        output = cli(*arguments("check", tmp_path), error="No go")
        cli(*arguments("fly", tmp_path, *YES), error="No go")
    of_vehicle = {"rates", "parameters", "rc", "return", "link", "rtk", "position"}
    assert failed(output) == {*of_vehicle, "beacon", "disk_space"}
    assert "receiver.gain_db =" not in output and "until the beacon is heard" in output
    assert "no ground station is connected" in output and "1 rally point" in output
    assert orders(tmp_path) == []


@pytest.mark.parametrize("fault", ["blocker", "wide_blocker"])
def test_check_finds_saturation_from_outside_the_band_and_its_remedy_works(cli, tmp_path, fault):
    with bench(tmp_path, survey(), f"{fault}@0+9999"):
        assert failed(cli(*arguments("check", tmp_path), error="No go")) == {"linearity"}
        (tmp_path / "survey.toml").write_text(survey_text(survey(receiver={"gain_db": 25})))
        output = cli(*arguments("fly", tmp_path, *YES[1:]), input="\n", error="nothing was armed")
    assert results(output)["linearity"] == results(output)["clock"] == "pass"


def test_a_vehicle_that_stands_beside_the_mast_is_no_go(cli, tmp_path):
    standing = {"takeoff_latitude_deg": 47.39993, "takeoff_longitude_deg": 8.49978}
    with bench(tmp_path, survey(flight=standing)):
        with_mast = survey(beacon={"position": [47.39993, 8.49978, 20]})
        (tmp_path / "survey.toml").write_text(survey_text(with_mast))
        output = cli(*arguments("fly", tmp_path, *YES), error="from the beacon's mast")
    assert failed(output) == {"position"} and orders(tmp_path) == []


def test_check_suggests_a_gain_that_passes(cli, tmp_path):
    with bench(tmp_path, survey(beacon={"gain_db": 85}, receiver={"gain_db": 56})):
        output = cli(*arguments("check", tmp_path), error="headroom")
        gain_db = float(output.split("receiver.gain_db = ")[1].split()[0])
        (tmp_path / "survey.toml").write_text(survey_text(survey(receiver={"gain_db": gain_db})))
        output = cli(*arguments("fly", tmp_path, *YES[1:]), input="\n", error="nothing was armed")
    assert results(output)["headroom"] == "pass"


def test_check_without_devices_still_gives_the_table(cli, tmp_path):
    absent = survey(
        vehicle={"url": f"serial://{tmp_path}/no:9600"},
        receiver={"device_args": "type=b200,serial=ABSENT"},
    )
    (tmp_path / "survey.toml").write_text(survey_text(absent))
    output = cli("check", tmp_path / "survey.toml", "-o", tmp_path, error="No go")
    assert failed(output) == {"link", "radio"}


@pytest.mark.parametrize("version", ["1.15", "1.18"])
def test_parameters_change_only_on_request(cli, tmp_path, version):
    flown = survey(flight={"speed_m_s": 3.3}, vehicle={"gnss_offset_m": [0, 0, -0.2]})
    with bench(tmp_path, flown, beacon=False, parameters={}, px4_version=version):
        first = cli(*arguments("params", tmp_path))
        assert cli(*arguments("params", tmp_path, "--apply")).startswith(first)
        assert "All parameters are as" in cli(*arguments("params", tmp_path))
    assert "MPC_XY_CRUISE" in first and ("SENS_GPS0_OFFZ" in first) == (version == "1.18")


def test_an_interrupted_survey_resumes_and_its_sorties_join(cli, tmp_path):
    with bench(tmp_path, survey(), "low_battery@31"):
        assert "Lines 3-4 remain" in cli(*arguments("fly", tmp_path, *YES))
        assert "remain" not in cli(*arguments("fly", tmp_path, *YES))
        cli(*arguments("fly", tmp_path, *YES), error="have finished this survey")
    assert not any("return" in order for order in orders(tmp_path))
    summary = cli("process", tmp_path / "flights", "-o", tmp_path / "out", "-j1")
    assert "Joined 2 sorties" in summary
    assert cli("inspect", tmp_path / "out/flight-001.h5").endswith("--lines 3-4\n")
    assert "Verdict: good" in cli("inspect", tmp_path / "flights")
    second = radiosurvey.load(tmp_path / "out/flight-002.h5")
    second.rows["height_amsl_m"] += 3
    second.save(tmp_path / "out/flight-002.h5")
    again = cli("process", tmp_path / "flights", "-o", tmp_path / "out", "-j1")
    assert "not joined" in again and "Joined" not in again
    second.save(tmp_path / "flights/.measured/flight-002.h5")
    assert cli("inspect", tmp_path / "flights").endswith("--lines 1-2\n")
    joined = radiosurvey.load(tmp_path / "out/flight-001+flight-002.h5")
    assert judge(joined).word == "good"
    assert np.bincount(joined.rows["line"][joined.kept])[1:] == pytest.approx([50] * 4, abs=6)


@pytest.mark.long
def test_a_flight_cut_short_on_its_first_line_can_be_flown_again(cli, tmp_path):
    with bench(tmp_path, survey(area={"lines": 2}), "low_battery@13"):
        assert "Lines 1-2 remain" in cli(*arguments("fly", tmp_path, *YES))
        assert "remain" not in cli(*arguments("fly", tmp_path, *YES))


@pytest.mark.long
def test_fly_and_inspect_agree_on_the_lines_that_are_done(cli, tmp_path):
    """Clipping at take-off spoils no line. A line without positions is not done."""
    with bench(tmp_path, survey(), "overload@1+4", "pose_loss@22+5"):
        output = cli(*arguments("fly", tmp_path, *YES, "--lines", "1-3"))
    assert "input clipping" in vehicle_log(tmp_path) and "no positions" in vehicle_log(tmp_path)
    assert "Lines 2,4 remain; `fly` without --lines flies them." in output
    assert cli("inspect", tmp_path / "flights").endswith("--lines 2,4\n")


@pytest.mark.parametrize(
    ("fault", "problem"),
    [("pose_loss", "no positions"), ("overflow", "no blocks stored"), ("disk_full", "disk full")],
)
def test_the_daemon_is_not_ready_unless_it_can_store_and_place(tmp_path, fault, problem):
    with bench(tmp_path, survey(), f"{fault}@0+9999"), started("record", tmp_path):
        wait_until(lambda: vehicle_log(tmp_path).count(f"banner: Survey: {problem}, NOT ready") > 1)
    assert "recorder ready" not in vehicle_log(tmp_path)


def test_the_daemon_tells_the_pilot_when_it_stops_being_ready(tmp_path):
    def told():
        texts = [line.rpartition("Survey: ")[2] for line in vehicle_log(tmp_path).splitlines()[1:]]
        return [text for text, _ in groupby(texts)]

    with bench(tmp_path, survey(), "pose_loss@1+20") as hardware, started("record", tmp_path):
        wait_until(told)
        hardware.clock.note_arming()  # Faults count from then.
        wait_until(lambda: len(told()) == 3)
    assert told() == ["recorder ready", "no positions, NOT ready", "recorder ready"]


def test_the_daemon_warns_of_a_radio_that_is_absent_at_boot(tmp_path):
    with bench(tmp_path, survey(), "radio_unplug@0+999"), started("record", tmp_path) as child:
        wait_until(lambda: vehicle_log(tmp_path).count("no radio, NOT ready") > 1)
        assert child.poll() is None


def test_ctrl_c_returns_the_vehicle_and_records_to_the_ground(tmp_path):
    with (
        bench(tmp_path, survey(area={"lines": 12})) as hardware,
        started("fly", tmp_path, *YES) as child,
    ):
        wait_until(lambda: hardware.clock.time_s > hardware.clock.state[Slot.FIRST_ARMED_S] + 20)
        child.send_signal(signal.SIGHUP)
        child.send_signal(signal.SIGINT)
        assert child.wait(120) == 0, child.stdout.read()
    assert orders(tmp_path)[2:] == ["176 accepted, mode return"]
    rows = Flown(tmp_path / "flights/flight-001", tmp_path / "sim").set.rows
    assert rows["line"].max() < 12 and rows["z_m"][-10] == pytest.approx(0, abs=0.1)


@contextmanager
def on_a_terminal(command, tmp_path, *more):
    """Yield a command that runs on a pseudo-terminal, and a function that hangs that up."""
    line = [sys.executable, "-m", "radiosurvey", *arguments(command, tmp_path, *more)]
    ours, theirs = pty.openpty()
    buffered = {name: text for name, text in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with subprocess.Popen(line, stdin=theirs, stdout=theirs, stderr=theirs, env=buffered) as child:
        os.close(theirs)
        try:
            yield child, lambda: (os.close(ours), child.send_signal(signal.SIGHUP))
        finally:
            child.kill()


def test_fly_record_and_beacon_end_well_after_their_terminal_is_gone(tmp_path):
    with (
        bench(tmp_path, survey(area={"lines": 2}), beacon=False) as hardware,
        on_a_terminal("beacon", tmp_path) as (beacon, hang_up_beacon),
    ):
        wait_until(lambda: hardware.clock.state[Slot.TX_END])
        with on_a_terminal("record", tmp_path) as (record, hang_up_record):
            wait_until(lambda: "recorder ready" in vehicle_log(tmp_path))
            hang_up_record(), hang_up_beacon()
            wait_until(lambda: vehicle_log(tmp_path).count("recorder ready") > 1)
            record.terminate()
            assert record.wait(60) == 0
        with on_a_terminal("fly", tmp_path, *YES) as (fly, hang_up_fly):
            wait_until(lambda: orders(tmp_path))
            hang_up_fly()
            assert fly.wait(120) == 0
        beacon.terminate()
        assert beacon.wait(60) == 0
    assert (tmp_path / "flights/.measured/flight-001.h5").exists()


def test_the_daemon_records_a_flight_that_it_does_not_command(cli, tmp_path):
    flown = survey(flight={"height_m": [7, 11]}, area={"lines": 2})
    meta = tmp_path / "flights/flight-001" / META
    with bench(tmp_path, flown, "qgc_flight"), started("record", tmp_path) as child:
        wait_until(meta.exists)
        child.terminate()
        assert child.wait(60) == 0, child.stdout.read()
    assert orders(tmp_path) == [] and "recording flight-001" in vehicle_log(tmp_path)
    assert Flown(meta.parent, tmp_path / "sim").verdict.word == "good"
    assert len(list((tmp_path / "flights").glob("flight-*"))) == 1
    cli(*arguments("fly", tmp_path, *YES), error="have finished this survey")


@pytest.mark.parametrize("fault", ["kill@3.37", "power_cut@4.11"])
def test_a_crash_costs_at_most_the_last_second(tmp_path, fault):
    with bench(tmp_path, survey(), "qgc_flight", fault, speed=1) as hardware:
        with started("record", tmp_path) as child:
            assert child.wait(120) == -signal.SIGKILL
        flown = Flown(tmp_path / "flights/flight-001", tmp_path / "sim")
        ticks = [json.loads(row)["tick"] for row in (flown.bench / TRUTH).read_text().splitlines()]
        received = sum(tick >= flown.capture.tick[0] for tick in ticks)
        good = np.isfinite(flown.truth.power_dbfs) & np.isfinite(flown.position_error_m)
        assert good.sum() >= max(received - 15, 10)
        wait_until(lambda: not hardware.clock.faulty(fault.partition("@")[0]))
        with started("record", tmp_path):  # As systemd would restart it.
            wait_until((tmp_path / "flights/flight-002" / DATA).exists)


def test_sim_and_beacon_run_until_stopped(cli, tmp_path):
    (tmp_path / "survey.toml").write_text(survey_text(survey(beacon={"gain_db": None})))
    cli(*arguments("beacon", tmp_path), error="beacon.gain_db")
    (tmp_path / "survey.toml").write_text(survey_text(survey()).replace("frequency_hz", "#"))
    cli(*arguments("beacon", tmp_path), error="waveform.frequency_hz")
    (tmp_path / "survey.toml").write_text(survey_text(survey()))
    cli(*arguments("beacon", tmp_path), error="No simulator is running")
    cli("sim", tmp_path / "survey.toml", "--fault", "gremlins", error="is not NAME")
    with started("sim", tmp_path) as simulator:
        assert "Simulating" in simulator.stdout.readline()
        with started("beacon", tmp_path) as beacon:
            assert "Transmitting at 918 MHz, gain 68 dB" in beacon.stdout.readline()
            for child in (beacon, simulator):
                child.send_signal(signal.SIGINT)
                assert child.wait(30) == 0
