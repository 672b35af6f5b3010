"""What every measure gives the code that processes captures."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.band.settings import Channel
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.survey.corrections import Correction
from radiosurvey.acquisition.survey.settings import MeasureSettings, Survey
from radiosurvey.processing.measures.calibration import Calibration
from radiosurvey.processing.positions.given_track import GivenTrack
from radiosurvey.processing.sets.measurement_set import FORMAT_VERSION, MeasurementSet


@dataclass(frozen=True)
class Request:
    """The options of `process` that change a capture's readings."""

    survey: Survey | None = None  # Corrects a flight's own settings, and describes plain SigMF.
    subbands: int = 0
    response: bool = False  # Each block's frequency response and power delay profile are kept.
    block_samples: int = 0
    calibration: Calibration | None = None
    survey_route: bool = False  # A flight's route is also taken from `survey`.
    channels: tuple[Channel, ...] = ()  # They replace the survey's.
    is_reference: bool = False  # It is opened only for `calibrate`.
    measure: str | None = None  # By default that of `survey`, else the flight's, else the first.
    track: GivenTrack | None = None  # Places plain SigMF.
    # The chosen measure's sections, if a survey has them. `kinds.open_source` fills it in.
    settings: MeasureSettings | None = None

    @property
    def own_options(self) -> dict[str, object]:
        """The options that only some measures take, by their names in `process`."""
        return {"subbands": self.subbands, "response": self.response, "channel": self.channels}


class Chunk(NamedTuple):
    """Slow work on some blocks, which can be sent to another process."""

    blocks: int
    work: Callable[[], Array]


class Source(ABC):
    """One capture, opened for one measure."""

    has_blocks: ClassVar[bool] = False  # Whether it has a `block_table`.
    has_poses: bool
    fingerprint: str  # Changes with the capture's files, the software and the request.
    chunks_key: str  # Changes with whatever the chunks' results depend on.
    response_bytes = 0  # The memory that its set's responses take, if they are kept.
    correction: Correction | None = None  # What the request's survey did to a flight's own.

    def chunks(self) -> list[Chunk]:
        """The slow part of the work. A measure that is quick has none."""
        return []

    @abstractmethod
    def assemble(self, tables: Sequence[Array]) -> MeasurementSet:
        """Make the set from the chunks' results. Without poses, every row is flagged NO_POSE."""

    def block_table(self, flight: MeasurementSet) -> dict[str, Array]:
        """The columns of `--blocks-csv`, from the set that `assemble` made."""
        raise NotImplementedError

    def calibrate(self, level_dbm: float) -> Calibration:
        """Take the capture as a recording of a known level at the receiver's port."""
        raise InputError("The reference must be a radio's recording.")

    def placing_note(self, flight: MeasurementSet) -> str:
        """What the user should know about how its rows were placed."""
        return ""

    def note(self, flight: MeasurementSet) -> str:
        """What the user should know about the result, beside its verdict."""
        return ""


def fingerprint(paths: Iterable[Path], *details: object) -> str:
    """A digest of the size and age of some files, the software, and any details."""
    identity = __version__, FORMAT_VERSION, [stamp(path) for path in paths], details
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:20]


def stamp(path: Path) -> str:
    """Return a file's size and time of change as text; empty if it does not exist."""
    return f"{path.stat().st_size} {path.stat().st_mtime_ns}" if path.exists() else ""
