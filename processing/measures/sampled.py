"""What all measures of a radio's samples share, from opening a capture to placing its readings."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from radiosurvey.acquisition.capture.folder import Header
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.processing.measures.base import Chunk, Request, Source, fingerprint
from radiosurvey.processing.measures.blocks import Blocks
from radiosurvey.processing.measures.calibration import (
    MAX_SPREAD_DB,
    MIN_READINGS,
    Calibration,
    generator_dbfs,
)
from radiosurvey.processing.measures.recording import open_recording
from radiosurvey.processing.measures.saturation import blank
from radiosurvey.processing.measures.screening import blank_faint, screen
from radiosurvey.processing.positions.check_line import with_check_line
from radiosurvey.processing.sets.flags import Flag, flag_names
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

CHUNK_BLOCKS = 300  # Each chunk starts cold, so no result depends on how chunks are shared out.
_REFERENCE_SHARE = 0.6  # Of the sample rate: radios' filters are flat within it.


class Estimator(NamedTuple):
    """What makes a table of some blocks: `function(blocks, *arguments)`, in a worker process.

    The table is a structured array with at least `power_dbfs`, `std_error_db`, `noise_dbfs`,
    `limit_dbfs` and `flags`. It has one row for each block, lost ones too. With a column `block`,
    which counts from 0 in each chunk, it may have more, such as one for each block and cell.
    """

    function: Callable[..., Array]
    arguments: tuple[Any, ...]  # Their `repr` goes into the fingerprint.
    labels: object = None  # Any other settings that change the set, for its fingerprint.


class Readings(NamedTuple):
    """A measure's part of a set."""

    rows: dict[str, Array]  # One row for each block: `value_db`, `flags` and its own columns.
    info: dict[str, Any]  # Its own fields of `Info`.
    # (blocks, transmitters), NaN where not measured: what the check line compares, if not value_db.
    levels_db: Array | None = None


