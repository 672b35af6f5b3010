"""The settings of SoapySDR's radios, and what their modules are told."""

import os
import signal
import threading
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from radiosurvey.acquisition.core.errors import InputError, RadioError
from radiosurvey.acquisition.core.hardware import Hardware
from radiosurvey.acquisition.receivers.radio import driver_process
from radiosurvey.acquisition.receivers.radio.instrument import suggested_gain_db
from radiosurvey.acquisition.receivers.radio.probe import as_complex, headroom_db, level_dbfs
from radiosurvey.acquisition.receivers.radio.remote import RemoteRadio
from radiosurvey.acquisition.receivers.soapy.device import SoapyDevice
from radiosurvey.acquisition.receivers.soapy.models import MODELS, RADIOS
from radiosurvey.acquisition.receivers.soapy.receiver import SoapyReceiver
from radiosurvey.acquisition.survey_file import EXAMPLES, changed, example_with, read_survey
from radiosurvey.processing.measures.beacon.power.conditioning import condition
from radiosurvey.processing.measures.blocks import Blocks
from radiosurvey.processing.measures.screening import blank_faint
from radiosurvey.processing.sets.flags import Flag
from tests.signals import noise


def example(radio, waveform=None, **receiver):
    return changed(example_with(radio, "beacon"), receiver=receiver, waveform=waveform or {})


def module(found=({"serial": "1"},), rates_hz=(2.5e6, 10e6), rate_error=0.0):
    """A module that echoes its settings."""
    soapy = MagicMock()
    device, soapy.Device.enumerate.return_value = soapy.Device.return_value, found
    device.getSampleRate = lambda *_: device.setSampleRate.call_args.args[2] * (1 + rate_error)
    device.getFrequency = lambda *_: device.setFrequency.call_args.args[2]
    reach = SimpleNamespace(minimum=lambda: 1e6, maximum=lambda: 6e9)
    device.getFrequencyRange.return_value, device.listSampleRates.return_value = [reach], rates_hz
    device.activateStream.return_value, device.readStream.return_value.ret = 0, 100
    return soapy


def opened(soapy, radio, **receiver):
    allowed = {"search_network": True} if radio == "plutosdr" else {}
    survey = example(radio, **allowed | receiver)
    return SoapyDevice(soapy, survey.receiver, survey.measure.band)


@pytest.mark.parametrize("measure", EXAMPLES)
@pytest.mark.parametrize("radio", RADIOS)
def test_init_writes_a_survey_that_fits_the_radio(cli, tmp_path, radio, measure):
    cli("init", tmp_path, "--radio", radio.upper(), "--measure", measure)
    survey = read_survey(tmp_path / "survey.toml")
    assert survey.receiver.device_args == f"driver={RADIOS[radio][0]}"
    assert survey.measure.name == measure


def test_init_names_the_radios_and_replaces_its_own_example(cli, tmp_path):
    assert all(name in cli("init", "--help") for name in RADIOS)
    cli("init", tmp_path, "--radio", "sdrplay", error="must be one of usrp, rtlsdr")
    cli("init", tmp_path, "--radio", "lime", "--cellular", error="--radio")
    cli("init", tmp_path, "--radio", "lime")
    cli("init", tmp_path, "--radio", "usrp", "--force")
    assert read_survey(tmp_path / "survey.toml").receiver.name == "usrp"


@pytest.mark.parametrize(
    ("radio", "keys", "cause"),
    [
        ("rtlsdr", {"device_args": "driver=remote"}, "driver must be one of rtlsdr"),
        ("rtlsdr", {"device_args": "driver="}, "key=value"),
        ("rtlsdr", {"device_args": "driver=rtlsdr,driver=remote"}, "each key once"),
        ("rtlsdr", {"device_args": "driver=rtlsdr,remote=127.0.0.1"}, "takes serial, not remote"),
        ("airspy", {"device_args": "driver=airspy,biastee=true"}, "not biastee"),
        ("rtlsdr", {"device_args": "rtlsdr"}, "driver=rtlsdr"),
        ("rtlsdr", {"device_args": ""}, "driver=rtlsdr"),
        ("rtlsdr", {"gain_db": 31.3}, "from 0 to 49 in steps of 1"),
        ("hackrf", {"gain_db": 41}, "in steps of 2"),
        ("lime", {"antenna": "RX2"}, "LNAW or LNAH"),
        ("rtlsdr", {"lo_offset_hz": 1e6}, "unknown key receiver.lo_offset_hz"),
        ("rtlsdr", {"search_network": True}, "no effect on the RTL-SDR"),
        ("rtlsdr", {"waveform": {"sample_rate_hz": 5e6}}, "init --radio rtlsdr"),
        ("airspy", {"waveform": {"sample_rate_hz": 5e6}}, "2.5 or 3 or 6 or 10 MS/s, not 5"),
        ("rtlsdr", {"waveform": {"frequency_hz": 2.4e9}}, "not to 2400"),
        ("rtlsdr", {"waveform": {"used_subcarriers": 900}}, "fills 88%"),
    ],
)
def test_what_a_radio_cannot_do_is_refused_in_one_message(radio, keys, cause):
    with pytest.raises(InputError, match=cause):
        example(radio, **keys)


