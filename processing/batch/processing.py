"""Processes a campaign: many captures, in parallel, resumably, each on its own account."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import EmptyCaptureError, InputError, RadioSurveyError
from radiosurvey.acquisition.core.files import refuse_overwrite
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.processing.batch.chunks import ChunkStore, chunks_of, estimate_chunk, fingerprint
from radiosurvey.processing.batch.workers import completed
from radiosurvey.processing.measures.beacon.blocks import Blocks, Source, find_captures, open_source
from radiosurvey.processing.measures.beacon.calibration import Calibration
from radiosurvey.processing.measures.beacon.saturation import screened
from radiosurvey.processing.measures.beacon.source import assemble
from radiosurvey.processing.measures.modem.source import is_modem_flight, measure_modem
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.measurement_set import MeasurementSet, holds, load
from radiosurvey.processing.sets.tables import write_blocks

_PARTIAL = ".partial"


@dataclass(frozen=True)
class Options:
    survey: Survey | None = None
    subbands: int = 0
    block_samples: int = 0
    calibration: Calibration | None = None
    blocks_csv: Path | None = None
    force: bool = False


@dataclass
class Result:
    """What became of one capture."""

    name: str
    path: Path
    output: Path | None = None
    error: str = ""
    empty: bool = False  # The recording stored nothing, which is no fault of a campaign.
    reused: bool = False  # An earlier run had finished it.
    counts: dict[str, int] = field(default_factory=dict)  # blocks, readings, below, lost
    source: Source | None = None

    @contextmanager
    def own_errors(self) -> Iterator[None]:
        """A fault in one capture, even one that we did not foresee, spares the others."""
        try:
            yield
        except RadioSurveyError as error:
            self.error, self.empty = str(error), isinstance(error, EmptyCaptureError)
        except Exception as error:
            self.error = f"{self.path}: {type(error).__name__}: {error}"

    def count(self, power_db: Array, flags: Array) -> None:
        self.counts = {
            "blocks": len(flags),
            "readings": int(np.isfinite(power_db).sum()),
            "below": int(np.count_nonzero(flags & Flag.BELOW_LIMIT.value)),
            "lost": int(np.count_nonzero(flags & Flag.LOST.value)),
        }


def process(
    paths: Sequence[Path],
    folder: Path,
    options: Options,
    pool: Executor,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> list[Result]:
    """Write NAME.h5 for each capture with poses, and NAME.blocks.csv for each without.

    `progress` gets the blocks done and their total. After an interrupt, the same call resumes.
    """
    if options.blocks_csv:
        refuse_overwrite(options.blocks_csv, force=options.force)
    captures = find_captures(paths)
    results = [Result(name, path) for name, path in zip(_names(captures), captures, strict=True)]
    jobs = []
    for result in results:
        with result.own_errors():
            if is_modem_flight(result.path):
                _process_modem(result, folder, options)
                continue
        if not result.error:
            jobs.append(_Job(result, folder, options))
    tasks = [
        ((job, first, len(blocks)), (blocks, job.source.waveform, options.subbands))
        for job in jobs
        for first, blocks in job.waiting.items()
    ]
    done, total = 0, sum(size for (_, _, size), _ in tasks)
    for job in jobs:
        job.finish_if_ready()
    progress(done, total)
    for (job, first, size), future in completed(pool, estimate_chunk, tasks):
        with job.result.own_errors():
            job.store.put(first, future.result())
            del job.waiting[first]
        job.finish_if_ready()
        done += size
        progress(done, total)

    good = [job for job in jobs if not job.result.error]
    if options.blocks_csv and good:
        tables = ((job.result.name, job.flagged_table()) for job in good)
        calibration_db = options.calibration.offset_db if options.calibration else None
        write_blocks(options.blocks_csv, tables, options.subbands, calibration_db)
    # Until all is well, the next run must be able to tell that a table is finished.
    for job in good if not any(result.error for result in results) else ():
        job.store.remove()
    with suppress(OSError):  # Not empty, or never made.
        (folder / _PARTIAL).rmdir()
    return results


def measure_one(path: Path, pool: Executor, progress: Callable[[int, int], None]) -> MeasurementSet:
    """One capture's set, in memory. Without poses, every row is flagged as having none."""
    first, *others = find_captures([path])
    if others:
        raise InputError(f"{path} holds {len(others) + 1} captures; name one, or use `process`.")
    if is_modem_flight(first):
        return measure_modem(first)
    source = open_source(first)
    chunks = chunks_of(source.blocks)
    tasks = ((start, (blocks, source.waveform, 0)) for start, blocks in chunks.items())
    tables = {}
    for start, future in completed(pool, estimate_chunk, tasks):
        tables[start] = future.result()
        progress(sum(map(len, tables.values())), len(source.blocks))
    table = np.concatenate([tables[start] for start in chunks])
    return assemble(source, table, None, fingerprint(source, source.survey, 0, None))


