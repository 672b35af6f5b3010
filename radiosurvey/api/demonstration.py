"""The whole chain on simulated hardware, held against the simulator's truth."""

import math
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.capture.folder import HEADER, JOURNAL, TELEMETRY
from radiosurvey.acquisition.capture.writer import require_new_folder
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.core.files import write_text
from radiosurvey.acquisition.kinds import read_header
from radiosurvey.acquisition.outputs.output import Files, Output
from radiosurvey.acquisition.receivers.radio.capture import DATA, META, TESTS, read_capture
from radiosurvey.acquisition.routes.plan import make_plans
from radiosurvey.acquisition.survey.settings import Survey
from radiosurvey.acquisition.survey_file import (
    CELLULAR_EXAMPLE,
    EXAMPLE,
    changed,
    example_with,
    is_unchanged,
    on_foot,
    read_survey,
    survey_text,
)
from radiosurvey.api.common import ProgressBar, no_progress, require_number
from radiosurvey.estimation.maps.best_server import BestServer, CellMaps, map_cells
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.making import make_maps
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.figures.outputs import MAP_FILES, write_cell_maps, write_maps
from radiosurvey.figures.plan_outputs import PLAN_FILES, write_plans
from radiosurvey.figures.report import Comparison, Figures, Report
from radiosurvey.processing.batch.processing import measure, open_one
from radiosurvey.processing.batch.results_folder import is_processed
from radiosurvey.processing.batch.workers import executor
from radiosurvey.processing.kinds import probe_for
from radiosurvey.processing.measures.base import Request
from radiosurvey.processing.sets.measurement_set import MeasurementSet, write_set
from radiosurvey.processing.stored.cell_folder import (
    cell_files,
    cell_labels,
    sets_to_map,
    write_cells,
)
from radiosurvey.sim.bench import Setup
from radiosurvey.sim.radios.usrp import SERIAL
from radiosurvey.sim.truth import (
    BlockTruth,
    block_truth,
    true_cell_levels,
    true_lte_rsrp_dbfs,
    true_power_dbfs,
)

SURVEY = changed(
    EXAMPLE,
    area={"bearing_deg": 20.0, "lines": 10, "line_length_m": 15.6},
    waveform={"frequency_hz": 918e6},
    beacon={"gain_db": 68.0, "position": (58.3398744, 8.5200571, 0.5)},
)
CELLULAR_SURVEY = changed(CELLULAR_EXAMPLE, area={"lines": 4, "line_length_m": 12.0})
WALK_SURVEY = on_foot(changed(example_with("rtlsdr", "lte"), receiver={"blocks_per_s": 1}))
_FIRST_RELEASE_SURVEY = changed(SURVEY, beacon={"position": None})
_SURVEYS = SURVEY, _FIRST_RELEASE_SURVEY, CELLULAR_SURVEY, WALK_SURVEY
_SPEED, _CELLULAR_SPEED, _WALK_SPEED = 10.0, 40.0, 40.0
_FLIGHT, _WALK = "flight", "walk-001"  # The capture's folder.


def demo(
    output: str | Path = "demo",
    *,
    seed: int = 0,
    cellular: bool = False,
    walk: bool = False,
    force: bool = False,
    progress: ProgressBar = no_progress,
) -> Figures:
    """Fly or walk, process and map a small simulated survey, as `radiosurvey demo` does.

    It needs Linux, and a script needs `if __name__ == "__main__":`.

    Parameters
    ----------
    output : path
        The folder for all results.
    seed : int
        Selects the simulated world.
    cellular : bool
        Hover over a grid with a modem, and map its cells.
    walk : bool
        Walk through a town with an RTL-SDR and a GNSS receiver, and map its LTE cells.
    force : bool
        Replace an earlier demo, with its simulated capture.
    progress : callable, optional
        How the command draws its progress bars.

    Returns
    -------
    list of (str, str)
        Each error against the simulator's truth, by name.
    """
    require_number("seed", seed, 0, math.inf)
    refuse_unused("with a walk, which maps cells anyway", cellular=cellular and walk)
    survey = WALK_SURVEY if walk else CELLULAR_SURVEY if cellular else SURVEY
    with _output(Path(output), force, _WALK if walk else _FLIGHT).writing() as folder:
        write_text(folder / "survey.toml", survey_text(survey))
        return (_walk if walk else _fly)(
            folder, read_survey(folder / "survey.toml"), seed, progress
        )


def _output(folder: Path, force: bool, capture: str = _FLIGHT) -> Output:
    """A plan, map or set counts as a demo's only beside a demo's survey or flight."""

    def is_survey(path: Path) -> bool:
        with suppress(OSError, ValueError):
            return is_unchanged(path, *_SURVEYS)
        return False

    def of_demo(files: Files) -> Files:
        return files._replace(is_ours=lambda path: is_demo and files.is_ours(path))

    earlier = (folder / name for name in (capture, _FLIGHT, _WALK))
    flight = next(filter(_is_demo_flight, earlier), folder / capture)
    is_flown = _is_demo_flight(flight)
    if not _is_demo_flight(folder / capture):
        require_new_folder(folder / capture)
    is_demo = is_flown or is_survey(folder / "survey.toml")
    recorded = "|".join(map(re.escape, (HEADER, JOURNAL, TELEMETRY, DATA, META, TESTS)))
    results = (
        *MAP_FILES,
        *PLAN_FILES,
        Files(r"measurements\.h5", is_processed),
        Files(r"measurements-cells/.+\.h5", lambda path: bool(cell_labels(path)), reserved=False),
        Files(f"({capture}|{flight.name})/({recorded})", lambda _: True),
    )
    files = [Files(r"survey\.toml", is_survey), *map(of_demo, results)]
    return Output(folder, "part of a demo", files, force=force, own_capture=flight)


