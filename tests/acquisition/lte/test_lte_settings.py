"""The section [lte], what `init` writes for it, and the tunings of a scan."""

import numpy as np
import pytest

import radiosurvey
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.flight.sweep import Sweep
from radiosurvey.acquisition.lte.settings import Lte, cell_name, earfcn_at
from radiosurvey.acquisition.receivers.lte_bands import BANDS
from radiosurvey.acquisition.survey_file import (
    CELLULAR_EXAMPLE,
    RADIO_NAMES,
    changed,
    example_with,
    read_survey,
)
from radiosurvey.processing.measures.lte.scan import scan

RTLSDR = example_with("rtlsdr", "lte")


@pytest.mark.parametrize("walk", [False, True])
@pytest.mark.parametrize("radio", RADIO_NAMES)
def test_init_fits_every_radio_and_takes_more_carriers(tmp_path, radio, walk):
    survey = read_survey(radiosurvey.init(tmp_path, measure="lte", radio=radio, walk=walk))
    band = changed(survey, lte={"earfcns": [6200, 6300], "frequencies_hz": 816e6}).measure.band
    assert band.frequencies_hz == (796e6, 806e6, 816e6)
    assert survey.receiver.block_samples / band.sample_rate_hz == 0.04
    assert "beacon" not in survey.sections()


@pytest.mark.parametrize(
    ("sections", "error"),
    [
        ({"lte": {"earfcns": []}}, "needs earfcns or frequencies_hz"),
        ({"lte": {"earfcns": 24300}}, "24300 is not the EARFCN of a downlink"),
        ({"lte": {"earfcns": [True]}}, "valid integer"),
        ({"lte": {"frequencies_hz": 806}}, "frequencies_hz = 806"),
        ({"lte": {"frequencies_hz": 806e6}}, "too close"),
        ({"lte": {"earfcns": 3100}}, "not to 2655"),
        ({"lte": {"sample_rate_hz": 1e6}}, "sample_rate_hz"),
        ({"receiver": {"block_samples": 40_000}}, "at least 76800"),
    ],
)
def test_mistakes_are_named(sections, error):
    with pytest.raises(InputError, match=error):
        changed(RTLSDR, **sections)


def test_cells_are_named_by_the_surveys_band_or_else_by_their_duplex_mode():
    assert [earfcn_at(1860e6, duplex, None) for duplex in ("fdd", "tdd")] == [1750, 36450]
    assert earfcn_at(2140e6, "fdd", None) == 300
    assert earfcn_at(2140e6, "fdd", Lte(earfcns=2250)) == 2250
    assert cell_name(earfcn_at(433e6, "fdd", None), 433e6, 7) == "lte-433000kHz-7"


def test_a_sweep_holds_every_carrier_at_the_worst_oscillator_error():
    for band in (band for band in BANDS.values() if band.high_hz < 2190e6):
        sweep = Sweep(changed(RTLSDR, receiver={"clock_error_ppm": 30}), band, 648e3)
        channels_hz = np.arange(band.low_hz + 7e5, band.high_hz - 6e5, 1e5)
        heard_hz = np.outer(channels_hz, [1 - 120e-6, 1 + 120e-6]).reshape(-1, 1)
        assert np.abs(heard_hz - sweep.tunings_hz).min(axis=1).max() <= 325e3
        assert sweep.radio.clock_error_ppm == 0


@pytest.mark.parametrize(
    ("survey", "bands", "error"),
    [
        (RTLSDR, [20, 7], "Band 7, .* RTL-SDR tunes from 24 to 2200 MHz"),
        (RTLSDR, [99], "band 99 is not known"),
        (example_with("hackrf", "band"), [], "--band 20"),
        (CELLULAR_EXAMPLE, [20], "needs a radio"),
    ],
)
def test_a_scan_is_refused_before_any_radio_is_opened(survey, bands, error):
    with pytest.raises(InputError, match=error):
        scan(None, survey, bands, print)
