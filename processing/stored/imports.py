"""Chooses the importer for a file."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.importers.logs.importer import Imported, Options, import_table
from radiosurvey.processing.importers.logs.places import Named
from radiosurvey.processing.importers.logs.table import open_table
from radiosurvey.processing.importers.published import import_published
from radiosurvey.processing.sets.flags import LEFT_OUT, flag_names
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.exported import read_exported


def import_file(path: Path, options: Options) -> Imported:
    """Read a published flight, a table that `export` wrote, or any other log."""
    if path.suffix.lower() in (".pickle", ".pkl"):
        if options != Options(unit=options.unit):
            raise InputError(f"{path} is a published flight, for which only --unit can be set.")
        return _counted(import_published(path, options.unit))
    table = open_table(path, options.named.names(), options.sheet)
    plain = replace(options, sheet=None) in (Options(), Options(Named("value_db")))
    own = read_exported(table) if plain else None
    return _counted(own) if own else import_table(table, options)


def _counted(measurements: MeasurementSet) -> Imported:
    flags = Counter((measurements.rows["flags"][~measurements.kept] & LEFT_OUT).tolist())
    return Imported(measurements, {f"flagged {flag_names(bits)}": n for bits, n in flags.items()})