def test_a_device_string_may_be_typed_loosely():
    receiver = example(
        "hackrf", device_args=" Driver = HackRF, SERIAL=aB1, ", antenna="tx/rx"
    ).receiver
    assert receiver.arguments == {"driver": "hackrf", "serial": "aB1"}


def test_a_pluto_is_not_searched_for_unasked():
    with pytest.raises(RadioError, match="search_network = true"):
        opened(soapy := module(), "plutosdr", search_network=False)
    assert not soapy.mock_calls


@pytest.mark.parametrize(
    ("soapy", "cause"),
    [
        (module(found=[]), "soapysdr-module-airspy is installed"),
        (module(found=[{"serial": "a"}, {"serial": "b"}]), "serial=a, serial=b"),
        (module(rates_hz=(6e6, 3e6)), "takes 3 or 6 MS/s, not 2.5"),
        (module(rate_error=0.01), "turned the sample rate"),
    ],
)
def test_a_radio_that_will_not_do_is_explained(soapy, cause):
    with pytest.raises(RadioError, match=cause):
        opened(soapy, "airspy")


def test_gains_are_split_into_steps_that_the_hardware_has():
    for gain_db in example("hackrf").receiver.gains_db:
        parts = MODELS["hackrf"].gains(gain_db)
        assert parts["LNA"] in range(0, 41, 8) and parts["VGA"] in range(0, 63, 2)
        assert sum(parts.values()) == gain_db and parts["AMP"] == 0
    for gain_db in example("airspy").receiver.gains_db:
        parts = MODELS["airspy"].gains(gain_db).values()
        assert sum(parts) == gain_db and max(parts) <= 15


def test_a_known_clock_error_is_tuned_out():
    soapy = module()
    assert opened(soapy, "rtlsdr", clock_error_ppm=60).tuning.frequency_hz == 918e6
    asked_hz = soapy.Device.return_value.setFrequency.call_args.args[2]
    assert asked_hz * (1 + 60e-6) == pytest.approx(918e6, abs=1)


def converted(radio, samples):
    """Through that radio's converter, as its module's source scales it, and into a capture."""
    counts, scale, kind = {
        "rtlsdr": (128, 1, np.int8),
        "hackrf": (128, 1, np.int8),
        "airspy": (2048, 16, np.int16),
        "plutosdr": (2048, 1, np.int16),
        "lime": (2048, 16, np.int16),
        "bladerf": (2048, 1, np.int16),
    }[radio]
    levels = np.rint(samples.view(np.float32) * counts).clip(-counts, counts - 1) * scale
    device = opened(module(), radio)
    return device.stored(levels.astype(kind).view(device.new_buffer(0).dtype))


@pytest.mark.parametrize("radio", MODELS)
def test_full_scale_is_0_dbfs_and_clipping_shows(radio):
    rng = np.random.default_rng(0)
    clean, clipped = (as_complex(converted(radio, noise(rng, 80_000, p))) for p in (0.01, 0.3))
    assert level_dbfs(clean) == pytest.approx(-20, abs=0.15) and not condition(clean).flags
    assert condition(clipped).flags == Flag.CLIPPED and headroom_db(clipped) < 0.01
    parts = clipped.view(np.float32)
    assert min(-parts.min(), parts.max()) > 0.999


