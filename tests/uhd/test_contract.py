"""Our radio code and the simulator, held against the real `uhd` module by `make test-uhd`."""

import ast
import inspect
import re
import threading
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import uhd

from radiosurvey.acquisition.beacon import transmitter as beacon
from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.receivers.radio.interface import Tuning
from radiosurvey.acquisition.receivers.radio.remote import RemoteRadio
from radiosurvey.acquisition.receivers.usrp import device as radio
from radiosurvey.acquisition.receivers.usrp import front_end, receiver, uhd_api
from radiosurvey.sim.radios import uhd_types
from radiosurvey.sim.radios.rx_streamer import RxStreamer
from radiosurvey.sim.radios.tx_streamer import TxStreamer
from radiosurvey.sim.radios.usrp import MultiUSRP
from tests.builders import survey
from tests.signals import documented_frame

STUB = {"device_args": "type=b200,serial=STUB"}
SURVEY = survey(beacon={**STUB, "gain_db": 60.1}, receiver={**STUB, "block_samples": 100_000})
BINDINGS = uhd.libpyuhd.usrp
CLASSES = {
    MultiUSRP: BINDINGS.multi_usrp,
    RxStreamer: BINDINGS.rx_streamer,
    TxStreamer: BINDINGS.tx_streamer,
}


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


@pytest.mark.parametrize("name", ["StreamMode", "RXMetadataErrorCode", "TXMetadataEventCode"])
def test_enums_are_the_real_ones(name):
    real = {key: int(value) for key, value in getattr(uhd.types, name).__members__.items()}
    assert {member.name: member.value for member in getattr(uhd_types, name)} == real


@pytest.mark.parametrize(
    "make",
    [
        lambda types, _: types.TimeSpec(1.5),
        lambda types, _: types.StreamCMD(types.StreamMode.num_done),
        lambda types, _: types.TuneRequest(918e6, 3e6),
        lambda types, _: types.RXMetadata(),
        lambda types, _: types.TXMetadata(),
        lambda types, _: types.TXAsyncMetadata(),
        lambda _, usrp: usrp.StreamArgs("sc16", "sc16"),
    ],
)
def test_simulated_types_have_only_real_attributes(make):
    ours, real = make(uhd_types, uhd_types), make(uhd.types, uhd.usrp)
    assert public(ours) <= public(real)
    for name in public(ours):
        if isinstance(getattr(ours, name), bool | float | str):
            assert getattr(ours, name) == getattr(real, name), name


@pytest.mark.parametrize("types", [uhd.types, uhd_types], ids=["real", "simulated"])
def test_habits_are_shared(types):
    command = types.StreamCMD(types.StreamMode.num_done)
    for name in ("num_samps", "time_spec"):
        with pytest.raises(TypeError):
            setattr(command, name, 1e5)
    with pytest.raises(TypeError):
        float(types.TimeSpec(1.0))
    assert types.RXMetadataErrorCode.none
    assert types.TimeSpec.from_ticks(10**12 + 7, 5e6).to_ticks(5e6) == 10**12 + 7


@pytest.mark.parametrize("ours", CLASSES, ids=lambda ours: ours.__name__)
def test_simulated_methods_have_a_real_signature(ours):
    for name in public(ours):
        shape = [
            p.default is not p.empty
            for p in inspect.signature(getattr(ours, name)).parameters.values()
        ]
        overloads = re.findall(rf"{name}\((.*)\) ->", getattr(CLASSES[ours], name).__doc__)
        assert shape in [
            ["=" in argument for argument in line.split(", ")] for line in overloads
        ], name


def test_every_device_method_that_we_call_is_simulated_and_real():
    called = set()
    for module in (beacon, front_end, radio, receiver):
        for node in ast.walk(ast.parse(Path(module.__file__).read_text())):
            if isinstance(node, ast.Attribute) and re.search(
                r"(?<!uhd\.)(usrp|streamer)$", ast.unparse(node.value)
            ):
                called.add(node.attr)
    assert len(called) > 20
    assert called <= set().union(*map(public, CLASSES))


