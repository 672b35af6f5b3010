"""A folder with one measurement set for each cell and metric."""

import re
from collections.abc import Sequence
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import refuse_overwrite
from radiosurvey.processing.measures.modem.source import cell_sets
from radiosurvey.processing.sets.measurement_set import MeasurementSet, holds, load

MAX_SETS = 10_000


def file_stems(sets: Sequence[MeasurementSet]) -> list[str]:
    """Names that are safe on any system and differ in more than letter case."""
    stems: dict[str, str] = {}
    for number, part in enumerate(sets, start=1):
        name = part.info.cell or Path(part.info.source).stem
        stem = (
            re.sub(r"[^\w-]+", "_", name).strip("_-").encode()[:150].decode(errors="ignore")
            or "cell"
        )
        stem += f"-{part.info.metric}" if part.info.metric and part.info.cell else ""
        stem += f"+{number}" * (stem.lower() in stems)
        stems[stem.lower()] = stem
    return list(stems.values())


def write_cells(measurements: MeasurementSet, folder: Path, force: bool) -> list[Path]:
    """Sets that the same capture and options have made before are left as they are."""
    sets = list(cell_sets(measurements)) if "cell" in measurements.rows else [measurements]
    if len(sets) > MAX_SETS:
        raise InputError(
            f"{measurements.info.source} has {len(sets):,} cells; the limit for a folder is "
            f"{MAX_SETS:,}. Check --cell, or write one .h5 file."
        )
    paths = [folder / f"{stem}.h5" for stem in file_stems(sets)]
    wanted = {
        path: part
        for path, part in zip(paths, sets, strict=True)
        if force or not holds(path, part.info.fingerprint)
    }
    refuse_overwrite(*wanted, force=force)
    for path, part in wanted.items():
        part.save(path)
    return paths


def read_cells(folder: Path) -> list[MeasurementSet]:
    paths = sorted(path for path in folder.glob("*.h5") if not path.name.startswith("."))
    sets = [load(path) for path in paths]
    if not sets or not (len(sets) == 1 or all(part.info.cell for part in sets)):
        raise InputError(
            f"{folder} is no folder of one set for each cell; name such a folder, or one .h5 file."
        )
    return sets
