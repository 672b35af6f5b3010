"""Other programs' SigMF. The sigmf package writes the archives, and its reader gives the truth."""

import csv
import json
import pickle
import tracemalloc

import numpy as np
import pytest
import sigmf

import radiosurvey
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.measures.plain_sigmf import read_sigmf
from radiosurvey.processing.sets.flags import Flag
from tests.builders import write_sigmf
from tests.signals import Scene, make_blocks

WIDE = ("f64", "f32", "i32", "u32", "i16", "u16")
TYPES = ["ci8", "cu8", *(f"c{kind}_{order}" for kind in WIDE for order in ("le", "be"))]
ARCHIVES = ["a.sigmf", "a.sigmf.gz", "a.sigmf.xz", "a.sigmf.zip"]


def describe(path, datatype, captures, **fields):
    about = {"core:datatype": datatype, "core:version": "1.2.0", "core:sample_rate": 5e6, **fields}
    path.write_text(json.dumps({"global": about, "captures": captures, "annotations": []}))
    return path


@pytest.mark.parametrize("datatype", TYPES)
def test_every_complex_sample_type(tmp_path, datatype):
    bits = int(datatype[2:].split("_")[0])
    kind = np.dtype(f"{'>' if datatype.endswith('be') else '<'}{datatype[1]}{bits // 8}")
    parts = np.random.default_rng(0).uniform(-0.9, 0.9, 400)
    stored = parts if kind.kind == "f" else np.rint((parts + (kind.kind == "u")) * 2 ** (bits - 1))
    stored.astype(kind).tofile(tmp_path / "a.sigmf-data")
    path = describe(tmp_path / "a.sigmf-meta", datatype, [{"core:sample_start": 0}])
    block = read_sigmf(path, 100).blocks.read(1)
    assert block.dtype == np.complex64 and block.flags.writeable
    assert block == pytest.approx(sigmf.fromfile(path).read_samples(100, 100), abs=5e-5)
    assert block.view(np.float32) == pytest.approx(parts[200:], abs=0.004)


@pytest.mark.parametrize(
    ("datatype", "kind", "scale"), [("rf32_le", "<f4", 1), ("ri16_be", ">i2", 32767)]
)
def test_a_real_valued_recording_gives_each_channels_power(cli, tmp_path, datatype, kind, scale):
    turns = 2 * np.pi * np.arange(200_001) / 5e6
    noise = np.random.default_rng(0).normal(0, 1e-4, len(turns))
    real = 0.05 + 0.2 * np.cos(0.9003e6 * turns) + 0.02 * np.cos(1.7e6 * turns) + noise
    (real * scale).astype(kind).tofile(tmp_path / "a.sigmf-data")
    segment = {"core:sample_start": 0, "core:frequency": 100e6}
    path = describe(tmp_path / "a.sigmf-meta", datatype, [segment])
    channels = "--channel", "a:100.9e6:50e3", "--channel", "b:101.7e6:50e3"
    cli("process", path, "--measure", "band", *channels, "--blocks-csv", tmp_path / "b.csv")
    with (tmp_path / "b.csv").open() as file:
        levels_dbfs = [float(row["power_dbfs"]) for row in csv.DictReader(file)]
    assert levels_dbfs == pytest.approx(10 * np.log10([0.2**2 / 2, 0.02**2 / 2]), abs=0.05)


def test_headers_a_trailer_an_offset_and_a_dataset_of_another_name(tmp_path):
    samples = np.arange(50, dtype="<c8")
    content = b"head-" + samples[:20].tobytes() + b"mid" + samples[20:].tobytes() + b"the end"
    (tmp_path / "raw.dat").write_bytes(content)
    captures = [
        {"core:sample_start": 1000, "core:header_bytes": 5},
        {"core:sample_start": 1020, "core:header_bytes": 3},
    ]
    fields = {"core:dataset": "raw.dat", "core:trailing_bytes": 7, "core:offset": 1000}
    path = describe(tmp_path / "a.sigmf-meta", "cf32_le", captures, **fields)
    for block_samples, count in ((0, 2), (10, 5)):
        blocks = read_sigmf(path, block_samples).blocks
        assert len(blocks) == count and blocks[1:].read(0)[0] == (block_samples or 20)
        assert np.concatenate([blocks.read(n) for n in range(count)]).tolist() == samples.tolist()


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_is_read_block_by_block_in_any_order(tmp_path, name):
    samples = np.arange(200, dtype=np.complex64).repeat(20_000).reshape(200, -1)  # 32 MB
    meta = write_sigmf(tmp_path / "in.sigmf-meta", samples, "cf32_le")
    sigmf.fromfile(meta).tofile(tmp_path / name)
    tracemalloc.start()
    blocks = pickle.loads(pickle.dumps(read_sigmf(tmp_path / name, 0).blocks))
    for start, order in ((100, (0, 99, 3)), (0, (5, 4))):
        for n in order:
            assert (blocks[start:].read(n) == samples[start + n]).all()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 24e6  # An xz decoder has a dictionary of 8 MB.
    (tmp_path / name).write_bytes((content := (tmp_path / name).read_bytes())[: len(content) // 2])
    with pytest.raises(InputError, match="cut short"):
        read_sigmf(tmp_path / name, 0)


def test_a_folder_of_archives_is_processed(cli, tmp_path):
    meta = write_sigmf(tmp_path / "a.sigmf-meta", make_blocks(Scene(10, samples=40_000), 3, 1)[0])
    (tmp_path / "in").mkdir()
    for name in ("b.sigmf", "c.sigmf.gz"):
        sigmf.fromfile(meta).tofile(tmp_path / "in" / name)
    cli("process", tmp_path / "in", "-o", tmp_path / "out", "-j1")
    for name in "bc":
        with (tmp_path / f"out/{name}.blocks.csv").open() as file:
            powers = [float(row["power_dbfs"]) for row in csv.DictReader(file)]
        assert powers == pytest.approx([-35] * 3, abs=0.1)


def test_real_eight_bit_recordings(data):
    for path in sorted(data.glob("lte/*.sigmf-meta")):
        expected = sigmf.fromfile(path, skip_checksum=True).read_samples(20_000, 20_000)
        assert np.abs(read_sigmf(path, 20_000).blocks.read(1) - expected).max() < 1.5 / 128


@pytest.mark.parametrize(("datatype", "kind", "zero"), [("cu8", "u1", 127.5), ("ci8", "i1", 0)])
def test_an_8_bit_block_of_too_few_steps_gives_no_level(tmp_path, datatype, kind, zero):
    carrier = np.exp(0.7j * np.arange(10_000))
    counts = 128 * np.concatenate([carrier * 10 ** (db / 20) for db in (-50, -30)])
    np.rint(counts.view(float) + zero).astype(kind).tofile(tmp_path / "a.sigmf-data")
    path = describe(tmp_path / "a.sigmf-meta", datatype, [{"core:sample_start": 0}])
    (levels,) = radiosurvey.process(path, measure="band", block_samples=10_000)
    assert levels.flagged(Flag.TOO_FAINT).tolist() == [True, False]
    assert levels.rows["value_db"] == pytest.approx([np.nan, -30], abs=0.2, nan_ok=True)
