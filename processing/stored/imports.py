"""Chooses the importer for a file, and says what an import may replace."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.errors import InputError, OverwriteError
from radiosurvey.acquisition.link.settings import Link
from radiosurvey.acquisition.outputs.output import Files, Output
from radiosurvey.processing.importers.logs.importer import Imported, Options, import_table
from radiosurvey.processing.importers.logs.joining import joined
from radiosurvey.processing.importers.logs.places import Named
from radiosurvey.processing.importers.logs.table import open_table
from radiosurvey.processing.importers.published import import_published
from radiosurvey.processing.importers.transmitter import (
    Position,
    as_options,
    transmitter_notes,
    with_given_link,
    with_transmitter,
)
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.sets.flags import LEFT_OUT, Flag, flag_names
from radiosurvey.processing.sets.measurement_set import MeasurementSet, labels_of
from radiosurvey.processing.stored.cell_folder import cell_labels
from radiosurvey.processing.stored.export import ABOUT
from radiosurvey.processing.stored.exported import read_exported

_NOT_TABLES = ".nc", ".mat", ".gpkg", ".h5", ".hdf5"


def import_output(
    target: Path,
    logs: Sequence[Path],
    force: bool,
    inputs: Iterable[object],
    names: Collection[str] = (),
) -> Output:
    """Claim the .h5 file, or the folder of sets, that logs are imported into.

    In a folder, the earlier output is every imported cell, the set of these logs without cells, and
    any imported set under one of the `names` that are to be written.
    """

    def is_imported(path: Path) -> bool:
        return bool(labels := labels_of(path)) and "fingerprint" not in labels

    def is_of_folder(path: Path) -> bool:
        labels = cell_labels(path)
        is_same = labels.get("source") == " + ".join(log.name for log in logs) or path.name in names
        return is_imported(path) and ("cell" in labels or is_same)

    what, inputs = "an imported set", [*logs, *inputs]
    if is_set_file(target):
        return Output.file(target, what, is_imported, force=force, inputs=inputs)
    if any({"cell", "fingerprint"} <= cell_labels(path).keys() for path in target.glob("*.h5")):
        raise OverwriteError(
            f"{target} holds cells from `process`, which would share a map with the imported "
            "ones; choose another folder."
        )
    files = [Files(r".+\.h5", is_of_folder, reserved=False)]
    return Output(target, what, files, force=force, inputs=inputs)


def is_set_file(target: Path) -> bool:
    """Whether the output of `import` names one file, and not a folder."""
    return target.suffix.lower() in (".h5", ".hdf5")


def import_files(
    paths: Sequence[Path], options: Options, transmitter: Position | None, link: Link | None
) -> Imported:
    """Make one set from some files, with the geometry and the link of any transmitter."""
    if not paths:
        raise InputError("Name a file to import.")
    path, count = Counter(path.resolve() for path in paths).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path} is named twice, and its readings would count twice.")
    imported = joined([import_file(path, options) for path in paths])
    measurements, origin = imported.measurements, origin_of(imported.measurements)
    if transmitter:
        measurements = with_transmitter(measurements, transmitter)
    if link:
        if origin.link_levels(measurements) is None:
            raise InputError(f"{paths[0]} holds no levels of one transmitter, which a link needs.")
        measurements = with_given_link(measurements, link)
    if transmitter or link or "distance_m" not in measurements.rows:
        measurements = origin.linked(measurements)
    notes = [
        *imported.notes,
        *transmitter_notes(measurements),
        as_options(origin.link_note(measurements)),
    ]
    return replace(imported, measurements=measurements, notes=list(filter(None, notes)))


def import_file(path: Path, options: Options) -> Imported:
    """Read a published flight, a table that `export` wrote, or any other log."""
    if path.suffix.lower() in (".pickle", ".pkl"):
        if options != Options(unit=options.unit):
            raise InputError(f"{path} is a published flight, for which only --unit can be set.")
        return _counted(import_published(path, options.unit))
    if path.suffix.lower() in _NOT_TABLES:
        raise InputError(
            f"{path} is no CSV or .xlsx table. Of the formats of `export`, only .csv is imported "
            "again; a set (.h5) needs no import."
        )
    table = open_table(path, options.named.names(), options.sheet)
    of_columns = replace(options, sheet=None, unit=None, heights_m=None)
    if of_columns in (Options(), Options(Named("value_db"))):
        own = read_exported(table)
        return _counted(_with_options(own, options)) if own else import_table(table, options)
    log = import_table(table, options)
    if table.headings.has(ABOUT):
        note = "With these options the export is read like any log, without transmitter or link."
        return replace(log, notes=[*log.notes, note])
    return log


def _with_options(exported: MeasurementSet, options: Options) -> MeasurementSet:
    """Give an exported set another unit, or leave out its rows beyond some heights."""
    if options.heights_m:
        (low_m, high_m), rows = sorted(options.heights_m), dict(exported.rows)
        inside = (rows["z_m"] >= low_m) & (rows["z_m"] <= high_m)
        rows["flags"] = np.where(inside, rows["flags"], rows["flags"] | Flag.OFF_SURVEY.value)
        if not (exported := MeasurementSet(rows, exported.info)).kept.any():
            raise InputError(
                f"{exported.info.source} has no reading between {low_m:g} and {high_m:g} m."
            )
    if options.unit in (None, exported.unit):
        return exported
    return origin_of(exported).linked(exported.with_info(unit=options.unit))


def _counted(measurements: MeasurementSet) -> Imported:
    flags = Counter((measurements.rows["flags"][~measurements.kept] & LEFT_OUT).tolist())
    return Imported(measurements, {f"flagged {flag_names(bits)}": n for bits, n in flags.items()})
