"""Imports the flights that Shrestha, Ha, Viet and Romero published (arXiv 2310.11036).

They are pickles, which can run code. The reader calls nothing that a file names, not even NumPy:
inert stand-ins collect each array's description, and the array is then built from its bytes.
"""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.processing.importers.origins import Published
from radiosurvey.processing.sets.flags import Flag
from radiosurvey.processing.sets.info import Info
from radiosurvey.processing.sets.measurement_set import MeasurementSet

MAX_BYTES = 200_000_000
_GRID_SPACINGS_M = (1.2, 4.0)  # Of the USRP and the 4G flights.
_DBM_FOLDERS = ("rsrp", "rssi")


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = state[1] + self.code  # The byte order.


class _Array:
    """Stands for numpy's _reconstruct, which is followed by a state."""

    def __init__(self, *_: object) -> None:
        self.parts: tuple[Any, ...] = ()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, data = state
        self.parts = data, dtype, shape, "F" if fortran else "C"


class _BufferArray(_Array):
    """Stands for numpy's _frombuffer, of pickle protocol 5."""

    def __init__(self, *parts: object) -> None:
        self.parts = parts


_STAND_INS = {
    ("numpy", "dtype"): _Dtype,
    ("numpy", "ndarray"): _Array,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.numeric", "_frombuffer"): _BufferArray,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if stand_in := _STAND_INS.get((module.replace("._core", ".core"), name)):
            return stand_in
        raise InputError(f"it asks for {f'{module}.{name}'[:80]!r}; only NumPy arrays are allowed")


def import_published(path: Path, unit: str | None = None) -> MeasurementSet:
    """Read one flight's .pickle file. Without a unit, its folder's name decides."""
    require_file(path, "a published flight (.pickle)", MAX_BYTES)
    try:
        with path.open("rb") as file:
            content = _Unpickler(file).load()
        positions, values = _array(content, "m_meas_loc"), _array(content, "m_dB_power").ravel()
        transmitter = _array(content, "m_tx_loc").ravel() if "m_tx_loc" in content else None
    except InputError as error:
        raise InputError(f"{path} is refused: {error}.") from None
    except Exception:  # Unpickling arbitrary bytes can raise nearly anything.
        raise InputError(f"{path} is cut short, or is not a published flight's pickle.") from None
    if not len(values) or positions.shape != (len(values), 3):
        raise InputError(f"{path} has {len(values)} readings and positions of {positions.shape}.")
    if transmitter is not None and transmitter.shape != (3,):
        raise InputError(f"{path}: m_tx_loc must be one position of three numbers.")

    flags = np.zeros(len(values), np.uint32)
    flags[~np.isfinite(values)] |= Flag.CORRUPT.value
    flags[~np.isfinite(positions).all(axis=1)] |= Flag.NO_POSE.value
    x_m, y_m, z_m = positions.T
    info = Info(
        origin="published",
        source=path.name,
        unit=unit or ("dBm" if path.resolve().parent.name.lower() in _DBM_FOLDERS else "dB"),
        height_datum="as published",
        grid_spacing_m=_grid_spacing_m(x_m[flags == 0]),
        transmitter_xyz_m=None if transmitter is None else tuple(transmitter),
    )
    rows = {"x_m": x_m, "y_m": y_m, "z_m": z_m, "value_db": values, "flags": flags}
    return Published().mark_beacon_off(MeasurementSet(rows, info))


def _array(content: Any, key: str) -> Array:
    if not isinstance(content, dict) or not isinstance(content.get(key), _Array):
        raise InputError(f"it holds no array named {key}")
    data, dtype, shape, order = content[key].parts
    if not re.fullmatch(r"[<>|=][fiu][1248]", dtype.code):
        raise InputError(f"{key} is not an array of real numbers")
    return np.frombuffer(data, dtype.code).reshape(shape, order=order).astype(float)


def _grid_spacing_m(x_m: Array) -> float | None:
    """The files do not state their grid, but their lines repeat with it."""
    for spacing_m in _GRID_SPACINGS_M:
        if len(x_m) and abs(np.exp(2j * np.pi * x_m / spacing_m).mean()) > 0.15:
            return spacing_m
    return None
