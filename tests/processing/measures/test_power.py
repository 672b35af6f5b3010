"""The estimator against tests/signals.py. benchmarks/power_accuracy.py has the larger runs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.acquisition.beacon.waveform import frame
from radiosurvey.processing.measures.beacon.power.tracking import read_blocks
from radiosurvey.processing.sets.flags import Flag
from tests.signals import NOISE_DBFS, Scene, make_blocks, make_mix, noise


def read(blocks, subbands=0, waveform=None):
    return read_blocks(blocks.__getitem__, len(blocks), waveform or Waveform(), subbands)


def errors(scene, count=30, seeds=(1, 2)):
    made = [make_blocks(scene, count, seed) for seed in seeds]
    table = np.concatenate([read(blocks) for blocks, _ in made])
    return table["power_dbfs"] - np.concatenate([truth for _, truth in made]), table


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


@pytest.mark.parametrize(("snr_db", "most_db"), [(20, 0.05), (-10, 0.1), (-20, 0.28), (-30, 0.9)])
def test_accuracy_from_a_cold_start(snr_db, most_db):
    error_db, table = errors(Scene(snr_db), 50, seeds=(1, 2, 3))
    assert np.isfinite(error_db).mean() >= 0.97
    assert rms(error_db) <= most_db
    assert snr_db < -20 or abs(np.nanmean(error_db)) < 0.05
    assert 0.7 < rms(error_db / table["std_error_db"]) < 1.3
    assert np.nanmedian(table["noise_dbfs"]) == pytest.approx(NOISE_DBFS, abs=0.2)
    assert np.nanmedian(table["snr_db"]) == pytest.approx(snr_db, abs=0.3)


@pytest.mark.parametrize(
    ("snr_db", "ppm"), [(20, 17), (20, -20), (20, 22), (0, 89), (20, -120), (-25, 10), (-25, 120)]
)
def test_a_cheap_oscillator_costs_no_accuracy(snr_db, ppm):
    error_db, table = errors(Scene(snr_db, ppm=ppm), 5, seeds=[1])
    assert table["offset_hz"] == pytest.approx(918 * ppm + 3, abs=8)
    assert np.abs(error_db).max() < {20: 0.05, 0: 0.1, -25: 1.1}[snr_db]


def test_a_radio_that_is_tuned_beside_the_beacon_reads_it_too():
    error_db, _ = errors(Scene(0, ppm=0, detuned_hz=-90e3), 5, seeds=[1])
    assert np.abs(error_db).max() < 0.1


@pytest.mark.parametrize(
    "scene", [Scene(40, ppm=140), Scene(-12, ppm=-170), Scene(20, 0, 3e5, doppler_hz=80)]
)
def test_a_beacon_beyond_the_range_searched_gives_a_true_limit(scene):
    (block,), (truth_dbfs,) = make_blocks(scene, 1, 1)
    (row,) = read([block])
    assert row["flags"] == Flag.BELOW_LIMIT and truth_dbfs < row["limit_dbfs"] < truth_dbfs + 8


@pytest.mark.parametrize(
    ("impairment", "most_db"),
    [
        ({"propeller": (200, 0.6)}, 0.05),
        ({"propeller": (390, 0.6)}, 0.05),
        ({"doppler_hz": 80}, 0.07),
        ({"step_db": 10}, 0.35),
        ({"step_db": 10, "step_in_receiver": True}, 0.35),
        ({"hopper_db": 25}, 0.25),
        ({"far_echo": (600, 1), "echoes": 0}, 0.2),
        ({"far_echo": (3000, 1), "doppler_hz": 80}, 0.4),
    ],
    ids=str,
)
def test_a_reading_is_the_blocks_mean_power(impairment, most_db):
    error_db, table = errors(Scene(20, **impairment), 15, seeds=[1])
    assert np.abs(error_db).max() < most_db
    assert np.abs(error_db / table["std_error_db"]).max() < 4
    assert np.all(table["flags"] & Flag.FAR_ECHO != 0) == ("far_echo" in impairment)
    assert "far_echo" in impairment or np.mean(table["flags"] & Flag.TIMING_JUMP != 0) < 0.15


def test_readings_are_right_or_flagged_in_random_mixes_of_all_impairments():
    mixes = [make_mix(seed) for seed in range(3)]
    table = np.concatenate([read(blocks) for blocks, _ in mixes])
    truth_dbfs = np.concatenate([truth for _, truth in mixes])
    assert not np.any(table["limit_dbfs"] < truth_dbfs)
    is_read = np.isfinite(table["power_dbfs"])
    error_db, stated_db = np.abs(table["power_dbfs"] - truth_dbfs), table["std_error_db"]
    assert is_read.mean() > 0.95 and not np.any((error_db > 0.5) & (error_db > 4 * stated_db))
    assert 0.62 < np.mean((error_db < stated_db)[is_read]) < 0.85
    assert np.mean((error_db < 2 * stated_db)[is_read]) > 0.92


def stepped(scene, seed, at, step_db):
    """Four blocks whose receiver's gain steps at one sample, and the beacon's mean power."""
    blocks, truth_dbfs = make_blocks(scene, 4, seed)
    blocks[:, at:] *= 10 ** (step_db / 20)
    share = 1 - at / blocks.shape[1]
    return blocks, truth_dbfs + 10 * np.log10(1 - share + share * 10 ** (step_db / 10))


@pytest.mark.parametrize(
    ("burst", "step_db"),
    [(slice(70_000, 96_000), 7), (slice(92_000, None), 9), (slice(70_000, None), -6)],
)
def test_a_step_of_gain_under_a_burst_gives_no_wrong_reading(burst, step_db):
    blocks, truth_dbfs = stepped(Scene(-8, ppm=0), 1, burst.start + 1000, step_db)
    blocks[1:, burst] += noise(np.random.default_rng(1), len(blocks[0, burst]), 0.1)
    table = read(blocks)
    error_db = np.abs(table["power_dbfs"] - truth_dbfs)
    assert error_db[0] < 0.5 and not np.any(error_db > 4 * table["std_error_db"])
    assert np.isnan(table["limit_dbfs"]).all()


@pytest.mark.parametrize(
    ("scene", "seed", "index"),
    [
        (
            Scene(
                -24.4,
                -19.4,
                echo_samples=92.7,
                echoes=1,
                doppler_hz=18.7,
                step_db=8.3,
                step_in_receiver=True,
                impulses=True,
            ),
            [50086, 7],
            1,
        ),
        (
            Scene(
                -13.4,
                -54.0,
                echo_samples=148.4,
                echoes=1,
                far_echo=(761.3, 0.7),
                step_db=3.5,
                step_in_receiver=True,
                tone=True,
                loss_share=0.5,
                burst_db=11.6,
            ),
            [50036, 1],
            1,
        ),
        (
            Scene(
                -10.7,
                -55.9,
                echo_samples=205.3,
                doppler_hz=12.6,
                propeller=(377.5, 0.5),
                step_db=5.0,
                step_in_receiver=True,
                hopper_db=12.4,
            ),
            [50063, 22],
            0,
        ),
    ],
    ids=["noise that steps", "a burst that ends a piece", "a weak and narrow hopper"],
)
def test_uneven_noise_is_not_taken_for_a_beacon_that_varies(scene, seed, index):
    (heard,), _ = make_blocks(Scene(0, scene.ppm), 1, 1)
    blocks, truth_dbfs = make_blocks(scene, index + 1, seed)
    _, row = read([heard, blocks[index]])
    is_right = abs(row["power_dbfs"] - truth_dbfs[index]) < 3 * row["std_error_db"]
    assert is_right or row["limit_dbfs"] > truth_dbfs[index]


def test_a_limit_allows_for_a_step_of_gain():
    (heard,), _ = make_blocks(Scene(0, ppm=0), 1, 1)
    blocks, _ = stepped(Scene(None), 1, 50_000, 9)
    level = read([heard, *make_blocks(Scene(None), 4, 1)[0]])["limit_dbfs"][1:]
    rise_db = read([heard, *blocks])["limit_dbfs"][1:] - level
    assert (rise_db > 10 * np.log10((1 + 10**0.9) / 2)).all() and (rise_db < 12).all()


def test_a_beacon_that_stops_is_measured_while_it_transmits():
    (block,), (truth_dbfs,) = make_blocks(Scene(35, ppm=0), 1, 1)
    (silence,), _ = make_blocks(Scene(None), 1, 2)
    for rest in (silence, np.zeros_like(block)):
        (row,) = read([np.concatenate([block[:60_000], rest[60_000:]])])
        assert row["power_dbfs"] == pytest.approx(truth_dbfs, abs=0.1)


def test_coarse_samples_are_not_taken_for_clipped_ones():
    codes = np.random.default_rng(0).integers(-8, 9, 200_000)
    (row,) = read([(codes / 128).astype("f4").view("c8")])
    assert row["flags"] == Flag.BELOW_LIMIT


@pytest.mark.parametrize(
    ("scene", "flag"),
    [
        (Scene(0, impulses=True), Flag.BLANKED),
        (Scene(0, tone=True), Flag.NARROWBAND),
        (Scene(0, stall_share=1), Flag.TIMING_JUMP),
        (Scene(25, stall_share=1), Flag.TIMING_JUMP),
        (Scene(0, impulses=True, tone=True, stall_share=0.25), Flag.BLANKED),
        (Scene(0, loss_share=1), Flag.TIMING_JUMP),
        (Scene(0, burst_db=10), Flag.BLANKED),
        (Scene(0, burst_db=30), Flag.BLANKED),
        (Scene(10, echo_samples=256), 0),
        (Scene(10, echo_samples=200, echoes=10), 0),
        (Scene(10, echo_samples=1, echoes=2, doppler_hz=12), 0),
    ],
)
def test_a_fault_is_repaired_and_flagged(scene, flag):
    error_db, table = errors(scene, 20)
    assert np.isfinite(error_db).all()
    assert np.abs(error_db).max() < 0.25
    assert not flag or np.mean(table["flags"] & flag != 0) > 0.7


def test_a_modulated_narrowband_interferer_is_cut_out():
    blocks, truth = make_blocks(Scene(-10, echoes=0), 10, 1)
    spectra = np.fft.fft(noise(np.random.default_rng(0), blocks.size, 1).reshape(blocks.shape))
    spectra[:, 3600:] = 0  # 180 kHz, 6 dB above the noise
    table = read((blocks + np.fft.ifft(spectra) * 10 ** ((NOISE_DBFS + 20.4) / 20)).astype("c8"))
    assert np.abs(table["power_dbfs"] - truth).max() < 0.35
    assert all(table["flags"] & Flag.NARROWBAND)


def test_spoiled_blocks_give_neither_reading_nor_limit():
    blocks, _ = make_blocks(Scene(20), 5, 1)
    blocks[0] = blocks[0].view(np.float32).clip(-0.07, 0.07).view(np.complex64)
    blocks[1, 5], blocks[2] = np.nan, 0
    table = read([*blocks[:3], None, blocks[4, :5000]])
    assert table["flags"].tolist() == [
        Flag.CLIPPED,
        Flag.CORRUPT,
        Flag.CORRUPT,
        Flag.LOST,
        Flag.CORRUPT,
    ]
    assert np.isnan(table["power_dbfs"]).all() and np.isnan(table["limit_dbfs"]).all()


@pytest.mark.parametrize("scene", [Scene(None), Scene(None, tone=True, impulses=True)])
def test_no_beacon_gives_limits_only(scene):
    _, table = errors(scene, 100, seeds=[1])
    assert np.isnan(table["power_dbfs"]).all() and all(table["flags"] & Flag.BELOW_LIMIT)
    assert np.all(table["limit_dbfs"] < NOISE_DBFS - 15)


def test_a_real_recording_without_the_beacon_gives_limits_only(data):
    samples = np.fromfile(next(data.glob("iq/*.sigmf-data")), "<i2").astype("f4").view("c8") / 32767
    table = read([samples[start : start + 100_000] for start in range(0, 412_000, 4000)])
    assert np.isnan(table["power_dbfs"]).all()
    assert np.isfinite(table["limit_dbfs"]).all()


def test_a_limit_is_not_below_the_truth():
    blocks, truth = zip(
        *(make_blocks(Scene(s, ppm=4), 12, 1) for s in (-25, -36, -33, -40, -25)), strict=True
    )
    table, truth = read(np.concatenate(blocks)), np.concatenate(truth)
    limited = np.isfinite(table["limit_dbfs"])
    assert 20 < limited.sum() <= 36
    assert np.all(table["limit_dbfs"][limited] > truth[limited])
    assert np.all(table["limit_dbfs"][limited] < NOISE_DBFS - 23)


@pytest.mark.parametrize("jump_hz", [75, 325.5, 3906.25, -3906.25, 4882.8])
def test_lock_is_regained_when_the_carrier_jumps(jump_hz):
    before, truth = make_blocks(Scene(10, ppm=0), 3, 1)
    after, _ = make_blocks(Scene(10, ppm=jump_hz / 918), 3, 2)
    assert read([*before, *after])["power_dbfs"] == pytest.approx(truth[0], abs=0.1)


def test_blocks_before_a_late_lock_are_read_too():
    silence, _ = make_blocks(Scene(None), 40, 1)
    weak, _ = make_blocks(Scene(-26), 40, 2)
    assert np.isfinite(read([*silence, *weak])["power_dbfs"]).tolist() == [False] * 40 + [True] * 40


def test_subbands_follow_the_channel():
    (block,), (truth,) = make_blocks(Scene(20, echoes=0, ppm=0), 1, 1)
    (row,) = read([block[1:] + 0.9j * block[:-1]], subbands=6)
    subcarriers = np.r_[-300:0, 1:301].reshape(6, 100)
    gain = np.mean(np.abs(1 + 0.9j * np.exp(-2j * np.pi * subcarriers / 1024)) ** 2, axis=1)
    assert row["subband_dbfs"] == pytest.approx(truth + 10 * np.log10(gain / 6), abs=0.1)


@settings(max_examples=15)
@given(
    st.sampled_from([(256, 128, 16), (512, 400, 256), (1024, 600, 72), (2048, 1200, 512)]),
    st.integers(4, 20),
    st.floats(-80, -15),
    st.sampled_from([-12, 15]),
    st.integers(0, 10_000),
)
def test_any_waveform_at_any_level(shape, symbols, level_db, snr_db, shift):
    keys = ("subcarriers", "used_subcarriers", "prefix_samples")
    waveform = Waveform(**dict(zip(keys, shape, strict=True)), symbols_per_frame=symbols)
    sent = frame(waveform).take(np.arange(100_000) + shift, mode="wrap")
    sent *= 10 ** (level_db / 20) / rms(np.abs(sent))
    block = sent + noise(np.random.default_rng(shift), 100_000, 10 ** ((level_db - snr_db) / 10))
    (row,) = read([block.astype(np.complex64)], waveform=waveform)
    assert row["power_dbfs"] == pytest.approx(level_db, abs=0.35 if snr_db < 0 else 0.06)
