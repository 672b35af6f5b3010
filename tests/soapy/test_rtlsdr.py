"""Our radio code through the real SoapySDR bindings and RTL-SDR module, by `make test-soapy`.

Behind them stands stub_librtlsdr.c, which plays recordings of live LTE networks.
"""

import ast
import os
import re
import signal
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
import SoapySDR

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.core.hardware import Hardware, SystemClock
from radiosurvey.acquisition.receivers.radio.interface import Tuning
from radiosurvey.acquisition.receivers.radio.remote import RemoteRadio
from radiosurvey.acquisition.receivers.soapy import device, soapy_api
from radiosurvey.acquisition.receivers.soapy.receiver import SoapyReceiver
from radiosurvey.sim.radios import soapy as simulated
from tests.builders import stepping, survey

RATE_HZ, BLOCK = 1.92e6, 38_400


def rtl_survey(frequency_hz=806e6, **receiver):
    keys = {"device_args": "driver=rtlsdr,serial=STUB", "block_samples": BLOCK, **receiver}
    return survey(waveform={"sample_rate_hz": RATE_HZ, "frequency_hz": frequency_hz}, receiver=keys)


def remote(settings):
    return closing(
        RemoteRadio(partial(SoapyReceiver, Hardware(), settings), SystemClock(), settings.receiver)
    )


class Stub:
    def __init__(self, folder, data, monkeypatch):
        self._log, self._monkeypatch = folder / "log", monkeypatch
        self.files = [data / "lte" / f"{name}.sigmf-data" for name in ("tdd-2565", "fdd-1860")]
        self.set(RX_FILE=self.files[0], LOG=self._log, PPM=120)

    def set(self, **values):
        for name, value in values.items():
            self._monkeypatch.setenv(f"STUB_{name}", str(value))

    def lines(self):
        return [(n, float(v)) for n, v in map(str.split, self._log.read_text().splitlines())]

    def errors_s(self, blocks, file=0):
        """Find each whole block in the recording, and compare its true time with its own."""
        recording = self.files[file].read_bytes()
        start_s, true_rate_hz = dict(self.lines())["start_s"], RATE_HZ * (1 + 120e-6)
        turn_s, errors_s = len(recording) / 2 / true_rate_hz, []
        for block in (block for block in blocks if block.samples is not None):
            counts = (block.samples.view(np.int16).astype(int) + 32768) / 257
            assert (counts == counts.round()).all()
            at = (2 * recording).index(counts.astype(np.uint8).tobytes()) / 2
            error_s = block.tick / RATE_HZ - start_s - at / true_rate_hz
            errors_s.append((error_s + turn_s / 2) % turn_s - turn_s / 2)
        return np.abs(errors_s)


@pytest.fixture
def stub(tmp_path, data, monkeypatch):
    return Stub(tmp_path, data, monkeypatch)


def take(radio, count):
    return [radio.next_block() for _ in range(count)]


def test_a_real_recording_comes_through_unchanged_and_in_place(stub):
    with remote(rtl_survey(gain_db=31)) as radio:
        assert radio.tuning == Tuning(RATE_HZ, 806e6, 31, "RTL-SDR (R820T)", "STUB")
        for _ in range(2):  # As for the check, and then the flight.
            radio.start(test_every=4)
            blocks = take(radio, 12)
            radio.finish()
            errors_s = stub.errors_s(blocks)
            assert len(errors_s) >= 8 and errors_s.max() < 0.005
    told = {name: value for name, value in stub.lines() if name != "start_s"}
    assert told == {
        "bias_tee": 0,
        "digital_agc": 0,
        "manual": 1,
        "rate": RATE_HZ,
        "frequency": 806e6,
        "gain": 310,
    }


def test_silent_losses_and_stalls_misplace_no_block(stub):
    stub.set(LOSS_EVERY=53, LOSS_SAMPLES=12_000, STALL_EVERY=41, STALL_S=0.08)
    with remote(rtl_survey()) as radio:
        radio.start(test_every=30)
        errors_s = stub.errors_s(take(radio, 45))
    assert 15 <= len(errors_s) < 45 and errors_s.max() < 0.005


def test_an_overflow_of_the_module_loses_blocks_and_the_stream_goes_on(stub):
    with remote(rtl_survey()) as radio:
        radio.start(test_every=30)
        blocks = take(radio, 5)
        (child,) = psutil.Process().children()
        for _ in range(4):  # The module overflows only if the backlog outruns the reader.
            os.kill(child.pid, signal.SIGSTOP)
            time.sleep(2)
            os.kill(child.pid, signal.SIGCONT)
            blocks += take(radio, 45)
            if any(block.lost_to for block in blocks):
                break
    assert "overflow" in {block.lost_to for block in blocks}
    assert stub.errors_s(blocks).max() < 0.005 and len(stub.errors_s(blocks[-8:])) >= 4


def test_each_step_has_its_own_samples_and_its_gain(stub, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), os.pathsep)  # For the child.
    stub.set(STEP_FILE=stub.files[1], STEP_HZ=810e6)
    with remote(stepping(rtl_survey(), (806e6, 816e6))) as radio:
        radio.start(test_every=30)
        blocks = take(radio, 20)
        radio.finish()
    for file, frequency_hz in enumerate((806e6, 816e6)):
        errors_s = stub.errors_s([b for b in blocks if b.frequency_hz == frequency_hz], file)
        assert len(errors_s) >= 5 and errors_s.max() < 0.005
    names = [name for name, _ in stub.lines()]
    assert {names[n + 1] for n, name in enumerate(names) if name == "frequency"} == {"gain"}


def test_the_schedule_outlives_unplugging(stub, tmp_path):
    stub.set(UNPLUG_FILE=(unplugged := tmp_path / "unplugged"))
    with remote(rtl_survey()) as radio:
        radio.start(test_every=30)
        blocks = take(radio, 3)
        unplugged.touch()
        with pytest.raises(RadioError, match="sends no samples"):
            blocks.extend(radio.next_block() for _ in range(99))
        assert not radio.reopen(lambda: None)
        unplugged.unlink()
        assert radio.reopen(lambda: None)
        blocks += radio.skip_missed()
        radio.resume()
        blocks += (after := take(radio, 8))
    assert [block.slot for block in blocks] == list(range(len(blocks)))
    assert len(stub.errors_s(after)) >= 4 and stub.errors_s(after).max() < 0.005


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (rtl_survey(device_args="driver=rtlsdr,serial=ABSENT"), "No RTL-SDR matches"),
        (rtl_survey(1860e6), "tuner reaches 24 to 1764 MHz, not 1860"),
    ],
)
def test_a_radio_that_will_not_do_is_explained(stub, settings, cause):
    with pytest.raises(RadioError, match=cause):
        SoapyReceiver(Hardware(), settings)


def test_a_radio_that_another_program_has_is_explained(stub):
    stub.set(BUSY=1)
    with pytest.raises(RadioError, match="another program has it"):
        remote(rtl_survey())


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_what_we_call_is_typed_simulated_and_real():
    called = {
        node.attr
        for node in ast.walk(ast.parse(Path(device.__file__).read_text()))
        if isinstance(node, ast.Attribute) and re.search(r"device$", ast.unparse(node.value))
    }
    assert called == public(soapy_api.Device) == public(simulated.Device) <= public(SoapySDR.Device)
    for name in ("RX", "TIMEOUT", "CORRUPTION", "OVERFLOW", "TIME_ERROR"):
        assert getattr(soapy_api, name) == getattr(SoapySDR, f"SOAPY_SDR_{name}")
