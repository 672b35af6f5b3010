"""The track in an ArduPilot log (.bin)."""

import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink.DFReader import DFReader_binary

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.processing.importers.logs.times import Times
from radiosurvey.processing.importers.logs.tracks.track import ABOVE_SEA, Fixes
from radiosurvey.processing.positions.given_track import ABOVE_HOME

_FIRST_BYTES = b"\xa3\x95\x80"  # A log begins with a message that describes a format.
_FIX_3D, _WEEK_S = 3, 604_800
_GPS_EPOCH_S = 315_964_800 - 18  # 6 January 1980, less the leap seconds since, as of 2017.


class _Reader(DFReader_binary):  # type: ignore[misc]
    """pymavlink's compiled indexer prints a line for each damaged byte, and cannot be silenced."""

    init_arrays_fast = DFReader_binary.init_arrays

    def __init__(self, name: str) -> None:
        try:
            super().__init__(name)
        except Exception:  # pymavlink would leave the file open.
            self.close()
            raise

    def _parse_next(self) -> Any:
        """Refuse a message whose damaged format gives it no length. Indexing would never end."""
        for number in self.data_map[self.offset + 2 : self.offset + 3]:
            if number in self.formats and self.formats[number].len < len(_FIRST_BYTES):
                raise ValueError(number)
        return super()._parse_next()


def read_dataflash(path: Path) -> Fixes:
    """Read the fused position (POS), or else the GNSS fixes (GPS), whose time puts them on UTC."""
    try:
        fused, gnss, attitudes = _messages(path)
    except Exception:  # pymavlink raises nearly anything on a damaged file.
        raise InputError(f"{path} is damaged, or is no ArduPilot log.") from None
    if not len(fused) + len(gnss):
        raise InputError(f"{path} holds no track: ArduPilot never had a position or a GNSS fix.")
    table = fused if len(fused) else gnss
    times, points, datum = Times(table[:, 0], "start"), table[:, 1:4].copy(), ABOVE_SEA
    if len(dated := gnss[gnss[:, 4] > _WEEK_S]):
        times = Times(times.seconds + np.median(dated[:, 4] + _GPS_EPOCH_S - dated[:, 0]), "1970")
    if np.isfinite(fused[:, 4]).any():
        points[:, 2], datum = fused[:, 4], ABOVE_HOME
    attitudes[:, 0] += times.seconds[0] - table[0, 0]
    return Fixes(times, points, datum, attitudes=attitudes)


def _messages(path: Path) -> tuple[Array, Array, Array]:
    """Two tables (N, 5) of the time from boot, latitude, longitude and height above sea level.

    The last column is the fused position's height above home, and a fix's GPS time in seconds.
    A third table (M, 4) has the time from boot, roll, pitch and yaw.
    """
    fused, angles, receivers = [], [], dict[int, list[tuple[float, ...]]]()
    with path.open("rb") as file:
        if file.read(len(_FIRST_BYTES)) != _FIRST_BYTES:
            raise ValueError(path)
    quiet = io.StringIO()
    with redirect_stdout(quiet), redirect_stderr(quiet):
        log = _Reader(str(path))
        try:
            while (message := log.recv_match(type=["POS", "GPS", "ATT"])) is not None:
                if message.get_type() == "ATT":
                    angles.append((message.TimeUS / 1e6, message.Roll, message.Pitch, message.Yaw))
                    continue
                place = message.TimeUS / 1e6, message.Lat, message.Lng, message.Alt
                if message.get_type() == "POS":
                    fused.append((*place, getattr(message, "RelHomeAlt", np.nan)))
                elif message.Status >= _FIX_3D:
                    gps_s = message.GWk * _WEEK_S + message.GMS / 1e3
                    receivers.setdefault(getattr(message, "I", 0), []).append((*place, gps_s))
        finally:
            log.close()
    gnss: list[tuple[float, ...]] = max(receivers.values(), key=len, default=[])
    attitudes = np.array(angles, float).reshape(-1, 4)
    return np.array(fused, float).reshape(-1, 5), np.array(gnss, float).reshape(-1, 5), attitudes
