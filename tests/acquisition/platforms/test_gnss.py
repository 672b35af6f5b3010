"""A plain GNSS receiver's sentences and timing, against tracks that are known exactly."""

import json
import math
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiosurvey.acquisition.platforms.base import Message
from radiosurvey.acquisition.platforms.gnss.epochs import Epochs
from radiosurvey.acquisition.platforms.gnss.links import link_to
from radiosurvey.acquisition.platforms.gnss.track import gnss_track
from radiosurvey.acquisition.survey.on_foot import Walk, gpsd_address

PLACE = "4807.0380,N,01131.0000,E"
GGA = f"GPGGA,123519,{PLACE},1,08,0.9,545.4,M,46.9,M,,"
RMC = f"GPRMC,123519,A,{PLACE},022.4,084.4,230394,003.1,W"
TPV = {"class": "TPV", "mode": 3, "time": "2024-05-01T12:35:19.000Z", "lat": 48.1173, "lon": 11.5}
M_PER_DEG = 111_319.49  # Along the equator.


def line(body):
    if isinstance(body, dict):
        return json.dumps(body)
    if "$" in body:
        return body
    return f"${body}*{reduce(lambda a, b: a ^ b, body.encode(), 0):02X}"


def messages(arrived_s, *bodies):
    heard = (each for body in bodies for each in link_to("gpsd:///a", None)._messages(line(body)))
    return [Message(round(arrived_s * 1e9), *each) for each in heard]


def epochs(*bodies):
    gathering = Epochs()
    return [*filter(None, map(gathering.add, messages(0, *bodies))), *gathering.newest()]


def test_the_sentences_of_one_moment_make_one_fix():
    (fix,) = epochs(RMC, GGA, "GPGSA,A,3,04,05,,09,12,,,24,,,,,2.5,1.3,2.1", "GPGSV,1,1,00")
    assert fix.day_s == 12 * 3600 + 35 * 60 + 19 and fix.fix_type == 3
    wanted = 48.1173, 11.516667, 545.4, 46.9, 11.523556, 84.4, 8
    assert fix[4:] == pytest.approx(wanted, abs=1e-6)
    (south,) = epochs(GGA.replace(",N,", ",S,").replace(",E,", ",W,"))
    assert south[4:6] == pytest.approx((-48.1173, -11.516667), abs=1e-6)


@pytest.mark.parametrize(
    "bodies",
    [
        [RMC.replace(",A,", ",V,")],
        [RMC.replace(",A,", ",V,"), GGA],
        [RMC + ",N"],
        [RMC + ",E"],
        *([GGA.replace(",1,08", f",{quality},08")] for quality in ("0", "6", "7", "8", "")),
        [GGA.replace(PLACE, ",,,")],
        [GGA.replace(PLACE, "0000.0000,N,00000.0000,E")],
        [GGA.replace("4807.0", "9807.0")],
        [GGA.replace("4807.0", "4877.0")],
        [GGA.replace(",N,", ",,")],
        [GGA.replace("123519", "")],
        [GGA.replace("123519", "253519")],
        [f"GNGNS,123519,{PLACE},NN,00,,,,,"],
        [line(GGA).replace("4807", "4817")],
        [line(GGA)[:40]],
        [TPV | {"mode": 1}],
        [TPV | {"status": 5}],
        [TPV | {"lat": "north"}],
        [GGA.replace(",1,08", ",0,08"), TPV],
    ],
    ids=str,
)
def test_a_void_stale_or_damaged_fix_is_none(bodies):
    assert all(fix.fix_type == 1 and math.isnan(fix.accuracy_m) for fix in epochs(*bodies))


@pytest.mark.parametrize(
    "bodies",
    [
        ["GN" + GGA[2:]],
        ["GL" + RMC[2:] + ",D"],
        [f"GPGLL,{PLACE},123519.00,A"],
        [f"GNGNS,123519,{PLACE},NA,08,0.9,545.4,46.9,,", "GPGNS,123519,,,,,,05,,,,,"],
        ["GLRMC,123519,V,,,,,,,230394,,", RMC],
        ["GN" + GGA[2:], GGA.replace("4807", "4808")],
        [GGA.replace("0.9,545.4,M,46.9", ",,M,")],
        ["\xb5b\x01$\x07" + line(GGA)[:20] + line(GGA)],
        [TPV],
    ],
    ids=ascii,
)
def test_any_talker_and_sentence_gives_the_fix(bodies):
    (fix,) = epochs(*bodies)
    assert fix.fix_type >= 3 and fix.latitude_deg == pytest.approx(48.1173)


@pytest.mark.parametrize(
    ("bodies", "error_m"),
    [
        ([GGA], 3.6),
        ([RMC], 8),
        ([GGA, "GNGST,123519,9,5,1,20,3,4,7"], 5),
        ([GGA, "GPGST,123519,,,,,,,"], 3.6),
        ([GGA, "GPGST,123519,1,0.1,0.1,0,0.1,0.1,1"], 1),
        ([GGA.replace(",1,08", ",4,08")], 0.027),
        ([GGA, "GPGSA,A,2,04,05,09,12,,,,,,,,,2.5,0.9,2.1"], 3.6),
        ([GGA.replace(",08,", ",03,"), "GPGSA,A,2,04,05,09,,,,,,,,,,2.5,0.9,2.1"], 10.8),
        ([GGA, TPV | {"eph": 17.1}], 3.6),  # gpsd's guess, from the same HDOP.
        ([GGA, TPV | {"eph": 9.5}], 9.5),  # The receiver's own.
        ([TPV | {"epx": 12, "epy": 16}], 10),
    ],
)
def test_the_error_is_the_receivers_own_or_follows_from_the_hdop(bodies, error_m):
    assert epochs(*bodies)[0].accuracy_m == pytest.approx(error_m)


