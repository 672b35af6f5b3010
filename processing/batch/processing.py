"""Processes a campaign: many captures, in parallel, resumably, each on its own account."""

import logging
import operator
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import (
    EmptyCaptureError,
    InputError,
    OverwriteError,
    RadioSurveyError,
    WriteError,
)
from radiosurvey.acquisition.outputs.output import Output
from radiosurvey.processing.batch.captures import capture_names, find_captures
from radiosurvey.processing.batch.chunks import ChunkStore
from radiosurvey.processing.batch.results_folder import (
    CELLS,
    SET,
    TABLE,
    ResultsFolder,
    is_block_table,
)
from radiosurvey.processing.batch.sorties import join as join_sorties
from radiosurvey.processing.batch.sorties import reasons_not_joined, runs_of_sorties
from radiosurvey.processing.batch.workers import completed
from radiosurvey.processing.kinds import open_source, origin_of
from radiosurvey.processing.measures.base import Request, Source
from radiosurvey.processing.positions.placing import lines_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet, write_set
from radiosurvey.processing.sets.tables import write_columns

_PARTIAL = ".partial"
MAX_RESPONSE_BYTES = 500_000_000  # Of all captures together, since their sets are all returned.


@dataclass
class Result:
    """What became of one capture."""

    name: str
    path: Path
    output: Path | None = None  # NAME.h5, or NAME.blocks.csv for a capture without poses.
    measurements: MeasurementSet | None = None
    # Its own set, or the joined one. Of joined sorties, only the first has it.
    whole: MeasurementSet | None = None
    has_poses: bool = False
    note: str = ""
    error: str = ""
    empty: bool = False  # The recording stored nothing, which is no fault of a campaign.
    reused: bool = False  # An earlier run had finished it.
    messages: list[tuple[int, str]] = field(default_factory=list)  # To log, each with its level.

    @contextmanager
    def own_errors(self, *but: type[Exception]) -> Iterator[None]:
        """Record any error of a `with` block in this result, so that other captures go on.

        Errors of the kinds `but` end the run, and so does a full disk.
        """
        try:
            yield
        except WriteError:
            raise
        except but:
            raise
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
    join: bool | None = None,
) -> list[Result]:
    """Write NAME.h5 for each capture with poses, NAME.blocks.csv for each without, and joined sets.

    `progress` gets the blocks done and their total. After an interrupt, the same call resumes.
    """
    target, captures = ResultsFolder(folder, force), find_captures(paths)
    results = list(map(Result, capture_names(captures), captures))
    target.claim_joined(result.name for result in results)
    table = blocks_csv and _claim_table(blocks_csv, folder, results, force)
    jobs = []
    fatal = [OverwriteError] if force else []  # Earlier results are replaced all or none.
    for result in results:
        with result.own_errors(*fatal):
            source = open_source(result.path, request)
            if blocks_csv and not source.has_blocks:
                raise InputError(f"{result.path} has no blocks of samples for --blocks-csv.")
            if join and not source.has_poses:
                raise InputError(f"{result.path} has no positions, so --join cannot join it.")
            jobs.append(_Job(result, source, target))
    _refuse_idle_survey(jobs)
    _refuse_large_responses(jobs)
    _run(jobs, pool, progress)

    done = [job for job in jobs if job.result.measurements]
    _join([job.result for job in done], target, join)
    with ExitStack() as stack:
        if blocks_csv and table and done:
            path = stack.enter_context(table.writing()) / blocks_csv.name
            write_columns(path, *(job.block_table() for job in done))
        superseded = target.close({job.result.name: job.source.fingerprint for job in done})
    for path in superseded:
        note = f"{path} is superseded; --force removes it."
        done[-1].result.messages.append((logging.WARNING, note))
    # Until all is well, the next run must be able to tell that a table is finished.
    for job in jobs if not any(result.error for result in results) else ():
        job.store.remove()
    with suppress(OSError):  # Not empty, or never made.
        (folder / _PARTIAL).rmdir()
    return results


def _claim_table(path: Path, folder: Path, results: Sequence[Result], force: bool) -> Output:
    taken = {result.name + suffix for result in results for suffix in (SET, TABLE)}
    if path.name in taken and path.parent.resolve() == folder.resolve():
        raise InputError(f"{path} is the name of a capture's own result; rename the --blocks-csv.")
    return Output.file(path, "a table of blocks", is_block_table, force=force)


