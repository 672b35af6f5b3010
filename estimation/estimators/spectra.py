"""Maps over frequency."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from radiosurvey.acquisition.core.arrays import Array
from radiosurvey.acquisition.core.errors import InputError
from radiosurvey.estimation.estimators.heights import as_positions


def estimate_spectra(model: Any, xy: ArrayLike, levels_db: ArrayLike, points: ArrayLike) -> Array:
    """Estimate the level at several frequencies, at some points.

    An autoencoder with a basis-expansion layer maps all frequencies at once. Any other estimator
    maps each on its own, so a network's weights are shared between them.

    Parameters
    ----------
    model : estimator
        From `radiosurvey.estimator`, or any scikit-learn regressor. It is copied, not changed.
    xy : array, (N, 2) or (N, 3)
        The readings' positions in metres, as for the estimator's `fit`.
    levels_db : array, (N, frequencies)
        The readings in dB; NaN where unknown.
    points : array, (M, 2) or (M, 3)
        Where to estimate.

    Returns
    -------
    array, (M, frequencies)
        In the unit of `levels_db`.
    """
    from sklearn.base import clone  # It is slow to load, and `map` never gets here.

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
