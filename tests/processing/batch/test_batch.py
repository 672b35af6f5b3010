import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from distributed import LocalCluster

import radiosurvey
from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.processing.batch import processing as batch
from radiosurvey.processing.batch.workers import executor
from radiosurvey.processing.kinds import open_source
from radiosurvey.processing.measures.base import Request
from radiosurvey.processing.measures.beacon import source
from radiosurvey.processing.measures.beacon.source import estimate_chunk
from radiosurvey.processing.sets.flags import Flag
from tests.builders import write_sigmf
from tests.signals import Scene, make_blocks


def located(n):
    return {"core:geolocation": {"type": "Point", "coordinates": [8.5, 47.4 + n * 1e-5, 500]}}


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def long_capture(tmp_path_factory):
    blocks, _ = make_blocks(Scene(0, samples=16_000, echoes=0), 650, 1)
    return write_sigmf(tmp_path_factory.mktemp("long") / "long.sigmf-meta", blocks, segment=located)


@pytest.fixture
def short(tmp_path):
    def write(name, snr_db=10, **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        blocks, _ = make_blocks(Scene(snr_db, samples=40_000), 6, 1)
        return write_sigmf(tmp_path / f"{name}.sigmf-meta", blocks, **options)

    return write


@pytest.mark.parametrize("datatype", ["ci16_le", "cf32_le"])
def test_plain_sigmf_gives_a_block_table(cli, tmp_path, datatype):
    blocks = np.concatenate([make_blocks(Scene(snr), 3, 1)[0] for snr in (10, None)])
    meta = write_sigmf(tmp_path / "a.sigmf-meta", blocks, datatype)
    cli("process", meta, "-o", tmp_path / "out", "--blocks-csv", tmp_path / "b.csv", "-j1")
    rows = table(tmp_path / "b.csv")
    assert [row["block"] for row in rows] == list("012345")
    assert [float(row["power_dbfs"]) for row in rows[:3]] == pytest.approx([-35] * 3, abs=0.05)
    assert {(row["power_dbfs"], row["flags"]) for row in rows[3:]} == {("", "below_limit")}
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.blocks.csv"]


def test_another_recorders_real_capture_is_accepted(cli, data, tmp_path):
    (meta,) = data.glob("iq/*.sigmf-meta")
    output = cli("process", meta, "-o", tmp_path, "--block-samples", 100_000, "-j1")
    assert "no beacon at 0.64 MS/s" in output
    rows = table(next(tmp_path.glob("*.csv")))
    assert len(rows) == 5 and all(row["limit_dbfs"] and not row["power_dbfs"] for row in rows)


def test_cut_segments_keep_their_positions(short):
    path = short("a", segment=located)
    (whole,), (cut,) = (radiosurvey.process(path, block_samples=n) for n in (None, 20_000))
    assert cut.xyz.tolist() == np.repeat(whole.xyz, 2, axis=0).tolist()
    assert cut.value_db == pytest.approx([-35] * 12, abs=0.1)
    with pytest.raises(radiosurvey.InputError, match="over the 40,000"):
        radiosurvey.process(path, block_samples=40_001)


def test_results_do_not_depend_on_the_workers(cli, long_capture, tmp_path):
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as dask:
        ways = [("-j", 1), ("-j", 2), ("--scheduler", dask.scheduler_address)]
        for n, way in enumerate(ways):
            cli("process", long_capture, "-o", tmp_path / str(n), *way)
    first, *others = (radiosurvey.load(tmp_path / f"{n}/long.h5") for n in range(3))
    assert first.value_db == pytest.approx(np.full(650, -45), abs=0.3)
    assert np.diff(first.xy[:, 1]) == pytest.approx(1.1118, abs=1e-3)
    for other in others:
        np.testing.assert_equal(other.rows, first.rows)


def test_an_interrupted_run_resumes(long_capture, tmp_path, monkeypatch):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    sizes = []

    def counted(blocks, *arguments):
        sizes.append(len(blocks))
        return estimate_chunk(blocks, *arguments)

    monkeypatch.setattr(source, "estimate_chunk", counted)
    with executor(1) as pool:
        with pytest.raises(KeyboardInterrupt):
            batch.process_captures([long_capture], tmp_path, Request(), pool, interrupt)
        assert not (tmp_path / "long.h5").exists()
        (resumed,) = batch.process_captures([long_capture], tmp_path, Request(), pool)
        (again,) = batch.process_captures([long_capture], tmp_path, Request(), pool)
    assert sizes == [300, 300, 50]
    assert len(resumed.measurements.value_db) == 650 and again.reused
    assert [path.name for path in tmp_path.iterdir()] == ["long.h5"]


def test_other_options_do_not_overwrite_a_set(cli, short, tmp_path):
    command = "process", short("a", segment=located), "-o", tmp_path, "-j1"
    cli(*command)
    cli(*command, "--subbands", 4, error="--force")
    cli(*command, "--subbands", 4, "--force")
    flight = radiosurvey.load(tmp_path / "a.h5")
    assert flight.rows["subband_db"].shape == (6, 4)
    assert flight.info.subband_hz[0] == pytest.approx(918e6 - 225.5 * 5e6 / 1024)


def test_a_broken_capture_does_not_stop_a_campaign(cli, short, tmp_path):
    for name in ("in/day1/a", "in/day2/a", "in/=b"):
        short(name)
    short("in/broken").write_text("{")
    command = "process", tmp_path / "in", "-o", tmp_path / "out", "-j1"
    summary = cli(*command, error="broken.sigmf-meta is cut short")
    assert cli(*command, error="broken.sigmf-meta").count("done before") == 3
    made = {path.name for path in (tmp_path / "out").glob("*.csv")}
    assert made == {"day1-a.blocks.csv", "day2-a.blocks.csv", "=b.blocks.csv"}
    assert len(summary.splitlines()) == 5
    assert table(tmp_path / "out/=b.blocks.csv")[0]["capture"] == "'=b"


def test_a_usrp_block_without_headroom_gives_no_reading(short):
    blocks = open_source(short("a"), Request()).blocks
    for max_dbfs, flag in ((-34, 0), (-36, Flag.CLIPPED)):
        table = estimate_chunk(replace(blocks, max_dbfs=max_dbfs), Waveform(), 0)
        assert all(table["flags"] == flag) and all(np.isnan(table["power_dbfs"]) == bool(flag))


def test_a_reference_turns_dbfs_into_dbm(cli, short, tmp_path):
    command = (
        "process",
        short("a", 0, segment=located),
        "-o",
        tmp_path,
        "-j1",
        "--reference-dbm",
        -60,
    )
    cli(*command, "--reference", short("silent", None), error="gives 0 readings")
    other = short("other", 20, segment=lambda n: {"core:frequency": 868e6})
    cli(*command, "--reference", other, error="not recorded like the reference")
    cli(*command, "--reference", short("cable", 20))
    flight = radiosurvey.load(tmp_path / "a.h5")
    assert flight.unit == "dBm" and flight.value_db == pytest.approx([-80] * 6, abs=0.15)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda meta: meta["global"].update({"core:datatype": "ri12_le"}), "no SigMF sample type"),
        (lambda meta: meta["global"].update({"core:datatype": "ci12"}), "no SigMF sample type"),
        (
            lambda meta: meta["global"].update({"core:sample_rate": 61.44e6}),
            "beacon, 0.1 to 56 MS/s",
        ),
        (lambda meta: meta["global"].update({"core:num_channels": 2}), "one channel"),
        (lambda meta: meta.pop("captures"), "lacks 'captures'"),
        (lambda meta: meta["captures"].reverse(), "must rise"),
        (lambda meta: meta["captures"].append({"core:sample_start": 10**9}), "cut short"),
        (lambda meta: meta["captures"][1].update({"core:frequency": 1e9}), "changes frequency"),
    ],
)
def test_unusable_sigmf_is_named(cli, short, tmp_path, spoil, message):
    path = short("a")
    meta = json.loads(path.read_text())
    spoil(meta)
    path.write_text(json.dumps(meta))
    cli("process", path, "-o", tmp_path / "out", "-j1", error=message)
