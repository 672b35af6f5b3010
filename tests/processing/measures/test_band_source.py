"""`process --measure band` on plain SigMF, and what can be done with its sets."""

import numpy as np
import pandas as pd
import pytest

import radiosurvey
from radiosurvey.acquisition.survey_file import EXAMPLES
from radiosurvey.estimation.estimators.neighbours import KNearest
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.spectrum import spectrum_maps
from radiosurvey.processing.measures.band.probe import BandProbe
from tests.band_signals import CENTRE_HZ, RATE_HZ, carrier, db, gate, white
from tests.browser import chromium, needs_chromium, numbers, opened
from tests.builders import write_sigmf

COUNT = 10_000
CHANNELS = ["low:433.4MHz:200kHz", "high:868.4e6:200k"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def recording(path, blocks, tunings_hz=(CENTRE_HZ,), where=lambda n: {}):
    def segment(n):
        return {"core:frequency": tunings_hz[n % len(tunings_hz)], **where(n)}

    blocks = np.array(blocks, np.complex64)
    write_sigmf(path, blocks, "cf32_le", segment, **{"core:sample_rate": RATE_HZ})
    return path


@pytest.fixture
def table(cli, tmp_path):
    def run(path, *more, **options):
        csv, out = tmp_path / "blocks.csv", ["--force", "-j1"]
        run.said = cli(
            "process", path, "--measure", "band", "--blocks-csv", csv, *out, *more, **options
        )
        return None if options else pd.read_csv(csv).fillna({"flags": ""})

    return run


def test_without_channels_the_level_is_that_of_the_whole_recording(rng, table, tmp_path):
    signals = [
        carrier(rng, COUNT, -20, 1.1e6),
        white(rng, COUNT, -30),
        white(rng, COUNT, -20) * gate(COUNT, [-900, COUNT - 100], 1000),
    ]
    faulty = [signals[0] + 0.05, np.zeros(COUNT), np.full(COUNT, np.nan)]
    path = recording(tmp_path / "a.sigmf-meta", [*signals, *faulty])
    rows = table(path)
    assert rows.block.tolist() == list(range(6))
    assert rows.power_dbfs[:4].tolist() == pytest.approx([*map(db, signals), -20], abs=0.02)
    assert rows["flags"].tolist() == ["", "", "", "dc_removed", "corrupt", "corrupt"]
    assert "-26.0 dBFS at the centre frequency" in table.said
    table(path, "--channel", "edge:434.1MHz:50kHz", error="roll-off is left out")
    table(path, "--channel", "433e6:1e5", error="NAME:CENTRE:WIDTH")
    table(path, "--subbands", 2, error="no effect")


def test_channel_is_refused_for_the_beacon(cli, tmp_path):
    path = recording(tmp_path / "a.sigmf-meta", np.ones((1, 20_000)))
    cli("process", path, "-o", tmp_path, "--channel", CHANNELS[0], error="--channel has no effect")


def test_a_long_real_recording_is_cut_into_blocks(data, table):
    rows = table(data / "lte/fdd-1860.sigmf-meta")
    raw = np.fromfile(data / "lte/fdd-1860.sigmf-data", np.uint8).reshape(25, -1) / 128
    wanted_dbfs = 10 * np.log10(raw.view(complex).var(axis=1))
    assert rows.power_dbfs.tolist() == pytest.approx(wanted_dbfs, abs=0.02)


def test_a_wide_channel_is_summed_over_tunings_each_with_its_own_calibration(rng, table, tmp_path):
    tunings_hz, gains = (100e6, 101.3e6), (1, 0.5)
    # Carriers at 99.5 and 101.6 MHz, and one at 100.65 MHz that both tunings receive.
    heard = ((-30, -500e3), (-30, 650e3)), ((-27, 300e3), (-30, -650e3))
    blocks = [
        gains[n % 2] * sum(carrier(rng, COUNT, *one) for one in heard[n % 2]) for n in range(6)
    ]
    blocks[5] *= 100 / 0.5 / 3
    blocks[5] = blocks[5].view(float).clip(-1, 1).view(complex)
    path = recording(tmp_path / "a.sigmf-meta", blocks, tunings_hz)
    cable = [
        gains[n % 2] * carrier(rng, COUNT, -20, 2e5) + white(rng, COUNT, -70) for n in range(12)
    ]
    reference = recording(tmp_path / "cable.sigmf-meta", cable, tunings_hz)
    options = "--channel", "wide:100.6MHz:2.5MHz", "--reference", reference, "--reference-dbm", -60
    rows = table(path, *options)
    assert rows.power_dbm[:5].tolist() == pytest.approx([-63.98] * 5, abs=0.03)
    assert rows["flags"].tolist() == [""] * 5 + ["clipped"]


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    """Two channels read in turn, on 6 lines. One rises to the north, the other to the east."""
    rng, (east, north) = np.random.default_rng(1), np.divmod(np.arange(72), 12)
    levels_dbfs = np.where(north % 2, -50 + 2.0 * east, -40 + 1.0 * north)
    blocks = [carrier(rng, 2000, level, 4e5) + white(rng, 2000, -80) for level in levels_dbfs]

    def where(n):
        place = [8.5 + east[n] * 5 / 75_470, 47.4 + north[n] * 2 / 111_180, 500.0]
        return {"core:geolocation": {"type": "Point", "coordinates": place}}

    path = tmp_path_factory.mktemp("walked") / "a.sigmf-meta"
    recording(path, blocks, (433e6, 868e6), where)
    return radiosurvey.process(path, measure="band", channel=CHANNELS)[0]


def test_each_channel_has_its_own_map_and_density(walked):
    low, high = radiosurvey.make_maps(walked, estimator="kriging")
    points = np.array([[5.0, 8.0], [20.0, 16.0]])
    assert low.predict(points) == pytest.approx([-36, -32], abs=0.5)
    assert high.predict(points) == pytest.approx([-48, -42], abs=0.5)
    (only,) = radiosurvey.make_maps(walked, estimator="kriging", channel="HIGH")
    np.testing.assert_equal(only.value_db, high.value_db)
    ((low, high),) = radiosurvey.spectrum(walked, estimator="kriging")
    assert low.measurements.unit == "dBFS/Hz"
    means_db = [np.nanmean(low.value_db), np.nanmean(high.value_db)]
    assert means_db == pytest.approx([-35 - 53, -45 - 53], abs=0.7)


@needs_chromium
def test_the_report_offers_each_channel(walked, tmp_path):
    radiosurvey.make_maps(walked, tmp_path, estimator="knn")
    with chromium() as browser, opened(browser, tmp_path / "report.html") as reader:
        assert reader.options("Channel") == list(walked.info.channels)
        for name, middle_dbfs in zip(walked.info.channels, (-35, -45), strict=True):
            reader.choose(Channel=name)
            assert numbers(reader.read()["Estimate"])[0] == pytest.approx(middle_dbfs, abs=1.5)
            assert f"#Channel={name}" in (tmp_path / f"channels/{name}/report.html").read_text()


def test_a_joint_estimator_gets_whole_spectra_from_channels_read_in_turn(walked, monkeypatch):
    class Joint(KNearest):
        class bases:
            frequencies_hz = (433.4e6, 868.4e6)

        def fit_spectra(self, xy, levels_db):
            assert len(xy) == 72
            self.mean_db = levels_db.mean(axis=0)
            return self

        def predict(self, points):
            return np.tile(self.mean_db, (len(points), 1))

    monkeypatch.setattr(MapOptions, "build", lambda *_: Joint())
    (maps,) = spectrum_maps(walked, MapOptions(spacing_m=1.0))
    assert [np.nanmean(m.value_db) for m in maps] == pytest.approx([-88, -98], abs=0.7)


def test_a_set_is_saved_and_exported_whole(walked, tmp_path):
    walked.save(tmp_path / "a.h5")
    for suffix in ("nc", "mat", "gpkg", "csv"):
        radiosurvey.export(tmp_path / "a.h5", tmp_path / f"a.{suffix}")
    again = radiosurvey.import_log(tmp_path / "a.csv")
    assert again.info.channels == ("low", "high")
    np.testing.assert_allclose(again.rows["subband_db"], walked.rows["subband_db"], atol=1e-3)
    assert walked.to_xarray().subband_occupancy.channel.values.tolist() == ["low", "high"]
    assert walked.to_dataframe()["high subband_db"][1] == pytest.approx(-50, abs=0.05)


def test_a_beacon_flight_gives_its_band_power_too(released):
    (beacon,) = radiosurvey.process(released / "usrp-flight")
    (band,) = radiosurvey.process(released / "usrp-flight", measure="band")
    assert band.info.channels == ("918MHz",) and band.kept.tolist() == beacon.kept.tolist()
    np.testing.assert_equal(band.xy, beacon.xy)
    # It also holds the noise in 60 % of the band, and the motors' impulses.
    assert (band.value_db > beacon.value_db - 0.2).all()
    with pytest.raises(radiosurvey.InputError, match="no samples"):
        radiosurvey.process(released / "modem-flight", measure="band")


def test_the_live_level_names_its_channel(rng):
    survey = EXAMPLES["band"]
    tuned_hz, rate_hz = survey.measure.band.frequencies_hz[1], survey.measure.band.sample_rate_hz
    samples = 0.1 * np.exp(2j * np.pi * (868.1e6 - tuned_hz) / rate_hz * np.arange(COUNT))
    samples = (samples + white(rng, COUNT, -60)).astype(np.complex64)
    assert BandProbe(survey)(samples, tuned_hz).text == "lora-868 -20.0 dBFS"
