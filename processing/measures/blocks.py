"""The blocks of samples that a radio has recorded."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.receivers.radio.capture import DATA, SAMPLE_BYTES, TESTS, Capture
from radiosurvey.acquisition.receivers.radio.probe import as_complex
from radiosurvey.acquisition.receivers.radio.schedule import GAIN_CHANGE
from radiosurvey.acquisition.receivers.radio.settings import radio_settings

DATATYPE_BYTES = {"ci16_le": 4, "cf32_le": 8}
TEST = np.dtype([("start", "i8"), ("step_db", "f8"), ("used", "?")])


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
            path, offset = self.path.with_name(TESTS), test["start"] * SAMPLE_BYTES
            samples = np.fromfile(path, "<i2", 2 * self.counts[index], offset=offset)
            return as_complex(samples, test["step_db"])
        if self.starts[index] < 0:
            return None
        offset, count = self.starts[index] * DATATYPE_BYTES[self.datatype], self.counts[index]
        if self.datatype == "cf32_le":
            return np.fromfile(self.path, "<c8", count, offset=offset)
        return as_complex(np.fromfile(self.path, "<i2", 2 * count, offset=offset))


def flight_blocks(flight: Capture) -> Blocks:
    """The blocks of a flight folder, with its linearity tests."""
    radio = radio_settings(flight.header.survey)
    counts = np.full(len(flight.tick), radio.block_samples)
    used = (flight.test_start >= 0) | (np.array(flight.lost_to) == GAIN_CHANGE)
    tests = np.array(list(zip(flight.test_start, flight.step_db, used, strict=True)), TEST)
    data = flight.folder / DATA
    return Blocks(data, "ci16_le", flight.sample_start, counts, radio.max_dbfs, tests)
