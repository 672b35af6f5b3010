"""A radio's flight folder: its header, and where each block lies."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.capture.folder import (
    JOURNAL,
    Header,
    intact,
    read_journal,
    require_slots,
)
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.clock_fit import fit_clock
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.platforms.track import Poses, Track
from radiosurvey.acquisition.receivers.radio.interface import Tuning
from radiosurvey.acquisition.receivers.radio.settings import radio_settings

DATA = "capture.sigmf-data"
TESTS = "linearity.ci16"
META = "capture.sigmf-meta"
SAMPLE_BYTES = 4


class RadioHeader(Header):
    """The header of a radio's flight, with its tuning and its clock's time at the start."""

    started_radio_s: float
    tuning: Tuning

    @property
    def device(self) -> str:
        return self.tuning.serial


@dataclass(frozen=True)
class Capture:
    """A flight folder with one row for every slot of the schedule."""

    folder: Path
    header: RadioHeader
    tick: Array  # The radio's time of each block's first sample, in samples.
    frequency_hz: Array  # Its centre. Of a lost block it says nothing.
    sample_start: Array  # Where it is in the data file; -1 if lost, or a linearity test.
    test_start: Array  # Where it is in the file of linearity tests, or -1.
    step_db: Array  # How far the gain was lowered for it.
    lost_to: list[str]  # Why; empty if not lost.
    clock_exchanges: Array  # (N, 3): host time asked, radio time, host time answered.
    block_samples: int
    counted: Array  # Of a stream: how many samples it had delivered before the block; else -1.

    @property
    def middle_radio_s(self) -> Array:
        """The radio's time at the middle of each block: (slots,)."""
        middle = self.tick + self.block_samples / 2
        return middle / self.header.tuning.sample_rate_hz

    def cut(self, block_samples: int) -> "Capture":
        """Cut each block into as many shorter ones as fit, each with its own row and time."""
        offsets = np.arange(self.block_samples // block_samples) * block_samples

        def starts(first: Array) -> Array:
            return np.where(first[:, None] < 0, -1, first[:, None] + offsets).ravel()

        return replace(
            self,
            tick=(self.tick[:, None] + offsets).ravel(),
            sample_start=starts(self.sample_start),
            test_start=starts(self.test_start),
            counted=starts(self.counted),
            frequency_hz=np.repeat(self.frequency_hz, len(offsets)),
            step_db=np.repeat(self.step_db, len(offsets)),
            lost_to=[cause for cause in self.lost_to for _ in offsets],
            block_samples=block_samples,
        )

    def poses(self, track: Track, antenna_offset_m: tuple[float, float, float]) -> Poses:
        """The antenna's pose at the middle of each block."""
        fit, radio_s = fit_clock(self.clock_exchanges), self.middle_radio_s
        poses = track.poses(fit.to_host_s(radio_s), antenna_offset_m)
        return replace(poses, clock_error_s=poses.clock_error_s + fit.error_at(radio_s))


def read_capture(folder: Path, header: Header) -> Capture:
    """Read a radio's journal. Blocks that a crash left incomplete count as lost."""
    assert isinstance(header, RadioHeader)
    slots, exchanges = _read_slots(folder, header.tuning.frequency_hz)
    require_file(folder / DATA, "the flight's samples")
    receiver = radio_settings(header.survey)
    first = slots[min(slots)]
    period = header.tuning.sample_rate_hz / receiver.blocks_per_s
    scheduled = first.tick + np.round((np.arange(max(slots) + 1) - min(slots)) * period)
    rows = [
        slots.get(n) or _Slot(int(tick), first.frequency_hz, "unrecorded")
        for n, tick in enumerate(scheduled)
    ]
    tick, lost_to = np.array([row.tick for row in rows], np.int64), [row.lost_to for row in rows]
    starts = np.array([(row.sample_start, row.test_start) for row in rows], np.int64).T
    for start, path in zip(starts, (folder / DATA, folder / TESTS), strict=True):
        stored = path.stat().st_size // SAMPLE_BYTES if path.is_file() else 0
        for slot in np.flatnonzero((start >= 0) & (start + receiver.block_samples > stored)):
            start[slot], lost_to[slot] = -1, "cut_short"
    frequency_hz, step_db = np.array([(row.frequency_hz, row.step_db) for row in rows]).T
    return Capture(
        folder,
        header,
        tick,
        frequency_hz,
        starts[0],
        starts[1],
        step_db,
        lost_to,
        exchanges,
        receiver.block_samples,
        np.array([row.counted for row in rows], np.int64),
    )


class _Slot(NamedTuple):
    tick: int
    frequency_hz: float
    lost_to: str
    sample_start: int = -1
    test_start: int = -1
    step_db: float = 0.0
    counted: int = -1


def _read_slots(folder: Path, tuned_hz: float) -> tuple[dict[int, _Slot], Array]:
    """Journals of earlier releases state no frequency: all their blocks are at `tuned_hz`."""
    slots, exchanges = {}, []
    with intact(folder / JOURNAL):
        for record in read_journal(folder):
            if "radio_s" in record:
                asked_s, answered_s = record["asked_ns"] / 1e9, record["answered_ns"] / 1e9
                exchanges.append((asked_s, float(record["radio_s"]), answered_s))
            elif "slot" in record:
                slots[int(record["slot"])] = _Slot(
                    int(record["tick"]),
                    float(record.get("frequency_hz", tuned_hz)),
                    record.get("lost_to", ""),
                    int(record.get("sample_start", -1)),
                    int(record.get("test_start", -1)),
                    float(record.get("step_db", 0)),
                    int(record.get("counted", -1)),
                )
    require_slots(folder / JOURNAL, slots.keys() if exchanges else ())
    return slots, np.array(exchanges)
