"""Processes a campaign: many captures, in parallel, resumably, each on its own account."""

import operator
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import EmptyCaptureError, InputError, RadioSurveyError
from radiosurvey.acquisition.core.files import refuse_overwrite
from radiosurvey.processing.batch.captures import capture_names, find_captures
from radiosurvey.processing.batch.chunks import ChunkStore
from radiosurvey.processing.batch.workers import completed
from radiosurvey.processing.kinds import open_source
from radiosurvey.processing.measures.base import Request, Source
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.sets.tables import write_columns
from radiosurvey.processing.stored.hdf5 import holds, load

_PARTIAL = ".partial"


@dataclass
class Result:
    """What became of one capture."""

    name: str
    path: Path
    output: Path | None = None  # NAME.h5, or NAME.blocks.csv for a capture without poses.
    measurements: MeasurementSet | None = None
    has_poses: bool = False
    note: str = ""
    error: str = ""
    empty: bool = False  # The recording stored nothing, which is no fault of a campaign.
    reused: bool = False  # An earlier run had finished it.

    @contextmanager
    def own_errors(self) -> Iterator[None]:
        """Record any error of a `with` block in this result, so that other captures go on."""
        try:
            yield
        except RadioSurveyError as error:
            self.error, self.empty = str(error), isinstance(error, EmptyCaptureError)
        except Exception as error:
            self.error = f"{self.path}: {type(error).__name__}: {error}"


def process_captures(
    paths: Sequence[Path],
    folder: Path,
    request: Request,
    pool: Executor,
    progress: Callable[[int, int], None] = lambda *_: None,
    blocks_csv: Path | None = None,
    force: bool = False,
) -> list[Result]:
    """Write NAME.h5 for each capture with poses, and NAME.blocks.csv for each without.

    `progress` gets the blocks done and their total. After an interrupt, the same call resumes.
    """
    if blocks_csv:
        refuse_overwrite(blocks_csv, force=force)
    captures = find_captures(paths)
    results = list(map(Result, capture_names(captures), captures))
    jobs = []
    for result in results:
        with result.own_errors():
            source = open_source(result.path, request)
            if blocks_csv and not source.has_blocks:
                raise InputError(f"{result.path} has no blocks of samples for --blocks-csv.")
            jobs.append(_Job(result, source, folder, force))
    tasks = [((job, n, c.blocks), (c.work,)) for job in jobs for n, c in job.waiting.items()]
    done, total = 0, sum(blocks for (_, _, blocks), _ in tasks)
    for job in jobs:
        job.finish_if_ready()
    progress(done, total)
    for (job, number, blocks), future in completed(pool, operator.call, tasks):
        with job.result.own_errors():
            job.store.put(number, future.result())
            del job.waiting[number]
        job.finish_if_ready()
        done += blocks
        progress(done, total)

    done_well = [(job, job.result.measurements) for job in jobs if job.result.measurements]
    if blocks_csv and done_well:
        tables = (job.block_table(flight) for job, flight in done_well)
        write_columns(blocks_csv, *tables)
    # Until all is well, the next run must be able to tell that a table is finished.
    for job in jobs if not any(result.error for result in results) else ():
        job.store.remove()
    with suppress(OSError):  # Not empty, or never made.
        (folder / _PARTIAL).rmdir()
    return results


def open_one(path: Path, request: Request) -> Source:
    """Open the capture at a path that holds only one."""
    first, *others = find_captures([path])
    if others:
        raise InputError(f"{path} holds several captures ({len(others) + 1}); name one.")
    return open_source(first, request)


def measure(source: Source, pool: Executor, progress: Callable[[int, int], None]) -> MeasurementSet:
    """Make one capture's set, in memory."""
    chunks, tables = source.chunks(), {}
    tasks = ((number, (chunk.work,)) for number, chunk in enumerate(chunks))
    for number, future in completed(pool, operator.call, tasks):
        tables[number] = future.result()
        progress(sum(chunks[n].blocks for n in tables), sum(chunk.blocks for chunk in chunks))
    return source.assemble([tables[number] for number in range(len(chunks))])


class _Job:
    def __init__(self, result: Result, source: Source, folder: Path, force: bool) -> None:
        self.result, self._source = result, source
        self._output = folder / (result.name + (".h5" if source.has_poses else ".blocks.csv"))
        self.store = ChunkStore(folder / _PARTIAL, source)
        is_finished = holds if source.has_poses else self.store.wrote
        result.has_poses = source.has_poses
        result.reused = not force and is_finished(self._output, source.fingerprint)
        if not result.reused:
            refuse_overwrite(self._output, force=force)
        self.waiting = {} if result.reused else self.store.missing()

    def finish_if_ready(self) -> None:
        result, source, output = self.result, self._source, self._output
        if self.waiting or result.error:
            return
        with result.own_errors():
            is_stored = result.reused and source.has_poses
            flight = load(output) if is_stored else source.assemble(self.store.tables())
            if source.has_poses and not result.reused:
                flight.save(output)
            elif not result.reused:
                write_columns(output, self.block_table(flight))
                self.store.note_written(output, source.fingerprint)
            result.output, result.measurements, result.note = output, flight, source.note(flight)

    def block_table(self, flight: MeasurementSet) -> dict[str, Array]:
        names = np.full(len(flight.kept), self.result.name, object)
        return self._source.block_table(flight) | {"capture": names}
