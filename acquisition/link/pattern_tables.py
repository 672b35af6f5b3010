"""Parses a table of an antenna's gains, as people and their programs save it."""

import csv
import math
import re
from typing import NamedTuple

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.link.antenna import DIPOLE_DBI, FLOOR_DBI, MAX_GAINS, Table

_TITLE_ROWS = 100
_AZIMUTH = re.compile(r"\W*(az|azi|azim|azimuth|phi|φ)(?![a-z])")
_ELEVATION = re.compile(r"\W*(el|ele|elev|elevation|theta|θ)(?![a-z])")
_GAIN = re.compile(r"gain|^\W*(g\W*)?db[id]?\W*$")
_DIGIT = re.compile(r"\d")
_MAX_GAP_DEG = 45.0
_MAX_DBI = 70.0


class _Column(NamedTuple):
    heading: str  # In lower case, with spaces between its words.
    values: Array


def number(text: str) -> float:
    """Parse a number, which may have a decimal comma or a typographic minus. Otherwise NaN."""
    try:
        return float(text.replace(",", ".").replace("\u2212", "-").strip().removesuffix("°"))
    except ValueError:
        return math.nan


def parse_table(name: str, text: str) -> Table:
    """Make a pattern from rows of azimuth, elevation and gain, or a matrix. Raises ValueError."""
    azimuth, elevation, gain = _columns(text.split("\n"))
    for column in (azimuth, elevation, gain):
        if np.isposinf(column.values).any():
            raise ValueError(f"some entries under {column.heading!r} are no plain numbers")
    if re.search(r"\blin", gain.heading):
        raise ValueError(f"{gain.heading!r} is not in dB; convert it to dBi")
    gain_db = np.maximum(gain.values + DIPOLE_DBI * ("dbd" in gain.heading), FLOOR_DBI)
    if not np.isfinite(gain_db).any():
        raise ValueError("it holds no gains")
    if (peak_db := np.nanmax(gain_db)) > _MAX_DBI:
        raise ValueError(f"a gain of {peak_db:g} cannot be in dBi")
    directions, first, index = np.unique(
        azimuth.values + 1j * elevation.values, return_index=True, return_inverse=True
    )
    if (differs := np.abs(gain_db - gain_db[first][index]) > 0.1).any():
        twice = directions[index[differs][0]]
        raise ValueError(
            f"it has several gains at azimuth {twice.real:g}, elevation {twice.imag:g}; keep "
            "one frequency and one polarisation"
        )
    is_stated = re.search("db[id]", gain.heading)
    is_relative = re.search(r"\b(rel|norm)", gain.heading) or (peak_db == 0 and not is_stated)
    return Table.of(name, *_grid(*_directions_deg(azimuth, elevation), gain_db), not is_relative)