def test_a_block_is_flagged_before_eight_bits_bend_its_level(tmp_path):
    rng, tone = np.random.default_rng(1), np.exp(0.3j * np.arange(200_000)).astype(np.complex64)
    deviations = np.repeat([0.15, 0.25, 0.35, 0.45, 0.55, 1.0], 2)  # Of the noise, in counts.
    offsets = np.tile([0, 0.5 + 0.5j], 6)
    heard = [
        (0.1 * tone + noise(rng, len(tone), 2 * deviation**2) + np.complex64(offset)) / 128
        for deviation, offset in zip(deviations, offsets, strict=True)
    ]
    converted("rtlsdr", np.concatenate(heard).astype(np.complex64)).tofile(tmp_path / "data")
    starts, counts = np.arange(12) * len(tone), np.full(12, len(tone))
    least_dbfs = example("rtlsdr").receiver.min_dbfs
    blocks = Blocks(tmp_path / "data", "ci16_le", starts, counts, min_dbfs=least_dbfs)
    table = np.zeros(12, [("power_dbfs", "f8"), ("flags", "u4")])
    table["power_dbfs"] = [
        20 * np.log10(abs(np.vdot(tone, blocks.read(n))) / len(tone)) for n in range(12)
    ]
    errors_db = np.abs(table["power_dbfs"] - 20 * np.log10(0.1 / 128))
    blank_faint(table, blocks)
    kept = table["flags"] != Flag.TOO_FAINT
    assert kept[-4:].all() and errors_db[kept].max() < 0.6 and errors_db[~kept].max() > 3
    assert np.isnan(table["power_dbfs"][~kept]).all()


def test_the_manual_states_the_table():
    manual = (Path(__file__).parents[3] / "docs/radios.md").read_text()
    for driver, m in MODELS.items():
        reach = f"{m.range_hz[0] / 1e6:g} to {m.range_hz[1] / 1e6:g}"
        rates = f"{str(m.rates).removesuffix(' MS/s')} ({m.rate_hz / 1e6:g})"
        gains, told = f"0 to {m.max_gain_db} ({m.gain_db})", "Yes" if m.reports_overflow else "No"
        cells = m.title, f"`{driver}`", reach, rates, m.bits, f"{m.usable_share:g}", gains
        row = " | ".join(map(str, (*cells, f"{m.clock_ppm:g}", f"{m.settle_s * 1e3:g}", told)))
        assert f"| {row} |" in manual


def test_a_radios_key_without_its_driver_is_explained(cli, tmp_path):
    cli("init", path := tmp_path / "survey.toml", "--radio", "rtlsdr")
    path.write_text(path.read_text().replace('"driver=rtlsdr"', '"serial=1"'))
    with pytest.raises(InputError, match=r"clock_error_ppm for the radio .* has driver="):
        read_survey(path)


@pytest.mark.parametrize(
    ("room_db", "quietest_dbfs", "gain_db"),
    [(17, -20, 22), (17, -40, 27), (17, -50, 35), (0, -30, 17), (40, -48, 45), (60, -48, 49)],
)
def test_the_suggested_gain_keeps_quiet_blocks_readable(room_db, quietest_dbfs, gain_db):
    assert suggested_gain_db(example("rtlsdr").receiver, room_db, quietest_dbfs) == gain_db


def hanging_receiver(call):
    """A receiver whose module never returns from one call, once it has been opened."""
    soapy, hardware = module(), Hardware()
    hardware.driver, soapy.Device.return_value.getHardwareKey = lambda _: soapy, lambda: "R820T"
    receiver = SoapyReceiver(hardware, example("rtlsdr"))
    setattr(soapy.Device.return_value, call, lambda *_: threading.Event().wait())
    return receiver


def test_a_module_that_hangs_is_ended_and_the_radio_opened_again(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]), prepend=os.pathsep)
    radio = RemoteRadio(partial(hanging_receiver, "readStream"), time, example("rtlsdr").receiver)
    with closing(radio):
        child = radio._process._process
        radio.start(30)
        with monkeypatch.context() as hurried, pytest.raises(RadioError, match="gave no answer"):
            hurried.setattr(driver_process, "_CALL_S", 0.3)
            hurried.setattr(driver_process, "_EXIT_S", 0.1)
            radio.next_block()
        assert child.returncode == -signal.SIGKILL and radio.reopen(lambda: None)
        assert {block.lost_to for block in radio.skip_missed()} == {"radio_absent"}
