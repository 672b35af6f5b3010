"""The measurement set. docs/formats.md documents its columns and its file."""

import io
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import write_bytes
from radiosurvey.acquisition.outputs.output import Output
from radiosurvey.processing.sets.columns import OF_RESPONSE
from radiosurvey.processing.sets.flags import BAD_POSITION, LEFT_OUT, Flag
from radiosurvey.processing.sets.info import Info

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

FORMAT, FORMAT_VERSION = "radiosurvey-measurements", 2
JSON_ATTRIBUTES = (
    "frame",
    "survey",
    "as_recorded",
    "link",
    "route",
    "tuning",
    "modem",
    "cells",
    "lte_cells",
    "channels",
    "check_lines",
    "response_axes",
    "column",
)


@dataclass(frozen=True, repr=False)
class MeasurementSet:
    """Readings with their positions, as `process`, `import_log` and `load` return them.

    `xy`, `xyz` and `value_db` hold the N usable readings. Take-off, turns, faults and stretches
    without the beacon are left out of them, and stay in `rows` with their flags.

    Attributes
    ----------
    rows : dict of str to array
        Every column, with all R rows in the order measured.
    info : Info
        What holds for all rows, such as `origin`, `unit`, `frame` and `height_datum`.
    """

    rows: dict[str, Array]
    info: Info

    def __repr__(self) -> str:
        counts = f"{self.kept.sum():,} readings in {len(self.kept):,} rows"
        return f"<MeasurementSet {self.info.title!r}: {counts}, in {self.unit}>"

    @cached_property
    def kept(self) -> Array:
        """Which rows are usable readings: bool, (R,)."""
        kept: Array = self.rows["flags"] & LEFT_OUT == 0
        return kept

    @property
    def xy(self) -> Array:
        """The readings' horizontal positions in the local frame: metres, (N, 2)."""
        return self.all_xy[self.kept]

    @property
    def xyz(self) -> Array:
        """The readings' positions with their heights, in `info.height_datum`: metres, (N, 3)."""
        return np.column_stack([self.xy, self.rows["z_m"][self.kept]])

    @property
    def value_db(self) -> Array:
        """The readings' levels, in `unit`: (N,)."""
        values: Array = self.rows["value_db"][self.kept]
        return values

    @property
    def unit(self) -> str:
        """The unit of the levels: "dBFS", "dBm" or "dB"."""
        return self.info.unit

    @cached_property
    def all_xy(self) -> Array:
        """The horizontal positions of all rows: metres, (R, 2). NaN where unknown."""
        return np.column_stack([self.rows["x_m"], self.rows["y_m"]])

    @property
    def below_limit(self) -> Array:
        """Which rows lie on the survey, with a signal too weak to be heard: bool, (R,).

        The column `limit_db` holds their upper limits, or NaN where none is known.
        """
        below: Array = self.rows["flags"] & (LEFT_OUT & ~Flag.NO_SERVICE.value) == Flag.BELOW_LIMIT
        return below

    @property
    def no_service(self) -> Array:
        """Which rows lie on the survey, with no LTE or NR cell: bool, (R,)."""
        unserved: Array = (
            self.rows["flags"] & (LEFT_OUT & ~Flag.BELOW_LIMIT.value) == Flag.NO_SERVICE
        )
        return unserved

    @property
    def beacon_off(self) -> Array:
        """Which rows lie on the survey, taken while the transmitter was off: bool, (R,)."""
        return self.flagged(Flag.BEACON_OFF) & ~self.flagged(BAD_POSITION)

    def flagged(self, flags: int) -> Array:
        """Return which rows have any of some flags, such as `Flag.CLIPPED`: bool, (R,)."""
        flagged: Array = self.rows["flags"] & int(flags) != 0
        return flagged

    def select(self, mask: Array) -> Self:
        """Return a set of some rows, chosen by a bool array (R,) or by their indices."""
        return type(self)({name: column[mask] for name, column in self.rows.items()}, self.info)

    def with_limits(self, mask: Array, limit_db: Array | float = np.nan) -> Self:
        """Return the set with more rows `below_limit`: those of a bool array (R,) that are not yet.

        `limit_db` is one upper limit or one for each of the R rows, in `unit`; NaN if unknown.
        """
        if not (new := mask & ~self.below_limit).any():
            return self
        flags = self.rows["flags"].copy()
        flags[new] = flags[new] & ~np.uint32(Flag.NO_VALUE) | Flag.BELOW_LIMIT.value
        limits_db = np.where(new, limit_db, self.rows.get("limit_db", np.nan))
        return type(self)(self.rows | {"flags": flags, "limit_db": limits_db}, self.info)

    def with_info(self, **changes: Any) -> Self:
        """Return the same rows, with some fields of `info` changed."""
        return type(self)(self.rows, self.info.model_copy(update=changes))

    def to_dataframe(self, all: bool = False) -> "pd.DataFrame":
        """Convert the set to a table, with the columns that `export` writes to CSV.

        Parameters
        ----------
        all : bool
            Include the rows that are left out.

        Returns
        -------
        pandas.DataFrame
            Its `attrs` hold each column's unit as `units`, the `height_datum`, and the coordinate
            system of `x_m` and `y_m` as `crs_wkt` if the set is georeferenced.
        """
        from radiosurvey.processing.sets.labelled import dataframe

        return dataframe((self if all else self.select(self.kept)).rows, self.info)

    def to_xarray(self, all: bool = False) -> "xr.Dataset":
        """Convert the set to labelled arrays, each with its `units`.

        Parameters
        ----------
        all : bool
            Include the rows that are left out.

        Returns
        -------
        xarray.Dataset
            Over the dimension `row`, and `subband_hz`, `cell_name`, `response_hz` or `delay_s`
            where the set has them. Positions and times are coordinates. The coordinate system
            is `spatial_ref`.
        """
        from radiosurvey.processing.sets.labelled import dataset

        return dataset((self if all else self.select(self.kept)).rows, self.info)

    def save(self, path: str | Path) -> None:
        """Write the set as an HDF5 file (.h5), which `load` reads.

        It replaces an earlier set of that name, and refuses to replace any other file.
        """
        if (path := Path(path)).suffix.lower() not in (".h5", ".hdf5"):
            raise InputError(f"{path} must end in .h5; `export` writes the other formats.")
        output = Output.file(path, "a measurement set", lambda p: bool(labels_of(p)), force=True)
        with output.writing() as folder:
            write_set(folder / path.name, self)


