"""Reads parts of a dataset inside a compressed SigMF archive, without holding it in memory."""

import gzip
import lzma
import tempfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple, cast

from radiosurvey.acquisition.core.errors import InputError

DAMAGE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_COPY_BYTES = 1 << 20
_of_thread = threading.local()


class Packed(NamedTuple):
    """A compressed stream: a whole .gz or .xz file, or one member of a .zip."""

    path: Path
    compression: str  # "gz", "xz" or "zip"
    member: str = ""

    def read(self, offset: int, size: int, chunk_start: int) -> bytes:
        """Return unpacked bytes. Those from `chunk_start` on can be read again in any order."""
        key = self, self.path.stat().st_mtime_ns
        try:
            if getattr(_of_thread, "key", None) != key:
                _of_thread.reader, _of_thread.key = _Reader(self), key
            reader: _Reader = _of_thread.reader
            return reader.read(offset, size, chunk_start)
        except DAMAGE:
            _of_thread.key = None
            raise InputError(f"{self.path} is cut short or damaged; copy it again.") from None


class _Reader:
    """Going back in a stream means unpacking it anew, so the chunk at work is kept on disk."""

    def __init__(self, packed: Packed) -> None:
        files = ExitStack()
        weakref.finalize(self, files.close)
        if packed.compression == "zip":
            stream = files.enter_context(zipfile.ZipFile(packed.path)).open(packed.member)
        else:
            opener = gzip.GzipFile if packed.compression == "gz" else lzma.LZMAFile
            stream = cast(IO[bytes], opener(packed.path))
        self._stream = files.enter_context(stream)
        self._kept = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._start = -1

    def read(self, offset: int, size: int, chunk_start: int) -> bytes:
        if chunk_start != self._start:
            if chunk_start < self._stream.tell():
                self._stream.seek(0)
            for _ in self._parts(chunk_start):
                pass
            self._start = chunk_start
            self._kept.truncate(0)
        self._kept.seek(0, 2)
        self._kept.writelines(self._parts(offset + size))
        self._kept.seek(offset - self._start)
        return self._kept.read(size)

    def _parts(self, end: int) -> Iterator[bytes]:
        while (lacking := end - self._stream.tell()) > 0:
            if not (part := self._stream.read(min(lacking, _COPY_BYTES))):
                raise EOFError
            yield part