class SampledSource(Source):
    """A radio's recording. A measure gives `estimator`, `readings` and `block_table`."""

    has_blocks = True
    origin: ClassVar[str]  # The key of its sets in `kinds.ORIGINS`.
    options: ClassVar[tuple[str, ...]] = ()  # Those of `Request.own_options` that it takes.
    block_s: ClassVar[float | None] = None  # To this, very long SigMF segments are cut by default.
    always_cuts: ClassVar[bool] = False  # So is any segment that holds two such blocks.

    def __init__(self, path: Path, header: Header | None, request: Request) -> None:
        unused = {n: value for n, value in request.own_options.items() if n not in self.options}
        refuse_unused(f"on the measure {self.origin}", **unused)
        self.recording = recording = open_recording(
            path, header, request, self.block_s, self.always_cuts
        )
        self.blocks = replace(recording.blocks, frequency_hz=recording.frequency_hz)
        self.has_poses = recording.has_poses
        self._estimator = self.estimator(request)
        self.offset_db: Array | None = None  # (blocks,): what turns dBFS into dBm.
        if calibration := request.calibration:
            self.offset_db = calibration.offsets_for(
                path, self.conditions, self.recording.frequency_hz
            )
        spans = self.blocks.starts.tobytes(), self.blocks.counts.tobytes()
        layout = self.origin, self._estimator.arguments, spans
        of_set = recording.survey, calibration, self._estimator.labels
        self.chunks_key = fingerprint(recording.files, layout, self.blocks.path.resolve())
        of_track = [request.track.key] if request.track else []
        self.fingerprint = fingerprint(recording.files, layout, *of_set, *of_track)

    @abstractmethod
    def estimator(self, request: Request) -> Estimator:
        """Choose the settings for `self.recording`, or refuse it. `request.settings` may help."""

    @abstractmethod
    def readings(self, table: Array, block: Array) -> Readings:
        """Make the set's columns from the whole table, whose rows belong to the blocks `block`.

        Linearity tests have been applied, and with a calibration each `*_dbfs` column is in dBm.
        """

    def linearity_levels(self, table: Array, block: Array) -> Array:
        """Return one row for each block, for the linearity tests: by default its strongest."""
        order = np.lexsort((-np.nan_to_num(table["power_dbfs"], nan=-np.inf), block))
        strongest: Array = table[order[np.unique(block[order], return_index=True)[1]]]
        return strongest

    @property
    def conditions(self) -> str:
        """All that a reference must share with a capture, but for its tuning."""
        return f"{(self.recording.sample_rate_hz or 0) / 1e6:g} MS/s, {self.recording.radio}"

    def chunks(self) -> list[Chunk]:
        parts = (
            self.blocks[n : n + CHUNK_BLOCKS] for n in range(0, len(self.blocks), CHUNK_BLOCKS)
        )
        return [Chunk(len(part), partial(_estimate, self._estimator, part)) for part in parts]

    def assemble(self, tables: Sequence[Array]) -> MeasurementSet:
        table, block, of_tests = self.screened(tables)
        recording, offset_db = self.recording, self.offset_db
        if offset_db is not None:
            for name in (name for name in table.dtype.names or () if name.endswith("_dbfs")):
                table[name] = (table[name].T + offset_db[block]).T
        rows, own_info, levels_db = self.readings(table, block)
        info = Info(
            origin=self.origin,
            source=recording.path.resolve().name,
            unit="dBFS" if offset_db is None else "dBm",
            height_datum="none",
            grid_spacing_m=recording.survey.platform.spacing_m if recording.survey else None,
            tuning=recording.flight.header.tuning if recording.flight else None,
            calibration_db=None if offset_db is None else float(np.unique(offset_db).mean()),
            fingerprint=self.fingerprint,
            **own_info,
        )
        rows |= {"block": np.arange(len(self.blocks)), **of_tests}
        return with_check_line(recording.placed(MeasurementSet(rows, info)), levels_db)

    def screened(self, tables: Sequence[Array]) -> tuple[Array, Array, dict[str, Array]]:
        """Join the tables of the first chunks, and blank the rows that linearity tests rule out.

        Returns the table, the block of each of its rows, and the tests' columns for the set.
        """
        numbers = [
            table["block"] if "block" in (table.dtype.names or ()) else np.arange(len(table))
            for table in tables
        ]
        table = np.concatenate(tables)
        block = np.concatenate([n * CHUNK_BLOCKS + own for n, own in enumerate(numbers)])
        levels = self.linearity_levels(table, block)
        flags, of_tests = screen(levels, self.blocks, self.recording.parts)
        blank(table, flags[block] > 0, flags[block][flags[block] > 0])
        return table, block, of_tests

    def placing_note(self, flight: MeasurementSet) -> str:
        if not (self.recording.on_track and (count := flight.flagged(Flag.NO_POSE).sum())):
            return ""
        where = "lie outside the track's time or in its gaps"
        return f"{count:,} of {len(flight.kept):,} blocks {where}, and are flagged no_pose."

    def flag_column(self, flags: Array) -> Array:
        """Name flags for `--blocks-csv`, without those that say nothing of one block's samples."""
        hidden = Flag.BEACON_OFF if self.has_poses else Flag.BEACON_OFF | Flag.NO_POSE
        hidden |= Flag.UNSURE_GAIN
        values, index = np.unique(flags, return_inverse=True)
        names = [flag_names(value & ~hidden.value) for value in values.tolist()]
        return np.array(names, object)[index]

    def calibrate(self, level_dbm: float) -> Calibration:
        """Take the capture as a recording of a signal generator with that total power.

        Each tuning at which the generator is heard gets an offset, so it may be stepped by hand.
        """
        offsets_db, path, tuned_hz = [], self.recording.path, self.recording.frequency_hz
        for frequency_hz in np.unique(tuned_hz):
            at = np.flatnonzero((tuned_hz == frequency_hz) & (self.blocks.starts >= 0))
            blocks = self.blocks[at[:: len(at) // CHUNK_BLOCKS + 1]]
            read = (blocks.read(n) for n in range(len(blocks)))
            dbfs = np.array([generator_dbfs(x, _REFERENCE_SHARE) for x in read if x is not None])
            if len(dbfs := dbfs[dbfs <= blocks.max_dbfs]) < MIN_READINGS:
                continue
            steady = np.abs(dbfs - np.median(dbfs)) <= MAX_SPREAD_DB
            if steady.mean() < 0.8:
                raise InputError(
                    f"The reference {path} varies by {dbfs.std():.1f} dB when tuned to "
                    f"{frequency_hz / 1e6:g} MHz; record it by cable, at one level."
                )
            offsets_db.append((float(frequency_hz), level_dbm - float(dbfs[steady].mean())))
        if not offsets_db:
            raise InputError(
                f"The reference {path} needs {MIN_READINGS} blocks or more with a generator's "
                "signal: 20 dB above the noise, not clipped, off the centre frequency, and within "
                f"{_REFERENCE_SHARE / 2:g} of the sample rate from it."
            )
        return Calibration(self.conditions, tuple(offsets_db))


def _estimate(estimator: Estimator, blocks: Blocks) -> Array:
    # Freeing a large array makes glibc keep, rather than map anew, the ones made for each block.
    np.empty(16_000_000, np.uint8)
    with threadpool_limits(1), np.errstate(all="ignore"):
        table = estimator.function(blocks, *estimator.arguments)
    blank_faint(table, blocks)
    return table