def write_set(path: Path, measurements: MeasurementSet) -> None:
    """Write a set's HDF5 file, replacing any that exists."""
    import h5py

    with h5py.File(image := io.BytesIO(), "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
        for name, value in measurements.info.model_dump(mode="json", exclude_none=True).items():
            file.attrs[name] = json.dumps(value) if name in JSON_ATTRIBUTES else value
        for name, column in measurements.rows.items():
            # A column for each cell or channel is mostly empty. Level 1 is the quickest.
            gzip = 1 if column.ndim > 1 and column.size else None
            packing = {"compression": gzip, "shuffle": bool(gzip) and name in OF_RESPONSE}
            file.create_dataset(name, data=column, fletcher32=column.size > 0, **packing)
        file["flags"].attrs["bits"] = json.dumps({str(f.name).lower(): f.value for f in Flag})
    write_bytes(path, image.getbuffer())


def labels_of(path: Path) -> dict[str, str]:
    """Read a set's `source`, `cell`, `metric` and `fingerprint`, where it has them, and no rows.

    Any other file has none. Only a set that `process` made has a fingerprint.
    """
    import h5py

    with suppress(OSError, KeyError, ValueError, RuntimeError), h5py.File(path, "r") as file:
        if file.attrs.get("format") == FORMAT:
            names = "source", "cell", "metric", "fingerprint"
            return {name: str(file.attrs[name]) for name in names if name in file.attrs}
    return {}
