"""The power in a channel of one block, against known signals and real recordings."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radiosurvey.processing.measures.band.power import BlockSpectrum
from radiosurvey.processing.measures.plain_sigmf import read_sigmf
from radiosurvey.processing.sets.flags import Flag
from tests.band_signals import RATE_HZ, carrier, db, eight_bits, gate, noise_like, scenes, white

COUNT = 20_000
SIDE, MIDDLE, ALL = (300e3, 500e3), (-100e3, 100e3), (-RATE_HZ / 2, RATE_HZ / 2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def read(samples, span_hz=SIDE, **options):
    spectrum = BlockSpectrum(samples.astype(np.complex64), 0.75, **options)
    return spectrum.channel(*np.divide(span_hz, RATE_HZ))


def dbfs(found):
    return 10 * np.log10(found.power)


@pytest.mark.parametrize("name", scenes(COUNT))
def test_known_signals_read_right(rng, name):
    for _ in range(3):
        wanted, unwanted = scenes(COUNT)[name](rng)
        found = read(wanted + unwanted + white(rng, COUNT, -100))
        assert dbfs(found) == pytest.approx(db(wanted), abs=0.15)
        assert found.flags == (Flag.IMAGE_REMOVED if "image" in name else 0)


@settings(max_examples=20)
@given(st.integers(1000, 9000), st.floats(-0.35, 0.35), st.floats(0.05, 0.25), st.integers(0, 999))
def test_adjoining_channels_add_up_to_both_together(count, middle, width, seed):
    rng = np.random.default_rng(seed)
    samples = white(rng, count, -30) * (1 + 3 * gate(count, rng.integers(count), 500))
    spectrum = BlockSpectrum(samples.astype(np.complex64), 0.75)
    low, high = middle - width / 2, middle + width / 2
    halves = spectrum.channel(low, middle).power + spectrum.channel(middle, high).power
    assert halves == pytest.approx(spectrum.channel(low, high).power, rel=0.04)


def test_an_empty_channel_reads_its_noise_floor(rng):
    found = read(white(rng, 100_000, -50) + noise_like(rng, 100_000, -20, -400e3, 900e3))
    assert 10 * np.log10([found.power, found.noise]) == pytest.approx([-60.79] * 2, abs=0.2)
    assert found.occupancy == 0


@pytest.mark.parametrize("span_hz", [SIDE, ALL])
def test_occupancy_is_the_share_of_time_in_use(rng, span_hz):
    bursts = white(rng, 100_000, -10) * gate(100_000, [-5000, 30_000, 70_000], 15_000)
    found = read(bursts + white(rng, 100_000, -50), span_hz)
    assert found.occupancy == pytest.approx(0.4, abs=0.02)
    assert 10 * np.log10(found.noise * RATE_HZ / np.ptp(span_hz)) == pytest.approx(-50, abs=0.3)


@pytest.mark.parametrize("kind", ["carrier", "noise-like"])
def test_stated_errors_cover(rng, kind):
    count, scores = 4000, []
    for _ in range(120):
        signal = (
            carrier(rng, count, -40, 410e3)
            if kind == "carrier"
            else noise_like(rng, count, -40, 400e3, 160e3)
        )
        found = read(signal + white(rng, count, -40), ALL)
        scores.append((found.power - 2e-4) / found.error)
    assert 0.75 < np.sqrt(np.mean(np.square(scores))) < 1.2


@pytest.mark.parametrize("span_hz", [MIDDLE, ALL])
def test_a_dc_offset_is_left_out_and_flagged(rng, span_hz):
    wanted = noise_like(rng, COUNT, -50, 0, 160e3)
    found = read(wanted + 0.03 - 0.04j, span_hz)
    assert dbfs(found) == pytest.approx(db(wanted), abs=0.05)
    assert found.flags == Flag.DC_REMOVED and found.dc == pytest.approx(0.05**2, rel=0.01)


@pytest.mark.parametrize("cycles", [0.3, -0.5, 1, 1.43, 7.5, -31.7, 64, 100.5])
def test_a_carrier_close_to_the_centre_is_kept(rng, cycles):
    samples = carrier(rng, COUNT, -30, cycles * RATE_HZ / COUNT) + white(rng, COUNT, -60) + 0.02j
    assert dbfs(read(samples, MIDDLE)) == pytest.approx(-30, abs=0.15)


def test_keyed_bursts_at_the_centre_are_kept_and_a_steady_carrier_is_reported(rng):
    bursts, noise = 0.1 * gate(COUNT, 3000, 6000), white(rng, COUNT, -60)
    assert dbfs(read(bursts + noise, ALL)) == pytest.approx(db(bursts), abs=0.05)
    found = read(0.1 + noise, ALL)
    assert found.flags == Flag.DC_REMOVED and found.dc == pytest.approx(0.01, rel=0.01)


def test_an_offset_oscillator_leaves_neither_leakage_nor_image(rng):
    wanted, strong = noise_like(rng, COUNT, -55, 400e3, 160e3), carrier(rng, COUNT, -15, 180e3)
    oscillator = carrier(rng, COUNT, 0, 320e3)
    samples = wanted + strong + 0.03 * strong.conj() * oscillator**2 + 0.01 * oscillator
    assert dbfs(read(samples)) > -45
    assert dbfs(read(samples, oscillator=320e3 / RATE_HZ)) == pytest.approx(db(wanted), abs=0.1)


@pytest.mark.parametrize(
    "converter", [eight_bits, lambda x: (x.view(float).clip(-1, 1) / 16).view(complex)]
)
def test_clipping_gives_a_right_number_or_a_flag(rng, converter):
    scale_db, flagged = db(converter(np.array([0.5 + 0j]))) - db(0.5), []
    for level_dbfs in (-20, -10, -7, -4, -1, 1, 4):
        for signal in (
            carrier(rng, COUNT, level_dbfs, 411.7e3),
            noise_like(rng, COUNT, level_dbfs, 400e3, 160e3),
            noise_like(rng, COUNT, level_dbfs, 400e3, 160e3) * gate(COUNT, 9000, 1000),
        ):
            found = read(converter(signal + white(rng, COUNT, -45)))
            flagged.append(bool(found.flags & Flag.CLIPPED))
            assert flagged[-1] or dbfs(found) - scale_db == pytest.approx(db(signal), abs=0.15)
    assert not any(flagged[:6]) and all(flagged[-3:])


def test_clipping_by_a_neighbour_is_flagged_in_a_weak_channel(rng):
    strong = noise_like(rng, COUNT, -6, 600e3, 160e3)
    assert read(eight_bits(strong + white(rng, COUNT, -40))).flags & Flag.CLIPPED


@pytest.mark.parametrize("offset_hz", [RATE_HZ / 8, 312_345.6, RATE_HZ / 6])
def test_a_clean_carrier_at_full_scale_has_not_clipped(rng, offset_hz):
    found = read(carrier(rng, COUNT, 0, offset_hz), ALL)
    assert found.flags == 0 and dbfs(found) == pytest.approx(0, abs=0.01)


def test_real_recordings_agree_with_a_plain_fft(data):
    paths = [*data.glob("iq/*.sigmf-meta"), *data.glob("lte/*.sigmf-meta")]
    assert len(paths) >= 7
    for path in paths:
        samples, at = read_sigmf(path, 100_000).blocks.read(1), np.fft.fftfreq(100_000)
        plain = np.abs(np.fft.fft(samples - samples.mean()) / len(samples)) ** 2
        spectrum = BlockSpectrum(samples, 0.75)
        for low, high in ((-0.5, 0.5), (-0.3, 0.3), (0.05, 0.25)):
            wanted_dbfs = 10 * np.log10(plain[(at >= low) & (at < high)].sum())
            assert dbfs(spectrum.channel(low, high)) == pytest.approx(wanted_dbfs, abs=0.05), path
