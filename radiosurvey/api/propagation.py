"""From a measurement set to the numbers and figures of a propagation study."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.api.common import ProgressBar, no_progress
from radiosurvey.api.sets import sets_of
from radiosurvey.estimation.propagation.analysis import analyse
from radiosurvey.estimation.propagation.choice import one_transmitter
from radiosurvey.estimation.propagation.reasons import NO_TRANSMITTER
from radiosurvey.figures.propagation.outputs import PROPAGATION_FILES, write_propagation
from radiosurvey.figures.propagation.result import PropagationResult
from radiosurvey.figures.style import FigureStyle
from radiosurvey.processing.importers.transmitter import parse_position, with_transmitter
from radiosurvey.processing.link.columns import without_link
from radiosurvey.processing.sets.measurement_set import MeasurementSet

_log = logging.getLogger(__name__)


def propagation(
    source: MeasurementSet | str | Path,
    output: str | Path | None = None,
    *,
    transmitter: str | Sequence[float] | None = None,
    transmitter_xyz: Sequence[float] | None = None,
    frequency: float | None = None,
    cell: str | None = None,
    channel: str | None = None,
    formats: str | Sequence[str] = (),
    title: str | None = None,
    force: bool = False,
    progress: ProgressBar = no_progress,
) -> PropagationResult:
    """Fit path loss, shadowing and fast fading, as `radiosurvey propagation` does.

    It takes `path_loss_db` if the set has it, else `corrected_db`, else the level as measured.

    Parameters
    ----------
    source : MeasurementSet or path
        A set, its file, or a folder from `process` or `import`.
    output : path, optional
        A folder for report.html, propagation.json, the tables and the figures. A name that ends
        in .png, .pdf or .svg gets the path-loss figure alone.
    transmitter : (latitude, longitude, height), optional
        In place of the set's own. The height is in the datum of the set's heights.
    transmitter_xyz : (x, y, height), optional
        The same in metres in the set's frame, as for a set without latitudes and longitudes.
    frequency : float, optional
        The carrier in Hz, in place of the set's own. The close-in fit and two rays need it.
    cell, channel : str, optional
        Which to analyse, in a set of several.
    formats : list of {"png", "pdf", "svg"}, optional
        Of the figures in a folder. By default, PNG.
    title : str, optional
        Above each figure. By default there is none.
    force : bool
        Replace the earlier files of this kind in `output`, all of them.
    progress : callable, optional
        How the command draws its progress bar.

    Returns
    -------
    PropagationResult
    """
    if frequency is not None and not 1e6 <= frequency <= 1e12:
        raise InputError(f"--frequency is in Hz, such as 3.51e9 for 3.51 GHz; not {frequency:g}.")
    style = FigureStyle.of(output, formats, title=title)
    what = "part of a propagation study"
    target = style.output(output, "propagation", what, PROPAGATION_FILES, force, [source])
    measurements, unchosen = one_transmitter(sets_of(source), cell, channel)
    if unchosen:
        why = "until --cell or --channel says whose position it is"
        refuse_unused(why, transmitter=transmitter is not None)
        refuse_unused(why, transmitter_xyz=transmitter_xyz is not None)
        measurements = without_link(measurements).with_info(transmitter_xyz_m=None)
    measurements = _placed(measurements, transmitter, transmitter_xyz)
    with progress("Analysing heights") as update:
        analysis = analyse(measurements, frequency, unchosen or NO_TRANSMITTER, update)
    result = PropagationResult._of(analysis)
    _log.info("%s", f"Analysed {analysis.column} in {result.readings:,} readings.")
    for line in result.findings:
        _log.info("%s", line)
    if target:
        with target.writing() as folder:
            if style.file:
                names = style.save(result.figure(), folder, "path-loss", "propagation")
            else:
                names = write_propagation(analysis, style, folder)
        for name in names:
            _log.info("Wrote %s", target.folder / name)
    return result


def _placed(
    measurements: MeasurementSet,
    position: str | Sequence[float] | None,
    xyz: Sequence[float] | None,
) -> MeasurementSet:
    """Move the transmitter to where the user says, and drop what rested on its old place."""
    if position is not None:
        refuse_unused("beside --transmitter", transmitter_xyz=xyz is not None)
        if not measurements.info.frame:
            raise InputError(
                f"{measurements.info.source} has no latitudes and longitudes; give the "
                "transmitter in its metres, with --transmitter-xyz X Y HEIGHT."
            )
        return without_link(with_transmitter(measurements, parse_position(position)))
    if xyz is None:
        return measurements
    if len(xyz) != 3 or not all(map(math.isfinite, xyz)):
        raise InputError(f"--transmitter-xyz must be three numbers, in metres; not {xyz!r}.")
    return without_link(measurements.with_info(transmitter_xyz_m=tuple(map(float, xyz))))
