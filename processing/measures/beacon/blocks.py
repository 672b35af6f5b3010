"""What `process` reads: our flight folders, and plain SigMF from other recorders."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from radiosurvey.acquisition.beacon.settings import MIN_BLOCK_SYMBOLS, Waveform
from radiosurvey.acquisition.capture import folder as capture
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.receivers.radio.probe import as_complex
from radiosurvey.acquisition.receivers.radio.schedule import GAIN_CHANGE
from radiosurvey.acquisition.receivers.radio.settings import MAX_BLOCK_SAMPLES
from radiosurvey.acquisition.survey.settings import Survey

_SAMPLE_BYTES = {"ci16_le": 4, "cf32_le": 8}
# A USRP clips before its filters, which hide the evidence. OFDM peaks lie 10 dB above the mean.
_USRP_MAX_DBFS = -10.0
TEST = np.dtype([("start", "i8"), ("step_db", "f8"), ("used", "?")])
_MAX_META_BYTES = 200_000_000
_META, _DATA = ".sigmf-meta", ".sigmf-data"


@dataclass(frozen=True)
class Blocks:
    """Where some blocks lie in a file. Small enough to send to a worker."""

    path: Path
    datatype: str
    starts: Array  # In samples; -1 where the block is lost
    counts: Array
    max_dbfs: float = math.inf  # Above this the radio's converter may have clipped.
    tests: Array | None = None  # Of a flight: rows of `TEST`, where it tested its linearity.

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, part: slice) -> "Blocks":
        tests = None if self.tests is None else self.tests[part]
        return replace(self, starts=self.starts[part], counts=self.counts[part], tests=tests)

    def read(self, index: int) -> Array | None:
        """One block as complex64, with full scale as 1. A test block is raised by its step."""
        if self.tests is not None and (test := self.tests[index])["start"] >= 0:
            path, offset = self.path.with_name(capture.TESTS), test["start"] * capture.SAMPLE_BYTES
            samples = np.fromfile(path, "<i2", 2 * self.counts[index], offset=offset)
            return as_complex(samples, test["step_db"])
        if self.starts[index] < 0:
            return None
        offset, count = self.starts[index] * _SAMPLE_BYTES[self.datatype], self.counts[index]
        if self.datatype == "cf32_le":
            return np.fromfile(self.path, "<c8", count, offset=offset)
        return as_complex(np.fromfile(self.path, "<i2", 2 * count, offset=offset))


@dataclass(frozen=True)
class Source:
    path: Path
    blocks: Blocks
    waveform: Waveform
    survey: Survey | None
    flight: capture.Capture | None = None
    geolocations: Array | None = None  # Of plain SigMF: (N, 3) longitude, latitude, height

    @property
    def has_poses(self) -> bool:
        if self.flight:
            return capture.has_telemetry(self.flight.folder)
        return self.geolocations is not None


def find_captures(paths: Sequence[Path]) -> list[Path]:
    """Flight folders and .sigmf-meta files. Any other folder is a campaign, and is searched."""
    found = (capture_path for path in paths for capture_path in [*_captures_in(path)] or [path])
    return list({path.resolve(): path for path in found}.values())


def open_source(path: Path, survey: Survey | None = None, block_samples: int = 0) -> Source:
    """`survey` replaces the settings that the capture has, or the default waveform."""
    if path.is_dir():
        if not (path / capture.HEADER).exists():
            raise InputError(f"{path} holds no {capture.HEADER} and no {_META} file.")
        return _open_flight(path, survey)
    require_file(path, f"a flight folder or a {_META} file", _MAX_META_BYTES)
    if path.suffix != _META:
        raise InputError(f"{path} is not a capture; give a flight folder or a {_META} file.")
    try:
        return _open_sigmf(path, json.loads(path.read_bytes()), survey, block_samples)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} is not usable SigMF: it lacks {error}.") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is cut short or is not SigMF: {error}") from None


def _captures_in(path: Path) -> Iterator[Path]:
    if path.name in (capture.META, capture.DATA) and (path.parent / capture.HEADER).exists():
        yield path.parent
    elif path.suffix in (_META, _DATA):
        yield path.with_suffix(_META)
    elif (path / capture.HEADER).exists():
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and (child.suffix == _META or child.is_dir()):
                yield from _captures_in(child)


def _open_flight(folder: Path, survey: Survey | None) -> Source:
    flight = capture.read_capture(folder)
    tuning, recorded = flight.header.tuning, flight.header.survey
    survey = survey or recorded
    if survey.modem:
        raise InputError(f"{folder} was recorded with a USRP, but the survey has a [modem].")
    _require_match(folder, survey.waveform, tuning.sample_rate_hz, tuning.frequency_hz)
    counts = np.full(len(flight.tick), recorded.receiver.block_samples)
    used = (flight.test_start >= 0) | (np.array(flight.lost_to) == GAIN_CHANGE)
    tests = np.array(list(zip(flight.test_start, flight.step_db, used, strict=True)), TEST)
    data = folder / capture.DATA
    blocks = Blocks(data, "ci16_le", flight.sample_start, counts, _USRP_MAX_DBFS, tests)
    return Source(folder, blocks, survey.waveform, survey, flight)


def _open_sigmf(path: Path, meta: Any, survey: Survey | None, block_samples: int) -> Source:
    fields, segments = meta["global"], meta["captures"] or [{"core:sample_start": 0}]
    datatype = fields["core:datatype"]
    if datatype not in _SAMPLE_BYTES or fields.get("core:num_channels", 1) != 1:
        raise InputError(f"{path}: only one channel of {' or '.join(_SAMPLE_BYTES)} can be read.")
    if fields.get("core:trailing_bytes") or any(s.get("core:header_bytes") for s in segments):
        raise InputError(f"{path} describes a file with headers; convert it to plain SigMF.")
    if len({segment["core:frequency"] for segment in segments if "core:frequency" in segment}) > 1:
        raise InputError(f"{path} changes frequency; process one frequency at a time.")
    waveform = _waveform(path, fields, segments[0], survey)

    data = path.with_suffix(_DATA)
    require_file(data, f"the samples of {path.name}")
    stored, torn = divmod(data.stat().st_size, _SAMPLE_BYTES[datatype])
    starts = np.array([segment["core:sample_start"] for segment in segments], np.int64)
    if starts[0] >= fields.get("core:offset", 0):  # SigMF's indices count from this offset.
        starts -= fields.get("core:offset", 0)
    counts = np.diff(starts, append=stored)
    if starts[0] < 0 or (counts[:-1] <= 0).any():
        raise InputError(f"{path}: core:sample_start must rise from one segment to the next.")
    regular = len(counts) > 2 and len(set(counts[:-1])) == 1
    if torn or counts[-1] < (counts[0] if regular else 1):
        raise InputError(f"{data} is cut short of the segments that {path.name} lists.")

    geolocations = _geolocations(path, segments)
    if block_samples:
        starts, geolocations = _cut(starts, counts, block_samples), None
        counts = np.full(len(starts), block_samples)
    least = MIN_BLOCK_SYMBOLS * waveform.symbol_samples
    if not least <= counts.max(initial=0) <= MAX_BLOCK_SAMPLES:
        raise InputError(
            f"{path} has blocks of {counts.max(initial=0):,} samples; they must have {least:,} to "
            f"{MAX_BLOCK_SAMPLES:,}. --block-samples cuts long segments into blocks."
        )
    blocks = Blocks(data, datatype, starts, counts)
    return Source(path, blocks, waveform, survey, geolocations=geolocations)


def _waveform(path: Path, fields: Any, segment: Any, survey: Survey | None) -> Waveform:
    """Without settings, the default frame at the recording's own rate and frequency."""
    waveform = survey.waveform if survey else Waveform(**fields.get("radiosurvey:waveform", {}))
    tuned = {
        "sample_rate_hz": float(fields.get("core:sample_rate", waveform.sample_rate_hz)),
        "frequency_hz": float(segment.get("core:frequency") or waveform.frequency_hz),
    }
    if survey:
        _require_match(path, waveform, **tuned)
    try:
        return Waveform(**{**waveform.model_dump(), **tuned})
    except ValidationError:
        raise InputError(f"{path} is tuned outside the range of the beacon: {tuned}.") from None


