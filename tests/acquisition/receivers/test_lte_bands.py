from itertools import pairwise

import pytest

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.receivers.lte_bands import (
    BANDS,
    band_of_earfcn,
    bands_at,
    earfcn_frequency_hz,
    lte_band,
)


@pytest.mark.parametrize(
    ("earfcn", "band", "mhz", "duplex"),
    [
        (0, 1, 2110, "fdd"),
        (1300, 3, 1815, "fdd"),
        (3100, 7, 2655, "fdd"),
        (5230, 13, 751, "fdd"),
        (6300, 20, 806, "fdd"),
        (38400, 39, 1895, "tdd"),
        (40620, 41, 2593, "tdd"),
        (66786, 66, 2145, "fdd"),
    ],
)
def test_well_known_channels(earfcn, band, mhz, duplex):
    assert earfcn_frequency_hz(earfcn) == mhz * 1e6
    assert band_of_earfcn(earfcn) == lte_band(band) and lte_band(band).duplex == duplex
    assert lte_band(band).earfcn(mhz * 1e6) == earfcn


def test_no_two_bands_share_a_number_but_some_share_frequencies():
    assert all(a.earfcns[-1] < b.earfcns[0] for a, b in pairwise(BANDS.values()))
    assert [band.number for band in bands_at(1860e6)] == [3, 9, 35]


def test_what_is_no_channel_is_refused():
    for frequency_hz in (821e6, 790.9e6, 806.05e6, float("nan")):
        with pytest.raises(InputError, match="not a channel of LTE band 20"):
            lte_band(20).earfcn(frequency_hz)
    with pytest.raises(InputError, match="not the EARFCN of a downlink"):
        earfcn_frequency_hz(18_000)
    with pytest.raises(InputError, match="band 15 is not known"):
        lte_band(15)
