"""Flights with the radios that SoapySDR drives, held against the simulator's truth."""

from collections import Counter

import numpy as np
import pytest

from radiosurvey.acquisition.core.errors import RadioError
from radiosurvey.acquisition.receivers.radio.probe import as_complex
from radiosurvey.acquisition.receivers.radio.schedule import Schedule
from radiosurvey.acquisition.receivers.soapy.receiver import SoapyReceiver
from radiosurvey.acquisition.survey_file import changed, read_survey
from radiosurvey.processing.kinds import probe_for
from radiosurvey.processing.measures.tuning_error import tuning_error
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.sim.truth import true_power_dbfs
from tests.builders import stepping, survey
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
    assert (np.abs(flown.power_error_db) < 0.2 + 4 * flown.set.rows["std_error_db"])[kept].all()
    assert rms(flown.power_error_db[kept]) < 0.1
    assert np.abs(flown.position_error_m[kept]).max() < 0.12
    off_s = (capture.tick - flown.truth.tick) / capture.header.tuning.sample_rate_hz
    assert np.abs(off_s[capture.sample_start >= 0]).max() < 0.005


def test_an_rtlsdr_flies_the_beacon_survey_that_init_writes(tmp_path, cli):
    flown = fly(tmp_path, small_survey(cli, tmp_path, "rtlsdr"), receiver_ppm=120)
    assert_right(flown)
    assert not flown.set.flagged(Flag.LOST | Flag.GAIN_TEST).any()
    assert flown.verdict.word == "good"
    (linearity,) = (item for item in flown.verdict.findings if item.name == "linearity")
    assert linearity.status == "untested" and "not tested" in linearity.detail
    truth, kept, settings = flown.truth, flown.set.kept, flown.set.info.survey
    field_dbfs = true_power_dbfs(settings, 0, truth.latitude_deg[kept], truth.longitude_deg[kept])
    assert np.median(field_dbfs - flown.set.value_db) == pytest.approx(0, abs=0.5)
    assert tuning_error(flown.capture).ppm == pytest.approx(120, abs=10)


def test_faults_of_a_stream_lose_blocks_and_spoil_no_reading(tmp_path, cli):
    faults = "overflow@11+1", "silent_loss@14+0.02", "overload@17+1", "radio_unplug@20+5"
    settings = small_survey(cli, tmp_path, "rtlsdr", block_samples=20_000)
    flown = fly(tmp_path, settings, *faults, receiver_ppm=-120)
    assert_right(flown)
    lost = Counter(flown.capture.lost_to)
    assert lost.keys() == {"", "overflow", "radio_absent"}
    assert 16 <= lost["overflow"] <= 28 and 75 <= lost["radio_absent"] <= 300
    assert flown.set.flagged(Flag.CLIPPED).sum() == pytest.approx(15, abs=2)
    assert (flown.set.rows["line"][flown.set.kept] == 4).sum() > 40
    assert "Survey: NOT recording" in vehicle_log(tmp_path)


@pytest.mark.parametrize("radio", ["hackrf", "plutosdr"])
def test_each_radio_passes_its_check(tmp_path, cli, radio):
    allowed = {"search_network": True} if radio == "plutosdr" else {}
    with bench(tmp_path, small_survey(cli, tmp_path, radio, **allowed), speed=2):
        shown = cli(*arguments("check", tmp_path))
    assert "16 of 16 blocks" in shown and "heard in 16" in shown


def test_an_idle_radio_is_missed_when_it_leaves_and_steps_when_it_records(tmp_path, cli):
    settings = small_survey(cli, tmp_path, "rtlsdr", blocks_per_s=5)
    with bench(tmp_path, settings, "radio_unplug@1+1000") as hardware:
        radio = SoapyReceiver(hardware, stepping(settings, (918e6, 930e6)))
        now_s, rate_hz = hardware.clock.monotonic_ns() / 1e9, settings.measure.band.sample_rate_hz
        radio.start(Schedule(round((now_s + 1) * rate_hz), rate_hz / 5, 30), 0)
        blocks = [radio.next_block() for _ in range(6)]
        radio.finish()
        hardware.clock.sleep(4)
        radio.exchange_clocks()
        hardware.clock.note_arming()  # Faults count from it.
        hardware.clock.sleep(4)
        with pytest.raises(RadioError, match="sends no samples"):
            radio.exchange_clocks()
    whole, probe = [block for block in blocks if not block.lost_to], probe_for(settings)
    heard = {
        (block.frequency_hz, np.isfinite(probe(as_complex(block.samples), 918e6).power_dbfs))
        for block in whole
    }
    assert len(whole) >= 4 and heard == {(918e6, True), (930e6, False)}
