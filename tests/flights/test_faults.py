"""Faults in the air. Whatever happens, a kept reading is right and a missing one is explained."""

from collections import Counter

import numpy as np
import pytest

from radiosurvey.acquisition.core.errors import VehicleError
from radiosurvey.acquisition.receivers.radio.capture import META
from radiosurvey.processing.sets.flags import Flag
from tests.builders import survey
from tests.flights.rig import fly, orders, remaining, rms, vehicle_log

LAUNCH = ["400 accepted, mode hold", "176 accepted, mode mission"]
RETURN = "176 accepted, mode return"


def assert_right(flown):
    kept = flown.set.kept
    assert kept.sum() > 30
    assert np.abs(flown.power_error_db[kept]).max() < 0.5
    assert np.abs(flown.position_error_m[kept]).max() < 0.12
    assert np.abs(np.diff(flown.set.rows["time_s"]) - 1 / 15).max() < 1e-5


def losses(flown):
    return Counter(flown.set.rows["lost_to"][flown.set.flagged(Flag.LOST)].astype(str).tolist())


def test_radio_faults_are_counted_and_recording_goes_on(tmp_path):
    faults = "overflow@12+1", "late@16+1", "radio_unplug@21+5", "disk_stall@35+3", "clock_jump@10"
    flown = fly(tmp_path, survey(), *faults)
    assert_right(flown)
    lost = losses(flown)
    assert lost.keys() == {"overflow", "late", "radio_absent"}
    assert (lost["overflow"], lost["late"]) == pytest.approx((15, 15), abs=1)
    assert 75 <= lost["radio_absent"] <= 300  # The new process may be slow to start.
    assert (flown.set.rows["line"][flown.set.kept] == 4).sum() > 40
    for alarm in ("blocks lost", "NOT recording"):
        assert f"pilot sees a banner: Survey: {alarm}" in vehicle_log(tmp_path)
    assert flown.verdict.lines_to_refly and "block_loss" in flown.troubles
    assert set(flown.verdict.lines_to_refly) == remaining(tmp_path, survey())


def test_an_abort_inside_the_driver_ends_neither_the_flight_nor_its_recording(tmp_path, caplog):
    flown = fly(tmp_path, survey(area={"lines": 6}), "driver_abort@14+1")
    assert_right(flown)
    assert losses(flown).keys() == {"radio_absent"} and "uhd::usb_error" in caplog.text
    assert orders(tmp_path) == LAUNCH and 6 not in flown.verdict.lines_to_refly


def test_saturation_from_outside_the_band_gives_no_wrong_reading(tmp_path):
    flown = fly(tmp_path, survey(area={"lines": 6}), "blocker@19+7", "wide_blocker@40+7")
    assert_right(flown)
    # The blockers last 14 s, and their stretches end at tests, which are 2 s apart.
    assert 13 < flown.set.flagged(Flag.SATURATED).sum() / 15 < 14 + 4 * 2
    assert "linearity" in flown.troubles and 1 < len(flown.verdict.lines_to_refly) < 5
    assert vehicle_log(tmp_path).count("Survey: input saturated") == 2


def test_pose_faults_leave_rows_out_and_lose_no_block(tmp_path):
    faults = "link_loss@13+5", "ekf_reset@22", "rtk_loss@28+5", "yaw_drift@37+8"
    flown = fly(tmp_path, survey(), *faults, px4_version="1.18")
    assert_right(flown)
    assert not losses(flown)
    assert 75 <= flown.set.flagged(Flag.NO_POSE).sum() <= 95
    assert flown.set.flagged(Flag.NO_RTK).sum() == pytest.approx(155, abs=12)
    assert flown.set.flagged(Flag.OFF_YAW).any()
    assert {"poses", "rtk", "yaw_error", "coverage"} <= flown.troubles
    assert "RTK fix lost" in vehicle_log(tmp_path) and "yaw off heading" in vehicle_log(tmp_path)
    assert set(flown.verdict.lines_to_refly) == remaining(tmp_path, survey())
    assert orders(tmp_path) == LAUNCH


def test_beacon_faults_give_no_wrong_reading(tmp_path, caplog):
    faults = "beacon_stall@10+10", "beacon_unplug@21+7", "overload@37+6"
    flown = fly(tmp_path, survey(), *faults, px4_version="1.14")
    assert_right(flown)
    assert flown.set.flagged(Flag.TIMING_JUMP | Flag.JAMMED).sum() >= 2
    assert {"beacon_loss", "clipping"} <= flown.troubles
    assert (np.isfinite(flown.set.rows["value_db"]) | flown.set.flagged(Flag.GAIN_TEST))[
        -100:
    ].all()
    assert set(flown.verdict.lines_to_refly) == remaining(tmp_path, survey())
    assert "underflows so far" in caplog.text and "Trying again" in caplog.text
    assert "beacon lost" in vehicle_log(tmp_path) and "input clipping" in vehicle_log(tmp_path)


def test_timing_holds_on_a_slow_link(tmp_path):
    flown = fly(tmp_path, survey(area={"lines": 8}), "slow_link", seed=1)
    error_m, rows = flown.position_error_m[flown.set.kept], flown.set.rows
    along_m = error_m.imag * np.sign(rows["vy_m_s"][flown.set.kept])
    # The link's congestion differs from run to run, and gives 2 to 3.5 cm on this short flight.
    stated_m = np.median(rows["clock_error_s"][flown.set.kept]) * 4
    assert rms(along_m) < min(0.05, stated_m)


@pytest.mark.long
def test_without_any_clock_reply_positions_lie_within_their_stated_error(tmp_path):
    flown = fly(tmp_path, survey(), "no_clock_reply", "slow_link", seed=1)
    error_m, rows = flown.position_error_m[flown.set.kept], flown.set.rows
    along_m = error_m.imag * np.sign(rows["vy_m_s"][flown.set.kept])
    (clock,) = (item for item in flown.verdict.findings if item.name == "clock")
    assert "arrival times alone" in clock.detail
    assert 0.05 < abs(along_m.mean()) < clock.value < 0.5  # The link takes 20 ms at least.


def test_a_full_disk_brings_the_vehicle_home(tmp_path):
    flown = fly(tmp_path, survey(area={"lines": 8}), "disk_full@20")
    assert_right(flown)
    assert losses(flown).keys() == {"disk_full"}
    assert "disk nearly full" in vehicle_log(tmp_path)
    assert orders(tmp_path) == [*LAUNCH, RETURN]


def test_after_a_takeover_even_an_abort_sends_no_order(tmp_path):
    flown = fly(
        tmp_path, survey(), "takeover@20+5", abort_if=lambda now: now.state == "pilot in control"
    )
    assert orders(tmp_path) == LAUNCH
    assert flown.set.rows["z_m"][-10] == pytest.approx(0, abs=0.1)


def test_a_reboot_closes_the_capture(tmp_path):
    flown = fly(tmp_path, survey(), "reboot@28")
    assert_right(flown)
    assert (flown.folder / META).exists() and 4 in flown.verdict.lines_to_refly
    assert orders(tmp_path) == LAUNCH


def test_a_refused_mission_gives_px4s_reason_before_the_motors_start(tmp_path):
    with pytest.raises(VehicleError, match=r"rejects the mission: MIS_TKO_LAND_REQ"):
        fly(tmp_path, survey(), "mission_refused")
    assert orders(tmp_path) == []
