"""Measure radio maps with a drone.

    flight = radiosurvey.load("measurements.h5")
    model = radiosurvey.estimator().fit(flight.xy, flight.value_db)
    mean_db, std_db = model.predict(points, return_std=True)

Names are imported on first use, so that the field commands start without the heavy libraries.
"""

import importlib
from typing import TYPE_CHECKING, Any

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.core.errors import InputError, RadioSurveyError

if TYPE_CHECKING:
    from radiosurvey.api.studies import benchmark
    from radiosurvey.api.training import train
    from radiosurvey.estimation.estimators.spectra import estimate_spectra
    from radiosurvey.estimation.estimators.table import estimator
    from radiosurvey.estimation.study.monte_carlo import Contender
    from radiosurvey.processing.sets.flags import Flag
    from radiosurvey.processing.sets.measurement_set import MeasurementSet, load

__all__ = [
    "Contender",
    "Flag",
    "InputError",
    "MeasurementSet",
    "RadioSurveyError",
    "__version__",
    "benchmark",
    "estimate_spectra",
    "estimator",
    "load",
    "train",
]

_HOMES = {
    "Contender": "radiosurvey.estimation.study.monte_carlo",
    "benchmark": "radiosurvey.api.studies",
    "Flag": "radiosurvey.processing.sets.flags",
    "MeasurementSet": "radiosurvey.processing.sets.measurement_set",
    "estimator": "radiosurvey.estimation.estimators.table",
    "load": "radiosurvey.processing.sets.measurement_set",
    "estimate_spectra": "radiosurvey.estimation.estimators.spectra",
    "train": "radiosurvey.api.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'radiosurvey' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
