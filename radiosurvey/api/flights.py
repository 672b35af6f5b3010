"""From captures to measurement sets, and the verdict on either."""

import logging
import math
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from radiosurvey.acquisition.band.settings import parse_channels
from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.kinds import RADIO_MEASURES, read_header
from radiosurvey.acquisition.survey_file import read_survey
from radiosurvey.api.common import ProgressBar, chosen, no_progress, paths_in, require_number
from radiosurvey.processing.batch.campaign import measured_so_far
from radiosurvey.processing.batch.captures import find_captures
from radiosurvey.processing.batch.processing import Result, open_one, process_captures
from radiosurvey.processing.batch.processing import measure as measured
from radiosurvey.processing.batch.workers import executor
from radiosurvey.processing.kinds import judge
from radiosurvey.processing.measures.base import Request, Source
from radiosurvey.processing.measures.calibration import combined
from radiosurvey.processing.measures.sigmf_files import archive_suffix
from radiosurvey.processing.quality.verdict import Verdict
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.hdf5 import load

_log = logging.getLogger(__name__)


def process(
    captures: str | Path | Iterable[str | Path],
    output: str | Path | None = None,
    *,
    measure: str | None = None,
    channel: str | Iterable[str] = (),
    blocks_csv: str | Path | None = None,
    survey: str | Path | None = None,
    survey_route: bool = False,
    track: str | Path | None = None,
    clock_offset: float | None = None,
    subbands: int = 0,
    response: bool = False,
    block_samples: int | None = None,
    reference: str | Path | Iterable[str | Path] | None = (),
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
    measure : str, optional
        What to measure in a radio's samples: "beacon", "band" or "lte". By default the survey's
        choice, and without one the beacon.
    channel : str, or list of str
        For "band": channels as "NAME:CENTRE:WIDTH", such as "ism:433.92MHz:200kHz". They replace
        the survey's. Without either, each tuning is one channel.
    blocks_csv : path, optional
        Also write a table with one row for each block, or for each block and channel or cell.
    survey : path, optional
        A survey.toml that corrects each flight's antenna offset, `require_rtk`, beacon position,
        [link], SINR scale, or a walk's delay, height and spacing. All other settings stay as they
        were recorded.
    survey_route : bool
        Also take that file's [area] and [flight], if the recorder had another plan than was flown.
    track : path, optional
        Place plain SigMF on this track, by its `core:datetime` and sample count: GPX, KML, a table,
        or an autopilot's log.
    clock_offset : float, optional
        The seconds to add to the recording's times to get the track's. For a recording without a
        time, those from the track's first position to its first sample.
    subbands : int
        Also keep the level in this many sub-bands.
    response : bool
        Also keep each block's complex frequency response and power delay profile, of the beacon.
        A capture without positions then gives a set too, in place of its table.
    block_samples : int, optional
        Cut each recorded block or SigMF segment into blocks of this many samples.
    reference, reference_dbm : path and float, optional
        A capture by cable, or a list of them for several tunings, and its level in dBm. Levels are
        then in dBm. It is of the beacon for that measure, and otherwise of any signal generator.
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
    paths, references = paths_in(captures), paths_in(reference or ())
    refuse_unused("without an output", force=force and output is None and not blocks_csv)
    refuse_unused("without --survey", survey_route=survey_route and not survey)
    refuse_unused("without --track", clock_offset=clock_offset is not None and not track)
    require_number("clock_offset", clock_offset, -5e9, 5e9)
    if bool(references) != (reference_dbm is not None):
        raise InputError("--reference and --reference-dbm are needed together.")
    require_number("subbands", subbands, 0, math.inf)
    require_number("block_samples", block_samples, 1000, math.inf)
    require_number("reference_dbm", reference_dbm, -200, 30)
    request = Request(
        survey=read_survey(Path(survey)) if survey else None,
        survey_route=survey_route,
        measure=chosen("measure", measure, [kind.name for kind in RADIO_MEASURES]),
        channels=parse_channels([channel] if isinstance(channel, str) else channel),
        subbands=subbands,
        response=response,
        block_samples=block_samples or 0,
    )
    if reference_dbm is not None:
        # Plain SigMF names no measure, so as a reference it takes that of the flights.
        like = replace(request, measure=request.measure or _measure_of(paths, request))
        each = ((path, _reference(path, like).calibrate(reference_dbm)) for path in references)
        request = replace(request, calibration=combined(each))
    if track:
        from radiosurvey.processing.importers.logs.tracks.for_recordings import TrackFile

        request = replace(request, track=TrackFile(Path(track), clock_offset))
    table = Path(blocks_csv) if blocks_csv else None
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory()) if output is None else output
        )
        with executor(jobs, scheduler) as pool, progress("Blocks") as update:
            results = process_captures(paths, folder, request, pool, update, table, force, join)
    summary(results)
    for level, message in (message for result in results for message in result.messages):
        if output is not None or str(folder) not in message:  # That folder is gone.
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
    if (
        (sets := sorted(path.glob("*.h5")))
        and not any(path.rglob("*.sigmf*"))
        and not any(path.rglob("flight.json"))
    ):
        raise InputError(f"{path} holds measurement sets. Name one of them, such as {sets[0]}.")
    with executor(jobs) as pool, progress("Blocks") as update:
        campaign = measured_so_far(path, None, pool, update)
        return judge(campaign or measured(open_one(path, Request()), pool, update))


def _measure_of(paths: list[Path], request: Request) -> str | None:
    """The measure of the survey file, or else of the first flight among some captures."""
    if request.survey:
        return request.survey.measure.name
    for path in find_captures(paths):
        with suppress(InputError):  # It is plain SigMF, or is reported when it is processed.
            return read_header(path).survey.measure.name
    return None


def _reference(path: Path, like: Request) -> Source:
    """The reference is cut into blocks only if it must be, since its own may be shorter."""
    request = Request(like.survey, measure=like.measure, is_reference=True)
    try:
        return open_one(path, request)
    except InputError:
        if not like.block_samples:
            raise
    return open_one(path, replace(request, block_samples=like.block_samples))
