"""The delays and responses of the beacon's channel, against the paths that made the samples."""

import csv

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import loadmat

import radiosurvey
from benchmarks.delay_accuracy import ROWS, run
from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.figures.response_plots import response_figure
from radiosurvey.figures.style import PLAIN
from radiosurvey.processing.batch import processing
from radiosurvey.processing.measures.beacon.channel.table import read_channels
from radiosurvey.processing.measures.beacon.power.tracking import read_blocks
from tests.builders import write_sigmf
from tests.channel_signals import Link, make_block, true_delays_s
from tests.signals import Scene, make_blocks

DELAYS_S, AMPLITUDES = np.array([0, 2.0e-6, 7.4e-6]), np.array([0.5j, 1, -0.3])
TRUE_MEAN_S, TRUE_SPREAD_S = true_delays_s(DELAYS_S, 20 * np.log10(np.abs(AMPLITUDES)))


def measured(link, delays_s, amplitudes, count=2):
    rng = np.random.default_rng(0)
    blocks = [make_block(link, delays_s, np.array(amplitudes), rng) for _ in range(count)]
    return read_channels(blocks.__getitem__, count, Waveform(**link.waveform))


@pytest.mark.parametrize(
    "name",
    [
        "Two equal paths",
        "An echo 20 dB down",
        "3 to 12 paths",
        "An echo beyond the prefix, up to 1 ms",
        "Oscillator 120 ppm off",
        "Fading at 80 Hz",
        "Impulses, a tone and bursts",
        "20 samples lost in each block",
        "ETU, 56 MS/s",
    ],
)
def test_resolved_paths_give_their_spread_at_10_db(name):
    table, mean_s, spread_s = run(*ROWS[name], 5, seed=7)
    assert table["delay_spread_s"] == pytest.approx(spread_s, rel=0.1)
    assert table["mean_delay_s"] == pytest.approx(mean_s, rel=0.1, abs=100e-9)
    assert np.isnan(table["delay_spread_limit_s"]).all()


@pytest.mark.parametrize("name", [name for name in ROWS if name.startswith("One path")])
def test_one_path_gets_a_limit_and_no_number(name):
    table, _, _ = run(*ROWS[name], 5, seed=7)
    assert np.isnan(table["delay_spread_s"]).all()
    assert (table["delay_spread_limit_s"] > 200e-9).all()


@settings(max_examples=25)
@given(st.floats(0.05, 4), st.floats(-20, 0), st.floats(0, 1))
def test_two_close_paths_are_right_or_limited(resolutions, echo_db, turn):
    delays_s = [0, resolutions * Link().resolution_s]
    _, spread_s = true_delays_s(delays_s, [0, echo_db])
    (row,) = measured(Link(), delays_s, [1, 10 ** (echo_db / 20) * np.exp(2j * np.pi * turn)], 1)
    if resolutions >= 2 or np.isfinite(row["delay_spread_s"]):
        assert resolutions > 0.9
        assert row["delay_spread_s"] == pytest.approx(spread_s, rel=0.1)
    else:
        assert spread_s < row["delay_spread_limit_s"] < 3 * Link().resolution_s


def test_an_echo_under_the_noise_is_within_the_limit():
    table = measured(Link(-18), [0, 40e-6], [1, 0.08])
    assert np.isfinite(table["power_dbfs"]).all() and np.isnan(table["delay_spread_s"]).all()
    assert (table["delay_spread_limit_s"] > true_delays_s([0, 40e-6], [0, -22])[1]).all()


def test_paths_count_down_to_30_db():
    counted, left = (measured(Link(20), [0, 20e-6], [1, 10 ** (db / 20)]) for db in (-28, -33))
    assert counted["delay_spread_s"] == pytest.approx(true_delays_s([0, 20e-6], [0, -28])[1], 0.1)
    assert np.isnan(left["delay_spread_s"]).all()


