import subprocess
import sys

import numpy as np
import pytest

from radiosurvey.estimation.estimators.base import MapEstimator, Uses
from radiosurvey.estimation.estimators.table import ESTIMATORS
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.making import make_maps
from tests.builders import lawnmower_xy, make_set


def test_a_new_estimator_gets_what_it_declares(monkeypatch):
    class Counter(MapEstimator):
        name, uses, gives_std = "counter", Uses(every_reading=True, grid=True), False

        def __init__(self, spacing_m=None):
            self.spacing_m = spacing_m

        def _fit(self, xy, value_db):
            self.count_ = len(xy)

        def _predict(self, xy, with_std):
            return np.full(len(xy), self.count_ * self.spacing_m), None

    monkeypatch.setitem(ESTIMATORS, "counter", Counter)
    xy = lawnmower_xy(lines=4)
    (radio_map,) = make_maps(make_set(xy, 0 * xy[:, 0], grid_spacing_m=2), MapOptions("counter"))
    assert np.nanmax(radio_map.value_db) == pytest.approx(2 * len(xy))


def test_without_pytorch_the_networks_give_a_hint_and_the_rest_works():
    script = (
        "import importlib.util as u; f = u.find_spec\n"
        "u.find_spec = lambda name, *a: None if name == 'torch' else f(name, *a)\n"
        "import sys, radiosurvey, radiosurvey.api.studies, radiosurvey.api.training\n"
        "assert 'torch' not in sys.modules\n"
        "print(radiosurvey.estimator('knn').fit([[0, 0]], [3]).predict([[0, 0]]).round())\n"
        "from radiosurvey.cli import main; main(['benchmark', '-e', 'hybrid'])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "[3.]\n"
    assert (
        result.stderr == "Error: hybrid needs PyTorch; in the clone, run: pip install '.[deep]'\n"
    )
