"""Reads SigMF recordings that other programs have made."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sigmf
from sigmf.error import SigMFError

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.receivers.radio.settings import MIN_8_BIT_DBFS
from radiosurvey.processing.measures.blocks import Blocks
from radiosurvey.processing.measures.sigmf_files import Dataset, open_recording

_DATATYPE = re.compile(r"[cr]((f32|f64|[iu]32|[iu]16)_[lb]e|[iu]8(_[lb]e)?)")


class PlainRecording(NamedTuple):
    """Another program's SigMF recording: its blocks, its tuning and any positions."""

    blocks: Blocks
    fields: dict[str, Any]  # The global ones.
    sample_rate_hz: float | None
    frequency_hz: float | None  # The first segment's. `blocks` has each block's.
    geolocations: Array | None  # (N, 3): each block's longitude, latitude and height.
    segments: list[dict[str, Any]]
    segment_starts: Array  # In samples, as `blocks` counts them.

    def middle_times_s(self, path: Path) -> tuple[Array, bool]:
        """Return the time of each block's middle, and whether it is since 1970 or since the start.

        A segment without a `core:datetime` follows from the one before by `core:global_index`, or
        else without a gap.
        """
        if not self.sample_rate_hz:
            raise InputError(f"{path} states no core:sample_rate, so its blocks have no times.")
        starts, segments = self.segment_starts, self.segments
        utc_s = np.array([_utc_s(path, segment.get(sigmf.DATETIME_KEY)) for segment in segments])
        counted = [segment.get(sigmf.GLOBAL_INDEX_KEY) for segment in segments]
        is_counted = all(isinstance(index, int) for index in counted)
        elapsed_s = (np.array(counted) if is_counted else starts) / self.sample_rate_hz
        dated = np.flatnonzero(np.isfinite(utc_s))
        if len(dated):
            last = dated[np.maximum(np.cumsum(np.isfinite(utc_s)) - 1, 0)]
            elapsed_s = utc_s[last] + (elapsed_s - elapsed_s[last])
        own = np.searchsorted(starts, self.blocks.starts, side="right") - 1
        within = self.blocks.starts - starts[own] + self.blocks.counts / 2
        return elapsed_s[own] + within / self.sample_rate_hz, bool(len(dated))


def read_sigmf(path: Path, block_samples: int) -> PlainRecording:
    """Open a .sigmf-meta file or a SigMF archive.

    Each segment is a block, or is cut into blocks of `block_samples`.
    """
    try:
        meta, dataset = open_recording(path)
        parts = {name: meta[name] for name in ("global", "captures")}
        return _read(path, sigmf.SigMFFile(parts), dataset, block_samples)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} is not usable SigMF: it lacks {error}.") from None
    except (SigMFError, ValueError, TypeError, AttributeError, OverflowError, RecursionError) as e:
        raise InputError(f"{path} is cut short or is not SigMF: {e}") from None


