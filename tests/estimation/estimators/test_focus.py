"""`auto` finds the point that shadows fan out from."""

import numpy as np
import pytest

import radiosurvey
from radiosurvey.estimation.estimators.auto.focus import find_focus

LINES = np.array([(x, y) for x in range(0, 61, 6) for y in np.arange(0, 60, 0.5)], float)
BETWEEN = np.array([(x, y) for x in range(3, 60, 6) for y in range(1, 60, 2)], float)


def shadowing_db(xy, seed):
    return radiosurvey.simulate(
        np.insert(xy, 2, 10, axis=1), (30, -900, 2), shadowing_db=2, decorrelation_m=15, seed=seed
    ).value_db


def spokes_db(xy, source):
    return 6 * np.tanh(3 * np.sin(9 * np.angle((xy - source) @ [1, 1j])))


@pytest.mark.parametrize("source", [(20, -15), (85, 40), (33, 25)])
def test_the_source_of_shadows_is_found_wherever_it_lies(source):
    value_db = spokes_db(LINES, source) + shadowing_db(LINES, 0)
    assert find_focus(LINES + 5000, value_db)[:2] - 5000 == pytest.approx(source, abs=6)


def test_none_is_found_in_plain_shadowing_or_on_one_pass():
    assert all(find_focus(LINES, shadowing_db(LINES, seed)) is None for seed in range(8))
    one = np.column_stack([np.zeros(400), np.linspace(0, 60, 400)])
    assert find_focus(one, spokes_db(one, (20, -15))) is None
    assert find_focus(LINES, np.zeros(len(LINES))) is None


def test_shadows_are_followed_between_the_passes():
    xy = np.vstack([LINES, BETWEEN])
    seen_db, truth_db = np.split(spokes_db(xy, (20, -15)) + shadowing_db(xy, 1), [len(LINES)])
    kriged_db = radiosurvey.estimator("kriging").fit(LINES, seen_db).predict(BETWEEN)
    model = radiosurvey.estimator("auto", dropouts=False).fit(LINES, seen_db, std_error_db=0.05)
    mean_db, std_db = model.predict(BETWEEN, return_std=True)
    assert np.std(mean_db - truth_db) < 0.9 * np.std(kriged_db - truth_db)
    assert np.mean(np.abs(mean_db - truth_db) < 1.645 * std_db) > 0.85
