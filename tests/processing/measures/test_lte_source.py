"""`process --measure lte`, its probe and its scan, on real recordings and synthetic cells."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import radiosurvey
from radiosurvey.acquisition.receivers.lte_bands import lte_band
from radiosurvey.acquisition.survey_file import changed, example_with, survey_text
from radiosurvey.estimation.maps.holes import hole_label
from radiosurvey.processing.kinds import origin_of, probe_for
from radiosurvey.processing.measures import sampled
from radiosurvey.processing.measures.lte import columns, source
from radiosurvey.processing.measures.lte.air.carriers import Carrier
from radiosurvey.processing.measures.lte.scan import on_channels
from radiosurvey.processing.measures.lte.table import Tuned, estimate_chunk
from radiosurvey.processing.measures.plain_sigmf import read_sigmf
from radiosurvey.processing.sets.flags import Flag
from tests.builders import write_sigmf
from tests.lte_recordings import STATED, load
from tests.lte_signals import Radio, Station, make_blocks, white

SURVEY = example_with("rtlsdr", "lte")
SHORT = Radio(block_s=0.01)


def blocks_of(*stations, count=1, radio=SHORT):
    """Blocks, and each station's true RSRP in the first."""
    narrow = [replace(station, resource_blocks=6, ports=1) for station in stations]
    blocks, truth = make_blocks(narrow, radio, count, len(stations))
    return blocks, truth[0, :, 0]


def recording(path, blocks, tunings_hz=(806e6,), place=lambda n: (n, 0)):
    """Plain SigMF. `place` gives each block's east and north, in steps of about 11 m."""

    def segment(n):
        point = {"type": "Point", "coordinates": [*(1 + 1e-4 * np.array(place(n))), 0]}
        return {"core:frequency": tunings_hz[n % len(tunings_hz)], "core:geolocation": point}

    fields = {"core:sample_rate": 1.92e6}
    return write_sigmf(path, np.array(blocks, np.complex64), "cf32_le", segment, **fields)


@pytest.fixture
def table(cli, tmp_path):
    def run(path, *more, **options):
        csv, out = tmp_path / "blocks.csv", ["-o", tmp_path / "out", "--force", "-j1"]
        cli("process", path, "--measure", "lte", "--blocks-csv", csv, *out, *more, **options)
        return None if options else pd.read_csv(csv, dtype={"flags": str}).fillna({"flags": ""})

    return run


@pytest.mark.parametrize(
    ("name", "blocks", "earfcn"),
    [("fdd-1860", 25, 1750), ("tdd-2565", 25, 40340), ("fdd-1815-wide", 2, 1303)],
)
def test_real_recordings_give_their_stated_cells_as_they_are(data, table, name, blocks, earfcn):
    rows = table(data / f"lte/{name}.sigmf-meta")
    for pci in STATED[name]:
        own = rows[rows.pci == pci]
        assert own.block.tolist() == list(range(blocks))
        assert own[["rsrp_dbfs", "rsrq_db", "offset_hz"]].notna().all(axis=None)
        identity = own[["cell", "duplex", "ports", "resource_blocks"]].drop_duplicates()
        assert identity.values.tolist() == [[f"lte-{earfcn}-{pci}", name[:3], 2, 100]]


def test_real_noise_is_cut_into_blocks_and_has_no_cell(data, cli, tmp_path):
    path, csv = data / "lte/noise-2646.sigmf-meta", tmp_path / "a.csv"
    said = cli("process", path, "--measure", "lte", "--blocks-csv", csv, "-j1")
    assert said.splitlines()[1].split()[1:3] == ["12", "0"] and "no LTE cell" in said
    assert pd.read_csv(csv).empty


def test_a_recording_too_faint_for_eight_bits_gives_no_level(data, table, tmp_path):
    counts = np.fromfile(data / "lte/tdd-2565.sigmf-data", np.uint8, 80_000) - 127.5
    (np.rint(counts / 150) + 128).astype("u1").tofile(tmp_path / "a.sigmf-data")
    (tmp_path / "a.sigmf-meta").write_text((data / "lte/tdd-2565.sigmf-meta").read_text())
    rows = table(tmp_path / "a.sigmf-meta", "--block-samples", 20_000)
    assert rows.block.unique().tolist() == [0, 1]
    assert set(rows["flags"]) == {"too_faint"} and rows.rsrp_dbfs.isna().all()