def remote(settings):
    make = partial(receiver.UsrpReceiver, Hardware(), settings)
    return RemoteRadio(make, time, settings.receiver)


def assert_in_place(blocks):
    whole = [block for block in blocks if block.samples is not None]
    assert len(whole) >= len(blocks) / 2
    for block in whole:
        np.testing.assert_array_equal(block.samples, block.tick + np.arange(100_000))


def test_late_stamped_blocks_come_through_the_real_bindings(monkeypatch):
    monkeypatch.setenv("STUB_FAULTS", "1")
    with closing(remote(SURVEY)) as ours:
        assert ours.tuning == Tuning(5e6, 918e6, 40, "B205mini", "STUB")
        assert [(item.name, item.value) for item in ours.findings] == [("usb", 2)]
        ours.start(test_every=1000)
        blocks = [ours.next_block() for _ in range(20)]
        ours.finish()
    assert (blocks[13].lost_to, blocks[10].lost_to) == ("late", "overflow")
    assert_in_place(blocks)
    assert blocks[1].tick - blocks[0].tick == 333_333 + 7 - 42
    assert blocks[0].step_db == blocks[-1].step_db == 0 and any(b.is_test for b in blocks)


def test_the_master_clock_is_pinned():
    assert (
        radio.open_receiver(uhd, SURVEY.receiver, SURVEY.measure.band).usrp.get_master_clock_rate()
        == 40e6
    )


def test_the_schedule_outlives_an_abort_inside_uhd(monkeypatch, tmp_path):
    monkeypatch.setenv("STUB_ABORT_FILE", str(unplugged := tmp_path / "unplugged"))
    with closing(remote(SURVEY)) as ours:
        ours.start(test_every=1000)
        before = [ours.next_block() for _ in range(6)]
        unplugged.touch()
        with pytest.raises(RadioError, match=r"crashed.*usb rx6 submit failed"):
            ours.next_block()
        unplugged.unlink()
        assert ours.reopen(lambda: None)
        missed = list(ours.skip_missed())
        ours.resume()
        after = [ours.next_block() for _ in range(6)]
    blocks = [*before, *missed, *after]
    assert [block.slot for block in blocks] == list(range(len(blocks)))
    assert {block.lost_to for block in missed} == {"radio_absent"}
    assert np.diff([block.tick for block in blocks]) == pytest.approx(333_333, abs=45)
    assert_in_place(after)


def test_the_beacon_comes_through_the_real_bindings_without_a_gap(monkeypatch, tmp_path):
    monkeypatch.setenv("STUB_FAULTS", "1")
    monkeypatch.setenv("STUB_TX_FILE", str(sent := tmp_path / "sent"))
    stop = threading.Event()

    def stop_when_enough():
        while not (sent.exists() and sent.stat().st_size > 12_000_000):
            time.sleep(0.01)
        stop.set()

    threading.Thread(target=stop_when_enough, daemon=True).start()
    assert beacon.transmit(Hardware(), SURVEY, stop) >= 2
    raw = sent.read_bytes()
    assert raw.endswith(b"THE END.")
    samples = np.frombuffer(raw[:-8], np.complex64)
    frame = documented_frame() * 0.7 / np.abs(documented_frame()).max()
    np.testing.assert_allclose(samples, np.resize(frame, len(samples)), atol=1e-6)


def test_an_absent_radio_is_explained():
    absent = survey(receiver={"device_args": "type=b200,serial=ABSENT"})
    with pytest.raises(RadioError, match=r"USB|udev|firmware|another program"):
        remote(absent)


@pytest.mark.parametrize(
    ("ours", "real"),
    [
        (uhd_api.Usrp, BINDINGS.multi_usrp),
        (uhd_api.RxStreamer, BINDINGS.rx_streamer),
        (uhd_api.TxStreamer, BINDINGS.tx_streamer),
    ],
)
def test_the_typed_interface_names_only_real_methods(ours, real):
    assert public(ours) and public(ours) <= public(real)
