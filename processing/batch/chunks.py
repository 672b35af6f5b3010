"""Power estimation in fixed chunks of blocks, whose results are kept until a capture is done."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.beacon.settings import Waveform
from radiosurvey.acquisition.capture.folder import HEADER, JOURNAL, TELEMETRY
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.files import atomic_output, write_text
from radiosurvey.acquisition.receivers.radio.capture import DATA, TESTS
from radiosurvey.processing.measures.beacon.blocks import Blocks, Source
from radiosurvey.processing.measures.beacon.power.tracking import empty_table, read_blocks
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import FORMAT_VERSION

# Each chunk starts cold, so no result depends on how chunks are shared out.
CHUNK_BLOCKS = 300


def chunks_of(blocks: Blocks) -> dict[int, Blocks]:
    """By the number of their first block."""
    return {n: blocks[n : n + CHUNK_BLOCKS] for n in range(0, len(blocks), CHUNK_BLOCKS)}


def estimate_chunk(blocks: Blocks, waveform: Waveform, subbands: int) -> Array:
    # Freeing a large array makes glibc keep, rather than map anew, the ones made for each block.
    np.empty(16_000_000, np.uint8)
    with threadpool_limits(1), np.errstate(all="ignore"):
        table = read_blocks(blocks.read, len(blocks), waveform, subbands)
    max_dbfs = blocks.max_dbfs + (0 if blocks.tests is None else blocks.tests["step_db"])
    too_strong = np.fmax(table["power_dbfs"], table["noise_dbfs"]) > max_dbfs
    table[too_strong] = empty_table(1, subbands)
    table["flags"][too_strong] = Flag.CLIPPED
    return table


def fingerprint(source: Source, *options: object) -> str:
    """Changes with the size or age of any of the capture's files, the software and the options."""
    details = (
        source.waveform,
        options,
        source.blocks.starts.tobytes(),
        source.blocks.counts.tobytes(),
    )
    if source.flight:
        return flight_fingerprint(source.path, details)
    return _digest([source.path, source.blocks.path], details)


def flight_fingerprint(folder: Path, details: object) -> str:
    names = HEADER, DATA, TESTS, JOURNAL, TELEMETRY
    return _digest([folder / name for name in names], details)


def _digest(paths: list[Path], details: object) -> str:
    identity = __version__, FORMAT_VERSION, [_stamp(path) for path in paths], details
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:20]


def _stamp(path: Path) -> str:
    return f"{path.stat().st_size} {path.stat().st_mtime_ns}" if path.exists() else ""


class ChunkStore:
    """One capture's finished chunks, on disk."""

    def __init__(self, parent: Path, source: Source, subbands: int) -> None:
        self._folder = parent / fingerprint(source, source.blocks.path.resolve(), subbands)
        self._chunks = chunks_of(source.blocks)

    def missing(self) -> dict[int, Blocks]:
        return {n: blocks for n, blocks in self._chunks.items() if not self._path(n).exists()}

    def put(self, first: int, table: Array) -> None:
        with atomic_output(self._path(first)) as scratch:
            np.save(scratch, table, allow_pickle=False)

    def table(self) -> Array:
        return np.concatenate([np.load(self._path(first)) for first in self._chunks])

    def note_written(self, output: Path, options: object) -> None:
        """For an output that cannot name its own fingerprint."""
        write_text(self._folder / "written", f"{_stamp(output)} {options}")

    def wrote(self, output: Path, options: object) -> bool:
        note = self._folder / "written"
        return note.exists() and note.read_text("utf-8") == f"{_stamp(output)} {options}"

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, first: int) -> Path:
        return self._folder / f"{first}.npy"
