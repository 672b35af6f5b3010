"""A flight folder: its file names, its header, and reading it back, also after a crash."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.clock_fit import fit_clock
from radiosurvey.acquisition.core.errors import EmptyCaptureError, InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.platforms.px4.telemetry import Message
from radiosurvey.acquisition.platforms.track import Poses, Track
from radiosurvey.acquisition.receivers.modem.port import Identity, Poll, Reply
from radiosurvey.acquisition.receivers.usrp.device import Tuning
from radiosurvey.acquisition.survey.settings import StoredSurvey

HEADER = "flight.json"
DATA = "capture.sigmf-data"
TESTS = "linearity.ci16"
META = "capture.sigmf-meta"
JOURNAL = "blocks.jsonl"
TELEMETRY = "telemetry.jsonl"
FORMAT_VERSION = 2
SAMPLE_BYTES = 4
MAX_BLOCKS = 1_000_000  # 18 hours at 15 blocks a second.


class Start(BaseModel):
    """What is known before the first slot."""

    format: Literal["radiosurvey-flight"] = "radiosurvey-flight"
    format_version: int = FORMAT_VERSION
    software_version: str
    started_utc: datetime  # The companion's wall clock, which may be wrong.
    survey: StoredSurvey


class Header(Start):
    started_radio_s: float
    tuning: Tuning

    @property
    def device(self) -> str:
        return self.tuning.serial


class ModemHeader(Start):
    started_host_ns: int
    modem: Identity

    @property
    def device(self) -> str:
        return self.modem.revision


@dataclass(frozen=True)
class Capture:
    """A flight folder with one row for every slot of the schedule."""

    folder: Path
    header: Header
    tick: Array  # The radio's time of each block's first sample, in samples.
    sample_start: Array  # Where it is in the data file; -1 if lost, or a linearity test.
    test_start: Array  # Where it is in the file of linearity tests, or -1.
    step_db: Array  # How far the gain was lowered for it.
    lost_to: list[str]  # Why; empty if not lost.
    clock_exchanges: Array  # (N, 3): host time asked, radio time, host time answered.

    @property
    def middle_radio_s(self) -> Array:
        middle = self.tick + self.header.survey.receiver.block_samples / 2
        return middle / self.header.tuning.sample_rate_hz

    def poses(self, antenna_offset_m: tuple[float, float, float]) -> Poses:
        """The antenna's pose at the middle of each block."""
        fit, radio_s = fit_clock(self.clock_exchanges), self.middle_radio_s
        poses = read_track(self.folder).poses(fit.to_host_s(radio_s), antenna_offset_m)
        return replace(poses, clock_error_s=poses.clock_error_s + fit.error_at(radio_s))


def read_track(folder: Path) -> Track:
    require_file(folder / TELEMETRY, "the flight's telemetry")
    with _intact(folder / TELEMETRY):
        return Track(Message(**record) for record in _records(folder / TELEMETRY))


def has_telemetry(folder: Path) -> bool:
    return (folder / TELEMETRY).is_file() and (folder / TELEMETRY).stat().st_size > 0


def read_header(folder: Path) -> Header | ModemHeader:
    path = folder / HEADER
    require_file(path, "the header of a flight folder", 1_000_000)
    try:
        fields = json.loads(path.read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was recorded by a newer radiosurvey; upgrade to read it.")
        return (ModemHeader if "modem" in fields else Header).model_validate(fields)
    except (json.JSONDecodeError, UnicodeDecodeError, ValidationError, KeyError, TypeError):
        raise InputError(f"{path} is cut short or is no flight header; copy it again.") from None


def read_capture(folder: Path) -> Capture:
    """Read the header and the journal. Blocks that a crash left incomplete count as lost."""
    header = read_header(folder)
    if not isinstance(header, Header):
        raise InputError(f"{folder} was recorded with a modem, and holds no samples.")
    _refuse_empty(folder)
    require_file(folder / DATA, "the flight's samples")
    slots, exchanges = _read_journal(folder / JOURNAL)
    receiver = header.survey.receiver
    first = slots[min(slots)]
    period = header.tuning.sample_rate_hz / receiver.blocks_per_s
    scheduled = first.tick + np.round((np.arange(max(slots) + 1) - min(slots)) * period)
    rows = [slots.get(n) or _Slot(int(tick), "unrecorded") for n, tick in enumerate(scheduled)]
    tick, lost_to = np.array([row.tick for row in rows]), [row.lost_to for row in rows]
    starts = np.array([(row.sample_start, row.test_start) for row in rows]).T
    for start, path in zip(starts, (folder / DATA, folder / TESTS), strict=True):
        stored = path.stat().st_size // SAMPLE_BYTES if path.is_file() else 0
        for slot in np.flatnonzero((start >= 0) & (start + receiver.block_samples > stored)):
            start[slot], lost_to[slot] = -1, "cut_short"
    step_db = np.array([row.step_db for row in rows])
    return Capture(folder, header, tick, starts[0], starts[1], step_db, lost_to, exchanges)


def read_polls(folder: Path) -> list[Poll]:
    """A modem's flight, with one entry for every slot of the schedule."""
    _refuse_empty(folder)
    require_file(folder / JOURNAL, "the flight's journal")
    polls = {}
    with _intact(folder / JOURNAL):
        for record in _records(folder / JOURNAL):
            if "slot" in record:
                replies = tuple(Reply(**reply) for reply in record["replies"])
                if not record["lost_to"] and len(replies) < 2:
                    raise ValueError(f"slot {record['slot']} lacks a reply")
                polls[int(record["slot"])] = Poll(replies, record["lost_to"])
    _require_slots(folder / JOURNAL, polls.keys())
    return [polls.get(slot, Poll(lost_to="unrecorded")) for slot in range(max(polls) + 1)]


class _Slot(NamedTuple):
    tick: int
    lost_to: str
    sample_start: int = -1
    test_start: int = -1
    step_db: float = 0.0


def _read_journal(path: Path) -> tuple[dict[int, _Slot], Array]:
    require_file(path, "the flight's block journal")
    slots, exchanges = {}, []
    with _intact(path):
        for record in _records(path):
            if "radio_s" in record:
                asked_s, answered_s = record["asked_ns"] / 1e9, record["answered_ns"] / 1e9
                exchanges.append((asked_s, float(record["radio_s"]), answered_s))
            elif "slot" in record:
                slots[int(record["slot"])] = _Slot(
                    int(record["tick"]),
                    record.get("lost_to", ""),
                    int(record.get("sample_start", -1)),
                    int(record.get("test_start", -1)),
                    float(record.get("step_db", 0)),
                )
    _require_slots(path, slots.keys() if exchanges else ())
    return slots, np.array(exchanges)


def _refuse_empty(folder: Path) -> None:
    journal = folder / JOURNAL
    if journal.is_file() and not (folder / META).exists() and not journal.stat().st_size:
        raise EmptyCaptureError(f"{folder} is empty: the recording ended before its first block.")


def _require_slots(path: Path, slots: Collection[int]) -> None:
    if not slots:
        raise InputError(f"{path} lists no blocks; the recording ended before the first one.")
    if min(slots) < 0 or max(slots) >= MAX_BLOCKS:
        raise InputError(f"{path} numbers its blocks outside the limit of 0 to {MAX_BLOCKS:,}.")


@contextmanager
def _intact(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}); copy it again.") from None


def _records(path: Path) -> Iterator[dict[str, Any]]:
    """The lines of a JSON Lines file, without those that a crash tore."""
    with path.open("rb") as file:
        for line in file:
            try:
                yield json.loads(line)
            except (json.JSONDecodeError, UnicodeDecodeError):
                continue
