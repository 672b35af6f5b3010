import os
import threading
import time
from functools import partial

import pytest

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.receivers.radio import driver_process
from radiosurvey.acquisition.receivers.radio.driver_process import DriverProcess


def test_a_slow_opening_keeps_the_watchdog_fed():
    process, fed = DriverProcess(time), []
    process.open(partial(time.sleep, 0.5), lambda: fed.append(True))
    process.close()
    assert len(fed) >= 2


def test_a_driver_that_hangs_is_ended(monkeypatch):
    process = DriverProcess(time)
    process.open(threading.Event, lambda: None)
    monkeypatch.setattr(driver_process, "_CALL_S", 0.2)
    with pytest.raises(RadioError, match="gave no answer"):
        process.call(threading.Event.wait)
    assert not process.alive and process._process.returncode < 0


def test_ctrl_c_does_not_reach_the_driver():
    process = DriverProcess(time)
    process.open(int, lambda: None)
    assert os.getpgid(process._process.pid) != os.getpgid(0)
    process.close()