def _is_demo_flight(flight: Path) -> bool:
    with suppress(InputError):
        header = read_header(flight)
        is_alike = any(map(header.survey.measures_like, _SURVEYS))
        return is_alike and header.device == SERIAL and not flight.is_symlink()
    return False


def _fly(folder: Path, survey: Survey, seed: int, progress: ProgressBar) -> Figures:
    # Not at the top: it needs Linux.
    from radiosurvey.sim.rehearsal import rehearse

    flight, cellular = folder / _FLIGHT, not survey.measures_like(SURVEY)
    write_plans(make_plans(survey), folder)
    with tempfile.TemporaryDirectory() as bench, progress("Flying lines") as update:
        setup = Setup(survey=survey, seed=seed, speed=_CELLULAR_SPEED if cellular else _SPEED)
        probe, lines = probe_for(survey), survey.area.lines
        rehearse(setup, Path(bench), flight, probe, lambda now: update(now.lines_flown, lines))
        truth = None
        if not cellular:
            truth = block_truth(Path(bench), read_capture(flight, read_header(flight)).tick)
    measurements = _processed(flight, progress)
    if not truth:
        return _map_cells(folder, setup, measurements, progress)
    maps = make_maps(measurements, options := MapOptions())
    comparison = _compare(setup, measurements, maps[0], truth)
    write_maps(measurements, maps, Report(options), folder, comparison)
    return comparison.figures


def _walk(folder: Path, survey: Survey, seed: int, progress: ProgressBar) -> Figures:
    from radiosurvey.sim.rehearsal import rehearse_walk

    setup = Setup(survey=survey, seed=seed, speed=_WALK_SPEED)
    with tempfile.TemporaryDirectory() as bench, progress("Walking metres") as update:
        rehearse_walk(setup, Path(bench), folder, probe_for(survey), update)
    return _map_cells(folder, setup, _processed(folder / _WALK, progress), progress)


def _processed(capture: Path, progress: ProgressBar) -> MeasurementSet:
    with executor(None) as pool, progress("Processing blocks") as update:
        measurements = measure(open_one(capture, Request()), pool, update)
    write_set(capture.with_name("measurements.h5"), measurements)
    return measurements


def _map_cells(
    folder: Path, setup: Setup, measurements: MeasurementSet, progress: ProgressBar
) -> Figures:
    options = MapOptions()
    write_cells(folder / "measurements-cells", cell_files(measurements))
    sets = sets_to_map([measurements], "rsrp", by_cell=True)
    with progress("Mapping cells") as update:
        cells, best = map_cells(sets, options, update)
    figures = _compare_cells(setup, cells, best[0])
    with progress("Drawing cells") as update:
        write_cell_maps(cells, best, Report(options, measurements), folder, update, figures)
    return figures


def _compare(
    setup: Setup, measurements: MeasurementSet, radio_map: RadioMap, truth: BlockTruth
) -> Comparison:
    frame, kept = setup.survey.area.frame, measurements.kept
    truth_db = true_power_dbfs(setup.survey, setup.seed, *frame.to_wgs84(radio_map.points))
    truth_db = truth_db.reshape(radio_map.value_db.shape)
    true_xy = frame.to_xy(truth.latitude_deg[kept], truth.longitude_deg[kept])
    misplaced_m = np.linalg.norm(measurements.xy - true_xy, axis=1)
    figures = [
        ("Power error", f"{_rms(measurements.value_db - truth.power_dbfs[kept]):.3f} dB RMS"),
        ("Position error", f"{_rms(misplaced_m):.3f} m RMS"),
        ("Map error", f"{_rms(radio_map.value_db - truth_db):.2f} dB RMS"),
    ]
    return Comparison(truth_db, figures)


def _compare_cells(setup: Setup, cells: list[CellMaps], best: BestServer) -> Figures:
    def true_rsrp(radio_map: RadioMap) -> dict[str, Array]:
        frame = radio_map.measurements.info.frame
        assert frame
        places = frame.to_wgs84(radio_map.points)
        if setup.survey.measures_like(WALK_SURVEY):
            levels = true_lte_rsrp_dbfs(setup.survey, setup.seed, *places)
        else:
            levels = true_cell_levels(setup.survey, setup.seed, *places)["rsrp"]
        return {name: level.reshape(radio_map.value_db.shape) for name, level in levels.items()}

    figures = []
    for radio_map in (cell.maps[0] for cell in cells if cell.maps):
        name = str(radio_map.measurements.info.cell)
        truth_db = true_rsrp(radio_map)[name]
        figures.append(
            (f"Map error of {name}", f"{_rms(radio_map.value_db - truth_db):.2f} dB RMS")
        )
    rivals = {n: level for n, level in true_rsrp(best).items() if n.startswith("lte")}
    shown = np.isfinite(best.server)
    truly = np.array(list(rivals))[np.argmax(list(rivals.values()), axis=0)[shown]]
    right = np.mean(np.array(best.cells)[best.server[shown].astype(int)] == truly)
    return [*figures, ("Best server", f"right in {100 * right:.0f} % of the area")]


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.nanmean(np.square(errors))))
