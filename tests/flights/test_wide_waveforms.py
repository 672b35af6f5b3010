"""Waveforms up to 56 MS/s, from `init` through the simulated radios to their readings."""

from types import SimpleNamespace

import numpy as np
import pytest

import radiosurvey
from radiosurvey.acquisition.beacon.settings import BeaconMeasure, sections_at
from radiosurvey.acquisition.core.errors import InputError, RadioError
from radiosurvey.acquisition.receivers.radio.probe import as_complex
from radiosurvey.acquisition.receivers.usrp.device import open_receiver, open_transmitter
from radiosurvey.acquisition.receivers.usrp.receiver import open_usrp
from radiosurvey.acquisition.survey_file import read_survey
from radiosurvey.processing.kinds import probe_for
from radiosurvey.processing.measures.beacon.channel.table import read_channels
from radiosurvey.sim.truth import block_truth
from radiosurvey.sim.world.settings import Propagation, Scene
from tests.builders import survey
from tests.flights.rig import bench


def test_plan_states_the_resolution_and_the_spacing_in_wavelengths(cli, tmp_path):
    cli("init", tmp_path, "--sample-rate", "20e6")
    cli("init", tmp_path, "--sample-rate", "56e6", "--force")
    output = cli("plan", tmp_path / "survey.toml", "-o", tmp_path)
    # 1,200 of 2,048 subcarriers are 32.8 MHz. At 4 m/s, 15 blocks a second, and 32.66 cm.
    assert "Delay resolution: 30 ns" in output and "up to 9.14 µs" in output
    assert "0.267 m (0.817 wavelengths)" in output
    assert "1.2 m (3.67 wavelengths)" in output and "12.5 GB" in output
    cli("init", tmp_path / "a", "--sample-rate", 56, error="between 1e+06 and 5.6e+07")
    cli("init", tmp_path / "a", "--sample-rate", 1e7, "--measure", "lte", error="no effect")


@pytest.mark.parametrize("rate_hz", [1e6, 5e6, 10e6, 20e6, 28e6, 40e6, 56e6])
def test_init_keeps_leakage_off_the_signal_and_the_prefix_long(tmp_path, rate_hz):
    made = read_survey(radiosurvey.init(tmp_path, sample_rate=rate_hz))
    waveform = made.part(BeaconMeasure).waveform
    assert waveform.prefix_samples / rate_hz >= 8e-6
    assert made.measure.findings(made.receiver) == []
    assert made.receiver.bytes_per_s <= 12e6


def test_an_lo_offset_on_the_signal_is_named_and_one_beyond_the_band_refused():
    edited = survey(waveform={"sample_rate_hz": 20e6})
    (finding,) = edited.measure.findings(edited.receiver)
    assert finding.remedy == "Set beacon.lo_offset_hz and receiver.lo_offset_hz to 7e6."
    for section in ("beacon", "receiver"):
        with pytest.raises(InputError, match=f"{section}.lo_offset_hz moves the signal"):
            survey(waveform={"sample_rate_hz": 30e6}, **{section: {"lo_offset_hz": 8e6}})


def test_usb_2_is_refused_above_its_rate():
    tree = SimpleNamespace(access_int=lambda _: SimpleNamespace(get=lambda: 2))
    radio = SimpleNamespace(get_tree=lambda: tree)
    uhd = SimpleNamespace(usrp=SimpleNamespace(MultiUSRP=lambda _: radio))
    wide = survey(**sections_at(20e6))
    with pytest.raises(RadioError, match="USB 2, which carries 13 MS/s"):
        open_receiver(uhd, wide.receiver, wide.measure.band)
    with pytest.raises(RadioError, match="USB 2"):
        open_transmitter(uhd, wide.measure.beacon, wide.measure.band, 0)


def test_the_widest_waveform_passes_its_checks_and_reads_its_true_power_and_delays(tmp_path):
    wide = survey(**sections_at(56e6))
    scene = Scene(Propagation.of(echoes=[(100e-9, 0)]))  # At 5 MS/s it would not be resolved.
    with bench(tmp_path, wide, speed=2, scene=scene) as hardware:
        instrument = open_usrp(hardware, wide, probe_for(wide))
        try:
            findings = {finding.name: finding.status for finding in instrument.check()}
            instrument.receiver.start(1000)
            blocks = [instrument.receiver.next_block() for _ in range(8)]
        finally:
            instrument.close()
    assert findings["radio"] == findings["beacon"] == findings["linearity"] == "pass"
    blocks = [block for block in blocks if block.samples is not None and not block.is_test]
    table = read_channels(
        lambda n: as_complex(blocks[n].samples), len(blocks), wide.measure.waveform
    )
    truth = block_truth(tmp_path / "sim", np.array([block.tick for block in blocks]))
    assert len(blocks) >= 4 and table["power_dbfs"] == pytest.approx(truth.power_dbfs, abs=0.1)
    assert table["delay_spread_s"] == pytest.approx(50e-9, rel=0.1)
    assert table["mean_delay_s"] == pytest.approx(50e-9, rel=0.1)
