"""The simulator and the program that records wait for each other, however slow either is."""

import ctypes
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


def test_time_waits_for_a_stalled_program(tmp_path):
    with simulator(tmp_path, Setup(survey=survey(), speed=40)) as hardware:
        hardware.vehicle_url("")
        hardware.clock.sleep(1)
        before_ns = hardware.clock.monotonic_ns()
        ctypes.PyDLL(None).usleep(500_000)  # No other thread runs, as in a collection of garbage.
        assert hardware.clock.monotonic_ns() - before_ns < 2e9  # Unheld, it is 20 s.