def _require_match(
    path: Path, waveform: Waveform, sample_rate_hz: float, frequency_hz: float
) -> None:
    if abs(sample_rate_hz - waveform.sample_rate_hz) > 1 or (
        abs(frequency_hz - waveform.frequency_hz) > 1e3
    ):
        raise InputError(
            f"{path} was recorded at {sample_rate_hz / 1e6:g} MS/s and {frequency_hz / 1e6:g} MHz, "
            f"but the survey's waveform has {waveform.sample_rate_hz / 1e6:g} MS/s and "
            f"{waveform.frequency_hz / 1e6:g} MHz."
        )


def _geolocations(path: Path, segments: list[Any]) -> Array | None:
    points = [(s.get("core:geolocation") or {}).get("coordinates", []) for s in segments]
    table = np.array([[*point, np.nan, np.nan, np.nan][:3] for point in points], float)
    if (np.abs(table[:, :2]) > (180, 90)).any():
        raise InputError(f"{path}: core:geolocation must be [longitude, latitude, height].")
    table[(table[:, :2] == 0).all(axis=1)] = np.nan  # What receivers give without a fix.
    return table if np.isfinite(table[:, :2]).any() else None


def _cut(starts: Array, counts: Array, block_samples: int) -> Array:
    whole = [np.arange(count // block_samples) * block_samples for count in counts]
    return np.concatenate([start + offsets for start, offsets in zip(starts, whole, strict=True)])
