"""Stacks the rows of several sorties."""

from collections.abc import Sequence

import numpy as np

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.processing.sets.measurement_set import MeasurementSet


def stacked(parts: Sequence[MeasurementSet]) -> MeasurementSet:
    """Put sets' rows one after another, with the first's `info` and the names of all as `source`.

    The column `sortie` numbers those names from 1. A column that a set lacks is unknown there.
    """
    samples = {name: column for part in parts for name, column in part.rows.items()}
    rows = {
        name: np.concatenate([p.rows[name] if name in p.rows else _blank(c, p) for p in parts])
        for name, c in samples.items()
    }
    sorties, before = [], 0
    for part in parts:
        sorties.append(before + part.rows.get("sortie", np.ones(len(part.kept), int)))
        before = sorties[-1].max(initial=before + 1)
    source = " + ".join(part.info.source for part in parts)
    whole = MeasurementSet(rows | {"sortie": np.concatenate(sorties)}, parts[0].info)
    return whole.with_info(source=source)


def _blank(like: Array, part: MeasurementSet) -> Array:
    blank = np.zeros((len(part.kept), *like.shape[1:]), like.dtype)
    return blank + np.nan if like.dtype.kind == "f" else blank
