"""Reads antenna patterns from tables and MSI Planet files, and writes them as tables."""

import json
import math
import re
from pathlib import Path

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import require_file
from radiosurvey.acquisition.link.antenna import (
    DIPOLE_DBI,
    NAMED,
    Cuts,
    Pattern,
    Table,
    named_pattern,
)
from radiosurvey.acquisition.link.pattern_tables import number, parse_table

MAX_BYTES = 20_000_000
_CUT = re.compile(r"(?im)^[ \t]*(horizontal|vertical)(?:[ \t]+(\d+))?[ \t]*$")
_GAIN = re.compile(r"(?im)^[ \t]*gain\b[^\d\n+-]*([-+]?\d+(?:[.,]\d+)?).*")


def read_pattern(name: str | Path, folder: Path = Path()) -> Pattern:
    """Return a named pattern, or read a file, whose path may be relative to a folder."""
    if named := named_pattern(str(name)):
        return named
    path = folder / name
    what = f'an antenna pattern (CSV or MSI Planet), {", ".join(NAMED)}, or a gain such as "3 dBi"'
    require_file(path, what, MAX_BYTES)
    raw = path.read_bytes()
    text = "\n".join(raw.decode(json.detect_encoding(raw), errors="replace").splitlines())
    try:
        return (_parse_planet if _CUT.search(text) else parse_table)(str(name), text)
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None


def table_text(pattern: Table) -> str:
    """Return a pattern as the CSV table that `read_pattern` reads. An unknown gain is empty."""
    lines = [f"azimuth_deg,elevation_deg,{'gain_dbi' if pattern.absolute else 'relative_gain_db'}"]
    for elevation_deg, ring_db in zip(pattern.elevations_deg, pattern.gains_db, strict=True):
        lines += [
            f"{azimuth_deg},{elevation_deg},{'' if math.isnan(gain_db) else gain_db}"
            for azimuth_deg, gain_db in zip(pattern.azimuths_deg, ring_db.tolist(), strict=True)
        ]
    return "\n".join(lines) + "\n"


def _parse_planet(name: str, text: str) -> Cuts:
    """The gain is in dBd unless its line says dBi. The cuts hold attenuations from it."""
    head, *parts = _CUT.split(text)
    if not (gain := _GAIN.search(head)):
        raise ValueError('it has no GAIN; add a line such as "GAIN 15 dBi" at the top')
    if sorted(names := [part.upper() for part in parts[::3]]) != ["HORIZONTAL", "VERTICAL"]:
        raise ValueError("an MSI Planet file needs one HORIZONTAL and one VERTICAL cut")
    cuts = {cut[0]: _cut_db(*cut) for cut in zip(names, parts[1::3], parts[2::3], strict=True)}
    gain_dbi = number(gain[1]) + (0 if "dbi" in gain[0].lower() else DIPOLE_DBI)
    return Cuts.of(name, gain_dbi, cuts["HORIZONTAL"], cuts["VERTICAL"])


def _cut_db(name: str, count: str | None, text: str) -> Array:
    """A cut's attenuation at each whole degree. Some files leave out the angles, or negate."""
    rows = [[number(word) for word in line.split()] for line in text.split("\n")]
    rows = [row for row in rows if row and np.isfinite(row).all()]
    if len(rows) < max(int(count or 0), 4) or {len(row) for row in rows} not in ({1}, {2}):
        raise ValueError(
            f"its {name} cut needs {count or 360} lines of an angle and an attenuation, and has "
            f"{sum(len(row) == 2 for row in rows)}"
        )
    table = np.array(rows)
    angles_deg = table[:, 0] if table.shape[1] == 2 else np.arange(len(rows)) * 360 / len(rows)
    loss_db = table[:, -1] * np.sign(table[:, -1].sum())
    if loss_db.min() < -0.5:
        raise ValueError(f"its {name} cut has both signs; it must hold attenuations from GAIN")
    return np.asarray(np.interp(np.arange(360), angles_deg, loss_db, period=360))