def test_a_loud_block_of_a_flight_counts_only_if_its_clipping_is_seen(data, tmp_path):
    samples = load(data, "lte/tdd-2565")[0][:38_400]
    filtered = np.convolve(samples, [0.1, 0.8, 0.1], "same")
    blocks = read_sigmf(recording(tmp_path / "a.sigmf-meta", [samples, filtered]), 0).blocks
    rows = estimate_chunk(replace(blocks, max_dbfs=-10), [Tuned(0, 806e6, 806e6)], 1.92e6)
    seen, hidden = rows[rows["pci"] == 29]
    assert seen["flags"] & Flag.DECLIPPED and np.isfinite(seen["power_dbfs"])
    assert hidden["flags"] == Flag.CLIPPED and np.isnan(hidden["power_dbfs"])


def test_a_cell_has_limits_in_the_chunks_and_sorties_that_missed_it(table, tmp_path, monkeypatch):
    monkeypatch.setattr(sampled, "CHUNK_BLOCKS", 4)
    (one, one_dbfs), (two, two_dbfs) = blocks_of(Station(10, 15)), blocks_of(Station(20, 10))
    lost, other = [np.zeros(19_200)], blocks_of(Station(10, 5))[0]
    blocks = [one[0], other[0]] * 2 + [two[0], other[0], lost[0], other[0]]
    rows = table(recording(tmp_path / "a.sigmf-meta", blocks, (806e6, 796e6)))
    assert rows[rows.cell == "lte-6200-10"].block.tolist() == [1, 3, 5, 7]
    first, second = (rows[rows.cell == f"lte-6300-{pci}"] for pci in (10, 20))
    assert first["flags"].tolist() == ["", "", "below_limit", "corrupt"]
    assert second["flags"].tolist() == ["below_limit", "below_limit", "", "corrupt"]
    assert first.rsrp_dbfs.iloc[0] == pytest.approx(one_dbfs[0], abs=0.3)
    assert two_dbfs[0] - 20 < first.limit_dbfs.iloc[2] < two_dbfs[0] + 8

    table(recording(tmp_path / "b.sigmf-meta", blocks_of(Station(30, 10))[0] * 2))
    sorties = [radiosurvey.load(tmp_path / f"out/{name}.h5") for name in "ab"]
    a, b = origin_of(sorties[0]).aligned(sorties)
    names = "lte-6200-10", "lte-6300-10", "lte-6300-20", "lte-6300-30"
    assert a.info.cells == b.info.cells == names
    assert np.isfinite(a.rows["cell_limit_db"][:, 3]).tolist() == [1, 0, 1, 0, 1, 0, 0, 0]
    assert np.isfinite(b.rows["cell_limit_db"][0]).tolist() == [0, 1, 1, 0]

    radiosurvey.export(tmp_path / "out/a.h5", tmp_path / "a.csv", all=True)
    again = radiosurvey.import_log(tmp_path / "a.csv")
    assert again.info.lte_cells == sorties[0].info.lte_cells
    assert (again.rows["cell_flags"] == sorties[0].rows["cell_flags"]).all()
    assert again.to_xarray()["rsrp_db"].units == "dBFS"


def test_the_table_leaves_out_a_cell_far_from_where_it_was_heard(table, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "_LISTED_BLOCKS", 1)
    blocks = blocks_of(Station(10, 15))[0] * 3 + blocks_of(Station(20, 15))[0] * 3
    rows = table(recording(tmp_path / "a.sigmf-meta", blocks))
    assert rows.groupby("pci").block.agg(list).to_dict() == {10: [0, 1, 2, 3], 20: [2, 3, 4, 5]}
    flight = radiosurvey.load(tmp_path / "out/a.h5")
    assert flight.rows["cell"].tolist() == [b"lte-6300-10"] * 3 + [b"lte-6300-20"] * 3
    assert np.isfinite(flight.rows["cell_limit_db"][3:, 0]).all()


def test_too_many_blocks_times_cells_are_refused_and_the_work_is_kept(table, tmp_path, monkeypatch):
    path = recording(tmp_path / "a.sigmf-meta", blocks_of(Station(10, 15), Station(11, 12))[0] * 2)
    monkeypatch.setattr(columns, "MAX_ENTRIES", 3)
    table(path, error="2 blocks times 2 cells is over the limit of 3")
    monkeypatch.setattr(columns, "MAX_ENTRIES", 4)
    monkeypatch.setattr(sampled.Blocks, "read", None)
    assert len(table(path)) == 4
    flight = radiosurvey.load(tmp_path / "out/a.h5")
    with pytest.raises(radiosurvey.InputError, match=r"4 blocks times 2 cells .* --no-join"):
        origin_of(flight).aligned([flight, flight])


