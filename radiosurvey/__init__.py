"""Measure radio maps with a drone.

    flight = radiosurvey.load("measurements.h5")
    maps = radiosurvey.make_maps(flight)  # One for each height.
    level_db, std_db = maps[0].predict(points, return_std=True)

Names are imported on first use, so that the field commands start without the heavy libraries.
"""

import importlib
from typing import TYPE_CHECKING, Any

from radiosurvey.acquisition import __version__
from radiosurvey.acquisition.core.errors import InputError, RadioSurveyError

if TYPE_CHECKING:
    from radiosurvey.api.comparing import compare as compare
    from radiosurvey.api.demonstration import demo as demo
    from radiosurvey.api.flights import inspect as inspect
    from radiosurvey.api.flights import process as process
    from radiosurvey.api.maps import make_maps as make_maps
    from radiosurvey.api.maps import spectrum as spectrum
    from radiosurvey.api.patterns import pattern as pattern
    from radiosurvey.api.planning import firmware as firmware
    from radiosurvey.api.planning import init as init
    from radiosurvey.api.planning import plan as plan
    from radiosurvey.api.propagation import propagation as propagation
    from radiosurvey.api.published import dataset as dataset
    from radiosurvey.api.responses import response as response
    from radiosurvey.api.simulation import read_truth as read_truth
    from radiosurvey.api.simulation import simulate as simulate
    from radiosurvey.api.studies import benchmark as benchmark
    from radiosurvey.api.tables import export as export
    from radiosurvey.api.tables import import_log as import_log
    from radiosurvey.api.training import train as train
    from radiosurvey.estimation.comparison.difference import Comparison as Comparison
    from radiosurvey.estimation.comparison.difference import Difference as Difference
    from radiosurvey.estimation.estimators.spectra import estimate_spectra as estimate_spectra
    from radiosurvey.estimation.estimators.table import estimator as estimator
    from radiosurvey.estimation.maps.best_server import BestServer as BestServer
    from radiosurvey.estimation.maps.radio_map import RadioMap as RadioMap
    from radiosurvey.estimation.maps.volume import Volume as Volume
    from radiosurvey.estimation.propagation.fits import ChannelFit as ChannelFit
    from radiosurvey.estimation.propagation.intervals import Estimate as Estimate
    from radiosurvey.estimation.study.monte_carlo import Contender as Contender
    from radiosurvey.figures.propagation.result import PropagationResult as PropagationResult
    from radiosurvey.processing.pattern.measured import MeasuredPattern as MeasuredPattern
    from radiosurvey.processing.quality.verdict import Verdict as Verdict
    from radiosurvey.processing.sets.flags import Flag as Flag
    from radiosurvey.processing.sets.measurement_set import MeasurementSet as MeasurementSet
    from radiosurvey.processing.stored.hdf5 import load as load

_HOMES = {
    "demo": "api.demonstration",
    "inspect": "api.flights",
    "process": "api.flights",
    "make_maps": "api.maps",
    "spectrum": "api.maps",
    "compare": "api.comparing",
    "firmware": "api.planning",
    "init": "api.planning",
    "plan": "api.planning",
    "propagation": "api.propagation",
    "ChannelFit": "estimation.propagation.fits",
    "Estimate": "estimation.propagation.intervals",
    "PropagationResult": "figures.propagation.result",
    "dataset": "api.published",
    "pattern": "api.patterns",
    "read_truth": "api.simulation",
    "response": "api.responses",
    "simulate": "api.simulation",
    "benchmark": "api.studies",
    "export": "api.tables",
    "import_log": "api.tables",
    "train": "api.training",
    "estimate_spectra": "estimation.estimators.spectra",
    "estimator": "estimation.estimators.table",
    "BestServer": "estimation.maps.best_server",
    "RadioMap": "estimation.maps.radio_map",
    "Volume": "estimation.maps.volume",
    "Comparison": "estimation.comparison.difference",
    "Difference": "estimation.comparison.difference",
    "Contender": "estimation.study.monte_carlo",
    "MeasuredPattern": "processing.pattern.measured",
    "Verdict": "processing.quality.verdict",
    "Flag": "processing.sets.flags",
    "MeasurementSet": "processing.sets.measurement_set",
    "load": "processing.stored.hdf5",
}
__all__ = ["InputError", "RadioSurveyError", "__version__"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'radiosurvey' has no attribute {name!r}")
    return getattr(importlib.import_module(f"radiosurvey.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
