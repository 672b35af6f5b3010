"""Takes measurement sets as they are, or from their files."""

from collections.abc import Sequence
from pathlib import Path

from radiosurvey.processing.sets.measurement_set import MeasurementSet
from radiosurvey.processing.stored.hdf5 import load

Item = str | Path | MeasurementSet


def loaded(item: Item) -> MeasurementSet:
    """Return a set as it is, or read it from its file."""
    return item if isinstance(item, MeasurementSet) else load(item)


def listed(items: Item | Sequence[Item]) -> list[Item]:
    """Return several sets or paths as a list, and a single one as a list of one."""
    return [items] if isinstance(items, str | Path | MeasurementSet) else list(items)
