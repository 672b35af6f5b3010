"""Compares two surveys."""

import logging
from collections.abc import Sequence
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
    of_a, of_b = (_parts(source, metric, by_cell, channel) for source in (a, b))
    backdrop = Backdrop.of(of_a, background, tiles, attribution)
    with progress("Comparing maps") as update:
        comparison = compare_sets(of_a, of_b, options, min_change, update)
    for sentence in (*comparison.finding, *comparison.notes):
        _log.info("%s", sentence)
    if target:
        with target.writing() as folder:
            names = write_comparison(comparison, folder, style, backdrop)
        for name in names:
            _log.info("Wrote %s", target.folder / name)
    return comparison


def _parts(
    source: MeasurementSet | Sequence[MeasurementSet] | str | Path,
    metric: str | None,
    by_cell: bool,
    channel: str | None,
) -> list[MeasurementSet]:
    """A set for each cell or channel of a survey."""
    sets = sets_to_map(sets_of(source), metric and metric.lower(), by_cell)
    return [part for own in sets for part in channels_of(own, channel)]
