"""A flight folder: its file names, its header, and reading it back, also after a crash."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, InstanceOf, SerializeAsAny

from radiosurvey.acquisition.core.errors import EmptyCaptureError, InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.platforms.base import Message
from radiosurvey.acquisition.routes.route import Route
from radiosurvey.acquisition.survey.settings import StoredSurvey

HEADER = "flight.json"
JOURNAL = "blocks.jsonl"
TELEMETRY = "telemetry.jsonl"
FORMAT_VERSION = 2
MAX_BLOCKS = 1_000_000  # 18 hours at 15 blocks a second.
_MAX_HEADER_BYTES = 20_000_000


class Header(BaseModel, ABC):
    """What is known before the first slot. Each receiver adds its own fields."""

    format: Literal["radiosurvey-flight"] = "radiosurvey-flight"
    format_version: int = FORMAT_VERSION
    software_version: str
    started_utc: datetime  # The companion's wall clock, which may be wrong.
    survey: StoredSurvey
    route: SerializeAsAny[InstanceOf[Route]]
    platform: str = "px4"  # Version 1 knew no other.

    @property
    @abstractmethod
    def device(self) -> str:
        """What tells this receiver from others, such as its serial number."""


def capture_around(path: Path) -> Path | None:
    """The flight folder that a path is or lies in, with links followed. It need not exist."""
    real = Path(os.path.realpath(path))
    for folder in (real, *real.parents):
        if (folder / HEADER).is_file() and (folder / JOURNAL).is_file():
            return folder
    return None


def read_header_fields(folder: Path) -> dict[str, Any]:
    """Read the header's JSON, and check its version. `kinds.read_header` makes a `Header` of it."""
    path = folder / HEADER
    require_file(path, "the header of a flight folder", _MAX_HEADER_BYTES)
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = fields["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is cut short or is no flight header; copy it again.") from None
    if is_newer:
        raise InputError(f"{folder} was recorded by a newer radiosurvey; upgrade to read it.")
    return fields


def read_messages(folder: Path) -> Iterator[Message]:
    """The platform's messages, if the folder has any."""
    for record in read_records(folder / TELEMETRY) if has_telemetry(folder) else ():
        yield Message(**record)


def read_journal(folder: Path) -> Iterator[dict[str, Any]]:
    """Read the journal's records. Iterate inside `intact`, which reports a damaged one."""
    path = folder / JOURNAL
    if path.is_file() and not path.stat().st_size and not any(folder.glob("*.sigmf-meta")):
        raise EmptyCaptureError(f"{folder} is empty: the recording ended before its first block.")
    require_file(path, "the flight's journal")
    return read_records(path)


def has_telemetry(folder: Path) -> bool:
    """Whether a flight folder holds any messages of its platform."""
    return (folder / TELEMETRY).is_file() and (folder / TELEMETRY).stat().st_size > 0


def require_slots(path: Path, slots: Collection[int]) -> None:
    """Refuse a journal without slots, or with impossible ones."""
    if not slots:
        raise InputError(f"{path} lists no blocks; the recording ended before the first one.")
    if min(slots) < 0 or max(slots) >= MAX_BLOCKS:
        raise InputError(f"{path} numbers its blocks outside the limit of 0 to {MAX_BLOCKS:,}.")


@contextmanager
def intact(path: Path) -> Iterator[None]:
    """Report a missing or wrong field as damage to that file."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}); copy it again.") from None


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    """The lines of a JSON Lines file, without those that a crash tore."""
    with path.open("rb") as file:
        for line in file:
            try:
                yield json.loads(line)
            except (json.JSONDecodeError, UnicodeDecodeError):
                continue
