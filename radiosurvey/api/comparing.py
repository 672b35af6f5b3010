"""Compares two surveys."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from radiosurvey.acquisition.core.errors import refuse_unused
from radiosurvey.api.common import ProgressBar, no_progress, require_number
from radiosurvey.api.map_options import drawn_as
from radiosurvey.api.sets import channels_of, sets_of
from radiosurvey.estimation.comparison.comparing import compare_sets
from radiosurvey.estimation.comparison.difference import Comparison
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.figures.backdrop import Backdrop
from radiosurvey.figures.compare_outputs import COMPARE_FILES, write_comparison
from radiosurvey.figures.style import FigureStyle
from radiosurvey.processing.kinds import judge, origin_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.cell_folder import sets_to_map

_log = logging.getLogger(__name__)


def compare(
    a: MeasurementSet | Sequence[MeasurementSet] | str | Path,
    b: MeasurementSet | Sequence[MeasurementSet] | str | Path,
    output: str | Path | None = None,
    *,
    min_change: float = 1.0,
    estimator: str = "auto",
    model: str | Path | None = None,
    spacing: float | None = None,
    metric: str | None = None,
    by_cell: bool = False,
    channel: str | None = None,
    clip: str | Path | None = None,
    formats: Sequence[str] = (),
    colour_range: tuple[float, float] | None = None,
    colour_map: str | None = None,
    title: str | None = None,
    background: str | Path | None = None,
    tiles: str | None = None,
    attribution: str | None = None,
    force: bool = False,
    progress: ProgressBar = no_progress,
) -> Comparison:
    """Map B - A, and find where it exceeds the joint uncertainty, as `radiosurvey compare` does.

    Heights, cells and channels are matched, and B is laid on the frame of A.

    Parameters
    ----------
    a, b : MeasurementSet, list of them, or path
        The earlier and the later survey, each as for `make_maps`.
    output : path, optional
        A folder for report.html, compare.json, figures, tables and GeoTIFF. A name that ends in
        .png, .pdf or .svg gets one figure.
    min_change : float
        A change of fewer dB than this is never marked, however sure it is.
    spacing : float, optional
        The grid's spacing in metres. By default, the coarser of the two sets'. A larger one finds
        weaker changes, if they are wider.
    estimator, model, metric, by_cell, channel, clip, formats, title : optional
        As for `make_maps`.
    colour_range : (low, high), optional
        The ends of the difference's colour scale, in dB. By default, even about zero.
    colour_map : str, optional
        That of the difference. By default, "RdBu_r".
    background, tiles, attribution : optional
        What lies under the report's map, as for `make_maps`.
    force : bool
        Replace the earlier files of this kind in `output`, all of them.
    progress : callable, optional
        How the command draws its progress bar.

    Returns
    -------
    Comparison
        Its `finding` in words, its `offset` and `spread`, and a `Difference` for each layer.
    """
    require_number("min_change", min_change, 0, 100)
    require_number("spacing", spacing, 0.01, 1e6)
    options = MapOptions(estimator.lower(), spacing_m=spacing, model=model)
    options = drawn_as(options, clip, colour_range, colour_map)
    style, inputs = FigureStyle.of(output, formats, title=title), [a, b, model, clip, background]
    target = style.output(output, "compare", "part of a comparison", COMPARE_FILES, force, inputs)
    if not target or style.file:
        refuse_unused("without a report", background=background, tiles=tiles)
    sets = sets_of(a), sets_of(b)
    of_a, of_b = (_parts(own, metric, by_cell, channel) for own in sets)
    if of_a[0].info.source == of_b[0].info.source:  # Each survey numbers its flights from 1.
        of_a, of_b = _named(of_a, a, b), _named(of_b, b, a)
    backdrop = Backdrop.of(of_a, background, tiles, attribution)
    with progress("Comparing maps") as update:
        comparison = compare_sets(of_a, of_b, options, min_change, update)
    comparison.notes.extend([*_cautions("A", sets[0]), *_cautions("B", sets[1])])
    for sentence in (*comparison.finding, *comparison.notes):
        _log.info("%s", sentence)
    if target:
        with target.writing() as folder:
            names = write_comparison(comparison, folder, style, backdrop)
        for name in names:
            _log.info("Wrote %s", target.folder / name)
    return comparison


def _parts(
    sets: Sequence[MeasurementSet], metric: str | None, by_cell: bool, channel: str | None
) -> list[MeasurementSet]:
    """A set for each cell or channel of a survey."""
    sets = sets_to_map(sets, metric and metric.lower(), by_cell)
    return [part for own in sets for part in channels_of(own, channel)]


def _named(parts: list[MeasurementSet], path: object, other: object) -> list[MeasurementSet]:
    """Name a survey by as much of its path's end as tells it from the other's."""
    if not (isinstance(path, str | Path) and isinstance(other, str | Path)):
        return parts
    own, theirs = Path(path).absolute().parts, Path(other).absolute().parts
    count = next((n for n in range(1, len(own) + 1) if own[-n:] != theirs[-n:]), 1)
    return [part.with_info(source=Path(*own[-count:]).as_posix()) for part in parts]


def _cautions(letter: str, sets: Sequence[MeasurementSet]) -> Iterator[str]:
    """What the report of `map` would say of a survey's data. Of cells, the one heard most."""
    most = max(sets, key=lambda part: part.kept.sum())
    if "SIMULATED" in origin_of(most).receiver(most.info):
        yield f"{letter} was simulated."
    if failed := [f.name.replace("_", " ") for f in judge(most).findings if f.status == "fail"]:
        yield f"The data of {letter} fails on {', '.join(failed)}; `inspect` says what to do."
