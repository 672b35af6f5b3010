"""The measurement set, in memory and as HDF5. docs/formats.md documents the file."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import h5py
import numpy as np
from pydantic import BaseModel, ConfigDict

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import atomic_output, require_file
from radiosurvey.acquisition.core.frame import LocalFrame
from radiosurvey.acquisition.receivers.modem.port import Identity
from radiosurvey.acquisition.receivers.modem.replies import METRICS
from radiosurvey.acquisition.receivers.radio.interface import Tuning
from radiosurvey.acquisition.survey.settings import StoredSurvey
from radiosurvey.processing.sets.flags import LEFT_OUT, Flag

FORMAT, FORMAT_VERSION = "radiosurvey-measurements", 2
MAX_ROWS = 20_000_000
LEVELS = {metric: f"{metric}_db" for metric in METRICS}
OF_EACH_CELL = ("role", *LEVELS.values())  # In a modem's flight, these are rows x Info.cells.
_REQUIRED = ("x_m", "y_m", "z_m", "value_db", "flags")
_JSON_ATTRIBUTES = ("frame", "survey", "tuning", "modem", "cells", "check_lines")


class CheckLine(BaseModel):
    """What a sortie's first line shows when it is flown again. Errors are standard errors."""

    model_config = ConfigDict(frozen=True)

    source: str
    line: int
    repeatability_db: float  # The scatter of one reading, from the difference of the passes.
    repeatability_error_db: float
    drift_db: float  # The level at the sortie's end, less that at its start.
    drift_error_db: float
    lag_s: float | None = None  # How much older readings are than their positions. Not in a hover.
    lag_error_s: float | None = None


class Info(BaseModel):
    """What holds for all rows. Each field is an attribute of the file."""

    model_config = ConfigDict(frozen=True)

    source: str
    unit: str  # Of value_db and of every other level.
    height_datum: str  # What z_m is measured from.
    software_version: str = __version__
    grid_spacing_m: float | None = None  # Grid points lie at whole multiples of it.
    frame: LocalFrame | None = None
    survey: StoredSurvey | None = None
    tuning: Tuning | None = None
    modem: Identity | None = None
    metric: str | None = None  # Of a cellular set: rsrp, rsrq, rssi, sinr, or level for 2G and 3G.
    cell: str | None = None  # Where all rows are of one.
    cells: tuple[str, ...] | None = None  # Of a modem's flight: the columns of its levels.
    calibration_db: float | None = None  # What was added to dBFS to give dBm.
    transmitter_xyz_m: tuple[float, float, float] | None = None
    subband_hz: tuple[float, ...] | None = None
    subband_width_hz: tuple[float, ...] | None = None
    check_lines: tuple[CheckLine, ...] | None = None  # One for each sortie that flew one.
    fingerprint: str | None = None  # Of the capture and the options that made the set.

    @property
    def title(self) -> str:
        about = f"{self.cell or ''} {(self.metric or '').upper()}".strip()
        return f"{self.source}: {about}" if about else self.source


@dataclass(frozen=True)
class MeasurementSet:
    """`rows` keeps every row in flight order. The properties give the usable readings alone."""

    rows: dict[str, Array]
    info: Info

    @cached_property
    def kept(self) -> Array:
        kept: Array = self.rows["flags"] & LEFT_OUT == 0
        return kept

    @property
    def xy(self) -> Array:
        return self.all_xy[self.kept]

    @property
    def value_db(self) -> Array:
        values: Array = self.rows["value_db"][self.kept]
        return values

    @property
    def unit(self) -> str:
        return self.info.unit

    @cached_property
    def all_xy(self) -> Array:
        return np.column_stack([self.rows["x_m"], self.rows["y_m"]])

    @property
    def below_limit(self) -> Array:
        """The rows at usable positions where the beacon was too weak to measure."""
        below: Array = self.rows["flags"] & LEFT_OUT == Flag.BELOW_LIMIT
        return below

    @property
    def no_service(self) -> Array:
        """The rows at usable positions where the modem had no LTE or NR cell."""
        unserved: Array = self.rows["flags"] & LEFT_OUT == Flag.NO_SERVICE
        return unserved

    def flagged(self, flags: int) -> Array:
        flagged: Array = self.rows["flags"] & int(flags) != 0
        return flagged

    def select(self, mask: Array) -> Self:
        return type(self)({name: column[mask] for name, column in self.rows.items()}, self.info)

    def save(self, path: Path) -> None:
        with atomic_output(path) as scratch, h5py.File(scratch, "w") as file:
            file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
            for name, value in self.info.model_dump(mode="json", exclude_none=True).items():
                file.attrs[name] = json.dumps(value) if name in _JSON_ATTRIBUTES else value
            for name, column in self.rows.items():
                file.create_dataset(name, data=column, fletcher32=column.size > 0)
            file["flags"].attrs["bits"] = json.dumps({str(f.name).lower(): f.value for f in Flag})


def load(path: str | Path) -> MeasurementSet:
    """Read a measurement set that `process` or `import` wrote."""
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


def holds(path: Path, fingerprint: str | None) -> bool:
    """Whether the file is a set that was made from the same capture, with the same options."""
    with suppress(InputError):
        return fingerprint is not None and load(path).info.fingerprint == fingerprint
    return False


def _read(file: h5py.File, path: Path) -> MeasurementSet:
    attributes = {name: np.asarray(value).tolist() for name, value in file.attrs.items()}
    if attributes.get("format") != FORMAT:
        raise InputError(f"{path} is an HDF5 file, but not a radiosurvey measurement set.")
    if attributes["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer radiosurvey; upgrade to read it.")
    lengths = {len(file[name]) for name in (*_REQUIRED, *file)}
    if len(lengths) > 1 or max(lengths) > MAX_ROWS:
        raise InputError(f"{path}: columns must be of one length, of at most {MAX_ROWS:,} rows.")
    for name in attributes.keys() & set(_JSON_ATTRIBUTES):
        attributes[name] = json.loads(attributes[name])
    return MeasurementSet({name: file[name][()] for name in file}, Info.model_validate(attributes))
