"""Reads a measurement set's file, of any version."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.processing.sets.columns import REQUIRED
from radiosurvey.processing.sets.measurement_set import (
    FORMAT,
    FORMAT_VERSION,
    JSON_ATTRIBUTES,
    MeasurementSet,
    labels_of,
)
from radiosurvey.processing.stored.migration import restored

MAX_ROWS = 20_000_000


def load(path: str | Path) -> MeasurementSet:
    """Read a measurement set.

    Parameters
    ----------
    path : str or Path
        An .h5 file that `process`, `import` or `MeasurementSet.save` wrote, in any release.

    Returns
    -------
    MeasurementSet
    """
    import h5py

    path = Path(path)
    require_file(path, "a measurement set (.h5) from `process` or `import`")
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not a measurement set; `process` and `import` make one.")
    try:
        with h5py.File(path, "r") as file:
            return _read(file, path)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, AttributeError, RuntimeError):
        raise InputError(f"{path} is cut short or damaged; copy it or make it again.") from None


def load_finished(path: Path, fingerprint: str | None) -> MeasurementSet | None:
    """Read a set only if it is intact, and was made from the same capture and options."""
    if fingerprint and path.is_file() and labels_of(path).get("fingerprint") == fingerprint:
        with suppress(InputError):
            return load(path)
    return None


def _read(file: Any, path: Path) -> MeasurementSet:
    attributes = {name: np.asarray(value).tolist() for name, value in file.attrs.items()}
    if attributes.get("format") != FORMAT:
        raise InputError(f"{path} is an HDF5 file, but not a radiosurvey measurement set.")
    if attributes["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer radiosurvey; upgrade to read it.")
    lengths = {len(file[name]) for name in (*REQUIRED, *file)}
    if len(lengths) > 1 or max(lengths) > MAX_ROWS:
        raise InputError(f"{path}: columns must be of one length, of at most {MAX_ROWS:,} rows.")
    for name in attributes.keys() & set(JSON_ATTRIBUTES):
        attributes[name] = json.loads(attributes[name])
    return restored({name: file[name][()] for name in file}, attributes)