def _read(path: Path, recording: Any, dataset: Dataset, block_samples: int) -> PlainRecording:
    fields = recording.get_global_info()
    segments = recording.get_captures() or [{sigmf.SAMPLE_START_KEY: 0}]
    datatype = fields[sigmf.DATATYPE_KEY]
    _require_readable(path, datatype, recording.num_channels)

    headers = np.array([segment.get(sigmf.HEADER_BYTES_KEY, 0) for segment in segments], np.int64)
    trailer = int(fields.get(sigmf.TRAILING_BYTES_KEY, 0))
    if min(headers.min(), trailer) < 0:
        raise InputError(f"{path}: core:header_bytes and core:trailing_bytes cannot be negative.")
    data = dataset.path
    stored, torn = divmod(dataset.size - int(headers.sum()) - trailer, recording.get_sample_size())
    starts = np.array([segment[sigmf.SAMPLE_START_KEY] for segment in segments], np.int64)
    if starts[0] >= recording.offset:  # SigMF's indices count from this offset.
        starts -= recording.offset
    counts = np.diff(starts, append=stored)
    if starts[0] < 0 or (counts[:-1] <= 0).any():
        raise InputError(f"{path}: core:sample_start must rise from one segment to the next.")
    regular = len(counts) > 2 and len(set(counts[:-1])) == 1
    if torn or counts[-1] < (counts[0] if regular else 1):
        raise InputError(f"{data} is cut short of the segments that {path.name} lists.")

    geolocations, segment_starts = _geolocations(path, segments), starts
    if block_samples:
        if block_samples > counts.max():
            raise InputError(f"--block-samples is over the {counts.max():,} of {path}'s segments.")
        if geolocations is not None:  # SigMF gives a segment one position, for all its samples.
            geolocations = np.repeat(geolocations, counts // block_samples, axis=0)
        starts = _cut(starts, counts, block_samples)
        counts = np.full(len(starts), block_samples)
    tuned = fields.get(sigmf.SAMPLE_RATE_KEY), segments[0].get(sigmf.FREQUENCY_KEY) or None
    rate_hz, frequency_hz = (None if hz is None else float(hz) for hz in tuned)
    segment_of = np.searchsorted(segment_starts, starts, side="right") - 1
    skipped = dataset.offset + np.cumsum(headers)[segment_of]
    blocks = Blocks(
        data,
        datatype,
        starts,
        counts,
        skipped=skipped,
        packed=dataset.packed,
        min_dbfs=MIN_8_BIT_DBFS if datatype[2] == "8" else -np.inf,
        frequency_hz=_frequencies_hz(segments)[segment_of],
    )
    plain = PlainRecording(
        blocks, fields, rate_hz, frequency_hz, geolocations, segments, segment_starts
    )
    return _as_iq(path, plain) if datatype.startswith("r") else plain


def _as_iq(path: Path, real: PlainRecording) -> PlainRecording:
    """Describe a real-valued recording as I/Q at half its rate, centred on its band."""
    if not real.sample_rate_hz:
        raise InputError(f"{path} holds real-valued samples, and needs core:sample_rate.")
    blocks, shift_hz = real.blocks, real.sample_rate_hz / 4
    blocks = replace(
        blocks,
        starts=blocks.starts // 2,
        counts=blocks.counts // 2,
        frequency_hz=np.nan_to_num(blocks.frequency_hz) + shift_hz,
    )
    index = sigmf.GLOBAL_INDEX_KEY
    return real._replace(
        blocks=blocks,
        sample_rate_hz=real.sample_rate_hz / 2,
        frequency_hz=(real.frequency_hz or 0) + shift_hz,
        segments=[s | {index: s[index] // 2} if index in s else s for s in real.segments],
        segment_starts=real.segment_starts // 2,
    )


def _utc_s(path: Path, text: Any) -> float:
    """A time without a zone counts as UTC, which SigMF requires."""
    try:
        time = datetime.fromisoformat(text) if text else None
    except (ValueError, TypeError):
        raise InputError(
            f"{path}: core:datetime is {str(text)[:40]!r}, not a time like 2025-06-30T14:05:09.5Z."
        ) from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else np.nan


def _require_readable(path: Path, datatype: str, channels: int) -> None:
    if not _DATATYPE.fullmatch(datatype):
        raise InputError(f"{path}: {datatype[:20]!r} is no SigMF sample type, such as ci16_le.")
    if channels != 1:
        raise InputError(
            f"{path} interleaves {channels} channels; save one channel as a recording of its own."
        )


def _frequencies_hz(segments: list[Any]) -> Array:
    """Each segment's centre frequency. One that states none is taken to keep the last."""
    stated_hz = np.array(
        [segment.get(sigmf.FREQUENCY_KEY) or np.nan for segment in segments], float
    )
    last = np.maximum.accumulate(np.where(np.isnan(stated_hz), 0, np.arange(len(segments))))
    frequencies_hz: Array = stated_hz[last]
    return frequencies_hz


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