@given(st.lists(st.text("0123456789.-NSEWAVnaif ", max_size=11), max_size=15), st.integers(0, 5))
def test_no_sentence_breaks_the_reader(fields, kind):
    name = ["GGA", "RMC", "GLL", "GNS", "GSA", "GST"][kind]
    for template in ([], GGA.split(",")[1:6], RMC.split(",")[1:7]):
        for fix in epochs(GGA, ",".join([f"GP{name}", *template, *fields])):
            assert fix.fix_type == 1 or (abs(fix.latitude_deg) <= 90 and fix.accuracy_m > 0)


def drive(true_s, day_s=None, arrived_s=None, **walk):
    """East along the equator at 20 m/s. The host's clock is the true one."""
    day_s = true_s + 40_000 if day_s is None else day_s
    arrived_s = true_s + 0.25 if arrived_s is None else arrived_s
    stream = []
    for at_s, stamp_s, host_s in zip(true_s, day_s.round(2) % 86_400, arrived_s, strict=True):
        stamp = f"{stamp_s // 3600:02.0f}{stamp_s // 60 % 60:02.0f}{stamp_s % 60:05.2f}"
        place = f"0000.00000,N,001{20 * at_s / M_PER_DEG * 60:09.6f},E"
        stream += messages(host_s, f"GNGGA,{stamp},{place},1,08,1.0,,,,,,")
    return gnss_track(stream, Walk(**walk))


def ahead_m(track, host_s, offset_m=(0, 0, 0)):
    return (track.poses(host_s, offset_m).longitude_deg - 1) * M_PER_DEG - 20 * host_s


@given(st.sampled_from([1, 2, 5, 10]), st.floats(0.05, 0.9), st.floats(-1e-4, 1e-4), st.integers(0))
def test_fixes_are_tied_to_the_host_by_their_own_time_across_midnight(rate, delay_s, drift, seed):
    true_s, rng = np.arange(0, 90, 1 / rate), np.random.default_rng(seed)
    arrived_s = np.maximum.accumulate(true_s + delay_s + rng.uniform(0, 0.3, len(true_s)))
    track = drive(true_s, true_s * (1 + drift) + 86_360, arrived_s, max_error_m=5)
    error_s = -ahead_m(track, np.arange(10, 80, 0.37)) / 20 - (delay_s - 0.25)
    assert np.abs(error_s).max() < 0.09  # Arrival times alone would be up to 0.3 s off.


def test_a_stated_delay_is_taken_out_and_narrows_the_error():
    true_s, at_s = np.arange(20.0), np.array([7.3])
    assumed, stated = (drive(true_s, None, true_s + 0.4, delay_s=d) for d in (None, 0.4))
    assert ahead_m(assumed, at_s) == pytest.approx(-3, abs=0.01)
    assert ahead_m(stated, at_s) == pytest.approx(0, abs=0.01)
    errors_s = [track.poses(at_s, (0, 0, 0)).clock_error_s[0] for track in (assumed, stated)]
    assert errors_s == [0.2, 0.03]


@pytest.mark.parametrize("step_s", [-3600, -2, -1, 1, 3, 600])
@pytest.mark.parametrize("at_s", [8, 100])
def test_a_step_of_either_clock_misplaces_nothing(step_s, at_s):
    true_s = np.arange(200.0)
    error_m = ahead_m(drive(true_s, true_s + 40_000 + step_s * (true_s >= at_s)), true_s[:-1] + 0.5)
    assert np.nanmax(np.abs(error_m)) < 0.01 and np.isnan(error_m).sum() <= 3


@pytest.mark.parametrize(("stall_s", "lost"), [(5, 0), (30, 0), (150, 153)])
def test_fixes_that_waited_in_a_queue_are_placed_right_or_not_at_all(stall_s, lost):
    true_s = np.arange(400.0)
    arrived_s = np.where(true_s < 100, true_s + 0.25, np.maximum(true_s + 0.25, 100 + stall_s))
    error_m = ahead_m(drive(true_s, arrived_s=arrived_s), true_s[:-1] + 0.5)
    assert np.nanmax(np.abs(error_m)) < 0.01 and np.isnan(error_m).sum() <= lost


def test_only_short_gaps_are_bridged():
    track = drive(np.array([0.0, 1, 2, 4, 5, 9, 10]))
    known = np.isfinite(ahead_m(track, np.array([-0.5, 0.5, 3, 7, 9.5, 10.5])))
    assert known.tolist() == [False, True, True, False, True, False]


def test_the_antennas_offset_follows_the_way_of_travel_and_its_height_is_the_surveys():
    track, at_s = drive(np.arange(9.0), height_m=2), np.array([4.5])
    poses = track.poses(at_s, (-2, 1, 0.5))
    assert ahead_m(track, at_s, (-2, 1, 0.5)) == pytest.approx(-2, abs=0.01)
    assert poses.latitude_deg * 110_574 == pytest.approx(-1, abs=0.01)
    assert poses.height_above_home_m == 1.5 and np.isnan(poses.height_amsl_m)
    assert poses.velocity_ned_m_s[0] == pytest.approx([0, 20, 0], abs=0.01)


def test_a_fix_beyond_the_largest_error_places_nothing():
    assert np.isnan(ahead_m(drive(np.arange(9.0), max_error_m=3.9), np.array([4.5])))


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("gpsd", ("127.0.0.1", 2947, "")),
        ("GPSD://localhost:3000/dev/ttyACM1", ("localhost", 3000, "/dev/ttyACM1")),
        ("/dev/ttyUSB0", None),
    ],
)
def test_addresses(text, address):
    assert gpsd_address(text) == address
