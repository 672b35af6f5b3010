"""The blocks of samples that a radio has recorded."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy import fft
from sigmf.sigmffile import dtype_info

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.radio.capture import DATA, SAMPLE_BYTES, TESTS, Capture
from radiosurvey.acquisition.receivers.radio.probe import as_complex
from radiosurvey.acquisition.receivers.radio.schedule import GAIN_CHANGE
from radiosurvey.acquisition.receivers.radio.settings import radio_settings
from radiosurvey.processing.measures.packed import Packed

TEST = np.dtype([("start", "i8"), ("step_db", "f8"), ("used", "?")])


@dataclass(frozen=True)
class Blocks:
    """Where some blocks lie in a file. Small enough to send to a worker."""

    path: Path
    datatype: str  # SigMF's name, such as "ci16_le". Two real-valued samples count as one.
    starts: Array  # In samples; -1 where the block is lost
    counts: Array
    max_dbfs: float = math.inf  # Above this the radio's converter may have clipped.
    tests: Array | None = None  # Of a flight: rows of `TEST`, where it tested its linearity.
    skipped: Array | None = None  # For each block, the bytes before it that are no samples.
    packed: Packed | None = None  # Where the file is compressed.
    min_dbfs: float = -math.inf  # Below this the radio's converter is too coarse for a level.
    # Each block's centre frequency. NaN where the file states none; empty if never given.
    frequency_hz: Array = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, part: slice | Array) -> "Blocks":
        tests = None if self.tests is None else self.tests[part]
        skipped = None if self.skipped is None else self.skipped[part]
        return replace(
            self,
            starts=self.starts[part],
            counts=self.counts[part],
            frequency_hz=self.frequency_hz[part],
            tests=tests,
            skipped=skipped,
        )

    def read(self, index: int) -> Array | None:
        """One block as complex64, with full scale as 1. A test block is raised by its step."""
        if self.tests is not None and (test := self.tests[index])["start"] >= 0:
            path, offset = self.path.with_name(TESTS), test["start"] * SAMPLE_BYTES
            samples = np.fromfile(path, "<i2", 2 * self.counts[index], offset=offset)
            return as_complex(samples, test["step_db"])
        if self.starts[index] < 0:
            return None
        kind, offset, count = _part_type(self.datatype), self._offset(index), self.counts[index]
        if self.packed:
            raw = self.packed.read(offset, 2 * int(count) * kind.itemsize, self._offset(0))
            pairs = _as_complex(np.frombuffer(raw, kind))
        else:
            pairs = _as_complex(np.fromfile(self.path, kind, 2 * count, offset=offset))
        return _mixed_down(pairs.view(np.float32)) if self.datatype.startswith("r") else pairs

    def _offset(self, index: int) -> int:
        skipped = 0 if self.skipped is None else int(self.skipped[index])
        return skipped + 2 * int(self.starts[index]) * _part_type(self.datatype).itemsize


@lru_cache
def _part_type(datatype: str) -> np.dtype[np.generic]:
    """The type of a sample's I or Q."""
    kind: np.dtype[np.generic] = dtype_info(datatype)["component_dtype"]
    return kind


def _as_complex(parts: Array) -> Array:
    """Convert I/Q pairs of any type to complex64, with full scale as 1."""
    if parts.dtype.kind == "f":
        return parts.astype(np.float32, copy=not parts.flags.writeable).view(np.complex64)
    if parts.dtype.kind == "u":  # Zero is the middle of the range.
        half = 1 << (8 * parts.itemsize - 1)
        parts = (parts ^ np.array(half, parts.dtype)).view(f"i{parts.itemsize}")
    if parts.itemsize == 2:
        return as_complex(parts.astype(np.int16, copy=False))
    # The lowest code is moved up by one, so that clipping shows as one level on both sides.
    top = np.iinfo(parts.dtype).max
    scaled: Array = np.maximum(parts, -top).astype(np.float32) / np.float32(top + 1)
    return scaled.view(np.complex64)


def _mixed_down(real: Array) -> Array:
    """Convert 2 N real-valued samples to N of I/Q with the same power, centred on their band."""
    spectrum = fft.rfft(real)[:-1]
    spectrum[:1] = 0  # The converter's offset would become a tone at the band's edge.
    mixed: Array = fft.ifft(fft.ifftshift(spectrum)) * np.float32(0.5**0.5)
    return mixed


def flight_blocks(flight: Capture) -> Blocks:
    """The blocks of a flight folder, with its linearity tests."""
    radio = radio_settings(flight.header.survey)
    counts = np.full(len(flight.tick), flight.block_samples)
    used = (flight.test_start >= 0) | (np.array(flight.lost_to) == GAIN_CHANGE)
    tests = np.array(list(zip(flight.test_start, flight.step_db, used, strict=True)), TEST)
    data = flight.folder / DATA
    return Blocks(
        data,
        "ci16_le",
        flight.sample_start,
        counts,
        radio.max_dbfs,
        tests,
        min_dbfs=radio.min_dbfs,
        frequency_hz=flight.frequency_hz,
    )
