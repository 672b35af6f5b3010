"""Keeps the results of a capture's chunks until it is done, so that processing can resume."""

import io
import shutil
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.files import write_bytes, write_text
from radiosurvey.processing.measures.base import Chunk, Source, stamp


class ChunkStore:
    """One capture's finished chunks, on disk."""

    def __init__(self, parent: Path, source: Source) -> None:
        self._folder, self._chunks = parent / source.chunks_key, source.chunks()

    def missing(self) -> dict[int, Chunk]:
        """Return the chunks that have no stored result, by their numbers."""
        return {n: chunk for n, chunk in enumerate(self._chunks) if not self._path(n).exists()}

    def put(self, number: int, table: Array) -> None:
        """Store one chunk's result."""
        np.save(image := io.BytesIO(), table, allow_pickle=False)
        write_bytes(self._path(number), image.getbuffer())

    def tables(self) -> list[Array]:
        """Read the results of all chunks, in order."""
        return [np.load(self._path(number)) for number in range(len(self._chunks))]

    def note_written(self, output: Path, fingerprint: str) -> None:
        """Remember an output that cannot state its own fingerprint."""
        write_text(self._folder / "written", f"{stamp(output)} {fingerprint}")

    def wrote(self, output: Path, fingerprint: str) -> bool:
        """Whether `note_written` noted this output and fingerprint, and the file is unchanged."""
        note = self._folder / "written"
        return note.exists() and note.read_text("utf-8") == f"{stamp(output)} {fingerprint}"

    def remove(self) -> None:
        """Delete all stored results."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, number: int) -> Path:
        return self._folder / f"{number}.npy"
