"""Appends a flight to disk on a thread of its own, so that a slow disk cannot stall the radio."""

import json
import queue
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from radiosurvey.acquisition.capture import folder as capture
from radiosurvey.acquisition.core.errors import OverwriteError
from radiosurvey.acquisition.core.files import write_text
from radiosurvey.acquisition.core.hardware import Disk
from radiosurvey.acquisition.platforms.px4.telemetry import Message
from radiosurvey.acquisition.receivers.radio.schedule import Block

_QUEUE_BYTES = 96_000_000  # 16 s at the default rate.
# Samples stop this short of a full disk, so that the queue, journal and telemetry still fit.
RESERVE_BYTES = 200_000_000
_SYNC_S = 0.4


def require_new_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OverwriteError(f"{folder} is in use, and a capture is never overwritten.")


class CaptureWriter:
    """Every method but `close` returns at once. A failed write shows in `error`."""

    def __init__(self, folder: Path, header: capture.Start, disk: Disk) -> None:
        require_new_folder(folder)
        write_text(folder / capture.HEADER, header.model_dump_json(indent=2) + "\n")
        self.error: OSError | None = None
        self.stored = 0  # Slots with a block or a reply that have reached the disk.
        self._folder, self._disk = folder, disk
        self.spare_bytes = disk.free_bytes(folder) - RESERVE_BYTES
        self._queue: queue.SimpleQueue[Block | Message | dict[str, Any] | None]
        self._queue = queue.SimpleQueue()
        block_bytes = header.survey.receiver.block_samples * capture.SAMPLE_BYTES
        self._has_samples = isinstance(header, capture.Header)
        self._room = threading.Semaphore(_QUEUE_BYTES // block_bytes)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def add_block(self, block: Block) -> Block:
        """Return the block as it will be stored: lost, if the disk is full or far behind."""
        if block.samples is not None and self.spare_bytes <= 0:
            block = replace(block, samples=None, lost_to="disk_full")
        if block.samples is not None and not self._room.acquire(blocking=False):
            block = replace(block, samples=None, lost_to="disk_too_slow")
        self._queue.put(block)
        return block

    def add_message(self, message: Message) -> None:
        if self.error is None:
            self._queue.put(message)

    def add_record(self, **fields: object) -> None:
        self._queue.put(fields)

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        try:
            with ExitStack() as stack:
                names = [capture.JOURNAL, capture.TELEMETRY]
                names += [capture.DATA, capture.TESTS] if self._has_samples else []
                self._write(*(stack.enter_context((self._folder / n).open("xb")) for n in names))
        except OSError as error:
            self.error = error

    def _write(self, journal: BinaryIO, telemetry: BinaryIO, *data: BinaryIO) -> None:
        # Journal lines wait for the samples to reach the disk, so they never promise more.
        held: list[dict[str, Any]] = []
        synced_s = time.monotonic()
        while True:
            entry = self._queue.get()  # Never for long: even lost blocks keep coming.
            if isinstance(entry, Message):
                telemetry.write(_line(entry._asdict()))
            elif isinstance(entry, Block):
                held.append(self._write_block(entry, *data))
            elif entry is not None:
                held.append(entry)
            # A backlog is written first. Otherwise a slow sync would follow every entry.
            overdue_s = time.monotonic() - synced_s - _SYNC_S
            if entry is None or overdue_s >= (0 if self._queue.empty() else _SYNC_S):
                for file in data:
                    self._disk.sync(file)
                journal.writelines(map(_line, held))
                self._disk.sync(journal)
                self._disk.sync(telemetry)
                self.stored += sum("slot" in line and not line.get("lost_to") for line in held)
                self.spare_bytes = self._disk.free_bytes(self._folder) - RESERVE_BYTES
                held, synced_s = [], time.monotonic()
            if entry is None:
                return

    def _write_block(self, block: Block, data: BinaryIO, tests: BinaryIO) -> dict[str, Any]:
        record = {"slot": block.slot, "tick": block.tick}
        if block.samples is None:
            return {**record, "lost_to": block.lost_to}
        # Apart, so that no other reader of the SigMF file takes a test block for a reading.
        file = tests if block.is_test else data
        sample_start = file.tell() // capture.SAMPLE_BYTES
        file.write(block.samples.data)
        self._room.release()
        if block.is_test:
            return {**record, "test_start": sample_start, "step_db": block.step_db}
        return {**record, "sample_start": sample_start}


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"
