"""Poses from a recorded flight of real ArduCopter, against its simulator's truth."""

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pyproj import Geod

from radiosurvey.acquisition.platforms.ardupilot.track import ardupilot_track
from tests.builders import as_recorded, frames

CENTRE = (0, 0, 0)


@pytest.fixture(scope="module")
def messages(data):
    """A minute of lines, with the turns between them."""
    log, codec = (
        list(frames(data / "ardupilot/copter-4.7dev-six-lines.tlog.xz")),
        mavlink.MAVLink(None),
    )
    part = [(t, frame) for t, frame in log if 70 < t - log[0][0] < 130]
    return as_recorded([(t, codec.decode(bytearray(frame))) for t, frame in part])


@pytest.fixture(scope="module")
def middle_s(messages):
    """Just before a position arrives."""
    positions = [m for m in messages if m.name == "GLOBAL_POSITION_INT"]
    return positions[len(positions) // 2].host_ns / 1e9 - 0.015


def edited(messages, name, from_s, until_s, change):
    """`change` gives the new fields of a message, or None to drop it."""
    for message in messages:
        if message.name != name or not from_s < message.host_ns / 1e9 < until_s:
            yield message
        elif (fields := change(message.fields)) is not None:
            yield message._replace(fields=message.fields | fields)


def unknown_s(messages, middle_s):
    """The times within 5 s of the middle that have no pose, from the middle."""
    offsets_s = np.arange(-5, 5, 0.005)
    poses = ardupilot_track(messages).poses(middle_s + offsets_s, CENTRE)
    return offsets_s[np.isnan(poses.latitude_deg)]


def test_poses_agree_with_the_truth_and_no_turn_is_taken_for_a_reset(messages):
    true = [(m.host_ns / 1e9, m.fields) for m in messages if m.name == "SIMSTATE"][5:-5]
    latitude, longitude, yaw = (
        np.array([f[key] for _, f in true]) for key in ("lat", "lng", "yaw")
    )
    poses = ardupilot_track(messages).poses(np.array([t for t, _ in true]), CENTRE)
    geod = Geod(ellps="WGS84")
    off_m = geod.inv(longitude / 1e7, latitude / 1e7, poses.longitude_deg, poses.latitude_deg)[2]
    assert np.sqrt(np.mean(off_m**2)) < 0.15
    assert np.abs(poses.attitude_deg[:, 2] - np.degrees(yaw)).max() < 2
    assert np.abs(poses.height_above_home_m - 7).max() < 0.3
    assert np.hypot(*poses.velocity_ned_m_s[:, :2].T).max() == pytest.approx(4, abs=0.2)
    assert (poses.fix_type == 6).all() and not poses.one_way.any()


def turned_10_deg(fields):
    (w, z), c, s = (fields["q1"], fields["q4"]), np.cos(np.radians(5)), np.sin(np.radians(5))
    return {"q1": c * w - s * z, "q4": s * w + c * z}


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("GLOBAL_POSITION_INT", lambda f: {"lat": f["lat"] + 25}),  # 0.28 m
        ("GLOBAL_POSITION_INT", lambda f: {"alt": f["alt"] + 300}),
        ("ATTITUDE_QUATERNION", turned_10_deg),
    ],
)
def test_nothing_is_interpolated_across_a_reset(messages, middle_s, name, change):
    unknown = unknown_s(edited(messages, name, middle_s, np.inf, change), middle_s)
    assert len(unknown) > 4 and np.abs(unknown).max() < 0.11


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("GLOBAL_POSITION_INT", lambda _: None),
        ("GLOBAL_POSITION_INT", lambda _: {"lat": 0, "lon": 0}),
        ("ATTITUDE_QUATERNION", lambda _: None),
        ("ATTITUDE_QUATERNION", lambda _: {"q1": None}),
        ("EKF_STATUS_REPORT", lambda f: {"flags": f["flags"] & ~16}),  # No absolute position.
        ("EKF_STATUS_REPORT", lambda f: {"flags": f["flags"] | 1 << 15}),  # A glitch of the GNSS.
    ],
)
def test_a_gap_or_a_failed_estimate_gives_no_pose(messages, middle_s, name, change):
    unknown = unknown_s(edited(messages, name, middle_s, middle_s + 2, change), middle_s)
    assert -0.1 < unknown.min() < 0.55 and np.ptp(unknown) == pytest.approx(2, abs=0.15)


def test_the_clock_is_tied_anew_after_a_reboot(messages, middle_s):
    rebooted = messages
    for name, key, unit in [
        ("GLOBAL_POSITION_INT", "time_boot_ms", 10**3),
        ("ATTITUDE_QUATERNION", "time_boot_ms", 10**3),
        ("GPS_RAW_INT", "time_usec", 10**6),
        ("TIMESYNC", "tc1", 10**9),
    ]:

        def earlier(fields, key=key, unit=unit):
            return {key: fields[key] - 60 * unit} if fields[key] else None

        rebooted = list(edited(rebooted, name, middle_s, np.inf, earlier))
    assert 0 < np.abs(unknown_s(rebooted, middle_s)).max() < 0.15
    later_s = middle_s + np.arange(1, 20)
    before, after = (ardupilot_track(m).poses(later_s, CENTRE) for m in (messages, rebooted))
    assert after.latitude_deg == pytest.approx(before.latitude_deg, abs=2e-7)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_next_to_no_messages_give_no_pose(messages, middle_s, count):
    assert len(unknown_s(messages[:count], middle_s)) == 2000
