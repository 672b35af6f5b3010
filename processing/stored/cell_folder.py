"""A folder with one measurement set for each cell and metric."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.acquisition.outputs.staging import is_torn
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet, labels_of, write_set
from radiosurvey.processing.stored.hdf5 import load

MAX_SETS = 10_000


def file_stems(sets: Sequence[MeasurementSet]) -> list[str]:
    """Names that are safe on any system and differ in more than letter case."""
    stems: dict[str, str] = {}
    for number, part in enumerate(sets, start=1):
        stem = _stem(part.info.source, part.info.cell, part.info.metric)
        if stem.lower() in stems:
            stem += f"+{number}"
        stems[stem.lower()] = stem
    return list(stems.values())


def _stem(source: str, cell: str | None, metric: str | None) -> str:
    stem = re.sub(r"[^\w-]+", "_", cell or Path(source).stem).strip("_-")
    stem = stem.encode()[:150].decode(errors="ignore") or "cell"
    return f"{stem}-{metric}" if metric and cell else stem


def cell_labels(path: Path) -> dict[str, str]:
    """The labels of a set, if it has the name that a folder of cells gives it; otherwise none.

    A copy that the user has kept under another name is thus never taken for part of the folder.
    """
    labels = labels_of(path)
    stem = labels and _stem(labels["source"], labels.get("cell"), labels.get("metric"))
    return labels if re.sub(r"\+\d+$", "", path.stem) == stem else {}


def cell_files(measurements: MeasurementSet) -> dict[str, MeasurementSet]:
    """Split a set into one for each cell and metric, by the names of their files."""
    sets = origin_of(measurements).cell_sets(measurements) or [measurements]
    if len(sets) > MAX_SETS:
        raise InputError(
            f"{measurements.info.source} has {len(sets):,} cells; the limit for a folder is "
            f"{MAX_SETS:,}. Check --cell, or write one .h5 file."
        )
    return {f"{stem}.h5": part for stem, part in zip(file_stems(sets), sets, strict=True)}


def write_cells(folder: Path, files: Mapping[str, MeasurementSet]) -> None:
    """Write the sets of `cell_files` into a folder."""
    for name, part in files.items():
        write_set(folder / name, part)


def read_cells(folder: Path) -> list[MeasurementSet]:
    """Read the sets that `write_cells` wrote, or the one set that holds all a folder's flights."""
    if is_torn(folder):
        raise InputError(f"Writing {folder} was cut short; make it again, with --force.")
    paths = sorted(path for path in folder.glob("*.h5") if not path.name.startswith("."))
    if not paths:
        raise InputError(
            f"{folder} holds no measurement set (.h5); `process` and `import` make one."
        )
    sets = [load(path) for path in paths]
    if all(part.info.cell for part in sets):
        return sets
    flights = [set(part.info.source.split(" + ")) for part in sets]
    whole = [part for part, own in zip(sets, flights, strict=True) if own == set.union(*flights)]
    if len(whole) != 1:
        names = ", ".join(path.name for path in paths[:6]) + (" and more" if len(paths) > 6 else "")
        raise InputError(
            f"{folder} holds {len(paths):,} separate sets: {names}. "
            f"Name the one to map, such as {max(paths, key=lambda path: path.stat().st_size)}."
        )
    return whole


def sets_to_map(
    sets: Sequence[MeasurementSet], metric: str | None, by_cell: bool
) -> list[MeasurementSet]:
    """One set for each transmitter that is to get a map, all of one metric."""
    first, origin, were_split = sets[0], origin_of(sets[0]), len(sets) > 1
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
    sets = [part for part in sets if part.info.metric == wanted]
    one_survey = len({(s.info.origin, s.info.source, s.info.frame) for s in sets}) == 1
    if were_split and one_survey and not any(part.below_limit.any() for part in sets):
        return list(origin.with_unlisted(sets))
    return sets
