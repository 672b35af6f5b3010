import json

import numpy as np
import pytest

from radiosurvey.api.tables import import_log
from radiosurvey.processing.importers.published import import_published
from radiosurvey.processing.kinds import judge
from radiosurvey.processing.measures.beacon.origin import BeaconOrigin
from radiosurvey.processing.quality.anomalies import dead_stretches
from radiosurvey.processing.quality.readings import of_repeats
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.stored.hdf5 import load
from tests.builders import lawnmower_xy, make_set


def test_the_published_faults_are_found(data):
    paths = sorted(data.glob("published/**/*.pickle"))
    assert len(paths) == 35
    for path in paths:
        failed = {f.name for f in judge(import_published(path)).findings if f.status != "pass"}
        expected = {"dropouts", "repeated_positions"} if path.parent.name == "usrp" else set()
        expected |= {"beacon_loss"} if path.name.startswith("008") else set()
        assert failed - {"coverage"} == expected, path.name


def test_the_dead_stretch_of_set_008_is_located(cli, data, tmp_path):
    (path,) = data.glob("published/usrp/008*")
    dead = np.flatnonzero(import_published(path).beacon_off)
    assert dead[0] == pytest.approx(2720, abs=15) and len(dead) == 7780 - dead[0]
    cli("import", path, "-o", tmp_path / "s.h5")
    assert len(load(tmp_path / "s.h5").value_db) == dead[0]
    assert json.loads(cli("inspect", tmp_path / "s.h5", "--json"))["verdict"] == "bad"


@pytest.mark.parametrize(("speed_m_s", "status"), [(0.02, "pass"), (4, "fail"), (np.nan, "fail")])
def test_positions_may_repeat_only_at_rest(speed_m_s, status):
    xy = np.repeat(lawnmower_xy(2), 3, axis=0)
    velocity = {"vx_m_s": np.zeros(len(xy)), "vy_m_s": np.full(len(xy), speed_m_s)}
    (found,) = of_repeats(make_set(xy, np.zeros(len(xy)), velocity), fail_above=0.2)
    assert found.status == status


def test_a_broad_shadow_is_no_dead_stretch():
    rng, n = np.random.default_rng(0), np.arange(3000)
    assert not dead_stretches(60 - 30 / (1 + np.exp((1500 - n) / 40)) + rng.normal(0, 1, 3000))[
        0
    ].any()
    sudden = dead_stretches(np.where((n >= 1000) & (n < 1400), 30, 60) + rng.normal(0, 2, 3000))
    assert np.flatnonzero(sudden[0])[[0, -1]] == pytest.approx([1000, 1399], abs=1)


@pytest.mark.parametrize(("slope_db", "lost"), [(0.5, 0), (30, 20)])
def test_silence_is_a_shadow_only_if_the_signal_faded_into_it(slope_db, lost):
    value_db = np.minimum(-80 + slope_db * (np.abs(np.arange(100) - 49.5) - 10), -40)
    silent = value_db < -80
    rows = {
        "limit_db": np.where(silent, -80, np.nan),
        "flags": silent.astype("u4") * Flag.BELOW_LIMIT.value,
    }
    flight = make_set(lawnmower_xy()[:100], np.where(silent, np.nan, value_db), rows)
    assert BeaconOrigin().mark_beacon_off(flight).beacon_off.sum() == lost


def test_a_weak_transmitter_of_a_log_is_no_dead_stretch(tmp_path):
    rows = [f"{n},{n % 7},{-60 - 40 * (name == 'b')},{name}" for name in "abc" for n in range(300)]
    (tmp_path / "log.csv").write_text("\n".join(["x,y,power,station", *rows]))
    assert import_log(tmp_path / "log.csv", cell="station").kept.all()
