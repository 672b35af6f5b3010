"""A folder with one measurement set for each cell and metric."""

import re
from collections.abc import Sequence
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.core.files import refuse_overwrite
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.hdf5 import holds, load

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
        if part.info.metric and part.info.cell:
            stem += f"-{part.info.metric}"
        if stem.lower() in stems:
            stem += f"+{number}"
        stems[stem.lower()] = stem
    return list(stems.values())


def write_cells(measurements: MeasurementSet, folder: Path, force: bool) -> list[Path]:
    """Write a set for each cell. Those that the same capture and options made before stay."""
    sets = origin_of(measurements).cell_sets(measurements) or [measurements]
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
    """Read the sets that `write_cells` wrote."""
    paths = sorted(path for path in folder.glob("*.h5") if not path.name.startswith("."))
    sets = [load(path) for path in paths]
    if not sets or not (len(sets) == 1 or all(part.info.cell for part in sets)):
        raise InputError(
            f"{folder} is no folder of one set for each cell; name such a folder, or one .h5 file."
        )
    return sets


def sets_to_map(
    sets: Sequence[MeasurementSet], metric: str | None, by_cell: bool
) -> list[MeasurementSet]:
    """One set for each transmitter that is to get a map, all of one metric."""
    first, origin = sets[0], origin_of(sets[0])
    if len(sets) == 1 and not first.info.cell and (by_cell or origin.hears_several_cells(first)):
        sets = origin.cell_sets(first) or sets
        if by_cell and sets[0] is first:
            raise InputError(
                f"{first.info.source} names no cells; import the log with --cell COLUMN."
            )
    metrics = {part.info.metric for part in sets}
    wanted = metric or (sets[0].info.metric if len(metrics) == 1 else "rsrp")
    if wanted not in metrics:
        held = ", ".join(sorted(name or "other readings" for name in metrics))
        raise InputError(f"{first.info.source} holds no {wanted}, only {held}; see --metric.")
    return [part for part in sets if part.info.metric == wanted]
