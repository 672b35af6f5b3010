"""Antenna patterns, and antennas that are pointed or mounted.

A pattern has its own frame of forward, right and down. Azimuth runs clockwise from forward, seen
from above, and elevation is positive upwards. docs/link.md has all the conventions.
"""

import base64
import re
import zlib
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.link.directions import angles_deg, into_frame

FLOOR_DBI = -60.0  # Stands for a perfect null.
DIPOLE_DBI = 2.151  # What turns dBd into dBi.
MAX_GAINS = 300_000  # A whole sphere in steps of half a degree.
_REACH_DEG = 5.0  # How far a table holds beyond its highest and lowest elevation.
_UNKNOWN = -32768  # NaN, among gains in hundredths of a dB.
_CONSTANT = re.compile(r"([-+]?\d{1,2}(?:\.\d+)?) ?(?:dbi)?")


@dataclass(frozen=True)
class Pattern(ABC):
    """An antenna's gain in each direction."""

    name: str  # As the survey gives it.

    @abstractmethod
    def gain_db(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Array:
        """Return the gain in dBi at some directions, which broadcast. NaN where it is unknown."""

    @property
    def is_absolute(self) -> bool:
        """Whether its gains are in dBi, and not only right against each other."""
        return True

    @cached_property
    def peak_db(self) -> float:
        """Its highest gain."""
        return float(np.nanmax(self.gain_db(np.arange(360)[:, None], np.arange(-90, 91))))

    def stored(self) -> str | dict[str, Any]:
        """Return it as captures and sets store it, which needs no file. See `restored_pattern`."""
        kind = next((name for name, kind in _STORED.items() if isinstance(self, kind)), None)
        return {"kind": kind, **asdict(self)} if kind else self.name


@dataclass(frozen=True)
class Constant(Pattern):
    """The same gain in all directions."""

    gain_dbi: float = 0.0

    def gain_db(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Array:
        gain_db: Array = self.gain_dbi + 0.0 * np.add(azimuth_deg, elevation_deg)
        return gain_db


@dataclass(frozen=True)
class Wire(Pattern):
    """An upright half-wave dipole, or a quarter-wave monopole on an endless ground plane."""

    on_ground: bool = False

    def gain_db(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Array:
        up = np.radians(elevation_deg) + 0.0 * np.asarray(azimuth_deg)
        power = (np.cos(np.pi / 2 * np.sin(up)) / np.maximum(np.cos(up), 1e-6)) ** 2
        if self.on_ground:
            power = power * np.where(up < 0, 0, 2)
        gain_db: Array = np.maximum(DIPOLE_DBI + 10 * np.log10(power + 1e-30), FLOOR_DBI)
        return gain_db


@dataclass(frozen=True)
class Table(Pattern):
    """Gains on a grid of directions, interpolated in dB."""

    azimuths_deg: tuple[float, ...]  # Rising, from 0 to under 360.
    elevations_deg: tuple[float, ...]  # Rising.
    packed: str
    absolute: bool = True

    @classmethod
    def of(
        cls,
        name: str,
        azimuths_deg: ArrayLike,
        elevations_deg: ArrayLike,
        gains_db: ArrayLike,
        absolute: bool = True,
    ) -> Self:
        """Make one from gains (elevations, azimuths), which are kept to 0.01 dB. NaN is unknown."""
        around, columns = np.unique(np.asarray(azimuths_deg).round(4) % 360, return_index=True)
        up, rows = np.unique(np.asarray(elevations_deg).round(4), return_index=True)
        packed = _pack(np.asarray(gains_db)[np.ix_(rows, columns)])
        return cls(name, tuple(around.round(4).tolist()), tuple(up.tolist()), packed, absolute)

    @property
    def is_absolute(self) -> bool:
        return self.absolute

    @cached_property
    def gains_db(self) -> Array:
        """The gains: (elevations, azimuths)."""
        return _unpack(self.packed).reshape(len(self.elevations_deg), len(self.azimuths_deg))

    @cached_property
    def peak_db(self) -> float:
        return float(np.nanmax(self.gains_db))

    def gain_db(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Array:
        around, up, gains_db = self.azimuths_deg, self.elevations_deg, self.gains_db
        column = np.interp(
            (np.asarray(azimuth_deg) - around[0]) % 360 + around[0],
            [*around, around[0] + 360],
            np.arange(len(around) + 1),
        )
        reach = [up[0] - _REACH_DEG, *up, up[-1] + _REACH_DEG]
        rows = [0, *range(len(up)), len(up) - 1]
        row = np.interp(np.asarray(elevation_deg), reach, rows, np.nan, np.nan)

        def on_row(index: Array) -> Array:
            left, right = (gains_db[index, _whole(f(column)) % len(around)] for f in _ENDS)
            between: Array = left + column % 1 * (right - left)
            return between

        below, above = (on_row(_whole(f(row))) for f in _ENDS)
        gain_db: Array = below + row % 1 * (above - below)
        return gain_db


@dataclass(frozen=True)
class Cuts(Pattern):
    """A horizontal and a vertical cut through a pattern, as an MSI Planet file has them.

    Straight ahead and behind, the gain is the vertical cut's. Between, it passes evenly from one
    to the other, and the horizontal cut's departure from such an even course is added.
    """

    gain_dbi: float
    packed: str

    @classmethod
    def of(cls, name: str, gain_dbi: float, horizontal_db: Array, vertical_db: Array) -> Self:
        """Make one from attenuations at each of 360 degrees: clockwise, and down from ahead."""
        return cls(name, gain_dbi, _pack(-np.stack([horizontal_db, vertical_db])))

    def gain_db(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Array:
        horizontal, vertical = _unpack(self.packed).reshape(2, 360)

        def on(cut_db: Array, angle_deg: ArrayLike) -> Array:
            return np.asarray(np.interp(np.mod(angle_deg, 360), range(361), [*cut_db, cut_db[0]]))

        ahead = np.abs(np.mod(azimuth_deg, 360) - 180) / 180
        front_db = on(vertical, np.negative(elevation_deg)) - horizontal[0]
        back_db = on(vertical, np.add(elevation_deg, 180)) - horizontal[180]
        relative_db = on(horizontal, azimuth_deg) + ahead * front_db + (1 - ahead) * back_db
        gain_db: Array = np.clip(self.gain_dbi + relative_db, FLOOR_DBI, self.gain_dbi)
        return gain_db


class Antenna(NamedTuple):
    """A pattern that is pointed on its mast, or mounted on a vehicle."""

    pattern: Pattern
    bearing_deg: float = 0.0  # Of its forward direction: clockwise from north, or from the nose.
    downtilt_deg: float = 0.0
    roll_deg: float = 0.0  # About its forward direction. 180 is upside down.

    def own_angles_deg(self, direction: ArrayLike) -> tuple[Array, Array]:
        """Return the pattern's azimuth and elevation of directions (..., 3).

        They are north, east and down for a mast, and forward, right and down for a vehicle.
        """
        attitude_deg = self.roll_deg, -self.downtilt_deg, self.bearing_deg
        return angles_deg(into_frame(direction, attitude_deg))

    def gain_toward_db(self, direction: ArrayLike) -> Array:
        """Return the gain in dBi towards directions (..., 3), as `own_angles_deg` takes them."""
        return self.pattern.gain_db(*self.own_angles_deg(direction))


NAMED: dict[str, Pattern] = {
    "isotropic": Constant("isotropic"),
    "dipole": Wire("dipole"),
    "monopole": Wire("monopole", on_ground=True),
}
_STORED: dict[str, type[Pattern]] = {"table": Table, "cuts": Cuts}
_ENDS = np.floor, np.ceil


def named_pattern(name: str) -> Pattern | None:
    """Return the pattern of a name in `NAMED`, or of a gain such as "3 dBi". Otherwise None."""
    if gain := _CONSTANT.fullmatch(name := name.strip().lower()):
        return Constant(f"{float(gain[1]):g} dBi", float(gain[1]))
    return NAMED.get(name)


def restored_pattern(stored: Any) -> Pattern:
    """Return the pattern that `Pattern.stored` describes. Raises ValueError."""
    if isinstance(stored, Pattern):
        return stored
    if isinstance(stored, str | int | float) and (named := named_pattern(str(stored))):
        return named
    try:
        fields: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in dict(stored).items()
        }
        (pattern := _STORED[fields.pop("kind")](**fields)).gain_db(0, 0)
    except (KeyError, TypeError, ValueError, IndexError, zlib.error):
        raise ValueError(
            f'must be {", ".join(NAMED)}, a gain such as "3 dBi", or a pattern file'
        ) from None
    return pattern


def _whole(index: Array) -> Array:
    whole: Array = np.nan_to_num(index).astype(int)
    return whole


def _pack(gains_db: Array) -> str:
    """Hundredths of a dB as 16-bit little-endian integers, deflated, in Base64."""
    counts = np.nan_to_num(np.rint(100 * np.maximum(gains_db, FLOOR_DBI)), nan=_UNKNOWN)
    return base64.b64encode(zlib.compress(counts.astype("<i2").tobytes())).decode()


def _unpack(packed: str) -> Array:
    raw = zlib.decompressobj().decompress(base64.b64decode(packed), 2 * MAX_GAINS)
    counts = np.frombuffer(raw, "<i2")
    return np.where(counts == _UNKNOWN, np.nan, counts / 100)
