"""Positions that a track cannot have reached. Each test knows which rows it has spoilt."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radiosurvey.processing.positions.strays import on_globe, unreachable

DEGREE_M = 111_000


def track(count=120, speed_m_s=1.5, interval_s=2.0, start=(46.2, 7.9), seed=0):
    """A winding way with GNSS noise: latitudes and longitudes, and times."""
    rng = np.random.default_rng(seed)
    heading = np.cumsum(rng.normal(0, 0.1, count))
    steps_m = speed_m_s * interval_s * np.column_stack([np.cos(heading), np.sin(heading)])
    way_m = np.cumsum(steps_m, axis=0) + rng.normal(0, 2, (count, 2))
    return start + way_m / DEGREE_M, np.arange(count) * interval_s


def found(wgs84, time_s, **options):
    return np.flatnonzero(unreachable(on_globe(wgs84), time_s, **options)).tolist()


FAULTS = {
    "digit": lambda points: points + np.array([0.3, 0]),
    "sign": lambda points: points * [1, -1],
    "swap": lambda points: points[:, ::-1],
    "nearly 0, 0": lambda points: points * 0 + 1e-6,
    "lost longitude": lambda points: points * [1, 0],
    "garbage": lambda points: np.random.default_rng(1).uniform(-80, 80, points.shape),
}


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("fault", FAULTS)
def test_spoilt_rows_are_found_wherever_they_are(fault, timed):
    places = [0], [119], [60], [0, 1, 2], range(115, 120), range(40, 52), [0, 30, 32, 33, 90, 119]
    for rows in map(list, (*places, range(3, 120, 10))):
        wgs84, time_s = track()
        wgs84[rows] = FAULTS[fault](wgs84[rows])
        assert found(wgs84, time_s if timed else None) == rows


@pytest.mark.parametrize("timed", [True, False])
def test_a_wrong_second_decimal_and_a_long_run(timed):
    wgs84, time_s = track(3000)
    wgs84[500, 0] += 0.01
    wgs84[1000:1300, 1] *= -1
    assert found(wgs84, time_s if timed else None) == [500, *range(1000, 1300)]


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("rows", [[0], [119], [0, 1], [60, 61, 62]])
def test_a_wrong_second_decimal_at_an_end_or_in_a_few_rows(rows, timed):
    wgs84, time_s = track()
    wgs84[rows, 0] += 0.03
    assert found(wgs84, time_s if timed else None) == rows


def test_a_range_test_at_growing_distances_stays():
    away_m = np.array([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 4000])
    assert found(np.column_stack([46 + away_m / DEGREE_M, np.full(12, 8)]), None) == []


def test_a_bad_first_fix_after_a_pause_and_a_last_one_abroad():
    wgs84, time_s = track(interval_s=30)
    time_s[60:] += 86_400
    time_s[-1] += 86_400
    wgs84[[60, -1], 0] += 0.3, -33
    assert found(wgs84, time_s) == [60, 119]


def test_rows_in_any_order_and_several_rows_for_each_fix():
    wgs84, time_s = track()
    wgs84[17, 0] += 0.3
    for order in (np.arange(120)[::-1], np.random.default_rng(0).permutation(120)):
        assert order[found(wgs84[order], time_s[order])].tolist() == [17]
    assert found(wgs84.repeat(30, axis=0), time_s.repeat(30)) == list(range(510, 540))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.integers(5, 400),
    st.sampled_from([0, 1.5, 14, 45, 90, 250]),
    st.sampled_from([0.1, 1, 10, 300]),
    st.sampled_from([0.001, 1, 60]),
    st.integers(0, 1000),
)
def test_no_real_journey_is_flagged(count, speed_m_s, interval_s, tick_s, seed):
    """At any speed, across the date line, with coarse times, a slow receiver and lost packets."""
    wgs84, time_s = track(count, speed_m_s, interval_s, (10, 179.999), seed)
    rng = np.random.default_rng(seed)
    hold = rng.integers(1, 6)
    wgs84, heard = wgs84[np.arange(count) // hold * hold], rng.random(count) > 0.3
    heard[count // 2 : count * 3 // 4] = False
    assert found(wgs84[heard], (time_s // tick_s * tick_s)[heard]) == []
    assert found(wgs84[heard], None) == []


@pytest.mark.parametrize(
    ("apart_deg", "pause_s", "count"),
    [
        (0.3, 1800, 1),
        (1, 1800, 4),
        (20, 86_400, 4),
        (0.3, None, 15),
        (20, None, 30),
        (0.3, -240, 15),
        (0.3, 2, 60),
    ],
)
def test_a_second_site_stays(apart_deg, pause_s, count):
    (here, time_s), (there, later_s) = track(), track(count, start=(46.2 + apart_deg, 7.9))
    both_s = None if pause_s is None else np.append(time_s, time_s[-1] + pause_s + later_s)
    assert found(np.vstack([here, there]), both_s) == []


def test_a_train_ride_a_tunnel_and_a_receiver_that_catches_up():
    speeds_m_s = np.repeat([1.5, 85, 1.5], [300, 30, 5])
    wgs84 = np.column_stack([46 + np.cumsum(speeds_m_s) / DEGREE_M, np.full(335, 8)])
    time_s, outside = np.arange(335.0), np.r_[:305, 328:335]
    assert found(wgs84, time_s) == [] and found(wgs84[outside], time_s[outside]) == []
    wgs84[300:320] = wgs84[300] + np.arange(20)[:, None] * 1e-7
    assert found(wgs84, time_s) == []


def test_two_devices_in_one_log():
    wgs84, time_s = track()
    for every, devices in ((2, None), (6, np.arange(120) % 6 == 0)):
        both = wgs84.copy()
        both[::every, 0] += 0.3
        assert found(both, time_s, devices=devices) == []