def fingerprint_of(path: Path) -> str | None:
    """That of the set which `measure_one` would make. None for a modem's, which is quick."""
    if is_modem_flight(path):
        return None
    source = open_source(path)
    return fingerprint(source, source.survey, 0, None)


def _process_modem(result: Result, folder: Path, options: Options) -> None:
    """It takes a moment, so it needs no workers and no chunks."""
    if options.subbands or options.block_samples or options.calibration or options.blocks_csv:
        raise InputError(
            f"{result.path} is a modem's flight: it has no blocks, sub-bands or calibration."
        )
    flight, output = measure_modem(result.path, options.survey), folder / f"{result.name}.h5"
    result.reused = not options.force and holds(output, flight.info.fingerprint)
    if not result.reused:
        refuse_overwrite(output, force=options.force)
        flight.save(output)
    result.count(flight.rows["value_db"], flight.rows["flags"])
    result.output = output


class _Job:
    def __init__(self, result: Result, folder: Path, options: Options) -> None:
        self.result, self._options = result, options
        self.waiting: dict[int, Blocks] = {}
        with self.result.own_errors():
            self.source = source = open_source(result.path, options.survey, options.block_samples)
            result.source = source
            if options.subbands > source.waveform.used_subcarriers:
                raise InputError(f"--subbands is limited to {source.waveform.used_subcarriers}.")
            calibration = options.calibration
            self._calibration_db = calibration.offset_for(source) if calibration else None
            self._fingerprint = fingerprint(
                source, source.survey, options.subbands, self._calibration_db
            )
            self._output = folder / (result.name + (".h5" if source.has_poses else ".blocks.csv"))
            self.store = ChunkStore(folder / _PARTIAL, source, options.subbands)
            result.reused = not options.force and self._is_finished()
            if not result.reused:
                refuse_overwrite(self._output, force=options.force)
            if not result.reused or options.blocks_csv:
                self.waiting = self.store.missing()

    def finish_if_ready(self) -> None:
        if self.waiting or self.result.error:
            return
        with self.result.own_errors():
            if self.source.has_poses:
                if not self.result.reused:
                    made = self.source, self.store.table(), self._calibration_db, self._fingerprint
                    assemble(*made).save(self._output)
                rows = load(self._output).rows
                self.result.count(rows["value_db"], rows["flags"])
            else:
                table = self.flagged_table()
                if not self.result.reused:
                    named = [(self.result.name, table)]
                    write_blocks(self._output, named, self._options.subbands, self._calibration_db)
                    self.store.note_written(self._output, self._fingerprint)
                self.result.count(table["power_dbfs"], table["flags"])
            self.result.output = self._output

    def flagged_table(self) -> Array:
        table = screened(self.store.table(), self.source.blocks).table
        if self.source.has_poses:
            table["flags"] = load(self._output).rows["flags"]
        return table

    def _is_finished(self) -> bool:
        if not self.source.has_poses:
            return self.store.wrote(self._output, self._fingerprint)
        return holds(self._output, self._fingerprint)


def _names(captures: list[Path]) -> list[str]:
    """Each capture's name, with as many of its parent folders as tell it from the others."""
    parts = [
        [*path.resolve().parts[1:-1], path.resolve().name.removesuffix(".sigmf-meta")]
        for path in captures
    ]
    names = [part[-1] for part in parts]
    for depth in range(2, max(map(len, parts), default=0) + 1):
        uses = Counter(name.lower() for name in names)
        names = [
            "-".join(part[-depth:]) if uses[name.lower()] > 1 else name
            for name, part in zip(names, parts, strict=True)
        ]
    uses = Counter(name.lower() for name in names)
    return [f"{name}-{n}" if uses[name.lower()] > 1 else name for n, name in enumerate(names, 1)]
