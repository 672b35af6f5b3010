"""From captures to measurement sets, and the verdict on either."""

import logging
import math
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.acquisition.survey_file import read_survey
from radiosurvey.api.common import ProgressBar, no_progress, require_number
from radiosurvey.processing.batch.campaign import measured_so_far
from radiosurvey.processing.batch.processing import Result, measure, open_one, process_captures
from radiosurvey.processing.batch.workers import executor
from radiosurvey.processing.kinds import judge
from radiosurvey.processing.measures.base import Request, Source
from radiosurvey.processing.measures.sigmf_files import archive_suffix
from radiosurvey.processing.quality.verdict import Verdict
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.hdf5 import load

_log = logging.getLogger(__name__)


def process(
    captures: str | Path | Iterable[str | Path],
    output: str | Path | None = None,
    *,
    blocks_csv: str | Path | None = None,
    survey: str | Path | None = None,
    survey_route: bool = False,
    subbands: int = 0,
    block_samples: int | None = None,
    reference: str | Path | None = None,
    reference_dbm: float | None = None,
    join: bool | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    force: bool = False,
    progress: ProgressBar = no_progress,
    summary: Callable[[list[Result]], None] = lambda _: None,
) -> list[MeasurementSet]:
    """Turn captures into measurement sets, as `radiosurvey process` does.

    Parameters
    ----------
    captures : path, or list of paths
        Flight folders, .sigmf-meta files, SigMF archives, or folders of either.
    output : path, optional
        A folder for the command's files. With it, an interrupted call resumes.
    blocks_csv : path, optional
        Also write a table with one row for each block.
    survey : path, optional
        A survey.toml that corrects each flight's antenna offset, `require_rtk`, beacon position or
        SINR scale. All other settings stay as they were recorded.
    survey_route : bool
        Also take that file's [area] and [flight], if the recorder had another plan than was flown.
    subbands : int
        Also keep the level in this many sub-bands.
    block_samples : int, optional
        Cut each recorded block or SigMF segment into blocks of this many samples.
    reference, reference_dbm : path and float, optional
        A capture of the beacon by cable, and its level in dBm. Levels are then in dBm, not dBFS.
    join : bool, optional
        True joins all flights into one set, and False none. By default, sorties that complete
        each other are joined.
    jobs : int or None
        Worker processes; None uses all cores. The numbers do not depend on it. With more than one,
        a script needs `if __name__ == "__main__":`.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    force : bool
        Replace the earlier results of these captures, and sets that were joined from them.
    progress, summary : callable, optional
        How the command draws its progress bar and its table of captures.

    Returns
    -------
    list of MeasurementSet
        One for each survey, with its sorties joined. A capture without positions gives a set whose
        rows are all flagged `NO_POSE`; `to_dataframe(all=True)` shows its levels.

    Raises
    ------
    InputError
        If a capture cannot be processed. The others have been written to `output` by then.
    """
    paths = [Path(p) for p in ([captures] if isinstance(captures, str | Path) else captures)]
    refuse_unused("without an output", force=force and output is None and not blocks_csv)
    refuse_unused("without --survey", survey_route=survey_route and not survey)
    request = _request(survey, subbands, block_samples, reference, reference_dbm)
    request = replace(request, survey_route=survey_route)
    table = Path(blocks_csv) if blocks_csv else None
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory()) if output is None else output
        )
        with executor(jobs, scheduler) as pool, progress("Blocks") as update:
            results = process_captures(paths, folder, request, pool, update, table, force, join)
    summary(results)
    for level, message in (message for result in results for message in result.messages):
        _log.log(level, "%s", message)
    if errors := [r.error for r in results if r.error and not (r.empty and len(results) > 1)]:
        raise InputError("\nError: ".join(errors))
    return [result.whole for result in results if result.whole]


def inspect(
    source: MeasurementSet | str | Path,
    *,
    jobs: int | None = 1,
    progress: ProgressBar = no_progress,
) -> Verdict:
    """Check whether a flight's readings can be trusted, as `radiosurvey inspect` does.

    Parameters
    ----------
    source : MeasurementSet or path
        A set, its file, a capture, or a folder of flights. Of a folder, the flights of the last
        survey are judged together.
    jobs : int or None
        Worker processes for a capture; None uses all cores.
    progress : callable, optional
        How the command draws its progress bar.

    Returns
    -------
    Verdict
        Its `word` is "good", "usable" or "bad".
    """
    if isinstance(source, MeasurementSet):
        return judge(source)
    if not isinstance(source, str | Path):
        raise InputError("Give one set or one path; `process` returns a list of sets.")
    if not (
        (path := Path(source)).is_dir() or path.suffix.startswith(".sigmf") or archive_suffix(path)
    ):
        return judge(load(path))
    with executor(jobs) as pool, progress("Blocks") as update:
        campaign = measured_so_far(path, None, pool, update)
        return judge(campaign or measure(open_one(path, Request()), pool, update))


def _request(
    survey: str | Path | None,
    subbands: int,
    block_samples: int | None,
    reference: str | Path | None,
    reference_dbm: float | None,
) -> Request:
    if (reference is None) != (reference_dbm is None):
        raise InputError("--reference and --reference-dbm are needed together.")
    require_number("subbands", subbands, 0, math.inf)
    require_number("block_samples", block_samples, 1000, math.inf)
    require_number("reference_dbm", reference_dbm, -200, 30)
    settings, calibration = read_survey(Path(survey)) if survey else None, None
    if reference and reference_dbm is not None:
        calibration = _reference(Path(reference), settings, block_samples).calibrate(reference_dbm)
    return Request(settings, subbands, block_samples or 0, calibration)


def _reference(path: Path, survey: Survey | None, block_samples: int | None) -> Source:
    """The reference is cut into blocks only if it must be, since its own may be shorter."""
    try:
        return open_one(path, Request(survey))
    except InputError:
        if not block_samples:
            raise
    return open_one(path, Request(survey, block_samples=block_samples))
