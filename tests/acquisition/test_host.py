"""What the field code asks of the computer that it runs on."""

import errno
import os
import socket
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

from radiosurvey.acquisition.capture import folder as capture
from radiosurvey.acquisition.capture.writer import CaptureWriter, Payload
from radiosurvey.acquisition.core.errors import OverwriteError, RadioError, VehicleError
from radiosurvey.acquisition.core.hardware import Disk, Hardware
from radiosurvey.acquisition.core.watchdog import notify_alive
from radiosurvey.acquisition.platforms.connection import _exclusive, connect
from radiosurvey.acquisition.receivers.radio.capture import DATA
from radiosurvey.acquisition.receivers.usrp import usb
from radiosurvey.acquisition.receivers.usrp.uhd_api import load_uhd
from tests.builders import radio_header


def test_a_capture_is_never_overwritten(tmp_path):
    CaptureWriter(tmp_path, radio_header(), Disk()).close()
    with pytest.raises(OverwriteError):
        CaptureWriter(tmp_path, radio_header(), Disk())


def test_a_failed_write_is_reported_and_the_journal_promises_nothing(tmp_path):
    class Broken(Disk):
        def sync(self, file):
            raise OSError(errno.ENOSPC, "No space left on device")

    writer = CaptureWriter(tmp_path, radio_header(), Broken(), [DATA])
    writer.add_record({"slot": 0}, Payload(DATA, np.zeros(20_000, np.uint32), "sample_start"))
    writer.close()
    assert writer.error.errno == errno.ENOSPC
    assert (tmp_path / capture.JOURNAL).read_bytes() == b""


def test_old_uhd_with_numpy_2_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "uhd", SimpleNamespace())
    monkeypatch.setattr(np, "__version__", "2.1.0")
    with pytest.raises(RadioError, match="numpy<2"):
        load_uhd(Hardware())


def test_the_causes_of_no_devices_found_are_told_apart(tmp_path):
    assert "no USRP is on USB" in usb.why_no_radio(tmp_path)
    device = tmp_path / "sys/bus/usb/devices/2-1"
    (device / "2-1:1.0").mkdir(parents=True)
    for name, text in {"idVendor": "2500\n", "busnum": "2\n", "devnum": "5\n"}.items():
        (device / name).write_text(text)
    assert "udev rule" in usb.why_no_radio(tmp_path)
    (tmp_path / "dev/bus/usb/002/005").mkdir(parents=True)
    assert "uhd_images_downloader" in usb.why_no_radio(tmp_path)
    (device / "2-1:1.0/driver").touch()
    assert "another program" in usb.why_no_radio(tmp_path)


def test_a_serial_port_has_one_reader():
    ends = os.openpty()
    url = f"serial://{os.ttyname(ends[1])}:921600"
    with _exclusive(url), pytest.raises(VehicleError, match="Another program"), connect(url, time):
        pass
    with pytest.raises(VehicleError, match="No autopilot answered"), connect(url, time, 0.2):
        pass
    for end in ends:
        os.close(end)


def test_systemd_is_told(monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0radiosurvey-test-{os.getpid()}")
        systemd.settimeout(5)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@radiosurvey-test-{os.getpid()}")
        notify_alive()
        assert systemd.recv(100).split() == [b"READY=1", b"WATCHDOG=1"]