def _columns(lines: list[str]) -> tuple[_Column, _Column, _Column]:
    """Find the header under any title, with any separator, and read the three columns."""
    for at, line in enumerate(lines[:_TITLE_ROWS]):
        for separator in ";\t|, ":
            cells = _split([line[:10_000]], separator)[0]
            if separator == " ":  # A unit in brackets belongs to the word before it.
                cells = re.findall(r"[^\s#]+(?:\s+[(\[][^)\]]*[)\]])?", line[:10_000])
            header = [re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", cell).lower() for cell in cells]
            has_angles = len(header) > 4 and np.isfinite([number(c) for c in cells[1:5]]).all()
            is_matrix = has_angles and (not header[0] or _axis(header[0]))
            if is_matrix or (len(header) > 1 and _is_list(header)):
                rows = _numbers(lines, at + 1, separator, len(header))
                if len(rows):
                    return _of_matrix(header, rows) if is_matrix else _of_list(header, rows)
    first = next(filter(str.strip, lines), "")[:60]
    raise ValueError(
        "expected the columns azimuth, elevation and gain (or phi, theta and gain), with numbers "
        f"below them; it begins {first!r}"
    )


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == " ":
        return [line.split() for line in lines]
    try:  # Each line by itself, so that a stray quote swallows no others.
        return [next(csv.reader([n], delimiter=separator, skipinitialspace=True)) for n in lines]
    except csv.Error as error:
        raise ValueError(f"it is no table ({error})") from None


def _numbers(lines: list[str], start: int, separator: str, width: int) -> Array:
    """The rows (N, width) below a header. Rows of units, repeated headers and notes are dropped.

    An entry with digits that is no number, such as "(3)", becomes infinite.
    """
    table = []
    for line, row in enumerate(_split(lines[start:], separator), start + 1):
        values = [number(cell) for cell in row]
        if any(map(math.isfinite, values[width:])) and math.isfinite(values[0]):
            raise ValueError(
                f"line {line} has more fields than the header. Decimal commas need semicolons "
                "between the fields, or quotes"
            )
        if any(map(math.isfinite, values)):
            garbled = (math.isnan(v) and _DIGIT.search(c) for v, c in zip(values, row, strict=True))
            values = [math.inf if is_so else v for v, is_so in zip(values, garbled, strict=True)]
        if sum(not math.isnan(value) for value in values) > 1 and not row[0].startswith("#"):
            table.append(values[:width] + [math.nan] * (width - len(values)))
    return np.array(table).reshape(-1, width)


def _axis(heading: str) -> re.Pattern[str] | None:
    return next((axis for axis in (_AZIMUTH, _ELEVATION) if axis.match(heading)), None)


def _is_list(header: list[str]) -> bool:
    gains = [heading for heading in header if _GAIN.search(heading) and not _axis(heading)]
    return bool(gains) and any(map(_ELEVATION.match, header))


def _of_list(header: list[str], rows: Array) -> tuple[_Column, _Column, _Column]:
    """Without a column of azimuths, the gain is the same all round."""
    columns = [_Column(*pair) for pair in zip(header, rows.T, strict=True)]
    azimuths, elevations = (
        [c for c in columns if _axis(c.heading) is axis] for axis in (_AZIMUTH, _ELEVATION)
    )
    gains = [c for c in columns if _GAIN.search(c.heading) and not _axis(c.heading)]
    gains = [c for c in gains if "total" in c.heading] or gains
    for found in (azimuths, elevations, gains):
        if len(found) > 1:
            raise ValueError(f"keep only one of {' and '.join(repr(c.heading) for c in found[:3])}")
    azimuth = azimuths[0] if azimuths else _Column("azimuth", np.zeros(len(rows)))
    known = ~np.isnan(azimuth.values + elevations[0].values)
    one, two, three = (_Column(c.heading, c.values[known]) for c in (azimuth, *elevations, *gains))
    return one, two, three


def _of_matrix(header: list[str], rows: Array) -> tuple[_Column, _Column, _Column]:
    """The corner names the rows' angle first, as in "elevation/azimuth". Else azimuth is wider."""
    across = np.array([number(cell) for cell in header[1:]])
    rows = rows[~np.isnan(rows[:, 0])]
    down, gains_db = rows[:, 0], rows[:, 1:][:, np.isfinite(across)]
    across = across[np.isfinite(across)]
    axis = _axis(header[0]) or (_AZIMUTH if np.ptp(down) > np.ptp(across) else _ELEVATION)
    grids = [grid.ravel() for grid in np.meshgrid(down, across, indexing="ij")]
    azimuth, elevation = grids if axis is _AZIMUTH else grids[::-1]
    corner = header[0]
    return _Column(corner, azimuth), _Column(corner, elevation), _Column(corner, gains_db.ravel())


def _directions_deg(azimuth: _Column, elevation: _Column) -> tuple[Array, Array]:
    """Our azimuth and elevation. Phi runs anticlockwise, and theta down from the zenith."""
    around, up = (
        np.degrees(c.values) if re.search(r"\brad", c.heading) else c.values
        for c in (azimuth, elevation)
    )
    if 0 < np.abs(around).max() < 6.3 or (0 < np.ptp(up) < 3.2 and not around.any()):
        raise ValueError('its angles seem to be in radians; if so, add "(rad)" to their headings')
    if re.search("phi|φ", azimuth.heading):
        around = -around
    if re.search("theta|θ", elevation.heading):
        theta = 180 - (180 - up.round(3)) % 360
        around, up = around + 180 * (theta < 0), 90 - np.abs(theta)
    if np.abs(up).max() > 90.001:
        raise ValueError(
            f"an elevation of {up[np.abs(up).argmax()]:g} is not within -90 to 90. If it is "
            'measured down from the zenith, name the column "theta"'
        )
    return around.round(2) % 360, up.round(2) + 0.0


def _grid(azimuth_deg: Array, elevation_deg: Array, gain_db: Array) -> tuple[Array, Array, Array]:
    """Azimuths, elevations and their gains. A direction given twice, as at the seam, is averaged.

    Rows that a ring lacks are interpolated, but not across a wide gap. An empty gain stays unknown.
    """
    around, column = np.unique(azimuth_deg.round(2), return_inverse=True)
    up, row = np.unique(elevation_deg, return_inverse=True)
    gaps_deg = np.diff(around, append=around[0] + 360)
    widest_deg = max(_MAX_GAP_DEG, 1.5 * np.median(gaps_deg)) if len(around) != 2 else _MAX_GAP_DEG
    if len(around) * len(up) > MAX_GAINS or len(gain_db) < len(around) * len(up) / 4:
        raise ValueError(
            f"its {len(gain_db):,} gains lie at {len(around):,} azimuths and {len(up):,} "
            f"elevations; they must fill a grid of up to {MAX_GAINS:,} directions"
        )
    total, count = np.zeros((2, len(up), len(around)))
    np.add.at(total, (row, column), gain_db)
    np.add.at(count, (row, column), 1)
    gains_db = total / np.where(count, count, np.nan)
    # A direction in the middle of each wide gap keeps it from being bridged.
    holes = (around + gaps_deg / 2)[gaps_deg > widest_deg] % 360
    whole = np.sort(np.concatenate([around, holes]))
    rings = []
    for elevation, ring_db, given in zip(up, gains_db, count > 0, strict=True):
        own = around[given]
        after = np.searchsorted(own, whole) % len(own)
        gap_deg = (own[after] - own[after - 1] - 1e-9) % 360
        known = (gap_deg <= widest_deg) | (own[after] == whole) | (abs(elevation) == 90)
        rings.append(np.where(known, np.interp(whole, own, ring_db[given], period=360), np.nan))
    return whole, up, np.array(rings)
