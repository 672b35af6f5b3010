"""Linearity tests, on a converter that really clips before its filters, and on real fading."""

from pathlib import Path

import numpy as np
import pytest
from scipy.signal import resample, resample_poly

from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.processing.importers.published import import_published
from radiosurvey.processing.measures.beacon.power.tracking import empty_table, read_blocks
from radiosurvey.processing.measures.blocks import TEST, Blocks
from radiosurvey.processing.measures.saturation import screened
from radiosurvey.processing.measures.screening import screen
from radiosurvey.processing.sets.flags import Flag
from tests.signals import documented_frame, noise

BEACON_DBFS = -45


def with_tests(count, every):
    tests = np.zeros(count, TEST)
    tests["used"][2::every], tests["step_db"][2::every] = True, 10
    return Blocks(
        Path(), "", np.zeros(count), np.zeros(count), tests=tests, frequency_hz=np.zeros(count)
    )


def received(rng, blocker, step_db):
    """Sampled at 20 MS/s beside a blocker 7 MHz away, clipped, and filtered down to 5 MS/s."""
    beacon = np.tile(resample(documented_frame(), 4 * 15_360), 2)[: 4 * 16_400]
    beacon *= 10 ** (BEACON_DBFS / 20) / beacon.std()
    analogue = beacon + noise(rng, len(beacon), 1e-5)
    analogue += blocker(len(beacon)) * np.exp(2j * np.pi * 0.3537 * np.arange(len(beacon)))
    clipped = (analogue * 10 ** (-step_db / 20)).view(float).clip(-1, 1).view(complex)
    filtered = resample_poly(clipped, 1, 4, window=("kaiser", 10))[200:-200]
    return (filtered * 10 ** (step_db / 20)).astype(np.complex64)


@pytest.mark.parametrize("kind", ["carrier", "noise-like"])
def test_readings_beside_a_blocker_are_right_or_flagged(kind):
    rng, blocks = np.random.default_rng(0), with_tests(60, every=5)

    def blocker(count):
        return 1.3 if kind == "carrier" else resample(noise(rng, count // 8, 0.8), count)

    samples = [
        received(rng, blocker if 20 <= n < 40 else lambda _: 0.5, step_db)
        for n, step_db in enumerate(blocks.tests["step_db"])
    ]
    table = read_blocks(samples.__getitem__, len(samples), Waveform())
    assert np.sum(np.abs(table["power_dbfs"] - BEACON_DBFS) > 0.5) > 10  # The fault is real.
    table = screened(table, blocks).table
    assert np.nanmax(np.abs(table["power_dbfs"] - BEACON_DBFS)) < 0.1
    saturated = np.flatnonzero(table["flags"] == Flag.SATURATED)
    assert saturated[[0, -1]].tolist() == [18, 41]


def flagged(level_db, compression_db, step_error_db=0.0, thermal_dbfs=-90):
    """The converter's own noise is at -68 dBFS, so by default the noise tells nothing."""
    table, blocks = empty_table(len(level_db), 0), with_tests(len(level_db), every=30)
    table["power_dbfs"] = level_db - np.where(blocks.tests["used"], -step_error_db, compression_db)
    thermal_dbfs = thermal_dbfs + table["power_dbfs"] - level_db
    noise = 10 ** (thermal_dbfs / 10) + 10 ** ((blocks.tests["step_db"] - 68) / 10)
    table["noise_dbfs"] = 10 * np.log10(noise) + np.random.default_rng(2).normal(
        0, 0.05, len(noise)
    )
    table["flags"] = 0
    return screened(table, blocks).table["flags"] == Flag.SATURATED


@pytest.mark.parametrize("step_error_db", [-1.5, 0, 1.5])
def test_slight_compression_shows_if_it_lasts_whatever_the_radios_own_step(step_error_db):
    level_db = np.random.default_rng(1).normal(-50, 0.7, 9000)
    assert not flagged(level_db, 0, step_error_db).any()
    inside = (np.arange(9000) >= 3000) & (np.arange(9000) < 4500)
    found = flagged(level_db, 2.0 * inside, step_error_db)
    assert found[inside].mean() > 0.85 and found[~inside].mean() < 0.02


def test_a_strong_beacons_own_skirt_is_no_sign_of_saturation():
    table, blocks = empty_table(600, 0), with_tests(600, every=30)
    table["power_dbfs"], table["flags"] = -20.0, 0
    table["noise_dbfs"] = np.where(blocks.tests["used"] & (np.arange(600) > 450), -60, -55)
    assert not np.any(screened(table, blocks).table["flags"] == Flag.SATURATED)


def test_the_fading_of_real_flights_neither_mimics_nor_hides_compression(data):
    flights = [import_published(path).value_db for path in data.glob("published/usrp/*.pickle")]
    assert len(flights) == 26
    for level_db in flights:
        level_db = level_db - level_db.max() - 25  # They are uncalibrated.
        inside = np.arange(len(level_db)) // 150 % 8 == 1  # Ten seconds at a time.
        loud_dbfs = np.where(np.arange(len(level_db)) % 2000 < 1000, -58, -45)
        assert flagged(level_db, 0, 1.0, loud_dbfs).mean() < 0.02
        assert flagged(level_db, 3.0 * inside, thermal_dbfs=-58)[inside].mean() > 0.95


def test_a_block_that_is_cut_is_judged_as_the_whole_one():
    table, blocks = empty_table(60, 0), with_tests(60, every=5)
    table["power_dbfs"], table["noise_dbfs"], table["std_error_db"] = BEACON_DBFS, -60, 0.02
    table["flags"] = 0
    table["power_dbfs"][20:40] -= 3 * ~blocks.tests["used"][20:40]  # Compressed, but for the tests.
    whole, thirds = screened(table, blocks).table["flags"], np.repeat(np.arange(60), 3)
    cut = screen(table[thirds], blocks[thirds], 3)[0]
    assert cut.tolist() == whole[thirds].tolist()
    assert set(cut[60:120]) == {Flag.SATURATED, Flag.GAIN_TEST} and cut[0] == 0


def test_a_test_is_compared_with_its_own_tuning():
    table, blocks = empty_table(120, 0), with_tests(120, every=6)
    blocks.frequency_hz[:] = np.where((np.arange(120) - 1) % 6 < 3, 100e6, 200e6)
    table["power_dbfs"] = np.where(blocks.frequency_hz == 100e6, -30, -50)
    table["noise_dbfs"], table["std_error_db"], table["flags"] = -60, 0.02, 0
    table["power_dbfs"][37:82] -= 3 * ~blocks.tests["used"][37:82]
    saturated = screen(table, blocks, 1)[0] == Flag.SATURATED
    assert saturated[[43, 45, 73]].all() and not saturated[blocks.frequency_hz == 200e6].any()
    assert not saturated[:30].any() and not saturated[90:].any()
