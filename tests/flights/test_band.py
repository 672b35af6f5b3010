"""A whole `band` survey on the simulated drone, held against the simulator's truth."""

import numpy as np
import pytest

import radiosurvey
from radiosurvey.acquisition.survey_file import parse_survey
from radiosurvey.sim.truth import true_channel_dbm
from tests.flights import rig

GAIN_DB, FULL_SCALE_DBM = 46, 3  # The simulated USRP's, at no gain.
SURVEY = parse_survey(
    {
        "area": {"latitude_deg": 47.4, "longitude_deg": 8.5}
        | {"lines": 3, "line_spacing_m": 3, "line_length_m": 15},
        "flight": {"check_line": False, "height_m": 3, "return_height_m": 3},
        "band_power": {
            "channels": [
                {"name": "wide", "centre_hz": 800e6, "width_hz": 2e6},
                {"name": "carrier", "centre_hz": 433.5e6, "width_hz": 100e3},
                {"name": "bursts", "centre_hz": 434.1e6, "width_hz": 300e3},
            ]
        },
        "receiver": {"block_samples": 16_384, "blocks_per_s": 12, "gain_db": GAIN_DB},
    }
)


def test_a_band_survey_is_flown_processed_and_mapped(tmp_path):
    flown = rig.fly(tmp_path, SURVEY)
    flight, truth = flown.set, flown.truth
    assert flown.verdict.word != "bad" and not flown.verdict.lines_to_refly
    assert not flown.troubles & {"linearity", "clipping", "near_noise", "dc_and_images"}
    assert len(np.unique(flight.rows["frequency_hz"])) == 3
    assert "beacon" not in (flown.folder / "flight.json").read_text()

    # The motors' impulses are 30 dB above the noise, in 1.25 % of the samples.
    noise = 13.5 * 10 ** (np.nanmedian(truth.power_dbfs - truth.snr_db) / 10)
    noise *= np.divide(flight.info.subband_width_hz, 2.4e6)

    def true_dbfs(latitude_deg, longitude_deg):
        dbfs = true_channel_dbm(SURVEY, 0, latitude_deg, longitude_deg) + GAIN_DB - FULL_SCALE_DBM
        return 10 * np.log10(10 ** (dbfs / 10) + noise)

    kept = flight.kept
    errors_db = flight.rows["subband_db"][kept]
    errors_db -= true_dbfs(truth.latitude_deg[kept], truth.longitude_deg[kept])
    assert (np.isfinite(errors_db).sum(axis=0) > 25).all()
    # The wide channel's halves are taken up to two blocks apart, where the level differs.
    assert (np.nanpercentile(np.abs(errors_db), 90, axis=0) < [0.6, 0.2, 0.2]).all()
    assert np.nanmedian(errors_db, axis=0) == pytest.approx([0, 0, 0], abs=0.15)
    occupancy = np.nanmedian(flight.rows["subband_occupancy"][kept], axis=0)
    # A burst touches 5 of 16 slices, and the motors' impulses hit 15 % of the others.
    assert occupancy == pytest.approx([1, 1, 0.41], abs=0.06)

    for n, layer in enumerate(radiosurvey.make_maps(flight, estimator="kriging")):
        found = {item.name: item for item in radiosurvey.inspect(layer.measurements).findings}
        assert f"shift {flight.info.channels[n]} by" in found["tuning"].detail
        xy = layer.measurements.xy
        wanted_dbfs = true_dbfs(*flight.info.frame.to_wgs84(xy))[:, n]
        assert rig.rms(layer.predict(xy) - wanted_dbfs) < 1
    assert n == 2
