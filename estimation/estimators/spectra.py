"""Maps over frequency."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.heights import as_positions


def estimate_spectra(model: Any, xy: ArrayLike, levels_db: ArrayLike, points: ArrayLike) -> Array:
    """From levels (N, frequencies), NaN where unknown, to levels (len(points), frequencies).

    An autoencoder with a basis-expansion layer maps all frequencies at once. Any other estimator
    maps each on its own, so a network's weights are shared between them.
    """
    xy, levels_db = as_positions(xy), np.asarray(levels_db, float)
    if levels_db.ndim != 2 or len(levels_db) != len(xy):
        raise InputError(f"Levels must have shape ({len(xy)}, frequencies); got {levels_db.shape}.")
    model, known = clone(model, safe=False), np.isfinite(levels_db)
    if getattr(model, "bases", None):
        whole = known.all(axis=1)
        joint_db: Array = model.fit_spectra(xy[whole], levels_db[whole]).predict(points)
        return joint_db
    return np.column_stack(
        [
            model.fit(xy[mask], band_db[mask]).predict(points)
            for band_db, mask in zip(levels_db.T, known.T, strict=True)
        ]
    )
