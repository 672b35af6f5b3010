import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from radiosurvey.processing.positions.passes import find_passes
from tests.builders import lawnmower_xy, turned


def along(corners, step_m):
    corners = np.array(corners, float)
    way_m = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
    steps_m = np.arange(0, way_m[-1], step_m)
    return np.column_stack([np.interp(steps_m, way_m, axis) for axis in corners.T])


def polar(radius_m, angle):
    return np.column_stack([radius_m * np.cos(angle), radius_m * np.sin(angle)])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(0, 360), st.integers(6, 25), st.floats(1, 4), st.sampled_from(["", "time", "no"]))
def test_the_lines_of_a_lawnmower_are_its_passes(bearing_deg, lines, spacing_m, shuffled):
    rng, xy = np.random.default_rng(0), lawnmower_xy(lines, 30, spacing_m)
    order = rng.permutation(len(xy)) if shuffled else np.arange(len(xy))
    line = np.rint(xy[order, 0] / spacing_m)
    xy = turned(xy[order], bearing_deg) + rng.normal(0, 0.02, xy.shape)
    passes = find_passes(xy, order * 0.1 if shuffled == "time" else None)
    assert max(np.mean(passes == line), np.mean(passes == lines - 1 - line)) > 0.99


ANGLE = np.sqrt(np.linspace(40, 4000, 4000))
STREETS = [(0, 0), (400, 0), (400, 100), (0, 100), (0, 200), (400, 200), (400, 300), (0, 300)]
# Each track with its noise, and the range that the usual distance to a visible reading must lie in.
TRACKS = {
    "zigzag": (along([(3 * n, 50 * (n % 2)) for n in range(16)], 0.3), 0.02, (1, 3)),
    "spiral": (polar(ANGLE, ANGLE), 0.02, (5, 7)),
    "circles": (
        np.vstack([polar(r, np.arange(0, 6.28, 0.5 / r)) for r in range(8, 50, 4)]),
        0.02,
        (3.5, 4.5),
    ),
    "two flights": (np.tile(lawnmower_xy(), (2, 1)), 0.03, (1, 1.3)),
    "streets twice": (along(STREETS + STREETS[::-1], 8), 2, (50, 110)),
    "six laps": (along([(0, 0), (300, 0), (300, 200), (0, 200)] * 6, 9), 3, (15, 60)),
    "there and back": (along([(0, 0), (900, 200), (900, 205), (0, 5)], 7), 1, (15, 60)),
}


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("name", TRACKS)
def test_every_third_pass_lies_a_pass_away_from_the_rest(name, shuffled):
    rng, (xy, noise_m, (least_m, most_m)) = np.random.default_rng(0), TRACKS[name]
    xy = xy + rng.normal(0, noise_m, xy.shape)
    xy = rng.permutation(xy) if shuffled else xy
    hidden = find_passes(xy) % 3 == 1
    assert 0.2 < hidden.mean() < 0.45
    assert least_m < np.median(KDTree(xy[~hidden]).query(xy[hidden])[0]) < most_m


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), min_size=1, max_size=40))
def test_any_positions_get_passes_and_one_place_only_one(points):
    passes = find_passes(np.array(points, float))
    assert passes.min() >= 0
    assert len(set(zip(points, passes, strict=True))) == len(set(points))
