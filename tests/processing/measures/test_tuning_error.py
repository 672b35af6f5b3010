"""A radio's oscillator error: measured from its stream, corrected, and allowed for."""

import numpy as np
import pytest

from radiosurvey.acquisition.band.tunings import Piece
from radiosurvey.acquisition.receivers.soapy.settings import SoapySettings
from radiosurvey.processing.measures.band.table import DB_PER_SHARE, Layout
from radiosurvey.processing.measures.tuning_error import (
    TuningError,
    measured_error,
    remaining_error,
)
from tests.scripted_soapy import Scripted


def measured(radio, seconds, frequencies_hz=(900e6,)):
    blocks = radio.record(seconds, frequencies_hz, blocks_per_s=4, block_samples=2000)
    pairs = [(block.tick, block.counted) for block in blocks if block.samples is not None]
    return measured_error(*np.transpose(pairs) / radio.model.rate_hz)


@pytest.mark.parametrize("ppm", [-120, 0, 60])
def test_the_error_is_measured_through_losses_stalls_and_retunes(ppm):
    radio = Scripted("rtlsdr", ppm, losses=[(20, 0.002), (50, 0.3)], stalls=[(90, 1.5)])
    found = measured(radio, 120, (434e6, 940e6))
    assert found.ppm == pytest.approx(ppm, abs=5) and 20 <= found.within_ppm < 25


def test_a_short_stream_or_one_that_keeps_restarting_tells_nothing():
    assert measured(Scripted("rtlsdr"), 5) is None
    assert measured(Scripted("airspy"), 12, (434e6, 940e6)) is None


@pytest.mark.parametrize(
    ("driver", "set_ppm", "found", "wanted"),
    [
        ("rtlsdr", 0, None, (0, 120)),
        ("rtlsdr", 0, (60, 20), (60, 20)),
        ("rtlsdr", 0, (8, 20), (0, 28)),  # It may be the computer's.
        ("rtlsdr", 60, (85, 20), (0, 2)),
        ("rtlsdr", -60, (60, 20), (120, 20)),  # The sign was mistaken.
        ("airspy", 0, (30, 20), (0, 0.5)),
    ],
)
def test_a_measurement_counts_where_it_knows_better(driver, set_ppm, found, wanted):
    radio = SoapySettings(device_args=f"driver={driver}", clock_error_ppm=set_ppm)
    assert remaining_error(radio, found and TuningError(*found)) == wanted


@pytest.mark.parametrize(("error", "most_db"), [((60, 0), 0.07), ((45, 20), 0.5), ((0, 120), 3)])
def test_a_shifted_signal_is_followed_or_its_loss_is_stated(error, most_db):
    rate_hz, tuned_hz, count = 2.048e6, 940.24e6, 40_960
    on_air_hz = np.fft.fftfreq(count, 1 / rate_hz) + tuned_hz * (1 + 60e-6)
    phases = np.exp(2j * np.pi * np.random.default_rng(0).uniform(size=count))
    samples = np.fft.ifft(phases * (np.abs(on_air_hz - 940e6) < 100e3))
    samples *= 0.1 / samples.std()
    layout = Layout((Piece(0, tuned_hz, 939.9e6, 940.1e6),), rate_hz, 0, TuningError(*error))
    (found,), _ = layout.measure(samples.astype(np.complex64), tuned_hz)
    error_db = DB_PER_SHARE * found.error / found.power
    assert abs(10 * np.log10(found.power) + 20) < 1.5 * error_db and error_db < most_db
