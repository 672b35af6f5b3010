"""Flights with the radios that SoapySDR drives, held against the simulator's truth."""

from collections import Counter

import numpy as np
import pytest

from radiosurvey.acquisition.survey_file import changed, read_survey
from radiosurvey.processing.sets.flags import Flag
from tests.builders import survey
from tests.flights.rig import arguments, bench, fly, rms, vehicle_log


def small_survey(cli, folder, radio, **receiver):
    """What `init` writes for that radio, over a small area, with the beacon allowed."""
    cli("init", folder / "written.toml", "--radio", radio)
    small = survey().sections()
    return changed(
        read_survey(folder / "written.toml"),
        area=small["area"].model_dump(exclude_unset=True),
        flight={"check_line": False},
        waveform={"frequency_hz": 918e6},
        beacon={"gain_db": 60},
        receiver=receiver,
    )


def assert_right(flown):
    kept, capture = flown.set.kept, flown.capture
    assert kept.sum() > 100
    assert np.abs(flown.power_error_db[kept]).max() < 0.5
    assert rms(flown.power_error_db[kept]) < 0.15
    assert np.abs(flown.position_error_m[kept]).max() < 0.12
    off_s = (capture.tick - flown.truth.tick) / capture.header.tuning.sample_rate_hz
    assert np.abs(off_s[capture.sample_start >= 0]).max() < 0.005


def test_an_rtlsdr_flies_the_beacon_survey_that_init_writes(tmp_path, cli):
    flown = fly(tmp_path, small_survey(cli, tmp_path, "rtlsdr"), receiver_ppm=5)
    assert_right(flown)
    assert not flown.set.flagged(Flag.LOST | Flag.GAIN_TEST).any()
    assert flown.verdict.word == "good"
    (linearity,) = (item for item in flown.verdict.findings if item.name == "linearity")
    assert "not tested" in linearity.detail


def test_faults_of_a_stream_lose_blocks_and_spoil_no_reading(tmp_path, cli):
    faults = "overflow@12+1", "silent_loss@16+0.02", "overload@19+1", "radio_unplug@24+3"
    settings = small_survey(cli, tmp_path, "rtlsdr", block_samples=20_000)
    flown = fly(tmp_path, settings, *faults, receiver_ppm=-5)
    assert_right(flown)
    lost = Counter(flown.capture.lost_to)
    assert lost.keys() == {"", "overflow", "radio_absent"}
    assert 16 <= lost["overflow"] <= 28 and 45 <= lost["radio_absent"] <= 300
    assert flown.set.flagged(Flag.CLIPPED).sum() == pytest.approx(15, abs=2)
    assert (flown.set.rows["line"][flown.set.kept] == 4).sum() > 40
    assert "Survey: NOT recording" in vehicle_log(tmp_path)


@pytest.mark.parametrize("radio", ["hackrf", "airspy", "plutosdr"])
def test_each_radio_passes_its_check(tmp_path, cli, radio):
    allowed = {"search_network": True} if radio == "plutosdr" else {}
    with bench(tmp_path, small_survey(cli, tmp_path, radio, **allowed), speed=2, receiver_ppm=5):
        shown = cli(*arguments("check", tmp_path))
    assert "16 of 16 blocks" in shown and "heard in 16" in shown
