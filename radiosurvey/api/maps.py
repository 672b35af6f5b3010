"""From measurement sets to maps."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.acquisition.outputs.output import Output
from radiosurvey.api.common import (
    ProgressBar,
    chosen,
    no_progress,
    require_number,
)
from radiosurvey.api.map_options import chosen_panels, column_to_map, drawn_as, laid_out
from radiosurvey.api.sets import cell_number, channels_of, loaded, sets_of
from radiosurvey.estimation.estimators.grid import COMBINERS
from radiosurvey.estimation.maps import making
from radiosurvey.estimation.maps.best_server import BestServer, map_cells, on_one_track
from radiosurvey.estimation.maps.fitting import MapOptions
from radiosurvey.estimation.maps.layers import Layering
from radiosurvey.estimation.maps.notes import notes_on, pixel_note
from radiosurvey.estimation.maps.radio_map import RadioMap
from radiosurvey.estimation.maps.sections import Sections
from radiosurvey.estimation.maps.spectrum import spectrum_maps
from radiosurvey.estimation.maps.trust import map_findings
from radiosurvey.figures.backdrop import Backdrop
from radiosurvey.figures.map_plots import map_figure
from radiosurvey.figures.outputs import (
    MAP_FILES,
    note_on_cells,
    write_cell_maps,
    write_channel_maps,
    write_maps,
)
from radiosurvey.figures.report import Report
from radiosurvey.figures.spectrum_outputs import SPECTRUM_FILES, write_spectrum
from radiosurvey.figures.style import FigureStyle
from radiosurvey.figures.volume_outputs import is_profile_only
from radiosurvey.figures.volume_plots import profiles_figure
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.quality.left_out import left_out
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.cell_folder import sets_to_map

_log = logging.getLogger(__name__)


def make_maps(
    source: MeasurementSet | Sequence[MeasurementSet] | str | Path,
    output: str | Path | None = None,
    *,
    estimator: str = "auto",
    model: str | Path | None = None,
    combine: str | None = None,
    spacing: float | None = None,
    resolution: float | None = None,
    at_height: float | Sequence[float] = (),
    threshold: float | None = None,
    column: str | None = None,
    metric: str | None = None,
    by_cell: bool = False,
    cell: str | None = None,
    draw_all: bool = False,
    channel: str | None = None,
    clip: str | Path | None = None,
    panels: Sequence[str] = (),
    formats: Sequence[str] = (),
    colour_range: tuple[float, float] | None = None,
    colour_map: str | None = None,
    title: str | None = None,
    background: str | Path | None = None,
    tiles: str | None = None,
    attribution: str | None = None,
    force: bool = False,
    progress: ProgressBar = no_progress,
) -> list[RadioMap]:
    """Estimate a map for each height of a set, as `radiosurvey map` does.

    The estimator gets all that it can use: the readings' errors, the limits of those that were too
    weak, and the transmitter's position.

    Parameters
    ----------
    source : MeasurementSet, list of them, or path
        A set or its file. A list or a folder holds one set for each cell. Of a folder from
        `process`, the set that joins all its flights is mapped.
    output : path, optional
        A folder for the command's files: figures, tables, GeoTIFF and report.html. A name that
        ends in .png, .pdf or .svg gets one figure, with all heights and channels.
    estimator : str
        Its name, as for `radiosurvey.estimator`.
    model : path, optional
        A trained network's file, from `train`.
    combine : {"db-mean", "db-median", "linear-mean", "linear-median"}, optional
        First combine the readings at each grid point. The default is "db-mean", but estimators
        that use every reading, such as "auto", combine none.
    spacing : float, optional
        In metres, of the grid at whose points readings are combined. By default, the set's.
    resolution : float, optional
        The side of a pixel in metres, for at most 2,000 pixels a side. By default a third of
        `spacing`, or what gives 200 pixels a side if that is more.
    at_height : float or list of float
        Draw these heights, up to 20, in the set's datum. Each is estimated from the readings at all
        heights, by "auto" or "kriging". A folder also gets slices, profiles and volume.nc.
    threshold : float, optional
        The level, in the set's unit, whose probability of being exceeded is mapped. By default,
        the median of all heights. It needs an estimator that gives an uncertainty.
    column : str, optional
        Map this column in place of the level: any with one number in each row, such as
        "delay_spread_s", "mean_delay_s", "path_loss_db" or "snr_db". Delays are mapped in
        nanoseconds, which is then the unit of the map's rasters, `threshold` and `colour_range`.
    metric : {"rsrp", "rsrq", "rssi", "sinr"}, optional
        Of a cellular survey. By default, RSRP.
    by_cell : bool
        Map each cell of a log of serving cells.
    cell : str, optional
        Map only the cell of this name, such as "lte-6300-188" or an access point's address.
    draw_all : bool
        Give every cell its own figure, KMZ file and page, even if more than 12 have a map.
    channel : str, optional
        Of a `band` survey: map only the channel of this name. By default each is mapped, and
        several go into folders under channels/.
    clip : path, optional
        A file with one polygon, outside which the maps are blank. By default, the survey's.
    panels : list of str
        What the figures show: any of "estimate", "std" and "probability", and of several cells
        "server" and "margin". By default, the first three, or "server", "estimate" and "margin".
    formats : list of str
        Of the figures in a folder: any of "png", "pdf" and "svg". By default, PNG.
    colour_range : (low, high), optional
        The ends of the estimate's colour scale, in the set's unit. By default, those of the data.
    colour_map : str, optional
        One of matplotlib's. By default, "viridis".
    title : str, optional
        Above the figures. By default the source's name; "" gives none.
    background : path, optional
        A GeoTIFF to lay under the report's map. It is stored in the page.
    tiles : str, optional
        An address with {z}, {x} and {y}, from which readers' browsers load a background. It is
        stored in the page, with any key in it.
    attribution : str, optional
        The credit for the background or the tiles.
    force : bool
        Replace the earlier files of this kind in `output`, all of them.
    progress : callable, optional
        How the command draws its progress bar.

    Returns
    -------
    list of RadioMap
        Lowest first. Where several cells were heard, each is a `BestServer` map, and its
        `cell_maps` hold every cell's own. Several channels follow each other, in the set's order.
        Where there are several heights, each map's `volume` estimates any other.
    """
    require_number("spacing", spacing, 0.01, 1e6)
    require_number("threshold", threshold, *((-1e12, 1e12) if column else (-999, 999)))
    combine = chosen("combine", combine, COMBINERS)
    options = MapOptions(estimator.lower(), combine, spacing, threshold, model)
    options = drawn_as(laid_out(options, resolution, at_height), clip, colour_range, colour_map)
    style = FigureStyle.of(output, formats, title=title)
    if threshold is not None and not options.build(spacing or 1.0).gives_std:
        refuse_unused(f"with {options.estimator}, which gives no uncertainty", threshold=True)
    sets = sets_of(source)
    whole = sets[0] if len(sets) == 1 else None
    if output is None or style.file:
        refuse_unused("without a report", background=background, tiles=tiles)
    inputs = [source, model, clip, background]
    target = style.output(output, "map", "part of a map", MAP_FILES, force, inputs)
    track = None
    if of_column := column_to_map(sets, column, options, metric, by_cell, channel):
        refuse_unused("with --column", cell=cell is not None)
        sets = parts = [of_column]
    else:
        by_cell = by_cell or (cell is not None and "cell" in sets[0].rows)
        sets = sets_to_map(sets, metric and metric.lower(), by_cell)
        if cell is not None:
            number, (sets, track) = cell_number(sets, cell), on_one_track(sets)
            sets = [sets[number]]
        making.refuse_loss_threshold(sets, threshold)
        parts = channels_of(sets[0], channel)
    refuse_unused("without an output", panel=panels and not target)
    style = replace(style, panels=chosen_panels(panels, options, style, has_cells=len(sets) > 1))
    report = Report(options, whole, Backdrop.of(sets, background, tiles, attribution), title)
    to_folder = None if style.file else target
    if len(sets) == 1 or not to_folder:
        refuse_unused("without a folder for the maps of several cells", draw_all=draw_all)
    if len(sets) > 1:
        maps: list[RadioMap] = [*_map_cells(sets, report, to_folder, style, draw_all, progress)]
    else:
        maps = _map_each(parts, report, to_folder, style, track)
    if target and style.file:
        if len(parts) == 1 and is_profile_only(maps):
            figure = profiles_figure(maps, Sections.of(maps[0]))
        else:
            figure = map_figure(maps, style.panels)
        with target.writing() as folder:
            style.save(figure, folder, "map", "map")
        _log.info("Wrote %s", output)
    return maps


def spectrum(
    source: MeasurementSet | str | Path,
    output: str | Path | None = None,
    *,
    estimator: str = "auto",
    model: str | Path | None = None,
    clip: str | Path | None = None,
    formats: Sequence[str] = (),
    colour_range: tuple[float, float] | None = None,
    colour_map: str | None = None,
    title: str | None = None,
    force: bool = False,
) -> list[list[RadioMap]]:
    """Map the power spectral density in each sub-band or channel, as `radiosurvey spectrum` does.

    Parameters
    ----------
    source : MeasurementSet or path
        A set of the measure `band`, or one that was processed with `subbands`, or its file.
    output : path, optional
        A folder for spectrum.csv and spectrum.png, or one figure such as fig.pdf.
    estimator, model, clip, formats, colour_range, colour_map, title : optional
        As for `make_maps`.
    force : bool
        Replace the earlier files of this kind in `output`, all of them.

    Returns
    -------
    list of list of RadioMap
        For each height, a map for each frequency of the set's `info.subband_hz`.
    """
    measurements = loaded(source)
    options = drawn_as(MapOptions(estimator.lower(), model=model), clip, colour_range, colour_map)
    style, inputs = FigureStyle.of(output, formats, title=title), [source, model, clip]
    target = style.output(output, "spectrum", "part of a spectrum", SPECTRUM_FILES, force, inputs)
    _log.info("Mapping each sub-band with %s ...", estimator)
    layers = spectrum_maps(measurements, options)
    if target:
        with target.writing() as folder:
            names = write_spectrum(layers, folder, style)
        _log.info("Wrote %s", " and ".join(str(target.folder / name) for name in names))
    return layers


def _log_notes(maps: Sequence[RadioMap], options: MapOptions) -> None:
    for layer in maps:
        for note in notes_on(layer):
            _log.info("%s%s", f"At {layer.height_m:z.1f} m: " if len(maps) > 1 else "", note)
    for height_m in sorted({*options.heights_m} - {layer.height_m for layer in maps}):
        _log.warning("No map at %g m: all around that height, mostly nothing was heard.", height_m)
    if not is_profile_only(maps):
        _log.info("%s", pixel_note(maps[0], options))
    for found in map_findings(maps, None):
        if found.status == "warn" and found.name in ("heights", "offsets", "uncertainty"):
            _log.warning("Warning: %s %s", found.detail, found.remedy)
        elif found.name in ("heights", "offsets"):
            _log.info("%s", found.detail)


def _map_each(
    parts: list[MeasurementSet],
    report: Report,
    target: Output | None,
    style: FigureStyle,
    track: Layering | None,
) -> list[RadioMap]:
    """Map one set, or each of its channels. Of several, one that cannot be mapped is left out."""
    done, refusals = [], []
    if target and len(parts) == 1:
        report = report.judged(parts[0])
    for part in parts:
        try:
            done.append((part, _map_one(part, report.options, track)))
        except InputError as error:
            refusals.append(error)
            if len(parts) > 1:
                _log.warning("No map of %s: %s", part.info.title, error)
    if not done:
        raise refusals[0]
    if len(parts) == 1 and is_profile_only(done[0][1]):
        refuse_unused(
            "on a vertical profile without --at-height",
            panel=style.panels,
            colour_range=report.options.colour_range,
            colour_map=report.options.colour_map,
            background=report.backdrop,
            threshold=style.file and report.options.threshold_db is not None,
            resolution=style.file and report.options.resolution_m,
        )
    if target:
        with target.writing() as root:
            if len(parts) > 1:
                names = write_channel_maps(done, report, root, style)
            else:
                names = write_maps(*done[0], report, root, style=style)
        for name in names:
            _log.info("Wrote %s", target.folder / name)
    return [layer for _, maps in done for layer in maps]


def _map_one(
    measurements: MeasurementSet, options: MapOptions, track: Layering | None
) -> list[RadioMap]:
    count, channels = measurements.kept.sum(), measurements.info.channels
    of_channel = f" of {channels[0]}" if channels else ""
    _log.info("%s", f"Mapping {count:,} readings{of_channel} with {options.estimator} ...")
    maps = making.make_maps(measurements, options, track)
    unheard = origin_of(measurements).unheard(measurements)
    for reason, rows in left_out(measurements, unheard).items():
        _log.info("%s", f"Left out: {rows:,} rows ({reason})")
    tested = maps[:1] if maps[0].is_from_volume else maps  # A volume is tested as a whole.
    for layer in tested:
        if held := layer.held_out:
            clean = f", {held.clean_rmse_db:.2f} without dropouts" if held.clean_rmse_db else ""
            where = f" at {layer.height_m:.1f} m" if len(tested) > 1 else ""
            what = "heights" if held.of_heights else "passes"
            error = f"{held.rmse_db:.2f} {layer.spread_unit}"
            _log.info("Error on hidden %s%s: %s RMS%s", what, where, error, clean)
    _log_notes(maps, options)
    return maps


def _map_cells(
    sets: list[MeasurementSet],
    report: Report,
    target: Output | None,
    style: FigureStyle,
    draw_all: bool,
    progress: ProgressBar,
) -> list[BestServer]:
    with progress("Mapping cells") as update:
        cells, best = map_cells(sets, report.options, update)
    _log_notes(best, report.options)
    if target:
        with target.writing() as folder, progress("Writing cells") as update:
            names = write_cell_maps(cells, best, report, folder, update, None, style, draw_all)
        for name in names:
            _log.info("Wrote %s", target.folder / name)
        _log.info("%s", note_on_cells(cells, target.folder, draw_all))
    return best
