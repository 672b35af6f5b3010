import numpy as np
import pytest

import radiosurvey
from benchmarks.position_error import scores
from tests.builders import make_set


def test_the_intervals_on_a_walks_track_hold_only_if_its_position_error_is_known():
    (plain_db, plain_inside), (told_db, told_inside) = scores(range(20, 24), [(3, 15)], streets=3)[
        0
    ]
    assert plain_inside < 0.78 and 0.8 < told_inside < 0.99 and told_db < plain_db


@pytest.mark.parametrize("combine", [None, "db-mean"])
def test_badly_placed_readings_on_a_steep_slope_count_for_less(combine):
    """Two passes along a slope of 0.5 dB/m. The second is logged 10 m farther on than it was."""
    x_m = np.arange(0, 100, 2.0)
    xy = np.column_stack([np.append(x_m, x_m + 11), np.repeat([0.0, 1.0], 50)])
    value_db = -0.5 * np.append(x_m, x_m + 1) + np.random.default_rng(0).normal(0, 0.3, 100)
    stated = {"accuracy_m": np.repeat([1.0, 10.0], 50)}
    stated["accuracy_m"][3] = np.nan
    points = np.column_stack([np.arange(20, 80.0), np.full(60, 0.5)])
    bias_db = []
    for rows in ({}, stated):
        (made,) = radiosurvey.make_maps(make_set(xy, value_db, rows), spacing=1, combine=combine)
        bias_db.append(np.mean(made.model.predict(points) + 0.5 * points[:, 0]))
    assert bias_db[0] > 2 and abs(bias_db[1]) < 0.7


@pytest.mark.parametrize("accuracy_m", [-1, np.nan, [1, 2]])
def test_an_impossible_accuracy_is_refused(accuracy_m):
    with pytest.raises(radiosurvey.InputError, match="accuracy_m"):
        radiosurvey.estimator("auto").fit(np.eye(3)[:, :2], [1, 2, 3], accuracy_m=accuracy_m)
