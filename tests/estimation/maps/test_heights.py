"""Heights are sorted as the track was made, and never silently mixed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiosurvey.estimation.maps.heights import sort_heights
from tests.builders import lawnmower_xy

XY = lawnmower_xy(11, 100, 10, 1)
SEEDS = st.integers(0, 1000)


def at(z_m, xy=XY):
    return np.column_stack([xy, np.broadcast_to(z_m, len(xy))])


def wander_m(rng, count, std_m, rows=60):
    """An error that lasts for some rows, as a GNSS receiver's does."""
    knots = rng.normal(0, std_m, count // rows + 2)
    return np.interp(np.arange(count) / rows, np.arange(len(knots)), knots)


def sorted_with_levels(xyz, rng, db_a_metre=-0.3):
    level_db = -0.1 * xyz[:, 0] + db_a_metre * xyz[:, 2] + rng.normal(0, 2, len(xyz))
    return sort_heights(xyz, level_db)


@given(st.sampled_from([(30,), (5, 8, 11), (20, 60, 120)]), st.floats(0, 0.25))
def test_take_off_and_landing_belong_to_no_height(heights_m, jitter_m):
    xy, flights, expected = lawnmower_xy(6, 100, 10, 1), [], []
    for number, z_m in enumerate(heights_m):
        climb = [(0, 0, z) for z in np.r_[np.zeros(2000), np.arange(0, z_m, 0.2)]]
        flights += [climb, np.column_stack([xy, np.full(len(xy), z_m)])]
        expected += [np.full(len(climb), -1), np.full(len(xy), number)]
    xyz, expected = np.vstack(flights), np.concatenate(expected)
    near = np.abs(xyz[:, 2:] - heights_m).min(axis=1) < 2.5
    xyz[:, 2] += np.random.default_rng(0).normal(0, jitter_m, len(xyz))
    found = sort_heights(xyz).number

    assert np.mean(found[expected >= 0] == expected[expected >= 0]) > 0.99
    assert (found[~near] == -1).all()


def test_a_climb_through_a_lower_height_is_not_part_of_it():
    xy, climb = lawnmower_xy(6, 100, 10, 1), [(0, 0, z_m) for z_m in np.arange(0, 50, 0.2)]
    low, high = (np.column_stack([xy, np.full(len(xy), z_m)]) for z_m in (30, 60))
    found = sort_heights(np.vstack([low, climb, high, climb[::-1]])).number
    assert np.bincount(found + 1).tolist() == [2 * len(climb), len(xy), len(xy)]


@given(SEEDS, st.floats(0, 1.5), st.floats(0, 1.5), st.booleans())
def test_noisy_layers_stay_apart_in_any_order(seed, low_noise_m, high_noise_m, shuffled):
    rng, high_xy = np.random.default_rng(seed), XY[::5]
    low = at(rng.normal(10, low_noise_m, len(XY)))
    xyz = np.vstack([low, at(rng.normal(60, high_noise_m, len(high_xy)), high_xy)])
    xyz = rng.permutation(xyz) if shuffled else xyz
    shape, number = sorted_with_levels(xyz, rng)
    assert shape == "layers" and np.mean(number == (xyz[:, 2] > 35)) > 0.98
    assert (number[xyz[:, 2] > 35] != 0).all() and (number[xyz[:, 2] < 35] != 1).all()


def test_layers_over_different_ground_stay_apart():
    high = XY[:, 0] > 50
    assert (sort_heights(at(10 + 50 * high)).number == high).all()


def test_a_gust_is_part_of_its_layer():
    z_m = np.full(len(XY), 30.0)
    z_m[500:540] += 2 * np.sin(np.linspace(0, np.pi, 40))
    assert not sort_heights(at(z_m)).number.any()


@given(SEEDS, st.sampled_from([0, 3, 25]), st.floats(0, 6), st.integers(1, 3))
def test_a_drive_keeps_its_readings_on_one_map(seed, hills_m, error_m, laps):
    rng, angle = np.random.default_rng(seed), np.linspace(0, 2 * np.pi * laps, 600 * laps)
    z_m = 100 + hills_m * np.sin(3 * angle).clip(-0.3, 0.8) + wander_m(rng, len(angle), error_m)
    xyz = at(z_m.round(), 800 * np.column_stack([np.cos(angle), np.sin(angle)]))
    shape, number = sorted_with_levels(xyz, rng, 0)
    assert shape in ("surface", "layers") and np.mean(number == 0) > 0.97


@pytest.mark.parametrize("axis", [0, 1])
def test_a_slope_is_a_surface_without_its_take_off(axis):
    climb = at(np.r_[np.zeros(300), np.arange(0, 20, 0.2)], np.zeros((400, 2)))
    xyz = np.vstack([climb, at(20 + 0.4 * XY[:, axis])])
    shape, number = sorted_with_levels(xyz, np.random.default_rng(0))
    assert shape == "surface" and not number[400:].any() and (number[:330] == -1).all()


@pytest.mark.parametrize(
    "z_m",
    [
        10 + 30 * np.linspace(0, 1, 3 * len(XY)),  # Three laps, climbing all the way.
        np.tile(0.3 * XY[:, 0], 3) + np.repeat([20, 40, 60], len(XY)),  # Following a slope.
        np.random.default_rng(0).uniform(5, 25, 3 * len(XY)),
        np.random.default_rng(0).normal(np.repeat([7, 7, 11], len(XY)), 1.2),
    ],
)
def test_heights_that_the_level_follows_are_a_volume(z_m):
    xyz = at(z_m, np.tile(XY, (3, 1)))
    assert sorted_with_levels(xyz, np.random.default_rng(1), -1).shape == "volume"


@pytest.mark.parametrize("step_m", [0.1, 10])
def test_a_vertical_profile_is_a_column(step_m):
    z_m = np.linspace(0, 100, 1000) // step_m * step_m
    assert sort_heights(at(z_m, np.random.default_rng(0).normal(0, 1, (1000, 2)))).shape == "column"
