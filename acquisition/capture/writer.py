"""Writes a flight folder in the background, so that a crash leaves it readable."""

import json
import queue
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from radiosurvey.acquisition.capture.folder import HEADER, JOURNAL, TELEMETRY, Header
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import OverwriteError
from radiosurvey.acquisition.core.files import write_text
from radiosurvey.acquisition.core.hardware import Disk
from radiosurvey.acquisition.platforms.base import Message

_QUEUE_BYTES = 96_000_000  # 16 s at a USRP's default rate.
# Samples stop this short of a full disk, so that the queue, journal and telemetry still fit.
RESERVE_BYTES = 200_000_000
_SYNC_S = 0.4


class Payload(NamedTuple):
    """Samples to append to one of the capture's files."""

    file: str
    samples: Array
    key: str  # Under which the slot's record gets their place in it, in samples.


class _Entry(NamedTuple):
    record: dict[str, Any]
    payload: Payload | None = None


def require_new_folder(folder: Path) -> None:
    """Refuse a folder that holds anything."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OverwriteError(f"{folder} is in use, and a capture is never overwritten.")


class CaptureWriter:
    """Writes the header, the journal, the telemetry, and any files of samples.

    Every method but `close` returns at once. A failed write shows in `error`.
    """

    def __init__(self, folder: Path, header: Header, disk: Disk, files: Sequence[str] = ()) -> None:
        require_new_folder(folder)
        write_text(folder / HEADER, header.model_dump_json(indent=2) + "\n")
        self.error: OSError | None = None
        self.stored = 0  # Slots with a block or a reply that have reached the disk.
        self.spare_bytes = disk.free_bytes(folder) - RESERVE_BYTES
        self._folder, self._disk, self._names = folder, disk, (*files, JOURNAL, TELEMETRY)
        self._queue = queue.SimpleQueue[Message | _Entry | None]()
        self._queued_bytes = self._written_bytes = 0  # Each is changed by one thread only.
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def add_record(self, record: dict[str, Any], payload: Payload | None = None) -> bool:
        """Add a line to the journal. Returns False if its samples are lost to the disk."""
        is_behind = self._queued_bytes - self._written_bytes >= _QUEUE_BYTES
        if payload and (self.spare_bytes <= 0 or is_behind):
            cause = "disk_full" if self.spare_bytes <= 0 else "disk_too_slow"
            self._queue.put(_Entry({**record, "lost_to": cause}))
            return False
        self._queued_bytes += payload.samples.nbytes if payload else 0
        self._queue.put(_Entry(record, payload))
        return True

    def add_message(self, message: Message) -> None:
        """Add a line to the telemetry."""
        if self.error is None:
            self._queue.put(message)

    def close(self) -> None:
        """Wait until everything is on the disk."""
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        try:
            with ExitStack() as stack:
                paths = (self._folder / name for name in self._names)
                self._write({path.name: stack.enter_context(path.open("xb")) for path in paths})
        except OSError as error:
            self.error = error

    def _write(self, files: dict[str, BinaryIO]) -> None:
        # Journal lines wait for the samples to reach the disk, so they never promise more.
        held: list[dict[str, Any]] = []
        synced_s = time.monotonic()
        while True:
            entry = self._queue.get()  # Never for long: even lost slots keep coming.
            if isinstance(entry, Message):
                files[TELEMETRY].write(_line(entry._asdict()))
            elif entry is not None:
                held.append(entry.record | self._append(entry.payload, files))
            # A backlog is written first. Otherwise a slow sync would follow every entry.
            overdue_s = time.monotonic() - synced_s - _SYNC_S
            if entry is None or overdue_s >= (0 if self._queue.empty() else _SYNC_S):
                for name, file in files.items():
                    file.writelines(map(_line, held if name == JOURNAL else ()))
                    self._disk.sync(file)
                self.stored += sum("slot" in line and not line.get("lost_to") for line in held)
                self.spare_bytes = self._disk.free_bytes(self._folder) - RESERVE_BYTES
                held, synced_s = [], time.monotonic()
            if entry is None:
                return

    def _append(self, payload: Payload | None, files: dict[str, BinaryIO]) -> dict[str, int]:
        if payload is None:
            return {}
        start = files[payload.file].tell() // payload.samples.itemsize
        files[payload.file].write(payload.samples.data)
        self._written_bytes += payload.samples.nbytes
        return {payload.key: start}


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"
