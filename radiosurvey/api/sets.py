"""Takes measurement sets as they are, or from their files."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from radiosurvey.acquisition.core.errors import InputError, refuse_unused
from radiosurvey.api.common import chosen
from radiosurvey.processing.kinds import origin_of
from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.cell_folder import read_cells
from radiosurvey.processing.stored.hdf5 import load

Item = str | Path | MeasurementSet


def loaded(item: Item) -> MeasurementSet:
    """Return a set as it is, or read it from its file."""
    return item if isinstance(item, MeasurementSet) else load(item)


def listed(items: Item | Sequence[Item]) -> list[Item]:
    """Return several sets or paths as a list, and a single one as a list of one."""
    return [items] if isinstance(items, str | Path | MeasurementSet) else list(items)


def sets_of(source: MeasurementSet | Sequence[MeasurementSet] | str | Path) -> list[MeasurementSet]:
    """Return one set, or one for each cell, from a file or a folder or as they are."""
    if isinstance(source, str | Path):
        return read_cells(Path(source)) if Path(source).is_dir() else [loaded(source)]
    sets = [source] if isinstance(source, MeasurementSet) else list(source)
    if len(sets) != 1 and not (sets and all(part.info.cell for part in sets)):
        raise InputError(f"Give one set, or one for each cell; these are {len(sets)} other sets.")
    return sets


def cell_number(cells: Sequence[MeasurementSet], name: str) -> int:
    """Return which of some cells' sets a user's name stands for, or refuse it."""
    if not (first := cells[0]).info.cell:
        refuse_unused(f"on {first.info.source}, which names no cells", cell=True)
    names, word = [str(part.info.cell) for part in cells], _plain(name)
    # A cell's name as it is, or as the log has it: `import` may have put a word before it.
    for matches in (
        lambda own: own == name,
        lambda own: _plain(own) == word,
        lambda own: _plain(own).endswith(f"-{word}"),
    ):
        if found := [n for n, own in enumerate(names) if matches(own)]:
            break
    if len(found) == 1:
        return found[0]
    alike = [names[n] for n in found] or difflib.get_close_matches(word, names) or names
    raise InputError(
        f"{first.info.source} has {'several cells' if found else 'no cell'} {name!r}; "
        f"name one such as {', '.join(alike[:3])}."
    )


def _plain(name: str) -> str:
    return name.strip().casefold()


def channels_of(measurements: MeasurementSet, name: str | None) -> list[MeasurementSet]:
    """Return the set for each channel that is asked for; the set itself if it has no channels."""
    if not (names := measurements.info.channels):
        refuse_unused(f"on {measurements.info.source}, which has no channels", channel=name)
        return [measurements]
    parts = origin_of(measurements).channel_sets(measurements)
    return [parts[names.index(found)]] if (found := chosen("channel", name, names)) else parts