def _refuse_idle_survey(jobs: Sequence["_Job"]) -> None:
    """Refuse a survey file that corrects nothing, and describes none of the flights."""
    corrections = [job.source.correction for job in jobs]
    if jobs and all(item and item.contradicts and not item.taken for item in corrections):
        raise InputError(
            f"{jobs[0].result.path}: {corrections[0]} It corrects nothing else, so leave it out; "
            "if the vehicle flew that survey's lines, add --survey-route."
        )


def _refuse_large_responses(jobs: Sequence["_Job"]) -> None:
    if (size := sum(job.source.response_bytes for job in jobs)) > MAX_RESPONSE_BYTES:
        raise InputError(
            f"--response would keep {size / 1e6:,.0f} MB, and the limit is "
            f"{MAX_RESPONSE_BYTES / 1e6:,.0f} MB. Process fewer captures at once, or leave it out."
        )


def _run(jobs: Sequence["_Job"], pool: Executor, progress: Callable[[int, int], None]) -> None:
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


def _join(results: Sequence[Result], target: ResultsFolder, wanted: bool | None) -> None:
    """Join the sorties among finished captures, and split those that name cells."""
    placed = [(r, r.measurements) for r in results if r.has_poses and r.measurements]
    flights = [flight for _, flight in placed]
    groups = [list(range(len(placed)))] if wanted else []
    if wanted is None and placed:
        groups = list(runs_of_sorties(flights))
        placed[-1][0].messages += [(logging.WARNING, why) for why in reasons_not_joined(flights)]
    names = {result.name: result.name for result in results}
    for group in (group for group in groups if len(group) > 1):
        first, *others = (placed[n][0] for n in group)
        first.whole = join_sorties([flights[n] for n in group])
        for other in others:
            other.whole = None
        names[first.name] = name = f"{first.name}+{others[-1].name}"
        target.put_joined(name + SET, first.whole)
        unplanned = "walks" if first.whole.info.route else "recordings"
        noun = "sorties" if lines_of(first.whole) else unplanned
        note = f"Joined {len(group)} {noun} into {target.path / (name + SET)}"
        first.messages.append((logging.INFO, note))
    for result in results:
        whole = result.whole
        if whole and result.has_poses and whole.info.cells and origin_of(whole).writes_cells:
            count = target.put_cells(name := names[result.name] + CELLS, whole)
            note = f"{target.path / name}: {count} sets, one for each cell and metric"
            result.messages.append((logging.INFO, note))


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
    done, total = 0, sum(chunk.blocks for chunk in chunks)
    for number, future in completed(pool, operator.call, tasks):
        tables[number] = future.result()
        done += chunks[number].blocks
        progress(done, total)
    return _assembled(source, [tables[number] for number in range(len(chunks))])


def _assembled(source: Source, tables: Sequence[Array]) -> MeasurementSet:
    flight = source.assemble(tables)
    return origin_of(flight).linked(flight)


class _Job:
    def __init__(self, result: Result, source: Source, target: ResultsFolder) -> None:
        self.result, self.source, self._target = result, source, target
        self._is_set = source.has_poses or source.response_bytes > 0  # No table holds responses.
        self._name = result.name + (SET if self._is_set else TABLE)
        self.store = ChunkStore(target.path / _PARTIAL, source)
        result.has_poses = source.has_poses
        self._stored = target.finished(self._name, source.fingerprint) if self._is_set else None
        is_written = self.store.wrote(target.path / self._name, source.fingerprint)
        result.reused = bool(self._stored) or (is_written and not target.force)
        if not result.reused:
            target.claim(self._name)
        self.waiting = {} if result.reused else self.store.missing()

    def finish_if_ready(self) -> None:
        result, source = self.result, self.source
        if self.waiting or result.error:
            return
        with result.own_errors():
            flight = self._stored or _assembled(source, self.store.tables())
            notes = [source.note(flight), source.placing_note(flight), str(source.correction or "")]
            notes.append(origin_of(flight).link_note(flight) if source.has_poses else "")
            result.note = " ".join(filter(None, notes))
            self._target.put(self._name, None if result.reused else partial(self._write, flight))
            result.output = self._target.path / self._name
            result.measurements = result.whole = flight

    def block_table(self, flight: MeasurementSet | None = None) -> dict[str, Array]:
        flight = flight or self.result.measurements
        assert flight
        table = self.source.block_table(flight)
        return table | {"capture": np.full(len(table["block"]), self.result.name, object)}

    def _write(self, flight: MeasurementSet, path: Path) -> None:
        if self._is_set:
            write_set(path, flight)
        else:
            write_columns(path, self.block_table(flight))
            self.store.note_written(path, self.source.fingerprint)
