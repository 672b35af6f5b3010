"""Reads SigMF recordings that other programs have made."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sigmf
from sigmf.error import SigMFError

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.processing.measures.blocks import DATATYPE_BYTES, Blocks

_MAX_META_BYTES = 200_000_000


class PlainRecording(NamedTuple):
    """Another program's SigMF recording: its blocks, its tuning and any positions."""

    blocks: Blocks
    fields: dict[str, Any]  # The global ones.
    sample_rate_hz: float | None
    frequency_hz: float | None
    geolocations: Array | None  # (N, 3): each block's longitude, latitude and height.


def read_sigmf(path: Path, block_samples: int) -> PlainRecording:
    """Open a .sigmf-meta file. Each segment is a block, or is cut into blocks of that length."""
    require_file(path, "a flight folder or a .sigmf-meta file", _MAX_META_BYTES)
    if path.suffix != ".sigmf-meta":
        raise InputError(f"{path} is not a capture; give a flight folder or a .sigmf-meta file.")
    try:
        meta = json.loads(path.read_bytes())
        parts = {name: meta[name] for name in ("global", "captures")}
        return _read(path, sigmf.SigMFFile(parts), block_samples)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} is not usable SigMF: it lacks {error}.") from None
    except (SigMFError, ValueError, TypeError, AttributeError, OverflowError, RecursionError) as e:
        raise InputError(f"{path} is cut short or is not SigMF: {e}") from None


def _read(path: Path, recording: Any, block_samples: int) -> PlainRecording:
    fields = recording.get_global_info()
    segments = recording.get_captures() or [{sigmf.SAMPLE_START_KEY: 0}]
    datatype = fields[sigmf.DATATYPE_KEY]
    if datatype not in DATATYPE_BYTES or recording.num_channels != 1:
        raise InputError(f"{path}: only one channel of {' or '.join(DATATYPE_BYTES)} can be read.")
    headers = (segment.get(sigmf.HEADER_BYTES_KEY) for segment in segments)
    if fields.get(sigmf.TRAILING_BYTES_KEY) or any(headers):
        raise InputError(f"{path} describes a file with headers; convert it to plain SigMF.")
    if len({s[sigmf.FREQUENCY_KEY] for s in segments if sigmf.FREQUENCY_KEY in s}) > 1:
        raise InputError(f"{path} changes frequency; process one frequency at a time.")

    data = path.with_suffix(".sigmf-data")
    require_file(data, f"the samples of {path.name}")
    stored, torn = divmod(data.stat().st_size, recording.get_sample_size())
    starts = np.array([segment[sigmf.SAMPLE_START_KEY] for segment in segments], np.int64)
    if starts[0] >= recording.offset:  # SigMF's indices count from this offset.
        starts -= recording.offset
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
    tuned = fields.get(sigmf.SAMPLE_RATE_KEY), segments[0].get(sigmf.FREQUENCY_KEY) or None
    rate_hz, frequency_hz = (None if hz is None else float(hz) for hz in tuned)
    blocks = Blocks(data, datatype, starts, counts)
    return PlainRecording(blocks, fields, rate_hz, frequency_hz, geolocations)


def _geolocations(path: Path, segments: list[Any]) -> Array | None:
    points = [(s.get(sigmf.GEOLOCATION_KEY) or {}).get("coordinates", []) for s in segments]
    table = np.array([[*point, np.nan, np.nan, np.nan][:3] for point in points], float)
    if (np.abs(table[:, :2]) > (180, 90)).any():
        raise InputError(f"{path}: core:geolocation must be [longitude, latitude, height].")
    table[(table[:, :2] == 0).all(axis=1)] = np.nan  # What receivers give without a fix.
    return table if np.isfinite(table[:, :2]).any() else None


def _cut(starts: Array, counts: Array, block_samples: int) -> Array:
    whole = [np.arange(count // block_samples) * block_samples for count in counts]
    return np.concatenate([start + offsets for start, offsets in zip(starts, whole, strict=True)])
