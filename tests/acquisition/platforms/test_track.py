import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiosurvey.acquisition.core.clock_fit import fit_clock
from radiosurvey.acquisition.platforms.base import Message
from radiosurvey.acquisition.platforms.px4.track import px4_track

METRES_PER_DEGREE = 6_371_000 * np.pi / 180
NO_ARM = (0, 0, 0)


@given(st.floats(-50e-6, 50e-6), st.floats(-1e5, 1e5), st.integers(0, 99))
def test_clocks_are_tied_through_a_slow_jittery_link(drift, offset_s, seed):
    rng = np.random.default_rng(seed)
    asked_s = 5000 + np.arange(0, 120, 0.1)
    read_s = asked_s + rng.uniform(0.02, 0.2, len(asked_s))
    answered_s = read_s + rng.uniform(0.02, 0.2, len(asked_s))
    device_s = read_s * (1 + drift) + offset_s
    fit = fit_clock(np.column_stack([asked_s, device_s, answered_s]))
    assert np.abs(fit.to_host_s(device_s) - read_s).max() < 0.003


def flight(keep=lambda t: True, resets=lambda t: 0, yaw=lambda t: 90.0, boot=lambda t: t + 100):
    """North at 4 m/s from latitude 0. Messages arrive 0.15 s late."""
    origin = {"latitude": 0, "longitude": 0, "altitude": 50_000}
    for step in range(300):
        t = step / 30
        arrival_ns, half = round((t + 0.15) * 1e9), np.radians(yaw(t)) / 2
        sync = {"ts1": round((t - 0.15) * 1e9), "tc1": round(boot(t) * 1e9)}
        yield Message(arrival_ns, "TIMESYNC", sync)
        yield Message(arrival_ns, "GPS_GLOBAL_ORIGIN", origin)
        yield Message(arrival_ns, "GPS_RAW_INT", {"fix_type": 5 if 8 < t < 9 else 6})
        if keep(t):
            fields = {"x": 4 * t, "y": 0, "z": -7, "vx": 4, "vy": 0, "vz": 0}
            fields |= {"q": [np.cos(half), 0, 0, np.sin(half)], "reset_counter": resets(t)}
            yield Message(arrival_ns, "ODOMETRY", {"time_usec": boot(t) * 1e6, **fields})


def test_a_pose_is_timed_by_the_vehicle_and_moved_to_the_antenna():
    poses = px4_track(flight()).poses(np.array([2.51, 8.5]), (0.5, 0.2, 0.3))
    # Facing east, forward is east and right is south.
    assert poses.latitude_deg[0] * METRES_PER_DEGREE == pytest.approx(4 * 2.51 - 0.2, abs=0.002)
    assert poses.longitude_deg[0] * METRES_PER_DEGREE == pytest.approx(0.5, abs=0.002)
    assert poses.height_amsl_m[0] == pytest.approx(56.7)
    assert poses.fix_type.tolist() == [6, 5]


@pytest.mark.parametrize(
    "fault",
    [
        {"keep": lambda t: not 4.8 < t < 5.2},
        {"resets": lambda t: int(t > 5.01)},
        {"boot": lambda t: t + 100 if t < 5.01 else t},
    ],
    ids=["gap", "reset", "reboot"],
)
def test_no_pose_is_made_up_across_a_break(fault):
    times_s = np.array([-1, 4.5, 5.02, 5.5, 11])
    north_m = px4_track(flight(**fault)).poses(times_s, NO_ARM).latitude_deg * METRES_PER_DEGREE
    np.testing.assert_allclose(north_m, [np.nan, 18, np.nan, 22, np.nan], atol=0.01)


def test_yaw_is_interpolated_the_short_way_round():
    track = px4_track(flight(yaw=lambda t: 358 if t < 5.01 else 4))
    assert track.poses(np.array([5 + 1 / 60]), NO_ARM).attitude_deg[0, 2] == pytest.approx(
        1, abs=0.05
    )


def north_error_m(messages):
    times_s = np.arange(1, 9, 0.013)
    poses = px4_track(messages).poses(times_s, NO_ARM)
    assert np.isfinite(poses.latitude_deg).mean() > 0.95
    return np.nanmax(np.abs(poses.latitude_deg * METRES_PER_DEGREE - 4 * times_s))


@given(st.integers(0, 1199), st.sampled_from([-1e9, -50, -0.4, 0.08, 0.4, 50, 1.8e9]))
def test_no_single_false_stamp_moves_a_pose(number, wrong_s):
    messages = list(flight())
    fields = messages[number].fields
    for key, unit in (("tc1", 1e9), ("time_usec", 1e6)):
        if key in fields:
            fields[key] += round(wrong_s * unit)
    assert north_error_m(messages) < 0.01


def test_stamps_in_utc_are_passed_over():
    utc = {"fix_type": 6, "time_usec": 1_798_707_746_000_000}
    messages = [m._replace(fields=utc) if m.name == "GPS_RAW_INT" else m for m in flight()]
    assert north_error_m(messages) < 0.01


def test_without_timesync_replies_a_ping_ties_the_clock():
    def pinged():
        for message in flight():
            if message.name == "TIMESYNC":
                yield Message(message.host_ns, "PING", {"time_usec": message.fields["ts1"] / 1e3})
                message = message._replace(fields={"tc1": 0, "ts1": message.fields["tc1"]})
            yield message

    assert north_error_m(pinged()) < 0.01
    poses = px4_track(pinged()).poses(np.array([5.0]), NO_ARM)
    assert poses.clock_error_s == pytest.approx(0.15) and not poses.one_way


def test_poses_after_a_reset_wait_for_the_new_origin():
    def moved():
        for message in flight(resets=lambda t: int(t > 5.01)):
            time_s = message.host_ns / 1e9 - 0.15
            if message.name == "ODOMETRY" and time_s > 5.01:
                message.fields["x"] -= 1e-4 * METRES_PER_DEGREE
            if message.name != "GPS_GLOBAL_ORIGIN" or time_s < 4.5:
                yield message
            elif time_s > 6:
                yield message._replace(fields={**message.fields, "latitude": 1000})

    assert north_error_m(moved()) < 0.01
