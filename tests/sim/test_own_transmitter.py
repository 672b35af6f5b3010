"""The user's transmitter in a simulated band survey."""

import json

import numpy as np
import pytest
from pyproj import Geod

from radiosurvey.acquisition.survey_file import EXAMPLES, changed, survey_text
from radiosurvey.sim.air.band import BandAir
from radiosurvey.sim.air.base import Listener
from radiosurvey.sim.bench import Bench, Setup
from radiosurvey.sim.world.emitters import Emitters
from tests.sim.test_link import TELLING

BAND, HERE = EXAMPLES["band"], np.array([[0.0, 0.0, 7.0]])


def south(metres, channel="gsm-940", **link):
    """The third channel would otherwise hold bursts."""
    east, north, _ = Geod(ellps="WGS84").fwd(
        BAND.area.longitude_deg, BAND.area.latitude_deg, 180, metres
    )
    return changed(BAND, transmitter={"position": (north, east, 7), "channel": channel}, link=link)


def test_it_stands_where_the_survey_says_and_the_others_stay():
    near, far, without = (Emitters(s, 0).power_dbm(HERE)[0] for s in (south(3), south(560), BAND))
    assert near[2] - far[2] == pytest.approx(27 * np.log10(560 / 3), abs=0.02)
    assert near[:2].tolist() == far[:2].tolist() == without[:2].tolist()
    levels = [Emitters(south(100), seed).power_dbm(HERE)[0, 2] for seed in range(200)]
    assert (np.mean(levels), np.std(levels)) == pytest.approx((-10 - 31.91 - 54, 3), abs=0.5)


def test_its_samples_are_steady_and_have_the_surveys_link(tmp_path):
    link = {"transmit_power_dbm": 4, "receive_cable_loss_db": 3, "transmit_antenna": "5 dBi"}
    bench = Bench.create(tmp_path, Setup(survey=south(100, receive_antenna=TELLING, **link)))
    for step in range(4):
        bench.advance(step, HERE[0], False, (0, 0, np.pi / 2))  # It lies to the right: 9 dBi.
    samples = BandAir(bench).samples(0, 16_384, Listener(940e6, 2.4e6, 0, np.ones_like, 0.003))
    bench.close()
    power_mw, plain_dbm = np.abs(samples) ** 2, Emitters(south(100), 0).power_dbm(HERE)[0, 2]
    assert 10 * np.log10(power_mw.mean()) == pytest.approx(plain_dbm + 14 - 3 + 5 + 9, abs=0.05)
    assert power_mw.reshape(16, -1).mean(axis=1).min() > power_mw.mean() / 2


def test_the_command_tells_what_it_sends_or_that_nothing_does(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("radiosurvey.sim.runner.run", lambda *_: None)
    (path := tmp_path / "survey.toml").write_text(survey_text(settings := south(50)))
    assert "-10 dBm in gsm-940" in cli("sim", path, "-o", tmp_path)
    truth = json.loads((tmp_path / "truth.json").read_text())
    assert tuple(truth["transmitter_position"]) == settings.measure.transmitter.position
    path.write_text(survey_text(south(50, channel=None)))
    assert "Nothing sends from" in cli("sim", path, "-o", tmp_path)
