from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiosurvey.estimation.estimators.grid import COMBINERS, quantize


@given(st.sampled_from(COMBINERS), st.floats(0.3, 5), st.integers(0, 99))
def test_grid_points_match_a_plain_loop(combine, spacing_m, seed):
    rng = np.random.default_rng(seed)
    xy, value_db = rng.uniform(-6, 6, (80, 2)), rng.normal(-70, 10, 80)
    groups = defaultdict(list)
    for (x, y), value in zip(xy, value_db, strict=True):
        groups[round(x / spacing_m), round(y / spacing_m)].append(value)
    average = np.mean if combine.endswith("mean") else np.median
    grid = quantize(xy, value_db, spacing_m, combine)
    assert len(grid.xy) == len(groups)
    for point, combined in zip(grid.xy, grid.value_db, strict=True):
        values = np.array(groups[tuple(np.rint(point / spacing_m))])
        linear = 10 * np.log10(average(10 ** (values / 10)))
        assert combined == pytest.approx(
            linear if combine.startswith("linear") else average(values)
        )


@pytest.mark.parametrize("combine", COMBINERS)
def test_a_combined_error_is_the_scatter_of_the_combined_value(combine):
    xy = np.repeat(np.outer(np.arange(2000), [1, 0]), 9, axis=0)
    error_db = np.full(len(xy), 0.3)
    level_db = np.tile(np.arange(9.0) ** 2 / 4, 2000) if combine.endswith("mean") else 0
    grid = quantize(xy, np.random.default_rng(0).normal(level_db, error_db), 1, combine, error_db)
    assert grid.std_error_db.mean() == pytest.approx(grid.value_db.std(), rel=0.06)