def test_the_channel_leaves_the_power_readings_as_they_are():
    blocks, _ = make_blocks(Scene(5, tone=True, stall_share=0.5), 4, 0)
    alone = read_blocks(blocks.__getitem__, 4, Waveform(), 3)
    both = read_channels(blocks.__getitem__, 4, Waveform(), 3, response=True)
    assert all(alone[name].tobytes() == both[name].tobytes() for name in alone.dtype.names)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Three paths, with a last block of noise, and a cable at the same level."""
    folder, rng = tmp_path_factory.mktemp("channel"), np.random.default_rng(1)
    blocks = [make_block(Link(snr), DELAYS_S, AMPLITUDES, rng) for snr in (20, 20, 20, -99)]
    cable = [make_block(Link(20), [0], np.ones(1), rng) for _ in range(12)]
    return (
        write_sigmf(folder / "paths.sigmf-meta", np.array(blocks)),
        write_sigmf(folder / "cable.sigmf-meta", np.array(cable)),
    )


def test_the_table_of_plain_sigmf_has_the_delays(cli, recordings, tmp_path):
    cli("process", *recordings, "--blocks-csv", tmp_path / "b.csv", "--jobs", 1)
    rows = list(csv.DictReader((tmp_path / "b.csv").read_text().splitlines()))
    paths, cable = ([row for row in rows if row["capture"] == n] for n in ("paths", "cable"))
    assert float(paths[0]["delay_spread_s"]) == pytest.approx(TRUE_SPREAD_S, rel=0.03)
    assert float(paths[0]["mean_delay_s"]) == pytest.approx(TRUE_MEAN_S, rel=0.03)
    assert paths[3]["delay_spread_s"] == paths[3]["delay_spread_limit_s"] == ""
    assert {row["delay_spread_s"] for row in cable} == {""}
    assert all(200e-9 < float(row["delay_spread_limit_s"]) < 220e-9 for row in cable)


def test_the_response_is_calibrated_and_exported(recordings, tmp_path):
    paths, cable = recordings
    radiosurvey.process(paths, tmp_path, response=True, reference=cable, reference_dbm=-60)
    data = (flight := radiosurvey.load(tmp_path / "paths.h5")).to_xarray(all=True)
    amplitudes = AMPLITUDES / np.linalg.norm(AMPLITUDES) / 1j * 1e-3  # -60 dBm, in sqrt(mW)
    truth = np.exp(-2j * np.pi * np.outer(data.response_hz - 918e6, DELAYS_S)) @ amplitudes
    assert data.response.units == "sqrt(mW)" and data.delay_profile_db.units == "dBm"
    assert np.abs(data.response[:3] - truth).mean() < 0.04e-3
    peaks_db = data.delay_profile_db[0].sel(delay_s=DELAYS_S, method="nearest")
    assert peaks_db.values == pytest.approx(20 * np.log10(np.abs(amplitudes)), abs=0.2)
    assert np.isnan(data.response[3]).all() and np.isnan(data.delay_profile_db[3]).all()

    for suffix in ("nc", "mat", "csv", "gpkg"):
        radiosurvey.export(flight, tmp_path / f"set.{suffix}", all=True)
    with xr.open_dataset(tmp_path / "set.nc") as stored:
        np.testing.assert_array_equal(stored.response_imag, data.response.imag)
        assert stored.response_real.units == "sqrt(mW)"
        np.testing.assert_array_equal(stored.delay_s, data.delay_s)
    matlab = loadmat(tmp_path / "set.mat", simplify_cells=True)
    for name in ("response", "response_hz", "delay_profile_db", "delay_s"):
        np.testing.assert_array_equal(matlab[name], data[name])
    again = radiosurvey.import_log(tmp_path / "set.csv")
    assert again.rows["delay_spread_s"][0] == flight.rows["delay_spread_s"][0]
    assert "response_hz" not in again.to_xarray().coords


def test_the_responses_are_drawn_and_replace_only_their_own_figure(cli, recordings, tmp_path):
    (flight,), (plain,) = (radiosurvey.process(recordings[0], response=r) for r in (True, False))
    profile = response_figure(flight.select(np.arange(3)), PLAIN).axes[1].lines[0]
    level_db, delay_us = profile.get_data()
    assert delay_us[level_db.argmax()] == pytest.approx(2.0)
    flight.save(path := tmp_path / "set.h5")
    cli("response", path, "-o", tmp_path / "fig.svg")
    cli("response", path, "-o", tmp_path / "fig.svg", error="--force")
    (tmp_path / "response.png").write_text("mine")
    cli("response", path, "-o", tmp_path, "--force", error="not even --force")
    with pytest.raises(radiosurvey.InputError, match="holds no responses"):
        radiosurvey.response(plain, tmp_path / "other")


def test_a_response_that_is_too_large_or_would_be_lost_is_refused(
    cli, recordings, tmp_path, monkeypatch
):
    paths, out = recordings[0], tmp_path / "out"
    cli("process", paths, "--response", "--blocks-csv", tmp_path / "b.csv", error="without -o")
    cli("process", paths, "--response", "--measure", "band", "-o", out, error="--response")
    monkeypatch.setattr(processing, "MAX_RESPONSE_BYTES", 10_000)
    cli("process", paths, "--response", "-o", out, error="the limit is")
    assert not list(out.glob("*"))
