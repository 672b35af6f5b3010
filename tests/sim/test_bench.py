"""The simulator counts as running for as long as its process does, however slow it is."""

import multiprocessing
import os
import signal
import time

import pytest

from radiosurvey.acquisition.core.errors import RadioSurveyError
from radiosurvey.sim.bench import Setup
from radiosurvey.sim.runner import simulator
from tests.builders import survey


def test_a_stalled_simulator_is_waited_for_and_a_dead_one_is_not(tmp_path, monkeypatch):
    with simulator(tmp_path, Setup(survey=survey(), speed=5)) as hardware:
        (process,) = (p for p in multiprocessing.active_children() if p.daemon)
        os.kill(process.pid, signal.SIGSTOP)
        wall_s = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: wall_s() + 3600)
        alive = hardware.clock.alive
        monkeypatch.undo()
        process.kill()
        process.join()
        assert alive
        with pytest.raises(RadioSurveyError, match="has stopped"):
            hardware.clock.sleep(1)