def test_a_set_with_many_unheard_cells_makes_a_small_file(table, tmp_path):
    table(recording(tmp_path / "a.sigmf-meta", blocks_of(Station(10, 15))[0]))
    flight = radiosurvey.load(tmp_path / "out/a.h5").select(np.zeros(1000, int))
    wide = columns.unheard_columns(flight.rows, np.ones((1000, 200), bool))
    replace(flight, rows=flight.rows | wide).save(tmp_path / "wide.h5")
    assert (tmp_path / "wide.h5").stat().st_size < sum(c.nbytes for c in wide.values()) / 10


def test_maps_have_holes_only_where_no_carrier_is_heard(table, tmp_path):
    """Cell 1 serves the west. Cell 2, on another carrier, serves the middle. The east is silent."""
    west, middle, silent = (blocks_of(*s)[0][0] for s in ([Station(1, 20)], [Station(2, 10)], []))

    def place(n):
        return divmod(n // 2, 3)

    heard = [(west, silent), (silent, middle), (silent, silent)]
    blocks = [heard[place(n)[0] // 3][n % 2] for n in range(54)]
    table(recording(tmp_path / "a.sigmf-meta", blocks, (806e6, 796e6), place))
    (best,) = radiosurvey.make_maps(tmp_path / "out/a.h5", estimator="knn")
    assert hole_label(best.measurements) == "No cell heard"
    points = np.array([[11, 11], [44, 11], [80, 11]])
    server = best.sample(best.server, points)
    assert [best.cells[int(n)] for n in server[:2]] == ["lte-6300-1", "lte-6200-2"]
    assert best.sample(best.too_weak.astype(float), points).tolist() == [0, 0, 1]
    assert best.predict(points[:2]) @ [1, -1] == pytest.approx(10, abs=1)


def test_a_survey_names_a_carrier_beside_the_tuning_and_a_reference_gives_dbm(table, tmp_path):
    blocks, dbfs = blocks_of(Station(77, 20), radio=replace(SHORT, offset_hz=200e3))
    path = recording(tmp_path / "a.sigmf-meta", blocks, (805.8e6,))
    tone = 0.1 * np.exp(0.5j * np.arange(19_200)) + white(np.random.default_rng(0), 19_200, 1e-4)
    reference = recording(tmp_path / "cable.sigmf-meta", [tone] * 6, (805.8e6,))
    (survey := tmp_path / "survey.toml").write_text(survey_text(SURVEY))
    rows = table(path, "--survey", survey, "--reference", reference, "--reference-dbm", -70)
    assert rows.cell.tolist() == ["lte-6300-77"]
    assert [rows.rsrp_dbfs[0], rows.rsrp_dbm[0] + 50] == pytest.approx([dbfs[0]] * 2, abs=0.2)
    cell = radiosurvey.load(tmp_path / "out/a-cells/lte-6300-77-rsrp.h5")
    assert cell.unit == "dBm" and cell.value_db == pytest.approx(dbfs - 50, abs=0.2)
    assert radiosurvey.load(tmp_path / "out/a-cells/lte-6300-77-sinr.h5").unit == "dB"
    survey.write_text(survey_text(changed(SURVEY, lte={"earfcns": 6400})))
    table(path, "--survey", survey, error="does not hold the survey's carrier at 816 MHz")


def test_the_probe_names_the_strongest_cells_of_a_live_network(data):
    probe, samples = probe_for(SURVEY), load(data, "lte/tdd-2565")[0]
    levels = probe(samples[:76_800], 806e6)
    assert levels.text.startswith(f"PCI 29 {levels.power_dbfs:.1f}, PCI 2")
    assert np.isnan(probe(white(np.random.default_rng(0), 76_800, 0.1), 806e6).power_dbfs)


def test_a_scan_places_a_doubtful_carrier_by_the_error_that_a_sure_one_shows():
    band = lte_band(3)
    sure = Carrier((1815e6,), 1815e6 / (1 + 70e-6), 68, 2, 50, None)
    doubtful = Carrier((1859.9e6, 1860e6), 1860e6 / (1 + 70e-6), 20, 30, 50, None)
    both = on_channels([band], [(band, sure), (band, doubtful)])
    assert [one.earfcn for one in both.found] == [1300, 1750] and not both.warnings
    assert both.clock_error_ppm == pytest.approx(70)
    alone = on_channels([band], [(band, doubtful)])
    assert alone.clock_error_ppm is None and "may be at 1860" in alone.warnings[0]
