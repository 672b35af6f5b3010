"""From a set with the channel's responses to their figure."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.api.sets import loaded
from radiosurvey.figures.response_plots import response_figure
from radiosurvey.figures.style import FigureStyle, figure_files
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_log = logging.getLogger(__name__)


def response(
    source: MeasurementSet | str | Path,
    output: str | Path,
    *,
    formats: Sequence[str] = (),
    colour_range: tuple[float, float] | None = None,
    colour_map: str | None = None,
    title: str | None = None,
    force: bool = False,
) -> None:
    """Draw a set's power delay profiles and frequency responses, as `radiosurvey response` does.

    Parameters
    ----------
    source : MeasurementSet or path
        A set that was processed with `response`, or its file. Its usable readings are drawn, or,
        if it has none, every block that has a response.
    output : path
        A folder for response.png, or one figure such as fig.pdf.
    formats, colour_map, title : optional
        As for `make_maps`.
    colour_range : (low, high), optional
        Of the profiles, in the set's unit. By default, the top 45 dB.
    force : bool
        Replace an earlier figure of this kind.
    """
    style = FigureStyle.of(output, formats, colour_range, colour_map, title)
    files = figure_files("response", "response")
    target = style.output(output, "response", "a figure of responses", files, force, [source])
    assert target
    measurements = loaded(source)
    name = measurements.info.source
    if not measurements.info.response_axes:
        raise InputError(f"{name} holds no responses; `process --response` keeps them.")
    if not (heard := np.isfinite(measurements.rows["delay_profile_db"][:, 0])).any():
        raise InputError(f"The beacon was not heard in {name}, so it has no response to draw.")
    readings = measurements.select(heard & measurements.kept if measurements.kept.any() else heard)
    with target.writing() as folder:
        names = style.save(response_figure(readings, style), folder, "response", "response")
    _log.info("Wrote %s", " and ".join(str(target.folder / name) for name in names))
